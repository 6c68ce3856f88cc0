#include "fs/format/csv_reading.h"

enum {
    /* Surveys have the most: the name, the question and an identifier. */
    MOST_HEADER_LINES = 3,
    MANY_FIGURES = 3,
};

/* Returns the header's width, or the width of most rows if they differ only in trailing blanks. */
static size_t find_row_width(const CsvSample *sample, size_t index) {
    const RecordShape *header = &sample->records[index];
    size_t width = header->width;
    size_t lead = 0;
    /* Boyer and Moore's majority vote. */
    for (size_t i = index + 1; i < sample->count; i++) {
        const RecordShape *row = &sample->records[i];
        bool has_other_values = row->extent > header->extent || row->width < header->extent;
        if (has_other_values && row->width != header->width) {
            continue;
        }
        if (lead == 0) {
            width = row->width;
        }
        lead = row->width == width ? lead + 1 : lead - 1;
    }
    bool is_outvoted = lead > 0 && !(sample->allows_short_rows && width < header->width);
    return is_outvoted ? width : header->width;
}

CsvReading csv_reading_at(const CsvSample *sample, size_t header) {
    CsvReading reading = {sample, header, find_row_width(sample, header), 0, 0};
    for (size_t i = header + 1; i < sample->count; i++) {
        const RecordShape *row = &sample->records[i];
        bool has_headings = row->extent <= sample->records[header].width;
        reading.rows +=
            csv_sample_fits(sample, row, reading.row_width) && has_headings && !row->is_foreign;
    }
    reading.misfits = sample->count - header - 1 - reading.rows;
    return reading;
}

static bool fits_most_rows(const CsvReading *reading) {
    return reading->rows > 0 && reading->rows >= reading->misfits;
}

HeaderEvidence csv_reading_judge_header(const CsvReading *reading) {
    return csv_header_judge(reading->sample, reading->header, reading->row_width);
}

bool csv_reading_lacks_names(const CsvReading *reading) {
    const RecordShape *header = csv_reading_header(reading);
    for (size_t i = reading->header + 1; i < reading->sample->count; i++) {
        const RecordShape *row = &reading->sample->records[i];
        for (size_t j = 1; row->width == reading->row_width && j < row->judged; j++) {
            if (row->fields[j].kind != FIELD_BLANK &&
                record_shape_field(header, j).kind == FIELD_BLANK) {
                return true;
            }
        }
    }
    return false;
}

/* Whether a blank line sets the record apart. That does not count in a double-spaced file. */
static bool is_set_apart(const CsvSample *sample, size_t index) {
    return sample->records[index].follows_blank && index + 1 < sample->count &&
           !sample->records[index + 1].follows_blank;
}

/* Whether a line above the header could be a row of a list or table that has the line before it. */
static bool may_be_row(const RecordShape *line, const RecordShape *before) {
    bool is_note = line->is_remark || line->is_labelled || before->is_remark;
    return !is_note && !line->follows_blank && line->filled == before->filled;
}

/* Whether the line at `index`, above the header, could be the table's real header. */
static bool may_be_header(const CsvReading *reading, size_t index, HeaderEvidence evidence) {
    const RecordShape *header = csv_reading_header(reading);
    const RecordShape *line = &reading->sample->records[index];
    bool is_apart = is_set_apart(reading->sample, reading->header);
    if (line->is_remark && line->width != header->width) {
        return evidence.form != FORM_NAMES && line->filled > 1 && !line->is_spaced;
    }
    if (evidence.form != FORM_NAMES) {
        /* The header could be a row, so only plain text that stands apart is no header of it. */
        return line->width > 1 || !line->is_phrase || !is_apart || header->is_spaced;
    }
    if (line->filled == 1) {
        /* It may head a list whose values have separators in them. */
        return !is_apart && (line->is_identifiers || header->is_spaced);
    }
    if (line->filled >= header->filled) {
        return !csv_is_prose(line, header) || !(is_apart || line->is_remark);
    }
    /* A blank line may as well follow a short header, if the first row has a word for a number. */
    bool may_head_rows =
        evidence.rests_on_one_word && line->is_wordy && index + 1 == reading->header;
    return !csv_is_prose(line, header) && !line->is_labelled &&
           (!line[1].follows_blank || may_head_rows);
}

bool csv_reading_is_only_start(const CsvReading *reading) {
    HeaderEvidence evidence = csv_reading_judge_header(reading);
    for (size_t i = 0; i < reading->header; i++) {
        const RecordShape *line = &reading->sample->records[i];
        if ((i > 0 && may_be_row(line, line - 1)) || may_be_header(reading, i, evidence)) {
            return false;
        }
    }
    return evidence.form != FORM_ROW && !(evidence.is_odd && reading->header > 0);
}

size_t csv_reading_later_header(const CsvReading *reading) {
    const CsvSample *sample = reading->sample;
    const RecordShape *header = csv_reading_header(reading);
    if (header->is_export || (header->starts_with_key && header->is_wordy)) {
        return 0;
    }
    size_t lines = 1; /* of the header, if it went on to here */
    for (size_t i = reading->header + 1; i + 1 < sample->count; i++) {
        const RecordShape *line = &sample->records[i];
        if (line->filled < MIN(header->extent, 2) || (header->is_remark && line->is_prose_remark)) {
            continue;
        }
        lines++;
        if (line->width != header->width && line->width != reading->row_width) {
            continue;
        }
        bool is_apart = is_set_apart(sample, i);
        if (lines > MOST_HEADER_LINES && !is_apart) {
            continue;
        }
        CsvReading later = csv_reading_at(sample, i);
        HeaderEvidence evidence = csv_reading_judge_header(&later);
        bool follows_title =
            lines == 2 &&
            (is_apart || csv_is_prose(header, line) || header->is_prose_remark ||
             (header->is_labelled && reading->header == 0) || csv_reading_lacks_names(reading) ||
             (line->starts_with_key && !header->is_identifiers));
        /* A word or two at the top of a column are values, unless more figures follow them. */
        bool is_weak = header->is_identifiers || (lines > 2 && !is_apart);
        bool is_named = evidence.figures >= (is_weak ? MANY_FIGURES : 1);
        bool follows_prose = lines == 2 && is_apart && csv_is_prose(header, line);
        if (follows_prose || (evidence.form != FORM_ROW && (follows_title || is_named))) {
            return i;
        }
    }
    return 0;
}

bool csv_may_head_short_rows(const CsvSample *sample, size_t index) {
    bool follows_list = false;
    for (size_t i = 1; i < index; i++) {
        follows_list |= may_be_row(&sample->records[i], &sample->records[i - 1]);
    }
    return csv_sample_has_columns(sample, index + 1) && !follows_list &&
           !sample->records[index].is_spaced;
}

CsvReading csv_reading_find(const CsvSample *sample) {
    CsvReading top = csv_reading_at(sample, 0);
    CsvReading found = top;
    bool is_found = false;
    for (size_t i = 0; i < sample->count; i++) {
        const RecordShape *line = &sample->records[i];
        bool omits_key_name = line->first == 1 && line->extent == line->width;
        if (line->filled + omits_key_name < 2 || (line->is_remark && is_found)) {
            continue;
        }
        CsvReading reading = csv_reading_at(sample, i);
        if (fits_most_rows(&reading) && (!is_found || csv_reading_is_only_start(&reading))) {
            found = reading;
            is_found = true;
        }
    }
    /* Rows that have the first line's fields belong to it, though most may be ragged. */
    bool top_has_rows = top.rows > 0 && csv_reading_header(&top)->filled > 1;
    if (top_has_rows && csv_reading_judge_header(&found).form == FORM_ROW) {
        found = top;
    }
    size_t widest = csv_sample_widest(sample, 0);
    bool is_prose_above =
        found.header < widest && csv_is_prose(csv_reading_header(&found), &sample->records[widest]);
    if ((!is_found || is_prose_above) && csv_may_head_short_rows(sample, widest)) {
        return csv_reading_at(sample, widest);
    }
    return found;
}
