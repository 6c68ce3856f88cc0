#include "fs/tree/cell/aliases.h"

#include "fs/fuse/retry.h"
#include "fs/tree/cell/follow.h"

#include <fcntl.h>

enum {
    /* A reservation expires, since no open may follow: the call was a stat, or was killed. */
    LONGEST_RESERVATION_SECONDS = 5,
    /* How long an open that cannot have another node waits for its own to be free. */
    LONGEST_WAIT_SECONDS = 2,
    /* A retry asks once whether the old node is still good, and once for a new one. */
    LOOKUPS_IN_A_RETRY = 2,
};

static gint64 seconds_from_now(int seconds) {
    return g_get_monotonic_time() + (gint64)seconds * G_USEC_PER_SEC;
}

static void free_reservation(Filesystem *fs, Handle *handle) {
    g_queue_unlink(&fs->reservations, &((CellHandle *)handle)->reservation_link);
    cell_remove_handle(fs, handle);
}

static const HandleType RESERVATION = {.size = sizeof(CellHandle), .free = free_reservation};

static Handle *find_lapsed_reservation(const Filesystem *fs) {
    gint64 now = g_get_monotonic_time();
    for (const GList *link = fs->reservations.head; link != NULL; link = link->next) {
        CellHandle *reservation = link->data;
        if (reservation->deadline < now) {
            return &reservation->handle;
        }
    }
    return NULL;
}

static gboolean end_lapsed_reservations(void *context) {
    Filesystem *fs = context;
    g_auto(Request) request;
    request_begin(&request, fs, NULL, NULL);
    Handle *lapsed = find_lapsed_reservation(fs);
    while (lapsed != NULL) {
        bool is_still_there = request_visit(&request, lapsed->node);
        if (is_still_there) {
            handle_free(fs, lapsed);
        }
        lapsed = find_lapsed_reservation(fs);
    }
    bool goes_on = fs->reservations.length > 0;
    fs->reservation_timer = goes_on ? fs->reservation_timer : 0;
    return goes_on;
}

/* A retry may look the name up several times, and uses only the last answer. */
static void end_earlier_reservations(Request *request, const CellHandle *newest) {
    OpenCell *open = cell_state(cell_of_handle(newest));
    for (GList *link = open->handles.head, *next; link != &newest->link; link = next) {
        next = link->next;
        CellHandle *handle = link->data;
        bool is_own = request->thread != 0 && handle->writers.opener == request->thread;
        if (handle->role == ROLE_RESERVATION && (is_own || handle->handle.node->lookups == 0)) {
            handle_free(request->fs, &handle->handle);
        }
    }
}

static void reserve(Request *request, CellNode *cell, int flags) {
    Filesystem *fs = request->fs;
    CellHandle *handle = cell_add_handle(request, cell, &RESERVATION, ROLE_RESERVATION, flags);
    handle->deadline = seconds_from_now(LONGEST_RESERVATION_SECONDS);
    handle->reservation_link.data = handle;
    g_queue_push_tail_link(&fs->reservations, &handle->reservation_link);
    if (fs->reservation_timer == 0) {
        fs->reservation_timer = g_timeout_add_seconds(1, end_lapsed_reservations, fs);
    }
    end_earlier_reservations(request, handle);
}

static CellHandle *find_reservation(const Request *request, const CellNode *cell) {
    if (!cell->node.is_reserved) {
        return NULL;
    }
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (handle->role == ROLE_RESERVATION && cell_of_handle(handle) == cell &&
            handle->writers.opener == request->thread) {
            return handle;
        }
    }
    return NULL;
}

void cell_extend_reservation(Request *request, CellNode *cell) {
    CellHandle *reservation = find_reservation(request, cell);
    if (reservation != NULL) {
        reservation->deadline = G_MAXINT64;
    }
}

void cell_end_reservation(Request *request, CellNode *cell) {
    CellHandle *reservation = find_reservation(request, cell);
    if (reservation != NULL) {
        handle_free(request->fs, &reservation->handle);
    }
}

/* Writers that use pages must all have the same node, or they would not share what they map. */
static CellNode *find_shared_pages(const CellNode *cell) {
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (flags_write_pages(handle->flags)) {
            return cell_of_handle(handle);
        }
    }
    return NULL;
}

CellNode *cell_choose_node_to_create(CellNode *primary, int flags) {
    CellNode *shared = flags_write_pages(flags) ? find_shared_pages(primary) : NULL;
    return (CellNode *)(shared != NULL ? node_hold(&shared->node) : node_new_alias(&primary->node));
}

static bool kernel_has_current_size(const CellNode *cell) {
    return cell->kernel.size_is_certain && cell->kernel.size == cell_state(cell)->value.size;
}

/* Chooses the node for a lookup that is not a retry, so that no open flags are known. */
static Node *choose_for_anyone(CellNode *primary) {
    CellNode *shared = find_shared_pages(primary);
    if (shared != NULL && shared->handles[ROLE_WRITER] > 0) {
        return node_hold(&shared->node);
    }
    FOR_EACH_NODE(cell, primary) {
        if (cell->frozen == NULL && !cell->node.is_reserved &&
            (cell->handles[ROLE_READER] == 0 || kernel_has_current_size(cell))) {
            return node_hold(&cell->node);
        }
    }
    return node_new_alias(&primary->node);
}

/*
 * Whether the lookup must find nothing. A cell that is being created is visible only to its
 * writers. May release the lock.
 */
static bool is_hidden(Request *request, CellNode *primary) {
    if (primary->open == NULL || primary->open->presence != CELL_PENDING) {
        return false;
    }
    Retry *retry = retry_find(request, primary->node.name);
    if (retry != NULL && retry->lookups_to_hide > 0) {
        retry->lookups_to_hide--;
        return true;
    }
    Holding holding = cell_find_holding(request, primary);
    bool may_be_writer = holding >= HOLDING_APPEND || holding == HOLDING_UNKNOWN;
    return !may_be_writer && primary->open != NULL && primary->open->presence == CELL_PENDING;
}

static Node *choose_for_retry(Request *request, CellNode *primary, int flags) {
    CellNode *cell = NULL;
    bool was_pending = primary->open != NULL && primary->open->presence == CELL_PENDING;
    if (!cell_begin_use(request, primary, false)) {
        /* The lookup fails with the error that cell_begin_use has set. */
    } else if (primary->open->presence == CELL_GONE) {
        node_unlink(request->fs, &primary->node);
    } else if (primary->open->presence == CELL_PENDING && flags_only_read(flags)) {
        /* If the cell has only just expired, NULL restarts the lookup, which may then hide it. */
        cell = was_pending ? (CellNode *)choose_for_anyone(primary) : NULL;
    } else {
        cell = cell_choose_node_to_create(primary, flags);
        reserve(request, cell, flags);
    }
    cell_end_use(request->fs, primary);
    return (Node *)cell;
}

Node *cell_choose_node(Request *request, Node *node) {
    CellNode *primary = (CellNode *)node;
    bool is_for_listing = request->name.size == 0;
    if (!is_for_listing) {
        if (!cell_await_closes(request, primary) || is_hidden(request, primary)) {
            request_missing(request);
            return NULL;
        }
        if (node->unlinked) {
            return NULL;
        }
        const Retry *retry = retry_find(request, node->name);
        if (retry != NULL) {
            bool is_open = retry->open_flags != RETRY_NOT_AN_OPEN;
            return choose_for_retry(request, primary, is_open ? retry->open_flags : O_RDONLY);
        }
    }
    return primary->open != NULL ? choose_for_anyone(primary) : node_hold(node);
}

/*
 * Whether a new reader may share the node with its present readers. A lock can update a reader to
 * the current value only if all readers of its node use locks, and open descriptors cannot be
 * separated later. So a likely lock user gets a node of its own.
 */
static bool may_join_readers(const CellNode *cell, int flags) {
    FOR_EACH_HANDLE(handle, cell_state(cell)) {
        if (cell_of_handle(handle) == cell && handle->role == ROLE_READER) {
            /* Checking one reader is enough, since a likely lock user never shares its node. */
            return !cell_primary(cell)->has_had_locks && !flags_suggest_record_locks(flags) &&
                   !flags_suggest_record_locks(handle->flags);
        }
    }
    return true;
}

static bool fits_reader(const CellNode *cell, bool is_reserved_for_caller, int flags) {
    if (cell->handles[ROLE_WRITER] > 0) {
        return false;
    }
    if (cell->node.is_reserved) {
        return is_reserved_for_caller && find_shared_pages(cell) != cell;
    }
    /* sendfile and mmap go by the size that the kernel has, without asking. */
    return cell->frozen == NULL && cell_has_value(cell_state(cell)) &&
           kernel_has_current_size(cell) && may_join_readers(cell, flags);
}

static bool fits_writer(const CellNode *cell, bool is_reserved_for_caller, int flags) {
    if (cell->handles[ROLE_READER] > 0) {
        return false;
    }
    const CellNode *shared = find_shared_pages(cell);
    if (shared == cell) {
        return true;
    }
    return (shared == NULL || !flags_write_pages(flags)) &&
           (is_reserved_for_caller || !cell->node.is_reserved);
}

static bool fits(const Request *request, const CellNode *cell, int flags) {
    const OpenCell *open = cell_state(cell);
    bool is_reserved_for_caller = find_reservation(request, cell) != NULL;
    if (cell->kernel.is_growing && !is_reserved_for_caller) {
        return false;
    }
    if (open->presence == CELL_GONE && !is_reserved_for_caller) {
        return false;
    }
    return flags_only_read(flags) ? fits_reader(cell, is_reserved_for_caller, flags)
                                  : fits_writer(cell, is_reserved_for_caller, flags);
}

/* Whether the open would change what another process reads, or would show it a draft. */
static bool disturbs_others(const CellNode *cell, int flags, Holding holding) {
    if (flags_only_read(flags)) {
        return cell->handles[ROLE_WRITER] > 0 && holding == HOLDING_NONE;
    }
    return cell->handles[ROLE_READER] > (holding != HOLDING_NONE ? 1 : 0);
}

/*
 * Admits an open through /dev/stdin, /proc/self/fd or a bind mount. Such a path needs no lookup, so
 * it cannot be given an alias and must wait for this node.
 */
static CellHandle *admit_in_place(Request *request, CellNode *cell, const HandleType *type,
                                  int flags) {
    if (cell_state(cell)->presence == CELL_GONE && cell_state(cell)->handles.length == 0) {
        request_missing(request);
        return NULL;
    }
    /* This keeps the cell in use while the lock is released. */
    reserve(request, cell, O_RDONLY);
    Holding holding = cell_find_holding(request, cell);
    gint64 deadline = seconds_from_now(LONGEST_WAIT_SECONDS);
    while (request_ok(request) && disturbs_others(cell, flags, holding)) {
        if (g_get_monotonic_time() > deadline) {
            error_set(request_error(request), EBUSY,
                      "another process has the cell open, and a link in /proc or a bind mount "
                      "leads to no other copy of it; open it by its name in the row");
        }
        request_pause(request);
    }
    if (!request_ok(request)) {
        return NULL;
    }
    if (flags_only_read(flags) && cell->handles[ROLE_WRITER] == 0) {
        if (cell->handles[ROLE_READER] == 0) {
            cell->kernel.size = cell_view(cell).content->size;
            cell->kernel.size_is_certain = false;
        }
        return cell_add_handle(request, cell, type, ROLE_READER, flags);
    }
    cell_turn_readers_into_writers(request->fs, cell);
    return cell_add_handle(request, cell, type, ROLE_WRITER, flags);
}

CellHandle *cell_admit(Request *request, CellNode *cell, const HandleType *type, int flags) {
    CellHandle *handle = NULL;
    if (fits(request, cell, flags)) {
        handle = cell_add_handle(request, cell, type,
                                 flags_only_read(flags) ? ROLE_READER : ROLE_WRITER, flags);
        retry_end(request);
        return handle;
    }
    Retry *retry = retry_find(request, cell_primary(cell)->node.name);
    if (retry != NULL && retry->refused == &cell->node && !retry->has_looked_up) {
        retry_end(request);
        return admit_in_place(request, cell, type, flags);
    }
    retry = retry_demand(request, flags);
    if (flags_only_read(flags) && cell_state(cell)->presence == CELL_PENDING) {
        /* Finding nothing, the kernel fails the open, or creates the cell if it has O_CREAT. */
        retry->lookups_to_hide = LOOKUPS_IN_A_RETRY;
    }
    return NULL;
}
