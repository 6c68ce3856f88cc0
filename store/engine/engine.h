/*
 * The storage engine's interface: ordered keys and values in transactions. Everything above it is
 * written once, whichever engine lies below.
 *
 * A transaction remembers its first failure in the Error it was given. After that, reads find
 * nothing, writes do nothing and it cannot commit, so callers check once, at the end.
 */
#pragma once

#include "store/base/cancellation.h"
#include "store/base/key.h"

#define ENGINE_UNFINISHED_COPY "the store is a copy that was interrupted; remove it and copy again"

typedef struct Engine Engine;
typedef struct EngineTxn EngineTxn;
typedef struct EngineScan EngineScan;

/* A key's first byte. At least one more byte follows it, and a scan stays within one space. */
typedef enum {
    SPACE_CATALOG,
    SPACE_QUEUES,
    SPACE_ROWS,
    SPACE_SIDE,
    SPACE_BLOBS,
    SPACE_INDEXES,
    SPACE_COUNT,
} Space;

typedef enum {
    /* Small; survives the death of the process at once, and a power cut within a second. */
    ENGINE_WRITE,
    /* Of any size, and durable when it returns. The writers in its scope wait. */
    ENGINE_BULK,
} EngineMode;

enum {
    SCOPE_MOST_TABLES = 4
};

/* The tables that a bulk transaction is known to use, if any. engine_enter adds others. */
typedef struct {
    uint64_t tables[SCOPE_MOST_TABLES];
    size_t count;
} EngineScope;

typedef struct {
    uint64_t commits;
    uint64_t commits_beside_bulk;
    uint64_t log_bytes;
    uint64_t log_syncs;
    uint64_t flushes;
    uint64_t memory_bytes; /* committed, and not flushed yet */
    uint64_t used_bytes;
    uint64_t available_bytes;
    /* The disk is so full that a large value may be admitted, and yet fail to commit. */
    bool is_tight;
} EngineStats;

/* How engines differ. Higher layers test these flags, and never which engine they have. */
typedef struct {
    /* Other processes write too, so data changes without this one being told. */
    bool has_other_writers;
    /* Each read is a round trip, so reads are worth batching, and the store can be out of reach. */
    bool reads_are_remote;
    /* Small transactions run one at a time, in order of arrival. A slow one holds up the rest. */
    bool queues_writers;
    /* Opening one more snapshot costs little, so the threads of a query can each have one. */
    bool has_cheap_snapshots;
} EngineCapabilities;

/* Runs again after a conflict, so it changes nothing but the transaction and its own results. */
typedef void EngineBody(EngineTxn *txn, void *context);

const EngineCapabilities *engine_capabilities(const Engine *engine);

/* Says that engine_close will follow, so that other openers wait for the store and do not fail. */
void engine_announce_close(Engine *engine);

/* No transaction may be open. Returns false if committed data could not be made durable. */
bool engine_close(Engine *engine, Error *error);

/* Commits what `body` did, unless `error` is set when it returns. */
bool engine_run(Engine *engine, EngineMode mode, EngineBody *body, void *context, Error *error);

typedef enum {
    ENGINE_COMMITTED,
    ENGINE_FAILED,
    /* A bulk transaction is in the way. Wait with engine_admit, and try again. */
    ENGINE_BARRED,
} EngineOutcome;

/*
 * Like engine_run, for a caller that can wait after ENGINE_BARRED. A bulk transaction with a
 * `scope` lets the writers of other tables go on. Without one, it keeps all writers out.
 */
EngineOutcome engine_try(Engine *engine, EngineMode mode, const EngineScope *scope,
                         EngineBody *body, void *context, Error *error);

/*
 * Says that the transaction depends on a table, before it reads or writes the table's records. A
 * bulk transaction and a small one that overlap in time cannot both enter a table or write a key.
 */
void engine_enter(EngineTxn *txn, uint64_t table);

/*
 * A read-only view of all commits so far, or NULL. It may also show later commits, up to its first
 * read. Keep it short: it pins disk space.
 */
EngineTxn *engine_snapshot(Engine *engine, Error *error);
void engine_release(EngineTxn *snapshot);

/*
 * Admits a writer: its ENGINE_WRITE transactions then need not wait, and have room for `growth`
 * bytes. A growth of 0 is for work that only removes, which is allowed on a full disk. Fails with
 * ENOSPC, or with EAGAIN if there is no answer within `patience_ms`. Call engine_dismiss when done,
 * and before an ENGINE_BULK transaction.
 */
bool engine_admit(Engine *engine, size_t growth, int patience_ms, Error *error);
void engine_dismiss(Engine *engine);

/*
 * The same, but it waits for a bulk transaction with a scope only if that has entered `table`,
 * which may be 0. Such a transaction may still bar the writer.
 */
bool engine_admit_beside(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                         Error *error);
void engine_dismiss_beside(Engine *engine);

/* Makes all commits so far survive a power cut. */
bool engine_sync(Engine *engine, Error *error);

/* Waits until every transaction and snapshot that began before the call has ended. */
void engine_barrier(Engine *engine);

/* The low bits of an id are a serial number, which is unique by itself. */
#define ID_SERIAL_MASK ((UINT64_C(1) << 48) - 1)

/*
 * An id above 0 that no commit has used. `near` is the key of the row that the id's records belong
 * to, or empty. An engine with shards picks the id's high bits so that they lie on that row's
 * shard.
 */
uint64_t engine_new_id(Engine *engine, Bytes near);

/*
 * Keeps later serial numbers at `floor` or above, for records that come from another store. The
 * next commit makes that durable. Returns a serial number above all that commits have used, or 0 on
 * failure. With a floor of 0 it changes nothing, and works on a read-only engine.
 */
uint64_t engine_skip_ids(Engine *engine, uint64_t floor, Error *error);

void engine_stats(Engine *engine, EngineStats *stats);

Engine *engine_of(const EngineTxn *txn);
Error *engine_error(const EngineTxn *txn);

/*
 * Two snapshots with the same number hold the same data. Like a first read, this call fixes which
 * commits the snapshot shows.
 */
uint64_t engine_commit_number(EngineTxn *txn);

/* Results are borrowed until the transaction next writes or ends. */
bool engine_get(EngineTxn *txn, Bytes key, Bytes *value);

typedef struct {
    Bytes key;
    Bytes value; /* set where `found` */
    bool found;
} EngineLookup;

void engine_get_many(EngineTxn *txn, EngineLookup *lookups, size_t count);

void engine_put(EngineTxn *txn, Bytes key, Bytes value);
void engine_delete(EngineTxn *txn, Bytes key);

/* Like engine_put, where a bulk transaction may put the key too, and either value will do. */
void engine_put_either(EngineTxn *txn, Bytes key, Bytes value);

/*
 * Scans the space that `range->low` starts with. The transaction may write meanwhile; whether the
 * scan sees writes ahead of its position is not defined. Close the scan before the transaction
 * ends.
 *
 * Damage is EIO, with `key` set to what the damaged key seems to be, or empty. If the error is then
 * cleared, a forward scan continues past the damage, except in a bulk transaction.
 */
EngineScan *engine_scan(EngineTxn *txn, const KeyRange *range);
bool engine_next(EngineScan *scan, Bytes *key, Bytes *value);
void engine_scan_close(EngineScan *scan);

/*
 * Lets each key that the scan gives last only until its next step or its close. Otherwise keys take
 * memory until the transaction writes or ends, so call it for any long scan. Returns the scan.
 */
EngineScan *engine_scan_reuse_key(EngineScan *scan);

/* Whether a scan may pass over these bytes. It must not use the scan's transaction to read. */
typedef bool SkipTest(void *context, Bytes bytes);

/*
 * Passes over the next entries while their values meet the test, and returns how many. That is
 * much cheaper than a step for each, but it may stop anywhere, even at once. It counts as a step.
 */
size_t engine_skip(EngineScan *scan, SkipTest *skips, void *context);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EngineScan, engine_scan_close)

/* Looks for damage in the engine's own structure, which reading every record would not show. */
bool engine_verify(EngineTxn *snapshot, Cancellation *cancellation);

bool engine_is_empty(EngineTxn *txn);
