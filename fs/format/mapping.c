#include "fs/format/mapping.h"

#include "fs/format/key_template.h"
#include "fs/format/text.h"
#include "index/api/row_number.h"

#include <inttypes.h>

#define NO_FIELD SIZE_MAX

/* The names that HBase's ImportTsv has for the key and the timestamp. */
#define HBASE_KEY "HBASE_ROW_KEY"
#define HBASE_TIMESTAMP "HBASE_TS_KEY"

typedef enum {
    KEY_FROM_FIELD, /* which is then not stored as a cell too */
    KEY_FROM_LIST,
    KEY_FROM_TEMPLATE,
    KEY_FROM_COUNT,
} KeySource;

/* A field that becomes a cell. */
typedef struct {
    Bytes column; /* empty for a field without a name */
    size_t field;
    size_t memo; /* see RecordCell */
} Target;

struct Mapping {
    const ReadOptions *options;
    Naming naming;
    Notices *notices;
    KeyTemplate *template;
    GString *key;
    uint64_t row_count;

    /* The rest is rebuilt in the arena whenever the names change. */
    Arena arena;
    bool is_ready;
    bool is_json;
    size_t count;
    Bytes *given_names;
    FieldName *fields;
    KeySource key_source;
    size_t key_count;
    Bytes *key_names;
    size_t *key_fields; /* NO_FIELD for a member that a JSON object lacks */
    Bytes *key_values;
    size_t timestamp_field;
    Target *targets; /* in the order of their columns */
    size_t target_count;
    RecordCell *cells;
};

static bool lists_column(const ReadOptions *options, const char *name) {
    return options->columns != NULL && g_strv_contains(options->columns, name);
}

bool read_options_number_rows(const ReadOptions *options) {
    return g_strcmp0(options->key, "{auto}") == 0;
}

const char *read_options_timestamp(const ReadOptions *options) {
    if (options->timestamp == NULL && lists_column(options, HBASE_TIMESTAMP)) {
        return HBASE_TIMESTAMP;
    }
    return options->timestamp;
}

const char *read_options_family(const ReadOptions *options) {
    return options->family != NULL ? options->family : "d";
}

static bool check_options(Mapping *mapping, Error *error) {
    const ReadOptions *options = mapping->options;
    if (options->key != NULL && strchr(options->key, '{') != NULL &&
        !read_options_number_rows(options)) {
        mapping->template = key_template_parse(options->key, error);
        if (mapping->template == NULL) {
            return false;
        }
    }
    if (!name_check_plain(bytes_of_text(mapping->naming.family), "family", error)) {
        return false;
    }
    return field_names_check_options(options, error);
}

Mapping *mapping_new(const ReadOptions *options, const RecordSink *sink, Notices *notices,
                     Error *error) {
    Mapping *mapping = g_new0(Mapping, 1);
    mapping->options = options;
    mapping->naming = (Naming){options, sink, read_options_family(options), false};
    mapping->notices = notices;
    mapping->key = g_string_new(NULL);
    if (!check_options(mapping, error)) {
        mapping_free(mapping);
        return NULL;
    }
    return mapping;
}

void mapping_free(Mapping *mapping) {
    if (mapping != NULL) {
        key_template_free(mapping->template);
        buffer_free(mapping->key);
        arena_free(&mapping->arena);
        g_free(mapping);
    }
}

char *mapping_list_names(const Mapping *mapping) {
    enum {
        ROOM = 400
    };
    GString *list = g_string_new(NULL);
    size_t shown = 0;
    for (; shown < mapping->count && list->len < ROOM; shown++) {
        g_string_append_printf(list, "%s%s%s", shown > 0 ? ", " : "",
                               NAME_SHOWN(mapping->fields[shown].name),
                               mapping->fields[shown].is_dropped ? " (dropped)" : "");
    }
    if (shown < mapping->count) {
        g_string_append_printf(list, " and %zu more", mapping->count - shown);
    }
    return g_string_free(list, FALSE);
}

static size_t find_exact_name(const Mapping *mapping, Bytes name) {
    for (size_t i = 0; i < mapping->count; i++) {
        if (bytes_equal(mapping->fields[i].name, name)) {
            return i;
        }
    }
    return NO_FIELD;
}

/* The field of that name, or else the one that goes to the same column, as "a" and "d:a" do. */
static size_t find_field(const Mapping *mapping, Bytes name) {
    size_t exact = find_exact_name(mapping, name);
    Column wanted;
    if (exact != NO_FIELD || !field_column(&mapping->naming, name, &wanted, &(Error){0})) {
        return exact;
    }
    for (size_t i = 0; i < mapping->count; i++) {
        Column column;
        if (field_column(&mapping->naming, mapping->fields[i].name, &column, &(Error){0}) &&
            bytes_equal(column_bytes(&column), column_bytes(&wanted))) {
            return i;
        }
    }
    return NO_FIELD;
}

static bool refuse_unknown(const Mapping *mapping, Bytes name, const char *option, Error *error) {
    g_autofree char *list = mapping_list_names(mapping);
    return error_set(error, EINVAL, "there is no column '%s' for %s; choose from %s",
                     NAME_SHOWN(name), option, list);
}

static void make_room_for_key(Mapping *mapping, KeySource source, size_t count) {
    mapping->key_source = source;
    mapping->key_count = count;
    mapping->key_names = arena_take(&mapping->arena, count * sizeof(Bytes));
    mapping->key_fields = arena_take(&mapping->arena, count * sizeof(size_t));
    mapping->key_values = arena_take(&mapping->arena, count * sizeof(Bytes));
}

static bool find_default_key(Mapping *mapping, size_t first, Error *error) {
    size_t field = first;
    if (mapping->is_json) {
        field = find_exact_name(mapping, bytes_of_text("key"));
    } else if (lists_column(mapping->options, HBASE_KEY)) {
        field = find_exact_name(mapping, bytes_of_text(HBASE_KEY));
    }
    while (!mapping->is_json && field < mapping->count && mapping->fields[field].is_dropped) {
        field++;
    }
    if (!mapping->is_json && field >= mapping->count) {
        return error_set(error, EINVAL, "no column is left for the key; use --key '{auto}'");
    }
    make_room_for_key(mapping, KEY_FROM_FIELD, 1);
    mapping->key_fields[0] = field;
    mapping->key_names[0] = field != NO_FIELD ? mapping->fields[field].name : bytes_of_text("key");
    return true;
}

/* A name may have commas of its own, so --key a,b is a list only if no field is called that. */
static void name_key_fields(Mapping *mapping, const char *key) {
    if (mapping->template != NULL) {
        make_room_for_key(mapping, KEY_FROM_TEMPLATE, key_template_count(mapping->template));
        for (size_t i = 0; i < mapping->key_count; i++) {
            mapping->key_names[i] = key_template_name(mapping->template, i);
        }
    } else if (strchr(key, ',') == NULL || find_field(mapping, bytes_of_text(key)) != NO_FIELD) {
        make_room_for_key(mapping, KEY_FROM_FIELD, 1);
        mapping->key_names[0] = bytes_of_text(key);
    } else {
        g_auto(GStrv) names = g_strsplit(key, ",", 0);
        make_room_for_key(mapping, KEY_FROM_LIST, g_strv_length(names));
        for (size_t i = 0; i < mapping->key_count; i++) {
            mapping->key_names[i] = arena_copy(&mapping->arena, text_trim(bytes_of_text(names[i])));
        }
    }
}

static bool find_key_fields(Mapping *mapping, size_t first, Error *error) {
    const char *key = mapping->options->key;
    if (key == NULL) {
        return find_default_key(mapping, first, error);
    }
    if (read_options_number_rows(mapping->options)) {
        make_room_for_key(mapping, KEY_FROM_COUNT, 0);
        return true;
    }
    name_key_fields(mapping, key);
    for (size_t i = 0; i < mapping->key_count; i++) {
        mapping->key_fields[i] = find_field(mapping, mapping->key_names[i]);
        if (mapping->key_fields[i] == NO_FIELD) {
            return refuse_unknown(mapping, mapping->key_names[i], "--key", error);
        }
    }
    return true;
}

static bool find_timestamp_field(Mapping *mapping, Error *error) {
    const char *name = read_options_timestamp(mapping->options);
    mapping->timestamp_field = name != NULL ? find_field(mapping, bytes_of_text(name)) : NO_FIELD;
    if (name != NULL && mapping->timestamp_field == NO_FIELD) {
        return refuse_unknown(mapping, bytes_of_text(name), "--timestamp", error);
    }
    return true;
}

static bool refuse_repeat(Bytes name, Error *error) {
    return error_set(error, EINVAL,
                     "the column '%s' appears twice; rename or remove one, or use widefs import "
                     "--fix-names",
                     NAME_SHOWN(name));
}

static bool refuse_long(const Mapping *mapping, size_t field, Error *error) {
    return error_set(error, ENAMETOOLONG,
                     "the name of column %zu, '%.40s...', takes more than %d bytes with its "
                     "family; shorten it, or use widefs import --fix-names",
                     field + 1, NAME_SHOWN(mapping->fields[field].name), NAME_MAX_SIZE);
}

static int compare_targets(const void *left, const void *right) {
    return bytes_compare(((const Target *)left)->column, ((const Target *)right)->column);
}

static bool repeats_field(const Mapping *mapping, size_t field, size_t other) {
    return other != NO_FIELD && mapping->fields[field].name.size > 0 &&
           bytes_equal(mapping->fields[field].name, mapping->fields[other].name);
}

/* Gives the sink the key's name and the columns. `targets` must still be in the file's order. */
static void report_names(const Mapping *mapping, const Target *targets, size_t count) {
    ImportedNames *names = mapping->naming.sink->names;
    if (names == NULL) {
        return;
    }
    if (mapping->key_source == KEY_FROM_FIELD && !text_is(mapping->key_names[0], HBASE_KEY)) {
        imported_names_set_key(names, mapping->key_names[0]);
    }
    for (size_t i = 0; i < count; i++) {
        if (targets[i].column.size > 0) {
            imported_names_add_column(names, targets[i].column);
        }
    }
}

static bool find_targets(Mapping *mapping, Error *error) {
    size_t key_field = mapping->key_source == KEY_FROM_FIELD ? mapping->key_fields[0] : NO_FIELD;
    Target *targets = arena_take(&mapping->arena, mapping->count * sizeof(Target));
    size_t count = 0;
    for (size_t i = 0; i < mapping->count; i++) {
        Bytes name = mapping->fields[i].name;
        if (i == key_field || i == mapping->timestamp_field || mapping->fields[i].is_dropped) {
            continue;
        }
        if (repeats_field(mapping, i, key_field) ||
            repeats_field(mapping, i, mapping->timestamp_field)) {
            return refuse_repeat(name, error);
        }
        Column column = {0};
        if (name.size > 0 && !field_column(&mapping->naming, name, &column, &(Error){0})) {
            return refuse_long(mapping, i, error);
        }
        targets[count++] = (Target){arena_copy(&mapping->arena, column_bytes(&column)), i, 0};
    }
    report_names(mapping, targets, count);
    if (count > 1) {
        qsort(targets, count, sizeof *targets, compare_targets);
    }
    for (size_t i = 1; i < count; i++) {
        if (targets[i].column.size > 0 && bytes_equal(targets[i - 1].column, targets[i].column)) {
            size_t later = MAX(targets[i - 1].field, targets[i].field);
            return refuse_repeat(mapping->fields[later].name, error);
        }
    }
    mapping->targets = targets;
    mapping->target_count = count;
    mapping->cells = arena_take(&mapping->arena, count * sizeof(RecordCell));
    return true;
}

bool mapping_check_count(size_t count, Error *error) {
    if (count > MAPPING_MOST_NAMES) {
        return error_set(error, EFBIG,
                         "there are over %d fields in one row; spread them over several imports",
                         MAPPING_MOST_NAMES);
    }
    return true;
}

bool mapping_set_names(Mapping *mapping, const Bytes *names, size_t count, size_t first,
                       Error *error) {
    arena_reset(&mapping->arena);
    mapping->is_ready = false;
    mapping->count = count;
    mapping->given_names = arena_take(&mapping->arena, count * sizeof(Bytes));
    for (size_t i = 0; i < count; i++) {
        mapping->given_names[i] = arena_copy(&mapping->arena, names[i]);
    }
    mapping->naming.is_export = field_names_are_exported(names, count);
    mapping->fields = field_names_make(&mapping->naming, mapping->given_names, count,
                                       !mapping->is_json, &mapping->arena, error);
    if (mapping->fields == NULL || !find_key_fields(mapping, first, error) ||
        !find_timestamp_field(mapping, error) || !find_targets(mapping, error)) {
        return false;
    }
    mapping->is_ready = true;
    return true;
}

bool mapping_set_members(Mapping *mapping, const Bytes *names, size_t count, Error *error) {
    bool same = mapping->is_ready && count == mapping->count;
    for (size_t i = 0; same && i < count; i++) {
        same = bytes_equal(names[i], mapping->given_names[i]);
    }
    mapping->is_json = true;
    return same ? true : mapping_set_names(mapping, names, count, 0, error);
}

static bool is_named_null(const char *const *nulls, Bytes text, bool quoted) {
    for (size_t i = 0; nulls[i] != NULL; i++) {
        Bytes named = bytes_of_text(nulls[i]);
        bool in_quotes =
            named.size >= 2 && named.data[0] == '"' && named.data[named.size - 1] == '"';
        if (in_quotes == quoted &&
            bytes_equal(text, quoted ? bytes_of(named.data + 1, named.size - 2) : named)) {
            return true;
        }
    }
    return false;
}

/* Collects the values that make up the key. Fails if any is missing or empty. */
static bool gather_key_values(Mapping *mapping, const FieldValue *values, Error *error) {
    for (size_t i = 0; i < mapping->key_count; i++) {
        size_t field = mapping->key_fields[i];
        if (field == NO_FIELD) {
            return error_set(error, EINVAL, "there is no \"key\"; add it");
        }
        if (!values[field].present || values[field].content.bytes.size == 0) {
            return key_refuse_empty(mapping->key_names[i], error);
        }
        mapping->key_values[i] = values[field].content.bytes;
    }
    return true;
}

/* The backslashes keep different values from ever giving the same key. */
static void join_key_values(const Mapping *mapping, GString *key) {
    key->len = 0;
    for (size_t i = 0; i < mapping->key_count; i++) {
        Bytes value = bytes_first(mapping->key_values[i], NAME_MAX_SIZE + 1);
        g_string_append(key, i > 0 ? "," : "");
        for (size_t j = 0; j < value.size; j++) {
            if (value.data[j] == ',' || value.data[j] == '\\') {
                g_string_append_c(key, '\\');
            }
            g_string_append_c(key, (char)value.data[j]);
        }
    }
}

static bool make_key(Mapping *mapping, Record *record, Error *error) {
    switch (mapping->key_source) {
    case KEY_FROM_FIELD:
        record->key = mapping->key_values[0];
        return name_check_key(record->key, error);
    case KEY_FROM_LIST:
        join_key_values(mapping, mapping->key);
        break;
    case KEY_FROM_TEMPLATE:
        if (!key_template_apply(mapping->template, mapping->key_values, mapping->key, error)) {
            return false;
        }
        break;
    case KEY_FROM_COUNT:
        mapping->key->len = 0;
        row_number_write(mapping->row_count + 1, buffer_extend(mapping->key, ROW_NUMBER_DIGITS));
        break;
    }
    record->key = bytes_of_buffer(mapping->key);
    return name_check_key(record->key, error);
}

static bool read_timestamp(Mapping *mapping, const FieldValue *values, Record *record,
                           Error *error) {
    record->has_timestamp = mapping->timestamp_field != NO_FIELD;
    if (!record->has_timestamp) {
        return true;
    }
    if (!time_parse(values[mapping->timestamp_field].content.bytes, &record->timestamp, error)) {
        return false;
    }
    notices_see_timestamp(mapping->notices, record->timestamp, record->line);
    return true;
}

static bool make_cells(Mapping *mapping, const FieldValue *values, Record *record, Error *error) {
    size_t count = 0;
    for (size_t i = 0; i < mapping->target_count; i++) {
        Target *target = &mapping->targets[i];
        const FieldValue *value = &values[target->field];
        Bytes bytes = value->content.bytes;
        if (value->present && target->column.size > 0) {
            mapping->cells[count++] =
                (RecordCell){target->column, {bytes, value->content.exact}, &target->memo};
            notices_see_value(mapping->notices, bytes, value->quoted, record->line);
        } else if (value->present && text_trim(bytes).size > 0) {
            return error_set(error, EINVAL, "field %zu has a value but no name; name its column",
                             target->field + 1);
        }
    }
    record->cells = mapping->cells;
    record->cell_count = count;
    return true;
}

MappingOutcome mapping_apply(Mapping *mapping, FieldValue *values, Record *record, Error *error) {
    const char *const *nulls = mapping->options->nulls;
    for (size_t i = 0; nulls != NULL && i < mapping->count; i++) {
        if (is_named_null(nulls, values[i].content.bytes, values[i].quoted)) {
            values[i].present = false;
        }
    }
    if (!make_cells(mapping, values, record, error)) {
        return MAPPING_NO_NAME;
    }
    if (!gather_key_values(mapping, values, error)) {
        return MAPPING_NO_KEY;
    }
    if (!make_key(mapping, record, error)) {
        /* A key that is too long counts as missing, so that other key columns are suggested. */
        return error->code == ENAMETOOLONG ? MAPPING_NO_KEY : MAPPING_BAD_VALUE;
    }
    if (!read_timestamp(mapping, values, record, error)) {
        return MAPPING_BAD_VALUE;
    }
    notices_see_key(mapping->notices, record->key);
    mapping->row_count++;
    return MAPPING_DONE;
}
