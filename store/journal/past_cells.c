/* The cells of a past row: its stored cells, merged with the items of its trail. */
#include "store/journal/family_ttl.h"
#include "store/journal/past_private.h"

/* In a past row, `changed` is the position up to which its items matter. */
Trail *past_trail(const Row *row) {
    Past *past = past_of(row->table);
    if (past->trail == NULL || !bytes_equal(key_bytes(&past->trail->row), row->key)) {
        trail_unref(past->trail);
        bool reads_removals = goes_by_time(past) || row->was_removed;
        past->trail = trail_load(past->present, row->key, past->when, row->changed, reads_removals);
    }
    return past->trail;
}

/* Readers expect each cell to have a family, so one that was dropped gets a stand-in. */
static const Family *family_for(Past *past, const KnownColumn *column) {
    if (column->family != NULL) {
        return column->family;
    }
    if (past->dropped_families == NULL) {
        past->dropped_families = g_hash_table_new(g_str_hash, g_str_equal);
    }
    Arena *arena = &past->table.txn->arena;
    /* A column's key has a NUL after its family. */
    Bytes name = column_family(column->key);
    Family *family = g_hash_table_lookup(past->dropped_families, name.data);
    if (family == NULL) {
        Bytes terminated = arena_copy(arena, bytes_first(column->key, name.size + 1));
        family = arena_take(arena, sizeof *family);
        *family = (Family){.name = bytes_first(terminated, name.size),
                           .settings = settings_none(),
                           .policy.versions = 1};
        g_hash_table_insert(past->dropped_families, (void *)terminated.data, family);
    }
    return family;
}

ColumnTrail column_trail(const Trail *trail, guint first, Bytes column) {
    guint end = first;
    while (end < trail->items->len && bytes_equal(trail_item(trail, end)->column.key, column)) {
        end++;
    }
    return end > first ? (ColumnTrail){.items = trail_item(trail, first), .item_count = end - first}
                       : (ColumnTrail){0};
}

static void set_from_item(Past *past, const OldItem *item, Cell *cell) {
    *cell = (Cell){.column = item->column,
                   .timestamp = item->timestamp,
                   .value = item->value,
                   .expires = item->expires,
                   .mtime = item->mtime,
                   .position = item->kind == ITEM_CURRENT ? item->since : POSITION_LIMIT,
                   .lineage = item->lineage};
    cell->column.family = family_for(past, &item->column);
}

static bool find_at_position(Past *past, const ColumnTrail *column, Cell *cell) {
    Position position = past->when.position;
    if (column->stored != NULL && column->stored->position <= position) {
        *cell = *column->stored;
        return true;
    }
    for (size_t i = 0; i < column->item_count; i++) {
        const OldItem *item = &column->items[i];
        if (item->kind == ITEM_CURRENT && item_covers(item, position) && is_alive(past, item)) {
            set_from_item(past, item, cell);
            return true;
        }
    }
    return false;
}

/*
 * A rename or a restore brings versions with old timestamps, which the name did not have then. This
 * is the first position after the moment at which one did, or POSITION_LIMIT.
 */
static Position first_arrival(const Past *past, const ColumnTrail *column) {
    Position arrival = POSITION_LIMIT;
    const Cell *stored = column->stored;
    if (stored != NULL && (stored->was_moved || stored->position < column->born)) {
        Position since = MAX(stored->position, column->born);
        arrival = since > past->when.position ? since : arrival;
    }
    for (size_t i = 0; i < column->item_count; i++) {
        const OldItem *item = &column->items[i];
        if (item->was_moved && item->since > past->when.position) {
            arrival = MIN(arrival, item->since);
        }
    }
    return arrival;
}

/* A version that a lower `versions` has hidden, and no sweep has taken yet, is still in the past.
 */
bool older_version_has_expired(const Past *past, const Cell *cell, Millis timestamp,
                               Position since) {
    Txn *txn = past->table.txn;
    FamilyTtl ttl = family_ttl_of(past->table.schema, &cell->column, POSITION_LIMIT);
    if (family_ttl_deadline(&ttl, timestamp, since) > txn->now) {
        return false;
    }
    /* Only min_versions can have spared it. */
    return timestamp < history_kept(txn, cell).oldest;
}

static bool find_stored_version(Past *past, const Cell *stored, Cell *cell) {
    Txn *txn = past->table.txn;
    *cell = *stored;
    if (stored->timestamp <= past->when.time) {
        return true;
    }
    if (stored->history.id == 0) {
        return false;
    }
    g_autoptr(EngineScan) scan =
        history_scan_all(txn, stored->history.id, past->when.time + 1, true);
    TracedVersion version;
    Position since = 0;
    if (!history_scan_next(txn, scan, &version, &since) ||
        older_version_has_expired(past, stored, version.timestamp, since)) {
        return false;
    }
    cell_set_version(cell, &version);
    cell->position = POSITION_LIMIT;
    cell->mtime = MTIME_UNSET;
    return true;
}

static bool find_at_time(Past *past, const ColumnTrail *column, Cell *cell) {
    Position arrival = first_arrival(past, column);
    const OldItem *best = NULL;
    for (size_t i = 0; i < column->item_count && column->items[i].until <= arrival; i++) {
        const OldItem *item = &column->items[i];
        if (is_alive(past, item) && item->timestamp <= past->when.time &&
            (best == NULL || item->timestamp >= best->timestamp)) {
            best = item;
        }
    }
    bool has_stored = column->stored != NULL && arrival == POSITION_LIMIT &&
                      find_stored_version(past, column->stored, cell);
    if (best != NULL && (!has_stored || best->timestamp > cell->timestamp)) {
        set_from_item(past, best, cell);
    }
    return has_stored || best != NULL;
}

/* Merges the stored cells of a row with its trail. */
typedef struct {
    Past *past;
    Trail *trail;
    guint next_item;
    Row stored_row;
    CellScan stored_scan;
    Cell stored;
    bool has_stored;
    bool needs_stored;
} PastCells;

Row past_stored_row(const Row *row) {
    Row stored = *row;
    stored.table = past_of(row->table)->present;
    stored.as_of = TIME_NEVER;
    return stored;
}

void *past_cells_open(const Row *row, Bytes from) {
    /* The past has no loose files. Their keys come first, since only they start with a zero. */
    static const uint8_t first_cell[] = {1};
    if (from.size == 0 || column_is_loose(from)) {
        from = bytes_of(first_cell, sizeof first_cell);
    }
    PastCells *cells = g_new(PastCells, 1);
    cells->past = past_of(row->table);
    cells->trail = trail_ref(past_trail(row));
    cells->next_item = trail_seek(cells->trail, from);
    cells->stored_row = past_stored_row(row);
    cells->stored_scan = cell_scan_open(&cells->stored_row, from);
    cells->needs_stored = true;
    return cells;
}

/* Returns false once no column is left. */
static bool next_column(PastCells *cells, ColumnTrail *column) {
    if (cells->needs_stored) {
        cells->has_stored = cell_scan_next(&cells->stored_scan, &cells->stored);
    }
    bool has_item = cells->next_item < cells->trail->items->len;
    if (!has_item && !cells->has_stored) {
        return false;
    }
    Bytes key = has_item ? trail_item(cells->trail, cells->next_item)->column.key : BYTES_EMPTY;
    cells->needs_stored =
        cells->has_stored && (!has_item || bytes_compare(cells->stored.column.key, key) <= 0);
    *column = column_trail(cells->trail, cells->next_item,
                           cells->needs_stored ? cells->stored.column.key : key);
    column->stored = cells->needs_stored ? &cells->stored : NULL;
    column->born = cells->stored_row.born;
    cells->next_item += (guint)column->item_count;
    return true;
}

bool past_cells_next(void *context, Cell *cell) {
    PastCells *cells = context;
    Past *past = cells->past;
    ColumnTrail column;
    while (next_column(cells, &column)) {
        bool found = goes_by_time(past) ? find_at_time(past, &column, cell)
                                        : find_at_position(past, &column, cell);
        if (!found) {
            continue;
        }
        cell->history = (History){0};
        return txn_ok(past->table.txn);
    }
    return false;
}

void past_cells_close(void *context) {
    PastCells *cells = context;
    cell_scan_close(&cells->stored_scan);
    trail_unref(cells->trail);
    g_free(cells);
}
