/* The local engine after crashes, power cuts and damage. */
#include "store/engine/lmdb/log.h"
#include "tests/unit/engine_lmdb_support.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    HALF_BLOCK = 1900,
    ROW_SIZE = 101,
    /* A header, the key of 9 bytes and the value with a byte for each size. */
    RECORD_SIZE = LOG_HEADER_SIZE + 1 + 9 + 1 + ROW_SIZE,
    SYNCED = 50,
    UNSYNCED = 100,
    SECTOR = 512,
};

#define DAMAGED_AT(commit)                                                                         \
    "the log of STORE is damaged at commit " #commit "; restore a backup, or empty log.0, "        \
    "log.1 and stamp to give up the commits that data.mdb does not hold"

/* Shared with the child. */
typedef struct {
    _Atomic uint64_t rows;
    _Atomic uint64_t id;
} Progress;

static Progress *progress;

static void write_until_killed(EngineFixture *fixture) {
    for (uint64_t step = 1;; step++) {
        uint64_t id = engine_new_id(fixture->engine, BYTES_EMPTY);
        Rows rows = {progress->rows, 3, ROW_SIZE};
        fixture_run(fixture, step % 500 == 0 ? ENGINE_BULK : ENGINE_WRITE, rows_put, &rows);
        progress->id = id;
        progress->rows += rows.count;
    }
}

static void a_killed_writer_loses_no_commit(void **state) {
    EngineFixture *fixture = *state;
    fixture->open = open_flushing_often;
    for (uint64_t round = 0; round < 25; round++) {
        uint64_t goal = progress->rows + 1 + round * 211;
        pid_t child = child_start(fixture, write_until_killed);
        while (progress->rows < goal) {
            assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
            g_usleep(100);
        }
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        /* A reader leaves the log for the next child to carry on. */
        fixture->engine = open_read_only(fixture->directory, &fixture->error);
        assert_no_error(&fixture->error);
        EngineTxn *snapshot = fixture_snapshot(fixture);
        uint64_t count = rows_count(snapshot, 0, ROW_SIZE);
        engine_release(snapshot);
        assert_true(count == progress->rows || count == progress->rows + 3);
        assert_true(engine_new_id(fixture->engine, BYTES_EMPTY) > progress->id);
        progress->rows = count;
    }
}

static void write_synced_then_unsynced(EngineFixture *fixture) {
    rows_commit_each(fixture, (Rows){0, SYNCED, ROW_SIZE});
    assert_true(engine_sync(fixture->engine, &fixture->error));
    disk_fail(DISK_SYNC, EIO);
    rows_commit_each(fixture, (Rows){SYNCED, UNSYNCED, ROW_SIZE});
}

/* A child that a slow disk stalls goes on in the other file. */
static void crash_with_one_generation(EngineFixture *fixture) {
    for (;;) {
        crash_after(fixture, write_synced_then_unsynced);
        g_autoptr(GString) other = store_file_read(fixture, "log.1");
        if (memmem(other->str, other->len, "row ", 4) == NULL) {
            return;
        }
        fixture_erase(fixture);
        fixture_open(fixture);
    }
}

static void spoil_record(const EngineFixture *fixture, const char *name, size_t record,
                         size_t byte) {
    g_autoptr(GString) log = store_file_read(fixture, name);
    log->str[record * RECORD_SIZE + byte] ^= 1;
    store_file_write(fixture, name, bytes_of_buffer(log));
}

static void reboot_and_open(EngineFixture *fixture) {
    disk_fail(DISK_IDENTIFY, ENOENT);
    fixture_open(fixture);
    disk_fail(DISK_IDENTIFY, 0);
}

static void a_last_record_torn_anywhere_is_dropped(void **state) {
    EngineFixture *fixture = *state;
    crash_with_one_generation(fixture);
    fixture->open = open_read_only;
    g_autoptr(GString) log = store_file_read(fixture, "log.0");
    size_t last = SYNCED + UNSYNCED - 1;
    for (size_t kept = 0; kept <= RECORD_SIZE; kept++) {
        store_file_write(fixture, "log.0", bytes_of(log->str, last * RECORD_SIZE + kept));
        fixture_open(fixture);
        assert_rows(fixture, (Rows){0, last + kept / RECORD_SIZE, ROW_SIZE});
        fixture_close(fixture);
    }
}

static void a_power_cut_leaves_the_commits_before_its_first_hole(void **state) {
    EngineFixture *fixture = *state;
    crash_with_one_generation(fixture);
    fixture->open = open_read_only;
    g_autoptr(GString) log = store_file_read(fixture, "log.0");
    g_string_truncate(log, (size_t)(SYNCED + UNSYNCED) * RECORD_SIZE);
    for (size_t hole = (log->len / SECTOR - 1) * SECTOR; hole >= (size_t)SYNCED * RECORD_SIZE;
         hole -= (size_t)2 * SECTOR) {
        memset(log->str + hole, 0xee, SECTOR);
        store_file_write(fixture, "log.0", bytes_of_buffer(log));
        reboot_and_open(fixture);
        assert_rows(fixture, (Rows){0, hole / RECORD_SIZE, ROW_SIZE});
        fixture_close(fixture);
    }
}

static void fill_the_hole(EngineFixture *fixture) {
    rows_commit_each(fixture, (Rows){SYNCED, 1, ROW_SIZE});
}

static void records_beyond_a_hole_never_return(void **state) {
    EngineFixture *fixture = *state;
    crash_with_one_generation(fixture);
    spoil_record(fixture, "log.0", SYNCED, 0);
    disk_fail(DISK_IDENTIFY, ENOENT);
    crash_after(fixture, fill_the_hole);
    reboot_and_open(fixture);
    assert_rows(fixture, (Rows){0, SYNCED + 1, ROW_SIZE});
}

static void a_hole_without_a_reboot_is_damage(void **state) {
    EngineFixture *fixture = *state;
    crash_with_one_generation(fixture);
    for (size_t byte = 0; byte < RECORD_SIZE; byte += 7) {
        spoil_record(fixture, "log.0", 99, byte);
        assert_open_fails(fixture, EIO, DAMAGED_AT(100));
        spoil_record(fixture, "log.0", 99, byte);
    }
    fixture_open(fixture);
    assert_rows(fixture, (Rows){0, SYNCED + UNSYNCED, ROW_SIZE});
}

static void a_hole_in_synced_records_is_damage_and_the_remedy_works(void **state) {
    EngineFixture *fixture = *state;
    crash_with_one_generation(fixture);
    spoil_record(fixture, "log.0", SYNCED - 1, RECORD_SIZE - 1);
    disk_fail(DISK_IDENTIFY, ENOENT);
    assert_open_fails(fixture, EIO, DAMAGED_AT(50));
    store_file_write(fixture, "log.0", BYTES_EMPTY);
    store_file_write(fixture, "log.1", BYTES_EMPTY);
    assert_open_fails(fixture, EIO, DAMAGED_AT(1));
    store_file_write(fixture, "stamp", BYTES_EMPTY);
    reboot_and_open(fixture);
    assert_rows(fixture, (Rows){0});
}

static void write_two_generations(EngineFixture *fixture) {
    disk_fail(DISK_SYNC, EIO);
    rows_commit_each(fixture, (Rows){0, 10, ROW_SIZE});
    assert_false(engine_sync(fixture->engine, &fixture->error));
    error_clear(&fixture->error);
    rows_commit_each(fixture, (Rows){10, 10, ROW_SIZE});
}

static void both_log_files_are_replayed_in_order(void **state) {
    EngineFixture *fixture = *state;
    crash_after(fixture, write_two_generations);
    fixture_open(fixture);
    assert_rows(fixture, (Rows){0, 20, ROW_SIZE});
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){0, 20, ROW_SIZE});
}

static void a_hole_in_the_older_file_cuts_off_the_newer(void **state) {
    EngineFixture *fixture = *state;
    crash_after(fixture, write_two_generations);
    spoil_record(fixture, "log.0", 9, 20);
    assert_open_fails(fixture, EIO, DAMAGED_AT(10));
    reboot_and_open(fixture);
    assert_rows(fixture, (Rows){0, 9, ROW_SIZE});
}

static void no_part_of_a_record_passes_for_a_header(void **state) {
    EngineFixture *fixture = *state;
    for (size_t size = 0; size <= ROW_SIZE; size++) {
        rows_commit_each(fixture, (Rows){0, 1, size});
    }
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){0, 1, ROW_SIZE});
}

static void a_tree_older_than_its_log_is_refused(void **state) {
    EngineFixture *fixture = *state;
    g_autoptr(GString) old_tree = store_file_read(fixture, "data.mdb");
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, SYNCED, ROW_SIZE});
    crash_after(fixture, fill_the_hole);
    store_file_write(fixture, "data.mdb", bytes_of_buffer(old_tree));
    assert_open_fails(fixture, EIO, DAMAGED_AT(2));
}

/*
 * Flips a bit at `offset` from the value of row 7, and expects a scan to fail at its block. Each
 * block has two rows.
 */
static void assert_damage_is_noticed(EngineFixture *fixture, int offset) {
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, 10, HALF_BLOCK});
    fixture_close(fixture);
    g_autoptr(GString) tree = store_file_read(fixture, "data.mdb");
    char *value = memmem(tree->str, tree->len, "row 7 ", 6);
    assert_non_null(value);
    value[offset] ^= 0x10;
    store_file_write(fixture, "data.mdb", bytes_of_buffer(tree));
    fixture_open(fixture);
    EngineTxn *snapshot = fixture_snapshot(fixture);
    assert_int_equal(rows_count(snapshot, 0, HALF_BLOCK), 6);
    engine_release(snapshot);
    assert_store_error(fixture, EIO,
                       "STORE/data.mdb is damaged (a record fails its checksum); restore a backup");
}

static void a_damaged_value_is_an_error(void **state) {
    EngineFixture *fixture = *state;
    assert_damage_is_noticed(fixture, 50);
    EngineTxn *snapshot = fixture_snapshot(fixture);
    Key key;
    Bytes value;
    assert_true(engine_get(snapshot, row_key(&key, 8), &value));
    assert_false(engine_get(snapshot, row_key(&key, 7), &value));
    engine_release(snapshot);
    assert_int_equal(fixture->error.code, EIO);
    error_clear(&fixture->error);
}

static void a_damaged_key_does_not_end_a_scan_quietly(void **state) {
    assert_damage_is_noticed(*state, -1);
}

static void a_tree_cut_short_is_refused(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, 500, ROW_SIZE});
    fixture_close(fixture);
    g_autoptr(GString) tree = store_file_read(fixture, "data.mdb");
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t size = tree->len - page; size >= 2 * page; size -= page) {
        store_file_write(fixture, "data.mdb", bytes_of(tree->str, size));
        assert_open_fails(fixture, EIO,
                          "STORE/data.mdb is damaged (its end is missing); restore a backup");
    }
    for (size_t size = 0; size <= 10; size += 10) {
        store_file_write(fixture, "data.mdb", bytes_of(tree->str, size));
        assert_open_fails(
            fixture, EIO,
            "STORE/data.mdb is damaged (MDB_INVALID: File is not an LMDB file); restore a backup");
    }
}

static void put_and_delete(EngineTxn *txn, void *rows) {
    rows_put(txn, rows);
    rows_delete(txn, rows);
}

static void a_tree_that_ends_in_unwritten_pages_is_sound(void **state) {
    EngineFixture *fixture = *state;
    for (int i = 0; i < 5; i++) {
        fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, 100, ROW_SIZE});
    }
    fixture_run(fixture, ENGINE_BULK, put_and_delete, &(Rows){100, 1, 768 << 10});
    assert_true(store_file_size(fixture, "data.mdb") < 768 << 10);
    fixture_reopen(fixture);
    assert_rows(fixture, (Rows){0, 100, ROW_SIZE});
}

/* The first run lacks room, so the second is stepwise. Its flush fails, as if it were killed. */
static void change_in_steps(EngineTxn *txn, void *context) {
    static bool has_run;
    Rows *rows = context;
    (rows->size > 0 ? rows_put : rows_delete)(txn, rows);
    has_run = !has_run;
    if (has_run) {
        error_set_quiet(engine_error(txn), ENOSPC);
    } else {
        disk_fail(DISK_COMMIT, EPERM);
    }
}

static void delete_absent_rows_in_steps(EngineFixture *fixture) {
    fixture_run(fixture, ENGINE_BULK, change_in_steps, &(Rows){0, 10, 0});
}

static void put_rows_in_steps(EngineFixture *fixture) {
    disk_fail(DISK_COMMIT, 0);
    fixture_run(fixture, ENGINE_BULK, change_in_steps, &(Rows){0, 10, ROW_SIZE});
}

/* Such a record is also left by a kill after the steps that deleted all that its ranges held. */
static void a_record_that_changes_nothing_is_flushed_before_a_bulk(void **state) {
    EngineFixture *fixture = *state;
    crash_after(fixture, delete_absent_rows_in_steps);
    crash_after(fixture, put_rows_in_steps);
    fixture_open(fixture);
    assert_rows(fixture, (Rows){0, 10, ROW_SIZE});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_killed_writer_loses_no_commit),
        ENGINE_TEST(a_last_record_torn_anywhere_is_dropped),
        ENGINE_TEST(a_power_cut_leaves_the_commits_before_its_first_hole),
        ENGINE_TEST(records_beyond_a_hole_never_return),
        ENGINE_TEST(a_hole_without_a_reboot_is_damage),
        ENGINE_TEST(a_hole_in_synced_records_is_damage_and_the_remedy_works),
        ENGINE_TEST(both_log_files_are_replayed_in_order),
        ENGINE_TEST(a_hole_in_the_older_file_cuts_off_the_newer),
        ENGINE_TEST(no_part_of_a_record_passes_for_a_header),
        ENGINE_TEST(a_tree_older_than_its_log_is_refused),
        ENGINE_TEST(a_damaged_value_is_an_error),
        ENGINE_TEST(a_damaged_key_does_not_end_a_scan_quietly),
        ENGINE_TEST(a_tree_cut_short_is_refused),
        ENGINE_TEST(a_tree_that_ends_in_unwritten_pages_is_sound),
        ENGINE_TEST(a_record_that_changes_nothing_is_flushed_before_a_bulk),
    };
    progress = shared_new(sizeof *progress);
    fixture_use(open_plain);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
