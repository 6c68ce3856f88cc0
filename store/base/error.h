/* The one error type of every layer: an errno and a sentence for the user. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>

/*
 * Starts as {0} and keeps the first failure, so clean-up cannot hide the cause. A message reads
 * "cause; remedy". Each setter returns false, for `return error_set(...)`.
 */
typedef struct {
    int code;
    /* The cause lies outside the store, so the same work may succeed later. */
    bool may_pass;
    char message[1019];
} Error;

static inline bool error_is_set(const Error *error) {
    return error->code != 0;
}

/* Whether stored data is damaged, and not just out of reach. */
static inline bool error_is_damage(const Error *error) {
    return error->code == EIO && !error->may_pass;
}

static inline void error_clear(Error *error) {
    error->code = 0;
    error->may_pass = false;
    error->message[0] = '\0';
}

/* A routine answer, such as "no such name", that needs no explanation. */
static inline bool error_set_quiet(Error *error, int code) {
    if (!error_is_set(error)) {
        error->code = code;
        error->message[0] = '\0';
    }
    return false;
}

/* Copies `other` into `error`, if `other` is set and `error` is not. Returns false. */
static inline bool error_adopt(Error *error, const Error *other) {
    if (!error_is_set(error) && error_is_set(other)) {
        *error = *other;
    }
    return false;
}

bool error_set(Error *error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Takes the code from errno and adds its text to the message. */
bool error_set_errno(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Puts "context: " before the message. */
bool error_add_context(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);
