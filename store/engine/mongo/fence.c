/*
 * Fences stop writers whose snapshot is older than the gate's newest hold. Each such writer
 * could check the gate itself, but it would have to write to the gate, and then all writers would
 * conflict.
 *
 * So each connection has a document of its own, a fence, in each slot. A commit writes the fence on
 * its row's shard, on condition that the fence's epoch is not newer than the commit's. Whoever
 * takes a hold raises the epoch of every fence. To be found for that, each fence is named by a
 * second document, its lane.
 *
 * A beacon is a fence that belongs to no mount. It shows readers the epoch on their row's shard.
 */
#include "store/engine/mongo/cluster.h"

#define LANE_PREFIX "#lane:"

enum {
    LANES_PER_QUERY = 1000
};

/* A fence lies at the end of its slot, under a serial number that no id reaches. */
static const char *id_of_fence(DocumentId *id, uint64_t slot, int64_t mount, uint8_t link) {
    Key key = {0};
    key_add_byte(&key, SPACE_SIDE);
    key_add_number(&key, slot << SLOT_SHIFT | ID_SERIAL_MASK);
    key_add_number(&key, (uint64_t)mount);
    key_add_byte(&key, link);
    return id_of_key(id, key_bytes(&key));
}

/* Nobody can have raised a fence that is new, so the commit that adds it checks the gate itself. */
static void add_lane(Exchange *exchange, const char *fence, int64_t mount, int64_t epoch) {
    g_autofree char *lane = g_strconcat(LANE_PREFIX, fence, NULL);
    g_auto(List) entry = list_new();
    list_add(&entry, gate_check_epoch(epoch));
    list_add(&entry, statement_update(filter_id(lane), BCON_NEW("mount", BCON_INT64(mount)), true));
    exchange_write(exchange, VERB_UPDATE, &entry);
}

void fence_pass(Exchange *exchange, const ClusterTxn *txn, Bytes near, List *updates) {
    Cluster *cluster = txn->cluster;
    DocumentId fence;
    id_of_fence(&fence, placement_slot(cluster, near), cluster->mount, exchange->link->number);
    bson_t *not_raised = BCON_NEW("_id", BCON_UTF8(fence.text), "epoch", "{", "$lte",
                                  BCON_INT64(txn->gate.epoch), "}");
    /* A later commit on this connection may have an older snapshot, which must not pass. */
    bson_t *passage = BCON_NEW("$inc", "{", "commits", BCON_INT64(1), "}", "$setOnInsert", "{",
                               "epoch", BCON_INT64(txn->gate.epoch), "}");
    list_add(updates, statement_update(not_raised, passage, true));
    bool is_new = exchange_write(exchange, VERB_UPDATE, updates);
    if (is_new) {
        add_lane(exchange, fence.text, cluster->mount, txn->gate.epoch);
    }
}

const char *id_of_beacon(DocumentId *id, uint64_t slot) {
    return id_of_fence(id, slot, 0, 0);
}

typedef struct {
    DocumentId id;
    Gate gate;
} Beacon;

static void send_beacon(Exchange *exchange, void *context) {
    const Beacon *beacon = context;
    bson_t *fields = BCON_NEW("epoch", BCON_INT64(beacon->gate.epoch));
    exchange_write_one(exchange, VERB_UPDATE,
                       statement_update(filter_id(beacon->id.text), fields, true));
    add_lane(exchange, beacon->id.text, 0, beacon->gate.epoch);
}

static void add_beacon(Cluster *cluster, uint64_t slot, Error *error) {
    Beacon beacon;
    Query query = {.filter = filter_id(id_of_beacon(&beacon.id, slot))};
    g_autoptr(bson_t) reply = links_find(&cluster->links, query, error);
    bson_t document;
    if (found_first(reply, &document)) {
        return;
    }
    if (gate_read(cluster, &beacon.gate, error)) {
        links_transact(&cluster->links, false, send_beacon, &beacon, error);
    }
}

void beacons_add(Cluster *cluster) {
    for (uint64_t slot = 0; slot < SLOT_COUNT; slot++) {
        if (placement_is_far_slot(cluster, slot)) {
            add_beacon(cluster, slot, &(Error){0});
        }
    }
}

typedef void LaneVisitor(const bson_t *lane, const char *fence, void *context);

static bool visit_lanes(Cluster *cluster, LaneVisitor *visit, void *context, Error *error) {
    g_autoptr(GString) from = g_string_new(LANE_PREFIX);
    for (int count = LANES_PER_QUERY; count == LANES_PER_QUERY;) {
        Query query = {.filter = filter_between(from->str, LANE_PREFIX "~"), .limit = count};
        g_autoptr(bson_t) reply = links_find(&cluster->links, query, error);
        bson_iter_t lanes = found_documents(reply);
        bson_t lane;
        count = 0;
        while (next_document(&lanes, &lane)) {
            count++;
            const char *id = field_text(&lane, "_id");
            visit(&lane, id + strlen(LANE_PREFIX), context);
            g_string_printf(from, "%s ", id);
        }
    }
    return !error_is_set(error);
}

typedef struct {
    int64_t number; /* the epoch to raise to, or the mount to remove */
    List statements;
} Gathering;

static void gather_raise(G_GNUC_UNUSED const bson_t *lane, const char *fence, void *context) {
    Gathering *raising = context;
    bson_t *raise = BCON_NEW("$max", "{", "epoch", BCON_INT64(raising->number), "}");
    list_add(&raising->statements, statement_update(filter_id(fence), raise, false));
}

/*
 * These updates run outside a transaction, so each waits for any commit that is writing its fence.
 */
bool fences_raise(Cluster *cluster, int64_t epoch, Error *error) {
    Gathering raising = {epoch, list_new()};
    visit_lanes(cluster, gather_raise, &raising, error);
    links_write(&cluster->links, VERB_UPDATE, &raising.statements, error);
    list_free(&raising.statements);
    return !error_is_set(error);
}

static void gather_removal(const bson_t *lane, const char *fence, void *context) {
    Gathering *removal = context;
    if (field_number(lane, "mount") == removal->number) {
        list_add(&removal->statements, statement_delete(filter_id(fence)));
        list_add(&removal->statements, statement_delete(filter_id(field_text(lane, "_id"))));
    }
}

static void send_removal(Exchange *exchange, void *statements) {
    exchange_write(exchange, VERB_DELETE, statements);
}

/*
 * A fence and its lane are removed in one transaction, since a mount that was only slow may still
 * be using the fence.
 */
bool fences_remove(Cluster *cluster, int64_t mount, Error *error) {
    Gathering removal = {mount, list_new()};
    bool removed = visit_lanes(cluster, gather_removal, &removal, error);
    if (removed && removal.statements.count > 0) {
        removed = links_transact(&cluster->links, false, send_removal, &removal.statements,
                                 error) == EXCHANGE_DONE;
    }
    list_free(&removal.statements);
    return removed;
}
