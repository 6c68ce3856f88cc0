/*
 * A block is a sorted run of entries that share one LMDB record. The record's key is the last key
 * of the run, so it also holds the prefix that all the keys share.
 *
 *     block    key check | entries | count + 1 offsets | count | prefix size (1 byte) | 0xFF
 *     entry    suffix size (1 byte) | the key's suffix | value
 *
 * The offsets and the count take two bytes each, in the machine's order like LMDB's own numbers.
 * Entry N lies between offsets N and N + 1. The key check is the low 32 bits of the last key's
 * hash.
 */
#pragma once

#include "store/base/key.h"

enum {
    /* With its checksum, the largest block fills an overflow page of 4 KiB. */
    BLOCK_MAX_SIZE = 4076,
    /* All of a block but its entries and their offsets. */
    BLOCK_FRAME_SIZE = 10,
    BLOCK_MAX_KEY_SIZE = UINT8_MAX,
    /* The bytes that an entry takes beside its suffix and value. */
    BLOCK_ENTRY_OVERHEAD = 3,
    DRAFT_MAX_SIZE = 4 * BLOCK_MAX_SIZE,
    /* Offsets are changed in groups of this many, which the compiler turns into vectors. */
    OFFSETS_AT_ONCE = 8,
};

typedef uint16_t __attribute__((aligned(1), may_alias)) BlockOffset;

/* A view of entries that someone else owns: those of a block, a part of one, or a single record. */
typedef struct {
    Bytes prefix;
    size_t count;
    /* NULL for a single record. Its prefix is its whole key, and `data` is its value. */
    const BlockOffset *offsets;
    Bytes data;
} Block;

typedef struct {
    Bytes suffix;
    Bytes value;
} BlockEntry;

static inline BlockEntry block_entry(const Block *block, size_t index) {
    if (block->offsets == NULL) {
        return (BlockEntry){BYTES_EMPTY, block->data};
    }
    const uint8_t *start = block->data.data + block->offsets[index];
    const uint8_t *value = start + 1 + start[0];
    const uint8_t *end = block->data.data + block->offsets[index + 1];
    return (BlockEntry){bytes_of(start + 1, start[0]), bytes_of(value, (size_t)(end - value))};
}

static inline Block block_of_single(Bytes key, Bytes value) {
    return (Block){key, 1, NULL, value};
}

/* Reads a record that has passed its checksum. Returns false if it is no block after all. */
bool block_parse(Bytes last_key, Bytes stored, Block *block);

/* Whether a record that has failed its checksum is a block whose last key, at least, is sound. */
bool block_confirms_key(Bytes last_key, Bytes stored);

/* Whether such a record shows any sign of having been a block. */
bool block_is_likely(Bytes last_key, Bytes stored);

/* Whether an entry is small enough to share a block. */
bool block_can_hold(Bytes key, Bytes value);

/* The entries from `first` up to but not including `end`. */
Block block_slice(const Block *block, size_t first, size_t end);

/* Sets `key` to the whole key of an entry, and returns its bytes. */
Bytes block_key(const Block *block, size_t index, Key *key);

typedef struct {
    size_t index; /* of the first entry that is not below the key, or the count */
    bool is_found;
} BlockPlace;

BlockPlace block_find(const Block *block, Bytes key);

/* Like block_find, and faster if the key belongs at or just before the entry `guess`. */
BlockPlace block_find_near(const Block *block, Bytes key, size_t guess);

/* The size of a block of these entries, with a prefix of this size. */
size_t block_size_with(const Block *block, size_t prefix_size);

/* The size of a block of these entries, with the longest prefix that they share. */
size_t block_size(const Block *block);

/* A block in memory that can be changed. It may grow well past the size of a stored one. */
typedef struct {
    Block block;
    uint8_t prefix[BLOCK_MAX_KEY_SIZE];
    uint16_t offsets[DRAFT_MAX_SIZE / BLOCK_ENTRY_OVERHEAD + OFFSETS_AT_ONCE];
    uint8_t bytes[DRAFT_MAX_SIZE];
} BlockDraft;

/* Empties the draft. Every key that it gets must start with `prefix`. */
void block_draft_start(BlockDraft *draft, Bytes prefix);

/* Adds entries that lie elsewhere, and sort after those that the draft has. */
void block_draft_add(BlockDraft *draft, const Block *block);

/* Fills the draft with entries that lie elsewhere, under the longest prefix that they share. */
void block_draft_set(BlockDraft *draft, const Block *block);

/* Puts an entry at the place that block_find gave for its key. A NULL value deletes. */
void block_draft_write(BlockDraft *draft, BlockPlace place, Bytes key, const Bytes *value);

/* Returns the block as it is stored. The bytes are the draft's. */
Bytes block_draft_encode(BlockDraft *draft, Bytes last_key);

size_t bytes_shared_size(Bytes left, Bytes right);
