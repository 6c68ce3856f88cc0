/*
 * One request from the kernel.
 *
 * A request holds the filesystem's lock, which lets it use nodes and handles. Without the lock it
 * may use only the store and what never changes, and anything that it saw in a node may have
 * changed when it has the lock again. The lock is released only by:
 *
 *   request_unlock        until request_relock
 *   request_allow_unlock  until request_relock: by any call of the store that scans or waits
 *   request_admit, request_pause and request_finish, and whatever says that it releases the lock
 *
 * On a cluster "the lock" is the filesystem's mutex and the turn of the request's place (turns.h).
 * Any call of the store may lend out the mutex, while the turn stays. So across such a call, a
 * request may rely on its own place and on the nodes that it holds, but on nothing else that
 * requests share. To change what another place's nodes keep, it calls request_visit first.
 */
#pragma once

#include "fs/fuse/turns.h"

/*
 * A change that a commit has made. A commit may run without the lock, or before its nodes have
 * moved, so request_finish invalidates the kernel's caches from these notes.
 */
typedef struct NotedChange NotedChange;
struct NotedChange {
    Change change;
    NotedChange *next;
};

typedef struct Handle Handle;
typedef struct StaleNode StaleNode;

struct Request {
    Caller caller;
    Filesystem *fs;
    /* NULL for work that no process waits for, which nothing interrupts. */
    fuse_req_t fuse;
    uid_t user;
    gid_t group;
    /* 0 if the caller is in a PID namespace that the daemon cannot see. */
    pid_t thread;
    /* What a refusal is logged under: a node, or a name in it. */
    Node *node;
    Bytes name;

    /* Private to this folder. */
    Cancellation cancellation;
    gint64 next_signal_check;
    bool is_closing;
    bool locked;
    /* The target of a rename, or NULL and empty. */
    Node *new_directory;
    Bytes new_name;
    /* The handle whose last close this is, or NULL. */
    const Handle *released;
    Turn turn;
    RemoteWatcher remote_watcher;
    bool has_lent_mutex;
    unsigned unlocks;
    bool must_sync;
    NotedChange *changes;
    StaleNode *stale;
    Arena arena;
    Error error;
};

/*
 * Takes the lock. Declare the request as g_auto(Request), and begin it at once. If `node` is NULL,
 * the request has no place until it visits one.
 */
void request_begin(Request *request, Filesystem *fs, fuse_req_t fuse, Node *node);

/* The two halves of request_begin. Set the names or the released handle between them. */
void request_prepare(Request *request, Filesystem *fs, fuse_req_t fuse, Node *node);
void request_start(Request *request);

void request_end(Request *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_end)

/* For a request that the kernel makes by itself, on behalf of whoever opened the file. */
void request_set_user(Request *request, uid_t user);

static inline Error *request_error(Request *request) {
    return &request->error;
}

static inline bool request_ok(const Request *request) {
    return !error_is_set(&request->error);
}

/* Says that there is no such name, unless there was another failure. Returns false. */
static inline bool request_missing(Request *request) {
    return error_set_quiet(&request->error, ENOENT);
}

/* Has request_finish make all commits so far durable. */
void request_sync(Request *request);

/*
 * From here to request_relock, the store's scans and waits release the lock, and end with EINTR at
 * a signal that is meant to end the process. Quick work keeps the lock, which is cheaper.
 */
void request_allow_unlock(Request *request);

/*
 * Like request_allow_unlock, but releases the lock at once, for work that blocks outside the store.
 */
void request_unlock(Request *request);

typedef void RequestWork(Request *request, void *context);

/*
 * Does optional work if it is quick. Where a scan or a wait in the store would release the lock,
 * the work fails instead. Returns false after any failure, which is then forgotten.
 */
bool request_try_quickly(Request *request, RequestWork *work, void *context);

/* Takes the lock again. End all transactions first. Returns request_ok. */
bool request_relock(Request *request);

/*
 * Moves the request to the node's place, until it next releases the lock or visits another. NULL is
 * its own place. Returns false if it released the lock to wait. Then a node that is not held may
 * be gone.
 */
bool request_visit(Request *request, Node *node);

/* Releases the lock until the condition is signalled. Returns false at the monotonic deadline. */
bool request_await(Request *request, GCond *condition, gint64 deadline);

/*
 * request_allow_unlock and request_relock, for a rename of the held node. From the commit until the
 * node has moved, its path leads nowhere, so all requests for it or beneath it wait meanwhile.
 */
void request_begin_move(Request *request, Node *node);
void request_end_move(Request *request, Node *node);

/* Releases the lock for a moment, for a caller that polls. Returns false if it was interrupted. */
bool request_pause(Request *request);

/*
 * Waits until a write of `growth` bytes would neither wait nor lack room. It may release the lock,
 * so call it before looking at nodes. If another mount then begins to write alone, the write fails
 * with EAGAIN rather than wait with the lock.
 */
bool request_admit(Request *request, size_t growth);

/*
 * If the request failed with EAGAIN, clears the error and returns true: retry from request_admit.
 */
bool request_must_repeat(Request *request);

/* Refuses, with EPERM, anyone but `owner` and root where other users have access. */
bool request_check_owner(Request *request, uid_t owner);
