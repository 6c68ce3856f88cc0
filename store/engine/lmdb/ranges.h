/*
 * The deletions of a large commit, as ranges of the tree's keys. A range takes a few bytes however
 * long its keys are, and it can be applied again to a tree that has lost some of them already.
 */
#pragma once

#include "store/engine/lmdb/memtable.h"
#include "store/engine/lmdb/tree.h"

/* Adds the ranges that hold just those keys of `tree` that `table` deletes. */
bool ranges_encode(const Memtable *table, TreeTxn *tree, GString *out, Error *error);

/* Whether a log record's body starts with ranges. */
bool ranges_lead(Bytes body);

/* Passes over the ranges, and returns whether they are well formed. */
bool ranges_skip(Decoder *decoder);

/* Deletes in `table` what `tree` holds in the ranges. Nobody else may be reading the table. */
bool ranges_apply(Decoder *decoder, TreeTxn *tree, Memtable *table, uint64_t commit, Error *error);
