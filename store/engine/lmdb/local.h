/* The state of the local engine. Private to store/engine/lmdb; others use lmdb_engine.h. */
#pragma once

#include "store/engine/driver.h"
#include "store/engine/lmdb/directory.h"
#include "store/engine/lmdb/footprint.h"
#include "store/engine/lmdb/log.h"
#include "store/engine/lmdb/stamp.h"
#include "store/engine/lmdb/tree.h"

/* Microseconds of g_get_monotonic_time. */
typedef gint64 Moment;
#define MOMENT_NEVER G_MAXINT64

/* The commits between two flushes, in memory and in one log file. */
typedef struct {
    Memtable *table;   /* NULL where there is no such generation */
    MemtableSize size; /* as of the last transaction's end */
    uint64_t number;
    uint64_t log_bytes;
    uint64_t last_commit; /* in the active generation, this is the store's newest commit */
} Generation;

/* A background thread. */
typedef struct {
    pthread_t thread;
    pthread_cond_t wake;
    bool is_running;
    bool is_idle; /* waits with no timer, so new work must wake it */
} Worker;

typedef struct {
    Worker worker;
    Moment last_write;
    bool is_wanted;      /* someone waits for a flush, or room is short */
    bool wants_rotation; /* the open writer freezes the generation when it ends */
    bool has_backlog;    /* the active generation grew while a bulk transaction held the tree */
    bool is_busy;
    uint64_t attempts;
    Error failure; /* of the last attempt */
} Flusher;

typedef struct {
    Worker worker;
    pthread_cond_t done;
    bool is_busy;
    _Atomic uint64_t synced_commit; /* a committing writer reads it without the mutex */
    /*
     * After a failed sync the kernel may drop unwritten pages. So only a flush can make the
     * generations before this one durable.
     */
    uint64_t first_trusted_generation;
} Syncer;

typedef struct {
    unsigned admitted;
    unsigned admitted_beside; /* those of them that a bulk transaction with a scope may bar */
    uint64_t promised_bytes;  /* the total growth of the admitted writers */
    unsigned bulks;           /* bulk transactions without a scope that are waiting or running */
    unsigned held_by_bulks;   /* writers whose admission waits for a bulk transaction */
    DiskSpace disk;
    Moment disk_measured;
    TreeSize tree;
    uint64_t ballast_bytes;
    bool is_ballast_lent;
    File ballast; /* only the thread that is writing to the tree uses it */
} Room;

/* The bulk transaction with a scope, if there is one. */
typedef struct {
    bool is_reserved; /* it is waiting or running */
    /* The two are set and cleared only in the writers' turn. */
    Footprint *of_bulk;
    Footprint *of_others;
} Scope;

typedef struct {
    atomic_bool is_running;
    unsigned old_trees;  /* replaced, and not closed yet */
    unsigned held_trees; /* those of them that transactions may still read */
} Compacting;

typedef struct {
    Engine base;
    bool read_only;
    size_t flush_bytes;
    Directory directory;
    Tree *tree; /* a compaction replaces it, under the mutex and in the tree's turn */
    Log log;
    Stamp stamp;
    _Atomic uint64_t next_id;

    /* These belong to the writer whose turn it is. */
    GString *record;
    GPtrArray *written_nodes;

    /* Guards all below. It is never held across a write or a sync. */
    pthread_mutex_t mutex;
    /*
     * Broadcast on any change that an admission, bulk transaction, barrier or flush may wait for.
     */
    pthread_cond_t changed;
    Generation active;
    Generation frozen; /* on its way to the tree */
    uint64_t tree_version;
    uint64_t bulk_version;   /* what tree_version will be if the running bulk commits, or 0 */
    uint64_t bulk_commits;   /* since the store was opened; the log gives them no numbers */
    GPtrArray *idle_readers; /* each reads the tree at `tree_version` */
    GQueue open_txns;        /* oldest first */
    uint64_t txns_begun;
    unsigned barriers;
    bool is_turn_taken;
    GQueue turn_waiters;
    uint64_t tree_turns_asked;
    uint64_t tree_turns_ended;
    Scope scope;
    bool is_writing; /* an ENGINE_WRITE transaction is open on `active` */
    bool is_closing;
    Flusher flusher;
    Syncer syncer;
    Room room;
    Compacting compacting;
    EngineStats stats;
} Local;

typedef enum {
    TXN_SNAPSHOT,
    TXN_WRITE,
    TXN_BULK,
    TXN_STEPWISE,
} TxnKind;

typedef struct {
    uint64_t put_bytes;     /* of keys and values */
    uint64_t deleted_bytes; /* of keys */
} WriteTally;

/* The in-memory tables that a transaction sees on top of the tree, newest first. */
enum {
    LAYER_ACTIVE,
    LAYER_FROZEN,
    LAYER_COUNT
};

typedef struct {
    EngineTxn base;
    TxnKind kind;
    Memtable *layers[LAYER_COUNT]; /* NULL where there is nothing to see */
    uint64_t visible_commit;
    TreeTxn *tree;
    bool has_changes; /* it has writes that are not committed yet */
    uint64_t ticket;  /* its place in the order in which transactions began */
    GList link;

    WriteTally tally;
    uint64_t room_at_start; /* of a bulk or stepwise transaction, with the ballast */

    bool must_claim; /* it is a bulk transaction with a scope, or writes beside one */
    KeyGroup last_claims[SPACE_COUNT];
    bool has_overlap;
    KeyGroup overlap; /* the group that the other side had claimed first */
} LocalTxn;

static inline Local *local_of(Engine *engine) {
    return (Local *)engine;
}

static inline void local_lock(Local *local) {
    pthread_mutex_lock(&local->mutex);
}

static inline void local_unlock(Local *local) {
    pthread_mutex_unlock(&local->mutex);
}

/*
 * Each file below calls only the files listed before it. A function that takes a Local needs its
 * mutex, unless it says otherwise, and may release the mutex while it waits or uses the disk.
 */

/* waiting.c */
void condition_init(pthread_cond_t *condition);
/* Returns when it is woken, or at the deadline. */
void local_wait(Local *local, pthread_cond_t *condition, Moment deadline);
void local_await_change(Local *local);
void local_announce_change(Local *local);
/* Writers take turns, and none starves. */
void turn_take(Local *local);
void turn_pass(Local *local);
/* Those who write to the tree take turns too, in order of arrival. */
void tree_turn_take(Local *local);
void tree_turn_pass(Local *local);
/* Waits until every transaction that has begun has ended, or until the deadline. */
void local_await_older_txns(Local *local, Moment deadline);
void worker_idle(Worker *worker, Local *local);
void worker_wake_if_idle(Worker *worker);
/* These two are called without the mutex. */
bool worker_start(Worker *worker, void *(*run)(void *), Local *local, Error *error);
void worker_stop(Worker *worker, Local *local);

/* readers.c */
TreeTxn *reader_take(Local *local, Error *error);
void reader_return(Local *local, TreeTxn *reader);
/* Makes later transactions read this version of the tree, or a newer one. */
void readers_use_version(Local *local, uint64_t version);

/* replay.c: fills the generations from the log, before any thread starts. */
bool replay_log(Local *local, const Checkpoint *checkpoint, Error *error);

/* room.c. `active` is the size that the active generation has, or would have. */
bool room_open(Local *local, Error *error); /* without the mutex */
void room_measure_disk(Local *local);
void room_note_tree(Local *local);
uint64_t room_available(Local *local);
uint64_t room_usable_bytes(const Local *local);
/* What is left for new data, after the coming flush and the ballast. */
uint64_t room_spare_bytes(const Local *local, MemtableSize active);
bool room_fits_with_ballast(const Local *local, MemtableSize active);
bool room_fits_large_values(const Local *local, MemtableSize active);
bool room_is_tight(const Local *local);
/* Whether a flush in the smallest steps fits, if the files grow by `growth` bytes. */
bool room_fits_steps(const Local *local, uint64_t growth);
/* How many keys of the frozen generation are sure to fit in a step, or UINT64_MAX for all. */
uint64_t room_keys_per_step(const Local *local);
/*
 * The rest is for the thread that writes to the tree. room_recycle_pages makes freed pages
 * reusable, if the disk is full or a bulk transaction would otherwise grow the file by as much.
 */
void room_recycle_pages(Local *local, bool is_bulk);
/* Empties the ballast file. Returns whether that freed any space. */
bool room_drop_ballast(Local *local);
void room_restore_ballast(Local *local);

/* flush.c, for the thread that has the tree's turn */
bool flush_write_frozen(Local *local, Error *error);

/* flusher.c */
void *flusher_run(void *context);
void flusher_request(Local *local);
void flusher_note_write(Local *local);
bool flusher_has_work(const Local *local);
/* The size of the active generation at which admissions wait for a flush. */
uint64_t flusher_memory_limit(const Local *local);
/* Waits until the tree holds every commit so far. */
bool flusher_drain(Local *local, Error *error);

/* syncer.c */
void *syncer_run(void *context);
bool local_sync(Engine *engine, Error *error);

/* admission.c. All are called without the mutex. */
void admission_reserve_logs(Local *local);
bool local_admit(Engine *engine, size_t growth, int patience_ms, Error *error);
void local_dismiss(Engine *engine);
bool local_admit_beside(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                        Error *error);
void local_dismiss_beside(Engine *engine);
/* These set EAGAIN and ENOSPC, and return false. */
bool admission_refuse_as_full(const Local *local, Error *error);
bool admission_refuse_as_busy(Error *error);
bool admission_check_writable(const Local *local, Error *error);
/* Whether this thread was last admitted with a growth of 0. */
bool admission_only_removes(void);
/* For the open writer: fails with ENOSPC unless all that it wrote is sure to fit in a flush. */
bool admission_check_commit(Local *local, Error *error);

/* scope.c. Only the first two need the mutex. */
void scope_open(Local *local, const EngineRun *run);
void scope_close(Local *local);
/* Fails the transaction, and sets its `has_overlap`, if the other side has the group. */
void scope_claim(LocalTxn *txn, KeyGroup group);
void local_enter(EngineTxn *base, uint64_t table);
CommitOutcome scope_give_way(const LocalTxn *txn, EngineRun *run);

/* bulk.c */
/* Keeps out the writers that must wait, flushes, and takes the tree's turn, until bulk_leave. */
bool bulk_enter(Local *local, EngineRun *run, Error *error);
void bulk_leave(Local *local);
TreeTxn *bulk_begin(Local *local, const EngineRun *run, Error *error);
CommitOutcome bulk_commit(Local *local, const LocalTxn *txn, EngineRun *run); /* no mutex */

/* stepwise.c. All are called without the mutex. */
/* Whether the log could hold what the transaction has put so far. */
bool stepwise_may_fit(const LocalTxn *txn);
void stepwise_write(LocalTxn *txn, Bytes key, const Bytes *value);
bool stepwise_commit(Local *local, const LocalTxn *txn);

/* txn.c */
EngineTxn *local_snapshot(Engine *engine, Error *error);
EngineTxn *local_begin(Engine *engine, EngineRun *run, Error *error);
CommitOutcome local_commit(EngineTxn *base, EngineRun *run);
CommitOutcome local_recover(EngineTxn *base, EngineRun *run);
void local_end(EngineTxn *base);
void local_write(EngineTxn *base, Bytes key, const Bytes *value);
void local_write_unclaimed(EngineTxn *base, Bytes key, const Bytes *value);
void local_barrier(Engine *engine);

/* read.c */
void local_get_many(EngineTxn *base, EngineLookup *lookups, size_t count);
EngineScan *local_scan(EngineTxn *base, const KeyRange *range);
bool local_next(EngineScan *base, Bytes *key, Bytes *value);
size_t local_skip(EngineScan *base, SkipTest *skips, void *context);
void local_scan_close(EngineScan *base);
void local_verify(EngineTxn *base, Cancellation *cancellation);

/* compaction.c */
bool local_compact(Engine *engine, Compaction *progress, Error *error); /* without the mutex */
void compaction_await_old_trees(Local *local);
