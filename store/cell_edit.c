#include "store/cell_edit.h"

#include "store/garbage.h"
#include "store/history.h"
#include "store/journal/lineage.h"
#include "store/timestamp.h"

void cell_forget_origin(Txn *txn, Cell *cell) {
    if (cell->history.id != 0) {
        garbage_add(txn, GARBAGE_HISTORY, cell->history.id);
    }
    cell->history = (History){0};
    cell->origin = BYTES_EMPTY;
    cell->column.family = NULL;
    cell->epoch = 0;
}

bool cell_tidy(RowEdit *edit, Bytes column, Cell *cell) {
    if (!row_edit_find(edit, column, cell)) {
        return false;
    }
    return cell_tidy_stored(edit, cell);
}

bool cell_tidy_stored(RowEdit *edit, Cell *cell) {
    Txn *txn = row_edit_txn(edit);
    if (cell_fate(cell, txn->now) != FATE_LIVE) {
        cell_release(txn, cell);
        row_edit_unset(edit, cell);
        return false;
    }
    const Family *family = cell->column.family;
    if (family != NULL && (family->past_policy_count > 0 || cell_deadline(cell) <= txn->now)) {
        if (cell_is_loose(cell) && version_fate(cell, 0, cell->timestamp, txn->now) != FATE_LIVE) {
            cell_forget_origin(txn, cell);
        } else {
            history_trim(txn, cell);
            cell->epoch = family_write_epoch(family);
        }
        row_edit_set(edit, cell);
    }
    return true;
}

static void change_listing(RowEdit *edit) {
    row_edit_set_mtime(edit, row_edit_txn(edit)->clock);
}

/* Moves `name` on to the next loose file that was stored as a backup of `column`. */
static bool next_stored_backup(const RowEdit *edit, Bytes column, Column *name) {
    g_auto(CellScan) scan = cell_scan_open(&edit->row, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next_stored(&scan, &cell) && cell_is_loose(&cell)) {
        if (bytes_equal(cell.origin, column) &&
            bytes_compare(cell.column.key, column_bytes(name)) > 0) {
            column_set(name, cell.column.key);
            return true;
        }
    }
    return false;
}

static bool find_backup(RowEdit *edit, Bytes column, Cell *backup) {
    for (Column name = {0}; next_stored_backup(edit, column, &name);) {
        if (cell_tidy(edit, column_bytes(&name), backup) && bytes_equal(backup->origin, column)) {
            return true;
        }
    }
    return false;
}

/* If an editor renamed this column's cell to a backup, gives `cell` the backup's versions. */
static bool restore_from_backup(RowEdit *edit, Cell *cell) {
    Cell backup;
    if (!edit->row.has_backups || !find_backup(edit, cell->column.key, &backup)) {
        return false;
    }
    cell->timestamp = backup.timestamp;
    cell->value = backup.value;
    cell->lineage = backup.lineage;
    cell->history = backup.history;
    value_retain(row_edit_txn(edit), &cell->value);
    backup.history = (History){0};
    cell_forget_origin(row_edit_txn(edit), &backup);
    row_edit_set(edit, &backup);
    return true;
}

/* Gives a new cell the versions that its name had a moment ago. `predecessor` may be NULL. */
static bool inherit_versions(RowEdit *edit, const Predecessor *predecessor, Cell *cell) {
    bool has_inherited =
        predecessor != NULL ? predecessor_hand_over(predecessor, edit, cell) : false;
    if (!has_inherited) {
        has_inherited = restore_from_backup(edit, cell);
    }
    if (has_inherited) {
        /* A read of the past must not show these versions while the column had no cell. */
        edit->moves_cells = true;
        cell->position = row_edit_txn(edit)->position;
        lineages_arrive(edit, cell, NULL);
    }
    return has_inherited;
}

static const Policy *policy_of_column(const KnownColumn *column) {
    static const Policy loose = {.versions = 1};
    return column->family != NULL ? &column->family->policy : &loose;
}

/*
 * Whether the policy would keep a new version at `timestamp`. `cell` has been through cell_tidy, so
 * all its versions are kept, and so is any that is newer than its oldest.
 */
static bool would_be_kept(const Txn *txn, const Cell *cell, bool exists, Millis timestamp) {
    Millis oldest = cell->history.count > 0 ? cell->history.oldest : cell->timestamp;
    uint64_t rank = exists ? cell->history.count + 1 : 0;
    return (exists && timestamp >= oldest) ||
           policy_keeps_until(policy_of_column(&cell->column), rank, timestamp) > txn->now;
}

static bool refuse_vanishing(Txn *txn, const Cell *cell, Millis timestamp) {
    const Policy *policy = policy_of_column(&cell->column);
    bool expired = policy->ttl != 0 && timestamp + policy->ttl <= txn->now;
    return error_set(txn->error, ERANGE,
                     "a version of %s at %" G_GINT64_FORMAT " would vanish at once, being %s",
                     COLUMN_SHOWN(cell->column.key), timestamp,
                     expired ? "past the family's TTL; timestamps are milliseconds since 1970"
                             : "older than all that are kept; raise user.versions first");
}

static void remove_older(RowEdit *edit, Cell *cell, Millis timestamp) {
    Txn *txn = row_edit_txn(edit);
    TracedVersion removed;
    if (history_has(txn, &cell->history, timestamp) &&
        history_take(txn, &cell->history, timestamp, &edit->arena, &removed)) {
        value_release(txn, &removed.value);
    }
}

static bool replaces_current(const Txn *txn, const Cell *cell, const Put *put) {
    if (policy_of_column(&cell->column)->versions == 1 || put->supersedes == cell->timestamp) {
        return true;
    }
    if (put->timestamp != TIMESTAMP_NONE) {
        return put->timestamp == cell->timestamp;
    }
    return put->coalesces && timestamp_is_fresh(txn, cell->timestamp);
}

/*
 * Whether the put keeps the data of the cell's value. An overwrite does if it writes the same
 * value, or starts with one so large that this can be no chance. So does cutting it short.
 */
static bool continues_value(Txn *txn, const Value *old, const Put *put) {
    Value start = *old;
    if (old->size == 0 || put->value.size == 0) {
        return false;
    }
    if (old->size > put->value.size) {
        return put->is_edit && value_starts_with(txn, old, &put->value);
    }
    if (put->is_edit) {
        /* HBase's append goes before the newline that ends a text. */
        start.size--;
    } else if (old->blob == 0 && old->size != put->value.size) {
        return false;
    }
    return value_starts_with(txn, &put->value, &start);
}

static Lineage lineage_of_put(RowEdit *edit, const Cell *cell, const Put *put) {
    if (lineage_is_stored(put->lineage) || !table_tracks_lineages(edit->row.table)) {
        return put->lineage;
    }
    Txn *txn = row_edit_txn(edit);
    if (!txn_ok(txn)) {
        return (Lineage){0};
    }
    bool continues = continues_value(txn, &cell->value, put);
    /* A damaged value must stay replaceable. */
    txn_forgive_damage(txn);
    return continues ? lineage_to_carry(&edit->row, cell) : (Lineage){0};
}

/* A replaced file is the same cell, so the put continues its predecessor's data as an overwrite
 * would. */
static Lineage inherited_lineage(Txn *txn, const Predecessor *predecessor, const Put *put) {
    if (predecessor == NULL || lineage_is_stored(put->lineage) || !txn_ok(txn)) {
        return (Lineage){0};
    }
    /* A new file is written from nothing, even without O_TRUNC. */
    Put overwrite = {.value = put->value};
    Value old;
    Lineage lineage;
    bool continues = predecessor_recorded_value(predecessor, txn, &old, &lineage) &&
                     continues_value(txn, &old, &overwrite);
    txn_forgive_damage(txn);
    return continues ? lineage : (Lineage){0};
}

/* Adds a version to a cell that has some. Returns whether it became the current one. */
static bool add_version(RowEdit *edit, Cell *cell, const Put *put) {
    Txn *txn = row_edit_txn(edit);
    bool replaces = replaces_current(txn, cell, put);
    TracedVersion version = {put->timestamp, put->value, put->lineage};
    if (put->timestamp == TIMESTAMP_NONE) {
        version.timestamp =
            replaces ? MAX(txn->now, cell->timestamp) : timestamp_after(txn, cell->timestamp);
    }
    if (version.timestamp >= TIMESTAMP_LIMIT) {
        return error_set(txn->error, ERANGE,
                         "no timestamp is left after the cell's newest; remove that version");
    }
    if (put->supersedes != cell->timestamp) {
        remove_older(edit, cell, put->supersedes);
    }
    bool is_current = version.timestamp >= cell->timestamp;
    if (is_current) {
        TracedVersion displaced = cell_version(cell);
        if (!replaces) {
            displaced.lineage = lineage_for_history(&edit->row, cell);
        }
        version.lineage = lineage_of_put(edit, cell, put);
        cell_set_version(cell, &version);
        cell->position = txn->position;
        version = displaced;
    }
    if (is_current && replaces) {
        value_release(txn, &version.value);
    } else {
        Key head;
        history_add(txn, &cell->history, &version, row_edit_head_key(edit, &head));
    }
    history_trim(txn, cell);
    return is_current;
}

static bool put_into(RowEdit *edit, const KnownColumn *column, const Put *put, const Cell *found) {
    Txn *txn = row_edit_txn(edit);
    Cell cell = found != NULL ? *found : (Cell){.expires = TIME_NEVER};
    if (cell.origin.size > 0) {
        cell_forget_origin(txn, &cell);
    }
    cell.column = *column;
    cell.epoch = family_write_epoch(column->family);
    bool ordinary = put->timestamp == TIMESTAMP_NONE;
    const Predecessor *predecessor = found == NULL && ordinary ? put->predecessor : NULL;
    if (predecessor != NULL && predecessor_expiry(predecessor) <= txn->now) {
        predecessor = NULL;
    }
    bool has_versions = found != NULL;
    if (found == NULL && ordinary) {
        has_versions = inherit_versions(edit, predecessor, &cell);
    }
    if (!ordinary && !would_be_kept(txn, &cell, has_versions, put->timestamp)) {
        return put->skip_vanishing || refuse_vanishing(txn, &cell, put->timestamp);
    }
    if (found == NULL || !put->keep_expiry) {
        if (put->expires <= txn->now && put->skip_vanishing) {
            return true;
        }
        cell.expires = put->expires;
    }
    if (predecessor != NULL && cell.expires == TIME_NEVER) {
        cell.expires = predecessor_expiry(predecessor);
    }
    if (!expiry_check(txn, cell.expires) || !row_edit_create(edit)) {
        return false;
    }
    if (found == NULL) {
        change_listing(edit);
    }
    if (put->id != 0 || found == NULL) {
        cell.id = put->id != 0 ? put->id : txn_new_id(txn, BYTES_EMPTY);
    }
    value_retain(txn, &put->value);
    if (!has_versions) {
        cell.timestamp = ordinary ? txn->now : put->timestamp;
        cell.value = put->value;
        cell.lineage = put->lineage;
        cell.position = txn->position;
    }
    if (!has_versions || add_version(edit, &cell, put)) {
        cell.mtime = put->mtime;
    }
    Lineage inherited = inherited_lineage(txn, predecessor, put);
    if (lineage_is_stored(inherited)) {
        cell.lineage = inherited;
        lineages_arrive(edit, &cell, NULL);
    }
    row_edit_set(edit, &cell);
    return txn_ok(txn);
}

bool cell_put(RowEdit *edit, const KnownColumn *column, const Put *put) {
    Cell cell;
    return put_into(edit, column, put, cell_tidy(edit, column->key, &cell) ? &cell : NULL);
}

bool cell_put_first(RowEdit *edit, const KnownColumn *column, Bytes value) {
    assert(!edit->existed);
    Txn *txn = row_edit_txn(edit);
    if (!edit->exists && !row_edit_create(edit)) {
        return false;
    }
    Cell *cell = row_edit_add_last(edit);
    cell->column = *column;
    cell->id = txn_new_id(txn, BYTES_EMPTY);
    cell->timestamp = txn->now;
    cell->value = value_inline(value);
    cell->epoch = family_write_epoch(column->family);
    cell->expires = TIME_NEVER;
    cell->mtime = MTIME_UNSET;
    cell->history = (History){0};
    cell->origin = BYTES_EMPTY;
    cell->position = 0;
    cell->was_moved = false;
    cell->lineage = (Lineage){0};
    if (value.size > VALUE_INLINE_SIZE) {
        cell->value = value_make(edit->row.table, value);
        value_retain(txn, &cell->value);
    }
    return txn_ok(txn);
}

bool cell_append(RowEdit *edit, const KnownColumn *column, Bytes more, const Put *put) {
    Cell cell;
    bool found = cell_tidy(edit, column->key, &cell);
    Put longer = *put;
    longer.coalesces = true;
    longer.is_edit = true;
    longer.keep_expiry = put->expires == TIME_NEVER;
    longer.value =
        value_append(edit->row.table, found ? &cell.value : &(Value){0}, more, &edit->arena);
    return txn_ok(row_edit_txn(edit)) && put_into(edit, column, &longer, found ? &cell : NULL);
}

bool cell_remove(RowEdit *edit, Bytes column) {
    Cell cell;
    if (!row_edit_get(edit, column, &cell)) {
        return false;
    }
    row_edit_unset(edit, &cell);
    cell_release(row_edit_txn(edit), &cell);
    change_listing(edit);
    return true;
}

bool cell_remove_version(RowEdit *edit, Bytes column, Millis timestamp) {
    Txn *txn = row_edit_txn(edit);
    Cell cell;
    if (!cell_tidy(edit, column, &cell)) {
        return false;
    }
    TracedVersion next;
    if (timestamp != cell.timestamp) {
        if (!history_has(txn, &cell.history, timestamp)) {
            return false;
        }
        remove_older(edit, &cell, timestamp);
    } else if (history_take(txn, &cell.history, timestamp, &edit->arena, &next)) {
        value_release(txn, &cell.value);
        next.lineage = lineage_from_history(&edit->row, &cell, &next);
        cell_set_version(&cell, &next);
        cell.mtime = MTIME_UNSET;
    } else {
        return cell_remove(edit, column);
    }
    row_edit_set(edit, &cell);
    return true;
}

bool cell_set_expiry(RowEdit *edit, Bytes column, Millis expires) {
    Cell cell;
    if (!cell_tidy(edit, column, &cell) || !expiry_check(row_edit_txn(edit), expires)) {
        return false;
    }
    cell.expires = expires;
    row_edit_set(edit, &cell);
    return true;
}

bool cell_set_mtime(RowEdit *edit, Bytes column, Nanos mtime) {
    Cell cell;
    if (!cell_tidy(edit, column, &cell)) {
        return false;
    }
    cell.mtime = mtime;
    row_edit_set(edit, &cell);
    return true;
}
