#include "fs/format/csv_doubts.h"

#include "fs/format/fault.h"

#include <inttypes.h>

/* Lists the options that make this line the header. */
static void add_header_option(const CsvReading *reading, GString *options) {
    bool is_list = reading->sample->dialect.separator[0] == '\0';
    g_autofree char *option = g_strdup_printf(
        "%s--header-line %" PRIu64 "%s", is_list ? "--separator none " : "",
        csv_reading_header(reading)->line, csv_reading_lacks_names(reading) ? " --fix-names" : "");
    remedy_add_option(options, option);
}

/* The same, if the lines below can be its rows. */
static void suggest_header(const CsvReading *reading, GString *options) {
    if (reading->misfits == 0) {
        add_header_option(reading, options);
    }
}

/* The same for the first line. `list` is the sample without a separator. */
static void suggest_top(const CsvReading *top, const CsvSample *list, GString *options) {
    if (top->misfits == 0 || csv_reading_header(top)->width > 1) {
        suggest_header(top, options);
        return;
    }
    CsvReading column = csv_reading_at(list, 0);
    suggest_header(&column, options);
    size_t later = csv_reading_later_header(&column);
    if (later > 0) {
        column = csv_reading_at(list, later);
        suggest_header(&column, options);
    }
}

static void suggest_short_rows_below(const CsvReading *reading, size_t index, GString *options) {
    const CsvSample *sample = reading->sample;
    if (index <= reading->header && csv_reading_at(sample, index).misfits > 0) {
        g_autofree char *option =
            g_strdup_printf("--header-line %" PRIu64 " --short-rows", sample->records[index].line);
        remedy_add_option(options, option);
    }
}

/* Lists the options that make the widest line above the header the header of shorter rows. */
static void suggest_short_rows(const CsvReading *reading, GString *options) {
    const CsvSample *sample = reading->sample;
    size_t widest = csv_sample_widest(sample, 0);
    suggest_short_rows_below(reading, widest, options);
    /* A title such as "Stock, May" can be as wide as the header below it. */
    if (sample->records[widest].is_spaced && widest < reading->header) {
        suggest_short_rows_below(reading, csv_sample_widest(sample, widest + 1), options);
    }
}

/* Lists the options that make `first` the first row of a table without a header. */
static void suggest_no_header(const CsvReading *first, GString *options) {
    bool follows_comments = !csv_reading_header(first)->is_remark;
    for (size_t i = 0; i < first->header; i++) {
        follows_comments &= first->sample->records[i].is_remark;
    }
    if (first->header == 0 || follows_comments) {
        remedy_add_option(options,
                          first->header == 0 ? "--no-header" : "--no-header --comment '#'");
        return;
    }
    g_autofree char *option =
        g_strdup_printf("--no-header --header-line %" PRIu64, csv_reading_header(first)[-1].line);
    remedy_add_option(options, option);
}

/* The same for a line above the header that has figures, and may be a row with fewer fields. */
static void suggest_short_first_row(const CsvReading *reading, GString *options) {
    const RecordShape *records = reading->sample->records;
    size_t index = 0;
    while (index < reading->header && records[index].is_remark) {
        index++;
    }
    const RecordShape *line = &records[index];
    if (index < reading->header && !line->is_wordy && line->width > 1 &&
        line->width < reading->row_width) {
        CsvReading first = csv_reading_at(reading->sample, index);
        suggest_no_header(&first, options);
        g_string_append(options, " --short-rows");
    }
}

static bool refuse_headers(const CsvReading *upper, const CsvReading *lower, const CsvSample *list,
                           Error *error) {
    g_autoptr(GString) options = g_string_new(NULL);
    suggest_top(upper, list, options);
    suggest_short_rows(lower, options);
    HeaderEvidence evidence = csv_reading_judge_header(lower);
    if (upper->misfits == 0 &&
        (csv_reading_judge_header(upper).form == FORM_ROW || csv_reading_lacks_names(upper))) {
        suggest_no_header(upper, options);
    }
    if (upper->misfits > 0 &&
        (lower->header == 1 || evidence.form != FORM_NAMES || evidence.is_odd)) {
        suggest_no_header(lower, options);
    }
    const char *remedy = options->len > 0 ? "use" : "keep to one table in a file, or use";
    uint64_t line = csv_reading_header(lower)->line;
    g_autofree char *option = g_strdup_printf("--header-line %" PRIu64, line);
    remedy_add_option(options, option);
    error_set(error, EINVAL,
              "the header could be this line or line %" PRIu64 "; %s widefs import %s", line,
              remedy, options->str);
    return line_blame(csv_reading_header(upper)->line, error);
}

static bool refuse_row_as_header(const CsvReading *reading, const CsvSample *list, Error *error) {
    const RecordShape *header = csv_reading_header(reading);
    g_autoptr(GString) options = g_string_new(NULL);
    if (reading->header == 0) {
        g_string_printf(options, "--columns with %zu %s", reading->row_width,
                        reading->row_width == 1 ? "name" : "names");
    } else {
        CsvReading top = csv_reading_at(reading->sample, 0);
        suggest_top(&top, list, options);
        suggest_short_first_row(reading, options);
    }
    suggest_short_rows(reading, options);
    suggest_no_header(reading, options);
    error_set(error, EINVAL,
              "this looks like a row, not a header; use widefs import %s or --header-line %" PRIu64
              "%s",
              options->str, header->line, csv_reading_lacks_names(reading) ? " --fix-names" : "");
    return line_blame(header->line, error);
}

/* Whether a line above the header holds more than a title does: several values, or a labelled one.
 */
static bool holds_values(const RecordShape *line, const RecordShape *header) {
    return csv_text_has_label(line->text) || (line->filled > 1 && !csv_is_prose(line, header));
}

/* Without an option, only comments and one line of plain text are passed over. */
static bool check_titles(const CsvReading *reading, Error *error) {
    const RecordShape *header = csv_reading_header(reading);
    bool follows_title = false;
    for (const RecordShape *line = reading->sample->records; line < header; line++) {
        if (line->is_remark) {
            continue;
        }
        if (follows_title || holds_values(line, header)) {
            g_autoptr(GString) option = g_string_new(NULL);
            add_header_option(reading, option);
            error_set(
                error, EINVAL,
                "the line is above the header, and could be data; remove it, or use widefs import %s",
                option->str);
            return line_blame(line->line, error);
        }
        follows_title = true;
    }
    return true;
}

bool csv_reading_check(const CsvReading *reading, const CsvSample *list, Error *error) {
    bool is_start = csv_reading_is_only_start(reading);
    size_t later = csv_reading_later_header(reading);
    if (later > 0) {
        CsvReading lower = csv_reading_at(reading->sample, later);
        if (is_start || csv_reading_judge_header(&lower).form == FORM_NAMES) {
            return refuse_headers(reading, &lower, list, error);
        }
    }
    if (is_start) {
        return check_titles(reading, error);
    }
    if (csv_reading_judge_header(reading).form == FORM_ROW) {
        return refuse_row_as_header(reading, list, error);
    }
    CsvReading top = csv_reading_at(reading->sample, 0);
    return refuse_headers(&top, reading, list, error);
}
