#include "fs/tree/reports.h"

#include "fs/fuse/xattr.h"
#include "fs/tree/generated_file.h"
#include "fs/tree/guest.h"
#include "fs/tree/types.h"

static bool spool_text(Request *request, GeneratedFile *generated, const GString *text) {
    return spool_add(&generated->spool, bytes_of_buffer(text), request_error(request));
}

static void describe_entries(GString *text, const NodeType *type) {
    const char *title = "\nThese open by name and are not listed:\n\n";
    for (size_t i = 0; i < G_N_ELEMENTS(type->entries); i++) {
        for (const VirtualEntry *entry = type->entries[i]; entry != NULL && entry->name != NULL;
             entry++) {
            if (entry->help != NULL) {
                g_string_append_printf(text, "%s  %-18s %s\n%23s%s\n", title, entry->name,
                                       entry->help, "", entry->example);
                title = "";
            }
        }
    }
}

static bool render_help(Request *request, Node *file, GeneratedFile *generated) {
    const Node *directory = file->parent;
    const NodeType *type = directory->type;
    g_autoptr(GString) text = g_string_new(type->help);
    if (type->help == NULL) {
        g_string_printf(text, "%s gives %s.\n\n  %s\n", directory->entry->name,
                        directory->entry->help, directory->entry->example);
    }
    describe_entries(text, type);
    if (type->xattrs != NULL) {
        xattr_add_help(g_string_append(text, "\nExtended attributes:\n\n"), type->xattrs, ".");
    }
    if (type == &ROW_TYPE) {
        xattr_add_help(g_string_append(text, "\nExtended attributes of its cells:\n\n"),
                       CELL_TYPE.xattrs, "info:city");
    }
    g_string_append(text, "\nWhen something is refused, .errors in the mount's root says why.\n");
    return spool_text(request, generated, text);
}

static bool render_errors(Request *request, G_GNUC_UNUSED Node *file, GeneratedFile *generated) {
    g_autoptr(GString) text = g_string_new(NULL);
    error_log_print(request->fs->errors, request->user, text);
    generated->access = (Access){request->user, request->group, S_IRUSR | S_IWUSR};
    return spool_text(request, generated, text);
}

/* No two lookups share a node, so nobody reads what was rendered for another user. */
static bool is_always_outdated(G_GNUC_UNUSED Request *request, G_GNUC_UNUSED Node *node) {
    return true;
}

void reports_add_metric(GString *text, const char *name, const char *help, uint64_t value) {
    g_string_append_printf(
        text, "# HELP widefs_%s %s\n# TYPE widefs_%s %s\nwidefs_%s %" G_GUINT64_FORMAT "\n", name,
        help, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", name, value);
}

static bool render_stats(Request *request, G_GNUC_UNUSED Node *file, GeneratedFile *generated) {
    Filesystem *fs = request->fs;
    EngineStats engine;
    engine_stats(store_engine(fs->store), &engine);
    g_autoptr(GString) text = g_string_new(NULL);
    reports_add_metric(text, "requests_total", "Requests from the kernel.", fs->requests);
    reports_add_metric(text, "refusals_total", "Lines added to .errors.",
                       error_log_count(fs->errors));
    reports_add_metric(text, "nodes", "Names that the kernel knows.", g_hash_table_size(fs->nodes));
    reports_add_metric(text, "open_files", "Open files and directories.", fs->handles.length);
    reports_add_metric(text, "commits_total", "Transactions committed.", engine.commits);
    reports_add_metric(text, "commits_beside_bulk_total", "Those made while a bulk one ran.",
                       engine.commits_beside_bulk);
    reports_add_metric(text, "log_bytes_total", "Bytes written to the log.", engine.log_bytes);
    reports_add_metric(text, "log_syncs_total", "Times the log was synced.", engine.log_syncs);
    reports_add_metric(text, "flushes_total", "Times memory was flushed to disk.", engine.flushes);
    reports_add_metric(text, "unflushed_bytes", "Memory that awaits a flush.", engine.memory_bytes);
    reports_add_metric(text, "used_bytes", "Space that the data takes.", engine.used_bytes);
    reports_add_metric(text, "available_bytes", "Space left for data.", engine.available_bytes);
    static const char *const tallies[TALLY_COUNT][2] = {
        [TALLY_ENTRIES_READ] = {"index_entries_read_total", "Index entries that views have read."},
        [TALLY_ENTRIES_PROBED] = {"index_entries_probed_total", "Those counted to choose a plan."},
        [TALLY_TABLE_LOOKUPS] = {"table_lookups_total", "Rows fetched for an index entry."},
        [TALLY_ROWS_SCANNED] = {"rows_scanned_total", "Rows that views have read in key order."},
    };
    for (Tally tally = 0; tally < TALLY_COUNT; tally++) {
        reports_add_metric(text, tallies[tally][0], tallies[tally][1],
                           database_tally(fs->database, tally));
    }
    if (fs->guest != NULL) {
        fs->guest->add_metrics(fs->guest->context, text);
    }
    return spool_text(request, generated, text);
}

static const NodeType HELP_TYPE = {GENERATED_FILE(generated_stat), .render = render_help};
static const NodeType STATS_TYPE = {GENERATED_FILE(generated_stat), .render = render_stats};

static const NodeType ERRORS_TYPE = {GENERATED_FILE_OPERATIONS, .stat = generated_stat,
                                     .is_outdated = is_always_outdated, .render = render_errors};

const VirtualEntry HELP_ENTRY = {.name = ".help", .type = &HELP_TYPE};

const VirtualEntry ROOT_ENTRIES[] = {
    {".errors", &ERRORS_TYPE, "your latest refusals: time, path, cause, remedy", "tail .errors", 0},
    {".stats", &STATS_TYPE, "counters, as Prometheus text", "grep commits .stats", 0},
    {0},
};
