/* What the check says of records that have lost their owners, and how a repair leaves them. */
#include "index/repair.h"
#include "store/blob.h"
#include "store/garbage.h"
#include "tests/unit/store_support.h"

static void put_large_value(TestStore *store) {
    g_autofree char *value = g_strdup_printf("precious%05000d", 0);
    ACT(store, DO_PUT, "t/large/f:a", .value = bytes_of_text(value));
}

static void check(TestStore *store, CheckReport *report) {
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    assert_true(check_store(&txn, NULL, NULL, report));
    assert_non_null(report->lines);
}

/* As a disk does that returns an older page. */
static void lose_row_silently(Txn *txn, G_GNUC_UNUSED void *context) {
    Key key;
    txn_delete(txn, key_under_id(&key, SPACE_ROWS, table_named(txn, "t")->id, LITERAL("lost")));
}

static void damage_large_value(TestStore *store) {
    test_store_close(store);
    EngineFixture files = {.directory = store->directory};
    g_autoptr(GString) file = store_file_read(&files, "data.mdb");
    char *mark = memmem(file->str, file->len, "precious", strlen("precious"));
    assert_non_null(mark);
    *mark = '!';
    store_file_write(&files, "data.mdb", bytes_of_buffer(file));
    test_store_open(store);
}

static void other_damage_hides_no_orphan(void **state) {
    TestStore *store = *state;
    put_large_value(store);
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 2);
    ACT(store, DO_PUT, "t/lost/f:a");
    ACT(store, DO_PUT, "t/lost/f:a");
    assert_true(store_write(&store->caller, GROWTH_NONE, lose_row_silently, NULL));
    damage_large_value(store);
    ACT(store, DO_REMOVE, "t/large");
    g_auto(CheckReport) report = {0};
    check(store, &report);
    assert_non_null(strstr(report.lines->str, "/: the records of large values are damaged"));
    assert_non_null(strstr(report.lines->str, "/: nothing refers to the records of older"));
    assert_int_equal(salvage_judge(&report), SALVAGE_LOSSY);
    test_store_close(store);
}

/* Leaves an unused layer over a value, as if its entry in the garbage queue had been lost. */
static void abandon_layer(Txn *txn, G_GNUC_UNUSED void *context) {
    Row row;
    Cell cell;
    if (row_get(table_named(txn, "t"), LITERAL("large"), &row) &&
        row_get_cell(&row, LITERAL("f\0a"), &cell)) {
        uint64_t layer = txn_new_id(txn, BYTES_EMPTY);
        blob_create_over(txn, layer, cell.value.blob, cell.value.size);
        garbage_cancel(txn, layer);
    }
}

static void a_repair_counts_references_anew(void **state) {
    TestStore *store = *state;
    put_large_value(store);
    assert_true(store_write(&store->caller, GROWTH_SMALL, abandon_layer, NULL));
    g_auto(CheckReport) report = {0};
    check(store, &report);
    assert_non_null(strstr(report.lines->str, "miscounts"));
    test_store_close(store);
    assert_true(salvage_store(store->directory, &report, &(CopyProgress){0}, &store->error));
    test_store_open(store);
    assert_store_is_sound(store);
    ACT(store, DO_REMOVE, "t/large");
    test_store_catch_up(store);
    assert_int_equal(test_store_count(store, SPACE_BLOBS), 0);
}

static bool lose_contact(G_GNUC_UNUSED Cancellation *cancellation, Error *error) {
    error_set(error, EIO, "no answer");
    error->may_pass = true;
    return error_add_context(error, "shard 1");
}

static void an_outage_is_not_reported_as_damage(void **state) {
    TestStore *store = *state;
    put_large_value(store);
    Caller caller = store->caller;
    caller.cancellation = &(Cancellation){lose_contact, UINT_MAX};
    g_auto(CheckReport) report = {0};
    g_auto(Txn) txn = {0};
    assert_true(store_read(&caller, &txn));
    assert_false(check_store(&txn, NULL, NULL, &report));
    assert_int_equal(report.problems, 0);
    assert_error(&store->error, EIO, "shard 1: no answer");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(an_outage_is_not_reported_as_damage),
        STORE_TEST(other_damage_hides_no_orphan),
        STORE_TEST(a_repair_counts_references_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
