/* Changes in place to a large value: what they leave, and what they cost. */
#include "fs/tree/content.h"
#include "store/cell_edit.h"
#include "store/history.h"
#include "tests/unit/store_support.h"

#define COLUMN LITERAL("f\0a")

enum {
    PAGE = 4096,
    KEPT_VERSIONS = 3,
};

static bool go_on(G_GNUC_UNUSED Cancellation *cancellation, G_GNUC_UNUSED Error *error) {
    return true;
}

/* As an open file does before each change. */
static void merge_layers(TestStore *store, Content *content, uint64_t size) {
    g_auto(Content) copy = {0};
    Caller caller = store->caller;
    caller.cancellation = &(Cancellation){.check = go_on};
    content_begin_copy(&copy, content, size);
    assert_true(content_make_copy(&caller, &copy, 0));
    content_adopt_copy(content, &copy);
}

static void write_at(TestStore *store, Content *content, uint64_t offset, Bytes data) {
    if (content_is_costly_to_change(content, offset)) {
        merge_layers(store, content, UINT64_MAX);
        assert_false(content_is_costly_to_change(content, offset));
    }
    assert_true(content_write(&store->caller, content, 0, offset, data));
}

static void resize(TestStore *store, Content *content, uint64_t size) {
    if (content_is_costly_to_cut(content, size)) {
        merge_layers(store, content, size);
        assert_false(content_is_costly_to_cut(content, size));
    }
    content_resize(content, size);
}

static void put_value(Txn *txn, const Value *value, G_GNUC_UNUSED void *context) {
    Table *table = table_named(txn, "t");
    g_auto(RowEdit) edit = {0};
    KnownColumn column;
    Put put = PUT_ORDINARY;
    put.value = *value;
    table_use_column(table, COLUMN, &column);
    row_edit_begin(&edit, table, LITERAL("r"));
    cell_put(&edit, &column, &put);
    row_edit_finish(&edit);
}

static void commit(TestStore *store, Content *content) {
    test_clock++;
    assert_true(content_commit(&store->caller, content, 0, put_value, NULL));
}

/* `expected` is the newest first, and NULL where there is no such version yet. */
static void assert_versions(TestStore *store, GByteArray *const *expected) {
    g_auto(Txn) txn = {0};
    Row row;
    Cell cell;
    assert_true(store_read(&store->caller, &txn));
    assert_true(row_get(table_named(&txn, "t"), LITERAL("r"), &row));
    assert_true(row_get_cell(&row, COLUMN, &cell));
    g_autoptr(GString) space = g_string_new(NULL);
    g_auto(VersionScan) scan = version_scan_open(&txn, &cell, ALL_VERSIONS(true));
    for (size_t rank = 0; rank < KEPT_VERSIONS && expected[rank] != NULL; rank++) {
        Version version;
        assert_true(version_scan_next(&scan, &version));
        Bytes found = value_load(&txn, &version.value, space);
        assert_true(bytes_equal(found, bytes_of(expected[rank]->data, expected[rank]->len)));
    }
}

static void set_size(GByteArray *file, guint size) {
    guint old_size = MIN(file->len, size);
    g_byte_array_set_size(file, size);
    memset(file->data + old_size, 0, size - old_size);
}

static guint pick(GRand *random, guint limit) {
    return (guint)g_rand_int_range(random, 0, (gint32)limit);
}

static void change_at_random(TestStore *store, Content *content, GByteArray *file, GRand *random) {
    enum {
        LIMIT = 3 << 20
    };
    guint kind = pick(random, 40);
    guint offset = kind < 4 ? file->len : pick(random, LIMIT);
    if (kind == 4) {
        resize(store, content, offset + 1);
        set_size(file, offset + 1);
        return;
    }
    guint size = 1 + pick(random, kind < 7 ? LIMIT / 4 : 2 * PAGE);
    set_size(file, MAX(file->len, offset + size));
    guint seed = pick(random, 256);
    for (guint i = 0; i < size; i++) {
        file->data[offset + i] = (uint8_t)(seed + i / 7);
    }
    write_at(store, content, offset, bytes_of(file->data + offset, size));
}

static void every_version_stays_what_it_was(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = KEPT_VERSIONS);
    g_autoptr(GRand) random = g_rand_new_with_seed(test_setting("MODEL_SEED", 1));
    g_autoptr(GByteArray) file = g_byte_array_sized_new(1);
    GByteArray *versions[KEPT_VERSIONS] = {0};
    g_auto(Content) content = {0};
    for (int round = 0; round < 150; round++) {
        for (guint changes = 1 + pick(random, 4); changes > 0; changes--) {
            change_at_random(store, &content, file, random);
        }
        guint offset = pick(random, file->len);
        g_autofree uint8_t *found = g_malloc(file->len - offset);
        assert_true(content_read(&store->caller, &content, offset, file->len - offset, found));
        assert_memory_equal(found, file->data + offset, file->len - offset);

        commit(store, &content);
        g_clear_pointer(&versions[KEPT_VERSIONS - 1], g_byte_array_unref);
        memmove(versions + 1, versions, (KEPT_VERSIONS - 1) * sizeof(GByteArray *));
        versions[0] = g_byte_array_append(g_byte_array_new(), file->data, file->len);
        if (round % 10 == 0) {
            assert_store_is_sound(store);
        }
        test_store_catch_up(store);
        assert_versions(store, versions);
    }
    content_free(&content);
    ACT(store, DO_REMOVE, "t/r");
    test_store_catch_up(store);
    assert_int_equal(test_store_count(store, SPACE_BLOBS), 0);
    for (size_t rank = 0; rank < KEPT_VERSIONS; rank++) {
        g_byte_array_unref(versions[rank]);
    }
}

static uint64_t stored_bytes(TestStore *store) {
    test_store_catch_up(store);
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    g_autoptr(EngineScan) scan = txn_scan_under(&txn, bytes_of(&(uint8_t){SPACE_BLOBS}, 1), NULL);
    uint64_t total = 0;
    for (Bytes key, value; engine_next(scan, &key, &value);) {
        total += value.size;
    }
    return total;
}

static uint64_t written_bytes(TestStore *store) {
    EngineStats stats;
    engine_stats(store_engine(store->caller.store), &stats);
    return stats.log_bytes;
}

static void fill(TestStore *store, Content *content, uint64_t size) {
    static const uint8_t piece[64 << 10] = {1};
    for (uint64_t offset = 0; offset < size; offset += sizeof piece) {
        write_at(store, content, offset, bytes_of(piece, sizeof piece));
    }
    commit(store, content);
}

static void a_commit_for_each_page_costs_a_few_pages(void **state) {
    enum {
        PAGES = 512,
        COMMITS = 4 * PAGES,
        SIZE = PAGES * PAGE,
    };
    TestStore *store = *state;
    static const uint8_t page[PAGE] = {2};
    g_auto(Content) content = {0};
    fill(store, &content, SIZE);
    uint64_t before = written_bytes(store);
    for (uint64_t i = 1; i <= COMMITS; i++) {
        write_at(store, &content, i * 37 % PAGES * PAGE, bytes_of(page, PAGE));
        commit(store, &content);
        if (i % 100 == 0) {
            assert_in_range(stored_bytes(store), SIZE, 2 * SIZE + 16 * PAGE);
        }
    }
    assert_in_range(written_bytes(store) - before, COMMITS * PAGE, 10 * COMMITS * PAGE);
}

static void what_is_cut_off_gives_its_space_back(void **state) {
    TestStore *store = *state;
    g_auto(Content) content = {0};
    fill(store, &content, 8 << 20);
    resize(store, &content, 2 << 20);
    commit(store, &content);
    assert_in_range(stored_bytes(store), 2 << 20, (2 << 20) + PAGE);
    resize(store, &content, 100000);
    commit(store, &content);
    assert_in_range(stored_bytes(store), 100000, 100000 + PAGE);
}

/* Compares the two newest versions, and fails if that reads much of them. */
static bool newest_starts_with_the_one_before(TestStore *store) {
    Cancellation cancellation = {.check = go_on};
    g_auto(Txn) txn = {0};
    Row row;
    Cell cell;
    assert_true(store_read(&store->caller, &txn));
    assert_true(row_get(table_named(&txn, "t"), LITERAL("r"), &row));
    assert_true(row_get_cell(&row, COLUMN, &cell));
    g_auto(VersionScan) scan = version_scan_open(&txn, &cell, ALL_VERSIONS(true));
    Version before;
    assert_true(version_scan_next(&scan, &before));
    assert_true(version_scan_next(&scan, &before));
    before.value.size = MIN(before.value.size, cell.value.size);
    txn.cancellation = &cancellation;
    bool starts_with = value_starts_with(&txn, &cell.value, &before.value);
    txn.cancellation = NULL;
    assert_in_range(cancellation.steps, 0, 4096);
    return starts_with;
}

static void comparing_versions_reads_only_what_changed(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = KEPT_VERSIONS);
    g_auto(Content) content = {0};
    fill(store, &content, 8 << 20);
    resize(store, &content, (8 << 20) - 1);
    commit(store, &content);
    assert_true(newest_starts_with_the_one_before(store));
    write_at(store, &content, 7 << 20, LITERAL("one"));
    commit(store, &content);
    assert_false(newest_starts_with_the_one_before(store));
    write_at(store, &content, 7 << 20, LITERAL("one"));
    commit(store, &content);
    assert_true(newest_starts_with_the_one_before(store));
    /* The hole that this leaves must not pass for the bytes that were cut off. */
    resize(store, &content, (7 << 20) + 2);
    resize(store, &content, 8 << 20);
    commit(store, &content);
    assert_false(newest_starts_with_the_one_before(store));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_version_stays_what_it_was),
        STORE_TEST(a_commit_for_each_page_costs_a_few_pages),
        STORE_TEST(comparing_versions_reads_only_what_changed),
        STORE_TEST(what_is_cut_off_gives_its_space_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
