/*
 * Transactions. Each reads a snapshot and keeps its writes in memory, and most then commit
 * concurrently. A transaction that changes the catalog, grows large or keeps conflicting runs again
 * alone, holding the gate (see gate.c).
 */
#include "store/engine/mongo/cluster.h"

enum {
    MOST_CONFLICTS = 12,
    MOST_PAGES = 1000,
    /* A smaller write takes less time than warning the other mounts would. */
    KEYS_WORTH_NOTICE = 10 * BATCH_KEYS,
    /*
     * After waiting this long for the gate, the run ends as ENGINE_BARRED. Its caller then waits in
     * a way that can be interrupted.
     */
    GATE_PATIENCE_MS = 250,
};

static bool check_writable(const Cluster *cluster, Error *error) {
    return !cluster->read_only ||
           error_set(error, EROFS, "the store is open read-only; mount it without ro");
}

static bool is_held_up(const Cluster *cluster) {
    return cluster->bulks > 0 || cluster->is_alone || cluster->is_warned;
}

/*
 * Admits a writer once no transaction is known to run alone. Sets `is_barred` if the gate was last
 * seen held by another mount, or in need of undoing.
 */
static bool enter(Cluster *cluster, size_t growth, gint64 deadline, bool *is_barred, Error *error) {
    g_mutex_lock(&cluster->lock);
    while (is_held_up(cluster) && g_get_monotonic_time() < deadline) {
        g_cond_wait_until(&cluster->changed, &cluster->lock, deadline);
    }
    if (growth > cluster->stats.available_bytes) {
        error_set(error, ENOSPC, "the cluster's disks are full; remove data, or add a shard");
    } else if (is_held_up(cluster)) {
        error_set_quiet(error, EAGAIN);
    } else {
        cluster->admitted++;
    }
    *is_barred = cluster->is_barred;
    g_mutex_unlock(&cluster->lock);
    return !error_is_set(error);
}

/*
 * Runs an empty transaction that takes the gate, which undoes the load. Returns false if another
 * mount holds the gate, or on failure.
 */
static bool undo_abandoned_load(Cluster *cluster, Error *error) {
    EngineRun run = {.mode = ENGINE_WRITE, .must_run_alone = true};
    EngineTxn *txn = cluster_begin(&cluster->base, &run, error);
    if (txn != NULL) {
        cluster_commit(txn, &run);
        cluster_end(txn);
    }
    if (run.is_barred) {
        error_clear(error);
    }
    return !run.is_barred && !error_is_set(error);
}

/* Returns whether writers can go on. */
static bool await_open_gate(Cluster *cluster, int patience_ms, Error *error) {
    Gate gate;
    if (gate_wait(cluster, &gate, patience_ms, error) != GATE_AVAILABLE) {
        return false;
    }
    return gate_needs_undoing(gate) ? undo_abandoned_load(cluster, error) : true;
}

bool cluster_admit(Engine *engine, size_t growth, int patience_ms, Error *error) {
    Cluster *cluster = cluster_of(engine);
    if (!check_writable(cluster, error)) {
        return false;
    }
    gint64 deadline = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
    bool is_barred = false;
    if (!enter(cluster, growth, deadline, &is_barred, error)) {
        return false;
    }
    /*
     * Reading the gate takes a request, and undoing a load many, so both need a caller that can
     * wait.
     */
    if (is_barred && patience_ms > 0) {
        is_barred = !await_open_gate(cluster, patience_ms, error);
    }
    if (is_barred) {
        cluster_dismiss(engine);
        error_set_quiet(error, EAGAIN);
    }
    return !is_barred;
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
    while (txn->is_writer && (cluster->is_alone || (txn->is_bulk && cluster->admitted > 0))) {
        g_cond_wait(&cluster->changed, &cluster->lock);
    }
    cluster->is_alone |= txn->is_alone;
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

/*
 * Waits briefly until no other mount holds the gate. Returns false, with the error set, if one
 * still does or the gate cannot be read.
 */
static bool await_gate(ClusterTxn *txn, EngineRun *run, Gate *gate) {
    GateWait result = gate_wait(txn->cluster, gate, GATE_PATIENCE_MS, txn->base.error);
    if (result == GATE_STILL_HELD) {
        run->is_barred = true;
        error_set(txn->base.error, EAGAIN,
                  "another mount is loading data; try again when it has finished");
    }
    return result == GATE_AVAILABLE;
}

/* Stops all other writers, and undoes any load that the last holder left unfinished. */
static void take_gate(ClusterTxn *txn, EngineRun *run) {
    Cluster *cluster = txn->cluster;
    Error *error = txn->base.error;
    while (!txn->holds_gate) {
        if (!await_gate(txn, run, &txn->gate)) {
            return;
        }
        txn->holds_gate = gate_swap_holder(cluster, &txn->gate, error);
    }
    fences_raise(cluster, txn->gate.epoch, error);
    if (txn->gate.loading != 0) {
        undo_log_clear(cluster, txn->gate.loading, txn->gate.epoch, error);
    }
}

EngineTxn *cluster_begin(Engine *engine, EngineRun *run, Error *error) {
    Cluster *cluster = cluster_of(engine);
    if (!check_writable(cluster, error)) {
        return NULL;
    }
    remote_wait_begin();
    ClusterTxn *txn = new_txn(cluster, error);
    txn->is_writer = true;
    txn->is_bulk = run->mode == ENGINE_BULK;
    txn->is_alone = txn->is_bulk || run->must_run_alone || run->conflicts >= MOST_CONFLICTS;
    txn->needs_fresh_snapshot = run->needs_fresh_snapshot;
    txn->writes = g_tree_new(compare_keys);
    txn->gives_notice = txn->is_bulk || run->is_long;
    wait_for_turn(txn);
    if (txn->gives_notice) {
        peers_announce_load(cluster, error);
    }
    ids_stock_up(cluster, error);
    if (txn->is_alone) {
        take_gate(txn, run);
    }
    if (error_is_set(error)) {
        cluster_end(&txn->base);
        return NULL;
    }
    return &txn->base;
}

static bool is_batch_full(const ClusterTxn *txn) {
    return g_tree_nnodes(txn->writes) >= BATCH_KEYS || txn->written.used >= BATCH_BYTES;
}

static void stage_batch(ClusterTxn *txn) {
    stage_writes(txn, false);
    ids_stock_up(txn->cluster, txn->base.error);
    g_tree_remove_all(txn->writes);
    arena_reset(&txn->written);
    reads_forget(txn);
    reads_start(txn);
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
    run->is_long = g_tree_nnodes(txn->writes) >= KEYS_WORTH_NOTICE;
    if (is_too_large(txn) || txn->is_isolated || txn->gate.holder == GATE_ABANDONED) {
        run->must_run_alone = true;
        return COMMIT_CONFLICT;
    }
    if (txn->gate.holder != GATE_OPEN) {
        run->conflicts++;
        Gate gate;
        return await_gate(txn, run, &gate) ? COMMIT_CONFLICT : COMMIT_FAILED;
    }
    CommitOutcome outcome = commit_shared(txn);
    if (outcome == COMMIT_CONFLICT) {
        run->conflicts++;
        back_off(run->conflicts);
    }
    return outcome;
}

CommitOutcome cluster_commit(EngineTxn *base, EngineRun *run) {
    ClusterTxn *txn = txn_of(base);
    gint64 began = g_get_monotonic_time();
    CommitOutcome outcome = COMMIT_FAILED;
    if (!txn->is_alone) {
        outcome = commit_beside_others(txn, run);
    } else if (commit_alone(txn)) {
        outcome = COMMIT_DONE;
    }
    recent_follow_commit(txn, began, outcome == COMMIT_DONE);
    g_mutex_lock(&txn->cluster->lock);
    txn->cluster->stats.commits += outcome == COMMIT_DONE && g_tree_nnodes(txn->writes) > 0;
    g_mutex_unlock(&txn->cluster->lock);
    return outcome;
}

void cluster_end(EngineTxn *base) {
    ClusterTxn *txn = txn_of(base);
    Cluster *cluster = txn->cluster;
    if (txn->holds_gate) {
        commit_give_up(txn);
    }
    if (txn->is_writer) {
        g_tree_unref(txn->writes);
    }
    g_mutex_lock(&cluster->lock);
    g_queue_unlink(&cluster->open_txns, &txn->place);
    cluster->bulks -= txn->is_bulk;
    if (txn->gives_notice) {
        cluster->is_loading = false;
    }
    if (txn->is_alone) {
        cluster->is_alone = false;
    }
    g_cond_broadcast(&cluster->changed);
    g_mutex_unlock(&cluster->lock);
    reads_forget(txn);
    arena_free(&txn->written);
    if (txn->is_writer) {
        remote_wait_end();
    }
    g_free(txn);
}
