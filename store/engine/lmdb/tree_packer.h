/*
 * A writer's changes to one space that has blocks. The blocks that it is working in stay open in
 * memory, and go back to LMDB when it moves on.
 *
 * Each open block stands for a range of keys, and no two ranges overlap. What LMDB holds in such a
 * range is out of date, and no record of LMDB has keys both inside and outside it.
 *
 * The functions take NULL for a packer that has nothing open.
 */
#pragma once

#include "store/engine/lmdb/tree_position.h"

typedef struct {
    KeyRange range;
    BlockDraft *draft;
    size_t next_index; /* just after the last write, where the next one is likely */
    size_t streak;     /* how many writes in a row have come in key order */
    Key outdated;      /* the key of the one record that LMDB has in the range, or empty */
} OpenBlock;

Packer *packer_new(TreeTxn *txn, uint8_t space);
void packer_free(Packer *packer);

/* A NULL value deletes. Neither it nor the key may point into the tree. */
int packer_write(Packer *packer, Bytes key, const Bytes *value);

/* Moves all open blocks to LMDB. */
int packer_write_back(Packer *packer);

/* The open block whose range has the key, or NULL. */
const OpenBlock *packer_block_of(Packer *packer, Bytes key);

/* The first open block, in the range's direction, that does not end before the range starts. */
const OpenBlock *packer_first_block(Packer *packer, const KeyRange *range);
