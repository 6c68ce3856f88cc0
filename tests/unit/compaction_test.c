/* Compaction of a store that is in use. The crash tests interrupt it. */
#include "tests/unit/engine_lmdb_support.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    ROW_SIZE = 300,
    KEPT_ROWS = 3000,
    ALL_ROWS = 12000,
    KEPT_BYTES = KEPT_ROWS * ROW_SIZE,
};

static void leave_free_space(EngineFixture *fixture) {
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, ALL_ROWS, ROW_SIZE});
    fixture_run(fixture, ENGINE_BULK, rows_delete, &(Rows){KEPT_ROWS, ALL_ROWS - KEPT_ROWS, 0});
}

static bool has_leftovers(const EngineFixture *fixture) {
    g_autofree char *path = store_path(fixture, "compaction.tmp");
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool compact(EngineFixture *fixture) {
    return engine_compact(fixture->engine, &(Compaction){0}, &fixture->error);
}

/* Calls `act` a number of times, while a part of the store has been copied. */
typedef struct {
    Cancellation cancellation;
    Compaction compaction;
    EngineFixture *fixture;
    void (*act)(EngineFixture *fixture, Error *error);
    int times;
} Meddler;

static bool meddle(Cancellation *cancellation, Error *error) {
    Meddler *meddler = (Meddler *)cancellation;
    if (meddler->times > 0 && meddler->compaction.copied_bytes > KEPT_BYTES / 3) {
        meddler->times--;
        meddler->act(meddler->fixture, error);
    }
    return !error_is_set(error);
}

static bool compact_beside(EngineFixture *fixture, void (*act)(EngineFixture *, Error *),
                           int times) {
    Meddler meddler = {{.check = meddle}, .fixture = fixture, .act = act, .times = times};
    meddler.compaction.cancellation = &meddler.cancellation;
    Error error = {0};
    bool is_done = engine_compact(fixture->engine, &meddler.compaction, &error);
    error_adopt(&fixture->error, &error);
    assert_true(meddler.times < times);
    assert_false(has_leftovers(fixture));
    return is_done;
}

static void a_snapshot_outlives_two_compactions(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, ALL_ROWS, ROW_SIZE});
    EngineTxn *old = fixture_snapshot(fixture);
    fixture_run(fixture, ENGINE_BULK, rows_delete, &(Rows){KEPT_ROWS, ALL_ROWS - KEPT_ROWS, 0});
    Compaction compaction = {0};
    assert_true(engine_compact(fixture->engine, &compaction, &fixture->error));
    assert_true(compaction.is_space_held);
    assert_in_range(store_file_size(fixture, "data.mdb"), KEPT_BYTES, KEPT_BYTES * 3 / 2);
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, KEPT_ROWS, 10});
    assert_true(compact(fixture));
    assert_int_equal(rows_count(old, 0, ROW_SIZE), ALL_ROWS);
    engine_release(old);
    assert_rows(fixture, (Rows){0, KEPT_ROWS, 10});
    assert_true(engine_compact(fixture->engine, &compaction, &fixture->error));
    assert_false(compaction.is_space_held);
}

/* Changes rows on both sides of the copy's place, and leaves one commit in the log. */
static void change_both_ends(EngineFixture *fixture, G_GNUC_UNUSED Error *error) {
    fixture_run(fixture, ENGINE_WRITE, rows_delete, &(Rows){0, 50, 0});
    fixture_run(fixture, ENGINE_BULK, rows_delete, &(Rows){50, 50, 0});
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){KEPT_ROWS, 100, ROW_SIZE});
    fixture_run(fixture, ENGINE_WRITE, rows_put, &(Rows){90, 10, ROW_SIZE});
}

static void compact_while_changing(EngineFixture *fixture) {
    leave_free_space(fixture);
    assert_true(compact_beside(fixture, change_both_ends, 1));
    assert_rows(fixture, (Rows){90, KEPT_ROWS + 10, ROW_SIZE});
}

static void changes_during_the_copy_reach_the_new_file(void **state) {
    EngineFixture *fixture = *state;
    assert_int_equal(await_child(child_start(fixture, compact_while_changing)), 0);
    fixture_open(fixture);
    assert_rows(fixture, (Rows){90, KEPT_ROWS + 10, ROW_SIZE});
}

static void change_too_many_keys(EngineFixture *fixture, G_GNUC_UNUSED Error *error) {
    fixture_run(fixture, ENGINE_BULK, rows_delete, &(Rows){KEPT_ROWS, 40000, 0});
    fixture_run(fixture, ENGINE_BULK, rows_delete, &(Rows){0, 10, 0});
}

static void a_large_change_restarts_the_copy_but_not_for_ever(void **state) {
    EngineFixture *fixture = *state;
    leave_free_space(fixture);
    assert_true(compact_beside(fixture, change_too_many_keys, 1));
    assert_rows(fixture, (Rows){10, KEPT_ROWS - 10, ROW_SIZE});
    assert_false(compact_beside(fixture, change_too_many_keys, 100));
    assert_store_error(fixture, EAGAIN,
                       "the store STORE changes faster than it can be copied; try again after its "
                       "bulk changes");
}

static void compact_too_and_give_up(EngineFixture *fixture, Error *error) {
    assert_false(compact(fixture));
    assert_store_error(fixture, EBUSY, "the store STORE is being compacted already");
    error_set_quiet(error, EINTR);
}

static void a_second_compaction_is_refused_and_a_cancelled_one_changes_nothing(void **state) {
    EngineFixture *fixture = *state;
    leave_free_space(fixture);
    uint64_t size = store_file_size(fixture, "data.mdb");
    assert_false(compact_beside(fixture, compact_too_and_give_up, 1));
    assert_error(&fixture->error, EINTR, "");
    assert_int_equal(store_file_size(fixture, "data.mdb"), size);
    rows_commit_each(fixture, (Rows){KEPT_ROWS, 1, ROW_SIZE});
    assert_true(compact(fixture));
    assert_rows(fixture, (Rows){0, KEPT_ROWS + 1, ROW_SIZE});
}

static atomic_bool has_renamed;

static int fail_directory_syncs_after_rename(DiskAction action, const char *path) {
    has_renamed = has_renamed || action == DISK_RENAME;
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    return has_renamed && action == DISK_SYNC && is_directory ? EIO : 0;
}

static void a_file_whose_name_is_not_durable_takes_no_commit(void **state) {
    EngineFixture *fixture = *state;
    leave_free_space(fixture);
    disk_set_hook(fail_directory_syncs_after_rename);
    assert_false(compact(fixture));
    assert_store_error(fixture, EIO, "cannot sync STORE: Input/output error");
    Rows more = {KEPT_ROWS, 10, ROW_SIZE};
    assert_false(engine_run(fixture->engine, ENGINE_BULK, rows_put, &more, &fixture->error));
    assert_store_error(fixture, EIO, "cannot sync STORE: Input/output error");
    disk_set_hook(NULL);
    fixture_run(fixture, ENGINE_BULK, rows_put, &more);
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){0, KEPT_ROWS + 10, ROW_SIZE});
}

static _Atomic uint64_t rows_written;
static atomic_bool is_over;

static void *write_and_read(void *context) {
    EngineFixture own = *(EngineFixture *)context;
    while (!is_over) {
        uint64_t row = rows_written;
        fixture_run(&own, row % 100 == 0 ? ENGINE_BULK : ENGINE_WRITE, rows_put,
                    &(Rows){row, 5, ROW_SIZE});
        rows_written = row + 5;
        assert_rows(&own, (Rows){0, row + 5, ROW_SIZE});
    }
    return NULL;
}

static void another_thread_sees_each_of_its_commits(void **state) {
    EngineFixture *fixture = *state;
    EngineFixture start = *fixture;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_and_read, &start), 0);
    for (int i = 0; i < 5 || rows_written < 500; i++) {
        assert_true(compact(fixture));
    }
    is_over = true;
    pthread_join(thread, NULL);
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){0, rows_written, ROW_SIZE});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_snapshot_outlives_two_compactions),
        ENGINE_TEST(changes_during_the_copy_reach_the_new_file),
        ENGINE_TEST(a_large_change_restarts_the_copy_but_not_for_ever),
        ENGINE_TEST(a_second_compaction_is_refused_and_a_cancelled_one_changes_nothing),
        ENGINE_TEST(a_file_whose_name_is_not_durable_takes_no_commit),
        ENGINE_TEST(another_thread_sees_each_of_its_commits),
    };
    fixture_use(open_flushing_often);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
