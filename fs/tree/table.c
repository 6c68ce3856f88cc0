/* A table: a directory of rows, which also serves as the view of all its rows. */
#include "fs/fuse/process.h"
#include "fs/tree/address.h"
#include "fs/tree/cell/state.h"
#include "fs/tree/files/files.h"
#include "fs/tree/history/changes.h"
#include "fs/tree/history/snapshots.h"
#include "fs/tree/indexes.h"
#include "fs/tree/link_walk.h"
#include "fs/tree/settings.h"
#include "fs/tree/types.h"
#include "fs/tree/view.h"
#include "store/journal/snapshots.h"
#include "store/move.h"

static void free_table(Filesystem *fs, Node *node) {
    g_clear_pointer(&((TableNode *)node)->link_walks, g_hash_table_unref);
    if (g_hash_table_lookup(fs->tables, &node->id) == node) {
        g_hash_table_remove(fs->tables, &node->id);
    }
}

static bool parse_link(Request *request, Link link, Address *address) {
    address->table = link.directory->id;
    address->column.size = 0;
    return address_parse_key(&address->row, link.name, request_error(request));
}

static Table *find_table(Txn *txn, const Address *address) {
    Table *table = address_table(txn, address);
    if (table == NULL) {
        error_set_quiet(txn->error, ENOENT);
    }
    return table;
}

static void create_row(Txn *txn, void *context) {
    const Address *address = context;
    Table *table = find_table(txn, address);
    g_auto(RowEdit) edit = {0};
    if (table == NULL) {
        return;
    }
    bool exists = row_edit_begin(&edit, table, key_bytes(&address->row));
    if (exists) {
        error_set_quiet(txn->error, EEXIST);
    } else if (row_edit_create(&edit)) {
        row_edit_finish(&edit);
    }
}

static bool make_row(Request *request, Link link, G_GNUC_UNUSED mode_t mode) {
    Address address;
    return parse_link(request, link, &address) && request_admit(request, GROWTH_SMALL) &&
           store_write(&request->caller, GROWTH_SMALL, create_row, &address);
}

static bool check_nothing_pending(Request *request, Link link) {
    const Node *row = node_find(request->fs, link.directory, link.name);
    if (!cell_is_pending_in(request->fs, row)) {
        return true;
    }
    return error_set(request_error(request), ENOTEMPTY,
                     "a cell is being created in the row; wait until its writer has closed it");
}

static bool remove_if_empty(RowEdit *edit, G_GNUC_UNUSED Bytes column,
                            G_GNUC_UNUSED void *context) {
    if (row_has_cells(&edit->row)) {
        return error_set(row_edit_txn(edit)->error, ENOTEMPTY,
                         "the row has cells; remove them first, or use rm -r");
    }
    row_edit_remove(edit);
    return true;
}

static bool remove_row(Request *request, Link link) {
    Address address;
    return parse_link(request, link, &address) && request_admit(request, GROWTH_NONE) &&
           check_nothing_pending(request, link) &&
           address_edit(request, &address, GROWTH_NONE, remove_if_empty, NULL);
}

typedef struct {
    Address from;
    Address to;
    bool may_replace;
} Move;

static void move(Txn *txn, void *context) {
    const Move *wanted = context;
    Place from = {.table = find_table(txn, &wanted->from), .row = key_bytes(&wanted->from.row)};
    Place to = {.table = find_table(txn, &wanted->to), .row = key_bytes(&wanted->to.row)};
    Row replaced;
    if (!txn_ok(txn)) {
        return;
    }
    if (!wanted->may_replace && row_get(to.table, to.row, &replaced)) {
        error_set_quiet(txn->error, EEXIST);
    } else {
        move_row(&from, &to);
    }
}

static void enter_tables(Txn *txn, void *context) {
    const Move *wanted = context;
    txn_enter(txn, wanted->from.table);
    txn_enter(txn, wanted->to.table);
}

static bool rename_row(Request *request, Link from, Link to, bool may_replace) {
    Move wanted = {.may_replace = may_replace};
    if (!parse_link(request, from, &wanted.from) || !parse_link(request, to, &wanted.to) ||
        !request_admit(request, GROWTH_SMALL) || !check_nothing_pending(request, to)) {
        return false;
    }
    /*
     * Moving a wide row may release the lock. That is safe, since the kernel lets nobody create a
     * file in the target meanwhile.
     */
    Node *row = node_find(request->fs, from.directory, from.name);
    if (row == NULL) {
        return store_write(&request->caller, GROWTH_SMALL, move, &wanted);
    }
    /* Any wait for a bulk transaction comes first, since the row's readers wait for the move. */
    if (!store_write(&request->caller, GROWTH_SMALL, enter_tables, &wanted)) {
        return false;
    }
    node_hold(row);
    request_begin_move(request, row);
    store_write(&request->caller, GROWTH_SMALL, move, &wanted);
    request_end_move(request, row);
    node_release(request->fs, row);
    return request_ok(request);
}

/*
 * `rm -r` would remove every row before it learns that a table with snapshots must stay. It lists
 * only what it means to remove, so it is stopped here. Only its name tells it from a reader.
 */
static bool stop_rm_at_snapshots(Request *request, Node *node) {
    g_autofree char *program = process_name(request->thread);
    if (strcmp(program, "rm") != 0) {
        return true;
    }
    g_auto(Txn) txn = {0};
    if (!store_read(&request->caller, &txn)) {
        return false;
    }
    const Table *table = table_get(&txn, node->id);
    return table != NULL ? table_check_no_snapshots(table) : txn_ok(&txn);
}

static const VirtualEntry TABLE_ENTRIES[] = {
    {".families", &FAMILIES_TYPE, "the column families, to declare and configure",
     "mkdir .families/info", 0},
    {".index", &INDEXES_TYPE, "the secondary indexes, to make and browse", "mkdir .index/info:city",
     0},
    {".snapshots", &SNAPSHOTS_TYPE, "the snapshots, to take and browse", "mkdir .snapshots/monday",
     STEP_SNAPSHOT},
    {".position", &POSITION_TYPE, "the position of the newest change", "cat .position", 0},
    {".import.csv", &IMPORT_FILE_TYPE,
     "upserts all of a CSV file or none; its first column is the key",
     "cp /tmp/people.csv .import.csv", FORMAT_CSV},
    {".import.tsv", &IMPORT_FILE_TYPE, "the same with tabs", "cp /tmp/people.tsv .import.tsv",
     FORMAT_TSV},
    {".import.jsonl", &IMPORT_FILE_TYPE, "the same for JSON Lines, or a dump",
     "cp /tmp/dump.jsonl .import.jsonl", FORMAT_JSONL},
    {".mutate", &MUTATE_FILE_TYPE,
     "commits each line: key, if, put, delete, incr, append, ttl, timestamp",
     "echo '{\"key\":\"alice\",\"if\":{\"info:lock\":null},\"put\":{\"info:lock\":\"me\"}}' > .mutate",
     0},
    {0},
};

const NodeType TABLE_TYPE = {
    .format = S_IFDIR,
    .size = sizeof(TableNode),
    .help = "A table. Its directories are rows, listed in the order of their keys (ls -U).\n"
            "In a key, %XX stands for '/', a control byte or a leading '.' or '%'.\n\n"
            "  mkdir alice           make a row\n"
            "  mv alice bob          change its key\n"
            "  rm -r alice           remove it\n\n"
            "The steps below make views, and chain: ls .prefix/u1/.reverse/.limit/10\n",
    .refusal = "files live in rows; make a row with mkdir first",
    .entries = {VIEW_ENTRIES, TABLE_ENTRIES},
    .xattrs = TABLE_XATTRS,
    .governs_access = true,
    .free = free_table,
    .stat = directory_stat,
    .change_status = directory_change_status,
    .child = &ROW_TYPE,
    .prepare_listing = stop_rm_at_snapshots,
    .list = view_list,
    .lists_statuses = true,
    .make_directory = make_row,
    .remove = remove_row,
    .rename = rename_row,
};
