/* Copies, compaction, and reading a store beside its owner. */
#include "store/copy.h"
#include "tests/unit/store_support.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ROW_SIZE = 300,
    VISITS = 30,
};

static const uint8_t LARGE[100000] = {1};

static Engine *open_visiting(const char *directory, Error *error) {
    return lmdb_engine_open(directory, &(LmdbOptions){.read_only = true, .may_visit = true}, error);
}

static bool copy_to(TestStore *store, const char *directory, Cancellation *cancellation) {
    g_auto(Txn) txn = {0};
    return store_read(&store->caller, &txn) &&
           lmdb_engine_create(directory, txn.engine, copy_local_store,
                              &(CopyProgress){.cancellation = cancellation});
}

static void a_copy_has_the_same_content_and_fresh_ids(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/r/f:a", .value = bytes_of(LARGE, sizeof LARGE));
    g_autoptr(GString) expected = test_store_describe(store);
    TestStore *copy = g_new(TestStore, 1);
    *copy = (TestStore){scratch_make(), open_plain, .options = store->options};
    assert_true(copy_to(store, copy->directory, NULL));
    test_store_open(copy);
    g_autoptr(GString) found = test_store_describe(copy);
    assert_string_equal(found->str, expected->str);
    assert_true(engine_new_id(store_engine(copy->caller.store), BYTES_EMPTY) >=
                engine_new_id(store_engine(store->caller.store), BYTES_EMPTY));
    test_store_free(copy);
}

static void a_copy_of_several_batches_survives_conflicts(void **state) {
    EngineFixture *fixture = *state;
    const Rows rows = {0, 1100, 64 << 10};
    fixture_run(fixture, ENGINE_BULK, rows_put, (void *)&rows);
    EngineFixture target = {open_conflicting, .directory = scratch_make()};
    fixture_open(&target);
    EngineTxn *source = fixture_snapshot(fixture);
    CopyProgress progress = {0};
    assert_true(copy_store(source, target.engine, &progress));
    assert_int_equal(progress.records, rows.count);
    assert_rows(&target, rows);
    assert_false(copy_store(source, target.engine, &progress));
    assert_error(&fixture->error, ENOTEMPTY, "the target holds a store; name a new one");
    engine_release(source);
    fixture_close(&target);
    scratch_remove(target.directory);
}

static void an_interrupted_copy_is_removed_or_refused(void **state) {
    TestStore *store = *state;
    TestStore copy = {scratch_make(), open_plain, .options = store->options};
    assert_false(copy_to(store, copy.directory, &(Cancellation){cancel_at_once, UINT_MAX}));
    assert_error(&store->error, EINTR, "");
    assert_int_equal(rmdir(copy.directory), 0);

    Engine *target = open_plain(copy.directory, &copy.error);
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    assert_false(
        copy_store(txn.engine, target,
                   &(CopyProgress){.cancellation = &(Cancellation){cancel_at_once, UINT_MAX}}));
    assert_error(&store->error, EINTR, "");
    assert_true(engine_close(target, &copy.error));
    assert_false(test_store_try_open(&copy));
    assert_error(&copy.error, EIO,
                 "the store is a copy that was interrupted; remove it and copy again");
    scratch_remove(copy.directory);
}

static void compaction_shrinks_the_file_and_keeps_its_mode(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, 10000, ROW_SIZE});
    fixture_run(fixture, ENGINE_WRITE, rows_delete, &(Rows){100, 9900, 0});
    fixture_close(fixture);
    g_autofree char *path = store_path(fixture, "data.mdb");
    assert_int_equal(chmod(path, 0640), 0);
    assert_true(lmdb_engine_compact(fixture->directory, &(Compaction){0}, &fixture->error));
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);
    assert_in_range(status.st_size, 100 * ROW_SIZE, 200000);
    fixture_open(fixture);
    assert_rows(fixture, (Rows){0, 100, ROW_SIZE});
}

static _Atomic uint64_t *rows_written;

/* Each commit also overwrites an old row, so that the tree keeps reusing its pages. */
static void write_for_ever(EngineFixture *fixture) {
    for (uint64_t row = 0;; *rows_written = ++row) {
        fixture_run(fixture, row % 300 == 299 ? ENGINE_BULK : ENGINE_WRITE, rows_put,
                    &(Rows){row, 1, ROW_SIZE});
        rows_commit_each(fixture, (Rows){row * 7 % (row + 1) / 2, 1, ROW_SIZE});
        g_usleep(1);
    }
}

static void await_rows(uint64_t count) {
    while (*rows_written < count) {
        g_usleep(1000);
    }
}

static void a_visitor_sees_one_moment_of_a_busy_store(void **state) {
    EngineFixture *fixture = *state;
    rows_written = shared_new(sizeof *rows_written);
    fixture->open = open_flushing_often;
    pid_t owner = child_start(fixture, write_for_ever);
    fixture->open = open_visiting;
    await_rows(1);
    for (int i = 0; i < VISITS; i++) {
        uint64_t before = *rows_written;
        fixture_open(fixture);
        uint64_t after = *rows_written;
        await_rows(after + (i % 10 == 0 ? 1000 : 30));
        EngineTxn *snapshot = fixture_snapshot(fixture);
        assert_in_range(rows_count(snapshot, 0, ROW_SIZE), before, after + 1);
        assert_true(engine_verify(snapshot, NULL));
        engine_release(snapshot);
        fixture_close(fixture);
    }
    fixture_open(fixture);
    kill(owner, SIGKILL);
    assert_int_equal(await_child(owner), SIGKILL);
    pid_t compactor = fork_test_child();
    if (compactor == 0) {
        lmdb_engine_compact(fixture->directory, &(Compaction){0}, &fixture->error);
        assert_store_error(fixture, EBUSY,
                           "the store STORE is being checked or copied; try again later");
        _exit(0);
    }
    assert_int_equal(await_child(compactor), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_copy_has_the_same_content_and_fresh_ids),
        ENGINE_TEST(a_copy_of_several_batches_survives_conflicts),
        STORE_TEST(an_interrupted_copy_is_removed_or_refused),
        ENGINE_TEST(compaction_shrinks_the_file_and_keeps_its_mode),
        ENGINE_TEST(a_visitor_sees_one_moment_of_a_busy_store),
    };
    fixture_use(open_plain);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
