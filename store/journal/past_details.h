/* What a restore or a dump needs to know of a past row beyond its values: TTLs and older versions.
 */
#pragma once

#include "store/history.h"
#include "store/row.h"

/* Each function takes a row of a past table. */

/* The row's own TTL at that moment. */
Millis past_row_expiry(const Row *row);

/* The same for one of its cells. */
Millis past_cell_expiry(const Row *row, const Cell *cell);

/* When the past table loses a version of one of its cells, as all TTLs stand now. */
Millis past_version_deadline(const Row *row, Bytes column, Millis timestamp);

/*
 * The TTL that a copy of one of its cells needs so as not to outlast it. `copy` has the TTL and the
 * family that it would get otherwise, and `row_ends` is the TTL of the copy's row.
 */
Millis past_copy_expiry(const Row *row, const Cell *copy, Millis row_ends);

/* The lineage of a cell's current version. */
Lineage past_cell_lineage(const Row *row, const Cell *cell);

/*
 * Sets `versions`, of TracedVersion, to the cell's older versions then, oldest first, copied to
 * `memory`. Each has its lineage spelled out.
 */
void past_cell_history(const Row *row, const Cell *cell, GArray *versions, Arena *memory);
