/*
 * What the kernel remembers of names, statuses and pages, and how that is kept true.
 *
 * After a change, a request invalidates only statuses, which takes none of the kernel's locks. That
 * is enough: the kernel drops a file's pages when it sees a new mtime, and looks a name up again
 * when its node answers ESTALE.
 */
#pragma once

#include "fs/fuse/node.h"

enum {
    /* Up to this size a file is sent with its open, which saves the kernel asking for it. */
    CACHE_LARGEST_SENT_AHEAD = 32 << 10
};

/* Fills in a reply with the node's status, and records whether the kernel may cache it. */
void cache_give_status(Filesystem *fs, Node *node, const Status *status,
                       struct fuse_entry_param *reply);

/* The same for a reply that also makes the kernel know the node by its name. */
void cache_give_entry(Filesystem *fs, Node *node, const Status *status,
                      struct fuse_entry_param *reply);

/* Whether the kernel may be trusting a status of the node. */
bool cache_has_status(const Node *node);

/* Invalidates the status at once. The kernel must have the node: it is open, or a request's own. */
void cache_invalidate(Filesystem *fs, Node *node);

/* Has request_finish invalidate the status. `node` may be NULL. */
void cache_invalidate_later(Request *request, Node *node);

/* The same for `top` and all nodes beneath it. Each node's `changed` operation is called too. */
void cache_invalidate_all(Request *request, Node *top);

/* Sends the invalidations that the request has queued. Releases the lock unless they are few. */
void cache_send_invalidations(Request *request);

/* Makes the kernel forget the node's name soon, if it may cache the name beyond `time`. */
void cache_limit_name(Filesystem *fs, Node *node, Millis time);

/*
 * Releases the lock until the kernel has forgotten the names given to cache_limit_name. The kernel
 * must lock each name's directory for that, and a process that waits for this request may hold it.
 * So this gives up after a second.
 */
void cache_await_names(Request *request);

/*
 * cache_store and cache_drop_pages wait for any read of the pages that they touch. So call them
 * with the lock only while opening a file that nobody else has open.
 */

/* Puts data into the kernel's page cache, and extends the kernel's size of the file to fit. */
bool cache_store(Filesystem *fs, const Node *node, uint64_t offset, Bytes data);

/* Drops the page that holds `offset`, and all after it. */
void cache_drop_pages(Filesystem *fs, const Node *node, uint64_t offset);

/* Whether to bypass the page cache. A large file is usually read once, so caching gains nothing. */
bool cache_is_wasted_on(const Filesystem *fs, uint64_t size);
