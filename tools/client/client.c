#include "tools/client/client.h"

#include "fs/control/protocol.h"
#include "store/base/file.h"
#include "tools/client/progress_bar.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 1 << 20
};

void client_close(Client *client) {
    if (client->is_open) {
        close(client->file);
    }
    g_free(client->new_table);
    g_free(client->dropped_table);
}

static bool control(const Client *client, unsigned long number, void *argument, Error *error) {
    if (ioctl(client->file, number, argument) == 0) {
        return true;
    }
    if (errno == ENOTTY) {
        return error_set(error, ENOTTY, "%s is served by another version of widefs; mount it again",
                         client->name);
    }
    return error_set_errno(error, "%s", client->name);
}

static bool send_request(Client *client, Error *error) {
    if (client->is_sent) {
        return true;
    }
    client->is_sent = true;
    g_autoptr(GString) encoded = g_string_new(NULL);
    control_request_encode(encoded, &client->request);
    Bytes rest = bytes_of_buffer(encoded);
    while (rest.size > 0) {
        ControlPart part = {.size = (uint32_t)MIN(rest.size, sizeof part.data)};
        bytes_copy(part.data, bytes_first(rest, part.size));
        rest = bytes_skip(rest, part.size);
        if (!control(client, CONTROL_SEND, &part, error)) {
            return false;
        }
    }
    return true;
}

/* Handles the whole replies at the start of `bytes`, and returns how many bytes they took. */
static size_t handle_replies(const Client *client, Bytes bytes, ReplyHandler *handle, void *context,
                             Error *error) {
    Decoder decoder = decoder_of(bytes);
    Arena arena = {0};
    size_t taken = 0;
    while (!error_is_set(error)) {
        Bytes encoded = decode_string(&decoder);
        ControlReply reply;
        if (decoder.overrun || !control_reply_decode(encoded, &arena, &reply, error)) {
            break;
        }
        taken = bytes.size - decoder.left;
        if (reply.kind != REPLY_NOTE && handle != NULL) {
            handle(context, &reply, error);
        } else if (reply.kind == REPLY_NOTE && !client->notes_are_printed) {
            fprintf(stderr, "%.*s", BYTES_FORMAT(reply.text));
        }
        arena_reset(&arena);
    }
    arena_free(&arena);
    return taken;
}

bool client_reread(Client *client, ReplyHandler *handle, void *context, Error *error) {
    g_autoptr(GString) unhandled = g_string_new(NULL);
    uint64_t offset = 0;
    while (offset < client->reply_size && !error_is_set(error)) {
        size_t kept = unhandled->len;
        size_t wanted = (size_t)MIN(CHUNK_SIZE, client->reply_size - offset);
        ssize_t size = pread(client->file, buffer_extend(unhandled, wanted), wanted, (off_t)offset);
        if (size < 0) {
            return error_set_errno(error, "%s", client->name);
        }
        if (size == 0) {
            break;
        }
        offset += (uint64_t)size;
        g_string_truncate(unhandled, kept + (size_t)size);
        size_t taken = handle_replies(client, bytes_of_buffer(unhandled), handle, context, error);
        if (taken > 0) {
            g_string_erase(unhandled, 0, (gssize)taken);
        }
    }
    client->notes_are_printed = true;
    return !error_is_set(error);
}

static bool adopt_failure(const Client *client, const Error *failure, Error *error) {
    if (error_is_set(failure)) {
        error_set(error, failure->code, "%s: %s", client->name,
                  failure->message[0] != '\0' ? failure->message : g_strerror(failure->code));
    }
    return !error_is_set(error);
}

/* After a failure only the notes are left to read. */
static bool finish(Client *client, const ControlOutcome *outcome, ReplyHandler *handle,
                   void *context, Error *error) {
    Error reading = {0};
    client->reply_size = outcome->reply_size;
    client->position = outcome->position;
    client_reread(client, handle, context, &reading);
    adopt_failure(client, &outcome->error, error);
    error_adopt(error, &reading);
    return !error_is_set(error);
}

static void measure_run(void *client, uint64_t *done, uint64_t *total) {
    ControlProgress progress = {0};
    control(client, CONTROL_PROGRESS, &progress, &(Error){0});
    *done = progress.done;
    *total = progress.total;
}

bool client_call(Client *client, const char *label, ReplyHandler *handle, void *context,
                 Error *error) {
    if (!send_request(client, error)) {
        return false;
    }
    ControlOutcome outcome = {0};
    const char *unit = client->request.kind == REQUEST_COMPACT_STORE ? NULL : "rows";
    ProgressBar *bar = progress_start((ProgressOptions){label, unit, measure_run, client});
    bool has_run = control(client, CONTROL_RUN, &outcome, error);
    progress_end(bar);
    return has_run && finish(client, &outcome, handle, context, error);
}

typedef struct {
    const Client *client;
    ControlOutcome outcome;
    Error error;
} Run;

static void *run_beside_reader(void *context) {
    Run *run = context;
    /* Signals are for the reader, which cancels the run if it gives up. */
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    if (!control(run->client, CONTROL_RUN, &run->outcome, &run->error)) {
        control(run->client, CONTROL_CANCEL, NULL, &run->error);
    }
    return NULL;
}

bool client_stream(Client *client, ReplyHandler *handle, void *context, Error *error) {
    if (!send_request(client, error) || !control(client, CONTROL_STREAM, NULL, error)) {
        return false;
    }
    Run run = {.client = client};
    GThread *thread = g_thread_new("run", run_beside_reader, &run);
    client->reply_size = UINT64_MAX;
    if (!client_reread(client, handle, context, error)) {
        control(client, CONTROL_CANCEL, NULL, error);
    }
    g_thread_join(thread);
    error_adopt(error, &run.error);
    return adopt_failure(client, &run.outcome.error, error);
}

char *client_path_for_shell(const Client *client) {
    const char *path = client->name;
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./:,+@";
    g_autofree char *word =
        path[strspn(path, plain)] == '\0' ? g_strdup(path) : g_shell_quote(path);
    GString *shown = g_string_new(path[0] == '-' ? "./" : "");
    name_add_printable(shown, bytes_of_text(word));
    return g_string_free(shown, FALSE);
}

void client_tell_undo(const Client *client) {
    if (client->position == 0 || client->request.dry_run || !isatty(STDERR_FILENO)) {
        return;
    }
    g_autofree char *path = client_path_for_shell(client);
    fflush(stdout);
    fprintf(stderr, "to undo: widefs undo %s %" G_GUINT64_FORMAT "\n", path, client->position);
}

bool client_write(Client *client, Bytes bytes, Error *error) {
    if (!send_request(client, error)) {
        return false;
    }
    if (!file_write_all(client->file, bytes)) {
        return error_set_errno(error, "%s", client->name);
    }
    return true;
}

void client_explain(Client *client, Error *error) {
    ControlOutcome outcome = {0};
    Error reason = {0};
    control(client, CONTROL_EXPLAIN, &outcome, &(Error){0});
    if (!finish(client, &outcome, NULL, NULL, &reason)) {
        *error = reason;
    }
}

void client_print_reply(G_GNUC_UNUSED void *context, const ControlReply *reply, Error *error) {
    if (reply->kind == REPLY_NUMBER) {
        printf("%" G_GINT64_FORMAT "\n", reply->number);
    } else if (reply->text.size > 0) {
        fwrite(reply->text.data, 1, reply->text.size, stdout);
    }
    if (ferror(stdout)) {
        error_set_errno(error, "cannot write the output");
    }
}

bool client_open_in(Client *client, const char *directory, const char *name, int flags) {
    g_autofree char *file = g_build_filename(directory, COMMAND_FILE, NULL);
    client->name = name;
    client->file = open(file, flags | O_CLOEXEC);
    client->is_open = client->file >= 0;
    return client->is_open;
}
