/*
 * Transactions. Each reads a snapshot and keeps its writes in memory, and most then commit
 * concurrently. A transaction that changes the catalog, grows large or keeps conflicting runs again
 * alone, with holds on the tables that it used (see gate.c).
 */
#include "store/engine/mongo/cluster.h"

enum {
    MOST_CONFLICTS = 12,
    MOST_PAGES = 1000,
    /* After so many with the writers of other tables, a transaction holds the whole store. */
    MOST_COLLISIONS = 3,
    /*
     * After waiting this long for a hold, the run ends as ENGINE_BARRED. Its caller then waits in
     * a way that can be interrupted.
     */
    GATE_PATIENCE_MS = 250,
};

/*
 * The stamp of the hold that barred the thread's last write, or 0. Its next admission waits for
 * that hold, and not for those of other tables.
 */
static _Thread_local int64_t barring_stamp;

void cluster_watch_thread(RemoteWatcher *watcher) {
    barring_stamp = 0;
    watcher_set(watcher);
}

static bool check_writable(const Cluster *cluster, Error *error) {
    return !cluster->read_only ||
           error_set(error, EROFS, "the store is open read-only; mount it without ro");
}

static bool count_admission(Cluster *cluster, size_t growth, int patience_ms, Error *error) {
    gint64 deadline = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
    g_mutex_lock(&cluster->lock);
    while (cluster->bulks > 0 && g_get_monotonic_time() < deadline) {
        g_cond_wait_until(&cluster->changed, &cluster->lock, deadline);
    }
    if (growth > cluster->stats.available_bytes) {
        error_set(error, ENOSPC, "the cluster's disks are full; remove data, or add a shard");
    } else if (cluster->bulks > 0) {
        error_set_quiet(error, EAGAIN);
    } else {
        cluster->admitted++;
    }
    g_mutex_unlock(&cluster->lock);
    return !error_is_set(error);
}

static bool admit(Cluster *cluster, const Need *need, size_t growth, int patience_ms,
                  Error *error) {
    if (!check_writable(cluster, error)) {
        return false;
    }
    Gate gate;
    gate_recall(cluster, &gate);
    bool is_barred = holds_find_obstacle(&gate, need) != NULL;
    /* Reading the gate takes a request, and undoing a load many, so the caller must be patient. */
    if (is_barred && patience_ms > 0) {
        remote_wait_begin();
        is_barred = holds_await(cluster, need, patience_ms, &gate, error) != 0;
        remote_wait_end();
    }
    if (is_barred || error_is_set(error)) {
        return error_set_quiet(error, EAGAIN);
    }
    barring_stamp = 0;
    return count_admission(cluster, growth, patience_ms, error);
}

bool cluster_admit(Engine *engine, size_t growth, int patience_ms, Error *error) {
    return admit(cluster_of(engine), &(Need){.stamp = barring_stamp}, growth, patience_ms, error);
}

bool cluster_admit_beside(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                          Error *error) {
    Need need = {.tables = {{table}, table != 0 ? 1 : 0}};
    return admit(cluster_of(engine), &need, growth, patience_ms, error);
}

void cluster_dismiss(Engine *engine) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    cluster->admitted--;
    g_cond_broadcast(&cluster->changed);
    g_mutex_unlock(&cluster->lock);
}

/*
 * Waits only for this process. A barrier follows a change of the catalog, which has already stopped
 * the older writers of other mounts.
 */
void cluster_barrier(Engine *engine) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    uint64_t last = cluster->last_ticket;
    const ClusterTxn *oldest = g_queue_peek_head(&cluster->open_txns);
    while (oldest != NULL && oldest->ticket <= last) {
        g_cond_wait(&cluster->changed, &cluster->lock);
        oldest = g_queue_peek_head(&cluster->open_txns);
    }
    g_mutex_unlock(&cluster->lock);
}

static ClusterTxn *new_txn(Cluster *cluster, Error *error) {
    ClusterTxn *txn = g_new0(ClusterTxn, 1);
    txn->base = (EngineTxn){.engine = &cluster->base, .error = error};
    txn->cluster = cluster;
    txn->place.data = txn;
    reads_start(txn);
    return txn;
}

static void wait_for_turn(ClusterTxn *txn) {
    Cluster *cluster = txn->cluster;
    g_mutex_lock(&cluster->lock);
    cluster->bulks += txn->is_bulk;
    while (txn->is_bulk && cluster->admitted > 0) {
        g_cond_wait(&cluster->changed, &cluster->lock);
    }
    txn->ticket = ++cluster->last_ticket;
    g_queue_push_tail_link(&cluster->open_txns, &txn->place);
    g_mutex_unlock(&cluster->lock);
}

EngineTxn *cluster_snapshot(Engine *engine, Error *error) {
    ClusterTxn *txn = new_txn(cluster_of(engine), error);
    wait_for_turn(txn);
    return &txn->base;
}

static int compare_keys(const void *left, const void *right) {
    return bytes_compare(((const Record *)left)->key, ((const Record *)right)->key);
}

static const EngineScope EVERYTHING = {{WHOLE_STORE}, 1};

/* What a transaction that runs alone holds from its start. */
static EngineScope choose_holds(const EngineRun *run) {
    if (run->must_run_alone || run->collisions >= MOST_COLLISIONS ||
        scope_has(&run->entered, WHOLE_STORE)) {
        return EVERYTHING;
    }
    if (run->mode == ENGINE_WRITE) {
        return run->entered.count > 0 ? run->entered : EVERYTHING;
    }
    if (run->scope == NULL) {
        return EVERYTHING;
    }
    if (run->entered.count > 0) {
        return run->entered;
    }
    return run->scope->count > 0 ? *run->scope : (EngineScope){{NO_TABLE}, 1};
}

/* Waits briefly for the hold that stopped the last try, and then takes its own, if any. */
static void pass_gate(ClusterTxn *txn, const EngineScope *holds) {
    EngineRun *run = txn->run;
    Error *error = txn->base.error;
    int64_t obstacle = 0;
    if (run->awaited_stamp != 0) {
        Need need = {.stamp = run->awaited_stamp, .outwaits_own = true};
        Gate gate;
        obstacle = holds_await(txn->cluster, &need, GATE_PATIENCE_MS, &gate, error);
        run->awaited_stamp = 0;
    }
    if (obstacle == 0 && txn->is_alone) {
        obstacle = holds_take(txn, holds, GATE_PATIENCE_MS);
    }
    barring_stamp = obstacle;
    if (obstacle != 0) {
        run->is_barred = true;
        error_set(error, EAGAIN, "data is being loaded; try again when that has finished");
    }
}

EngineTxn *cluster_begin(Engine *engine, EngineRun *run, Error *error) {
    Cluster *cluster = cluster_of(engine);
    if (!check_writable(cluster, error)) {
        return NULL;
    }
    remote_wait_begin();
    EngineScope holds = choose_holds(run);
    run->entered.count = 0;
    ClusterTxn *txn = new_txn(cluster, error);
    txn->is_writer = true;
    txn->run = run;
    txn->is_bulk = run->mode == ENGINE_BULK && run->scope == NULL;
    txn->is_alone = run->mode == ENGINE_BULK || run->needs_holds;
    txn->is_scoped = txn->is_alone && !scope_has(&holds, WHOLE_STORE);
    txn->token = txn->is_alone ? holds_new_token(cluster) : 0;
    txn->needs_fresh_snapshot = run->needs_fresh_snapshot;
    txn->writes = g_tree_new(compare_keys);
    wait_for_turn(txn);
    ids_stock_up(cluster, error);
    pass_gate(txn, &holds);
    if (error_is_set(error)) {
        cluster_end(&txn->base);
        return NULL;
    }
    return &txn->base;
}

/* More tables than a scope has room for count as the whole store. */
static void note_entry(EngineScope *entered, uint64_t table) {
    if (scope_has(entered, table) || scope_has(entered, WHOLE_STORE)) {
        return;
    }
    if (entered->count == SCOPE_MOST_TABLES) {
        *entered = EVERYTHING;
    } else {
        entered->tables[entered->count++] = table;
    }
}

/* A holder does not wait for a further table, since that table's holder might wait for it. */
void cluster_enter(EngineTxn *base, uint64_t table) {
    ClusterTxn *txn = txn_of(base);
    if (!txn->is_writer) {
        return;
    }
    note_entry(&txn->run->entered, table);
    if (!txn->is_scoped || holds_include(txn, table)) {
        return;
    }
    /* The table's followers may have passed the position of a late transaction. */
    if (scope_has(&txn->run->entered, WHOLE_STORE) || txn->is_late) {
        txn_collide(txn, 0);
        return;
    }
    int64_t obstacle = holds_take(txn, &(EngineScope){{table}, 1}, 0);
    if (obstacle != 0) {
        txn_collide(txn, obstacle);
    } else if (!reads_renew(txn)) {
        txn_collide(txn, 0);
    }
}

static bool is_batch_full(const ClusterTxn *txn) {
    return g_tree_nnodes(txn->writes) >= BATCH_KEYS || txn->written.used >= BATCH_BYTES;
}

static void stage_batch(ClusterTxn *txn) {
    holds_judge_exchange(txn, stage_writes(txn));
    ids_stock_up(txn->cluster, txn->base.error);
    reads_begin_batch(txn);
    g_tree_remove_all(txn->writes);
    arena_reset(&txn->written);
}

static void add_write(ClusterTxn *txn, Bytes key, const Bytes *value, bool is_hint) {
    if (value != NULL && value->size > VALUE_MAX_SIZE) {
        error_set(txn->base.error, EFBIG, "a record of %zu bytes is too large for the cluster",
                  value->size);
        return;
    }
    Record *record = arena_take(&txn->written, sizeof *record);
    *record = (Record){.key = arena_copy(&txn->written, key),
                       .value = value != NULL ? arena_copy(&txn->written, *value) : BYTES_EMPTY,
                       .exists = value != NULL,
                       .is_hint = is_hint};
    g_tree_replace(txn->writes, record, record);
    txn->is_isolated |= key.data[0] == SPACE_CATALOG && !is_hint;
    if (txn->is_alone && is_batch_full(txn)) {
        stage_batch(txn);
    }
}

void cluster_write(EngineTxn *base, Bytes key, const Bytes *value) {
    add_write(txn_of(base), key, value, false);
}

void cluster_write_hint(EngineTxn *base, Bytes key, Bytes value) {
    add_write(txn_of(base), key, &value, true);
}

void cluster_isolate(EngineTxn *base) {
    txn_of(base)->is_isolated = true;
}

static bool is_too_large(const ClusterTxn *txn) {
    return is_batch_full(txn) || g_hash_table_size(txn->known) >= BATCH_KEYS ||
           txn->pages->len >= MOST_PAGES;
}

static CommitOutcome commit_beside_others(ClusterTxn *txn, EngineRun *run) {
    if (g_tree_nnodes(txn->writes) == 0) {
        /* With no write there is no commit to check what was read. */
        run->needs_fresh_snapshot |= txn->may_be_stale;
        return txn->may_be_stale ? COMMIT_CONFLICT : COMMIT_DONE;
    }
    cluster_fix_snapshot(&txn->base);
    if (error_is_set(txn->base.error)) {
        return COMMIT_FAILED;
    }
    const Hold *obstacle = holds_find_obstacle(&txn->gate, &(Need){.tables = run->entered});
    CommitOutcome outcome = COMMIT_CONFLICT;
    if (obstacle != NULL) {
        run->awaited_stamp = obstacle->stamp;
    } else if (is_too_large(txn) || txn->is_isolated) {
        run->needs_holds = true;
    } else {
        outcome = commit_shared(txn);
    }
    if (outcome == COMMIT_CONFLICT && !run->needs_holds) {
        run->conflicts++;
        run->needs_holds = run->conflicts >= MOST_CONFLICTS;
        back_off(run->conflicts);
    }
    return outcome;
}

/*
 * Only a commit checks that what a body read is still true. So a body that failed on a possibly
 * stale snapshot runs again. It may, for example, have seen a duplicate that was just removed.
 */
CommitOutcome cluster_recover(EngineTxn *base, EngineRun *run) {
    const ClusterTxn *txn = txn_of(base);
    bool is_refusal = base->error->code != EIO && base->error->code != EINTR;
    if (is_refusal && txn->may_be_stale) {
        run->needs_fresh_snapshot = true;
    } else if (!txn->must_rerun) {
        return COMMIT_FAILED;
    }
    error_clear(base->error);
    return COMMIT_CONFLICT;
}

CommitOutcome cluster_commit(EngineTxn *base, EngineRun *run) {
    ClusterTxn *txn = txn_of(base);
    gint64 began = g_get_monotonic_time();
    CommitOutcome outcome = COMMIT_FAILED;
    if (!txn->is_alone) {
        outcome = commit_beside_others(txn, run);
    } else if (!txn->must_rerun && commit_alone(txn)) {
        outcome = COMMIT_DONE;
    } else {
        outcome = cluster_recover(base, run);
    }
    recent_follow_commit(txn, began, outcome == COMMIT_DONE);
    if (outcome == COMMIT_DONE && txn->batches > 0) {
        loads_tidy(txn->cluster, &txn->gate);
    }
    g_mutex_lock(&txn->cluster->lock);
    txn->cluster->stats.commits += outcome == COMMIT_DONE && g_tree_nnodes(txn->writes) > 0;
    g_mutex_unlock(&txn->cluster->lock);
    return outcome;
}

void cluster_end(EngineTxn *base) {
    ClusterTxn *txn = txn_of(base);
    Cluster *cluster = txn->cluster;
    if (txn->may_hold) {
        holds_give_up(txn);
    }
    if (txn->is_alone) {
        holds_drop_token(cluster, txn->token);
    }
    g_clear_pointer(&txn->earlier, g_hash_table_unref);
    if (txn->is_writer) {
        g_tree_unref(txn->writes);
    }
    g_mutex_lock(&cluster->lock);
    g_queue_unlink(&cluster->open_txns, &txn->place);
    cluster->bulks -= txn->is_bulk;
    g_cond_broadcast(&cluster->changed);
    g_mutex_unlock(&cluster->lock);
    reads_forget(txn);
    arena_free(&txn->written);
    if (txn->is_writer) {
        remote_wait_end();
    }
    g_free(txn);
}
