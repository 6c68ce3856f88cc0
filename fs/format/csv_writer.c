#include "fs/format/csv_writer.h"

#include "fs/format/sheet_guards.h"
#include "fs/format/text.h"

enum {
    QUOTED_ALWAYS = 1,
    QUOTED_IN_CSV = 2,
    QUOTED_IN_TSV = 4,
    QUOTED_IN_SHEET = 8, /* a spreadsheet may split at any of these, as its locale has it */
    NOT_ASCII = 16,
    QUOTED_IN_HEADER = 32,
    /* An option, not a trait of a byte: leading or trailing spaces do not force quotes. */
    BARE_SPACES = 64,
};

static inline uint8_t traits_of(uint8_t byte) {
    static const uint8_t traits[256] = {
        ['"'] = QUOTED_ALWAYS,
        ['\r'] = QUOTED_ALWAYS,
        ['\n'] = QUOTED_ALWAYS,
        [','] = QUOTED_IN_CSV | QUOTED_IN_SHEET | QUOTED_IN_HEADER,
        ['\t'] = QUOTED_IN_TSV | QUOTED_IN_SHEET | QUOTED_IN_HEADER,
        [';'] = QUOTED_IN_SHEET | QUOTED_IN_HEADER,
        ['|'] = QUOTED_IN_HEADER,
    };
    return (uint8_t)(traits[byte] | (byte >> 7) * NOT_ASCII);
}

/* Adds the text in quotes, and returns the traits of all its bytes. */
static unsigned add_quoted(GString *out, Bytes text) {
    size_t start = out->len;
    uint8_t *quoted = buffer_extend(out, 2 * text.size + 2);
    unsigned traits = 0;
    size_t size = 0;
    quoted[size++] = '"';
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        traits |= traits_of(byte);
        /* The second copy stays only for a quote. A branch here would be hard to predict. */
        quoted[size] = byte;
        quoted[size + 1] = byte;
        size += byte == '"' ? 2 : 1;
    }
    quoted[size++] = '"';
    g_string_truncate(out, start + size);
    return traits;
}

static bool add_text(GString *out, Bytes text, unsigned quoted_for) {
    /* Plain text has mostly been added by now, so one pass both quotes and tests the rest. */
    size_t start = out->len;
    unsigned traits = add_quoted(out, text);
    /* Some readers trim what is not in quotes. */
    bool may_be_trimmed =
        text.size > 0 && (quoted_for & BARE_SPACES) == 0 &&
        (g_ascii_isspace(text.data[0]) || g_ascii_isspace(text.data[text.size - 1]));
    if ((traits & (QUOTED_ALWAYS | quoted_for)) == 0 && text.size > 0 && !may_be_trimmed) {
        out->len = start;
        buffer_add(out, text);
    }
    return (traits & NOT_ASCII) == 0 || text_is_utf8(text);
}

static bool add_guarded(GString *out, Bytes text, bool starts_line, unsigned quoted_for) {
    /* Most text needs no guard, so the end of `out` serves as scratch space to find out. */
    size_t start = out->len;
    sheet_add_guarded(out, text, starts_line);
    if (out->len - start == text.size) {
        g_string_truncate(out, start);
        return add_text(out, text, quoted_for);
    }
    g_autoptr(GString) guarded = g_string_new_len(out->str + start, (gssize)(out->len - start));
    g_string_truncate(out, start);
    return add_text(out, bytes_of_buffer(guarded), quoted_for);
}

void csv_add_start(GString *out, FileFormat format) {
    g_string_append(out, format == FORMAT_SHEET ? TEXT_BOM "key" : "key");
}

void csv_add_heading(GString *out, FileFormat format, Bytes column) {
    g_autoptr(GString) heading = g_string_new(NULL);
    heading_add(heading, column);
    g_string_append_c(out, csv_separator(format));
    if (format == FORMAT_SHEET) {
        add_guarded(out, bytes_of_buffer(heading), false, QUOTED_IN_HEADER);
    } else {
        add_text(out, bytes_of_buffer(heading), QUOTED_IN_HEADER);
    }
}

bool csv_add_field(GString *out, FileFormat format, Bytes text) {
    if (format != FORMAT_SHEET) {
        if (csv_copy_bare(buffer_extend(out, text.size), text, csv_separator(format))) {
            return true;
        }
        out->len -= text.size;
    }
    if (format == FORMAT_PLAIN) {
        /* Only the quotes that CSV needs, since those are all that a clean file has. */
        return add_text(out, text, QUOTED_IN_CSV | BARE_SPACES);
    }
    if (format != FORMAT_SHEET) {
        return add_text(out, text, format == FORMAT_TSV ? QUOTED_IN_TSV : QUOTED_IN_CSV);
    }
    return add_guarded(out, text, false, QUOTED_IN_SHEET);
}

bool csv_add_key(GString *out, FileFormat format, Bytes key) {
    if (format != FORMAT_SHEET) {
        return csv_add_field(out, format, key);
    }
    return add_guarded(out, key, true, QUOTED_IN_SHEET);
}
