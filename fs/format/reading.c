#include "fs/format/reading.h"

#include "fs/format/text.h"

static uint64_t count_lines_with_text(Bytes text) {
    uint64_t count = 0;
    while (text.size > 0) {
        Bytes line = line_first_of(text);
        count += text_trim(line).size > 0;
        text = bytes_skip(text, line.size);
    }
    return count;
}

bool reading_reject(Reading *reading, Line record, Fault *fault, Error *error) {
    line_blame(record.number, &fault->reason);
    if (reading->sink.skip != NULL) {
        reading->notices.bad++;
        return reading->sink.skip(reading->sink.context, record.text, &fault->reason, error);
    }
    uint64_t footer_lines = 0;
    if (!reading->is_json && !reading->fault.is_held) {
        footer_lines = reading->options.skip_footer + count_lines_with_text(record.text);
    }
    if (first_fault_note(&reading->fault, fault, footer_lines)) {
        return true;
    }
    return first_fault_refuse(&reading->fault, error);
}

bool reading_take_row(Reading *reading, Line record, FieldValue *values, Error *error) {
    /* The fault is not zeroed, since clearing its 1 KiB message for every row would be slow. */
    Fault fault;
    error_clear(&fault.reason);
    fault.options_if_no_row_fits = NULL;
    Record row = {.line = record.number};
    /* No escape of CSV stands for a control character, but those of JSON can. */
    row.is_text = !reading->is_json && value_is_text(line_without_end(record.text));
    MappingOutcome outcome = mapping_apply(reading->mapping, values, &row, &fault.reason);
    if (outcome == MAPPING_DONE) {
        if (!first_fault_note_row(&reading->fault)) {
            return first_fault_refuse(&reading->fault, error);
        }
        return reading->sink.take(reading->sink.context, &row, error);
    }
    fault.kind = outcome == MAPPING_NO_KEY ? FAULT_NO_KEY : FAULT_IN_ROW;
    fault.options = outcome == MAPPING_NO_NAME ? "--fix-names" : NULL;
    if (!reading_reject(reading, record, &fault, error)) {
        return false;
    }
    if (outcome == MAPPING_NO_KEY && reading->sink.take_keyless != NULL &&
        reading->sink.skip == NULL) {
        return reading->sink.take_keyless(reading->sink.context, &row, error);
    }
    return true;
}
