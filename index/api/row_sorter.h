/* The rows that a load will write. They come in any order, and are sorted by key and timestamp. */
#pragma once

#include "index/sort/sorter.h"
#include "store/base/numbering.h"
#include "store/cell_edit.h"

enum {
    /* The first columns of a file get numbers below this, and the rest all get this one. */
    COLUMN_UNNUMBERED = 4096
};

typedef struct {
    Bytes key;
    uint64_t line;
    Millis timestamp; /* of its cells, or TIMESTAMP_NONE */
    Nanos mtime;
    Millis expires;
    Decoder cells;
} InputRow;

/* What only a dump says about a version. */
typedef struct {
    Millis timestamp;
    Nanos mtime;
    Millis expires;
    bool more; /* the value goes on in the next cell */
} VersionDetails;

typedef struct {
    Bytes column;
    size_t number;
    Bytes value;
    bool has_details;
    VersionDetails details;
} InputCell;

typedef struct {
    Sorter *sorter;
    Numbering columns;
    size_t next_column; /* rows mostly repeat the columns of the one before */
    bool dated;         /* every row has a timestamp, or none has */
    /* If the keys are row numbers: what is added to each as it is read back. See row_number.h. */
    uint64_t number_offset;
    GString *key;
    GString *payload;
} RowSorter;

RowSorter row_sorter_new(const char *directory, size_t memory, bool dated);
void row_sorter_free(RowSorter *rows);

/* A column's number never changes. */
size_t row_sorter_number_column(RowSorter *rows, Bytes column);

/* A row is added by one call of the first, one of the second for each cell, and the third. */
void row_sorter_start_row(RowSorter *rows, const InputRow *row);
/* `number` is the column's. `details` may be NULL. */
void row_sorter_add_cell(RowSorter *rows, size_t number, Bytes column, Bytes value,
                         bool adds_newline, const VersionDetails *details);
bool row_sorter_end_row(RowSorter *rows, Error *error);

/* After sorter_rewind. The row is borrowed until the next call. */
bool row_sorter_next_row(RowSorter *rows, InputRow *row, Error *error);
bool row_sorter_next_cell(const RowSorter *rows, InputRow *row, InputCell *cell);
