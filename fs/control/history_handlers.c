/* log, diff, undo and restore, and the dropped tables of a namespace. */
#include "fs/control/handlers.h"
#include "fs/format/change_lines.h"
#include "fs/format/summary_text.h"
#include "index/api/diff.h"
#include "store/journal/dropped.h"

#include <sys/stat.h>

enum {
    /* A line of the log shows only the start of a value, and only a few cells. */
    LARGEST_LOGGED_VALUE = 1024,
    MOST_LOGGED_CELLS = 3,
    /* Bounds the size of a reply, however wide the row. */
    MOST_CELLS_IN_A_REPLY = 256,
};

/*
 * A dropped table has no path, so the kernel cannot check its mode. Only its owner or root may use
 * it.
 */
static bool may_use_dropped(const Job *job, const DroppedTable *dropped) {
    uint32_t user = job->place.target.user;
    return user == 0 || user == dropped->directory.access.owner;
}

/* If the request names a dropped table, makes that the job's target. */
static bool find_target(Job *job, Caller *caller) {
    const char *name = job->request.dropped_table;
    if (name == NULL) {
        return true;
    }
    g_auto(Txn) txn = {0};
    DroppedTable dropped;
    if (!store_read(caller, &txn) ||
        !dropped_find(&txn, job->place.namespace_id, bytes_of_text(name), &dropped)) {
        return error_set_quiet(caller->error, ENOENT);
    }
    if (!may_use_dropped(job, &dropped)) {
        return error_set(caller->error, EPERM,
                         "only the table's owner or root may use it once it is dropped; ask "
                         "user %u",
                         dropped.directory.access.owner);
    }
    job->place.target.table = dropped.directory.id;
    return true;
}

static Table *begin_reading(Job *job, Caller *caller, Txn *txn) {
    if (!find_target(job, caller)) {
        return NULL;
    }
    uint64_t id = job->place.target.table;
    if (job->request.dropped_table == NULL) {
        return journal_begin(caller, txn, id);
    }
    Table *table = store_read(caller, txn) ? table_get_even_dropped(txn, id) : NULL;
    if (table == NULL) {
        error_set_quiet(caller->error, ENOENT);
    }
    return table;
}

/* Loads the bytes of a value of up to `largest` bytes. A larger value is sent as its size alone. */
static void load_for_reply(Txn *txn, Value *value, size_t largest, Arena *arena) {
    if (value->size > largest) {
        value->data = NULL;
        return;
    }
    uint8_t *bytes = arena_take(arena, (size_t)value->size + 1);
    value_read(txn, value, 0, (size_t)value->size, bytes);
    value->data = bytes;
}

static bool send_change(Job *job, Txn *txn, ControlReply *reply, size_t largest) {
    RowChange *change = &reply->change;
    Arena arena = {0};
    CellDifference *cells = arena_take(&arena, (change->cell_count + 1) * sizeof *cells);
    for (size_t i = 0; i < change->cell_count; i++) {
        cells[i] = change->cells[i];
        if (cells[i].has_old) {
            load_for_reply(txn, &cells[i].old_value, largest, &arena);
        }
        if (cells[i].has_new) {
            load_for_reply(txn, &cells[i].new_value, largest, &arena);
        }
    }
    change->cells = cells;
    bool sent = txn_ok(txn) && replies_send(&job->replies, reply, txn->error);
    arena_free(&arena);
    return sent;
}

void handle_log(Job *job, Caller *caller) {
    const ControlRequest *request = &job->request;
    ChangeSelection selection = changes_select_all();
    selection.newest_first = true;
    column_set(&selection.column, request->column);
    if (job->place.row.size > 0) {
        changes_select_row(&selection, key_bytes(&job->place.row));
    }
    if (!changes_select_view(&selection, job->place.view, caller->error)) {
        return;
    }
    if (request->from.data != NULL &&
        !changes_select_since(&selection, request->from, caller->error)) {
        return;
    }
    g_auto(Txn) txn = {0};
    Table *table = begin_reading(job, caller, &txn);
    g_auto(ChangeReader) reader = {0};
    if (table == NULL || !changes_open(&reader, table, &selection)) {
        return;
    }
    for (uint64_t count = 0; count < request->most_entries; count++) {
        ControlReply reply = {.kind = REPLY_ENTRY};
        if (!changes_next_entry(&reader, &reply.entry, &reply.change)) {
            return;
        }
        reply.number = (int64_t)reply.change.cell_count;
        reply.change.cell_count = MIN(reply.change.cell_count, MOST_LOGGED_CELLS);
        if (!send_change(job, &txn, &reply, LARGEST_LOGGED_VALUE)) {
            return;
        }
    }
}

static bool send_difference(Job *job, Txn *txn, const RowChange *change) {
    size_t sent = 0;
    do {
        ControlReply reply = {REPLY_DIFFERENCE, .number = (int64_t)sent, .change = *change};
        reply.change.cells += sent;
        reply.change.cell_count = MIN(change->cell_count - sent, MOST_CELLS_IN_A_REPLY);
        sent += reply.change.cell_count;
        if (!send_change(job, txn, &reply, CHANGE_LARGEST_VALUE)) {
            return false;
        }
    } while (sent < change->cell_count);
    return true;
}

static bool send_difference_as_json(Job *job, Txn *txn, const RowChange *change) {
    g_autoptr(GString) line = g_string_new(NULL);
    change_lines_add_difference(txn, change, line);
    ControlReply reply = {REPLY_OUTPUT, .text = bytes_of_buffer(line)};
    return txn_ok(txn) && replies_send(&job->replies, &reply, txn->error);
}

void handle_diff(Job *job, Caller *caller) {
    const ControlRequest *request = &job->request;
    DiffRequest wanted = {.view = job->place.view,
                          .row = key_bytes(&job->place.row),
                          .column = request->column,
                          .from = request->from,
                          .to = request->to};
    g_auto(Txn) txn = {0};
    Table *table = begin_reading(job, caller, &txn);
    g_autoptr(Diff) diff = table != NULL ? diff_open(table, &wanted) : NULL;
    if (diff == NULL) {
        return;
    }
    RowChange change;
    for (uint64_t rows = 1; diff_next(diff, &change); rows++) {
        progress_set(&job->progress, rows, 0);
        bool sent = request->wants_fields ? send_difference(job, &txn, &change)
                                          : send_difference_as_json(job, &txn, &change);
        if (!sent) {
            return;
        }
    }
}

/* Makes the checks that undo and restore share. */
static bool find_scope(Job *job, Caller *caller, RevertScope *scope) {
    const JobPlace *place = &job->place;
    if (!find_target(job, caller)) {
        return false;
    }
    *scope = (RevertScope){.table = place->target.table,
                           .view = place->view,
                           .row = key_bytes(&place->row),
                           .column = job->request.column,
                           .namespace_id = place->namespace_id,
                           .may_configure =
                               job->request.dropped_table != NULL || job_may_configure(job, caller),
                           .dry_run = job->request.dry_run,
                           .progress = &job->progress};
    return true;
}

static bool has_gone(const Job *job, Store *store) {
    Caller quiet = {.store = store, .error = &(Error){0}};
    g_auto(Txn) txn = {0};
    return target_read(&quiet, &txn, &job->place.target) == NULL && quiet.error->code == ENOENT;
}

static void report(Job *job, Caller *caller, const RevertResult *result) {
    replies_add(&job->replies, &(ControlReply){REPLY_REVERTED, .reverted = *result});
    if (job->request.dropped_table != NULL && job->request.new_table == NULL) {
        job->created_table_in = job->place.namespace_id;
    }
    /* Undoing the restore of a dropped table drops the table again. */
    job->dropped_table = job->request.dropped_table == NULL && has_gone(job, caller->store);
}

void handle_undo(Job *job, Caller *caller) {
    UndoRequest undo = {.position = job->request.position,
                        .spans_replacement = job->request.position == 0,
                        .force = job->request.force};
    RevertResult result = {0};
    if (find_scope(job, caller, &undo.scope) && revert_undo(caller, &undo, &result)) {
        report(job, caller, &result);
    }
}

static bool is_in_group(const JobPlace *place, uint32_t group) {
    bool found = place->group == group;
    for (guint i = 0; place->groups != NULL && i < place->groups->len; i++) {
        found |= g_array_index(place->groups, gid_t, i) == group;
    }
    return found;
}

static bool may_create_in(const JobPlace *place, Access directory) {
    uint32_t needed = S_IWOTH | S_IXOTH;
    if (place->user == directory.owner) {
        needed = S_IWUSR | S_IXUSR;
    } else if (is_in_group(place, directory.group)) {
        needed = S_IWGRP | S_IXGRP;
    }
    return place->target.user == 0 || (directory.mode & needed) == needed;
}

/* The kernel has checked only the right to read the old table, so the rest is checked here. */
static bool plan_new_table(const Job *job, Caller *caller, RestoreRequest *restore) {
    const ControlRequest *request = &job->request;
    const JobPlace *place = &job->place;
    uint64_t namespace_id =
        request->new_namespace != 0 ? request->new_namespace : place->namespace_id;
    g_auto(Txn) txn = {0};
    Directory parent;
    if (!store_read(caller, &txn) || !catalog_get(&txn, namespace_id, &parent) ||
        directory_is_table(&parent)) {
        return error_set(caller->error, EINVAL,
                         "the new table is not in a namespace; give a name, or a path such as "
                         "MOUNTPOINT/default/TABLE");
    }
    if (!may_create_in(place, parent.access)) {
        return error_set(caller->error, EACCES,
                         "you may not make a table in the namespace %s; choose another",
                         NAME_SHOWN(parent.name));
    }
    const Table *old = table_get_even_dropped(&txn, place->target.table);
    if (old == NULL) {
        return error_set_quiet(caller->error, ENOENT);
    }
    /* The new table must not give access to anyone whom the old table shuts out. */
    uint32_t mode = request->new_table_mode & (old->access.mode | S_IRWXU);
    if (old->access.group != place->group || (parent.access.mode & S_ISGID) != 0) {
        mode &= S_IRWXU | S_IRWXO | (mode & S_IRWXO) << 3;
    }
    restore->scope.namespace_id = namespace_id;
    restore->new_name = bytes_of_text(request->new_table);
    restore->new_access = (Access){place->user, place->group, mode};
    return name_check_plain(restore->new_name, "table", caller->error);
}

/* HBase restores only a table that is disabled. The refusal is a quiet EBUSY. */
static bool check_disabled(const Job *job, Caller *caller) {
    g_auto(Txn) txn = {0};
    const Table *table = target_read(caller, &txn, &job->place.target);
    if (table == NULL || !table_is_disabled(table)) {
        return error_set_quiet(caller->error, EBUSY);
    }
    return true;
}

void handle_restore(Job *job, Caller *caller) {
    const ControlRequest *request = &job->request;
    RestoreRequest restore = {.when = request->from};
    if (!find_scope(job, caller, &restore.scope)) {
        return;
    }
    if (request->new_table != NULL && !plan_new_table(job, caller, &restore)) {
        return;
    }
    if (request->new_table == NULL && request->hbase_rules && !check_disabled(job, caller)) {
        return;
    }
    RevertResult result = {0};
    if (!revert_restore(caller, &restore, &result)) {
        return;
    }
    report(job, caller, &result);
    if (request->new_table != NULL) {
        job->created_table_in = restore.scope.namespace_id;
    }
}

void handle_summarize_namespace(Job *job, Caller *caller) {
    g_auto(Txn) txn = {0};
    if (!store_read(caller, &txn)) {
        return;
    }
    uint64_t id = job->place.namespace_id;
    uint64_t count = 0;
    Directory table = {0};
    while (catalog_next(&txn, id, table.name, &table)) {
        count++;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "tables: %" G_GUINT64_FORMAT "\n", count);
    DroppedTable dropped = {0};
    while (dropped_next(&txn, id, dropped.directory.id, &dropped)) {
        if (may_use_dropped(job, &dropped)) {
            summary_add_dropped(text, &dropped);
        }
    }
    replies_add(&job->replies, &(ControlReply){REPLY_OUTPUT, .text = bytes_of_buffer(text)});
}
