/*
 *     0 | bound ... | 0 | 0
 *
 * The bounds ascend, and in turn begin a range and end it. Each is the number of bytes that it
 * shares with the bound before, as a varint, and then the rest as a counted string. An end lies
 * outside its range. An end of one byte stands for the end of that space.
 */
#include "store/engine/lmdb/ranges.h"

enum {
    /* After this many keys that stay, a search finds the next deletion sooner than steps do. */
    LONGEST_WALK = 64
};

typedef struct {
    GString *out;
    Key last_bound;
    const MemNode *deletion; /* the next one, or NULL */
} Encoder;

static size_t shared_size(Bytes left, Bytes right) {
    size_t size = 0;
    while (size < MIN(left.size, right.size) && left.data[size] == right.data[size]) {
        size++;
    }
    return size;
}

static void add_bound(Encoder *encoder, Bytes bound) {
    size_t shared = shared_size(key_bytes(&encoder->last_bound), bound);
    buffer_add_varint(encoder->out, shared);
    buffer_add_string(encoder->out, bytes_skip(bound, shared));
    key_set(&encoder->last_bound, bound);
}

/* The shortest start of `key` that sorts after `previous`, which is empty if it is not known. */
static Bytes bound_between(Bytes previous, Bytes key) {
    return previous.size == 0 ? key : bytes_first(key, shared_size(previous, key) + 1);
}

static const MemNode *first_deletion(const MemNode *node) {
    while (node != NULL && !memtable_version(node, UINT64_MAX)->is_deletion) {
        node = memtable_step(node, false);
    }
    return node;
}

/* Passes the deletions up to `key`, and returns whether it is among them. */
static bool pass_deletions(Encoder *encoder, Bytes key) {
    while (encoder->deletion != NULL) {
        int order = bytes_compare(memtable_key(encoder->deletion), key);
        if (order > 0) {
            return false;
        }
        encoder->deletion = first_deletion(memtable_step(encoder->deletion, false));
        if (order == 0) {
            return true;
        }
    }
    return false;
}

/* Walks the tree from the next deletion, for as long as deletions are near. */
static void encode_stretch(Encoder *encoder, TreeTxn *tree, Error *error) {
    KeyRange rest = {0};
    key_set(&rest.low, memtable_key(encoder->deletion));
    TreeCursor *cursor = tree_cursor_open(tree, &rest, error);
    Key previous = {0};
    bool is_in_range = false;
    size_t kept = 0;
    while (kept < LONGEST_WALK && !error_is_set(error)) {
        Bytes key;
        Bytes value;
        if (!tree_cursor_step(cursor, &key, &value, error)) {
            encoder->deletion = NULL;
            break;
        }
        bool is_deleted = pass_deletions(encoder, key);
        if (is_deleted != is_in_range) {
            add_bound(encoder, bound_between(key_bytes(&previous), key));
        }
        is_in_range = is_deleted;
        kept = is_deleted ? 0 : kept + 1;
        key_set(&previous, key);
    }
    if (is_in_range) {
        add_bound(encoder, bytes_first(key_bytes(&rest.low), 1));
    }
    tree_cursor_close(cursor);
}

bool ranges_encode(const Memtable *table, TreeTxn *tree, GString *out, Error *error) {
    Encoder encoder = {.out = out};
    buffer_add_varint(out, 0);
    for (int space = 0; space < SPACE_COUNT; space++) {
        encoder.deletion = first_deletion(memtable_first(table, (uint8_t)space));
        while (encoder.deletion != NULL && !error_is_set(error)) {
            encode_stretch(&encoder, tree, error);
        }
    }
    add_bound(&encoder, BYTES_EMPTY);
    return !error_is_set(error);
}

/* No key is empty, so no other body starts with a zero. */
bool ranges_lead(Bytes body) {
    return body.size > 0 && body.data[0] == 0;
}

/* Turns `bound` into the one that follows it. */
static void decode_bound(Decoder *decoder, Key *bound) {
    uint64_t shared = decode_varint(decoder);
    Bytes rest = decode_string(decoder);
    if (shared > bound->size || rest.size > KEY_MAX_SIZE - shared) {
        decoder->overrun = true;
        return;
    }
    bound->size = (size_t)shared;
    key_add(bound, rest);
}

/* Returns false after the last range, and at a malformed one, which sets the decoder's overrun. */
static bool decode_range(Decoder *decoder, Key *bound, KeyRange *range) {
    decode_bound(decoder, bound);
    if (decoder->overrun || bound->size == 0) {
        return false;
    }
    key_set(&range->low, key_bytes(bound));
    decode_bound(decoder, bound);
    uint8_t space = range->low.data[0];
    decoder->overrun |= space >= SPACE_COUNT || bound->size == 0 || bound->data[0] != space;
    key_set(&range->high, bound->size > 1 ? key_bytes(bound) : BYTES_EMPTY);
    return !decoder->overrun;
}

bool ranges_skip(Decoder *decoder) {
    Key bound = {0};
    KeyRange range = {0};
    decode_byte(decoder);
    bool has_more = true;
    while (has_more) {
        has_more = decode_range(decoder, &bound, &range);
    }
    return !decoder->overrun;
}

static void delete_range(const KeyRange *range, TreeTxn *tree, Memtable *table, uint64_t commit,
                         Error *error) {
    TreeCursor *cursor = tree_cursor_open(tree, range, error);
    Bytes key;
    Bytes value;
    while (!error_is_set(error) && tree_cursor_step(cursor, &key, &value, error)) {
        if (!range_contains(range, key)) {
            break;
        }
        memtable_write(table, key, NULL, commit);
        memtable_grow_index(table);
    }
    tree_cursor_close(cursor);
}

bool ranges_apply(Decoder *decoder, TreeTxn *tree, Memtable *table, uint64_t commit, Error *error) {
    Key bound = {0};
    KeyRange range = {0};
    decode_byte(decoder);
    while (!error_is_set(error) && decode_range(decoder, &bound, &range)) {
        delete_range(&range, tree, table, commit, error);
    }
    return !error_is_set(error);
}
