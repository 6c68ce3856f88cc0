/* undo and restore. */
#include "tools/client/client.h"
#include "tools/commands.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* Removals that are further apart are not taken for one rm -r. */
    LONGEST_PAUSE_MS = 2000
};

static struct {
    gboolean dry_run;
    gboolean force;
    char *to;
} given;

#define DRY_RUN_OPTION                                                                             \
    { "dry-run", 0, 0, G_OPTION_ARG_NONE, &given.dry_run, "Report, but change nothing", NULL }

static const GOptionEntry UNDO_OPTIONS[] = {
    DRY_RUN_OPTION,
    {"force", 0, 0, G_OPTION_ARG_NONE, &given.force, "Also overwrite cells that have changed since",
     NULL},
    {0},
};

static const GOptionEntry RESTORE_OPTIONS[] = {
    DRY_RUN_OPTION,
    TEXT_OPTION("to", given.to, "Make this new table instead: a name, or a path", "TABLE"),
    {0},
};

static void keep_result(void *result, const ControlReply *reply, G_GNUC_UNUSED Error *error) {
    *(RevertResult *)result = reply->reverted;
}

static bool changes_rows(const RevertResult *result) {
    return result->rows_added + result->rows_changed + result->rows_removed > 0 ||
           result->revived_table;
}

static void print_result(const RevertResult *result) {
    printf(": %s%" G_GUINT64_FORMAT " %s added, %" G_GUINT64_FORMAT " changed, %" G_GUINT64_FORMAT
           " removed",
           result->revived_table ? "the table is back; " : "", result->rows_added,
           result->rows_added == 1 ? "row" : "rows", result->rows_changed, result->rows_removed);
    if (result->alterations > 0) {
        printf("; %" G_GUINT64_FORMAT " %s to settings, families or indexes", result->alterations,
               result->alterations == 1 ? "change" : "changes");
    }
    putchar('\n');
    fflush(stdout);
    if (result->expired_cells > 0) {
        fprintf(stderr,
                "warning: old values that stay away, as their TTL has ended: %" G_GUINT64_FORMAT
                "\n",
                result->expired_cells);
    }
}

/* Reads the log, newest first. Returns the path as a word for a shell, or NULL if it cannot. */
static char *search_log(const char *path, ReplyHandler *search, void *context) {
    g_auto(Client) client = {.request = {.kind = REQUEST_LOG, .most_entries = UINT64_MAX}};
    Error ignored = {0};
    if (!client_open_former(&client, path, O_RDONLY, &ignored)) {
        return NULL;
    }
    client_stream(&client, search, context, &ignored);
    return client_path_for_shell(&client);
}

/* The state of a search back through the log, for a run of removals by one user before an undo. */
typedef struct {
    const RevertResult *undo;
    JournalEntry previous;
    uint64_t earlier_steps;
    /* The transaction before the run, or 0. */
    Position before;
} RemovalSearch;

static bool removes_one_thing(const ControlReply *reply) {
    const JournalEntry *entry = &reply->entry;
    const RowChange *change = &reply->change;
    if (entry->inserted > 0 || entry->updated + entry->deleted != 1) {
        return false;
    }
    return entry->deleted == 1 ? reply->number == 0
                               : reply->number == 1 && !change->cells[0].has_new;
}

/* A ReplyHandler for the log. It stops the reading by setting the error. */
static void search_removals(void *context, const ControlReply *reply, Error *error) {
    RemovalSearch *search = context;
    const JournalEntry *entry = &reply->entry;
    if (entry->position == search->undo->position || entry->position == search->undo->undone) {
        search->previous = *entry;
        return;
    }
    if (entry->position < search->undo->undone && removes_one_thing(reply) &&
        entry->user == search->previous.user &&
        search->previous.time - entry->time <= LONGEST_PAUSE_MS) {
        search->previous = *entry;
        search->earlier_steps++;
        return;
    }
    search->before = entry->position;
    error_set_quiet(error, ECANCELED);
}

/* rm -r removes each cell by itself, so undoing it brings back only an empty row or table. */
static void advise_on_removals(const char *path, const RevertResult *undo) {
    if (undo->cells > 0 || (undo->rows_added == 0 && !undo->revived_table)) {
        return;
    }
    RemovalSearch search = {.undo = undo};
    g_autofree char *word = search_log(path, search_removals, &search);
    if (search.earlier_steps > 0 && search.before != 0) {
        fprintf(stderr,
                "warning: that is only the last of %" G_GUINT64_FORMAT
                " removals, as rm -r makes them; to reverse them all:\n"
                "  widefs restore %s @%" G_GUINT64_FORMAT "\n",
                search.earlier_steps + 1, word, search.before);
    }
}

static bool parse_position(const char *text, Position *position) {
    Bytes digits = bytes_of_text(text + (text[0] == '@'));
    return count_parse(digits, TIMESTAMP_LIMIT - 1, position) && *position > 0;
}

static ExitStatus run_undo(char **operands) {
    g_auto(Client) client = {
        .request = {.kind = REQUEST_UNDO, .dry_run = given.dry_run, .force = given.force}};
    if (operands[1] != NULL && !parse_position(operands[1], &client.request.position)) {
        return command_refuse_usage("'%s' is not a position; take one from widefs log, or go back "
                                    "to a time with widefs restore",
                                    operands[1]);
    }
    Error error = {0};
    RevertResult result = {0};
    if (!client_open_former(&client, operands[0], O_RDWR, &error) ||
        !client_call(&client, "undoing", keep_result, &result, &error)) {
        return command_conclude(&error);
    }
    if (!changes_rows(&result) && result.alterations == 0) {
        command_say(
            "nothing to undo: %" G_GUINT64_FORMAT " %s", result.undone,
            result.expired_cells > 0
                ? "took only values whose TTL has ended since"
                : "has no change there that is still in force; widefs log lists the changes");
        return STATUS_FAILED;
    }
    printf("%s %" G_GUINT64_FORMAT, given.dry_run ? "would undo" : "undid", result.undone);
    print_result(&result);
    advise_on_removals(operands[0], &result);
    client_tell_undo(&client);
    return STATUS_OK;
}

static ExitStatus run_restore(char **operands) {
    if (!command_check_moments(operands + 1)) {
        return STATUS_BAD_USAGE;
    }
    g_auto(Client) client = {.request = {.kind = REQUEST_RESTORE,
                                         .from = bytes_of_text(operands[1]),
                                         .dry_run = given.dry_run}};
    Error error = {0};
    if (!client_open_former(&client, operands[0], given.to != NULL ? O_RDONLY : O_RDWR, &error)) {
        return command_conclude(&error);
    }
    if (given.to != NULL && !client_place_new_table(&client, given.to, &error)) {
        return command_conclude(&error);
    }
    RevertResult result = {0};
    if (!client_call(&client, "restoring", keep_result, &result, &error)) {
        return command_conclude(&error);
    }
    bool did_nothing = !changes_rows(&result) && given.to == NULL;
    if (did_nothing && access(operands[0], F_OK) != 0) {
        command_say("%s was not there at %s either; widefs log tells when it was", operands[0],
                    operands[1]);
        return STATUS_FAILED;
    }
    fputs(given.dry_run ? "would restore" : "restored", stdout);
    print_result(&result);
    if (given.to == NULL) {
        client_tell_undo(&client);
    }
    return STATUS_OK;
}

const Command UNDO_COMMAND = {
    .name = "undo",
    .operands = "PATH [POSITION]",
    .least_operands = 1,
    .most_operands = 2,
    .summary = "Reverse one transaction, the newest by default",
    .description =
        "PATH is a table, view, row or cell, and may have been removed. Only what the\n"
        "transaction did within PATH is reversed. widefs log gives the positions. The undo\n"
        "is a transaction too, so a second one reverses the first.\n\n"
        "  widefs undo mnt/default/hosts/web1/d:state\n",
    .options = UNDO_OPTIONS,
    .run = run_undo,
};

const Command RESTORE_COMMAND = {
    .name = "restore",
    .operands = "PATH WHEN",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Make a table, view, row or cell what it was, in one transaction",
    .description =
        "PATH may have been removed. widefs stat on a namespace lists the dropped tables\n"
        "that can be brought back.\n" WHEN_HELP "\n"
        "  widefs restore mnt/default/hosts/web1 10m-ago\n"
        "  widefs restore mnt/default/hosts monday --to hosts_monday\n",
    .options = RESTORE_OPTIONS,
    .run = run_restore,
};
