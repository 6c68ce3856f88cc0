/* Memory that is taken piece by piece and given back all at once. */
#pragma once

#include "store/base/bytes.h"

typedef struct ArenaBlock ArenaBlock;

/* Starts as {0}. */
typedef struct {
    ArenaBlock *blocks;
    uint8_t *next;
    size_t left;
    size_t used;
} Arena;

/* For arena_take: starts a block with room for `size` bytes. */
void arena_grow(Arena *arena, size_t size);

/* Uninitialised memory, aligned for pointers and 64-bit integers. */
static inline void *arena_take(Arena *arena, size_t size) {
    const size_t alignment = sizeof(uint64_t);
    size = (size + alignment - 1) & ~(alignment - 1);
    if (G_UNLIKELY(size > arena->left || arena->next == NULL)) {
        arena_grow(arena, size);
    }
    void *taken = arena->next;
    arena->next += size;
    arena->left -= size;
    arena->used += size;
    return taken;
}

static inline Bytes arena_copy(Arena *arena, Bytes bytes) {
    void *copy = arena_take(arena, bytes.size);
    bytes_copy(copy, bytes);
    return bytes_of(copy, bytes.size);
}

/* Invalidates all that was taken, and keeps one block for reuse. */
void arena_reset(Arena *arena);

void arena_free(Arena *arena);
