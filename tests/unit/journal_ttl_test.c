/* A value whose TTL has ended is gone from the journal, the past and snapshots too. */
#include "index/api/rename.h"
#include "index/api/write.h"
#include "index/index.h"
#include "store/family.h"
#include "store/journal/dropped.h"
#include "store/journal/snapshots.h"
#include "tests/unit/journal_steps.h"

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
};

static void a_ttl_that_is_set_later_erases_the_value_everywhere(void **state) {
    TestStore *store = *state;
    put(store, "t/r/f:stays", "s");
    put(store, "t/r/f:a", "public");
    snapshot(store, "before", true);
    put(store, "t/r/f:a", "secret");
    Position written = newest_position(store, "t");
    snapshot(store, "during", true);
    ACT(store, DO_EXPIRE, "t/r/f:a", .expires = test_clock + 500);
    test_clock += 500;
    for (int pass = 0; pass < 2; pass++) {
        assert_at(store, "during", "r\nr/f:stays=s\n");
        assert_at(store, AT(written), "r\nr/f:stays=s\n");
        assert_at(store, "before", "r\nr/f:a=public\nr/f:stays=s\n");
        g_autofree char *feed = feed_text(store, table_id_of(store, "t"), 0);
        assert_null(strstr(feed, "secret"));
        assert_erased(store, "secret");
    }
    assert_feed(store, written, "update r.\nexpire r f:a ->-.\n");
}

static void a_replaced_value_keeps_its_ttl(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/r/f:a", .value = LITERAL("secret"), .expires = test_clock + 500);
    put(store, "t/gone/f:a", "hidden");
    ACT(store, DO_EXPIRE, "t/gone", .expires = test_clock + 400);
    snapshot(store, "s", true);
    put(store, "t/r/f:a", "lasting");
    ACT(store, DO_REMOVE, "t/gone");
    assert_at(store, "s", "gone\ngone/f:a=hidden\nr\nr/f:a=secret\n");
    test_clock += 500;
    assert_at(store, "s", "");
    assert_erased(store, "secret");
    assert_erased(store, "hidden");
}

static void a_cells_ttl_takes_the_older_versions_that_it_kept(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 3);
    put(store, "t/r/f:expires", "secret1");
    put(store, "t/r/f:removed", "secret2");
    snapshot(store, "s", true);
    put(store, "t/r/f:expires", "secret3");
    put(store, "t/r/f:removed", "secret4");
    ACT(store, DO_EXPIRE, "t/r/f:expires", .expires = test_clock + 500);
    ACT(store, DO_EXPIRE, "t/r/f:removed", .expires = test_clock + 500);
    ACT(store, DO_REMOVE, "t/r/f:removed");
    assert_at(store, "s", "r\nr/f:expires=secret1\nr/f:removed=secret2\n");
    assert_erased(store, "secret");
    assert_at(store, "s", "");
}

static void a_ttl_takes_what_the_value_was_before_an_append_rename_or_undo(void **state) {
    TestStore *store = *state;
    put(store, "t/a/f:appended", "public");
    snapshot(store, "s", true);
    put(store, "t/a/f:appended", "secret1");
    put(store, "t/a/f:renamed", "secret2");
    put(store, "t/a/f:removed", "secret3");
    put(store, "t/b/f:moved", "secret4");
    ACT(store, DO_APPEND, "t/a/f:appended", .value = LITERAL("+"));
    ACT(store, DO_APPEND, "t/a/f:appended", .value = LITERAL("+"));
    ACT(store, DO_MOVE, "t/a/f:renamed", "t/a/f:twice");
    ACT(store, DO_MOVE, "t/a/f:twice", "t/b/f:renamed");
    ACT(store, DO_MOVE, "t/b", "t/c");
    ACT(store, DO_REMOVE, "t/a/f:removed");
    undo_newest(store, table_id_of(store, "t"));
    ACT(store, DO_EXPIRE, "t/a/f:appended", .expires = test_clock + 500);
    ACT(store, DO_EXPIRE, "t/a/f:removed", .expires = test_clock + 500);
    ACT(store, DO_EXPIRE, "t/c", .expires = test_clock + 500);
    assert_erased(store, "secret");
    assert_at(store, "s", "a\na/f:appended=public\n");
}

static void a_snapshot_keeps_ttls_that_were_changed_since(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 0);
    ACT(store, DO_PUT, "t/r/f:a", .value = LITERAL("v"), .expires = 5000000);
    ACT(store, DO_EXPIRE, "t/r", .expires = 6000000);
    snapshot(store, "s", true);
    for (Millis expires = 7000000; expires < 7000020; expires++) {
        ACT(store, DO_EXPIRE, "t/r", .expires = expires);
        ACT(store, DO_EXPIRE, "t/r/f:a", .expires = expires);
    }
    test_store_catch_up(store);
    assert_int_equal(test_store_count(store, SPACE_SIDE), 3);
    RestoreRequest request = {.scope.table = table_id_of(store, "t"), .when = LITERAL("s")};
    assert_int_equal(try_restore(store, request, &(RevertResult){0}), 0);
    assert_holds(store, "t/r ", "expires=6000000");
    assert_holds(store, "t/r/f:a ", "1000000=v expires=5000000");
}

static void a_familys_ttl_takes_old_values_for_good(void **state) {
    TestStore *store = *state;
    put(store, "t/r/f:a", "secret");
    snapshot(store, "s", true);
    test_clock += 5000;
    put(store, "t/r/f:a", "fresh");
    ACT(store, DO_SET, "t", .setting = SETTING_TTL, .number = 1000);
    assert_at(store, "s", "");
    ACT(store, DO_UNSET, "t", .setting = SETTING_TTL);
    assert_at(store, "s", "");
    assert_erased(store, "secret");
    assert_at(store, NULL, "r\nr/f:a=fresh\n");
}

/* Renames a family of "t" if there is a new name, and otherwise sets its TTL. */
typedef struct {
    const char *name;
    const char *new_name;
    Millis ttl;
} FamilyChange;

static void apply_family_change(Txn *txn, void *context) {
    const FamilyChange *change = context;
    Table *table = table_named(txn, "t");
    if (change->new_name != NULL) {
        rename_family(table, bytes_of_text(change->name), bytes_of_text(change->new_name));
    } else {
        table_set(table, bytes_of_text(change->name), SETTING_TTL, change->ttl);
    }
}

static void change_family(TestStore *store, FamilyChange change) {
    write_transaction(&store->caller, (WriteOptions){.growth = GROWTH_SMALL}, apply_family_change,
                      &change);
    assert_no_error(&store->error);
}

static uint64_t default_namespace(TestStore *store) {
    g_auto(Txn) txn = {0};
    Directory found = {0};
    assert_true(store_read(&store->caller, &txn));
    assert_true(catalog_find(&txn, ROOT_ID, bytes_of_text("default"), &found));
    return found.id;
}

static void a_ttl_takes_earlier_writes_of_the_same_value(void **state) {
    TestStore *store = *state;
    g_autofree char *large = g_strnfill(5000, 'x');
    put(store, "t/r/f:a", "public");
    snapshot(store, "before", true);
    put(store, "t/r/f:a", "secret");
    put(store, "t/r/f:large", large);
    snapshot(store, "during", true);
    put(store, "t/r/f:a", "secret");
    put(store, "t/r/f:large", large);
    ACT(store, DO_EXPIRE, "t/r", .expires = test_clock + 500);
    assert_erased(store, "secret");
    assert_at(store, "during", "");
    assert_at(store, "before", "r\nr/f:a=public\n");
}

static void a_ttl_reaches_the_copies_of_a_value_that_is_replaced_before_it_ends(void **state) {
    TestStore *store = *state;
    put(store, "t/r/f:a", "secret");
    ACT(store, DO_MOVE, "t/r/f:a", "t/r/f:b");
    ACT(store, DO_EXPIRE, "t/r/f:b", .expires = test_clock + 500);
    put(store, "t/r/f:b", "lasting");
    assert_erased(store, "secret");
}

static void a_ttl_follows_a_rename_with_versions_onto_a_cell_or_between_tables(void **state) {
    TestStore *store = *state;
    ACT(store, DO_CREATE, "u");
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 3);
    put(store, "t/a/f:kept", "secret1");
    put(store, "t/a/f:kept", "secret2");
    put(store, "t/a/f:over", "secret3");
    put(store, "t/b/f:over", "public");
    put(store, "u/a/f:cell", "secret4");
    put(store, "u/c/f:row", "secret5");
    ACT(store, DO_MOVE, "t/a/f:kept", "t/b/f:kept");
    ACT(store, DO_MOVE, "t/a/f:over", "t/b/f:over");
    ACT(store, DO_MOVE, "u/a/f:cell", "t/b/f:cell");
    ACT(store, DO_MOVE, "u/c", "t/c");
    ACT(store, DO_EXPIRE, "t/b", .expires = test_clock + 500);
    ACT(store, DO_EXPIRE, "t/c", .expires = test_clock + 500);
    assert_erased(store, "secret");
}

static void a_familys_ttl_takes_what_it_held_under_former_names(void **state) {
    TestStore *store = *state;
    put(store, "t/r/f:a", "secret1");
    put(store, "t/r/other:a", "public");
    snapshot(store, "s", true);
    put(store, "t/r/f:a", "secret2");
    change_family(store, (FamilyChange){"f", .new_name = "g"});
    change_family(store, (FamilyChange){"g", .new_name = "h"});
    ACT(store, DO_DROP_FAMILY, "t", .target = "other");
    change_family(store, (FamilyChange){"h", .ttl = 500});
    change_family(store, (FamilyChange){"h", .ttl = 5000});
    test_clock += 1000;
    assert_at(store, "s", "r\nr/f:a=secret1\nr/other:a=public\n");
    test_clock += 4000;
    assert_at(store, "s", "r\nr/other:a=public\n");
    assert_erased(store, "secret");
}

static void a_familys_ttl_takes_renamed_cells_from_a_snapshot_without_a_journal(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_JOURNAL, .number = 0);
    put(store, "t/r/f:a", "secret");
    snapshot(store, "s", true);
    change_family(store, (FamilyChange){"f", .new_name = "g"});
    test_store_catch_up(store);
    change_family(store, (FamilyChange){"g", .ttl = 500});
    assert_erased(store, "secret");
}

static void a_restore_to_a_new_table_carries_ttls_that_were_set_since(void **state) {
    TestStore *store = *state;
    put(store, "t/a/f:cell", "secret1");
    put(store, "t/a/f:appended", "secret2");
    put(store, "t/a/f:renamed", "secret3");
    put(store, "t/a/f:removed", "secret4");
    put(store, "t/a/g:family", "secret5");
    put(store, "t/a/f:stays", "public");
    put(store, "t/b/f:row", "secret6");
    snapshot(store, "s", true);
    ACT(store, DO_APPEND, "t/a/f:appended", .value = LITERAL("+"));
    ACT(store, DO_MOVE, "t/a/f:renamed", "t/a/f:new");
    const char *paths[] = {"t/a/f:cell", "t/a/f:appended", "t/a/f:new", "t/a/f:removed", "t/b"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        ACT(store, DO_EXPIRE, paths[i], .expires = test_clock + 500);
    }
    ACT(store, DO_REMOVE, "t/a/f:removed");
    change_family(store, (FamilyChange){"g", .ttl = 500});
    RestoreRequest request = {
        .scope = {.table = table_id_of(store, "t"), .namespace_id = default_namespace(store)},
        .when = LITERAL("s"),
        .new_name = LITERAL("copy")};
    RevertResult result;
    assert_int_equal(try_restore(store, request, &result), 0);
    assert_int_equal(result.cells, 7);
    test_clock += 500;
    g_autofree char *copied = text_at(store, table_id_of(store, "copy"), NULL);
    assert_string_equal(copied, "a\na/f:stays=public\n");
    assert_erased(store, "secret");
}

static void earlier_copies_are_hidden_before_the_janitor_comes(void **state) {
    TestStore *store = *state;
    put(store, "t/r/f:stays", "public");
    put(store, "t/r/f:appended", "secret1");
    put(store, "t/r/f:renamed", "secret2");
    put(store, "t/r/f:undone", "secret3");
    put(store, "t/r/g:kept", "secret4");
    snapshot(store, "s", true);
    ACT(store, DO_APPEND, "t/r/f:appended", .value = LITERAL("+"));
    ACT(store, DO_MOVE, "t/r/f:renamed", "t/r/f:new");
    ACT(store, DO_REMOVE, "t/r/f:undone");
    undo_newest(store, table_id_of(store, "t"));
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 3);
    put(store, "t/r/g:kept", "secret5");
    const char *paths[] = {"t/r/f:appended", "t/r/f:new", "t/r/f:undone", "t/r/g:kept"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        ACT(store, DO_EXPIRE, paths[i], .expires = test_clock + 500);
    }
    test_clock += 500;
    assert_at(store, "s", "r\nr/f:stays=public\n");
    g_autofree char *feed = feed_text(store, table_id_of(store, "t"), 0);
    assert_null(strstr(feed, "secret"));
    assert_true(store_holds_bytes(store, "secret1+"));
}

/* Lets every entry go, so that only snapshots are left. */
static void trim_entries(TestStore *store) {
    test_clock += 2 * (Millis)DAY_MS;
    test_store_catch_up(store);
}

static void expire_soon(TestStore *store, const char *path) {
    ACT(store, DO_EXPIRE, path, .expires = test_clock + 500);
}

/* The snapshot "s" has the secrets until the TTL ends, and then loses them without the janitor. */
static void assert_snapshot_loses_secrets(TestStore *store) {
    g_autofree char *before = text_at(store, table_id_of(store, "t"), "s");
    assert_non_null(strstr(before, "secret"));
    test_clock += 500;
    assert_at(store, "s", "a\na/o:stays=public\n");
    assert_erased(store, "secret");
    g_autofree char *after = text_at(store, table_id_of(store, "t"), "s");
    assert_non_null(strstr(after, "a/o:stays=public"));
    assert_store_is_sound(store);
}

static void given_a_snapshot_of_secrets(TestStore *store, const char *const *paths) {
    ACT(store, DO_CREATE, "u");
    ACT(store, DO_CREATE, "u/b");
    put(store, "t/a/o:stays", "public");
    for (; *paths != NULL; paths++) {
        put(store, *paths, "secret");
    }
    snapshot(store, "s", true);
}

static void a_ttl_reaches_copies_from_wide_rows_other_rows_and_other_tables(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", "t/a/f:2", "t/r/f:3", NULL});
    g_autofree char *filler = g_strnfill(1000, 'x');
    put(store, "t/wide/f:x", filler);
    put(store, "t/wide/f:y", filler);
    ACT(store, DO_MOVE, "t/a/f:1", "t/wide/f:1");
    ACT(store, DO_MOVE, "t/wide", "t/moved");
    ACT(store, DO_MOVE, "t/a/f:2", "u/b/f:2");
    ACT(store, DO_MOVE, "t/r", "u/r");
    trim_entries(store);
    expire_soon(store, "t/moved/f:1");
    expire_soon(store, "u/b");
    expire_soon(store, "u/r/f:3");
    assert_snapshot_loses_secrets(store);
}

static void a_ttl_reaches_a_snapshot_across_appends_that_were_trimmed(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", NULL});
    for (int i = 0; i < 3; i++) {
        ACT(store, DO_APPEND, "t/a/f:1", .value = LITERAL("+"));
        trim_entries(store);
    }
    expire_soon(store, "t/a/f:1");
    assert_snapshot_loses_secrets(store);
}

static void a_familys_ttl_reaches_replaced_values_once_its_rename_is_trimmed(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", NULL});
    put(store, "t/a/f:1", "other");
    change_family(store, (FamilyChange){"f", .new_name = "g"});
    trim_entries(store);
    change_family(store, (FamilyChange){"g", .ttl = 2 * (Millis)DAY_MS + 500});
    assert_snapshot_loses_secrets(store);
}

static void a_familys_ttl_reaches_the_copies_of_cells_that_came_and_went(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", "t/a/f:2", NULL});
    ACT(store, DO_SET, "u", .setting = SETTING_JOURNAL, .number = 0);
    ACT(store, DO_MOVE, "t/a/f:1", "t/a/g:1");
    ACT(store, DO_MOVE, "t/a/f:2", "u/b/f:2");
    ACT(store, DO_REMOVE, "t/a/g:1");
    put(store, "u/b/f:2", "other");
    change_family(store, (FamilyChange){"g", .ttl = 500});
    ACT(store, DO_SET, "u", .setting = SETTING_TTL, .number = 500);
    assert_snapshot_loses_secrets(store);
}

static void a_ttl_follows_a_value_onto_a_cell_through_a_loose_file_and_a_drop(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", "t/a/f:2", "t/a/f:3", NULL});
    ACT(store, DO_CREATE, "gone");
    ACT(store, DO_SET, "gone", .setting = SETTING_JOURNAL, .number = 0);
    ACT(store, DO_CREATE, "gone/r");
    put(store, "u/b/f:1", "other");
    ACT(store, DO_MOVE, "t/a/f:1", "u/b/f:1");
    ACT(store, DO_MOVE, "t/a/f:2", "gone/r/loose");
    ACT(store, DO_MOVE, "gone/r/loose", "u/b/f:2");
    ACT(store, DO_MOVE, "t/a/f:3", "gone/r/f:3");
    expire_soon(store, "gone/r");
    ACT(store, DO_DROP, "gone");
    expire_soon(store, "u/b");
    assert_snapshot_loses_secrets(store);
}

static void an_overwrite_is_new_data_unless_it_repeats_a_large_value(void **state) {
    TestStore *store = *state;
    g_autofree char *large = g_strdup_printf("secret%02000d", 0);
    g_autofree char *larger = g_strconcat(large, "more", NULL);
    put(store, "t/a/f:large", large);
    put(store, "t/a/f:small", "1");
    snapshot(store, "s", true);
    put(store, "t/a/f:large", larger);
    put(store, "t/a/f:small", "10");
    expire_soon(store, "t/a");
    assert_erased(store, "secret");
    assert_at(store, "s", "a\na/f:small=1\n");
}

static void a_restore_to_a_new_table_takes_the_ttl_of_a_values_new_place(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", NULL});
    ACT(store, DO_MOVE, "t/a/f:1", "u/b/f:1");
    expire_soon(store, "u/b");
    RestoreRequest request = {
        .scope.table = table_id_of(store, "t"), .when = LITERAL("s"), .new_name = LITERAL("copy")};
    assert_int_equal(try_restore(store, request, &(RevertResult){0}), 0);
    assert_holds(store, "copy/a/f:1 ", "1000020=secret expires=1000520");
    assert_snapshot_loses_secrets(store);
}

static void a_rename_that_was_undone_leaves_the_value_out_of_the_other_familys_ttl(void **state) {
    TestStore *store = *state;
    put(store, "t/a/f:1", "public");
    put(store, "t/a/g:other", "brief");
    snapshot(store, "s", true);
    ACT(store, DO_MOVE, "t/a/f:1", "t/a/g:1");
    undo_newest(store, table_id_of(store, "t"));
    change_family(store, (FamilyChange){"g", .ttl = 500});
    assert_erased(store, "brief");
    assert_at(store, "s", "a\na/f:1=public\n");
}

static void renames_beside_a_snapshot_leave_no_records_behind(void **state) {
    TestStore *store = *state;
    put(store, "t/a/f:1", "public");
    snapshot(store, "s", true);
    uint64_t records = test_store_count(store, SPACE_QUEUES);
    for (int i = 0; i < 20; i++) {
        put(store, "t/a/f:new", "draft");
        ACT(store, DO_MOVE, "t/a/f:new", "t/a/f:1");
    }
    trim_entries(store);
    assert_int_equal(test_store_count(store, SPACE_QUEUES), records);
}

static void a_record_goes_although_the_table_that_its_value_left_is_idle(void **state) {
    TestStore *store = *state;
    ACT(store, DO_CREATE, "u");
    ACT(store, DO_CREATE, "u/b");
    put(store, "t/a/f:1", "public");
    uint64_t records = test_store_count(store, SPACE_QUEUES);
    ACT(store, DO_MOVE, "t/a/f:1", "u/b/f:1");
    ACT(store, DO_MOVE, "u/b/f:1", "u/b/f:2");
    trim_entries(store);
    assert_int_equal(test_store_count(store, SPACE_QUEUES), records);
}

static void a_cells_ttl_reaches_across_renames_of_its_family_without_records(void **state) {
    TestStore *store = *state;
    given_a_snapshot_of_secrets(store, (const char *[]){"t/a/f:1", "t/r/f:2", NULL});
    uint64_t records = test_store_count(store, SPACE_QUEUES);
    change_family(store, (FamilyChange){"f", .new_name = "g"});
    change_family(store, (FamilyChange){"g", .new_name = "h"});
    trim_entries(store);
    assert_int_equal(test_store_count(store, SPACE_QUEUES), records);
    expire_soon(store, "t/a/h:1");
    expire_soon(store, "t/r");
    test_clock += 500;
    assert_at(store, "s", "a\na/o:stays=public\n");
    assert_erased(store, "secret");
}

static void a_ttl_reaches_a_familys_later_name_once_its_rename_is_undone(void **state) {
    TestStore *store = *state;
    put(store, "t/a/o:stays", "public");
    put(store, "t/a/f:1", "secret");
    change_family(store, (FamilyChange){"f", .new_name = "g"});
    snapshot(store, "s", true);
    undo_newest(store, table_id_of(store, "t"));
    trim_entries(store);
    expire_soon(store, "t/a/f:1");
    assert_snapshot_loses_secrets(store);
}

/* Renames a cell to and fro every 10 ms, renewing its TTL. Notes the position before each rename.
 */
static void rename_under_ttl(TestStore *store, Millis ttl, Position *positions, size_t count) {
    const char *names[] = {"t/a/f:0", "t/a/f:1"};
    for (size_t i = 0; i < count; i++) {
        ACT(store, DO_EXPIRE, names[i % 2], .expires = test_clock + ttl);
        positions[i] = newest_position(store, "t");
        ACT(store, DO_MOVE, names[i % 2], names[1 - i % 2]);
        test_clock += 10;
    }
}

static void each_copy_of_a_renamed_value_goes_exactly_at_its_deadline(void **state) {
    TestStore *store = *state;
    Position positions[300];
    const Millis ttl = 10000;
    put(store, "t/a/f:0", "secret");
    Millis start = test_clock;
    rename_under_ttl(store, ttl, positions, G_N_ELEMENTS(positions));
    assert_store_is_sound(store);
    for (size_t i = 0; i < G_N_ELEMENTS(positions); i++) {
        test_clock = start + ttl + 10 * (Millis)i - 1;
        if (i % 100 == 0) {
            test_store_catch_up(store);
        }
        assert_at(store, AT(positions[i]), i % 2 == 0 ? "a\na/f:0=secret\n" : "a\na/f:1=secret\n");
        test_clock++;
        assert_at(store, AT(positions[i]), "");
    }
    assert_erased(store, "secret");
    trim_entries(store);
    assert_in_range(test_store_count(store, SPACE_QUEUES), 0, 2);
}

static void a_shorter_ttl_takes_the_copies_of_many_renames(void **state) {
    TestStore *store = *state;
    Position early[30];
    Position later[30];
    put(store, "t/a/f:0", "job");
    rename_under_ttl(store, 50000, early, G_N_ELEMENTS(early));
    Millis deadline = test_clock + 1000;
    rename_under_ttl(store, 1000, later, G_N_ELEMENTS(later));
    test_clock = deadline - 1;
    assert_at(store, AT(early[0]), "a\na/f:0=job\n");
    test_clock = deadline;
    for (size_t i = 0; i < G_N_ELEMENTS(early); i++) {
        assert_at(store, AT(early[i]), "");
    }
    assert_at(store, AT(later[1]), "a\na/f:1=job\n");
}

static void a_snapshot_has_no_row_whose_cells_expired_and_keeps_an_empty_one(void **state) {
    TestStore *store = *state;
    const char *brief[] = {"t/stays/f:1", "t/grows/f:1", "t/moves/f:1", "t/empty/f:1"};
    ACT(store, DO_CREATE, "t/empty");
    for (size_t i = 0; i < 3; i++) {
        put(store, brief[i], "secret");
    }
    snapshot(store, "s", true);
    put(store, "t/empty/f:1", "secret");
    ACT(store, DO_APPEND, "t/grows/f:1", .value = LITERAL("+"));
    for (size_t i = 0; i < G_N_ELEMENTS(brief); i++) {
        expire_soon(store, brief[i]);
    }
    ACT(store, DO_MOVE, "t/moves/f:1", "t/stays/f:2");
    put(store, "t/stays/f:later", "public");
    put(store, "t/grows/f:later", "public");
    put(store, "t/empty/f:later", "public");
    test_clock += 500;
    assert_at(store, "s", "empty\n");
    assert_erased(store, "secret");
    assert_at(store, "s", "empty\n");
    trim_entries(store);
    assert_at(store, "s", "empty\n");
    assert_store_is_sound(store);
}

static void an_empty_row_stays_in_the_past_when_its_later_cells_expire(void **state) {
    TestStore *store = *state;
    ACT(store, DO_CREATE, "t/empty");
    ACT(store, DO_CREATE, "t/mortal");
    Position position = newest_position(store, "t");
    snapshot(store, "s", true);
    test_clock += 10;
    g_autofree char *time = g_strdup_printf("%" G_GINT64_FORMAT, test_clock - 5);
    put(store, "t/empty/f:1", "secret");
    expire_soon(store, "t/empty/f:1");
    expire_soon(store, "t/mortal");
    test_clock += 500;
    for (int pass = 0; pass < 2; pass++) {
        assert_at(store, "s", "empty\n");
        assert_at(store, AT(position), "empty\n");
        assert_at(store, time, "empty\n");
        assert_erased(store, "secret");
    }
    trim_entries(store);
    assert_at(store, "s", "empty\n");
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        JOURNAL_TEST(a_ttl_that_is_set_later_erases_the_value_everywhere),
        JOURNAL_TEST(a_replaced_value_keeps_its_ttl),
        JOURNAL_TEST(a_cells_ttl_takes_the_older_versions_that_it_kept),
        JOURNAL_TEST(a_ttl_takes_what_the_value_was_before_an_append_rename_or_undo),
        JOURNAL_TEST(a_snapshot_keeps_ttls_that_were_changed_since),
        JOURNAL_TEST(a_familys_ttl_takes_old_values_for_good),
        JOURNAL_TEST(earlier_copies_are_hidden_before_the_janitor_comes),
        JOURNAL_TEST(a_ttl_takes_earlier_writes_of_the_same_value),
        JOURNAL_TEST(a_ttl_reaches_the_copies_of_a_value_that_is_replaced_before_it_ends),
        JOURNAL_TEST(a_ttl_follows_a_rename_with_versions_onto_a_cell_or_between_tables),
        JOURNAL_TEST(a_familys_ttl_takes_what_it_held_under_former_names),
        JOURNAL_TEST(a_familys_ttl_takes_renamed_cells_from_a_snapshot_without_a_journal),
        JOURNAL_TEST(a_restore_to_a_new_table_carries_ttls_that_were_set_since),
        JOURNAL_TEST(a_ttl_reaches_copies_from_wide_rows_other_rows_and_other_tables),
        JOURNAL_TEST(a_ttl_reaches_a_snapshot_across_appends_that_were_trimmed),
        JOURNAL_TEST(a_familys_ttl_reaches_replaced_values_once_its_rename_is_trimmed),
        JOURNAL_TEST(a_familys_ttl_reaches_the_copies_of_cells_that_came_and_went),
        JOURNAL_TEST(a_ttl_follows_a_value_onto_a_cell_through_a_loose_file_and_a_drop),
        JOURNAL_TEST(an_overwrite_is_new_data_unless_it_repeats_a_large_value),
        JOURNAL_TEST(a_restore_to_a_new_table_takes_the_ttl_of_a_values_new_place),
        JOURNAL_TEST(a_rename_that_was_undone_leaves_the_value_out_of_the_other_familys_ttl),
        JOURNAL_TEST(renames_beside_a_snapshot_leave_no_records_behind),
        JOURNAL_TEST(a_record_goes_although_the_table_that_its_value_left_is_idle),
        JOURNAL_TEST(a_cells_ttl_reaches_across_renames_of_its_family_without_records),
        JOURNAL_TEST(a_ttl_reaches_a_familys_later_name_once_its_rename_is_undone),
        JOURNAL_TEST(each_copy_of_a_renamed_value_goes_exactly_at_its_deadline),
        JOURNAL_TEST(a_shorter_ttl_takes_the_copies_of_many_renames),
        JOURNAL_TEST(an_empty_row_stays_in_the_past_when_its_later_cells_expire),
        JOURNAL_TEST(a_snapshot_has_no_row_whose_cells_expired_and_keeps_an_empty_one),
    };
    cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
