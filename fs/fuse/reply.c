#include "fs/fuse/reply.h"

#include "fs/fuse/cache.h"
#include "index/api/changes.h"
#include "store/timestamp.h"

Node *operation_begin(Request *request, fuse_req_t fuse, fuse_ino_t number) {
    Filesystem *fs = fuse_req_userdata(fuse);
    request_begin(request, fs, fuse, node_of_number(fs, number));
    return request->node;
}

Link operation_prepare_at(Request *request, fuse_req_t fuse, fuse_ino_t directory,
                          const char *name) {
    Filesystem *fs = fuse_req_userdata(fuse);
    request_prepare(request, fs, fuse, node_of_number(fs, directory));
    request->name = bytes_of_text(name);
    return (Link){request->node, request->name};
}

Link operation_begin_at(Request *request, fuse_req_t fuse, fuse_ino_t directory, const char *name) {
    Link link = operation_prepare_at(request, fuse, directory, name);
    request_start(request);
    return link;
}

void request_log_failure(Request *request) {
    if (request->error.message[0] != '\0') {
        g_autofree char *path = node_path(request->node, request->name);
        error_log_add(request->fs->errors, request->user, path, &request->error);
    }
    error_clear(&request->error);
}

/*
 * Whether the kernel may have locked a row's directory for this request. If so, it cannot forget a
 * name in that row until the request is answered.
 */
static bool may_hold_a_row(const Request *request) {
    return request->name.size > 0 || request->node->type->holds_cells;
}

static void update_caches(Request *request) {
    Filesystem *fs = request->fs;
    for (; request->changes != NULL; request->changes = request->changes->next) {
        fs->tree->note_change(request, &request->changes->change);
    }
    if (request->stale == NULL) {
        return;
    }
    cache_send_invalidations(request);
    /* Wait for all pending names, since another request may have queued one for this commit. */
    if (fs->names_forgotten < fs->names_limited && request->fuse != NULL &&
        !may_hold_a_row(request)) {
        cache_await_names(request);
    }
}

static void sync_store(Request *request) {
    Error ignored = {0};
    request->must_sync = false;
    request_unlock(request);
    engine_sync(store_engine(request->fs->store), request_ok(request) ? &request->error : &ignored);
    request_relock(request);
}

static void log_unrecorded_change(Request *request) {
    Error warning = {0};
    error_set(&warning, ENOSPC, "warning: " UNRECORDED_CHANGE);
    g_autofree char *path = node_path(request->node, request->name);
    error_log_add(request->fs->errors, request->user, path, &warning);
    request->caller.unrecorded = false;
}

bool request_finish(Request *request) {
    store_dismiss(&request->caller);
    if (request->caller.unrecorded) {
        log_unrecorded_change(request);
    }
    update_caches(request);
    if (request->must_sync) {
        sync_store(request);
    }
    /*
     * A commit's timestamp can be ahead of the clock, so delay the reply until the clock catches
     * up. If there is no reply to delay, the cell's next writer waits instead.
     */
    if (request->fuse != NULL && store_is_ahead(&request->caller)) {
        request_unlock(request);
        store_await_clock(&request->caller);
        request_relock(request);
    }
    int code = request->error.code;
    if (code != 0) {
        request_log_failure(request);
        if (request->fuse != NULL) {
            fuse_reply_err(request->fuse, code);
        }
    }
    return code == 0;
}

void operation_reply(Request *request) {
    if (request_finish(request)) {
        fuse_reply_err(request->fuse, 0);
    }
}
