/* The stored count of a table's rows gives what a scan would, or says that it cannot. */
#include "index/repair.h"
#include "store/row_count.h"
#include "tests/unit/store_support.h"

enum {
    UNKNOWN = -1
};

/* Checks a known count against a scan. */
static int64_t count_of(TestStore *store, const char *name) {
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    Table *table = table_named(&txn, name);
    uint64_t count = 0;
    if (!row_count_live(table, &count)) {
        assert_no_error(&store->error);
        return UNKNOWN;
    }
    g_auto(RowScan) scan = row_scan_open(table, NULL);
    uint64_t scanned = 0;
    Row row;
    while (row_scan_next(&scan, &row)) {
        scanned++;
    }
    assert_int_equal(count, scanned);
    return (int64_t)count;
}

static void put_wide_row(TestStore *store, const char *row) {
    g_autofree char *value = g_strnfill(900, 'x');
    for (int i = 0; i < 5; i++) {
        g_autofree char *path = g_strdup_printf("t/%s/f:c%d", row, i);
        ACT(store, DO_PUT, path, .value = bytes_of_text(value));
    }
}

static void it_follows_rows_that_come_and_go(void **state) {
    TestStore *store = *state;
    assert_int_equal(count_of(store, "t"), 0);
    ACT(store, DO_PUT, "t/a/f:a");
    ACT(store, DO_PUT, "t/a/f:b");
    put_wide_row(store, "wide");
    assert_int_equal(count_of(store, "t"), 2);
    ACT(store, DO_REMOVE, "t/wide");
    test_store_reopen(store);
    assert_int_equal(count_of(store, "t"), 1);
}

static void it_leaves_out_expired_rows_before_they_are_reclaimed(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/narrow/f:a");
    ACT(store, DO_SET, "t", .setting = SETTING_TTL, .number = 1000);
    assert_int_equal(count_of(store, "t"), UNKNOWN);
    test_store_catch_up(store);
    put_wide_row(store, "wide");
    put_wide_row(store, "renewed");
    test_clock += 600;
    ACT(store, DO_PUT, "t/renewed/f:z");
    assert_int_equal(count_of(store, "t"), 3);
    test_clock += 600;
    assert_int_equal(count_of(store, "t"), 1);
    ACT(store, DO_PUT, "t/narrow/f:a");
    assert_int_equal(count_of(store, "t"), 2);
    test_store_catch_up(store);
    assert_int_equal(count_of(store, "t"), 2);
}

static void forget_count(Txn *txn, G_GNUC_UNUSED void *context) {
    Key key;
    txn_delete(txn, row_count_key(&key, table_named(txn, "t")->id));
}

static void a_table_without_one_does_not_begin_at_zero(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/a/f:a");
    assert_true(store_write(&store->caller, GROWTH_SMALL, forget_count, NULL));
    ACT(store, DO_PUT, "t/b/f:a");
    assert_int_equal(count_of(store, "t"), UNKNOWN);
}

/* Stands in for another thread, which writes while the rows are being counted. */
typedef struct {
    Cancellation cancellation;
    TestStore *store;
    bool interrupts;
    int added_rows;
} Bystander;

static bool write_meanwhile(Cancellation *cancellation, Error *error) {
    Bystander *bystander = (Bystander *)cancellation;
    g_autofree char *path = g_strdup_printf("t/new%d/f:a", bystander->added_rows);
    ACT(bystander->store, DO_PUT, path);
    bystander->added_rows++;
    return !bystander->interrupts || error_set_quiet(error, EINTR);
}

static void a_missing_one_is_made_beside_writers_and_after_an_interruption(void **state) {
    TestStore *store = *state;
    const int old_rows = 2500;
    for (int i = 0; i < old_rows; i++) {
        g_autofree char *path = g_strdup_printf("t/old%d/f:a", i);
        ACT(store, DO_PUT, path);
    }
    assert_true(store_write(&store->caller, GROWTH_SMALL, forget_count, NULL));
    Bystander bystander = {{.check = write_meanwhile}, store, .interrupts = true};
    Error error = {0};
    Caller caller = {store->caller.store, .error = &error, .cancellation = &bystander.cancellation};
    assert_false(row_counts_add_missing(&caller));
    assert_int_equal(error.code, EINTR);
    ACT(store, DO_REMOVE, "t/old7");
    test_store_reopen(store);
    assert_int_equal(count_of(store, "t"), UNKNOWN);

    error_clear(&error);
    caller.store = store->caller.store;
    bystander.interrupts = false;
    assert_true(row_counts_add_missing(&caller));
    assert_true(bystander.added_rows > 1);
    assert_int_equal(count_of(store, "t"), old_rows - 1 + bystander.added_rows);
}

static void lose_row(Txn *txn, G_GNUC_UNUSED void *context) {
    Key key;
    txn_delete(txn, key_under_id(&key, SPACE_ROWS, table_named(txn, "t")->id, LITERAL("lost")));
}

static void a_check_finds_a_lost_row_and_a_repair_counts_anew(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/kept/f:a");
    ACT(store, DO_PUT, "t/lost/f:a");
    assert_true(store_write(&store->caller, GROWTH_SMALL, lose_row, NULL));
    g_auto(CheckReport) report = {0};
    Txn txn;
    assert_true(store_read(&store->caller, &txn));
    assert_true(check_store(&txn, NULL, NULL, &report));
    txn_end(&txn);
    assert_non_null(strstr(report.lines->str, "its count of rows is 2, and it has 1"));
    assert_int_equal(salvage_judge(&report), SALVAGE_LOSSY);
    test_store_close(store);
    assert_true(salvage_store(store->directory, &report, &(CopyProgress){0}, &store->error));
    test_store_open(store);
    assert_int_equal(count_of(store, "t"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(it_follows_rows_that_come_and_go),
        STORE_TEST(it_leaves_out_expired_rows_before_they_are_reclaimed),
        STORE_TEST(a_table_without_one_does_not_begin_at_zero),
        STORE_TEST(a_missing_one_is_made_beside_writers_and_after_an_interruption),
        STORE_TEST(a_check_finds_a_lost_row_and_a_repair_counts_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
