/* Ids. Each mount takes serial numbers from the cluster in large blocks. */
#include "store/engine/mongo/cluster.h"

enum {
    BLOCK_SIZE = 1 << 22
};

static bool take_block(Cluster *cluster, Error *error) {
    bson_t *command = BCON_NEW("findAndModify", COLLECTION, "query", "{", "_id", IDS_ID, "}",
                               "update", "{", "$inc", "{", "next", BCON_INT64(BLOCK_SIZE), "}", "}",
                               "writeConcern", "{", "w", "majority", "}");
    g_autoptr(bson_t) reply = links_command(&cluster->links, NULL, command, error);
    uint64_t first = reply != NULL ? (uint64_t)field_number(reply, "value.next") : 0;
    if (first == 0) {
        return gate_is_gone(error);
    }
    if (first + BLOCK_SIZE >= ID_SERIAL_MASK) {
        return error_set(error, ENOSPC, "the store has run out of ids; dump it and import it anew");
    }
    g_mutex_lock(&cluster->lock);
    /* Another thread may have taken a later block meanwhile. */
    if (first >= cluster->end_serial) {
        cluster->next_serial = first;
        cluster->end_serial = first + BLOCK_SIZE;
    }
    g_mutex_unlock(&cluster->lock);
    return true;
}

/* Transactions call this as they begin, so that cluster_new_id hardly ever needs the cluster. */
void ids_stock_up(Cluster *cluster, Error *error) {
    g_mutex_lock(&cluster->lock);
    bool is_low = cluster->end_serial - cluster->next_serial <= BLOCK_SIZE / 2;
    g_mutex_unlock(&cluster->lock);
    if (is_low) {
        take_block(cluster, error);
    }
}

/* Returns 0 if the block is used up. */
static uint64_t take_serial(Cluster *cluster) {
    g_mutex_lock(&cluster->lock);
    uint64_t serial = cluster->next_serial < cluster->end_serial ? cluster->next_serial++ : 0;
    g_mutex_unlock(&cluster->lock);
    return serial;
}

uint64_t cluster_new_id(Engine *engine, Bytes near) {
    Cluster *cluster = cluster_of(engine);
    uint64_t serial = take_serial(cluster);
    if (serial == 0) {
        remote_wait_begin();
        take_block(cluster, &(Error){0});
        remote_wait_end();
        serial = take_serial(cluster);
    }
    if (serial == 0) {
        return 0;
    }
    return (near.size > 0 ? placement_slot(cluster, near) << SLOT_SHIFT : 0) | serial;
}

uint64_t cluster_skip_ids(Engine *engine, uint64_t floor, Error *error) {
    Cluster *cluster = cluster_of(engine);
    if (floor > 0) {
        bson_t *raise = BCON_NEW("$max", "{", "next", BCON_INT64((int64_t)floor), "}");
        links_write_one(&cluster->links, VERB_UPDATE,
                        statement_update(filter_id(IDS_ID), raise, false), error);
        take_block(cluster, error);
    }
    g_autoptr(bson_t) reply =
        links_find(&cluster->links, (Query){.filter = filter_id(IDS_ID)}, error);
    bson_t document;
    if (!found_first(reply, &document)) {
        gate_is_gone(error);
        return 0;
    }
    return (uint64_t)field_number(&document, "next");
}
