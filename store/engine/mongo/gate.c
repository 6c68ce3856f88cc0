/*
 * The gate is a document that lists holds. A hold lets one transaction in the whole cluster write
 * alone, to one table or to the whole store. Each new hold begins a new epoch, and all that its
 * transaction commits is conditional on the hold's token. So safety does not depend on clocks: a
 * mount that is wrongly taken for dead only fails to commit.
 */
#include "store/engine/mongo/cluster.h"

/* In format 1 the gate had at most one hold, of the whole store, in fields of its own. */
void gate_decode(const bson_t *document, Gate *gate) {
    gate->epoch = field_number(document, "epoch");
    gate->count = 0;
    if (field_number(document, "holder") != 0) {
        gate->holds[gate->count++] = (Hold){WHOLE_STORE, field_number(document, "holder"), 0,
                                            field_number(document, "loading")};
    }
    bson_iter_t holds = field_items(document, "holds");
    bson_t hold;
    while (gate->count < MOST_HOLDS && next_document(&holds, &hold)) {
        gate->holds[gate->count++] =
            (Hold){(uint64_t)field_number(&hold, "table"), field_number(&hold, "holder"),
                   field_number(&hold, "token"), field_number(&hold, "stamp")};
    }
}

static bson_t *document_of_hold(Hold hold) {
    return BCON_NEW("table", BCON_INT64((int64_t)hold.table), "holder", BCON_INT64(hold.holder),
                    "token", BCON_INT64(hold.token), "stamp", BCON_INT64(hold.stamp));
}

const Hold *gate_find_token(const Gate *gate, int64_t token) {
    for (size_t i = 0; i < gate->count; i++) {
        if (gate->holds[i].token == token) {
            return &gate->holds[i];
        }
    }
    return NULL;
}

bool gate_has_stamp(const Gate *gate, int64_t stamp) {
    for (size_t i = 0; i < gate->count && stamp > 0; i++) {
        if (gate->holds[i].stamp == stamp) {
            return true;
        }
    }
    return false;
}

void gate_note(Cluster *cluster, const Gate *gate) {
    g_mutex_lock(&cluster->lock);
    cluster->gate = *gate;
    cluster->catalog_version = MAX(cluster->catalog_version, gate_catalog_version(gate));
    g_mutex_unlock(&cluster->lock);
}

void gate_recall(Cluster *cluster, Gate *gate) {
    g_mutex_lock(&cluster->lock);
    *gate = cluster->gate;
    g_mutex_unlock(&cluster->lock);
}

void gate_note_release(Cluster *cluster, Gate *gate, int64_t token) {
    size_t kept = 0;
    for (size_t i = 0; i < gate->count; i++) {
        if (gate->holds[i].token != token) {
            gate->holds[kept++] = gate->holds[i];
        }
    }
    gate->count = kept;
    gate_note(cluster, gate);
}

uint64_t cluster_catalog_epoch(Engine *engine) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    int64_t version = cluster->catalog_version;
    g_mutex_unlock(&cluster->lock);
    return (uint64_t)version;
}

bool gate_read(Cluster *cluster, Gate *gate, Error *error) {
    g_autoptr(bson_t) reply =
        links_find(&cluster->links, (Query){.filter = filter_id(GATE_ID)}, error);
    bson_t document;
    if (!found_first(reply, &document)) {
        gate_is_gone(error);
        return false;
    }
    gate_decode(&document, gate);
    gate_note(cluster, gate);
    return true;
}

bool gate_is_gone(Error *error) {
    return error_set(error, EIO, "the store is gone from the cluster; restore a backup");
}

static bson_t *filter_epoch(int64_t epoch) {
    return BCON_NEW("_id", GATE_ID, "epoch", BCON_INT64(epoch));
}

static bson_t *filter_token(int64_t token) {
    return BCON_NEW("_id", GATE_ID, "holds.token", BCON_INT64(token));
}

/* The counter makes sure that the document changes, since only a change causes a conflict. */
static bson_t *statement_check(bson_t *filter) {
    return statement_update(filter, BCON_NEW("$inc", "{", "changes", BCON_INT64(1), "}"), false);
}

bson_t *gate_check_epoch(int64_t epoch) {
    return statement_check(filter_epoch(epoch));
}

bson_t *gate_check_token(int64_t token) {
    return statement_check(filter_token(token));
}

bson_t *gate_release(int64_t token) {
    bson_t *change = BCON_NEW("$pull", "{", "holds", "{", "token", BCON_INT64(token), "}", "}");
    return statement_update(filter_token(token), change, false);
}

bool gate_add_holds(Cluster *cluster, Gate *gate, const EngineScope *tables, int64_t token,
                    Error *error) {
    const Hold *earlier = gate_find_token(gate, token);
    Hold hold = {0, cluster->mount, token, earlier != NULL ? earlier->stamp : gate->epoch + 1};
    bson_t *filter = filter_epoch(gate->epoch);
    if (earlier != NULL) {
        BSON_APPEND_INT64(filter, "holds.token", token);
    }
    Gate next = *gate;
    g_auto(List) added = list_new();
    for (size_t i = 0; i < tables->count; i++) {
        hold.table = tables->tables[i];
        list_add(&added, document_of_hold(hold));
        next.holds[next.count++] = hold;
        next.epoch++;
    }
    bson_t *change = BCON_NEW("$set", "{", "epoch", BCON_INT64(next.epoch), "}", "$push", "{",
                              "holds", "{", "$each", BCON_ARRAY(added.items), "}", "}");
    bson_t *statement = statement_update(filter, change, false);
    if (links_write_one(&cluster->links, VERB_UPDATE, statement, error) == 0) {
        return false;
    }
    *gate = next;
    gate_note(cluster, gate);
    return true;
}

bool gate_pass_on(Cluster *cluster, int64_t token, int64_t new_holder, int64_t new_token,
                  Error *error) {
    bson_t *change = BCON_NEW("$set", "{", "holds.$[passed].holder", BCON_INT64(new_holder),
                              "holds.$[passed].token", BCON_INT64(new_token), "}");
    bson_t *statement = statement_update(filter_token(token), change, false);
    BCON_APPEND(statement, "arrayFilters", "[", "{", "passed.token", BCON_INT64(token), "}", "]");
    return links_write_one(&cluster->links, VERB_UPDATE, statement, error) > 0;
}

/* No process of format 1 is left, so its hold, if there is one, is abandoned. */
bool gate_upgrade(Cluster *cluster, Error *error) {
    Gate gate;
    if (!gate_read(cluster, &gate, error)) {
        return false;
    }
    g_auto(List) holds = list_new();
    const Hold *old = gate_find_token(&gate, 0);
    if (old != NULL) {
        int64_t stamp = old->stamp != 0 ? old->stamp : gate.epoch;
        list_add(&holds, document_of_hold((Hold){WHOLE_STORE, NO_HOLDER, random_name(), stamp}));
    }
    bson_t *change =
        BCON_NEW("$set", "{", "format", BCON_INT32(STORE_FORMAT), "holds", BCON_ARRAY(holds.items),
                 "}", "$unset", "{", "holder", "", "loading", "", "}");
    bson_t *filter = BCON_NEW("_id", GATE_ID, "format", BCON_INT32(1));
    links_write_one(&cluster->links, VERB_UPDATE, statement_update(filter, change, false), error);
    return !error_is_set(error);
}
