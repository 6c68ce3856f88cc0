/* .command: the mount's side of protocol.h. A job's work is all done without the lock. */
#include "fs/control/job.h"
#include "fs/fuse/access.h"
#include "fs/fuse/cache.h"
#include "fs/fuse/reply.h"
#include "fs/tree/address.h"
#include "fs/tree/cell_view.h"
#include "fs/tree/files/input_file.h"
#include "fs/tree/settings.h"
#include "fs/tree/types.h"
#include "fs/tree/versions.h"
#include "fs/tree/view.h"

#include <fcntl.h>

typedef enum {
    COMMAND_RECEIVING, /* the request */
    COMMAND_WRITING,   /* the file to import */
    COMMAND_BUSY,      /* a thread is running the job */
    COMMAND_ENDED,
} CommandState;

typedef struct {
    Handle handle;
    CommandState state;
    Job *job;
    Error failure;
} CommandHandle;

static bool refuse_misuse(Request *request) {
    return error_set(request_error(request), EINVAL,
                     "this file serves the widefs commands; use one of them");
}

static bool write_command(Request *request, Handle *handle, const Write *write) {
    CommandHandle *command = (CommandHandle *)handle;
    if (command->state > COMMAND_WRITING) {
        return refuse_misuse(request);
    }
    command->state = COMMAND_BUSY;
    request_unlock(request);
    bool taken = job_write(command->job, &request->caller, write->data);
    request_relock(request);
    command->state = taken ? COMMAND_WRITING : COMMAND_ENDED;
    command->failure = *request_error(request);
    return taken;
}

static void receive(Request *request, CommandHandle *command, const ControlPart *part) {
    GString *encoded = command->job->encoded_request;
    if (command->state != COMMAND_RECEIVING || part->size > sizeof part->data ||
        encoded->len >= CONTROL_MAX_REQUEST_SIZE) {
        refuse_misuse(request);
        return;
    }
    buffer_add(encoded, bytes_of(part->data, part->size));
}

static void invalidate_namespace(Request *request, uint64_t id) {
    for (Node *node = request->fs->root->first_child; node != NULL; node = node->next) {
        if (node->id == id) {
            cache_invalidate_later(request, node);
        }
    }
}

static void run(Request *request, CommandHandle *command) {
    Node *directory = command->handle.node->parent;
    command->state = COMMAND_BUSY;
    request_unlock(request);
    job_run(command->job, &request->caller);
    request_relock(request);
    command->state = COMMAND_ENDED;
    command->failure = *request_error(request);
    request_log_failure(request);
    if (command->job->created_table_in != 0) {
        invalidate_namespace(request, command->job->created_table_in);
    } else if (command->job->dropped_table) {
        node_forget_table(request, node_ancestor(directory, &TABLE_TYPE));
    }
}

/* A failed job is reported in `outcome`, and the ioctl itself succeeds. */
static void tell_outcome(Request *request, const CommandHandle *command, ControlOutcome *outcome) {
    if (command->state == COMMAND_BUSY) {
        refuse_misuse(request);
    } else if (command->state == COMMAND_ENDED) {
        outcome->reply_size = replies_size(&command->job->replies);
        outcome->position = command->job->position;
        /* Only the message is copied, and not the daemon's memory that follows it. */
        outcome->error.code = command->failure.code;
        g_strlcpy(outcome->error.message, command->failure.message, sizeof outcome->error.message);
    }
}

static void cancel(CommandHandle *command) {
    atomic_store(&command->job->is_cancelled, true);
    if (command->state == COMMAND_RECEIVING) {
        command->state = COMMAND_ENDED;
        error_set_quiet(&command->failure, EINTR);
        replies_end(&command->job->replies);
    }
}

static bool control_command(Request *request, Handle *handle, unsigned number, const void *in,
                            void *out) {
    CommandHandle *command = (CommandHandle *)handle;
    Job *job = command->job;
    if (number == CONTROL_SEND) {
        receive(request, command, in);
    } else if (number == CONTROL_RUN || number == CONTROL_EXPLAIN) {
        if (number == CONTROL_RUN && command->state <= COMMAND_WRITING) {
            run(request, command);
        }
        tell_outcome(request, command, out);
    } else if (number == CONTROL_PROGRESS) {
        *(ControlProgress *)out = (ControlProgress){job->progress.done, job->progress.total};
    } else if (number == CONTROL_STREAM && command->state == COMMAND_RECEIVING) {
        job->replies.is_stream = true;
    } else if (number == CONTROL_CANCEL) {
        cancel(command);
    } else if (number == CONTROL_LAST_REFUSAL) {
        ControlRefusal *refusal = out;
        error_log_last(request->fs->errors, request->user, refusal->path, sizeof refusal->path,
                       &refusal->error);
    } else {
        error_set_quiet(request_error(request), ENOTTY);
    }
    return request_ok(request);
}

static Bytes read_replies(Request *request, Handle *handle, uint64_t offset, size_t size) {
    const CommandHandle *command = (CommandHandle *)handle;
    Replies *replies = &command->job->replies;
    if (command->state != COMMAND_ENDED && !replies->is_stream) {
        return BYTES_EMPTY;
    }
    uint8_t *out = handle_buffer(request, size);
    request_unlock(request);
    bool is_ready =
        replies_await(replies, offset, request->caller.cancellation, request_error(request));
    Bytes bytes = BYTES_EMPTY;
    if (is_ready) {
        bytes = replies_read(replies, offset, size, out, request_error(request));
    }
    request_relock(request);
    return bytes;
}

/* Frees a large job without the lock, since freeing its memory and files takes time. */
static void close_command(Request *request, Handle *handle) {
    enum {
        SMALL_REPLIES = 64 << 10
    };
    CommandHandle *command = (CommandHandle *)handle;
    if (command->state == COMMAND_WRITING || replies_size(&command->job->replies) > SMALL_REPLIES) {
        Job *job = g_steal_pointer(&command->job);
        request_unlock(request);
        job_free(job);
        request_relock(request);
    }
}

static void free_command(G_GNUC_UNUSED Filesystem *fs, Handle *handle) {
    g_clear_pointer(&((CommandHandle *)handle)->job, job_free);
    input_file_close(handle);
}

static const HandleType COMMAND_HANDLE = {.size = sizeof(CommandHandle),
                                          .read = read_replies,
                                          .write = write_command,
                                          .control = control_command,
                                          .closed = close_command,
                                          .free = free_command};

/* Fills in the place's row and versions, if the directory is a row or lies beneath one. */
static bool locate_in_row(Request *request, Node *directory, JobPlace *place) {
    const Node *row = node_ancestor(directory, &ROW_TYPE);
    if (row == NULL) {
        row = node_ancestor(directory, &PAST_ROW_TYPE);
    }
    if (row == NULL) {
        return true;
    }
    address_parse_key(&place->row, row->name, &(Error){0});
    place->is_beneath_row = row != directory;
    return versions_locate(request, directory, &place->column, &place->versions);
}

static Handle *open_command(Request *request, Node *node, struct fuse_file_info *file) {
    Node *directory = node->parent;
    JobPlace place = {.user = request->user,
                      .group = request->group,
                      .may_write = (file->flags & O_ACCMODE) != O_RDONLY};
    if (!locate_in_row(request, directory, &place)) {
        return NULL;
    }
    CommandHandle *command = (CommandHandle *)input_file_open(request, node, &COMMAND_HANDLE, file);
    if (command == NULL) {
        return NULL;
    }
    const Node *table = node_ancestor(directory, &TABLE_TYPE);
    if (table != NULL) {
        place.namespace_id = table->parent->id;
        place.target = node_target(request, directory);
        place.view = view_ref(node_view(directory));
        place.cells = view_ref(node_cell_view(directory));
    } else if (directory->parent != NULL) {
        place.namespace_id = directory->id;
        place.target.user = request->fs->allow_other ? request->user : 0;
    }
    if (place.target.user != 0) {
        place.groups = access_groups(request);
    }
    command->job = job_new(&place);
    return &command->handle;
}

const NodeType COMMAND_FILE_TYPE = {INPUT_FILE, .open = open_command};
