#include "fs/fuse/locks.h"

#include "fs/fuse/reply.h"

#include <fcntl.h>
#include <sys/file.h>

enum {
    /* Linux gives up looking for a deadlock after as many steps. */
    LONGEST_DEADLOCK = 10,
    /* How long a request may be delayed while `before_grant` fails, and how often it is retried. */
    LONGEST_DELAY_MICROS = G_USEC_PER_SEC,
    DELAY_STEP_MS = 5,
};

typedef struct {
    /* The primary node of the file. */
    Node *file;
    Handle *handle;
    /* The two kinds never conflict with each other. */
    bool is_flock;
    /* F_RDLCK, F_WRLCK or F_UNLCK. */
    short type;
    uint64_t owner;
    pid_t process;
    off_t first;
    off_t last;
    /* The request that waits for this lock, or NULL. */
    fuse_req_t waiter;
    bool may_wait;
    /* When a delayed request for a free lock is refused, or 0 if it has not been delayed. */
    gint64 delay_end;
    gint64 next_try;
} Lock;

static bool overlap(const Lock *one, const Lock *other) {
    return one->is_flock == other->is_flock && one->first <= other->last &&
           other->first <= one->last;
}

static const Lock *find_conflict(const Lock *wanted) {
    for (const GSList *link = wanted->file->locks; link != NULL; link = link->next) {
        const Lock *held = link->data;
        if (wanted->type != F_UNLCK && held->owner != wanted->owner && overlap(held, wanted) &&
            (held->type == F_WRLCK || wanted->type == F_WRLCK)) {
            return held;
        }
    }
    return NULL;
}

static GSList *add_part(GSList *locks, const Lock *lock, off_t first, off_t last) {
    Lock *part = g_memdup2(lock, sizeof *lock);
    part->first = first;
    part->last = last;
    part->waiter = NULL;
    return g_slist_prepend(locks, part);
}

/* Sets or clears the lock, replacing whatever its owner held in that range. */
static void apply(const Lock *wanted) {
    GSList *kept = NULL;
    for (GSList *link = wanted->file->locks; link != NULL; link = link->next) {
        Lock *held = link->data;
        if (held->owner != wanted->owner || !overlap(held, wanted)) {
            kept = g_slist_prepend(kept, held);
            continue;
        }
        if (held->first < wanted->first) {
            kept = add_part(kept, held, held->first, wanted->first - 1);
        }
        if (held->last > wanted->last) {
            kept = add_part(kept, held, wanted->last + 1, held->last);
        }
        g_free(held);
    }
    if (wanted->type != F_UNLCK) {
        kept = add_part(kept, wanted, wanted->first, wanted->last);
    }
    g_slist_free(wanted->file->locks);
    wanted->file->locks = kept;
}

static bool has_holder_on_node(const Lock *wanted) {
    for (const GSList *link = wanted->file->locks; link != NULL; link = link->next) {
        if (((const Lock *)link->data)->handle->node == wanted->handle->node) {
            return true;
        }
    }
    return false;
}

static gboolean retry_delayed_locks(void *context);

/* Readies the handle for a lock that is free. Returns false if the grant is put off. */
static bool prepare_grant(Filesystem *fs, Lock *wanted) {
    Handle *handle = wanted->handle;
    /*
     * If a lock is already held through this node, skip the refresh: the holder's content must not
     * change, and its lock has kept writers out.
     */
    if (wanted->type == F_UNLCK || handle->type->before_grant == NULL ||
        has_holder_on_node(wanted)) {
        return true;
    }
    bool is_ready = handle->type->before_grant(fs, handle);
    if (is_ready) {
        return true;
    }
    gint64 now = g_get_monotonic_time();
    if (wanted->delay_end == 0) {
        wanted->delay_end = now + LONGEST_DELAY_MICROS;
    }
    if (now >= wanted->next_try) {
        wanted->next_try = now + DELAY_STEP_MS * G_TIME_SPAN_MILLISECOND;
        g_timeout_add(DELAY_STEP_MS, retry_delayed_locks, fs);
    }
    return false;
}

static void end_wait(Filesystem *fs, GList *link, int code) {
    g_autofree Lock *wanted = link->data;
    g_queue_delete_link(&fs->lock_waiters, link);
    fuse_reply_err(wanted->waiter, code);
}

/* A holder that still read an old value would overwrite the update of the one before it. */
static void refuse_as_outdated(Filesystem *fs, GList *link) {
    const Lock *wanted = link->data;
    Error error = {0};
    error_set(&error, ENOLCK,
              "the descriptor shares an old value with one that takes no lock; open the cell "
              "again, and lock that");
    g_autofree char *path = node_path(wanted->file, BYTES_EMPTY);
    error_log_add(fs->errors, fuse_req_ctx(wanted->waiter)->uid, path, &error);
    end_wait(fs, link, error.code);
}

/* Answers the file's waiting requests that can now be decided. Returns whether any was granted. */
static bool answer_waiters(Filesystem *fs, const Node *file) {
    bool has_granted = false;
    for (GList *link = fs->lock_waiters.head, *next; link != NULL; link = next) {
        next = link->next;
        Lock *wanted = link->data;
        if (wanted->file != file) {
            continue;
        }
        bool is_free = find_conflict(wanted) == NULL;
        if (is_free && prepare_grant(fs, wanted)) {
            apply(wanted);
            end_wait(fs, link, 0);
            has_granted = true;
        } else if (!is_free && !wanted->may_wait) {
            end_wait(fs, link, EAGAIN);
        } else if (is_free && g_get_monotonic_time() > wanted->delay_end) {
            refuse_as_outdated(fs, link);
        }
    }
    return has_granted;
}

/* Each grant can free another range, if it weakens a lock that its owner had. */
static void grant_waiters(Filesystem *fs, const Node *file) {
    bool has_granted = true;
    while (has_granted) {
        has_granted = answer_waiters(fs, file);
    }
}

static gboolean retry_delayed_locks(void *context) {
    Filesystem *fs = context;
    g_auto(Request) request;
    request_begin(&request, fs, NULL, NULL);
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (const GList *link = fs->lock_waiters.head; link != NULL; link = link->next) {
        g_ptr_array_add(files, node_hold(((Lock *)link->data)->file));
    }
    for (guint i = 0; i < files->len; i++) {
        request_visit(&request, files->pdata[i]);
        grant_waiters(fs, files->pdata[i]);
        node_release(fs, files->pdata[i]);
    }
    return G_SOURCE_REMOVE;
}

/* The lock that keeps an owner of fcntl locks waiting, or NULL. */
static const Lock *find_obstacle(const Filesystem *fs, uint64_t owner) {
    for (const GList *link = fs->lock_waiters.head; link != NULL; link = link->next) {
        const Lock *wanted = link->data;
        if (!wanted->is_flock && wanted->owner == owner) {
            return find_conflict(wanted);
        }
    }
    return NULL;
}

static bool would_deadlock(const Filesystem *fs, const Lock *wanted, const Lock *obstacle) {
    for (int step = 0; !wanted->is_flock && obstacle != NULL && step < LONGEST_DEADLOCK; step++) {
        if (obstacle->owner == wanted->owner) {
            return true;
        }
        obstacle = find_obstacle(fs, obstacle->owner);
    }
    return false;
}

/* Any signal ends the wait, as on a local disk. `flock --timeout` depends on that. */
static void on_interrupt(fuse_req_t fuse, void *context) {
    Filesystem *fs = context;
    g_mutex_lock(&fs->lock);
    for (GList *link = fs->lock_waiters.head; link != NULL; link = link->next) {
        if (((const Lock *)link->data)->waiter == fuse) {
            end_wait(fs, link, EINTR);
            break;
        }
    }
    g_mutex_unlock(&fs->lock);
}

/* Returns false if the request is left waiting. */
static bool try_lock(Request *request, Lock *wanted) {
    Filesystem *fs = request->fs;
    const Lock *obstacle = find_conflict(wanted);
    if (obstacle == NULL && prepare_grant(fs, wanted)) {
        apply(wanted);
        grant_waiters(fs, wanted->file);
    } else if (obstacle != NULL && !wanted->may_wait) {
        error_set_quiet(request_error(request), EAGAIN);
    } else if (fuse_req_interrupted(request->fuse)) {
        error_set_quiet(request_error(request), EINTR);
    } else if (would_deadlock(fs, wanted, obstacle)) {
        error_set_quiet(request_error(request), EDEADLK);
    } else {
        g_queue_push_tail(&fs->lock_waiters, g_memdup2(wanted, sizeof *wanted));
        return false;
    }
    return true;
}

static bool ends_exclusive_lock(const Lock *wanted) {
    for (const GSList *link = wanted->file->locks; link != NULL; link = link->next) {
        const Lock *held = link->data;
        if (held->owner == wanted->owner && held->type == F_WRLCK && overlap(held, wanted)) {
            return wanted->type != F_WRLCK;
        }
    }
    return false;
}

/*
 * Commits before an exclusive lock ends, so that the next holder sees what was written. If this
 * returns false, the kernel has been answered.
 */
static bool commit_before_unlock(Request *request, const Lock *wanted) {
    Handle *handle = wanted->handle;
    if (handle->type->before_unlock == NULL || !ends_exclusive_lock(wanted)) {
        return true;
    }
    handle->type->before_unlock(request, handle);
    /* The lock ends all the same, and the close repeats the failure. */
    request_log_failure(request);
    return request_finish(request);
}

/*
 * close() can return before its commit ends and its locks are released. The process takes them for
 * released, so wait for them rather than report a conflict.
 */
static bool await_closed_holders(Request *request, const Lock *wanted) {
    const Lock *obstacle = find_conflict(wanted);
    while (obstacle != NULL && obstacle->handle->is_closed) {
        if (!request_pause(request)) {
            return false;
        }
        obstacle = find_conflict(wanted);
    }
    return true;
}

static void set_lock(fuse_req_t fuse, fuse_ino_t number, Lock *wanted) {
    /* This comes first, since libfuse calls back at once if the signal has come already. */
    fuse_req_interrupt_func(fuse, on_interrupt, fuse_req_userdata(fuse));
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Handle *handle = wanted->handle;
    if (wanted->type != F_UNLCK && handle->type->asks_for_lock != NULL) {
        handle->type->asks_for_lock(request.fs, handle, !wanted->is_flock, wanted->process);
    }
    if (!commit_before_unlock(&request, wanted)) {
        return;
    }
    if (!wanted->may_wait && !await_closed_holders(&request, wanted)) {
        operation_reply(&request);
        return;
    }
    if (wanted->is_flock) {
        /* Converting a flock drops the old lock first, or two upgrading readers would deadlock. */
        Lock none = *wanted;
        none.type = F_UNLCK;
        if (find_conflict(wanted) != NULL) {
            try_lock(&request, &none);
        }
    }
    if (try_lock(&request, wanted)) {
        operation_reply(&request);
    }
}

static Lock lock_of_range(fuse_req_t fuse, const struct fuse_file_info *file,
                          const struct flock *range) {
    Handle *handle = handle_of(file);
    return (Lock){.file = node_primary(handle->node),
                  .handle = handle,
                  .type = range->l_type,
                  .owner = file->lock_owner,
                  .process = range->l_pid,
                  .first = range->l_start,
                  .last = range->l_len != 0 ? range->l_start + (range->l_len - 1) : INT64_MAX,
                  .waiter = fuse};
}

static void on_setlk(fuse_req_t fuse, fuse_ino_t number, struct fuse_file_info *file,
                     struct flock *range, int may_wait) {
    Lock wanted = lock_of_range(fuse, file, range);
    wanted.may_wait = may_wait != 0;
    set_lock(fuse, number, &wanted);
}

static void on_flock(fuse_req_t fuse, fuse_ino_t number, struct fuse_file_info *file, int how) {
    struct flock all = {.l_type = (how & LOCK_UN) != 0   ? F_UNLCK
                                  : (how & LOCK_EX) != 0 ? F_WRLCK
                                                         : F_RDLCK};
    Lock wanted = lock_of_range(fuse, file, &all);
    wanted.is_flock = true;
    wanted.may_wait = (how & LOCK_NB) == 0;
    set_lock(fuse, number, &wanted);
}

static void on_getlk(fuse_req_t fuse, fuse_ino_t number, struct fuse_file_info *file,
                     struct flock *range) {
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Lock wanted = lock_of_range(fuse, file, range);
    const Lock *held = find_conflict(&wanted);
    struct flock answer = {.l_type = F_UNLCK};
    if (held != NULL) {
        answer = (struct flock){.l_type = held->type,
                                .l_start = held->first,
                                .l_len = held->last != INT64_MAX ? held->last - held->first + 1 : 0,
                                .l_pid = held->process};
    }
    fuse_reply_lock(fuse, &answer);
}

bool locks_has_record_lock(const Node *node, pid_t process) {
    for (const GSList *link = node_primary(node)->locks; link != NULL; link = link->next) {
        const Lock *held = link->data;
        if (!held->is_flock && held->process == process) {
            return true;
        }
    }
    return false;
}

void locks_release_owner(Filesystem *fs, Node *node, uint64_t owner) {
    Node *file = node_primary(node);
    if (file->locks != NULL) {
        apply(&(Lock){.file = file, .type = F_UNLCK, .owner = owner, .last = INT64_MAX});
        grant_waiters(fs, file);
    }
}

void locks_release_handle(Filesystem *fs, const Handle *handle) {
    Node *file = node_primary(handle->node);
    if (file->locks == NULL && fs->lock_waiters.length == 0) {
        return;
    }
    /* A handle still has waiters only if the daemon is stopping. */
    for (GList *link = fs->lock_waiters.head, *next; link != NULL; link = next) {
        next = link->next;
        if (((const Lock *)link->data)->handle == handle) {
            end_wait(fs, link, ENOTCONN);
        }
    }
    for (GSList *link = file->locks, *next; link != NULL; link = next) {
        next = link->next;
        if (((const Lock *)link->data)->handle == handle) {
            g_free(link->data);
            file->locks = g_slist_delete_link(file->locks, link);
        }
    }
    if (!atomic_load(&fs->closing)) {
        grant_waiters(fs, file);
    }
}

void lock_operations_fill(struct fuse_lowlevel_ops *operations) {
    operations->getlk = on_getlk;
    operations->setlk = on_setlk;
    operations->flock = on_flock;
}
