/*
 * Random tables, written in random dialects. Each must be read exactly, or be refused with an
 * option that then gives it exactly. DIALECT_SEED and DIALECT_ROUNDS choose other and more tables.
 *
 * No file is written that is also the usual way to write some other table: rows of nothing but
 * distinct words always have a header, and a title with the table's fields has a blank line below.
 */
#include "tests/unit/reader_support.h"
#include "tests/unit/support.h"

#include <stdlib.h>

enum {
    MOST_COLUMNS = 7,
    MOST_ROWS = 130,
    /* A file may need an option for its encoding, one for its header and one for its quotes. */
    MOST_REFUSALS = 4,
};

typedef enum {
    QUOTE_WHERE_NEEDED,
    QUOTE_ALL,
    QUOTE_NOTHING,
    QUOTE_WITH_BACKSLASHES,
} Quoting;

typedef enum {
    VALUES_WORDS,
    VALUES_AWKWARD,
    VALUES_INTEGERS,
    VALUES_DECIMALS,
    VALUES_DATES,
    VALUES_KIND_COUNT,
} ValueKind;

/* A flaw that gives a file a second reading, in which a row is a title, header or footer. */
typedef enum {
    TRAP_NONE,
    TRAP_UNNAMED_COLUMNS, /* as under "Name,," */
    TRAP_LIST_ABOVE,
    TRAP_SHORT_HEADER, /* and a blank line below it */
    TRAP_HEADERLESS_WORDS,
    TRAP_HEADERLESS_ID,  /* the first key is "id" */
    TRAP_TOTAL,          /* the last key is "Total" */
    TRAP_SHORT_ROWS,     /* rows leave out their last fields if those are empty */
    TRAP_UNKNOWN_NUMBER, /* a header of one name, and a first row with a word for a number */
    TRAP_COUNT,
} Trap;

typedef struct {
    GRand *random;
    GStringChunk *texts;

    Trap trap;
    size_t width;
    size_t height;
    bool has_header;
    const char *names[MOST_COLUMNS];
    const char *cells[MOST_ROWS][MOST_COLUMNS]; /* "" for an absent one */

    const char *separator;
    const char *line_end;
    Quoting quoting;
    bool names_separator;
    bool starts_in_second_column;
    bool rows_end_in_separator;
    GString *text;
} Sheet;

static bool chance(Sheet *sheet, int percent) {
    return g_rand_int_range(sheet->random, 0, 100) < percent;
}

static int below(Sheet *sheet, size_t limit) {
    return g_rand_int_range(sheet->random, 0, (int)limit);
}

#define PICK(sheet, choices) (choices)[below(sheet, G_N_ELEMENTS(choices))]

static const char *keep(Sheet *sheet, char *text) {
    const char *kept = g_string_chunk_insert(sheet->texts, text);
    g_free(text);
    return kept;
}

static void choose_dialect(Sheet *sheet) {
    static const char *const separators[] = {",", ",", ",", ";", "\t", "|"};
    static const char *const named[] = {";", "^", "~", "§"};
    static const char *const line_ends[] = {"\n", "\n", "\r\n", "\r\n", "\r"};
    sheet->names_separator = sheet->width > 1 && chance(sheet, 5);
    sheet->separator = sheet->names_separator ? PICK(sheet, named) : PICK(sheet, separators);
    sheet->line_end = PICK(sheet, line_ends);
    sheet->quoting = chance(sheet, 20) ? QUOTE_ALL : QUOTE_WHERE_NEEDED;
    if (sheet->width == 1 || strcmp(sheet->separator, "\t") == 0) {
        sheet->quoting = chance(sheet, 50) ? QUOTE_NOTHING : sheet->quoting;
    } else if (chance(sheet, 3)) {
        sheet->quoting = QUOTE_WITH_BACKSLASHES;
    }
    if (sheet->width == 1) {
        sheet->separator = ",";
    }
    bool may_pad = sheet->width > 1 && sheet->has_header && sheet->trap == TRAP_NONE;
    sheet->starts_in_second_column = may_pad && chance(sheet, 4);
    sheet->rows_end_in_separator = may_pad && chance(sheet, 4);
}

static const char *make_value(Sheet *sheet, ValueKind kind) {
    static const char *const words[] = {"Oslo", "Rome", "red",    "blue",      "New York", "bolt",
                                        "Zoë",  "Lima", "cheese", "São Paulo", "fine",     "Quito"};
    static const char *const awkward[] = {"Lee, Jo",      "salt; coarse", "a|b",
                                          "The 12\"",     "\"Odd\" one",  "say \"hi\" now",
                                          "it's",         " padded ",     "=1+1",
                                          "# not a note", "plain",        "one, two, three",
                                          "two\nlines",   "a\tb",         "first\r\nsecond, third"};
    enum {
        WITH_TABS_OR_LINE_ENDS = 3
    };
    switch (kind) {
    case VALUES_AWKWARD:
        return awkward[below(sheet,
                             G_N_ELEMENTS(awkward) -
                                 (sheet->quoting == QUOTE_NOTHING ? WITH_TABS_OR_LINE_ENDS : 0))];
    case VALUES_INTEGERS:
        return keep(sheet, g_strdup_printf("%d", below(sheet, 1500) - 100));
    case VALUES_DECIMALS:
        return keep(sheet,
                    g_strdup_printf("%d%c%d", below(sheet, 100),
                                    sheet->separator[0] == ';' ? ',' : '.', below(sheet, 100)));
    case VALUES_DATES:
        return keep(sheet, g_strdup_printf("20%02d-0%d-1%d", below(sheet, 30), 1 + below(sheet, 9),
                                           below(sheet, 10)));
    default:
        return PICK(sheet, words);
    }
}

static const char *make_name(Sheet *sheet, size_t column, int style, ValueKind kind) {
    static const char *const plain[] = {"sku", "name", "city", "unit_price", "qty", "seen", "note"};
    static const char *const words[] = {"Item", "Full Name", "City", "Unit Price",
                                        "Qty",  "Last Seen", "Note"};
    static const char *const awkward[] = {"Name:",       "Q1: age", "Time (hh:mm)", "Price, net",
                                          "Size \"in\"", "yes;no",  "Größe"};
    if (style == 0) {
        return column == 0 && chance(sheet, 50) ? "id" : plain[column];
    }
    if (style == 2 && kind == VALUES_INTEGERS && column > 0 && chance(sheet, 50)) {
        return keep(sheet, g_strdup_printf("%zu", 2018 + column));
    }
    return style == 2 && chance(sheet, 60) ? awkward[column] : words[column];
}

static void fill_column(Sheet *sheet, size_t column, int style) {
    ValueKind kind = (ValueKind)below(sheet, VALUES_KIND_COUNT);
    if (sheet->trap != TRAP_NONE && (column == 0 || chance(sheet, 70))) {
        /* Figures would give the trap away. */
        kind = VALUES_WORDS;
    }
    if (column == 1 && sheet->trap == TRAP_UNKNOWN_NUMBER) {
        kind = VALUES_INTEGERS;
    }
    if (column == 1 && !sheet->has_header) {
        kind = sheet->trap == TRAP_HEADERLESS_WORDS ? VALUES_WORDS : VALUES_INTEGERS;
    }
    bool names_only_key = sheet->trap == TRAP_UNNAMED_COLUMNS || sheet->trap == TRAP_UNKNOWN_NUMBER;
    bool is_named =
        sheet->has_header && sheet->trap != TRAP_SHORT_HEADER && (column == 0 || !names_only_key);
    sheet->names[column] = is_named ? make_name(sheet, column, style, kind)
                                    : keep(sheet, g_strdup_printf("column%zu", column + 1));
    /* With its last column empty, a table would have the fields of a short header. */
    bool is_sparse = column > 1 && chance(sheet, 20) &&
                     !(sheet->trap == TRAP_SHORT_HEADER && column + 1 == sheet->width);
    for (size_t row = 0; row < sheet->height; row++) {
        const char *value = make_value(sheet, kind);
        if (column == 0) {
            /* The letters keep the keys apart, without making codes of them. */
            value = kind == VALUES_INTEGERS
                        ? keep(sheet, g_strdup_printf("%zu", row + 1))
                        : keep(sheet, g_strdup_printf("%s%c%c", value, (char)('a' + row / 26),
                                                      (char)('a' + row % 26)));
        }
        sheet->cells[row][column] = is_sparse && chance(sheet, 40) ? "" : value;
    }
}

static void write_field(Sheet *sheet, const char *value) {
    bool needs_quotes = strpbrk(value, "\"\r\n") != NULL ||
                        strstr(value, sheet->separator) != NULL || value[0] == ' ';
    if (sheet->quoting == QUOTE_NOTHING || value[0] == '\0' ||
        !(needs_quotes || sheet->quoting == QUOTE_ALL)) {
        g_string_append(sheet->text, value);
        return;
    }
    g_autoptr(GString) inside = g_string_new(value);
    g_string_replace(inside, "\"", sheet->quoting == QUOTE_WITH_BACKSLASHES ? "\\\"" : "\"\"", 0);
    g_string_append_printf(sheet->text, "\"%s\"", inside->str);
}

static void write_line(Sheet *sheet, const char *const *values, bool ends_in_separator) {
    size_t width = sheet->width;
    while (sheet->trap == TRAP_SHORT_ROWS && values[width - 1] != NULL &&
           values[width - 1][0] == '\0') {
        width--;
    }
    for (size_t i = 0; i < width; i++) {
        g_string_append(sheet->text,
                        i > 0 || sheet->starts_in_second_column ? sheet->separator : "");
        write_field(sheet, values[i] != NULL ? values[i] : "");
    }
    g_string_append(sheet->text, ends_in_separator ? sheet->separator : "");
    g_string_append(sheet->text, sheet->line_end);
}

static void write_titles(Sheet *sheet) {
    const char *end = sheet->line_end;
    /* A title that has the table's fields is told from a header only by a blank line. */
    bool is_list = sheet->width == 1;
    switch (below(sheet, 6)) {
    case 0:
        write_line(sheet, (const char *[MOST_COLUMNS]){"Stock report"}, false);
        write_line(sheet, (const char *[MOST_COLUMNS]){0}, false);
        break;
    case 1:
        g_string_append_printf(sheet->text, "# Exported: today%s# Source: shop%s%s", end, end,
                               is_list ? end : "");
        break;
    case 2:
        g_string_append_printf(sheet->text, "Stock, May%s%s", end, end);
        break;
    case 3:
        g_string_append_printf(sheet->text, "Stock report%s%s", end, is_list ? end : "");
        break;
    default:
        g_string_append_printf(sheet->text, "The \"big\" list%s%s", end, end);
    }
}

static void write_short_header(Sheet *sheet) {
    static const char *const names[] = {"Item", "Name", "Town", "Price", "Qty", "Seen"};
    size_t count = 1 + (size_t)below(sheet, sheet->width - 1);
    for (size_t i = 0; i < count; i++) {
        g_string_append_printf(sheet->text, "%s%s", i > 0 ? sheet->separator : "", names[i]);
    }
    g_string_append_printf(sheet->text, "%s%s", sheet->line_end, sheet->line_end);
}

static void write_list(Sheet *sheet) {
    g_string_append_printf(sheet->text, "%s%s", chance(sheet, 50) ? "Places" : "To see",
                           sheet->line_end);
    for (int left = 2 + below(sheet, 3); left > 0; left--) {
        g_string_append_printf(sheet->text, "%s%s", make_value(sheet, VALUES_WORDS),
                               sheet->line_end);
    }
    g_string_append(sheet->text, chance(sheet, 50) ? sheet->line_end : "");
}

static void write_top(Sheet *sheet) {
    switch (sheet->trap) {
    case TRAP_UNNAMED_COLUMNS:
    case TRAP_UNKNOWN_NUMBER:
        write_line(sheet, (const char *[MOST_COLUMNS]){sheet->names[0]}, false);
        g_string_append(sheet->text, chance(sheet, 30) ? sheet->line_end : "");
        return;
    case TRAP_SHORT_HEADER:
        write_short_header(sheet);
        return;
    case TRAP_LIST_ABOVE:
        write_list(sheet);
        break;
    default:
        if (chance(sheet, 25)) {
            write_titles(sheet);
        }
    }
    write_line(sheet, sheet->names, false);
}

static void write_sheet(Sheet *sheet) {
    if (sheet->names_separator) {
        g_string_append_printf(sheet->text, "sep=%s%s", sheet->separator, sheet->line_end);
    }
    if (sheet->has_header) {
        write_top(sheet);
    }
    for (size_t row = 0; row < sheet->height; row++) {
        write_line(sheet, sheet->cells[row], sheet->rows_end_in_separator);
    }
    if (sheet->width > 2 && sheet->height > 2 && chance(sheet, 1) &&
        sheet->trap != TRAP_SHORT_ROWS) {
        g_string_append_printf(sheet->text, "%sSource: shop%s", sheet->line_end, sheet->line_end);
    }
    if (chance(sheet, 10)) {
        g_string_truncate(sheet->text, sheet->text->len - strlen(sheet->line_end));
    }
}

static GString *encode(Sheet *sheet) {
    static const char *const with_bom[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
    bool has_bom = chance(sheet, 25);
    const char *encoding = has_bom ? PICK(sheet, with_bom) : "UTF-8";
    if (!has_bom && !sheet->names_separator && chance(sheet, 2)) {
        encoding = "windows-1252";
    }
    g_autofree char *text = g_strconcat(has_bom ? "\xEF\xBB\xBF" : "", sheet->text->str, NULL);
    gsize size = 0;
    g_autofree char *bytes = g_convert(text, -1, encoding, "UTF-8", NULL, &size, NULL);
    assert_non_null(bytes);
    return g_string_new_len(bytes, (gssize)size);
}

/* As test_read describes rows. */
static GString *describe(const Sheet *sheet) {
    size_t order[MOST_COLUMNS];
    for (size_t i = 1; i < sheet->width; i++) {
        size_t place = i;
        for (; place > 1 && strcmp(sheet->names[order[place - 1]], sheet->names[i]) > 0; place--) {
            order[place] = order[place - 1];
        }
        order[place] = i;
    }
    GString *rows = g_string_new(NULL);
    for (size_t row = 0; row < sheet->height; row++) {
        g_string_append(rows, sheet->cells[row][0]);
        for (size_t i = 1; i < sheet->width; i++) {
            const char *value = sheet->cells[row][order[i]];
            if (value[0] != '\0') {
                g_string_append_printf(rows, " d:%s=%s", sheet->names[order[i]], value);
            }
        }
        g_string_append_c(rows, ';');
    }
    return rows;
}

/* Sets the options of one suggestion. Returns false for one that needs a user, or skips lines. */
static bool apply_suggestion(char **words, ReadOptions *options) {
    const struct {
        const char *name;
        const char **text;
        uint64_t *number;
    } known[] = {
        {"--separator", &options->separator, NULL},
        {"--quote", &options->quote, NULL},
        {"--escape", &options->escape, NULL},
        {"--comment", &options->comment, NULL},
        {"--encoding", &options->encoding, NULL},
        {"--key", &options->key, NULL},
        {"--header-line", NULL, &options->header_line},
        {"--skip-footer", NULL, &options->skip_footer},
    };
    static const char *const flags[] = {"--no-header", "--fix-names", "--short-rows", NULL};
    bool applied = false;
    for (size_t i = 0; words[i] != NULL; i++) {
        options->no_header |= strcmp(words[i], "--no-header") == 0;
        options->fix_names |= strcmp(words[i], "--fix-names") == 0;
        options->short_rows |= strcmp(words[i], "--short-rows") == 0;
        applied |= g_strv_contains(flags, words[i]);
        for (size_t j = 0; j < G_N_ELEMENTS(known); j++) {
            if (strcmp(words[i], known[j].name) != 0) {
                continue;
            }
            applied = true;
            if (known[j].text != NULL) {
                *known[j].text = words[i + 1];
            } else {
                *known[j].number = g_ascii_strtoull(words[i + 1], NULL, 10);
            }
        }
    }
    return applied;
}

/* Returns how many refusals lead to the table, or -1 if none do. `log` tells what was tried. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than MOST_REFUSALS
static int follow_advice(Bytes file, ReadOptions options, const GString *table, int refusals,
                         GString *log) {
    g_auto(ReadResult) result = test_read(&options, false, file, 61);
    g_string_append_printf(log, "%*s%.300s\n", 2 * refusals, "", result.rows->str);
    if (!result.refused) {
        return g_string_equal(result.rows, table) ? refusals : -1;
    }
    const char *advice = g_strrstr(result.rows->str, "widefs import ");
    if (advice == NULL || refusals == MOST_REFUSALS) {
        return -1;
    }
    g_auto(GStrv) suggestions = g_strsplit(advice, " or ", 0);
    for (size_t i = 0; suggestions[i] != NULL; i++) {
        g_auto(GStrv) words = NULL;
        assert_true(g_shell_parse_argv(suggestions[i], NULL, &words, NULL));
        ReadOptions advised = options;
        if (!apply_suggestion(words, &advised)) {
            continue;
        }
        int needed = follow_advice(file, advised, table, refusals + 1, log);
        if (needed >= 0) {
            return needed;
        }
    }
    return -1;
}

/* Empties the last cells of the first row, and of a few or most of those before the last. */
static void shorten_rows(Sheet *sheet) {
    int percent = below(sheet, 100);
    for (size_t row = 0; row + 1 < sheet->height; row++) {
        size_t kept = 1 + (size_t)below(sheet, sheet->width - 1);
        bool is_short = row == 0 || chance(sheet, percent);
        for (size_t column = kept; is_short && column < sheet->width; column++) {
            sheet->cells[row][column] = "";
        }
    }
}

/* Returns the number of refusals, and sets the table's width. */
static int try_table(guint32 seed, Trap trap, size_t *width) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    g_autoptr(GString) text = g_string_new(NULL);
    Sheet sheet = {.random = random, .texts = texts, .text = text, .trap = trap};
    size_t least_width = trap == TRAP_NONE ? 1 : 2;
    sheet.width = least_width + (size_t)below(&sheet, MOST_COLUMNS + 1 - least_width);
    sheet.height = 2 + (size_t)below(&sheet, chance(&sheet, 10) ? MOST_ROWS - 1 : 12);
    sheet.has_header = sheet.width == 1 || !chance(&sheet, 1);
    if (trap != TRAP_NONE) {
        sheet.has_header = trap != TRAP_HEADERLESS_WORDS && trap != TRAP_HEADERLESS_ID;
    }
    choose_dialect(&sheet);
    int style = below(&sheet, 3);
    for (size_t column = 0; column < sheet.width; column++) {
        fill_column(&sheet, column, style);
    }
    if (trap == TRAP_HEADERLESS_WORDS) {
        sheet.cells[sheet.height - 1][1] = sheet.cells[0][1];
    } else if (trap == TRAP_HEADERLESS_ID) {
        sheet.cells[0][0] = "id";
    } else if (trap == TRAP_TOTAL) {
        sheet.cells[sheet.height - 1][0] = "Total";
    } else if (trap == TRAP_UNKNOWN_NUMBER) {
        static const char *const words[] = {"unknown", "Unknown", "TBD", "n.a.", "--", "<5"};
        sheet.cells[0][1] = PICK(&sheet, words);
    } else if (trap == TRAP_SHORT_ROWS) {
        shorten_rows(&sheet);
    }
    write_sheet(&sheet);
    g_autoptr(GString) file = encode(&sheet);
    g_autoptr(GString) table = describe(&sheet);
    g_autoptr(GString) log = g_string_new(NULL);
    int refusals = follow_advice(bytes_of_buffer(file), (ReadOptions){0}, table, 0, log);
    if (refusals < 0 || (refusals == 0 && trap != TRAP_NONE)) {
        print_error("seed %u:\n%.400s\ngave:\n%s\n", seed, text->str, log->str);
    }
    *width = sheet.width;
    return refusals;
}

static unsigned number_from_environment(const char *name, unsigned usual) {
    const char *text = getenv(name);
    return text != NULL ? (unsigned)g_ascii_strtoull(text, NULL, 10) : usual;
}

static void each_table_is_read_exactly_or_refused_with_a_cure(G_GNUC_UNUSED void **state) {
    unsigned first = number_from_environment("DIALECT_SEED", 1);
    unsigned rounds = number_from_environment("DIALECT_ROUNDS", 5000);
    unsigned misread = 0;
    unsigned with_columns = 0;
    unsigned unaided = 0;
    for (unsigned round = 0; round < rounds; round++) {
        size_t width = 0;
        int refusals = try_table(first + round, TRAP_NONE, &width);
        misread += refusals < 0;
        with_columns += width > 1;
        unaided += width > 1 && refusals == 0;
    }
    print_message("%u of %u tables of several columns needed no option\n", unaided, with_columns);
    assert_int_equal(misread, 0);
    assert_true(unaided * UINT64_C(100) >= with_columns * UINT64_C(95));
}

static void each_trap_is_refused_with_a_cure(G_GNUC_UNUSED void **state) {
    unsigned first = number_from_environment("DIALECT_SEED", 1);
    unsigned rounds = number_from_environment("DIALECT_ROUNDS", 2000);
    unsigned misread = 0;
    for (unsigned seed = first; seed - first < rounds; seed++) {
        size_t width = 0;
        misread += try_table(seed, (Trap)(1 + seed % (TRAP_COUNT - 1)), &width) <= 0;
    }
    assert_int_equal(misread, 0);
}

static void rare_files_of_short_rows_have_a_cure(G_GNUC_UNUSED void **state) {
    static const guint32 seeds[] = {106134, 108182, 109654, 116638, 116822, 117766};
    for (size_t i = 0; i < G_N_ELEMENTS(seeds); i++) {
        size_t width = 0;
        assert_true(try_table(seeds[i], TRAP_SHORT_ROWS, &width) > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_table_is_read_exactly_or_refused_with_a_cure),
        cmocka_unit_test(each_trap_is_refused_with_a_cure),
        cmocka_unit_test(rare_files_of_short_rows_have_a_cure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
