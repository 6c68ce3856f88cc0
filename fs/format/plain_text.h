/* Most values need no quoting or escape in any format. This finds that out while it copies them. */
#pragma once

#include "store/base/bytes.h"

typedef int8_t ByteLanes __attribute__((vector_size(16)));
typedef uint32_t WordLanes __attribute__((vector_size(16)));
typedef uint64_t HalfLanes __attribute__((vector_size(16)));

/* The lanes are signed, so a byte beyond ASCII is below a space too. */
static inline ByteLanes lanes_not_plain(ByteLanes lanes, char special) {
    return (lanes < ' ') | (lanes == '"') | (lanes == (int8_t)special);
}

static inline uint32_t copy_word(uint8_t *out, const uint8_t *text, size_t at) {
    uint32_t word = 0;
    memcpy(&word, text + at, sizeof word);
    memcpy(out + at, &word, sizeof word);
    return word;
}

static inline ByteLanes copy_lanes(uint8_t *out, const uint8_t *text, size_t at) {
    ByteLanes lanes;
    memcpy(&lanes, text + at, sizeof lanes);
    memcpy(out + at, &lanes, sizeof lanes);
    return lanes;
}

/*
 * Copies the text, and returns whether it is ASCII without control bytes, '"' and `special`. The
 * pieces that it moves overlap, so that texts of similar size take the same branches.
 */
static inline __attribute__((always_inline)) bool plain_text_copy(uint8_t *out, Bytes text,
                                                                  char special) {
    const uint8_t *in = text.data;
    size_t size = text.size;
    ByteLanes found = {0};
    if (size > sizeof(ByteLanes)) {
        size_t last = size - sizeof(ByteLanes);
        found = lanes_not_plain(copy_lanes(out, in, last), special);
        for (size_t at = 0; at < last; at += sizeof(ByteLanes)) {
            found |= lanes_not_plain(copy_lanes(out, in, at), special);
        }
    } else if (size >= sizeof(uint32_t)) {
        size_t last = size - sizeof(uint32_t);
        size_t inward = size / 8 * 4;
        WordLanes words = {copy_word(out, in, 0), copy_word(out, in, inward),
                           copy_word(out, in, last - inward), copy_word(out, in, last)};
        found = lanes_not_plain((ByteLanes)words, special);
    } else if (size > 0) {
        uint32_t first = out[0] = in[0];
        uint32_t middle = out[size / 2] = in[size / 2];
        uint32_t last = out[size - 1] = in[size - 1];
        uint32_t word = first << 24 | first << 16 | middle << 8 | last;
        found = lanes_not_plain((ByteLanes)(WordLanes){word, word, word, word}, special);
    }
    HalfLanes halves = (HalfLanes)found;
    return (halves[0] | halves[1]) == 0;
}
