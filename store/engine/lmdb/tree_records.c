#include "store/engine/lmdb/tree_records.h"

#include "store/engine/lmdb/tree_paths.h"

enum {
    /* Few enough that the pages are still in the processor's cache when they are written. */
    SMALLEST_SPILL_BYTES = 1 << 20,
    /* LMDB sorts the list of all spilled pages each time, so spills grow with that list. */
    SPILLS_PER_TOTAL = 16,
    LARGEST_SPILL_BYTES = 32 << 20,
};

static void find_ceiling(TreeTxn *txn, uint8_t space, Tail *tail) {
    Position position;
    int result = position_open_kept(txn, space, &position);
    if (result == MDB_SUCCESS) {
        result = position_move(&position, MDB_LAST);
    }
    if (result == MDB_SUCCESS) {
        key_set(&tail->ceiling, position.record.key);
    } else if (result != MDB_NOTFOUND) {
        /* The last page is damaged. No key counts as past it, and no search may start in it. */
        key_set(&tail->ceiling, bytes_of(&(uint8_t){UINT8_MAX}, 1));
        tree_close_handle(txn, &txn->cursors[space]);
    }
    tail->has_ceiling = true;
}

bool records_end_before(TreeTxn *txn, Bytes key) {
    Tail *tail = &txn->writer->tails[key.data[0]];
    if (!tail->has_ceiling) {
        find_ceiling(txn, key.data[0], tail);
    }
    return bytes_compare(key, key_bytes(&tail->ceiling)) > 0;
}

typedef struct {
    Position position;
    Bytes key;
    Bytes content;
    RecordKind kind;
    bool appends;
} Write;

static int put_record(void *context) {
    const Write *write = context;
    MDB_val key = val_of(write->key);
    MDB_val stored = {write->content.size + sizeof(Checksum), NULL};
    unsigned flags = MDB_RESERVE | (write->appends ? MDB_APPEND : 0);
    int result = mdb_cursor_put(write->position.handle, &key, &stored, flags);
    if (result == MDB_SUCCESS) {
        Checksum checksum = checksum_of(write->key, write->content, write->kind);
        memcpy(bytes_copy(stored.mv_data, write->content), &checksum, sizeof checksum);
    }
    return result;
}

/*
 * Near a damaged page, a real deletion could make LMDB merge the record's page with the damaged
 * page. A tombstone causes no merge. It is as large as the old record, unless that had overflow
 * pages. So its page stays full, and deletions further away cannot start merges that reach the
 * damage.
 */
static int put_tombstone(Write *write, size_t old_size) {
    size_t page_bytes = write->position.txn->tree->map.page_bytes;
    bool keeps_size = old_size > sizeof(Checksum) && old_size < page_bytes / 2;
    size_t size = keeps_size ? old_size - sizeof(Checksum) : sizeof(Checksum);
    g_autofree uint8_t *zeros = g_malloc0(size);
    write->content = bytes_of(zeros, size);
    write->kind = KIND_TOMBSTONE;
    return put_record(write);
}

static int delete_record(void *context) {
    Write *write = context;
    MDB_val key = val_of(write->key);
    MDB_val stored;
    int result = guard_cursor_get(write->position.handle, &key, &stored, MDB_SET);
    if (result != MDB_SUCCESS) {
        return result == MDB_NOTFOUND ? MDB_SUCCESS : result;
    }
    if (!paths_allow_merging(write->position.txn, write->key)) {
        return put_tombstone(write, stored.mv_size);
    }
    return mdb_cursor_del(write->position.handle, 0);
}

static int run_write(TreeTxn *txn, int (*call)(void *context), Write *write) {
    txn->writer->unspilled_bytes += write->key.size + write->content.size;
    int result = paths_check_writable(txn, write->key);
    if (result == MDB_SUCCESS) {
        result = position_open_kept(txn, write->key.data[0], &write->position);
    }
    return result == MDB_SUCCESS ? tree_guard_write(txn, call, write) : result;
}

int records_put(TreeTxn *txn, Bytes key, Bytes content, RecordKind kind) {
    Write write = {.key = key, .content = content, .kind = kind};
    write.appends = records_end_before(txn, key);
    if (write.appends) {
        key_set(&txn->writer->tails[key.data[0]].ceiling, key);
    }
    return run_write(txn, put_record, &write);
}

int records_delete(TreeTxn *txn, Bytes key) {
    if (records_end_before(txn, key)) {
        return MDB_SUCCESS;
    }
    return run_write(txn, delete_record, &(Write){.key = key});
}

static int spill(void *handle) {
    return layout_spill(handle, DATABASE_NAMES[CHECKPOINT_SPACE]);
}

int records_spill_if_due(TreeTxn *txn) {
    TreeWriter *writer = txn->writer;
    uint64_t limit =
        CLAMP(writer->spilled_bytes / SPILLS_PER_TOTAL, SMALLEST_SPILL_BYTES, LARGEST_SPILL_BYTES);
    if (writer->unspilled_bytes <= limit) {
        return MDB_SUCCESS;
    }
    writer->spilled_bytes += writer->unspilled_bytes;
    writer->unspilled_bytes = 0;
    for (int space = 0; space < DATABASE_COUNT; space++) {
        writer->write_counts[space]++;
    }
    int result = tree_guard_write(txn, spill, txn->handle);
    early_sync_start(&writer->early_sync, txn->tree->file.descriptor);
    return result;
}
