#include "store/engine/lmdb/memtable.h"

#include "store/base/arena.h"

#include <stdatomic.h>

enum {
    LARGEST_IN_ONE_PAGE = 4000,
    MAX_HEIGHT = 12,
    FIRST_BUCKET_COUNT = 1 << 16,
    MOST_KEYS_PER_BUCKET = 2,
};

typedef _Atomic(MemNode *) Link; /* read with follow(), and written with point() */

/* The key's bytes follow the last link. */
struct MemNode {
    _Atomic(const MemVersion *) newest;
    MemNode *same_bucket;
    Link previous;
    uint32_t hash_tag;
    uint16_t key_size;
    uint16_t height;
    Link next[];
};

struct Memtable {
    atomic_uint references;
    Arena arena;
    uint64_t key_count;
    uint64_t large_bytes;
    uint64_t random;
    Link heads[SPACE_COUNT][MAX_HEIGHT];
    Link *buckets;
    size_t bucket_count; /* a power of two */
};

static MemNode *follow(const Link *link) {
    return atomic_load_explicit(link, memory_order_acquire);
}

static void point(Link *link, MemNode *node) {
    atomic_store_explicit(link, node, memory_order_release);
}

Memtable *memtable_new(void) {
    Memtable *table = g_new0(Memtable, 1);
    table->references = 1;
    table->bucket_count = FIRST_BUCKET_COUNT;
    table->buckets = g_new0(Link, table->bucket_count);
    return table;
}

Memtable *memtable_ref(Memtable *table) {
    if (table != NULL) {
        table->references++;
    }
    return table;
}

void memtable_unref(Memtable *table) {
    if (table == NULL) {
        return;
    }
    unsigned left = --table->references;
    if (left == 0) {
        arena_free(&table->arena);
        g_free(table->buckets);
        g_free(table);
    }
}

Bytes memtable_key(const MemNode *node) {
    return bytes_of(&node->next[node->height], node->key_size);
}

static uint32_t tag_of(HashedKey key) {
    return (uint32_t)(key.hash >> 32);
}

static Link *bucket_of(const Memtable *table, HashedKey key) {
    return &table->buckets[key.hash & (table->bucket_count - 1)];
}

static MemNode *find_node(const Memtable *table, HashedKey key) {
    MemNode *node = follow(bucket_of(table, key));
    while (node != NULL &&
           (node->hash_tag != tag_of(key) || !bytes_equal(memtable_key(node), key.bytes))) {
        node = node->same_bucket;
    }
    return node;
}

/* A place between two nodes, either of which may be NULL. */
typedef struct {
    MemNode *before[MAX_HEIGHT];
    MemNode *after;
} Gap;

/* The gap just below `key`; an empty key stands for the end of the space. */
static void find_gap(const Memtable *table, uint8_t space, Bytes key, Gap *gap) {
    MemNode *before = NULL;
    MemNode *after = NULL;
    for (int level = MAX_HEIGHT - 1; level >= 0; level--) {
        const MemNode *known_above = after;
        after = follow(before == NULL ? &table->heads[space][level] : &before->next[level]);
        while (after != NULL && after != known_above &&
               (key.size == 0 || bytes_compare(memtable_key(after), key) < 0)) {
            before = after;
            after = follow(&before->next[level]);
        }
        gap->before[level] = before;
    }
    gap->after = after;
}

/* Each level holds a quarter of the nodes of the one below. */
static uint16_t draw_height(Memtable *table) {
    table->random = table->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    int height = 1 + __builtin_clzll(table->random | 1) / 2;
    return (uint16_t)MIN(height, MAX_HEIGHT);
}

static MemNode *add_node(Memtable *table, HashedKey key) {
    uint8_t space = key.bytes.data[0];
    Gap gap;
    find_gap(table, space, key.bytes, &gap);

    uint16_t height = draw_height(table);
    Link *bucket = bucket_of(table, key);
    MemNode *node =
        arena_take(&table->arena, sizeof *node + height * sizeof(Link) + key.bytes.size);
    atomic_init(&node->newest, NULL);
    atomic_init(&node->previous, gap.before[0]);
    node->same_bucket = follow(bucket);
    node->hash_tag = tag_of(key);
    node->key_size = (uint16_t)key.bytes.size;
    node->height = height;
    bytes_copy(&node->next[height], key.bytes);

    for (int level = 0; level < height; level++) {
        MemNode *before = gap.before[level];
        Link *link = before == NULL ? &table->heads[space][level] : &before->next[level];
        point(&node->next[level], follow(link));
        point(link, node);
    }
    if (gap.after != NULL) {
        point(&gap.after->previous, node);
    }
    point(bucket, node);
    table->key_count++;
    return node;
}

MemNode *memtable_write(Memtable *table, Bytes key, const Bytes *value, uint64_t commit) {
    HashedKey hashed = hash_key(key);
    MemNode *node = find_node(table, hashed);
    if (node == NULL) {
        node = add_node(table, hashed);
    }
    Bytes content = value == NULL ? BYTES_EMPTY : *value;
    assert(content.size <= UINT32_MAX);
    table->large_bytes += content.size > LARGEST_IN_ONE_PAGE ? content.size : 0;
    MemVersion *version = arena_take(&table->arena, sizeof *version + content.size);
    version->older = node->newest;
    version->commit = commit;
    version->size = (uint32_t)content.size;
    version->is_deletion = value == NULL;
    bytes_copy(version->data, content);
    atomic_store_explicit(&node->newest, version, memory_order_release);
    return node;
}

void memtable_grow_index(Memtable *table) {
    if (table->key_count <= MOST_KEYS_PER_BUCKET * table->bucket_count) {
        return;
    }
    g_free(table->buckets);
    table->bucket_count *= 4;
    table->buckets = g_new0(Link, table->bucket_count);
    for (int space = 0; space < SPACE_COUNT; space++) {
        MemNode *node = follow(&table->heads[space][0]);
        for (; node != NULL; node = follow(&node->next[0])) {
            Link *bucket = bucket_of(table, hash_key(memtable_key(node)));
            node->same_bucket = follow(bucket);
            point(bucket, node);
        }
    }
}

void memtable_undo_write(MemNode *node) {
    const MemVersion *undone = node->newest;
    node->newest = undone->older;
}

MemtableSize memtable_size(const Memtable *table) {
    return (MemtableSize){table->arena.used, table->key_count, table->large_bytes};
}

const MemVersion *memtable_version(const MemNode *node, uint64_t commit) {
    const MemVersion *version = atomic_load_explicit(&node->newest, memory_order_acquire);
    while (version != NULL && version->commit > commit) {
        version = version->older;
    }
    return version;
}

const MemVersion *memtable_get(const Memtable *table, HashedKey key, uint64_t commit) {
    const MemNode *node = table == NULL ? NULL : find_node(table, key);
    return node == NULL ? NULL : memtable_version(node, commit);
}

const MemNode *memtable_seek(const Memtable *table, const KeyRange *range) {
    if (table == NULL) {
        return NULL;
    }
    Gap gap;
    find_gap(table, range->low.data[0], key_bytes(range->reverse ? &range->high : &range->low),
             &gap);
    return range->reverse ? gap.before[0] : gap.after;
}

const MemNode *memtable_first(const Memtable *table, uint8_t space) {
    return table == NULL || space >= SPACE_COUNT ? NULL : follow(&table->heads[space][0]);
}

const MemNode *memtable_step(const MemNode *node, bool reverse) {
    return follow(reverse ? &node->previous : &node->next[0]);
}
