#include "fs/tree/generated_file.h"

#include "fs/fuse/access.h"
#include "fs/fuse/cache.h"
#include "fs/fuse/handle.h"
#include "store/janitor.h"

#include <fcntl.h>

enum {
    /* Long enough for the open that follows a stat. */
    KEEP_UNOPENED_SECONDS = 1,
    /* cp gives this mode to a copy. With 0444, a second cp could not overwrite that copy. */
    WIDEST_MODE = 0644,
};

static uint64_t size_of(const GeneratedFile *generated) {
    return generated->spool.size + generated->value.size;
}

static void destroy(GeneratedFile *generated) {
    if (generated != NULL) {
        spool_free(&generated->spool);
        content_free(&generated->value);
        g_free(generated);
    }
}

static void stop_waiting(Filesystem *fs, GeneratedNode *file) {
    if (file->unopened_link.data != NULL) {
        file->unopened_link.data = NULL;
        g_queue_unlink(&fs->unopened_generated, &file->unopened_link);
    }
}

void generated_free(Filesystem *fs, Node *node) {
    GeneratedNode *file = (GeneratedNode *)node;
    stop_waiting(fs, file);
    destroy(g_steal_pointer(&file->generated));
}

/* Frees the rendering. If a process opens the same node later, the file is rendered again. */
static void drop(Filesystem *fs, GeneratedNode *file) {
    cache_invalidate(fs, &file->node);
    generated_free(fs, &file->node);
}

static gboolean drop_unopened(void *context) {
    Filesystem *fs = context;
    g_auto(Request) request;
    request_begin(&request, fs, NULL, NULL);
    gint64 limit = g_get_monotonic_time() - (gint64)KEEP_UNOPENED_SECONDS * G_USEC_PER_SEC;
    GeneratedNode *file = g_queue_peek_head(&fs->unopened_generated);
    while (file != NULL && file->render_time < limit) {
        bool is_still_there = request_visit(&request, &file->node);
        if (is_still_there) {
            drop(fs, file);
        }
        file = g_queue_peek_head(&fs->unopened_generated);
    }
    if (file == NULL) {
        fs->generated_timer = 0;
    }
    return file != NULL;
}

static void install(Filesystem *fs, GeneratedNode *file, GeneratedFile *generated) {
    file->generated = generated;
    file->render_time = g_get_monotonic_time();
    file->unopened_link.data = file;
    g_queue_push_tail_link(&fs->unopened_generated, &file->unopened_link);
    if (fs->generated_timer == 0) {
        fs->generated_timer = g_timeout_add_seconds(KEEP_UNOPENED_SECONDS, drop_unopened, fs);
    }
}

void generated_depends_on(GeneratedFile *generated, Table *table, const View *view) {
    /*
     * Never share a view of the past: it changes without a commit, as TTLs end or "10m-ago" moves.
     */
    if (view_is_past(view)) {
        return;
    }
    generated->table = table->id;
    generated->commit = engine_commit_number(table->txn->engine);
}

/* A file's size reveals data, and the kernel lets anyone who can find the name ask for it. */
bool generated_check_reader(Request *request, Node *node) {
    if (!request->fs->allow_other) {
        return true;
    }
    Status directory = {0};
    if (!node_stat_as_parent(request, node, &directory)) {
        return false;
    }
    return access_check_reader(request, directory.access);
}

bool generated_is_outdated(Request *request, Node *node) {
    if (!generated_check_reader(request, node)) {
        return true;
    }
    const GeneratedNode *file = (GeneratedNode *)node;
    const GeneratedFile *generated = file->generated;
    if (generated == NULL || generated->table == 0) {
        return file->renderings > 0;
    }
    g_auto(Txn) txn = {0};
    if (!store_read(&request->caller, &txn) ||
        engine_commit_number(txn.engine) != generated->commit) {
        return true;
    }
    Table *table = table_get(&txn, generated->table);
    return table == NULL || !table_is_tidy(table);
}

bool generated_prepare(Request *request, Node *node) {
    GeneratedNode *file = (GeneratedNode *)node;
    Status status = {0};
    if (file->generated != NULL || !node->type->stat(request, node, &status)) {
        return request_ok(request);
    }
    GeneratedFile *generated = g_new0(GeneratedFile, 1);
    spool_init(&generated->spool);
    generated->mtime = time_now();
    generated->access = status.access;
    file->renderings++;
    bool is_rendered = node->type->render(request, node, generated);
    /* Rendering may release the lock, so another request may have finished first. */
    if (is_rendered && file->generated == NULL) {
        install(request->fs, file, generated);
    } else {
        destroy(generated);
    }
    return file->generated != NULL || request_missing(request);
}

static void prepare_node(Request *request, void *node) {
    generated_prepare(request, node);
}

bool generated_init_early(Request *request, Node *node) {
    if (!generated_check_reader(request, node)) {
        return false;
    }
    /* A read from a cluster is never quick. */
    if (store_capabilities(request->fs->store)->reads_are_remote) {
        return true;
    }
    if (!request_try_quickly(request, prepare_node, node)) {
        ((GeneratedNode *)node)->renderings = 0;
    }
    return true;
}

bool generated_has_status(const Node *node, Status *status) {
    const GeneratedNode *file = (const GeneratedNode *)node;
    const GeneratedFile *generated = file->generated;
    if (generated != NULL) {
        *status = (Status){.size = size_of(generated),
                           .mtime = generated->mtime,
                           .ctime = generated->mtime,
                           .access = generated->access,
                           .status_until = TIME_NEVER};
    }
    return generated != NULL;
}

bool generated_stat(Request *request, Node *node, Status *status) {
    if (generated_has_status(node, status)) {
        return true;
    }
    bool found = node_stat_as_parent(request, node, status);
    status->access.mode &= WIDEST_MODE;
    status->name_until = 0;
    return found;
}

static Bytes read_generated(Request *request, Handle *handle, uint64_t offset, size_t size) {
    const GeneratedFile *generated = ((GeneratedNode *)handle->node)->generated;
    size = handle_readable(size_of(generated), offset, size);
    uint8_t *out = handle_buffer(request, size);
    if (size > 0 && generated->value.size > 0) {
        content_read(&request->caller, &generated->value, offset, size, out);
    } else if (size > 0) {
        spool_read(&generated->spool, offset, size, out, request_error(request));
    }
    return bytes_of(out, size);
}

static void close_generated(Filesystem *fs, Handle *handle) {
    GeneratedNode *file = (GeneratedNode *)handle->node;
    file->openings--;
    if (file->openings == 0) {
        drop(fs, file);
    }
}

static const HandleType GENERATED_HANDLE = {
    .size = sizeof(Handle), .read = read_generated, .free = close_generated};

/* Gives the kernel what it needs at a rendering's first open. Returns whether that is all pages. */
static bool send_ahead(Request *request, Handle *handle) {
    GeneratedNode *file = (GeneratedNode *)handle->node;
    uint64_t size = size_of(file->generated);
    if (size == 0) {
        return false;
    }
    /* sendfile goes by the size that the kernel has, which storing the last byte sets. */
    if (!cache_has_status(&file->node)) {
        cache_store(request->fs, &file->node, size - 1,
                    read_generated(request, handle, size - 1, 1));
        return false;
    }
    /* The node may still have pages of an earlier rendering. */
    if (size > CACHE_LARGEST_SENT_AHEAD || file->renderings > 1) {
        return false;
    }
    Bytes whole = read_generated(request, handle, 0, (size_t)size);
    return request_ok(request) && cache_store(request->fs, &file->node, 0, whole);
}

Handle *generated_open(Request *request, Node *node, struct fuse_file_info *file) {
    GeneratedNode *opened = (GeneratedNode *)node;
    if ((file->flags & O_ACCMODE) != O_RDONLY || (file->flags & O_TRUNC) != 0) {
        error_set(request_error(request), EACCES, "the file is read-only; write to a cell");
        return NULL;
    }
    if (!generated_prepare(request, node)) {
        return NULL;
    }
    stop_waiting(request->fs, opened);
    Handle *handle = handle_new(request, node, &GENERATED_HANDLE);
    file->direct_io = cache_is_wasted_on(request->fs, size_of(opened->generated));
    opened->openings++;
    if (opened->openings == 1) {
        file->keep_cache = send_ahead(request, handle);
    } else {
        file->keep_cache = true;
    }
    return handle;
}
