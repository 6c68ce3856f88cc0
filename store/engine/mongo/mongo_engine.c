/* Opening and closing the cluster engine. */
#include "store/engine/mongo/mongo_engine.h"

#include "store/engine/mongo/address.h"
#include "store/engine/mongo/cluster.h"

enum {
    PROBE_MS = 250,
    PROBES_PER_SURVEY = 40,
};

static void measure_disks(Cluster *cluster) {
    Error ignored = {0};
    g_autoptr(bson_t) reply =
        links_command_once(&cluster->links, NULL, BCON_NEW("dbStats", BCON_INT32(1)), &ignored);
    int64_t total = reply != NULL ? field_number(reply, "fsTotalSize") : 0;
    if (total > 0) {
        g_mutex_lock(&cluster->lock);
        cluster->stats.used_bytes = (uint64_t)field_number(reply, "dataSize");
        cluster->stats.available_bytes = (uint64_t)(total - field_number(reply, "fsUsedSize"));
        g_mutex_unlock(&cluster->lock);
    }
}

/*
 * The thread that notices when an ailing cluster is well again, undoes abandoned loads, and keeps
 * the map of shards up to date. It is separate from the heartbeat, since moving a chunk can take so
 * long that the other mounts would take this one for dead.
 */
static void *run_surveyor(void *context) {
    Cluster *cluster = context;
    Links *links = &cluster->links;
    unsigned round = 0;
    while (cluster_rest(cluster, PROBE_MS)) {
        round++;
        if (links->is_ailing) {
            Error error = {0};
            links_ask_every_shard(links, &error);
            links->is_ailing = error_is_set(&error);
            continue;
        }
        bool leads = !cluster->read_only && cluster_leads(&cluster->base);
        if (leads) {
            holds_undo_abandoned(cluster);
        }
        if (round % PROBES_PER_SURVEY == 0) {
            measure_disks(cluster);
            placement_refresh(cluster, leads);
            if (leads) {
                beacons_add(cluster);
            }
        }
    }
    return NULL;
}

/* Every commit is on a majority already. */
static bool cluster_sync(G_GNUC_UNUSED Engine *engine, Error *error) {
    return !error_is_set(error);
}

static bool cluster_close(Engine *engine, G_GNUC_UNUSED Error *error) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    assert(g_queue_is_empty(&cluster->open_txns));
    cluster->is_stopping = true;
    g_cond_broadcast(&cluster->stop);
    g_mutex_unlock(&cluster->lock);
    if (cluster->surveyor != NULL) {
        g_thread_join(cluster->surveyor);
    }
    peers_leave(cluster);
    placement_free(cluster);
    g_hash_table_unref(cluster->tokens);
    g_hash_table_unref(cluster->catalog.records);
    arena_free(&cluster->catalog.memory);
    recent_free(&cluster->recent);
    links_close(&cluster->links);
    g_mutex_clear(&cluster->lock);
    g_cond_clear(&cluster->changed);
    g_cond_clear(&cluster->stop);
    g_free(cluster);
    return true;
}

static void cluster_stats(Engine *engine, EngineStats *stats) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    *stats = cluster->stats;
    g_mutex_unlock(&cluster->lock);
}

static bool cluster_split(Engine *engine, const Bytes *keys, size_t count, Error *error) {
    remote_wait_begin();
    bool is_split = placement_split(cluster_of(engine), keys, count, error);
    beacons_add(cluster_of(engine));
    remote_wait_end();
    return is_split;
}

static const SharingDriver SHARING = {
    .fix_snapshot = cluster_fix_snapshot,
    .expect = cluster_expect,
    .reuse = cluster_reuse,
    .isolate = cluster_isolate,
    .write_hint = cluster_write_hint,
    .assume_absent = cluster_assume_absent,
    .reserve_position = cluster_reserve_position,
    .commits_late = cluster_commits_late,
    .position_horizon = cluster_position_horizon,
    .leads = cluster_leads,
    .watch_thread = cluster_watch_thread,
    .catalog_epoch = cluster_catalog_epoch,
    .pin = cluster_pin,
    .may_reclaim = cluster_may_reclaim,
    .split = cluster_split,
    .shards = cluster_shards,
};

static const EngineDriver DRIVER = {
    .capabilities = {.has_other_writers = true, .reads_are_remote = true},
    .close = cluster_close,
    .admit = cluster_admit,
    .dismiss = cluster_dismiss,
    .admit_beside = cluster_admit_beside,
    .dismiss_beside = cluster_dismiss,
    .sync = cluster_sync,
    .barrier = cluster_barrier,
    .new_id = cluster_new_id,
    .skip_ids = cluster_skip_ids,
    .stats = cluster_stats,
    .snapshot = cluster_snapshot,
    .begin = cluster_begin,
    .commit = cluster_commit,
    .recover = cluster_recover,
    .end = cluster_end,
    .get_many = cluster_get_many,
    .write = cluster_write,
    .enter = cluster_enter,
    .scan = cluster_scan,
    .next = cluster_next,
    .scan_close = cluster_scan_close,
    .sharing = &SHARING,
};

/* Unlike links_find, this asks for no snapshot, because the collection may not exist yet. */
static bson_t *find_first(Cluster *cluster, bson_t *filter, Error *error) {
    bson_t *command = BCON_NEW("find", COLLECTION, "filter", BCON_DOCUMENT(filter), "limit",
                               BCON_INT32(1), "singleBatch", BCON_BOOL(true));
    bson_destroy(filter);
    return links_command(&cluster->links, NULL, command, error);
}

static void insert_unless_there(Cluster *cluster, const char *id, bson_t *fields, Error *error) {
    bson_t *change = BCON_NEW("$setOnInsert", BCON_DOCUMENT(fields));
    bson_destroy(fields);
    links_write_one(&cluster->links, VERB_UPDATE, statement_update(filter_id(id), change, true),
                    error);
}

/* Each step is harmless to repeat, and the gate, which marks a store, comes last. */
static bool create_store(Cluster *cluster, Error *error) {
    g_autoptr(bson_t) foreign =
        find_first(cluster, BCON_NEW("_id", "{", "$not", "{", "$type", "string", "}", "}"), error);
    bson_t document;
    if (found_first(foreign, &document)) {
        return error_set(error, EINVAL,
                         "the database %s has a collection \"" COLLECTION
                         "\" that is no store; name another database",
                         cluster->links.database);
    }
    placement_shard_collection(cluster, error);
    insert_unless_there(cluster, IDS_ID, BCON_NEW("next", BCON_INT64(1)), error);
    insert_unless_there(cluster, GATE_ID,
                        BCON_NEW("format", BCON_INT32(STORE_FORMAT), "epoch", BCON_INT64(0)),
                        error);
    return !error_is_set(error);
}

static bool find_store(Cluster *cluster, const OpenOptions *options, int64_t *format,
                       Error *error) {
    *format = STORE_FORMAT;
    g_autoptr(bson_t) reply = find_first(cluster, filter_id(GATE_ID), error);
    bson_t gate;
    if (found_first(reply, &gate)) {
        *format = field_number(&gate, "format");
        return (*format >= 1 && *format <= STORE_FORMAT) ||
               error_set(error, EINVAL, "the store has format %d; use a widefs that knows it",
                         (int)*format);
    }
    if (options->read_only || options->must_exist) {
        return error_set(error, ENOENT, "the database %s holds no store; check its name",
                         cluster->links.database);
    }
    return create_store(cluster, error);
}

/* Format 2 reads every record of format 1 as it is, so only the gate changes. */
static bool upgrade_store(Cluster *cluster, Error *error) {
    if (!peers_check_current(cluster, error)) {
        return false;
    }
    return gate_upgrade(cluster, error);
}

static bool join_store(Cluster *cluster, const mongoc_uri_t *address, const OpenOptions *options,
                       Error *error) {
    if (!links_open(&cluster->links, address, error)) {
        return false;
    }
    int64_t format = 0;
    if (!find_store(cluster, options, &format, error)) {
        return false;
    }
    if (!cluster->read_only) {
        ids_stock_up(cluster, error);
    }
    if (error_is_set(error) || !peers_join(cluster, error)) {
        return false;
    }
    return format < STORE_FORMAT && !cluster->read_only ? upgrade_store(cluster, error) : true;
}

/* The driver's warnings would go to stderr, and could quote a URI. */
static void *start_driver(G_GNUC_UNUSED void *context) {
    mongoc_log_set_handler(NULL, NULL);
    mongoc_init();
    return NULL;
}

Engine *mongo_engine_open(const char *uri, const OpenOptions *options, Error *error) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, start_driver, NULL);
    g_autoptr(mongoc_uri_t) address = address_parse(uri, options->credentials, error);
    if (address == NULL) {
        return NULL;
    }
    Cluster *cluster = g_new0(Cluster, 1);
    cluster->base.driver = &DRIVER;
    cluster->read_only = options->read_only;
    cluster->is_mount = options->is_mount;
    cluster->mount = random_name();
    cluster->catalog.records = record_set_new();
    cluster->tokens = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    cluster->stats.available_bytes = INT64_MAX;
    g_mutex_init(&cluster->lock);
    g_cond_init(&cluster->changed);
    g_cond_init(&cluster->stop);
    if (!join_store(cluster, address, options, error)) {
        cluster_close(&cluster->base, error);
        return NULL;
    }
    measure_disks(cluster);
    placement_refresh(cluster, false);
    cluster->surveyor = g_thread_new("widefs-survey", run_surveyor, cluster);
    return &cluster->base;
}
