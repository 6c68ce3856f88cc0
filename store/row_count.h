/*
 * The number of rows that each table stores, kept so that counting needs no scan. A table on a
 * cluster has none, since all of its writers would conflict over it. One that was made there or in
 * format 1 has none until row_counts_add_missing.
 */
#pragma once

#include "store/table.h"

static inline Bytes row_count_key(Key *key, uint64_t table) {
    return key_of_catalog(key, CATALOG_ROW_COUNT, table);
}

static inline bool row_count_is_kept_by(const Engine *engine) {
    return !engine_capabilities(engine)->has_other_writers;
}

/* Does nothing on an engine that keeps no counts. */
void row_count_set(Txn *txn, uint64_t table, uint64_t count);

/* Includes the rows that have expired and are not reclaimed yet. False if the table has no count.
 */
bool row_count_stored(Table *table, uint64_t *count);

/* The rows that users see. False if only a scan can tell, or would tell sooner. */
bool row_count_live(Table *table, uint64_t *count);

/* Writes what the transaction's `added_rows` have come to. Call it once, after its last edit. */
void row_counts_save(Txn *txn);

/* Scans each table that lacks a count, and gives it one. Its writers go on meanwhile. */
bool row_counts_add_missing(Caller *caller);
