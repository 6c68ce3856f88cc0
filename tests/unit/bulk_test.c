/* Changes that are large enough to be read ahead and written behind, on other threads. */
#include "index/api/mutate.h"
#include "store/engine/write_behind.h"
#include "tests/unit/index_support.h"
#include "tests/unit/transfer_support.h"

enum {
    ROWS = 20000
};

static int set_up(void **state) {
    TestStore *store = test_store_new(open_plain);
    ACT(store, DO_CREATE, "t");
    *state = store;
    return 0;
}

#define BULK_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, test_store_tear_down)

static void count_key(void *count, G_GNUC_UNUSED Bytes key) {
    ++*(unsigned *)count;
}

/* Returns how many rows it reported as changed, and leaves any error. */
static unsigned change(TestStore *store, const char *path, Mutation mutation) {
    g_autoptr(View) view = view_at(store, path);
    unsigned count = 0;
    ViewMutation request = {view, &mutation, .changed = count_key, .context = &count};
    api_mutate_view(&store->caller, &(Target){.table = test_table_id(store, "t")}, &request);
    return count;
}

static unsigned increment(TestStore *store, const char *path) {
    CellAction action = {.kind = ACTION_INCREMENT, .column = LITERAL("f\0n"), .amount = 1000};
    return change(store, path, (Mutation){.actions = &action, .action_count = 1});
}

static void a_row_that_moves_ahead_in_the_index_changes_once(void **state) {
    TestStore *store = *state;
    rows_fill(store, ROWS);
    index_add(store, "n", "f:n");
    assert_int_equal(increment(store, "t/.index/n"), ROWS);
    assert_no_error(&store->error);
    assert_view(store, "t/.where/f:n<1002 or f:n>20998", SHOW_ROWS,
                "r000000(f:d=0,f:n=1000) r000001(f:d=1,f:n=1001) r019999(f:d=9,f:n=20999)");
}

static void a_late_refusal_changes_no_row(void **state) {
    TestStore *store = *state;
    rows_fill(store, ROWS);
    row_put(store, "r015000", "f:n=many");
    assert_int_equal(increment(store, "t"), 0);
    assert_error(&store->error, EINVAL,
                 "r015000/f:n holds 'many', which is not a 64-bit counter; write a whole number to "
                 "it first");
    assert_view(store, "t/.where/f:n<1", SHOW_ROWS, "r000000(f:d=0,f:n=0)");
}

static void a_delete_takes_the_chosen_rows_alone(void **state) {
    TestStore *store = *state;
    rows_fill(store, ROWS);
    Mutation removal = {.delete_row = true};
    assert_int_equal(change(store, "t/.where/f:n>1 and f:n!=7777", removal), ROWS - 3);
    assert_view(store, "t", SHOW_NAMES, "r000000 r000001 r007777");
}

static void an_import_meets_the_few_rows_that_exist(void **state) {
    TestStore *store = *state;
    row_put(store, "r000070", "f:old=1");
    row_put(store, "r009000", "f:old=2");
    row_put(store, "r009001", "f:old=3");
    g_autoptr(GString) file = g_string_new("key,f:text\n");
    for (unsigned row = 0; row < ROWS; row++) {
        g_string_append_printf(file, "r%06u,%0250u\n", row, row);
    }
    g_autoptr(GString) report = test_import(store, "t", bytes_of_buffer(file), (ImportOptions){0});
    assert_no_error(&store->error);
    assert_true(g_str_has_suffix(report->str, "\n19997 rows added, 3 changed\n"));
    assert_view(store, "t/.where/f:old>0", SHOW_NAMES, "r000070 r009000 r009001");
}

static void put_and_read_behind(EngineTxn *plain, G_GNUC_UNUSED void *context) {
    EngineTxn *txn = write_behind_begin(plain);
    rows_put(txn, &(Rows){0, ROWS, 100});
    assert_int_equal(rows_count(txn, 0, 100), ROWS);
    rows_delete(txn, &(Rows){0, ROWS - 5, 100});
    assert_ptr_equal(write_behind_end(txn), plain);
}

static void a_read_sees_the_writes_that_are_behind(void **state) {
    fixture_run(*state, ENGINE_BULK, put_and_read_behind, NULL);
    assert_rows(*state, (Rows){ROWS - 5, 5, 100});
}

static void a_failure_behind_reaches_the_transaction(void **state) {
    EngineFixture *fixture = *state;
    for (uint64_t count = 1; count <= ROWS; count *= ROWS) {
        EngineTxn *txn = write_behind_begin(fixture_snapshot(fixture));
        rows_put(txn, &(Rows){0, count, 100});
        engine_release(write_behind_end(txn));
        assert_error(&fixture->error, EROFS, "a snapshot cannot be changed");
    }
}

int main(void) {
    fixture_use(open_plain);
    const struct CMUnitTest tests[] = {
        BULK_TEST(a_row_that_moves_ahead_in_the_index_changes_once),
        BULK_TEST(a_late_refusal_changes_no_row),
        BULK_TEST(a_delete_takes_the_chosen_rows_alone),
        BULK_TEST(an_import_meets_the_few_rows_that_exist),
        ENGINE_TEST(a_read_sees_the_writes_that_are_behind),
        ENGINE_TEST(a_failure_behind_reaches_the_transaction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
