#include "store/journal/deadline.h"

#include "store/expiry.h"
#include "store/journal/bequests.h"
#include "store/journal/family_ttl.h"

Millis item_own_deadline(const Schema *schema, const OldItem *item) {
    FamilyTtl ttl = family_ttl_of(schema, &item->column, item->until);
    /* A cell that was still current when a TTL was lifted had been spared by it. */
    Position exposed = item->kind == ITEM_CURRENT ? item->until : item->since;
    return MIN(item->deadline, family_ttl_deadline(&ttl, item->timestamp, exposed));
}

Lineage item_lineage(const Table *table, Bytes row, const OldItem *item) {
    TracedVersion version = {item->timestamp, item->value, item->lineage};
    return lineage_of_version((CellPlace){table->id, row, item->column.key}, &version,
                              item->kind == ITEM_CURRENT ? item->since : POSITION_LIMIT);
}

bool place_get_stored(Txn *txn, const CellPlace *place, Row *row, Cell *cell) {
    Table *table = table_get_even_dropped(txn, place->table);
    return table != NULL && row_get_stored(table, place->row, row) &&
           row_get_stored_cell(row, place->column, cell);
}

bool cell_holds_lineage(const Row *row, const Cell *cell, Lineage lineage) {
    if (lineage_equal(lineage_of_cell(row, cell), lineage)) {
        return true;
    }
    Txn *txn = row->table->txn;
    CellPlace place = cell_place(row, cell->column.key);
    g_autoptr(EngineScan) scan =
        history_scan_from(txn, &cell->history, lineage.born - LINEAGE_SLACK_MS);
    TracedVersion version;
    Position since = 0;
    while (history_scan_next(txn, scan, &version, &since)) {
        if (lineage_equal(lineage_of_version(place, &version, POSITION_LIMIT), lineage)) {
            return true;
        }
    }
    return false;
}

/* Whether the TTL of some stored cell or row of the table may end by `limit`. */
static bool may_expire_by(Table *table, Millis limit) {
    if (limit > table->txn->now) {
        return true;
    }
    if (table->has_overdue_cells == ANSWER_UNKNOWN) {
        table->has_overdue_cells = expiry_is_due(table) ? ANSWER_YES : ANSWER_NO;
    }
    return table->has_overdue_cells == ANSWER_YES;
}

Millis place_deadline(Txn *txn, const CellPlace *place, Lineage lineage, Millis limit) {
    Table *table = table_get_even_dropped(txn, place->table);
    Row row;
    Cell cell;
    if (table == NULL || !may_expire_by(table, limit) ||
        !place_get_stored(txn, place, &row, &cell)) {
        return TIME_NEVER;
    }
    Millis deadline = MIN(row.expires, cell.expires);
    if (deadline == TIME_NEVER || deadline > limit || !cell_holds_lineage(&row, &cell, lineage)) {
        return TIME_NEVER;
    }
    return deadline;
}

static Millis recorded_deadline(Txn *txn, const OldItem *item, Lineage lineage, Millis limit) {
    g_auto(LineageRecord) record = {0};
    if (!lineage_record_get(txn, lineage, &record)) {
        return TIME_NEVER;
    }
    Millis deadline = bequests_deadline(txn, &record, item->until);
    for (guint i = 0; i < record.holders->len; i++) {
        const Holder *holder = record_holder(&record, i);
        if (item->until <= holder->arrived) {
            Millis by_family = holder_family_deadline(txn, holder);
            Millis by_cell = place_deadline(txn, &holder->place, lineage, limit);
            deadline = MIN(deadline, MIN(by_family, by_cell));
        }
    }
    return deadline;
}

/* The item's own column, under the name that renames of its family have given it since. */
static Millis renamed_place_deadline(Table *table, Bytes row, const OldItem *item, Lineage lineage,
                                     Millis limit) {
    Bytes column = item->column.key;
    const FormerFamily *former =
        former_family_find(table->schema, column_family(column), item->until);
    const Family *heir = former != NULL ? former_family_heir(table->schema, former) : NULL;
    Column renamed;
    if (heir == NULL || !column_make(&renamed, heir->name, column_qualifier(column), &(Error){0})) {
        return TIME_NEVER;
    }
    CellPlace place = {table->id, row, column_bytes(&renamed)};
    return place_deadline(table->txn, &place, lineage, limit);
}

Millis item_deadline(Table *table, Bytes row, const OldItem *item, Millis limit) {
    Txn *txn = table->txn;
    Millis deadline = item_own_deadline(table->schema, item);
    if (deadline <= txn->now) {
        return deadline;
    }
    bool may_have_record = lineage_records_exist(table);
    if (!may_have_record && !may_expire_by(table, limit)) {
        return deadline;
    }
    Lineage lineage = item_lineage(table, row, item);
    Millis in_place =
        place_deadline(txn, &(CellPlace){table->id, row, item->column.key}, lineage, limit);
    Millis renamed = renamed_place_deadline(table, row, item, lineage, limit);
    Millis elsewhere = may_have_record ? recorded_deadline(txn, item, lineage, limit) : TIME_NEVER;
    return MIN(MIN(deadline, in_place), MIN(renamed, elsewhere));
}
