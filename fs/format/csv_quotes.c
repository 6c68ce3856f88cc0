#include "fs/format/csv_quotes.h"

#include "fs/format/fault.h"
#include "fs/format/text.h"

#include <inttypes.h>

CsvDialect csv_dialect_unquoted(CsvDialect dialect) {
    dialect.quote = 0;
    return dialect;
}

static bool quotes_a_separator(const CsvRecord *record, const char *separator) {
    for (size_t i = 0; separator[0] != '\0' && i < record->extent; i++) {
        if (record->fields[i].quoted && text_contains(record->fields[i].text, separator[0])) {
            return true;
        }
    }
    return false;
}

void csv_quotes_see(CsvQuotes *quotes, const CsvRecord *record) {
    if (quotes->quoted_line == 0) {
        quotes->quoted_line = record->whole.number;
    }
    quotes->are_meant |= record->has_inner_quotes;
    if (quotes->are_needed) {
        return;
    }
    if (!record->spans_lines) {
        quotes->are_needed = quotes_a_separator(record, quotes->dialect.separator);
    } else if (!quotes->allows_short_rows &&
               !csv_text_fits(record->whole.text, csv_dialect_unquoted(quotes->dialect),
                              record->count)) {
        quotes->are_needed = true;
    } else if (quotes->joining_line == 0) {
        quotes->joining_line = record->whole.number;
    }
}

static bool may_have_escapes(CsvDialect dialect, Bytes text, size_t width) {
    if (dialect.escape != 0 || dialect.separator[0] == '\\' || !text_contains(text, '\\')) {
        return false;
    }
    /*
     * The record may continue in later lines, so an escaped quote counts even if the width is
     * wrong.
     */
    const char escaped_quote[] = {'\\', dialect.quote};
    if (memmem(text.data, text.size, escaped_quote, sizeof escaped_quote) != NULL) {
        return true;
    }
    dialect.escape = '\\';
    return csv_text_fits(text, dialect, width);
}

bool csv_quotes_may_be_text(const CsvQuotes *quotes, Bytes line, size_t width) {
    return !quotes->is_given && quotes->quoted_line == 0 &&
           csv_text_fits(line, csv_dialect_unquoted(quotes->dialect), width) &&
           !may_have_escapes(quotes->dialect, line, width);
}

/* The fields of the text's first line, with its quotes as text. */
static size_t count_literal_fields(CsvDialect dialect, Bytes text) {
    g_autoptr(CsvParser) parser = csv_parser_new(csv_dialect_unquoted(dialect), SIZE_MAX);
    csv_parser_keep_at_most(parser, 0);
    CsvRecord record;
    Line line = {line_first_of(text), 0};
    return csv_parser_take(parser, line, &record, &(Error){0}) == CSV_RECORD_WHOLE ? record.count
                                                                                   : 0;
}

void csv_quotes_suggest_for_broken(const CsvQuotes *quotes, Bytes text, size_t width,
                                   GString *options) {
    csv_quotes_suggest(quotes, text, width, options);
    bool may_be_text = options->len == 0 && !quotes->is_given && quotes->quoted_line == 0;
    if (may_be_text && count_literal_fields(quotes->dialect, text) < width) {
        remedy_add_option(options, "--quote none --short-rows");
    }
}

void csv_quotes_suggest(const CsvQuotes *quotes, Bytes text, size_t width, GString *options) {
    if (may_have_escapes(quotes->dialect, text, width)) {
        remedy_add_option(options, "--escape '\\'");
    }
    if (quotes->is_given || quotes->are_needed) {
        return;
    }
    CsvDialect other = csv_dialect_unquoted(quotes->dialect);
    if (csv_text_fits(text, other, width)) {
        remedy_add_option(options, "--quote none");
        return;
    }
    other.quote = '\'';
    bool opens_field = false;
    for (size_t i = 0; i < text.size; i++) {
        bool starts_field = i == 0 || text.data[i - 1] == (uint8_t)other.separator[0];
        opens_field |= starts_field && text.data[i] == '\'';
    }
    /* A quoted field may go on in the next line, which is not at hand. */
    g_autoptr(CsvParser) parser = csv_parser_new(other, SIZE_MAX);
    csv_parser_keep_at_most(parser, 0);
    CsvRecord record;
    CsvOutcome outcome = csv_parser_take(parser, (Line){text, 0}, &record, &(Error){0});
    if (opens_field &&
        (outcome == CSV_RECORD_OPEN || (outcome == CSV_RECORD_WHOLE && record.count == width))) {
        remedy_add_option(options, "--quote \"'\"");
    }
}

bool csv_quotes_check_header(const CsvQuotes *quotes, const CsvRecord *header, Error *error) {
    bool has_apostrophes = !quotes->is_given && !header->has_quotes;
    for (size_t i = 0; has_apostrophes && i < header->extent; i++) {
        Bytes name = text_trim(header->fields[i].text);
        has_apostrophes = name.size > 1 && name.data[0] == '\'' && name.data[name.size - 1] == '\'';
    }
    if (has_apostrophes) {
        return error_set(error, EINVAL,
                         "each name is between apostrophes, which could be quotes; use widefs "
                         "import --quote \"'\" or --quote '\"'");
    }
    return true;
}

bool csv_quotes_check(const CsvQuotes *quotes, bool at_end, Error *error) {
    if (quotes->literal_line > 0 && quotes->quoted_line > 0) {
        error_set(error, EINVAL,
                  "text follows a closing quote, though line %" PRIu64
                  " has a quoted field; double each quote inside a quoted field%s",
                  quotes->quoted_line,
                  quotes->are_needed ? "" : ", or use widefs import --quote none");
        return line_blame(quotes->literal_line, error);
    }
    if (at_end && quotes->joining_line > 0 && !quotes->is_given && !quotes->are_needed &&
        !quotes->are_meant) {
        error_set(error, EINVAL,
                  "a quote joins this line to the next, though each could be a row; use widefs "
                  "import --quote none or --quote '\"'");
        return line_blame(quotes->joining_line, error);
    }
    return true;
}
