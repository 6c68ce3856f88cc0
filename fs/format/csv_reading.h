/* Where the header of a sample is under one separator, and whether another line could be it. */
#pragma once

#include "fs/format/csv_header.h"

/* One way to read the sample. Records are named by their index in it. */
typedef struct {
    const CsvSample *sample;
    size_t header;
    size_t row_width;
    size_t rows;    /* records below the header that have its fields */
    size_t misfits; /* and those that do not */
} CsvReading;

static inline const RecordShape *csv_reading_header(const CsvReading *reading) {
    return &reading->sample->records[reading->header];
}

/* Whether the separators of a line are only punctuation, as in "Stock, May" above "sku,qty". */
static inline bool csv_is_prose(const RecordShape *line, const RecordShape *table) {
    return line->is_spaced && !table->is_spaced;
}

CsvReading csv_reading_at(const CsvSample *sample, size_t header);

HeaderEvidence csv_reading_judge_header(const CsvReading *reading);

/* Whether some value below the header, other than a key, has no name above it. */
bool csv_reading_lacks_names(const CsvReading *reading);

/* Whether the header is no row, and each line above it can only be a title. */
bool csv_reading_is_only_start(const CsvReading *reading);

/* A line below the header that could be the real header, or the end of it. 0 if there is none. */
size_t csv_reading_later_header(const CsvReading *reading);

/* Whether the line, the widest, could head rows that are mostly shorter, below a title or two. */
bool csv_may_head_short_rows(const CsvSample *sample, size_t index);

/*
 * The reading under one separator: the header is the first line with the fields of the rows below
 * it, unless that line can only be a title.
 */
CsvReading csv_reading_find(const CsvSample *sample);
