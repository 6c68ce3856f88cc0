#include "fs/control/job.h"

#include "fs/control/handlers.h"
#include "index/api/changes.h"

static const struct {
    void (*handle)(Job *job, Caller *caller);
    bool writes;
} HANDLERS[REQUEST_KIND_COUNT] = {
    [REQUEST_SHOW] = {handle_show, false},
    [REQUEST_SUMMARIZE] = {handle_summarize, false},
    [REQUEST_SCAN] = {handle_scan, false},
    [REQUEST_DESCRIBE] = {handle_describe, false},
    [REQUEST_MUTATE] = {handle_mutate, true},
    [REQUEST_MUTATE_VIEW] = {handle_mutate_view, true},
    [REQUEST_IMPORT] = {handle_import, true},
    [REQUEST_CREATE] = {handle_create, true},
    [REQUEST_ALTER] = {handle_alter, true},
    [REQUEST_TRUNCATE] = {handle_truncate, true},
    [REQUEST_COMPACT] = {handle_compact, true},
    [REQUEST_LOG] = {handle_log, false},
    [REQUEST_DIFF] = {handle_diff, false},
    [REQUEST_UNDO] = {handle_undo, true},
    [REQUEST_RESTORE] = {handle_restore, true},
    [REQUEST_COMPACT_STORE] = {handle_compact_store, false},
};

Job *job_new(const JobPlace *place) {
    Job *job = g_new0(Job, 1);
    job->place = *place;
    job->encoded_request = g_string_new(NULL);
    replies_init(&job->replies);
    return job;
}

void job_free(Job *job) {
    import_free(job->importer);
    view_unref(job->place.view);
    g_clear_pointer(&job->place.groups, g_array_unref);
    view_unref(job->place.cells);
    buffer_free(job->encoded_request);
    replies_free(&job->replies);
    arena_free(&job->arena);
    g_free(job);
}

static bool is_about_history(const ControlRequest *request) {
    return request->kind == REQUEST_LOG || request->kind == REQUEST_DIFF ||
           request->kind == REQUEST_UNDO || request->kind == REQUEST_RESTORE;
}

/* Whether the request changes its own directory. A restore into a new table only reads it. */
static bool writes_its_place(const ControlRequest *request) {
    return HANDLERS[request->kind].writes &&
           (request->kind != REQUEST_RESTORE || request->new_table == NULL);
}

/* A history request may name a row in any view, or a dropped table in a namespace. */
static bool check_history_place(const JobPlace *place, const ControlRequest *request,
                                Error *error) {
    bool in_table = place->target.table != 0;
    if (request->dropped_table != NULL && (in_table || place->namespace_id == 0)) {
        return error_set_quiet(error, ENOENT);
    }
    if (!in_table && request->dropped_table == NULL) {
        return error_set(error, EINVAL,
                         "that is not a table; give a path such as MOUNTPOINT/default/TABLE");
    }
    if (place->is_beneath_row) {
        return error_set(error, EINVAL, "that lies beneath a row; give the row, or a cell");
    }
    size_t rows = (size_t)(place->row.size > 0) + (request->row.size > 0);
    if (rows > 1 || (rows == 0 && request->column.size > 0)) {
        return error_set_quiet(error, ENOENT);
    }
    return true;
}

/* Refuses a request that does not suit the directory that it was sent to. */
static bool check_place(const JobPlace *place, const ControlRequest *request, Error *error) {
    bool in_table = place->target.table != 0;
    bool is_table = in_table && place->view == NULL && place->row.size == 0;
    bool creates = request->kind == REQUEST_CREATE ||
                   (request->kind == REQUEST_IMPORT && request->new_table != NULL);
    bool takes_part = request->kind == REQUEST_SHOW || request->kind == REQUEST_SUMMARIZE ||
                      request->kind == REQUEST_MUTATE || request->kind == REQUEST_MUTATE_VIEW;
    if (writes_its_place(request) && !place->may_write) {
        return error_set(error, EBADF, "the command writes; open the file for writing");
    }
    if (request->kind == REQUEST_COMPACT_STORE) {
        return place->namespace_id == 0 ||
               error_set(error, EINVAL,
                         "only a whole store can be compacted; give its mount point");
    }
    if (is_about_history(request)) {
        return check_history_place(place, request, error);
    }
    if (!in_table && place->namespace_id != 0 && request->kind == REQUEST_SUMMARIZE) {
        return true;
    }
    if (place->is_beneath_row && request->kind != REQUEST_SHOW) {
        return error_set(error, EINVAL, "only show and export take that; give a row or a cell");
    }
    if (!in_table && request->kind != REQUEST_IMPORT && !creates && place->namespace_id != 0) {
        return error_set(error, EINVAL, "that is a namespace; give one of its tables");
    }
    if (creates ? in_table || place->namespace_id == 0 || request->new_table == NULL
                : !(is_table || (in_table && takes_part))) {
        return error_set(error, EINVAL,
                         "that is not a table; give a path such as MOUNTPOINT/default/TABLE");
    }
    if (request->row.size > 0 && !is_table) {
        return error_set_quiet(error, ENOENT);
    }
    bool has_row = place->row.size > 0 || request->row.size > 0;
    if (!has_row && (request->column.size > 0 || request->kind == REQUEST_MUTATE)) {
        return error_set(error, EINVAL,
                         "that is not a cell; give a path such as TABLE/ROW/family:qualifier");
    }
    return !creates || name_check_plain(bytes_of_text(request->new_table), "table", error);
}

static bool accept_request(Job *job, Error *error) {
    if (job->is_decoded) {
        return true;
    }
    ControlRequest *request = &job->request;
    if (!control_request_decode(bytes_of_buffer(job->encoded_request), &job->arena, request,
                                error) ||
        !check_place(&job->place, request, error)) {
        return false;
    }
    job->is_decoded = true;
    job->place.target.hbase_rules = request->hbase_rules;
    if (request->row.size > 0) {
        key_set(&job->place.row, request->row);
    }
    return true;
}

static void end(Job *job, const Error *error) {
    handle_import_end(job);
    /* What has been streamed cannot be taken back. */
    if (error_is_set(error) && !job->replies.is_stream) {
        replies_clear(&job->replies);
    }
    replies_end(&job->replies);
}

bool job_write(Job *job, Caller *caller, Bytes chunk) {
    bool is_import = job->encoded_request->len > 0 && accept_request(job, caller->error) &&
                     job->request.kind == REQUEST_IMPORT;
    if (is_import) {
        handle_import_chunk(job, caller, chunk);
    } else {
        error_set(caller->error, EINVAL,
                  "this file serves the widefs commands; write to .import.csv or .mutate");
    }
    if (error_is_set(caller->error)) {
        end(job, caller->error);
    }
    return !error_is_set(caller->error);
}

/* Adds the client's CONTROL_CANCEL to whatever else may end the caller's work. */
typedef struct {
    Cancellation cancellation;
    Cancellation *callers;
    const Job *job;
} JobCancellation;

static bool check_cancellation(Cancellation *cancellation, Error *error) {
    const JobCancellation *own = (const JobCancellation *)cancellation;
    if (atomic_load(&own->job->is_cancelled)) {
        return error_set_quiet(error, EINTR);
    }
    return own->callers == NULL || own->callers->check(own->callers, error);
}

bool job_run(Job *job, Caller *caller) {
    JobCancellation own = {{.check = check_cancellation}, caller->cancellation, job};
    caller->cancellation = &own.cancellation;
    if (accept_request(job, caller->error)) {
        HANDLERS[job->request.kind].handle(job, caller);
    }
    caller->cancellation = own.callers;
    job->position = caller->position;
    if (caller->unrecorded) {
        Bytes warning = bytes_of_text("warning: " UNRECORDED_CHANGE "\n");
        replies_add(&job->replies, &(ControlReply){REPLY_NOTE, .text = warning});
    }
    end(job, caller->error);
    return !error_is_set(caller->error);
}
