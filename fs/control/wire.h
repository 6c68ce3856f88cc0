/*
 * The parts that messages are made of. One function describes a message for both directions: each
 * call below writes its field when encoding, and sets it when decoding. So the two cannot differ.
 *
 * Decoding trusts nothing. After bad input every further field comes out empty or zero.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/codec.h"

typedef struct {
    GString *out; /* NULL when decoding */
    Decoder in;   /* `overrun` also stands for a field that is not valid */
    Arena *arena; /* for the arrays and strings that decoding makes */
} Wire;

static inline bool wire_is_decoding(const Wire *wire) {
    return wire->out == NULL;
}

/* Marks the input as bad unless `holds`. */
static inline void wire_require(Wire *wire, bool holds) {
    wire->in.overrun |= !holds;
}

/* For an integer, enum or bool from 0 to `most`. */
#define WIRE_NUMBER(wire, field, most)                                                             \
    ((field) = (__typeof__(field))wire_number(wire, (uint64_t)(field), (uint64_t)(most)))

/* The functions below are inline because a scan calls several of them for each cell. */
static inline uint64_t wire_number(Wire *wire, uint64_t number, uint64_t most) {
    if (wire_is_decoding(wire)) {
        number = decode_varint(&wire->in);
        wire_require(wire, number <= most);
        return wire->in.overrun ? 0 : number;
    }
    if (number < 0x80) {
        *buffer_extend(wire->out, 1) = (uint8_t)number;
    } else {
        buffer_add_varint(wire->out, number);
    }
    return number;
}

static inline void wire_bool(Wire *wire, bool *value) {
    WIRE_NUMBER(wire, *value, true);
}

static inline void wire_signed(Wire *wire, int64_t *number) {
    WIRE_NUMBER(wire, *number, UINT64_MAX);
}

/* Decoded bytes are borrowed from the input. The size is sent plus one, so that 0 can be NULL. */
static inline void wire_bytes(Wire *wire, Bytes *bytes) {
    uint64_t tag = wire_number(wire, bytes->data != NULL ? bytes->size + 1 : 0, UINT64_MAX);
    if (wire_is_decoding(wire)) {
        *bytes = tag > 0 ? decode_bytes(&wire->in, tag - 1) : BYTES_EMPTY;
    } else if (bytes->data != NULL) {
        buffer_add(wire->out, *bytes);
    }
}

/* Bytes that end the message, and so need no size. */
static inline void wire_rest(Wire *wire, Bytes *bytes) {
    if (wire_is_decoding(wire)) {
        *bytes = decode_rest(&wire->in);
    } else {
        buffer_add(wire->out, *bytes);
    }
}

/* The string, and the list that ends with NULL, may themselves be NULL. */
void wire_string(Wire *wire, const char **string);
void wire_strings(Wire *wire, const char *const **strings);

/*
 * Encodes or decodes the count, and returns the array, which is new and zeroed when decoding. The
 * caller then encodes or decodes each item.
 */
void *wire_array(Wire *wire, void *items, size_t *count, size_t item_size);
