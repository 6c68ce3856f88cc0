/* Checks of the pages on the way to a key, in the tree as it was last committed. */
#pragma once

#include "store/engine/lmdb/tree_private.h"

/*
 * Whether a damaged count hides entries that follow `key`, the last one seen in its leaf. Needs a
 * guard.
 */
bool paths_hide_entries_after(TreeTxn *txn, uint8_t space, Bytes key);

/*
 * Sets `start` to the first key of the leaf after the key's leaf, if undamaged branches lead there.
 */
void paths_find_next_leaf(TreeTxn *txn, uint8_t space, Bytes key, Key *start);

/* Fails if writing a record with this key would make LMDB change a damaged page. */
int paths_check_writable(TreeTxn *txn, Bytes key);

/* Whether the key's pages are undamaged, and so are those that a deletion may merge them with. */
bool paths_allow_merging(TreeTxn *txn, Bytes key);
