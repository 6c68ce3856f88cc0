#include "index/api/revert.h"

#include "index/api/revert_schema.h"
#include "index/api/scope.h"
#include "index/api/write.h"
#include "index/entry/postponed.h"
#include "index/index.h"
#include "store/janitor.h"
#include "store/journal/dropped.h"
#include "store/journal/past_rows.h"
#include "store/journal/records.h"
#include "store/journal/rewind.h"
#include "store/predecessor.h"

enum {
    NAMED_CONFLICTS = 5
};

/* One attempt at an undo or a restore. */
typedef struct {
    const RevertScope *request;
    RevertResult *result;
    Txn *txn;
    Table *table;
    Scope scope;
    Rewind rewind;
    /* For an undo: the table as the transaction left it. */
    Table *left;
    GArray *alterations;
} Revert;

static void revert_clear(Revert *revert) {
    g_clear_pointer(&revert->alterations, g_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Revert, revert_clear)

static bool revert_begin(Revert *revert, Txn *txn, const RevertScope *request,
                         RevertResult *result) {
    *result = (RevertResult){0};
    *revert = (Revert){.request = request,
                       .result = result,
                       .txn = txn,
                       .table = table_get_even_dropped(txn, request->table),
                       .alterations = g_array_new(FALSE, FALSE, sizeof(RecordedAlteration))};
    if (revert->table == NULL) {
        return error_set_quiet(txn->error, ENOENT);
    }
    /* It depends on the whole journal, so on a cluster no other commit may be under way. */
    engine_isolate(txn->engine);
    txn->horizon = POSITION_LIMIT;
    /* Two rows may trade a unique value. */
    postpone_unique_checks(txn);
    if (!scope_init(&revert->scope, revert->table, request->view, request->row, request->column)) {
        return false;
    }
    revert->rewind = (Rewind){
        .target = revert->table,
        .wants_column = scope_has_all_columns(&revert->scope) ? NULL : scope_has_column,
        .context = &revert->scope,
    };
    return true;
}

static void revert_end(const Revert *revert) {
    RevertResult *result = revert->result;
    const RewindCounts *counts = &revert->rewind.counts;
    result->rows_added = counts->rows_added;
    result->rows_changed = counts->rows_changed;
    result->rows_removed = counts->rows_removed;
    result->cells = counts->cells;
    result->expired_cells = counts->expired_cells;
}

static bool check_may_configure(const Revert *revert) {
    return revert->request->may_configure ||
           error_set(revert->txn->error, EPERM,
                     "that would change the table's settings, which only its owner may do");
}

static bool revive(Revert *revert) {
    Table *table = revert->table;
    DroppedTable dropped;
    if (!check_may_configure(revert) || !dropped_get(revert->txn, table->id, &dropped) ||
        !dropped_revive(table, revert->request->namespace_id, dropped.directory.name)) {
        return error_set_quiet(revert->txn->error, ENOENT);
    }
    /* A build that the drop cut short has to start again. */
    for (size_t i = 0; i < table->schema->index_count; i++) {
        if (table_indexes(table)[i].record->state == INDEX_BUILDING) {
            index_rebuild(table, &table_indexes(table)[i]);
        }
    }
    revert->result->revived_table = true;
    return txn_ok(revert->txn);
}

static void rewind_changed_rows(Revert *revert) {
    g_auto(SortedRows) rows = {0};
    sorted_rows_of_changes(&rows, &revert->scope, revert->table, revert->rewind.past,
                           revert->table);
    uint64_t done = 0;
    while (sorted_rows_next(&rows, revert->txn->error)) {
        progress_set(revert->request->progress, done++, sorter_count(rows.sorter));
        rewind_row(&revert->rewind, key_bytes(&rows.key));
    }
}

static bool is_sweeping(Caller *caller, uint64_t id) {
    g_auto(Txn) txn = {0};
    const Table *table = store_read(caller, &txn) ? table_get(&txn, id) : NULL;
    return table != NULL && table->schema->sweeping;
}

static bool run(Caller *caller, const RevertScope *scope, TxnBody *body, void *context,
                RevertResult *result) {
    /* The versions that new settings have hidden reach the journal only when they are swept. */
    if (is_sweeping(caller, scope->table) && !store_is_read_only(caller->store)) {
        table_tidy(caller, scope->table);
    }
    WriteOptions options = {.growth = GROWTH_SMALL, .dry_run = scope->dry_run};
    caller->position = 0;
    bool is_done = write_transaction(caller, options, body, context);
    result->position = is_done && !scope->dry_run ? caller->position : 0;
    return is_done;
}

/* Undo */

typedef struct {
    const UndoRequest *request;
    RevertResult *result;
} Undo;

static bool has_column_in_scope(const Scope *scope, const RowChange *change) {
    for (size_t i = 0; i < change->cell_count + change->touched_count; i++) {
        if (scope_has_column(change->cells[i].column, scope)) {
            return true;
        }
    }
    return scope_has_all_columns(scope);
}

/* Whether an undo applies to the change. `rewind.past` must show the moment before it. */
static bool concerns(const Revert *revert, const RowChange *change) {
    if (change->key.size == 0) {
        return scope_is_whole_table(&revert->scope);
    }
    return change->kind != CHANGE_EXPIRE && has_column_in_scope(&revert->scope, change) &&
           scope_has_row(&revert->scope, revert->table, revert->rewind.past, change->key);
}

static Position find_newest(Revert *revert) {
    FeedQuery query = {.keys = &revert->scope.keys, .reverse = true};
    g_autoptr(Feed) feed = feed_open(revert->table, &query);
    RowChange change;
    while (feed != NULL && feed_next(feed, &change)) {
        past_move_to(revert->rewind.past, when_at_position(change.entry->position - 1));
        if (concerns(revert, &change)) {
            return change.entry->position;
        }
    }
    error_set(revert->txn->error, ERANGE,
              "the journal has no change there to undo; it keeps them for user.journal");
    return 0;
}

typedef struct {
    uint64_t count;
    GString *names;
} Conflicts;

static bool has_value(const Row *row, Bytes column, const Value *expected) {
    Cell cell;
    if (row == NULL || !row_get_cell(row, column, &cell)) {
        return expected == NULL;
    }
    return expected != NULL && value_equal(row->table->txn, &cell.value, expected);
}

/* Later writes may have ended at the same value. An undo would discard their versions. */
static bool has_later_versions(const Revert *revert, const Row *now, Bytes column) {
    Cell cell;
    if (now == NULL || !row_get_cell(now, column, &cell) || cell.history.count == 0) {
        return false;
    }
    Row row;
    Cell left;
    bool was_there = row_get(revert->left, now->key, &row) && row_get_cell(&row, column, &left);
    return was_there && cell.timestamp > left.timestamp;
}

/*
 * Whether a cell is still as the change left it. If only its TTL or history changed, the change
 * has no value for it, and the one from before stands in.
 */
static bool is_as_left(const Revert *revert, const RowChange *change, size_t place,
                       const Row *now) {
    const CellDifference *cell = &change->cells[place];
    if (has_later_versions(revert, now, cell->column)) {
        return false;
    }
    if (place < change->cell_count) {
        return has_value(now, cell->column, cell->has_new ? &cell->new_value : NULL);
    }
    Row row;
    Cell then;
    bool was_there =
        row_get(revert->rewind.past, change->key, &row) && row_get_cell(&row, cell->column, &then);
    return has_value(now, cell->column, was_there ? &then.value : NULL);
}

static void find_conflicts(const Revert *revert, const RowChange *change, Conflicts *conflicts) {
    Row row;
    const Row *now = row_get(revert->table, change->key, &row) ? &row : NULL;
    for (size_t i = 0; i < change->cell_count + change->touched_count; i++) {
        Bytes column = change->cells[i].column;
        if (!scope_has_column(column, &revert->scope) || is_as_left(revert, change, i, now)) {
            continue;
        }
        if (++conflicts->count <= NAMED_CONFLICTS) {
            g_string_append_printf(conflicts->names, "%s%.60s/%.60s",
                                   conflicts->count > 1 ? ", " : "", NAME_SHOWN(change->key),
                                   COLUMN_SHOWN(column));
        }
    }
}

static void refuse_conflicts(Txn *txn, const Conflicts *conflicts) {
    if (conflicts->count > NAMED_CONFLICTS) {
        g_string_append_printf(conflicts->names, " and %" G_GUINT64_FORMAT " more",
                               conflicts->count - NAMED_CONFLICTS);
    }
    error_set(txn->error, EBUSY,
              "%s %s changed since; undo the later changes first, or use --force to overwrite them",
              conflicts->names->str, conflicts->count == 1 ? "has" : "have");
}

static bool brings_values(const RowChange *change) {
    for (size_t i = 0; i < change->cell_count; i++) {
        if (change->cells[i].has_new) {
            return true;
        }
    }
    return false;
}

/* An undo works on one table, so it would take away what mv brought and not put it back. */
static bool check_not_moved_in(const Revert *revert, const RowChange *change,
                               uint64_t source_table) {
    Txn *txn = revert->txn;
    if (source_table == 0 || !brings_values(change)) {
        return txn_ok(txn);
    }
    Position position = change->entry->position;
    StoredEntry entry;
    Table *source = table_get(txn, source_table);
    Directory directory;
    if (source == NULL || !catalog_get(txn, source->id, &directory)) {
        return error_set(txn->error, EBUSY,
                         "that transaction moved data here from a table that has gone; use --force "
                         "to remove it all the same");
    }
    g_autoptr(GString) remedy = g_string_new("use --force to remove it");
    if (journal_is_on(source) && entry_record_get(source, position, &entry)) {
        g_string_printf(remedy, "undo %" G_GUINT64_FORMAT " there and then here with --force",
                        position);
    }
    return error_set(txn->error, EBUSY,
                     "that transaction moved data here from the table %s, and undoing it would "
                     "leave it in neither; move it back, or %s",
                     NAME_SHOWN(directory.name), remedy->str);
}

static void count_expired(Revert *revert, const RowChange *change) {
    for (size_t i = 0; i < change->cell_count; i++) {
        const CellDifference *cell = &change->cells[i];
        revert->rewind.counts.expired_cells +=
            !cell->has_old && !cell->has_new && scope_has_column(cell->column, &revert->scope);
    }
}

static void undo_alterations(Revert *revert, const RowChange *change, bool force) {
    alterations_add_encoded(revert->alterations, change->entry->alterations);
    if (check_may_configure(revert) &&
        (force || alterations_check_current(revert->alterations, revert->table))) {
        revert->result->alterations +=
            alterations_reverse_settings(revert->alterations, revert->table);
    }
}

/* `feed` gives the transaction at `position`. No cell can have changed since the newest. */
static void undo_changes(Revert *revert, Feed *feed, Position position, bool is_newest,
                         bool force) {
    StoredEntry stored;
    uint64_t source_table =
        entry_record_get(revert->table, position, &stored) ? stored.source_table : 0;
    g_autoptr(GString) names = g_string_new(NULL);
    Conflicts conflicts = {.names = names};
    uint64_t done = 0;
    RowChange change;
    while (txn_step(revert->txn) && feed_next(feed, &change)) {
        const JournalEntry *entry = change.entry;
        progress_set(revert->request->progress, done++,
                     entry->inserted + entry->updated + entry->deleted + entry->expired);
        if (!concerns(revert, &change) || change.kind == CHANGE_DROP) {
            continue;
        }
        if (change.kind == CHANGE_ALTER) {
            undo_alterations(revert, &change, force);
            continue;
        }
        if (!force && !check_not_moved_in(revert, &change, source_table)) {
            return;
        }
        if (!force && !is_newest) {
            find_conflicts(revert, &change, &conflicts);
        }
        if (conflicts.count == 0) {
            count_expired(revert, &change);
            rewind_change(&revert->rewind, &change);
        }
    }
    if (conflicts.count > 0) {
        refuse_conflicts(revert->txn, &conflicts);
    }
}

static bool had_revived(const GArray *alterations) {
    for (guint i = 0; i < alterations->len; i++) {
        if (g_array_index(alterations, RecordedAlteration, i).kind == ALTERATION_TABLE) {
            return true;
        }
    }
    return false;
}

static void drop_again(const Revert *revert) {
    Directory directory;
    postponed_flush(revert->txn);
    if (catalog_get(revert->txn, revert->table->id, &directory)) {
        catalog_drop(revert->txn, &directory);
        revert->result->alterations++;
    }
}

static bool changes_one_row(const JournalEntry *entry) {
    return entry->inserted + entry->updated + entry->deleted == 1 && entry->alterations.size == 0;
}

/* The cell that the change names, or NULL. */
static const CellDifference *find_cell(const RowChange *change, Bytes column) {
    for (size_t i = 0; i < change->cell_count; i++) {
        if (bytes_equal(change->cells[i].column, column)) {
            return &change->cells[i];
        }
    }
    return NULL;
}

/*
 * install, tar and git replace a file by removing it and then writing it. If a transaction is such
 * a write, this returns the position of the removal, and otherwise its own.
 */
static Position start_of_replacement(const Revert *revert, Position position) {
    g_autoptr(Feed) own = feed_open_entry(revert->table, position, NULL);
    RowChange write;
    if (own == NULL || !feed_next(own, &write) || !write.is_last || write.kind != CHANGE_UPDATE ||
        write.cell_count != 1 || write.cells[0].has_old) {
        return position;
    }
    KeyRange row;
    range_set_all(&row);
    range_keep_from(&row, write.key);
    range_keep_up_to(&row, write.key);
    g_autoptr(Feed) feed = feed_open(revert->table, &(FeedQuery){.keys = &row, .reverse = true});
    RowChange change;
    while (feed != NULL && feed_next(feed, &change) &&
           write.entry->time - change.entry->time <= PREDECESSOR_MS) {
        const CellDifference *cell = find_cell(&change, write.cells[0].column);
        if (change.entry->position < position && cell != NULL) {
            bool is_own_removal = change.kind == CHANGE_UPDATE && cell->has_old && !cell->has_new &&
                                  change.entry->user == write.entry->user &&
                                  changes_one_row(change.entry);
            return is_own_removal ? change.entry->position : position;
        }
    }
    return position;
}

static void run_undo(Txn *txn, void *context) {
    const Undo *undo = context;
    const UndoRequest *request = undo->request;
    g_auto(Revert) revert = {0};
    if (!revert_begin(&revert, txn, &request->scope, undo->result)) {
        return;
    }
    revert.rewind.past = past_open(revert.table, when_at_position(0));
    Position position = request->position != 0 ? request->position : find_newest(&revert);
    g_autoptr(Feed) feed = feed_open_entry(revert.table, position, &revert.scope.keys);
    if (feed == NULL) {
        return;
    }
    bool is_newest = position == journal_newest(revert.table);
    if (revert.table->is_dropped && !revive(&revert)) {
        return;
    }
    undo->result->undone = position;
    revert.left = past_open(revert.table, when_at_position(position));
    Position start =
        request->spans_replacement ? start_of_replacement(&revert, position) : position;
    past_move_to(revert.rewind.past, when_at_position(position - 1));
    undo_changes(&revert, feed, position, is_newest, request->force);
    if (start != position && txn_ok(txn)) {
        g_autoptr(Feed) removal = feed_open_entry(revert.table, start, &revert.scope.keys);
        past_move_to(revert.left, when_at_position(start));
        past_move_to(revert.rewind.past, when_at_position(start - 1));
        /* Both are about one row, which is counted once. */
        revert.rewind.counts.rows_changed = 0;
        undo_changes(&revert, removal, start, false, request->force);
    }
    /* Lowering `versions` discards them in a later sweep, so they are not among its changes. */
    if (alterations_change_versions(revert.alterations) && txn_ok(txn)) {
        past_move_to(revert.rewind.past, when_at_position(position - 1));
        revert.rewind.only_history = true;
        rewind_changed_rows(&revert);
    }
    undo->result->alterations += alterations_reverse_rest(revert.alterations, revert.table);
    /* A table that the transaction brought back goes again, unless it has been used since. */
    if (had_revived(revert.alterations) && is_newest) {
        drop_again(&revert);
    }
    revert_end(&revert);
}

bool revert_undo(Caller *caller, const UndoRequest *request, RevertResult *result) {
    return run(caller, &request->scope, run_undo, &(Undo){request, result}, result);
}

/* Restore */

typedef struct {
    const RestoreRequest *request;
    RevertResult *result;
} Restore;

static void restore_in_place(Revert *revert, When when) {
    Table *table = revert->table;
    RevertResult *result = revert->result;
    if (table->is_dropped && !revive(revert)) {
        return;
    }
    if (scope_is_whole_table(&revert->scope)) {
        alterations_add_since(revert->alterations, table, when);
    }
    result->alterations = alterations_reverse_settings(revert->alterations, table);
    if (result->alterations > 0 && !check_may_configure(revert)) {
        return;
    }
    rewind_changed_rows(revert);
    if (revert->request->may_configure) {
        result->alterations += alterations_reverse_rest(revert->alterations, table);
    }
}

static void copy_rows(Revert *revert) {
    Table *past = revert->rewind.past;
    g_auto(RowScan) scan = row_scan_open(past, &revert->scope.keys);
    uint64_t done = 0;
    Row row;
    while (row_scan_next(&scan, &row)) {
        Key key;
        key_set(&key, row.key);
        if (scope_has_row(&revert->scope, past, past, key_bytes(&key))) {
            progress_set(revert->request->progress, done++, 0);
            rewind_row(&revert->rewind, key_bytes(&key));
        }
    }
}

static void copy_imported_names(Table *target, const Schema *source) {
    Schema *draft = table_draft_schema(target);
    draft->imported_key = source->imported_key;
    draft->imported_columns = source->imported_columns;
    draft->imported_column_count = source->imported_column_count;
    table_save_schema(target, draft);
}

static void restore_to_new_table(Revert *revert, const RestoreRequest *request, When when) {
    Txn *txn = revert->txn;
    Directory created;
    if (catalog_find(txn, request->scope.namespace_id, request->new_name, &created)) {
        error_set(txn->error, EEXIST, "there is a table %s already; choose a new name",
                  NAME_SHOWN(request->new_name));
        return;
    }
    catalog_create(txn, request->scope.namespace_id, request->new_name, request->new_access,
                   &created);
    Table *target = txn_ok(txn) ? table_get(txn, created.id) : NULL;
    if (target == NULL) {
        return;
    }
    alterations_add_copy(revert->alterations, revert->table);
    alterations_add_since(revert->alterations, revert->table, when);
    alterations_reverse_settings(revert->alterations, target);
    copy_imported_names(target, revert->table->schema);
    revert->rewind.target = target;
    copy_rows(revert);
    alterations_reverse_rest(revert->alterations, target);
}

/* Any number is a time, so a slip such as 20270131 names one in 1970, when the table was empty. */
static bool check_had_rows(Table *past, When when) {
    if (when.time == TIME_NEVER) {
        return true;
    }
    g_auto(RowScan) scan = row_scan_open(past, NULL);
    Row row;
    if (row_scan_next(&scan, &row)) {
        return true;
    }
    g_autoptr(GString) time = g_string_new(NULL);
    time_add_text(time, when.time);
    return error_set(past->txn->error, ERANGE,
                     "the table had no rows at %s, or was not there yet; take a position from "
                     "widefs log, or empty the table with widefs delete",
                     time->str);
}

static void run_restore(Txn *txn, void *context) {
    const Restore *restore = context;
    const RestoreRequest *request = restore->request;
    g_auto(Revert) revert = {0};
    When when;
    if (!revert_begin(&revert, txn, &request->scope, restore->result) ||
        !when_parse(revert.table, request->when, &when)) {
        return;
    }
    revert.rewind.past = table_at(revert.table, when);
    if (revert.rewind.past == NULL || !check_had_rows(revert.rewind.past, when)) {
        return;
    }
    if (request->new_name.size > 0) {
        restore_to_new_table(&revert, request, when);
    } else {
        restore_in_place(&revert, when);
    }
    revert_end(&revert);
}

bool revert_restore(Caller *caller, const RestoreRequest *request, RevertResult *result) {
    return run(caller, &request->scope, run_restore, &(Restore){request, result}, result);
}
