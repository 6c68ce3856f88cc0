/* What a table remembers of the files it was imported from, so that .plain.csv can look like them.
 */
#pragma once

#include "store/base/numbering.h"
#include "store/table.h"

enum {
    /* Columns past this many bytes are not remembered, since the schema holds the whole list. */
    IMPORTED_COLUMNS_SIZE = 1 << 20
};

/* Starts as {0}. */
typedef struct {
    Name key;            /* as the schema holds it; empty if the file gave the key no heading */
    Numbering columns;   /* their keys, in the file's order */
    size_t size;         /* of those keys */
    bool is_only_header; /* the file has no rows */
} ImportedNames;

void imported_names_add_column(ImportedNames *names, Bytes column);

/* Keeps the first heading that is not too long. It may be blank. */
void imported_names_set_key(ImportedNames *names, Bytes name);

/* Leaves it as it started. */
void imported_names_free(ImportedNames *names);

/*
 * An import sets the names if the table has no rows or it will `replace` them. Otherwise it adds
 * its new columns at the end, unless it is only a header. The schema is saved only if that changes
 * it.
 */
bool imported_names_save(const ImportedNames *names, Table *table, bool replace);

/* What heads the keys in .plain.csv: "key" if no import named them. */
Bytes imported_key_heading(const Schema *schema);

/* An item of a schema's `imported_columns`. */
typedef struct {
    Bytes key;
    /* It was dropped or renamed. It keeps its place for an undo, but shows only if it has cells. */
    bool is_only_place;
} ImportedColumn;

ImportedColumn imported_column_at(const Schema *schema, size_t place);

/* Adds it to a list that is to be saved as `imported_columns`. */
void imported_column_add(Numbering *columns, ImportedColumn column);
