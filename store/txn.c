/* Transactions: beginning them, admitting writers, and what follows a commit. */
#include "store/engine/overlay.h"
#include "store/janitor.h"
#include "store/journal/recorder.h"
#include "store/row_count.h"
#include "store/store_private.h"
#include "store/timestamp.h"

enum {
    /*
     * Past this cost in bytes, a write would crowd the in-memory table and hold up other writers,
     * so it runs again as a bulk transaction.
     */
    SMALL_WRITE_BUDGET = 8 << 20,
    SMALL_WRITE_MICROS = 50 * 1000,
    COST_OF_KEY = 64,
    COST_OF_STEP = 512,
    PATIENCE_MS = 50,
    MOST_CHANGES = 256,
    /*
     * To make room for one write, the journals are halved up to this many times. After that they
     * are cut to what their snapshots need.
     */
    MILD_SHORTAGES = 4,
    MOST_SHORTAGES = MILD_SHORTAGES + 2,
    GIVE_WAY_PATIENCE_MS = 10000,
};

static void start(Txn *txn, const Caller *caller) {
    *txn =
        (Txn){.store = caller->store, .error = caller->error, .cancellation = caller->cancellation};
    txn->blobs_taken = atomic_load(&caller->store->blobs_taken);
    txn->has_user = caller->has_user;
    txn->user = caller->user;
    txn->horizon = engine_position_horizon(caller->store->engine);
    for (Chore chore = 0; chore < CHORE_COUNT; chore++) {
        txn->chores[chore] = TIME_NEVER;
    }
}

/*
 * Call after the engine's transaction begins, so that no visible commit seems to be in the future.
 */
static void read_clock(Txn *txn) {
    txn->now = store_now(txn->store, &txn->clock);
    if (txn->clock / NANOS_PER_MILLI < txn->now - PATIENCE_MS) {
        janitor_schedule(txn->store, CHORE_EXPIRY, txn->now);
    }
}

static void end_postponed(Txn *txn, bool committed) {
    Postponed *postponed = g_steal_pointer(&txn->postponed);
    if (postponed != NULL) {
        postponed->end(postponed, committed);
    }
}

static void finish(Txn *txn) {
    end_postponed(txn, false);
    recorder_free_all(txn);
    tables_release(txn);
    arena_free(&txn->arena);
    txn->engine = NULL;
}

bool store_read(Caller *caller, Txn *txn) {
    start(txn, caller);
    if (txn_ok(txn)) {
        txn->engine = engine_snapshot(caller->store->engine, caller->error);
        read_clock(txn);
    }
    return txn->engine != NULL;
}

void txn_end(Txn *txn) {
    if (txn->engine != NULL) {
        engine_release(txn->engine);
        finish(txn);
    }
}

/* The error only stops the body. `needs_bulk` is what makes the body run again. */
void txn_require_bulk(Txn *txn) {
    if (txn_ok(txn) && !txn->bulk) {
        txn->needs_bulk = true;
        error_set_quiet(txn->error, EMSGSIZE);
    }
}

void txn_run_again(Txn *txn) {
    if (txn_ok(txn)) {
        txn->runs_again = true;
        error_set_quiet(txn->error, EAGAIN);
    }
}

typedef enum {
    WRITE_COMMITTED,
    WRITE_FAILED,
    WRITE_NEEDS_BULK,
    WRITE_RUNS_AGAIN,
    WRITE_LACKS_ROOM,
    WRITE_LACKS_ROOM_FOR_RECORD, /* the write only removes, so it could skip the journal */
    WRITE_BARRED,                /* a bulk transaction is in the way */
} WriteOutcome;

/* What a caller wants written, and how the next attempt should go about it. */
typedef struct {
    EngineMode mode;
    EngineScope scope; /* for ENGINE_BULK */
    size_t growth;
    TxnBody *body;
    void *context;
    bool skips_journal;
    unsigned shortages;
} Write;

typedef struct {
    Cancellation timer;
    gint64 deadline;
    Caller *caller;
    Write *write;
    Txn txn;
} Attempt;

/*
 * Reruns a slow write as a bulk transaction. A small one holds up all other writers, and they
 * cannot interrupt their wait.
 */
static bool check_timer(Cancellation *timer, Error *error) {
    Attempt *attempt = (Attempt *)timer;
    Cancellation *cancellation = attempt->caller->cancellation;
    gint64 now = g_get_monotonic_time();
    attempt->deadline = attempt->deadline != 0 ? attempt->deadline : now + SMALL_WRITE_MICROS;
    if (!cancellation->check(cancellation, error)) {
        return false;
    }
    if (now >= attempt->deadline) {
        txn_require_bulk(&attempt->txn);
    }
    return now < attempt->deadline;
}

static void run_body(EngineTxn *engine, void *context) {
    Attempt *attempt = context;
    finish(&attempt->txn);
    start(&attempt->txn, attempt->caller);
    attempt->txn.engine = engine;
    attempt->txn.writes = true;
    attempt->txn.bulk = attempt->write->mode == ENGINE_BULK;
    attempt->txn.only_removes = !attempt->txn.bulk && attempt->write->growth == GROWTH_NONE;
    attempt->txn.skips_journal = attempt->write->skips_journal;
    if (!attempt->txn.bulk && attempt->txn.cancellation != NULL &&
        txn_capabilities(&attempt->txn)->queues_writers) {
        attempt->timer = (Cancellation){check_timer, attempt->txn.cancellation->steps};
        attempt->txn.cancellation = &attempt->timer;
    }
    read_clock(&attempt->txn);
    attempt->write->body(&attempt->txn, attempt->write->context);
    if (attempt->txn.postponed != NULL && txn_ok(&attempt->txn)) {
        attempt->txn.postponed->write(attempt->txn.postponed);
    }
    if (txn_ok(&attempt->txn)) {
        recorder_finish_txn(&attempt->txn);
        row_counts_save(&attempt->txn);
    }
}

static WriteOutcome outcome_of_failure(const Txn *txn, const Error *error) {
    if (txn->needs_bulk) {
        return WRITE_NEEDS_BULK;
    }
    if (txn->runs_again) {
        return WRITE_RUNS_AGAIN;
    }
    if (error->code != ENOSPC) {
        return WRITE_FAILED;
    }
    return recorder_could_skip(txn) ? WRITE_LACKS_ROOM_FOR_RECORD : WRITE_LACKS_ROOM;
}

static void note_scope(const Txn *txn, EngineScope *scope) {
    scope->count = 0;
    for (const Table *table = txn->tables; table != NULL; table = table->next) {
        if (scope->count < SCOPE_MOST_TABLES) {
            scope->tables[scope->count++] = table->id;
        }
    }
}

static WriteOutcome run(Attempt *attempt, bool dismiss) {
    Caller *caller = attempt->caller;
    Txn *txn = &attempt->txn;
    Write *write = attempt->write;
    const EngineScope *scope = write->mode == ENGINE_BULK ? &write->scope : NULL;
    EngineOutcome outcome =
        engine_try(caller->store->engine, write->mode, scope, run_body, attempt, caller->error);
    bool committed = outcome == ENGINE_COMMITTED;
    if (txn->cancellation == &attempt->timer) {
        caller->cancellation->steps = attempt->timer.steps;
    }
    if (dismiss) {
        store_dismiss(caller);
    }
    for (Chore chore = 0; committed && chore < CHORE_COUNT; chore++) {
        if (txn->chores[chore] != TIME_NEVER) {
            janitor_schedule(caller->store, chore, txn->chores[chore]);
        }
    }
    if (committed) {
        caller->awaited = MAX(caller->awaited, txn->awaited);
        caller->position = recorder_announce_commit(txn);
        caller->unrecorded = recorder_has_skipped(txn);
    }
    end_postponed(txn, committed);
    if (committed && caller->committed != NULL) {
        caller->committed(caller, txn->changes, txn->change_count);
    }
    WriteOutcome result = committed ? WRITE_COMMITTED : WRITE_BARRED;
    if (outcome == ENGINE_FAILED) {
        result = outcome_of_failure(txn, caller->error);
    }
    if (result == WRITE_NEEDS_BULK) {
        note_scope(txn, &write->scope);
    }
    finish(txn);
    return result;
}

/*
 * Asks for the journals to be shortened to free disk space. `*shortages` counts the earlier
 * requests for the same write. Returns whether the write is worth another try.
 */
static bool make_room(const Caller *caller, unsigned *shortages, int patience_ms) {
    if (caller->spares_journals || *shortages >= MOST_SHORTAGES) {
        return false;
    }
    Shortage shortage = *shortages < MILD_SHORTAGES ? SHORTAGE_MILD : SHORTAGE_SEVERE;
    RoomAnswer answer = janitor_make_room(caller->store, shortage, patience_ms);
    *shortages += answer == ROOM_ASKED;
    return answer != ROOM_NONE;
}

/* Whether the disk could hold the write at all. If not, shortening the journals is pointless. */
static bool could_fit(const Caller *caller, size_t growth) {
    EngineStats stats;
    engine_stats(caller->store->engine, &stats);
    return growth <= stats.available_bytes + stats.used_bytes;
}

static bool ask_engine(Caller *caller, size_t growth, int patience_ms) {
    Engine *engine = caller->store->engine;
    caller->is_admitted_beside = !caller->yields_to_bulk && !caller->was_barred;
    if (caller->is_admitted_beside) {
        return engine_admit_beside(engine, caller->table, growth, patience_ms, caller->error);
    }
    return engine_admit(engine, growth, patience_ms, caller->error);
}

bool store_admit(Caller *caller, size_t growth, int patience_ms) {
    assert(!caller->admitted);
    if (error_is_set(caller->error)) {
        return false;
    }
    caller->admitted = ask_engine(caller, growth, patience_ms);
    if (caller->admitted) {
        caller->shortages = 0;
        caller->was_barred = false;
    } else if (caller->error->code == ENOSPC && could_fit(caller, growth) &&
               make_room(caller, &caller->shortages, patience_ms)) {
        error_clear(caller->error);
        error_set_quiet(caller->error, EAGAIN);
    }
    return caller->admitted;
}

void store_dismiss(Caller *caller) {
    if (!caller->admitted) {
        return;
    }
    caller->admitted = false;
    if (caller->is_admitted_beside) {
        engine_dismiss_beside(caller->store->engine);
    } else {
        engine_dismiss(caller->store->engine);
    }
}

bool store_check_room(Caller *caller, size_t growth) {
    unsigned shortages = 0;
    Error error = {0};
    while (!engine_admit(caller->store->engine, growth, 0, &error)) {
        if (error.code == EAGAIN) {
            return true;
        }
        if (error.code != ENOSPC || !could_fit(caller, growth) ||
            !make_room(caller, &shortages, GIVE_WAY_PATIENCE_MS)) {
            return error_adopt(caller->error, &error);
        }
        error_clear(&error);
    }
    engine_dismiss(caller->store->engine);
    return true;
}

static bool keep_waiting(Caller *caller) {
    return cancellation_check(caller->cancellation, caller->error);
}

static bool wait_for_admission(Caller *caller, size_t growth) {
    bool is_admitted = store_admit(caller, growth, 0);
    while (!is_admitted && caller->error->code == EAGAIN) {
        error_clear(caller->error);
        if (!keep_waiting(caller)) {
            return false;
        }
        is_admitted = store_admit(caller, growth, PATIENCE_MS);
    }
    return is_admitted;
}

/*
 * The wait can be interrupted. A caller that holds a lock gets EAGAIN instead. It then does its
 * waiting without the lock, since all its later admissions yield to bulk transactions.
 */
static bool await_other_bulks(Caller *caller) {
    caller->was_barred = true;
    if (caller->never_waits && !caller->yields_to_bulk) {
        caller->yields_to_bulk = true;
        return store_admit(caller, GROWTH_NONE, 0);
    }
    return wait_for_admission(caller, GROWTH_NONE);
}

static WriteOutcome write_bulk(Caller *caller, Write *write) {
    store_dismiss(caller);
    if (!keep_waiting(caller)) {
        return WRITE_FAILED;
    }
    if (!await_other_bulks(caller)) {
        return WRITE_FAILED;
    }
    store_dismiss(caller);
    Attempt attempt = {.caller = caller, .write = write};
    return run(&attempt, false);
}

static WriteOutcome write_small(Caller *caller, Write *write) {
    bool own_admission = !caller->admitted;
    if (own_admission && !wait_for_admission(caller, write->growth)) {
        return WRITE_FAILED;
    }
    Attempt attempt = {.caller = caller, .write = write};
    return run(&attempt, own_admission);
}

/* Returns whether the write is worth another try. */
static bool answer_full_disk(Caller *caller, Write *write, WriteOutcome outcome) {
    /* A bulk transaction is too long to try many times. */
    if (write->mode == ENGINE_BULK) {
        write->shortages = MAX(write->shortages, MOST_SHORTAGES - 1);
    }
    if (make_room(caller, &write->shortages, GIVE_WAY_PATIENCE_MS)) {
        return true;
    }
    bool can_skip = outcome == WRITE_LACKS_ROOM_FOR_RECORD && !write->skips_journal;
    write->skips_journal |= can_skip;
    return can_skip;
}

static bool commit(Caller *caller, Write write) {
    bool waits_itself = caller->admitted;
    WriteOutcome outcome = WRITE_FAILED;
    while (outcome != WRITE_COMMITTED) {
        if (error_is_set(caller->error)) {
            return false;
        }
        if (write.mode == ENGINE_BULK) {
            outcome = write_bulk(caller, &write);
        } else {
            outcome = write_small(caller, &write);
        }
        bool lacks_room = outcome == WRITE_LACKS_ROOM || outcome == WRITE_LACKS_ROOM_FOR_RECORD;
        if (outcome == WRITE_FAILED || (lacks_room && !answer_full_disk(caller, &write, outcome))) {
            return false;
        }
        if (outcome == WRITE_BARRED) {
            store_dismiss(caller);
            caller->was_barred = true;
        }
        if (outcome == WRITE_BARRED && caller->never_waits) {
            return false;
        }
        if (outcome != WRITE_COMMITTED) {
            error_clear(caller->error);
            keep_waiting(caller);
        }
        if (outcome == WRITE_NEEDS_BULK) {
            write.mode = ENGINE_BULK;
        }
    }
    if (!waits_itself) {
        store_await_clock(caller);
    }
    return !error_is_set(caller->error);
}

bool store_write(Caller *caller, size_t growth, TxnBody *body, void *context) {
    return commit(
        caller, (Write){.mode = ENGINE_WRITE, .growth = growth, .body = body, .context = context});
}

bool store_write_bulk_to(Caller *caller, uint64_t table, TxnBody *body, void *context) {
    EngineScope scope = {.tables = {table}, .count = table != 0 ? 1 : 0};
    return commit(caller,
                  (Write){.mode = ENGINE_BULK, .scope = scope, .body = body, .context = context});
}

bool store_write_bulk(Caller *caller, TxnBody *body, void *context) {
    return store_write_bulk_to(caller, 0, body, context);
}

bool store_dry_run(Caller *caller, size_t growth, TxnBody *body, void *context) {
    if (error_is_set(caller->error) || !store_check_room(caller, growth)) {
        return false;
    }
    Write write = {.mode = ENGINE_BULK, .body = body, .context = context};
    Attempt attempt = {.caller = caller, .write = &write};
    engine_dry_run(caller->store->engine, caller->store->options.scratch, run_body, &attempt,
                   caller->error);
    finish(&attempt.txn);
    return !error_is_set(caller->error);
}

static void spend(Txn *txn, size_t cost) {
    txn->spent += cost;
    if (txn->spent > SMALL_WRITE_BUDGET) {
        txn_require_bulk(txn);
    }
}

void txn_enter(Txn *txn, uint64_t id) {
    if (txn->writes) {
        engine_enter(txn->engine, id);
    }
}

bool txn_step(Txn *txn) {
    spend(txn, COST_OF_STEP);
    return txn_ok(txn) && cancellation_step(txn->cancellation, txn->error);
}

void txn_put(Txn *txn, Bytes key, Bytes value) {
    spend(txn, COST_OF_KEY + key.size + value.size);
    engine_put(txn->engine, key, value);
}

void txn_delete(Txn *txn, Bytes key) {
    spend(txn, COST_OF_KEY + key.size);
    engine_delete(txn->engine, key);
}

void txn_put_number(Txn *txn, Bytes key, int64_t number) {
    uint8_t encoded[VARINT_MAX_SIZE];
    txn_put(txn, key, bytes_of(encoded, (size_t)(encode_signed(encoded, number) - encoded)));
}

void txn_hint_number(Txn *txn, Bytes key, int64_t number) {
    uint8_t encoded[VARINT_MAX_SIZE];
    engine_put_hint(txn->engine, key,
                    bytes_of(encoded, (size_t)(encode_signed(encoded, number) - encoded)));
}

void txn_put_either_number(Txn *txn, Bytes key, int64_t number) {
    uint8_t encoded[VARINT_MAX_SIZE];
    uint8_t *end = encode_signed(encoded, number);
    engine_put_either(txn->engine, key, bytes_of(encoded, (size_t)(end - encoded)));
}

bool txn_get_number(Txn *txn, Bytes key, int64_t *number) {
    Bytes value;
    if (!engine_get(txn->engine, key, &value)) {
        return false;
    }
    Decoder decoder = decoder_of(value);
    *number = decode_signed(&decoder);
    return !decoder.overrun || txn_damaged(txn, "a number");
}

EngineScan *txn_scan_under(Txn *txn, Bytes prefix, const KeyRange *inner) {
    KeyRange range;
    range_set_under(&range, prefix, inner);
    return engine_scan(txn->engine, &range);
}

uint64_t txn_new_id(Txn *txn, Bytes near) {
    return engine_take_id(txn->store->engine, near, txn->error);
}

bool txn_damaged(Txn *txn, const char *record) {
    return error_set(txn->error, EIO, "the stored record of %s is damaged; restore a backup",
                     record);
}

bool txn_forgive_damage(Txn *txn) {
    bool is_damage = txn->error->code == EIO && !txn->error->may_pass && !txn->bulk;
    if (is_damage) {
        error_clear(txn->error);
    }
    return is_damage;
}

static bool notes_whole_table(const Txn *txn, uint64_t table) {
    for (size_t i = txn->change_count; i > 0; i--) {
        if (txn->changes[i - 1].table == table && txn->changes[i - 1].row.size == 0) {
            return true;
        }
    }
    return false;
}

void txn_note_change(Txn *txn, uint64_t table, Bytes row, Bytes column) {
    size_t count = txn->change_count;
    if (count >= MOST_CHANGES) {
        if (notes_whole_table(txn, table)) {
            return;
        }
        row = column = BYTES_EMPTY;
    }
    /* The array doubles at each power of two. */
    if ((count & (count - 1)) == 0) {
        Change *larger = arena_take(&txn->arena, MAX(2 * count, 1) * sizeof *larger);
        bytes_copy(larger, bytes_of(txn->changes, count * sizeof *larger));
        txn->changes = larger;
    }
    txn->changes[txn->change_count++] =
        (Change){table, arena_copy(&txn->arena, row), arena_copy(&txn->arena, column)};
}
