#include "fs/control/handlers.h"
#include "fs/control/selection.h"
#include "index/api/unused.h"
#include "index/index.h"
#include "store/janitor.h"

void handle_mutate(Job *job, Caller *caller) {
    Mutation *mutation = &job->request.mutation;
    mutation->key = key_bytes(&job->place.row);
    /* The commands that want a result send one action. */
    CellAction *action = mutation->action_count > 0 ? mutation->actions : &(CellAction){0};
    g_autoptr(GString) content = g_string_new(NULL);
    action->new_content = content;
    if (!view_check_writable(job->place.view, caller->error) ||
        !api_mutate(caller, &job->place.target, &(Mutations){mutation, 1})) {
        return;
    }
    if (action->kind == ACTION_INCREMENT) {
        replies_add(&job->replies, &(ControlReply){REPLY_NUMBER, .number = action->new_count});
    } else if (action->kind == ACTION_APPEND) {
        replies_add(&job->replies,
                    &(ControlReply){REPLY_CELL, .cell.content = bytes_of_buffer(content)});
    }
}

/* The names of the changed rows go out as lines of text, many to a reply. */
typedef struct {
    Replies *replies;
    GString *lines;
} KeyList;

static void send_keys(KeyList *list) {
    replies_add(list->replies, &(ControlReply){REPLY_OUTPUT, .text = bytes_of_buffer(list->lines)});
    g_string_truncate(list->lines, 0);
}

static void add_key(void *context, Bytes key) {
    enum {
        REPLY_SIZE = 64 << 10
    };
    KeyList *list = context;
    Name name;
    name_spell(&name, key);
    *bytes_copy(buffer_extend(list->lines, name.size + 1), bytes_of(name.text, name.size)) = '\n';
    if (list->lines->len >= REPLY_SIZE) {
        send_keys(list);
    }
}

/* The columns that the view tests, and those that are to be renamed or dropped. */
static GArray *find_expected_columns(const Job *job) {
    GArray *columns = view_tested_columns(job->place.view);
    /*
     * Checking names may scan the table, which is too costly for a change to one row. HBase accepts
     * a delete of an unknown column.
     */
    if (job->place.row.size > 0 || job->request.hbase_rules) {
        return columns;
    }
    const Mutation *mutation = &job->request.mutation;
    for (size_t i = 0; i < mutation->action_count; i++) {
        const CellAction *action = &mutation->actions[i];
        if (action->kind == ACTION_RENAME || action->kind == ACTION_DELETE) {
            g_array_append_val(columns, action->column);
        }
    }
    return columns;
}

/*
 * Refuses two likely mistakes. An unset shell variable turns TABLE/$ROW into the whole table. A
 * misspelled column "is null" in every row, and dropping it leaves the real column in place.
 */
static void check_guards(const Job *job, Table *table, Error *refusal) {
    const View *view = job->place.view;
    if (job->request.mutation.delete_row && view_has_every_row(view)) {
        error_set(refusal, EINVAL,
                  "that would delete every row of the table; give a view, a row or --where, or "
                  "add --force");
    }
    g_autoptr(GArray) expected = find_expected_columns(job);
    for (guint i = 0; i < expected->len && !error_is_set(refusal) && table_has_rows(table); i++) {
        ViewColumn column = {.name = g_array_index(expected, Bytes, i)};
        if (column_is_unused(table, &column, UINT64_MAX)) {
            error_set(refusal, EINVAL, "no row has the column %s; check its name, or add --force",
                      COLUMN_SHOWN(column.name));
        }
    }
}

/* The guards read a snapshot, so they block no writer. A dry run warns instead of refusing. */
static bool passes_guards(Job *job, Caller *caller) {
    g_auto(Txn) txn = {0};
    Table *table = target_read(caller, &txn, &job->place.target);
    Error refusal = {0};
    if (table != NULL) {
        check_guards(job, table, &refusal);
    }
    if (!job->request.dry_run) {
        error_adopt(caller->error, &refusal);
    } else if (error_is_set(&refusal)) {
        g_autofree char *note =
            g_strdup_printf("warning: the real run will be refused: %s\n", refusal.message);
        replies_add(&job->replies, &(ControlReply){REPLY_NOTE, .text = bytes_of_text(note)});
    }
    return txn_ok(&txn);
}

void handle_mutate_view(Job *job, Caller *caller) {
    const ControlRequest *request = &job->request;
    const ViewColumn *columns = NULL;
    size_t count = 0;
    if (request->mutation.delete_row && view_columns(job->place.view, &columns, &count)) {
        error_set(caller->error, EINVAL,
                  "delete removes whole rows, whatever .columns shows; leave that step out");
        return;
    }
    if (!job_select_rows(job, caller, request->dry_run && request->force)) {
        return;
    }
    if (!request->force && !passes_guards(job, caller)) {
        return;
    }
    g_autoptr(GString) lines = g_string_new(NULL);
    KeyList keys = {&job->replies, lines};
    ViewMutation change = {.view = job->place.view,
                           .mutation = &request->mutation,
                           .dry_run = request->dry_run,
                           .progress = &job->progress,
                           /* The shell prints no keys. */
                           .changed = request->hbase_rules ? NULL : add_key,
                           .context = &keys};
    api_mutate_view(caller, &job->place.target, &change);
    if (lines->len > 0) {
        send_keys(&keys);
    }
}

static NewTable new_table_of(const Job *job) {
    const JobPlace *place = &job->place;
    return (NewTable){place->namespace_id,
                      bytes_of_text(job->request.new_table),
                      {place->user, place->group, job->request.new_table_mode}};
}

void handle_create(Job *job, Caller *caller) {
    NewTable table = new_table_of(job);
    if (api_create_table(caller, &table, &job->request.alteration)) {
        job->created_table_in = table.parent;
    }
}

static void await_active_index(const Target *target, Caller *caller, Bytes name) {
    api_await_index(caller, target, name, PATIENCE_ENDLESS);
    g_auto(Txn) txn = {0};
    const Table *table = target_read(caller, &txn, target);
    const Index *index = table != NULL ? index_named(table, name) : NULL;
    if (index == NULL) {
        error_set_quiet(caller->error, ENOENT);
    } else if (index->record->state != INDEX_ACTIVE) {
        g_autoptr(GString) state = g_string_new(NULL);
        index_add_state(table, index, state);
        error_set(caller->error, EIO, "the index is not active, but %s", state->str);
    }
}

void handle_alter(Job *job, Caller *caller) {
    const Alteration *alteration = &job->request.alteration;
    if (!api_alter(caller, &job->place.target, alteration)) {
        return;
    }
    for (size_t i = 0; i < alteration->count; i++) {
        const SchemaChange *change = &alteration->changes[i];
        job->dropped_table |= change->kind == ALTER_DROP_TABLE;
        if (change->kind == ALTER_CREATE_INDEX || change->kind == ALTER_REBUILD_INDEX) {
            await_active_index(&job->place.target, caller, change->name);
        }
    }
}

void handle_truncate(Job *job, Caller *caller) {
    api_truncate(caller, &job->place.target, &job->progress);
}

void handle_compact(Job *job, Caller *caller) {
    table_tidy(caller, job->place.target.table);
}

bool job_may_configure(const Job *job, Caller *caller) {
    const Target *target = &job->place.target;
    Caller quiet = {.store = caller->store, .error = &(Error){0}};
    g_auto(Txn) txn = {0};
    const Table *table = target_read(&quiet, &txn, target);
    return table != NULL && target_check_owner(target, table);
}

static bool start_import(Job *job, Caller *caller) {
    if (job->importer != NULL) {
        return true;
    }
    const Target *target = &job->place.target;
    ImportOptions options = job->request.import;
    options.table = target->table;
    if (target->table == 0) {
        NewTable table = new_table_of(job);
        options.parent = table.parent;
        options.name = job->request.new_table;
        options.access = table.access;
    }
    options.may_configure = target->table == 0 || job_may_configure(job, caller);
    options.rejects = job->request.skips_bad_lines ? &job->replies.output : NULL;
    options.progress = &job->progress;
    options.scratch = store_options(caller->store)->scratch;
    job->importer = import_new(&options, caller->error);
    return job->importer != NULL;
}

void handle_import_chunk(Job *job, Caller *caller, Bytes chunk) {
    if (start_import(job, caller)) {
        import_feed(job->importer, caller, chunk);
    }
}

void handle_import(Job *job, Caller *caller) {
    if (start_import(job, caller) && import_commit(job->importer, caller)) {
        job->created_table_in = job->place.target.table == 0 ? job->place.namespace_id : 0;
    }
}

void handle_import_end(Job *job) {
    if (job->importer != NULL) {
        g_autoptr(GString) report = g_string_new(NULL);
        import_add_report(job->importer, report);
        replies_add(&job->replies, &(ControlReply){REPLY_NOTE, .text = bytes_of_buffer(report)});
        g_clear_pointer(&job->importer, import_free);
    }
}
