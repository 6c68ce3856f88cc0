#include "fs/fuse/listing.h"

#include "fs/fuse/cache.h"
#include "fs/fuse/lookup.h"
#include "fs/fuse/operations.h"
#include "fs/fuse/reply.h"
#include "fs/fuse/retry.h"

enum {
    /* "." and ".." */
    DOT_ENTRIES = 2
};

typedef struct {
    Bytes name; /* followed by a NUL */
    Bytes position;
    uint64_t id;
    mode_t format;
} Entry;

/*
 * An open directory. The kernel asks for a page by its offset, which counts entries. An offset
 * within the last page gives a position to go on from; any other is reached by skipping entries.
 */
struct Listing {
    Handle handle;
    uint64_t first_offset;
    GString *position;
    GArray *entries;
    Arena arena;
    /* The last page had room to spare, so nothing follows it. */
    bool is_last_page;

    /* The state of the page that is being filled. */
    fuse_req_t fuse;
    bool with_status;
    size_t room;
    uint64_t to_skip;
    GString *skipped;
};

Bytes listing_position(const Listing *listing) {
    return bytes_of_buffer(listing->position);
}

static size_t encoded_size(const Listing *listing, const char *name) {
    return listing->with_status ? fuse_add_direntry_plus(listing->fuse, NULL, 0, name, NULL, 0)
                                : fuse_add_direntry(listing->fuse, NULL, 0, name, NULL, 0);
}

bool listing_add(Listing *listing, Bytes name, mode_t format, uint64_t id, Bytes position) {
    if (listing->to_skip > 0) {
        listing->to_skip--;
        buffer_set(listing->skipped, position);
        return true;
    }
    uint8_t *text = arena_take(&listing->arena, name.size + 1);
    *bytes_copy(text, name) = '\0';
    size_t size = encoded_size(listing, (const char *)text);
    if (size > listing->room) {
        listing->is_last_page = false;
        return false;
    }
    listing->room -= size;
    Entry entry = {bytes_of(text, name.size), arena_copy(&listing->arena, position), id, format};
    g_array_append_val(listing->entries, entry);
    return true;
}

static void seek(Listing *listing, uint64_t offset) {
    uint64_t taken = offset - listing->first_offset;
    bool is_known = offset >= listing->first_offset && taken <= listing->entries->len;
    if (offset <= DOT_ENTRIES || !is_known) {
        buffer_set(listing->position, BYTES_EMPTY);
    } else if (taken > 0) {
        buffer_set(listing->position, g_array_index(listing->entries, Entry, taken - 1).position);
    }
    listing->to_skip = offset <= DOT_ENTRIES || !is_known ? offset : 0;
    listing->first_offset = offset;
    g_array_set_size(listing->entries, 0);
    arena_reset(&listing->arena);
}

static void fill_page(Request *request, Listing *listing, uint64_t offset) {
    Node *directory = listing->handle.node;
    bool is_at_end =
        listing->is_last_page && offset == listing->first_offset + listing->entries->len;
    seek(listing, offset);
    /* Every listing ends with an empty page. It takes no search once the end is known. */
    if (is_at_end) {
        return;
    }
    listing->is_last_page = true;
    bool skips = listing->to_skip > DOT_ENTRIES;
    if (listing->position->len == 0) {
        const Node *parent = directory->parent != NULL ? directory->parent : directory;
        listing_add(listing, bytes_of_text("."), S_IFDIR, directory->id, BYTES_EMPTY);
        listing_add(listing, bytes_of_text(".."), S_IFDIR, parent->id, BYTES_EMPTY);
    }
    if (directory->type->list != NULL && !directory->unlinked) {
        directory->type->list(request, directory, listing);
    }
    if (skips) {
        buffer_set(listing->position, bytes_of_buffer(listing->skipped));
    }
    if (!request_ok(request)) {
        g_array_set_size(listing->entries, 0);
        listing->is_last_page = false;
        /* The position is short of the offset, so another try must count from the start. */
        listing->first_offset = skips ? 0 : offset;
    }
}

/*
 * Adds the entry's status, which is optional in a listing. Links and generated files get none,
 * since the kernel looks them up at each use anyway.
 */
static void add_status(Request *request, Node *directory, const Entry *entry,
                       struct fuse_entry_param *reply) {
    if (entry->position.size == 0 || !directory->type->lists_statuses) {
        return;
    }
    /* On a cluster each status would cost a round trip, unless they all come from one row. */
    if (!directory->type->holds_cells && store_capabilities(request->fs->store)->reads_are_remote) {
        return;
    }
    Status status;
    Node *node = lookup_link(request, (Link){directory, entry->name}, &status);
    if (node != NULL) {
        cache_give_entry(request->fs, node, &status, reply);
        node_release(request->fs, node);
    }
    error_clear(request_error(request));
}

static void reply_page(Request *request, Listing *listing, size_t size) {
    char *page = (char *)handle_buffer(request, size);
    size_t used = 0;
    for (guint i = 0; i < listing->entries->len; i++) {
        const Entry *entry = &g_array_index(listing->entries, Entry, i);
        const char *name = (const char *)entry->name.data;
        off_t next = (off_t)(listing->first_offset + i + 1);
        struct fuse_entry_param reply = {
            .attr = {.st_ino = inode_of_id(entry->id), .st_mode = entry->format}};
        if (listing->with_status) {
            add_status(request, listing->handle.node, entry, &reply);
            used +=
                fuse_add_direntry_plus(request->fuse, page + used, size - used, name, &reply, next);
        } else {
            used +=
                fuse_add_direntry(request->fuse, page + used, size - used, name, &reply.attr, next);
        }
    }
    fuse_reply_buf(request->fuse, page, used);
}

static void read_page(fuse_req_t fuse, Listing *listing, size_t size, off_t offset,
                      bool with_status) {
    g_auto(Request) request;
    request_begin(&request, fuse_req_userdata(fuse), fuse, listing->handle.node);
    listing->fuse = fuse;
    listing->with_status = with_status;
    listing->room = size;
    fill_page(&request, listing, (uint64_t)offset);
    /* The C library takes ENOENT for the end, which would cut the listing short in silence. */
    retry_if_missing(&request, RETRY_NOT_AN_OPEN);
    if (request_finish(&request)) {
        reply_page(&request, listing, size);
    }
}

static void on_readdir(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t number, size_t size, off_t offset,
                       struct fuse_file_info *file) {
    read_page(fuse, (Listing *)handle_of(file), size, offset, false);
}

static void on_readdirplus(fuse_req_t fuse, G_GNUC_UNUSED fuse_ino_t number, size_t size,
                           off_t offset, struct fuse_file_info *file) {
    read_page(fuse, (Listing *)handle_of(file), size, offset, true);
}

static void free_listing(G_GNUC_UNUSED Filesystem *fs, Handle *handle) {
    Listing *listing = (Listing *)handle;
    buffer_free(listing->position);
    buffer_free(listing->skipped);
    g_array_unref(listing->entries);
    arena_free(&listing->arena);
}

static const HandleType LISTING = {.size = sizeof(Listing), .free = free_listing};

static bool prepare_listing(Request *request, Node *directory) {
    const NodeType *type = directory->type;
    Status status = {0};
    if (directory->unlinked) {
        return true;
    }
    if (!type->stat(request, directory, &status)) {
        return false;
    }
    return type->prepare_listing == NULL || type->prepare_listing(request, directory);
}

static void on_opendir(fuse_req_t fuse, fuse_ino_t number, struct fuse_file_info *file) {
    g_auto(Request) request;
    Node *directory = operation_begin(&request, fuse, number);
    Listing *listing = NULL;
    if (directory->type->note_opendir != NULL) {
        directory->type->note_opendir(&request, directory, file->flags);
    }
    if (prepare_listing(&request, directory)) {
        listing = (Listing *)handle_new(&request, directory, &LISTING);
        listing->position = g_string_new(NULL);
        listing->skipped = g_string_new(NULL);
        listing->entries = g_array_new(FALSE, FALSE, sizeof(Entry));
    }
    retry_if_missing(&request, RETRY_NOT_AN_OPEN);
    operation_reply_open(&request, (Handle *)listing, file);
}

void listing_operations_fill(struct fuse_lowlevel_ops *operations) {
    operations->opendir = on_opendir;
    operations->readdir = on_readdir;
    operations->readdirplus = on_readdirplus;
}
