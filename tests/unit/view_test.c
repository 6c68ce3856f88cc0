/* The steps of a view, on a table without indexes. */
#include "tests/unit/index_support.h"

static void fill_letters(TestStore *store) {
    for (char key[] = "a"; key[0] <= 'h'; key[0]++) {
        row_put(store, key, (key[0] - 'a') % 2 == 0 ? "f:k=even g:x=1" : "f:k=odd");
    }
}

static void steps_chain_in_any_order(void **state) {
    TestStore *store = *state;
    fill_letters(store);
    static const char *const cases[][2] = {
        {"t", "a b c d e f g h"},
        {"t/.range/b..e", "b c d"},
        {"t/.range/e..b", ""},
        {"t/.range/..c/.reverse", "b a"},
        {"t/.prefix/c", "c"},
        {"t/.after/f", "g h"},
        {"t/.reverse/.after/c", "b a"},
        {"t/.after/f/.reverse", "h g"},
        {"t/.limit/0", ""},
        {"t/.limit/0/.reverse", ""},
        {"t/.limit/5", "a b c d e"},
        {"t/.limit/5/.reverse", "e d c b a"},
        {"t/.reverse/.limit/5/.reverse", "d e f g h"},
        {"t/.limit/99/.reverse/.limit/2", "h g"},
        {"t/.limit/5/.after/c", "d e"},
        {"t/.limit/2/.limit/7", "a b"},
        {"t/.limit/7/.where/f:k=even", "a c e g"},
        {"t/.limit/3/.where/f:k=even", "a c"},
        {"t/.where/f:k=even/.limit/3", "a c e"},
        {"t/.where/f:k=even/.limit/3/.reverse/.limit/2/.where/key>a", "e c"},
        {"t/.where/key in (h, b, zz, d, a) or key like 'f%'/.reverse", "h f d b a"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_view(store, cases[i][0], SHOW_NAMES, cases[i][1]);
    }
}

static bool has_row(TestStore *store, const View *view, const char *key) {
    g_auto(Txn) txn = {0};
    Row row;
    Table *table = view_begin(&store->caller, &txn, test_table_id(store, "t"), view);
    return view_get(table, view, bytes_of_text(key), &row);
}

static void a_limit_follows_commits_and_expiry(void **state) {
    TestStore *store = *state;
    fill_letters(store);
    ACT(store, DO_EXPIRE, "t/b", .expires = START_TIME + 10);
    g_autoptr(View) view = view_at(store, "t/.limit/2");
    assert_true(has_row(store, view, "b"));
    assert_false(has_row(store, view, "c"));
    test_clock += 10;
    assert_true(has_row(store, view, "c"));
    assert_false(has_row(store, view, "d"));
    ACT(store, DO_REMOVE, "t/a");
    assert_true(has_row(store, view, "d"));
}

static void work_is_linear_in_what_is_shown(void **state) {
    TestStore *store = *state;
    rows_fill(store, 3000);
    assert_int_equal(view_cost(store, "t/.range/r001000..r001010", SHOW_NAMES, TALLY_ROWS_SCANNED),
                     10);
    assert_int_equal(view_cost(store, "t/.limit/900", SHOW_NAMES, TALLY_ROWS_SCANNED), 900);
    assert_int_equal(view_cost(store, "t/.limit/900/.reverse", SHOW_NAMES, TALLY_ROWS_SCANNED),
                     1800);
    assert_int_equal(view_cost(store, "t/.where/key=r000007", SHOW_NAMES, TALLY_ROWS_SCANNED), 1);
    g_autoptr(View) view = view_at(store, "t/.limit/900");
    uint64_t before = database_tally(store->database, TALLY_ROWS_SCANNED);
    for (int i = 0; i < 50; i++) {
        assert_true(has_row(store, view, "r000899"));
    }
    assert_int_equal(database_tally(store->database, TALLY_ROWS_SCANNED) - before, 900);
}

static uint64_t count_of(TestStore *store, const char *path) {
    g_autoptr(View) view = view_at(store, path);
    g_auto(Txn) txn = {0};
    return view_count(view_begin(&store->caller, &txn, test_table_id(store, "t"), view), view);
}

/* A limit keeps a scan to one thread, so that gives what to expect. */
static void a_long_scan_gives_the_same_on_several_cores(void **state) {
    TestStore *store = *state;
    rows_fill(store, 60000);
    ACT(store, DO_EXPIRE, "t/r040777", .expires = START_TIME + 1);
    /* These cannot be tested from their heads alone: an expired cell, a blob, and a wide row. */
    ACT(store, DO_EXPIRE, "t/r050177/f:n", .expires = START_TIME + 1);
    g_autofree char *sevens = g_strnfill(2000, '7');
    ACT(store, DO_PUT, "t/r050203/f:n", .value = bytes_of_text(sevens));
    ACT(store, DO_PUT, "t/r050277/f:a", .value = bytes_of(sevens, 1000));
    ACT(store, DO_PUT, "t/r050277/f:b", .value = bytes_of(sevens, 1000));
    /* Those rows then lie in blocks, and these changes in memory. */
    test_store_reopen(store);
    row_put(store, "r020001", "f:n=77");
    row_put(store, "r020077", "f:n=1");
    test_clock++;
    static const char *const paths[] = {
        "t/.where/f:n like '%77'",
        "t/.where/f:n is null or f:d=3 and f:n>59000",
        "t/.range/r001234..r054321/.where/f:d=f:n or f:n>54000",
        "t/.where/f:d=7 and key like '%177'",
        "t/.where/f:n like '%77' or f:n between 30000 and 45000",
        "t/.reverse/.where/f:n like '%77' or f:n<9000 or key=r043616",
        "t/.where/key<r020000 and f:n=16383 or key>r050000 and f:d=1",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autofree char *limited = g_strconcat(paths[i], "/.limit/60000", NULL);
        g_autofree char *expected = view_text(store, limited, SHOW_ROWS);
        assert_view(store, paths[i], SHOW_ROWS, expected);
        assert_view(store, paths[i], SHOW_REWOUND, expected);
        assert_int_equal(count_of(store, paths[i]), count_of(store, limited));
    }
    assert_int_equal(count_of(store, "t"), 59999);
}

static void a_time_applies_to_the_steps_after_it(void **state) {
    TestStore *store = *state;
    assert_view_fails(store, "t/.kept/5", EINVAL,
                      "no family of the table keeps more than one version, so .kept has none to "
                      "show; use .at, or set user.versions on a family first");
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 3);
    ACT(store, DO_PUT_AT, "t/a/f:k", .value = LITERAL("old"), .number = 5);
    row_put(store, "a", "f:k=new");
    row_put(store, "b", "f:k=new");
    assert_view(store, "t/.kept/5", SHOW_ROWS, "a(f:k=old)");
    assert_view(store, "t/.kept/4", SHOW_ROWS, "");
    assert_view(store, "t/.kept/5/.where/f:k=old", SHOW_NAMES, "a");
    assert_view(store, "t/.kept/5/.where/f:k=new", SHOW_NAMES, "");
    assert_view(store, "t/.where/f:k=new/.kept/5", SHOW_ROWS, "a(f:k=old)");
    assert_view_fails(store, "t/.kept/5/.at/6", EINVAL,
                      "the view already has a time; use .at once");
}

static void columns_only_narrow(void **state) {
    TestStore *store = *state;
    row_put(store, "a", "f:a=1 f:b,c=2 g:a=3");
    assert_view(store, "t/.columns/key", SHOW_ROWS, "a()");
    assert_view(store, "t/.columns/key, g", SHOW_ROWS, "a(g:a=3)");
    assert_view(store, "t/.columns/'f:b,c',g:a", SHOW_ROWS, "a(f:b,c=2,g:a=3)");
    assert_view(store, "t/.columns/f:a,g/.columns/f", SHOW_ROWS, "a(f:a=1)");
    assert_view_fails(
        store, "t/.columns/'f:a' g", EINVAL,
        "bad column list at position 7: text follows a quoted column; put a comma between columns");
    assert_view_fails(store, "t/.limit/-1", EINVAL,
                      "the limit '-1' is not a count; write a whole number, as .limit/10");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(steps_chain_in_any_order),
        STORE_TEST(a_limit_follows_commits_and_expiry),
        STORE_TEST(work_is_linear_in_what_is_shown),
        STORE_TEST(a_time_applies_to_the_steps_after_it),
        STORE_TEST(columns_only_narrow),
        STORE_TEST(a_long_scan_gives_the_same_on_several_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
