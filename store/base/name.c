#include "store/base/name.h"

static bool is_upper_hex(uint8_t byte) {
    return g_ascii_isdigit(byte) || (byte >= 'A' && byte <= 'F');
}

static bool starts_with_escape(Bytes text) {
    return text.size >= 3 && text.data[0] == '%' && is_upper_hex(text.data[1]) &&
           is_upper_hex(text.data[2]);
}

/* The size of the first character of `rest`, or 0 if its first byte must be escaped. */
static size_t literal_size(Bytes rest, bool first) {
    uint8_t byte = rest.data[0];
    if (byte >= 0x80) {
        const char *text = (const char *)rest.data;
        bool valid = g_utf8_get_char_validated(text, (gssize)rest.size) <= 0x10FFFF;
        return valid ? (size_t)g_utf8_skip[byte] : 0;
    }
    bool escaped = byte < 0x20 || byte == 0x7f || byte == '/' ||
                   (first && (byte == '.' || byte == '%')) || starts_with_escape(rest);
    return escaped ? 0 : 1;
}

static bool add_literal(Name *name, Bytes bytes) {
    if (bytes.size > NAME_MAX_SIZE - name->size) {
        return false;
    }
    for (size_t i = 0; i < bytes.size; i++) {
        name->text[name->size++] = (char)bytes.data[i];
    }
    name->text[name->size] = '\0';
    return true;
}

bool name_add_escape(Name *name, uint8_t byte) {
    static const char digits[] = "0123456789ABCDEF";
    const char escape[] = {'%', digits[byte >> 4], digits[byte & 0xf]};
    return add_literal(name, bytes_of(escape, sizeof escape));
}

/* How many of the first bytes surely need no escape. */
static size_t plain_size(Bytes bytes) {
    if (bytes.size == 0 || bytes.data[0] == '.') {
        return 0;
    }
    size_t size = 0;
    for (; size < MIN(bytes.size, NAME_MAX_SIZE); size++) {
        uint8_t byte = bytes.data[size];
        if (byte < 0x20 || byte >= 0x7f || byte == '/' || byte == '%') {
            break;
        }
    }
    return size;
}

bool name_spell(Name *name, Bytes bytes) {
    name->size = plain_size(bytes);
    *bytes_copy(name->text, bytes_first(bytes, name->size)) = '\0';
    Bytes rest = bytes_skip(bytes, name->size);
    while (rest.size > 0) {
        size_t size = literal_size(rest, rest.size == bytes.size);
        bool fits = size > 0 ? add_literal(name, bytes_first(rest, size))
                             : name_add_escape(name, rest.data[0]);
        if (!fits) {
            return false;
        }
        rest = bytes_skip(rest, MAX(size, 1));
    }
    return true;
}

const char *name_shown(Name *space, Bytes bytes) {
    name_spell(space, bytes);
    return space->text;
}

Bytes name_decode(Bytes text, uint8_t *out) {
    size_t size = 0;
    while (text.size > 0) {
        if (starts_with_escape(text)) {
            out[size++] = (uint8_t)(g_ascii_xdigit_value((char)text.data[1]) << 4 |
                                    g_ascii_xdigit_value((char)text.data[2]));
            text = bytes_skip(text, 3);
        } else {
            out[size++] = text.data[0];
            text = bytes_skip(text, 1);
        }
    }
    return bytes_of(out, size);
}

bool name_check_key(Bytes key, Error *error) {
    if (key.size == 0) {
        return error_set(error, EINVAL, "the row key is empty; give every row a key");
    }
    Name name;
    /* An escaped byte takes at most three characters, so a short key always fits. */
    return key.size <= NAME_MAX_SIZE / 3 || name_spell(&name, key) ||
           error_set(error, ENAMETOOLONG,
                     "the row key %.40s... takes more than %d bytes as a name; shorten or hash it",
                     name.text, NAME_MAX_SIZE);
}

bool name_check_plain(Bytes name, const char *what, Error *error) {
    if (name.size > NAME_MAX_SIZE) {
        return error_set(error, ENAMETOOLONG, "the %s name is longer than %d bytes; shorten it",
                         what, NAME_MAX_SIZE);
    }
    bool plain = name.size > 0 && name.data[0] != '.' && name.data[0] != '-';
    for (size_t i = 0; plain && i < name.size; i++) {
        uint8_t byte = name.data[i];
        plain = g_ascii_isalnum(byte) || byte == '_' || byte == '-' || byte == '.';
    }
    return plain || error_set(error, EINVAL,
                              "'%s' is not a valid %s name; use letters, digits, '_', '-' and '.', "
                              "and start with neither '.' nor '-'",
                              NAME_SHOWN(name), what);
}

void name_add_printable(GString *line, Bytes text) {
    while (text.size > 0) {
        gunichar character = g_utf8_get_char_validated((const char *)text.data, (gssize)text.size);
        bool is_printable = g_unichar_validate(character) && !g_unichar_iscntrl(character);
        if (is_printable) {
            g_string_append_unichar(line, character);
        } else {
            g_string_append_printf(line, "%%%02X", text.data[0]);
        }
        text = bytes_skip(text, is_printable ? (size_t)g_utf8_skip[text.data[0]] : 1);
    }
}
