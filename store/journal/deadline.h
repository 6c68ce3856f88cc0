/*
 * The one rule for when an item's value goes. Readers and the scrub all ask here, and the answer
 * depends neither on the journal's entries nor on the janitor. See docs/journal.md.
 */
#pragma once

#include "store/journal/lineage.h"
#include "store/journal/records.h"

/* When the value goes by the TTLs that it had when it left its cell, and by its family's. */
Millis item_own_deadline(const Schema *schema, const OldItem *item);

/*
 * The earliest of that and the deadlines of the same data elsewhere. `table` is the present one.
 * The TTLs of stored cells and rows count only if they end by `limit`, which spares most lookups.
 */
Millis item_deadline(Table *table, Bytes row, const OldItem *item, Millis limit);

static inline bool item_has_expired(Table *table, Bytes row, const OldItem *item) {
    return item_deadline(table, row, item, table->txn->now) <= table->txn->now;
}

Lineage item_lineage(const Table *table, Bytes row, const OldItem *item);

/* The TTL of the stored cell and row at a place, if it ends by `limit` and covers the lineage. */
Millis place_deadline(Txn *txn, const CellPlace *place, Lineage lineage, Millis limit);

bool place_get_stored(Txn *txn, const CellPlace *place, Row *row, Cell *cell);

/* Whether any stored version of the cell is of the lineage. */
bool cell_holds_lineage(const Row *row, const Cell *cell, Lineage lineage);
