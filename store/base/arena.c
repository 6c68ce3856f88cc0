#include "store/base/arena.h"

enum {
    /* Most arenas need no more, and the C library keeps blocks this small ready for each thread. */
    FIRST_BLOCK = 1000,
    SMALLEST_BLOCK = 8 << 10,
    LARGEST_BLOCK = 1 << 20,
};

struct ArenaBlock {
    ArenaBlock *older;
    uint64_t size;
    uint8_t space[];
};

static void use_block(Arena *arena, ArenaBlock *block) {
    arena->blocks = block;
    arena->next = block->space;
    arena->left = (size_t)block->size;
}

void arena_grow(Arena *arena, size_t size) {
    size_t usual =
        arena->blocks == NULL ? FIRST_BLOCK : CLAMP(arena->used, SMALLEST_BLOCK, LARGEST_BLOCK);
    size_t block_size = MAX(size, usual);
    ArenaBlock *block = g_malloc(sizeof *block + block_size);
    block->older = arena->blocks;
    block->size = block_size;
    use_block(arena, block);
}

static void free_blocks(ArenaBlock *block) {
    while (block != NULL) {
        ArenaBlock *older = block->older;
        g_free(block);
        block = older;
    }
}

void arena_reset(Arena *arena) {
    ArenaBlock *kept = arena->blocks;
    if (kept == NULL || kept->size > LARGEST_BLOCK) {
        arena_free(arena);
        return;
    }
    free_blocks(kept->older);
    kept->older = NULL;
    use_block(arena, kept);
    arena->used = 0;
}

void arena_free(Arena *arena) {
    free_blocks(arena->blocks);
    *arena = (Arena){0};
}
