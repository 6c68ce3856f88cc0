/* What the engine knows of LMDB beyond its API. This program stands in for a few calls of LMDB. */
#include "store/engine/lmdb/guard.h"
#include "tests/unit/engine_lmdb_support.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum {
    SMALL_PAGE = 4096,
    LARGE_PAGE = 16384,
    /* In a meta page, the size of a page follows a magic, a version and two words. */
    PAGE_SIZE_OFFSET = sizeof(Page) + 2 * sizeof(uint32_t) + 2 * sizeof(size_t),
    MIB = 1 << 20,
    VALUE_SIZE = 300,
    /* Rows of this size lie two to a block. */
    HALF_BLOCK = 1900,
    ROW_COUNT = 4000,
};

static bool is_version_1;
static bool creates_large_pages;
static bool next_put_meets_damage;

char *mdb_version(int *major, int *minor, int *patch) {
    char *text = REAL(mdb_version)(major, minor, patch);
    if (is_version_1) {
        *major = 1;
        *minor = *patch = 0;
    }
    return text;
}

/* An empty file is two meta pages. This makes one as a machine with 16K pages would. */
static void create_with_large_pages(const char *directory, unsigned flags, mdb_mode_t mode) {
    MDB_env *env = NULL;
    mdb_env_create(&env);
    assert_int_equal(REAL(mdb_env_open)(env, directory, flags, mode), MDB_SUCCESS);
    mdb_env_close(env);
    EngineFixture place = {.directory = (char *)directory};
    g_autoptr(GString) small = store_file_read(&place, "data.mdb");
    uint8_t large[2][LARGE_PAGE] = {0};
    for (size_t i = 0; i < 2; i++) {
        memcpy(large[i], small->str + i * small->len / 2, SMALL_PAGE);
        memcpy(large[i] + PAGE_SIZE_OFFSET, &(uint32_t){LARGE_PAGE}, sizeof(uint32_t));
    }
    store_file_write(&place, "data.mdb", bytes_of(large, sizeof large));
}

int mdb_env_open(MDB_env *env, const char *path, unsigned flags, mdb_mode_t mode) {
    if (creates_large_pages) {
        creates_large_pages = false;
        create_with_large_pages(path, flags, mode);
    }
    return REAL(mdb_env_open)(env, path, flags, mode);
}

int mdb_cursor_put(MDB_cursor *cursor, MDB_val *key, MDB_val *data, unsigned flags) {
    if (next_put_meets_damage) {
        next_put_meets_damage = false;
        guard_trip();
    }
    return REAL(mdb_cursor_put)(cursor, key, data, flags);
}

static void an_unknown_version_is_refused_before_anything_is_made(void **state) {
    EngineFixture *fixture = *state;
    fixture_erase(fixture);
    is_version_1 = true;
    Engine *engine = fixture->open(fixture->directory, &fixture->error);
    is_version_1 = false;
    assert_null(engine);
    assert_error(&fixture->error, ENOTSUP,
                 "widefs does not know the pages of LMDB 1.0.0; install a release from 0.9.24 to "
                 "0.9.69");
    assert_int_equal(rmdir(fixture->directory), 0);
    fixture_open(fixture);
}

static void assert_sound(EngineFixture *fixture) {
    EngineTxn *snapshot = fixture_snapshot(fixture);
    engine_verify(snapshot, NULL);
    engine_release(snapshot);
    assert_no_error(&fixture->error);
}

static void a_store_with_large_pages_works(void **state) {
    EngineFixture *fixture = *state;
    fixture_erase(fixture);
    creates_large_pages = true;
    fixture_open(fixture);
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, ROW_COUNT, VALUE_SIZE});
    fixture_reopen(fixture);
    fixture_run(fixture, ENGINE_BULK, rows_delete, &(Rows){0, 100, 0});
    assert_rows(fixture, (Rows){100, ROW_COUNT - 100, VALUE_SIZE});
    assert_sound(fixture);
    assert_int_equal(fixture_stats(fixture).used_bytes % LARGE_PAGE, 0);
}

/* The kernel chooses where LMDB's map lies, so this lays a copy of the file at each offset. */
static void large_pages_are_found_wherever_the_map_starts(void **state) {
    EngineFixture *fixture = *state;
    a_store_with_large_pages_works(state);
    fixture_close(fixture);
    g_autoptr(GString) file = store_file_read(fixture, "data.mdb");
    MDB_env *env = NULL;
    MDB_txn *txn = NULL;
    MDB_dbi database = 0;
    MDB_val record;
    PageMap real = {.page_bytes = LARGE_PAGE};
    mdb_env_create(&env);
    assert_int_equal(mdb_env_open(env, fixture->directory, MDB_RDONLY | MDB_NOLOCK, 0), 0);
    assert_int_equal(mdb_txn_begin(env, NULL, MDB_RDONLY, &txn), 0);
    assert_int_equal(mdb_dbi_open(txn, NULL, 0, &database), 0);
    assert_int_equal(mdb_get(txn, database, &(MDB_val){4, (void *)"rows"}, &record), 0);
    assert_true(layout_find_map(env, record, &real));
    uint8_t *room = aligned_alloc(LARGE_PAGE, file->len + LARGE_PAGE);
    for (uint8_t *start = room; start < room + LARGE_PAGE; start += SMALL_PAGE) {
        bytes_copy(start, bytes_of_buffer(file));
        MDB_val moved = {record.mv_size, start + ((const uint8_t *)record.mv_data - real.start)};
        PageMap map = {.page_bytes = LARGE_PAGE};
        assert_true(layout_find_map(env, moved, &map));
        assert_ptr_equal(map.start, start);
        assert_true(page_is_whole(&map, page_of(&map, moved.mv_data)));
    }
    free(room);
    mdb_txn_abort(txn);
    mdb_env_close(env);
}

static int read_byte(void *address) {
    return *(volatile uint8_t *)address;
}

static void only_a_fault_inside_the_map_counts_as_damage(G_GNUC_UNUSED void **state) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *pages = mmap(NULL, 2 * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const PageMap map = {pages, page_bytes, 1};
    int *inside = shared_new(sizeof *inside);
    pid_t child = fork_test_child();
    if (child == 0) {
        guard_install();
        *inside = guard_call(&map, read_byte, pages);
        guard_call(&map, read_byte, pages + page_bytes);
        _exit(0);
    }
    int status = await_child(child);
    assert_int_equal(*inside, GUARD_TRIPPED);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    munmap(pages, 2 * page_bytes);
}

/* It runs in a child, since an abandoned writer keeps its memory until the process ends. */
static void cut_a_write_short(EngineFixture *fixture) {
    next_put_meets_damage = true;
    for (int i = 0; i < 2; i++) {
        assert_false(engine_run(fixture->engine, ENGINE_BULK, rows_delete, &(Rows){0, 1, 0},
                                &fixture->error));
        assert_store_error(fixture, EIO,
                           "STORE/data.mdb is damaged (a write stopped at a page that cannot be "
                           "read); restore a backup");
    }
    assert_rows(fixture, (Rows){0, 10, VALUE_SIZE});
    rows_commit_each(fixture, (Rows){10, 1, VALUE_SIZE});
    fixture_close(fixture);
}

static void a_write_that_is_cut_short_loses_nothing(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, 10, VALUE_SIZE});
    assert_int_equal(await_child(child_start(fixture, cut_a_write_short)), 0);
    fixture_open(fixture);
    assert_rows(fixture, (Rows){0, 11, VALUE_SIZE});
}

static size_t allocated_bytes(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void put_and_fail(EngineTxn *txn, void *rows) {
    rows_put(txn, rows);
    error_set_quiet(engine_error(txn), ECANCELED);
}

/* LMDB's list of spilled pages takes a megabyte. */
static void a_large_transaction_leaks_no_memory(void **state) {
    EngineFixture *fixture = *state;
    Rows rows = {0, 9000, 1900};
    fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    size_t before = allocated_bytes();
    fixture_run(fixture, ENGINE_BULK, rows_put, &rows);
    assert_false(engine_run(fixture->engine, ENGINE_BULK, put_and_fail, &rows, &fixture->error));
    assert_error(&fixture->error, ECANCELED, "");
    assert_in_range(allocated_bytes(), 0, before + MIB / 2);
    assert_rows(fixture, rows);
    assert_sound(fixture);
}

/* Zeroes the leaf that leads to the block that ends with the row, and returns the rows that are
 * lost with it. */
static Rows lose_leaf_of(EngineFixture *fixture, uint64_t row) {
    fixture_close(fixture);
    g_autoptr(GString) file = store_file_read(fixture, "data.mdb");
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    Rows lost = {0};
    Key key;
    row_key(&key, row);
    for (size_t offset = META_PAGES * page_bytes; offset < file->len; offset += page_bytes) {
        Page *page = (void *)(file->str + offset);
        if (!page_is_branch(page) && memmem(page, page_bytes, key.data, key.size) != NULL) {
            Decoder first = decoder_of(bytes_skip(page_key(page, 0), key.size - sizeof row));
            lost = (Rows){decode_ordered(&first) - 1, 2 * page_entry_count(page), 0};
            memset(page, 0, page_bytes);
        }
    }
    store_file_write(fixture, "data.mdb", bytes_of_buffer(file));
    fixture_open(fixture);
    return lost;
}

/* Counts the rows that can be read. */
static uint64_t count_past_damage(EngineFixture *fixture) {
    EngineTxn *snapshot = fixture_snapshot(fixture);
    EngineScan *scan = rows_scan(snapshot, false);
    uint64_t count = 0;
    Bytes key;
    Bytes value;
    for (int part = 0; part < 2; part++) {
        while (engine_next(scan, &key, &value)) {
            count++;
        }
        assert_int_equal(fixture->error.code, part == 0 ? EIO : 0);
        error_clear(&fixture->error);
    }
    engine_scan_close(scan);
    engine_release(snapshot);
    return count;
}

static bool has_row(EngineFixture *fixture, uint64_t row) {
    EngineTxn *snapshot = fixture_snapshot(fixture);
    Key key;
    Bytes value;
    bool is_found = engine_get(snapshot, row_key(&key, row), &value);
    engine_release(snapshot);
    assert_no_error(&fixture->error);
    return is_found;
}

/* Each flush merges pages, which brings the next deletions closer to the lost one. */
static void every_row_around_a_lost_page_can_be_deleted(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, ROW_COUNT, HALF_BLOCK});
    Rows lost = lose_leaf_of(fixture, ROW_COUNT / 2 + 1);
    /* Scans reach the next block, but a search for its first row passes through the lost leaf. */
    uint64_t after = lost.first + lost.count + 2;
    assert_false(engine_run(fixture->engine, ENGINE_WRITE, rows_delete, &(Rows){after - 1, 1, 0},
                            &fixture->error));
    assert_int_equal(fixture->error.code, EIO);
    error_clear(&fixture->error);
    uint64_t left = ROW_COUNT - lost.count;
    for (uint64_t distance = 1024; distance > 0; distance /= 2) {
        uint64_t count = (distance + 1) / 2;
        fixture_run(fixture, ENGINE_WRITE, rows_delete, &(Rows){lost.first - distance, count, 0});
        fixture_run(fixture, ENGINE_WRITE, rows_delete,
                    &(Rows){after + distance - count, count, 0});
        fixture_settle(fixture);
        left -= 2 * count;
        assert_int_equal(count_past_damage(fixture), left);
    }
    assert_false(has_row(fixture, after));
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){after, 1, VALUE_SIZE});
    fixture_reopen(fixture);
    assert_true(has_row(fixture, after));
    assert_false(has_row(fixture, after + 1));
}

int main(void) {
    fixture_use(open_plain);
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(an_unknown_version_is_refused_before_anything_is_made),
        ENGINE_TEST(a_store_with_large_pages_works),
        ENGINE_TEST(large_pages_are_found_wherever_the_map_starts),
        cmocka_unit_test(only_a_fault_inside_the_map_counts_as_damage),
        ENGINE_TEST(a_write_that_is_cut_short_loses_nothing),
        ENGINE_TEST(a_large_transaction_leaks_no_memory),
        ENGINE_TEST(every_row_around_a_lost_page_can_be_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
