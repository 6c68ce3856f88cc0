#include "fs/format/csv_fields.h"

#include "fs/format/text.h"
#include "store/base/arena.h"

/* Where a field lies in its record, without its quotes. Offsets survive the record's growth. */
typedef struct {
    size_t start;
    size_t end;
    bool quoted;
    bool has_escapes; /* or doubled quotes */
} Span;

struct CsvParser {
    CsvDialect dialect;
    Bytes separator;
    size_t limit;
    size_t most; /* fields to keep */

    /* The record that is being parsed. */
    CsvField *fields;
    Span *spans;
    size_t room; /* allocated slots, in `fields` and in `spans` */
    size_t count;
    /* The number, from 1, of the last field past `most` that is not blank; 0 if there is none. */
    size_t unkept_extent;
    bool has_quotes;
    bool has_inner_quotes;
    Arena unescaped;

    /* A record that goes on in the next line. */
    bool open;
    GString *open_text;
    uint64_t open_line;
    Span open_field; /* scanned up to its `end` */
};

CsvParser *csv_parser_new(CsvDialect dialect, size_t limit) {
    CsvParser *parser = g_new0(CsvParser, 1);
    parser->dialect = dialect;
    parser->separator = bytes_of_text(parser->dialect.separator);
    parser->limit = limit;
    parser->most = SIZE_MAX;
    parser->open_text = g_string_new(NULL);
    return parser;
}

void csv_parser_free(CsvParser *parser) {
    if (parser != NULL) {
        g_free(parser->fields);
        g_free(parser->spans);
        arena_free(&parser->unescaped);
        buffer_free(parser->open_text);
        g_free(parser);
    }
}

void csv_parser_keep_at_most(CsvParser *parser, size_t most) {
    parser->most = most;
}

bool csv_parser_is_open(const CsvParser *parser) {
    return parser->open;
}

Line csv_parser_abandon(CsvParser *parser) {
    parser->open = false;
    return (Line){bytes_of_buffer(parser->open_text), parser->open_line};
}

bool csv_field_is_blank(CsvField field) {
    return field.quoted ? field.text.size == 0 : text_trim(field.text).size == 0;
}

static void add_room(CsvParser *parser) {
    parser->room = parser->room * 2 + 16;
    parser->fields = g_renew(CsvField, parser->fields, parser->room);
    parser->spans = g_renew(Span, parser->spans, parser->room);
}

/*
 * Counts a field, and returns whether it is kept. If so, its index is `count - 1` in both arrays.
 */
static inline __attribute__((always_inline)) bool add_field(CsvParser *parser, CsvField field) {
    size_t index = parser->count;
    parser->count++;
    if (index >= parser->most) {
        if (!csv_field_is_blank(field)) {
            parser->unkept_extent = parser->count;
        }
        return false;
    }
    if (index == parser->room) {
        add_room(parser);
    }
    /* Copying the struct whole would wait for its fields to be stored first. */
    parser->fields[index].text.data = field.text.data;
    parser->fields[index].text.size = field.text.size;
    parser->fields[index].quoted = field.quoted;
    return true;
}

/* A `mark` of 0 means that the dialect has no such character, and never matches. */
static inline bool has_mark_at(Bytes text, size_t at, char mark) {
    return mark != 0 && at < text.size && text.data[at] == (uint8_t)mark;
}

static inline bool has_separator_at(const CsvParser *parser, Bytes text, size_t at) {
    Bytes separator = parser->separator;
    return has_mark_at(text, at, parser->dialect.separator[0]) &&
           (separator.size == 1 || bytes_start_with(bytes_skip(text, at), separator));
}

static size_t skip_spaces(const CsvParser *parser, Bytes text, size_t at) {
    while (has_mark_at(text, at, ' ') && !has_separator_at(parser, text, at)) {
        at++;
    }
    return at;
}

static Span start_field(CsvParser *parser, Bytes text, size_t at) {
    if (parser->dialect.padded) {
        at = skip_spaces(parser, text, at);
    }
    if (has_mark_at(text, at, parser->dialect.quote)) {
        parser->has_quotes = true;
        return (Span){.start = at + 1, .end = at + 1, .quoted = true};
    }
    return (Span){.start = at, .end = at};
}

/* Moves the field's end to its closing quote. Returns false if the text ends first. */
static bool scan_quoted(CsvParser *parser, Bytes text, Span *field) {
    char quote = parser->dialect.quote;
    char escape = parser->dialect.escape;
    while (field->end < text.size) {
        if (escape == 0) {
            const uint8_t *next = memchr(text.data + field->end, quote, text.size - field->end);
            field->end = next != NULL ? (size_t)(next - text.data) : text.size - 1;
        }
        bool is_quote = has_mark_at(text, field->end, quote);
        if (!is_quote && !has_mark_at(text, field->end, escape)) {
            field->end++;
            continue;
        }
        bool quote_follows = has_mark_at(text, field->end + 1, quote);
        if (is_quote && !quote_follows) {
            return true;
        }
        parser->has_inner_quotes |= quote_follows;
        field->has_escapes = true;
        field->end = MIN(field->end + 2, text.size);
    }
    return false;
}

/* Moves the field's end to its separator or line end. Returns false if that end is escaped. */
static bool scan_bare(const CsvParser *parser, Bytes text, Span *field) {
    size_t line_end = line_without_end(text).size;
    while (field->end < line_end && !has_separator_at(parser, text, field->end)) {
        if (has_mark_at(text, field->end, parser->dialect.escape) && field->end + 1 < text.size) {
            field->has_escapes = true;
            field->end++;
        }
        field->end++;
    }
    return field->end <= line_end || field->end < text.size;
}

static void end_field(CsvParser *parser, Bytes text, Span field) {
    while (parser->dialect.padded && !field.quoted && field.end > field.start &&
           text.data[field.end - 1] == ' ') {
        field.end--;
    }
    Bytes raw = bytes_of(text.data + field.start, field.end - field.start);
    if (add_field(parser, (CsvField){raw, field.quoted})) {
        parser->spans[parser->count - 1] = field;
    }
}

/* Finds the fields of a record, from `field` on. */
static CsvOutcome scan_fields(CsvParser *parser, Bytes text, Span field) {
    size_t line_end = line_without_end(text).size;
    for (;;) {
        bool ended =
            field.quoted ? scan_quoted(parser, text, &field) : scan_bare(parser, text, &field);
        if (!ended) {
            parser->open_field = field;
            return CSV_RECORD_OPEN;
        }
        end_field(parser, text, field);
        size_t next = field.quoted ? skip_spaces(parser, text, field.end + 1) : field.end;
        if (next >= line_end) {
            return CSV_RECORD_WHOLE;
        }
        if (!has_separator_at(parser, text, next)) {
            return CSV_RECORD_BROKEN;
        }
        field = start_field(parser, text, next + parser->separator.size);
    }
}

/* What an escape and then `byte` stand for, or -1 if they are just text, as \N is. */
static int escaped_byte(const CsvDialect *dialect, uint8_t byte) {
    switch (byte) {
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    default:
        return g_ascii_isalnum(byte) && byte != (uint8_t)dialect->separator[0] ? -1 : byte;
    }
}

static void unescape(CsvParser *parser, CsvField *field) {
    Bytes raw = field->text;
    bool in_quotes = field->quoted;
    uint8_t *out = arena_take(&parser->unescaped, raw.size);
    size_t size = 0;
    for (size_t i = 0; i < raw.size; i++) {
        int meant = -1;
        if (has_mark_at(raw, i, parser->dialect.escape) && i + 1 < raw.size) {
            meant = escaped_byte(&parser->dialect, raw.data[i + 1]);
        } else if (in_quotes && has_mark_at(raw, i, parser->dialect.quote)) {
            meant = raw.data[i];
        }
        out[size++] = meant >= 0 ? (uint8_t)meant : raw.data[i];
        if (meant >= 0) {
            field->quoted = true;
            i++;
        }
    }
    field->text = bytes_of(out, size);
}

static void resolve_spans(CsvParser *parser, Bytes text) {
    for (size_t i = 0; i < MIN(parser->count, parser->most); i++) {
        const Span *span = &parser->spans[i];
        parser->fields[i].text = bytes_of(text.data + span->start, span->end - span->start);
        if (span->has_escapes) {
            unescape(parser, &parser->fields[i]);
        }
    }
}

/* Finds the places of one byte in a text, 64 bytes at a time and without a branch for each. */
typedef struct {
    Bytes text;
    uint64_t pattern; /* the byte, eight times */
    size_t base;
    uint64_t places; /* bit N stands for the byte at `base` + N, until that is given */
} ByteFinder;

/* Bit N is set if byte N of the eight is the pattern's. */
static inline uint64_t find_in_word(const uint8_t *bytes, uint64_t pattern) {
    const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
    const uint64_t gatherer = UINT64_C(0x0002040810204081);
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    word = GUINT64_FROM_LE(word) ^ pattern;
    uint64_t top_bits_of_zeros = ~(((word & low_bits) + low_bits) | word | low_bits);
    return top_bits_of_zeros * gatherer >> 56;
}

/* The text has at least eight bytes. */
static inline void finder_move_to(ByteFinder *finder, size_t base) {
    const size_t word = sizeof(uint64_t);
    size_t size = MIN(finder->text.size - base, 64);
    const uint8_t *start = finder->text.data + base;
    uint64_t places = 0;
    size_t at = 0;
    for (; at + word <= size; at += word) {
        places |= find_in_word(start + at, finder->pattern) << at;
    }
    if (at < size) {
        places |= find_in_word(start + size - word, finder->pattern) >> (at + word - size) << at;
    }
    finder->base = base;
    finder->places = places;
}

/* The next place from `from` on, or the text's size. */
static inline size_t finder_next(ByteFinder *finder, size_t from) {
    for (;;) {
        while (finder->places == 0) {
            if (finder->base + 64 >= finder->text.size) {
                return finder->text.size;
            }
            finder_move_to(finder, finder->base + 64);
        }
        size_t place = finder->base + (size_t)__builtin_ctzll(finder->places);
        finder->places &= finder->places - 1;
        if (place >= from) {
            return place;
        }
    }
}

/* Adds the quoted field at `start`. Returns where it ends, or 0 if the line does not close it. */
static size_t split_quoted(CsvParser *parser, Bytes text, size_t start) {
    Span span = start_field(parser, text, start);
    if (!scan_quoted(parser, text, &span)) {
        return 0;
    }
    CsvField field = {bytes_of(text.data + span.start, span.end - span.start), true};
    if (span.has_escapes) {
        unescape(parser, &field);
    }
    add_field(parser, field);
    return span.end + 1;
}

/*
 * The fast way, for a whole record in one line of the usual dialect. Returns false for any other
 * line, which must then be parsed from its start.
 */
static bool split_usual(CsvParser *parser, Bytes text) {
    const CsvDialect *dialect = &parser->dialect;
    if (parser->separator.size != 1 || dialect->padded || text.size < sizeof(uint64_t) ||
        (dialect->escape != 0 && text_contains(text, dialect->escape))) {
        return false;
    }
    char quote = dialect->quote;
    ByteFinder separators = {text, parser->separator.data[0] * UINT64_C(0x0101010101010101), 0, 0};
    finder_move_to(&separators, 0);
    for (size_t start = 0; start <= text.size;) {
        size_t end = 0;
        if (has_mark_at(text, start, quote)) {
            end = split_quoted(parser, text, start);
            if (end == 0 || finder_next(&separators, end) != end) {
                return false;
            }
        } else {
            end = finder_next(&separators, start);
            add_field(parser, (CsvField){bytes_of(text.data + start, end - start), false});
        }
        start = end + 1;
    }
    return true;
}

static void start_record(CsvParser *parser) {
    parser->count = 0;
    parser->unkept_extent = 0;
    parser->has_quotes = false;
    parser->has_inner_quotes = false;
    if (parser->unescaped.used > 0) {
        arena_reset(&parser->unescaped);
    }
}

static void finish_record(const CsvParser *parser, CsvRecord *record) {
    size_t extent = MIN(parser->count, parser->most);
    while (extent > 0 && csv_field_is_blank(parser->fields[extent - 1])) {
        extent--;
    }
    record->fields = parser->fields;
    record->count = parser->count;
    record->extent = MAX(extent, parser->unkept_extent);
    record->has_quotes = parser->has_quotes;
    record->has_inner_quotes = parser->has_inner_quotes;
}

CsvOutcome csv_parser_take(CsvParser *parser, Line line, CsvRecord *record, Error *error) {
    *record = (CsvRecord){.whole = line, .spans_lines = parser->open};
    Span field = parser->open_field;
    if (parser->open) {
        if (!line_extend(parser->open_text, line.text, parser->open_line, parser->limit, error)) {
            return CSV_RECORD_TOO_LONG;
        }
        record->whole = (Line){bytes_of_buffer(parser->open_text), parser->open_line};
    } else {
        start_record(parser);
        if (split_usual(parser, line_without_end(line.text))) {
            finish_record(parser, record);
            return CSV_RECORD_WHOLE;
        }
        start_record(parser);
        field = start_field(parser, line.text, 0);
    }
    CsvOutcome outcome = scan_fields(parser, record->whole.text, field);
    if (outcome == CSV_RECORD_WHOLE) {
        resolve_spans(parser, record->whole.text);
        finish_record(parser, record);
    }
    if (outcome == CSV_RECORD_OPEN && !parser->open) {
        parser->open_line = line.number;
        parser->open_text->len = 0;
        if (!line_extend(parser->open_text, line.text, line.number, parser->limit, error)) {
            return CSV_RECORD_TOO_LONG;
        }
    }
    parser->open = outcome == CSV_RECORD_OPEN;
    return outcome;
}

bool csv_text_fits(Bytes text, CsvDialect dialect, size_t width) {
    g_autoptr(CsvParser) parser = csv_parser_new(dialect, SIZE_MAX);
    csv_parser_keep_at_most(parser, 0);
    while (text.size > 0) {
        Line line = {line_first_of(text), 0};
        text = bytes_skip(text, line.text.size);
        CsvRecord record;
        CsvOutcome outcome = csv_parser_take(parser, line, &record, &(Error){0});
        bool fits = outcome == CSV_RECORD_WHOLE && (record.extent == 0 || record.count == width);
        if (!fits && outcome != CSV_RECORD_OPEN) {
            return false;
        }
    }
    return !parser->open;
}
