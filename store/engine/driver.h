/*
 * What an engine implements. Each of its objects starts with the matching struct below. Private to
 * store/engine.
 */
#pragma once

#include "store/engine/compaction.h"
#include "store/engine/sharing.h"

typedef enum {
    COMMIT_DONE,
    COMMIT_CONFLICT, /* nothing was written, and another try may succeed */
    COMMIT_FAILED,
} CommitOutcome;

/* The keys that belong to one thing, such as the rows of a table or the extents of a value. */
typedef struct {
    uint64_t id;
    uint8_t space;
    uint8_t queue;
} KeyGroup;

static inline bool groups_equal(KeyGroup left, KeyGroup right) {
    return left.id == right.id && left.space == right.space && left.queue == right.queue;
}

enum {
    MOST_CONTESTED = 3
};

/* The state that one call of engine_run keeps across its tries. The first two fields are given. */
typedef struct {
    EngineMode mode;
    /* NULL in a small transaction, and in a bulk one that keeps all writers out. */
    const EngineScope *scope;
    int conflicts;
    /* What each conflict of a bulk transaction with a scope was about. */
    KeyGroup contested[MOST_CONTESTED];
    /* The transaction is to be logged whole, and stored in steps, since the disk is short. */
    bool is_stepwise;
    /* The transaction must keep all other writers out. */
    bool must_run_alone;
    /* On a cluster, a small transaction must keep the other writers of its tables out. */
    bool needs_holds;
    /* On a cluster: the tables of the last try, and the stamp of a hold that stopped it, or 0. */
    EngineScope entered;
    int64_t awaited_stamp;
    /* How often a transaction with holds has conflicted with writers outside them. */
    int collisions;
    /* The transaction's snapshot must hold the last commit of every shard. */
    bool needs_fresh_snapshot;
    /* The transaction failed because a bulk transaction is in its way. */
    bool is_barred;
} EngineRun;

/* See sharing.h. */
typedef struct {
    /* Sets `commit_number`, if the first read has not. */
    void (*fix_snapshot)(EngineTxn *txn);
    void (*expect)(EngineTxn *txn, Bytes key);
    bool (*reuse)(EngineTxn *snapshot, Bytes key);
    void (*isolate)(EngineTxn *txn);
    void (*write_hint)(EngineTxn *txn, Bytes key, Bytes value);
    void (*assume_absent)(EngineTxn *txn, Bytes key);
    uint64_t (*reserve_position)(EngineTxn *txn, uint64_t least);
    bool (*commits_late)(const EngineTxn *txn);
    uint64_t (*position_horizon)(Engine *engine);
    bool (*leads)(Engine *engine);
    void (*watch_thread)(RemoteWatcher *watcher);
    uint64_t (*catalog_epoch)(Engine *engine);
    void (*pin)(Engine *engine, uint64_t id, bool pinned);
    bool (*may_reclaim)(Engine *engine, uint64_t id, int64_t age_ms);
    bool (*split)(Engine *engine, const Bytes *keys, size_t count, Error *error);
    bool (*shards)(Engine *engine, const KeyRange *range, ShardVisitor *visit, void *context,
                   Error *error);
} SharingDriver;

/* Reads and writes are not called once the transaction has failed. */
typedef struct {
    EngineCapabilities capabilities;

    /* NULL if other openers never wait for this one. */
    void (*announce_close)(Engine *engine);
    bool (*close)(Engine *engine, Error *error);
    bool (*admit)(Engine *engine, size_t growth, int patience_ms, Error *error);
    void (*dismiss)(Engine *engine);
    /* Both are NULL if every bulk transaction keeps all writers out. */
    bool (*admit_beside)(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                         Error *error);
    void (*dismiss_beside)(Engine *engine);
    bool (*sync)(Engine *engine, Error *error);
    void (*barrier)(Engine *engine);
    uint64_t (*new_id)(Engine *engine, Bytes near);
    uint64_t (*skip_ids)(Engine *engine, uint64_t floor, Error *error);
    void (*stats)(Engine *engine, EngineStats *stats);

    EngineTxn *(*snapshot)(Engine *engine, Error *error);
    EngineTxn *(*begin)(Engine *engine, EngineRun *run, Error *error);
    CommitOutcome (*commit)(EngineTxn *txn, EngineRun *run);
    /* Takes the place of `commit` if the body failed, and may clear the error. May be NULL. */
    CommitOutcome (*recover)(EngineTxn *txn, EngineRun *run);
    /* Frees any transaction, undoing what it has not committed. */
    void (*end)(EngineTxn *txn);

    void (*get_many)(EngineTxn *txn, EngineLookup *lookups, size_t count);
    /* A NULL value deletes. */
    void (*write)(EngineTxn *txn, Bytes key, const Bytes *value);
    /* Both are NULL if every bulk transaction keeps all writers out. */
    void (*enter)(EngineTxn *txn, uint64_t table);
    void (*put_either)(EngineTxn *txn, Bytes key, const Bytes *value);
    EngineScan *(*scan)(EngineTxn *txn, const KeyRange *range);
    bool (*next)(EngineScan *scan, Bytes *key, Bytes *value);
    /* NULL if the engine has nothing cheaper than `next`. */
    size_t (*skip)(EngineScan *scan, SkipTest *skips, void *context);
    void (*scan_close)(EngineScan *scan);
    /* NULL if the engine has no structure of its own to verify. */
    void (*verify)(EngineTxn *snapshot, Cancellation *cancellation);
    /* NULL if the engine manages its space by itself. */
    bool (*compact)(Engine *engine, Compaction *compaction, Error *error);
    /* NULL if one process owns the store. */
    const SharingDriver *sharing;
} EngineDriver;

struct Engine {
    const EngineDriver *driver;
};

struct EngineTxn {
    Engine *engine;
    Error *error;
    uint64_t commit_number;
};

struct EngineScan {
    EngineTxn *txn;
    bool reuses_key; /* see engine_scan_reuse_key */
#ifdef WIDEFS_SANITIZED
    void *lent_key;
#endif
};
