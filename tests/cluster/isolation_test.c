/* Two engines on one store, with one of them stepping in while the other's body runs. */
#include "tests/cluster/support.h"

enum {
    SIZE = 20,
    BATCH = 1000,
    /* More than two batches. */
    MANY = 2300,
    /* A shard's clock is behind another's commit only now and then. */
    RACES = 40,
};

typedef struct {
    EngineFixture *fixture;
    Engine *other;
    /* What the other engine commits during the first try of a body. */
    EngineBody *rival;
    int tries;
    bool fails;
} Pair;

static int set_up(void **state) {
    fixture_use(open_on_cluster);
    fixture_set_up(state);
    Pair *pair = g_new0(Pair, 1);
    pair->fixture = *state;
    pair->other = open_through_other_router(pair->fixture->directory, &pair->fixture->error);
    assert_no_error(&pair->fixture->error);
    *state = pair;
    return 0;
}

static int tear_down(void **state) {
    g_autofree Pair *pair = *state;
    engine_close(pair->other, &pair->fixture->error);
    *state = pair->fixture;
    return fixture_tear_down(state);
}

#define PAIR_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void *run_rival(void *context) {
    Pair *pair = context;
    engine_run(pair->other, ENGINE_WRITE, pair->rival, pair, &pair->fixture->error);
    return NULL;
}

static void let_rival_in(Pair *pair) {
    if (pair->tries++ == 0) {
        g_thread_join(g_thread_new("rival", run_rival, pair));
    }
}

static bool has_row(EngineTxn *txn, uint64_t number) {
    Key key;
    Bytes value;
    return engine_get(txn, row_key(&key, number), &value);
}

static void race(Pair *pair, EngineBody *body, EngineBody *rival) {
    pair->rival = rival;
    pair->tries = 0;
    fixture_run(pair->fixture, ENGINE_WRITE, body, pair);
    assert_true(pair->tries >= 2);
}

static void add_0_unless_1(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    rows_put(txn, &(Rows){0, !has_row(txn, 1), SIZE});
}

static void add_1_unless_0(EngineTxn *txn, void *pair) {
    rows_put(txn, &(Rows){1, !has_row(txn, 0), SIZE});
    let_rival_in(pair);
}

static void remove_1_if_0(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    rows_delete(txn, &(Rows){1, has_row(txn, 0), 0});
}

static void remove_0_if_1(EngineTxn *txn, void *pair) {
    rows_delete(txn, &(Rows){0, has_row(txn, 1), 0});
    let_rival_in(pair);
}

static void keys_that_were_only_read_allow_no_write_skew(void **state) {
    Pair *pair = *state;
    race(pair, add_1_unless_0, add_0_unless_1);
    assert_rows(pair->fixture, (Rows){0, 1, SIZE});
    rows_commit_each(pair->fixture, (Rows){1, 1, SIZE});
    race(pair, remove_0_if_1, remove_1_if_0);
    assert_rows(pair->fixture, (Rows){0, 1, SIZE});
}

static const Bytes RULE = {(const uint8_t[]){SPACE_CATALOG, 'r'}, 2};

static void forbid_rows(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    engine_put(txn, RULE, BYTES_EMPTY);
}

static void add_1_unless_forbidden(EngineTxn *txn, void *pair) {
    Bytes value;
    rows_put(txn, &(Rows){1, !engine_get(txn, RULE, &value), SIZE});
    let_rival_in(pair);
}

static void a_change_of_the_catalog_stops_a_writer_without_a_fence(void **state) {
    Pair *pair = *state;
    race(pair, add_1_unless_forbidden, forbid_rows);
    assert_rows(pair->fixture, (Rows){0});
}

static void a_change_of_the_catalog_stops_a_writer_at_its_fence(void **state) {
    Pair *pair = *state;
    /* One commit on each connection that the next could use. */
    for (int i = 0; i < 3; i++) {
        rows_commit_each(pair->fixture, (Rows){0, 1, SIZE});
    }
    race(pair, add_1_unless_forbidden, forbid_rows);
    assert_rows(pair->fixture, (Rows){0, 1, SIZE});
}

static void add_1_if_no_rows(EngineTxn *txn, void *pair) {
    engine_isolate(txn);
    rows_put(txn, &(Rows){1, rows_count(txn, 0, SIZE) == 0, SIZE});
    let_rival_in(pair);
}

static void an_isolated_scan_misses_nothing(void **state) {
    Pair *pair = *state;
    race(pair, add_1_if_no_rows, add_0_unless_1);
    assert_rows(pair->fixture, (Rows){0, 1, SIZE});
}

static bool sees_rule(Pair *pair, uint64_t row) {
    EngineTxn *snapshot = fixture_snapshot(pair->fixture);
    Key key;
    Bytes value;
    engine_expect(snapshot, row_key(&key, row));
    bool sees = engine_get(snapshot, RULE, &value);
    engine_release(snapshot);
    return sees;
}

static void allow_rows(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    engine_delete(txn, RULE);
}

static void a_reader_on_another_shard_sees_the_catalog_change_at_once(void **state) {
    Pair *pair = *state;
    Key keys[3];
    Bytes cuts[] = {row_key(&keys[0], 0), row_key(&keys[1], 5), row_key(&keys[2], 9)};
    fixture_settle(pair->fixture);
    assert_true(engine_split(pair->fixture->engine, cuts, 3, &pair->fixture->error));
    assert_false(sees_rule(pair, 7));
    assert_false(sees_rule(pair, 7));
    assert_true(engine_run(pair->other, ENGINE_WRITE, forbid_rows, NULL, &pair->fixture->error));
    assert_true(sees_rule(pair, 7));
    for (int round = 0; round < RACES; round++) {
        bool forbids = round % 2 != 0;
        assert_true(engine_run(pair->other, ENGINE_WRITE, forbids ? forbid_rows : allow_rows, NULL,
                               &pair->fixture->error));
        assert_int_equal(sees_rule(pair, 7), forbids);
    }
}

/* Its first read is of another row, which is all that a cell's writer is sure to see fresh. */
static void add_7_unless_taken(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    Key key;
    engine_expect(txn, row_key(&key, 1));
    has_row(txn, 1);
    if (has_row(txn, 7)) {
        error_set_quiet(engine_error(txn), EEXIST);
    }
    rows_put(txn, &(Rows){7, 1, SIZE});
}

static void a_key_just_freed_on_another_shard_is_not_taken_for_a_duplicate(void **state) {
    Pair *pair = *state;
    Error *error = &pair->fixture->error;
    Key keys[3];
    Bytes cuts[] = {row_key(&keys[0], 0), row_key(&keys[1], 5), row_key(&keys[2], 9)};
    assert_true(engine_split(pair->fixture->engine, cuts, 3, error));
    assert_true(engine_split(pair->other, cuts, 3, error));
    for (int round = 0; round < RACES; round++) {
        fixture_run(pair->fixture, ENGINE_WRITE, add_7_unless_taken, NULL);
        assert_false(
            engine_run(pair->fixture->engine, ENGINE_WRITE, add_7_unless_taken, NULL, error));
        assert_error(error, EEXIST, "");
        assert_true(engine_run(pair->other, ENGINE_WRITE, rows_delete, &(Rows){7, 1, 0}, error));
    }
}

static void assert_other_sees(Pair *pair, Rows rows) {
    Error error = {0};
    EngineTxn *snapshot = engine_snapshot(pair->other, &error);
    assert_int_equal(rows_count(snapshot, rows.first, rows.size), rows.count);
    engine_release(snapshot);
    assert_no_error(&error);
}

/* It adds, removes and replaces rows, some of them in more than one batch. */
static void load(EngineTxn *txn, void *context) {
    Pair *pair = context;
    rows_put(txn, &(Rows){50, MANY, 3});
    rows_delete(txn, &(Rows){0, 60, 0});
    rows_put(txn, &(Rows){60, MANY, SIZE + 1});
    assert_other_sees(pair, (Rows){0, 100, SIZE});
    Error error = {0};
    /* It hears of the load with its next heartbeat. */
    for (int tries = 0; tries < 6000 && engine_admit(pair->other, 0, 0, &error); tries++) {
        engine_dismiss(pair->other);
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
    }
    assert_int_equal(error.code, EAGAIN);
    if (pair->fails) {
        error_set_quiet(engine_error(txn), ECANCELED);
    }
}

static void assert_no_trace_of_staging(const Pair *pair) {
    g_autofree char *database = database_of_directory(pair->fixture->directory);
    g_autofree char *reply = mongo_command(
        database, "{'count': 'records', 'query': {'$or': [{'o': {'$exists': true}}, {'load': "
                  "{'$exists': true}}, {'s': {'$exists': true}, 'v': {'$exists': false}}]}}");
    if (strstr(reply, "\"n\" : 0,") == NULL) {
        fail_msg("some documents are left over: %s", reply);
    }
}

static void a_staged_load_is_all_or_nothing(void **state) {
    Pair *pair = *state;
    EngineFixture *fixture = pair->fixture;
    fixture_run(fixture, ENGINE_WRITE, rows_put, &(Rows){0, 100, SIZE});
    pair->fails = true;
    assert_false(engine_run(fixture->engine, ENGINE_BULK, load, pair, &fixture->error));
    assert_error(&fixture->error, ECANCELED, "");
    assert_other_sees(pair, (Rows){0, 100, SIZE});
    assert_no_trace_of_staging(pair);
    pair->fails = false;
    fixture_run(fixture, ENGINE_BULK, load, pair);
    assert_other_sees(pair, (Rows){60, MANY, SIZE + 1});
    assert_no_trace_of_staging(pair);
}

enum {
    LOADED_TABLE = 11,
    OTHER_TABLE = 12,
    /* A key that both tables use, as they may a large value's header. */
    SHARED_ROW = 9000,
};

/* The count is the value's size. `meanwhile` runs between the read and the write, unless NULL. */
static void count_up(EngineTxn *txn, void (*meanwhile)(EngineTxn *txn, Pair *pair), Pair *pair) {
    Key key;
    Bytes value;
    size_t count = engine_get(txn, row_key(&key, SHARED_ROW), &value) ? value.size : 0;
    if (meanwhile != NULL) {
        meanwhile(txn, pair);
    }
    rows_put(txn, &(Rows){SHARED_ROW, 1, count + 1});
}

static void count_in_other_table(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    engine_enter(txn, OTHER_TABLE);
    count_up(txn, NULL, NULL);
}

static void end_a_batch_and_let_rival_in(EngineTxn *txn, Pair *pair) {
    rows_put(txn, &(Rows){0, BATCH, SIZE});
    let_rival_in(pair);
}

static void load_and_count(EngineTxn *txn, void *context) {
    Pair *pair = context;
    engine_enter(txn, LOADED_TABLE);
    count_up(txn, end_a_batch_and_let_rival_in, pair);
    rows_put(txn, &(Rows){0, MANY, SIZE});
    if (pair->tries > 1) {
        /* Now the key is staged. */
        Error error = {0};
        assert_int_equal(
            engine_try(pair->other, ENGINE_WRITE, NULL, count_in_other_table, NULL, &error),
            ENGINE_BARRED);
    }
}

static void a_key_that_two_tables_share_loses_no_update_beside_a_load(void **state) {
    Pair *pair = *state;
    EngineFixture *fixture = pair->fixture;
    fixture_run(fixture, ENGINE_WRITE, count_in_other_table, NULL);
    pair->rival = count_in_other_table;
    EngineScope scope = {{LOADED_TABLE}, 1};
    engine_try(fixture->engine, ENGINE_BULK, &scope, load_and_count, pair, &fixture->error);
    assert_no_error(&fixture->error);
    assert_int_equal(pair->tries, 2);
    EngineTxn *snapshot = fixture_snapshot(fixture);
    Key key;
    Bytes value;
    assert_true(engine_get(snapshot, row_key(&key, SHARED_ROW), &value));
    assert_int_equal(value.size, 3);
    engine_release(snapshot);
    assert_no_trace_of_staging(pair);
}

static void reads_larger_than_a_reply_and_than_memory_stay_whole(void **state) {
    enum {
        COUNT = 40,
        LARGE = 2 << 20
    };
    EngineFixture *fixture = ((Pair *)*state)->fixture;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, COUNT, LARGE});
    Key keys[COUNT];
    EngineLookup lookups[COUNT];
    for (uint64_t i = 0; i < COUNT; i++) {
        lookups[i].key = row_key(&keys[i], i);
    }
    EngineTxn *snapshot = fixture_snapshot(fixture);
    engine_get_many(snapshot, lookups, COUNT);
    assert_int_equal(rows_count(snapshot, 0, LARGE), COUNT);
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(lookups[i].value.size, LARGE);
        assert_int_equal(lookups[i].value.data[LARGE - 1], 'a' + i % 26);
    }
    engine_release(snapshot);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        PAIR_TEST(keys_that_were_only_read_allow_no_write_skew),
        PAIR_TEST(a_change_of_the_catalog_stops_a_writer_without_a_fence),
        PAIR_TEST(a_change_of_the_catalog_stops_a_writer_at_its_fence),
        PAIR_TEST(an_isolated_scan_misses_nothing),
        PAIR_TEST(a_reader_on_another_shard_sees_the_catalog_change_at_once),
        PAIR_TEST(a_key_just_freed_on_another_shard_is_not_taken_for_a_duplicate),
        PAIR_TEST(a_staged_load_is_all_or_nothing),
        PAIR_TEST(a_key_that_two_tables_share_loses_no_update_beside_a_load),
        PAIR_TEST(reads_larger_than_a_reply_and_than_memory_stay_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
