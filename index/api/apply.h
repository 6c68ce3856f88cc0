/* Private to index/api: what one mutation does to one row, inside a transaction. */
#pragma once

#include "index/api/mutate.h"
#include "store/row_edit.h"

/* Serves any number of rows of one table in turn. */
typedef struct {
    Table *table;
    bool hbase_rules;
    RowEdit edit;
    GString *space;
    /* The column that was written last, and the schema that it is from. */
    KnownColumn column;
    const Schema *column_schema;
} Mutator;

/* Takes a mutator that is {0}. Refuses a table that has gone or may not be written. */
bool mutator_begin(Mutator *mutator, Txn *txn, const Target *target);
void mutator_free(Mutator *mutator);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Mutator, mutator_free)

bool mutator_apply(Mutator *mutator, const Mutation *mutation, Bytes key);

/* The same, for a row that is at hand. See row_edit_begin_with. */
bool mutator_apply_to(Mutator *mutator, const Mutation *mutation, const Row *row);

/* About how many bytes it adds, as for store_write. */
size_t mutation_growth(const Mutation *mutation);
