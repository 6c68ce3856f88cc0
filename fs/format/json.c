#include "fs/format/json.h"

#include "fs/format/text.h"
#include "store/base/arena.h"

#include <yajl/yajl_parse.h>

/* An array or object that is still being filled. */
typedef struct {
    Json *parent;
    Json *last_child;
} Level;

struct JsonParser {
    yajl_handle library; /* kept from line to line, but never after a failure */
    Arena tree;
    Bytes line;
    Bytes name;
    Json top; /* its child is the line's value */
    Level levels[JSON_MAX_DEPTH + 1];
    size_t depth;
    size_t value_count;
    Error *error;
};

JsonParser *json_parser_new(void) {
    return g_new0(JsonParser, 1);
}

void json_parser_free(JsonParser *parser) {
    if (parser != NULL) {
        g_clear_pointer(&parser->library, yajl_free);
        arena_free(&parser->tree);
        g_free(parser);
    }
}

void *json_take(JsonParser *parser, size_t size) {
    return arena_take(&parser->tree, size);
}

/* YAJL points into the line, unless it had to unescape. */
static Bytes keep(JsonParser *parser, const void *text, size_t size) {
    bool in_line = (uintptr_t)text - (uintptr_t)parser->line.data < parser->line.size;
    return in_line ? bytes_of(text, size) : arena_copy(&parser->tree, bytes_of(text, size));
}

static int add_value(JsonParser *parser, JsonKind kind, Bytes text) {
    Level *level = &parser->levels[parser->depth];
    if (parser->depth == 0 && level->last_child != NULL) {
        return error_set(parser->error, EINVAL,
                         "more follows the JSON value; put each on a line of its own");
    }
    if (parser->value_count == JSON_MAX_VALUES) {
        return error_set(
            parser->error, EFBIG,
            "the JSON has over %d values; split it, or give its large arrays as strings",
            JSON_MAX_VALUES);
    }
    parser->value_count++;
    Json *value = arena_take(&parser->tree, sizeof *value);
    *value = (Json){.kind = kind, .name = parser->name, .text = text};
    parser->name = BYTES_EMPTY;
    if (level->last_child != NULL) {
        level->last_child->next = value;
    } else {
        level->parent->first = value;
    }
    level->last_child = value;
    level->parent->count++;
    return true;
}

bool json_refuse_depth(Error *error) {
    return error_set(error, EINVAL, "the JSON is nested more than %d levels deep; flatten it",
                     JSON_MAX_DEPTH);
}

static int open_value(JsonParser *parser, JsonKind kind) {
    if (parser->depth == JSON_MAX_DEPTH) {
        return json_refuse_depth(parser->error);
    }
    if (!add_value(parser, kind, BYTES_EMPTY)) {
        return false;
    }
    parser->levels[parser->depth + 1] = (Level){parser->levels[parser->depth].last_child, NULL};
    parser->depth++;
    return true;
}

static int on_null(void *parser) {
    return add_value(parser, JSON_NULL, bytes_of_text("null"));
}

static int on_boolean(void *parser, int truth) {
    return add_value(parser, JSON_BOOLEAN, bytes_of_text(truth != 0 ? "true" : "false"));
}

static int on_number(void *parser, const char *text, size_t size) {
    return add_value(parser, JSON_NUMBER, keep(parser, text, size));
}

static int on_string(void *parser, const unsigned char *text, size_t size) {
    return add_value(parser, JSON_STRING, keep(parser, text, size));
}

static int on_name(void *context, const unsigned char *text, size_t size) {
    JsonParser *parser = context;
    parser->name = keep(parser, text, size);
    return true;
}

static int on_object(void *parser) {
    return open_value(parser, JSON_OBJECT);
}

static int on_array(void *parser) {
    return open_value(parser, JSON_ARRAY);
}

static int on_close(void *context) {
    JsonParser *parser = context;
    parser->depth--;
    return true;
}

static const yajl_callbacks CALLBACKS = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_name,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

typedef enum {
    NO_SURROGATE,
    HIGH_SURROGATE,
    LOW_SURROGATE
} Surrogate;

static Surrogate surrogate_at(Bytes text) {
    if (text.size < 4 || text.data[0] != '\\' || text.data[1] != 'u' ||
        g_ascii_tolower((char)text.data[2]) != 'd') {
        return NO_SURROGATE;
    }
    int digit = g_ascii_xdigit_value((char)text.data[3]);
    return digit >= 0xC ? LOW_SURROGATE : digit >= 0x8 ? HIGH_SURROGATE : NO_SURROGATE;
}

/* YAJL would silently turn half a pair into '?' or into bytes that are not UTF-8. */
static bool check_surrogates(Bytes rest, Error *error) {
    const size_t escape = strlen("\\uD800");
    while (rest.size > 0) {
        const uint8_t *found = memchr(rest.data, '\\', rest.size);
        if (found == NULL) {
            break;
        }
        rest = bytes_skip(rest, (size_t)(found - rest.data));
        Surrogate first = surrogate_at(rest);
        if (first == LOW_SURROGATE ||
            (first == HIGH_SURROGATE && surrogate_at(bytes_skip(rest, escape)) != LOW_SURROGATE)) {
            return error_set(error, EILSEQ,
                             "%s is half a character; give bytes as {\"base64\":\"...\"}",
                             NAME_SHOWN(bytes_first(rest, escape)));
        }
        rest = bytes_skip(rest, first == HIGH_SURROGATE ? 2 * escape : 2);
    }
    return true;
}

static bool refuse_syntax(JsonParser *parser, Error *error) {
    unsigned char *message = yajl_get_error(parser->library, 0, NULL, 0);
    char *cause = g_strchomp((char *)message);
    const char *colon = strstr(cause, ": ");
    cause[strlen(cause) - (g_str_has_suffix(cause, ".") ? 1 : 0)] = '\0';
    error_set(error, EINVAL, "bad JSON near byte %zu (%s); write one JSON value on each line",
              yajl_get_bytes_consumed(parser->library), colon != NULL ? colon + 2 : cause);
    yajl_free_error(parser->library, message);
    return false;
}

static bool run_library(JsonParser *parser, Bytes line, Error *error) {
    if (yajl_parse(parser->library, line.data, line.size) != yajl_status_ok) {
        return refuse_syntax(parser, error);
    }
    /* The newline ends a bare number, and breaks any other token that was left open. */
    yajl_status status = yajl_parse(parser->library, (const unsigned char *)"\n", 1);
    if (status != yajl_status_ok || parser->depth > 0 || parser->top.first == NULL) {
        return error_set(error, EINVAL,
                         "the JSON value does not end on its line; write each on one line, as "
                         "jq -c does");
    }
    return true;
}

const Json *json_parse(JsonParser *parser, Bytes line, Error *error) {
    if (!text_check_utf8(line, error) || !check_surrogates(line, error)) {
        return NULL;
    }
    if (parser->library == NULL) {
        parser->library = yajl_alloc(&CALLBACKS, NULL, parser);
        yajl_config(parser->library, yajl_allow_multiple_values, 1);
        yajl_config(parser->library, yajl_dont_validate_strings, 1);
    }
    arena_reset(&parser->tree);
    parser->line = text_trim(line);
    parser->name = BYTES_EMPTY;
    parser->top = (Json){0};
    parser->levels[0] = (Level){&parser->top, NULL};
    parser->depth = 0;
    parser->value_count = 0;
    parser->error = error;
    if (!run_library(parser, parser->line, error)) {
        g_clear_pointer(&parser->library, yajl_free);
        return NULL;
    }
    return parser->top.first;
}

/* GLib's decoder skips invalid characters, which would hide damage, so check first. */
static bool is_base64(Bytes text) {
    size_t size = text.size;
    while (size > 0 && text.size - size < 2 && text.data[size - 1] == '=') {
        size--;
    }
    for (size_t i = 0; i < size; i++) {
        if (!g_ascii_isalnum(text.data[i]) && text.data[i] != '+' && text.data[i] != '/') {
            return false;
        }
    }
    return text.size % 4 == 0;
}

static bool decode_base64(JsonParser *parser, const Json *value, Bytes *bytes, Error *error) {
    Bytes text = value->text;
    if (value->kind != JSON_STRING || !is_base64(text)) {
        return error_set(error, EINVAL,
                         "'%.40s' is not base64; give a padded string, as base64 -w0 prints",
                         NAME_SHOWN(text));
    }
    uint8_t *decoded = json_take(parser, text.size / 4 * 3 + 3);
    gint state = 0;
    guint saved = 0;
    *bytes =
        bytes_of(decoded, text.size == 0 ? 0
                                         : g_base64_decode_step((const char *)text.data, text.size,
                                                                decoded, &state, &saved));
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH
static void add_tree(GString *out, const Json *value) {
    bool object = value->kind == JSON_OBJECT;
    if (value->kind == JSON_STRING) {
        json_add_bytes(out, value->text);
    } else if (!object && value->kind != JSON_ARRAY) {
        buffer_add(out, value->text);
    } else {
        g_string_append_c(out, object ? '{' : '[');
        for (const Json *child = value->first; child != NULL; child = child->next) {
            if (object) {
                json_add_bytes(out, child->name);
                g_string_append_c(out, ':');
            }
            add_tree(out, child);
            g_string_append(out, child->next != NULL ? "," : "");
        }
        g_string_append_c(out, object ? '}' : ']');
    }
}

bool json_content(JsonParser *parser, const Json *value, GivenValue *content, Error *error) {
    *content = (GivenValue){value->text, false};
    if (value->kind != JSON_OBJECT && value->kind != JSON_ARRAY) {
        return true;
    }
    if (value->count == 1 && text_is(value->first->name, "base64")) {
        content->exact = true;
        return decode_base64(parser, value->first, &content->bytes, error);
    }
    g_autoptr(GString) text = g_string_new(NULL);
    add_tree(text, value);
    content->bytes = arena_copy(&parser->tree, bytes_of_buffer(text));
    return true;
}

const Json *json_member(const Json *object, const char *name) {
    const Json *member = object->kind == JSON_OBJECT ? object->first : NULL;
    while (member != NULL && !text_is(member->name, name)) {
        member = member->next;
    }
    return member;
}

bool json_members(const Json *object, const char *what, const char *const *names,
                  const Json **members, Error *error) {
    if (object->kind != JSON_OBJECT) {
        return error_set(error, EINVAL, "%s is not a JSON object; write it in braces", what);
    }
    for (size_t i = 0; names[i] != NULL; i++) {
        members[i] = NULL;
    }
    for (const Json *member = object->first; member != NULL; member = member->next) {
        size_t i = 0;
        while (names[i] != NULL && !text_is(member->name, names[i])) {
            i++;
        }
        if (names[i] == NULL) {
            g_autofree char *known = g_strjoinv(", ", (char **)names);
            return error_set(error, EINVAL, "%s has no member '%s'; use %s", what,
                             NAME_SHOWN(member->name), known);
        }
        if (members[i] != NULL) {
            return error_set(error, EINVAL, "%s has '%s' twice; keep one", what, names[i]);
        }
        members[i] = member;
    }
    return true;
}

static void add_escape(GString *out, uint8_t byte) {
    static const char letters[] = {['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f',
                                   ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\'};
    if (letters[byte] != '\0') {
        buffer_add(out, bytes_of((char[]){'\\', letters[byte]}, 2));
    } else {
        g_string_append_printf(out, "\\u%04X", byte);
    }
}

/* YAJL's generator would cost more to set up than most strings take to write. */
static void add_escaped(GString *out, Bytes text) {
    g_string_append_c(out, '"');
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte < ' ' || byte == '"' || byte == '\\') {
            buffer_add(out, bytes_of(text.data + start, i - start));
            add_escape(out, byte);
            start = i + 1;
        }
    }
    buffer_add(out, bytes_skip(text, start));
    g_string_append_c(out, '"');
}

bool json_add_text(GString *out, Bytes bytes) {
    if (json_add_plain(out, bytes)) {
        return true;
    }
    bool is_utf8 = text_is_utf8(bytes);
    if (is_utf8) {
        add_escaped(out, bytes);
    }
    return is_utf8;
}

static void json_add_base64(GString *out, Bytes bytes) {
    g_autofree char *encoded = g_base64_encode(bytes.data, bytes.size);
    g_string_append(out, "{\"base64\":\"");
    g_string_append(out, encoded);
    g_string_append(out, "\"}");
}

void json_add_bytes(GString *out, Bytes bytes) {
    if (!json_add_text(out, bytes)) {
        json_add_base64(out, bytes);
    }
}

void heading_add_json(GString *out, Bytes column) {
    Column space;
    if (!json_add_text(out, column_text(column, &space))) {
        g_autoptr(GString) heading = g_string_new(NULL);
        heading_add(heading, column);
        json_add_bytes(out, bytes_of_buffer(heading));
    }
}
