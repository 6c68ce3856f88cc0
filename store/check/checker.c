/* The report, and what every part of the check uses to add to it and to read past damage. */
#include "store/check/checker.h"

enum {
    MOST_LINES = 10000
};

void check_report_free(CheckReport *report) {
    buffer_free(report->lines);
    for (Space space = 0; space < SPACE_COUNT; space++) {
        g_clear_pointer(&report->referenced[space], g_array_unref);
    }
    g_clear_pointer(&report->mends, g_array_unref);
    arena_free(&report->arena);
    *report = (CheckReport){0};
}

void check_report_add(CheckReport *report, const char *path, const char *text) {
    if (report->lines == NULL) {
        report->lines = g_string_new(NULL);
    }
    report->problems++;
    if (report->problems <= MOST_LINES) {
        g_string_append_printf(report->lines, "%s: %s\n", path, text);
    }
}

static void add_count(GString *text, uint64_t count, const char *noun, const char *after) {
    g_string_append_printf(text, "%" G_GUINT64_FORMAT " %s%s%s", count, noun, count == 1 ? "" : "s",
                           after);
}

void check_report_print(const CheckReport *report, GString *text) {
    if (report->problems == 0) {
        g_string_append(text, "clean: ");
    } else {
        buffer_add(text, bytes_of_buffer(report->lines));
        g_string_append(text, "damaged: ");
        add_count(text, report->problems, "problem",
                  report->problems > MOST_LINES ? ", not all listed, in " : " in ");
    }
    add_count(text, report->tables, "table", ", ");
    add_count(text, report->rows, "row", ", ");
    add_count(text, report->cells, "cell", ", ");
    add_count(text, report->versions, "version", "\n");
}

void checker_complain(Checker *checker, const char *format, ...) {
    if (!txn_ok(checker->txn)) {
        return;
    }
    g_autoptr(GString) path = g_string_new(checker->directory->str);
    if (checker->row.size > 0) {
        g_string_append_printf(path, "/%s", NAME_SHOWN(checker->row));
    }
    if (checker->column.size > 0) {
        g_string_append_printf(path, "/%s", COLUMN_SHOWN(checker->column));
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    check_report_add(checker->report, path->len > 0 ? path->str : "/", text);
}

void checker_note_mend(Checker *checker, Mend mend) {
    CheckReport *report = checker->report;
    if (report->mends == NULL) {
        report->mends = g_array_new(FALSE, FALSE, sizeof(Mend));
    }
    mend.key = arena_copy(&report->arena, mend.key);
    mend.column = arena_copy(&report->arena, mend.column);
    g_array_append_val(report->mends, mend);
    report->lossless_problems++;
}

bool checker_recover(Checker *checker) {
    if (!error_is_damage(checker->txn->error)) {
        return false;
    }
    error_clear(checker->txn->error);
    checker->met_damage = true;
    return true;
}

bool checker_report_damage(Checker *checker, const char *what) {
    bool is_damaged = checker_recover(checker);
    if (is_damaged) {
        checker_complain(checker, "%s cannot be read", what);
    }
    return is_damaged;
}

void walk_open(Walk *walk, Checker *checker, Bytes prefix) {
    walk->checker = checker;
    walk->scan = engine_scan_reuse_key(txn_scan_under(checker->txn, prefix, NULL));
}

bool walk_next(Walk *walk) {
    Txn *txn = walk->checker->txn;
    walk->passed_damage = false;
    walk->suspect.size = 0;
    while (cancellation_step(txn->cancellation, txn->error)) {
        walk->key = BYTES_EMPTY;
        if (engine_next(walk->scan, &walk->key, &walk->value)) {
            Key *copy = &walk->copies[walk->steps++ % G_N_ELEMENTS(walk->copies)];
            key_set(copy, walk->key);
            walk->key = key_bytes(copy);
            return true;
        }
        if (!checker_recover(walk->checker)) {
            break;
        }
        /* If several records are damaged, no single key describes them. */
        key_set(&walk->suspect, walk->passed_damage ? BYTES_EMPTY : walk->key);
        walk->passed_damage = true;
    }
    return false;
}

void walk_close(Walk *walk) {
    engine_scan_close(walk->scan);
    walk->scan = NULL;
}
