/* What the journal's model test cannot judge: limits, refusals, large transactions. */
#include "index/api/rename.h"
#include "index/api/write.h"
#include "index/index.h"
#include "store/family.h"
#include "store/journal/dropped.h"
#include "store/journal/snapshots.h"
#include "tests/unit/journal_steps.h"

#include <inttypes.h>

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
    MANY = 3000,
};

static void the_feed_has_a_line_for_each_row_of_a_transaction(void **state) {
    TestStore *store = *state;
    put(store, "t/a/f:x", "1");
    const Action actions[] = {
        {DO_PUT, "t/a/f:x", .value = LITERAL("2")}, {DO_PUT, "t/b/f:x", .value = LITERAL("3")},
        {DO_PUT, "t/a/f:x", .value = LITERAL("4")}, {DO_PUT, "t/a/f:y", .value = LITERAL("5")},
        {.kind = DO_CREATE, .path = "t/passing"},   {.kind = DO_REMOVE, .path = "t/passing"}};
    assert_int_equal(test_store_try(store, actions, G_N_ELEMENTS(actions)), 0);
    put(store, "t/a/loose", "unseen");
    ACT(store, DO_MOVE, "t/b", .target = "t/c");
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 3);
    ACT(store, DO_DROP_FAMILY, "t", .target = "f");
    assert_feed(store, 0,
                "insert a f:x ->1.\n"
                "update a f:x 1>4 f:y ->5\ninsert b f:x ->3.\n"
                "delete b f:x 3>-\ninsert c f:x ->3.\n"
                "alter.\n"
                "alter\nupdate a f:x 4>- f:y 5>-\nupdate c f:x 3>-.\n");
}

static void the_past_by_time_is_exact_or_refused(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 0);
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 2);
    put(store, "t/r/f:a", "1");
    put(store, "t/r/f:a", "2");
    assert_at(store, "1000010", "r\nr/f:a=1\n");
    put(store, "t/r/f:a", "3");
    assert_null(text_at(store, table_id_of(store, "t"), "1000019"));
    assert_refused(store, ERANGE, "the earliest time that works is 1000020");
    assert_at(store, "1000020", "r\nr/f:a=2\n");

    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 1000);
    test_clock += 10;
    ACT(store, DO_MOVE, "t/r", .target = "t/moved");
    assert_at(store, "1000020", "r\nr/f:a=2\n");
    assert_at(store, "5ms-ago", "r\nr/f:a=3\n");
    assert_at(store, "1000040", "moved\nmoved/f:a=3\n");
    test_clock += 1000;
    test_store_catch_up(store);
    assert_null(text_at(store, table_id_of(store, "t"), "1000039"));
    assert_refused(store, ERANGE, "the earliest time that works is 1000040");
    assert_null(text_at(store, table_id_of(store, "t"), "1798891633"));
    assert_refused(store, EINVAL, "looks like seconds");
}

static void a_position_that_is_gone_or_never_was_is_refused(void **state) {
    TestStore *store = *state;
    uint64_t table = table_id_of(store, "t");
    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL_SIZE, .number = 1);
    put(store, "t/r/f:a", "1");
    Position first = newest_position(store, "t");
    put(store, "t/r/f:a", "2");
    Position second = newest_position(store, "t");
    put(store, "t/r/f:a", "3");
    assert_null(feed_text(store, table, first + 1));
    assert_refused(store, ERANGE, "has no position");
    test_store_catch_up(store);
    assert_null(feed_text(store, table, first));
    assert_refused(store, ERANGE, AT(second));
    assert_feed(store, second, "update r f:a 2>3.\n");

    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 0);
    assert_null(feed_text(store, table, second));
    assert_refused(store, ENODATA, "keeps no journal");
    test_store_catch_up(store);
    assert_int_equal(test_store_count(store, SPACE_SIDE), 0);
}

/* The first table gives the transaction a position that the second has used already. */
static void a_transaction_on_two_tables_takes_no_position_twice_after_a_restart(void **state) {
    TestStore *store = *state;
    /* An engine with conflicts would leave gaps between the positions. */
    store->open = open_plain;
    test_store_reopen(store);
    ACT(store, DO_CREATE, "u");
    ACT(store, DO_PUT, "u/r/f:a", .value = LITERAL("1"));
    ACT(store, DO_PUT, "t/r/f:a", .value = LITERAL("1"));
    test_store_reopen(store);
    const Action both[] = {{DO_PUT, "u/r/f:a", .value = LITERAL("2")},
                           {DO_PUT, "t/r/f:a", .value = LITERAL("2")}};
    assert_int_equal(test_store_try(store, both, G_N_ELEMENTS(both)), 0);
    assert_feed(store, 0, "insert r f:a ->1.\nupdate r f:a 1>2.\n");
}

static void a_cell_that_is_renamed_and_written_at_once_is_not_in_the_earlier_past(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 3);
    put(store, "t/r/f:a", "old");
    g_autofree char *then = g_strdup_printf("%" PRId64, (int64_t)test_clock + 5);
    test_clock += 10;
    const Action both[] = {{DO_MOVE, "t/r/f:a", .target = "t/r/f:b"},
                           {DO_PUT, "t/r/f:b", .value = LITERAL("new")}};
    assert_int_equal(test_store_try(store, both, G_N_ELEMENTS(both)), 0);
    g_autofree char *past = text_at(store, table_id_of(store, "t"), then);
    assert_non_null(strstr(past, "r/f:a"));
    assert_null(strstr(past, "r/f:b"));
}

static void positions_grow_when_the_clock_is_set_back(void **state) {
    TestStore *store = *state;
    test_clock += 5000;
    put(store, "t/r/f:a", "1");
    Position first = newest_position(store, "t");
    test_clock -= 4000;
    test_store_catch_up(store);
    test_store_reopen(store);
    put(store, "t/other/f:a", "2");
    assert_true(newest_position(store, "t") > first);
    assert_feed(store, first, "insert other f:a ->2.\n");
}

static void a_snapshot_holds_one_value_for_each_cell(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 0);
    put(store, "t/r/f:a", "first");
    snapshot(store, "s", true);
    uint64_t records = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < 100; i++) {
            put(store, "t/r/f:a", "later");
            put(store, "t/passing/f:a", "x");
            ACT(store, DO_REMOVE, "t/passing");
        }
        test_store_catch_up(store);
        records = round == 0 ? test_store_count(store, SPACE_SIDE) : records;
        assert_int_equal(test_store_count(store, SPACE_SIDE), records);
    }
    assert_in_range(records, 1, 2);
    assert_at(store, "s", "r\nr/f:a=first\n");
    assert_int_equal(TRY(store, DO_DROP, "t"), EBUSY);
    assert_refused(store, EBUSY, "has snapshots, such as s");
    snapshot(store, "s", false);
    assert_erased(store, "first");
}

/* Its cells share one record, which grows when trimming keeps only some of them. */
static void a_snapshot_keeps_only_its_own_cells_of_a_removed_row(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 0);
    g_autoptr(GString) expected = g_string_new("r\n");
    for (int column = 100; column < 200; column++) {
        g_autofree char *path = g_strdup_printf("t/r/f:%d", column);
        put(store, path, "a value of 14");
        g_string_append_printf(expected, "r/f:%d=a value of 14\n", column);
    }
    snapshot(store, "s", true);
    put(store, "t/r/f:150", "unneeded");
    test_clock += DAY_MS;
    ACT(store, DO_REMOVE, "t/r");
    assert_at(store, "s", expected->str);
    assert_erased(store, "unneeded");
    assert_at(store, "s", expected->str);
    snapshot(store, "s", false);
    assert_erased(store, "a value of 14");
}

typedef struct {
    int first;
    int step;
    const char *value;
} Load;

static void load_rows(Txn *txn, void *context) {
    const Load *load = context;
    for (int i = load->first; i >= 0 && i < MANY; i += load->step) {
        char path[32];
        g_snprintf(path, sizeof path, "t/%05d/f:a", i);
        actions_apply(txn,
                      &(Actions){&(Action){DO_PUT, path, .value = bytes_of_text(load->value)}, 1});
    }
}

static void load_around_a_run(Txn *txn, G_GNUC_UNUSED void *context) {
    load_rows(txn, &(Load){0, 2, "even"});
    load_rows(txn, &(Load){MANY - 1, -2, "odd"});
}

static guint count_lines(const char *text, const char *start) {
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    guint count = 0;
    for (char **line = lines; *line != NULL; line++) {
        count += g_str_has_prefix(*line, start) ? 1 : 0;
    }
    return count;
}

static void a_load_of_new_rows_records_little_and_reads_back_whole(void **state) {
    TestStore *store = *state;
    uint64_t table = table_id_of(store, "t");
    put(store, "t/01500+/f:a", "old");
    Position before = newest_position(store, "t");
    assert_true(store_write_bulk(&store->caller, load_around_a_run, NULL));
    Position loaded = store->caller.position;
    assert_in_range(test_store_count(store, SPACE_SIDE), 2, 15);
    g_autofree char *all = text_at(store, table, NULL);
    put(store, "t/00700/f:a", "changed");
    ACT(store, DO_REMOVE, "t/00702");
    put(store, "t/00704+/f:a", "between");

    g_autofree char *feed = feed_text(store, table, before);
    assert_int_equal(count_lines(feed, "insert"), MANY + 1);
    assert_int_equal(count_lines(feed, "insert 00700 f:a ->even"), 1);
    assert_int_equal(count_lines(feed, "insert 00701 f:a ->odd"), 1);
    assert_int_equal(count_lines(feed, "insert 00702 f:a ->even"), 1);
    assert_at(store, AT(loaded), all);

    RevertResult result;
    UndoRequest request = {.scope.table = table, .position = loaded};
    try_undo(store, request, &result);
    assert_refused(store, EBUSY, "00700/f:a, 00702/f:a have changed since");
    request.force = true;
    assert_int_equal(try_undo(store, request, &result), 0);
    assert_int_equal(result.rows_removed, MANY - 1);
    assert_at(store, NULL, "00704+\n00704+/f:a=between\n01500+\n01500+/f:a=old\n");
}

static void restore_finds_what_was_added_after_an_old_snapshot(void **state) {
    TestStore *store = *state;
    put(store, "t/old/f:a", "1");
    snapshot(store, "s", true);
    assert_true(store_write_bulk(&store->caller, load_rows, &(Load){0, 1, "new"}));
    test_clock += 2 * (Millis)DAY_MS;
    test_store_catch_up(store);
    RevertResult result;
    RestoreRequest request = {.scope = {.table = table_id_of(store, "t"), .dry_run = true},
                              .when = LITERAL("s")};
    assert_int_equal(try_restore(store, request, &result), 0);
    assert_int_equal(result.rows_removed, MANY);
    assert_int_equal(test_store_count(store, SPACE_ROWS), MANY + 1);
    request.scope.dry_run = false;
    assert_int_equal(try_restore(store, request, &result), 0);
    assert_at(store, NULL, "old\nold/f:a=1\n");
}

static void add_unique_index(Txn *txn, G_GNUC_UNUSED void *context) {
    Table *table = table_named(txn, "t");
    index_define(table, index_create(table, LITERAL("once")), LITERAL("unique f:a"));
}

static void undo_keeps_a_unique_index_right(void **state) {
    TestStore *store = *state;
    uint64_t table = table_id_of(store, "t");
    put(store, "t/a/f:a", "mine");
    assert_true(store_write(&store->caller, GROWTH_SMALL, add_unique_index, NULL));
    assert_true(index_await(&store->caller, table, INDEX_EVERY, PATIENCE_ENDLESS));
    ACT(store, DO_MOVE, "t/a", .target = "t/b");
    undo_newest(store, table);
    assert_at(store, NULL, "a\na/f:a=mine\n");

    ACT(store, DO_REMOVE, "t/a");
    UndoRequest request = {.scope.table = table, .position = store->caller.position};
    put(store, "t/c/f:a", "mine");
    try_undo(store, request, &(RevertResult){0});
    assert_refused(store, EEXIST, "the unique index once");
    assert_at(store, NULL, "c\nc/f:a=mine\n");
}

static void a_dropped_table_lasts_as_long_as_its_journal(void **state) {
    TestStore *store = *state;
    uint64_t table = table_id_of(store, "t");
    put(store, "t/r/f:a", "1");
    ACT(store, DO_PUT, "t/r/f:b", .value = LITERAL("secret"), .expires = test_clock + 500);
    Position before = newest_position(store, "t");
    ACT(store, DO_DROP, "t");
    assert_store_is_sound(store);
    assert_erased(store, "secret");
    assert_true(undo_newest(store, table).revived_table);
    assert_at(store, NULL, "r\nr/f:a=1\n");
    assert_feed(store, before, "drop.\nexpire r f:b ->-.\nalter.\n");

    undo_newest(store, table);
    assert_holds(store, "t", "");
    RestoreRequest request = {
        .scope.table = table, .when = bytes_of_text(AT(before)), .new_name = LITERAL("copy")};
    assert_int_equal(try_restore(store, request, &(RevertResult){0}), 0);
    assert_holds(store, "copy/r/", "f:a 1000010=1");

    test_clock += DAY_MS;
    test_store_catch_up(store);
    assert_int_equal(test_store_count(store, SPACE_ROWS), 1);
    assert_int_equal(try_undo(store, (UndoRequest){.scope.table = table}, &(RevertResult){0}),
                     ENOENT);
    error_clear(&store->error);
}

static void restore_brings_back_versions_that_a_setting_trimmed(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 5);
    put(store, "t/r/f:a", "1");
    put(store, "t/r/f:a", "2");
    put(store, "t/r/f:a", "3");
    RestoreRequest request = {.scope.table = table_id_of(store, "t"),
                              .when = bytes_of_text(AT(newest_position(store, "t")))};
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 1);
    assert_int_equal(try_restore(store, request, &(RevertResult){0}), 0);
    assert_holds(store, "t/r/", "f:a 1000030=3 1000020=2 1000010=1");
}

static void undo_brings_them_back_too_and_leaves_later_values(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 5);
    put(store, "t/r/f:a", "1");
    put(store, "t/r/f:a", "2");
    put(store, "t/r/f:b", "old");
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 1);
    UndoRequest request = {.scope.table = table_id_of(store, "t"),
                           .position = newest_position(store, "t")};
    put(store, "t/r/f:b", "later");
    assert_int_equal(try_undo(store, request, &(RevertResult){0}), 0);
    assert_holds(store, "t/r/f:a ", "1000020=2 1000010=1");
    assert_holds(store, "t/r/f:b ", "1000040=later");
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(the_feed_has_a_line_for_each_row_of_a_transaction),
        JOURNAL_TEST(the_past_by_time_is_exact_or_refused),
        JOURNAL_TEST(a_position_that_is_gone_or_never_was_is_refused),
        JOURNAL_TEST(a_transaction_on_two_tables_takes_no_position_twice_after_a_restart),
        JOURNAL_TEST(a_cell_that_is_renamed_and_written_at_once_is_not_in_the_earlier_past),
        JOURNAL_TEST(positions_grow_when_the_clock_is_set_back),
        JOURNAL_TEST(a_snapshot_holds_one_value_for_each_cell),
        JOURNAL_TEST(a_snapshot_keeps_only_its_own_cells_of_a_removed_row),
        JOURNAL_TEST(a_load_of_new_rows_records_little_and_reads_back_whole),
        JOURNAL_TEST(restore_finds_what_was_added_after_an_old_snapshot),
        JOURNAL_TEST(undo_keeps_a_unique_index_right),
        JOURNAL_TEST(a_dropped_table_lasts_as_long_as_its_journal),
        JOURNAL_TEST(restore_brings_back_versions_that_a_setting_trimmed),
        JOURNAL_TEST(undo_brings_them_back_too_and_leaves_later_values),
    };
    cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
