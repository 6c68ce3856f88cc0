/* Open files and directories. */
#pragma once

#include "fs/fuse/node.h"

typedef struct {
    uint64_t offset;
    Bytes data;
    /* The descriptor has O_APPEND. */
    bool appends;
    /* The kernel writes back a mapped page, so the request's thread means nothing. */
    bool from_page;
    /* How many bytes were accepted. It starts as all of them; lower it for a short write. */
    size_t *taken;
} Write;

/* The operations of one kind of handle. All fields but `size` are optional. */
typedef struct {
    /* The size of the struct whose first member is the Handle. */
    size_t size;
    /* Returns up to `size` bytes, which last as long as the request. See handle_buffer. */
    Bytes (*read)(Request *request, Handle *handle, uint64_t offset, size_t size);
    /* Whether a read would not have to wait. Only for the handles of waiters.h. */
    bool (*is_readable)(Request *request, Handle *handle);
    bool (*write)(Request *request, Handle *handle, const Write *write);
    /* Handles an ioctl. Its number fixes the sizes of `in` and `out`, and `out` starts zeroed. */
    bool (*control)(Request *request, Handle *handle, unsigned number, const void *in, void *out);
    /* Called at each close of any of the handle's descriptors, in any process. */
    bool (*flush)(Request *request, Handle *handle);
    /* Called when the descriptor asks for an fcntl lock (`is_record_lock`) or a flock. */
    void (*asks_for_lock)(Filesystem *fs, Handle *handle, bool is_record_lock, pid_t process);
    /*
     * Called before a file lock is granted, to bring the handle's content up to date. Returns false
     * to delay the grant.
     */
    bool (*before_grant)(Filesystem *fs, Handle *handle);
    /* Before the descriptor gives up an exclusive lock, of either kind. */
    bool (*before_unlock)(Request *request, Handle *handle);
    /* At fsync, before the store is synced. */
    bool (*commit)(Request *request, Handle *handle);
    /*
     * Called after the last close, which the kernel may not report if an unmount follows at once.
     */
    void (*closed)(Request *request, Handle *handle);
    /* Whether `closed` would find nothing to do. Later requests then need not wait for it. */
    bool (*is_settled)(const Handle *handle);
    /*
     * Frees the handle's resources. It is called even if the daemon stops while the file is open.
     */
    void (*free)(Filesystem *fs, Handle *handle);
} HandleType;

struct Handle {
    const HandleType *type;
    Node *node; /* held */
    uid_t user;
    /* The table whose changes this handle's reads wait for, or 0. Set at open; see waiters.h. */
    uint64_t awaited_table;
    /* One of the handle's descriptors was closed after the last write. */
    bool is_flushed;
    /* Its last descriptor is closed, so its locks are about to end. */
    bool is_closed;
    GList link;
};

Handle *handle_new(Request *request, Node *node, const HandleType *type);
void handle_free(Filesystem *fs, Handle *handle);

/* Space for what `read` returns. */
uint8_t *handle_buffer(Request *request, size_t size);

/* How many of `size` bytes from `offset` lie in a file of `length`. */
static inline size_t handle_readable(uint64_t length, uint64_t offset, size_t size) {
    return offset < length ? (size_t)MIN(size, length - offset) : 0;
}

static inline Handle *handle_of(const struct fuse_file_info *file) {
    return file != NULL ? (Handle *)(uintptr_t)file->fh : NULL;
}
