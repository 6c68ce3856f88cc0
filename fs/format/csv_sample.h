/* What the first lines of a CSV file look like under one separator. csv_layout.h judges them. */
#pragma once

#include "fs/format/csv_fields.h"
#include "store/base/arena.h"

/* The separators that are tried when none is given. */
#define CSV_SEPARATORS ",\t;|"

typedef enum {
    FIELD_BLANK,
    FIELD_MISSING, /* a marker such as NA or "unknown" */
    FIELD_YEAR,
    FIELD_NUMBER, /* a number that is not a year */
    FIELD_FIGURE, /* starts as a number does, as a date or "12 kg" */
    FIELD_WORDS,
    FIELD_KIND_COUNT,
} FieldKind;

typedef struct {
    FieldKind kind;
    /* A hash of the text with its digits left out, which u1 and u20 share, or A1 and B7. */
    uint32_t pattern;
    bool is_code;       /* has digits or is an address, so one match is evidence */
    bool has_numbers;   /* several, as a line of a log has */
    bool is_lower_case; /* its first letter is */
} FieldShape;

/* A record that has values. */
typedef struct {
    uint64_t line;
    Bytes text; /* of its first line, without a BOM or line end */
    size_t width;
    size_t extent; /* the fields up to the last that is not blank */
    size_t filled; /* the fields that are not blank */
    size_t first;  /* the index of the first of those */
    const FieldShape *fields;
    size_t judged; /* how many are in `fields` */

    bool follows_blank;
    bool is_foreign;      /* its quotes would fit another separator, not this one */
    bool is_remark;       /* starts with '#' */
    bool is_prose_remark; /* starts with "# " */
    bool is_spaced;       /* a space follows every separator, as in prose */
    bool needs_padding;   /* its quotes work only if spaces before them are skipped */
    bool is_wordy;        /* has no figure */
    bool is_labelled;     /* as "Exported: today" or "Exported:,today" */
    bool is_phrase;       /* the first value has several words */
    bool is_export;       /* the header of .rows.csv */
    bool is_escaped;      /* its quotes work only if a backslash escapes them */
    bool starts_with_key; /* the first value is "key" or "id" */
    bool is_identifiers;  /* nothing but lower-case names, such as first_name */
} RecordShape;

typedef struct {
    CsvDialect dialect;
    RecordShape *records;
    size_t count;
    bool has_lone_backslash;
    bool allows_short_rows;
} CsvSample;

/*
 * Leaves out later lines that start with `comment`, which may be NULL. `is_whole_file` says that no
 * lines follow. The result lives in the arena.
 */
CsvSample csv_sample_read(const Line *lines, size_t count, bool is_whole_file, CsvDialect dialect,
                          const char *comment, Arena *arena);

/* The first of the records from `first` on whose values reach furthest. */
size_t csv_sample_widest(const CsvSample *sample, size_t first);

/* Whether a record from `first` on has several fields. */
bool csv_sample_has_columns(const CsvSample *sample, size_t first);

/* Whether records from `first` on need \" to be a quote, and backslashes have no other use. */
bool csv_sample_needs_escapes(const CsvSample *sample, size_t first);

/* Whether some backslash is not followed by a quote. */
bool csv_text_has_lone_backslash(Bytes text);

/* As a note has: "Source: shop". */
bool csv_text_has_label(Bytes text);

/* Whether the record has the fields of a row in a table of this width. */
static inline bool csv_sample_fits(const CsvSample *sample, const RecordShape *record,
                                   size_t width) {
    return record->width == width || (sample->allows_short_rows && record->width < width);
}

static inline FieldShape record_shape_field(const RecordShape *record, size_t index) {
    return index < record->judged ? record->fields[index] : (FieldShape){.kind = FIELD_BLANK};
}

static inline bool field_is_figure(FieldShape field) {
    return field.kind == FIELD_YEAR || field.kind == FIELD_NUMBER || field.kind == FIELD_FIGURE;
}
