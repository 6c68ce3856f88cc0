#include "fs/format/csv_table.h"

#include "fs/format/csv_options.h"
#include "fs/format/csv_quotes.h"
#include "fs/format/csv_sample.h"
#include "fs/format/sheet_guards.h"
#include "fs/format/text.h"
#include "store/base/arena.h"

#include <inttypes.h>

struct CsvTable {
    Reading *reading;
    CsvLayout layout;
    CsvParser *parser;
    CsvParser *literal_parser; /* for a line whose quotes are text */
    CsvQuotes quotes;

    Arena arena;
    Bytes *names;
    size_t width;         /* the number of names; 0 until there are any */
    size_t named_width;   /* without the blank names at the end */
    uint64_t header_line; /* 0 if the names are not the file's */
    Bytes header_text;    /* to spot a repeated header; empty if a row could equal it */
    bool has_seen_row;
    bool follows_blank;  /* no row has come since a blank line */
    bool doubts_footers; /* neither the user nor an export's header says that all lines are rows */
    uint64_t total_line; /* of the latest row, if its key is "Total"; otherwise 0 */
    bool is_sheet;       /* the file is a .sheet.csv, whose formulas have guards */
    Arena unguarded;
    FieldValue *values;

    /* The lines that a bad record swallowed, which are read again. */
    GString *swallowed;
    uint64_t swallowed_line;
    bool is_rereading;
};

static CsvParser *new_parser(const CsvTable *table, CsvDialect dialect) {
    CsvParser *parser = csv_parser_new(dialect, table->reading->options.line_limit);
    csv_parser_keep_at_most(parser, table->width > 0 ? table->width : MAPPING_MOST_NAMES);
    return parser;
}

CsvTable *csv_table_new(Reading *reading, const CsvLayout *layout) {
    CsvTable *table = g_new0(CsvTable, 1);
    table->reading = reading;
    table->layout = *layout;
    table->parser = new_parser(table, layout->dialect);
    table->literal_parser = new_parser(table, csv_dialect_unquoted(layout->dialect));
    table->quotes.dialect = layout->dialect;
    table->quotes.is_given = reading->options.quote != NULL;
    table->quotes.allows_short_rows = reading->options.short_rows;
    return table;
}

void csv_table_escape_quotes(CsvTable *table) {
    table->layout.escapes_only_quotes = true;
    table->quotes.dialect.escape = '\\';
    g_autoptr(CsvParser) former = table->parser;
    table->parser = new_parser(table, table->quotes.dialect);
    if (csv_parser_is_open(former)) {
        CsvRecord unfinished;
        csv_parser_take(table->parser, csv_parser_abandon(former), &unfinished, &(Error){0});
    }
}

void csv_table_free(CsvTable *table) {
    if (table != NULL) {
        csv_parser_free(table->parser);
        csv_parser_free(table->literal_parser);
        arena_free(&table->arena);
        arena_free(&table->unguarded);
        buffer_free(table->swallowed);
        g_free(table);
    }
}

static bool make_room_for_names(CsvTable *table, size_t count, Error *error) {
    if (!mapping_check_count(count, error)) {
        return false;
    }
    table->width = count;
    table->named_width = count;
    table->names = arena_take(&table->arena, count * sizeof *table->names);
    table->values = arena_take(&table->arena, count * sizeof *table->values);
    return true;
}

static bool use_names(CsvTable *table, Error *error) {
    Reading *reading = table->reading;
    if (!mapping_set_names(reading->mapping, table->names, table->width, 0, error)) {
        return false;
    }
    csv_parser_keep_at_most(table->parser, table->width);
    csv_parser_keep_at_most(table->literal_parser, table->width);
    g_autofree char *list = mapping_list_names(reading->mapping);
    g_autofree char *origin =
        table->header_line > 0
            ? g_strdup_printf("header on line %" PRIu64, table->header_line)
            : g_strdup(reading->options.no_header ? "no header" : "columns given");
    const char *separator = csv_separator_name(table->layout.dialect.separator);
    reading->notices.header = g_strdup_printf("%s, separated by %s: %s", origin,
                                              NAME_SHOWN(bytes_of_text(separator)), list);
    return true;
}

static bool name_from_options(CsvTable *table, Error *error) {
    const char *const *columns = table->reading->options.columns;
    size_t count =
        columns != NULL ? g_strv_length((char **)columns) : MAX(table->layout.row_width, 1);
    if (!make_room_for_names(table, count, error)) {
        return line_blame(table->layout.first_line, error);
    }
    for (size_t i = 0; i < table->width; i++) {
        table->names[i] =
            columns != NULL ? bytes_of_text(columns[i]) : field_default_name(i, &table->arena);
    }
    return use_names(table, error);
}

/* The result lives until the next row. */
static Bytes remove_guards(CsvTable *table, Bytes field, bool starts_line, uint64_t line) {
    if (!text_contains(field, '\'')) {
        return field;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    sheet_add_unguarded(text, field, starts_line);
    if (text->len < field.size) {
        tally_add(&table->reading->notices.guards, line);
    }
    return arena_copy(&table->unguarded, bytes_of_buffer(text));
}

static bool name_from_header(CsvTable *table, const CsvRecord *header, Error *error) {
    table->header_line = header->whole.number;
    if (!text_check_utf8(header->whole.text, error)) {
        return false;
    }
    if (!make_room_for_names(table, header->count, error)) {
        return false;
    }
    table->named_width = header->extent;
    for (size_t i = 0; i < header->count; i++) {
        const CsvField *field = &header->fields[i];
        Bytes name = field->quoted ? field->text : text_trim(field->text);
        table->names[i] = arena_copy(&table->arena, name);
    }
    bool is_export = field_names_are_exported(table->names, table->width);
    if (!is_export && header->extent > 1) {
        table->header_text = arena_copy(&table->arena, line_without_end(header->whole.text));
    }
    if (!csv_quotes_check_header(&table->quotes, header, error)) {
        return false;
    }
    table->doubts_footers = !is_export && table->reading->options.header_line == 0;
    table->reading->notices.quotes_all = header->fields[0].quoted;
    table->is_sheet = is_export && charset_had_bom(table->reading->charset);
    for (size_t i = 1; table->is_sheet && i < header->count; i++) {
        Bytes name = remove_guards(table, table->names[i], false, table->header_line);
        table->names[i] = arena_copy(&table->arena, name);
    }
    table->quotes.are_meant |= is_export || (header->has_quotes && !header->spans_lines);
    return use_names(table, error);
}

static size_t row_width(const CsvTable *table) {
    return table->layout.row_width > 0 && table->width > 1 ? table->layout.row_width : table->width;
}

/* Whether the record can be the first row, and so set the width of all. */
static bool may_set_row_width(const CsvTable *table, const CsvRecord *row) {
    return table->layout.row_width == 0 && row->count >= table->named_width &&
           row->extent <= table->named_width;
}

/* Whether the record has as many fields as a row must. A comment never passes for a short row. */
static bool has_row_width(const CsvTable *table, const CsvRecord *record) {
    if (record->count == row_width(table)) {
        return true;
    }
    bool may_be_comment = record->count == 1 && text_is_comment(record->whole.text, "#");
    return table->reading->options.short_rows && record->count <= table->width && !may_be_comment;
}

/* Whether the record could be a note below the table, such as "Source: shop" after a blank line. */
static bool may_be_note(const CsvTable *table, const CsvRecord *record) {
    return table->follows_blank && table->doubts_footers && table->reading->fault.rows_precede &&
           table->named_width > 1 && record->extent == 1 &&
           csv_text_has_label(record->fields[0].text);
}

static bool is_total(Bytes key) {
    return key.size > 0 && (key.data[0] == 'T' || key.data[0] == 'G') &&
           (text_is(key, "Total") || text_is(key, "TOTAL") || text_is(key, "Grand Total"));
}

/* A header that starts with '#' must be named, or the first row would take its place. */
static void suggest_comment(const CsvTable *table, GString *options) {
    remedy_add_option(options, "--comment '#'");
    if (text_is_comment(table->header_text, "#")) {
        g_string_append_printf(options, " --header-line %" PRIu64, table->header_line);
    }
}

/* A line that could be a note is a row only if the header's line is given too. */
static void suggest_short_rows(const CsvTable *table, const CsvRecord *record, GString *options) {
    remedy_add_option(options, "--short-rows");
    if (may_be_note(table, record)) {
        g_string_append_printf(options, " --header-line %" PRIu64, table->header_line);
    }
}

static bool reject_ragged(CsvTable *table, const CsvRecord *record, Error *error) {
    const ReadOptions *given = &table->reading->options;
    Fault fault = {.kind = FAULT_IN_ROW};
    g_autofree char *expected =
        row_width(table) != table->width
            ? g_strdup(table->reading->fault.rows_precede ? "the rows above have"
                                                          : "most rows have")
        : table->header_line > 0
            ? g_strdup_printf("the header on line %" PRIu64 " has", table->header_line)
            : g_strdup(given->no_header ? "the first row has" : "--columns names");
    if (record->count == row_width(table)) {
        error_set(&fault.reason, EINVAL, "field %zu has a value but no name; name its column",
                  record->extent);
    } else {
        error_set(&fault.reason, EINVAL, "%zu %s, but %s %zu; mend the line", record->count,
                  record->count == 1 ? "field" : "fields", expected, row_width(table));
    }
    g_autoptr(GString) options = g_string_new(NULL);
    g_autofree char *other_header = NULL;
    if (table->reading->sink.skip == NULL && !table->reading->fault.is_held) {
        bool follows_rows = table->reading->fault.rows_precede;
        bool lacks_name = record->count == row_width(table);
        if (!lacks_name) {
            csv_quotes_suggest(&table->quotes, record->whole.text, row_width(table), options);
        }
        bool may_be_comment = text_is_comment(record->whole.text, "#") && given->comment == NULL;
        if (may_be_comment) {
            suggest_comment(table, options);
        } else if (table->width == 1 || (record->count == 1 && !follows_rows && !given->columns)) {
            remedy_add_option(options, "--separator none");
        }
        /* Without a header, it may be the first row that is short. */
        bool is_longer =
            record->extent > table->width && record->extent <= table->layout.widest_row;
        bool has_short_row = record->count < table->width || (given->no_header && is_longer);
        if (has_short_row && !given->short_rows && !(may_be_comment && record->count == 1)) {
            suggest_short_rows(table, record, options);
        }
        if (table->header_line > 0 && record->count > table->width) {
            other_header =
                follows_rows && !lacks_name
                    ? g_strdup_printf("--header-line %" PRIu64, record->whole.number)
                    : g_strdup_printf("--no-header --header-line %" PRIu64, table->header_line);
        }
        if (lacks_name || (follows_rows && table->follows_blank)) {
            remedy_add_option(options, other_header);
            g_clear_pointer(&other_header, g_free);
        }
    }
    fault.options = options->str;
    fault.options_if_no_row_fits = other_header;
    return reading_reject(table->reading, record->whole, &fault, error);
}

/*
 * The first row tells what the header cannot: whether rows end in blank fields, and whether the
 * table starts in a later column. All others must agree with it.
 */
static bool learn_from_first_row(CsvTable *table, const CsvRecord *row, Error *error) {
    table->has_seen_row = true;
    if (table->layout.row_width == 0) {
        table->layout.row_width = may_set_row_width(table, row) ? row->count : table->width;
    }
    size_t first = 0;
    while (first + 1 < MIN(table->width, row->count) && table->names[first].size == 0 &&
           csv_field_is_blank(row->fields[first])) {
        first++;
    }
    if (first == 0) {
        return true;
    }
    if (table->reading->sink.names != NULL) {
        /* They were noted with the key in the first column. */
        imported_names_free(table->reading->sink.names);
    }
    if (!mapping_set_names(table->reading->mapping, table->names, table->width, first, error)) {
        return line_blame(table->layout.first_line, error);
    }
    return true;
}

static void set_values(CsvTable *table, const CsvRecord *record) {
    FieldValue *values = table->values;
    size_t count = MIN(record->count, table->width);
    for (size_t i = 0; i < count; i++) {
        const CsvField *field = &record->fields[i];
        values[i].content.bytes = field->text;
        values[i].content.exact = false;
        values[i].present = field->quoted || field->text.size > 0;
        values[i].quoted = field->quoted;
    }
    for (size_t i = count; i < table->width; i++) {
        values[i] = (FieldValue){0};
    }
    if (!table->is_sheet) {
        return;
    }
    arena_reset(&table->unguarded);
    for (size_t i = 0; i < count; i++) {
        values[i].content.bytes =
            remove_guards(table, values[i].content.bytes, i == 0, record->whole.number);
    }
}

/* Files that were joined with cat each bring their header, and perhaps their BOM. */
static bool repeats_header(const CsvTable *table, Bytes line) {
    Bytes bom = bytes_of_text(TEXT_BOM);
    Bytes text = line_without_end(bytes_skip(line, bytes_start_with(line, bom) ? bom.size : 0));
    return bytes_equal(text, table->header_text);
}

static bool reject_header(CsvTable *table, Line line, Error *error) {
    Fault fault = {.kind = FAULT_IN_ROW};
    error_set(&fault.reason, EINVAL, "the line repeats the header; remove it");
    return reading_reject(table->reading, line, &fault, error);
}

static bool reject_remark(CsvTable *table, Line line, Error *error) {
    Fault fault = {.kind = FAULT_FINAL};
    error_set(&fault.reason, EINVAL,
              "the line could be a row, or a comment like those above the header; use widefs "
              "import --comment '#' or --header-line %" PRIu64,
              table->header_line);
    return reading_reject(table->reading, line, &fault, error);
}

/* A spreadsheet pads a note with separators, which gives it the fields of a row. */
static bool reject_padded_note(CsvTable *table, Line line, Error *error) {
    g_autofree char *option = g_strdup_printf("--header-line %" PRIu64, table->header_line);
    Fault fault = {.kind = FAULT_IN_ROW, .options = option};
    error_set(&fault.reason, EINVAL, "the line could be a row or a note; remove it");
    return reading_reject(table->reading, line, &fault, error);
}

static bool refuse_total(const CsvTable *table, Error *error) {
    const Reading *reading = table->reading;
    error_set(error, EINVAL,
              "the line could be a row or the total of the rows; use widefs import "
              "--skip-footer %" PRIu64 " or --header-line %" PRIu64,
              reading->options.skip_footer + 1, table->header_line);
    return line_blame(table->total_line, error);
}

static bool take_row(CsvTable *table, const CsvRecord *record, Error *error) {
    if (!table->has_seen_row && !learn_from_first_row(table, record, error)) {
        return false;
    }
    Fault fault;
    error_clear(&fault.reason);
    if (!text_check_utf8(record->whole.text, &fault.reason)) {
        fault = (Fault){.kind = FAULT_FINAL, .reason = fault.reason};
        return reading_reject(table->reading, record->whole, &fault, error);
    }
    if (!has_row_width(table, record) || record->extent > table->width) {
        return reject_ragged(table, record, error);
    }
    if (repeats_header(table, record->whole.text)) {
        return reject_header(table, record->whole, error);
    }
    if (table->layout.follows_remarks && text_is_comment(record->whole.text, "#")) {
        return reject_remark(table, record->whole, error);
    }
    if (may_be_note(table, record)) {
        return reject_padded_note(table, record->whole, error);
    }
    table->follows_blank = false;
    table->total_line =
        is_total(record->fields[0].text) && record->extent > 1 ? record->whole.number : 0;
    if (record->has_quotes) {
        csv_quotes_see(&table->quotes, record);
        if (!csv_quotes_check(&table->quotes, false, error)) {
            return false;
        }
    }
    set_values(table, record);
    return reading_take_row(table->reading, record->whole, table->values, error);
}

/* With --columns, a first line that just repeats them is a header, not a row. */
static bool repeats_names(const CsvTable *table, const CsvRecord *record) {
    bool same = record->count == table->width;
    for (size_t i = 0; same && i < record->count; i++) {
        same = bytes_equal(record->fields[i].text, table->names[i]);
    }
    return same;
}

static bool take_record(CsvTable *table, const CsvRecord *record, Error *error) {
    if (record->extent == 0) {
        table->follows_blank = true;
        return true;
    }
    if (table->width == 0) {
        if (record->has_quotes) {
            csv_quotes_see(&table->quotes, record);
        }
        if (!name_from_header(table, record, error)) {
            return line_blame(record->whole.number, error);
        }
        return true;
    }
    bool is_replaced_header =
        record->whole.number == table->layout.first_line &&
        (table->reading->options.header_line > 0 || repeats_names(table, record));
    return is_replaced_header ? true : take_row(table, record, error);
}

/*
 * Rejects a record with broken quotes. An unclosed quote may have swallowed good lines, so with
 * --skip-bad only its first line is skipped and the rest are read again. Each line is reread at
 * most once, which keeps the time linear.
 */
static bool reject_quotes(CsvTable *table, Line record, bool unclosed, Error *error) {
    Bytes first = line_first_of(record.text);
    Fault fault = {.kind = FAULT_IN_ROW};
    error_set(&fault.reason, EINVAL, "%s; close it, and double each quote inside a quoted field",
              unclosed                        ? "a quote is never closed"
              : first.size < record.text.size ? "a quote is not closed where its field ends"
                                              : "text follows a closing quote");
    g_autoptr(GString) options = g_string_new(NULL);
    fault.options = options->str;
    if (table->width == 0) {
        /* The bad line is the header, which --skip-bad cannot skip. */
        error_set(error, EINVAL, "%s, or use widefs import --quote none%s", fault.reason.message,
                  text_contains(first, '\\') ? " or --escape '\\'" : "");
        return line_blame(record.number, error);
    }
    if (table->reading->sink.skip == NULL) {
        csv_quotes_suggest_for_broken(&table->quotes, record.text, row_width(table), options);
        fault.options = options->str;
    } else if (!table->is_rereading) {
        Bytes rest = bytes_skip(record.text, first.size);
        table->swallowed = g_string_new_len((const char *)rest.data, (gssize)rest.size);
        table->swallowed_line = record.number + 1;
        record.text = first;
    }
    return reading_reject(table->reading, record, &fault, error);
}

/* Reads a line such as `a,"Odd" one` with its quotes as text, unless other lines use quoting. */
static bool take_broken(CsvTable *table, const CsvRecord *broken, Error *error) {
    Line line = broken->whole;
    if (broken->spans_lines || (table->reading->sink.skip != NULL && table->width > 0)) {
        return reject_quotes(table, line, false, error);
    }
    CsvRecord record;
    CsvOutcome outcome = csv_parser_take(table->literal_parser, line, &record, error);
    if (outcome != CSV_RECORD_WHOLE) {
        csv_parser_abandon(table->literal_parser);
        return reject_quotes(table, line, false, error);
    }
    bool sets_width =
        table->width == 0 || may_set_row_width(table, &record) || has_row_width(table, &record);
    size_t width = sets_width ? record.count : row_width(table);
    if (!csv_quotes_may_be_text(&table->quotes, line.text, width)) {
        return reject_quotes(table, line, false, error);
    }
    if (table->quotes.literal_line == 0) {
        table->quotes.literal_line = line.number;
    }
    return take_record(table, &record, error);
}

static bool parse_line(CsvTable *table, Line line, Error *error) {
    const ReadOptions *options = &table->reading->options;
    if (!csv_parser_is_open(table->parser) && text_is_comment(line.text, options->comment) &&
        line.number != options->header_line) {
        return true;
    }
    if (table->layout.escapes_only_quotes && csv_text_has_lone_backslash(line.text)) {
        error_set(error, EINVAL,
                  "a backslash could be text, or an escape as in the lines above; use widefs "
                  "import --escape '\\'");
        return line_blame(line.number, error);
    }
    CsvRecord record;
    switch (csv_parser_take(table->parser, line, &record, error)) {
    case CSV_RECORD_WHOLE:
        return take_record(table, &record, error);
    case CSV_RECORD_OPEN:
        return true;
    case CSV_RECORD_BROKEN:
        return take_broken(table, &record, error);
    case CSV_RECORD_TOO_LONG:
        break;
    }
    return false;
}

static bool reread_swallowed(CsvTable *table, Error *error) {
    if (table->swallowed == NULL) {
        return true;
    }
    g_autoptr(GString) text = g_steal_pointer(&table->swallowed);
    Bytes rest = bytes_of_buffer(text);
    bool good = true;
    table->is_rereading = true;
    while (good && rest.size > 0) {
        Line line = {line_first_of(rest), table->swallowed_line};
        table->swallowed_line++;
        rest = bytes_skip(rest, line.text.size);
        good = parse_line(table, line, error);
    }
    table->is_rereading = false;
    return good;
}

bool csv_table_take(CsvTable *table, Line line, Error *error) {
    const ReadOptions *options = &table->reading->options;
    bool names_are_given = options->columns != NULL || options->no_header;
    if (table->width == 0 && names_are_given && !name_from_options(table, error)) {
        return false;
    }
    FirstFault *fault = &table->reading->fault;
    if (fault->is_held && text_trim(line.text).size > 0) {
        fault->footer_lines++;
    }
    if (!parse_line(table, line, error)) {
        return false;
    }
    return reread_swallowed(table, error);
}

bool csv_table_finish(CsvTable *table, Error *error) {
    while (csv_parser_is_open(table->parser)) {
        if (!reject_quotes(table, csv_parser_abandon(table->parser), true, error) ||
            !reread_swallowed(table, error)) {
            return false;
        }
        table->is_rereading = true;
    }
    if (table->reading->fault.is_held) {
        /* A bad row is reported in preference to the doubts below. */
        return true;
    }
    if (table->total_line > 0 && table->doubts_footers) {
        return refuse_total(table, error);
    }
    return csv_quotes_check(&table->quotes, true, error);
}
