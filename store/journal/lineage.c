#include "store/journal/lineage.h"

#include "store/journal/bequests.h"
#include "store/journal/deadline.h"
#include "store/journal/family_ttl.h"
#include "store/journal/position.h"
#include "store/journal/recorder.h"
#include "store/journal/records.h"

#include <xxhash.h>

static uint64_t hash_more(uint64_t hash, Bytes bytes) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, hash);
}

/* The value counts, since writes in one millisecond may share a timestamp. */
static uint64_t implicit_tag(CellPlace place, const TracedVersion *version) {
    const Value *value = &version->value;
    uint8_t numbers[4 * VARINT_MAX_SIZE];
    uint8_t *end = encode_varint(encode_varint(numbers, place.table), (uint64_t)version->timestamp);
    end = encode_varint(encode_varint(end, value->size), value->blob);
    uint64_t hash = hash_more(0, bytes_of(numbers, (size_t)(end - numbers)));
    hash = hash_more(hash_more(hash, place.row), place.column);
    if (value->blob == 0) {
        hash = hash_more(hash, bytes_of(value->data, (size_t)value->size));
    }
    return MAX(hash, 1);
}

/* The timestamp serves as the birth, unless it lies ahead of the write. */
static Millis implicit_birth(Millis timestamp, Position since) {
    if (since == POSITION_LIMIT) {
        return timestamp;
    }
    return MIN(timestamp, (Millis)(since / MICROS_PER_MILLI) + LINEAGE_SLACK_MS);
}

Lineage lineage_of_version(CellPlace place, const TracedVersion *version, Position since) {
    if (lineage_is_stored(version->lineage)) {
        return version->lineage;
    }
    return (Lineage){implicit_birth(version->timestamp, since), implicit_tag(place, version)};
}

Lineage lineage_of_cell(const Row *row, const Cell *cell) {
    TracedVersion current = cell_version(cell);
    return lineage_of_version(cell_place(row, cell->column.key), &current,
                              MAX(cell->position, row->born));
}

/* Whether a journal takes what the cell loses. */
static bool is_recorded(const Row *row, const Cell *cell) {
    return journal_id(row->table) != 0 && !cell_is_loose(cell);
}

Lineage lineage_to_carry(const Row *row, const Cell *cell) {
    return is_recorded(row, cell) ? lineage_of_cell(row, cell) : cell->lineage;
}

Lineage lineage_for_history(const Row *row, const Cell *cell) {
    Millis born = implicit_birth(cell->timestamp, MAX(cell->position, row->born));
    return born == cell->timestamp ? cell->lineage : lineage_to_carry(row, cell);
}

Lineage lineage_from_history(const Row *row, const Cell *cell, const TracedVersion *version) {
    if (!is_recorded(row, cell)) {
        return version->lineage;
    }
    return lineage_of_version(cell_place(row, cell->column.key), version, POSITION_LIMIT);
}

void lineages_pack(const Row *row, Cell *cell) {
    if (!is_recorded(row, cell)) {
        return;
    }
    Txn *txn = row->table->txn;
    cell->lineage = lineage_of_cell(row, cell);
    g_autoptr(EngineScan) scan = history_scan_all(txn, cell->history.id, TIME_NEVER, false);
    TracedVersion version;
    Position since = 0;
    while (history_scan_next(txn, scan, &version, &since) && txn_step(txn)) {
        if (!lineage_is_stored(version.lineage)) {
            version.lineage = lineage_from_history(row, cell, &version);
            history_rewrite(txn, &cell->history, &version, since);
        }
    }
}

/* The versions of a cell that have stored lineages, newest first and without their values. */
static GArray *list_traced_versions(Txn *txn, const Cell *cell) {
    GArray *versions = g_array_new(FALSE, FALSE, sizeof(TracedVersion));
    g_autoptr(EngineScan) scan = history_scan_all(txn, cell->history.id, TIME_NEVER, true);
    TracedVersion version = cell_version(cell);
    Position since = 0;
    Lineage last = {0};
    do {
        if (lineage_is_stored(version.lineage) && !lineage_equal(version.lineage, last)) {
            TracedVersion traced = {.timestamp = version.timestamp, .lineage = version.lineage};
            g_array_append_val(versions, traced);
            last = version.lineage;
        }
    } while (history_scan_next(txn, scan, &version, &since));
    return versions;
}

static bool is_same_row(const CellPlace *left, const CellPlace *right) {
    return left->table == right->table && bytes_equal(left->row, right->row);
}

static bool is_same_place(const CellPlace *left, const CellPlace *right) {
    return is_same_row(left, right) && bytes_equal(left->column, right->column);
}

/* What the TTL of the holder's family has taken stays gone. */
static void remove_holder(Txn *txn, LineageRecord *record, guint index) {
    const Holder *holder = record_holder(record, index);
    Millis deadline = holder_family_deadline(txn, holder);
    if (deadline <= txn->now) {
        bequests_add(txn, record, (Bequest){holder->arrived, deadline});
    }
    g_array_remove_index(record->holders, index);
}

/* The edit's own changes are not stored yet. */
static bool still_holds(const RowEdit *edit, const CellPlace *place, Lineage lineage) {
    CellPlace edited = cell_place(&edit->row, BYTES_EMPTY);
    Row row = edit->row;
    Cell cell;
    bool has_cell = is_same_row(place, &edited)
                        ? row_edit_after(edit, place->column, &cell)
                        : place_get_stored(row_edit_txn(edit), place, &row, &cell);
    return has_cell && cell_holds_lineage(&row, &cell, lineage);
}

static void remove_former_holders(const RowEdit *edit, LineageRecord *record, const CellPlace *to,
                                  const CellPlace *from) {
    for (guint i = record->holders->len; i > 0; i--) {
        const CellPlace *place = &record_holder(record, i - 1)->place;
        bool is_left = from != NULL && is_same_place(place, from);
        if (is_left || is_same_place(place, to) || !still_holds(edit, place, record->lineage)) {
            remove_holder(row_edit_txn(edit), record, i - 1);
        }
    }
}

/* Such a table must keep its families' past TTLs, and settle its lineages before it is erased. */
static void note_foreign_value(Table *table, const LineageRecord *record) {
    bool is_foreign =
        record->tables->len > 1 || g_array_index(record->tables, uint64_t, 0) != table->id;
    if (is_foreign && !table->schema->journal.has_foreign_values) {
        Schema *draft = table_draft_schema(table);
        draft->journal.has_foreign_values = true;
        table_save_schema(table, draft);
    }
}

/* Whether a rename from the place leaves an item behind. */
static bool leaves_item(Txn *txn, const CellPlace *from) {
    if (from == NULL || column_is_loose(from->column)) {
        return false;
    }
    const Table *table = table_get(txn, from->table);
    return table != NULL && journal_id(table) != 0;
}

/* Whether the data comes back to a family's former name. It may have items under later names. */
static bool returns_to_former_family(const Table *table, const CellPlace *to, Lineage lineage) {
    Position born = (Position)MAX(lineage.born - LINEAGE_SLACK_MS, 0) * MICROS_PER_MILLI;
    return journal_id(table) != 0 &&
           former_family_find(table->schema, column_family(to->column), born) != NULL;
}

static void arrive(RowEdit *edit, const CellPlace *to, const TracedVersion *version,
                   const CellPlace *from) {
    Table *table = edit->row.table;
    Txn *txn = table->txn;
    g_auto(LineageRecord) record = {0};
    lineage_record_get(txn, version->lineage, &record);
    txn_forgive_damage(txn);
    if (leaves_item(txn, from)) {
        record_add_table(&record, from->table);
    }
    if (from == NULL && returns_to_former_family(table, to, version->lineage)) {
        record_add_table(&record, table->id);
    }
    /* Without a record, any copies are in this column, or were until its family was renamed. */
    if (record.tables->len == 0) {
        return;
    }
    record.last = position_take(table, record.last);
    remove_former_holders(edit, &record, to, from);
    note_foreign_value(table, &record);
    Holder holder = {*to, record.last, version->timestamp};
    g_array_append_val(record.holders, holder);
    record_scrub_by(txn, &record, holder_family_deadline(txn, &holder));
    lineage_record_put(txn, &record);
}

void lineages_arrive(RowEdit *edit, const Cell *cell, const CellPlace *from) {
    Txn *txn = row_edit_txn(edit);
    Table *table = edit->row.table;
    if (!leaves_item(txn, from) && table->schema->journal.former_family_count == 0 &&
        !lineage_records_exist(table)) {
        return;
    }
    CellPlace to = cell_place(&edit->row, cell->column.key);
    g_autoptr(GArray) versions = list_traced_versions(txn, cell);
    for (guint i = 0; i < versions->len && txn_step(txn); i++) {
        arrive(edit, &to, &g_array_index(versions, TracedVersion, i), from);
    }
}

void lineages_give_back(RowEdit *edit, const Cell *cell) {
    Txn *txn = row_edit_txn(edit);
    if (!lineage_records_exist(edit->row.table)) {
        return;
    }
    CellPlace place = cell_place(&edit->row, cell->column.key);
    g_autoptr(GArray) versions = list_traced_versions(txn, cell);
    for (guint i = 0; i < versions->len && txn_step(txn); i++) {
        g_auto(LineageRecord) record = {0};
        lineage_record_get(txn, g_array_index(versions, TracedVersion, i).lineage, &record);
        for (guint index = 0; record.holders->len > 1 && index < record.holders->len; index++) {
            if (is_same_place(&record_holder(&record, index)->place, &place)) {
                remove_holder(txn, &record, index);
                lineage_record_put(txn, &record);
                break;
            }
        }
    }
}

/* Data that leaves a cell while a TTL covers it. */
typedef struct {
    Lineage lineage;
    Millis deadline;
    /* Whether the table's own journal can have items of it. */
    bool is_recorded;
} Departure;

static void add_departure(GArray *departures, Departure departure) {
    g_array_append_val(departures, departure);
}

/* `after` is the cell that takes the place of the stored one, or NULL. */
static void list_departures(const RowEdit *edit, const Cell *before, const Cell *after,
                            GArray *departures) {
    Millis deadline = MIN(before->expires, edit->expires_before);
    if (deadline == TIME_NEVER) {
        return;
    }
    const Row *row = &edit->row;
    bool is_cell_recorded = is_recorded(row, before);
    Lineage remaining = after != NULL ? after->lineage : (Lineage){0};
    /* A current version with an implicit lineage has no earlier copies. */
    if (lineage_is_stored(before->lineage) && !lineage_equal(before->lineage, remaining)) {
        add_departure(departures, (Departure){before->lineage, deadline, is_cell_recorded});
    }
    g_auto(LostScan) scan =
        lost_scan_open(row->table->txn, edit->first_lost_version, before, after);
    TracedVersion version;
    Position since = 0;
    while (lost_scan_next(&scan, &version, &since)) {
        Lineage lineage = lineage_from_history(row, before, &version);
        if (lineage_is_stored(lineage) && !lineage_equal(lineage, remaining)) {
            add_departure(departures, (Departure){lineage, deadline, is_cell_recorded});
        }
    }
}

static void list_departures_of_edit(const RowEdit *edit, GArray *departures) {
    Cell before;
    if (!edit->exists) {
        g_auto(CellScan) scan = cell_scan_open(&edit->row, BYTES_EMPTY);
        while (cell_scan_next_stored(&scan, &before)) {
            list_departures(edit, &before, NULL, departures);
        }
        return;
    }
    for (size_t i = 0; i < edit->change_count; i++) {
        const CellChange *change = edit->changes[i];
        const Cell *after = change->removed ? NULL : &change->cell;
        if (change->stored != NULL) {
            list_departures(edit, change->stored, after, departures);
        } else if (row_get_stored_cell(&edit->row, change->cell.column.key, &before)) {
            list_departures(edit, &before, after, departures);
        }
    }
}

static void bequeath(Table *table, const Departure *departure) {
    Txn *txn = table->txn;
    g_auto(LineageRecord) record = {0};
    lineage_record_get(txn, departure->lineage, &record);
    txn_forgive_damage(txn);
    if (departure->is_recorded && recorder_keeps_removals(table)) {
        record_add_table(&record, table->id);
    }
    if (record.tables->len > 0) {
        record.last = position_take(table, record.last);
        bequests_add(txn, &record, (Bequest){record.last, departure->deadline});
        lineage_record_put(txn, &record);
    }
}

void lineages_note_edit(RowEdit *edit) {
    bool may_have_ttl = edit->row.mortal || edit->expires_before != TIME_NEVER;
    Txn *txn = row_edit_txn(edit);
    if (!may_have_ttl || !edit->existed || !table_tracks_lineages(edit->row.table) ||
        !txn_ok(txn)) {
        return;
    }
    /* They are listed first, since a write ends the life of the bytes that a scan has given. */
    g_autoptr(GArray) departures = g_array_new(FALSE, FALSE, sizeof(Departure));
    list_departures_of_edit(edit, departures);
    /* A damaged cell must stay removable. */
    txn_forgive_damage(txn);
    for (guint i = 0; i < departures->len && txn_step(txn); i++) {
        bequeath(edit->row.table, &g_array_index(departures, Departure, i));
    }
}

static void settle_holders_in(Table *table, LineageRecord *record) {
    Txn *txn = table->txn;
    for (guint i = record->holders->len; i > 0; i--) {
        const Holder *holder = record_holder(record, i - 1);
        if (holder->place.table != table->id) {
            continue;
        }
        Millis deadline = place_deadline(txn, &holder->place, record->lineage, TIME_NEVER);
        deadline = MIN(deadline, holder_family_deadline(txn, holder));
        txn_forgive_damage(txn);
        bequests_add(txn, record, (Bequest){record->last, deadline});
        g_array_remove_index(record->holders, i - 1);
        lineage_record_put(txn, record);
    }
}

void lineages_note_erasure(Table *table) {
    if (!table->schema->journal.has_foreign_values || !txn_ok(table->txn)) {
        return;
    }
    Txn *txn = table->txn;
    g_autoptr(EngineScan) scan = lineage_records_scan(txn);
    Bytes key;
    Bytes stored;
    while (engine_next(scan, &key, &stored) && cancellation_step(txn->cancellation, txn->error)) {
        g_auto(LineageRecord) record = {0};
        if (!key_is_of_bequest(key) && lineage_record_decode(txn, key, stored, &record)) {
            settle_holders_in(table, &record);
        }
    }
    txn_forgive_damage(txn);
}
