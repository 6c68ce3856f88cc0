/* Lookups and scans, which lay the in-memory tables over the tree. */
#include "store/engine/lmdb/local.h"

typedef struct {
    EngineScan base;
    const MemNode *nodes[LAYER_COUNT]; /* the next of each layer, or NULL */
    TreeCursor *cursor;                /* NULL once the tree has no more */
    Bytes tree_key;
    Bytes tree_value;
    bool has_tree_key; /* the cursor is on a key that the scan has not reached */
    KeyRange range;
} LocalScan;

static bool read_version(const MemVersion *version, Bytes *value) {
    *value = bytes_of(version->data, version->size);
    return !version->is_deletion;
}

static bool get(const LocalTxn *txn, Bytes key, Bytes *value) {
    assert(key.size > 0 && key.size <= KEY_MAX_SIZE && key.data[0] < SPACE_COUNT);
    HashedKey hashed = hash_key(key);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        const MemVersion *version = memtable_get(txn->layers[layer], hashed, txn->visible_commit);
        if (version != NULL) {
            return read_version(version, value);
        }
    }
    return tree_get(txn->tree, key, value, txn->base.error);
}

void local_get_many(EngineTxn *base, EngineLookup *lookups, size_t count) {
    for (size_t i = 0; i < count && !error_is_set(base->error); i++) {
        lookups[i].found = get((LocalTxn *)base, lookups[i].key, &lookups[i].value);
    }
}

static bool is_before_end(const KeyRange *range, Bytes key) {
    if (range->reverse) {
        return bytes_compare(key, key_bytes(&range->low)) >= 0;
    }
    return range->high.size == 0 || bytes_compare(key, key_bytes(&range->high)) < 0;
}

static void set_node(LocalScan *scan, int layer, const MemNode *node) {
    bool is_inside = node != NULL && is_before_end(&scan->range, memtable_key(node));
    scan->nodes[layer] = is_inside ? node : NULL;
}

EngineScan *local_scan(EngineTxn *base, const KeyRange *range) {
    const LocalTxn *txn = (LocalTxn *)base;
    LocalScan *scan = g_new(LocalScan, 1);
    scan->base = (EngineScan){.txn = base};
    range_copy(&scan->range, range);
    scan->tree_key = BYTES_EMPTY;
    scan->has_tree_key = false;
    scan->cursor =
        error_is_set(base->error) ? NULL : tree_cursor_open(txn->tree, range, base->error);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        set_node(scan, layer, memtable_seek(txn->layers[layer], range));
    }
    return &scan->base;
}

/*
 * Closes the cursor at the end of the range. After damage it stays open, so that the scan can go
 * on.
 */
static void step_tree(LocalScan *scan) {
    Error *error = scan->base.txn->error;
    scan->has_tree_key = tree_cursor_step(scan->cursor, &scan->tree_key, &scan->tree_value, error);
    if (!scan->has_tree_key && !error_is_set(error)) {
        g_clear_pointer(&scan->cursor, tree_cursor_close);
    }
}

static int scan_order(const LocalScan *scan, Bytes left, Bytes right) {
    return scan->range.reverse ? bytes_compare(right, left) : bytes_compare(left, right);
}

static const MemNode *nearest_node(const LocalScan *scan) {
    const MemNode *active = scan->nodes[LAYER_ACTIVE];
    const MemNode *frozen = scan->nodes[LAYER_FROZEN];
    if (active == NULL || frozen == NULL) {
        return active == NULL ? frozen : active;
    }
    return scan_order(scan, memtable_key(active), memtable_key(frozen)) <= 0 ? active : frozen;
}

/* Moves every layer past the key of `nearest`, and returns the newest version that is visible. */
static const MemVersion *pass_node(LocalScan *scan, const MemNode *nearest) {
    uint64_t commit = ((LocalTxn *)scan->base.txn)->visible_commit;
    const MemVersion *version = NULL;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        const MemNode *node = scan->nodes[layer];
        if (node == nearest ||
            (node != NULL && bytes_equal(memtable_key(node), memtable_key(nearest)))) {
            version = version != NULL ? version : memtable_version(node, commit);
            set_node(scan, layer, memtable_step(node, scan->range.reverse));
        }
    }
    return version;
}

static bool next_merged(LocalScan *scan, Bytes *key, Bytes *value) {
    for (;;) {
        if (!scan->has_tree_key && scan->cursor != NULL) {
            step_tree(scan);
        }
        if (error_is_set(scan->base.txn->error)) {
            *key = scan->tree_key;
            return false;
        }
        const MemNode *node = nearest_node(scan);
        if (node == NULL && !scan->has_tree_key) {
            return false;
        }
        int order = -1;
        if (node != NULL) {
            order = scan->has_tree_key ? scan_order(scan, scan->tree_key, memtable_key(node)) : 1;
        }
        if (order < 0) {
            scan->has_tree_key = false;
            *key = scan->tree_key;
            *value = scan->tree_value;
            return true;
        }
        const MemVersion *version = pass_node(scan, node);
        if (version != NULL) {
            scan->has_tree_key = scan->has_tree_key && order != 0;
            *key = memtable_key(node);
            if (read_version(version, value)) {
                return true;
            }
        }
    }
}

bool local_next(EngineScan *base, Bytes *key, Bytes *value) {
    LocalScan *scan = (LocalScan *)base;
    bool has_only_tree = scan->nodes[LAYER_ACTIVE] == NULL && scan->nodes[LAYER_FROZEN] == NULL &&
                         !scan->has_tree_key && scan->cursor != NULL;
    bool is_found = has_only_tree ? tree_cursor_step(scan->cursor, key, value, base->txn->error)
                                  : next_merged(scan, key, value);
    if (is_found && !base->reuses_key && scan->cursor != NULL) {
        *key = tree_cursor_keep_key(scan->cursor, *key);
    }
    return is_found;
}

size_t local_skip(EngineScan *base, SkipTest *skips, void *context) {
    LocalScan *scan = (LocalScan *)base;
    if (scan->has_tree_key || scan->cursor == NULL) {
        return 0;
    }
    /* The in-memory tables may replace or delete the entry at their next key. */
    const MemNode *node = nearest_node(scan);
    Bytes end = node != NULL ? memtable_key(node) : BYTES_EMPTY;
    return tree_cursor_skip(scan->cursor, end, skips, context);
}

void local_scan_close(EngineScan *base) {
    LocalScan *scan = (LocalScan *)base;
    tree_cursor_close(scan->cursor);
    g_free(scan);
}

void local_verify(EngineTxn *base, Cancellation *cancellation) {
    tree_verify(((LocalTxn *)base)->tree, cancellation, base->error);
}
