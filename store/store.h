/* An open store, and the transactions that everything above the engine works in. */
#pragma once

#include "store/base/arena.h"
#include "store/base/cancellation.h"
#include "store/base/time.h"
#include "store/keys.h"

typedef struct Store Store;
typedef struct Table Table;
typedef struct RowEdit RowEdit;
typedef struct Recorder Recorder;
typedef struct LostVersions LostVersions;

typedef struct {
    uint32_t owner;
    uint32_t group;
    uint32_t mode;
} Access;

typedef struct {
    bool read_only;
    /* The engine stays open when the store is closed. */
    bool borrows_engine;
    /* Starts the janitor's thread. Without it, nothing is reclaimed until janitor_catch_up. */
    bool janitor;
    /* The owner and mode of the root and the first namespace, if the store is new. */
    Access access;
    /* Sees each change to a row before it is written, and may tidy its cells. May be NULL. */
    void (*observer)(RowEdit *edit);
    void *observer_context;
    /*
     * The directory where large sorts spill, or NULL for the system's temporary directory. The
     * string must outlive the store.
     */
    const char *scratch;
    /* Told when background work fails. May be NULL. */
    void (*report)(void *context, const Error *error);
    void *report_context;
    /* Whether a new table keeps a journal until it is told otherwise. */
    bool journals_new_tables;
    /* Called by the writer after each commit that adds to a journal or ends it. May be NULL. */
    void (*journal_listener)(void *context, uint64_t table);
    void *journal_context;
    /* NULL for the system's clock. */
    Nanos (*clock)(void);
} StoreOptions;

/* The store owns the engine, and closes it also on failure, unless `borrows_engine` is set. */
Store *store_open(Engine *engine, const StoreOptions *options, Error *error);
bool store_close(Store *store, Error *error);

Engine *store_engine(const Store *store);
const StoreOptions *store_options(const Store *store);
bool store_is_read_only(const Store *store);
void store_report(Store *store, const Error *error);

/* What a commit changed. An empty column is the whole row, and an empty row the whole table. */
typedef struct {
    uint64_t table;
    Bytes row;
    Bytes column;
} Change;

/* Whoever uses the store: a request, a background job or a test. */
typedef struct Caller Caller;
struct Caller {
    Store *store;
    Error *error;
    /* Checked during long work and before each wait. May be NULL. */
    Cancellation *cancellation;
    /*
     * Called after each commit, once store_write has given back any admission that it took itself.
     * May be NULL.
     */
    void (*committed)(Caller *caller, const Change *changes, size_t count);
    bool admitted;
    /*
     * For a caller that holds a lock. If a bulk transaction is in the way, store_write gives the
     * admission back and fails with EAGAIN, having written nothing. The next admission then waits.
     */
    bool never_waits;
    /* The table that it is about to write, or 0. Its admission waits for that table's bulk work. */
    uint64_t table;
    /* For work on records that belong to no one table, which should not make a bulk one rerun. */
    bool yields_to_bulk;
    /* The timestamp that the clock must reach before the caller goes on, or 0. See timestamp.h. */
    Millis awaited;
    /* The user that the journal records for the caller's writes. */
    bool has_user;
    uint32_t user;
    /* Set by each commit: its position, or 0 if no journal has it. */
    Position position;
    /* Set by each commit: the disk was so full that a removal was left out of the journal. */
    bool unrecorded;
    /* On a full disk, the caller's writes fail rather than shorten the journals to make room. */
    bool spares_journals;

    /*
     * Private to the store: how often the journals were shortened to admit the caller's next write.
     */
    unsigned shortages;
    /* Private too: a bulk transaction has barred a write, and no admission has followed yet. */
    bool was_barred;
    bool is_admitted_beside;
};

typedef enum {
    CHORE_EXPIRY,
    CHORE_SWEEP,
    CHORE_JOURNAL,
    CHORE_GARBAGE,
    CHORE_COUNT,
} Chore;

/* Work that the observer has put off until a transaction's body has run. */
typedef struct Postponed Postponed;
struct Postponed {
    void (*write)(Postponed *postponed);
    void (*end)(Postponed *postponed, bool committed);
};

typedef struct {
    Store *store;
    EngineTxn *engine;
    Error *error;
    Cancellation *cancellation;
    /*
     * One time for the whole transaction. If the clock is set back, the store's time stands still,
     * so that nothing that has expired comes back.
     */
    Millis now;
    Nanos clock;
    bool writes;
    bool bulk;
    /* Lives as long as the transaction. */
    Arena arena;
    Postponed *postponed;
    /* The transaction's journal position. 0 until it changes a table that has a journal. */
    Position position;
    /* Every commit that this transaction cannot see gets a position above this one. */
    Position horizon;

    /* Private to the store. */
    Table *tables;
    Change *changes;
    size_t change_count;
    size_t spent;
    bool needs_bulk; /* it was stopped as too large, and runs again as a bulk transaction */
    Millis awaited;
    bool holds_back_garbage;
    uint64_t blobs_taken;
    bool has_user;
    uint32_t user;
    bool only_removes;
    bool skips_journal;
    bool runs_again;
    bool notes_lost_versions;
    LostVersions *lost_versions;
    Recorder *recorders;
    Millis chores[CHORE_COUNT];
} Txn;

static inline bool txn_ok(const Txn *txn) {
    return !error_is_set(txn->error);
}

static inline const EngineCapabilities *store_capabilities(const Store *store) {
    return engine_capabilities(store_engine(store));
}

static inline const EngineCapabilities *txn_capabilities(const Txn *txn) {
    return store_capabilities(txn->store);
}

/* Begins a snapshot. Declare it as `g_auto(Txn) txn = {0}`, or call txn_end. */
bool store_read(Caller *caller, Txn *txn);
void txn_end(Txn *txn);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Txn, txn_end)

/* May run more than once, so it changes nothing but the transaction and its own results. */
typedef void TxnBody(Txn *txn, void *context);

enum {
    /* Work that only removes, which goes on when the disk is full. */
    GROWTH_NONE = 0,
    GROWTH_SMALL = 4096,
};

/*
 * Commits what `body` did, unless the caller's error is set. `growth` is about how many bytes it
 * adds. A body that turns out large or slow is run again as a bulk transaction. A caller that is
 * admitted already must afterwards wait for its timestamps itself; see timestamp.h.
 */
bool store_write(Caller *caller, size_t growth, TxnBody *body, void *context);

/*
 * For work of any size. The writers of each table that it opens wait, and so does other bulk work.
 * All else goes on.
 */
bool store_write_bulk(Caller *caller, TxnBody *body, void *context);

/* The same, which spares the body a second run if `table` is being written. It may be 0. */
bool store_write_bulk_to(Caller *caller, uint64_t table, TxnBody *body, void *context);

/* Stops a small transaction, and has it run again as a bulk one. */
void txn_require_bulk(Txn *txn);

/* Call before a writer relies on a table or namespace. See engine_enter. */
void txn_enter(Txn *txn, uint64_t id);

/*
 * Runs `body` as a bulk transaction would, with all its checks, and discards what it wrote. It
 * works over a snapshot, so nobody waits for it.
 */
bool store_dry_run(Caller *caller, size_t growth, TxnBody *body, void *context);

/* Takes the admission ahead of store_write, which then does not wait. See engine_admit. */
bool store_admit(Caller *caller, size_t growth, int patience_ms);
void store_dismiss(Caller *caller);

/* Fails as a write of `growth` bytes would, without waiting or writing. */
bool store_check_room(Caller *caller, size_t growth);

void txn_put(Txn *txn, Bytes key, Bytes value);
void txn_delete(Txn *txn, Bytes key);
void txn_put_number(Txn *txn, Bytes key, int64_t number);
/* Like txn_put_number, for a number that concurrent writers may all set. See engine_put_hint. */
void txn_hint_number(Txn *txn, Bytes key, int64_t number);
/* Like txn_put_number, where a bulk transaction may set it too. See engine_put_either. */
void txn_put_either_number(Txn *txn, Bytes key, int64_t number);
bool txn_get_number(Txn *txn, Bytes key, int64_t *number);

/* Counts a step of a long loop in a write body; false once the body must stop. */
bool txn_step(Txn *txn);

/* Scans the keys that are `prefix` and then a key of `inner`, which may be NULL for all. */
EngineScan *txn_scan_under(Txn *txn, Bytes prefix, const KeyRange *inner);

uint64_t txn_new_id(Txn *txn, Bytes near);

/* Sets EIO for a record that passed its checksum and still makes no sense. Returns false. */
bool txn_damaged(Txn *txn, const char *record);

/*
 * Clears an error caused by damage, for a small transaction that can do without the unreadable
 * record. Returns true if it cleared one.
 */
bool txn_forgive_damage(Txn *txn);

void txn_note_change(Txn *txn, uint64_t table, Bytes row, Bytes column);

/* Has the janitor look at `chore` at `time`, if the transaction commits. */
static inline void txn_schedule(Txn *txn, Chore chore, Millis time) {
    txn->chores[chore] = MIN(txn->chores[chore], time);
}
