#include "index/plan/index_walk.h"

#include "index/database_private.h"

enum {
    MOST_EXPECTED_ROWS = 512
};

Bounds bounds_of(const Index *index, const ExprPool *pool, const Expr *expr, size_t fixed,
                 Bounding bounding) {
    Bounds bounds = {.index = index, .levels = 1};
    for (size_t level = 0; level < index->definition.indexed; level++) {
        bounding.slot = expr != NULL ? expr_pool_find(pool, index->definition.columns[level]) : 0;
        Intervals values =
            bounding.slot != SLOT_KEY ? intervals_of(expr, &bounding) : intervals_all();
        bounds.of[level] = values;
        bounds.levels = intervals_are_all(values) ? bounds.levels : level + 1;
        if (level >= fixed && !intervals_are_points(values)) {
            break;
        }
        bounds.points++;
    }
    return bounds;
}

void index_walk_jump(IndexWalk *walk, const KeyRange *range) {
    g_clear_pointer(&walk->scan, engine_scan_close);
    range_copy(&walk->left, range);
    range_keep_from(&walk->left, bytes_of(&(uint8_t){ENTRY_FIRST_BYTE}, 1));
}

void index_walk_open(IndexWalk *walk, Txn *txn, const Bounds *bounds, const KeyRange *range,
                     Tally tally) {
    walk->txn = txn;
    walk->bounds = bounds;
    walk->extra = NULL;
    walk->tally = tally;
    walk->read = 0;
    walk->scan = NULL;
    index_walk_jump(walk, range);
}

void index_walk_close(IndexWalk *walk) {
    if (walk->txn != NULL) {
        g_clear_pointer(&walk->scan, engine_scan_close);
        tally_add(g_steal_pointer(&walk->txn), walk->tally, walk->read);
    }
}

static void begin_scan(IndexWalk *walk, const KeyRange *range) {
    Key prefix;
    engine_scan_close(walk->scan);
    walk->scan = txn_scan_under(walk->txn,
                                entry_engine_key(&prefix, walk->bounds->index, BYTES_EMPTY), range);
    engine_scan_reuse_key(walk->scan);
    walk->extras = set_scan_open(walk->extra, range);
    walk->stored.key.size = 0;
}

static bool step(IndexWalk *walk, SetRecord *record) {
    SetRecord *stored = &walk->stored;
    if (!cancellation_step(walk->txn->cancellation, walk->txn->error)) {
        return false;
    }
    Bytes key;
    if (stored->key.size == 0 && engine_next(walk->scan, &key, &stored->payload)) {
        stored->key = bytes_skip(key, ID_KEY_SIZE);
        walk->read++;
    }
    SetScan ahead = walk->extras;
    if (set_scan_next(&ahead, record) &&
        (stored->key.size == 0 || (bytes_compare(record->key, stored->key) < 0) != ahead.reverse)) {
        walk->extras = ahead;
        return true;
    }
    *record = *stored;
    stored->key.size = 0;
    return record->key.size > 0;
}

/*
 * Finds the next range to scan in the last bounded column. An earlier column may match several
 * stored values, such as 1 and 1.0, and a seek finds each of them.
 */
static bool find_range(IndexWalk *walk, Bytes prefix, size_t level, KeyRange *range) {
    const Bounds *bounds = walk->bounds;
    size_t room = value_key_room(prefix.size, level, bounds->index->definition.indexed);
    while (txn_ok(walk->txn) &&
           intervals_next_range(bounds->of[level], prefix, room, &walk->left, range)) {
        if (level + 1 == bounds->levels) {
            return true;
        }
        begin_scan(walk, range);
        SetRecord first;
        Entry entry;
        if (!step(walk, &first)) {
            range_keep_past(&walk->left, range);
        } else if (entry_parse(&entry, walk->txn, bounds->index, first.key, first.payload)) {
            Key longer;
            key_set(&longer, entry_prefix(&entry, level));
            if (find_range(walk, key_bytes(&longer), level + 1, range)) {
                return true;
            }
            range_keep_past_prefix(&walk->left, key_bytes(&longer));
        }
    }
    return false;
}

bool index_walk_next(IndexWalk *walk, SetRecord *record) {
    while (walk->scan == NULL || !step(walk, record)) {
        KeyRange range;
        if (!find_range(walk, BYTES_EMPTY, 0, &range)) {
            g_clear_pointer(&walk->scan, engine_scan_close);
            range_keep_none(&walk->left);
            return false;
        }
        begin_scan(walk, &range);
        range_copy(&walk->scanned, &range);
        range_keep_past(&walk->left, &range);
    }
    walk->last = record->key;
    return true;
}

bool index_walk_next_entry(IndexWalk *walk, Entry *entry) {
    SetRecord record;
    return index_walk_next(walk, &record) &&
           entry_parse(entry, walk->txn, walk->bounds->index, record.key, record.payload);
}

size_t rows_to_expect(const Txn *txn, uint64_t lookups) {
    bool is_due = (lookups & (lookups - 1)) == 0 || lookups % MOST_EXPECTED_ROWS == 0;
    return is_due && txn_capabilities(txn)->reads_are_remote
               ? (size_t)MIN(lookups, MOST_EXPECTED_ROWS)
               : 0;
}

void index_walk_expect_rows(const IndexWalk *walk, const Table *table, uint64_t lookups) {
    size_t count = rows_to_expect(walk->txn, lookups);
    if (count == 0) {
        return;
    }
    const Index *index = walk->bounds->index;
    KeyRange ahead;
    range_copy(&ahead, &walk->scanned);
    range_keep_after(&ahead, walk->last);
    Key prefix;
    g_autoptr(EngineScan) scan =
        txn_scan_under(walk->txn, entry_engine_key(&prefix, index, BYTES_EMPTY), &ahead);
    Entry entry;
    for (; count > 1; count--) {
        Bytes key;
        Bytes payload;
        if (!engine_next(scan, &key, &payload)) {
            return;
        }
        if (!entry_parse(&entry, walk->txn, index, bytes_skip(key, ID_KEY_SIZE), payload)) {
            return;
        }
        row_expect(walk->txn, table->id, entry.row);
    }
}
