#include "fs/tree/cell/cell.h"

#include "fs/fuse/access.h"
#include "fs/fuse/cache.h"
#include "fs/fuse/events.h"
#include "fs/tree/cell/aliases.h"
#include "fs/tree/cell/draft.h"
#include "fs/tree/cell/follow.h"
#include "fs/tree/cell/locking.h"
#include "fs/tree/cell/replace.h"
#include "fs/tree/cell/status.h"
#include "fs/tree/row.h"
#include "fs/tree/types.h"
#include "store/cell_edit.h"
#include "store/timestamp.h"

#include <fcntl.h>

static Bytes read_cell(Request *request, Handle *handle, uint64_t offset, size_t size) {
    CellNode *cell = (CellNode *)handle->node;
    if (!cell_refresh(request->fs, &request->caller, cell)) {
        return BYTES_EMPTY;
    }
    const Content *content = cell_view(cell).content;
    size = handle_readable(content->size, offset, size);
    uint8_t *out = handle_buffer(request, size);
    content_read(&request->caller, content, offset, size, out);
    return bytes_of(out, size);
}

static bool write_cell(Request *request, Handle *handle, const Write *write) {
    if (!draft_write(request, (CellHandle *)handle, write)) {
        return false;
    }
    cell_note_write((CellNode *)handle->node, write->offset + write->data.size);
    return true;
}

static void await_events(Request *request, CellHandle *handle) {
    if (handle->has_relayed_events) {
        handle->has_relayed_events = false;
        events_await(request);
    }
}

static bool flush_cell(Request *request, Handle *base) {
    draft_flush(request, base);
    await_events(request, (CellHandle *)base);
    return request_ok(request);
}

static void free_handle(Filesystem *fs, Handle *base) {
    CellHandle *handle = (CellHandle *)base;
    cell_note_close(handle);
    locking_note_close(fs, handle);
    cell_remove_handle(fs, base);
}

const HandleType CELL_HANDLE = {
    .size = sizeof(CellHandle),
    .read = read_cell,
    .write = write_cell,
    .flush = flush_cell,
    .asks_for_lock = locking_note_request,
    .before_grant = locking_catch_up,
    .before_unlock = locking_commit,
    .commit = draft_commit,
    .closed = draft_close,
    .is_settled = draft_is_settled,
    .free = free_handle,
};

void cell_finish_open(Request *request, CellHandle *handle, struct fuse_file_info *file,
                      bool creates) {
    CellNode *cell = cell_of_handle(handle);
    const CellFacts *facts = &cell_state(cell)->facts;
    bool truncates = (file->flags & O_TRUNC) != 0;
    cell_choose_caching(request, handle, file);
    if (handle->role == ROLE_WRITER && (truncates || creates)) {
        bool keeps_ttl =
            !truncates || (facts->expiry != TIME_NEVER && replace_is_by_editor(request));
        draft_begin_empty(request->fs, handle, !keeps_ttl);
        cell_note_truncation(cell, 0);
    }
    if (truncates || creates) {
        access_set_temporary_owner(request, &cell->node, facts->access, creates);
    }
    if (truncates) {
        /*
         * The stored timestamp may be ahead of the clock: `: > cell` commits after its close
         * returns, so its writer cannot be delayed. The next writer waits for the clock instead.
         */
        store_expect_timestamp(&request->caller, facts->timestamp);
    }
    cache_limit_name(request->fs, &cell_primary(cell)->node, facts->expiry);
}

/* Returns NULL after a failure. */
static CellHandle *begin_open(Request *request, CellNode *cell, int flags) {
    CellHandle *handle = NULL;
    cell_extend_reservation(request, cell);
    cell_await_closes(request, cell);
    if ((flags & O_TRUNC) != 0) {
        request_admit(request, GROWTH_SMALL);
    }
    if (request_ok(request) && cell_begin_use(request, cell, false)) {
        handle = cell_admit(request, cell, &CELL_HANDLE, flags);
    }
    cell_end_reservation(request, cell);
    cell_end_use(request->fs, cell);
    return handle;
}

static Handle *open_cell(Request *request, Node *node, struct fuse_file_info *file) {
    CellNode *cell = (CellNode *)node;
    int flags = locking_adjust_flags(request, cell, file->flags);
    CellHandle *handle = begin_open(request, cell, flags);
    if (handle != NULL) {
        cell_finish_open(request, handle, file, false);
    }
    return (Handle *)handle;
}

bool cell_read_stored(Request *request, Node *node, Txn *txn, Row *row, Cell *stored) {
    CellNode *cell = cell_primary((CellNode *)node);
    if (cell->open != NULL) {
        cell_refresh(request->fs, &request->caller, cell);
        if (!request_ok(request) || cell->open->presence != CELL_STORED) {
            return false;
        }
    }
    if (cell->node.unlinked) {
        return request_missing(request);
    }
    Address address;
    cell_address(cell, &address);
    return store_read(&request->caller, txn) && address_read(txn, &address, row, stored);
}

bool cell_edit_stored(Request *request, Node *node, size_t growth, AddressEdit *change,
                      void *context) {
    CellNode *cell = cell_primary((CellNode *)node);
    if (!draft_commit_own(request, cell) || !request_admit(request, growth) ||
        cell->node.unlinked) {
        return request_missing(request);
    }
    Address address;
    cell_address(cell, &address);
    return address_edit(request, &address, growth, change, context);
}

static bool resize_through(Request *request, CellHandle *handle, uint64_t size) {
    if (!draft_resize(request, handle, size)) {
        return false;
    }
    cell_note_truncation(cell_of_handle(handle), size);
    return true;
}

/* A truncation by name is an open, a truncation and a close. */
static bool resize_by_name(Request *request, CellNode *cell, uint64_t size) {
    CellHandle *handle = begin_open(request, cell, O_WRONLY);
    if (handle == NULL) {
        return false;
    }
    cell->kernel.pages_fingerprint = 0;
    if (resize_through(request, handle, size)) {
        draft_commit(request, &handle->handle);
        await_events(request, handle);
    }
    handle_free(request->fs, &handle->handle);
    return request_ok(request);
}

static bool set_mtime(RowEdit *edit, Bytes column, void *context) {
    return cell_set_mtime(edit, column, *(const Nanos *)context);
}

/*
 * Whether this is a real cell that is not being created. Only then is a chmod checked, since
 * copying tools give each new or temporary file its source's mode.
 */
static bool is_established(const CellNode *cell) {
    Address address;
    cell_address(cell, &address);
    const OpenCell *open = cell_state(cell);
    return !column_is_loose(column_bytes(&address.column)) && (open == NULL || !open->is_new);
}

static bool change_cell_status(Request *request, Node *node, const StatusChange *change) {
    CellNode *cell = (CellNode *)node;
    if (is_established(cell) && !access_check_change(request, node, change)) {
        return false;
    }
    if (change->size >= 0 && change->handle != NULL) {
        resize_through(request, (CellHandle *)change->handle, (uint64_t)change->size);
    } else if (change->size >= 0) {
        resize_by_name(request, cell, (uint64_t)change->size);
    }
    Nanos mtime = change->mtime;
    if (!request_ok(request) || mtime == MTIME_UNSET) {
        return request_ok(request);
    }
    OpenCell *open = cell_state(cell);
    if (open != NULL && open->presence == CELL_GONE) {
        open->facts.mtime = mtime;
        return true;
    }
    return cell_edit_stored(request, node, GROWTH_NONE, set_mtime, &mtime);
}

static void follow_change(Filesystem *fs, Node *node) {
    CellNode *cell = (CellNode *)node;
    /* Skip a cell whose row is being renamed. The rename refreshes it afterwards. */
    if (cell->open != NULL && !node->parent->is_moving) {
        /* A failure is ignored here, since the next use of the file will report it. */
        Error error;
        error_clear(&error);
        cell_refresh(fs, &(Caller){.store = fs->store, .error = &error}, cell);
    }
}

const NodeType CELL_TYPE = {
    .format = S_IFREG,
    .size = sizeof(CellNode),
    .xattrs = CELL_XATTRS,
    .init = row_init_file,
    .free = cell_free,
    .stat = cell_stat,
    .prepare = cell_prepare_status,
    .stat_for_process = cell_stat_for_process,
    .send_status = cell_send_status,
    .choose_node = cell_choose_node,
    .changed = follow_change,
    .change_status = change_cell_status,
    .open = open_cell,
};
