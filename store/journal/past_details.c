#include "store/journal/past_details.h"

#include "store/journal/deadline.h"
#include "store/journal/past_private.h"

/* The items of a column. A row that has not changed since the moment has none. */
static ColumnTrail items_of_column(const Row *row, Bytes column) {
    if (row->as_of == TIME_NEVER) {
        return (ColumnTrail){0};
    }
    const Trail *trail = past_trail(row);
    return column_trail(trail, trail_seek(trail, column), column);
}

/*
 * The TTL that a cell or row had before the first change of it after the moment. `expires` is the
 * one that it had last, which also stands in for one that was cancelled and has since run out.
 */
static Millis expiry_before_touches(const Row *row, Bytes column, Millis expires) {
    ColumnTrail items = items_of_column(row, column);
    for (size_t i = 0; i < items.item_count; i++) {
        const OldItem *item = &items.items[i];
        if (item->kind == ITEM_TOUCHED || item->kind == ITEM_ROW_TOUCHED) {
            return item->expires > row->table->txn->now ? item->expires : expires;
        }
        if (item->kind == ITEM_CURRENT) {
            break;
        }
    }
    return expires;
}

Millis past_row_expiry(const Row *row) {
    const Past *past = past_of(row->table);
    Millis expires = row->expires;
    OldItem removal;
    if (row->was_removed && journal_id(past->present) != 0 &&
        trail_first_removal(past->present, row->key, past->when.position, &removal) &&
        removal.expires > row->table->txn->now) {
        expires = removal.expires;
    }
    return expiry_before_touches(row, BYTES_EMPTY, expires);
}

Millis past_cell_expiry(const Row *row, const Cell *cell) {
    return expiry_before_touches(row, cell->column.key, cell->expires);
}

/* TIME_NEVER unless the stored cell has the version. */
static Millis stored_deadline(const Row *row, Bytes column, Millis timestamp) {
    Row stored = past_stored_row(row);
    Cell cell;
    if (!row_get_cell(&stored, column, &cell)) {
        return TIME_NEVER;
    }
    if (timestamp == cell.timestamp) {
        return MIN(stored.expires, cell_expiry(&cell));
    }
    if (!history_has(stored.table->txn, &cell.history, timestamp)) {
        return TIME_NEVER;
    }
    Millis ttl = cell.column.family->policy.ttl;
    return MIN(MIN(stored.expires, cell.expires), ttl != 0 ? timestamp + ttl : TIME_NEVER);
}

Millis past_version_deadline(const Row *row, Bytes column, Millis timestamp) {
    const Past *past = past_of(row->table);
    ColumnTrail items = items_of_column(row, column);
    Millis deadline = TIME_NEVER;
    bool has_item = false;
    for (size_t i = 0; i < items.item_count; i++) {
        const OldItem *item = &items.items[i];
        if (item->timestamp == timestamp && is_alive(past, item)) {
            Millis of_item = item_deadline(past->present, row->key, item, TIME_NEVER);
            deadline = MIN(deadline, of_item);
            has_item = true;
        }
    }
    return has_item ? deadline : stored_deadline(row, column, timestamp);
}

Millis past_copy_expiry(const Row *row, const Cell *copy, Millis row_ends) {
    Millis deadline = past_version_deadline(row, copy->column.key, copy->timestamp);
    return deadline < MIN(row_ends, cell_expiry(copy)) ? deadline : copy->expires;
}

Lineage past_cell_lineage(const Row *row, const Cell *cell) {
    TracedVersion current = cell_version(cell);
    Position since = cell->position != 0 ? cell->position : row->born;
    return lineage_of_version(cell_place(row, cell->column.key), &current, since);
}

static void add_version(GArray *versions, const Row *row, Bytes column, TracedVersion version,
                        Arena *memory) {
    version.lineage = lineage_of_version(cell_place(row, column), &version, POSITION_LIMIT);
    value_copy_to(memory, &version.value);
    g_array_append_val(versions, version);
}

static void add_stored_history(const Row *row, const Cell *stored, Millis end, GArray *versions,
                               Arena *memory) {
    const Past *past = past_of(row->table);
    Txn *txn = past->table.txn;
    g_autoptr(EngineScan) scan = history_scan_all(txn, stored->history.id, end, false);
    TracedVersion version;
    Position since = 0;
    while (history_scan_next(txn, scan, &version, &since)) {
        if ((goes_by_time(past) || since <= past->when.position) &&
            !older_version_has_expired(past, stored, version.timestamp, since)) {
            add_version(versions, row, stored->column.key, version, memory);
        }
    }
}

static int compare_versions(const void *left, const void *right) {
    Millis first = ((const TracedVersion *)left)->timestamp;
    Millis second = ((const TracedVersion *)right)->timestamp;
    return (first > second) - (first < second);
}

static void sort_versions(GArray *versions) {
    g_array_sort(versions, compare_versions);
    guint kept = 0;
    for (guint i = 0; i < versions->len; i++) {
        TracedVersion version = g_array_index(versions, TracedVersion, i);
        if (kept == 0 ||
            g_array_index(versions, TracedVersion, kept - 1).timestamp != version.timestamp) {
            g_array_index(versions, TracedVersion, kept++) = version;
        }
    }
    g_array_set_size(versions, kept);
}

void past_cell_history(const Row *row, const Cell *cell, GArray *versions, Arena *memory) {
    const Past *past = past_of(row->table);
    g_array_set_size(versions, 0);
    ColumnTrail column = items_of_column(row, cell->column.key);
    /* What the name had after the cell's removal is another cell's history. */
    Position removed = POSITION_LIMIT;
    for (size_t i = 0; i < column.item_count; i++) {
        const OldItem *item = &column.items[i];
        if (item->until > removed) {
            break;
        }
        bool was_older = goes_by_time(past) || item_covers(item, past->when.position);
        if (item->kind == ITEM_OLDER && was_older && is_alive(past, item) &&
            item->timestamp < cell->timestamp) {
            TracedVersion version = {item->timestamp, item->value, item->lineage};
            add_version(versions, row, cell->column.key, version, memory);
        }
        if (item->was_removed) {
            removed = item->until;
        }
    }
    Row stored_row = past_stored_row(row);
    Cell stored;
    if (removed == POSITION_LIMIT && row_get_cell(&stored_row, cell->column.key, &stored) &&
        stored.history.id != 0) {
        add_stored_history(row, &stored, cell->timestamp, versions, memory);
    }
    sort_versions(versions);
}
