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
};

/* The gate says whether one mount is keeping all other writers out. See gate.c. */
typedef struct {
    int64_t epoch;
    /* The mount that holds the gate, or GATE_OPEN or GATE_ABANDONED. */
    int64_t holder;
    /* The stamp of documents that are staged and not committed, or 0. */
    int64_t loading;
} Gate;

enum {
    GATE_OPEN = 0,
    GATE_ABANDONED = -1,
};

typedef enum {
    GATE_AVAILABLE,
    GATE_STILL_HELD,
    GATE_UNREADABLE, /* the error is set */
} GateWait;

static inline bool gate_needs_undoing(Gate gate) {
    return gate.holder == GATE_ABANDONED && gate.loading != 0;
}

typedef struct {
    /* An epoch in which the gate was open, and the time of the first snapshot that saw that. */
    int64_t epoch;
    uint64_t time;
    GHashTable *records;
    Arena memory;
} CatalogCache;

/* What the cluster holds for a key, or what a transaction has written to it. */
typedef struct {
    Bytes key;
    Bytes value;
    int64_t stamp; /* names the commit that wrote the record */
    bool exists;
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

    GMutex id_lock;
    uint64_t next_serial; /* guarded by id_lock */
    uint64_t end_serial;  /* guarded by id_lock */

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
    int admitted;
    int bulks;          /* bulk transactions that are running or waiting */
    bool is_alone;      /* a thread holds the gate, or is asking for it */
    bool is_barred;     /* when last read, the gate was another mount's, or needed undoing */
    bool is_warned;     /* another mount has announced a bulk transaction */
    bool is_loading;    /* this mount has announced a bulk transaction */
    int64_t open_epoch; /* the last epoch in which the gate was seen open */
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
    bool is_bulk;
    bool is_alone;     /* it holds the gate, or is about to */
    bool gives_notice; /* it warns other mounts first */
    bool holds_gate;
    /* The gate as the snapshot shows it, or as this transaction took it. */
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
    /* How many batches the transaction has staged. Staging a batch frees all that it had read. */
    uint32_t batches;
    /* The stamp of the transaction's commit, if it committed without taking the gate. */
    int64_t stamp;
    /* The position that the transaction has reserved, or 0. The cluster's lock guards it. */
    uint64_t position;
} ClusterTxn;

static inline ClusterTxn *txn_of(EngineTxn *txn) {
    return (ClusterTxn *)txn;
}

/* Each file calls only those listed before it. */

/* watcher.c. Waits nest, and only the outermost is reported. */
void cluster_watch_thread(RemoteWatcher *new_watcher);
void remote_wait_begin(void);
void remote_wait_end(void);

/* gate.c */
uint64_t cluster_catalog_epoch(Engine *engine);
Gate gate_decode(const bson_t *document);
/* Sets the error for a store without a gate, and returns false. */
bool gate_is_gone(Error *error);
/* Records the gate's last seen state, which decides whether writers are admitted. */
void gate_note(Cluster *cluster, Gate gate);
/* Reads the gate until no other mount holds it, for up to `patience_ms`. */
GateWait gate_wait(Cluster *cluster, Gate *gate, int patience_ms, Error *error);
/*
 * The next three change the gate only if it still matches `gate`. gate_swap_holder takes the gate
 * for this mount, in a new epoch.
 */
bool gate_swap_holder(Cluster *cluster, Gate *gate, Error *error);
/* Marks the gate as abandoned, so that the next writer undoes the holder's work. */
void gate_abandon(Cluster *cluster, Gate gate, Error *error);
/* Returns a statement that sets the gate's `holder` and `loading`, for use in a transaction. */
bson_t *gate_change(Gate gate, int64_t holder, int64_t loading);
/* Commits statements that include a gate_change. Fails if the gate has been taken away. */
bool gate_transact(ClusterTxn *txn, ExchangeBody *body, void *context);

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
/*
 * Asks the other mounts to stop admitting writers, so that a load interrupts none of their writes.
 */
void peers_announce_load(Cluster *cluster, Error *error);
bool cluster_leads(Engine *engine);
void cluster_pin(Engine *engine, uint64_t id, bool pinned);
bool cluster_may_reclaim(Engine *engine, uint64_t id, int64_t age_ms);

/* catalog_cache.c */
bool catalog_cache_has(Cluster *cluster, Bytes key);
/* Whether the cache is of this epoch, and was begun no later than the transaction's snapshot. */
bool catalog_cache_is_of(const ClusterTxn *txn, int64_t epoch);
/*
 * These two need the transaction's `gate` to be set. Adding NULL only moves the cache on to the
 * transaction's epoch.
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
bool cluster_may_be_stale(const EngineTxn *base);
void cluster_get_many(EngineTxn *base, EngineLookup *lookups, size_t count);
void reads_start(ClusterTxn *txn);
void reads_forget(ClusterTxn *txn);
/* What the transaction has learnt of a key, from all its reads. False if nothing. */
bool reads_recall(const ClusterTxn *txn, Bytes key, Record *record);
/* A page with the first keys of `range`, which has both bounds. NULL on failure. */
const Page *page_at(ClusterTxn *txn, const KeyRange *range, int32_t limit);

/* scan.c */
EngineScan *cluster_scan(EngineTxn *base, const KeyRange *range);
bool cluster_next(EngineScan *base, Bytes *key, Bytes *value);
void cluster_scan_close(EngineScan *base);

/* stage.c. Sends the buffered writes as one batch of a load. The last batch commits the load. */
bool stage_writes(ClusterTxn *txn, bool commits);
/*
 * Undoes the load with the stamp `undone`. For other loads with stamps up to `last`, drops the old
 * values that they kept.
 */
bool undo_log_clear(Cluster *cluster, int64_t undone, int64_t last, Error *error);

/* commit.c */
CommitOutcome commit_shared(ClusterTxn *txn);
/*
 * These two are for the holder of the gate, and release the gate. commit_give_up undoes what was
 * staged.
 */
bool commit_alone(ClusterTxn *txn);
void commit_give_up(ClusterTxn *txn);

/* txn.c */
bool cluster_admit(Engine *engine, size_t growth, int patience_ms, Error *error);
void cluster_dismiss(Engine *engine);
void cluster_barrier(Engine *engine);
EngineTxn *cluster_snapshot(Engine *engine, Error *error);
EngineTxn *cluster_begin(Engine *engine, EngineRun *run, Error *error);
void cluster_write(EngineTxn *base, Bytes key, const Bytes *value);
void cluster_write_hint(EngineTxn *base, Bytes key, Bytes value);
void cluster_isolate(EngineTxn *base);
CommitOutcome cluster_commit(EngineTxn *base, EngineRun *run);
void cluster_end(EngineTxn *base);
