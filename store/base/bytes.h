/* Borrowed byte strings, and growing buffers of them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* A view of bytes that someone else owns. `data` may be NULL when `size` is 0. */
typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

#define BYTES_EMPTY ((Bytes){NULL, 0})

/* For "%.*s". */
#define BYTES_FORMAT(bytes) (int)(bytes).size, (const char *)(bytes).data

static inline Bytes bytes_of(const void *data, size_t size) {
    return (Bytes){data, size};
}

static inline Bytes bytes_of_text(const char *text) {
    return bytes_of(text, strlen(text));
}

/* Valid until the buffer next changes. */
static inline Bytes bytes_of_buffer(const GString *buffer) {
    return bytes_of(buffer->str, buffer->len);
}

static inline Bytes bytes_first(Bytes bytes, size_t count) {
    return bytes_of(bytes.data, MIN(count, bytes.size));
}

static inline Bytes bytes_skip(Bytes bytes, size_t count) {
    return count < bytes.size ? bytes_of(bytes.data + count, bytes.size - count) : BYTES_EMPTY;
}

/* Compares bytewise, like memcmp. A prefix sorts before the longer string. */
static inline int bytes_compare(Bytes left, Bytes right) {
    size_t shared = MIN(left.size, right.size);
    int order = shared > 0 ? memcmp(left.data, right.data, shared) : 0;
    return order != 0 ? order : (left.size > right.size) - (left.size < right.size);
}

static inline bool bytes_equal(Bytes left, Bytes right) {
    return left.size == right.size && (left.data == right.data || bytes_compare(left, right) == 0);
}

/* The first eight bytes, padded with zeros, as a number that sorts as they do. */
static inline uint64_t bytes_first_word(Bytes bytes) {
    uint64_t word = 0;
    if (bytes.size >= sizeof word) {
        memcpy(&word, bytes.data, sizeof word);
        return GUINT64_FROM_BE(word);
    }
    for (size_t i = 0; i < bytes.size; i++) {
        word |= (uint64_t)bytes.data[i] << (56 - 8 * i);
    }
    return word;
}

static inline bool bytes_start_with(Bytes bytes, Bytes prefix) {
    return bytes_equal(bytes_first(bytes, prefix.size), prefix);
}

/* Returns the end of the copy. */
static inline uint8_t *bytes_copy(void *target, Bytes bytes) {
    if (bytes.size > 0) {
        memcpy(target, bytes.data, bytes.size);
    }
    return (uint8_t *)target + bytes.size;
}

/* Lengthens the buffer and returns the new, unset part. */
static inline uint8_t *buffer_extend(GString *buffer, size_t count) {
    size_t start = buffer->len;
    if (start + count < buffer->allocated_len) {
        buffer->len += count;
        buffer->str[buffer->len] = '\0';
    } else {
        g_string_set_size(buffer, start + count);
    }
    return (uint8_t *)buffer->str + start;
}

static inline void buffer_add(GString *buffer, Bytes bytes) {
    bytes_copy(buffer_extend(buffer, bytes.size), bytes);
}

static inline void buffer_set(GString *buffer, Bytes bytes) {
    buffer->len = 0;
    buffer_add(buffer, bytes);
}

static inline void buffer_free(GString *buffer) {
    if (buffer != NULL) {
        g_string_free(buffer, TRUE);
    }
}

/* Sorts an array of Bytes, and removes repeats. */
void bytes_sort_unique(GArray *keys);
