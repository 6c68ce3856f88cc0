/*
 * An index is told the new names first, and keeps its entries. Their keys hold only values, so each
 * row that is then renamed writes the entry that it already has. The index thus stays active, and
 * `unique` in force.
 */
#include "index/api/rename.h"

#include "index/api/imported_names.h"
#include "index/entry/postponed.h"
#include "index/index.h"
#include "store/base/numbering.h"
#include "store/cell_edit.h"
#include "store/history.h"
#include "store/move.h"

enum {
    /*
     * A write invalidates the bytes that a scan returned, so keys and columns are copied in
     * batches.
     */
    BATCH_SIZE = 256,
    /* However often columns are renamed, the list of imported ones stays within this. */
    MOST_IMPORTED_SIZE = 2 * IMPORTED_COLUMNS_SIZE,
};

/* Of one column, or of all the columns of a family. */
typedef struct {
    Bytes from;
    Bytes to;
    bool is_family;
} Renaming;

static bool is_named(const Renaming *renaming, Bytes name, Bytes column) {
    return bytes_equal(name, renaming->is_family ? column_family(column) : column);
}

/* For a column that the renaming applies to. Refuses a name that would be too long. */
static bool make_new_name(const Renaming *renaming, Bytes column, Column *renamed, Error *error) {
    if (renaming->is_family) {
        return column_make(renamed, renaming->to, column_qualifier(column), error);
    }
    column_set(renamed, renaming->to);
    return true;
}

typedef bool CellMover(RowEdit *edit, Bytes from, Bytes to);

static bool rename_cell_by(CellMover *move, RowEdit *edit, Bytes from, Bytes to) {
    Txn *txn = row_edit_txn(edit);
    Cell cell;
    if (!row_edit_get(edit, from, &cell)) {
        return txn_ok(txn);
    }
    uint64_t versions = history_kept(txn, &cell).count;
    if (row_edit_get(edit, to, &cell)) {
        return error_set(txn->error, EEXIST,
                         "the row %s has both %s and %s; unset one of them there first",
                         NAME_SHOWN(edit->row.key), COLUMN_SHOWN(from), COLUMN_SHOWN(to));
    }
    move(edit, from, to);
    if (row_edit_get(edit, to, &cell) && history_kept(txn, &cell).count < versions) {
        error_set(txn->error, ERANGE,
                  "the family of %s would not keep all the versions of %s/%s; raise its settings "
                  "first",
                  COLUMN_SHOWN(to), NAME_SHOWN(edit->row.key), COLUMN_SHOWN(from));
    }
    return txn_ok(txn);
}

bool rename_cell(RowEdit *edit, Bytes from, Bytes to) {
    return rename_cell_by(move_cell_in_row, edit, from, to);
}

/* Changes one row, which exists. */
typedef void RowChanger(RowEdit *edit, const Renaming *renaming);

/* Packs the keys of the next stored rows of `range`, and leaves in it the rows after those. */
static void take_keys(Table *table, KeyRange *range, GString *keys) {
    g_auto(RowScan) scan = row_scan_open(table, range);
    g_string_truncate(keys, 0);
    Row row;
    for (size_t count = 0; count < BATCH_SIZE && row_scan_next_stored(&scan, &row); count++) {
        buffer_add_string(keys, row.key);
        range_keep_above(range, row.key);
    }
}

/* Beginning an edit also removes what is left of a row that has expired. */
static void change_each_row(Table *table, RowChanger *change, const Renaming *renaming) {
    g_autoptr(GString) keys = g_string_new(NULL);
    g_auto(RowEdit) edit = {0};
    KeyRange rest;
    range_set_all(&rest);
    do {
        take_keys(table, &rest, keys);
        Decoder batch = decoder_of(bytes_of_buffer(keys));
        while (batch.left > 0 && txn_step(table->txn)) {
            if (row_edit_begin(&edit, table, decode_string(&batch))) {
                change(&edit, renaming);
            }
            row_edit_finish(&edit);
        }
    } while (keys->len > 0 && txn_ok(table->txn));
}

/* The entry of an expired cell can be found and removed only under the old definition. */
static void reap_indexed_cells(RowEdit *edit, G_GNUC_UNUSED const Renaming *renaming) {
    Table *table = edit->row.table;
    for (size_t i = 0; !row_is_all_live(&edit->row) && i < table->schema->index_count; i++) {
        const Definition *definition = &table_indexes(table)[i].definition;
        for (size_t place = 0; place < definition->count; place++) {
            Cell cell;
            cell_tidy(edit, definition->columns[place], &cell);
        }
    }
}

/* Returns whether it names a column that is renamed, and none that has the new name already. */
static bool rename_definition(Definition *definition, const Renaming *renaming, Txn *txn) {
    bool is_changed = false;
    bool has_new_name = false;
    for (size_t i = 0; i < definition->count; i++) {
        Bytes column = definition->columns[i];
        has_new_name |= is_named(renaming, renaming->to, column);
        if (is_named(renaming, renaming->from, column)) {
            Column renamed = {0};
            make_new_name(renaming, column, &renamed, txn->error);
            definition->columns[i] = arena_copy(&txn->arena, column_bytes(&renamed));
            is_changed = true;
        }
    }
    return is_changed && !has_new_name;
}

/* The ids of the indexes whose definitions would change. */
static GArray *find_affected_indexes(Table *table, const Renaming *renaming) {
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t i = 0; i < table->schema->index_count; i++) {
        const Index *index = &table_indexes(table)[i];
        Definition definition = index->definition;
        if (rename_definition(&definition, renaming, table->txn)) {
            g_array_append_val(ids, index->record->id);
        }
    }
    return ids;
}

static void rename_in_indexes(Table *table, const Renaming *renaming, const GArray *ids) {
    if (ids->len == 0) {
        return;
    }
    change_each_row(table, reap_indexed_cells, renaming);
    postponed_flush(table->txn);
    for (guint i = 0; i < ids->len && txn_ok(table->txn); i++) {
        const Index *index = index_with_id(table, g_array_index(ids, uint64_t, i));
        Definition definition = index->definition;
        rename_definition(&definition, renaming, table->txn);
        index_rename_columns(table, index, &definition);
    }
}

/* The old name stays, so that it has its place again if the change is undone. */
static void add_old_and_new_name(Numbering *columns, const Table *table, const Renaming *renaming,
                                 ImportedColumn old) {
    /* The columns of a family that is gone do not show in any case. */
    bool is_only_place = old.is_only_place || !renaming->is_family;
    imported_column_add(columns, (ImportedColumn){old.key, is_only_place});
    Column renamed;
    if (renaming->to.size == 0 || !make_new_name(renaming, old.key, &renamed, &(Error){0})) {
        return;
    }
    /* A column that had cells shows by those. One that never had any is known only from here. */
    is_only_place = old.is_only_place || !table_never_had_column(table, old.key);
    imported_column_add(columns, (ImportedColumn){column_bytes(&renamed), is_only_place});
}

/* Gives each new name the place of the old one. With no new name, it drops the column. */
static void rename_imported_columns(Table *table, const Renaming *renaming) {
    const Schema *schema = table->schema;
    g_auto(Numbering) columns = {0};
    bool is_changed = false;
    for (size_t i = 0; i < schema->imported_column_count; i++) {
        ImportedColumn column = imported_column_at(schema, i);
        if (is_named(renaming, renaming->from, column.key)) {
            add_old_and_new_name(&columns, table, renaming, column);
            is_changed = true;
        } else {
            imported_column_add(&columns, column);
        }
    }
    size_t size = 0;
    for (size_t i = 0; i < columns.count; i++) {
        size += columns.items[i].size;
    }
    if (is_changed && size <= MOST_IMPORTED_SIZE) {
        Schema *draft = table_draft_schema(table);
        draft->imported_columns = columns.items;
        draft->imported_column_count = columns.count;
        table_save_schema(table, draft);
    }
}

void drop_column_in_schema(Table *table, Bytes column) {
    rename_imported_columns(table, &(Renaming){.from = column});
}

static bool some_row_has(Table *table, Bytes column) {
    if (table_never_had_column(table, column)) {
        return false;
    }
    g_auto(RowScan) scan = row_scan_open(table, NULL);
    Row row;
    while (txn_step(table->txn) && row_scan_next_stored(&scan, &row)) {
        Cell cell;
        if (row_get_stored_cell(&row, column, &cell)) {
            return true;
        }
    }
    return false;
}

bool rename_column_in_schema(Table *table, const Target *target, Bytes from, Bytes to) {
    Renaming renaming = {from, to, false};
    if (some_row_has(table, to)) {
        drop_column_in_schema(table, from);
        return txn_ok(table->txn);
    }
    g_autoptr(GArray) ids = find_affected_indexes(table, &renaming);
    if (ids->len > 0 && !target_check_owner(target, table)) {
        return false;
    }
    rename_in_indexes(table, &renaming, ids);
    rename_imported_columns(table, &renaming);
    return txn_ok(table->txn);
}

/* Packs the first columns of the family that the row has. Returns whether there may be more. */
static bool take_columns(const Row *row, Bytes family, GString *columns) {
    g_auto(CellScan) scan = cell_scan_open(row, family);
    g_string_truncate(columns, 0);
    for (size_t count = 0; count < BATCH_SIZE; count++) {
        Cell cell;
        if (!cell_scan_next(&scan, &cell) || !bytes_equal(column_family(cell.column.key), family)) {
            return false;
        }
        buffer_add_string(columns, cell.column.key);
    }
    return true;
}

static void rename_cells_of_family(RowEdit *edit, const Renaming *renaming) {
    Table *table = edit->row.table;
    g_autoptr(GString) columns = g_string_new(NULL);
    Key key;
    key_set(&key, edit->row.key);
    bool more = true;
    while (more && txn_ok(table->txn)) {
        more = take_columns(&edit->row, renaming->from, columns);
        Decoder batch = decoder_of(bytes_of_buffer(columns));
        while (batch.left > 0 && txn_step(table->txn)) {
            Bytes column = decode_string(&batch);
            assert(column.size > 0);
            Column renamed;
            if (make_new_name(renaming, column, &renamed, table->txn->error)) {
                rename_cell_by(move_cell_with_family, edit, column, column_bytes(&renamed));
            }
        }
        /* The row shows the changes only once they are written. */
        if (more) {
            row_edit_finish(edit);
            row_edit_begin(edit, table, arena_copy(&table->txn->arena, key_bytes(&key)));
        }
    }
}

static bool declare_like(Table *table, Bytes name, Bytes model) {
    Settings settings = schema_family(table->schema, model)->settings;
    if (family_declare(table, name) == NULL) {
        return false;
    }
    Schema *draft = table_draft_schema(table);
    draft->families[schema_family_position(draft, name)].settings = settings;
    return table_save_settings(table, draft);
}

bool rename_family(Table *table, Bytes from, Bytes to) {
    Txn *txn = table->txn;
    if (schema_family(table->schema, from) == NULL) {
        return error_set_quiet(txn->error, ENOENT);
    }
    if (schema_family(table->schema, to) != NULL) {
        return error_set(txn->error, EEXIST,
                         "the family %s exists; remove it, or choose another name", NAME_SHOWN(to));
    }
    if (!declare_like(table, to, from)) {
        return false;
    }
    Renaming renaming = {from, to, true};
    g_autoptr(GArray) ids = find_affected_indexes(table, &renaming);
    rename_in_indexes(table, &renaming, ids);
    change_each_row(table, rename_cells_of_family, &renaming);
    if (txn_ok(txn)) {
        rename_imported_columns(table, &renaming);
        family_drop_renamed(table, from, to);
    }
    return txn_ok(txn);
}
