/* Waiting for the holds of the gate (see gate.c), taking them, and undoing abandoned ones. */
#include "store/engine/mongo/cluster.h"

bool scope_has(const EngineScope *scope, uint64_t table) {
    for (size_t i = 0; i < scope->count; i++) {
        if (scope->tables[i] == table) {
            return true;
        }
    }
    return false;
}

static bool is_in_the_way(const Hold *hold, const Need *need) {
    if (hold->table == WHOLE_STORE || scope_has(&need->tables, WHOLE_STORE)) {
        return true;
    }
    return hold->stamp == need->stamp ||
           (hold->table != NO_TABLE && scope_has(&need->tables, hold->table));
}

const Hold *holds_find_obstacle(const Gate *gate, const Need *need) {
    bool is_full = need->token != 0 && gate->count + need->tables.count > MOST_HOLDS;
    for (size_t i = 0; i < gate->count; i++) {
        const Hold *hold = &gate->holds[i];
        if (hold->token != need->token && (is_full || is_in_the_way(hold, need))) {
            return hold;
        }
    }
    return NULL;
}

int64_t holds_new_token(Cluster *cluster) {
    int64_t token = random_name();
    g_mutex_lock(&cluster->lock);
    g_hash_table_add(cluster->tokens, g_memdup2(&token, sizeof token));
    g_mutex_unlock(&cluster->lock);
    return token;
}

void holds_drop_token(Cluster *cluster, int64_t token) {
    g_mutex_lock(&cluster->lock);
    g_hash_table_remove(cluster->tokens, &token);
    g_mutex_unlock(&cluster->lock);
}

/*
 * A commit of unknown outcome may still be on its way to the cluster. A new token makes it fail,
 * and if it has gone through, there is nothing to take over. If any step here fails, the heartbeat
 * abandons the holds.
 */
static void undo(Cluster *cluster, Hold hold, int64_t epoch, Error *error) {
    int64_t token = holds_new_token(cluster);
    if (gate_pass_on(cluster, hold.token, cluster->mount, token, error)) {
        /* The holder may have died before it raised the beacons, which would slow readers. */
        fences_raise(cluster, epoch, error);
        load_undo(cluster, hold.stamp, error);
        links_write_one(&cluster->links, VERB_UPDATE, gate_release(token), error);
    }
    holds_drop_token(cluster, token);
}

void holds_undo_abandoned(Cluster *cluster) {
    Gate gate;
    gate_recall(cluster, &gate);
    for (size_t i = 0; i < gate.count; i++) {
        if (gate.holds[i].holder == NO_HOLDER) {
            undo(cluster, gate.holds[i], gate.epoch, &(Error){0});
        }
    }
}

int64_t holds_await(Cluster *cluster, const Need *need, int patience_ms, Gate *gate, Error *error) {
    gint64 deadline = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
    for (int tries = 2;; tries++) {
        if (!gate_read(cluster, gate, error)) {
            return 0;
        }
        const Hold *hold = holds_find_obstacle(gate, need);
        if (hold == NULL) {
            return 0;
        }
        bool is_outwaited =
            need->outwaits_own && hold->holder == cluster->mount && hold->table == WHOLE_STORE;
        if (hold->holder == NO_HOLDER) {
            undo(cluster, *hold, gate->epoch, error);
        } else if (is_outwaited || g_get_monotonic_time() < deadline) {
            back_off(tries);
        } else {
            return hold->stamp;
        }
    }
}

bool holds_include(const ClusterTxn *txn, uint64_t table) {
    for (size_t i = 0; i < txn->gate.count; i++) {
        const Hold *hold = &txn->gate.holds[i];
        if (hold->token == txn->token && (hold->table == table || hold->table == WHOLE_STORE)) {
            return true;
        }
    }
    return false;
}

static bool report_loss(Error *error) {
    return cluster_has_failed(
        error, "other mounts lost touch with this one and cancelled its write; try again");
}

int64_t holds_take(ClusterTxn *txn, const EngineScope *tables, int patience_ms) {
    Cluster *cluster = txn->cluster;
    Error *error = txn->base.error;
    Need need = {.tables = *tables, .token = txn->token, .outwaits_own = true};
    bool is_taken = false;
    while (!is_taken) {
        int64_t obstacle = holds_await(cluster, &need, patience_ms, &txn->gate, error);
        if (obstacle != 0 || error_is_set(error)) {
            return obstacle;
        }
        if (txn->load_stamp != 0 && gate_find_token(&txn->gate, txn->token) == NULL) {
            report_loss(error);
            return 0;
        }
        txn->may_hold = true;
        /* An earlier try may have added the holds, and lost its reply. */
        is_taken = holds_include(txn, tables->tables[0]);
        if (!is_taken) {
            is_taken = gate_add_holds(cluster, &txn->gate, tables, txn->token, error);
        }
    }
    txn->load_stamp = gate_find_token(&txn->gate, txn->token)->stamp;
    fences_raise(cluster, txn->gate.epoch, error);
    return 0;
}

bool holds_judge_exchange(ClusterTxn *txn, ExchangeState state) {
    if (state != EXCHANGE_REFUSED) {
        return state == EXCHANGE_DONE;
    }
    Gate gate;
    if (!gate_read(txn->cluster, &gate, txn->base.error)) {
        return false;
    }
    if (!txn->is_scoped || gate_find_token(&gate, txn->token) == NULL) {
        return report_loss(txn->base.error);
    }
    txn_collide(txn, 0);
    return false;
}

void holds_give_up(ClusterTxn *txn) {
    Cluster *cluster = txn->cluster;
    Error error = {0};
    if (txn->batches > 0) {
        undo(cluster, (Hold){.token = txn->token, .stamp = txn->load_stamp}, txn->gate.epoch,
             &error);
    } else {
        links_write_one(&cluster->links, VERB_UPDATE, gate_release(txn->token), &error);
    }
    if (!error_is_set(&error)) {
        gate_note_release(cluster, &txn->gate, txn->token);
    }
}
