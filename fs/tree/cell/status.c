#include "fs/tree/cell/status.h"

#include "fs/fuse/cache.h"
#include "fs/fuse/retry.h"
#include "fs/tree/cell/follow.h"

#include <fcntl.h>

enum {
    LONGEST_FLIGHT_MICROS = 5 * G_USEC_PER_SEC,
};

static Status status_of(const CellFacts *facts, CellView view) {
    Millis until = MIN(facts->expiry, facts->earliest_expiry);
    return (Status){.size = view.content != NULL ? view.content->size : facts->size,
                    .mtime = view.mtime,
                    .ctime = view.ctime,
                    .access = facts->access,
                    .name_until = until,
                    .status_until = until,
                    .fingerprint = view.fingerprint};
}

static bool has_unfinished_draft(const CellNode *cell) {
    if (cell->handles[ROLE_WRITER] == 0) {
        return false;
    }
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (handle->draft != NULL && (handle->draft->uncommitted || handle->draft->truncates)) {
            return true;
        }
    }
    return false;
}

/* Whether the node shows a draft or an old value, which only those who have it open may see. */
static bool is_private(const CellNode *cell) {
    const OpenCell *open = cell_state(cell);
    if (open == NULL || (cell->node.is_reserved && cell_keeps_value(cell))) {
        return false;
    }
    /*
     * Count even a draft that a commit has hidden: its next write makes it visible again, and the
     * kernel would not ask for a new status first.
     */
    return open->presence != CELL_STORED || cell->frozen != NULL || has_unfinished_draft(cell);
}

bool cell_stat(Request *request, Node *node, Status *status) {
    CellNode *cell = (CellNode *)node;
    CellFacts facts;
    if (!cell_read_facts(request, cell, &facts)) {
        return false;
    }
    bool is_in_use = cell_state(cell) != NULL;
    *status = status_of(&facts, is_in_use ? cell_view(cell) : cell_view_of_facts(&facts));
    /* Only cell_prepare_status may tell readers of an append. */
    bool hides_append =
        cell_keeps_value(cell) && node->lookups > 0 && cell->kernel.size < status->size;
    if (hides_append) {
        status->size = cell->kernel.size;
    }
    if (hides_append || is_private(cell) || (node->is_alias && cell->handles[ROLE_READER] == 0)) {
        status->status_until = 0;
    }
    if (node->is_alias || cell->frozen != NULL) {
        status->name_until = 0;
    }
    return true;
}

/*
 * Tells the kernel that the value has grown. Given a larger size in a status, the kernel would set
 * the size first and drop its pages afterwards. In between, a reader could get the zeros that pad
 * the old last page. So that page is dropped first.
 */
static void reveal_append(Request *request, CellNode *cell) {
    const Content *content = cell_view(cell).content;
    uint64_t old_size = cell->kernel.size;
    uint64_t new_size = content->size;
    uint8_t last_byte = 0;
    if (new_size <= old_size ||
        !content_read(&request->caller, content, new_size - 1, 1, &last_byte)) {
        return;
    }
    cell->kernel.is_growing = true;
    request_unlock(request);
    cache_drop_pages(request->fs, &cell->node, old_size);
    /* Storing the last byte forces the new size, whereas the kernel may ignore a status. */
    cache_store(request->fs, &cell->node, new_size - 1, bytes_of(&last_byte, 1));
    request_relock(request);
    cell->kernel.is_growing = false;
    cell->kernel.size = new_size;
    /* If the readers closed meanwhile, a lookup may have given the kernel another size. */
    cell->kernel.size_is_certain &= cell_keeps_value(cell);
}

bool cell_prepare_status(Request *request, Node *node) {
    CellNode *cell = (CellNode *)node;
    if (cell->handles[ROLE_READER] == 0) {
        cell_await_closes(request, cell);
    }
    while (request_ok(request) && cell->kernel.is_growing) {
        request_pause(request);
    }
    if (request_ok(request) && cell_keeps_value(cell) &&
        cell_refresh(request->fs, &request->caller, cell)) {
        reveal_append(request, cell);
    }
    return request_ok(request);
}

static bool has_page_users(const CellNode *cell) {
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (cell_of_handle(handle) == cell && handle->role == ROLE_WRITER &&
            (flags_write_pages(handle->flags) || flags_only_read(handle->flags))) {
            return true;
        }
    }
    return false;
}

/* A stat by name must not tell of a draft or an old value: tar and rsync take a size of 0 on trust.
 */
static bool hide_from_strangers(Request *request, CellNode *cell, Holding holding, Status *status) {
    const OpenCell *open = cell_state(cell);
    if (open->presence != CELL_STORED) {
        return holding != HOLDING_NONE || request_missing(request);
    }
    bool may_be_fstat = holding >= HOLDING_APPEND ||
                        (holding != HOLDING_NONE && (cell->frozen != NULL || has_page_users(cell)));
    if (!may_be_fstat) {
        *status = status_of(&open->facts, cell_view_of_facts(&open->facts));
        status->is_for_caller_only = true;
    }
    return true;
}

bool cell_stat_for_process(Request *request, Node *node, Status *status) {
    CellNode *cell = (CellNode *)node;
    if (node->is_reserved) {
        retry_end(request);
    }
    if (!cell_prepare_status(request, node) || !cell_stat(request, node, status)) {
        return false;
    }
    if (!is_private(cell)) {
        return true;
    }
    Holding holding = cell_find_holding(request, cell);
    /* cell_find_holding may have released the lock, so read the status again. */
    if (!cell_stat(request, node, status)) {
        return false;
    }
    return !is_private(cell) || hide_from_strangers(request, cell, holding, status);
}

void cell_send_status(Node *node, Status *status) {
    CellNode *cell = (CellNode *)node;
    KernelCopy *kernel = &cell->kernel;
    if (node->lookups == 0) {
        kernel->size_is_certain = true;
    } else if (status->size != kernel->size) {
        kernel->size_is_certain = false;
    }
    kernel->size = status->size;

    /*
     * The kernel drops a file's pages when its mtime changes. Two contents may have the same mtime,
     * so where both are read through pages, the second is reported a nanosecond later.
     */
    bool may_change = cell->handles[ROLE_WRITER] > 0 || kernel->has_moved_on;
    if (status->mtime != kernel->mtime || !may_change) {
        kernel->mtime_offset = 0;
    } else if (status->fingerprint != kernel->fingerprint &&
               (kernel->has_moved_on || has_page_users(cell))) {
        kernel->mtime_offset++;
    }
    kernel->id = node_primary(node)->id;
    kernel->mtime = status->mtime;
    kernel->fingerprint = status->fingerprint;
    status->mtime += kernel->mtime_offset;
}

static void send_ahead(Request *request, CellNode *cell, CellView view) {
    size_t size = (size_t)view.content->size;
    uint8_t *value = handle_buffer(request, size);
    if (cell->kernel.may_have_pages) {
        /* Storing changes a page in place, and a socket may still be sending the old value from it.
         */
        cache_drop_pages(request->fs, &cell->node, 0);
    }
    if (content_read(&request->caller, view.content, 0, size, value) &&
        cache_store(request->fs, &cell->node, 0, bytes_of(value, size))) {
        cell->kernel.pages_fingerprint = view.fingerprint;
    }
}

static void choose_for_reader(Request *request, CellHandle *handle, struct fuse_file_info *file) {
    CellNode *cell = cell_of_handle(handle);
    KernelCopy *kernel = &cell->kernel;
    CellView view = cell_view(cell);
    uint64_t size = view.content->size;
    handle->opened_fingerprint = view.fingerprint;
    /* Another mount, or a commit whose request is still under way, may have changed the value. */
    bool status_is_current = kernel->fingerprint == view.fingerprint && kernel->mtime == view.mtime;
    if (!status_is_current) {
        cache_invalidate(request->fs, &cell->node);
    }
    if (kernel->pages_fingerprint != view.fingerprint) {
        kernel->pages_fingerprint = 0;
        /* A new mtime would make the kernel drop what was sent. */
        if (status_is_current && kernel->size_is_certain && kernel->size == size &&
            cell->handles[ROLE_READER] == 1 && size > 0 && size <= CACHE_LARGEST_SENT_AHEAD) {
            send_ahead(request, cell, view);
        }
    }
    kernel->may_have_pages = true;
    file->keep_cache = kernel->pages_fingerprint != 0;
    /* A large value then has pages only where it is mapped. */
    file->direct_io = cache_is_wasted_on(request->fs, size);
}

void cell_choose_caching(Request *request, CellHandle *handle, struct fuse_file_info *file) {
    if (handle->role == ROLE_READER) {
        choose_for_reader(request, handle, file);
        return;
    }
    CellNode *cell = cell_of_handle(handle);
    cell->kernel.pages_fingerprint = 0;
    if (cell->handles[ROLE_WRITER] > 1) {
        cell->kernel.size_is_certain = false;
    }
    /* With direct I/O, a write costs one request, and an append needs no offset. */
    file->direct_io = !flags_write_pages(handle->flags) && !flags_only_read(handle->flags);
    file->keep_cache = file->direct_io;
    if (!file->direct_io) {
        cell->kernel.may_have_pages = true;
        cache_invalidate(request->fs, &cell->node);
    }
}

void cell_note_new_value(CellNode *cell) {
    cell->kernel.has_moved_on = true;
    cell->kernel.pages_fingerprint = 0;
    cell->kernel.size_is_certain = false;
}

void cell_note_close(const CellHandle *handle) {
    CellNode *cell = cell_of_handle(handle);
    if (cell->kernel.has_moved_on) {
        cell->kernel.has_moved_on = cell->handles[ROLE_READER] > 1;
        return;
    }
    /*
     * The open dropped all older pages, so if the value is unchanged, all pages are of this value.
     */
    if (handle->role == ROLE_READER && handle->opened_fingerprint == cell_view(cell).fingerprint) {
        cell->kernel.pages_fingerprint = handle->opened_fingerprint;
    }
}

/*
 * Whether a lookup reply may still be on its way. If the kernel drops the inode before that reply
 * arrives, it makes a new inode with the old size.
 */
static bool may_have_lookup_in_flight(const Node *node) {
    return node->lookups > 1 && g_get_monotonic_time() < node->lookup_time + LONGEST_FLIGHT_MICROS;
}

void cell_note_write(CellNode *cell, uint64_t end) {
    if (end > cell->kernel.size) {
        cell->kernel.size = end;
        cell->kernel.size_is_certain &= !may_have_lookup_in_flight(&cell->node);
    }
}

void cell_note_truncation(CellNode *cell, uint64_t size) {
    cell->kernel.size = size;
    cell->kernel.size_is_certain =
        cell->handles[ROLE_WRITER] == 1 && !may_have_lookup_in_flight(&cell->node);
}
