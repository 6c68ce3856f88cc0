#include "index/number.h"

#include "store/base/codec.h"

enum {
    EXPONENT_MAX_DIGITS = 4
};

static size_t skip_digits(Bytes text, size_t at) {
    while (at < text.size && (unsigned)(text.data[at] - '0') < 10) {
        at++;
    }
    return at;
}

static size_t sign_size(Bytes text) {
    return text.size > 0 && (text.data[0] == '-' || text.data[0] == '+');
}

/* `text` is all that follows the fraction. */
static bool parse_exponent(Bytes text, int64_t *exponent) {
    *exponent = 0;
    if (text.size == 0) {
        return true;
    }
    Bytes signed_digits = bytes_skip(text, 1);
    Bytes digits = bytes_skip(signed_digits, sign_size(signed_digits));
    if ((text.data[0] != 'e' && text.data[0] != 'E') || digits.size == 0 ||
        digits.size > EXPONENT_MAX_DIGITS || skip_digits(digits, 0) < digits.size) {
        return false;
    }
    for (size_t i = 0; i < digits.size; i++) {
        *exponent = *exponent * 10 + (digits.data[i] - '0');
    }
    *exponent *= text.data[1] == '-' ? -1 : 1;
    return true;
}

static bool is_significant(uint8_t byte) {
    return byte != '0' && byte != '.';
}

bool number_parse(Bytes text, Number *number) {
    size_t start = sign_size(text);
    size_t point = skip_digits(text, start);
    bool has_point = point < text.size && text.data[point] == '.';
    size_t end = has_point ? skip_digits(text, point + 1) : point;
    int64_t exponent = 0;
    if (end - start == has_point || !parse_exponent(bytes_skip(text, end), &exponent)) {
        return false;
    }
    while (start < end && !is_significant(text.data[start])) {
        start++;
    }
    while (start < end && !is_significant(text.data[end - 1])) {
        end--;
    }
    if (start == end) {
        *number = (Number){0};
        return true;
    }
    exponent += (int64_t)point - (int64_t)start + (start > point);
    *number =
        (Number){text.data[0] == '-' ? -1 : 1, exponent, bytes_of(text.data + start, end - start)};
    return true;
}

bool number_parse_literal(Bytes text, Number *number) {
    size_t start = sign_size(text);
    bool has_leading_zero = skip_digits(text, start) - start > 1 && text.data[start] == '0';
    return !has_leading_zero && number_parse(text, number);
}

/* `digits` is not empty. */
static unsigned take_digit(Bytes *digits) {
    if (G_UNLIKELY(digits->data[0] == '.')) {
        digits->data++;
        digits->size--;
    }
    unsigned digit = digits->data[0] - (unsigned)'0';
    digits->data++;
    digits->size--;
    return digit;
}

static int compare_digits(Bytes left, Bytes right) {
    while (left.size > 0 && right.size > 0) {
        int order = (int)take_digit(&left) - (int)take_digit(&right);
        if (order != 0) {
            return order;
        }
    }
    return (left.size > 0) - (right.size > 0);
}

int number_compare(const Number *left, const Number *right) {
    if (left->sign != right->sign) {
        return left->sign - right->sign;
    }
    if (left->exponent != right->exponent) {
        return left->exponent < right->exponent ? -left->sign : left->sign;
    }
    return left->sign * compare_digits(left->digits, right->digits);
}

/*
 *   zero      TAG_ZERO
 *   positive  TAG_ZERO + scale | [exponent + 2^63 (8)] | pairs
 *   negative  TAG_ZERO - scale | the rest as for a positive number, with every bit flipped
 *
 * The scale holds a usual exponent; SCALE_TINY and SCALE_HUGE say that it follows. A pair of digits
 * is one byte: twice its value, plus 1 if more follow. All digits past the exact ones count as one
 * pair, 01.
 */
enum {
    TAG_ZERO = 0x58,
    SCALE_TINY = 1,
    SCALE_OF_EXPONENT_ZERO = 24,
    SCALE_HUGE = 0x47,
};

G_STATIC_ASSERT(TAG_ZERO - SCALE_HUGE >= NUMBER_FIRST_TAG);
G_STATIC_ASSERT(TAG_ZERO + SCALE_HUGE < NUMBER_END_TAG);

static bool exponent_follows(int64_t scale) {
    return scale == SCALE_TINY || scale == SCALE_HUGE;
}

uint8_t *number_encode(uint8_t *out, const Number *number) {
    int64_t scale = CLAMP(number->exponent + SCALE_OF_EXPONENT_ZERO, SCALE_TINY, SCALE_HUGE);
    *out++ = (uint8_t)(TAG_ZERO + number->sign * scale);
    uint8_t flip = number->sign < 0 ? 0xff : 0;
    if (exponent_follows(scale)) {
        uint64_t biased = (uint64_t)number->exponent + (UINT64_C(1) << 63);
        out = encode_ordered(out, number->sign < 0 ? ~biased : biased);
    }
    Bytes digits = number->digits;
    for (size_t taken = 0; digits.size > 0 && taken < NUMBER_EXACT_DIGITS; taken += 2) {
        unsigned pair = 10 * take_digit(&digits);
        pair += digits.size > 0 ? take_digit(&digits) : 0;
        *out++ = (uint8_t)(2 * pair + (digits.size > 0)) ^ flip;
    }
    if (digits.size > 0) {
        *out++ = 2 ^ flip;
    }
    return out;
}

bool number_is_exact(const Number *number) {
    Bytes digits = number->digits;
    return digits.size <= NUMBER_EXACT_DIGITS || (digits.size == NUMBER_EXACT_DIGITS + 1 &&
                                                  memchr(digits.data, '.', digits.size) != NULL);
}

size_t number_encoded_size(Bytes bytes) {
    if (bytes.size == 0 || bytes.data[0] == TAG_ZERO) {
        return MIN(bytes.size, 1);
    }
    int scale = bytes.data[0] - TAG_ZERO;
    for (size_t at = exponent_follows(ABS(scale)) ? 9 : 1; at < bytes.size; at++) {
        if ((bytes.data[at] & 1) == (scale < 0)) {
            return at + 1;
        }
    }
    return 0;
}
