#include "index/api/scan.h"

#include "index/filter/filter.h"

struct Scan {
    Target target;
    uint64_t limit;
    bool keys_only;
    uint64_t largest_value;
    CellFilter filter;

    uint64_t given; /* rows so far */

    /* A get needs neither, so they are made on demand. */
    View *view;
    GString *position; /* of the view's cursor, after the last read */

    /* Of the read in progress. */
    CellVisitor *visit;
    void *context;
    bool row_has_begun;
    bool is_paused;

    bool is_get; /* of the lowest key of its range */
    KeyRange range;
};

/* No key can tell a longer bound from its start. */
static Bytes bound_of(Bytes key) {
    return bytes_first(key, NAME_MAX_SIZE + 1);
}

static void choose_rows(Scan *scan, const ScanOptions *options) {
    Bytes start = bound_of(options->start);
    Bytes stop = bound_of(options->stop);
    KeyRange *range = &scan->range;
    range_set_all(range);
    range_keep_prefix(range, bound_of(options->prefix));
    if (start.size > 0 && bytes_equal(start, stop)) {
        range_keep_from(range, start);
        range_keep_up_to(range, start);
        scan->is_get = start.size <= NAME_MAX_SIZE && range_contains(range, start);
    } else if (options->reversed) {
        range->reverse = true;
        range_keep_above(range, stop);
        if (start.size > 0) {
            range_keep_up_to(range, start);
        }
    } else {
        range_keep_from(range, start);
        if (stop.size > 0) {
            range_keep_below(range, stop);
        }
    }
}

/* This is the order of cells, with a family before its columns. */
static int compare_columns(const void *left, const void *right) {
    return bytes_compare(((const ViewColumn *)left)->name, ((const ViewColumn *)right)->name);
}

static bool covers(const ViewColumn *item, const ViewColumn *other) {
    return bytes_equal(item->name, item->is_family ? column_family(other->name) : other->name);
}

static void choose_columns(Scan *scan, const ScanOptions *options) {
    Arena *arena = &scan->filter.arena;
    size_t count = options->column_count;
    if (count == 0) {
        return;
    }
    ViewColumn *columns = arena_take(arena, count * sizeof *columns);
    for (size_t i = 0; i < count; i++) {
        columns[i] = options->columns[i];
        columns[i].name = arena_copy(arena, columns[i].name);
    }
    qsort(columns, count, sizeof *columns, compare_columns);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (!covers(&columns[kept - 1], &columns[i])) {
            columns[kept++] = columns[i];
        }
    }
    scan->filter.columns = columns;
    scan->filter.column_count = kept;
}

Scan *api_scan_new(const Target *target, const ScanOptions *options, Error *error) {
    g_autoptr(Scan) scan = g_new(Scan, 1);
    *scan = (Scan){.target = *target,
                   .limit = options->limit,
                   .keys_only = options->keys_only,
                   .largest_value = options->largest_value,
                   .filter = {.times = {options->since, options->until, .newest_first = true},
                              .versions = options->versions,
                              .reversed = options->reversed}};
    if (options->filter.size > 0 && !cell_filter_parse(&scan->filter, options->filter, error)) {
        return NULL;
    }
    choose_columns(scan, options);
    choose_rows(scan, options);
    return g_steal_pointer(&scan);
}

void api_scan_free(Scan *scan) {
    view_unref(scan->view);
    cell_filter_free(&scan->filter);
    buffer_free(scan->position);
    g_free(scan);
}

const View *api_scan_view(Scan *scan) {
    if (scan->view == NULL) {
        ExprPool *pool = scan->filter.root != NULL ? expr_pool_new() : NULL;
        scan->view = view_of_rows(&scan->range, pool, cell_filter_bounds(&scan->filter, pool));
        scan->position = g_string_new(NULL);
    }
    return scan->view;
}

Bytes api_scan_unseen_column(const Scan *scan) {
    return cell_filter_unseen_column(&scan->filter);
}

size_t api_scan_regex_memory(const Scan *scan) {
    return scan->filter.regex_memory;
}

static Bytes load_content(Scan *scan, const Row *row, const PassedVersion *passed) {
    const Value *value = &passed->version.value;
    if (scan->largest_value > 0 && value->size > scan->largest_value) {
        error_set(row->table->txn->error, EFBIG,
                  "%s/%s is larger than %" G_GUINT64_FORMAT " MiB; read it as a file",
                  NAME_SHOWN(row->key), COLUMN_SHOWN(passed->column), scan->largest_value >> 20);
        return BYTES_EMPTY;
    }
    return cell_filter_load(&scan->filter, row->table->txn, value);
}

static bool visit_version(void *context, const Row *row, const PassedVersion *passed) {
    Scan *scan = context;
    const Clause *key_only = passed->key_only;
    ScannedCell cell = {!scan->row_has_begun, row->key, passed->column, passed->version.timestamp,
                        BYTES_EMPTY};
    scan->row_has_begun = true;
    if (key_only == NULL || key_only->gives_length) {
        cell.content = load_content(scan, row, passed);
    }
    uint32_t length = GUINT32_TO_BE((uint32_t)cell.content.size);
    if (key_only != NULL && key_only->gives_length) {
        cell.content = bytes_of(&length, sizeof length);
    }
    if (txn_ok(row->table->txn)) {
        scan->visit(scan->context, &cell);
    }
    return txn_ok(row->table->txn);
}

static bool visit_key(void *context, const Row *row, G_GNUC_UNUSED const PassedVersion *passed) {
    Scan *scan = context;
    if (!scan->row_has_begun) {
        scan->row_has_begun = true;
        scan->visit(scan->context, &(ScannedCell){.starts_row = true, .key = row->key});
    }
    /* A WHILE must see the other cells all the same. */
    return scan->filter.root != NULL && scan->filter.root->counts_rows;
}

static bool takes_any_cell(const CellFilter *filter) {
    return filter->root == NULL && filter->column_count == 0 && filter->versions > 0 &&
           filter->times.low == 0 && filter->times.high == TIME_NEVER;
}

static void scan_row(Scan *scan, const Row *row) {
    PassedVisitor *visit = scan->keys_only ? visit_key : visit_version;
    scan->row_has_begun = false;
    /* A count need not read a cell of a row that plainly has one. */
    if (scan->keys_only && takes_any_cell(&scan->filter) && row_is_all_live(row) &&
        row->as_of == TIME_NEVER && cells_start_with_code(row->packed)) {
        visit_key(scan, row, NULL);
    } else {
        cell_filter_read_row(&scan->filter, row, scan->given, visit, scan);
    }
    scan->given += scan->row_has_begun;
}

static void scan_range(Scan *scan, Table *table, uint64_t most_rows) {
    const View *view = api_scan_view(scan);
    g_autoptr(ViewCursor) cursor =
        view_open(table, view, READ_ROWS, bytes_of_buffer(scan->position));
    uint64_t end = scan->given + MIN(most_rows, scan->limit - scan->given);
    scan->is_paused = false;
    while (scan->given < end && !scan->is_paused && txn_ok(table->txn)) {
        Row row;
        if (cell_filter_is_done(&scan->filter, scan->given) || !view_next(cursor, &row)) {
            scan->limit = scan->given;
            return;
        }
        scan_row(scan, &row);
    }
    buffer_set(scan->position, view_position(cursor));
}

static void scan_keys(Scan *scan, Table *table, const Bytes *keys, size_t count) {
    Txn *txn = table->txn;
    for (size_t i = 0; i < count && count > 1; i++) {
        row_expect(txn, table->id, keys[i]);
    }
    for (size_t i = 0; i < count && txn_ok(txn); i++) {
        Row row;
        if (cancellation_step(txn->cancellation, txn->error) && row_get(table, keys[i], &row)) {
            scan_row(scan, &row);
        }
    }
}

/* Returns the table in a new snapshot, or NULL. */
static Table *begin_read(Scan *scan, Caller *caller, Txn *txn, CellVisitor *visit, void *context) {
    Table *table = target_read(caller, txn, &scan->target);
    if (table == NULL || !target_check_enabled(&scan->target, table)) {
        return NULL;
    }
    for (size_t i = 0; scan->target.hbase_rules && i < scan->filter.column_count; i++) {
        if (!table_check_family(table, column_family(scan->filter.columns[i].name))) {
            return NULL;
        }
    }
    scan->visit = visit;
    scan->context = context;
    return table;
}

uint64_t api_scan_read(Scan *scan, Caller *caller, uint64_t most_rows, CellVisitor *visit,
                       void *context) {
    g_auto(Txn) txn = {0};
    Table *table = begin_read(scan, caller, &txn, visit, context);
    if (table == NULL || scan->given == scan->limit || most_rows == 0) {
        return 0;
    }
    uint64_t before = scan->given;
    if (scan->is_get) {
        Bytes key = key_bytes(&scan->range.low);
        scan_keys(scan, table, &key, 1);
        scan->limit = scan->given;
    } else {
        scan_range(scan, table, most_rows);
    }
    cell_filter_shrink(&scan->filter);
    return scan->given - before;
}

void api_scan_pause(Scan *scan) {
    scan->is_paused = true;
}

bool api_scan_read_keys(Scan *scan, Caller *caller, const Bytes *keys, size_t count,
                        CellVisitor *visit, void *context) {
    g_auto(Txn) txn = {0};
    Table *table = begin_read(scan, caller, &txn, visit, context);
    if (table != NULL) {
        scan_keys(scan, table, keys, count);
    }
    return !error_is_set(caller->error);
}
