#include "fs/format/csv_layout.h"

#include "fs/format/csv_header.h"
#include "fs/format/csv_options.h"
#include "fs/format/fault.h"

#include <inttypes.h>

static const char SEPARATORS[] = CSV_SEPARATORS;

enum {
    SEPARATOR_COUNT = sizeof SEPARATORS - 1,
    /* Surveys have the most: the name, the question and an identifier. */
    MOST_HEADER_LINES = 3,
    MANY_FIGURES = 3,
};

/* One way to read the sample. Records are named by their index in it. */
typedef struct {
    const CsvSample *sample;
    size_t header;
    size_t row_width;
    size_t rows;    /* records below the header that have its fields */
    size_t misfits; /* and those that do not */
} CsvReading;

static const RecordShape *header_of(const CsvReading *reading) {
    return &reading->sample->records[reading->header];
}

/* Returns the header's width, or the width of most rows if they differ only in trailing blanks. */
static size_t find_row_width(const CsvSample *sample, size_t index) {
    const RecordShape *header = &sample->records[index];
    size_t width = header->width;
    size_t lead = 0;
    /* Boyer and Moore's majority vote. */
    for (size_t i = index + 1; i < sample->count; i++) {
        const RecordShape *row = &sample->records[i];
        bool has_other_values = row->extent > header->extent || row->width < header->extent;
        if (has_other_values && row->width != header->width) {
            continue;
        }
        if (lead == 0) {
            width = row->width;
        }
        lead = row->width == width ? lead + 1 : lead - 1;
    }
    bool is_outvoted = lead > 0 && !(sample->allows_short_rows && width < header->width);
    return is_outvoted ? width : header->width;
}

static CsvReading reading_of(const CsvSample *sample, size_t header) {
    CsvReading reading = {sample, header, find_row_width(sample, header), 0, 0};
    for (size_t i = header + 1; i < sample->count; i++) {
        const RecordShape *row = &sample->records[i];
        bool has_headings = row->extent <= sample->records[header].width;
        reading.rows +=
            csv_sample_fits(sample, row, reading.row_width) && has_headings && !row->is_foreign;
    }
    reading.misfits = sample->count - header - 1 - reading.rows;
    return reading;
}

static bool fits_most_rows(const CsvReading *reading) {
    return reading->rows > 0 && reading->rows >= reading->misfits;
}

static HeaderEvidence judge_header(const CsvReading *reading) {
    return csv_header_judge(reading->sample, reading->header, reading->row_width);
}

/* Whether some value below the header, other than a key, has no name above it. */
static bool lacks_names(const CsvReading *reading) {
    const RecordShape *header = header_of(reading);
    for (size_t i = reading->header + 1; i < reading->sample->count; i++) {
        const RecordShape *row = &reading->sample->records[i];
        for (size_t j = 1; row->width == reading->row_width && j < row->judged; j++) {
            if (row->fields[j].kind != FIELD_BLANK &&
                record_shape_field(header, j).kind == FIELD_BLANK) {
                return true;
            }
        }
    }
    return false;
}

/* Whether a blank line sets the record apart. That does not count in a double-spaced file. */
static bool is_set_apart(const CsvSample *sample, size_t index) {
    return sample->records[index].follows_blank && index + 1 < sample->count &&
           !sample->records[index + 1].follows_blank;
}

/* Whether the separators of a line are only punctuation, as in "Stock, May" above "sku,qty". */
static bool is_prose(const RecordShape *line, const RecordShape *table) {
    return line->is_spaced && !table->is_spaced;
}

/* Whether a line above the header could be a row of a list or table that has the line before it. */
static bool may_be_row(const RecordShape *line, const RecordShape *before) {
    bool is_note = line->is_remark || line->is_labelled || before->is_remark;
    return !is_note && !line->follows_blank && line->filled == before->filled;
}

/* Whether the line at `index`, above the header, could be the table's real header. */
static bool may_be_header(const CsvReading *reading, size_t index, HeaderEvidence evidence) {
    const RecordShape *header = header_of(reading);
    const RecordShape *line = &reading->sample->records[index];
    bool is_apart = is_set_apart(reading->sample, reading->header);
    if (line->is_remark && line->width != header->width) {
        return evidence.form != FORM_NAMES && line->filled > 1 && !line->is_spaced;
    }
    if (evidence.form != FORM_NAMES) {
        /* The header could be a row, so only plain text that stands apart is no header of it. */
        return line->width > 1 || !line->is_phrase || !is_apart || header->is_spaced;
    }
    if (line->filled == 1) {
        /* It may head a list whose values have separators in them. */
        return !is_apart && (line->is_identifiers || header->is_spaced);
    }
    if (line->filled >= header->filled) {
        return !is_prose(line, header) || !(is_apart || line->is_remark);
    }
    /* A blank line may as well follow a short header, if the first row has a word for a number. */
    bool may_head_rows =
        evidence.rests_on_one_word && line->is_wordy && index + 1 == reading->header;
    return !is_prose(line, header) && !line->is_labelled &&
           (!line[1].follows_blank || may_head_rows);
}

/* Whether the header is no row, and each line above it can only be a title. */
static bool is_only_start(const CsvReading *reading) {
    HeaderEvidence evidence = judge_header(reading);
    for (size_t i = 0; i < reading->header; i++) {
        const RecordShape *line = &reading->sample->records[i];
        if ((i > 0 && may_be_row(line, line - 1)) || may_be_header(reading, i, evidence)) {
            return false;
        }
    }
    return evidence.form != FORM_ROW && !(evidence.is_odd && reading->header > 0);
}

/* A line below the header that could be the real header, or the end of it. 0 if there is none. */
static size_t find_later_header(const CsvReading *reading) {
    const CsvSample *sample = reading->sample;
    const RecordShape *header = header_of(reading);
    if (header->is_export || (header->starts_with_key && header->is_wordy)) {
        return 0;
    }
    size_t lines = 1; /* of the header, if it went on to here */
    for (size_t i = reading->header + 1; i + 1 < sample->count; i++) {
        const RecordShape *line = &sample->records[i];
        if (line->filled < MIN(header->extent, 2) || (header->is_remark && line->is_prose_remark)) {
            continue;
        }
        lines++;
        if (line->width != header->width && line->width != reading->row_width) {
            continue;
        }
        bool is_apart = is_set_apart(sample, i);
        if (lines > MOST_HEADER_LINES && !is_apart) {
            continue;
        }
        CsvReading later = reading_of(sample, i);
        HeaderEvidence evidence = judge_header(&later);
        bool follows_title =
            lines == 2 && (is_apart || is_prose(header, line) || header->is_prose_remark ||
                           (header->is_labelled && reading->header == 0) || lacks_names(reading) ||
                           (line->starts_with_key && !header->is_identifiers));
        /* A word or two at the top of a column are values, unless more figures follow them. */
        bool is_weak = header->is_identifiers || (lines > 2 && !is_apart);
        bool is_named = evidence.figures >= (is_weak ? MANY_FIGURES : 1);
        bool follows_prose = lines == 2 && is_apart && is_prose(header, line);
        if (follows_prose || (evidence.form != FORM_ROW && (follows_title || is_named))) {
            return i;
        }
    }
    return 0;
}

static bool accounts_for_all(const CsvReading *reading) {
    return reading->misfits == 0 && is_only_start(reading) && find_later_header(reading) == 0;
}

/* The first of the records from `first` on whose values reach furthest. */
static size_t find_widest(const CsvSample *sample, size_t first) {
    size_t widest = first;
    for (size_t i = first + 1; i < sample->count; i++) {
        if (sample->records[i].extent > sample->records[widest].extent) {
            widest = i;
        }
    }
    return widest;
}

/* Whether a record from `first` on has several fields. */
static bool has_columns(const CsvSample *sample, size_t first) {
    bool is_split = false;
    for (size_t i = first; i < sample->count; i++) {
        is_split |= sample->records[i].width > 1;
    }
    return is_split;
}

/* Whether the line, the widest, could head rows that are mostly shorter, below a title or two. */
static bool may_head_short_rows(const CsvSample *sample, size_t index) {
    bool follows_list = false;
    for (size_t i = 1; i < index; i++) {
        follows_list |= may_be_row(&sample->records[i], &sample->records[i - 1]);
    }
    return has_columns(sample, index + 1) && !follows_list && !sample->records[index].is_spaced;
}

/*
 * The reading under one separator: the header is the first line with the fields of the rows below
 * it, unless that line can only be a title.
 */
static CsvReading find_header(const CsvSample *sample) {
    CsvReading top = reading_of(sample, 0);
    CsvReading found = top;
    bool is_found = false;
    for (size_t i = 0; i < sample->count; i++) {
        const RecordShape *line = &sample->records[i];
        bool omits_key_name = line->first == 1 && line->extent == line->width;
        if (line->filled + omits_key_name < 2 || (line->is_remark && is_found)) {
            continue;
        }
        CsvReading reading = reading_of(sample, i);
        if (fits_most_rows(&reading) && (!is_found || is_only_start(&reading))) {
            found = reading;
            is_found = true;
        }
    }
    /* Rows that have the first line's fields belong to it, though most may be ragged. */
    bool top_has_rows = top.rows > 0 && header_of(&top)->filled > 1;
    if (top_has_rows && judge_header(&found).form == FORM_ROW) {
        found = top;
    }
    size_t widest = find_widest(sample, 0);
    bool is_prose_above =
        found.header < widest && is_prose(header_of(&found), &sample->records[widest]);
    if ((!is_found || is_prose_above) && may_head_short_rows(sample, widest)) {
        return reading_of(sample, widest);
    }
    return found;
}

/* With given names there is no header to fit, so the rows must fit the names, or each other. */
static CsvReading reading_of_rows(const CsvSample *sample, const CsvHints *hints) {
    size_t first_row = MIN(hints->header_is_given ? 1 : 0, sample->count - 1);
    size_t width = hints->width > 0 ? hints->width : sample->records[first_row].width;
    if (sample->allows_short_rows && hints->width == 0) {
        width = MAX(width, sample->records[find_widest(sample, first_row)].extent);
    }
    CsvReading reading = {sample, 0, width, 0, 0};
    size_t longer = 0;
    for (size_t i = first_row; i < sample->count; i++) {
        const RecordShape *row = &sample->records[i];
        bool ends_blank = row->width == width + 1 && row->extent <= width;
        longer += ends_blank;
        reading.rows += csv_sample_fits(sample, row, width) || ends_blank;
    }
    reading.misfits = sample->count - first_row - reading.rows;
    reading.row_width += longer * 2 > reading.rows;
    return reading;
}

/* Lists the options that make this line the header, if the lines below can be its rows. */
static void suggest_header(const CsvReading *reading, GString *options) {
    if (reading->misfits > 0) {
        return;
    }
    bool is_list = reading->sample->dialect.separator[0] == '\0';
    g_autofree char *option =
        g_strdup_printf("%s--header-line %" PRIu64 "%s", is_list ? "--separator none " : "",
                        header_of(reading)->line, lacks_names(reading) ? " --fix-names" : "");
    remedy_add_option(options, option);
}

/* The same for the first line. `list` is the sample without a separator. */
static void suggest_top(const CsvReading *top, const CsvSample *list, GString *options) {
    if (top->misfits == 0 || header_of(top)->width > 1) {
        suggest_header(top, options);
        return;
    }
    CsvReading column = reading_of(list, 0);
    suggest_header(&column, options);
    size_t later = find_later_header(&column);
    if (later > 0) {
        column = reading_of(list, later);
        suggest_header(&column, options);
    }
}

/* Lists the options that make the widest line above the header the header of shorter rows. */
static void suggest_short_rows(const CsvReading *reading, GString *options) {
    const CsvSample *sample = reading->sample;
    size_t widest = find_widest(sample, 0);
    if (widest <= reading->header && reading_of(sample, widest).misfits > 0) {
        g_autofree char *option =
            g_strdup_printf("--header-line %" PRIu64 " --short-rows", sample->records[widest].line);
        remedy_add_option(options, option);
    }
}

/* Lists the options that make `first` the first row of a table without a header. */
static void suggest_no_header(const CsvReading *first, GString *options) {
    bool follows_comments = !header_of(first)->is_remark;
    for (size_t i = 0; i < first->header; i++) {
        follows_comments &= first->sample->records[i].is_remark;
    }
    if (first->header == 0 || follows_comments) {
        remedy_add_option(options,
                          first->header == 0 ? "--no-header" : "--no-header --comment '#'");
        return;
    }
    g_autofree char *option =
        g_strdup_printf("--no-header --header-line %" PRIu64, header_of(first)[-1].line);
    remedy_add_option(options, option);
}

/* The same for a line above the header that has figures, and may be a row with fewer fields. */
static void suggest_short_first_row(const CsvReading *reading, GString *options) {
    const RecordShape *records = reading->sample->records;
    size_t index = 0;
    while (index < reading->header && records[index].is_remark) {
        index++;
    }
    const RecordShape *line = &records[index];
    if (index < reading->header && !line->is_wordy && line->width > 1 &&
        line->width < reading->row_width) {
        CsvReading first = reading_of(reading->sample, index);
        suggest_no_header(&first, options);
        g_string_append(options, " --short-rows");
    }
}

static bool refuse_headers(const CsvReading *upper, const CsvReading *lower, const CsvSample *list,
                           Error *error) {
    g_autoptr(GString) options = g_string_new(NULL);
    suggest_top(upper, list, options);
    suggest_short_rows(lower, options);
    HeaderEvidence evidence = judge_header(lower);
    if (upper->misfits == 0 && (judge_header(upper).form == FORM_ROW || lacks_names(upper))) {
        suggest_no_header(upper, options);
    }
    if (upper->misfits > 0 &&
        (lower->header == 1 || evidence.form != FORM_NAMES || evidence.is_odd)) {
        suggest_no_header(lower, options);
    }
    const char *remedy = options->len > 0 ? "use" : "keep to one table in a file, or use";
    uint64_t line = header_of(lower)->line;
    g_autofree char *option = g_strdup_printf("--header-line %" PRIu64, line);
    remedy_add_option(options, option);
    error_set(error, EINVAL,
              "the header could be this line or line %" PRIu64 "; %s widefs import %s", line,
              remedy, options->str);
    return line_blame(header_of(upper)->line, error);
}

static bool refuse_row_as_header(const CsvReading *reading, const CsvSample *list, Error *error) {
    const RecordShape *header = header_of(reading);
    g_autoptr(GString) options = g_string_new(NULL);
    if (reading->header == 0) {
        g_string_printf(options, "--columns with %zu %s", reading->row_width,
                        reading->row_width == 1 ? "name" : "names");
    } else {
        CsvReading top = reading_of(reading->sample, 0);
        suggest_top(&top, list, options);
        suggest_short_first_row(reading, options);
    }
    suggest_short_rows(reading, options);
    suggest_no_header(reading, options);
    error_set(error, EINVAL,
              "this looks like a row, not a header; use widefs import %s or --header-line %" PRIu64
              "%s",
              options->str, header->line, lacks_names(reading) ? " --fix-names" : "");
    return line_blame(header->line, error);
}

/* Refuses a reading that may pass over a line of data, or take one as the header. */
static bool check_header(const CsvReading *reading, const CsvSample *list, Error *error) {
    bool is_start = is_only_start(reading);
    size_t later = find_later_header(reading);
    if (later > 0) {
        CsvReading lower = reading_of(reading->sample, later);
        if (is_start || judge_header(&lower).form == FORM_NAMES) {
            return refuse_headers(reading, &lower, list, error);
        }
    }
    if (is_start) {
        return true;
    }
    if (judge_header(reading).form == FORM_ROW) {
        return refuse_row_as_header(reading, list, error);
    }
    CsvReading top = reading_of(reading->sample, 0);
    return refuse_headers(&top, reading, list, error);
}

static bool is_tabbed(const CsvReading *reading) {
    return reading->sample->dialect.separator[0] == '\t';
}

/* Whether only this reading accounts for all lines, or it leaves fewer outside its table. */
static bool fits_better(const CsvReading *reading, const CsvReading *other) {
    if (header_of(reading)->line != header_of(other)->line &&
        accounts_for_all(reading) != accounts_for_all(other)) {
        return accounts_for_all(reading);
    }
    size_t outside = reading->header + reading->misfits;
    size_t other_outside = other->header + other->misfits;
    if (outside != other_outside) {
        return outside < other_outside;
    }
    return is_tabbed(reading) || (!is_tabbed(other) && reading->rows > other->rows);
}

/* Whether the file could as well have the separator of `other`. */
static bool is_rival(const CsvReading *other, const CsvReading *best, const CsvHints *hints) {
    uint64_t line = header_of(other)->line;
    /* Values rarely hold tabs, so they win unless they make fewer columns in a file called CSV. */
    bool tab_wins = is_tabbed(best) && line >= header_of(best)->line &&
                    (best->row_width >= other->row_width || hints->dialect.separator[0] == '\t');
    if (other == best || tab_wins) {
        return false;
    }
    if (line == header_of(best)->line) {
        /* A ragged line here and there is no reason to prefer another separator. */
        bool fits_nearly = other->rows > other->misfits && other->misfits <= 1 + other->rows / 10;
        bool may_have_short_rows = other->rows > 0 && other->row_width > best->row_width;
        return fits_nearly || may_have_short_rows || !fits_better(best, other);
    }
    /* If most rows are short, a separator inside their values may seem to fit better. */
    bool heads_short_rows = line < header_of(best)->line &&
                            may_head_short_rows(other->sample, other->header) &&
                            is_only_start(other);
    if (heads_short_rows && !accounts_for_all(best)) {
        return true;
    }
    return other->misfits == 0 && (line < header_of(best)->line || accounts_for_all(other));
}

static bool refuse_separators(const CsvReading *best, const CsvReading *rival, Error *error) {
    const char *one = csv_separator_name(best->sample->dialect.separator);
    const char *other = csv_separator_name(rival->sample->dialect.separator);
    error_set(error, EINVAL,
              "the separator could be %s or %s; use widefs import --separator %s or --separator %s",
              one, other, one, other);
    return line_blame(header_of(best)->line, error);
}

/* Samples the lines once for each candidate separator. The format's own is first, to win ties. */
static size_t read_samples(const Line *lines, size_t count, bool is_whole_file,
                           const CsvHints *hints, CsvSample *samples, Arena *arena) {
    CsvDialect dialect = hints->dialect;
    size_t made = 0;
    samples[made++] = csv_sample_read(lines, count, is_whole_file, dialect, hints->comment, arena);
    for (size_t i = 0; !hints->separator_is_given && i < SEPARATOR_COUNT; i++) {
        char separator = SEPARATORS[i];
        if (separator != hints->dialect.separator[0] && separator != dialect.quote &&
            separator != dialect.escape) {
            dialect.separator[0] = separator;
            samples[made++] =
                csv_sample_read(lines, count, is_whole_file, dialect, hints->comment, arena);
        }
    }
    for (size_t i = 0; i < made; i++) {
        samples[i].allows_short_rows = hints->allows_short_rows;
    }
    return made;
}

/* The sample whose first line is an export's, starts with "key" or "id", or is lower-case names. */
static const CsvSample *find_plain_header(const CsvSample *samples, size_t count) {
    const CsvSample *plain = NULL;
    for (size_t i = 0; i < count; i++) {
        const RecordShape *top = samples[i].records;
        bool is_plain = samples[i].count > 0 && top->first == 0 &&
                        (top->is_export || (top->starts_with_key && top->is_wordy) ||
                         (top->is_identifiers && top->extent > 1));
        if (is_plain && (plain == NULL || top->width > plain->records[0].width)) {
            plain = &samples[i];
        }
    }
    return plain;
}

/* Lists a reading for each separator that makes columns, or else the one of a single column. */
static size_t list_readings(const CsvSample *samples, size_t count, const CsvHints *hints,
                            CsvReading *readings) {
    const CsvSample *plain = hints->names_are_given ? NULL : find_plain_header(samples, count);
    if (plain != NULL) {
        readings[0] = reading_of(plain, 0);
        return 1;
    }
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].count == 0) {
            /* Under this separator, every line is blank. */
            return 0;
        }
        CsvReading reading = hints->names_are_given   ? reading_of_rows(&samples[i], hints)
                             : hints->header_is_given ? reading_of(&samples[i], 0)
                                                      : find_header(&samples[i]);
        bool makes_columns = hints->names_are_given ? reading.row_width > 1 && reading.rows > 0
                                                    : header_of(&reading)->width > 1;
        /* Short rows fit any separator, so it must be seen in one. */
        size_t first_row = hints->names_are_given ? 0 : reading.header + 1;
        makes_columns &= !hints->allows_short_rows || has_columns(&samples[i], first_row);
        if (makes_columns || i == 0) {
            readings[listed] = reading;
        }
        listed += makes_columns;
    }
    return MAX(listed, 1);
}

static CsvLayout layout_of(const CsvReading *reading, const CsvHints *hints) {
    const CsvSample *sample = reading->sample;
    const RecordShape *header = header_of(reading);
    CsvLayout layout = {.dialect = sample->dialect,
                        .first_line = header->line,
                        .row_width = reading->row_width,
                        .widest_row = sample->records[find_widest(sample, 0)].extent};
    for (size_t i = 0; i < reading->header && !header->is_remark; i++) {
        layout.follows_remarks |= sample->records[i].is_remark;
    }
    if (!hints->quoting_is_given && csv_sample_needs_escapes(sample, reading->header)) {
        layout.dialect.escape = '\\';
        layout.escapes_only_quotes = true;
    }
    /* Without a header, spaces may belong to the values, unless they stand before quotes. */
    layout.dialect.padded = !hints->names_are_given && header->is_spaced;
    for (size_t i = 0; i < sample->count && hints->names_are_given; i++) {
        layout.dialect.padded |= sample->records[i].needs_padding;
    }
    return layout;
}

static bool choose(const CsvReading *readings, size_t count, const CsvSample *list,
                   const CsvHints *hints, CsvLayout *layout, Error *error) {
    const CsvReading *best = &readings[0];
    for (size_t i = 1; i < count; i++) {
        if (fits_better(&readings[i], best)) {
            best = &readings[i];
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (is_rival(&readings[i], best, hints)) {
            return refuse_separators(best, &readings[i], error);
        }
    }
    *layout = layout_of(best, hints);
    return hints->header_is_given || hints->names_are_given ? true
                                                            : check_header(best, list, error);
}

bool csv_layout_find(const Line *lines, size_t count, bool is_whole_file, const CsvHints *hints,
                     CsvLayout *layout, Error *error) {
    Arena arena = {0};
    CsvSample samples[SEPARATOR_COUNT];
    CsvReading readings[SEPARATOR_COUNT];
    size_t sample_count = read_samples(lines, count, is_whole_file, hints, samples, &arena);
    size_t reading_count = list_readings(samples, sample_count, hints, readings);
    CsvDialect unseparated = hints->dialect;
    unseparated.separator[0] = '\0';
    CsvSample list =
        csv_sample_read(lines, count, is_whole_file, unseparated, hints->comment, &arena);
    *layout = (CsvLayout){.dialect = hints->dialect};
    bool found =
        reading_count == 0 ? true : choose(readings, reading_count, &list, hints, layout, error);
    arena_free(&arena);
    return found;
}

LayoutCertainty csv_layout_from_first_line(Line line, const CsvHints *hints, CsvLayout *layout) {
    if (hints->names_are_given) {
        return LAYOUT_UNKNOWN;
    }
    Arena arena = {0};
    CsvSample samples[SEPARATOR_COUNT];
    size_t sample_count = read_samples(&line, 1, false, hints, samples, &arena);
    const CsvSample *plain = find_plain_header(samples, sample_count);
    LayoutCertainty certainty = LAYOUT_UNKNOWN;
    if (plain != NULL) {
        CsvReading reading = reading_of(plain, 0);
        *layout = layout_of(&reading, hints);
        layout->row_width = 0;
        certainty = plain->records[0].is_export ? LAYOUT_CERTAIN : LAYOUT_LIKELY;
    }
    arena_free(&arena);
    return certainty;
}
