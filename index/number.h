/*
 * Decimal numbers of any length, compared exactly. A number is digits with an optional sign,
 * fraction and exponent of up to four digits: 7, -007, +1.50, .5, 5., 6.02e23.
 */
#pragma once

#include "store/base/bytes.h"

/* sign * 0.digits * 10^exponent. It borrows from the text that it was parsed from. */
typedef struct {
    int sign; /* -1, 0 or 1 */
    int64_t exponent;
    Bytes digits; /* no zero at either end; a '.' among them means nothing */
} Number;

bool number_parse(Bytes text, Number *number);

/* The same for a bare literal. One with a leading zero, such as 007, is a code and so is text. */
bool number_parse_literal(Bytes text, Number *number);

/*
 * Text of four to eight bytes as one word, made of its first and its last four. Texts of one size
 * compare as their words do.
 */
static inline uint64_t number_word(Bytes text) {
    uint32_t first = 0;
    uint32_t last = 0;
    memcpy(&first, text.data, sizeof first);
    memcpy(&last, text.data + text.size - sizeof last, sizeof last);
    return (uint64_t)GUINT32_FROM_BE(first) << 32 | GUINT32_FROM_BE(last);
}

static inline bool number_fits_word(Bytes text) {
    return text.size >= sizeof(uint32_t) && text.size <= sizeof(uint64_t);
}

/* Whether the text is digits alone, with no leading zero. Such numbers compare without parsing. */
static inline bool number_is_whole(Bytes text) {
    if (number_fits_word(text)) {
        /* This leaves 0 to 9 of a digit, and only those stay below 16 when 6 is added. */
        const uint64_t ones = UINT64_C(0x0101010101010101);
        uint64_t digits = number_word(text) ^ ones * '0';
        return ((digits | (digits + ones * 6)) & ones * 0xf0) == 0 && text.data[0] != '0';
    }
    bool whole = text.size == 1 || (text.size > 1 && text.data[0] != '0');
    for (size_t i = 0; whole && i < text.size; i++) {
        whole = (unsigned)(text.data[i] - '0') < 10;
    }
    return whole;
}

static inline int number_compare_whole(Bytes left, Bytes right) {
    if (left.size != right.size) {
        return left.size < right.size ? -1 : 1;
    }
    if (number_fits_word(left)) {
        return (number_word(left) > number_word(right)) - (number_word(left) < number_word(right));
    }
    size_t at = 0;
    while (at + 1 < left.size && left.data[at] == right.data[at]) {
        at++;
    }
    return left.data[at] - right.data[at];
}

int number_compare(const Number *left, const Number *right);

enum {
    NUMBER_EXACT_DIGITS = 64,
    NUMBER_MAX_ENCODED_SIZE = 1 + 8 + NUMBER_EXACT_DIGITS / 2 + 1,
    /* The first byte of an encoding is at least NUMBER_FIRST_TAG and below NUMBER_END_TAG. */
    NUMBER_FIRST_TAG = 0x10,
    NUMBER_END_TAG = 0xa0,
};

/*
 * Writes bytes that sort as the numbers do and never start another encoding, and returns their
 * end. Two different numbers share an encoding only if neither is exact.
 */
uint8_t *number_encode(uint8_t *out, const Number *number);

/* Whether it has at most NUMBER_EXACT_DIGITS significant digits. */
bool number_is_exact(const Number *number);

/* The size of the encoding that `bytes` starts with, or 0 if it is cut short. */
size_t number_encoded_size(Bytes bytes);
