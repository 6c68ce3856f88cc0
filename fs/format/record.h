/* The options that the file readers take, and the records that they produce. */
#pragma once

#include "fs/format/json.h"
#include "index/api/imported_names.h"
#include "store/base/time.h"

typedef enum {
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_SHEET,
    FORMAT_PLAIN, /* CSV with the headings of the imported file */
    FORMAT_CELLS, /* CSV with a line for each version */
    FORMAT_JSONL,
    FORMAT_DUMP,
} FileFormat;

/*
 * The options of widefs import, as they are typed. All but `format` may be zero. The strings are
 * borrowed for as long as the reader lives, and their lists end with NULL.
 */
typedef struct {
    FileFormat format;
    const char *encoding;
    size_t line_limit;

    const char *key;            /* a column, a list of them, a template, or "{auto}" */
    const char *family;         /* the default, for headings without a family */
    const char *timestamp;      /* the column that dates a row's cells; it is not stored itself */
    const char *const *nulls;   /* fields that mean "absent", as in the file */
    const char *const *renames; /* each OLD=NEW */
    const char *const *drops;
    bool fix_names;

    /* The rest is for CSV. */
    const char *const *columns; /* the names, for a file without a header */
    bool no_header;             /* the same, with the names column1, column2 and so on */
    uint64_t header_line;       /* with either of those, the header that they replace */
    uint64_t skip_footer;
    bool short_rows; /* a line may leave out its last fields */
    const char *separator;
    const char *quote;
    const char *escape;
    const char *comment;
} ReadOptions;

/* Whether the key is {auto}. Rows are numbered from 1, and the load adds the table's highest. */
bool read_options_number_rows(const ReadOptions *options);

/* The field that dates the rows, or NULL. */
const char *read_options_timestamp(const ReadOptions *options);

const char *read_options_family(const ReadOptions *options);

typedef struct {
    Bytes column; /* a column key */
    GivenValue content;
    /* The sink may note something about the column here. It starts as 0, and may do so again. */
    size_t *memo;
} RecordCell;

/* A row of a file. It is valid only during the call that receives it. */
typedef struct {
    uint64_t line;
    Bytes key;
    bool has_timestamp;
    Millis timestamp;
    const RecordCell *cells; /* in column order */
    size_t cell_count;
    bool is_text; /* value_is_text is known to hold for each cell */
} Record;

typedef struct {
    bool (*take)(void *context, const Record *record, Error *error);
    /* Gets the lines of a bad record, and the reason. If NULL, a bad record ends the reading. */
    bool (*skip)(void *context, Bytes text, const Error *reason, Error *error);
    /* Gets each line of a dump, the first included. If NULL, dumps are refused. */
    bool (*take_dump)(void *context, JsonParser *parser, const Json *value, uint64_t line,
                      Error *error);
    /* Gets each row without a usable key in a file that will be refused for them. May be NULL. */
    bool (*take_keyless)(void *context, const Record *record, Error *error);
    /* Whether the table has the family. NULL stands for a table that has none. */
    bool (*has_family)(void *context, Bytes name);
    ImportedNames *names; /* gets the key's and columns' names; may be NULL */
    void *context;
} RecordSink;

/* The member that the first line of a dump starts with. */
#define DUMP_MARK "widefs_dump"
