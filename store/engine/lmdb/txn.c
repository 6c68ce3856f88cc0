/* Snapshots and transactions: how they begin, write, commit and end. */
#include "store/engine/lmdb/local.h"

enum {
    LARGEST_KEPT_RECORD = 4 << 20
};

static LocalTxn *open_txn(Local *local, TxnKind kind, TreeTxn *tree, Error *error) {
    if (tree == NULL) {
        return NULL;
    }
    LocalTxn *txn = g_new(LocalTxn, 1);
    uint64_t commit = local->active.last_commit;
    bool sees_active = kind == TXN_WRITE || local->active.log_bytes > 0;
    *txn = (LocalTxn){
        .base = {.engine = &local->base,
                 .error = error,
                 .commit_number = commit + local->bulk_commits},
        .kind = kind,
        .visible_commit = kind == TXN_SNAPSHOT ? commit : commit + 1,
        .tree = tree,
        .ticket = ++local->txns_begun,
        .link.data = txn,
        .must_claim = kind != TXN_SNAPSHOT && local->scope.of_bulk != NULL,
    };
    if (kind == TXN_STEPWISE) {
        txn->layers[LAYER_ACTIVE] = memtable_new();
    } else if (kind != TXN_BULK) {
        txn->layers[LAYER_ACTIVE] = memtable_ref(sees_active ? local->active.table : NULL);
        txn->layers[LAYER_FROZEN] = memtable_ref(local->frozen.table);
    }
    g_queue_push_tail_link(&local->open_txns, &txn->link);
    return txn;
}

EngineTxn *local_snapshot(Engine *engine, Error *error) {
    Local *local = local_of(engine);
    local_lock(local);
    LocalTxn *txn = open_txn(local, TXN_SNAPSHOT, reader_take(local, error), error);
    local_unlock(local);
    return (EngineTxn *)txn;
}

/* Admission has a lower limit, so this holds back only writers that did not ask to be admitted. */
static bool await_memory(Local *local, Error *error) {
    while (local->active.size.bytes >= flusher_memory_limit(local) + local->flush_bytes) {
        if (error_is_set(&local->flusher.failure)) {
            return flusher_drain(local, error);
        }
        local_await_change(local);
    }
    return true;
}

static LocalTxn *begin_write(Local *local, Error *error) {
    turn_take(local);
    LocalTxn *txn = NULL;
    if (await_memory(local, error)) {
        txn = open_txn(local, TXN_WRITE, reader_take(local, error), error);
    }
    if (txn == NULL) {
        turn_pass(local);
        return NULL;
    }
    local->is_writing = true;
    log_record_start(local->record);
    return txn;
}

static LocalTxn *begin_bulk(Local *local, EngineRun *run, Error *error) {
    if (!bulk_enter(local, run, error)) {
        return NULL;
    }
    uint64_t room = room_available(local);
    room += local->room.ballast_bytes;
    LocalTxn *txn = run->is_stepwise
                        ? open_txn(local, TXN_STEPWISE, reader_take(local, error), error)
                        : open_txn(local, TXN_BULK, bulk_begin(local, run, error), error);
    if (txn == NULL) {
        bulk_leave(local);
        return NULL;
    }
    txn->room_at_start = room;
    return txn;
}

EngineTxn *local_begin(Engine *engine, EngineRun *run, Error *error) {
    Local *local = local_of(engine);
    if (!admission_check_writable(local, error)) {
        return NULL;
    }
    local_lock(local);
    bool is_bulk = run->mode == ENGINE_BULK || run->must_run_alone;
    LocalTxn *txn = is_bulk ? begin_bulk(local, run, error) : begin_write(local, error);
    local_unlock(local);
    return (EngineTxn *)txn;
}

void local_write_unclaimed(EngineTxn *base, Bytes key, const Bytes *value) {
    LocalTxn *txn = (LocalTxn *)base;
    Local *local = local_of(base->engine);
    if (txn->kind == TXN_SNAPSHOT) {
        error_set(base->error, EROFS, "a snapshot cannot be changed");
        return;
    }
    if (txn->kind != TXN_BULK && !tree_check_writable(txn->tree, key, base->error)) {
        return;
    }
    txn->has_changes = true;
    if (value != NULL) {
        txn->tally.put_bytes += key.size + value->size;
    } else {
        txn->tally.deleted_bytes += key.size;
    }
    if (txn->kind == TXN_BULK) {
        tree_write(txn->tree, key, value, base->error);
    } else if (txn->kind == TXN_STEPWISE) {
        stepwise_write(txn, key, value);
    } else {
        log_record_add(local->record, key, value);
        g_ptr_array_add(local->written_nodes,
                        memtable_write(txn->layers[LAYER_ACTIVE], key, value, txn->visible_commit));
    }
}

void local_write(EngineTxn *base, Bytes key, const Bytes *value) {
    LocalTxn *txn = (LocalTxn *)base;
    if (txn->must_claim) {
        scope_claim(txn, group_of_key(key));
    }
    if (!txn->has_overlap) {
        local_write_unclaimed(base, key, value);
    }
}

/* The active generation cannot change while a writer is open, so this reads it unlocked. */
static bool commit_write(Local *local, const LocalTxn *txn) {
    Generation *active = &local->active;
    LogHeader header = {
        .generation = active->number,
        .commit = txn->visible_commit,
        .synced_commit = local->syncer.synced_commit,
        .next_id = local->next_id,
    };
    if (!admission_check_commit(local, txn->base.error)) {
        return false;
    }
    if (!log_append(&local->log, active->log_bytes, &header, local->record, txn->base.error)) {
        return false;
    }
    local_lock(local);
    active->log_bytes += local->record->len;
    active->last_commit = txn->visible_commit;
    active->size = memtable_size(active->table);
    local->flusher.last_write = g_get_monotonic_time();
    local->stats.commits++;
    local->stats.commits_beside_bulk += local->bulk_version != 0 ? 1 : 0;
    local->stats.log_bytes += local->record->len;
    worker_wake_if_idle(&local->syncer.worker);
    local_unlock(local);
    return true;
}

/* A small write that adds data may not have the last of the room, so it gets no further try. */
static bool is_worth_steps(const LocalTxn *txn, const EngineRun *run) {
    return txn->kind == TXN_BULK && stepwise_may_fit(txn) &&
           (run->mode == ENGINE_BULK || admission_only_removes());
}

CommitOutcome local_recover(EngineTxn *base, EngineRun *run) {
    const LocalTxn *txn = (LocalTxn *)base;
    if (txn->has_overlap) {
        return scope_give_way(txn, run);
    }
    if (base->error->code != ENOSPC || !is_worth_steps(txn, run)) {
        return COMMIT_FAILED;
    }
    error_clear(base->error);
    run->must_run_alone = true;
    run->is_stepwise = true;
    return COMMIT_CONFLICT;
}

static CommitOutcome commit_small(Local *local, const LocalTxn *txn, EngineRun *run) {
    if (commit_write(local, txn)) {
        return COMMIT_DONE;
    }
    if (txn->base.error->code != ENOSPC) {
        return COMMIT_FAILED;
    }
    /*
     * The log has no room, or the flush may have none. So run the write again directly in the tree,
     * where it either fits or fails as a whole.
     */
    error_clear(txn->base.error);
    run->must_run_alone = true;
    return COMMIT_CONFLICT;
}

CommitOutcome local_commit(EngineTxn *base, EngineRun *run) {
    LocalTxn *txn = (LocalTxn *)base;
    Local *local = local_of(base->engine);
    /* The body may have cleared the error that the overlap gave it. */
    if (txn->has_overlap) {
        return scope_give_way(txn, run);
    }
    if (!txn->has_changes) {
        return COMMIT_DONE;
    }
    CommitOutcome outcome = COMMIT_FAILED;
    if (txn->kind == TXN_WRITE) {
        outcome = commit_small(local, txn, run);
    } else if (txn->kind == TXN_BULK) {
        outcome = bulk_commit(local, txn, run);
    } else if (stepwise_commit(local, txn)) {
        outcome = COMMIT_DONE;
    }
    txn->has_changes = outcome != COMMIT_DONE;
    return outcome == COMMIT_FAILED ? local_recover(base, run) : outcome;
}

static void forget_writes(Local *local, bool undo) {
    for (guint i = 0; undo && i < local->written_nodes->len; i++) {
        memtable_undo_write(g_ptr_array_index(local->written_nodes, i));
    }
    g_ptr_array_set_size(local->written_nodes, 0);
    if (local->record->allocated_len > LARGEST_KEPT_RECORD) {
        buffer_free(local->record);
        local->record = g_string_new(NULL);
    }
}

void local_end(EngineTxn *base) {
    LocalTxn *txn = (LocalTxn *)base;
    Local *local = local_of(base->engine);
    if (txn->kind == TXN_BULK) {
        tree_end(txn->tree);
    } else if (txn->kind != TXN_SNAPSHOT) {
        forget_writes(local, txn->has_changes);
    }
    local_lock(local);
    g_queue_unlink(&local->open_txns, &txn->link);
    if (txn->kind != TXN_BULK) {
        reader_return(local, txn->tree);
    }
    if (txn->kind == TXN_WRITE) {
        local->is_writing = false;
        flusher_note_write(local);
        turn_pass(local);
    } else if (txn->kind != TXN_SNAPSHOT) {
        bulk_leave(local);
    }
    /* The commit is safe in the log, so a flush that fails is only tried again later. */
    if (txn->kind == TXN_STEPWISE) {
        flusher_drain(local, &(Error){0});
    }
    if (local->barriers > 0) {
        local_announce_change(local);
    }
    local_unlock(local);
    memtable_unref(txn->layers[LAYER_ACTIVE]);
    memtable_unref(txn->layers[LAYER_FROZEN]);
    g_free(txn);
}

void local_barrier(Engine *engine) {
    Local *local = local_of(engine);
    local_lock(local);
    local_await_older_txns(local, MOMENT_NEVER);
    local_unlock(local);
}
