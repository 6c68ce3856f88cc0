/*
 * Bulk transactions, which write to the tree directly, past the log and the in-memory table. One
 * with a scope holds only the tree, so small transactions go on and just their flush waits. Any
 * other also holds the writers' turn.
 */
#include "store/engine/lmdb/local.h"

/* One bulk transaction is let in at a time, after the writers that the last one held up. */
static void await_other_bulks(Local *local) {
    const Room *room = &local->room;
    while (room->held_by_bulks > 0 || room->bulks > 0 || local->scope.is_reserved) {
        local_await_change(local);
    }
}

static void exclude_scope(Local *local, const EngineRun *run) {
    await_other_bulks(local);
    local->scope.is_reserved = true;
    while (local->room.admitted > local->room.admitted_beside) {
        local_await_change(local);
    }
    scope_open(local, run);
}

static void exclude_all(Local *local, const EngineRun *run) {
    /* A small transaction holds an admission itself, so it cannot wait for all of them to end. */
    bool waits = run->mode == ENGINE_BULK;
    if (waits) {
        await_other_bulks(local);
    }
    local->room.bulks++;
    while (waits && local->room.admitted > 0) {
        local_await_change(local);
    }
    turn_take(local);
}

static void let_others_in(Local *local) {
    if (local->scope.is_reserved) {
        scope_close(local);
        local->scope.is_reserved = false;
        local->flusher.has_backlog = flusher_has_work(local);
    } else {
        local->room.bulks--;
        turn_pass(local);
    }
    local_announce_change(local);
}

void bulk_leave(Local *local) {
    if (local->room.is_ballast_lent) {
        local->room.is_ballast_lent = false;
        room_restore_ballast(local);
    }
    local->bulk_version = 0;
    tree_turn_pass(local);
    let_others_in(local);
}

bool bulk_enter(Local *local, EngineRun *run, Error *error) {
    if (run->mode == ENGINE_WRITE && local->scope.is_reserved) {
        run->is_barred = true;
        return admission_refuse_as_busy(error);
    }
    if (run->scope != NULL && !run->must_run_alone) {
        exclude_scope(local, run);
    } else {
        exclude_all(local, run);
    }
    /* After this, memory holds only commits that have claimed what they wrote. */
    if (!flusher_drain(local, error)) {
        let_others_in(local);
        return false;
    }
    tree_turn_take(local);
    return true;
}

TreeTxn *bulk_begin(Local *local, const EngineRun *run, Error *error) {
    if (run->mode == ENGINE_WRITE && admission_only_removes()) {
        local->room.is_ballast_lent = room_drop_ballast(local);
    }
    room_recycle_pages(local, true);
    /* No version is this one. It shows that a bulk runs, until the true one is known. */
    local->bulk_version = UINT64_MAX;
    /* LMDB's lock for writers comes before the mutex, which the transaction takes as it runs. */
    local_unlock(local);
    TreeTxn *tree = tree_begin_write(local->tree, error);
    local_lock(local);
    if (tree != NULL) {
        tree_limit_memory(tree);
        local->bulk_version = tree_version(tree);
    }
    return tree;
}

/* The commits that were acknowledged meanwhile have the first right to the disk. */
static bool leaves_room_for_flush(Local *local) {
    local_lock(local);
    room_measure_disk(local);
    bool has_room = !flusher_has_work(local) || room_spare_bytes(local, local->active.size) > 0;
    local_unlock(local);
    return has_room;
}

/*
 * The commit has no place in the log, so the checkpoint stays where it is, and replay lays the
 * commits that came meanwhile over it. It uses up an id, by which the stamp tells the tree from
 * every earlier one.
 */
CommitOutcome bulk_commit(Local *local, const LocalTxn *txn, EngineRun *run) {
    Error *error = txn->base.error;
    if (!leaves_room_for_flush(local)) {
        run->must_run_alone = true;
        return COMMIT_CONFLICT;
    }
    Checkpoint checkpoint;
    if (!tree_load_checkpoint(txn->tree, &checkpoint, error)) {
        return COMMIT_FAILED;
    }
    checkpoint.next_id = ++local->next_id;
    if (!tree_commit(txn->tree, &checkpoint, error)) {
        return COMMIT_FAILED;
    }
    stamp_write(&local->stamp, STAMP_NEXT_ID, checkpoint.next_id);
    local_lock(local);
    readers_use_version(local, local->bulk_version);
    room_note_tree(local);
    local_unlock(local);
    return COMMIT_DONE;
}
