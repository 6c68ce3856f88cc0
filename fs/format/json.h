/* One JSON value as a tree, with YAJL, and bytes as JSON. */
#pragma once

#include "fs/format/plain_text.h"
#include "index/value.h"
#include "store/base/error.h"

enum {
    JSON_MAX_DEPTH = 64,
    /* The most values in one line. Each takes about 70 bytes of memory for as few as 2 of input. */
    JSON_MAX_VALUES = 16000000,
};

typedef enum {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} JsonKind;

typedef struct Json Json;
struct Json {
    JsonKind kind;
    Bytes name;   /* in an object */
    Bytes text;   /* a string's content, or the spelling of anything else that has no children */
    size_t count; /* of children */
    const Json *first;
    const Json *next;
};

typedef struct JsonParser JsonParser;

JsonParser *json_parser_new(void);
void json_parser_free(JsonParser *parser);

/* Exactly one value. The tree lives until the next call, and no longer than `line`. */
const Json *json_parse(JsonParser *parser, Bytes line, Error *error);

/* The refusal of a value that is nested deeper than JSON_MAX_DEPTH. */
bool json_refuse_depth(Error *error);

/* Allocates memory that lives until the next json_parse. */
void *json_take(JsonParser *parser, size_t size);

/*
 * {"base64":"..."} gives exact bytes. A string gives its content, and anything else its JSON. The
 * result lives as long as the tree.
 */
bool json_content(JsonParser *parser, const Json *value, GivenValue *content, Error *error);

/* NULL if there is none. */
const Json *json_member(const Json *object, const char *name);

/*
 * Sets `members[i]` to the member called `names[i]`, or NULL. `names` ends with NULL. Refuses what
 * is not an object, and a member that is unknown or repeated. `what` names the object in messages.
 */
bool json_members(const Json *object, const char *what, const char *const *names,
                  const Json **members, Error *error);

/* The fast path. Adds nothing, and returns false, unless the text is ASCII that needs no escape. */
static inline __attribute__((always_inline)) bool json_add_plain(GString *out, Bytes text) {
    uint8_t *string = buffer_extend(out, text.size + 2);
    string[0] = '"';
    string[text.size + 1] = '"';
    if (plain_text_copy(string + 1, text, '\\')) {
        return true;
    }
    g_string_truncate(out, out->len - text.size - 2);
    return false;
}

/* Adds a string, or nothing and returns false if the bytes are not UTF-8. */
bool json_add_text(GString *out, Bytes bytes);

/* Adds a column's heading (see text.h) as a JSON string. */
void heading_add_json(GString *out, Bytes column);

/* A string if the bytes are UTF-8, and else {"base64":"..."}. */
void json_add_bytes(GString *out, Bytes bytes);
