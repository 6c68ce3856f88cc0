/* The fields of .rows.csv, .rows.tsv and .sheet.csv. */
#pragma once

#include "fs/format/plain_text.h"
#include "fs/format/record.h"

/* Adds the header's start, up to and including "key". */
void csv_add_start(GString *out, FileFormat format);

/* Adds a separator and the column's heading. */
void csv_add_heading(GString *out, FileFormat format, Bytes column);

/* Adds a field that is present, or returns false if it is not UTF-8. */
bool csv_add_field(GString *out, FileFormat format, Bytes text);

/* The same for the first field of a line. */
bool csv_add_key(GString *out, FileFormat format, Bytes key);

/* Copies a field of CSV or TSV, and returns false if it needs csv_add_field's quotes or checks. */
static inline __attribute__((always_inline)) bool csv_copy_bare(uint8_t *out, Bytes text,
                                                                char separator) {
    bool is_plain = plain_text_copy(out, text, separator);
    return is_plain && text.size > 0 && text.data[0] != ' ' && text.data[text.size - 1] != ' ';
}

static inline char csv_separator(FileFormat format) {
    return format == FORMAT_TSV ? '\t' : ',';
}
