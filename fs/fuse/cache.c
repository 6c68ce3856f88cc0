#include "fs/fuse/cache.h"

#include "fs/fuse/loop.h"
#include "fs/fuse/prune.h"

enum {
    /* A timeout is cut by this much, since the kernel counts it in ticks and starts it late. */
    MARGIN_MS = 20,
    BLOCK_SIZE = 512,
    BEST_IO_SIZE = 128 << 10,
    /* The C library reads this much of a directory at a time, even for its first entry. */
    BEST_LISTING_SIZE = 4 << 10,
    LONGEST_ARRIVAL_MICROS = 5 * G_USEC_PER_SEC,
    RETRY_MICROS = 100,
    /* Sending up to this many invalidations is quicker than releasing the lock. */
    MOST_SENT_LOCKED = 16,
    SLICE_SIZE = 512,
    LARGEST_CACHED = 16 << 20,
    LONGEST_FORGETTING_MICROS = 1000 * 1000,
};

static struct timespec timespec_of(Nanos time) {
    const Nanos second = 1000 * NANOS_PER_MILLI;
    Nanos fraction = (time % second + second) % second;
    return (struct timespec){.tv_sec = time / second - (time % second < 0), .tv_nsec = fraction};
}

static Millis trust_left(const Filesystem *fs, Millis until, Millis now) {
    return CLAMP(until - MARGIN_MS - now, 0, fs->longest_trust);
}

static mode_t permissions_of(const Node *node, mode_t mode) {
    if (S_ISLNK(node->type->format)) {
        return 0777;
    }
    return S_ISDIR(node->type->format) ? mode : mode & 0666;
}

/* Returns false if the kernel has no inode for the node. */
static bool invalidate_status(const Filesystem *fs, fuse_ino_t number) {
    return fuse_lowlevel_notify_inval_inode(fs->session, number, -1, 0) != -ENOENT;
}

void cache_give_status(Filesystem *fs, Node *node, const Status *status,
                       struct fuse_entry_param *reply) {
    Status sent = *status;
    if (sent.is_for_caller_only) {
        /* Invalidating before the reply makes the kernel pass the status on without caching it. */
        invalidate_status(fs, node_number(node));
        sent.status_until = 0;
    } else if (node->type->send_status != NULL) {
        node->type->send_status(node, &sent);
    }
    Millis now = time_now() / NANOS_PER_MILLI;
    *reply = (struct fuse_entry_param){
        .ino = node_number(node),
        .attr_timeout = (double)trust_left(fs, sent.status_until, now) / 1000,
        .entry_timeout = (double)trust_left(fs, sent.name_until, now) / 1000,
        .attr = {.st_ino = inode_of_id(node_primary(node)->id),
                 .st_mode = node->type->format | permissions_of(node, sent.access.mode),
                 /* For a directory, 1 tells `find` that its subdirectories are not counted. */
                 .st_nlink = !node_primary(node)->unlinked || node->type->render != NULL,
                 .st_uid = sent.access.owner,
                 .st_gid = sent.access.group,
                 .st_size = (off_t)sent.size,
                 .st_blksize = S_ISDIR(node->type->format) ? BEST_LISTING_SIZE : BEST_IO_SIZE,
                 .st_blocks = (blkcnt_t)((sent.size + BLOCK_SIZE - 1) / BLOCK_SIZE),
                 .st_atim = timespec_of(sent.mtime),
                 .st_mtim = timespec_of(sent.mtime),
                 .st_ctim = timespec_of(sent.ctime)}};
    node->statuses_given += reply->attr_timeout > 0;
}

void cache_give_entry(Filesystem *fs, Node *node, const Status *status,
                      struct fuse_entry_param *reply) {
    cache_give_status(fs, node, status, reply);
    /*
     * The kernel may apply replies in any order, so assume the latest deadline that it was given.
     */
    node->name_trusted_until = MAX(node->name_trusted_until, status->name_until);
    node->lookups++;
    node->lookup_time = g_get_monotonic_time();
    prune_note_lookup(fs, node);
}

bool cache_has_status(const Node *node) {
    return node->statuses_invalidated != node->statuses_given;
}

void cache_invalidate(Filesystem *fs, Node *node) {
    if (!cache_has_status(node)) {
        return;
    }
    bool has_arrived = invalidate_status(fs, node_number(node));
    if (has_arrived) {
        node->statuses_invalidated = node->statuses_given;
    }
}

struct StaleNode {
    Node *node; /* held */
    bool with_descendants;
    StaleNode *next;
};

static void push_stale(Request *request, Node *node, bool with_descendants) {
    if (node != NULL) {
        StaleNode *stale = arena_take(&request->arena, sizeof *stale);
        *stale = (StaleNode){node_hold(node), with_descendants, request->stale};
        request->stale = stale;
    }
}

void cache_invalidate_later(Request *request, Node *node) {
    push_stale(request, node, false);
}

void cache_invalidate_all(Request *request, Node *top) {
    push_stale(request, top, true);
}

typedef struct {
    Node *node; /* held */
    fuse_ino_t number;
    /*
     * The node's count before the lock is released. If it grows, the kernel may have a newer
     * status.
     */
    uint32_t statuses_given;
    bool has_arrived;
} Invalidation;

/* Takes one slice of the stale nodes, and returns how many of them need an invalidation. */
static size_t take_slice(Request *request, Invalidation *slice) {
    size_t count = 0;
    for (size_t taken = 0; taken < SLICE_SIZE && request->stale != NULL; taken++) {
        StaleNode stale = *request->stale;
        request->stale = stale.next;
        Node *node = stale.node;
        /* A request that read before the commit must give its status before that is invalidated. */
        request_visit(request, node);
        if (stale.with_descendants) {
            for (Node *child = node->first_child; child != NULL; child = child->next) {
                push_stale(request, child, true);
            }
            if (node->type->changed != NULL) {
                node->type->changed(request->fs, node);
            }
        }
        if (cache_has_status(node)) {
            slice[count++] = (Invalidation){node, node_number(node), node->statuses_given, false};
        } else {
            node_release(request->fs, node);
        }
    }
    request_visit(request, NULL);
    return count;
}

/* Returns whether any invalidation came too early and must be sent again. */
static bool finish_slice(Request *request, const Invalidation *slice, size_t count) {
    bool is_early = false;
    for (size_t i = 0; i < count; i++) {
        Node *node = slice[i].node;
        /*
         * The kernel may not have processed a recent lookup reply yet, and would then cache its old
         * status after this invalidation.
         */
        if (!slice[i].has_arrived && node->lookups > 0 &&
            g_get_monotonic_time() < node->lookup_time + LONGEST_ARRIVAL_MICROS) {
            push_stale(request, node, false);
            is_early = true;
        } else if (node->statuses_given == slice[i].statuses_given) {
            node->statuses_invalidated = node->statuses_given;
        }
        node_release(request->fs, node);
    }
    return is_early;
}

void cache_send_invalidations(Request *request) {
    Invalidation slice[SLICE_SIZE];
    bool is_early = false;
    while (request->stale != NULL) {
        size_t count = take_slice(request, slice);
        bool is_little = count <= MOST_SENT_LOCKED && request->stale == NULL && !is_early;
        if (!is_little) {
            request_unlock(request);
            g_usleep(is_early ? RETRY_MICROS : 0);
        }
        for (size_t i = 0; i < count; i++) {
            slice[i].has_arrived = invalidate_status(request->fs, slice[i].number);
        }
        request_relock(request);
        is_early = finish_slice(request, slice, count);
    }
}

typedef struct {
    Filesystem *fs;
    fuse_ino_t directory;
    Name name;
} StaleName;

/* This waits for the directory's lock in the kernel, so it runs on the main loop's thread. */
static gboolean forget_name(void *context) {
    const StaleName *stale = context;
    Filesystem *fs = stale->fs;
    fuse_lowlevel_notify_inval_entry(fs->session, stale->directory, stale->name.text,
                                     stale->name.size);
    g_mutex_lock(&fs->lock);
    fs->names_forgotten++;
    g_cond_broadcast(&fs->name_forgotten);
    g_mutex_unlock(&fs->lock);
    return G_SOURCE_REMOVE;
}

void cache_limit_name(Filesystem *fs, Node *node, Millis time) {
    if (node->name_trusted_until <= time) {
        return;
    }
    /*
     * Record `time` rather than 0: the kernel keeps the name until forget_name runs, so a later
     * call with an earlier time must still send its own notice.
     */
    node->name_trusted_until = time;
    StaleName *stale = g_new0(StaleName, 1);
    stale->fs = fs;
    stale->directory = node_number(node->parent);
    stale->name.size = node->name.size;
    bytes_copy(stale->name.text, node->name);
    g_idle_add_full(G_PRIORITY_HIGH, forget_name, stale, g_free);
    fs->names_limited++;
}

void cache_await_names(Request *request) {
    Filesystem *fs = request->fs;
    uint64_t limited = fs->names_limited;
    gint64 deadline = g_get_monotonic_time() + LONGEST_FORGETTING_MICROS;
    bool has_time = true;
    while (has_time && fs->names_forgotten < limited) {
        has_time = request_await(request, &fs->name_forgotten, deadline);
    }
}

void cache_drop_pages(Filesystem *fs, const Node *node, uint64_t offset) {
    fuse_lowlevel_notify_inval_inode(fs->session, node_number(node), (off_t)offset, 0);
}

bool cache_is_wasted_on(const Filesystem *fs, uint64_t size) {
    return size > LARGEST_CACHED && loop_maps_direct_files(fs->loop);
}

bool cache_store(Filesystem *fs, const Node *node, uint64_t offset, Bytes data) {
    struct fuse_bufvec pages = FUSE_BUFVEC_INIT(data.size);
    pages.buf[0].mem = (void *)data.data;
    return fuse_lowlevel_notify_store(fs->session, node_number(node), (off_t)offset, &pages, 0) ==
           0;
}
