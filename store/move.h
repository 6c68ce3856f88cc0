/* Renaming cells and rows, within a table or to another. Each keeps its id. */
#pragma once

#include "store/predecessor.h"

typedef struct {
    Table *table;
    Bytes row;
    Bytes column; /* unused for a row */
} Place;

/*
 * Renames a cell. If the target exists, the value becomes its newest version, and the target keeps
 * its TTL unless the source has one. If the target does not exist, the source's history moves
 * along. A cell that becomes a loose file is a backup, until its old column is written again.
 *
 * If the target does not exist, `predecessor` (which may be NULL) stands in for it. Sets `left` to
 * the predecessor that the source name leaves behind, or NULL. The caller frees `left`, also on
 * failure.
 */
bool move_cell(const Place *from, const Place *to, const Predecessor *predecessor,
               Predecessor **left);

/* The same as move_cell within the row of an edit, which may go on with other changes. */
bool move_cell_in_row(RowEdit *edit, Bytes from, Bytes to);

/* The same as part of the rename of the cell's family, whose new name has no cells yet. */
bool move_cell_with_family(RowEdit *edit, Bytes from, Bytes to);

/* An empty row at the new key is replaced. */
bool move_row(const Place *from, const Place *to);
