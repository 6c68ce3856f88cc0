#include "store/row_edit.h"

#include "store/bloom.h"
#include "store/garbage.h"
#include "store/journal/recorder.h"
#include "store/row_write.h"
#include "store/store_private.h"

/* Sets each field singly, since clearing the whole struct costs more than a small edit does. */
static void forget_changes(RowEdit *edit) {
    arena_reset(&edit->arena);
    edit->changes = NULL;
    edit->change_count = edit->change_room = 0;
    edit->changed = edit->lost_cell = edit->has_expired = edit->moves_cells = false;
    edit->last_found = NULL;
    edit->packing = NULL;
}

static void start_on_row(RowEdit *edit, bool exists) {
    edit->existed = edit->exists = exists;
    edit->queued = edit->row.deadline;
    recorder_begin_edit(edit);
}

static void set_absent(Row *row, Table *table, Bytes key) {
    static const Row absent = {.expires = TIME_NEVER, .as_of = TIME_NEVER, .deadline = TIME_NEVER};
    *row = absent;
    row->table = table;
    row->key = key;
}

static void start(RowEdit *edit, Table *table, Bytes key) {
    forget_changes(edit);
    key = arena_copy(&edit->arena, key);
    bool exists = row_get_stored(table, key, &edit->row);
    if (exists) {
        edit->row.packed = arena_copy(&edit->arena, edit->row.packed);
    } else {
        set_absent(&edit->row, table, key);
    }
    start_on_row(edit, exists);
}

void row_edit_begin_absent(RowEdit *edit, Table *table, Bytes key) {
    forget_changes(edit);
    set_absent(&edit->row, table, arena_copy(&edit->arena, key));
    start_on_row(edit, false);
}

void row_edit_begin_with(RowEdit *edit, Table *table, const Row *row) {
    forget_changes(edit);
    edit->row = *row;
    edit->row.table = table;
    start_on_row(edit, true);
}

bool row_edit_begin(RowEdit *edit, Table *table, Bytes key) {
    /* The key may be borrowed from a record that removing the row would free. */
    Key copy;
    key_set(&copy, bytes_first(key, NAME_MAX_SIZE + 1));
    start(edit, table, key_bytes(&copy));
    if (edit->exists && row_lasts_until(&edit->row) <= table->txn->now) {
        bool touched = table->touched;
        table->touched = true; /* reclaiming changes nothing that users see */
        edit->has_expired = true;
        row_edit_remove(edit);
        row_edit_finish(edit);
        table->touched = touched;
        start(edit, table, key_bytes(&copy));
    }
    return edit->exists && txn_ok(table->txn);
}

void row_edit_free(RowEdit *edit) {
    arena_free(&edit->arena);
}

Bytes row_edit_head_key(const RowEdit *edit, Key *key) {
    return key_under_id(key, SPACE_ROWS, edit->row.table->id, edit->row.key);
}

bool row_edit_create(RowEdit *edit) {
    Txn *txn = row_edit_txn(edit);
    if (!edit->exists && name_check_key(edit->row.key, txn->error)) {
        assert(edit->row.id == 0);
        Key head;
        edit->row.id = txn_new_id(txn, row_edit_head_key(edit, &head));
        edit->row.mtime = txn->clock;
        edit->exists = edit->changed = true;
    }
    return txn_ok(txn);
}

bool expiry_check(Txn *txn, Millis expires) {
    if (expires <= txn->now) {
        return error_set(txn->error, ERANGE,
                         "the expiry time %" G_GINT64_FORMAT
                         " has passed; give milliseconds since 1970, or use rm",
                         expires);
    }
    return expires == TIME_NEVER || expires < TIMESTAMP_LIMIT ||
           error_set(txn->error, ERANGE, "the expiry time is not below 2^53; use a shorter TTL");
}

bool row_edit_set_expiry(RowEdit *edit, Millis expires) {
    edit->row.expires = expires;
    edit->changed = true;
    Txn *txn = row_edit_txn(edit);
    txn_note_change(txn, edit->row.table->id, edit->row.key, BYTES_EMPTY);
    return expiry_check(txn, expires);
}

void row_edit_set_mtime(RowEdit *edit, Nanos mtime) {
    edit->row.mtime = mtime;
    edit->changed = true;
}

/* Where the column's change is, or would be. */
static size_t change_position(const RowEdit *edit, Bytes column, bool *found) {
    size_t low = 0;
    size_t high = edit->change_count;
    /* Changes mostly come in order, so the first probe is at the end. */
    for (size_t middle = high - 1; low < high; middle = low + (high - low) / 2) {
        int order = bytes_compare(edit->changes[middle]->cell.column.key, column);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    *found = false;
    return low;
}

const CellChange *row_edit_change(const RowEdit *edit, Bytes column) {
    bool found = false;
    size_t position = change_position(edit, column, &found);
    return found ? edit->changes[position] : NULL;
}

static void insert_change(RowEdit *edit, size_t position) {
    if (edit->change_count == edit->change_room) {
        edit->change_room = MAX(2 * edit->change_room, 16);
        CellChange **larger = arena_take(&edit->arena, edit->change_room * sizeof(CellChange *));
        bytes_copy(larger, bytes_of(edit->changes, edit->change_count * sizeof(CellChange *)));
        edit->changes = larger;
    }
    if (position < edit->change_count) {
        memmove(edit->changes + position + 1, edit->changes + position,
                (edit->change_count - position) * sizeof(CellChange *));
    }
    edit->change_count++;
    edit->changes[position] = arena_take(&edit->arena, sizeof(CellChange));
    edit->changes[position]->stored = NULL;
}

static void record_change(RowEdit *edit, const Cell *cell, bool removed) {
    bool found = false;
    size_t position = change_position(edit, cell->column.key, &found);
    if (!found) {
        insert_change(edit, position);
    }
    CellChange *change = edit->changes[position];
    const Cell *last = edit->last_found;
    if (!found && last != NULL && bytes_equal(last->column.key, cell->column.key)) {
        change->stored = last;
    }
    change->cell = *cell;
    change->removed = removed;
    cell_copy_to(&edit->arena, &change->cell);
    edit->changed = true;
}

void row_edit_set(RowEdit *edit, const Cell *cell) {
    record_change(edit, cell, false);
    edit->row.has_backups |= cell->origin.size > 0;
}

Cell *row_edit_add_last(RowEdit *edit) {
    insert_change(edit, edit->change_count);
    CellChange *change = edit->changes[edit->change_count - 1];
    change->removed = false;
    edit->changed = true;
    return &change->cell;
}

static void start_packing(RowEdit *edit) {
    Row *row = &edit->row;
    edit->packing = arena_take(&edit->arena, ROW_RECORD_SIZE + CELL_MAX_ENCODED_SIZE);
    row->born = row->table->schema->journal.id != 0 ? row_edit_txn(edit)->position : 0;
    row_encode_head(edit->packing, row, &row->base);
    edit->packing_base = row->base;
}

/* Flattened, so that encoding the cell tests none of the fields that are constant here. */
__attribute__((flatten)) static void pack(RowEdit *edit, const KnownColumn *column, Bytes value,
                                          uint64_t id) {
    Row *row = &edit->row;
    Cell cell = {.column = *column,
                 .id = id,
                 .timestamp = row_edit_txn(edit)->now,
                 .value = value_inline(value),
                 .epoch = family_write_epoch(column->family),
                 .expires = TIME_NEVER,
                 .mtime = MTIME_UNSET,
                 .position = row->born};
    uint8_t *end = cell_encode(edit->packing + row->packed.size, &cell, &edit->packing_base);
    row->packed = bytes_of(edit->packing, (size_t)(end - edit->packing));
}

bool row_edit_pack(RowEdit *edit, const KnownColumn *column, Bytes value) {
    assert(!edit->existed);
    if (value.size > VALUE_INLINE_SIZE || column->family == NULL ||
        column->family->policy.ttl != 0 || edit->row.packed.size > ROW_RECORD_SIZE) {
        return false;
    }
    if (edit->packing == NULL) {
        if (!row_edit_create(edit)) {
            return false;
        }
        start_packing(edit);
    }
    pack(edit, column, value, txn_new_id(row_edit_txn(edit), BYTES_EMPTY));
    return true;
}

void row_edit_unset(RowEdit *edit, const Cell *cell) {
    record_change(edit, cell, true);
    edit->lost_cell = true;
}

bool row_edit_after(const RowEdit *edit, Bytes column, Cell *cell) {
    if (!edit->exists) {
        return false;
    }
    const CellChange *change = row_edit_change(edit, column);
    if (change == NULL) {
        return (edit->row.wide || edit->row.packed.size > 0) &&
               row_get_stored_cell(&edit->row, column, cell);
    }
    *cell = change->cell;
    return !change->removed;
}

/* Columns are mostly asked for in order, so the search goes on from the last cell found. */
static bool find_in_head(RowEdit *edit, Bytes column, Cell *cell) {
    const Row *row = &edit->row;
    CellReader reader = row_head_reader(row->table->txn, row->table->schema, row);
    if (edit->last_found != NULL && bytes_compare(edit->last_found->column.key, column) < 0) {
        reader.decoder = decoder_of(bytes_skip(row->packed, edit->next_offset));
        reader.base = edit->next_base;
    }
    cell_skip_to(&reader, column);
    if (!cell_read(&reader, cell) || !bytes_equal(cell->column.key, column)) {
        return false;
    }
    edit->next_offset = row->packed.size - reader.decoder.left;
    edit->next_base = reader.base;
    return true;
}

static bool find_in_segments(RowEdit *edit, Bytes column, Cell *cell) {
    if (!row_get_stored_cell(&edit->row, column, cell)) {
        return false;
    }
    cell_copy_to(&edit->arena, cell);
    return true;
}

bool row_edit_find(RowEdit *edit, Bytes column, Cell *cell) {
    if (!edit->exists || row_edit_change(edit, column) != NULL) {
        return row_edit_after(edit, column, cell);
    }
    bool found =
        edit->row.wide ? find_in_segments(edit, column, cell) : find_in_head(edit, column, cell);
    if (found) {
        /* Remember the stored cell, so that the journal need not look it up again. */
        Cell *kept = arena_take(&edit->arena, sizeof *kept);
        *kept = *cell;
        edit->last_found = kept;
    }
    return found;
}

bool row_edit_get(const RowEdit *edit, Bytes column, Cell *cell) {
    return row_edit_after(edit, column, cell) &&
           cell_fate(cell, row_edit_txn(edit)->now) == FATE_LIVE;
}

GArray *row_edit_stored_cells(RowEdit *edit, Bytes from, size_t most) {
    GArray *cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    g_auto(CellScan) scan = cell_scan_open(&edit->row, from);
    Cell cell;
    while (cells->len < most && cell_scan_next_stored(&scan, &cell) &&
           txn_step(row_edit_txn(edit))) {
        cell_copy_to(&edit->arena, &cell);
        g_array_append_val(cells, cell);
    }
    return cells;
}

void row_edit_remove(RowEdit *edit) {
    if (!edit->exists) {
        return;
    }
    Txn *txn = row_edit_txn(edit);
    if (edit->change_count > 0) {
        /* Write the pending changes first, so that their values are released with the row. */
        Key key;
        key_set(&key, edit->row.key);
        row_edit_finish(edit);
        start(edit, edit->row.table, key_bytes(&key));
    }
    if (edit->exists) {
        garbage_release_row(txn, &edit->row);
    }
    edit->exists = false;
    edit->changed = true;
}

static bool holds_live_cell(const RowEdit *edit) {
    for (size_t i = 0; i < edit->change_count; i++) {
        if (!edit->changes[i]->removed) {
            return true;
        }
    }
    g_auto(CellScan) scan = cell_scan_open(&edit->row, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next_stored(&scan, &cell)) {
        if (cell_fate(&cell, row_edit_txn(edit)->now) == FATE_LIVE &&
            row_edit_change(edit, cell.column.key) == NULL) {
            return true;
        }
    }
    return false;
}

void row_edit_keep_alive(RowEdit *edit) {
    if (!edit->exists || !edit->lost_cell || !row_may_hold_expired(&edit->row) ||
        holds_live_cell(edit)) {
        return;
    }
    g_autoptr(GArray) cells = row_edit_stored_cells(edit, BYTES_EMPTY, SIZE_MAX);
    for (guint i = 0; i < cells->len; i++) {
        const Cell *cell = &g_array_index(cells, Cell, i);
        if (row_edit_change(edit, cell->column.key) == NULL) {
            cell_release(row_edit_txn(edit), cell);
            row_edit_unset(edit, cell);
        }
    }
}

static void note_changes(const RowEdit *edit) {
    Table *table = edit->row.table;
    if (edit->existed != edit->exists) {
        table_touch(table);
        txn_note_change(table->txn, table->id, edit->row.key, BYTES_EMPTY);
        return;
    }
    for (size_t i = 0; i < edit->change_count; i++) {
        txn_note_change(table->txn, table->id, edit->row.key, edit->changes[i]->cell.column.key);
    }
}

bool row_edit_finish(RowEdit *edit) {
    Txn *txn = row_edit_txn(edit);
    if (!edit->changed || !(edit->existed || edit->exists) || !txn_ok(txn)) {
        return txn_ok(txn);
    }
    row_edit_keep_alive(edit);
    if (txn->store->options.observer != NULL && edit->row.table->schema->index_count > 0) {
        txn->store->options.observer(edit);
    }
    recorder_finish_edit(edit);
    row_write(edit);
    if (edit->existed != edit->exists) {
        bloom_note_row(edit->row.table, edit->row.key, edit->exists);
    }
    note_changes(edit);
    edit->changed = false;
    return txn_ok(txn);
}
