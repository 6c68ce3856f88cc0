#include "store/journal/rewind.h"

#include "store/cell_edit.h"
#include "store/journal/lineage.h"
#include "store/journal/past_details.h"

/* The work on one row. */
typedef struct {
    Rewind *rewind;
    Txn *txn;
    RowEdit edit;
    Row past;
    bool was_there;
    GArray *older; /* of TracedVersion: the history of the cell in hand */
    Arena memory;
    uint64_t cells;
} RowRewind;

static bool is_wanted(const Rewind *rewind, Bytes column) {
    return !column_is_loose(column) &&
           (rewind->wants_column == NULL || rewind->wants_column(column, rewind->context));
}

static bool is_same_version(Txn *txn, const Version *left, const TracedVersion *right) {
    return left->timestamp == right->timestamp && value_equal(txn, &left->value, &right->value);
}

static bool has_same_versions(const RowRewind *row, const Cell *now, const Cell *then) {
    g_auto(VersionScan) scan = version_scan_open(row->txn, now, ALL_VERSIONS(false));
    Version version;
    for (guint i = 0; i < row->older->len; i++) {
        if (!version_scan_next(&scan, &version) ||
            !is_same_version(row->txn, &version, &g_array_index(row->older, TracedVersion, i))) {
            return false;
        }
    }
    TracedVersion current = cell_version(then);
    return version_scan_next(&scan, &version) && version.timestamp == now->timestamp &&
           is_same_version(row->txn, &version, &current);
}

/* Leaves out the versions that the family would not keep now. */
static void trim_older(RowRewind *row, const Cell *cell) {
    guint first = 0;
    while (first < row->older->len &&
           version_fate(cell, row->older->len - first,
                        g_array_index(row->older, TracedVersion, first).timestamp,
                        row->txn->now) != FATE_LIVE) {
        first++;
    }
    g_array_remove_range(row->older, 0, first);
}

static void store_cell(RowRewind *row, Cell *cell) {
    RowEdit *edit = &row->edit;
    Key head;
    for (guint i = 0; i < row->older->len; i++) {
        const TracedVersion *version = &g_array_index(row->older, TracedVersion, i);
        value_retain(row->txn, &version->value);
        history_add(row->txn, &cell->history, version, row_edit_head_key(edit, &head));
    }
    value_retain(row->txn, &cell->value);
    row_edit_set(edit, cell);
    lineages_arrive(edit, cell, NULL);
}

static bool is_whole_row(const Rewind *rewind) {
    return rewind->wants_column == NULL && !rewind->only_history;
}

/* A copy in another table is out of the reach of the source's TTLs, so it must carry them. */
static bool makes_copy(const Rewind *rewind) {
    return rewind->target->id != rewind->past->id;
}

static Millis row_expiry(const RowRewind *row) {
    Millis expires = past_row_expiry(&row->past);
    return makes_copy(row->rewind) ? MIN(expires, row->past.expires) : expires;
}

/* A copy is new data, which ends no later than the source's does. */
static void detach_copy(RowRewind *row, Cell *copy) {
    Bytes column = copy->column.key;
    Millis row_ends = is_whole_row(row->rewind) ? row_expiry(row) : TIME_NEVER;
    copy->expires = past_copy_expiry(&row->past, copy, row_ends);
    copy->lineage = (Lineage){0};
    /* An older version can have no TTL of its own, so one that would outlast its source stays out.
     */
    Millis ttl = copy->column.family->policy.ttl;
    guint kept = 0;
    for (guint i = 0; i < row->older->len; i++) {
        TracedVersion version = g_array_index(row->older, TracedVersion, i);
        Millis ends =
            MIN(MIN(row_ends, copy->expires), ttl != 0 ? version.timestamp + ttl : TIME_NEVER);
        if (ends <= past_version_deadline(&row->past, column, version.timestamp)) {
            version.lineage = (Lineage){0};
            g_array_index(row->older, TracedVersion, kept++) = version;
        }
    }
    g_array_set_size(row->older, kept);
}

static void put_back(RowRewind *row, Cell then) {
    RowEdit *edit = &row->edit;
    cell_copy_to(&row->memory, &then);
    Cell cell = {.timestamp = then.timestamp,
                 .value = then.value,
                 .expires = past_cell_expiry(&row->past, &then),
                 .mtime = then.mtime,
                 .lineage = past_cell_lineage(&row->past, &then)};
    past_cell_history(&row->past, &then, row->older, &row->memory);
    Table *target = row->rewind->target;
    Bytes key = then.column.key;
    if (family_declare(target, column_family(key)) == NULL ||
        !table_use_column(target, key, &cell.column)) {
        return;
    }
    cell.epoch = family_write_epoch(cell.column.family);
    if (makes_copy(row->rewind)) {
        detach_copy(row, &cell);
    }
    if (cell_fate(&cell, row->txn->now) != FATE_LIVE) {
        row->rewind->counts.expired_cells++;
        return;
    }
    trim_older(row, &cell);
    Cell now;
    bool exists = cell_tidy(edit, key, &now);
    if (exists && row->rewind->only_history) {
        cell.expires = now.expires;
    }
    if (exists && has_same_versions(row, &now, &cell)) {
        if (now.expires != cell.expires) {
            cell_set_expiry(edit, key, cell.expires);
            row->cells++;
        }
        return;
    }
    if (!row_edit_create(edit)) {
        return;
    }
    /* The old id may have gone with a rename to another name. */
    cell.id = exists ? now.id : txn_new_id(row->txn, BYTES_EMPTY);
    if (exists) {
        lineages_give_back(edit, &now);
        cell_release(row->txn, &now);
    } else {
        row_edit_set_mtime(edit, row->txn->clock);
    }
    store_cell(row, &cell);
    row->cells++;
}

static bool is_still_current(const RowRewind *row, const Cell *then) {
    Cell now;
    return row_edit_get(&row->edit, then->column.key, &now) && now.timestamp == then->timestamp &&
           value_equal(row->txn, &now.value, &then->value);
}

static void take_away(RowRewind *row, Bytes column) {
    Cell now;
    if (row_edit_get(&row->edit, column, &now)) {
        cell_copy_to(&row->memory, &now);
        lineages_give_back(&row->edit, &now);
        cell_remove(&row->edit, column);
        row->cells++;
    }
}

static void rewind_cell(RowRewind *row, Bytes column) {
    Cell then;
    bool was_there = row->was_there && row_get_cell(&row->past, column, &then);
    if (row->rewind->only_history && !(was_there && is_still_current(row, &then))) {
        return;
    }
    if (was_there) {
        put_back(row, then);
    } else {
        take_away(row, column);
    }
    arena_reset(&row->memory);
}

static void begin_row(RowRewind *row, Rewind *rewind, Bytes key) {
    *row = (RowRewind){.rewind = rewind,
                       .txn = rewind->target->txn,
                       .older = g_array_new(FALSE, FALSE, sizeof(TracedVersion))};
    row_edit_begin(&row->edit, rewind->target, key);
    row->edit.moves_cells = true;
    row->was_there = row_get(rewind->past, row->edit.row.key, &row->past);
    if (row->was_there) {
        row->past.packed = arena_copy(&row->edit.arena, row->past.packed);
    }
}

/* Loose files count too: the journal cannot bring them back, so their row must stay. */
static bool has_file_left(const RowEdit *edit) {
    for (size_t i = 0; i < edit->change_count; i++) {
        if (!edit->changes[i]->removed) {
            return true;
        }
    }
    g_auto(CellScan) scan = cell_scan_open(&edit->row, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next(&scan, &cell)) {
        if (row_edit_change(edit, cell.column.key) == NULL) {
            return true;
        }
    }
    return false;
}

static bool end_row(RowRewind *row, bool rewinds_ttl) {
    RowEdit *edit = &row->edit;
    RewindCounts *counts = &row->rewind->counts;
    bool existed = edit->existed;
    bool is_whole = is_whole_row(row->rewind);
    bool has_new_ttl = false;
    if (row->was_there && is_whole && row_edit_create(edit)) {
        Millis expires = row_expiry(row);
        has_new_ttl = (rewinds_ttl || !existed) && expires != edit->row.expires;
        if (has_new_ttl) {
            row_edit_set_expiry(edit, expires);
        }
    } else if (!row->was_there && is_whole && edit->exists && !has_file_left(edit)) {
        row_edit_remove(edit);
    }
    counts->rows_added += !existed && edit->exists;
    counts->rows_removed += existed && !edit->exists;
    counts->rows_changed += existed && edit->exists && (row->cells > 0 || has_new_ttl);
    counts->cells += row->cells;
    row_edit_finish(edit);
    row_edit_free(edit);
    arena_free(&row->memory);
    g_array_unref(row->older);
    return txn_step(row->txn);
}

bool rewind_change(Rewind *rewind, const RowChange *change) {
    RowRewind row;
    begin_row(&row, rewind, change->key);
    size_t count = change->cell_count + change->touched_count;
    for (size_t i = 0; i < count && txn_step(row.txn); i++) {
        if (is_wanted(rewind, change->cells[i].column)) {
            rewind_cell(&row, change->cells[i].column);
        }
    }
    return end_row(&row, change->changes_row_ttl);
}

static void add_columns(const Row *row, GArray *columns, Arena *memory) {
    g_auto(CellScan) scan = cell_scan_open(row, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next(&scan, &cell)) {
        Bytes column = arena_copy(memory, cell.column.key);
        g_array_append_val(columns, column);
    }
}

bool rewind_row(Rewind *rewind, Bytes key) {
    RowRewind row;
    begin_row(&row, rewind, key);
    g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(Bytes));
    if (row.was_there) {
        add_columns(&row.past, columns, &row.edit.arena);
    }
    add_columns(&row.edit.row, columns, &row.edit.arena);
    bytes_sort_unique(columns);
    for (guint i = 0; i < columns->len && txn_step(row.txn); i++) {
        Bytes column = g_array_index(columns, Bytes, i);
        if (is_wanted(rewind, column)) {
            rewind_cell(&row, column);
        }
    }
    return end_row(&row, true);
}
