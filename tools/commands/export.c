#include "store/base/early_sync.h"
#include "store/base/file.h"
#include "tools/client/client.h"
#include "tools/client/view_options.h"
#include "tools/client/whole_file.h"
#include "tools/commands.h"

#include <fcntl.h>
#include <unistd.h>

#define FORMAT_NAMES "csv|tsv|jsonl|plain|sheet|cells|dump"

/* The longer endings come first, since the first that fits a file's name counts. */
static const struct {
    const char *name;
    const char *ending;
    FileFormat format;
} FORMATS[] = {
    {"plain", ".plain.csv", FORMAT_PLAIN}, {"sheet", ".sheet.csv", FORMAT_SHEET},
    {"cells", ".cells.csv", FORMAT_CELLS}, {"dump", ".dump.jsonl", FORMAT_DUMP},
    {"dump", ".dump", FORMAT_DUMP},        {"csv", ".csv", FORMAT_CSV},
    {"tsv", ".tsv", FORMAT_TSV},           {"jsonl", ".jsonl", FORMAT_JSONL},
    {"jsonl", ".ndjson", FORMAT_JSONL},
};

static ViewOptions given;
static char *given_format;

static const GOptionEntry OPTIONS[] = {
    TEXT_OPTION("format", given_format, "Instead of going by FILE's name", FORMAT_NAMES),
    VIEW_OPTION_ENTRIES(given),
    {0},
};

/* Returns false if the file's extension names no format that export writes. */
static bool choose_format(const char *file, FileFormat *format) {
    g_autofree char *base = g_path_get_basename(file);
    g_autofree char *name = g_ascii_strdown(base, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        bool fits = given_format != NULL ? strcmp(given_format, FORMATS[i].name) == 0
                                         : g_str_has_suffix(name, FORMATS[i].ending);
        if (fits) {
            *format = FORMATS[i].format;
            return true;
        }
    }
    *format = FORMAT_CSV;
    return strchr(name, '.') == NULL || g_str_has_suffix(name, ".txt");
}

typedef struct {
    int descriptor;
    const char *name;
    /* The file will be synced, so the disk may as well work while the rest is made. */
    bool syncs;
    size_t unsynced_bytes;
    EarlySync early_sync;
} Destination;

static void write_reply(void *context, const ControlReply *reply, Error *error) {
    enum {
        SYNC_STEP = 4 << 20
    };
    Destination *destination = context;
    if (!file_write_all(destination->descriptor, reply->text)) {
        error_set_errno(error, "cannot write %s", destination->name);
    }
    destination->unsynced_bytes += reply->text.size;
    if (destination->syncs && destination->unsynced_bytes >= SYNC_STEP) {
        early_sync_start(&destination->early_sync, destination->descriptor);
        destination->unsynced_bytes = 0;
    }
}

static void export_to_file(Client *client, const char *path, Error *error) {
    WholeFile file;
    if (whole_file_open(&file, path, error)) {
        Destination destination = {file.descriptor, path, .syncs = file.target != NULL};
        client_stream(client, write_reply, &destination, error);
        errno = early_sync_finish(&destination.early_sync);
        if (errno != 0) {
            error_set_errno(error, "cannot write %s", path);
        }
    }
    if (!error_is_set(error)) {
        whole_file_commit(&file, error);
    }
    whole_file_close(&file);
}

static ExitStatus run(char **operands) {
    const char *file = operands[1] != NULL ? operands[1] : "-";
    g_auto(Client) client = {.request.kind = REQUEST_SHOW};
    view_options_apply(&given, &client.request);
    if (!command_check_choice("--format", given_format, FORMAT_NAMES)) {
        return STATUS_BAD_USAGE;
    }
    if (!choose_format(file, &client.request.format)) {
        return command_refuse_usage(
            "the name %s tells no format that export writes; give --format " FORMAT_NAMES, file);
    }
    Error error = {0};
    if (!client_open(&client, operands[0], PATH_EXISTING, O_RDONLY, &error)) {
        return command_conclude(&error);
    }
    if (strcmp(file, "-") == 0) {
        client_stream(&client, write_reply, &(Destination){STDOUT_FILENO, .name = "the output"},
                      &error);
    } else {
        export_to_file(&client, file, &error);
    }
    return command_conclude(&error);
}

const Command EXPORT_COMMAND = {
    .name = "export",
    .operands = "PATH [FILE]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "Write a table or view to a file or to stdout",
    .description =
        "PATH is a table, view, row or cell inside a mount. FILE appears whole or not at\n"
        "all. The default format is CSV.\n\n"
        "  widefs export mnt/default/people people.plain.csv\n"
        "  widefs export mnt/default/people --format jsonl | gzip > people.jsonl.gz\n",
    .options = OPTIONS,
    .run = run,
};
