#include "tests/unit/transfer_support.h"
#include "tests/unit/workload.h"

static void assert_export(TestStore *store, const char *columns, FileFormat format,
                          const char *expected) {
    Step step = {.kind = STEP_COLUMNS, .first = bytes_of_text(columns != NULL ? columns : "")};
    g_autoptr(GString) text = test_export(store, "t", columns != NULL ? &step : NULL, format);
    assert_no_error(&store->error);
    assert_string_equal(text->str, expected);
}

static void fill(TestStore *store) {
    ACT(store, DO_PUT, "t/r/g:b", .value = LITERAL("=1,2\n"));
    ACT(store, DO_PUT, "t/r/f:a", .value = LITERAL(""));
    ACT(store, DO_PUT, "t/r/.swap", .value = LITERAL("loose"));
    ACT(store, DO_PUT, "t/s/g:a", .value = LITERAL("x\n\n"));
}

static void writes_each_format(void **state) {
    assert_export(*state, NULL, FORMAT_CSV, "key\n");
    fill(*state);
    assert_export(*state, NULL, FORMAT_CSV, "key,f:a,g:a,g:b\nr,\"\",,\"=1,2\"\ns,,\"x\n\",\n");
    assert_export(*state, "g:b", FORMAT_TSV, "key\tg:b\nr\t=1,2\ns\t\n");
    assert_export(*state, "g:b", FORMAT_SHEET, "\xEF\xBB\xBFkey,g:b\nr,\"'=1,2\"\ns,\n");
    assert_export(
        *state, NULL, FORMAT_JSONL,
        "{\"key\":\"r\",\"f:a\":\"\",\"g:b\":\"=1,2\"}\n{\"key\":\"s\",\"g:a\":\"x\\n\"}\n");
}

static void follows_the_order_of_the_columns_step(void **state) {
    fill(*state);
    assert_export(*state, "key", FORMAT_CSV, "key\nr\ns\n");
    assert_export(*state, "g:b,f:no,g,f", FORMAT_TSV,
                  "key\tg:b\tf:no\tg:a\tf:a\nr\t=1,2\t\t\t\"\"\ns\t\t\t\"x\n\"\t\n");
    assert_export(*state, "g,f:a,g:b", FORMAT_TSV,
                  "key\tg:a\tg:b\tf:a\nr\t\t=1,2\t\"\"\ns\t\"x\n\"\t\t\n");
}

static void only_json_takes_bytes_that_are_not_text(void **state) {
    TestStore *store = *state;
    ACT(store, DO_PUT, "t/r/f:a", .value = LITERAL("\xff\n"));
    assert_export(store, NULL, FORMAT_JSONL, "{\"key\":\"r\",\"f:a\":{\"base64\":\"/wo=\"}}\n");
    buffer_free(test_export(store, "t", NULL, FORMAT_CSV));
    assert_error(&store->error, EILSEQ,
                 "the cell r/f:a is not UTF-8 text; read .rows.jsonl instead");
}

static void the_header_has_a_column_of_the_last_row(void **state) {
    g_autoptr(GString) file = g_string_new("key,f:a,f:b\n");
    for (int i = 0; i < 20000; i++) {
        g_string_append_printf(file, "r%05d,,%d\n", i, i);
    }
    g_string_append(file, "z,late,\n");
    buffer_free(test_import(*state, "t", bytes_of_buffer(file), (ImportOptions){0}));
    assert_export(*state, NULL, FORMAT_CSV, file->str);
}

static void assert_round_trip(TestStore *store, const char *table, FileFormat format,
                              FileFormat compared, Replace replace) {
    g_autoptr(GString) file = test_export(store, table, NULL, format);
    ImportOptions options = {.read.format = format, .replace = replace, .force = true};
    buffer_free(test_import(store, "copy", bytes_of_buffer(file), options));
    assert_no_error(&store->error);
    g_autoptr(GString) original = test_export(store, table, NULL, compared);
    g_autoptr(GString) copy = test_export(store, "copy", NULL, compared);
    assert_bytes_equal(bytes_of_buffer(copy), bytes_of_buffer(original));
}

static const char *awkward_text(GRand *random, GString *text, bool binary) {
    static const char *const pieces[] = {
        "a",    "7", "007", ",",  ";",   "\t", "|",   "\"",           "\n",   "\r",   " ",    "=",
        "'",    "-", "@",   "%",  "%2F", ".",  ":",   "\\N",          "北京", "\x01", "\r\n", "key",
        "\"\"", "~", "#",   "\\", "{",   "+",  "1.5", "\xEF\xBB\xBF", "\xff", "\xc3"};
    int choices = (int)G_N_ELEMENTS(pieces) - (binary ? 0 : 2);
    for (int left = g_rand_int_range(random, 0, 4); left > 0; left--) {
        g_string_append(text, pieces[g_rand_int_range(random, 0, choices)]);
    }
    return text->str;
}

static void put_awkward_cell(TestStore *store, GRand *random, bool binary) {
    g_autoptr(GString) path = g_string_new("t/");
    g_autoptr(GString) value = g_string_new(NULL);
    while (path->len == strlen("t/")) {
        awkward_text(random, path, binary);
    }
    g_string_append(path, g_rand_boolean(random) ? "/f:" : "/g:");
    awkward_text(random, path, true);
    awkward_text(random, value, binary);
    if (g_rand_int_range(random, 0, 8) == 0) {
        g_string_append_c(value, '\0');
    }
    ACT(store, DO_PUT, path->str, .value = bytes_of_buffer(value));
}

static void awkward_tables_survive_each_format(void **state) {
    TestStore *store = *state;
    for (unsigned seed = 0; seed < test_setting("WIDEFS_SEEDS", 300); seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        bool binary = seed % 3 == 0;
        for (int left = g_rand_int_range(random, 0, 12); left > 0; left--) {
            put_awkward_cell(store, random, binary);
        }
        const FileFormat formats[] = {FORMAT_JSONL, FORMAT_CSV, FORMAT_TSV, FORMAT_SHEET};
        for (size_t i = 0; i < (binary ? 1 : G_N_ELEMENTS(formats)); i++) {
            assert_round_trip(store, "t", formats[i], FORMAT_JSONL, REPLACE_NOTHING);
            ACT(store, DO_DROP, "copy");
        }
        assert_round_trip(store, "t", FORMAT_DUMP, FORMAT_DUMP, REPLACE_NOTHING);
        ACT(store, DO_DROP, "copy");
        ACT(store, DO_DROP, "t");
        ACT(store, DO_CREATE, "t");
    }
}

/* By a description that shares no code with the dump. */
static void assert_copy_is_identical(TestStore *store, const char *table) {
    g_autoptr(GString) all = test_store_describe(store);
    g_autoptr(GString) expected = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(all->str, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (g_str_has_prefix(*line, table)) {
            g_string_append_printf(expected, "%s%s", expected->len > 0 ? "\n" : "",
                                   *line + strlen(table));
        }
    }
    assert_holds(store, "copy", expected->str);
}

static void a_dump_restores_any_state_exactly(void **state) {
    TestStore *store = *state;
    g_auto(Workload) workload = workload_new(4);
    unsigned compared = 0;
    for (unsigned step = 1; step <= 10 * test_setting("WIDEFS_SEEDS", 300); step++) {
        Actions actions = workload_next(&workload, test_clock);
        test_store_try(store, actions.each, actions.count);
        error_clear(&store->error);
        test_clock += workload_pick(&workload, 20);
        if (step % 20 == 0 && test_find_table(store, "t0") != 0) {
            assert_round_trip(store, "t0", FORMAT_DUMP, FORMAT_DUMP, REPLACE_TABLE);
            assert_copy_is_identical(store, "t0");
            compared++;
        }
    }
    assert_true(compared > 20);
}

static void a_dump_cuts_large_values_into_short_lines(void **state) {
    TestStore *store = *state;
    g_autoptr(GString) value = g_string_new(NULL);
    while (value->len < 3500000) {
        g_string_append_printf(value, "%zu 北京\n", value->len);
    }
    ACT(store, DO_CREATE, "big");
    ACT(store, DO_SET, "big", .setting = SETTING_VERSIONS, .number = 2);
    ACT(store, DO_PUT, "big/r/f:a", .value = bytes_of_buffer(value));
    ACT(store, DO_APPEND, "big/r/f:a", .value = LITERAL("more"));
    g_autoptr(GString) dump = test_export(store, "big", NULL, FORMAT_DUMP);
    ImportOptions options = {.read = {.format = FORMAT_JSONL, .line_limit = 3 << 20}};
    buffer_free(test_import(store, "copy", bytes_of_buffer(dump), options));
    assert_copy_is_identical(store, "big");
}

/* The quick test for plain text reads values of different sizes in different ways. */
static void a_special_byte_is_found_anywhere_in_a_value(void **state) {
    static const struct {
        const char *csv;
        const char *json;
        bool is_quoted;
    } specials[] = {{",", ",", true},
                    {"\"\"", "\\\"", true},
                    {"\r", "\\r", true},
                    {"\\", "\\\\", false},
                    {"\033", "\\u001B", false}};
    const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    g_autoptr(GString) csv = g_string_new("key,f:a\n");
    g_autoptr(GString) json = g_string_new(NULL);
    int row = 0;
    for (int before = 0; before < 36; before++) {
        for (int after = 0; before + after < 36; after++) {
            for (size_t i = 0; i < G_N_ELEMENTS(specials); i++) {
                const char *quote = specials[i].is_quoted ? "\"" : "";
                g_string_append_printf(csv, "%04d,%s%.*s%s%.*s%s\n", row, quote, before, letters,
                                       specials[i].csv, after, letters, quote);
                g_string_append_printf(json, "{\"key\":\"%04d\",\"f:a\":\"%.*s%s%.*s\"}\n", row,
                                       before, letters, specials[i].json, after, letters);
                row++;
            }
        }
    }
    ImportOptions options = {.read.format = FORMAT_JSONL};
    buffer_free(test_import(*state, "t", bytes_of_buffer(json), options));
    assert_export(*state, NULL, FORMAT_CSV, csv->str);
    assert_export(*state, NULL, FORMAT_JSONL, json->str);
}

/* Most keys share a long start, so that the first slices are very uneven. */
static void fill_for_all_cores(TestStore *store) {
    g_autoptr(GString) file = g_string_new("id,f:b,f:a,f:n\n");
    for (int i = 0; i < 24000; i++) {
        g_string_append_printf(file, "%s%05d,%s,%040d,%d\n", i % 50 == 0 ? "" : "m-shared-start-",
                               i, i % 3 == 0 ? "\"x,y\"" : "", i, i % 7);
    }
    buffer_free(test_import(store, "t", bytes_of_buffer(file), (ImportOptions){0}));
    g_autofree char *large = g_strnfill(1200000, 'x');
    ACT(store, DO_PUT, "t/m-shared-start-09001/f:a", .value = bytes_of_text(large));
    ACT(store, DO_PUT, "t/m-shared-start-20001/f:a", .value = bytes_of_text(large));
}

static GString *export_narrowed(TestStore *store, const Step *step, const Step *next,
                                FileFormat format) {
    g_autoptr(View) wider = test_view(store, "t", step);
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    Table *table = table_named(&txn, "t");
    g_autoptr(View) view = view_narrow(table, wider, next);
    TextSink sink = text_sink_of(g_string_new(NULL));
    assert_true(export_view(table, view, format, &sink.sink));
    return sink.text;
}

static void all_cores_write_what_one_would(void **state) {
    TestStore *store = *state;
    fill_for_all_cores(store);
    const struct {
        Step step;
        FileFormat format;
    } cases[] = {{{STEP_PREFIX, .first = LITERAL("m")}, FORMAT_CSV},
                 {{.kind = STEP_REVERSE}, FORMAT_PLAIN},
                 {{STEP_WHERE, .first = LITERAL("f:n>1")}, FORMAT_JSONL},
                 {{STEP_COLUMNS, .first = LITERAL("f:n,f:a")}, FORMAT_TSV},
                 {{STEP_AFTER, .first = LITERAL("00050")}, FORMAT_DUMP}};
    /* A view with a limit is read on one core. */
    Step limit = {STEP_LIMIT, .first = LITERAL("1000000")};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) shared = test_export(store, "t", &cases[i].step, cases[i].format);
        assert_no_error(&store->error);
        g_autoptr(GString) alone = export_narrowed(store, &cases[i].step, &limit, cases[i].format);
        assert_true(alone->len > 2000000);
        assert_true(g_string_equal(shared, alone));
    }
}

static void all_cores_name_the_first_row_that_fails(void **state) {
    TestStore *store = *state;
    fill_for_all_cores(store);
    ACT(store, DO_PUT, "t/m-shared-start-09999/f:b", .value = LITERAL("\xff"));
    ACT(store, DO_PUT, "t/m-shared-start-10001/f:b", .value = LITERAL("\xff"));
    ACT(store, DO_PUT, "t/m-shared-start-20002/f:b", .value = LITERAL("\xff"));
    buffer_free(test_export(store, "t", NULL, FORMAT_CSV));
    assert_error(&store->error, EILSEQ,
                 "the cell m-shared-start-09999/f:b is not UTF-8 text; read .rows.jsonl instead");
}

static bool refuse_to_go_on(G_GNUC_UNUSED Cancellation *cancellation, Error *error) {
    return error_set_quiet(error, EINTR);
}

/* A mount releases its lock at the first check, so an export without one holds up everybody. */
static void assert_export_gives_way(TestStore *store, FileFormat format) {
    Cancellation cancellation = {.check = refuse_to_go_on};
    store->caller.cancellation = &cancellation;
    buffer_free(test_export(store, "t", NULL, format));
    store->caller.cancellation = NULL;
    assert_int_equal(store->error.code, EINTR);
    error_clear(&store->error);
}

static void one_large_value_gives_way_like_a_scan(void **state) {
    TestStore *store = *state;
    g_autofree char *value = g_strnfill(1 << 20, 'x');
    ACT(store, DO_PUT, "t/r/f:a", .value = bytes_of_text(value));
    assert_export_gives_way(store, FORMAT_CSV);
    assert_export_gives_way(store, FORMAT_JSONL);
    assert_export_gives_way(store, FORMAT_DUMP);
}

static void one_wide_row_gives_way_like_a_scan(void **state) {
    TestStore *store = *state;
    g_autofree char *value = g_strnfill(1000, 'x');
    for (int i = 0; i < 2000; i++) {
        g_autofree char *path = g_strdup_printf("t/r/f:%d", i);
        ACT(store, DO_PUT, path, .value = bytes_of_text(value));
    }
    assert_export_gives_way(store, FORMAT_CSV);
    assert_export_gives_way(store, FORMAT_JSONL);
    assert_export_gives_way(store, FORMAT_DUMP);
}

static void many_versions_give_way_like_a_scan(void **state) {
    TestStore *store = *state;
    ACT(store, DO_SET, "t", .setting = SETTING_VERSIONS, .number = 2000);
    for (int i = 0; i < 2000; i++) {
        test_clock++;
        ACT(store, DO_PUT, "t/r/f:a");
    }
    assert_export_gives_way(store, FORMAT_DUMP);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(writes_each_format),
        STORE_TEST(follows_the_order_of_the_columns_step),
        STORE_TEST(only_json_takes_bytes_that_are_not_text),
        STORE_TEST(the_header_has_a_column_of_the_last_row),
        STORE_TEST(a_special_byte_is_found_anywhere_in_a_value),
        STORE_TEST(all_cores_write_what_one_would),
        STORE_TEST(all_cores_name_the_first_row_that_fails),
        STORE_TEST(one_large_value_gives_way_like_a_scan),
        STORE_TEST(one_wide_row_gives_way_like_a_scan),
        STORE_TEST(many_versions_give_way_like_a_scan),
        STORE_TEST(awkward_tables_survive_each_format),
        STORE_TEST(a_dump_restores_any_state_exactly),
        STORE_TEST(a_dump_cuts_large_values_into_short_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
