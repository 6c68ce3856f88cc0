/*
 * The catalog changes only as a hold ends (see gate.c), so what was read of it stays valid until
 * then. While there are no holds, a beacon (see fence.c) shows the epoch on each shard, so reading
 * a row takes only one request to one shard.
 */
#include "store/engine/mongo/cluster.h"

enum {
    CACHE_SIZE = 16 << 20
};

static bool is_current(const ClusterTxn *txn) {
    return gate_catalog_version(&txn->gate) == txn->cluster->catalog.version;
}

bool catalog_cache_has(Cluster *cluster, Bytes key) {
    g_mutex_lock(&cluster->lock);
    bool has = g_hash_table_contains(cluster->catalog.records, &(Record){.key = key});
    g_mutex_unlock(&cluster->lock);
    return has;
}

bool catalog_cache_find(ClusterTxn *txn, Bytes key, Record *record) {
    Cluster *cluster = txn->cluster;
    g_mutex_lock(&cluster->lock);
    const Record *cached =
        is_current(txn) ? g_hash_table_lookup(cluster->catalog.records, &(Record){.key = key})
                        : NULL;
    if (cached != NULL) {
        *record = (Record){.value = arena_copy(&txn->memory.arena, cached->value),
                           .exists = cached->exists};
    }
    g_mutex_unlock(&cluster->lock);
    return cached != NULL;
}

bool catalog_cache_is_of(const ClusterTxn *txn, int64_t epoch) {
    Cluster *cluster = txn->cluster;
    g_mutex_lock(&cluster->lock);
    bool is_of = epoch > 0 && cluster->catalog.was_open && cluster->catalog.version == epoch &&
                 cluster->catalog.time <= txn->base.commit_number;
    g_mutex_unlock(&cluster->lock);
    return is_of;
}

void catalog_cache_add(const ClusterTxn *txn, const Record *record) {
    CatalogCache *cache = &txn->cluster->catalog;
    g_mutex_lock(&txn->cluster->lock);
    int64_t version = gate_catalog_version(&txn->gate);
    if (version > cache->version || (is_current(txn) && cache->memory.used > CACHE_SIZE)) {
        g_hash_table_remove_all(cache->records);
        arena_free(&cache->memory);
        cache->version = version;
        cache->was_open = txn->gate.count == 0;
        cache->time = txn->base.commit_number;
    }
    if (is_current(txn) && record != NULL) {
        Record *copy = arena_take(&cache->memory, sizeof *copy);
        *copy = (Record){.key = arena_copy(&cache->memory, record->key),
                         .value = arena_copy(&cache->memory, record->value),
                         .exists = record->exists};
        g_hash_table_add(cache->records, copy);
    }
    g_mutex_unlock(&txn->cluster->lock);
}
