/* How each operation begins its request, and ends it with exactly one reply. */
#pragma once

#include "fs/fuse/node.h"

/* Begins a request about a node, and returns the node. */
Node *operation_begin(Request *request, fuse_req_t fuse, fuse_ino_t number);

/* The same for a name in a directory. */
Link operation_begin_at(Request *request, fuse_req_t fuse, fuse_ino_t directory, const char *name);

/* Like operation_begin_at, but leaves request_start to the caller. */
Link operation_prepare_at(Request *request, fuse_req_t fuse, fuse_ino_t directory,
                          const char *name);

/*
 * Brings the kernel's caches in line with what was committed, and syncs if that is due. It releases
 * the lock only after a change. After a failure it logs it, answers the kernel and returns false.
 */
bool request_finish(Request *request);

/* Logs a failure that the kernel will not hear of, and clears it. */
void request_log_failure(Request *request);

/* Finishes a request whose only result is success or failure. */
void operation_reply(Request *request);
