#include "fs/format/csv_sample.h"

#include "fs/format/notices.h"
#include "fs/format/text.h"
#include "index/number.h"
#include "store/base/time.h"

enum {
    /* Enough to judge a record by; a wider one is still counted in full. */
    FIELDS_JUDGED = 4096,
    /* Likewise for the bytes of a field. */
    BYTES_JUDGED = 256,
    SHORTEST_HASH = 7,
    FIRST_YEAR = 1700,
    LAST_YEAR = 2199,
};

static bool is_word(Bytes text, const char *word) {
    return text.size == strlen(word) &&
           g_ascii_strncasecmp((const char *)text.data, word, text.size) == 0;
}

/* What people and programs write for a missing number. A spreadsheet's errors start with '#'. */
static bool stands_for_no_number(Bytes text) {
    static const char *const words[] = {
        "-",
        "--",
        "---",
        "–",
        "—",
        ".",
        "..",
        "...",
        "?",
        "??",
        "???",
        "*",
        "inf",
        "-inf",
        "infinity",
        "-infinity",
        "<na>",
        "n.a.",
        "n.d.",
        "nil",
        "none",
        "(none)",
        "(null)",
        "missing",
        "pending",
        "tba",
        "tbc",
        "tbd",
        "unavailable",
        "undefined",
        "unknown",
        "withheld",
        "no data",
        "not applicable",
        "not available",
        "not known",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (is_word(text, words[i])) {
            return true;
        }
    }
    return is_null_marker(text) || (text.data[0] == '#' && text.data[text.size - 1] == '!');
}

/* Leaves out a sign or a currency before a number, as in "<5" or "€5". */
static Bytes without_sign(Bytes text) {
    static const char *const signs[] = {"+", "-", "<", ">", "~", "(", "$", "€", "£", "¥"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++) {
        Bytes sign = bytes_of_text(signs[i]);
        if (text.size > sign.size && bytes_start_with(text, sign)) {
            return bytes_skip(text, sign.size);
        }
    }
    return text;
}

/* As "1,5" or "1,234.50". */
static bool is_number_with_comma(Bytes text) {
    bool is_number = g_ascii_isdigit(text.data[0]) && text_contains(text, ',');
    for (size_t i = 0; i < text.size; i++) {
        is_number &= g_ascii_isdigit(text.data[i]) || text.data[i] == ',' || text.data[i] == '.';
    }
    return is_number;
}

static FieldKind kind_of(Bytes text) {
    uint64_t year = 0;
    Number number;
    if (text.size == 0) {
        return FIELD_BLANK;
    }
    if (stands_for_no_number(text)) {
        return FIELD_MISSING;
    }
    if (text.size == 4 && count_parse(text, LAST_YEAR, &year) && year >= FIRST_YEAR) {
        return FIELD_YEAR;
    }
    Bytes digits = without_sign(text);
    if (number_parse(text, &number) || is_number_with_comma(digits)) {
        return FIELD_NUMBER;
    }
    return g_ascii_isdigit(digits.data[0]) ? FIELD_FIGURE : FIELD_WORDS;
}

static bool is_address(Bytes text) {
    bool is_email = text_contains(bytes_skip(text, 1), '@');
    bool is_path = text.size > 1 && text.data[0] == '/';
    bool is_url = text.size > 0 && memmem(text.data, text.size, "://", 3) != NULL;
    return (is_email || is_path || is_url) && !text_contains(text, ' ');
}

/* As a UUID or a checksum. */
static bool is_hexadecimal(Bytes text) {
    bool is_hex = text.size >= SHORTEST_HASH;
    for (size_t i = 0; i < text.size; i++) {
        is_hex &= g_ascii_isxdigit(text.data[i]) || text.data[i] == '-';
    }
    return is_hex;
}

static size_t count_numbers(Bytes text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        count += g_ascii_isdigit(text.data[i]) && (i == 0 || !g_ascii_isdigit(text.data[i - 1]));
    }
    return count;
}

static FieldShape shape_of_field(Bytes text) {
    FieldShape shape = {.kind = kind_of(text), .is_code = true};
    if (is_word(text, "true") || is_word(text, "false") || is_word(text, "yes") ||
        is_word(text, "no")) {
        shape.pattern = 1;
        return shape;
    }
    if (is_address(text)) {
        return (FieldShape){.kind = FIELD_WORDS, .pattern = 2, .is_code = true};
    }
    size_t numbers = count_numbers(text);
    if (numbers > 1 && shape.kind == FIELD_WORDS && is_hexadecimal(text)) {
        shape.kind = FIELD_FIGURE;
    }
    shape.is_code = numbers > 0;
    shape.has_numbers = numbers > 1;
    shape.is_lower_case = text.size > 0 && g_ascii_islower(text.data[0]);
    uint8_t previous = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        /* The letters of "B7" and "May 3, 2030" vary down a column. Those of "col1" name it. */
        bool varies = numbers > 1 ? g_ascii_isalpha(byte) : numbers == 1 && g_ascii_isupper(byte);
        uint8_t symbol = g_ascii_isdigit(byte) ? '0' : varies ? 'A' : byte;
        if (symbol != previous || !(varies || symbol == '0')) {
            shape.pattern = shape.pattern * 257 + symbol;
        }
        previous = symbol;
    }
    return shape;
}

static bool is_identifier(Bytes text) {
    for (size_t i = 1; i < text.size; i++) {
        if (!g_ascii_isalnum(text.data[i]) &&
            !text_contains(bytes_of_text("_:.-"), (char)text.data[i])) {
            return false;
        }
    }
    return text.size > 0 && g_ascii_islower(text.data[0]) && text.data[text.size - 1] != ':';
}

bool csv_text_has_label(Bytes text) {
    return text.size > 0 && memmem(text.data, text.size, ": ", 2) != NULL;
}

static RecordShape shape_of_record(const CsvRecord *record, Arena *arena) {
    size_t judged = MIN(record->extent, FIELDS_JUDGED);
    FieldShape *fields = arena_take(arena, judged * sizeof *fields);
    Bytes start = text_trim(record->fields[0].text);
    RecordShape shape = {
        .line = record->whole.number,
        .width = record->count,
        .extent = record->extent,
        .filled = record->extent - judged,
        .fields = fields,
        .judged = judged,
        .is_remark = bytes_start_with(start, bytes_of_text("#")),
        .is_prose_remark = bytes_start_with(start, bytes_of_text("# ")),
        .is_spaced = record->count > 1,
        .is_identifiers = true,
        .is_export = text_is(start, "key") && record->extent == record->count,
    };
    Bytes first = BYTES_EMPTY;
    bool has_figure = false;
    for (size_t i = 0; i < judged; i++) {
        CsvField field = record->fields[i];
        Bytes text = text_trim(bytes_first(field.text, BYTES_JUDGED));
        fields[i] = shape_of_field(text);
        if (!csv_field_is_blank(field)) {
            if (shape.filled == 0) {
                shape.first = i;
                first = text;
            }
            shape.filled++;
        }
        has_figure |= field_is_figure(fields[i]);
        shape.is_export &= i == 0 || text_contains(field.text, ':');
        shape.is_identifiers &= is_identifier(text);
        shape.is_spaced &=
            i == 0 || (!field.quoted && bytes_start_with(field.text, bytes_of_text(" ")));
    }
    shape.is_spaced &= judged > 1;
    shape.is_wordy = !has_figure;
    bool ends_in_colon = first.size > 0 && first.data[first.size - 1] == ':';
    shape.is_labelled =
        shape.filled == 2 ? ends_in_colon : shape.filled == 1 && csv_text_has_label(first);
    shape.is_phrase = text_contains(first, ' ');
    shape.starts_with_key = is_word(first, "key") || is_word(first, "id");
    return shape;
}

/* A quoted field after ", " holds separators only for a parser that skips the space. */
static bool pads_quotes(Bytes line, CsvDialect dialect) {
    size_t size = strlen(dialect.separator);
    const uint8_t *first = size > 0 ? memmem(line.data, line.size, dialect.separator, size) : NULL;
    if (first == NULL || dialect.quote == 0) {
        return false;
    }
    g_autofree char *padded = g_strdup_printf("%s %c", dialect.separator, dialect.quote);
    return bytes_start_with(bytes_skip(line, (size_t)(first - line.data) + size),
                            bytes_of_text(" ")) &&
           memmem(line.data, line.size, padded, strlen(padded)) != NULL;
}

/* Reads the record that starts at `lines[0]`, and sets how many lines it takes. */
static CsvOutcome read_record(CsvDialect dialect, const Line *lines, size_t count, size_t *used,
                              RecordShape *shape, Arena *arena) {
    dialect.padded = pads_quotes(lines[0].text, dialect);
    g_autoptr(CsvParser) parser = csv_parser_new(dialect, SIZE_MAX);
    csv_parser_keep_at_most(parser, FIELDS_JUDGED);
    CsvOutcome outcome = CSV_RECORD_OPEN;
    CsvRecord record;
    for (*used = 0; *used < count && outcome == CSV_RECORD_OPEN; ++*used) {
        outcome = csv_parser_take(parser, lines[*used], &record, &(Error){0});
    }
    if (outcome == CSV_RECORD_WHOLE) {
        *shape = shape_of_record(&record, arena);
        shape->is_spaced |= dialect.padded;
        CsvDialect unpadded = dialect;
        unpadded.padded = false;
        shape->needs_padding =
            dialect.padded && !csv_text_fits(record.whole.text, unpadded, record.count);
    }
    return outcome;
}

static bool has_quote_before(Bytes line, char quote, char next) {
    const char pair[] = {quote, next};
    return memmem(line.data, line.size, pair, sizeof pair) != NULL;
}

static bool has_quote_at_other_separator(Bytes line, CsvDialect dialect) {
    for (const char *other = CSV_SEPARATORS; *other != '\0'; other++) {
        if (*other != dialect.separator[0] && has_quote_before(line, dialect.quote, *other)) {
            return true;
        }
    }
    return false;
}

/*
 * Reads a record whose quotes are broken: with backslash escapes if that works, or else with quotes
 * as text. It is not refused here, since a title may have any quotes, and csv_table.c checks the
 * rows.
 */
static void read_broken_record(CsvDialect dialect, const Line *lines, size_t count, size_t *used,
                               RecordShape *shape, Arena *arena) {
    bool is_foreign = has_quote_at_other_separator(lines[0].text, dialect);
    CsvDialect escaped = dialect;
    escaped.escape = '\\';
    if (read_record(escaped, lines, count, used, shape, arena) == CSV_RECORD_WHOLE) {
        shape->is_escaped = true;
        return;
    }
    dialect.quote = 0;
    dialect.escape = 0;
    read_record(dialect, lines, 1, used, shape, arena);
    shape->is_foreign = is_foreign;
}

CsvSample csv_sample_read(const Line *lines, size_t count, bool is_whole_file, CsvDialect dialect,
                          const char *comment, Arena *arena) {
    CsvSample sample = {.dialect = dialect,
                        .records = arena_take(arena, count * sizeof(RecordShape))};
    for (size_t i = 0; i < count; i++) {
        sample.has_lone_backslash |= csv_text_has_lone_backslash(lines[i].text);
    }
    bool follows_blank = false;
    bool met_unclosed_quote = false;
    size_t next = 0;
    while (next < count) {
        if (next > 0 && text_is_comment(lines[next].text, comment)) {
            next++;
            continue;
        }
        RecordShape shape = {0};
        size_t used = 0;
        /* Searching to the end again for each line would take quadratic time. */
        size_t reach = met_unclosed_quote ? 1 : count - next;
        CsvOutcome outcome = read_record(dialect, lines + next, reach, &used, &shape, arena);
        if (outcome == CSV_RECORD_OPEN && !is_whole_file && sample.count > 1) {
            /* The sample ends inside this record. */
            break;
        }
        if (outcome != CSV_RECORD_WHOLE) {
            read_broken_record(dialect, lines + next, reach, &used, &shape, arena);
        }
        met_unclosed_quote |= outcome == CSV_RECORD_OPEN;
        Bytes text = line_without_end(lines[next].text);
        Bytes bom = bytes_of_text(TEXT_BOM);
        shape.text = bytes_skip(text, bytes_start_with(text, bom) ? bom.size : 0);
        next += used;
        if (shape.extent > 0) {
            shape.follows_blank = follows_blank;
            sample.records[sample.count++] = shape;
        }
        follows_blank = shape.extent == 0;
    }
    return sample;
}

size_t csv_sample_widest(const CsvSample *sample, size_t first) {
    size_t widest = first;
    for (size_t i = first + 1; i < sample->count; i++) {
        if (sample->records[i].extent > sample->records[widest].extent) {
            widest = i;
        }
    }
    return widest;
}

bool csv_sample_has_columns(const CsvSample *sample, size_t first) {
    bool is_split = false;
    for (size_t i = first; i < sample->count; i++) {
        is_split |= sample->records[i].width > 1;
    }
    return is_split;
}

bool csv_sample_needs_escapes(const CsvSample *sample, size_t first) {
    bool is_needed = false;
    for (size_t i = first; i < sample->count; i++) {
        is_needed |= sample->records[i].is_escaped;
    }
    return is_needed && !sample->has_lone_backslash;
}

bool csv_text_has_lone_backslash(Bytes text) {
    if (!text_contains(text, '\\')) {
        return false;
    }
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\\' && (i + 1 == text.size || text.data[i + 1] != '"')) {
            return true;
        }
    }
    return false;
}
