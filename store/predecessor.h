/*
 * What a cell leaves behind when it is removed or renamed away, for a value that takes its name a
 * moment later. Many tools replace a file in those two steps.
 *
 * Nothing is stored for it. The removal is as final as any other, and only its garbage is kept a
 * little longer, so a crash leaks nothing.
 */
#pragma once

#include "store/row_edit.h"

enum {
    /* How long after the removal an unpinned predecessor can still hand over its versions. */
    PREDECESSOR_MS = 2000
};

typedef struct Predecessor Predecessor;

/*
 * Call before removing the cell. Returns NULL if there is nothing to inherit: the cell has no TTL,
 * its family keeps one version, and no journal keeps its value.
 */
Predecessor *predecessor_note(RowEdit *edit, Bytes column);

/* Says where a rename has taken the cell, and perhaps its history. */
void predecessor_moved(Predecessor *predecessor, uint64_t table, Bytes row, Bytes column);

/* Keeps the predecessor's versions from being reclaimed until predecessor_free. */
void predecessor_pin(Predecessor *predecessor, Store *store);

void predecessor_free(Predecessor *predecessor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Predecessor, predecessor_free)

/* The rest is for the code that edits cells. */

/* Whether it has versions or a TTL for a cell that is renamed to its name, and is not that cell. */
bool predecessor_has_legacy_for(const Predecessor *predecessor, const Cell *cell);

/* The old cell's value, if a journal has it. The same bytes under its name take on its lineage. */
bool predecessor_recorded_value(const Predecessor *predecessor, Txn *txn, Value *value,
                                Lineage *lineage);

/* When the old cell would have expired by its own TTL, or TIME_NEVER. */
Millis predecessor_expiry(const Predecessor *predecessor);

/*
 * Gives the old cell's versions to the new `cell`, whose column must be set. Returns false if no
 * version is left.
 */
bool predecessor_hand_over(const Predecessor *predecessor, RowEdit *edit, Cell *cell);
