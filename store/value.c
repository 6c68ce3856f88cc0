#include "store/value.h"

#include "store/blob.h"

bool value_check_size(uint64_t size, Error *error) {
    return size <= VALUE_MAX_SIZE ||
           error_set(error, EFBIG, "a cell holds at most 1 GiB; split the value");
}

Value value_make(Table *table, Bytes bytes) {
    return value_append(table, &(Value){0}, bytes, NULL);
}

Value value_append(Table *table, const Value *base, Bytes more, Arena *arena) {
    Txn *txn = table->txn;
    Value value = {.size = base->size + more.size, .blob = base->blob};
    if (!value_check_size(value.size, txn->error)) {
        return (Value){0};
    }
    if (base->size == 0 && more.size <= VALUE_INLINE_SIZE) {
        return value_inline(more);
    }
    if (value.size <= VALUE_INLINE_SIZE) {
        uint8_t *joined = arena_take(arena, (size_t)value.size);
        value_read(txn, base, 0, (size_t)base->size, joined);
        bytes_copy(joined + base->size, more);
        return value_inline(bytes_of(joined, (size_t)value.size));
    }
    bool compress = settings_switch_on(&table->schema->settings, SETTING_COMPRESSION);
    /* If the blob is longer than `base`, another version has appended to it, so copy the blob. */
    if (base->blob == 0 || blob_length(txn, base->blob) != base->size) {
        value.blob = txn_new_id(txn, BYTES_EMPTY);
        blob_create(txn, value.blob);
        blob_fill(txn, value.blob, base, 0, base->size, compress);
    }
    blob_write(txn, value.blob, base->size, more, compress);
    return value;
}

bool value_read(Txn *txn, const Value *value, uint64_t offset, size_t size, uint8_t *out) {
    assert(offset + size <= value->size);
    if (value->blob != 0) {
        return blob_read(txn, value->blob, offset, size, out);
    }
    bytes_copy(out, bytes_skip(bytes_of(value->data, (size_t)offset + size), (size_t)offset));
    return true;
}

Bytes value_load(Txn *txn, const Value *value, GString *space) {
    if (value->blob == 0) {
        return bytes_of(value->data, (size_t)value->size);
    }
    g_string_set_size(space, (size_t)value->size);
    return value_read(txn, value, 0, space->len, (uint8_t *)space->str) ? bytes_of_buffer(space)
                                                                        : BYTES_EMPTY;
}

bool value_starts_with(Txn *txn, const Value *whole, const Value *start) {
    if (start->size > whole->size) {
        return false;
    }
    if (start->blob == whole->blob) {
        return start->blob != 0 || bytes_equal(bytes_of(start->data, (size_t)start->size),
                                               bytes_of(whole->data, (size_t)start->size));
    }
    /* Most values that differ do so early, so the pieces start small. */
    const size_t first_piece = VALUE_INLINE_SIZE / 4;
    size_t piece = first_piece;
    bool are_large = start->blob != 0 && whole->blob != 0;
    for (uint64_t offset = 0; offset < start->size;) {
        /* After a change in place, only the new layer needs reading. */
        uint64_t shared_end =
            are_large ? blobs_shared_until(txn, whole->blob, start->blob, offset) : offset;
        if (shared_end > offset) {
            offset = shared_end;
            piece = first_piece;
            continue;
        }
        size_t size = (size_t)MIN(start->size - offset, piece);
        g_autofree uint8_t *pieces = g_malloc(2 * size);
        value_read(txn, start, offset, size, pieces);
        value_read(txn, whole, offset, size, pieces + size);
        if (!txn_ok(txn) || memcmp(pieces, pieces + size, size) != 0) {
            return false;
        }
        offset += size;
        piece = MIN(16 * piece, 1 << 20);
    }
    return txn_ok(txn);
}

bool value_equal(Txn *txn, const Value *left, const Value *right) {
    return left->size == right->size && value_starts_with(txn, left, right);
}

void value_retain(Txn *txn, const Value *value) {
    if (value->blob != 0) {
        blob_retain(txn, value->blob);
    }
}

void value_release(Txn *txn, const Value *value) {
    if (value->blob != 0) {
        blob_release(txn, value->blob);
    }
}
