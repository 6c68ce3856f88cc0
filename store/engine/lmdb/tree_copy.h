/* Copies one tree to another, while the first may still be written. */
#pragma once

#include "store/engine/lmdb/tree.h"

/* Adds each later write's key to `changed`, until that is NULL. Start when no writer is open. */
void tree_watch(Tree *tree, ChangedKeys *changed);

/* A copy in key order. Starts as {0}. */
typedef struct {
    uint8_t space;
    KeyRange left;  /* of that space */
    uint64_t seams; /* how often a block was left unfilled, so that the next could go whole */
    uint64_t records;
    uint64_t bytes;
} TreeCopy;

bool tree_copy_is_finished(const TreeCopy *copy);

/* Copies about `budget` more bytes. Damage is EIO. */
void tree_copy_continue(TreeCopy *copy, TreeTxn *source, TreeTxn *target, uint64_t budget,
                        Error *error);

/* Brings one key up to date, if the copy has passed it. Returns how many bytes that wrote. */
size_t tree_copy_again(const TreeCopy *copy, TreeTxn *source, TreeTxn *target, Bytes key,
                       Error *error);

/* Puts or deletes an entry in a finished copy, and keeps its totals right. */
void tree_copy_amend(TreeCopy *copy, TreeTxn *target, Bytes key, const Bytes *value, Error *error);

/* Reads all records, to tell about how large a copy's file would be. */
uint64_t tree_measure_copy(TreeTxn *source, Cancellation *cancellation, Error *error);

uint64_t tree_newest_version(const Tree *tree);

/* The size that the file can grow to, which its share of the address space decides. */
uint64_t tree_capacity(const Tree *tree);

/*
 * Renames the tree's file from `subdirectory` of `home` over that of `old`. Returns whether it did.
 * The tree's versions then follow those of `old`, which must not be written again. If the new name
 * cannot be made durable, the error is set too, and each writer tries that first.
 */
bool tree_succeed(Tree *tree, const Tree *old, const File *home, const char *subdirectory,
                  Error *error);
