/*
 * Turns a finished edit into records: the head, segments and places in the expiry queue. Private to
 * store.
 */
#pragma once

#include "store/row_edit.h"

void row_write(RowEdit *edit);

/* Where the head of a wide row is. `key` is borrowed. */
bool row_locate(Txn *txn, uint64_t row, uint64_t *table, Bytes *key);
