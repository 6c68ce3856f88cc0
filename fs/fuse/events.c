#include "fs/fuse/events.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#define DIRECTORY_NAME ".events"

enum {
    /* The thread may be queued behind another writer that is waiting for the store. */
    LONGEST_WAIT_MICROS = 100 * 1000,
    /* Long enough for an unmount that follows a close at once. */
    POSTPONEMENT_MICROS = 350 * 1000,
};

/* The relay is reference-counted, since its thread may be in a system call as the mount ends. */
struct EventRelay {
    char *path;
    /* Guarded by the filesystem's lock. */
    Node *directory_node; /* held; may be NULL */
    bool has_thread;

    /* Set by the thread. */
    _Atomic pid_t thread;
    Node *_Atomic target; /* may be NULL */

    GMutex lock; /* guards the rest */
    GCond changed;
    /* The nodes that await events. They are not held, so a node may be freed before its turn. */
    GQueue nodes;
    uint64_t queued;
    uint64_t raised;
    /* The thread takes no node before this time. */
    gint64 postponed_until;
    bool is_stopped;
};

EventRelay *event_relay_new(const char *mount_point) {
    EventRelay *relay = g_atomic_rc_box_new0(EventRelay);
    relay->path = g_build_filename(mount_point, DIRECTORY_NAME, "file", NULL);
    g_mutex_init(&relay->lock);
    g_cond_init(&relay->changed);
    return relay;
}

static void clear_relay(void *context) {
    EventRelay *relay = context;
    g_queue_clear(&relay->nodes);
    g_cond_clear(&relay->changed);
    g_mutex_clear(&relay->lock);
    g_free(relay->path);
}

void event_relay_free(EventRelay *relay) {
    g_mutex_lock(&relay->lock);
    relay->is_stopped = true;
    g_cond_broadcast(&relay->changed);
    g_mutex_unlock(&relay->lock);
    g_atomic_rc_box_release_full(relay, clear_relay);
}

static void raise_events(EventRelay *relay, Node *node) {
    relay->target = node;
    int file = open(relay->path, O_WRONLY | O_CLOEXEC);
    if (file >= 0) {
        /*
         * inotify reports fallocate as IN_MODIFY, and the close as IN_CLOSE_WRITE. Setting the
         * times would raise an event too, but the kernel would adopt the size in that reply even if
         * stale.
         */
        fallocate(file, FALLOC_FL_KEEP_SIZE, 0, 1);
        close(file);
    }
    /* This lookup fails, so the kernel drops the name, which would keep the node alive. */
    relay->target = NULL;
    g_file_test(relay->path, G_FILE_TEST_EXISTS);
}

/* NULL once the relay is stopped. */
static Node *await_node(EventRelay *relay) {
    g_mutex_lock(&relay->lock);
    while (!relay->is_stopped) {
        if (relay->nodes.length == 0) {
            g_cond_wait(&relay->changed, &relay->lock);
        } else if (g_get_monotonic_time() < relay->postponed_until) {
            g_cond_wait_until(&relay->changed, &relay->lock, relay->postponed_until);
        } else {
            break;
        }
    }
    Node *node = relay->is_stopped ? NULL : g_queue_pop_head(&relay->nodes);
    g_mutex_unlock(&relay->lock);
    return node;
}

static void *run_relay(void *context) {
    EventRelay *relay = context;
    relay->thread = gettid();
    /*
     * If the daemon is killed while this thread waits for one of its own replies, only the close of
     * /dev/fuse ends that wait. So the thread must not keep the daemon's descriptors open.
     */
    bool is_safe = close_range(STDERR_FILENO + 1, UINT_MAX, CLOSE_RANGE_UNSHARE) == 0;
    for (Node *node = await_node(relay); node != NULL; node = await_node(relay)) {
        if (is_safe) {
            raise_events(relay, node);
        }
        g_mutex_lock(&relay->lock);
        relay->raised++;
        g_cond_broadcast(&relay->changed);
        g_mutex_unlock(&relay->lock);
    }
    g_atomic_rc_box_release_full(relay, clear_relay);
    return NULL;
}

static void queue_node(Filesystem *fs, Node *node, bool postpones) {
    EventRelay *relay = fs->event_relay;
    if (!relay->has_thread) {
        relay->has_thread = true;
        g_thread_unref(g_thread_new("widefs-events", run_relay, g_atomic_rc_box_acquire(relay)));
    }
    g_hash_table_add(fs->relayed_nodes, node);
    g_mutex_lock(&relay->lock);
    if (!postpones) {
        relay->postponed_until = 0;
    } else if (relay->nodes.length == 0) {
        relay->postponed_until = g_get_monotonic_time() + POSTPONEMENT_MICROS;
    }
    if (g_queue_find(&relay->nodes, node) == NULL) {
        g_queue_push_tail(&relay->nodes, node);
        relay->queued++;
    }
    g_cond_broadcast(&relay->changed);
    g_mutex_unlock(&relay->lock);
}

bool events_relay_write(Filesystem *fs, const Handle *writer) {
    const Node *written = writer->node;
    bool is_queued = false;
    Node *primary = node_primary(written);
    for (Node *node = primary; node != NULL; node = node_next_alias(node)) {
        /* A watch keeps its node known to the kernel. */
        if (node != written && node->lookups > 0 && !node->is_reserved) {
            queue_node(fs, node, writer->is_closed);
            is_queued = true;
        }
    }
    return is_queued;
}

void events_await(Request *request) {
    EventRelay *relay = request->fs->event_relay;
    gint64 deadline = g_get_monotonic_time() + LONGEST_WAIT_MICROS;
    request_unlock(request);
    g_mutex_lock(&relay->lock);
    uint64_t queued = relay->queued;
    relay->postponed_until = 0;
    g_cond_broadcast(&relay->changed);
    bool has_time = true;
    while (has_time && relay->raised < queued) {
        has_time = g_cond_wait_until(&relay->changed, &relay->lock, deadline);
    }
    g_mutex_unlock(&relay->lock);
    request_relock(request);
}

bool events_is_own_request(const Request *request) {
    return request->thread != 0 && request->thread == request->fs->event_relay->thread;
}

Node *events_look_up(Request *request, Link link, Status *status) {
    Filesystem *fs = request->fs;
    EventRelay *relay = fs->event_relay;
    if (link.directory == fs->root) {
        /*
         * Use a private alias of the root, so that no watcher sees events for the relay's own path.
         */
        if (relay->directory_node == NULL) {
            relay->directory_node = node_new_alias(fs->root);
        }
        *status = (Status){.access = {getuid(), getgid(), S_IRWXU}};
        return node_hold(relay->directory_node);
    }
    Node *target = relay->target;
    if (!g_hash_table_contains(fs->relayed_nodes, target)) {
        request_missing(request);
        return NULL;
    }
    request_visit(request, node_hold(target));
    if (target->lookups == 0 || !target->type->stat(request, target, status)) {
        node_release(fs, target);
        request_missing(request);
        return NULL;
    }
    status->name_until = 0;
    return target;
}

Handle *events_open(Request *request, Node *node, struct fuse_file_info *file) {
    static const HandleType idle = {.size = sizeof(Handle)};
    file->keep_cache = true;
    return handle_new(request, node, &idle);
}
