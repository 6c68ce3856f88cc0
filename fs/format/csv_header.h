/* Whether a line of a CSV sample holds names or values, judged by the lines below it. */
#pragma once

#include "fs/format/csv_sample.h"

typedef enum {
    FORM_ROW,   /* it has the form of the lines below */
    FORM_WORDS, /* nothing tells it from them, and nothing says that it is one of them */
    FORM_NAMES, /* it cannot be one of them */
} LineForm;

typedef struct {
    LineForm form;
    size_t figures; /* in the columns that have only figures below a word; 0 if the line may hold a
                       value */
    bool rests_on_one_word; /* only one column, of figures, tells it from a row */
    bool is_odd;            /* and that word lacks the key's capital, as in "Alice,retired" */
} HeaderEvidence;

/* Compares the record at `index` with those below it that have `row_width` fields. */
HeaderEvidence csv_header_judge(const CsvSample *sample, size_t index, size_t row_width);
