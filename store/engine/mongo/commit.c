/*
 * Commits. Beside other writers, each statement is conditional on the stamp that was read. Keys
 * that were only looked up are locked too, which prevents write skew. The catalog needs no locks,
 * since it changes only under a hold.
 */
#include "store/engine/mongo/cluster.h"

typedef struct {
    ClusterTxn *txn;
    /* Random and negative, so that it never equals a load's stamp, which is an epoch. */
    int64_t stamp;
    List updates;
    List deletes;
    List hints;
    /* The key that decides the shard of the fence. */
    Bytes near;
    /* The stamp of a load that has staged one of the keys, or 0. */
    int64_t awaited_stamp;
} Commit;

static Commit commit_new(ClusterTxn *txn) {
    return (Commit){txn, -random_name(), list_new(), list_new(), list_new(), BYTES_EMPTY, 0};
}

static void commit_free(Commit *commit) {
    list_free(&commit->updates);
    list_free(&commit->deletes);
    list_free(&commit->hints);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Commit, commit_free)

/* Returns whether the write of a key is conditional on what was seen of it. */
static bool recall(Commit *commit, Bytes key, Record *seen) {
    if (!commit->txn->is_alone) {
        return reads_recall(commit->txn, key, seen);
    }
    const Record *guard = reads_guard(commit->txn, key);
    if (guard != NULL) {
        *seen = *guard;
    }
    return guard != NULL;
}

/* Tables can share a record, such as a large value's header, so a load elsewhere may have it. */
static bson_t *filter_as_seen(Commit *commit, const char *id, const Record *seen) {
    if (seen->is_staged) {
        commit->awaited_stamp = seen->stamp;
    }
    return filter_unchanged(id, seen);
}

/*
 * MongoDB locks only documents that change, so this sets a field that nobody reads. The stamp is
 * left as it is.
 */
static void add_lock(Commit *commit, const char *id, const Record *seen) {
    list_add(&commit->updates,
             statement_update(filter_as_seen(commit, id, seen),
                              BCON_NEW("$set", "{", "l", BCON_INT64(commit->stamp), "}"),
                              !seen->exists));
}

static void add_hint(Commit *commit, const char *id, Bytes value) {
    g_autoptr(bson_t) fields = bson_new();
    document_add_bytes(fields, "v", value);
    list_add(&commit->hints, statement_update(BCON_NEW("_id", BCON_UTF8(id), "v", "{", "$exists",
                                                       BCON_BOOL(true), "}"),
                                              BCON_NEW("$set", BCON_DOCUMENT(fields)), false));
}

static void add_write(Commit *commit, const Record *write) {
    DocumentId id;
    id_of_key(&id, write->key);
    if (write->is_hint && !commit->txn->is_alone) {
        add_hint(commit, id.text, write->value);
        return;
    }
    Record seen;
    bool is_checked = recall(commit, write->key, &seen);
    if (write->exists) {
        list_add(&commit->updates,
                 statement_update(is_checked ? filter_as_seen(commit, id.text, &seen)
                                             : filter_id(id.text),
                                  document_of_record(id.text, &write->value, commit->stamp),
                                  !is_checked || !seen.exists));
    } else {
        if (is_checked) {
            add_lock(commit, id.text, &seen);
        }
        list_add(&commit->deletes, statement_delete(filter_id(id.text)));
    }
    if (commit->near.size == 0 || write->key.data[0] == SPACE_ROWS) {
        commit->near = write->key;
    }
}

static void add_writes(Commit *commit) {
    for (GTreeNode *node = g_tree_node_first(commit->txn->writes); node != NULL;
         node = g_tree_node_next(node)) {
        add_write(commit, g_tree_node_value(node));
    }
}

static void add_read_locks(Commit *commit) {
    GHashTableIter records;
    g_hash_table_iter_init(&records, commit->txn->known);
    void *entry = NULL;
    while (g_hash_table_iter_next(&records, &entry, NULL)) {
        const Record *seen = entry;
        if (seen->was_read && seen->key.data[0] != SPACE_CATALOG &&
            g_tree_lookup(commit->txn->writes, seen) == NULL) {
            DocumentId id;
            add_lock(commit, id_of_key(&id, seen->key), seen);
            if (!seen->exists) {
                list_add(&commit->deletes, statement_delete(filter_id(id.text)));
            }
        }
    }
}

static void send_shared(Exchange *exchange, void *context) {
    const Commit *commit = context;
    g_auto(List) updates = {bson_copy(commit->updates.items), commit->updates.count};
    fence_pass(exchange, commit->txn, commit->near, &updates);
    exchange_write(exchange, VERB_DELETE, &commit->deletes);
}

CommitOutcome commit_shared(ClusterTxn *txn) {
    Links *links = &txn->cluster->links;
    g_auto(Commit) commit = commit_new(txn);
    txn->stamp = commit.stamp;
    add_writes(&commit);
    if (commit.near.size > 0) {
        add_read_locks(&commit);
        if (commit.awaited_stamp != 0) {
            txn->run->awaited_stamp = commit.awaited_stamp;
            return COMMIT_CONFLICT;
        }
        ExchangeState state = links_transact(links, false, send_shared, &commit, txn->base.error);
        if (state != EXCHANGE_DONE) {
            return state == EXCHANGE_REFUSED ? COMMIT_CONFLICT : COMMIT_FAILED;
        }
    }
    Error ignored = {0};
    links_write(links, VERB_UPDATE, &commit.hints, &ignored);
    return COMMIT_DONE;
}

static void send_alone(Exchange *exchange, void *context) {
    const Commit *commit = context;
    exchange_write(exchange, VERB_UPDATE, &commit->updates);
    exchange_write(exchange, VERB_DELETE, &commit->deletes);
}

static void send_release(Exchange *exchange, void *context) {
    const ClusterTxn *txn = context;
    exchange_write_one(exchange, VERB_UPDATE, gate_release(txn->token));
}

static ExchangeState send_commit(ClusterTxn *txn) {
    Links *links = &txn->cluster->links;
    if (txn->batches > 0) {
        ExchangeState state = stage_writes(txn);
        if (state != EXCHANGE_DONE) {
            return state;
        }
        return links_transact(links, true, send_release, txn, txn->base.error);
    }
    g_auto(Commit) commit = commit_new(txn);
    add_writes(&commit);
    list_add(&commit.updates, gate_release(txn->token));
    return links_transact(links, true, send_alone, &commit, txn->base.error);
}

bool commit_alone(ClusterTxn *txn) {
    if (!holds_judge_exchange(txn, send_commit(txn))) {
        return false;
    }
    txn->may_hold = false;
    gate_note_release(txn->cluster, &txn->gate, txn->token);
    return true;
}
