#include "fs/format/reader.h"

#include "fs/format/csv_options.h"
#include "fs/format/csv_reader.h"
#include "fs/format/json_array.h"
#include "fs/format/json_reader.h"

enum {
    /* A file that starts with more white space than this is not searched for JSON. */
    LONGEST_START = 64 << 10
};

struct Reader {
    Reading reading;
    CsvDialect dialect;
    GString *start; /* the text so far, until it shows which readers are needed; then NULL */

    /* One of these two splits the text into pieces. */
    Lines *lines;
    JsonArray *array;
    /* One of these two reads the pieces. */
    CsvReader *csv;
    JsonReader *json;
};

static bool names_json(const ReadOptions *options) {
    return options->format == FORMAT_JSONL || options->format == FORMAT_DUMP;
}

static bool has_csv_options(const ReadOptions *options) {
    return options->columns != NULL || options->no_header || options->header_line > 0 ||
           options->separator != NULL || options->quote != NULL || options->escape != NULL ||
           options->comment != NULL || options->skip_footer > 0 || options->short_rows;
}

/* Refuses known binary formats by name. An error about some stray byte would hide the cause. */
static bool check_is_text(Bytes text, bool is_converted, Error *error) {
    static const struct {
        size_t offset;
        const char *signature;
        const char *message;
    } kinds[] = {
        {0, "PK\3\4", "the file is a workbook or a zip archive; save it as CSV, or unpack it"},
        {0, "\xD0\xCF\x11\xE0", "the file is a workbook; save it as CSV"},
        {0, "PAR1\x15",
         "the file is Parquet; convert it, as in duckdb -c \"copy (from 'FILE.parquet') to "
         "'FILE.csv'\""},
        {0, "SQLite format 3",
         "the file is an SQLite database; convert it, as in sqlite3 -csv -header FILE 'select * "
         "from TABLE'"},
        {0, "7z\xBC\xAF", "the file is a 7-Zip archive; unpack it"},
        {0, "\x04\x22\x4D\x18", "the file is compressed with LZ4; pipe it through lz4 -dc"},
        {0, "\x1F\x8B", "the file is compressed twice; decompress it once first"},
        {257, "ustar", "the file is a tar archive; unpack it, or pipe it through tar -xO"},
    };
    bool is_binary = false;
    for (size_t i = 0; i < MIN(text.size, 512); i++) {
        is_binary |= text.data[i] < ' ' && !g_ascii_isspace(text.data[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        Bytes signature = bytes_of_text(kinds[i].signature);
        if (bytes_start_with(bytes_skip(text, kinds[i].offset), signature) && is_binary) {
            return error_set(error, EILSEQ, "%s", kinds[i].message);
        }
    }
    /* UTF-32's little-endian BOM starts with UTF-16's, so such a file has been taken for that. */
    if (bytes_start_with(text, bytes_of("\0", 1)) && is_converted) {
        return error_set(error, EILSEQ,
                         "the file is not UTF-16; try widefs import --encoding utf-32");
    }
    for (size_t odd = 0; odd < 2 && text.size >= 4; odd++) {
        if (text.data[odd] == 0 && text.data[odd + 2] == 0) {
            return error_set(error, EILSEQ,
                             "the file is not UTF-8; try widefs import --encoding utf-16%s",
                             odd == 1 ? "le" : "be");
        }
    }
    return true;
}

static bool take_piece(void *context, Line piece, Error *error) {
    Reader *reader = context;
    const Reading *reading = &reader->reading;
    if (piece.number == 1 && reader->lines != NULL &&
        !check_is_text(piece.text, charset_converts(reading->charset), error)) {
        return line_blame(1, error);
    }
    return reader->csv != NULL ? csv_reader_take(reader->csv, piece, error)
                               : json_reader_take(reader->json, piece, error);
}

/* Sets `start` to the first characters that are not white space, as many as it has room for. */
static void find_visible_start(Bytes text, char start[static 4]) {
    size_t count = 0;
    for (size_t i = 0; i < MIN(text.size, LONGEST_START) && count < 3; i++) {
        if (!g_ascii_isspace(text.data[i])) {
            start[count++] = text.data[i] != 0 ? (char)text.data[i] : '?';
        }
    }
    start[count] = '\0';
}

/* Arrays of anything but objects count too, so that they are refused, and not taken for a header.
 */
static bool starts_as_json(const char *start) {
    static const char *const starts[] = {"{\"", "[{\"", "[{}", "[\"", "[[\""};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        if (g_str_has_prefix(start, starts[i])) {
            return true;
        }
    }
    return strcmp(start, "[]") == 0 || (g_str_has_prefix(start, "[[") && g_ascii_isdigit(start[2]));
}

static void choose_readers(Reader *reader, const char *start) {
    Reading *reading = &reader->reading;
    reading->is_json = names_json(&reading->options) ||
                       (starts_as_json(start) && !has_csv_options(&reading->options));
    size_t limit = reading->options.line_limit;
    if (reading->is_json && start[0] == '[') {
        reader->array = json_array_new(limit, take_piece, reader);
    } else {
        reader->lines = lines_new(&(LinesOptions){!reading->is_json, limit, take_piece, reader});
    }
    if (reading->is_json) {
        reader->json = json_reader_new(reading);
    } else {
        reader->csv = csv_reader_new(reading, reader->dialect);
    }
}

static bool split(Reader *reader, Bytes text, Error *error) {
    return reader->array != NULL ? json_array_feed(reader->array, text, error)
                                 : lines_feed(reader->lines, text, error);
}

/* Chooses the readers and gives them the text so far, unless more is needed to choose by. */
static bool pass_start_on(Reader *reader, bool at_end, Error *error) {
    char start[4];
    find_visible_start(bytes_of_buffer(reader->start), start);
    bool may_become_json = start[0] == '[' ? strlen(start) < 3 : g_str_has_prefix("{", start);
    if (may_become_json && !at_end && reader->start->len < LONGEST_START) {
        return true;
    }
    choose_readers(reader, start);
    g_autoptr(GString) text = g_steal_pointer(&reader->start);
    return split(reader, bytes_of_buffer(text), error);
}

static bool take_text(void *context, Bytes text, Error *error) {
    Reader *reader = context;
    if (reader->start == NULL) {
        return split(reader, text, error);
    }
    buffer_add(reader->start, text);
    return pass_start_on(reader, false, error);
}

static bool check_options(const ReadOptions *options, CsvDialect *dialect, Error *error) {
    if (names_json(options) && has_csv_options(options)) {
        return error_set(error, EINVAL,
                         "JSON has no header, separator or quoting to choose; leave out the "
                         "options for CSV");
    }
    if (options->columns != NULL && options->columns[0] == NULL) {
        return error_set(error, EINVAL, "--columns is empty; name each column, as in id,name");
    }
    if (options->columns != NULL && options->no_header) {
        return error_set(error, EINVAL,
                         "--columns and --no-header both name the columns; keep one");
    }
    return csv_options_parse(options, dialect, error);
}

Reader *reader_new(const ReadOptions *options, const RecordSink *sink, Error *error) {
    CsvDialect dialect;
    if (!check_options(options, &dialect, error)) {
        return NULL;
    }
    Reader *reader = g_new0(Reader, 1);
    reader->dialect = dialect;
    reader->start = g_string_new(NULL);
    Reading *reading = &reader->reading;
    reading->options = *options;
    reading->options.line_limit = options->line_limit > 0 ? options->line_limit : LINE_MAX_SIZE;
    reading->sink = *sink;
    reading->mapping = mapping_new(&reading->options, &reading->sink, &reading->notices, error);
    reading->charset = charset_new(options->encoding, take_text, reader, error);
    if (reading->mapping == NULL || reading->charset == NULL) {
        reader_free(reader);
        return NULL;
    }
    return reader;
}

void reader_free(Reader *reader) {
    if (reader == NULL) {
        return;
    }
    csv_reader_free(reader->csv);
    json_reader_free(reader->json);
    lines_free(reader->lines);
    json_array_free(reader->array);
    buffer_free(reader->start);
    charset_free(reader->reading.charset);
    mapping_free(reader->reading.mapping);
    notices_free(&reader->reading.notices);
    first_fault_free(&reader->reading.fault);
    g_free(reader);
}

/*
 * Adds the line number to a conversion error, since the converter counts no lines. Returns false.
 */
static bool blame_bad_byte(const Reader *reader, Error *error) {
    if (!charset_met_bad_byte(reader->reading.charset)) {
        return false;
    }
    uint64_t line = reader->lines != NULL   ? lines_next_number(reader->lines)
                    : reader->array != NULL ? json_array_line(reader->array)
                                            : 1;
    return line_blame(line, error);
}

bool reader_feed(Reader *reader, Bytes chunk, Error *error) {
    if (!charset_feed(reader->reading.charset, chunk, error)) {
        return blame_bad_byte(reader, error);
    }
    return true;
}

bool reader_finish(Reader *reader, Error *error) {
    if (!charset_finish(reader->reading.charset, error)) {
        return blame_bad_byte(reader, error);
    }
    if (reader->start != NULL && !pass_start_on(reader, true, error)) {
        return false;
    }
    bool split_all = reader->array != NULL ? json_array_finish(reader->array, error)
                                           : lines_finish(reader->lines, error);
    if (!split_all) {
        return false;
    }
    return reader->csv != NULL ? csv_reader_finish(reader->csv, error) : true;
}

bool reader_check_rows(const Reader *reader, Error *error) {
    return first_fault_refuse(&reader->reading.fault, error);
}

bool reader_lacks_key(const Reader *reader) {
    return reader->reading.fault.is_held && reader->reading.fault.kind == FAULT_NO_KEY;
}

void reader_add_report(const Reader *reader, GString *out) {
    notices_add_text(&reader->reading.notices, out);
}
