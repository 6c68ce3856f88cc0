/* Private to store/engine/mongo: the state of the cluster engine and its transactions. */
#pragma once

#include "store/engine/driver.h"
#include "store/engine/mongo/link.h"
#include "store/engine/mongo/read_memory.h"

#include <stdatomic.h>
#include <sys/random.h>

enum {
    STORE_FORMAT = 2,
    /* The most that one of MongoDB's transactions is asked to write. */
    BATCH_KEYS = 1000,
    BATCH_BYTES = 4 << 20,
    VALUE_MAX_SIZE = 3 << 20,
    /* The high bits of an id name a slot, which decides its shard. See placement.c. */
    SLOT_COUNT = 256,
    SLOT_SHIFT = 48,
    RECENT_ROWS = 256,
    MOST_HOLDS = 32,
    NO_HOLDER = -1,
};

/* In place of a table's id. A hold of no table only gives its transaction a stamp. */
#define WHOLE_STORE UINT64_C(0)
#define NO_TABLE UINT64_MAX

/* A transaction's right to write alone. See gate.c. */
typedef struct {
    uint64_t table;
    /* A mount, or NO_HOLDER once the hold is abandoned. */
    int64_t holder;
    /* Random. All holds of a transaction have the same, until they pass to someone else. */
    int64_t token;
    /* That of the documents which the transaction has staged, and so not committed. */
    int64_t stamp;
} Hold;

typedef struct {
    /* How many holds have ever begun. */
    int64_t epoch;
    size_t count;
    Hold holds[MOST_HOLDS];
} Gate;

/* How many holds have ended. The catalog changes only as one does. */
static inline int64_t gate_catalog_version(const Gate *gate) {
    return gate->epoch - (int64_t)gate->count;
}

/* What a writer must wait for. A hold of the whole store is always in its way. */
typedef struct {
    EngineScope tables;
    /* The stamp of a further hold that is in the way, or 0. */
    int64_t stamp;
    /* That of a transaction which wants to hold the tables, or 0. */
    int64_t token;
    /* There is no time limit while this process holds the whole store. */
    bool outwaits_own;
} Need;

typedef struct {
    /* See gate_catalog_version. `time` is that of the first snapshot that saw this version. */
    int64_t version;
    uint64_t time;
    /* That snapshot saw no holds, so the version is an epoch too. */
    bool was_open;
    GHashTable *records;
    Arena memory;
} CatalogCache;

/* What the cluster holds for a key, or what a transaction has written to it. */
typedef struct {
    Bytes key;
    Bytes value;
    int64_t stamp; /* names the commit that wrote the record */
    bool exists;
    bool is_staged;  /* by another transaction, which may not have committed */
    bool is_pending; /* not fetched yet */
    bool was_read;   /* looked up, and not only expected */
    /*
     * The record comes from engine_put_hint or engine_expect, so the catalog's cache does not keep
     * it.
     */
    bool is_hint;
} Record;

/* Every record of a range, in ascending order. */
typedef struct {
    KeyRange range;
    Record *records;
    size_t count;
    /* How many scans of its stem needed no request while it was the latest. See page_for. */
    size_t reuses;
    /* How many pages before it, in a row, had few reuses. */
    size_t vain_fetches;
} Page;

/* How many of the page's records come before `key`. */
static inline size_t page_position(const Page *page, Bytes key) {
    size_t low = 0;
    size_t high = page->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(page->records[middle].key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* What one snapshot showed. See recent.c. */
typedef struct {
    Page page;
    gint64 asked_at;
    uint64_t time;
    Gate gate;
    Arena memory;
    /* When this process last tried to commit a change to what belongs here. */
    gint64 changed_at;
} CachedRead;

typedef struct {
    /* A row's slot follows from the hash of its key. */
    CachedRead rows[RECENT_ROWS];
    CachedRead ahead;
    Key last_key;
    /*
     * `ascents` counts consecutive cache misses on ascending keys. `doubt` is how many such misses
     * beyond the usual number are needed before reading ahead.
     */
    unsigned ascents;
    unsigned doubt;
    unsigned hits; /* hits in `ahead` since the last read-ahead */
} Recent;

typedef enum {
    RECENT_HIT,
    RECENT_MISS,
    RECENT_MISS_IN_WALK, /* a miss among ascending keys, so reading ahead should pay */
} RecentAnswer;

typedef struct ChunkMap ChunkMap;
typedef struct Peers Peers;

typedef struct {
    Engine base;
    Links links;
    bool read_only;
    bool is_mount;
    /* Names this process to the others. It is random and above 0. */
    int64_t mount;
    GThread *heartbeat;
    GThread *surveyor;
    Peers *peers;

    /*
     * The lock guards all below. `changed` wakes threads that wait for writers, and `stop` wakes
     * threads in cluster_rest.
     */
    GMutex lock;
    GCond changed;
    GCond stop;
    bool is_stopping;
    GQueue open_txns; /* oldest first */
    uint64_t last_ticket;
    uint64_t next_serial;
    uint64_t end_serial;
    int admitted;
    int bulks; /* bulk transactions of the whole store that are running or waiting */
    Gate gate; /* as last seen */
    int64_t catalog_version;
    /* The tokens that threads of this process are using. Its holds with any other are abandoned. */
    GHashTable *tokens;
    /* New positions of this process are above `last_position`. See horizon.c. */
    uint64_t last_position;
    _Atomic uint64_t horizon;
    ChunkMap *chunks;
    CatalogCache catalog;
    Recent recent;
    EngineStats stats;
} Cluster;

static inline Cluster *cluster_of(Engine *engine) {
    return (Cluster *)engine;
}

/* A random number above 0. It comes from the kernel, so that processes that were forked differ too.
 */
static inline int64_t random_name(void) {
    uint64_t bits = 0;
    ssize_t count = 0;
    while (count != sizeof bits) {
        count = getrandom(&bits, sizeof bits, 0);
    }
    return (int64_t)(bits >> 1 | 1);
}

typedef struct {
    EngineTxn base;
    Cluster *cluster;
    GList place; /* in open_txns */
    uint64_t ticket;
    bool is_writer;
    EngineRun *run;  /* NULL in a snapshot */
    bool is_bulk;    /* and of the whole store */
    bool is_alone;   /* it has holds, or is about to */
    bool is_scoped;  /* and they leave other tables free */
    bool may_hold;   /* the gate may list holds with its token */
    bool must_rerun; /* the error is set only to stop the body */
    int64_t token;
    int64_t load_stamp;
    /* The gate as the snapshot shows it, or as it was when this transaction last took a hold. */
    Gate gate;

    /*
     * The snapshot must hold the last commit of every shard. Its cluster time is
     * `base.commit_number`, which is 0 until the first read.
     */
    bool needs_fresh_snapshot;
    /* The snapshot is known to be current only for the keys of its first read. */
    bool is_partly_fresh;
    /* The snapshot is partly fresh, and the transaction has since read other keys. */
    bool may_be_stale;
    ReadMemory memory;
    GHashTable *known; /* of Record, by key */
    GPtrArray *pages;
    GPtrArray *expected; /* of Record: to be fetched with the next lookup that needs a request */

    Arena written;
    GTree *writes;    /* of Record, by key */
    bool is_isolated; /* it must commit alone */
    /* Of Record, by key, with no values: what the last batch looked up and did not write. */
    GHashTable *earlier;
    /* How many batches the transaction has staged. Staging a batch frees all that it had read. */
    uint32_t batches;
    /* The stamp of the transaction's commit, if it committed without holds. */
    int64_t stamp;
    /* The position that the transaction has reserved, or 0. The cluster's lock guards it. */
    uint64_t position;
    bool is_late; /* the horizon may pass that position */
} ClusterTxn;

static inline ClusterTxn *txn_of(EngineTxn *txn) {
    return (ClusterTxn *)txn;
}

/*
 * Stops a transaction with a scope that has met another's work, so that it runs again. It first
 * waits for the hold with that stamp, unless that is 0.
 */
static inline void txn_collide(ClusterTxn *txn, int64_t stamp) {
    if (!error_is_set(txn->base.error)) {
        txn->must_rerun = true;
        txn->run->awaited_stamp = stamp;
        txn->run->collisions += stamp == 0;
        error_set_quiet(txn->base.error, EAGAIN);
    }
}

/* Each file calls only those listed before it. */

/* watcher.c. Waits nest, and only the outermost is reported. */
void watcher_set(RemoteWatcher *new_watcher);
void remote_wait_begin(void);
void remote_wait_end(void);

/* gate.c */
uint64_t cluster_catalog_epoch(Engine *engine);
void gate_decode(const bson_t *document, Gate *gate);
const Hold *gate_find_token(const Gate *gate, int64_t token);
bool gate_has_stamp(const Gate *gate, int64_t stamp);
bool gate_read(Cluster *cluster, Gate *gate, Error *error);
/* Sets the error for a store without a gate, and returns false. */
bool gate_is_gone(Error *error);
/* The gate's last seen state decides whether writers are admitted. */
void gate_note(Cluster *cluster, const Gate *gate);
void gate_recall(Cluster *cluster, Gate *gate);
/* Takes the token's holds out of `gate`, and notes the result. */
void gate_note_release(Cluster *cluster, Gate *gate, int64_t token);
/* These return statements, which match only if the gate still has the epoch or the token. */
bson_t *gate_check_epoch(int64_t epoch);
bson_t *gate_check_token(int64_t token);
bson_t *gate_release(int64_t token);
/* Adds holds for this mount, and updates `gate`. Returns false if `gate` is out of date. */
bool gate_add_holds(Cluster *cluster, Gate *gate, const EngineScope *tables, int64_t token,
                    Error *error);
/* Gives the token's holds to another. Returns false if there are none. */
bool gate_pass_on(Cluster *cluster, int64_t token, int64_t new_holder, int64_t new_token,
                  Error *error);
bool gate_upgrade(Cluster *cluster, Error *error);

/* placement.c */
bool placement_shard_collection(Cluster *cluster, Error *error);
void placement_refresh(Cluster *cluster, bool assigns_slots);
/* A slot on the same shard as the key, as far as is known. */
uint64_t placement_slot(Cluster *cluster, Bytes key);
/* Like placement_slot, but false unless the key is on another shard than the gate. */
bool placement_far_slot(Cluster *cluster, Bytes key, uint64_t *slot);
/* Whether placement_far_slot can return this slot with true. */
bool placement_is_far_slot(Cluster *cluster, uint64_t slot);
void placement_free(Cluster *cluster);
bool placement_split(Cluster *cluster, const Bytes *keys, size_t count, Error *error);
bool cluster_shards(Engine *engine, const KeyRange *range, ShardVisitor *visit, void *context,
                    Error *error);

/* ids.c */
void ids_stock_up(Cluster *cluster, Error *error);
uint64_t cluster_new_id(Engine *engine, Bytes near);
uint64_t cluster_skip_ids(Engine *engine, uint64_t floor, Error *error);

/* fence.c. Sends the updates together with the fence on the shard of `near`. */
void fence_pass(Exchange *exchange, const ClusterTxn *txn, Bytes near, List *updates);
const char *id_of_beacon(DocumentId *id, uint64_t slot);
/* Adds the beacons that are missing. A failure only makes reads slower. */
void beacons_add(Cluster *cluster);
bool fences_raise(Cluster *cluster, int64_t epoch, Error *error);
bool fences_remove(Cluster *cluster, int64_t mount, Error *error);

/* horizon.c */
uint64_t cluster_reserve_position(EngineTxn *base, uint64_t least);
uint64_t cluster_position_horizon(Engine *engine);
bool cluster_commits_late(const EngineTxn *base);
/* Returns a position such that this process will make no further commit at or below it. */
uint64_t horizon_promise(Cluster *cluster);
/*
 * Raises the horizon to the lowest promise of all processes, and this process's next position above
 * the highest.
 */
void horizon_adopt(Cluster *cluster, uint64_t lowest, uint64_t highest);

/* peers.c. Sleeps, and returns false if the engine is closing. */
bool cluster_rest(Cluster *cluster, int milliseconds);
bool peers_join(Cluster *cluster, Error *error);
void peers_leave(Cluster *cluster);
/* Refuses, with EBUSY, while a process that knows only format 1 has the store open. */
bool peers_check_current(Cluster *cluster, Error *error);
bool cluster_leads(Engine *engine);
void cluster_pin(Engine *engine, uint64_t id, bool pinned);
bool cluster_may_reclaim(Engine *engine, uint64_t id, int64_t age_ms);

/* catalog_cache.c */
bool catalog_cache_has(Cluster *cluster, Bytes key);
/* Whether the cache is of this epoch without holds, and was begun no later than the transaction's
 * snapshot. */
bool catalog_cache_is_of(const ClusterTxn *txn, int64_t epoch);
/*
 * These two need the transaction's `gate` to be set. Adding NULL only moves the cache on to the
 * transaction's version.
 */
bool catalog_cache_find(ClusterTxn *txn, Bytes key, Record *record);
void catalog_cache_add(const ClusterTxn *txn, const Record *record);

/* recent.c. On a hit, the transaction takes over the cached snapshot. */
RecentAnswer recent_reuse(ClusterTxn *txn, Bytes key);
void recent_keep(const ClusterTxn *txn, const Record *record, gint64 asked_at);
void recent_keep_page(const ClusterTxn *txn, const Page *page, gint64 asked_at);
/* Call after any attempt to commit. `began` is when the attempt started. */
void recent_follow_commit(const ClusterTxn *txn, gint64 began, bool is_committed);
void recent_free(Recent *recent);

/* read.c */
GHashTable *record_set_new(void);
void cluster_fix_snapshot(EngineTxn *base);
void cluster_expect(EngineTxn *base, Bytes key);
void cluster_assume_absent(EngineTxn *base, Bytes key);
bool cluster_reuse(EngineTxn *base, Bytes key);
void cluster_get_many(EngineTxn *base, EngineLookup *lookups, size_t count);
void reads_start(ClusterTxn *txn);
void reads_forget(ClusterTxn *txn);
/* What the transaction has learnt of a key, from all its reads. False if nothing. */
bool reads_recall(const ClusterTxn *txn, Bytes key, Record *record);
/*
 * What a transaction with a scope has looked up of a key that it now writes, or NULL. Writers
 * outside its tables may have changed that, so its write is conditional.
 */
const Record *reads_guard(const ClusterTxn *txn, Bytes key);
/* Frees what the transaction has read, as it stages a batch. Call it before the writes are freed.
 */
void reads_begin_batch(ClusterTxn *txn);
/* After a new hold: forgets the pages, and returns whether the catalog is still as it was read. */
bool reads_renew(ClusterTxn *txn);
/* If a record that was absent exists by now, an upsert with this filter fails as a duplicate. */
bson_t *filter_unchanged(const char *id, const Record *seen);
/* The latest page that starts under `prefix`, or NULL. */
Page *page_under(const ClusterTxn *txn, Bytes prefix);
/* A recent page with the first keys of `range`, which has both bounds, or NULL. */
Page *page_recall(const ClusterTxn *txn, const KeyRange *range);
/* Like page_recall, but it fetches the page if need be. NULL on failure. */
Page *page_at(ClusterTxn *txn, const KeyRange *range, int32_t limit);

/* scan.c */
EngineScan *cluster_scan(EngineTxn *base, const KeyRange *range);
bool cluster_next(EngineScan *base, Bytes *key, Bytes *value);
void cluster_scan_close(EngineScan *base);

/* stage.c. Sends the buffered writes as one batch of a load. */
ExchangeState stage_writes(ClusterTxn *txn);
bool load_undo(Cluster *cluster, int64_t stamp, Error *error);
/* Drops the old values of the loads that had committed when the gate was like this. */
void loads_tidy(Cluster *cluster, const Gate *gate);

/* holds.c */
bool scope_has(const EngineScope *scope, uint64_t table);
const Hold *holds_find_obstacle(const Gate *gate, const Need *need);
int64_t holds_new_token(Cluster *cluster);
void holds_drop_token(Cluster *cluster, int64_t token);
void holds_undo_abandoned(Cluster *cluster);
/*
 * Reads the gate until no hold is in the way, and undoes those that are abandoned. Returns the
 * stamp of one that is still in the way after `patience_ms`. Otherwise, and on failure, returns 0.
 */
int64_t holds_await(Cluster *cluster, const Need *need, int patience_ms, Gate *gate, Error *error);
/* Waits likewise, and then stops all other writers of the tables. */
int64_t holds_take(ClusterTxn *txn, const EngineScope *tables, int patience_ms);
bool holds_include(const ClusterTxn *txn, uint64_t table);
/* Returns whether a holder's exchange committed. If it was refused, this sets the error. */
bool holds_judge_exchange(ClusterTxn *txn, ExchangeState state);
/* Undoes what was staged, and ends the holds. */
void holds_give_up(ClusterTxn *txn);

/* commit.c */
CommitOutcome commit_shared(ClusterTxn *txn);
/* Ends the transaction's holds too. */
bool commit_alone(ClusterTxn *txn);

/* txn.c */
bool cluster_admit(Engine *engine, size_t growth, int patience_ms, Error *error);
bool cluster_admit_beside(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                          Error *error);
void cluster_dismiss(Engine *engine);
void cluster_watch_thread(RemoteWatcher *watcher);
void cluster_barrier(Engine *engine);
EngineTxn *cluster_snapshot(Engine *engine, Error *error);
EngineTxn *cluster_begin(Engine *engine, EngineRun *run, Error *error);
void cluster_write(EngineTxn *base, Bytes key, const Bytes *value);
void cluster_write_hint(EngineTxn *base, Bytes key, Bytes value);
void cluster_enter(EngineTxn *base, uint64_t table);
void cluster_isolate(EngineTxn *base);
CommitOutcome cluster_recover(EngineTxn *base, EngineRun *run);
CommitOutcome cluster_commit(EngineTxn *base, EngineRun *run);
void cluster_end(EngineTxn *base);
