/*
 * Commits that LMDB does not have yet: a skip list for each space and a hash table over the same
 * nodes. One thread writes at a time, and any number read without a lock.
 */
#pragma once

#include "store/engine/engine.h"
#include "store/engine/lmdb/hash.h"

typedef struct Memtable Memtable;
typedef struct MemNode MemNode;

typedef struct MemVersion MemVersion;
struct MemVersion {
    const MemVersion *older;
    uint64_t commit;
    uint32_t size;
    bool is_deletion;
    uint8_t data[];
};

typedef struct {
    uint64_t bytes;
    uint64_t keys;
    uint64_t large_bytes; /* of values that need several pages in a row */
} MemtableSize;

Memtable *memtable_new(void);
Memtable *memtable_ref(Memtable *table);
void memtable_unref(Memtable *table);

/* For the writer. A NULL value deletes. Only readers of `commit` or a later one see it. */
MemNode *memtable_write(Memtable *table, Bytes key, const Bytes *value, uint64_t commit);
void memtable_undo_write(MemNode *node);
/* Keeps lookups quick in a table of any size. Only for a table that nobody else reads yet. */
void memtable_grow_index(Memtable *table);
MemtableSize memtable_size(const Memtable *table);

/* Each of these may return NULL, and treats a NULL table as empty. */
const MemVersion *memtable_get(const Memtable *table, HashedKey key, uint64_t commit);

/* The first node in the range's direction, which may lie past its far end. */
const MemNode *memtable_seek(const Memtable *table, const KeyRange *range);
const MemNode *memtable_first(const Memtable *table, uint8_t space);
const MemNode *memtable_step(const MemNode *node, bool reverse);

Bytes memtable_key(const MemNode *node);

/* The newest version that is no later than `commit`, or NULL. */
const MemVersion *memtable_version(const MemNode *node, uint64_t commit);
