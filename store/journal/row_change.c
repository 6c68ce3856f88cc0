#include "store/journal/row_change.h"

#include "store/journal/deadline.h"
#include "store/journal/past_rows.h"
#include "store/journal/trail.h"

/* One column that the transaction has an item or a new cell for. */
typedef struct {
    CellDifference difference;
    /* It may have got a value, which has yet to be found. */
    bool awaits_new;
    /* It was there before, though its value may have expired since. */
    bool was_there;
    /* It has an item of its value, rather than of its TTL or history. */
    bool has_changed;
    bool is_touched;
} ChangedColumn;

typedef struct {
    ChangeReader *reader;
    Txn *txn;
    Position position;
    Bytes key;
    Arena *memory;
    GArray *columns;
    size_t awaited;
    /* The row that was there before was removed. */
    bool was_removed;
    bool changes_row_ttl;
    bool shows_expiry;
    bool shows_change;
} Reading;

void owned_change_start(OwnedChange *owned, const JournalEntry *entry, ChangeKind kind) {
    if (owned->cells == NULL) {
        owned->cells = g_array_new(FALSE, FALSE, sizeof(CellDifference));
    }
    g_array_set_size(owned->cells, 0);
    arena_reset(&owned->memory);
    owned->change = (RowChange){.kind = kind};
    if (entry != NULL) {
        owned->entry = *entry;
        owned->change.entry = &owned->entry;
    }
}

void owned_change_clear(OwnedChange *owned) {
    g_clear_pointer(&owned->cells, g_array_unref);
    arena_free(&owned->memory);
}

void change_reader_clear(ChangeReader *reader) {
    g_clear_pointer(&reader->columns, g_array_unref);
}

static ChangedColumn *column_at(const Reading *reading, guint place) {
    return &g_array_index(reading->columns, ChangedColumn, place);
}

static ChangedColumn *add_column(const Reading *reading, const KnownColumn *known) {
    Bytes key = known->code != 0 ? known->key : arena_copy(reading->memory, known->key);
    ChangedColumn column = {.difference.column = key};
    g_array_append_val(reading->columns, column);
    return column_at(reading, reading->columns->len - 1);
}

static Value own_value(const Reading *reading, Value value) {
    value_copy_to(reading->memory, &value);
    return value;
}

static void note_item(Reading *reading, const OldItem *item, Millis time) {
    if (item->kind == ITEM_ROW) {
        bool was_there = item->since < item->until;
        reading->was_removed |= was_there;
        reading->shows_expiry |= was_there && item->deadline <= time;
        reading->shows_change |= was_there && item->deadline > time;
        return;
    }
    if (item->kind == ITEM_OLDER) {
        return;
    }
    reading->shows_expiry |= item->kind == ITEM_EXPIRED;
    reading->shows_change |= item->kind != ITEM_EXPIRED;
    if (item->kind == ITEM_ROW_TOUCHED) {
        reading->changes_row_ttl = true;
        return;
    }
    ChangedColumn *column = add_column(reading, &item->column);
    if (item->kind == ITEM_TOUCHED) {
        column->is_touched = true;
        return;
    }
    column->has_changed = true;
    column->was_there = item->kind != ITEM_ADDED;
    column->awaits_new = !item->was_removed && item->kind != ITEM_EXPIRED;
    if (item->kind == ITEM_CURRENT &&
        !item_has_expired(reading->reader->table, reading->key, item)) {
        column->difference.has_old = true;
        column->difference.old_value = own_value(reading, item->value);
    }
}

static void note_items(Reading *reading, JournalRecord kind, Millis time) {
    Table *table = reading->reader->table;
    g_autoptr(EngineScan) scan =
        items_scan(table, kind, reading->key, reading->position - 1, reading->position);
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        ItemReader reader = item_reader_of(reading->txn, table->schema, key, record);
        OldItem item;
        while (item_read(&reader, &item)) {
            note_item(reading, &item, time);
        }
    }
}

static void note_new_cells(const Reading *reading, const Row *row) {
    g_auto(CellScan) scan = cell_scan_open(row, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next(&scan, &cell)) {
        if (!cell_is_loose(&cell)) {
            ChangedColumn *column = add_column(reading, &cell.column);
            column->has_changed = true;
            column->difference.has_new = true;
            column->difference.new_value = own_value(reading, cell.value);
        }
    }
}

/* `stored` is the row as it is now, or NULL. */
static void note_new_row(const Reading *reading, const Row *stored) {
    if (stored != NULL && stored->changed == reading->position) {
        if (row_is_live(stored)) {
            note_new_cells(reading, stored);
        }
        return;
    }
    ChangeReader *reader = reading->reader;
    When when = when_at_position(reading->position);
    if (reader->past == NULL) {
        reader->past = past_open(reader->table, when);
    }
    past_move_to(reader->past, when);
    Row row;
    if (row_get(reader->past, reading->key, &row)) {
        note_new_cells(reading, &row);
    }
}

static int compare_columns(const void *left, const void *right) {
    return bytes_compare(((const ChangedColumn *)left)->difference.column,
                         ((const ChangedColumn *)right)->difference.column);
}

static void merge_into(ChangedColumn *kept, const ChangedColumn *other) {
    if (other->difference.has_old) {
        kept->difference.has_old = true;
        kept->difference.old_value = other->difference.old_value;
    }
    if (other->difference.has_new) {
        kept->difference.has_new = true;
        kept->difference.new_value = other->difference.new_value;
    }
    kept->awaits_new |= other->awaits_new;
    kept->was_there |= other->was_there;
    kept->has_changed |= other->has_changed;
    kept->is_touched |= other->is_touched;
}

/* Several edits in one transaction leave several items for one column. */
static void merge_columns(Reading *reading) {
    g_array_sort(reading->columns, compare_columns);
    guint kept = 0;
    for (guint i = 0; i < reading->columns->len; i++) {
        ChangedColumn *column = column_at(reading, i);
        if (kept > 0 && compare_columns(column_at(reading, kept - 1), column) == 0) {
            merge_into(column_at(reading, kept - 1), column);
        } else {
            *column_at(reading, kept++) = *column;
        }
    }
    g_array_set_size(reading->columns, kept);
    for (guint i = 0; i < kept; i++) {
        reading->awaited += column_at(reading, i)->awaits_new;
    }
}

/* `value` is NULL if the column was left without one, or with one that has expired. */
static void settle_column(Reading *reading, Bytes key, const Value *value) {
    ChangedColumn wanted = {.difference.column = key};
    guint place = 0;
    if (!g_array_binary_search(reading->columns, &wanted, compare_columns, &place)) {
        return;
    }
    ChangedColumn *column = column_at(reading, place);
    if (!column->awaits_new) {
        return;
    }
    column->awaits_new = false;
    reading->awaited--;
    if (value != NULL) {
        column->difference.has_new = true;
        column->difference.new_value = own_value(reading, *value);
    }
}

static void settle_by_cell(Reading *reading, const Row *row, const Cell *cell) {
    Millis now = reading->txn->now;
    if (cell->position <= reading->position) {
        bool is_live = row->expires > now && cell_fate(cell, now) == FATE_LIVE;
        settle_column(reading, cell->column.key, is_live ? &cell->value : NULL);
    }
}

static void find_new_in_row(Reading *reading, const Row *row) {
    Cell cell;
    if (!row->wide) {
        g_auto(CellScan) scan = cell_scan_open(row, BYTES_EMPTY);
        while (reading->awaited > 0 && cell_scan_next_stored(&scan, &cell)) {
            settle_by_cell(reading, row, &cell);
        }
        return;
    }
    for (guint i = 0; i < reading->columns->len; i++) {
        const ChangedColumn *column = column_at(reading, i);
        if (column->awaits_new && row_get_stored_cell(row, column->difference.column, &cell)) {
            settle_by_cell(reading, row, &cell);
        }
    }
}

/* A new value that is no longer in the row is the old value of the column's next change. */
static void find_new_in_items(Reading *reading, JournalRecord kind, Position through) {
    if (reading->awaited == 0) {
        return;
    }
    Table *table = reading->reader->table;
    Txn *txn = reading->txn;
    g_autoptr(EngineScan) scan = items_scan(table, kind, reading->key, reading->position, through);
    Bytes key;
    Bytes record;
    while (reading->awaited > 0 && cancellation_step(txn->cancellation, txn->error) &&
           engine_next(scan, &key, &record)) {
        ItemReader reader = item_reader_of(txn, table->schema, key, record);
        OldItem item;
        while (item_read(&reader, &item)) {
            if (item.kind == ITEM_OLDER || item.kind == ITEM_TOUCHED) {
                continue;
            }
            bool has_it = item.kind == ITEM_CURRENT && item.since <= reading->position &&
                          !item_has_expired(table, reading->key, &item);
            settle_column(reading, item.column.key, has_it ? &item.value : NULL);
        }
    }
}

static void find_new_values(Reading *reading, const Incarnation *after, const Row *stored) {
    if (after->removed == POSITION_LIMIT) {
        find_new_in_row(reading, stored);
    }
    find_new_in_items(reading, RECORD_EDIT, after->removed);
    if (after->removed != POSITION_LIMIT) {
        find_new_in_items(reading, RECORD_REMOVAL, after->removed);
    }
}

static ChangeKind kind_of(const Reading *reading, bool was_there, bool is_there) {
    if (!was_there) {
        return CHANGE_INSERT;
    }
    if (reading->shows_expiry && !reading->shows_change) {
        return CHANGE_EXPIRE;
    }
    return is_there ? CHANGE_UPDATE : CHANGE_DELETE;
}

/* The touched columns follow the changed ones in the array. */
static void list_columns(const Reading *reading, OwnedChange *owned) {
    for (guint i = 0; i < reading->columns->len; i++) {
        const ChangedColumn *column = column_at(reading, i);
        if (column->has_changed && (column->was_there || column->difference.has_new)) {
            g_array_append_val(owned->cells, column->difference);
        }
    }
    guint changed_count = owned->cells->len;
    for (guint i = 0; i < reading->columns->len; i++) {
        const ChangedColumn *column = column_at(reading, i);
        if (column->is_touched && !column->has_changed) {
            g_array_append_val(owned->cells, column->difference);
        }
    }
    owned->change.cells = (const CellDifference *)(const void *)owned->cells->data;
    owned->change.cell_count = changed_count;
    owned->change.touched_count = owned->cells->len - changed_count;
}

bool change_read(ChangeReader *reader, const StoredEntry *entry, Bytes key, OwnedChange *owned) {
    Table *table = reader->table;
    if (reader->columns == NULL) {
        reader->columns = g_array_new(FALSE, FALSE, sizeof(ChangedColumn));
    }
    g_array_set_size(reader->columns, 0);
    owned_change_start(owned, &entry->shown, CHANGE_UPDATE);
    Reading reading = {.reader = reader,
                       .txn = table->txn,
                       .position = entry->shown.position,
                       .key = arena_copy(&owned->memory, key),
                       .memory = &owned->memory,
                       .columns = reader->columns};
    Row row;
    const Row *stored = row_get_stored(table, reading.key, &row) ? &row : NULL;
    Incarnation after;
    bool is_there = trail_incarnation(table, reading.key, stored, reading.position, &after);
    bool is_new = is_there && after.born == reading.position;
    if (entry->has_removals && (!is_there || is_new)) {
        note_items(&reading, RECORD_REMOVAL, entry->shown.time);
    }
    if (entry->has_edits && (!is_new || reading.was_removed)) {
        note_items(&reading, RECORD_EDIT, entry->shown.time);
    }
    if (is_new) {
        reading.shows_change = true;
        note_new_row(&reading, stored);
    }
    merge_columns(&reading);
    if (is_there && !is_new) {
        find_new_values(&reading, &after, stored);
    }
    bool was_there = reading.was_removed || (is_there && !is_new);
    if ((!was_there && !is_there) || (!reading.shows_change && !reading.shows_expiry)) {
        return false;
    }
    owned->change.kind = kind_of(&reading, was_there, is_there);
    owned->change.key = reading.key;
    owned->change.changes_row_ttl = reading.changes_row_ttl || reading.was_removed;
    owned->change.row_remains = is_there;
    list_columns(&reading, owned);
    return txn_ok(table->txn);
}
