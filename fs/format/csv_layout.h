/*
 * Finds the separator and the header in the first lines of a file. A "reading" is one choice of the
 * two. It accounts for a line below the header that has the header's fields, for a header that does
 * not have the form of those rows, and for a line above that could be neither a row nor a header.
 * If just one reading accounts for every line, it is taken. Otherwise the file is refused, with the
 * options that decide. Ragged lines are left to csv_table.h, which can skip them.
 */
#pragma once

#include "fs/format/csv_fields.h"

/* What the user or the file has said already. */
typedef struct {
    /* If the separator is not given, this has the one that the file's format suggests. */
    CsvDialect dialect;
    bool separator_is_given;
    bool quoting_is_given; /* by --quote or --escape */
    const char *comment;   /* or NULL */
    bool header_is_given;  /* the header is the first line */
    bool names_are_given;  /* by --columns or --no-header */
    bool allows_short_rows;
    size_t width; /* how many names, or 0 if that is not known */
} CsvHints;

typedef struct {
    CsvDialect dialect;
    uint64_t first_line; /* where the table starts; the lines above are titles */
    /* The fields in a row, counting blank ones at its end. If 0, the first row decides. */
    size_t row_width;
    size_t widest_row;    /* of the first lines */
    bool follows_remarks; /* a title starts with '#', so a row that does may be a comment */
    /* The escape was found and not given, and so far it has stood only before quotes. */
    bool escapes_only_quotes;
} CsvLayout;

typedef enum {
    LAYOUT_UNKNOWN,
    LAYOUT_LIKELY, /* the only candidate, but csv_layout_find may still refuse the file */
    LAYOUT_CERTAIN,
} LayoutCertainty;

/*
 * Guesses the layout from the first non-blank line alone. If that succeeds, a bad row can be
 * refused by the write that brings it, without waiting for a full sample.
 */
LayoutCertainty csv_layout_from_first_line(Line line, const CsvHints *hints, CsvLayout *layout);

bool csv_layout_find(const Line *lines, size_t count, bool is_whole_file, const CsvHints *hints,
                     CsvLayout *layout, Error *error);
