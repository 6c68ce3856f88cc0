#include "store/move.h"

#include "store/cell_edit.h"
#include "store/history.h"
#include "store/journal/lineage.h"
#include "store/journal/recorder.h"

/* A family that the move itself declares keeps as many versions as the source's does. */
static bool use_column(Table *table, Bytes key, const Family *source, KnownColumn *column) {
    bool inherits = source != NULL && source->policy.versions > 1 && !column_is_loose(key) &&
                    schema_family(table->schema, column_family(key)) == NULL &&
                    table->schema->settings.of[SETTING_VERSIONS] == SETTING_UNSET;
    if (inherits && table_use_column(table, key, column)) {
        table_set(table, column_family(key), SETTING_VERSIONS, (int64_t)source->policy.versions);
    }
    return table_use_column(table, key, column);
}

/*
 * Stores a tidied cell and its history in an unused column, under that column's policy. `from` is
 * as for lineages_arrive.
 */
static void put_moved_cell(RowEdit *edit, Cell *cell, const KnownColumn *column,
                           const CellPlace *from) {
    Txn *txn = row_edit_txn(edit);
    edit->moves_cells = true;
    if (column_is_loose(column->key)) {
        if (!cell_is_loose(cell)) {
            cell->origin = cell->column.key;
        }
        cell->column = (KnownColumn){.key = column->key, .family = cell->column.family};
        if (from != NULL && from->table != edit->row.table->id) {
            cell_forget_origin(txn, cell);
        }
        lineages_arrive(edit, cell, from);
    } else {
        cell->origin = BYTES_EMPTY;
        cell->column = *column;
        cell->epoch = family_write_epoch(column->family);
        if (version_fate(cell, 0, cell->timestamp, txn->now) != FATE_LIVE) {
            error_set(
                txn->error, ERANGE,
                "%s is older than the TTL of its new family, and would vanish; copy it instead",
                COLUMN_SHOWN(column->key));
        }
        lineages_arrive(edit, cell, from);
        history_trim(txn, cell);
    }
    row_edit_set(edit, cell);
}

/* Makes the cell's value the newest version of a column. Its older versions stay behind. */
static void put_moved_value(RowEdit *edit, const Cell *cell, const KnownColumn *column,
                            const Row *source, const Predecessor *predecessor) {
    Put put = PUT_ORDINARY;
    put.value = cell->value;
    put.lineage = cell->lineage;
    put.id = cell->id;
    put.predecessor = predecessor;
    put.mtime = cell->mtime;
    put.expires = cell->expires;
    put.keep_expiry = cell->expires == TIME_NEVER;
    cell_put(edit, column, &put);
    Cell arrived;
    if (lineage_is_stored(cell->lineage) && row_edit_after(edit, column->key, &arrived)) {
        CellPlace from = cell_place(source, cell->column.key);
        arrived.history = (History){0};
        lineages_arrive(edit, &arrived, &from);
    }
    cell_release(row_edit_txn(edit), cell);
}

static void place_cell(RowEdit *edit, Cell *cell, Bytes key, const Row *source,
                       const Predecessor *predecessor) {
    Txn *txn = row_edit_txn(edit);
    KnownColumn column;
    if (!use_column(edit->row.table, key, cell->column.family, &column)) {
        return;
    }
    recorder_note_move(edit->row.table, source->table);
    lineages_pack(source, cell);
    Cell target;
    /* cell_remove ignores an expired file, so it is tidied first to release its value. */
    if (column_is_loose(key) && cell_tidy(edit, key, &target)) {
        cell_remove(edit, key);
    }
    bool has_history = cell->column.family != NULL;
    bool is_free = !cell_tidy(edit, key, &target);
    /* A cell that is renamed back has replaced nothing. */
    bool has_predecessor = predecessor != NULL && predecessor_has_legacy_for(predecessor, cell);
    if (column_is_loose(key) || (is_free && has_history && !has_predecessor)) {
        CellPlace from = cell_place(source, cell->column.key);
        put_moved_cell(edit, cell, &column, &from);
    } else {
        put_moved_value(edit, cell, &column, source, predecessor);
    }
    row_edit_set_mtime(edit, txn->clock);
}

static bool same_row(const Place *from, const Place *to) {
    return from->table == to->table && bytes_equal(from->row, to->row);
}

bool move_cell_in_row(RowEdit *edit, Bytes from, Bytes to) {
    Cell cell;
    if (!cell_tidy(edit, from, &cell)) {
        return error_set_quiet(row_edit_txn(edit)->error, ENOENT);
    }
    row_edit_unset(edit, &cell);
    place_cell(edit, &cell, to, &edit->row, NULL);
    return txn_ok(row_edit_txn(edit));
}

bool move_cell_with_family(RowEdit *edit, Bytes from, Bytes to) {
    Txn *txn = row_edit_txn(edit);
    Cell cell;
    if (!cell_tidy(edit, from, &cell)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    row_edit_unset(edit, &cell);
    KnownColumn column;
    Cell dropped;
    if (table_use_column(edit->row.table, to, &column)) {
        /* A family that had the new name may have left a cell for the sweep. */
        cell_tidy(edit, to, &dropped);
        lineages_pack(&edit->row, &cell);
        put_moved_cell(edit, &cell, &column, NULL);
        row_edit_set_mtime(edit, txn->clock);
    }
    return txn_ok(txn);
}

bool move_cell(const Place *from, const Place *to, const Predecessor *predecessor,
               Predecessor **left) {
    *left = NULL;
    Txn *txn = from->table->txn;
    g_auto(RowEdit) source = {0};
    Cell cell;
    if (!row_edit_begin(&source, from->table, from->row) ||
        !cell_tidy(&source, from->column, &cell)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    *left = predecessor_note(&source, from->column);
    if (*left != NULL) {
        predecessor_moved(*left, to->table->id, to->row, to->column);
    }
    row_edit_unset(&source, &cell);
    row_edit_set_mtime(&source, txn->clock);
    if (same_row(from, to)) {
        place_cell(&source, &cell, to->column, &source.row, predecessor);
        return row_edit_finish(&source);
    }
    row_edit_finish(&source);
    g_auto(RowEdit) target = {0};
    if (!row_edit_begin(&target, to->table, to->row)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    place_cell(&target, &cell, to->column, &source.row, predecessor);
    return row_edit_finish(&target);
}

static bool clear_place(const Place *place) {
    g_auto(RowEdit) edit = {0};
    if (row_edit_begin(&edit, place->table, place->row) && row_has_cells(&edit.row)) {
        return error_set(place->table->txn->error, ENOTEMPTY,
                         "the row %s has cells; remove it first, or move the cells",
                         NAME_SHOWN(place->row));
    }
    row_edit_remove(&edit);
    return row_edit_finish(&edit);
}

/*
 * Column codes and policies belong to a table, so a row that moves to another table needs some
 * cells rewritten. Most of a wide row's cells need not be: their segments are keyed by the row's
 * id, which does not change.
 */
typedef struct {
    RowEdit *source;
    Table *target;
    GArray *cells;     /* of Cell: the live ones to write anew */
    GString *segments; /* the keys of the segments that held `cells`, as counted strings */
    bool keeps_segments;
    /* Each cell has to take its lineage along, so none can stay as it is stored. */
    bool rewrites_all;
    /* The family of the last cell that was looked at, in each table. */
    const Family *source_family;
    const Family *target_family;
} RowMove;

static bool has_no_deadlines(const Family *family) {
    return family->policy.ttl == 0 && family->past_policy_count == 0;
}

/*
 * Whether the cell's stored bytes mean the same in the target table. Also declares the cell's
 * family and column there.
 */
static bool cell_stays(RowMove *move, const Cell *cell) {
    const Family *family = cell->column.family;
    if (move->rewrites_all || family == NULL || cell_is_loose(cell) ||
        cell_fate(cell, move->target->txn->now) != FATE_LIVE) {
        return false;
    }
    bool gets_code = table_codes_column(move->target, cell->column.key);
    if (gets_code || family != move->source_family) {
        KnownColumn column;
        if (!use_column(move->target, cell->column.key, family, &column)) {
            return false;
        }
        move->source_family = family;
        move->target_family = column.family;
    }
    if (gets_code || cell->column.code != 0 || cell->epoch != 0 || cell->expires != TIME_NEVER) {
        return false;
    }
    return has_no_deadlines(family) && has_no_deadlines(move->target_family) &&
           cell->history.count < move->target_family->policy.versions;
}

/*
 * Whether the segment can stay as it is stored. Every cell is visited, so that the first segments
 * use up the target's free codes.
 */
static bool segment_stays(RowMove *move, CellReader reader) {
    bool stays = true;
    Cell cell;
    while (cell_read(&reader, &cell)) {
        if (!cell_stays(move, &cell)) {
            stays = false;
        }
    }
    return stays;
}

/* The first column after `column` that has a code in either table, or a bound after all columns. */
static Bytes next_coded_column(const RowMove *move, Bytes column) {
    const Schema *schemas[] = {move->source->row.table->schema, move->target->schema};
    Bytes next = bytes_of("\xff", 1);
    for (size_t i = 0; i < G_N_ELEMENTS(schemas); i++) {
        for (size_t code = 0; code < schemas[i]->column_count; code++) {
            Bytes key = schemas[i]->columns[code].key;
            if (bytes_compare(key, column) > 0 && bytes_compare(key, next) < 0) {
                next = key;
            }
        }
    }
    return next;
}

/* Whether every cell without a code in the family of `column` can stay as it is stored. */
static bool family_stays(const RowMove *move, Bytes column) {
    const Family *source = move->source_family;
    const Family *target = move->target_family;
    return source != NULL && bytes_equal(source->name, column_family(column)) &&
           !move->source->row.mortal && source->epoch == 0 && has_no_deadlines(source) &&
           has_no_deadlines(target) && target->policy.versions >= source->policy.versions &&
           table_has_used_all_codes(move->target);
}

static void take_cells(RowMove *move, CellReader reader) {
    Txn *txn = reader.txn;
    Cell cell;
    while (cell_read(&reader, &cell) && txn_step(txn)) {
        cell_copy_to(&move->source->arena, &cell);
        if (cell_tidy_stored(move->source, &cell)) {
            g_array_append_val(move->cells, cell);
        }
    }
}

static void take_cells_of_segments(RowMove *move) {
    const Row *row = &move->source->row;
    Txn *txn = row->table->txn;
    g_autoptr(EngineScan) scan = row_scan_segments(txn, row->id, BYTES_EMPTY);
    g_autoptr(GString) segment = g_string_new(NULL);
    /* The next column that has a code. A segment that ends before it may stay without decoding. */
    Bytes next_coded = BYTES_EMPTY;
    Bytes found;
    Bytes record;
    while (cancellation_step(txn->cancellation, txn->error) && engine_next(scan, &found, &record)) {
        Bytes last = bytes_skip(found, ID_KEY_SIZE);
        if (bytes_compare(last, next_coded) < 0 && family_stays(move, last)) {
            move->keeps_segments = true;
            continue;
        }
        /* segment_stays may write to the store, which invalidates the scan's key and record. */
        Key key;
        key_set(&key, found);
        buffer_set(segment, record);
        CellReader reader = row_segment_reader(txn, row->table->schema, bytes_of_buffer(segment));
        if (segment_stays(move, reader)) {
            move->keeps_segments = true;
        } else {
            buffer_add_string(move->segments, key_bytes(&key));
            take_cells(move, reader);
        }
        next_coded = next_coded_column(move, bytes_skip(key_bytes(&key), ID_KEY_SIZE));
    }
}

static void rewrite_cells(const RowMove *move, RowEdit *target) {
    Txn *txn = row_edit_txn(target);
    Decoder keys = decoder_of(bytes_of_buffer(move->segments));
    while (keys.left > 0) {
        txn_delete(txn, decode_string(&keys));
    }
    if (target->row.wide && !move->keeps_segments) {
        Key locator;
        txn_delete(txn, key_of_id(&locator, SPACE_SIDE, target->row.id));
    }
    target->row.wide = move->keeps_segments;
    if (move->keeps_segments) {
        table_note_spelled_column(move->target);
    }
    target->row.packed = BYTES_EMPTY;
    for (guint i = 0; i < move->cells->len && txn_step(txn); i++) {
        Cell *cell = &g_array_index(move->cells, Cell, i);
        KnownColumn column;
        if (use_column(move->target, cell->column.key, cell->column.family, &column)) {
            lineages_pack(&move->source->row, cell);
            CellPlace from = cell_place(&move->source->row, cell->column.key);
            put_moved_cell(target, cell, &column, &from);
        }
    }
}

bool move_row(const Place *from, const Place *to) {
    Txn *txn = from->table->txn;
    g_auto(RowEdit) source = {0};
    if (!row_edit_begin(&source, from->table, from->row)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    if (same_row(from, to) || !name_check_key(to->row, txn->error) || !clear_place(to)) {
        return txn_ok(txn);
    }
    g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_autoptr(GString) segments = g_string_new(NULL);
    RowMove move = {.source = &source,
                    .target = to->table,
                    .cells = cells,
                    .segments = segments,
                    .rewrites_all = table_tracks_lineages(from->table)};
    /* A sweep may be past the new key already, so during one the cells are tidied as they move. */
    bool as_stored =
        from->table == to->table && !from->table->schema->sweeping && !move.rewrites_all;
    if (!as_stored && source.row.wide) {
        take_cells_of_segments(&move);
    } else if (!as_stored) {
        take_cells(&move, row_head_reader(txn, from->table->schema, &source.row));
    }
    source.exists = false;
    source.changed = true;
    row_edit_finish(&source);

    g_auto(RowEdit) target = {0};
    row_edit_begin(&target, to->table, to->row);
    target.row = source.row;
    target.row.table = to->table;
    target.row.key = to->row;
    target.exists = target.changed = true;
    if (!as_stored) {
        recorder_note_move(to->table, from->table);
        rewrite_cells(&move, &target);
    }
    return row_edit_finish(&target);
}
