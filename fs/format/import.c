#include "fs/format/import.h"

#include "fs/format/dump_reader.h"
#include "fs/format/key_advice.h"
#include "fs/format/lines.h"
#include "fs/format/reader.h"
#include "fs/format/unpack.h"
#include "index/value.h"

#include <inttypes.h>

enum {
    /* Shells ignore errors from close, so a repeat among the first keys is refused at its write. */
    WATCHED_KEYS = 16384,
    SHOWN_REJECTS = 5,
};

/* Chunks go through the unpacker to the reader, whose rows wait in the sorter for the load. */
struct Importer {
    ImportOptions options;
    Caller *caller; /* of the call in progress */
    Unpacker *unpacker;
    Reader *reader;
    DumpReader dump;
    RowSorter rows;
    ImportedNames names;
    uint64_t size; /* after unpacking */

    Numbering first_keys;
    GArray *first_lines; /* of those keys */
    Error repeat;        /* the error for the first repeated key */

    Numbering families; /* of the table, read when they are first asked for */
    bool has_read_families;
    size_t checked_columns;

    uint64_t reject_count;
    GString *reasons; /* of the first rejects */
    LoadCounts counts;
    bool loaded;
};

static void watch_key(Importer *importer, const Record *record) {
    GArray *lines = importer->first_lines;
    if (lines->len == WATCHED_KEYS || importer->options.last_wins ||
        error_is_set(&importer->repeat)) {
        return;
    }
    size_t number = numbering_add(&importer->first_keys, bytes_of_buffer(importer->rows.key));
    if (number < lines->len) {
        load_refuse_repeat(record->key, record->has_timestamp,
                           g_array_index(lines, uint64_t, number), &importer->repeat);
        line_blame(record->line, &importer->repeat);
    } else {
        g_array_append_vals(lines, &record->line, 1);
    }
}

static bool add_row(RowSorter *rows, Bytes key, const Record *record, Error *error) {
    row_sorter_start_row(rows, &(InputRow){.key = key,
                                           .line = record->line,
                                           .timestamp = record->timestamp,
                                           .mtime = MTIME_UNSET,
                                           .expires = TIME_NEVER});
    for (size_t i = 0; i < record->cell_count; i++) {
        const RecordCell *cell = &record->cells[i];
        if (*cell->memo == 0) {
            *cell->memo = row_sorter_number_column(rows, cell->column) + 1;
        }
        Bytes bytes = cell->content.bytes;
        Bytes ending = record->is_text ? value_line_ending(bytes) : value_ending(&cell->content);
        row_sorter_add_cell(rows, *cell->memo - 1, cell->column, bytes, ending.size > 0, NULL);
    }
    return row_sorter_end_row(rows, error);
}

static bool take_record(void *context, const Record *record, Error *error) {
    Importer *importer = context;
    if (!add_row(&importer->rows, record->key, record, error)) {
        return false;
    }
    watch_key(importer, record);
    return true;
}

/* Keeps a row without a key. It is never loaded, but helps to suggest another key column. */
static bool take_keyless_record(void *context, const Record *record, Error *error) {
    Importer *importer = context;
    return add_row(&importer->rows, bytes_of_text("?"), record, error);
}

static bool skip_record(void *context, Bytes text, const Error *reason, Error *error) {
    Importer *importer = context;
    if (importer->reject_count < SHOWN_REJECTS) {
        g_string_append_printf(importer->reasons, "skipped %.*s\n",
                               (int)strcspn(reason->message, ";"), reason->message);
    }
    importer->reject_count++;
    Sink *rejects = importer->options.rejects;
    if (!rejects->add(rejects, text, error)) {
        return false;
    }
    bool has_line_end = line_without_end(text).size < text.size;
    return has_line_end ? true : rejects->add(rejects, bytes_of_text("\n"), error);
}

static bool take_dump_line(void *context, JsonParser *parser, const Json *value, uint64_t line,
                           Error *error) {
    Importer *importer = context;
    const ImportOptions *options = &importer->options;
    bool is_first = importer->dump.schema == NULL;
    if (!dump_reader_take(&importer->dump, &importer->rows, parser, value, line, error)) {
        return line_blame(line, error);
    }
    if (is_first && !options->may_configure &&
        (options->replace == REPLACE_TABLE || dump_schema_configures(importer->dump.schema))) {
        return error_set(error, EPERM,
                         "the dump would change settings or indexes, which only the table's owner "
                         "may; restore it into a table of your own");
    }
    return true;
}

/* NULL for a table that is yet to be created, or after a failure. */
static Table *read_table(const Importer *importer, Txn *txn) {
    return store_read(importer->caller, txn) ? table_get(txn, importer->options.table) : NULL;
}

/* A failure is left in the caller's error, which ends the import after the chunk. */
static bool table_has_family(void *context, Bytes name) {
    Importer *importer = context;
    if (!importer->has_read_families) {
        importer->has_read_families = true;
        g_auto(Txn) txn = {0};
        const Table *table = read_table(importer, &txn);
        for (size_t i = 0; table != NULL && i < table->schema->family_count; i++) {
            if (table->schema->families[i].declared) {
                numbering_add(&importer->families, table->schema->families[i].name);
            }
        }
    }
    return numbering_find(&importer->families, name) < importer->families.count;
}

static bool take_unpacked(void *context, Bytes chunk, Error *error) {
    Importer *importer = context;
    importer->size += chunk.size;
    /* One small chunk may unpack to gigabytes. */
    if (!cancellation_step(importer->caller->cancellation, error)) {
        return false;
    }
    return reader_feed(importer->reader, chunk, error);
}

Importer *import_new(const ImportOptions *options, Error *error) {
    Importer *importer = g_new0(Importer, 1);
    importer->options = *options;
    importer->unpacker = unpacker_new(take_unpacked, importer);
    importer->rows = row_sorter_new(options->scratch,
                                    options->memory > 0 ? options->memory : SORTER_USUAL_MEMORY,
                                    read_options_timestamp(&options->read) != NULL);
    importer->first_lines = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    importer->reasons = g_string_new(NULL);
    RecordSink sink = {.take = take_record,
                       .skip = options->rejects != NULL ? skip_record : NULL,
                       .take_dump = take_dump_line,
                       .take_keyless = take_keyless_record,
                       .has_family = table_has_family,
                       .names = &importer->names,
                       .context = importer};
    importer->reader = reader_new(&options->read, &sink, error);
    if (importer->reader == NULL) {
        g_clear_pointer(&importer, import_free);
    }
    return importer;
}

void import_free(Importer *importer) {
    if (importer != NULL) {
        unpacker_free(importer->unpacker);
        reader_free(importer->reader);
        dump_schema_free(importer->dump.schema);
        row_sorter_free(&importer->rows);
        numbering_free(&importer->first_keys);
        numbering_free(&importer->families);
        imported_names_free(&importer->names);
        g_array_unref(importer->first_lines);
        buffer_free(importer->reasons);
        g_free(importer);
    }
}

/* Adds other keys to the list of options that the caller's refusal ends in. Returns false. */
static bool suggest_keys(Importer *importer, const char *first) {
    Caller *caller = importer->caller;
    g_autoptr(GString) options = g_string_new(first);
    key_advice_add(&importer->rows, read_options_family(&importer->options.read),
                   caller->cancellation, options);
    g_strlcat(caller->error->message, options->str, sizeof caller->error->message);
    return false;
}

static bool suggest_keys_for_repeat(Importer *importer) {
    return suggest_keys(importer, " or --key '{auto}'");
}

/* Reports a bad row or repeated key that was held back, if there is one. */
static bool check_rows(Importer *importer) {
    Error *error = importer->caller->error;
    if (!reader_check_rows(importer->reader, error)) {
        return reader_lacks_key(importer->reader) ? suggest_keys(importer, "") : false;
    }
    if (error_is_set(&importer->repeat)) {
        error_adopt(error, &importer->repeat);
        return suggest_keys_for_repeat(importer);
    }
    return true;
}

/*
 * Checks new columns against the table now, since the load would refuse them only at close. A dump
 * is exempt, as it declares its own families.
 */
static bool check_new_columns(Importer *importer) {
    const Numbering *columns = &importer->rows.columns;
    if (importer->checked_columns == columns->count || importer->dump.schema != NULL) {
        return true;
    }
    g_auto(Txn) txn = {0};
    Table *table = read_table(importer, &txn);
    for (size_t i = importer->checked_columns; table != NULL && i < columns->count; i++) {
        table_check_column(table, columns->items[i]);
    }
    importer->checked_columns = columns->count;
    return txn_ok(&txn);
}

bool import_feed(Importer *importer, Caller *caller, Bytes chunk) {
    importer->caller = caller;
    if (!unpacker_feed(importer->unpacker, chunk, caller->error) || error_is_set(caller->error)) {
        return false;
    }
    if (!importer->options.reads_on && !check_rows(importer)) {
        return false;
    }
    return check_new_columns(importer);
}

static bool has_no_rows(const Importer *importer) {
    return sorter_count(importer->rows.sorter) == 0 && importer->dump.schema == NULL;
}

/*
 * Refuses to replace a table with no rows. A failed program's output, such as a blank line or an
 * error message, would look like such a file.
 */
static bool check_replacement(const Importer *importer, Error *error) {
    if (importer->options.replace == REPLACE_TABLE && has_no_rows(importer)) {
        return error_set(error, EINVAL,
                         "the file has no rows, so --replace table would remove every row; if "
                         "that is meant, use widefs delete");
    }
    return true;
}

static bool finish_reading(Importer *importer) {
    Error *error = importer->caller->error;
    if (!unpacker_finish(importer->unpacker, error) || !reader_finish(importer->reader, error) ||
        error_is_set(error)) {
        return false;
    }
    if (!check_rows(importer) || !dump_reader_finish(&importer->dump, error)) {
        return false;
    }
    return check_replacement(importer, error);
}

bool import_commit(Importer *importer, Caller *caller) {
    importer->caller = caller;
    if (!finish_reading(importer)) {
        return false;
    }
    const ImportOptions *options = &importer->options;
    importer->names.is_only_header = has_no_rows(importer);
    Load load = {.table = options->table,
                 .rows = &importer->rows,
                 .names = importer->dump.schema != NULL ? NULL : &importer->names,
                 .size = importer->size,
                 .skipped_lines = importer->reject_count,
                 .is_numbered = read_options_number_rows(&options->read),
                 .is_dump = importer->dump.schema != NULL,
                 .replace = options->replace,
                 .force = options->force,
                 .last_wins = options->last_wins,
                 .dry_run = options->dry_run,
                 .progress = options->progress};
    if (options->table == 0) {
        load.new_table = (NewTable){options->parent, bytes_of_text(options->name), options->access};
    }
    Alteration schema;
    if (load.is_dump && options->may_configure) {
        schema = dump_schema_changes(importer->dump.schema);
        load.schema = &schema;
    }
    importer->loaded = api_load(caller, &load, &importer->counts);
    if (!importer->loaded && importer->counts.met_repeat) {
        return suggest_keys_for_repeat(importer);
    }
    return importer->loaded;
}

void import_add_report(const Importer *importer, GString *out) {
    reader_add_report(importer->reader, out);
    buffer_add(out, bytes_of_buffer(importer->reasons));
    if (!importer->loaded) {
        return;
    }
    const LoadCounts *counts = &importer->counts;
    if (has_no_rows(importer)) {
        g_string_append(out, "warning: the file has no rows\n");
    }
    if (importer->reject_count > 0 && counts->removed > 0) {
        g_string_append(out, "warning: the rows removed include those whose lines were skipped\n");
    }
    if (counts->repeats > 0) {
        g_string_append_printf(out, "lines overridden by a later one: %" PRIu64 "\n",
                               counts->repeats);
    }
    if (counts->vanished > 0) {
        g_string_append_printf(out,
                               "warning: versions left out, having expired or being older than "
                               "all that the table keeps: %" PRIu64 "\n",
                               counts->vanished);
    }
    if (counts->newer > 0) {
        g_string_append_printf(out,
                               "warning: cells that keep a newer value than the dump's: %" PRIu64
                               "; to go back, use --replace rows, or widefs restore\n",
                               counts->newer);
    }
    if (counts->unchanged > 0) {
        g_string_append_printf(out, "rows whose values stay the same: %" PRIu64 "\n",
                               counts->unchanged);
    }
    g_string_append_printf(out, "%" PRIu64 " %s added, %" PRIu64 " changed", counts->added,
                           counts->added == 1 ? "row" : "rows", counts->changed);
    if (importer->options.replace == REPLACE_TABLE || counts->removed > 0) {
        g_string_append_printf(out, ", %" PRIu64 " removed", counts->removed);
    }
    g_string_append(out, importer->options.dry_run ? " (dry run: nothing was stored)\n" : "\n");
}
