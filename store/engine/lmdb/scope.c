/*
 * Keeps a bulk transaction with a scope apart from the small ones that commit while it runs.
 * Neither side sees the other's writes, so each claims the groups of keys that it writes and the
 * tables that it enters. The side that comes second to a group gives way: a small transaction is
 * barred, and the bulk one runs again with that group claimed from the start.
 */
#include "store/engine/lmdb/local.h"

void scope_open(Local *local, const EngineRun *run) {
    Scope *scope = &local->scope;
    turn_take(local);
    scope->of_bulk = footprint_new();
    scope->of_others = footprint_new();
    for (size_t i = 0; i < run->scope->count; i++) {
        footprint_add(scope->of_bulk, group_of_table(run->scope->tables[i]));
    }
    for (int i = 0; i < run->conflicts; i++) {
        footprint_add(scope->of_bulk, run->contested[i]);
    }
    turn_pass(local);
}

/* A writer that is still open may have begun before the bulk commit, so this waits for its end. */
void scope_close(Local *local) {
    turn_take(local);
    g_clear_pointer(&local->scope.of_bulk, footprint_free);
    g_clear_pointer(&local->scope.of_others, footprint_free);
    turn_pass(local);
}

void scope_claim(LocalTxn *txn, KeyGroup group) {
    Local *local = local_of(txn->base.engine);
    const Scope *scope = &local->scope;
    KeyGroup *last = &txn->last_claims[group.space];
    if (groups_equal(*last, group)) {
        return;
    }
    bool is_bulk = txn->kind == TXN_BULK;
    local_lock(local);
    bool is_taken = footprint_has(is_bulk ? scope->of_others : scope->of_bulk, group);
    if (!is_taken) {
        footprint_add(is_bulk ? scope->of_bulk : scope->of_others, group);
    }
    local_unlock(local);
    if (is_taken) {
        txn->has_overlap = true;
        txn->overlap = group;
        admission_refuse_as_busy(txn->base.error);
    } else {
        *last = group;
    }
}

void local_enter(EngineTxn *base, uint64_t table) {
    LocalTxn *txn = (LocalTxn *)base;
    if (txn->must_claim) {
        scope_claim(txn, group_of_table(table));
    }
}

CommitOutcome scope_give_way(const LocalTxn *txn, EngineRun *run) {
    if (txn->kind != TXN_BULK) {
        admission_refuse_as_busy(txn->base.error);
        run->is_barred = true;
        return COMMIT_FAILED;
    }
    error_clear(txn->base.error);
    if (run->conflicts < MOST_CONTESTED) {
        run->contested[run->conflicts++] = txn->overlap;
    } else {
        run->must_run_alone = true;
    }
    return COMMIT_CONFLICT;
}
