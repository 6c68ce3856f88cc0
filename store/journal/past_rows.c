#include "store/journal/past_private.h"

/* A row whose cells can only come from its trail. */
static Row row_without_cells(Bytes key, uint64_t id, Nanos mtime) {
    return (Row){.key = key,
                 .id = id,
                 .mtime = mtime,
                 .expires = TIME_NEVER,
                 .deadline = TIME_NEVER,
                 .was_removed = true};
}

/* Whether a cell that the row had at the moment has expired, and is yet to be reclaimed. */
static bool stores_expired_cell(const Past *past, const Row *row) {
    if (!row_may_hold_expired(row)) {
        return false;
    }
    Row stored = *row;
    stored.table = past->present;
    stored.as_of = TIME_NEVER;
    g_auto(CellScan) scan = cell_scan_open(&stored, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next_stored(&scan, &cell)) {
        if (cell.position <= past->when.position && !cell_is_loose(&cell) &&
            cell_fate(&cell, past->table.txn->now) == FATE_EXPIRED) {
            return true;
        }
    }
    return false;
}

/*
 * Whether TTLs have spared the stored row as it was at the moment. Cells that came later do not
 * count, though their end may have been the end of the row.
 */
static bool is_spared(const Past *past, const Row *stored) {
    return stored->expires > past->table.txn->now && !stores_expired_cell(past, stored);
}

/* An empty row shows if it existed at the moment, unless a TTL is what has emptied it. */
static bool is_shown(const Row *row, bool was_there) {
    if (was_there && !past_trail(row)->has_expired_values) {
        return true;
    }
    return row_has_cells(row);
}

static bool turn_back_to_position(Past *past, Bytes key, bool is_stored, Row *row) {
    Position position = past->when.position;
    bool is_live = is_stored && row_is_live(row);
    if (is_stored && row->changed <= position) {
        row->table = &past->table;
        return is_live;
    }
    Incarnation then;
    if (!trail_incarnation(past->present, key, is_stored ? row : NULL, position, &then)) {
        return false;
    }
    bool lasts = then.removed == POSITION_LIMIT ? is_spared(past, row)
                                                : then.removal.expires > past->table.txn->now;
    Position through = then.removed;
    if (then.removed != POSITION_LIMIT) {
        *row = row_without_cells(key, then.removal.row_id, then.removal.mtime);
    } else if (is_live) {
        through = row->changed;
    } else {
        *row = row_without_cells(key, row->id, row->mtime);
    }
    row->table = &past->table;
    row->changed = through;
    row->as_of = TIMESTAMP_LIMIT;
    return is_shown(row, lasts);
}

/* A version can be back-dated, so even a row that was made after the time may have cells by it. */
static bool turn_back_to_time(Past *past, Bytes key, bool is_stored, Row *row) {
    bool is_live = is_stored && row_is_live(row);
    Incarnation then = {0};
    bool was_there =
        trail_incarnation(past->present, key, is_stored ? row : NULL, past->when.position, &then);
    bool is_same_row = was_there && then.removed == POSITION_LIMIT;
    bool lasts = is_same_row ? is_spared(past, row)
                             : was_there && then.removal.expires > past->table.txn->now;
    Position through = is_same_row ? row->changed : POSITION_LIMIT;
    if (!is_stored) {
        *row = row_without_cells(key, then.removal.row_id, then.removal.mtime);
    } else if (!is_live) {
        *row = row_without_cells(key, row->id, row->mtime);
    }
    row->table = &past->table;
    row->changed = through;
    row->as_of = past->when.time;
    /* Without a journal, only its cells' timestamps tell how old a row is. */
    return is_shown(row, lasts && then.born != 0);
}

/* Turns the stored row, if there is one, into the past one. Returns whether there was one then. */
static bool turn_back(Past *past, Bytes key, bool is_stored, Row *row) {
    return goes_by_time(past) ? turn_back_to_time(past, key, is_stored, row)
                              : turn_back_to_position(past, key, is_stored, row);
}

static bool get_row(Table *table, Bytes key, Row *row) {
    Past *past = past_of(table);
    if (key.size > NAME_MAX_SIZE) {
        return false;
    }
    bool is_stored = row_get_stored(past->present, key, row);
    return turn_back(past, key, is_stored, row) && txn_ok(table->txn);
}

/* Merges the stored rows with those that were removed after the moment. */
typedef struct {
    KeyRange range;
    EngineScan *removals; /* NULL once they have ended */
    Key removed;
    bool needs_removed;
    /* A stored row that was read, and waits for removed ones that come before it. */
    Key waiting;
    Key given;
} PastRows;

static void *open_rows(Table *table, const KeyRange *keys) {
    Past *past = past_of(table);
    PastRows *rows = g_new(PastRows, 1);
    range_set_all(&rows->range);
    if (keys != NULL) {
        range_copy(&rows->range, keys);
    }
    rows->removals =
        journal_id(past->present) != 0 ? removals_scan(past->present, &rows->range) : NULL;
    rows->removed.size = 0;
    rows->needs_removed = true;
    rows->waiting.size = 0;
    return rows;
}

static void find_next_removed(const Past *past, PastRows *rows) {
    Txn *txn = past->table.txn;
    Bytes key;
    Bytes record;
    rows->needs_removed = false;
    while (rows->removals != NULL && cancellation_step(txn->cancellation, txn->error) &&
           engine_next(rows->removals, &key, &record)) {
        Key row;
        if (!key_row_of_items(txn, key, &row) ||
            key_position_of_items(key) <= past->when.position) {
            continue;
        }
        if (!bytes_equal(key_bytes(&row), key_bytes(&rows->removed)) &&
            range_contains(&rows->range, key_bytes(&row))) {
            key_set(&rows->removed, key_bytes(&row));
            return;
        }
    }
    g_clear_pointer(&rows->removals, engine_scan_close);
}

/* Moves to the next key that has a stored row or a removed one. Returns false at the end. */
static bool next_key(RowScan *scan, Row *row, bool *is_stored) {
    Past *past = past_of(scan->table);
    PastRows *rows = scan->source_state;
    if (rows->needs_removed) {
        find_next_removed(past, rows);
    }
    bool was_waiting = rows->waiting.size > 0;
    if (was_waiting) {
        row->key = key_bytes(&rows->waiting);
    }
    *is_stored = was_waiting || row_scan_next_stored(scan, row);
    if (rows->removals != NULL) {
        int order = *is_stored ? bytes_compare(key_bytes(&rows->removed), row->key) : 0;
        order = rows->range.reverse ? -order : order;
        rows->needs_removed = order <= 0;
        if (order < 0 && !was_waiting) {
            key_set(&rows->waiting, row->key);
        }
        if (order < 0 || !*is_stored) {
            row->key = key_bytes(&rows->removed);
            *is_stored = false;
            return true;
        }
    }
    if (was_waiting) {
        key_set(&rows->given, key_bytes(&rows->waiting));
        rows->waiting.size = 0;
        return row_get_stored(past->present, key_bytes(&rows->given), row);
    }
    row->table = past->present;
    return *is_stored;
}

static bool next_row(RowScan *scan, Row *row) {
    bool is_stored = false;
    while (next_key(scan, row, &is_stored) && txn_ok(scan->table->txn)) {
        if (turn_back(past_of(scan->table), row->key, is_stored, row)) {
            return txn_ok(scan->table->txn);
        }
    }
    return false;
}

static void close_rows(void *context) {
    PastRows *rows = context;
    engine_scan_close(rows->removals);
    g_free(rows);
}

static void close_past(RowSource *source) {
    Past *past = (Past *)source;
    trail_unref(past->trail);
    g_clear_pointer(&past->dropped_families, g_hash_table_unref);
}

Table *past_open(Table *table, When when) {
    Txn *txn = table->txn;
    Past *past = arena_take(&txn->arena, sizeof *past);
    *past = (Past){
        .source = {.get_row = get_row,
                   .open_rows = open_rows,
                   .next_row = next_row,
                   .close_rows = close_rows,
                   .open_cells = past_cells_open,
                   .next_cell = past_cells_next,
                   .close_cells = past_cells_close,
                   .close = close_past,
                   .next = table->sources},
        .table = {.txn = txn,
                  .id = table->id,
                  .access = table->access,
                  .schema = table->schema,
                  .source = &past->source},
        .present = table,
    };
    past_move_to(&past->table, when);
    table->sources = &past->source;
    return &past->table;
}

void past_move_to(Table *table, When when) {
    Past *past = past_of(table);
    g_clear_pointer(&past->trail, trail_unref);
    past->when = when;
    past->source.first_undone = goes_by_time(past) ? 0 : when.position + 1;
}

When past_when(const Table *table) {
    return past_of(table)->when;
}
