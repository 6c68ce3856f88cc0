/*
 * One commit of the tree copies every page that it changes, and the disk may lack the room. Such a
 * transaction runs again as a stepwise one: it gathers its writes in a table of its own, and
 * commits as one compact record of the log. The flusher then stores it in steps that reuse each
 * other's pages, while the table hides the unfinished tree from readers.
 */
#include "store/engine/lmdb/local.h"

#include "store/engine/lmdb/ranges.h"

enum {
    LARGEST_TABLE_BYTES = 1 << 30,
    /* A removal also puts a little: times, counts, and entries in the queue of garbage. */
    BOOKKEEPING_BYTES = 1024,
};

static bool is_removal(const WriteTally *tally) {
    return tally->deleted_bytes > 0 &&
           tally->put_bytes <= 2 * tally->deleted_bytes + BOOKKEEPING_BYTES;
}

bool stepwise_may_fit(const LocalTxn *txn) {
    return txn->tally.put_bytes < txn->room_at_start;
}

void stepwise_write(LocalTxn *txn, Bytes key, const Bytes *value) {
    Memtable *table = txn->layers[LAYER_ACTIVE];
    memtable_write(table, key, value, txn->visible_commit);
    memtable_grow_index(table);
    if (!stepwise_may_fit(txn)) {
        admission_refuse_as_full(local_of(txn->base.engine), txn->base.error);
    } else if (memtable_size(table).bytes > LARGEST_TABLE_BYTES) {
        error_set(txn->base.error, ENOSPC,
                  "the disk is too full for a change of so many rows; make it in parts, or free "
                  "some space");
    }
}

/* Estimates how much the tree grows by the puts of one space, which come in order. */
typedef struct {
    TreeTxn *tree;
    uint64_t page_bytes;
    uint64_t bytes;
    /* Keys below this one land next to the last new key. Empty at first. */
    Key ceiling;
} Growth;

static void count_put(Growth *growth, Bytes key, Bytes value, Error *error) {
    uint64_t half_empty_bytes = 2 * (key.size + value.size);
    if (bytes_compare(key, key_bytes(&growth->ceiling)) < 0) {
        growth->bytes += half_empty_bytes;
        return;
    }
    KeyRange rest = {0};
    key_set(&rest.low, key);
    TreeCursor *cursor = tree_cursor_open(growth->tree, &rest, error);
    Bytes next_key;
    Bytes next_value;
    if (error_is_set(error) || !tree_cursor_step(cursor, &next_key, &next_value, error)) {
        next_key = bytes_of_text("\xff");
        next_value = BYTES_EMPTY;
    }
    key_set(&growth->ceiling, next_key);
    bool fits_in_place = bytes_equal(next_key, key) && value.size <= next_value.size;
    /* Anything else may split its page. */
    growth->bytes += fits_in_place ? 0 : half_empty_bytes + growth->page_bytes;
    tree_cursor_close(cursor);
}

/* Builds the log's record, and returns a high estimate of how much the tree will grow. */
static uint64_t build_record(Local *local, const LocalTxn *txn) {
    const Memtable *table = txn->layers[LAYER_ACTIVE];
    Error *error = txn->base.error;
    Growth growth = {.tree = txn->tree, .page_bytes = tree_size(local->tree).page_bytes};
    log_record_start(local->record);
    ranges_encode(table, txn->tree, local->record, error);
    for (int space = 0; space < SPACE_COUNT; space++) {
        growth.ceiling.size = 0;
        const MemNode *node = memtable_first(table, (uint8_t)space);
        for (; node != NULL && !error_is_set(error); node = memtable_step(node, false)) {
            const MemVersion *version = memtable_version(node, txn->visible_commit);
            Bytes value = bytes_of(version->data, version->size);
            if (!version->is_deletion) {
                log_record_add(local->record, memtable_key(node), &value);
                count_put(&growth, memtable_key(node), value, error);
            }
        }
    }
    return growth.bytes;
}

static bool find_room(Local *local, const LocalTxn *txn, uint64_t growth) {
    const LogFile *file = log_file(&local->log, local->active.number);
    uint64_t log_growth = local->record->len - MIN(local->record->len, file->size);
    MemtableSize size = memtable_size(txn->layers[LAYER_ACTIVE]);
    local_lock(local);
    if (is_removal(&txn->tally)) {
        local->room.is_ballast_lent = room_drop_ballast(local);
    }
    room_measure_disk(local);
    bool has_room = room_fits_steps(local, log_growth + growth) &&
                    (size.large_bytes == 0 || room_fits_large_values(local, size));
    local_unlock(local);
    return has_room || admission_refuse_as_full(local, txn->base.error);
}

/* The record is synced before anyone sees the commit, since a bulk commit is durable at once. */
static bool write_record(Local *local, const LocalTxn *txn) {
    Error *error = txn->base.error;
    LogFile *file = log_file(&local->log, local->active.number);
    LogHeader header = {
        .generation = local->active.number,
        .commit = txn->visible_commit,
        .synced_commit = local->syncer.synced_commit,
        .next_id = local->next_id,
    };
    if (!log_append(&local->log, 0, &header, local->record, error)) {
        log_shrink(file);
        return false;
    }
    if (!disk_sync(&file->file, error)) {
        log_erase_record(file, 0, error);
        disk_sync(&file->file, error);
        return false;
    }
    stamp_write(&local->stamp, STAMP_COMMIT, header.commit);
    return true;
}

/* The active generation is empty, and stays so while this transaction holds the writers' turn. */
bool stepwise_commit(Local *local, const LocalTxn *txn) {
    uint64_t growth = build_record(local, txn);
    if (error_is_set(txn->base.error) || !find_room(local, txn, growth)) {
        return false;
    }
    if (!write_record(local, txn)) {
        return false;
    }
    local_lock(local);
    Generation *active = &local->active;
    memtable_unref(active->table);
    active->table = memtable_ref(txn->layers[LAYER_ACTIVE]);
    active->size = memtable_size(active->table);
    active->log_bytes = local->record->len;
    active->last_commit = txn->visible_commit;
    local->syncer.synced_commit = txn->visible_commit;
    local->stats.commits++;
    local->stats.log_bytes += local->record->len;
    /* The flush needs that room too, and restores the ballast when it is done. */
    local->room.is_ballast_lent = false;
    local_unlock(local);
    return true;
}
