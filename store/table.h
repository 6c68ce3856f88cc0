/* A table as one transaction sees it, and changes to its schema. */
#pragma once

#include "store/catalog.h"
#include "store/column.h"
#include "store/schema.h"

typedef struct HeldSchema HeldSchema;
typedef struct RowSource RowSource;

/* The answer to a question that is looked up once in a transaction. */
typedef enum {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES,
} Answer;

/* Lives as long as its transaction, and so does every schema that `schema` has pointed to. */
struct Table {
    Txn *txn;
    uint64_t id;
    Access access;
    Schema *schema;
    /* Set in a table of the past, whose rows are not the stored ones. See journal/past.h. */
    RowSource *source;
    /* The table has no name, and lasts only as long as its journal keeps the drop. */
    bool is_dropped;

    /* Private to the store. */
    int64_t added_rows; /* by this transaction, less those that it removed */
    bool touched;
    bool erased;
    bool was_revived;
    /* Whether anything has expired and is not reclaimed yet. */
    Answer has_overdue_cells;
    /* Whether the store has any. See journal/lineage_record.h. */
    Answer has_lineage_records;
    HeldSchema *held;
    Schema *first_schema;
    Recorder *recorder;
    RowSource *sources;
    Table *last_past;
    Table *next;
};

/* NULL, without an error, if there is no such table. */
Table *table_get(Txn *txn, uint64_t id);

/* Like table_get, but also finds a dropped table, whose journal can still be read. */
Table *table_get_even_dropped(Txn *txn, uint64_t id);

/* Updates the table's mtime, once per transaction. Call when a row is created or removed. */
void table_touch(Table *table);

/*
 * Returns a copy of the schema to change and save. Each of its arrays has room for one more item.
 */
Schema *table_draft_schema(Table *table);
bool table_save_schema(Table *table, const Schema *draft);

/* These are for the catalog. table_create_schema returns the first revision. */
uint64_t table_create_schema(Txn *txn, uint64_t id);
void table_erase_schema(Table *table);
