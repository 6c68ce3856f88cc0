#include "store/predecessor.h"

#include "store/blob.h"
#include "store/cell_edit.h"
#include "store/garbage.h"
#include "store/history.h"
#include "store/journal/lineage.h"
#include "store/pin.h"

struct Predecessor {
    uint64_t id;
    Millis expires;

    TracedVersion newest;
    Lineage lineage; /* of `newest`, or {0} if no journal has that */

    /* The old cell's versions. `family` is 0 if there are none to keep. */
    uint64_t family;
    uint64_t family_epoch;
    uint64_t history; /* the history's id, or 0 */

    /* Where a rename has taken the cell. `table` is 0 after a removal. */
    uint64_t table;
    Bytes row;
    Bytes column;

    Store *pinned_in; /* NULL unless it is pinned */
};

static Bytes duplicate(Bytes bytes) {
    return bytes_of(g_memdup2(bytes.data, bytes.size), bytes.size);
}

Predecessor *predecessor_note(RowEdit *edit, Bytes column) {
    Cell cell;
    if (column_is_loose(column) || !row_edit_get(edit, column, &cell)) {
        return NULL;
    }
    const Family *family = cell.column.family;
    bool keeps_versions = family->policy.versions > 1;
    if (!keeps_versions && cell.expires == TIME_NEVER && !table_tracks_lineages(edit->row.table)) {
        return NULL;
    }
    /* No sweep will reach a removed cell, so the past policies must be applied now. */
    if (family->past_policy_count > 0) {
        cell_tidy(edit, column, &cell);
    }
    Predecessor *predecessor = g_new0(Predecessor, 1);
    predecessor->id = cell.id;
    predecessor->expires = cell.expires;
    predecessor->lineage = lineage_to_carry(&edit->row, &cell);
    predecessor->newest = cell_version(&cell);
    predecessor->newest.lineage = lineage_for_history(&edit->row, &cell);
    predecessor->newest.value.data =
        cell.value.blob == 0 ? g_memdup2(cell.value.data, (size_t)cell.value.size) : NULL;
    if (!keeps_versions) {
        return predecessor;
    }
    predecessor->family = family->id;
    predecessor->family_epoch = family->epoch;
    predecessor->history = cell.history.id;
    garbage_hold_back(row_edit_txn(edit));
    return predecessor;
}

void predecessor_moved(Predecessor *predecessor, uint64_t table, Bytes row, Bytes column) {
    predecessor->table = table;
    predecessor->row = duplicate(row);
    predecessor->column = duplicate(column);
}

static void for_each_id(const Predecessor *predecessor, void (*act)(Store *store, uint64_t id)) {
    if (predecessor->newest.value.blob != 0) {
        act(predecessor->pinned_in, predecessor->newest.value.blob);
    }
    if (predecessor->history != 0) {
        act(predecessor->pinned_in, predecessor->history);
    }
}

void predecessor_pin(Predecessor *predecessor, Store *store) {
    assert(predecessor->pinned_in == NULL);
    predecessor->pinned_in = store;
    for_each_id(predecessor, pin_add);
}

void predecessor_free(Predecessor *predecessor) {
    if (predecessor == NULL) {
        return;
    }
    if (predecessor->pinned_in != NULL) {
        for_each_id(predecessor, pin_remove);
    }
    g_free((void *)predecessor->newest.value.data);
    g_free((void *)predecessor->row.data);
    g_free((void *)predecessor->column.data);
    g_free(predecessor);
}

bool predecessor_has_legacy_for(const Predecessor *predecessor, const Cell *cell) {
    return predecessor->id != cell->id &&
           (predecessor->family != 0 || predecessor->expires != TIME_NEVER);
}

bool predecessor_recorded_value(const Predecessor *predecessor, Txn *txn, Value *value,
                                Lineage *lineage) {
    *value = predecessor->newest.value;
    *lineage = predecessor->lineage;
    return lineage_is_stored(*lineage) && (value->blob == 0 || blob_is_intact(txn, value->blob));
}

Millis predecessor_expiry(const Predecessor *predecessor) {
    return predecessor->expires;
}

/* Takes the history from the renamed cell, unless that has been written since. */
static bool take_history_in_row(const Predecessor *predecessor, RowEdit *edit, History *history) {
    Cell renamed;
    if (!cell_tidy(edit, predecessor->column, &renamed) || renamed.id != predecessor->id ||
        renamed.timestamp != predecessor->newest.timestamp ||
        renamed.history.id != predecessor->history) {
        return false;
    }
    *history = renamed.history;
    renamed.history = (History){0};
    if (cell_is_loose(&renamed)) {
        cell_forget_origin(row_edit_txn(edit), &renamed);
    }
    row_edit_set(edit, &renamed);
    return true;
}

static bool take_history_from_renamed(const Predecessor *predecessor, RowEdit *edit,
                                      History *history) {
    Table *table =
        predecessor->table != 0 ? table_get(row_edit_txn(edit), predecessor->table) : NULL;
    if (table == NULL) {
        return false;
    }
    if (table == edit->row.table && bytes_equal(predecessor->row, edit->row.key)) {
        return take_history_in_row(predecessor, edit, history);
    }
    g_auto(RowEdit) other = {0};
    row_edit_begin(&other, table, predecessor->row);
    bool taken = take_history_in_row(predecessor, &other, history);
    row_edit_finish(&other);
    return taken;
}

static History take_history_from_garbage(const Predecessor *predecessor, Txn *txn) {
    History history = {.id = predecessor->history};
    if (history.id == 0 || !garbage_is_intact(txn, history.id)) {
        return (History){0};
    }
    /* The history may have gained or lost versions while the cell had another name. */
    if (!history_recount(txn, &history, predecessor->newest.timestamp)) {
        return (History){0};
    }
    garbage_cancel(txn, history.id);
    return history;
}

bool predecessor_hand_over(const Predecessor *predecessor, RowEdit *edit, Cell *cell) {
    Txn *txn = row_edit_txn(edit);
    const Family *family = cell->column.family;
    const TracedVersion *newest = &predecessor->newest;
    /* What a change of the family's settings would have trimmed must not return. */
    if (family == NULL || family->id != predecessor->family ||
        family->epoch != predecessor->family_epoch ||
        version_fate(cell, 0, newest->timestamp, txn->now) != FATE_LIVE) {
        return false;
    }
    if (newest->value.blob != 0 && !blob_is_intact(txn, newest->value.blob)) {
        return false;
    }
    cell_set_version(cell, newest);
    value_retain(txn, &cell->value);
    if (!take_history_from_renamed(predecessor, edit, &cell->history)) {
        cell->history = take_history_from_garbage(predecessor, txn);
    }
    return true;
}
