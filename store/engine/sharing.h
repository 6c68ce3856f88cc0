/*
 * The part of the engine interface for stores that many processes open at once, over a network. On
 * any other engine each call does what suits a sole owner, so callers need not ask which kind they
 * have.
 *
 * Beside other processes, a small transaction conflicts with any change to a key that it looked up
 * or wrote, and to the catalog. Keys that it only scanned come from a snapshot and cause no
 * conflict. Bulk transactions, and those that write the catalog, are serialised with all others
 * that enter one of their tables.
 */
#pragma once

#include "store/engine/engine.h"

enum {
    /* How often to look for background work that another process has left. */
    SHARED_POLL_MS = 1000,
    /* The greatest age of a snapshot that engine_reuse accepts. */
    SHARED_LAG_MS = 100,
};

/*
 * Whether this process should do the background work now. Briefly, two processes may both get true.
 */
bool engine_leads(Engine *engine);

/*
 * Is told when a thread begins and ends waiting for the network or for other processes. The calls
 * alternate. A write is one such wait, from before its body to its end.
 */
typedef struct RemoteWatcher RemoteWatcher;
struct RemoteWatcher {
    void (*begin_wait)(RemoteWatcher *watcher);
    void (*end_wait)(RemoteWatcher *watcher);
};

/* Sets the calling thread's watcher, or clears it with NULL. No write may be under way in it. */
void engine_watch_thread(Engine *engine, RemoteWatcher *watcher);

/*
 * engine_new_id gives 0 if this process has used up its share of ids and cannot get more. This call
 * then sets the error too.
 */
uint64_t engine_take_id(Engine *engine, Bytes near, Error *error);

/* A number that changes within a second after any process has changed the catalog. */
uint64_t engine_catalog_epoch(Engine *engine);

/* Says that the key will be looked up soon, so that it can come with the next read. */
void engine_expect(EngineTxn *txn, Bytes key);

/*
 * Saves a round trip where a slightly old answer will do. Called before the first read, it lets the
 * transaction reuse a recent snapshot that has read this key and holds all of this process's
 * changes to it. Returns whether it found one. A writer's commit still conflicts with any later
 * change, but nothing checks a writer that fails or writes nothing.
 */
bool engine_reuse(EngineTxn *txn, Bytes key);

/*
 * Serialises a small transaction with all others in its tables. Use it when the transaction relies
 * on a scan having found no other keys.
 */
void engine_isolate(EngineTxn *txn);

/*
 * Replaces the value of a key that many write and nothing depends on, such as a modification time.
 * It causes no conflict. It may be written just after the commit, or lost if the process dies then.
 * Call engine_expect before reading such a key, or its value may come from the catalog's cache.
 */
void engine_put_hint(EngineTxn *txn, Bytes key, Bytes value);

/* Tells other processes that the records of an id are in use, or no longer are. */
void engine_pin(Engine *engine, uint64_t id, bool pinned);

/* Whether no other process can be using an id that has been garbage for `age_ms`. */
bool engine_may_reclaim(Engine *engine, uint64_t id, int64_t age_ms);

/* Cuts the key space at the keys, which ascend, and spreads the pieces between them over shards. */
bool engine_split(Engine *engine, const Bytes *keys, size_t count, Error *error);

/* Is given where each piece of a range starts, in order. Never called if there are no shards. */
typedef void ShardVisitor(Bytes start, const char *shard, void *context);

bool engine_shards(Engine *engine, const KeyRange *range, ShardVisitor *visit, void *context,
                   Error *error);

/*
 * Spares the lookup of a key that is about to be written. The commit conflicts if the key exists.
 */
void engine_assume_absent(EngineTxn *txn, Bytes key);

/*
 * Returns a position of at least `least` for the transaction's commit. Until the transaction ends,
 * engine_position_horizon stays below that position in every process, unless it commits late.
 */
uint64_t engine_reserve_position(EngineTxn *txn, uint64_t least);

/*
 * Whether the horizon may pass the transaction's position. It then has its one table to itself, and
 * must take a position above all that its journal holds.
 */
bool engine_commits_late(const EngineTxn *txn);

/*
 * Returns a position up to which all commits are complete: a snapshot that begins after this call
 * sees them all. It lags the clock by about half a second. For a sole owner it is 2^53.
 */
uint64_t engine_position_horizon(Engine *engine);
