#include "index/value.h"

#include "store/base/time.h"

/* Whether all eight bytes are from a space to DEL. */
static bool is_plain_word(const uint8_t *bytes) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return ((word | (word - ones * ' ')) & ones * 0x80) == 0;
}

bool value_is_text(Bytes bytes) {
    const size_t word = sizeof(uint64_t);
    bool is_ascii = true;
    for (size_t start = 0; start < bytes.size; start += word) {
        /* The last word overlaps the one before. */
        if (bytes.size >= word && is_plain_word(bytes.data + MIN(start, bytes.size - word))) {
            continue;
        }
        for (size_t at = start; at < MIN(start + word, bytes.size); at++) {
            uint8_t byte = bytes.data[at];
            if (byte < ' ' && !g_ascii_isspace(byte) && byte != '\033') {
                return false;
            }
            is_ascii &= byte < 0x80;
        }
    }
    return is_ascii || g_utf8_validate_len((const char *)bytes.data, bytes.size, NULL);
}

bool counter_parse(Bytes text, int64_t *count) {
    bool negative = bytes_start_with(text, bytes_of_text("-"));
    bool has_sign = negative || bytes_start_with(text, bytes_of_text("+"));
    uint64_t size = 0;
    if (!count_parse(bytes_skip(text, has_sign), (uint64_t)INT64_MAX + negative, &size)) {
        return false;
    }
    *count = (int64_t)(negative ? 0 - size : size);
    return true;
}
