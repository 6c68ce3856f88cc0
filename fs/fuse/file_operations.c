/* Opening, reading, writing and closing. */
#include "fs/fuse/access.h"
#include "fs/fuse/cache.h"
#include "fs/fuse/events.h"
#include "fs/fuse/locks.h"
#include "fs/fuse/operations.h"
#include "fs/fuse/reply.h"
#include "fs/fuse/retry.h"
#include "fs/fuse/waiters.h"

#include <fcntl.h>
#include <poll.h>

static void describe_handle(Handle *handle, struct fuse_file_info *file) {
    file->fh = (uintptr_t)handle;
#if FUSE_MINOR_VERSION >= 11
    /* A close then need not wait for the daemon. */
    file->noflush = (file->flags & O_ACCMODE) == O_RDONLY || handle->type->flush == NULL;
#endif
}

void operation_reply_open(Request *request, Handle *handle, struct fuse_file_info *file) {
    bool is_sent = false;
    if (request_finish(request)) {
        describe_handle(handle, file);
        is_sent = fuse_reply_open(request->fuse, file) == 0;
    }
    if (!is_sent && handle != NULL) {
        handle_free(request->fs, handle);
    }
}

static bool send_created(Request *request, Handle *handle, struct fuse_file_info *file) {
    Node *node = handle->node;
    Status status = {0};
    if (node->type->stat(request, node, &status)) {
        access_apply_temporary_owner(request, node, &status);
    }
    if (!request_finish(request)) {
        return false;
    }
    struct fuse_entry_param entry;
    describe_handle(handle, file);
    cache_give_entry(request->fs, node, &status, &entry);
    if (fuse_reply_create(request->fuse, &entry, file) != 0) {
        node_forget(request->fs, node, 1);
        return false;
    }
    return true;
}

void operation_reply_create(Request *request, Handle *handle, struct fuse_file_info *file) {
    /* Finishing may release the lock, so it comes before the status is read. */
    bool is_sent = request_finish(request);
    if (is_sent) {
        is_sent = send_created(request, handle, file);
    }
    if (!is_sent && handle != NULL) {
        handle_free(request->fs, handle);
    }
}

static void on_open(fuse_req_t fuse, fuse_ino_t number, struct fuse_file_info *file) {
    g_auto(Request) request;
    Node *node = operation_begin(&request, fuse, number);
    Handle *handle = events_is_own_request(&request) ? events_open(&request, node, file)
                                                     : node->type->open(&request, node, file);
    retry_if_missing(&request, file->flags);
    operation_reply_open(&request, handle, file);
}

static void on_read(fuse_req_t fuse, fuse_ino_t number, size_t size, off_t offset,
                    struct fuse_file_info *file) {
    Handle *handle = handle_of(file);
    if (handle->awaited_table != 0) {
        const Filesystem *fs = fuse_req_userdata(fuse);
        PendingRead read = {fuse, handle, (uint64_t)offset, size, (file->flags & O_NONBLOCK) == 0};
        waiters_read(fs->waiters, &read);
        return;
    }
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Bytes data = handle->type->read != NULL
                     ? handle->type->read(&request, handle, (uint64_t)offset, size)
                     : BYTES_EMPTY;
    /* Read-ahead requests carry no user, so use the one who opened the file. */
    request_set_user(&request, handle->user);
    if (request_finish(&request)) {
        fuse_reply_buf(fuse, (const char *)data.data, data.size);
    }
}

static void on_poll(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t number, struct fuse_file_info *file,
                    struct fuse_pollhandle *poller) {
    Handle *handle = handle_of(file);
    if (handle->awaited_table != 0) {
        waiters_poll(fuse, handle, poller);
        return;
    }
    /* Any other file is always ready, as on a disk. */
    if (poller != NULL) {
        fuse_pollhandle_destroy(poller);
    }
    fuse_reply_poll(fuse, POLLIN | POLLRDNORM | POLLOUT | POLLWRNORM);
}

static void on_write(fuse_req_t fuse, fuse_ino_t number, const char *data, size_t size,
                     off_t offset, struct fuse_file_info *file) {
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Handle *handle = handle_of(file);
    Write write = {.offset = (uint64_t)offset,
                   .data = bytes_of(data, size),
                   .appends = (file->flags & O_APPEND) != 0 && !file->writepage,
                   .from_page = file->writepage,
                   .taken = &size};
    if (write.from_page) {
        request_set_user(&request, handle->user);
    }
    handle->is_flushed = false;
    handle->type->write(&request, handle, &write);
    if (request_finish(&request)) {
        fuse_reply_write(fuse, size);
    }
}

static void on_ioctl(fuse_req_t fuse, fuse_ino_t number, unsigned control,
                     G_GNUC_UNUSED void *address, struct fuse_file_info *file,
                     G_GNUC_UNUSED unsigned flags, const void *in, G_GNUC_UNUSED size_t in_size,
                     size_t out_size) {
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Handle *handle = handle_of(file);
    uint8_t *out = memset(handle_buffer(&request, out_size), 0, out_size);
    if (handle != NULL && handle->type->control != NULL) {
        handle->type->control(&request, handle, control, in, out);
    } else {
        error_set_quiet(request_error(&request), ENOTTY);
    }
    if (request_finish(&request)) {
        fuse_reply_ioctl(fuse, 0, out, out_size);
    }
}

/* A store reserves no room for a file. Only the event relay uses this call. */
static void on_fallocate(fuse_req_t fuse, fuse_ino_t number, G_GNUC_UNUSED int mode,
                         G_GNUC_UNUSED off_t offset, G_GNUC_UNUSED off_t size,
                         G_GNUC_UNUSED struct fuse_file_info *file) {
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    fuse_reply_err(fuse, events_is_own_request(&request) ? 0 : EOPNOTSUPP);
}

static void on_flush(fuse_req_t fuse, fuse_ino_t number, struct fuse_file_info *file) {
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Handle *handle = handle_of(file);
    handle->is_flushed = true;
    request.is_closing = true;
    if (handle->type->flush != NULL) {
        handle->type->flush(&request, handle);
    }
    bool is_ok = request_finish(&request);
    /*
     * Release file locks last, so that the next holder sees the new value, even through the cache.
     */
    locks_release_owner(request.fs, handle->node, file->lock_owner);
    if (is_ok) {
        fuse_reply_err(fuse, 0);
    }
}

static void on_fsync(fuse_req_t fuse, fuse_ino_t number, G_GNUC_UNUSED int data_only,
                     struct fuse_file_info *file) {
    g_auto(Request) request;
    operation_begin(&request, fuse, number);
    Handle *handle = handle_of(file);
    if (handle->type->commit == NULL || handle->type->commit(&request, handle)) {
        request_sync(&request);
    }
    operation_reply(&request);
}

void operations_abandon_handle(Filesystem *fs, Handle *handle) {
    locks_release_handle(fs, handle);
    handle_free(fs, handle);
}

void operations_close_handle(Filesystem *fs, Handle *handle) {
    g_auto(Request) request;
    request_prepare(&request, fs, NULL, handle->node);
    request.released = handle;
    request_start(&request);
    request_set_user(&request, handle->user);
    handle->is_closed = true;
    if (handle->type->closed != NULL) {
        handle->type->closed(&request, handle);
    }
    request_finish(&request);
    request.released = NULL;
    operations_abandon_handle(fs, handle);
}

static void on_release(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t number,
                       struct fuse_file_info *file) {
    operations_close_handle(fuse_req_userdata(fuse), handle_of(file));
    fuse_reply_err(fuse, 0);
}

void file_operations_fill(struct fuse_lowlevel_ops *operations) {
    operations->open = on_open;
    operations->read = on_read;
    operations->poll = on_poll;
    operations->write = on_write;
    operations->ioctl = on_ioctl;
    operations->fallocate = on_fallocate;
    operations->flush = on_flush;
    operations->fsync = on_fsync;
    operations->fsyncdir = on_fsync;
    operations->release = on_release;
    operations->releasedir = on_release;
}
