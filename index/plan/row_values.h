/* Reads the columns that a pool of expressions names, from one row after another. */
#pragma once

#include "index/expr/match.h"
#include "store/row.h"

typedef struct {
    Value value;
    GString *space; /* made when first needed */
} LargeValue;

typedef struct {
    Txn *txn;
    const ExprPool *pool;
    size_t slot_count;
    /* The last row's, by slot. A large value is LINE_UNREAD until row_values_load. */
    ExprValue *values;
    LargeValue *large_values; /* by slot */
    /* Set if every column has a code. The picks are then in the order of the slots. */
    Value *picked;
    Picks picks;
} RowValues;

void row_values_init(RowValues *reader, const Table *table, const ExprPool *pool);

/* The reader may be all zeros, never having been initialized. */
void row_values_clear(RowValues *reader);

void row_values_read(RowValues *reader, const Row *row);

/*
 * Reads all but the key from the packed cells of a narrow row that is all live. Returns false if
 * that is not enough, since a column has no code or a value is large.
 */
bool row_values_read_packed(RowValues *reader, Bytes packed);

void row_values_load(RowValues *reader, Slot slot);
