/*
 * Whether a file's quotes are quotes, or just text as in `The 12" single`. Only the whole file can
 * tell, so the evidence is gathered as it is read.
 */
#pragma once

#include "fs/format/csv_fields.h"

/* Initialize the first three members. Each *_line is the first such line's number, or 0. */
typedef struct {
    CsvDialect dialect;
    bool allows_short_rows; /* so any line inside quotes could be a row */
    bool is_given;          /* the user gave --quote */

    bool are_needed; /* without quoting, some record would have the wrong width */
    bool are_meant;  /* the file shows that its writer knew of quoting */
    uint64_t quoted_line;
    uint64_t literal_line; /* could be read only with its quotes as text */
    uint64_t joining_line; /* has a quote that joins lines which would each be a row without it */
} CsvQuotes;

/* Notes a whole record that has quotes. */
void csv_quotes_see(CsvQuotes *quotes, const CsvRecord *record);

/* Whether a line with broken quotes has exactly one other reading: with its quotes as text. */
bool csv_quotes_may_be_text(const CsvQuotes *quotes, Bytes line, size_t width);

/* Lists the options, such as "--quote none", under which a bad record would have `width` fields. */
void csv_quotes_suggest(const CsvQuotes *quotes, Bytes text, size_t width, GString *options);

/* The same for a record whose quotes are broken, which may also be a short row without quoting. */
void csv_quotes_suggest_for_broken(const CsvQuotes *quotes, Bytes text, size_t width,
                                   GString *options);

/* Refuses a file that has turned out to be ambiguous. */
bool csv_quotes_check(const CsvQuotes *quotes, bool at_end, Error *error);

/* The same dialect, with quotes as text. */
CsvDialect csv_dialect_unquoted(CsvDialect dialect);

/* Refuses a header that seems to be quoted with another character. */
bool csv_quotes_check_header(const CsvQuotes *quotes, const CsvRecord *header, Error *error);
