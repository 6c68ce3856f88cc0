/* Finds where the table starts and how it is laid out, and gives its lines to csv_table.h. */
#include "fs/format/csv_reader.h"

#include "fs/format/csv_options.h"
#include "fs/format/csv_sample.h"
#include "fs/format/csv_table.h"
#include "fs/format/footer.h"
#include "fs/format/text.h"
#include "store/base/arena.h"

#include <inttypes.h>

/* How much of a file is held back to find its layout in. */
enum {
    SAMPLE_ROWS = 100,
    SAMPLE_LINES = 1000, /* with blank lines, and those that start with '#' */
    SAMPLE_SIZE = 1 << 20,
    /* A header is judged by the rows below it, so a few are held even if they are long. */
    LEAST_SAMPLE_ROWS = 5,
    LARGEST_SAMPLE_SIZE = 64 << 20,
};

struct CsvReader {
    Reading *reading;
    CsvHints hints;
    Footer footer;
    bool has_seen_text;

    GArray *sample; /* of Line; NULL once it has been judged */
    size_t sample_rows;
    size_t lines_passed; /* how many of the sample's lines the table has had */
    Arena sample_texts;

    CsvTable *table; /* NULL until the layout is known */
};

/* Gives the table those lines of the sample that it has not had, from `first_line` on. */
static bool pass_sample_on(CsvReader *reader, uint64_t first_line, Error *error) {
    while (reader->lines_passed < reader->sample->len) {
        Line line = g_array_index(reader->sample, Line, reader->lines_passed);
        reader->lines_passed++;
        if (line.number < first_line) {
            reader->reading->notices.titles += text_trim(line.text).size > 0;
        } else if (!csv_table_take(reader->table, line, error)) {
            return false;
        }
    }
    return true;
}

static void drop_sample(CsvReader *reader) {
    g_clear_pointer(&reader->sample, g_array_unref);
    arena_free(&reader->sample_texts);
}

static bool judge_sample(CsvReader *reader, bool is_whole_file, Error *error) {
    CsvLayout layout;
    if (!csv_layout_find(&g_array_index(reader->sample, Line, 0), reader->sample->len,
                         is_whole_file, &reader->hints, &layout, error)) {
        return false;
    }
    if (reader->table == NULL) {
        reader->table = csv_table_new(reader->reading, &layout);
    } else if (layout.escapes_only_quotes) {
        csv_table_escape_quotes(reader->table);
    }
    if (!pass_sample_on(reader, layout.first_line, error)) {
        return false;
    }
    drop_sample(reader);
    return true;
}

static bool judge_first_line(CsvReader *reader, Line line, Error *error) {
    /*
     * With --skip-bad, wait for the full sample. Otherwise a bad first row would set the width, and
     * all good rows would be skipped.
     */
    if (reader->reading->sink.skip != NULL) {
        return true;
    }
    CsvLayout layout;
    LayoutCertainty certainty = csv_layout_from_first_line(line, &reader->hints, &layout);
    if (certainty == LAYOUT_UNKNOWN) {
        return true;
    }
    reader->table = csv_table_new(reader->reading, &layout);
    if (!pass_sample_on(reader, layout.first_line, error)) {
        return false;
    }
    if (certainty == LAYOUT_CERTAIN) {
        drop_sample(reader);
    }
    return true;
}

static bool add_to_sample(CsvReader *reader, Line line, Error *error) {
    Bytes text = text_trim(line.text);
    reader->sample_rows += text.size > 0 && text.data[0] != '#';
    size_t size = reader->sample_texts.used + line.text.size;
    bool is_full =
        reader->sample_rows == SAMPLE_ROWS || reader->sample->len + 1 == SAMPLE_LINES ||
        size >= (reader->sample_rows < LEAST_SAMPLE_ROWS ? LARGEST_SAMPLE_SIZE : SAMPLE_SIZE);
    if (is_full) {
        /* The last line may be huge, and is judged where it lies. */
        g_array_append_val(reader->sample, line);
        return judge_sample(reader, false, error);
    }
    line.text = arena_copy(&reader->sample_texts, line.text);
    g_array_append_val(reader->sample, line);
    if (reader->sample->len == 1) {
        return judge_first_line(reader, line, error);
    }
    /* A table that has begun keeps up, until a backslash: only the sample tells what that means. */
    bool keeps_up = reader->table != NULL && reader->lines_passed + 1 == reader->sample->len &&
                    !text_contains(line.text, '\\');
    return keeps_up ? pass_sample_on(reader, 0, error) : true;
}

/*
 * Excel takes a first line such as sep=; or "sep=;" to name the separator. A spreadsheet that does
 * not know the line saves it as a row, padded with separators of its own, and then it names none.
 */
static bool read_separator_line(CsvHints *hints, Bytes line) {
    Bytes text = line_without_end(line);
    size_t size = text.size;
    while (size > strlen("sep=;") &&
           text_contains(bytes_of_text(CSV_SEPARATORS), (char)text.data[size - 1])) {
        size--;
    }
    bool is_padded = size < text.size;
    text.size = size;
    if (text.size > 2 && text.data[0] == '"' && text.data[text.size - 1] == '"') {
        text = bytes_of(text.data + 1, text.size - 2);
    }
    if (text.size < 4 || g_ascii_strncasecmp((const char *)text.data, "sep=", 4) != 0) {
        return false;
    }
    text = bytes_skip(text, 4);
    if (text.size > 1 && text.data[text.size - 1] == ' ') {
        text.size--;
    }
    CsvDialect named = hints->dialect;
    if (!csv_dialect_set_separator(&named, text)) {
        return false;
    }
    if (!hints->separator_is_given && !is_padded) {
        hints->dialect = named;
        hints->separator_is_given = true;
    }
    return true;
}

/* Takes a line while the sample is empty, skipping blanks, comments, "sep=" and titles. */
static bool take_leading_line(CsvReader *reader, Line line, Error *error) {
    const ReadOptions *options = &reader->reading->options;
    bool is_blank = text_trim(line.text).size == 0;
    bool is_header = line.number == options->header_line;
    bool is_comment = !is_header && text_is_comment(line.text, options->comment);
    if (is_header && is_blank) {
        error_set(error, EINVAL, "the line is blank; give the header's line in --header-line");
        return line_blame(line.number, error);
    }
    if (is_blank || is_comment) {
        return true;
    }
    bool names_separator =
        !reader->has_seen_text && !is_header && read_separator_line(&reader->hints, line.text);
    reader->has_seen_text = true;
    if (names_separator || line.number < options->header_line) {
        reader->reading->notices.titles++;
        return true;
    }
    return add_to_sample(reader, line, error);
}

static bool take_line(void *context, Line line, Error *error) {
    CsvReader *reader = context;
    if (reader->sample == NULL) {
        return csv_table_take(reader->table, line, error);
    }
    return reader->sample->len == 0 ? take_leading_line(reader, line, error)
                                    : add_to_sample(reader, line, error);
}

CsvReader *csv_reader_new(Reading *reading, CsvDialect dialect) {
    const ReadOptions *options = &reading->options;
    CsvReader *reader = g_new0(CsvReader, 1);
    reader->reading = reading;
    reader->hints = (CsvHints){
        .dialect = dialect,
        .separator_is_given = options->separator != NULL,
        .quoting_is_given = options->quote != NULL || options->escape != NULL,
        .comment = options->comment,
        .header_is_given = options->header_line > 0,
        .names_are_given = options->columns != NULL || options->no_header,
        .allows_short_rows = options->short_rows,
        .width = options->columns != NULL ? g_strv_length((char **)options->columns) : 0,
    };
    reader->footer = (Footer){.size = options->skip_footer,
                              .limit = options->line_limit,
                              .take = take_line,
                              .context = reader};
    reader->sample = g_array_new(FALSE, FALSE, sizeof(Line));
    return reader;
}

void csv_reader_free(CsvReader *reader) {
    if (reader != NULL) {
        drop_sample(reader);
        footer_free(&reader->footer);
        csv_table_free(reader->table);
        g_free(reader);
    }
}

bool csv_reader_take(CsvReader *reader, Line line, Error *error) {
    return footer_take(&reader->footer, line, error);
}

bool csv_reader_finish(CsvReader *reader, Error *error) {
    reader->reading->notices.footers = reader->footer.count;
    if (reader->sample != NULL && reader->sample->len > 0 && !judge_sample(reader, true, error)) {
        return false;
    }
    if (reader->table != NULL) {
        return csv_table_finish(reader->table, error);
    }
    uint64_t header_line = reader->reading->options.header_line;
    if (header_line > 0) {
        return error_set(error, EINVAL,
                         "the file ends before line %" PRIu64
                         "; give the header's line in --header-line",
                         header_line);
    }
    return true;
}
