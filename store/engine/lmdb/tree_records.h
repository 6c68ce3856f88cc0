/* A writer's changes to LMDB's records. The functions return LMDB's results or the tree's own. */
#pragma once

#include "store/engine/lmdb/tree_position.h"

/* Whether the key is above all records of its space, which takes no search. */
bool records_end_before(TreeTxn *txn, Bytes key);

/* Neither the key nor the content may lie in LMDB's pages, which a write moves about. */
int records_put(TreeTxn *txn, Bytes key, Bytes content, RecordKind kind);

/* Leaves a tombstone, unless paths_allow_merging holds for the key. */
int records_delete(TreeTxn *txn, Bytes key);

/* Moves the changed pages from memory to the file, if enough have piled up. */
int records_spill_if_due(TreeTxn *txn);
