#include "tests/unit/store_actions.h"

#include "store/cell_edit.h"
#include "store/history.h"
#include "store/move.h"
#include "store/row_count.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    LONGEST_SHOWN_VALUE = 24
};

typedef struct {
    Bytes table;
    Bytes row;
    Column column;
} Path;

static Bytes take_name(const char **text) {
    Bytes name = bytes_of(*text, strcspn(*text, "/"));
    *text += name.size + ((*text)[name.size] == '/' ? 1 : 0);
    return name;
}

static Path parse_path(Txn *txn, const char *text) {
    Path path = {.table = take_name(&text)};
    path.row = take_name(&text);
    if (strchr(text, ':') != NULL) {
        column_parse(&path.column, bytes_of_text(text), txn->error);
    } else if (*text != '\0') {
        column_make_loose(&path.column, bytes_of_text(text));
    }
    return path;
}

static bool must_exist(Txn *txn, bool exists) {
    return exists || error_set_quiet(txn->error, ENOENT);
}

static uint64_t default_namespace(Txn *txn) {
    Directory found = {0};
    must_exist(txn, catalog_find(txn, ROOT_ID, bytes_of_text("default"), &found));
    return found.id;
}

static Table *find_table(Txn *txn, Bytes name, Directory *directory) {
    return must_exist(txn, catalog_find(txn, default_namespace(txn), name, directory))
               ? table_get(txn, directory->id)
               : NULL;
}

Table *table_named(Txn *txn, const char *name) {
    return find_table(txn, bytes_of_text(name), &(Directory){0});
}

static void change_table(Table *table, Directory *directory, const Action *action) {
    Txn *txn = table->txn;
    Bytes target = bytes_of_text(action->target != NULL ? action->target : "");
    switch (action->kind) {
    case DO_REMOVE:
        catalog_remove(txn, directory);
        break;
    case DO_DROP:
        catalog_drop(txn, directory);
        break;
    case DO_MOVE:
        catalog_rename(txn, directory, directory->parent, target);
        break;
    case DO_SET:
        table_set(table, target, action->setting, action->number);
        break;
    case DO_UNSET:
        table_unset(table, target, action->setting);
        break;
    case DO_DECLARE:
        family_declare(table, target);
        break;
    default:
        (action->kind == DO_DROP_FAMILY ? family_drop : family_remove)(table, target);
    }
}

static Millis expiry_of(const Action *action) {
    return action->expires != 0 ? action->expires : TIME_NEVER;
}

static void put_value(RowEdit *edit, Bytes column, const Action *action) {
    KnownColumn known;
    if (!table_use_column(edit->row.table, column, &known)) {
        return;
    }
    Put put = PUT_ORDINARY;
    put.expires = expiry_of(action);
    if (action->kind == DO_APPEND) {
        cell_append(edit, &known, action->value, &put);
        return;
    }
    Cell cell;
    if (action->kind == DO_PUT_AT) {
        put.timestamp = action->number;
    } else if (action->kind == DO_REWRITE && row_edit_get(edit, column, &cell)) {
        put.supersedes = cell.timestamp;
    }
    put.value = value_make(edit->row.table, action->value);
    cell_put(edit, &known, &put);
}

static void change_cell(RowEdit *edit, Bytes column, const Action *action) {
    Txn *txn = row_edit_txn(edit);
    if (action->kind == DO_REMOVE) {
        must_exist(txn, cell_remove(edit, column));
    } else if (action->kind == DO_REMOVE_VERSION) {
        must_exist(txn, cell_remove_version(edit, column, action->number));
    } else if (action->kind == DO_EXPIRE) {
        must_exist(txn, cell_set_expiry(edit, column, expiry_of(action)));
    } else {
        put_value(edit, column, action);
    }
}

static void change_row(RowEdit *edit, const Action *action) {
    if (action->kind == DO_CREATE) {
        row_edit_create(edit);
    } else if (!must_exist(row_edit_txn(edit), edit->exists)) {
        return;
    } else if (action->kind == DO_REMOVE) {
        row_edit_remove(edit);
    } else {
        row_edit_set_expiry(edit, expiry_of(action));
    }
}

static void move(Table *table, const Path *from, const char *target) {
    Path to = parse_path(table->txn, target);
    Place source = {table, from->row, column_bytes(&from->column)};
    Place place = {find_table(table->txn, to.table, &(Directory){0}), to.row,
                   column_bytes(&to.column)};
    if (place.table == NULL) {
        return;
    }
    if (from->column.size > 0) {
        g_autoptr(Predecessor) left = NULL;
        move_cell(&source, &place, NULL, &left);
    } else {
        move_row(&source, &place);
    }
}

typedef struct {
    RowEdit edit;
    bool is_open;
} SharedEdit;

static void finish(SharedEdit *shared) {
    if (shared->is_open) {
        row_edit_finish(&shared->edit);
    }
    shared->is_open = false;
}

static void apply(Txn *txn, SharedEdit *shared, const Action *action) {
    Path path = parse_path(txn, action->path);
    Directory directory;
    if (action->kind == DO_CREATE && path.row.size == 0) {
        catalog_create(txn, default_namespace(txn), path.table, (Access){.mode = 0755}, &directory);
        return;
    }
    Table *table = find_table(txn, path.table, &directory);
    if (table == NULL) {
        return;
    }
    RowEdit *edit = &shared->edit;
    if (action->kind == DO_MOVE || table != edit->row.table || !edit->exists ||
        !bytes_equal(path.row, edit->row.key)) {
        finish(shared);
    }
    if (path.row.size == 0) {
        change_table(table, &directory, action);
        return;
    }
    if (action->kind == DO_MOVE) {
        move(table, &path, action->target);
        return;
    }
    if (!shared->is_open) {
        row_edit_begin(edit, table, path.row);
        shared->is_open = true;
    }
    if (path.column.size > 0) {
        change_cell(edit, column_bytes(&path.column), action);
    } else {
        change_row(edit, action);
    }
}

void actions_apply(Txn *txn, void *actions) {
    const Actions *list = actions;
    SharedEdit shared = {0};
    for (size_t i = 0; i < list->count && txn_ok(txn); i++) {
        apply(txn, &shared, &list->each[i]);
    }
    finish(&shared);
    row_edit_free(&shared.edit);
}

void describe_settings(GString *text, const Settings *settings) {
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (settings->of[setting] != SETTING_UNSET) {
            g_string_append_printf(text, " %s=", setting_name(setting));
            setting_add_text(text, setting, settings->of[setting]);
        }
    }
    g_string_append_c(text, '\n');
}

void describe_version(GString *text, Millis timestamp, Bytes value) {
    if (value.size <= LONGEST_SHOWN_VALUE) {
        g_string_append_printf(text, " %" PRId64 "=%s", timestamp, NAME_SHOWN(value));
    } else {
        g_string_append_printf(text, " %" PRId64 "=%zu#%08x", timestamp, value.size,
                               (unsigned)XXH3_64bits(value.data, value.size));
    }
}

void describe_expiry(GString *text, Millis expires) {
    if (expires != TIME_NEVER) {
        g_string_append_printf(text, " expires=%" PRId64, expires);
    }
    g_string_append_c(text, '\n');
}

void describe_row(const char *table, const Row *row, GString *text) {
    Txn *txn = row->table->txn;
    g_string_append_printf(text, "%s/%s", table, NAME_SHOWN(row->key));
    describe_expiry(text, row->expires);
    g_autoptr(GString) space = g_string_new(NULL);
    g_auto(CellScan) cells = cell_scan_open(row, BYTES_EMPTY);
    for (Cell cell; txn_ok(txn) && cell_scan_next(&cells, &cell);) {
        g_string_append_printf(text, "%s/%s/%s", table, NAME_SHOWN(row->key),
                               COLUMN_SHOWN(cell.column.key));
        g_auto(VersionScan) versions = version_scan_open(txn, &cell, ALL_VERSIONS(true));
        for (Version version; version_scan_next(&versions, &version);) {
            describe_version(text, version.timestamp, value_load(txn, &version.value, space));
        }
        describe_expiry(text, cell.expires);
    }
}

static void describe_table(const char *name, Table *table, GString *text) {
    g_string_append(text, name);
    describe_settings(text, &table->schema->settings);
    for (size_t i = 0; i < table->schema->family_count; i++) {
        const Family *family = &table->schema->families[i];
        if (family->declared) {
            g_string_append_printf(text, "%s/.families/%s", name, NAME_SHOWN(family->name));
            describe_settings(text, &family->settings);
        }
    }
    g_auto(RowScan) rows = row_scan_open(table, NULL);
    uint64_t scanned = 0;
    for (Row row; row_scan_next(&rows, &row);) {
        describe_row(name, &row, text);
        scanned++;
    }
    uint64_t counted = 0;
    if (txn_ok(table->txn) && row_count_live(table, &counted) && counted != scanned) {
        g_string_append_printf(text, "%s miscounts its rows\n", name);
    }
}

void store_describe(Txn *txn, GString *text) {
    uint64_t parent = default_namespace(txn);
    for (Directory directory = {0}; catalog_next(txn, parent, directory.name, &directory);) {
        Table *table = table_get(txn, directory.id);
        if (table != NULL) {
            describe_table(NAME_SHOWN(directory.name), table, text);
        }
    }
}
