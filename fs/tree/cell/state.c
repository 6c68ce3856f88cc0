#include "fs/tree/cell/state.h"

#include "fs/fuse/cache.h"

#include <fcntl.h>

Nanos nanos_of_timestamp(Millis timestamp) {
    return MIN(timestamp, INT64_MAX / NANOS_PER_MILLI - 1) * NANOS_PER_MILLI;
}

bool flags_only_read(int flags) {
    return (flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY;
}

bool flags_overwrite(int flags) {
    return (flags & (O_TRUNC | O_APPEND)) == O_TRUNC;
}

bool flags_write_pages(int flags) {
    return (flags & (O_ACCMODE | O_APPEND)) == O_RDWR;
}

bool flags_suggest_record_locks(int flags) {
    return (flags & O_NOFOLLOW) != 0;
}

void cell_set_presence(Filesystem *fs, OpenCell *open, Presence presence) {
    if (open->presence == CELL_PENDING) {
        g_queue_unlink(&fs->pending_cells, &open->pending_link);
    }
    open->presence = presence;
    if (presence == CELL_PENDING) {
        g_queue_push_tail_link(&fs->pending_cells, &open->pending_link);
    }
}

bool cell_is_pending_in(Filesystem *fs, const Node *row) {
    for (const GList *link = fs->pending_cells.head; link != NULL; link = link->next) {
        if (((const Node *)link->data)->parent == row) {
            return true;
        }
    }
    return false;
}

void cell_free(Filesystem *fs, Node *node) {
    CellNode *cell = (CellNode *)node;
    if (cell->open != NULL) {
        cell_set_presence(fs, cell->open, CELL_GONE);
        content_free(&cell->open->value);
        g_clear_pointer(&cell->open->predecessor, predecessor_free);
        creation_lock_abandon(&cell->open->creation_lock);
        g_free(g_steal_pointer(&cell->open));
    }
}

void cell_end_use(Filesystem *fs, CellNode *cell) {
    CellNode *primary = cell_primary(cell);
    const OpenCell *open = primary->open;
    if (open == NULL || open->handles.length > 0) {
        return;
    }
    if (open->presence != CELL_STORED) {
        cache_invalidate(fs, &primary->node);
    }
    cell_free(fs, &primary->node);
}

void cell_note_removal(Filesystem *fs, CellNode *cell) {
    cell_set_presence(fs, cell_state(cell), CELL_GONE);
    creation_lock_abandon(&cell_state(cell)->creation_lock);
    /*
     * Invalidate now: the kernel keeps the name until the call returns, and meanwhile others may
     * create a new cell with that name.
     */
    FOR_EACH_NODE(node, cell) {
        cache_invalidate(fs, &node->node);
    }
}

bool cell_await_closes(Request *request, CellNode *cell) {
    while (request_ok(request) && cell_state(cell) != NULL &&
           cell_state(cell)->closes_in_progress > 0) {
        request_pause(request);
    }
    return request_ok(request);
}

void cell_drop_draft(CellHandle *handle) {
    Draft *draft = g_steal_pointer(&handle->draft);
    if (draft == NULL) {
        return;
    }
    draft->holders--;
    if (draft->holders > 0) {
        return;
    }
    OpenCell *open = cell_state(cell_of_handle(handle));
    if (open->newest_draft == draft) {
        open->newest_draft = NULL;
    }
    content_free(&draft->content);
    line_digest_free(draft->digest);
    g_free(draft);
}

void cell_note_commit(CellNode *cell) {
    OpenCell *open = cell_state(cell);
    open->newest_draft = NULL;
    g_clear_pointer(&open->predecessor, predecessor_free);
    FOR_EACH_HANDLE(handle, open) {
        if (handle->draft != NULL && !handle->draft->written) {
            handle->draft->uncommitted = false;
            if (!flags_overwrite(handle->flags)) {
                cell_drop_draft(handle);
            }
        }
    }
}

void cell_invalidate_writers(Filesystem *fs, CellNode *cell) {
    FOR_EACH_NODE(node, cell) {
        if (node->handles[ROLE_WRITER] > 0) {
            cache_invalidate(fs, &node->node);
        }
    }
}

/* A node that is reserved for a writer has nobody to keep a value for, and others may share it. */
static bool serves_readers(const CellNode *cell) {
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (cell_of_handle(handle) == cell && flags_only_read(handle->flags)) {
            return cell_keeps_value(cell);
        }
    }
    return false;
}

void cell_freeze_readers(Filesystem *fs, CellNode *cell) {
    const OpenCell *open = cell_state(cell);
    FOR_EACH_NODE(node, cell) {
        if (serves_readers(node) && node->frozen == NULL) {
            node->frozen = g_new0(FrozenValue, 1);
            node->frozen->facts = open->facts;
            content_share(&node->frozen->value, &open->value);
            /*
             * A stat by name looks like an fstat, so the name must stop leading to this old value.
             */
            if (!node->node.unlinked) {
                cache_limit_name(fs, &node->node, 0);
            }
        }
    }
}

void cell_thaw(Filesystem *fs, CellNode *cell) {
    content_free(&cell->frozen->value);
    g_free(g_steal_pointer(&cell->frozen));
    cache_invalidate(fs, &cell->node);
}

static void count_handle(Filesystem *fs, CellHandle *handle, int change) {
    CellNode *cell = cell_of_handle(handle);
    cell->handles[handle->role] += (unsigned)change;
    cell->node.is_reserved = cell->handles[ROLE_RESERVATION] > 0;
    if (cell->frozen != NULL && !cell_keeps_value(cell)) {
        cell_thaw(fs, cell);
    }
}

CellHandle *cell_add_handle(Request *request, CellNode *cell, const HandleType *type,
                            HandleRole role, int flags) {
    CellHandle *handle = (CellHandle *)handle_new(request, &cell->node, type);
    handle->role = role;
    handle->flags = flags;
    handle->writers.opener = request->thread;
    handle->version = TIMESTAMP_NONE;
    handle->link.data = handle;
    g_queue_push_tail_link(&cell_state(cell)->handles, &handle->link);
    count_handle(request->fs, handle, 1);
    return handle;
}

void cell_remove_handle(Filesystem *fs, Handle *base) {
    CellHandle *handle = (CellHandle *)base;
    CellNode *cell = cell_of_handle(handle);
    cell_drop_draft(handle);
    writers_free(&handle->writers);
    count_handle(fs, handle, -1);
    g_queue_unlink(&cell_state(cell)->handles, &handle->link);
    cell_end_use(fs, cell);
}

void cell_turn_readers_into_writers(Filesystem *fs, CellNode *cell) {
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (cell_of_handle(handle) == cell && handle->role == ROLE_READER) {
            count_handle(fs, handle, -1);
            handle->role = ROLE_WRITER;
            count_handle(fs, handle, 1);
        }
    }
    cell->kernel.pages_fingerprint = 0;
    cell->kernel.size_is_certain = false;
    cache_invalidate(fs, &cell->node);
}

CellView cell_view_of_facts(const CellFacts *facts) {
    bool is_dated = facts->timestamp != TIMESTAMP_NONE;
    return (CellView){.fingerprint = facts->fingerprint,
                      .mtime = facts->mtime,
                      .ctime = is_dated ? nanos_of_timestamp(facts->timestamp) : facts->mtime};
}

CellView cell_view(const CellNode *cell) {
    const OpenCell *open = cell_state(cell);
    const Draft *draft = open->newest_draft;
    if (draft != NULL && cell->handles[ROLE_WRITER] > 0) {
        return (CellView){&draft->content, draft->fingerprint, draft->mtime, draft->mtime, true};
    }
    CellView view = cell_view_of_facts(cell->frozen != NULL ? &cell->frozen->facts : &open->facts);
    view.content = cell->frozen != NULL ? &cell->frozen->value : &open->value;
    return view;
}

Holding cell_find_holding(Request *request, CellNode *cell) {
    pid_t thread = request->thread;
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        const Writers *writers = &handle->writers;
        if (thread == 0 || (thread != writers->opener && thread != writers->last_writer)) {
            continue;
        }
        if (handle->role == ROLE_WRITER) {
            return HOLDING_WRITE;
        }
        if (handle->role == ROLE_READER && cell_of_handle(handle) == cell) {
            return HOLDING_READ;
        }
    }
    FileId file = node_file_id(request->fs, &cell->node);
    request_unlock(request);
    Holding holding = process_holding(thread, file);
    request_relock(request);
    return holding;
}
