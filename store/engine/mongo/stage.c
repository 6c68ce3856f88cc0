/*
 * Loads: transactions too large for one MongoDB transaction. Under its holds, each batch is staged:
 * it is written in place under the load's stamp, with the old values beside the new. Readers take
 * the old values while the gate names that stamp, so the end of the holds commits the whole load.
 * An undo log lists each batch's keys, for undoing the load or for dropping the old values after
 * it.
 *
 * Each batch writes the first entry of that log, the guard, so none can follow the start of an
 * undo. Writing the gate instead would keep it locked for most of the load.
 */
#include "store/engine/mongo/cluster.h"

#define UNDO_LOG_PREFIX "#journal:"

typedef struct {
    ClusterTxn *txn;
    int64_t stamp;
    List inserts;
    List updates;
    List added;
    List changed;
} LoadBatch;

/* Whether no document lies between `first` and `last`, so that the writes can be plain inserts. */
static bool is_vacant(ClusterTxn *txn, const Record *first, const Record *last) {
    DocumentId low;
    DocumentId high;
    bson_t *filter = BCON_NEW("_id", "{", "$gte", BCON_UTF8(id_of_key(&low, first->key)), "$lte",
                              BCON_UTF8(id_of_key(&high, last->key)), "}");
    g_autoptr(bson_t) reply =
        links_find(&txn->cluster->links, (Query){.filter = filter, .limit = 1}, txn->base.error);
    bson_t document;
    return !found_first(reply, &document);
}

/* The old value is the one from before the load, however many batches write the key. */
static bson_t *statement_stage(const char *id, const Record *write, const Record *seen,
                               int64_t stamp) {
    g_autoptr(bson_t) fields =
        BCON_NEW("s", BCON_INT64(stamp), "o", "{", "$cond", "[", "{", "$eq", "[", "$s",
                 BCON_INT64(stamp), "]", "}", "$o", "$v", "]", "}");
    if (write->exists) {
        document_add_bytes(fields, "v", write->value);
    } else {
        BSON_APPEND_UTF8(fields, "v", "$$REMOVE");
    }
    g_autoptr(bson_t) filter = seen != NULL ? filter_unchanged(id, seen) : filter_id(id);
    return BCON_NEW("q", BCON_DOCUMENT(filter), "u", "[", "{", "$set", BCON_DOCUMENT(fields), "}",
                    "]", "upsert", BCON_BOOL(seen == NULL || !seen->exists));
}

static void add_write(LoadBatch *batch, const Record *write, bool is_new) {
    DocumentId id;
    id_of_key(&id, write->key);
    const Record *seen = reads_guard(batch->txn, write->key);
    if (!is_new || (seen != NULL && seen->exists)) {
        list_add(&batch->updates, statement_stage(id.text, write, seen, batch->stamp));
        list_add_text(&batch->changed, id.text);
    } else if (write->exists) {
        list_add(&batch->inserts, document_of_record(id.text, &write->value, batch->stamp));
        list_add_text(&batch->added, id.text);
    }
}

static uint8_t space_of(GTreeNode *node) {
    return ((const Record *)g_tree_node_value(node))->key.data[0];
}

/* Adds the writes of one space, and returns the first write of the next space. */
static GTreeNode *add_space(LoadBatch *batch, GTreeNode *first) {
    GTreeNode *last = first;
    GTreeNode *end = g_tree_node_next(last);
    while (end != NULL && space_of(end) == space_of(first)) {
        last = end;
        end = g_tree_node_next(last);
    }
    bool is_new = is_vacant(batch->txn, g_tree_node_value(first), g_tree_node_value(last));
    for (GTreeNode *node = first; node != end; node = g_tree_node_next(node)) {
        add_write(batch, g_tree_node_value(node), is_new);
    }
    return end;
}

static void send_batch(Exchange *exchange, void *context) {
    const LoadBatch *batch = context;
    exchange_write(exchange, VERB_UPDATE, &batch->updates);
    exchange_write(exchange, VERB_INSERT, &batch->inserts);
}

static void send_guard(Exchange *exchange, void *context) {
    const ClusterTxn *txn = context;
    DocumentId guard;
    id_of_number(&guard, UNDO_LOG_PREFIX, txn->load_stamp);
    exchange_write_one(exchange, VERB_UPDATE, gate_check_token(txn->token));
    exchange_write_one(exchange, VERB_INSERT,
                       BCON_NEW("_id", BCON_UTF8(guard.text), "load", BCON_INT64(txn->load_stamp)));
}

ExchangeState stage_writes(ClusterTxn *txn) {
    Links *links = &txn->cluster->links;
    txn->batches++;
    if (txn->batches == 1) {
        ExchangeState state = links_transact(links, true, send_guard, txn, txn->base.error);
        if (state != EXCHANGE_DONE) {
            return state;
        }
    }
    LoadBatch batch = {txn, txn->load_stamp, list_new(), list_new(), list_new(), list_new()};
    GTreeNode *node = g_tree_node_first(txn->writes);
    while (node != NULL) {
        node = add_space(&batch, node);
    }
    DocumentId guard;
    DocumentId entry;
    id_of_number(&entry, id_of_number(&guard, UNDO_LOG_PREFIX, batch.stamp), txn->batches);
    list_add(&batch.inserts,
             BCON_NEW("_id", BCON_UTF8(entry.text), "load", BCON_INT64(batch.stamp), "added",
                      BCON_ARRAY(batch.added.items), "changed", BCON_ARRAY(batch.changed.items)));
    bson_t *count = BCON_NEW("$inc", "{", "batches", BCON_INT64(1), "}");
    list_add(&batch.updates, statement_update(filter_id(guard.text), count, false));
    ExchangeState state = links_transact(links, true, send_batch, &batch, txn->base.error);
    list_free(&batch.inserts);
    list_free(&batch.updates);
    list_free(&batch.added);
    list_free(&batch.changed);
    return state;
}

/*
 * A filter for the documents in one of an undo entry's lists that still have the load's stamp. NULL
 * if the list is empty.
 */
static bson_t *filter_stamped(const bson_t *entry, const char *list) {
    g_auto(List) ids = list_new();
    bson_iter_t listed = field_items(entry, list);
    while (bson_iter_next(&listed)) {
        list_add_text(&ids, bson_iter_utf8(&listed, NULL));
    }
    if (ids.count == 0) {
        return NULL;
    }
    bson_t *filter = filter_ids(&ids);
    BSON_APPEND_INT64(filter, "s", field_number(entry, "load"));
    return filter;
}

/*
 * Applies `change` to the stamped documents that have an old value. Then deletes the stamped
 * documents that lack the field `needed`.
 */
static void rewrite(Cluster *cluster, const bson_t *stamped, bson_t *change, const char *needed,
                    Error *error) {
    g_autoptr(bson_t) replaced = bson_copy(stamped);
    BCON_APPEND(replaced, "o", "{", "$exists", BCON_BOOL(true), "}");
    links_write_one(&cluster->links, VERB_UPDATE,
                    BCON_NEW("q", BCON_DOCUMENT(replaced), "u", BCON_DOCUMENT(change), "multi",
                             BCON_BOOL(true)),
                    error);
    bson_destroy(change);
    g_autoptr(bson_t) lacking = bson_copy(stamped);
    BCON_APPEND(lacking, needed, "{", "$exists", BCON_BOOL(false), "}");
    links_write_one(&cluster->links, VERB_DELETE,
                    BCON_NEW("q", BCON_DOCUMENT(lacking), "limit", BCON_INT32(0)), error);
}

/*
 * Repeats until no stamped document is left, since a multi-update can miss documents whose chunk is
 * moving.
 */
static void undo_keys(Cluster *cluster, const bson_t *entry, const char *list, Error *error) {
    g_autoptr(bson_t) stamped = filter_stamped(entry, list);
    bool is_left = stamped != NULL;
    while (is_left) {
        rewrite(cluster, stamped,
                BCON_NEW("$rename", "{", "o", "v", "}", "$set", "{", "s",
                         BCON_INT64(-field_number(entry, "load")), "}"),
                "o", error);
        Query query = {.filter = bson_copy(stamped), .limit = 1};
        g_autoptr(bson_t) reply = links_find(&cluster->links, query, error);
        bson_t document;
        is_left = found_first(reply, &document);
    }
}

static void drop_old_values(Cluster *cluster, const bson_t *entry, Error *error) {
    g_autoptr(bson_t) stamped = filter_stamped(entry, "changed");
    if (stamped != NULL) {
        rewrite(cluster, stamped, BCON_NEW("$unset", "{", "o", "", "}"), "v", error);
    }
}

/* Returns a reply with the first entry of the loads from `first` to `last`, if there is one. */
static bson_t *find_entry(Cluster *cluster, int64_t first, int64_t last, Error *error) {
    DocumentId low;
    DocumentId high;
    bson_t *filter = filter_between(id_of_number(&low, UNDO_LOG_PREFIX, first),
                                    id_of_number(&high, UNDO_LOG_PREFIX, last + 1));
    return links_find(&cluster->links, (Query){.filter = filter, .limit = 1}, error);
}

static void delete_entry(Cluster *cluster, const bson_t *entry, Error *error) {
    links_write_one(&cluster->links, VERB_DELETE,
                    statement_delete(filter_id(field_text(entry, "_id"))), error);
}

bool load_undo(Cluster *cluster, int64_t stamp, Error *error) {
    for (;;) {
        g_autoptr(bson_t) reply = find_entry(cluster, stamp, stamp, error);
        bson_t entry;
        if (!found_first(reply, &entry)) {
            return !error_is_set(error);
        }
        undo_keys(cluster, &entry, "changed", error);
        undo_keys(cluster, &entry, "added", error);
        delete_entry(cluster, &entry, error);
    }
}

/* Old values that a failure leaves behind do no harm, and the next load removes them. */
void loads_tidy(Cluster *cluster, const Gate *gate) {
    Error error = {0};
    int64_t first = 0;
    for (;;) {
        g_autoptr(bson_t) reply = find_entry(cluster, first, gate->epoch, &error);
        bson_t entry;
        if (!found_first(reply, &entry)) {
            return;
        }
        int64_t stamp = field_number(&entry, "load");
        if (gate_has_stamp(gate, stamp)) {
            first = stamp + 1;
        } else {
            drop_old_values(cluster, &entry, &error);
            delete_entry(cluster, &entry, &error);
        }
    }
}
