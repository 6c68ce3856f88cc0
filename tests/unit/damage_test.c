/*
 * Damage to a store's files. Whatever is read must be right or EIO, and the check must survive and
 * notice. The environment can set CRASH_SEED and CORRUPTIONS.
 */
#include "index/verify.h"
#include "store/engine/lmdb/layout.h"
#include "store/janitor.h"
#include "tests/unit/script.h"
#include "tests/unit/workload.h"

#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    SECTOR = 512,
    CORRUPTIONS_PER_STORE = 30,
    WRITES = 100,
    /* The store then holds an import and an index, in one case just after a compaction. */
    COMPACTED_STEPS = 192,
    CHURNED_STEPS = 188,
};

static const char *const FILES[] = {"FORMAT", "data.mdb", "log.0", "log.1", "stamp", "lock.mdb"};

typedef enum {
    OUTCOME_HARMLESS,
    OUTCOME_REFUSED,
    OUTCOME_REPORTED, /* by the check, and by each read that it affects */
    OUTCOME_WRONG,
    OUTCOME_COUNT,
} Outcome;

typedef struct {
    GString *files[G_N_ELEMENTS(FILES)];
    GString *description;
} Original;

static GString *read_file(const char *directory, const char *name) {
    return store_file_read(&(EngineFixture){.directory = (char *)directory}, name);
}

static void write_file(const char *directory, const char *name, Bytes content) {
    store_file_write(&(EngineFixture){.directory = (char *)directory}, name, content);
}

/* With odd seeds the files are taken while the store is open, so the log holds synced commits. */
static Original make_original(unsigned seed) {
    char *root = scratch_make();
    assert_true(script_run(&(Script){.seed = seed}, root,
                           seed % 4 < 2 ? COMPACTED_STEPS : CHURNED_STEPS, false,
                           &(Milestones){0}));
    g_autofree char *directory = g_build_filename(root, "store", NULL);
    TestStore store = {directory, open_plain, .options.clock = test_clock_read};
    test_store_open(&store);
    disk_fail(DISK_COMMIT, seed % 2 == 1 ? EPERM : 0);
    for (int i = 0; seed % 2 == 1 && i < 100; i++) {
        g_autofree char *path = g_strdup_printf("loaded/%d/d:c", i);
        ACT(&store, DO_PUT, path, .value = bytes_of_text(path));
    }
    assert_true(engine_sync(store_engine(store.caller.store), &store.error));
    Original original = {.description = test_store_describe(&store)};
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        original.files[i] = read_file(directory, FILES[i]);
    }
    disk_fail(DISK_COMMIT, 0);
    test_store_close(&store);
    scratch_remove(root);
    return original;
}

static size_t pick(GRand *random, size_t limit) {
    return (size_t)g_rand_int_range(random, 0, (int)limit);
}

/* Half of the damage aims at the start of a page, where LMDB keeps its structure. */
static void spoil(GString *file, GRand *random) {
    size_t used = file->len;
    while (used > 1 && file->str[used - 1] == 0) {
        used--;
    }
    size_t offset = pick(random, MAX(used, 1));
    if (g_rand_boolean(random)) {
        offset = MIN(offset / PAGE * PAGE + pick(random, 48), offset);
    }
    size_t kind = pick(random, 20);
    if (kind == 0 || used == 0) {
        g_string_truncate(file, offset);
    } else if (kind < 8) {
        file->str[offset] = (char)(file->str[offset] ^ 1 << pick(random, 8));
    } else {
        size_t size = kind < 12 ? 1 + pick(random, 16) : kind < 16 ? SECTOR : PAGE;
        offset -= size >= SECTOR ? offset % size : 0;
        for (size_t i = offset; i < MIN(offset + size, file->len); i++) {
            file->str[i] = (char)(kind % 2 == 0 ? pick(random, 256) : 0);
        }
    }
}

static void write_damaged(const Original *original, const char *directory, GRand *random) {
    size_t victim = pick(random, 4) > 0 ? 1 : pick(random, G_N_ELEMENTS(FILES));
    for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
        g_autoptr(GString) file =
            g_string_new_len(original->files[i]->str, (gssize)original->files[i]->len);
        for (size_t count = i != victim ? 0 : pick(random, 5) > 0 ? 1 : 5; count > 0; count--) {
            spoil(file, random);
        }
        write_file(directory, FILES[i], bytes_of_buffer(file));
    }
}

/* Judges a read of `expected` that gave `found`. After an error, its last line does not count. */
static Outcome judge(TestStore *store, const char *expected, const GString *found) {
    bool failed = store->error.code == EIO;
    error_clear(&store->error);
    g_auto(GStrv) lines = g_strsplit(found->str, "\n", -1);
    guint count = g_strv_length(lines);
    g_autofree char *all = g_strconcat("\n", expected, NULL);
    for (guint i = 0; i + (failed ? 2 : 1) < count; i++) {
        g_autofree char *line = g_strconcat("\n", lines[i], "\n", NULL);
        if (strstr(all, line) == NULL) {
            g_printerr("wrong:%s", line);
            return OUTCOME_WRONG;
        }
    }
    if (failed) {
        return OUTCOME_REPORTED;
    }
    if (strcmp(found->str, expected) != 0) {
        g_printerr("a read took something to be absent, from:\n%.200s\n", expected);
        return OUTCOME_WRONG;
    }
    return OUTCOME_HARMLESS;
}

/* `lines` start with a row's own. */
static Outcome read_row(TestStore *store, char **lines) {
    g_auto(GStrv) names = g_strsplit_set(lines[0], "/ ", 3);
    g_autofree char *prefix = g_strdup_printf("%s/%s/", names[0], names[1]);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (char **line = lines; line == lines || g_str_has_prefix(*line, prefix); line++) {
        g_string_append_printf(expected, "%s\n", *line);
    }
    g_autoptr(GString) found = g_string_new(NULL);
    g_auto(Txn) txn = {0};
    Table *table = store_read(&store->caller, &txn) ? table_named(&txn, names[0]) : NULL;
    Row row;
    if (table != NULL && row_get(table, bytes_of_text(names[1]), &row)) {
        describe_row(names[0], &row, found);
    }
    return judge(store, expected->str, found);
}

/* Scans everything, which stops at the first damage, and then looks up each row. */
static Outcome read_all(TestStore *store, const Original *original) {
    g_autoptr(GString) found = test_store_describe(store);
    Outcome worst = judge(store, original->description->str, found);
    g_auto(GStrv) lines = g_strsplit(original->description->str, "\n", -1);
    for (char **line = lines; **line != '\0'; line++) {
        const char *slash = strchr(*line, '/');
        if (slash != NULL && strchr(slash + 1, '/') == NULL) {
            Outcome outcome = read_row(store, line);
            worst = MAX(worst, outcome);
        }
    }
    return worst;
}

static Outcome examine(const Original *original, char *directory) {
    TestStore store = {directory, open_read_only,
                       .options = {.read_only = true, .clock = test_clock_read}};
    if (!test_store_try_open(&store)) {
        return OUTCOME_REFUSED;
    }
    g_auto(CheckReport) report = {0};
    Txn txn;
    bool is_checked =
        store_read(&store.caller, &txn) && check_store(&txn, index_check_table, NULL, &report);
    txn_end(&txn);
    Outcome outcome = is_checked ? read_all(&store, original) : OUTCOME_WRONG;
    if (report.problems == 0) {
        return outcome == OUTCOME_HARMLESS ? outcome : OUTCOME_WRONG;
    }
    return MAX(outcome, OUTCOME_REPORTED);
}

/* Any of this may fail. */
static void write_on(char *directory, unsigned seed) {
    TestStore store = {directory, open_plain, .options.clock = test_clock_read};
    g_auto(Workload) workload = workload_new(seed);
    for (int i = test_store_try_open(&store) ? 0 : WRITES; i < WRITES; i++) {
        Actions actions = workload_next(&workload, test_clock);
        test_store_try(&store, actions.each, actions.count);
        error_clear(&store.error);
    }
    if (store.database != NULL) {
        janitor_catch_up(&store.caller);
        error_clear(&store.error);
        database_close(store.database, &store.error);
    }
}

static bool writer_survives(char *directory, unsigned seed) {
    pid_t child = fork_test_child();
    if (child == 0) {
        write_on(directory, seed);
        _exit(0);
    }
    return await_child(child) == 0;
}

static void random_damage_gives_no_wrong_value(G_GNUC_UNUSED void **state) {
    unsigned wanted = test_setting("CORRUPTIONS", 60);
    unsigned counts[OUTCOME_COUNT] = {0};
    for (unsigned seed = test_setting("CRASH_SEED", 1), done = 0; done < wanted; seed++) {
        Original original = make_original(seed);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        for (int i = 0; i < CORRUPTIONS_PER_STORE && done < wanted; i++, done++) {
            char *directory = scratch_make();
            write_damaged(&original, directory, random);
            pid_t child = fork_test_child();
            if (child == 0) {
                _exit((int)examine(&original, directory));
            }
            int status = await_child(child);
            if (!WIFEXITED(status) || WEXITSTATUS(status) >= OUTCOME_WRONG) {
                fail_msg("CRASH_SEED=%u: status %#x for %s", seed, (unsigned)status, directory);
            }
            counts[WEXITSTATUS(status)]++;
            if (!writer_survives(directory, seed)) {
                fail_msg("CRASH_SEED=%u: a writer crashed on %s", seed, directory);
            }
            scratch_remove(directory);
        }
        for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
            buffer_free(original.files[i]);
        }
        buffer_free(original.description);
    }
    print_message("%u corruptions: %u harmless, %u refused at open, %u reported\n", wanted,
                  counts[OUTCOME_HARMLESS], counts[OUTCOME_REFUSED], counts[OUTCOME_REPORTED]);
}

typedef void Spoiler(Page *page, char *mark);

static void spoil_byte(G_GNUC_UNUSED Page *page, char *mark) {
    *mark = 0;
}

static void spoil_page(Page *page, G_GNUC_UNUSED char *mark) {
    memset(page, 0, PAGE);
}

static void reopen_with(TestStore *store, const GString *file) {
    write_file(store->directory, "data.mdb", bytes_of_buffer(file));
    store->open = open_read_only;
    store->options.read_only = true;
    test_store_open(store);
}

static bool has_row_key(const Page *page) {
    const char *key = memmem(page, PAGE - 1, "key", strlen("key"));
    return key != NULL && g_ascii_isdigit(key[strlen("key")]);
}

/* Makes each branch, or each leaf, that has a row's key count one entry too few. */
static void uncount_last_entries(TestStore *store, bool in_branches) {
    test_store_close(store);
    g_autoptr(GString) file = read_file(store->directory, "data.mdb");
    for (size_t offset = 0; offset < file->len; offset += PAGE) {
        Page *page = (void *)(file->str + offset);
        if (has_row_key(page) && page_entry_count(page) > 1 &&
            page_is_branch(page) == in_branches) {
            page->offsets_end = (uint16_t)(page->offsets_end - sizeof page->offsets[0]);
        }
    }
    reopen_with(store, file);
}

/* Spoils each copy of `mark` in data.mdb. The free middle of a page may hold leftovers. */
static void spoil_mark(TestStore *store, const char *mark, Spoiler *spoiler) {
    test_store_close(store);
    g_autoptr(GString) file = read_file(store->directory, "data.mdb");
    for (size_t offset = 0; offset + strlen(mark) <= file->len; offset++) {
        Page *page = (void *)(file->str + offset / PAGE * PAGE);
        if (memcmp(file->str + offset, mark, strlen(mark)) == 0) {
            (offset % PAGE >= page->entries_start ? spoiler : spoil_byte)(page, file->str + offset);
        }
    }
    reopen_with(store, file);
}

static char *report_of(TestStore *store) {
    g_auto(CheckReport) report = {0};
    Txn txn;
    assert_true(store_read(&store->caller, &txn) && check_store(&txn, NULL, NULL, &report));
    txn_end(&txn);
    test_store_close(store);
    GString *text = g_string_new(NULL);
    check_report_print(&report, text);
    return g_string_free(text, FALSE);
}

static void put_rows(TestStore *store, int size) {
    for (int i = 0; i < 1000; i++) {
        g_autofree char *path = g_strdup_printf("t/key%03d/f:a", i);
        g_autofree char *value = g_strdup_printf("value%03d%0*d", i, i == 500 ? 5000 : size, 0);
        ACT(store, DO_PUT, path, .value = bytes_of_text(value));
    }
}

static void the_check_names_what_is_affected(void **state) {
    TestStore *store = *state;
    put_rows(store, 100);
    spoil_mark(store, "value123", spoil_byte);
    spoil_mark(store, "value500", spoil_byte);
    g_autofree char *text = report_of(store);
    assert_true(g_regex_match_simple(
        "^/default/t: any rows between key(09.|1[01].|12[0-2]) and key1(2[4-9]|[3-5].) cannot be "
        "read\n"
        "/default/t/key500/f:a: version 1000000 cannot be read\n"
        "/: the records of rows are damaged\n"
        "/: the records of large values are damaged\n"
        "damaged: 4 problems in 1 table, (96.) rows, \\3 cells, \\3 versions\n$",
        text, 0, 0));
}

static void the_check_names_a_row_that_has_its_own_record(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/alone/f:a", .value = LITERAL("precious"));
    spoil_mark(store, "precious", spoil_byte);
    g_autofree char *text = report_of(store);
    assert_true(g_str_has_prefix(text, "/default/t/alone: the row cannot be read\n"));
}

static void the_check_goes_on_behind_a_lost_page(void **state) {
    TestStore *store = *state;
    put_rows(store, 100);
    spoil_mark(store, "value123", spoil_page);
    g_autofree char *text = report_of(store);
    assert_true(g_regex_match_simple("^/default/t: any rows between key(09|1[0-2]). and key1[2-6]. "
                                     "cannot be read\n.*\n.* 9[6-9]. rows",
                                     text, 0, 0));
}

static int look_up(TestStore *store, const char *key) {
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    bool found = row_get(table_named(&txn, "t"), bytes_of_text(key), &(Row){0});
    int code = found || error_is_set(&store->error) ? store->error.code : ENOENT;
    error_clear(&store->error);
    return code;
}

static void a_lost_page_fails_only_the_reads_that_need_it(void **state) {
    TestStore *store = *state;
    put_rows(store, 100);
    spoil_mark(store, "value123", spoil_page);
    assert_int_equal(look_up(store, "key123"), EIO);
    assert_int_equal(look_up(store, "key700"), 0);
    assert_int_equal(look_up(store, "key700x"), ENOENT);
    test_store_close(store);
}

static void a_damaged_key_is_not_taken_for_an_absent_one(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/first/f:a");
    ACT(store, DO_PUT, "t/middle/f:a");
    ACT(store, DO_PUT, "t/rear/f:a");
    spoil_mark(store, "middle", spoil_byte);
    assert_int_equal(look_up(store, "middle"), EIO);
    test_store_close(store);
}

static int scan(TestStore *store, bool reverse) {
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    KeyRange range;
    range_set_all(&range);
    range.reverse = reverse;
    g_auto(RowScan) rows = row_scan_open(table_named(&txn, "t"), &range);
    while (row_scan_next(&rows, &(Row){0})) {
    }
    int code = store->error.code;
    error_clear(&store->error);
    return code;
}

static void assert_that_rows_fail_openly(TestStore *store, int most_failures) {
    int failures = 0;
    for (int i = 0; i < 1000; i++) {
        g_autofree char *key = g_strdup_printf("key%03d", i);
        int code = look_up(store, key);
        assert_int_not_equal(code, ENOENT);
        failures += code == EIO;
    }
    assert_in_range(failures, 1, most_failures);
    assert_int_equal(scan(store, false), EIO);
    assert_int_equal(scan(store, true), EIO);
    test_store_close(store);
}

static void a_row_that_its_page_does_not_count_is_not_taken_for_absent(void **state) {
    put_rows(*state, 100);
    uncount_last_entries(*state, false);
    assert_that_rows_fail_openly(*state, 50);
}

static void a_page_that_its_parent_does_not_count_is_not_taken_for_absent(void **state) {
    put_rows(*state, 900);
    uncount_last_entries(*state, true);
    assert_that_rows_fail_openly(*state, 600);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_check_names_what_is_affected),
        STORE_TEST(the_check_names_a_row_that_has_its_own_record),
        STORE_TEST(the_check_goes_on_behind_a_lost_page),
        STORE_TEST(a_lost_page_fails_only_the_reads_that_need_it),
        STORE_TEST(a_damaged_key_is_not_taken_for_an_absent_one),
        STORE_TEST(a_row_that_its_page_does_not_count_is_not_taken_for_absent),
        STORE_TEST(a_page_that_its_parent_does_not_count_is_not_taken_for_absent),
        cmocka_unit_test(random_damage_gives_no_wrong_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
