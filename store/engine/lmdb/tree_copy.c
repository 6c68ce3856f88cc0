#include "store/engine/lmdb/tree_copy.h"

#include "store/engine/lmdb/tree_packer.h"
#include "store/engine/lmdb/tree_records.h"

enum {
    /* A block of at least this size would gain little from being packed anew. */
    FULL_BLOCK_SIZE = BLOCK_MAX_SIZE * 7 / 8,
    /* A seam wastes up to a page, so one is allowed for this many bytes. */
    BYTES_PER_SEAM = 16 * BLOCK_MAX_SIZE,
};

void tree_watch(Tree *tree, ChangedKeys *changed) {
    g_mutex_lock(&tree->watch_lock);
    tree->changed = changed;
    g_mutex_unlock(&tree->watch_lock);
}

bool tree_copy_is_finished(const TreeCopy *copy) {
    return copy->space == SPACE_COUNT;
}

/* The size of the entries' keys and values. */
static size_t content_size(const Block *entries) {
    size_t prefixes = entries->count * entries->prefix.size;
    if (entries->offsets == NULL) {
        return entries->count > 0 ? prefixes + entries->data.size : 0;
    }
    size_t stored = (size_t)(entries->offsets[entries->count] - entries->offsets[0]);
    return prefixes + stored - entries->count;
}

static void pack_anew(TreeTxn *target, const Block *entries, Error *error) {
    for (size_t i = 0; i < entries->count && !error_is_set(error); i++) {
        Key key;
        Bytes value = block_entry(entries, i).value;
        tree_write(target, block_key(entries, i, &key), &value, error);
    }
}

static bool has_open_block(const TreeCopy *copy, const TreeTxn *target) {
    KeyRange all;
    range_set_under(&all, bytes_of(&copy->space, 1), NULL);
    return packer_first_block(target->writer->packers[copy->space], &all) != NULL;
}

static bool may_go_whole(const TreeCopy *copy, const Position *source, const TreeTxn *target) {
    if (source->record.entries.offsets == NULL || source->stored.mv_size < FULL_BLOCK_SIZE) {
        return false;
    }
    return copy->seams * BYTES_PER_SEAM <= copy->bytes || !has_open_block(copy, target);
}

static void append_block(TreeCopy *copy, const Position *source, TreeTxn *target, Error *error) {
    copy->seams += has_open_block(copy, target) ? 1 : 0;
    int result = packer_write_back(target->writer->packers[copy->space]);
    Bytes content = bytes_of(source->stored.mv_data, source->stored.mv_size - sizeof(Checksum));
    if (result == MDB_SUCCESS) {
        result = records_put(target, source->record.key, content, KIND_BLOCK);
    }
    target->writer->write_counts[copy->space]++;
    tree_check(target->tree, result, error);
}

/* Only the first record after a search may have entries that are copied already. */
static void copy_record(TreeCopy *copy, const Position *source, bool is_first, TreeTxn *target,
                        Error *error) {
    const TreeRecord *record = &source->record;
    Bytes low = key_bytes(&copy->left.low);
    Key first;
    bool is_all_new = bytes_compare(record_first_key(record, &first), low) >= 0;
    if (!is_all_new && (!is_first || bytes_compare(record->key, low) < 0)) {
        tree_check(source->txn->tree, MDB_CORRUPTED, error);
        return;
    }
    Block entries = record->entries;
    if (!is_all_new) {
        entries = block_slice(&entries, block_find(&entries, low).index, entries.count);
    }
    if (is_all_new && may_go_whole(copy, source, target)) {
        append_block(copy, source, target, error);
    } else {
        pack_anew(target, &entries, error);
    }
    copy->records += entries.count;
    copy->bytes += content_size(&entries);
    range_keep_above(&copy->left, record->key);
    if (!error_is_set(error)) {
        tree_check(target->tree, records_spill_if_due(target), error);
    }
}

/* Returns whether it came to the end of the space before `limit`. */
static bool copy_space(TreeCopy *copy, TreeTxn *source, TreeTxn *target, uint64_t limit,
                       Error *error) {
    if (copy->left.low.size == 0) {
        range_set_under(&copy->left, bytes_of(&copy->space, 1), NULL);
    }
    Position position = {.txn = source, .space = copy->space};
    int result = position_open(source, copy->space, &position.handle);
    if (result == MDB_SUCCESS) {
        result = position_seek_from(&position, key_bytes(&copy->left.low));
    }
    for (bool is_first = true; result == MDB_SUCCESS; is_first = false) {
        copy_record(copy, &position, is_first, target, error);
        if (copy->bytes >= limit || error_is_set(error)) {
            break;
        }
        result = position_move(&position, MDB_NEXT);
    }
    tree_close_handle(source, &position.handle);
    if (result != MDB_NOTFOUND) {
        tree_check(source->tree, result, error);
    }
    return result == MDB_NOTFOUND;
}

void tree_copy_continue(TreeCopy *copy, TreeTxn *source, TreeTxn *target, uint64_t budget,
                        Error *error) {
    uint64_t limit = copy->bytes + budget;
    while (!tree_copy_is_finished(copy)) {
        if (!copy_space(copy, source, target, limit, error)) {
            return;
        }
        copy->space++;
        copy->left.low.size = 0;
    }
}

static bool has_passed(const TreeCopy *copy, Bytes key) {
    if (key.data[0] != copy->space) {
        return key.data[0] < copy->space;
    }
    return bytes_compare(key, key_bytes(&copy->left.low)) < 0;
}

size_t tree_copy_again(const TreeCopy *copy, TreeTxn *source, TreeTxn *target, Bytes key,
                       Error *error) {
    if (!has_passed(copy, key)) {
        return 0;
    }
    Bytes value = BYTES_EMPTY;
    bool is_found = tree_get(source, key, &value, error);
    if (!error_is_set(error)) {
        tree_write(target, key, is_found ? &value : NULL, error);
    }
    return key.size + value.size;
}

void tree_copy_amend(TreeCopy *copy, TreeTxn *target, Bytes key, const Bytes *value, Error *error) {
    Bytes old;
    if (tree_get(target, key, &old, error)) {
        copy->records--;
        copy->bytes -= key.size + old.size;
    }
    if (value != NULL) {
        copy->records++;
        copy->bytes += key.size + value->size;
    }
    if (!error_is_set(error)) {
        tree_write(target, key, value, error);
    }
}

uint64_t tree_measure_copy(TreeTxn *source, Cancellation *cancellation, Error *error) {
    uint64_t bytes = 0;
    for (int space = 0; space < SPACE_COUNT && !error_is_set(error); space++) {
        Position position = {.txn = source, .space = (uint8_t)space};
        int result = position_open(source, position.space, &position.handle);
        while (result == MDB_SUCCESS && cancellation_step(cancellation, error)) {
            result = position_move(&position, MDB_NEXT);
            bytes += result == MDB_SUCCESS ? position.key.mv_size + position.stored.mv_size : 0;
        }
        tree_close_handle(source, &position.handle);
        tree_check(source->tree, result == MDB_NOTFOUND ? MDB_SUCCESS : result, error);
    }
    return bytes;
}

uint64_t tree_newest_version(const Tree *tree) {
    MDB_envinfo info;
    mdb_env_info(tree->env, &info);
    return tree->earlier_versions + info.me_last_txnid;
}

uint64_t tree_capacity(const Tree *tree) {
    MDB_envinfo info;
    mdb_env_info(tree->env, &info);
    return info.me_mapsize;
}

bool tree_succeed(Tree *tree, const Tree *old, const File *home, const char *subdirectory,
                  Error *error) {
    g_autofree char *name = g_build_filename(subdirectory, TREE_FILE_NAME, NULL);
    if (!disk_rename(home, name, TREE_FILE_NAME, error)) {
        if (!disk_names(home, TREE_FILE_NAME, &tree->file)) {
            return false;
        }
        tree->unsynced_directory = home;
    }
    g_free(tree->file.path);
    tree->file.path = g_strdup(old->file.path);
    tree->earlier_versions = tree_newest_version(old);
    return true;
}
