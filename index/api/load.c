#include "index/api/load.h"

#include "index/api/restore.h"
#include "index/api/row_number.h"
#include "index/api/write.h"
#include "index/entry/postponed.h"
#include "index/plan/table_walk.h"
#include "store/engine/write_behind.h"
#include "store/history.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    MANY_ROWS = 1000,
    /* A row whose edit holds more than this is written in parts. */
    LARGEST_EDIT = 32 << 20,
    /* A smaller table may lose most of its rows to a replacement without --force. */
    GUARDED_TABLE_ROWS = 100,
    /* More is loaded in bulk without first trying a small transaction. */
    SMALL_LOAD_SIZE = 512 << 10,
    /* Looking for the end of a gap costs a seek, which scattered new rows would gain nothing by. */
    NEW_ROWS_BETWEEN_PROBES = 64,
};

/* How many lines of a row have given a column a value. */
typedef struct {
    uint64_t row;
    uint64_t count;
} Puts;

typedef struct {
    const Load *load;
    LoadCounts *counts;
    Table *table;
    KnownColumn *columns; /* by the sorter's number; a key is empty until its column is used */
    Puts *puts;           /* likewise */
    RowEdit edit;

    /* If the gap is known, no row is stored from the last key up to its end, which may be empty. */
    bool knows_gap;
    Key gap_end;
    uint64_t missed_lookups;

    /* The row in hand, to which several lines may belong. */
    Key key;
    bool existed;
    uint64_t number;
    uint64_t lines;
    Nanos mtime;
    /*
     * The fingerprints of the current values that the row has gained, less those that it has lost.
     * It is 0 if the row ends as it began, whatever versions came and went between.
     */
    uint64_t difference;
    uint64_t newer_cell; /* the id of the last cell that was counted in `counts.newer` */

    /* The line before, which waits in case the next one repeats it. */
    InputRow held;
    GString *held_bytes;

    Value unfinished; /* the pieces so far of a value that goes on */
    Arena pieces;
} Loader;

bool load_refuse_repeat(Bytes key, bool dated, uint64_t first_line, Error *error) {
    return error_set(error, EINVAL,
                     "the key %s is also on line %" PRIu64
                     "%s; remove one, or use widefs import --duplicates last",
                     NAME_SHOWN(key), first_line, dated ? ", with the same timestamp" : "");
}

/* The columns without a number share the last. */
static size_t slot_of(const Loader *loader, const InputCell *cell) {
    return MIN(cell->number, loader->load->rows->columns.count);
}

static const KnownColumn *use_column(Loader *loader, const InputCell *cell) {
    KnownColumn *column = &loader->columns[slot_of(loader, cell)];
    bool ready = column->key.size > 0 && cell->number != COLUMN_UNNUMBERED;
    return ready || table_use_column(loader->table, cell->column, column) ? column : NULL;
}

/* A hash of a column and its value. A large value is read in pieces, to bound the memory. */
static uint64_t fingerprint(Txn *txn, Bytes column, const Value *value) {
    uint64_t hash = XXH3_64bits(column.data, column.size);
    if (value->blob == 0) {
        return XXH3_64bits_withSeed(value->data, (size_t)value->size, hash);
    }
    uint8_t piece[16 << 10];
    for (uint64_t offset = 0; offset < value->size; offset += sizeof piece) {
        size_t size = (size_t)MIN(sizeof piece, value->size - offset);
        if (!value_read(txn, value, offset, size, piece)) {
            break;
        }
        hash = XXH3_64bits_withSeed(piece, size, hash);
    }
    return hash;
}

static void note_lost_value(Loader *loader, const Cell *cell) {
    Txn *txn = loader->table->txn;
    if (cell_fate(cell, txn->now) == FATE_LIVE) {
        loader->difference -= fingerprint(txn, cell->column.key, &cell->value);
    }
}

static bool outlasts_ttl(const Txn *txn, const KnownColumn *column, Millis timestamp) {
    return column->family == NULL ||
           policy_keeps_until(&column->family->policy, 0, timestamp) > txn->now;
}

/* Puts a version, and notes what that does to the current value of a row that existed. */
static bool put_version(Loader *loader, const KnownColumn *column, const Put *put) {
    Txn *txn = loader->table->txn;
    if (loader->existed) {
        Cell old;
        bool found = row_edit_get(&loader->edit, column->key, &old);
        bool is_ordinary = put->timestamp == TIMESTAMP_NONE;
        bool becomes_current = is_ordinary || (found ? put->timestamp >= old.timestamp
                                                     : outlasts_ttl(txn, column, put->timestamp));
        if (becomes_current && found) {
            note_lost_value(loader, &old);
        }
        if (becomes_current) {
            loader->difference += fingerprint(txn, column->key, &put->value);
        }
    }
    return cell_put(&loader->edit, column, put);
}

/* A dump lists a cell's versions oldest first, so the last one decides whether it counts. */
static void count_newer_cell(Loader *loader, const Cell *cell, Millis restored) {
    LoadCounts *counts = loader->counts;
    bool is_counted = loader->newer_cell == cell->id;
    bool is_newer = cell->timestamp > restored;
    if (is_newer && !is_counted) {
        counts->newer++;
        loader->newer_cell = cell->id;
    } else if (!is_newer && is_counted) {
        counts->newer--;
        loader->newer_cell = 0;
    }
}

/* What has expired since the dump was taken, or is older than all that the table keeps, is left. */
static void restore_version(Loader *loader, const KnownColumn *column, const InputCell *input) {
    const VersionDetails *details = &input->details;
    Txn *txn = loader->table->txn;
    Put put = PUT_ORDINARY;
    put.value = value_append(loader->table, &loader->unfinished, input->value, &loader->pieces);
    loader->unfinished = (Value){0};
    if (details->more) {
        loader->unfinished = put.value;
        value_copy_to(&loader->pieces, &loader->unfinished);
        return;
    }
    Cell cell;
    put.timestamp = details->timestamp;
    put.mtime = details->mtime;
    put.expires = details->expires;
    put.skip_vanishing = true;
    if (row_edit_get(&loader->edit, column->key, &cell)) {
        put.keep_expiry = cell.timestamp > put.timestamp;
        count_newer_cell(loader, &cell, put.timestamp);
    }
    bool kept = false;
    if (put.expires > txn->now && put_version(loader, column, &put)) {
        kept = row_edit_get(&loader->edit, column->key, &cell) &&
               (cell.timestamp == put.timestamp || history_has(txn, &cell.history, put.timestamp));
    }
    loader->counts->vanished += !kept;
    arena_reset(&loader->pieces);
}

/* The lines of one key would otherwise push each other out, unnoticed. */
static bool check_room_for_lines(Loader *loader, const InputCell *cell, const Family *family) {
    Puts *puts = &loader->puts[slot_of(loader, cell)];
    *puts = (Puts){loader->number, puts->row == loader->number ? puts->count + 1 : 1};
    return MIN(puts->count, loader->lines) <= family->policy.versions || loader->load->last_wins ||
           error_set(loader->table->txn->error, ERANGE,
                     "the key %s has more lines than the %" PRIu64
                     " that the family %s keeps; raise user.versions, or use widefs import "
                     "--duplicates last",
                     NAME_SHOWN(key_bytes(&loader->key)), family->policy.versions,
                     NAME_SHOWN(family->name));
}

/* Whether the row has this value already. Cells come in order, so the search starts at `*next`. */
static bool has_value(const PlainCells *stored, size_t *next, const KnownColumn *column,
                      Bytes value) {
    while (*next < stored->count && stored->each[*next].code != column->code) {
        ++*next;
    }
    return *next < stored->count && bytes_equal(stored->each[*next].value, value);
}

static void put_cells(Loader *loader, InputRow *row) {
    Put put = PUT_ORDINARY;
    put.timestamp = row->timestamp;
    bool only_line_of_new_row = !loader->existed && row->timestamp == TIMESTAMP_NONE;
    /* The usual row is compared in one pass, several times faster than by put_version. */
    PlainCells stored;
    size_t next_stored = 0;
    bool is_plain_update = false;
    if (loader->existed && row->timestamp == TIMESTAMP_NONE && !loader->load->is_dump) {
        is_plain_update = row_read_plain(&loader->edit.row, &stored);
    }
    InputCell cell;
    while (txn_ok(loader->table->txn) && row_sorter_next_cell(loader->load->rows, row, &cell)) {
        const KnownColumn *column = use_column(loader, &cell);
        if (column == NULL) {
            return;
        }
        if (cell.has_details) {
            restore_version(loader, column, &cell);
        } else if (only_line_of_new_row) {
            if (!row_edit_pack(&loader->edit, column, cell.value)) {
                cell_put_first(&loader->edit, column, cell.value);
            }
        } else if (is_plain_update) {
            loader->difference += !has_value(&stored, &next_stored, column, cell.value);
            put.value = value_make(loader->table, cell.value);
            cell_put(&loader->edit, column, &put);
        } else if (check_room_for_lines(loader, &cell, column->family)) {
            put.value = value_make(loader->table, cell.value);
            put_version(loader, column, &put);
        }
    }
}

static void remove_unlisted_cells(Loader *loader) {
    RowEdit *edit = &loader->edit;
    g_autoptr(GArray) cells = row_edit_stored_cells(edit, BYTES_EMPTY, SIZE_MAX);
    for (guint i = 0; i < cells->len; i++) {
        const Cell *cell = &g_array_index(cells, Cell, i);
        if (!cell_is_loose(cell) && row_edit_change(edit, cell->column.key) == NULL) {
            note_lost_value(loader, cell);
            cell_remove(edit, cell->column.key);
        }
    }
}

static void restart_edit(Loader *loader) {
    row_edit_finish(&loader->edit);
    row_edit_begin(&loader->edit, loader->table, key_bytes(&loader->key));
}

static bool replaces_cells(const Loader *loader) {
    return loader->existed && loader->load->replace != REPLACE_NOTHING;
}

/* A dump replaces a row whole, with its history and its loose files. */
static void clear_row(Loader *loader) {
    CellScan scan = cell_scan_open(&loader->edit.row, BYTES_EMPTY);
    Cell cell;
    while (cell_scan_next(&scan, &cell)) {
        note_lost_value(loader, &cell);
    }
    cell_scan_close(&scan);
    row_edit_remove(&loader->edit);
    restart_edit(loader);
}

static void find_gap(Loader *loader, Bytes key) {
    KeyRange later;
    range_set_all(&later);
    range_keep_above(&later, key);
    table_end_key(loader->table, &later, false, &loader->gap_end);
    loader->knows_gap = true;
}

/* Keys ascend, so new rows in a gap between the stored ones need no lookup. */
static bool begin_edit(Loader *loader, Bytes key) {
    if (loader->knows_gap && loader->gap_end.size > 0) {
        loader->knows_gap = bytes_compare(key, key_bytes(&loader->gap_end)) < 0;
    }
    if (loader->knows_gap) {
        row_edit_begin_absent(&loader->edit, loader->table, key);
        return false;
    }
    bool exists = row_edit_begin(&loader->edit, loader->table, key);
    /* In a small transaction, the lookup is what keeps another writer from adding the row. */
    if (!exists && loader->table->txn->bulk) {
        loader->missed_lookups++;
        if (loader->missed_lookups % NEW_ROWS_BETWEEN_PROBES == 0) {
            find_gap(loader, key);
        }
    }
    return exists;
}

static void start_row(Loader *loader, Bytes key) {
    key_set(&loader->key, key);
    loader->number++;
    loader->lines = 0;
    loader->difference = 0;
    loader->existed = begin_edit(loader, key);
    if (replaces_cells(loader) && loader->load->is_dump) {
        clear_row(loader);
    }
}

static void finish_row(Loader *loader) {
    RowEdit *edit = &loader->edit;
    LoadCounts *counts = loader->counts;
    if (replaces_cells(loader) && !loader->load->is_dump) {
        remove_unlisted_cells(loader);
    }
    if (edit->exists && loader->mtime != MTIME_UNSET &&
        (!loader->existed || replaces_cells(loader))) {
        row_edit_set_mtime(edit, loader->mtime);
    }
    counts->added += edit->exists && !loader->existed;
    counts->changed += edit->exists && loader->existed && loader->difference != 0;
    counts->unchanged += edit->exists && loader->existed && loader->difference == 0;
    counts->removed += !edit->exists && loader->existed;
    row_edit_finish(edit);
}

static void load_line(Loader *loader, InputRow *row) {
    RowEdit *edit = &loader->edit;
    loader->lines++;
    loader->mtime = row->mtime;
    if (row->expires <= loader->table->txn->now) {
        InputCell cell;
        while (row_sorter_next_cell(loader->load->rows, row, &cell)) {
            loader->counts->vanished += !cell.details.more;
        }
        return;
    }
    if (row->cells.left == 0) {
        row_edit_create(edit);
    }
    put_cells(loader, row);
    if (row->expires != TIME_NEVER && edit->exists) {
        row_edit_set_expiry(edit, row->expires);
    }
    if (edit->arena.used > LARGEST_EDIT && (loader->load->is_dump || !replaces_cells(loader))) {
        restart_edit(loader);
    }
}

static void blame(const Loader *loader, uint64_t line) {
    Error *error = loader->table->txn->error;
    if (error_is_set(error) && error->message[0] != '\0' && error->code != ENOSPC) {
        error_add_context(error, "line %" PRIu64, line);
    }
}

/* Loads a line, and finishes its row unless the `next` line, which may be NULL, has the same key.
 */
static void load_held(Loader *loader, const InputRow *next) {
    InputRow *row = &loader->held;
    if (loader->key.size == 0) {
        start_row(loader, row->key);
    }
    load_line(loader, row);
    if (next == NULL || !bytes_equal(next->key, row->key)) {
        finish_row(loader);
        loader->key.size = 0;
    }
    blame(loader, row->line);
}

static void hold(Loader *loader, const InputRow *row) {
    buffer_set(loader->held_bytes, row->key);
    buffer_add(loader->held_bytes, bytes_of(row->cells.next, row->cells.left));
    Bytes bytes = bytes_of_buffer(loader->held_bytes);
    loader->held = *row;
    loader->held.key = bytes_first(bytes, row->key.size);
    loader->held.cells = decoder_of(bytes_skip(bytes, row->key.size));
}

static void load_lines(Loader *loader) {
    const Load *load = loader->load;
    Txn *txn = loader->table->txn;
    const InputRow *held = &loader->held;
    uint64_t done = 0;
    uint64_t total = sorter_count(load->rows->sorter);
    sorter_read_ahead(load->rows->sorter);
    if (txn->bulk) {
        txn->engine = write_behind_begin(txn->engine);
    }
    InputRow row;
    while (txn_ok(txn) && row_sorter_next_row(load->rows, &row, txn->error)) {
        if (load->is_dump || held->timestamp != row.timestamp || !bytes_equal(held->key, row.key)) {
            if (done > 0) {
                load_held(loader, &row);
            }
        } else if (load->last_wins) {
            loader->counts->repeats++;
        } else {
            loader->counts->met_repeat = true;
            load_refuse_repeat(row.key, load->rows->dated, held->line, txn->error);
            blame(loader, row.line);
        }
        hold(loader, &row);
        progress_set(load->progress, ++done, total);
    }
    if (done > 0 && txn_ok(txn)) {
        load_held(loader, NULL);
    }
    txn->engine = write_behind_end(txn->engine);
}

/* The line is looked for only now, since unique indexes are checked when all rows are in. */
static void write_indexes(const Loader *loader) {
    RowSorter *rows = loader->load->rows;
    Txn *txn = loader->table->txn;
    postponed_flush(txn);
    Bytes refused = postponed_refused_row(txn);
    Error search = {0};
    if (refused.size == 0 || !sorter_rewind(rows->sorter, txn->cancellation, &search)) {
        return;
    }
    uint64_t line = 0;
    InputRow row;
    while (row_sorter_next_row(rows, &row, &search) && bytes_compare(row.key, refused) <= 0) {
        line = bytes_equal(row.key, refused) ? row.line : line;
    }
    if (line > 0) {
        blame(loader, line);
    }
}

/* A file that was misread or cut short must not empty the table that it replaces. */
static bool check_removal(const Load *load, uint64_t removed, uint64_t table_rows, Error *error) {
    if (load->force || removed == 0) {
        return true;
    }
    if (load->skipped_lines > 0) {
        return error_set(error, EINVAL,
                         "--replace table would remove %" PRIu64 " of %" PRIu64
                         " rows, and the skipped lines may hold some of them; mend those lines, "
                         "or add --force",
                         removed, table_rows);
    }
    if (table_rows >= GUARDED_TABLE_ROWS && removed > table_rows / 2) {
        return error_set(error, EINVAL,
                         "--replace table would remove %" PRIu64 " of %" PRIu64
                         " rows, which is over half; check that the file is whole, or add --force",
                         removed, table_rows);
    }
    return true;
}

static void remove_unlisted_rows(Loader *loader) {
    RowSorter *rows = loader->load->rows;
    Txn *txn = loader->table->txn;
    g_auto(RowScan) scan = row_scan_open(loader->table, NULL);
    InputRow listed;
    bool has_listed = sorter_rewind(rows->sorter, txn->cancellation, txn->error) &&
                      row_sorter_next_row(rows, &listed, txn->error);
    uint64_t table_rows = 0;
    Row row;
    while (txn_step(txn) && row_scan_next(&scan, &row)) {
        table_rows++;
        while (has_listed && bytes_compare(listed.key, row.key) < 0) {
            has_listed = row_sorter_next_row(rows, &listed, txn->error);
        }
        if (!has_listed || !bytes_equal(listed.key, row.key)) {
            row_edit_begin(&loader->edit, loader->table, row.key);
            row_edit_remove(&loader->edit);
            row_edit_finish(&loader->edit);
            loader->counts->removed++;
        }
    }
    check_removal(loader->load, loader->counts->removed, table_rows, txn->error);
}

static Table *open_table(Txn *txn, const Load *load) {
    const NewTable *new_table = &load->new_table;
    Directory directory = {.id = load->table};
    if (load->table == 0 &&
        !catalog_create(txn, new_table->parent, new_table->name, new_table->access, &directory)) {
        if (txn->error->code == EEXIST) {
            error_clear(txn->error);
            error_set(txn->error, EEXIST, "the table was created meanwhile; import again");
        }
        return NULL;
    }
    Table *table = table_get(txn, directory.id);
    if (table == NULL) {
        error_set(txn->error, ENOENT, "the table was removed meanwhile; create it again");
    }
    return table;
}

/* This is part of the transaction, so two imports at once never share a number. */
static bool number_after_table(RowSorter *rows, Table *table) {
    rows->number_offset = row_number_find_highest(table);
    if (rows->number_offset + sorter_count(rows->sorter) > ROW_NUMBER_MAX) {
        return error_set(table->txn->error, ERANGE,
                         "too few numbers of ten digits are left after the table's key %" PRIu64
                         "; choose another --key, or another table",
                         rows->number_offset);
    }
    return txn_ok(table->txn);
}

static void load_rows(Txn *txn, void *context) {
    const Loader *start = context;
    const Load *load = start->load;
    *start->counts = (LoadCounts){0};
    Table *table = open_table(txn, load);
    bool whole = load->replace == REPLACE_TABLE;
    if (table == NULL) {
        return;
    }
    if (load->schema != NULL && !restore_settings(load->schema, table, whole)) {
        return;
    }
    if (load->names != NULL && !imported_names_save(load->names, table, whole)) {
        return;
    }
    if (load->is_numbered && !whole && !number_after_table(load->rows, table)) {
        return;
    }
    if (sorter_count(load->rows->sorter) >= MANY_ROWS && !rows_note_load(table)) {
        return;
    }
    g_autofree KnownColumn *columns = g_new0(KnownColumn, load->rows->columns.count + 1);
    g_autofree Puts *puts = g_new0(Puts, load->rows->columns.count + 1);
    g_autoptr(GString) held_bytes = g_string_new(NULL);
    Loader loader = {.load = load,
                     .counts = start->counts,
                     .table = table,
                     .columns = columns,
                     .puts = puts,
                     .held_bytes = held_bytes};
    postpone_unique_checks(txn);
    if (whole) {
        remove_unlisted_rows(&loader);
    }
    if (txn_ok(txn) && sorter_rewind(load->rows->sorter, txn->cancellation, txn->error)) {
        load_lines(&loader);
    }
    if (txn_ok(txn)) {
        write_indexes(&loader);
    }
    row_edit_free(&loader.edit);
    arena_free(&loader.pieces);
    if (load->schema != NULL) {
        restore_indexes(load->schema, table);
    }
}

bool api_load(Caller *caller, const Load *load, LoadCounts *counts) {
    /* The sort is finished first, so that no writer waits for it. */
    if (!sorter_rewind(load->rows->sorter, caller->cancellation, caller->error)) {
        return false;
    }
    WriteOptions options = {.growth = GROWTH_SMALL + (size_t)MIN(load->size, SMALL_LOAD_SIZE),
                            .is_bulk = load->size > SMALL_LOAD_SIZE,
                            .table = load->table,
                            .dry_run = load->dry_run};
    return write_transaction(caller, options, load_rows, &(Loader){.load = load, .counts = counts});
}
