/* The one hash of the local engine. Stored checksums depend on it. */
#pragma once

#include "store/engine/lmdb/long_hash.h"

/*
 * Inlining is faster on short rows. It is off for the analyser, which would report xxHash's code.
 */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

enum {
    /* Up to this size XXH3 uses no vectors. */
    LONGEST_SHORT_HASH = 240
};

static inline uint64_t hash_bytes(Bytes bytes, uint64_t seed) {
    if (bytes.size > LONGEST_SHORT_HASH) {
        return long_hash(bytes, seed);
    }
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

/* A key is hashed once for its lookups in both in-memory tables. */
typedef struct {
    Bytes bytes;
    uint64_t hash;
} HashedKey;

static inline HashedKey hash_key(Bytes key) {
    return (HashedKey){key, XXH3_64bits(key.data, key.size)};
}
