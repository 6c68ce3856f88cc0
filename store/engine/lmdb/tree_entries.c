/* Lookups and writes in the tree. */
#include "store/engine/lmdb/tree_packer.h"
#include "store/engine/lmdb/tree_paths.h"
#include "store/engine/lmdb/tree_records.h"

static bool look_around(TreeTxn *txn, Bytes key, Surroundings *around, Error *error) {
    return tree_check(txn->tree, position_look_around(txn, key, around), error);
}

static bool read_value(const Block *entries, BlockPlace place, Bytes *value) {
    if (place.is_found) {
        *value = block_entry(entries, place.index).value;
    }
    return place.is_found;
}

bool tree_get(TreeTxn *txn, Bytes key, Bytes *value, Error *error) {
    if (txn->writer != NULL) {
        const OpenBlock *open = packer_block_of(txn->writer->packers[key.data[0]], key);
        if (open != NULL) {
            const Block *entries = &open->draft->block;
            return read_value(entries, block_find_near(entries, key, open->next_index), value);
        }
        if (records_end_before(txn, key)) {
            return false;
        }
    }
    Surroundings around;
    if (!look_around(txn, key, &around, error)) {
        return false;
    }
    return read_value(&around.above.entries, around.place, value);
}

/*
 * Checks the records that a write depends on, and finds the keys for which the same holds. A write
 * in a block may store any of the block's keys anew, and those may belong in two leaves.
 */
static bool find_writable_range(TreeTxn *txn, Bytes key, KeyRange *range, Error *error) {
    Surroundings around;
    if (!look_around(txn, key, &around, error)) {
        return false;
    }
    range_set_all(range);
    if (!around.is_inside) {
        range_keep_above(range, around.below.key);
        if (around.above.key.size > 0) {
            record_first_key(&around.above, &range->high);
        }
        return true;
    }
    int result = paths_check_writable(txn, record_first_key(&around.above, &range->low));
    if (result == MDB_SUCCESS) {
        result = paths_check_writable(txn, around.above.key);
    }
    range_keep_up_to(range, around.above.key);
    return tree_check(txn->tree, result, error);
}

/* Most small transactions write at the same places as the last, such as the end of a journal. */
static bool check_records_around(TreeTxn *txn, Bytes key, Error *error) {
    if (txn->writable[key.data[0]] == NULL) {
        txn->writable[key.data[0]] = g_new0(WritableRanges, 1);
    }
    WritableRanges *known = txn->writable[key.data[0]];
    for (size_t i = 0; i < G_N_ELEMENTS(known->ranges); i++) {
        if (known->ranges[i].low.size > 0 && range_contains(&known->ranges[i], key)) {
            known->last_used = i;
            return true;
        }
    }
    KeyRange range;
    if (!find_writable_range(txn, key, &range, error)) {
        return false;
    }
    /* A range that has been of use is kept, so that writes at random do not push it out. */
    range_copy(&known->ranges[1 - known->last_used], &range);
    return true;
}

bool tree_check_writable(TreeTxn *txn, Bytes key, Error *error) {
    if (!tree_check(txn->tree, paths_check_writable(txn, key), error)) {
        return false;
    }
    return !space_has_blocks(key.data[0]) || check_records_around(txn, key, error);
}

void tree_limit_memory(TreeTxn *txn) {
    txn->writer->spills = true;
}

static int write_entry(TreeTxn *txn, Bytes key, const Bytes *value) {
    uint8_t space = key.data[0];
    if (!space_has_blocks(space)) {
        return value != NULL ? records_put(txn, key, *value, KIND_SINGLE)
                             : records_delete(txn, key);
    }
    if (txn->writer->packers[space] == NULL) {
        txn->writer->packers[space] = packer_new(txn, space);
    }
    return packer_write(txn->writer->packers[space], key, value);
}

/* Every change of an entry must pass here, or a compaction that is under way would miss it. */
static void note_change(Tree *tree, Bytes key) {
    if (tree->changed == NULL) {
        return;
    }
    g_mutex_lock(&tree->watch_lock);
    ChangedKeys *changed = tree->changed;
    if (changed != NULL && changed->keys->len >= changed->limit) {
        changed->has_overflowed = true;
    } else if (changed != NULL) {
        buffer_add_string(changed->keys, key);
    }
    g_mutex_unlock(&tree->watch_lock);
}

void tree_write(TreeTxn *txn, Bytes key, const Bytes *value, Error *error) {
    note_change(txn->tree, key);
    TreeWriter *writer = txn->writer;
    uint8_t space = key.data[0];
    /* The key and value are copied first, since the write may move or free what they lie in. */
    Bytes content = value != NULL ? *value : BYTES_EMPTY;
    writer->entry->len = 0;
    uint8_t *copy = buffer_extend(writer->entry, key.size + content.size);
    bytes_copy(bytes_copy(copy, key), content);
    content.data = copy + key.size;
    writer->write_counts[space]++;
    if (txn->keys[space].used > 0) {
        arena_reset(&txn->keys[space]);
    }

    int result = write_entry(txn, bytes_of(copy, key.size), value != NULL ? &content : NULL);
    if (result == MDB_SUCCESS && writer->spills) {
        result = records_spill_if_due(txn);
    }
    if (result != MDB_SUCCESS) {
        tree_check(txn->tree, result, error);
    }
}
