/*
 * Journal positions without a shared counter. Each writer takes positions from its own clock. Its
 * heartbeat carries a promise: a position at or below which it will commit nothing more. The lowest
 * promise is the horizon, so a follower that stays behind the horizon misses no commit. A dead
 * mount's fences are removed before its heartbeat is, so it cannot commit once its promise stops
 * counting.
 *
 * A process takes its positions above every promise that it has seen. So a process that joins
 * later, or whose clock is behind, cannot commit below a horizon that others have used.
 *
 * A transaction that holds one table is left out of the promise, so that a long one does not delay
 * the followers of other tables. Those of its own table find no later entry to go on to.
 */
#include "store/engine/mongo/cluster.h"

enum {
    /*
     * A read-only process publishes no promise, so new writers do not know its horizon. It stays
     * this far behind the clock, in case their clocks are slow.
     */
    READER_LAG_MICROS = 500 * 1000
};

uint64_t cluster_reserve_position(EngineTxn *base, uint64_t least) {
    ClusterTxn *txn = txn_of(base);
    Cluster *cluster = txn->cluster;
    g_mutex_lock(&cluster->lock);
    uint64_t position = MAX(least, cluster->last_position + 1);
    txn->position = cluster->last_position = position;
    txn->is_late = cluster_commits_late(base);
    g_mutex_unlock(&cluster->lock);
    return position;
}

uint64_t cluster_position_horizon(Engine *engine) {
    return atomic_load(&cluster_of(engine)->horizon);
}

bool cluster_commits_late(const EngineTxn *base) {
    const ClusterTxn *txn = (const ClusterTxn *)base;
    size_t tables = 0;
    for (size_t i = 0; i < txn->gate.count; i++) {
        tables += txn->gate.holds[i].token == txn->token && txn->gate.holds[i].table != NO_TABLE;
    }
    return txn->is_scoped && tables == 1;
}

uint64_t horizon_promise(Cluster *cluster) {
    uint64_t now = (uint64_t)g_get_real_time();
    g_mutex_lock(&cluster->lock);
    cluster->last_position =
        MAX(cluster->last_position, cluster->read_only ? now - READER_LAG_MICROS : now);
    uint64_t promise = cluster->last_position;
    for (const GList *link = cluster->open_txns.head; link != NULL; link = link->next) {
        const ClusterTxn *txn = link->data;
        if (txn->position != 0 && !txn->is_late) {
            promise = MIN(promise, txn->position - 1);
        }
    }
    g_mutex_unlock(&cluster->lock);
    return promise;
}

void horizon_adopt(Cluster *cluster, uint64_t lowest, uint64_t highest) {
    g_mutex_lock(&cluster->lock);
    cluster->last_position = MAX(cluster->last_position, highest);
    atomic_store(&cluster->horizon, MAX(lowest, atomic_load(&cluster->horizon)));
    g_mutex_unlock(&cluster->lock);
}
