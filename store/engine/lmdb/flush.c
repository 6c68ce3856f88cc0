/*
 * Writes the frozen generation to the tree. That is one commit of the tree if the disk has room for
 * it. Otherwise it takes many steps, and only the last moves the checkpoint: until then readers see
 * the frozen table over the tree, and recovery replays the log over it.
 */
#include "store/engine/lmdb/local.h"

enum {
    LARGEST_STEP_KEYS = 1 << 16,
    /* How long a step waits for the readers that hold the pages which it should reuse. */
    READER_PATIENCE_MICROS = 250 * 1000,
};

/* How far a flush has come. It is complete at SPACE_COUNT. */
typedef struct {
    uint8_t space;
    const MemNode *node; /* the next to write, or NULL at the end of the space */
} Progress;

static void copy_keys(const Generation *frozen, Progress *progress, uint64_t keys, TreeTxn *txn,
                      Error *error) {
    while (progress->space < SPACE_COUNT && !error_is_set(error)) {
        const MemNode *node = progress->node;
        if (node == NULL) {
            progress->space++;
            progress->node = memtable_first(frozen->table, progress->space);
            continue;
        }
        if (keys == 0) {
            return;
        }
        keys--;
        const MemVersion *version = memtable_version(node, frozen->last_commit);
        if (version != NULL) {
            Bytes value = bytes_of(version->data, version->size);
            tree_write(txn, memtable_key(node), version->is_deletion ? NULL : &value, error);
        }
        progress->node = memtable_step(node, false);
    }
}

/* Call without the mutex. Returns the tree's new version, or 0 on failure. */
static uint64_t commit_keys(Local *local, const Generation *frozen, Progress *progress,
                            uint64_t keys, Error *error) {
    TreeTxn *txn = tree_begin_write(local->tree, error);
    if (txn == NULL) {
        return 0;
    }
    uint64_t version = tree_version(txn);
    copy_keys(frozen, progress, keys, txn, error);
    Checkpoint checkpoint = {frozen->last_commit, frozen->number + 1, local->next_id,
                             local->log.secret};
    if (progress->space < SPACE_COUNT && !error_is_set(error)) {
        tree_load_checkpoint(txn, &checkpoint, error);
    }
    bool is_committed = tree_commit(txn, &checkpoint, error);
    tree_end(txn);
    /* The log may have been synced further already. */
    if (is_committed) {
        stamp_write(&local->stamp, STAMP_COMMIT,
                    MAX(checkpoint.commit, local->syncer.synced_commit));
    }
    return is_committed ? version : 0;
}

/* Leaves `progress` as it was if the step fails. */
static bool take_step(Local *local, Progress *progress, uint64_t keys, Error *error) {
    room_recycle_pages(local, false);
    Generation frozen = local->frozen;
    Progress next = *progress;
    local_unlock(local);
    uint64_t version = commit_keys(local, &frozen, &next, keys, error);
    local_lock(local);
    if (version == 0) {
        return false;
    }
    readers_use_version(local, version);
    room_note_tree(local);
    *progress = next;
    return true;
}

/* A power cut must not leave part of a commit in the tree that the log cannot complete. */
static bool may_take_steps(const Local *local) {
    return local->frozen.last_commit <= local->syncer.synced_commit;
}

/* Returns whether a step that failed is worth another try, perhaps with fewer keys. */
static bool make_do(Local *local, uint64_t *keys, const Error *error) {
    if (error->code != ENOSPC && error->code != EDQUOT) {
        return false;
    }
    if (local->room.ballast_bytes > 0) {
        room_drop_ballast(local);
        return local->room.ballast_bytes == 0;
    }
    *keys = MIN(*keys, local->frozen.size.keys) / 4;
    return *keys > 0 && may_take_steps(local);
}

static uint64_t file_bytes(const Local *local) {
    return local->room.tree.used_bytes + local->room.tree.free_bytes;
}

/*
 * The first step is sized for keys that all lie on different pages. Steps then double for as long
 * as the file has grown by little of the disk's room, since it never gives that back.
 */
bool flush_write_frozen(Local *local, Error *error) {
    room_measure_disk(local);
    uint64_t keys = may_take_steps(local) ? room_keys_per_step(local) : UINT64_MAX;
    uint64_t file_limit = file_bytes(local) + local->room.disk.available / 4;
    bool has_shrunk = false;
    Progress progress = {.node = memtable_first(local->frozen.table, 0)};
    for (;;) {
        if (!take_step(local, &progress, keys, error)) {
            has_shrunk |= local->room.ballast_bytes == 0;
            if (!make_do(local, &keys, error)) {
                return false;
            }
            error_clear(error);
            continue;
        }
        if (progress.space == SPACE_COUNT) {
            return true;
        }
        if (!has_shrunk && file_bytes(local) <= file_limit && keys < LARGEST_STEP_KEYS) {
            keys *= 2;
        }
        local_await_older_txns(local, g_get_monotonic_time() + READER_PATIENCE_MICROS);
    }
}
