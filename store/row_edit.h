/*
 * The one way that rows change. An edit gathers changes to one row; finishing it shows them to the
 * store's observer, which keeps the indexes, and then writes them. cell_edit.h has the changes
 * that users make.
 *
 *   g_auto(RowEdit) edit = {0};
 *   row_edit_begin(&edit, table, key);
 *   cell_put(&edit, &column, &put);
 *   row_edit_finish(&edit);
 *
 * One RowEdit can serve many rows in turn, which saves allocations. Many cells go in fastest in
 * the order of their columns.
 */
#pragma once

#include "store/row.h"

typedef struct {
    Cell cell;
    bool removed;
    /* The stored cell that this change replaces, if the edit has looked it up. Otherwise NULL. */
    const Cell *stored;
} CellChange;

struct RowEdit {
    /*
     * The row's cells are as they were before the edit. Its other fields are as they will be after.
     */
    Row row;
    bool existed;
    bool exists;
    /*
     * Sorted by column. Removing the row, moving it here or row_edit_pack changes cells without
     * listing them.
     */
    CellChange **changes;
    size_t change_count;

    /* Private to the store. */
    size_t change_room;
    bool changed;
    bool lost_cell;
    Millis queued;
    /* For the journal. */
    Millis expires_before;
    bool has_expired;
    bool moves_cells;
    size_t first_lost_version;
    /* The stored cell that was found last, or NULL, and in a narrow row where the next starts. */
    const Cell *last_found;
    size_t next_offset;
    CellBase next_base;
    /* Set by row_edit_pack: the space that `row.packed` lies in, and the base after its cells. */
    uint8_t *packing;
    CellBase packing_base;
    Arena arena;
};

static inline Txn *row_edit_txn(const RowEdit *edit) {
    return edit->row.table->txn;
}

/* Returns whether the row exists. The remains of an expired row are removed first. */
bool row_edit_begin(RowEdit *edit, Table *table, Bytes key);

/*
 * Begins with a live row that another snapshot has read, and saves looking it up. The transaction
 * must hold the same row. Its key and cells are borrowed until the edit is finished.
 */
void row_edit_begin_with(RowEdit *edit, Table *table, const Row *row);

/* Begins with a row that the caller knows is not stored, and saves looking it up. */
void row_edit_begin_absent(RowEdit *edit, Table *table, Bytes key);

bool row_edit_finish(RowEdit *edit);
void row_edit_free(RowEdit *edit);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowEdit, row_edit_free)

/*
 * Makes the row if it does not exist. After row_edit_remove, finish the edit and begin a new one
 * before calling this.
 */
bool row_edit_create(RowEdit *edit);

/*
 * Does what cell_put_first does, several times faster: the cell goes straight into `row.packed`.
 * Returns false, having added no cell, for a large value, a family with a TTL or a full head.
 */
bool row_edit_pack(RowEdit *edit, const KnownColumn *column, Bytes value);

/* Removes the row with all its cells. */
void row_edit_remove(RowEdit *edit);

/* Refuses a time that is not in the future, with ERANGE. TIME_NEVER cancels the expiry. */
bool row_edit_set_expiry(RowEdit *edit, Millis expires);
void row_edit_set_mtime(RowEdit *edit, Nanos mtime);

/* The live cell, as the edit has left it so far. */
bool row_edit_get(const RowEdit *edit, Bytes column, Cell *cell);

/* The stored cell, expired or not, as the edit has left it so far. */
bool row_edit_after(const RowEdit *edit, Bytes column, Cell *cell);

/* The listed change to a column, or NULL. */
const CellChange *row_edit_change(const RowEdit *edit, Bytes column);

/*
 * If the edit removed the row's last live cell, this also removes its expired cells. Otherwise the
 * row would count as expired, though it must stay. An observer calls this after tidying cells.
 */
void row_edit_keep_alive(RowEdit *edit);

/* The rest is for the store's own files. */

/* Like row_edit_after, for a cell that is about to change. Its bytes are safe across writes. */
bool row_edit_find(RowEdit *edit, Bytes column, Cell *cell);

/* Stores a copy of the cell as it is, in a row that exists. */
void row_edit_set(RowEdit *edit, const Cell *cell);

/*
 * Adds a change for the caller to fill in. Its column must follow all that have changed so far. The
 * bytes that the cell points to are not copied.
 */
Cell *row_edit_add_last(RowEdit *edit);

/* Takes the cell out, without releasing its value or history. */
void row_edit_unset(RowEdit *edit, const Cell *cell);

/* Copies of up to `most` cells that were stored from `from` on, safe to use across writes. */
GArray *row_edit_stored_cells(RowEdit *edit, Bytes from, size_t most);

/* The key of the head, which the row's other records should be kept near. */
Bytes row_edit_head_key(const RowEdit *edit, Key *key);

bool expiry_check(Txn *txn, Millis expires);
