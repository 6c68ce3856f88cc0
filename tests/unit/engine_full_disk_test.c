/* The local engine on a small tmpfs, mounted where only this process sees it. */
#include "tests/unit/engine_lmdb_support.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

enum {
    DISK_BYTES = 16 << 20,
    PAGE_BYTES = 4096,
    PATIENCE_MS = 60 * 1000
};

static bool has_namespace;

static bool write_setting(const char *path, const char *text) {
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0, NULL);
}

static bool enter_namespace(void) {
    g_autofree char *users = g_strdup_printf("0 %u 1", getuid());
    g_autofree char *groups = g_strdup_printf("0 %u 1", getgid());
    bool is_inside = unshare(CLONE_NEWNS) == 0 || (unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
                                                   write_setting("/proc/self/uid_map", users) &&
                                                   write_setting("/proc/self/setgroups", "deny") &&
                                                   write_setting("/proc/self/gid_map", groups));
    return is_inside && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
}

static EngineFixture *move_to_small_disk(void **state) {
    EngineFixture *fixture = *state;
    fixture_close(fixture);
    g_autofree char *options = g_strdup_printf("size=%d", DISK_BYTES);
    if (!has_namespace || mount("widefs-test", fixture->directory, "tmpfs", 0, options) != 0) {
        skip();
    }
    fixture_open(fixture);
    return fixture;
}

static int leave_small_disk(void **state) {
    EngineFixture *fixture = *state;
    fixture_close(fixture);
    umount2(fixture->directory, MNT_DETACH);
    return fixture_tear_down(state);
}

/* What is admitted must commit, but for a large value where the engine has warned of that. */
static bool try_row(EngineFixture *fixture, EngineBody *body, uint64_t number, size_t size) {
    if (!engine_admit(fixture->engine, size, PATIENCE_MS, &fixture->error)) {
        assert_int_equal(fixture->error.code, ENOSPC);
        error_clear(&fixture->error);
        return false;
    }
    EngineStats stats;
    engine_stats(fixture->engine, &stats);
    bool is_committed =
        engine_run(fixture->engine, ENGINE_WRITE, body, &(Rows){number, 1, size}, &fixture->error);
    engine_dismiss(fixture->engine);
    if (stats.is_tight && size > PAGE_BYTES && fixture->error.code == ENOSPC) {
        error_clear(&fixture->error);
    }
    assert_no_error(&fixture->error);
    return is_committed;
}

static Rows fill(EngineFixture *fixture, size_t size) {
    Rows rows = {0, 0, size};
    while (try_row(fixture, rows_put, rows.count, size)) {
        rows.count++;
    }
    return rows;
}

/* In an order that touches many pages before it frees one. */
static void remove_all(EngineFixture *fixture, Rows rows) {
    enum {
        STRIDE = 37
    };
    for (uint64_t start = 0; start < STRIDE; start++) {
        for (uint64_t number = start; number < rows.count; number += STRIDE) {
            assert_true(try_row(fixture, rows_delete, number, 0));
        }
    }
    assert_rows(fixture, (Rows){0});
}

static void a_store_fills_empties_and_fills_again(void **state) {
    static const size_t SIZES[] = {200, 60000, 1500, 2100, 60000, 200};
    EngineFixture *fixture = move_to_small_disk(state);
    for (size_t i = 0; i < G_N_ELEMENTS(SIZES); i++) {
        Rows rows = fill(fixture, SIZES[i]);
        assert_true(rows.count * rows.size > DISK_BYTES / 4);
        fixture_settle(fixture);
        if (i % 2 == 0) {
            fixture_reopen(fixture);
        }
        assert_rows(fixture, rows);
        remove_all(fixture, rows);
    }
    Rows large = {0, 16, 64 << 10};
    assert_true(
        engine_admit(fixture->engine, large.count * large.size, PATIENCE_MS, &fixture->error));
    fixture_run(fixture, ENGINE_WRITE, rows_put, &large);
    engine_dismiss(fixture->engine);
}

/*
 * The costliest flush for its bytes: each write overflows a full block, which then takes two pages.
 * The disk cannot hold that for all blocks, so admission must stop in time.
 */
static void writes_that_each_split_a_block_are_admitted_only_while_they_fit(void **state) {
    enum {
        ROWS_PER_BLOCK = 19
    };
    EngineFixture *fixture = move_to_small_disk(state);
    Rows rows = {0, 48000, 200};
    size_t larger_size = 2 * rows.size;
    fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    uint64_t ballast = store_file_size(fixture, "ballast");
    uint64_t number = 0;
    while (number < rows.count && try_row(fixture, rows_put, number, larger_size)) {
        number += ROWS_PER_BLOCK;
    }
    assert_in_range(number, rows.count / 8, rows.count - 1);
    fixture_settle(fixture);
    assert_int_equal(fixture_stats(fixture).memory_bytes, 0);
    assert_int_equal(store_file_size(fixture, "ballast"), ballast);
}

static void take_all_space(const EngineFixture *fixture) {
    static const char BLOCK[4096];
    g_autofree char *path = store_path(fixture, "intruder");
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    while (write(descriptor, BLOCK, sizeof BLOCK) > 0) {
    }
    assert_int_equal(errno, ENOSPC);
    close(descriptor);
}

static void another_program_fills_the_disk(void **state) {
    EngineFixture *fixture = move_to_small_disk(state);
    Rows rows = {0, 3000, 1000};
    rows_commit_each(fixture, rows);
    take_all_space(fixture);
    assert_false(try_row(fixture, rows_put, rows.count, 3 << 20));
    fixture_close(fixture);
    take_all_space(fixture);
    fixture_open(fixture);
    assert_rows(fixture, rows);
    rows.count--;
    assert_true(try_row(fixture, rows_delete, rows.count, 0));

    g_autofree char *path = store_path(fixture, "intruder");
    assert_int_equal(remove(path), 0);
    assert_rows(fixture, rows);
    assert_true(try_row(fixture, rows_put, rows.count++, rows.size));
    fixture_reopen(fixture);
    assert_rows(fixture, rows);
}

static void removals_make_room_on_a_disk_that_another_filled(void **state) {
    EngineFixture *fixture = move_to_small_disk(state);
    Rows rows = {0, 20000, 200};
    fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    take_all_space(fixture);
    fixture_reopen(fixture);
    assert_false(try_row(fixture, rows_put, rows.count, rows.size));
    remove_all(fixture, rows);
    assert_true(fill(fixture, rows.size).count > rows.count / 4);
    fixture_settle(fixture);
}

static void a_bulk_that_does_not_fit_changes_nothing(void **state) {
    EngineFixture *fixture = move_to_small_disk(state);
    rows_commit_each(fixture, (Rows){0, 10, 1000});
    for (uint64_t count = 15000; count <= 30000; count += 15000) {
        assert_false(engine_run(fixture->engine, ENGINE_BULK, rows_put, &(Rows){0, count, 1001},
                                &fixture->error));
        assert_int_equal(fixture->error.code, ENOSPC);
        assert_non_null(strstr(fixture->error.message, "is full"));
        error_clear(&fixture->error);
        assert_rows(fixture, (Rows){0, 10, 1000});
    }
    assert_true(fill(fixture, 1000).count > 5000);
}

static void delete_odd_rows(EngineTxn *txn, void *rows) {
    for (uint64_t number = 1; number < ((const Rows *)rows)->count; number += 2) {
        rows_delete(txn, &(Rows){number, 1, 0});
    }
}

static uint64_t count_keys(EngineFixture *fixture) {
    EngineTxn *snapshot = fixture_snapshot(fixture);
    EngineScan *scan = rows_scan(snapshot, false);
    uint64_t count = 0;
    Bytes key;
    Bytes value;
    while (engine_next(scan, &key, &value)) {
        count++;
    }
    engine_scan_close(scan);
    engine_release(snapshot);
    return count;
}

/* The old reader keeps the steps from reusing any page, so the flush stops halfway. */
static void a_stepwise_delete_is_whole_while_a_reader_holds_up_its_flush(void **state) {
    EngineFixture *fixture = move_to_small_disk(state);
    Rows rows = {0, 60000, 200};
    fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    EngineTxn *old = fixture_snapshot(fixture);
    fixture_run(fixture, ENGINE_BULK, delete_odd_rows, &rows);
    assert_true(fixture_stats(fixture).memory_bytes > 0);
    assert_int_equal(count_keys(fixture), rows.count / 2);
    assert_int_equal(rows_count(old, 0, rows.size), rows.count);
    engine_release(old);

    fixture_settle(fixture);
    assert_int_equal(fixture_stats(fixture).memory_bytes, 0);
    assert_true(try_row(fixture, rows_put, rows.count, rows.size));
    fixture_reopen(fixture);
    assert_int_equal(count_keys(fixture), rows.count / 2 + 1);
}

#define SMALL_DISK_TEST(test)                                                                      \
    cmocka_unit_test_setup_teardown(test, fixture_set_up, leave_small_disk)

int main(void) {
    const struct CMUnitTest tests[] = {
        SMALL_DISK_TEST(a_store_fills_empties_and_fills_again),
        SMALL_DISK_TEST(writes_that_each_split_a_block_are_admitted_only_while_they_fit),
        SMALL_DISK_TEST(another_program_fills_the_disk),
        SMALL_DISK_TEST(removals_make_room_on_a_disk_that_another_filled),
        SMALL_DISK_TEST(a_stepwise_delete_is_whole_while_a_reader_holds_up_its_flush),
        SMALL_DISK_TEST(a_bulk_that_does_not_fit_changes_nothing),
    };
    has_namespace = enter_namespace();
    fixture_use(open_plain);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
