#include "index/plan/table_walk.h"

void table_walk_open(TableWalk *walk, Table *table, Intervals keys, const KeyRange *range) {
    walk->table = table;
    walk->keys = keys;
    range_copy(&walk->left, range);
    walk->scan = (RowScan){0};
    walk->read = 0;
}

static bool begin_next_range(TableWalk *walk) {
    KeyRange range;
    row_scan_close(&walk->scan);
    if (!txn_ok(walk->table->txn) ||
        !intervals_next_range(walk->keys, BYTES_EMPTY, NAME_MAX_SIZE + 1, &walk->left, &range)) {
        return false;
    }
    walk->scan = row_scan_open(walk->table, &range);
    range_keep_past(&walk->left, &range);
    return true;
}

bool table_walk_next_range(TableWalk *walk, Row *row) {
    while (begin_next_range(walk)) {
        if (row_scan_next(&walk->scan, row)) {
            return true;
        }
    }
    return false;
}

void table_walk_close(TableWalk *walk) {
    row_scan_close(&walk->scan);
}

bool table_end_key(Table *table, const KeyRange *range, bool last, Key *key) {
    KeyRange directed;
    range_copy(&directed, range);
    directed.reverse = last;
    g_auto(RowScan) scan = row_scan_open(table, &directed);
    Row row;
    bool found = row_scan_next_stored(&scan, &row);
    key_set(key, found ? row.key : BYTES_EMPTY);
    return found;
}
