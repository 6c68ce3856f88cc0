/* Reads the live rows whose keys lie in some intervals. */
#pragma once

#include "index/plan/intervals.h"
#include "store/row.h"

typedef struct {
    Table *table;
    Intervals keys;
    KeyRange left; /* what is left to scan after the current range */
    RowScan scan;
    uint64_t read;
} TableWalk;

void table_walk_open(TableWalk *walk, Table *table, Intervals keys, const KeyRange *range);

/* For table_walk_next: gives the first row of the ranges that are left. */
bool table_walk_next_range(TableWalk *walk, Row *row);

static inline bool table_walk_next(TableWalk *walk, Row *row) {
    bool found = walk->scan.heads != NULL && row_scan_next(&walk->scan, row);
    if (!found) {
        found = table_walk_next_range(walk, row);
    }
    walk->read += found;
    return found;
}

void table_walk_close(TableWalk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TableWalk, table_walk_close)

/* The first or last stored key in a range. */
bool table_end_key(Table *table, const KeyRange *range, bool last, Key *key);
