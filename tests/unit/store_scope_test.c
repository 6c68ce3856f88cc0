/* Records that belong to no one table, between a bulk transaction and the small ones in its body.
 */
#include "store/blob.h"
#include "store/catalog.h"
#include "tests/unit/store_support.h"

/* Writes as a request does, which never waits. Returns the errno. */
static int write_beside(const Txn *bulk, TxnBody *body, void *context) {
    Error error = {0};
    Caller caller = {.store = bulk->store, .error = &error, .never_waits = true};
    store_write(&caller, GROWTH_SMALL, body, context);
    return error.code;
}

static Directory find_namespace(Txn *txn) {
    Directory namespace = {0};
    catalog_find(txn, ROOT_ID, LITERAL("default"), &namespace);
    return namespace;
}

static void make_table(Txn *txn, void *name) {
    Directory created;
    catalog_create(txn, find_namespace(txn).id, bytes_of_text(name), (Access){0}, &created);
}

static void remove_namespace(Txn *txn, G_GNUC_UNUSED void *context) {
    Directory namespace = find_namespace(txn);
    catalog_remove(txn, &namespace);
}

static void make_table_beside_others(Txn *txn, G_GNUC_UNUSED void *context) {
    make_table(txn, (char[]){"loaded"});
    assert_int_equal(write_beside(txn, remove_namespace, NULL), EAGAIN);
    assert_int_equal(write_beside(txn, make_table, (char[]){"loaded"}), EAGAIN);
    assert_int_equal(write_beside(txn, make_table, (char[]){"other"}), 0);
}

static void a_bulk_that_makes_a_table_holds_its_name_and_its_namespace(G_GNUC_UNUSED void **state) {
    TestStore *store = test_store_new(open_plain);
    assert_true(store_write_bulk(&store->caller, make_table_beside_others, NULL));
    test_store_reopen(store);
    Txn txn;
    Directory table;
    assert_true(store_read(&store->caller, &txn));
    assert_true(catalog_find(&txn, find_namespace(&txn).id, LITERAL("loaded"), &table));
    assert_true(catalog_find(&txn, find_namespace(&txn).id, LITERAL("other"), &table));
    txn_end(&txn);
    test_store_free(store);
}

typedef struct {
    uint64_t blob;
    uint64_t small_references;
} Sharing;

static void make_blob(Txn *txn, void *context) {
    Sharing *sharing = context;
    sharing->blob = txn_new_id(txn, BYTES_EMPTY);
    blob_create(txn, sharing->blob);
}

static void retain(Txn *txn, void *sharing) {
    blob_retain(txn, ((Sharing *)sharing)->blob);
}

/* The small transaction comes first, and wins until a run has claimed the value from the start. */
static void retain_behind_another(Txn *txn, void *context) {
    Sharing *sharing = context;
    int code = write_beside(txn, retain, sharing);
    sharing->small_references += code == 0 ? 1 : 0;
    retain(txn, sharing);
}

static void release_all(Txn *txn, void *context) {
    const Sharing *sharing = context;
    assert_in_range(sharing->small_references, 1, 2);
    assert_int_equal(blob_header(txn, sharing->blob).references, sharing->small_references + 1);
    for (uint64_t i = 0; i <= sharing->small_references; i++) {
        blob_release(txn, sharing->blob);
    }
}

static void a_shared_value_counts_the_references_of_both(G_GNUC_UNUSED void **state) {
    TestStore *store = test_store_new(open_plain);
    Sharing sharing = {0};
    assert_true(store_write(&store->caller, GROWTH_SMALL, make_blob, &sharing));
    assert_true(store_write_bulk(&store->caller, retain_behind_another, &sharing));
    assert_true(store_write(&store->caller, GROWTH_NONE, release_all, &sharing));
    test_store_free(store);
}

static void outgrow(Txn *txn, G_GNUC_UNUSED void *context) {
    txn_require_bulk(txn);
}

static void outgrow_beside(Txn *txn, G_GNUC_UNUSED void *context) {
    assert_int_equal(write_beside(txn, outgrow, NULL), EAGAIN);
}

static void a_write_that_outgrows_its_budget_waits_for_no_bulk(G_GNUC_UNUSED void **state) {
    TestStore *store = test_store_new(open_plain);
    assert_true(store_write_bulk(&store->caller, outgrow_beside, NULL));
    store->caller.never_waits = true;
    assert_true(store_write(&store->caller, GROWTH_SMALL, outgrow, NULL));
    test_store_free(store);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bulk_that_makes_a_table_holds_its_name_and_its_namespace),
        cmocka_unit_test(a_shared_value_counts_the_references_of_both),
        cmocka_unit_test(a_write_that_outgrows_its_budget_waits_for_no_bulk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
