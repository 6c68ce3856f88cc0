/*
 * Small transactions beside a bulk one. Most run inside the bulk transaction's body, so they
 * overlap it for certain, and would hang if they had to wait.
 */
#include "tests/unit/engine_lmdb_support.h"

#include <stdatomic.h>

enum {
    BUSY_TABLE = 1000000,
    COUNTERS = 6,
    PATIENCE_MS = 60 * 1000,
};

static const EngineScope SCOPE = {{BUSY_TABLE}, 1};

static void run_scoped(EngineFixture *fixture, EngineBody *body, void *context) {
    Error error = {0};
    engine_try(fixture->engine, ENGINE_BULK, &SCOPE, body, context, &error);
    assert_no_error(&error);
}

static EngineOutcome try_small(Engine *engine, EngineBody *body, void *context) {
    Error error = {0};
    return engine_try(engine, ENGINE_WRITE, NULL, body, context, &error);
}

static uint64_t current_commit_number(EngineFixture *fixture) {
    EngineTxn *snapshot = fixture_snapshot(fixture);
    uint64_t number = engine_commit_number(snapshot);
    engine_release(snapshot);
    return number;
}

typedef struct {
    EngineFixture *fixture;
    EngineTxn *snapshot;
} Watch;

static void load_beside_commits(EngineTxn *txn, void *context) {
    Watch *watch = context;
    EngineFixture *fixture = watch->fixture;
    rows_put(txn, &(Rows){20, 980, 100});
    rows_commit_each(fixture, (Rows){10, 10, 100});
    assert_true(engine_sync(fixture->engine, &fixture->error));
    assert_rows(fixture, (Rows){0, 20, 100});
    watch->snapshot = fixture_snapshot(fixture);
}

static void commits_and_syncs_go_on_and_the_bulk_shows_all_at_once(void **state) {
    EngineFixture *fixture = *state;
    rows_commit_each(fixture, (Rows){0, 10, 100});
    Watch watch = {.fixture = fixture};
    run_scoped(fixture, load_beside_commits, &watch);
    assert_int_equal(fixture_stats(fixture).commits_beside_bulk, 10);
    assert_rows(fixture, (Rows){0, 1000, 100});
    assert_int_equal(rows_count(watch.snapshot, 0, 100), 20);
    assert_true(engine_commit_number(watch.snapshot) < current_commit_number(fixture));
    engine_release(watch.snapshot);
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){0, 1000, 100});
}

static void enter_busy_table(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    rows_put(txn, &(Rows){1, 1, 100});
    engine_enter(txn, BUSY_TABLE);
}

static void overwrite_and_hide_the_error(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    rows_put(txn, &(Rows){0, 1, 7});
    error_clear(engine_error(txn));
}

static void load_beside_intruders(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    Engine *engine = engine_of(txn);
    rows_put(txn, &(Rows){0, 1, 100});
    assert_int_equal(try_small(engine, enter_busy_table, NULL), ENGINE_BARRED);
    assert_int_equal(try_small(engine, rows_delete, &(Rows){0, 1, 0}), ENGINE_BARRED);
    assert_int_equal(try_small(engine, overwrite_and_hide_the_error, NULL), ENGINE_BARRED);
    Error error = {0};
    assert_false(engine_admit(engine, 0, 0, &(Error){0}));
    assert_false(engine_admit_beside(engine, BUSY_TABLE, 0, 0, &error));
    assert_int_equal(error.code, EAGAIN);
}

static void a_write_that_overlaps_the_bulk_is_barred(void **state) {
    EngineFixture *fixture = *state;
    run_scoped(fixture, load_beside_intruders, NULL);
    assert_rows(fixture, (Rows){0, 1, 100});
    assert_int_equal(try_small(fixture->engine, enter_busy_table, NULL), ENGINE_COMMITTED);
}

static uint64_t read_counter(EngineTxn *txn, uint64_t counter) {
    Key key;
    Bytes value = BYTES_EMPTY;
    Decoder decoder =
        decoder_of(engine_get(txn, row_key(&key, counter), &value) ? value : BYTES_EMPTY);
    return decode_ordered(&decoder);
}

static void increment(EngineTxn *txn, void *counter) {
    Key key;
    uint8_t encoded[sizeof(uint64_t)];
    encode_ordered(encoded, read_counter(txn, *(uint64_t *)counter) + 1);
    engine_put(txn, row_key(&key, *(uint64_t *)counter), bytes_of(encoded, sizeof encoded));
}

static void increment_all(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    for (uint64_t counter = 0; counter < COUNTERS; counter++) {
        increment(txn, &counter);
    }
}

static uint64_t sum_counters(EngineFixture *fixture) {
    EngineTxn *snapshot = fixture_snapshot(fixture);
    uint64_t sum = 0;
    for (uint64_t counter = 0; counter < COUNTERS; counter++) {
        sum += read_counter(snapshot, counter);
    }
    engine_release(snapshot);
    return sum;
}

typedef struct {
    uint64_t runs;
    uint64_t small_commits;
} Contest;

/* Before each run, a small transaction gets to another of the counters first, if it is let in. */
static void increment_all_behind_another(EngineTxn *txn, void *context) {
    Contest *contest = context;
    Engine *engine = engine_of(txn);
    if (engine_admit_beside(engine, 0, 0, 0, &(Error){0})) {
        assert_int_equal(try_small(engine, increment, &contest->runs), ENGINE_COMMITTED);
        engine_dismiss_beside(engine);
        contest->small_commits++;
    }
    contest->runs++;
    increment_all(txn, NULL);
}

static void a_bulk_that_comes_second_runs_again_and_at_last_alone(void **state) {
    EngineFixture *fixture = *state;
    Contest contest = {0};
    run_scoped(fixture, increment_all_behind_another, &contest);
    assert_int_equal(contest.runs, 5);
    assert_int_equal(contest.small_commits, 4);
    assert_int_equal(sum_counters(fixture), COUNTERS + contest.small_commits);
}

typedef struct {
    Engine *engine;
    atomic_bool is_over;
    atomic_uint commits;
} Race;

static void *increment_until_over(void *context) {
    Race *race = context;
    for (uint64_t turn = 0; !race->is_over; turn++) {
        uint64_t counter = turn % COUNTERS;
        race->commits += try_small(race->engine, increment, &counter) == ENGINE_COMMITTED ? 1 : 0;
    }
    return NULL;
}

static void no_increment_is_lost_in_a_race_with_bulks(void **state) {
    enum {
        BULKS = 20
    };
    EngineFixture *fixture = *state;
    Race race = {.engine = fixture->engine};
    GThread *first = g_thread_new("first", increment_until_over, &race);
    GThread *second = g_thread_new("second", increment_until_over, &race);
    for (int i = 0; i < BULKS; i++) {
        run_scoped(fixture, increment_all, NULL);
    }
    race.is_over = true;
    g_thread_join(first);
    g_thread_join(second);
    fixture_reopen(fixture);
    assert_int_equal(sum_counters(fixture), BULKS * COUNTERS + race.commits);
}

static void write_until_held_up(G_GNUC_UNUSED EngineTxn *txn, void *context) {
    EngineFixture *fixture = context;
    Error error = {0};
    for (uint64_t row = 0; engine_admit_beside(fixture->engine, 0, 1000, 0, &error); row++) {
        rows_commit_each(fixture, (Rows){row, 1, 1000});
        engine_dismiss_beside(fixture->engine);
    }
    assert_int_equal(error.code, EAGAIN);
    assert_in_range(fixture_stats(fixture).memory_bytes, 8 * (64 << 10), 9 * (64 << 10));
}

static void what_piles_up_behind_a_bulk_is_bounded(void **state) {
    EngineFixture *fixture = *state;
    run_scoped(fixture, write_until_held_up, fixture);
    assert_true(engine_admit_beside(fixture->engine, 0, 1000, PATIENCE_MS, &fixture->error));
    engine_dismiss_beside(fixture->engine);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(commits_and_syncs_go_on_and_the_bulk_shows_all_at_once),
        ENGINE_TEST(a_write_that_overlaps_the_bulk_is_barred),
        ENGINE_TEST(a_bulk_that_comes_second_runs_again_and_at_last_alone),
        ENGINE_TEST(no_increment_is_lost_in_a_race_with_bulks),
        ENGINE_TEST(what_piles_up_behind_a_bulk_is_bounded),
    };
    fixture_use(open_flushing_often);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
