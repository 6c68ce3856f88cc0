#include "fs/fuse/waiters.h"

#include "fs/fuse/reply.h"
#include "store/journal/journal.h"

#include <poll.h>

enum {
    /* How often to look for what other mounts of a cluster have written. */
    LOOK_MICROS = 100 * 1000
};

/* A table that has subscribers. All of it is guarded by the lock of the Waiters. */
typedef struct {
    uint64_t table;
    unsigned subscribers;
    /* Tells a read whether the table changed after it looked and before it began to wait. */
    uint64_t wakes;
    GQueue reads;        /* of PendingRead */
    GHashTable *pollers; /* from a handle to the kernel's token for waking its polls */
    /* On a cluster, the newest position at the last look. */
    bool has_position;
    Position position;
} WatchedTable;

struct Waiters {
    Filesystem *fs;

    GMutex lock; /* guards the rest; never take the filesystem's lock while holding it */
    GCond work;
    GThread *thread; /* starts with the first subscriber */
    GHashTable *tables;
    GQueue due_reads;
    GQueue due_pollers;
    bool has_interruptions;
    bool is_stopped;
};

static void destroy_poller(void *poller) {
    fuse_pollhandle_destroy(poller);
}

static void free_watched(void *item) {
    WatchedTable *watched = item;
    g_hash_table_unref(watched->pollers);
    g_free(watched);
}

Waiters *waiters_new(Filesystem *fs) {
    Waiters *waiters = g_new0(Waiters, 1);
    waiters->fs = fs;
    g_mutex_init(&waiters->lock);
    g_cond_init(&waiters->work);
    waiters->tables = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_watched);
    return waiters;
}

void waiters_free(Waiters *waiters) {
    g_hash_table_unref(waiters->tables);
    g_queue_clear_full(&waiters->due_pollers, destroy_poller);
    g_cond_clear(&waiters->work);
    g_mutex_clear(&waiters->lock);
    g_free(waiters);
}

static bool has_waiters(const WatchedTable *watched) {
    return watched->reads.length > 0 || g_hash_table_size(watched->pollers) > 0;
}

static void wake_locked(Waiters *waiters, WatchedTable *watched) {
    watched->wakes++;
    if (!has_waiters(watched)) {
        return;
    }
    while (watched->reads.length > 0) {
        g_queue_push_tail_link(&waiters->due_reads, g_queue_pop_head_link(&watched->reads));
    }
    GHashTableIter each;
    void *poller = NULL;
    g_hash_table_iter_init(&each, watched->pollers);
    while (g_hash_table_iter_next(&each, NULL, &poller)) {
        g_queue_push_tail(&waiters->due_pollers, poller);
        g_hash_table_iter_steal(&each);
    }
    g_cond_signal(&waiters->work);
}

void waiters_wake(Waiters *waiters, uint64_t table) {
    g_mutex_lock(&waiters->lock);
    WatchedTable *watched = g_hash_table_lookup(waiters->tables, &table);
    if (watched != NULL) {
        wake_locked(waiters, watched);
    }
    g_mutex_unlock(&waiters->lock);
}

static WatchedTable *watched_by(Waiters *waiters, const Handle *handle) {
    return g_hash_table_lookup(waiters->tables, &handle->awaited_table);
}

/* libfuse holds the request's mutex during this call, so the waiters' thread sends the reply. */
static void on_interrupt(G_GNUC_UNUSED fuse_req_t fuse, void *context) {
    Waiters *waiters = context;
    g_mutex_lock(&waiters->lock);
    waiters->has_interruptions = true;
    g_cond_signal(&waiters->work);
    g_mutex_unlock(&waiters->lock);
}

static uint64_t count_wakes(Waiters *waiters, const Handle *handle) {
    g_mutex_lock(&waiters->lock);
    uint64_t wakes = watched_by(waiters, handle)->wakes;
    g_mutex_unlock(&waiters->lock);
    return wakes;
}

/*
 * Queues the read. Returns false if it must be retried instead: after a wake since `wakes` was
 * counted, an interrupt or a stop.
 */
static bool begin_waiting(Waiters *waiters, const PendingRead *read, uint64_t wakes) {
    fuse_req_interrupt_func(read->fuse, on_interrupt, waiters);
    g_mutex_lock(&waiters->lock);
    WatchedTable *watched = watched_by(waiters, read->handle);
    bool waits =
        watched->wakes == wakes && !waiters->is_stopped && !fuse_req_interrupted(read->fuse);
    if (waits) {
        g_queue_push_tail(&watched->reads, g_memdup2(read, sizeof *read));
    }
    g_mutex_unlock(&waiters->lock);
    return waits;
}

/* Returns false, without answering, if the read has to wait. */
static bool try_read(Filesystem *fs, const PendingRead *read) {
    Handle *handle = read->handle;
    g_auto(Request) request;
    request_begin(&request, fs, read->fuse, handle->node);
    Error *error = request_error(&request);
    bool was_interrupted = fuse_req_interrupted(read->fuse);
    Bytes data = handle->type->read(&request, handle, read->offset, read->size);
    if (error->code == EAGAIN && read->may_wait) {
        error_clear(error);
        if (atomic_load(&fs->closing)) {
            error_set_quiet(error, ENOTCONN);
        } else if (was_interrupted) {
            error_set_quiet(error, EINTR);
        } else {
            return false;
        }
    }
    if (request_finish(&request)) {
        fuse_reply_buf(read->fuse, (const char *)data.data, data.size);
    }
    return true;
}

void waiters_read(Waiters *waiters, const PendingRead *read) {
    for (;;) {
        uint64_t wakes = count_wakes(waiters, read->handle);
        if (try_read(waiters->fs, read)) {
            return;
        }
        if (begin_waiting(waiters, read, wakes)) {
            return;
        }
    }
}

void waiters_poll(fuse_req_t fuse, Handle *handle, struct fuse_pollhandle *poller) {
    Filesystem *fs = fuse_req_userdata(fuse);
    Waiters *waiters = fs->waiters;
    /* Keep the poller even if there is data, since epoll with EPOLLET does not ask again. */
    if (poller != NULL) {
        g_mutex_lock(&waiters->lock);
        g_hash_table_replace(watched_by(waiters, handle)->pollers, handle, poller);
        g_mutex_unlock(&waiters->lock);
    }
    g_auto(Request) request;
    request_begin(&request, fs, fuse, handle->node);
    bool is_readable = handle->type->is_readable(&request, handle);
    /* The read that follows meets the failure again, and can report it. */
    is_readable |= !request_ok(&request);
    error_clear(request_error(&request));
    request_finish(&request);
    fuse_reply_poll(fuse, is_readable ? POLLIN | POLLRDNORM : 0);
}

static void make_interrupted_due(G_GNUC_UNUSED void *table, void *item, void *context) {
    Waiters *waiters = context;
    WatchedTable *watched = item;
    GList *link = watched->reads.head;
    while (link != NULL) {
        GList *next = link->next;
        const PendingRead *read = link->data;
        if (fuse_req_interrupted(read->fuse)) {
            g_queue_unlink(&watched->reads, link);
            g_queue_push_tail_link(&waiters->due_reads, link);
        }
        link = next;
    }
}

/* Returns false if the table's journal cannot be read. Its followers are then woken to see why. */
static bool read_newest(Store *store, uint64_t id, Position *position) {
    Error error = {0};
    Caller caller = {.store = store, .error = &error};
    g_auto(Txn) txn = {0};
    Table *table = store_read(&caller, &txn) ? table_get_even_dropped(&txn, id) : NULL;
    if (table == NULL || !journal_is_on(table)) {
        return false;
    }
    *position = journal_newest(table);
    return txn_ok(&txn);
}

static void add_if_awaited(G_GNUC_UNUSED void *table, void *item, void *ids) {
    const WatchedTable *watched = item;
    if (has_waiters(watched)) {
        g_array_append_val(ids, watched->table);
    }
}

/* Polls each awaited table once for other mounts' commits. Releases the lock during each poll. */
static void look_for_other_writers(Waiters *waiters) {
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_hash_table_foreach(waiters->tables, add_if_awaited, ids);
    for (guint i = 0; i < ids->len; i++) {
        uint64_t id = g_array_index(ids, uint64_t, i);
        Position position = 0;
        g_mutex_unlock(&waiters->lock);
        bool is_known = read_newest(waiters->fs->store, id, &position);
        g_mutex_lock(&waiters->lock);
        WatchedTable *watched = g_hash_table_lookup(waiters->tables, &id);
        if (watched == NULL) {
            continue;
        }
        if (!is_known || !watched->has_position || watched->position != position) {
            wake_locked(waiters, watched);
        }
        watched->has_position = is_known;
        watched->position = position;
    }
}

/* Returns false if nothing is due. The lock is released meanwhile. */
static bool serve_one(Waiters *waiters) {
    struct fuse_pollhandle *poller = g_queue_pop_head(&waiters->due_pollers);
    g_autofree PendingRead *read = g_queue_pop_head(&waiters->due_reads);
    if (poller == NULL && read == NULL) {
        return false;
    }
    g_mutex_unlock(&waiters->lock);
    if (poller != NULL) {
        fuse_lowlevel_notify_poll(poller);
        fuse_pollhandle_destroy(poller);
    }
    if (read != NULL) {
        waiters_read(waiters, read);
    }
    g_mutex_lock(&waiters->lock);
    return true;
}

static void *serve(void *context) {
    Waiters *waiters = context;
    bool has_other_writers = store_capabilities(waiters->fs->store)->has_other_writers;
    gint64 next_look = 0;
    g_mutex_lock(&waiters->lock);
    for (;;) {
        if (waiters->has_interruptions) {
            waiters->has_interruptions = false;
            g_hash_table_foreach(waiters->tables, make_interrupted_due, waiters);
        }
        bool must_look =
            has_other_writers && !waiters->is_stopped && g_hash_table_size(waiters->tables) > 0;
        if (must_look && g_get_monotonic_time() >= next_look) {
            look_for_other_writers(waiters);
            next_look = g_get_monotonic_time() + LOOK_MICROS;
            continue;
        }
        if (serve_one(waiters)) {
            continue;
        }
        if (waiters->is_stopped) {
            break;
        }
        if (must_look) {
            g_cond_wait_until(&waiters->work, &waiters->lock, next_look);
        } else {
            g_cond_wait(&waiters->work, &waiters->lock);
        }
    }
    g_mutex_unlock(&waiters->lock);
    return NULL;
}

bool waiters_subscribe(Request *request, Handle *handle, uint64_t table) {
    Waiters *waiters = request->fs->waiters;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waiters->lock);
    if (waiters->is_stopped) {
        return error_set_quiet(request_error(request), ENOTCONN);
    }
    if (waiters->thread == NULL) {
        waiters->thread = g_thread_try_new("followers", serve, waiters, NULL);
    }
    if (waiters->thread == NULL) {
        return error_set(request_error(request), EAGAIN,
                         "the daemon cannot start a thread; raise its limit of processes");
    }
    WatchedTable *watched = g_hash_table_lookup(waiters->tables, &table);
    if (watched == NULL) {
        watched = g_new0(WatchedTable, 1);
        watched->table = table;
        watched->pollers = g_hash_table_new_full(NULL, NULL, NULL, destroy_poller);
        g_hash_table_insert(waiters->tables, &watched->table, watched);
        g_cond_signal(&waiters->work);
    }
    watched->subscribers++;
    handle->awaited_table = table;
    return true;
}

/* The kernel closes a file only once its reads are answered, so none of them still waits. */
void waiters_unsubscribe(Filesystem *fs, Handle *handle) {
    Waiters *waiters = fs->waiters;
    if (handle->awaited_table == 0) {
        return;
    }
    g_mutex_lock(&waiters->lock);
    WatchedTable *watched = watched_by(waiters, handle);
    g_hash_table_remove(watched->pollers, handle);
    watched->subscribers--;
    if (watched->subscribers == 0) {
        g_hash_table_remove(waiters->tables, &handle->awaited_table);
    }
    g_mutex_unlock(&waiters->lock);
}

static void wake_each(G_GNUC_UNUSED void *table, void *watched, void *waiters) {
    wake_locked(waiters, watched);
}

void waiters_stop(Waiters *waiters) {
    g_mutex_lock(&waiters->lock);
    waiters->is_stopped = true;
    g_hash_table_foreach(waiters->tables, wake_each, waiters);
    g_cond_signal(&waiters->work);
    g_mutex_unlock(&waiters->lock);
    if (waiters->thread != NULL) {
        g_thread_join(waiters->thread);
    }
}
