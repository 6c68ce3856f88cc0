/* The hooks by which the store's write path feeds the journal. */
#pragma once

#include "store/history.h"
#include "store/row_edit.h"

/* Around each edit of a row. The second stamps the row and its cells, and records the old ones. */
void recorder_begin_edit(RowEdit *edit);
void recorder_finish_edit(RowEdit *edit);

/* Whether what the transaction removes from the table will be in its journal. */
bool recorder_keeps_removals(Table *table);

/* Says that cells vanish without an edit of their rows, and so without a record. */
void recorder_note_unrecorded_loss(Table *table);

/* Says that a cell or a row comes to the table by a rename from `source`. */
void recorder_note_move(Table *table, const Table *source);

void recorder_note_drop(Table *table);

/* Stores the entries, once the body has run. */
void recorder_finish_txn(Txn *txn);

/* Tells the janitor and the listener, and returns the position that a journal now has, or 0. */
Position recorder_announce_commit(Txn *txn);

/* Whether the transaction has records to write, all of them of removals that no snapshot needs. */
bool recorder_could_skip(const Txn *txn);

/* Whether a removal went without its record. */
bool recorder_has_skipped(const Txn *txn);

void recorder_free_all(Txn *txn);
