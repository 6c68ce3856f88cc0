/*
 * A follower holds only its place in the journal and a little text, which it makes when it is read.
 * So one that stops reading holds nothing back.
 *
 * It is read in one of two ways. Most programs read on, and wait in the read, as with a pipe.
 * `tail -f` and `less` first seek to the end. From then on the file acts as a log that grows: a
 * read at its end returns nothing, and its size tells when there is more.
 */
#include "fs/tree/history/follower.h"

#include "fs/format/change_lines.h"
#include "fs/fuse/process.h"
#include "fs/fuse/waiters.h"
#include "fs/tree/history/selection.h"
#include "fs/tree/types.h"

#include <fcntl.h>

enum {
    BATCH_SIZE = 120 << 10,
    /* The kernel cuts no read into pieces smaller than this. */
    SMALLEST_PIECE = 4096,
    WIDEST_MODE = 0644,
};

typedef struct {
    Handle handle;
    ChangeStream stream;
    /* The number of batches fetched, which reveals a fetch by another thread. */
    uint64_t batches;
    /* The file from `text_offset` to its present end. */
    GString *text;
    uint64_t text_offset;
    /* A shell reads a block and seeks back to the end of its line, so the last read is kept. */
    uint64_t last_read_offset;
    uint64_t last_read_end;
    /* How much of the next line was given before its change came; see give_ahead. */
    size_t given_ahead;
    bool acts_as_log;
    /* The status at the time of the open, kept because the follower outlives a dropped table. */
    Status status;
} Follower;

/* The kernel keeps one size for a node, so each lookup gets a node of its own. */
typedef struct {
    Node node;
    Follower *follower; /* or NULL */
} FollowNode;

static uint64_t end_offset(const Follower *follower) {
    return follower->text_offset + follower->text->len;
}

static void read_batch(Caller *caller, uint64_t id, ChangeStream *stream, GString *batch) {
    g_auto(Txn) txn = {0};
    if (!store_read(caller, &txn)) {
        return;
    }
    Table *table = table_get_even_dropped(&txn, id);
    if (table == NULL) {
        error_set(caller->error, ENOENT,
                  "the table has gone, and its journal with it; follow another");
        return;
    }
    change_lines_continue(table, stream, BATCH_SIZE, batch);
}

/* Adds the next changes to the text, if there are any. */
static bool fetch(Request *request, Follower *follower) {
    if (follower->stream.has_ended) {
        return true;
    }
    ChangeStream stream = follower->stream;
    uint64_t batches = follower->batches;
    g_autoptr(GString) batch = g_string_new(NULL);
    request_allow_unlock(request);
    read_batch(&request->caller, follower->handle.awaited_table, &stream, batch);
    if (!request_relock(request)) {
        return false;
    }
    /* Another thread of the process may have fetched the same while the lock was released. */
    if (follower->batches != batches) {
        return true;
    }
    follower->stream = stream;
    if (batch->len > 0) {
        follower->batches++;
        g_string_erase(follower->text, 0,
                       (gssize)(follower->last_read_offset - follower->text_offset));
        follower->text_offset = follower->last_read_offset;
        buffer_add(follower->text, bytes_skip(bytes_of_buffer(batch), follower->given_ahead));
        follower->given_ahead = 0;
    }
    return true;
}

/*
 * A process cannot be stopped, as by Ctrl-Z, until its read is answered. Answering EINTR would end
 * jq, sed and awk, since the kernel does not restart a FUSE read. So the read is given the next
 * byte of the prefix that every line starts with. After that it is given blanks, which JSON allows
 * before the number that follows.
 */
static void give_ahead(Request *request, Follower *follower) {
    Bytes start = bytes_of_text(CHANGE_LINE_START);
    if (follower->stream.has_ended || follower->stream.is_line_open) {
        return;
    }
    if (!fuse_req_interrupted(request->fuse) || !process_is_only_paused(request->thread)) {
        return;
    }
    if (follower->given_ahead == start.size) {
        g_string_append_c(follower->text, ' ');
        return;
    }
    g_string_append_c(follower->text, (char)start.data[follower->given_ahead]);
    follower->given_ahead++;
}

static bool check_offset(Request *request, const Follower *follower, uint64_t offset) {
    if (offset < follower->text_offset || offset > end_offset(follower)) {
        return error_set(request_error(request), ESPIPE,
                         "a follower only reads on; to start elsewhere, open "
                         ".changes/.after/POSITION/.follow.jsonl");
    }
    return true;
}

static Bytes read_changes(Request *request, Handle *handle, uint64_t offset, size_t size) {
    Follower *follower = (Follower *)handle;
    if (offset == end_offset(follower) && !fetch(request, follower)) {
        return BYTES_EMPTY;
    }
    if (!check_offset(request, follower, offset)) {
        return BYTES_EMPTY;
    }
    if (offset == end_offset(follower)) {
        give_ahead(request, follower);
    }
    Bytes rest = bytes_skip(bytes_of_buffer(follower->text), offset - follower->text_offset);
    if (rest.size == 0) {
        if (!follower->stream.has_ended && !follower->acts_as_log) {
            error_set_quiet(request_error(request), EAGAIN);
        }
        return BYTES_EMPTY;
    }
    /*
     * The kernel splits a large read, and asks for more after each full piece. That request could
     * block, so return one byte less to end the read.
     */
    if (rest.size == size && size >= SMALLEST_PIECE) {
        size--;
    }
    Bytes given = bytes_first(rest, size);
    follower->last_read_offset = offset;
    follower->last_read_end = offset + given.size;
    uint8_t *out = handle_buffer(request, given.size);
    bytes_copy(out, given);
    return bytes_of(out, given.size);
}

static bool has_unread_text(const Follower *follower) {
    return follower->last_read_end < end_offset(follower);
}

static bool is_readable(Request *request, Handle *handle) {
    Follower *follower = (Follower *)handle;
    if (!has_unread_text(follower)) {
        fetch(request, follower);
    }
    return has_unread_text(follower) || follower->stream.has_ended;
}

static void free_follower(Filesystem *fs, Handle *handle) {
    Follower *follower = (Follower *)handle;
    FollowNode *file = (FollowNode *)handle->node;
    if (file->follower == follower) {
        file->follower = NULL;
    }
    waiters_unsubscribe(fs, handle);
    buffer_free(follower->text);
}

static const HandleType FOLLOWER = {.size = sizeof(Follower),
                                    .read = read_changes,
                                    .is_readable = is_readable,
                                    .free = free_follower};

/* Fixes where the stream starts, so that a position that is gone is refused at open. */
static void find_start(Table *table, void *context) {
    ChangeStream *stream = context;
    ChangeSelection *selection = &stream->selection;
    if (!selection->has_start && selection->since.size == 0) {
        selection->has_start = true;
        selection->start = (FeedPlace){.after = journal_newest(table)};
    }
    g_autoptr(GString) nothing = g_string_new(NULL);
    change_lines_continue(table, stream, 0, nothing);
}

static Handle *open_follower(Request *request, Node *node, struct fuse_file_info *file) {
    Error *error = request_error(request);
    if ((file->flags & O_ACCMODE) != O_RDONLY || (file->flags & O_TRUNC) != 0) {
        error_set(error, EACCES, "the file is read-only; write to a cell");
        return NULL;
    }
    ChangeStream stream = {0};
    if (!selection_of_directory(node->parent, &stream.selection, error)) {
        return NULL;
    }
    if (stream.selection.newest_first) {
        error_set(error, EINVAL,
                  "changes can be followed only in their order; leave out .reverse, or read "
                  ".rows.jsonl");
        return NULL;
    }
    Status status = {0};
    if (!node->type->stat(request, node, &status) ||
        !journal_read(request, node, find_start, &stream)) {
        return NULL;
    }
    Follower *follower = (Follower *)handle_new(request, node, &FOLLOWER);
    follower->stream = stream;
    follower->text = g_string_new(NULL);
    follower->status = status;
    ((FollowNode *)node)->follower = follower;
    file->direct_io = true;
    waiters_subscribe(request, &follower->handle, node_table_id(node));
    return &follower->handle;
}

static bool stat_follower(Request *request, Node *node, Status *status) {
    const Follower *follower = ((FollowNode *)node)->follower;
    if (follower != NULL) {
        *status = follower->status;
        status->size = end_offset(follower);
        return true;
    }
    bool found = node_stat_as_parent(request, node, status);
    status->access.mode &= WIDEST_MODE;
    status->name_until = 0;
    return found;
}

/*
 * A getattr with a descriptor means a seek to the end here. It fetches nothing, so that tail then
 * reads all the changes so far, and not just the end of one batch.
 */
static bool note_seek_to_end(G_GNUC_UNUSED Request *request, Node *node) {
    Follower *follower = ((FollowNode *)node)->follower;
    if (follower != NULL) {
        follower->acts_as_log = true;
        follower->last_read_end = end_offset(follower);
    }
    return true;
}

/* After a seek to the end, a stat fetches new changes, so that tail sees the file grow. */
static bool stat_after_fetching(Request *request, Node *node, Status *status) {
    Follower *follower = ((FollowNode *)node)->follower;
    if (follower != NULL && follower->acts_as_log && !has_unread_text(follower)) {
        fetch(request, follower);
    }
    return request_ok(request) && stat_follower(request, node, status);
}

static bool is_always_outdated(G_GNUC_UNUSED Request *request, G_GNUC_UNUSED Node *node) {
    return true;
}

const NodeType FOLLOW_FILE_TYPE = {.format = S_IFREG,
                                   .size = sizeof(FollowNode),
                                   .stat = stat_follower,
                                   .stat_for_process = stat_after_fetching,
                                   .prepare = note_seek_to_end,
                                   .is_outdated = is_always_outdated,
                                   .open = open_follower};
