/* Finding, making, removing and renaming the names in a directory. */
#include "fs/fuse/access.h"
#include "fs/fuse/cache.h"
#include "fs/fuse/events.h"
#include "fs/fuse/lookup.h"
#include "fs/fuse/operations.h"
#include "fs/fuse/reply.h"
#include "fs/fuse/retry.h"

#include <fcntl.h>
#include <stdio.h>

static void reply_entry(Request *request, Link link, bool is_new) {
    Status status;
    Node *node = events_is_own_request(request) ? events_look_up(request, link, &status)
                                                : lookup_link(request, link, &status);
    if (is_new && node != NULL && node->type->holds_cells) {
        access_set_temporary_owner(request, node, status.access, true);
        access_apply_temporary_owner(request, node, &status);
    }
    if (request_finish(request)) {
        struct fuse_entry_param reply;
        cache_give_entry(request->fs, node, &status, &reply);
        if (fuse_reply_entry(request->fuse, &reply) != 0) {
            node_forget(request->fs, node, 1);
        }
    }
    node_release(request->fs, node);
}

static void on_lookup(fuse_req_t fuse, fuse_ino_t directory, const char *name) {
    g_auto(Request) request;
    Link link = operation_begin_at(&request, fuse, directory, name);
    Retry *retry = retry_find(&request, link.name);
    if (retry != NULL) {
        retry->has_looked_up = true;
    }
    reply_entry(&request, link, false);
}

static void on_forget_multi(fuse_req_t fuse, size_t count, struct fuse_forget_data *forgotten) {
    g_auto(Request) request;
    request_begin(&request, fuse_req_userdata(fuse), fuse, NULL);
    for (size_t i = 0; i < count; i++) {
        Node *node = node_of_number(request.fs, forgotten[i].ino);
        request_visit(&request, node);
        node_forget(request.fs, node, forgotten[i].nlookup);
    }
    fuse_reply_none(fuse);
}

static void on_forget(fuse_req_t fuse, fuse_ino_t number, uint64_t lookups) {
    on_forget_multi(fuse, 1, &(struct fuse_forget_data){number, lookups});
}

/* Refuses to change a virtual name, or any name if the directory lacks the operation (`able`). */
static bool may_change(Request *request, Link link, bool able) {
    const char *refusal = link.directory->type->refusal;
    if (lookup_virtual_entry(request->fs, link) != NULL) {
        error_set(request_error(request), EPERM,
                  "%.*s is a virtual entry, which cannot be removed or replaced; choose "
                  "another name",
                  BYTES_FORMAT(link.name));
        return false;
    }
    if (!able) {
        error_set(request_error(request), EPERM, "%s",
                  refusal != NULL ? refusal : "this directory is read-only; change the real rows");
        return false;
    }
    return !link.directory->unlinked || request_missing(request);
}

static void on_mkdir(fuse_req_t fuse, fuse_ino_t directory, const char *name, mode_t mode) {
    g_auto(Request) request;
    Link link = operation_begin_at(&request, fuse, directory, name);
    const NodeType *type = link.directory->type;
    if (may_change(&request, link, type->make_directory != NULL)) {
        do {
            type->make_directory(&request, link, mode & 07777);
        } while (request_must_repeat(&request));
    }
    if (request_finish(&request)) {
        reply_entry(&request, link, true);
    }
}

static Handle *create_file(Request *request, Link link, mode_t mode, struct fuse_file_info *file) {
    const NodeType *type = link.directory->type;
    if (!may_change(request, link, type->create != NULL)) {
        return NULL;
    }
    Handle *handle = NULL;
    do {
        handle = type->create(request, link, mode & 07777, file);
    } while (request_must_repeat(request));
    return handle;
}

static void on_create(fuse_req_t fuse, fuse_ino_t directory, const char *name, mode_t mode,
                      struct fuse_file_info *file) {
    g_auto(Request) request;
    Link link = operation_begin_at(&request, fuse, directory, name);
    Handle *handle = create_file(&request, link, mode, file);
    retry_end(&request);
    operation_reply_create(&request, handle, file);
}

static void on_mknod(fuse_req_t fuse, fuse_ino_t directory, const char *name, mode_t mode,
                     G_GNUC_UNUSED dev_t device) {
    g_auto(Request) request;
    Link link = operation_begin_at(&request, fuse, directory, name);
    struct fuse_file_info file = {.flags = O_WRONLY | O_CREAT | O_EXCL};
    Handle *handle = NULL;
    if (S_ISREG(mode)) {
        handle = create_file(&request, link, mode, &file);
    }
    if (handle != NULL) {
        handle->type->commit(&request, handle);
        handle_free(request.fs, handle);
    } else {
        error_set(request_error(&request), EPERM,
                  "a store holds no pipes, sockets or devices; make a plain file in a row");
    }
    if (request_finish(&request)) {
        reply_entry(&request, link, true);
    }
}

static void refuse_link(fuse_req_t fuse, fuse_ino_t directory, const char *name) {
    g_auto(Request) request;
    operation_begin_at(&request, fuse, directory, name);
    error_set(request_error(&request), EPERM,
              "a store holds no links; copy the value, or store the key in a cell");
    operation_reply(&request);
}

static void on_symlink(fuse_req_t fuse, G_GNUC_UNUSED const char *target, fuse_ino_t directory,
                       const char *name) {
    refuse_link(fuse, directory, name);
}

static void on_link(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t target, fuse_ino_t directory,
                    const char *name) {
    refuse_link(fuse, directory, name);
}

/* The kernel has checked whether the name is a file or a directory. */
static void on_remove(fuse_req_t fuse, fuse_ino_t directory, const char *name) {
    g_auto(Request) request;
    Link link = operation_begin_at(&request, fuse, directory, name);
    const NodeType *type = link.directory->type;
    bool is_removed = false;
    if (may_change(&request, link, type->remove != NULL)) {
        do {
            is_removed = type->remove(&request, link);
        } while (request_must_repeat(&request));
    }
    if (is_removed) {
        node_unlink(request.fs, node_find(request.fs, link.directory, link.name));
    }
    operation_reply(&request);
}

static bool may_rename(Request *request, Link from, Link to, unsigned flags) {
    if ((flags & ~(unsigned)RENAME_NOREPLACE) != 0) {
        return error_set_quiet(request_error(request), EINVAL);
    }
    if (!may_change(request, from, from.directory->type->rename != NULL) ||
        !may_change(request, to, to.directory->type->rename != NULL)) {
        return false;
    }
    if (from.directory->type != to.directory->type) {
        return error_set(request_error(request), EINVAL,
                         "a namespace, table, row or cell cannot become another of these; move it "
                         "to the same depth");
    }
    return access_check_move(request, from, to);
}

static void on_rename(fuse_req_t fuse, fuse_ino_t directory, const char *name,
                      fuse_ino_t new_directory, const char *new_name, unsigned flags) {
    g_auto(Request) request;
    Link from = operation_prepare_at(&request, fuse, directory, name);
    Filesystem *fs = request.fs;
    Link to = {node_of_number(fs, new_directory), bytes_of_text(new_name)};
    request.new_directory = to.directory;
    request.new_name = to.name;
    request_start(&request);
    if (may_rename(&request, from, to, flags)) {
        do {
            from.directory->type->rename(&request, from, to, (flags & RENAME_NOREPLACE) == 0);
        } while (request_must_repeat(&request));
    }
    if (request_ok(&request)) {
        Node *node = node_find(fs, from.directory, from.name);
        node_unlink(fs, node_find(fs, to.directory, to.name));
        if (node != NULL) {
            node_move(fs, node, to);
        }
    }
    operation_reply(&request);
}

void name_operations_fill(struct fuse_lowlevel_ops *operations) {
    operations->lookup = on_lookup;
    operations->forget = on_forget;
    operations->forget_multi = on_forget_multi;
    operations->mkdir = on_mkdir;
    operations->create = on_create;
    operations->mknod = on_mknod;
    operations->symlink = on_symlink;
    operations->link = on_link;
    operations->unlink = on_remove;
    operations->rmdir = on_remove;
    operations->rename = on_rename;
}
