#include "fs/format/csv_layout.h"

#include "fs/format/csv_doubts.h"
#include "fs/format/csv_options.h"

static const char SEPARATORS[] = CSV_SEPARATORS;

enum {
    SEPARATOR_COUNT = sizeof SEPARATORS - 1
};

/* With given names there is no header to fit, so the rows must fit the names, or each other. */
static CsvReading reading_of_rows(const CsvSample *sample, const CsvHints *hints) {
    size_t first_row = MIN(hints->header_is_given ? 1 : 0, sample->count - 1);
    size_t width = hints->width > 0 ? hints->width : sample->records[first_row].width;
    if (sample->allows_short_rows && hints->width == 0) {
        width = MAX(width, sample->records[csv_sample_widest(sample, first_row)].extent);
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

static bool accounts_for_all(const CsvReading *reading) {
    return reading->misfits == 0 && csv_reading_is_only_start(reading) &&
           csv_reading_later_header(reading) == 0;
}

static bool is_tabbed(const CsvReading *reading) {
    return reading->sample->dialect.separator[0] == '\t';
}

/* Whether only this reading accounts for all lines, or it leaves fewer outside its table. */
static bool fits_better(const CsvReading *reading, const CsvReading *other) {
    if (csv_reading_header(reading)->line != csv_reading_header(other)->line &&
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

/* If most rows are short, a separator inside their values may seem to fit better. */
static bool may_start_earlier_with_short_rows(const CsvSample *sample, const CsvReading *best) {
    CsvReading widest = csv_reading_at(sample, csv_sample_widest(sample, 0));
    return csv_reading_header(&widest)->line < csv_reading_header(best)->line &&
           csv_may_head_short_rows(sample, widest.header) && csv_reading_is_only_start(&widest);
}

/* Whether the file could as well have the separator of `other`. */
static bool is_rival(const CsvReading *other, const CsvReading *best, const CsvHints *hints) {
    uint64_t line = csv_reading_header(other)->line;
    /* Values rarely hold tabs, so they win unless they make fewer columns in a file called CSV. */
    bool tab_wins = is_tabbed(best) && line >= csv_reading_header(best)->line &&
                    (best->row_width >= other->row_width || hints->dialect.separator[0] == '\t');
    if (other == best || tab_wins) {
        return false;
    }
    if (line == csv_reading_header(best)->line) {
        /* A ragged line here and there is no reason to prefer another separator. */
        bool fits_nearly = other->rows > other->misfits && other->misfits <= 1 + other->rows / 10;
        bool may_have_short_rows = other->rows > 0 && other->row_width > best->row_width;
        return fits_nearly || may_have_short_rows || !fits_better(best, other);
    }
    if (may_start_earlier_with_short_rows(other->sample, best) && !accounts_for_all(best)) {
        return true;
    }
    return other->misfits == 0 &&
           (line < csv_reading_header(best)->line || accounts_for_all(other));
}

/* Refuses the best reading if it has rivals, and names them all. */
static bool check_separator(const CsvReading *best, const CsvReading *readings, size_t count,
                            const CsvHints *hints, Error *error) {
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GString) options = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (is_rival(&readings[i], best, hints)) {
            const char *name = csv_separator_name(readings[i].sample->dialect.separator);
            g_string_append_printf(names, " or %s", name);
            g_string_append_printf(options, " or --separator %s", name);
        }
    }
    if (names->len == 0) {
        return true;
    }
    const char *name = csv_separator_name(best->sample->dialect.separator);
    error_set(error, EINVAL, "the separator could be %s%s; use widefs import --separator %s%s",
              name, names->str, name, options->str);
    return line_blame(csv_reading_header(best)->line, error);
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
    assert(count > 0);
    const CsvSample *plain = hints->names_are_given ? NULL : find_plain_header(samples, count);
    if (plain != NULL) {
        readings[0] = csv_reading_at(plain, 0);
        return 1;
    }
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        if (samples[i].count == 0) {
            /* Under this separator, every line is blank. */
            return 0;
        }
        CsvReading reading = hints->names_are_given   ? reading_of_rows(&samples[i], hints)
                             : hints->header_is_given ? csv_reading_at(&samples[i], 0)
                                                      : csv_reading_find(&samples[i]);
        bool makes_columns = hints->names_are_given ? reading.row_width > 1 && reading.rows > 0
                                                    : csv_reading_header(&reading)->width > 1;
        /* Short rows fit any separator, so it must be seen in one. */
        size_t first_row = hints->names_are_given ? 0 : reading.header + 1;
        makes_columns &=
            !hints->allows_short_rows || csv_sample_has_columns(&samples[i], first_row);
        if (makes_columns || i == 0) {
            readings[listed] = reading;
        }
        listed += makes_columns;
    }
    return MAX(listed, 1);
}

static CsvLayout layout_of(const CsvReading *reading, const CsvHints *hints) {
    const CsvSample *sample = reading->sample;
    const RecordShape *header = csv_reading_header(reading);
    CsvLayout layout = {.dialect = sample->dialect,
                        .first_line = header->line,
                        .row_width = reading->row_width,
                        .widest_row = sample->records[csv_sample_widest(sample, 0)].extent};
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
    if (!check_separator(best, readings, count, hints, error)) {
        return false;
    }
    *layout = layout_of(best, hints);
    return hints->header_is_given || hints->names_are_given ? true
                                                            : csv_reading_check(best, list, error);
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
        CsvReading reading = csv_reading_at(plain, 0);
        *layout = layout_of(&reading, hints);
        layout->row_width = 0;
        certainty = plain->records[0].is_export ? LAYOUT_CERTAIN : LAYOUT_LIKELY;
    }
    arena_free(&arena);
    return certainty;
}
