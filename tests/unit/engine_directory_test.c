/* Which directories the local engine opens, and for whom. */
#include "tests/unit/engine_lmdb_support.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void a_new_store_is_private(void **state) {
    EngineFixture *fixture = *state;
    fixture_erase(fixture);
    assert_int_equal(rmdir(fixture->directory), 0);
    fixture_open(fixture);
    struct stat status;
    assert_int_equal(stat(fixture->directory, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    g_autoptr(GString) format = store_file_read(fixture, "FORMAT");
    assert_string_equal(format->str, "widefs store format 2\n");
}

static void lost_and_found_counts_as_empty(void **state) {
    EngineFixture *fixture = *state;
    fixture_erase(fixture);
    g_autofree char *path = store_path(fixture, "lost+found");
    assert_int_equal(mkdir(path, 0700), 0);
    fixture_open(fixture);
}

static void a_foreign_directory_is_left_alone(void **state) {
    EngineFixture *fixture = *state;
    fixture_erase(fixture);
    store_file_write(fixture, "data.mdb", LITERAL("someone else's"));
    assert_open_fails(
        fixture, ENOTEMPTY,
        "STORE is not a widefs store and is not empty; name a store or a new directory");
    g_autoptr(GDir) listing = g_dir_open(fixture->directory, 0, NULL);
    assert_string_equal(g_dir_read_name(listing), "data.mdb");
    assert_null(g_dir_read_name(listing));
    assert_int_equal(store_file_size(fixture, "data.mdb"), 14);
}

static void other_formats_are_refused(void **state) {
    EngineFixture *fixture = *state;
    fixture_close(fixture);
    store_file_write(fixture, "FORMAT", LITERAL("widefs store format 3\n"));
    assert_open_fails(
        fixture, ENOTSUP,
        "the store STORE has format 3, and this widefs reads up to 2; use a newer widefs");
    const char *const texts[] = {"", "widefs store format \n", "widefs store format 0\n", "A4"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        store_file_write(fixture, "FORMAT", bytes_of_text(texts[i]));
        assert_open_fails(
            fixture, EINVAL,
            "STORE/FORMAT does not name a widefs format; check the path, or restore a backup");
    }
}

static void a_missing_file_is_not_replaced(void **state) {
    EngineFixture *fixture = *state;
    fixture_close(fixture);
    const char *const names[] = {"log.1", "log.0", "data.mdb"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = store_path(fixture, names[i]);
        g_autofree char *message =
            g_strdup_printf("cannot open %s: No such file or directory", path);
        assert_int_equal(remove(path), 0);
        assert_open_fails(fixture, ENOENT, message);
    }
}

static void a_creation_that_was_cut_short_starts_over(void **state) {
    EngineFixture *fixture = *state;
    const DiskAction actions[] = {DISK_WRITE, DISK_RESIZE, DISK_SYNC, DISK_COMMIT, DISK_RENAME};
    for (size_t i = 0; i < G_N_ELEMENTS(actions); i++) {
        fixture_erase(fixture);
        disk_fail(actions[i], EPERM);
        assert_null(open_plain(fixture->directory, &fixture->error));
        disk_fail(actions[i], 0);
        assert_int_equal(fixture->error.code, EPERM);
        error_clear(&fixture->error);
        fixture_open(fixture);
        rows_commit_each(fixture, (Rows){0, 1, 10});
    }
}

static void a_second_opener_is_told_who_has_the_store(void **state) {
    assert_open_fails(*state, EBUSY,
                      "the store STORE is in use (under test); one process can have it at a time");
}

static void mark_closing(EngineFixture *fixture) {
    engine_announce_close(fixture->engine);
}

static void the_note_of_a_dead_owner_is_ignored(void **state) {
    EngineFixture *fixture = *state;
    crash_after(fixture, mark_closing);
    fixture->open = open_read_only;
    fixture_open(fixture);
    assert_open_fails(
        fixture, EBUSY,
        "the store STORE is in use (by another process); one process can have it at a time");
}

static void *close_slowly(void *engine) {
    Error error = {0};
    g_usleep(1300 * 1000);
    engine_close(engine, &error);
    return NULL;
}

static void a_closing_owner_is_awaited_past_the_grace(void **state) {
    EngineFixture *fixture = *state;
    rows_commit_each(fixture, (Rows){0, 3, 10});
    mark_closing(fixture);
    GThread *owner = g_thread_new("owner", close_slowly, fixture->engine);
    fixture_open(fixture);
    g_thread_join(owner);
    assert_rows(fixture, (Rows){0, 3, 10});
}

static void write_some_rows(EngineFixture *fixture) {
    rows_commit_each(fixture, (Rows){0, 20, 10});
}

static GString *read_all_files(const EngineFixture *fixture) {
    GString *all = g_string_new(NULL);
    g_autoptr(GDir) listing = g_dir_open(fixture->directory, 0, NULL);
    for (const char *name; (name = g_dir_read_name(listing)) != NULL;) {
        g_autoptr(GString) content = store_file_read(fixture, name);
        buffer_add(all, bytes_of_buffer(content));
    }
    return all;
}

static void a_reader_replays_the_log_and_writes_nothing(void **state) {
    static const char REFUSAL[] = "the store is read-only; mount it without ro to change it";
    EngineFixture *fixture = *state;
    crash_after(fixture, write_some_rows);
    g_autoptr(GString) before = read_all_files(fixture);
    fixture->open = open_read_only;
    fixture_open(fixture);
    assert_rows(fixture, (Rows){0, 20, 10});
    assert_false(engine_admit(fixture->engine, 0, 0, &fixture->error));
    assert_error(&fixture->error, EROFS, REFUSAL);
    assert_false(engine_run(fixture->engine, ENGINE_BULK, rows_put, &(Rows){0}, &fixture->error));
    assert_error(&fixture->error, EROFS, REFUSAL);
    assert_true(engine_sync(fixture->engine, &fixture->error));
    fixture_close(fixture);
    g_autoptr(GString) after = read_all_files(fixture);
    assert_true(g_string_equal(before, after));
}

static void a_reader_creates_no_store(void **state) {
    EngineFixture *fixture = *state;
    fixture_erase(fixture);
    fixture->open = open_read_only;
    assert_open_fails(fixture, ENOENT,
                      "STORE holds no store yet; mount it for writing to create one");
}

typedef struct {
    Cancellation cancellation;
    EngineFixture *fixture;
} Opener;

static bool try_to_open(Cancellation *opener, Error *error) {
    assert_open_fails(((Opener *)opener)->fixture, EBUSY,
                      "the store STORE is in use (being compacted or repaired); one process can "
                      "have it at a time");
    return error_set_quiet(error, EINTR);
}

static void an_opener_is_told_of_a_compaction(void **state) {
    EngineFixture *fixture = *state;
    fixture_close(fixture);
    Error error = {0};
    Opener opener = {{.check = try_to_open}, fixture};
    Compaction compaction = {.cancellation = &opener.cancellation};
    assert_false(lmdb_engine_compact(fixture->directory, &compaction, &error));
    assert_error(&error, EINTR, "");
    fixture_open(fixture);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_new_store_is_private),
        ENGINE_TEST(an_opener_is_told_of_a_compaction),
        ENGINE_TEST(lost_and_found_counts_as_empty),
        ENGINE_TEST(a_foreign_directory_is_left_alone),
        ENGINE_TEST(other_formats_are_refused),
        ENGINE_TEST(a_missing_file_is_not_replaced),
        ENGINE_TEST(a_creation_that_was_cut_short_starts_over),
        ENGINE_TEST(a_second_opener_is_told_who_has_the_store),
        ENGINE_TEST(the_note_of_a_dead_owner_is_ignored),
        ENGINE_TEST(a_closing_owner_is_awaited_past_the_grace),
        ENGINE_TEST(a_reader_replays_the_log_and_writes_nothing),
        ENGINE_TEST(a_reader_creates_no_store),
    };
    fixture_use(open_plain);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
