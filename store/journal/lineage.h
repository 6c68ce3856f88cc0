/*
 * Keeps track of which stored versions hold the same data as items of a journal, so that a TTL that
 * is set late reaches those items too. docs/journal.md describes the rule, and deadline.h applies
 * it.
 *
 * A version's lineage is implicit until its data outlives the version or leaves the column: it
 * follows from the place, timestamp and value. From then on it is stored with the version.
 */
#pragma once

#include "store/history.h"
#include "store/row_edit.h"

/* A cell's place. The bytes are borrowed. */
typedef struct {
    uint64_t table;
    Bytes row;
    Bytes column;
} CellPlace;

static inline CellPlace cell_place(const Row *row, Bytes column) {
    return (CellPlace){row->table->id, row->key, column};
}

enum {
    /* A version may be dated this far ahead of its write. See timestamp.h. */
    LINEAGE_SLACK_MS = 2
};

/* Whether any journal can hold copies of the table's values. */
static inline bool table_tracks_lineages(const Table *table) {
    return table->schema->journal.id != 0 || table->schema->journal.has_foreign_values;
}

/* Of a version that became current at `since`. For an older version that is POSITION_LIMIT. */
Lineage lineage_of_version(CellPlace place, const TracedVersion *version, Position since);

/* Of a cell's current version. */
Lineage lineage_of_cell(const Row *row, const Cell *cell);

/* What to store with a value that extends the cell's, or takes it to another place. */
Lineage lineage_to_carry(const Row *row, const Cell *cell);

/* What to store with the cell's current version when it joins the history. */
Lineage lineage_for_history(const Row *row, const Cell *cell);

/* What to store with an older version of the cell that becomes current again. */
Lineage lineage_from_history(const Row *row, const Cell *cell, const TracedVersion *version);

/* Before a cell leaves its place: stores the lineage with each of its versions. */
void lineages_pack(const Row *row, Cell *cell);

/*
 * Notes where the versions of a cell now are. `from` is the place that a rename has taken them
 * from. It is NULL if they come from the past, or with their whole family, which the schema
 * records.
 */
void lineages_arrive(RowEdit *edit, const Cell *cell, const CellPlace *from);

/* For a cell that a restore takes away: forgets its place, if its data has come back to another. */
void lineages_give_back(RowEdit *edit, const Cell *cell);

/* Keeps the deadlines of the versions that an edit takes away while a TTL covers them. */
void lineages_note_edit(RowEdit *edit);

/* The same for a table that goes for good. */
void lineages_note_erasure(Table *table);
