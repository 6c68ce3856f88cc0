/* This file must not include hash.h, which would inline the hash for the plainest processor. */
#include "store/engine/lmdb/long_hash.h"

/* Where xxHash has this header, it picks the widest vectors that the processor has. */
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

uint64_t long_hash(Bytes bytes, uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
