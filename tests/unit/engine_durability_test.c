/* When the local engine syncs and flushes, and what it does when the disk refuses. */
#include "tests/unit/engine_lmdb_support.h"

#include <malloc.h>
#include <stdatomic.h>

enum {
    ROW_SIZE = 100,
    PATIENCE_MS = 60 * 1000
};

static void sync_now(EngineFixture *fixture) {
    assert_true(engine_sync(fixture->engine, &fixture->error));
}

static void commits_are_synced_and_flushed_unasked(void **state) {
    EngineFixture *fixture = *state;
    rows_commit_each(fixture, (Rows){0, 100, 40000});
    for (int waited = 0;
         store_file_size(fixture, "log.0") > 1 << 20 || fixture_stats(fixture).log_syncs == 0;
         waited++) {
        assert_true(waited < PATIENCE_MS);
        g_usleep(1000);
    }
    assert_int_equal(fixture_stats(fixture).memory_bytes, 0);
}

static void work_that_changes_nothing_costs_nothing(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_WRITE, rows_put, &(Rows){0});
    fixture_settle(fixture);
    sync_now(fixture);
    EngineStats stats = fixture_stats(fixture);
    assert_int_equal(stats.commits + stats.log_bytes + stats.log_syncs + stats.flushes, 0);
}

static atomic_int syncs_begun;
static atomic_bool are_syncs_held;

static int hold_syncs(DiskAction action, G_GNUC_UNUSED const char *path) {
    if (action == DISK_SYNC) {
        syncs_begun++;
        while (are_syncs_held) {
            g_usleep(100);
        }
    }
    return action == DISK_COMMIT ? EPERM : 0;
}

static void *sync_engine(void *engine) {
    Error error = {0};
    return engine_sync(engine, &error) ? engine : NULL;
}

static void syncs_that_wait_together_share_the_next_one(void **state) {
    EngineFixture *fixture = *state;
    are_syncs_held = true;
    disk_set_hook(hold_syncs);
    GThread *threads[8];
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        rows_commit_each(fixture, (Rows){i, 1, ROW_SIZE});
        threads[i] = g_thread_new("sync", sync_engine, fixture->engine);
        while (syncs_begun == 0) {
            g_usleep(100);
        }
    }
    are_syncs_held = false;
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        assert_non_null(g_thread_join(threads[i]));
    }
    disk_set_hook(NULL);
    assert_int_equal(fixture_stats(fixture).log_syncs, 2);
}

static atomic_bool was_synced[2];

static int note_syncs(DiskAction action, const char *path) {
    if (action == DISK_SYNC) {
        was_synced[g_str_has_suffix(path, "log.1")] = true;
    }
    return action == DISK_COMMIT ? EPERM : 0;
}

static void a_sync_covers_the_generation_that_awaits_its_flush(void **state) {
    EngineFixture *fixture = *state;
    disk_set_hook(note_syncs);
    rows_commit_each(fixture, (Rows){0, 1, ROW_SIZE});
    assert_false(engine_run(fixture->engine, ENGINE_BULK, rows_put, &(Rows){0}, &(Error){0}));
    rows_commit_each(fixture, (Rows){1, 1, ROW_SIZE});
    sync_now(fixture);
    disk_set_hook(NULL);
    assert_true(was_synced[0] && was_synced[1]);
}

static void a_failed_sync_is_not_tried_again_on_the_same_records(void **state) {
    EngineFixture *fixture = *state;
    disk_fail(DISK_SYNC, EIO);
    disk_fail(DISK_COMMIT, EPERM);
    rows_commit_each(fixture, (Rows){0, 5, ROW_SIZE});
    for (int i = 0; i < 2; i++) {
        assert_false(engine_sync(fixture->engine, &fixture->error));
        assert_store_error(fixture, EPERM, "cannot use STORE/data.mdb: Operation not permitted");
        disk_fail(DISK_SYNC, 0);
    }
    disk_fail(DISK_COMMIT, 0);
    sync_now(fixture);
    EngineStats stats = fixture_stats(fixture);
    assert_int_equal(stats.log_syncs, 0);
    assert_int_equal(stats.flushes, 1);
}

static void a_failed_append_is_undone(void **state) {
    EngineFixture *fixture = *state;
    rows_commit_each(fixture, (Rows){0, 5, ROW_SIZE});
    disk_fail(DISK_WRITE, EIO);
    assert_false(
        engine_run(fixture->engine, ENGINE_WRITE, rows_put, &(Rows){3, 9, 1}, &fixture->error));
    disk_fail(DISK_WRITE, 0);
    assert_int_equal(fixture->error.code, EIO);
    error_clear(&fixture->error);
    rows_commit_each(fixture, (Rows){5, 1, ROW_SIZE});
    assert_rows(fixture, (Rows){0, 6, ROW_SIZE});
}

static void a_write_that_the_log_has_no_room_for_goes_to_the_tree(void **state) {
    EngineFixture *fixture = *state;
    rows_commit_each(fixture, (Rows){0, 5, ROW_SIZE});
    assert_true(engine_admit(fixture->engine, ROW_SIZE, PATIENCE_MS, &fixture->error));
    disk_fail(DISK_WRITE, ENOSPC);
    rows_commit_each(fixture, (Rows){5, 2, ROW_SIZE});
    disk_fail(DISK_WRITE, 0);
    engine_dismiss(fixture->engine);
    assert_int_equal(fixture_stats(fixture).memory_bytes, 0);
    assert_rows(fixture, (Rows){0, 7, ROW_SIZE});
}

static void after_a_failed_flush_only_removals_are_admitted(void **state) {
    static const char FULL[] = "the disk that holds STORE/data.mdb is full; free some space";
    EngineFixture *fixture = *state;
    disk_fail(DISK_COMMIT, ENOSPC);
    rows_commit_each(fixture, (Rows){0, 10, ROW_SIZE});
    assert_false(engine_run(fixture->engine, ENGINE_BULK, rows_put, &(Rows){0}, &fixture->error));
    assert_store_error(fixture, ENOSPC, FULL);
    assert_false(engine_admit(fixture->engine, 1, PATIENCE_MS, &fixture->error));
    assert_store_error(fixture, ENOSPC, FULL);

    assert_true(engine_admit(fixture->engine, 0, 0, &fixture->error));
    fixture_run(fixture, ENGINE_WRITE, rows_delete, &(Rows){0, 4, 0});
    engine_dismiss(fixture->engine);
    sync_now(fixture);
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){4, 6, ROW_SIZE});

    disk_fail(DISK_COMMIT, 0);
    assert_true(engine_admit(fixture->engine, 1, PATIENCE_MS, &fixture->error));
    engine_dismiss(fixture->engine);
}

static void memory_stays_bounded_while_flushes_fail(void **state) {
    EngineFixture *fixture = *state;
    fixture->open = open_flushing_often;
    fixture_reopen(fixture);
    disk_fail(DISK_COMMIT, EPERM);
    Rows next = {0, 1, ROW_SIZE};
    for (; engine_run(fixture->engine, ENGINE_WRITE, rows_put, &next, &fixture->error);
         next.first++) {
        assert_true(fixture_stats(fixture).memory_bytes < 1 << 20);
    }
    disk_fail(DISK_COMMIT, 0);
    assert_int_equal(fixture->error.code, EPERM);
    error_clear(&fixture->error);
    rows_commit_each(fixture, next);
    assert_rows(fixture, (Rows){0, next.first + 1, ROW_SIZE});
}

static void closing_reports_commits_that_may_be_lost(void **state) {
    EngineFixture *fixture = *state;
    disk_fail(DISK_SYNC, EIO);
    disk_fail(DISK_COMMIT, EPERM);
    rows_commit_each(fixture, (Rows){0, 1, ROW_SIZE});
    assert_false(engine_close(g_steal_pointer(&fixture->engine), &fixture->error));
    disk_fail(DISK_SYNC, 0);
    disk_fail(DISK_COMMIT, 0);
    assert_store_error(fixture, EPERM, "cannot use STORE/data.mdb: Operation not permitted");
}

static size_t heap_bytes(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void load_and_give_up(EngineTxn *txn, void *context) {
    size_t before = heap_bytes();
    rows_put(txn, context);
    assert_true(heap_bytes() < before + (40 << 20));
    assert_int_equal(rows_count(txn, 0, ((Rows *)context)->size), ((Rows *)context)->count);
    error_set_quiet(engine_error(txn), ECANCELED);
}

static void a_huge_bulk_spills_and_gives_its_disk_space_back(void **state) {
    EngineFixture *fixture = *state;
    uint64_t size = store_file_size(fixture, "data.mdb");
    assert_false(engine_run(fixture->engine, ENGINE_BULK, load_and_give_up, &(Rows){0, 1500, 60000},
                            &fixture->error));
    assert_error(&fixture->error, ECANCELED, "");
    assert_int_equal(store_file_size(fixture, "data.mdb"), size);
    assert_rows(fixture, (Rows){0});
}

static void rewrite_spilled_pages(EngineTxn *txn, G_GNUC_UNUSED void *context) {
    rows_put(txn, &(Rows){0, 30000, 700});
    rows_put(txn, &(Rows){0, 30000, 900});
    rows_delete(txn, &(Rows){0, 10000, 0});
}

static void spilled_pages_can_change_again(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rewrite_spilled_pages, NULL);
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){10000, 20000, 900});
}

static void a_bulk_reuses_the_pages_that_the_one_before_it_freed(void **state) {
    EngineFixture *fixture = *state;
    Rows rows = {0, 15000, 700};
    fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    uint64_t one_copy = store_file_size(fixture, "data.mdb");
    for (int i = 0; i < 3; i++) {
        fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    }
    assert_in_range(store_file_size(fixture, "data.mdb"), one_copy, one_copy * 5 / 2);
    assert_rows(fixture, rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(commits_are_synced_and_flushed_unasked),
        ENGINE_TEST(work_that_changes_nothing_costs_nothing),
        ENGINE_TEST(syncs_that_wait_together_share_the_next_one),
        ENGINE_TEST(a_sync_covers_the_generation_that_awaits_its_flush),
        ENGINE_TEST(a_failed_sync_is_not_tried_again_on_the_same_records),
        ENGINE_TEST(a_failed_append_is_undone),
        ENGINE_TEST(a_write_that_the_log_has_no_room_for_goes_to_the_tree),
        ENGINE_TEST(after_a_failed_flush_only_removals_are_admitted),
        ENGINE_TEST(memory_stays_bounded_while_flushes_fail),
        ENGINE_TEST(closing_reports_commits_that_may_be_lost),
        ENGINE_TEST(a_huge_bulk_spills_and_gives_its_disk_space_back),
        ENGINE_TEST(spilled_pages_can_change_again),
        ENGINE_TEST(a_bulk_reuses_the_pages_that_the_one_before_it_freed),
    };
    fixture_use(open_plain);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
