#include "fs/format/csv_header.h"

/* The values below one field of the line. */
typedef struct {
    size_t values;
    size_t kinds[FIELD_KIND_COUNT];
    size_t figures;
    size_t codes;
    size_t with_numbers;
    size_t lookalikes; /* with the pattern of the line's field */
} ColumnTally;

static ColumnTally tally_column(const CsvSample *sample, size_t index, size_t row_width,
                                size_t column) {
    const RecordShape *line = &sample->records[index];
    FieldShape name = record_shape_field(line, column);
    ColumnTally tally = {0};
    for (size_t i = index + 1; i < sample->count; i++) {
        const RecordShape *row = &sample->records[i];
        FieldShape field = record_shape_field(row, column);
        bool has_value = field.kind != FIELD_BLANK && field.kind != FIELD_MISSING;
        /* A repeat of the whole line is refused later, by a message of its own. */
        if (has_value && csv_sample_fits(sample, row, row_width) &&
            !bytes_equal(row->text, line->text)) {
            tally.values++;
            tally.kinds[field.kind]++;
            tally.figures += field_is_figure(field);
            tally.codes += field.is_code;
            tally.with_numbers += field.has_numbers;
            tally.lookalikes += field.pattern == name.pattern;
        }
    }
    return tally;
}

/* Whether the field is a number, or is like most values of its column. */
static bool is_value(FieldShape field, const ColumnTally *below) {
    switch (field.kind) {
    case FIELD_NUMBER:
        return true;
    case FIELD_FIGURE:
        return below->kinds[FIELD_FIGURE] * 2 > below->values;
    case FIELD_WORDS:
        return below->lookalikes * 2 > below->values && (field.is_code || below->lookalikes > 1);
    default:
        return false;
    }
}

/* Whether a field that is words is like some of the values of its column. */
static bool resembles_values(FieldShape field, const ColumnTally *below) {
    bool is_among_codes = field.has_numbers && below->with_numbers * 2 > below->values;
    return below->lookalikes > 0 || is_among_codes;
}

/* No row has a blank key, which is how pandas heads its keys, nor the key "id" among numbers. */
static bool heads_keys(const RecordShape *line, const ColumnTally *keys) {
    bool is_unlike = line->first > 0 || (line->starts_with_key && keys->codes == keys->values);
    return keys->values > 0 && is_unlike;
}

HeaderEvidence csv_header_judge(const CsvSample *sample, size_t index, size_t row_width) {
    const RecordShape *line = &sample->records[index];
    size_t figures = 0;
    size_t named_columns = 0;
    size_t years = 0;
    size_t labels = 0; /* figures such as "2030Q1" above figures of another kind */
    bool has_lower_case_name = false;
    size_t years_above_years = 0;
    bool has_value = record_shape_field(line, line->first).kind == FIELD_YEAR;
    bool has_text_value = false;
    bool has_lower_case_key = record_shape_field(line, line->first).is_lower_case;
    bool heads_codes = false;
    bool may_have_value = false;
    for (size_t i = 0; i < line->judged; i++) {
        FieldShape field = line->fields[i];
        ColumnTally below = tally_column(sample, index, row_width, i);
        has_value |= is_value(field, &below);
        has_text_value |= field.kind != FIELD_NUMBER && is_value(field, &below);
        if (field.kind == FIELD_YEAR) {
            years++;
            years_above_years += below.values > 0 && below.kinds[FIELD_YEAR] == below.values;
        } else if (field.kind == FIELD_MISSING) {
            may_have_value = true;
        } else if (field.kind == FIELD_FIGURE) {
            labels += below.figures == below.values;
        } else if (field.kind == FIELD_WORDS) {
            if (below.figures > 0 && below.figures == below.values) {
                figures += below.figures;
                named_columns++;
                has_lower_case_name |= field.is_lower_case;
            }
            heads_codes |= !field.is_code && below.codes == below.values && below.codes > 2;
            may_have_value |= resembles_values(field, &below);
        }
    }
    /* One year or label may be a quantity. Several head the columns of a time series. */
    has_value |= years > 0 && years == years_above_years;
    may_have_value |= years == 1 || labels == 1;
    bool heads_figures = figures > 0 || years > 1;
    figures = may_have_value ? 0 : figures;

    ColumnTally keys = tally_column(sample, index, row_width, 0);
    /* pandas numbers its columns, but a date or a code like those below it is a value. */
    if (line->is_export || (heads_keys(line, &keys) && !has_text_value)) {
        return (HeaderEvidence){.form = FORM_NAMES, .figures = figures};
    }
    if (has_value || (may_have_value && !heads_figures)) {
        return (HeaderEvidence){.form = FORM_ROW};
    }
    bool has_name = heads_figures || heads_codes || line->starts_with_key;
    bool rests_on_one_word =
        named_columns == 1 && years < 2 && !heads_codes && !line->starts_with_key;
    return (HeaderEvidence){
        .form = has_name ? FORM_NAMES : FORM_WORDS,
        .figures = figures,
        .rests_on_one_word = rests_on_one_word,
        .is_odd = rests_on_one_word && has_lower_case_name && !has_lower_case_key,
    };
}
