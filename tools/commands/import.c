#include "fs/format/csv_options.h"
#include "store/base/file.h"
#include "tools/client/client.h"
#include "tools/client/progress_bar.h"
#include "tools/commands.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 512 << 10
};

static struct {
    char *key;
    char *family;
    char *columns;
    char *header_line;
    char *separator;
    char *quote;
    char *escape;
    char *comment;
    char *skip_footer;
    char **renames;
    char **drops;
    gboolean no_header;
    gboolean short_rows;
    gboolean fix_names;
    char *encoding;
    char *format;
    char **nulls;
    char *timestamp;
    char *duplicates;
    char *replace;
    char *skip_bad;
    gboolean force;
    gboolean dry_run;
} given;

static const GOptionEntry OPTIONS[] = {
    TEXT_OPTION("key", given.key, "A column, several as in a,b, a template, or '{auto}'", "KEY"),
    TEXT_OPTION("family", given.family, "The family of columns that name none (d)", "NAME"),
    TEXT_OPTION("columns", given.columns, "The names, for a file without a header", "A,B,..."),
    {"no-header", 0, 0, G_OPTION_ARG_NONE, &given.no_header,
     "Name the columns column1, column2 and so on", NULL},
    TEXT_OPTION("header-line", given.header_line, "The line that the header is on", "N"),
    {"rename", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.renames,
     "Rename a column, by name or position; may be repeated", "OLD=NEW"},
    {"drop", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.drops,
     "Leave a column out, by name or position; may be repeated", "COLUMN"},
    {"fix-names", 0, 0, G_OPTION_ARG_NONE, &given.fix_names,
     "Cut long names, and number repeated and missing ones", NULL},
    TEXT_OPTION("separator", given.separator, "One character, tab, or none", "C"),
    TEXT_OPTION("quote", given.quote, "The character that quotes a field (\"), or none", "C"),
    TEXT_OPTION("escape", given.escape, "The character that makes the next one text", "C"),
    TEXT_OPTION("comment", given.comment, "Skip the lines that start with it", "C"),
    TEXT_OPTION("skip-footer", given.skip_footer, "Skip the last N lines that are not blank", "N"),
    {"short-rows", 0, 0, G_OPTION_ARG_NONE, &given.short_rows,
     "Let a line leave out its last fields", NULL},
    TEXT_OPTION("encoding", given.encoding, "Any that iconv -l lists (UTF-8)", "NAME"),
    TEXT_OPTION("format", given.format, "If the file's name misleads", "csv|tsv|jsonl"),
    {"null", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.nulls,
     "A field that means no cell; may be repeated", "TEXT"},
    TEXT_OPTION("timestamp", given.timestamp, "The column that dates each line's cells", "COLUMN"),
    TEXT_OPTION("duplicates", given.duplicates, "Let the last line with a key win", "last"),
    TEXT_OPTION("replace", given.replace, "Remove the cells, or also the rows, not in the file",
                "rows|table"),
    {"force", 0, 0, G_OPTION_ARG_NONE, &given.force,
     "Let --replace table remove most rows, or those of bad lines", NULL},
    TEXT_OPTION("skip-bad", given.skip_bad, "Put bad lines there, and import the rest", "FILE"),
    {"dry-run", 0, 0, G_OPTION_ARG_NONE, &given.dry_run, "Check and report, but store nothing",
     NULL},
    {0},
};

typedef struct {
    const char *name;
    int file;
    uint64_t size; /* 0 if it is unknown */
    _Atomic uint64_t sent;
} Source;

static bool is_same_file(const char *path, const Source *source) {
    struct stat first;
    struct stat second;
    return stat(path, &first) == 0 && fstat(source->file, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static ExitStatus check_options(void) {
    uint64_t line = 0;
    if (given.header_line != NULL &&
        (!count_parse(bytes_of_text(given.header_line), UINT32_MAX, &line) || line == 0)) {
        return command_refuse_usage("--header-line takes the number of a line, from 1");
    }
    if (given.skip_footer != NULL &&
        !count_parse(bytes_of_text(given.skip_footer), UINT32_MAX, &line)) {
        return command_refuse_usage("--skip-footer takes a number of lines");
    }
    ReadOptions marks = {.separator = given.separator,
                         .quote = given.quote,
                         .escape = given.escape,
                         .comment = given.comment};
    Error error = {0};
    if (!csv_options_parse(&marks, &(CsvDialect){0}, &error)) {
        return command_refuse_usage("%s", error.message);
    }
    if (given.columns != NULL && given.columns[0] == '\0') {
        return command_refuse_usage("--columns takes names, as in id,name");
    }
    if (!command_check_choice("--format", given.format, "csv|tsv|jsonl") ||
        !command_check_choice("--duplicates", given.duplicates, "last") ||
        !command_check_choice("--replace", given.replace, "rows|table")) {
        return STATUS_BAD_USAGE;
    }
    return STATUS_OK;
}

/*
 * Any other name counts as CSV. That is safe, since the reader also detects JSON by its first
 * bytes.
 */
static const char *format_of_name(const char *name) {
    if (g_regex_match_simple("\\.(json|jsonl|ndjson)(\\.(gz|bz2|xz|zst))?$", name,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0)) {
        return "jsonl";
    }
    if (g_regex_match_simple("\\.(tsv|tab)(\\.(gz|bz2|xz|zst))?$", name,
                             G_REGEX_CASELESS | G_REGEX_RAW, 0)) {
        return "tsv";
    }
    return "csv";
}

static FileFormat format_named(const char *name) {
    return strcmp(name, "jsonl") == 0 ? FORMAT_JSONL
           : strcmp(name, "tsv") == 0 ? FORMAT_TSV
                                      : FORMAT_CSV;
}

/* `columns` holds the names of --columns. */
static ImportOptions gather_options(const char *file_name, char **columns) {
    for (char **column = columns; column != NULL && *column != NULL; column++) {
        g_strstrip(*column);
    }
    const char *format = given.format != NULL ? given.format : format_of_name(file_name);
    ImportOptions options = {.read = {.format = format_named(format),
                                      .key = given.key,
                                      .family = given.family,
                                      .timestamp = given.timestamp,
                                      .encoding = given.encoding,
                                      .columns = (const char *const *)columns,
                                      .nulls = (const char *const *)given.nulls,
                                      .renames = (const char *const *)given.renames,
                                      .drops = (const char *const *)given.drops,
                                      .fix_names = given.fix_names,
                                      .no_header = given.no_header,
                                      .short_rows = given.short_rows,
                                      .separator = given.separator,
                                      .quote = given.quote,
                                      .escape = given.escape,
                                      .comment = given.comment},
                             .reads_on = true,
                             .force = given.force,
                             .last_wins = given.duplicates != NULL,
                             .dry_run = given.dry_run};
    if (given.header_line != NULL) {
        count_parse(bytes_of_text(given.header_line), UINT32_MAX, &options.read.header_line);
    }
    if (given.skip_footer != NULL) {
        count_parse(bytes_of_text(given.skip_footer), UINT32_MAX, &options.read.skip_footer);
    }
    if (given.replace != NULL) {
        options.replace = strcmp(given.replace, "table") == 0 ? REPLACE_TABLE : REPLACE_ROWS;
    }
    return options;
}

static void measure_source(void *context, uint64_t *done, uint64_t *total) {
    const Source *source = context;
    *done = source->sent;
    *total = source->size;
}

static void send_source(Client *client, Source *source, Error *error) {
    g_autofree uint8_t *space = g_malloc(CHUNK_SIZE);
    ssize_t size = 0;
    do {
        size = read(source->file, space, CHUNK_SIZE);
        if (size < 0) {
            error_set_errno(error, "cannot read %s", source->name);
            return;
        }
        Bytes chunk = bytes_of(space, (size_t)size);
        client_write(client, chunk, error);
        source->sent += chunk.size;
    } while (size > 0 && !error_is_set(error));
}

static void save_reject(void *file, const ControlReply *reply, Error *error) {
    if (!file_write_all(*(const int *)file, reply->text)) {
        error_set_errno(error, "cannot write %s", given.skip_bad);
    }
}

/*
 * Writes the bad lines to the --skip-bad file. It is only emptied here, so a failed import leaves
 * its old content.
 */
static void save_rejects(Client *client, int file, Error *error) {
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISREG(status.st_mode) && ftruncate(file, 0) != 0) {
        error_set_errno(error, "cannot write %s", given.skip_bad);
    }
    client_reread(client, save_reject, &file, error);
    if (close(file) != 0) {
        error_set_errno(error, "cannot write %s", given.skip_bad);
    }
}

static void import(const char *path, Source *source, Error *error) {
    g_auto(GStrv) columns = given.columns != NULL ? g_strsplit(given.columns, ",", 0) : NULL;
    g_auto(Client) client = {.request = {.kind = REQUEST_IMPORT,
                                         .import = gather_options(source->name, columns),
                                         .skips_bad_lines = given.skip_bad != NULL}};
    if (!client_open(&client, path, PATH_TABLE, O_RDWR, error)) {
        return;
    }
    /* Opened first, so that a bad name fails before anything is stored. */
    int rejects = given.skip_bad != NULL ? open(given.skip_bad, O_WRONLY | O_CREAT, 0666) : -1;
    if (given.skip_bad != NULL && rejects < 0) {
        error_set_errno(error, "cannot write %s", given.skip_bad);
        return;
    }
    ProgressOptions reading = {"reading", NULL, measure_source, source};
    ProgressBar *bar = isatty(source->file) ? NULL : progress_start(reading);
    send_source(&client, source, error);
    progress_end(bar);
    if (error_is_set(error)) {
        client_explain(&client, error);
    } else if (client_call(&client, "storing", NULL, NULL, error) && rejects >= 0) {
        save_rejects(&client, rejects, error);
    }
    client_tell_undo(&client);
}

static ExitStatus run(char **operands) {
    ExitStatus status = check_options();
    if (status != STATUS_OK) {
        return status;
    }
    bool is_stdin = strcmp(operands[1], "-") == 0;
    Source source = {.name = is_stdin ? "stdin" : operands[1],
                     .file = is_stdin ? STDIN_FILENO : open(operands[1], O_RDONLY)};
    Error error = {0};
    struct stat file;
    if (source.file < 0 || fstat(source.file, &file) != 0) {
        error_set_errno(&error, "cannot read %s", source.name);
    } else if (given.skip_bad != NULL && is_same_file(given.skip_bad, &source)) {
        return command_refuse_usage("%s is the file to import; give --skip-bad another",
                                    given.skip_bad);
    } else {
        source.size = S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
        import(operands[0], &source, &error);
    }
    return command_conclude(&error);
}

const Command IMPORT_COMMAND = {
    .name = "import",
    .operands = "TABLE FILE|-",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Load all of a CSV, TSV or JSON file, or none of it",
    .description =
        "The table is created if need be. The first column is the key, and an empty\n"
        "field writes no cell. The file may be compressed with gzip, bzip2, xz or zstd.\n"
        "A .dump.jsonl is restored with its history.\n\n"
        "  widefs import mnt/default/people people.csv\n"
        "  widefs import mnt/default/log log.gz --columns time,text --key '{auto}'\n",
    .options = OPTIONS,
    .run = run,
};
