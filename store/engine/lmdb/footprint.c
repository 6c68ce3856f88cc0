#include "store/engine/lmdb/footprint.h"

#include "store/engine/lmdb/hash.h"

enum {
    WORD_BITS = 64,
    CHUNK_WORDS = 8,
    CHUNK_IDS = CHUNK_WORDS * WORD_BITS,
};

/* One bit for each of a run of ids. */
typedef struct {
    KeyGroup first;
    uint64_t words[CHUNK_WORDS];
} Chunk;

struct Footprint {
    GHashTable *chunks;
};

/*
 * The records of a table, a row, an index or a value follow its id. In the queues, a byte that
 * names the queue comes first. Each key of the catalog is a group of its own.
 */
KeyGroup group_of_key(Bytes key) {
    Decoder decoder = decoder_of(key);
    uint8_t space = decode_byte(&decoder);
    if (space == SPACE_CATALOG) {
        return (KeyGroup){.space = space, .id = hash_bytes(key, 0)};
    }
    uint8_t queue = space == SPACE_QUEUES ? decode_byte(&decoder) : 0;
    return (KeyGroup){.space = space, .queue = queue, .id = decode_ordered(&decoder)};
}

KeyGroup group_of_table(uint64_t table) {
    return (KeyGroup){.space = SPACE_ROWS, .id = table};
}

static guint hash_chunk(const void *chunk) {
    const KeyGroup *first = chunk;
    return (guint)(first->id / CHUNK_IDS * SPACE_COUNT + first->space);
}

static gboolean chunks_equal(const void *left, const void *right) {
    return groups_equal(*(const KeyGroup *)left, *(const KeyGroup *)right);
}

Footprint *footprint_new(void) {
    Footprint *footprint = g_new(Footprint, 1);
    footprint->chunks = g_hash_table_new_full(hash_chunk, chunks_equal, g_free, NULL);
    return footprint;
}

void footprint_free(Footprint *footprint) {
    g_hash_table_unref(footprint->chunks);
    g_free(footprint);
}

static KeyGroup first_of_chunk(KeyGroup group) {
    group.id -= group.id % CHUNK_IDS;
    return group;
}

static size_t word_of(KeyGroup group) {
    return group.id % CHUNK_IDS / WORD_BITS;
}

static uint64_t bit_of(KeyGroup group) {
    return UINT64_C(1) << group.id % WORD_BITS;
}

void footprint_add(Footprint *footprint, KeyGroup group) {
    KeyGroup first = first_of_chunk(group);
    Chunk *chunk = g_hash_table_lookup(footprint->chunks, &first);
    if (chunk == NULL) {
        chunk = g_new0(Chunk, 1);
        chunk->first = first;
        g_hash_table_add(footprint->chunks, chunk);
    }
    chunk->words[word_of(group)] |= bit_of(group);
}

bool footprint_has(const Footprint *footprint, KeyGroup group) {
    KeyGroup first = first_of_chunk(group);
    const Chunk *chunk = g_hash_table_lookup(footprint->chunks, &first);
    return chunk != NULL && (chunk->words[word_of(group)] & bit_of(group)) != 0;
}
