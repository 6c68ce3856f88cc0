/*
 * The bytes of one version. A small value is stored in the version's record, a large one in a blob.
 */
#pragma once

#include "store/table.h"

enum {
    VALUE_INLINE_SIZE = 1024,
    VALUE_MAX_SIZE = 1 << 30,
    VALUE_MAX_ENCODED_SIZE = VARINT_MAX_SIZE + VALUE_INLINE_SIZE,
};

typedef struct {
    uint64_t size;
    /* The value is the first `size` bytes of this blob. If `blob` is 0, the bytes are in `data`. */
    uint64_t blob;
    const uint8_t *data; /* borrowed */
} Value;

static inline Value value_inline(Bytes bytes) {
    return (Value){.size = bytes.size, .data = bytes.data};
}

/* Refuses a size past the limit, with EFBIG. */
bool value_check_size(uint64_t size, Error *error);

/* A small value borrows `bytes`. A large value is written to a new blob. */
Value value_make(Table *table, Bytes bytes);

/*
 * Returns `base` followed by `more`, extending the blob of `base` if it can. A small result is kept
 * in `arena`, or borrows `more`.
 */
Value value_append(Table *table, const Value *base, Bytes more, Arena *arena);

/* Copies part of the value to `out`. The range must lie within the value. */
bool value_read(Txn *txn, const Value *value, uint64_t offset, size_t size, uint8_t *out);

/* Returns all the bytes. A small value is borrowed, and a blob is read into `space`. */
Bytes value_load(Txn *txn, const Value *value, GString *space);

/* Whether two values have the same bytes. */
bool value_equal(Txn *txn, const Value *left, const Value *right);

bool value_starts_with(Txn *txn, const Value *whole, const Value *start);

/* Each stored version holds one reference to its blob. */
void value_retain(Txn *txn, const Value *value);
void value_release(Txn *txn, const Value *value);

static inline void value_copy_to(Arena *arena, Value *value) {
    if (value->blob == 0) {
        value->data = arena_copy(arena, bytes_of(value->data, (size_t)value->size)).data;
    }
}

/* A varint of twice the size, plus one for a blob; then the blob's id, or the bytes. */
static inline uint8_t *encode_value(uint8_t *out, const Value *value) {
    out = encode_varint(out, value->size << 1 | (value->blob != 0));
    return value->blob != 0 ? encode_varint(out, value->blob)
                            : bytes_copy(out, bytes_of(value->data, (size_t)value->size));
}

static inline Value decode_value(Decoder *decoder) {
    uint64_t tagged = decode_varint(decoder);
    Value value = {.size = tagged >> 1};
    if ((tagged & 1) != 0) {
        value.blob = decode_varint(decoder);
        decoder->overrun |= value.blob == 0 || value.size > VALUE_MAX_SIZE;
    } else {
        value.data = decode_bytes(decoder, value.size).data;
        decoder->overrun |= value.size > VALUE_INLINE_SIZE;
    }
    return value;
}
