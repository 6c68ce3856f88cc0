/* The integers and strings that stored records are made of. */
#pragma once

#include "store/base/bytes.h"

enum {
    VARINT_MAX_SIZE = 10
};

/* Each encoder writes at `out` and returns the end of what it wrote. */

/* Seven bits a byte, low bits first; the top bit says that more follow. */
static inline uint8_t *encode_varint(uint8_t *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7) {
        *out++ = (uint8_t)(number | 0x80);
    }
    *out++ = (uint8_t)number;
    return out;
}

/* A varint with the sign in its lowest bit, so that small differences stay short. */
static inline uint8_t *encode_signed(uint8_t *out, int64_t number) {
    uint64_t doubled = (uint64_t)number << 1;
    return encode_varint(out, number < 0 ? ~doubled : doubled);
}

/* Eight bytes, high first, which sort as the numbers do. */
static inline uint8_t *encode_ordered(uint8_t *out, uint64_t number) {
    uint64_t swapped = GUINT64_TO_BE(number);
    return bytes_copy(out, bytes_of(&swapped, sizeof swapped));
}

static inline uint8_t *encode_string(uint8_t *out, Bytes bytes) {
    return bytes_copy(encode_varint(out, bytes.size), bytes);
}

static inline void buffer_add_varint(GString *buffer, uint64_t number) {
    uint8_t encoded[VARINT_MAX_SIZE];
    buffer_add(buffer, bytes_of(encoded, (size_t)(encode_varint(encoded, number) - encoded)));
}

static inline void buffer_add_string(GString *buffer, Bytes bytes) {
    buffer_add_varint(buffer, bytes.size);
    buffer_add(buffer, bytes);
}

/* Adds the decimal digits, several times faster than printf. */
static inline void buffer_add_decimal(GString *buffer, int64_t number) {
    char text[sizeof "-9223372036854775808"];
    size_t start = sizeof text;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        text[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (number < 0) {
        text[--start] = '-';
    }
    buffer_add(buffer, bytes_of(text + start, sizeof text - start));
}

/* Reads stored bytes without trusting them: past the end it yields zeros and sets `overrun`. */
typedef struct {
    const uint8_t *next;
    size_t left;
    bool overrun;
} Decoder;

static inline Decoder decoder_of(Bytes bytes) {
    return (Decoder){bytes.data, bytes.size, false};
}

static inline Bytes decode_bytes(Decoder *decoder, uint64_t size) {
    if (size > decoder->left) {
        decoder->overrun = true;
        decoder->left = 0;
        return BYTES_EMPTY;
    }
    Bytes bytes = bytes_of(decoder->next, (size_t)size);
    /* Empty bytes may be a null pointer, to which C does not even let one add 0. */
    decoder->next = size > 0 ? decoder->next + size : decoder->next;
    decoder->left -= (size_t)size;
    return bytes;
}

static inline Bytes decode_rest(Decoder *decoder) {
    return decode_bytes(decoder, decoder->left);
}

static inline uint8_t decode_byte(Decoder *decoder) {
    if (decoder->left == 0) {
        decoder->overrun = true;
        return 0;
    }
    decoder->left--;
    return *decoder->next++;
}

static inline uint64_t decode_varint(Decoder *decoder) {
    if (G_LIKELY(decoder->left > 0 && *decoder->next < 0x80)) {
        return decode_byte(decoder);
    }
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = decode_byte(decoder);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    decoder->overrun = true;
    return 0;
}

/*
 * Like decode_varint, but takes eight bytes at once: faster for long numbers, and too large to use
 * everywhere.
 */
static inline __attribute__((always_inline)) uint64_t decode_long_varint(Decoder *decoder) {
    const uint64_t top_bits = UINT64_C(0x8080808080808080);
    uint64_t word = 0;
    if (G_UNLIKELY(decoder->left <= sizeof word)) {
        return decode_varint(decoder);
    }
    memcpy(&word, decoder->next, sizeof word);
    word = GUINT64_FROM_LE(word);
    uint64_t ends = ~word & top_bits;
    uint64_t ninth = 0;
    size_t size = sizeof word + 1;
    if (ends != 0) {
        size = (size_t)__builtin_ctzll(ends) / 8 + 1;
        word &= ends ^ (ends - 1);
    } else {
        ninth = decoder->next[sizeof word];
        if (G_UNLIKELY(ninth >= 0x80)) {
            return decode_varint(decoder);
        }
    }
    decoder->next += size;
    decoder->left -= size;
    /* Close the gaps within each two bytes, then each four, and then all eight. */
    word = (word & UINT64_C(0x007f007f007f007f)) | (word & UINT64_C(0x7f007f007f007f00)) >> 1;
    word = (word & UINT64_C(0x00003fff00003fff)) | (word & UINT64_C(0x3fff00003fff0000)) >> 2;
    word = (word & UINT64_C(0x000000000fffffff)) | (word & UINT64_C(0x0fffffff00000000)) >> 4;
    return word | ninth << 56;
}

static inline int64_t unfold_sign(uint64_t folded) {
    return (int64_t)((folded & 1) != 0 ? ~(folded >> 1) : folded >> 1);
}

static inline int64_t decode_signed(Decoder *decoder) {
    return unfold_sign(decode_varint(decoder));
}

static inline uint64_t decode_ordered(Decoder *decoder) {
    uint64_t swapped = 0;
    bytes_copy(&swapped, decode_bytes(decoder, sizeof swapped));
    return GUINT64_FROM_BE(swapped);
}

static inline Bytes decode_string(Decoder *decoder) {
    return decode_bytes(decoder, decode_varint(decoder));
}
