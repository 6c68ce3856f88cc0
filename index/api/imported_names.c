#include "index/api/imported_names.h"

#include "store/row.h"

/* Stands for a blank heading, such as pandas writes, since an empty name means that none is known.
 */
static const Bytes BLANK_HEADING = {(const uint8_t *)"", 1};

void imported_names_add_column(ImportedNames *names, Bytes column) {
    size_t count = names->columns.count;
    if (names->size < IMPORTED_COLUMNS_SIZE) {
        numbering_add(&names->columns, column);
    }
    names->size += names->columns.count > count ? column.size : 0;
}

static void store_key(ImportedNames *names, Bytes name) {
    *bytes_copy(names->key.text, name) = '\0';
    names->key.size = name.size;
}

void imported_names_set_key(ImportedNames *names, Bytes name) {
    if (names->key.size == 0 && name.size <= NAME_MAX_SIZE) {
        store_key(names, name.size > 0 ? name : BLANK_HEADING);
    }
}

Bytes imported_key_heading(const Schema *schema) {
    if (bytes_equal(schema->imported_key, BLANK_HEADING)) {
        return BYTES_EMPTY;
    }
    return schema->imported_key.size > 0 ? schema->imported_key : bytes_of_text("key");
}

void imported_names_free(ImportedNames *names) {
    numbering_free(&names->columns);
    *names = (ImportedNames){0};
}

static bool is_saved(const ImportedNames *names, const Schema *schema) {
    bool same = bytes_equal(name_bytes(&names->key), schema->imported_key) &&
                names->columns.count == schema->imported_column_count;
    for (size_t i = 0; same && i < names->columns.count; i++) {
        same = bytes_equal(names->columns.items[i], schema->imported_columns[i]);
    }
    return same;
}

bool imported_names_save(const ImportedNames *names, Table *table, bool replace) {
    const Schema *schema = table->schema;
    bool keeps_names = !replace && table_has_rows(table);
    if (names->is_only_header && (keeps_names || names->key.size + names->size == 0)) {
        return txn_ok(table->txn);
    }
    ImportedNames merged = {0};
    bool keeps_key =
        keeps_names && schema->imported_key.size > 0 && schema->imported_key.size <= NAME_MAX_SIZE;
    store_key(&merged, keeps_key ? schema->imported_key : name_bytes(&names->key));
    if (keeps_names) {
        for (size_t i = 0; i < schema->imported_column_count; i++) {
            imported_names_add_column(&merged, schema->imported_columns[i]);
        }
    }
    for (size_t i = 0; i < names->columns.count; i++) {
        imported_names_add_column(&merged, names->columns.items[i]);
    }
    bool saved = true;
    if (!is_saved(&merged, schema)) {
        Schema *draft = table_draft_schema(table);
        draft->imported_key = name_bytes(&merged.key);
        draft->imported_columns = merged.columns.items;
        draft->imported_column_count = merged.columns.count;
        saved = table_save_schema(table, draft);
    }
    imported_names_free(&merged);
    return saved;
}

/* A zero byte, which no family starts with, precedes a column that only keeps its place. */
ImportedColumn imported_column_at(const Schema *schema, size_t place) {
    Bytes stored = schema->imported_columns[place];
    bool is_only_place = stored.size > 0 && stored.data[0] == 0;
    return (ImportedColumn){bytes_skip(stored, is_only_place), is_only_place};
}

void imported_column_add(Numbering *columns, ImportedColumn column) {
    Key stored = {0};
    if (column.is_only_place) {
        key_add_byte(&stored, 0);
    }
    key_add(&stored, column.key);
    numbering_add(columns, key_bytes(&stored));
}
