/* A value that takes the name of a cell that has just gone. */
#include "store/cell_edit.h"
#include "store/move.h"
#include "tests/unit/store_support.h"

#define CELL "t/r/f:a"
#define COLUMN LITERAL("f\0a")

/* One step on the cell. `row` and `column` are the other end of a rename, or empty. */
typedef struct {
    Predecessor *predecessor;
    Bytes row;
    Bytes column;
} Step;

static void take_away(Txn *txn, void *context) {
    Step *step = context;
    Table *table = table_named(txn, "t");
    predecessor_free(step->predecessor);
    if (step->row.size > 0) {
        move_cell(&(Place){table, LITERAL("r"), COLUMN}, &(Place){table, step->row, step->column},
                  NULL, &step->predecessor);
        return;
    }
    g_auto(RowEdit) edit = {0};
    row_edit_begin(&edit, table, LITERAL("r"));
    step->predecessor = predecessor_note(&edit, COLUMN);
    cell_remove(&edit, COLUMN);
    row_edit_finish(&edit);
}

static void take_name(Txn *txn, void *context) {
    const Step *step = context;
    Table *table = table_named(txn, "t");
    if (step->row.size > 0) {
        g_autoptr(Predecessor) left = NULL;
        move_cell(&(Place){table, step->row, step->column}, &(Place){table, LITERAL("r"), COLUMN},
                  step->predecessor, &left);
        return;
    }
    g_auto(RowEdit) edit = {0};
    KnownColumn column;
    Put put = PUT_ORDINARY;
    put.value = value_inline(LITERAL("new"));
    put.predecessor = step->predecessor;
    table_use_column(table, COLUMN, &column);
    row_edit_begin(&edit, table, LITERAL("r"));
    cell_put(&edit, &column, &put);
    row_edit_finish(&edit);
}

static Predecessor *rename_away(TestStore *store, Bytes row, Bytes column) {
    Step step = {.row = row, .column = column};
    assert_true(store_write(&store->caller, GROWTH_SMALL, take_away, &step));
    return step.predecessor;
}

static Predecessor *remove_cell(TestStore *store) {
    return rename_away(store, BYTES_EMPTY, BYTES_EMPTY);
}

static void rename_in(TestStore *store, Predecessor *predecessor, Bytes row, Bytes column) {
    Step step = {predecessor, row, column};
    assert_true(store_write(&store->caller, GROWTH_SMALL, take_name, &step));
    test_store_catch_up(store);
}

static void write_anew(TestStore *store, Predecessor *predecessor) {
    rename_in(store, predecessor, BYTES_EMPTY, BYTES_EMPTY);
}

static void given_versions(TestStore *store, Bytes newest) {
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 5);
    ACT(store, DO_PUT_AT, CELL, .number = 1, .value = LITERAL("a"));
    ACT(store, DO_PUT_AT, CELL, .number = 2, .value = newest);
    ACT(store, DO_EXPIRE, CELL, .expires = 2000000);
}

static void given_a_large_version(TestStore *store) {
    static const uint8_t zeros[2000];
    given_versions(store, bytes_of(zeros, sizeof zeros));
}

static size_t count_versions(TestStore *store) {
    g_autoptr(GString) text = test_store_describe(store);
    size_t count = 0;
    for (const char *at = strstr(text->str, CELL); at != NULL && *at != '\n'; at++) {
        count += at[0] == ' ' && g_ascii_isdigit(at[1]);
    }
    return count;
}

static void a_removed_cell_hands_over_its_versions_and_ttl(void **state) {
    given_versions(*state, LITERAL("b"));
    g_autoptr(Predecessor) predecessor = remove_cell(*state);
    assert_holds(*state, CELL, "");
    write_anew(*state, predecessor);
    assert_holds(*state, CELL " ", "1000000=new 2=b 1=a expires=2000000");
}

static void a_cell_with_nothing_to_hand_over_leaves_nothing(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, CELL);
    assert_null(remove_cell(store));
}

static void a_renamed_cell_hands_over_wherever_it_went(void **state) {
    TestStore *store = *state;
    given_versions(store, LITERAL("b"));
    ACT(store, DO_CREATE, "t/s");
    g_autoptr(Predecessor) in_row = rename_away(store, LITERAL("r"), LITERAL("f\0a.bak"));
    write_anew(store, in_row);
    assert_holds(store, CELL ".bak ", "2=b expires=2000000");
    g_autoptr(Predecessor) elsewhere = rename_away(store, LITERAL("s"), COLUMN);
    ACT(store, DO_PUT, "t/r/temporary", .value = LITERAL("c"));
    rename_in(store, elsewhere, LITERAL("r"), LITERAL("\0temporary"));
    assert_holds(store, "t/s/f:a ", "1000000=new expires=2000000");
    assert_holds(store, CELL " ", "1000001=c 1000000=new 2=b 1=a expires=2000000");
}

static void a_backup_may_be_removed_first(void **state) {
    TestStore *store = *state;
    given_versions(store, LITERAL("b"));
    g_autoptr(Predecessor) predecessor = rename_away(store, LITERAL("r"), LITERAL("f\0a.bak"));
    ACT(store, DO_REMOVE, CELL ".bak");
    write_anew(store, predecessor);
    assert_holds(store, CELL " ", "1000000=new 2=b 1=a expires=2000000");
}

static void a_cell_that_is_renamed_back_gains_no_version(void **state) {
    given_versions(*state, LITERAL("b"));
    g_autoptr(Predecessor) predecessor = rename_away(*state, LITERAL("r"), LITERAL("f\0b"));
    rename_in(*state, predecessor, LITERAL("r"), LITERAL("f\0b"));
    assert_holds(*state, CELL " ", "2=b 1=a expires=2000000");
}

static void what_a_setting_has_trimmed_meanwhile_stays_gone(void **state) {
    TestStore *store = *state;
    given_versions(store, LITERAL("b"));
    g_autoptr(Predecessor) predecessor = remove_cell(store);
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 1);
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 5);
    write_anew(store, predecessor);
    assert_holds(store, CELL " ", "1000000=new expires=2000000");
}

static void what_has_expired_meanwhile_stays_gone(void **state) {
    given_versions(*state, LITERAL("b"));
    g_autoptr(Predecessor) predecessor = remove_cell(*state);
    test_clock = 2000000;
    write_anew(*state, predecessor);
    assert_holds(*state, CELL " ", "2000000=new");
}

static void a_pin_outlasts_reclaiming(void **state) {
    TestStore *store = *state;
    given_a_large_version(store);
    g_autoptr(Predecessor) predecessor = remove_cell(store);
    predecessor_pin(predecessor, store->caller.store);
    test_clock += 10000;
    test_store_catch_up(store);
    write_anew(store, predecessor);
    assert_int_equal(count_versions(store), 3);
}

static void what_is_not_handed_over_is_reclaimed_and_stays_gone(void **state) {
    TestStore *store = *state;
    given_a_large_version(store);
    g_autoptr(Predecessor) predecessor = remove_cell(store);
    test_store_reopen(store);
    test_store_catch_up(store);
    assert_int_equal(test_store_count(store, SPACE_BLOBS), 0);
    assert_int_equal(test_store_count(store, SPACE_SIDE), 0);
    write_anew(store, predecessor);
    assert_int_equal(count_versions(store), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_removed_cell_hands_over_its_versions_and_ttl),
        STORE_TEST(a_cell_with_nothing_to_hand_over_leaves_nothing),
        STORE_TEST(a_renamed_cell_hands_over_wherever_it_went),
        STORE_TEST(a_backup_may_be_removed_first),
        STORE_TEST(a_cell_that_is_renamed_back_gains_no_version),
        STORE_TEST(what_a_setting_has_trimmed_meanwhile_stays_gone),
        STORE_TEST(what_has_expired_meanwhile_stays_gone),
        STORE_TEST(a_pin_outlasts_reclaiming),
        STORE_TEST(what_is_not_handed_over_is_reclaimed_and_stays_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
