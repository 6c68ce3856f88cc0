/* Creating, unlinking and renaming the files in a row. */
#include "fs/tree/cell/aliases.h"
#include "fs/tree/cell/cell.h"
#include "fs/tree/cell/draft.h"
#include "fs/tree/cell/follow.h"
#include "fs/tree/cell/replace.h"
#include "fs/tree/types.h"
#include "store/family.h"

#include <fcntl.h>

/* `is_temporary` lets a name without a colon pass, as mkstemp's must. */
static bool check_new_name(Request *request, Link link, bool is_temporary) {
    Column column;
    if (!address_parse_column(&column, link.name, request_error(request))) {
        return false;
    }
    if (column_is_loose(column_bytes(&column))) {
        return is_temporary || column_name_looks_loose(link.name) ||
               error_set(request_error(request), EINVAL,
                         "the name has no colon; name a cell as family:qualifier");
    }
    g_auto(Txn) txn = {0};
    Address address;
    address_set(&address, link.directory, BYTES_EMPTY);
    /* A cached snapshot is recent enough, since the kernel has just looked the name up. */
    const Table *table =
        store_read(&request->caller, &txn) ? address_recent_table(&txn, &address) : NULL;
    return table != NULL ? table_check_column(table, column_bytes(&column))
                         : request_missing(request);
}

/* The primary node at the link, held, if its cell is in use and has not gone. */
static CellNode *find_in_use(Request *request, Link link) {
    CellNode *cell = (CellNode *)node_find(request->fs, link.directory, link.name);
    if (cell == NULL || cell->open == NULL || !cell_begin_use(request, cell, false)) {
        return NULL;
    }
    if (cell->open->presence == CELL_GONE) {
        /* The open cell is gone, but a new cell may have its name, so unlink this node. */
        node_unlink(request->fs, &cell->node);
        return NULL;
    }
    return (CellNode *)node_hold(&cell->node);
}

static void leave_file(Request *request, CellNode *cell) {
    if (cell != NULL) {
        cell_end_use(request->fs, cell);
        node_release(request->fs, &cell->node);
    }
}

/* Returns a held node, which is pending unless the store has the cell after all. */
static CellNode *begin_new_file(Request *request, Link link, int flags) {
    CellNode *cell = (CellNode *)node_new(request, link, &CELL_TYPE, NULL);
    Engine *engine = store_engine(request->fs->store);
    cell->node.id = engine_take_id(engine, BYTES_EMPTY, request_error(request));
    cell_begin_use(request, cell, true);
    cell->open->is_new = cell->open->presence == CELL_PENDING;
    if (!cell->open->is_new) {
        return cell;
    }
    Address address;
    cell_address(cell, &address);
    if ((flags & O_EXCL) != 0 && store_capabilities(request->fs->store)->has_other_writers) {
        creation_lock_take(&cell->open->creation_lock, &request->caller, address.table,
                           key_bytes(&address.row), column_bytes(&address.column));
    }
    if (request_ok(request)) {
        cell->open->predecessor =
            replace_take_predecessor(request, request->fs->vacancies, &address);
    }
    return cell;
}

static CellHandle *open_created(Request *request, CellNode *cell, struct fuse_file_info *file,
                                bool creates) {
    bool only_reads = flags_only_read(file->flags);
    if (cell_state(cell)->presence == CELL_GONE) {
        request_missing(request);
    } else if (!creates && (file->flags & O_EXCL) != 0) {
        error_set_quiet(request_error(request), EEXIST);
    } else if (only_reads) {
        /*
         * A read-only create, as by `flock cell`, will write nothing, so store the empty cell now.
         */
        draft_store_empty(request, cell);
    }
    if (!request_ok(request)) {
        return NULL;
    }
    CellHandle *handle = cell_add_handle(request, cell, &CELL_HANDLE,
                                         only_reads ? ROLE_READER : ROLE_WRITER, file->flags);
    cell_finish_open(request, handle, file, creates);
    return handle;
}

/*
 * The kernel found the name free, but another process may be creating the cell or have stored it.
 */
Handle *cell_create(Request *request, Link link, mode_t mode, struct fuse_file_info *file) {
    bool is_temporary = (file->flags & O_EXCL) != 0 && mode == (S_IRUSR | S_IWUSR);
    if (!request_admit(request, GROWTH_SMALL) || !check_new_name(request, link, is_temporary)) {
        return NULL;
    }
    CellNode *cell = NULL;
    bool creates = false;
    CellNode *in_use = find_in_use(request, link);
    if (in_use != NULL) {
        cell = cell_choose_node_to_create(in_use, file->flags);
        node_release(request->fs, &in_use->node);
    } else if (request_ok(request)) {
        cell = begin_new_file(request, link, file->flags);
        creates = cell->open->is_new;
    }
    CellHandle *handle = cell != NULL ? open_created(request, cell, file, creates) : NULL;
    leave_file(request, cell);
    return (Handle *)handle;
}

/* Returns the link's file, held and in use. NULL, with no error, if there is no such file. */
static CellNode *use_file(Request *request, Link link) {
    CellNode *cell = find_in_use(request, link);
    if (cell != NULL || !request_ok(request)) {
        return cell;
    }
    Node *node = node_find(request->fs, link.directory, link.name);
    cell = (CellNode *)(node != NULL ? node_hold(node) : node_new(request, link, &CELL_TYPE, NULL));
    if (cell != NULL && cell_begin_use(request, cell, false) && cell->open->presence != CELL_GONE) {
        return cell;
    }
    leave_file(request, cell);
    if (request_error(request)->code == ENOENT) {
        error_clear(request_error(request));
    }
    return NULL;
}

static bool leave_removed_file(Request *request, CellNode *cell) {
    if (cell != NULL && request_ok(request)) {
        cell_note_removal(request->fs, cell);
    }
    leave_file(request, cell);
    return request_ok(request);
}

bool cell_unlink(Request *request, Link link) {
    CellNode *cell = request_admit(request, GROWTH_NONE) ? use_file(request, link) : NULL;
    if (cell == NULL) {
        return request_missing(request);
    }
    if (cell->open->presence == CELL_STORED) {
        Address address;
        cell_address(cell, &address);
        replace_remove(request, request->fs->vacancies, &address);
    }
    return leave_removed_file(request, cell);
}

static void move_file(Request *request, CellNode *cell, Link to, bool may_replace) {
    FileRename wanted = {.may_replace = may_replace};
    cell_address(cell, &wanted.from);
    address_set(&wanted.to, to.directory, to.name);
    if (!replace_rename(request, request->fs->vacancies, &wanted)) {
        return;
    }
    /* Track the version's new timestamp, so that an open writer's next commit still replaces it. */
    FOR_EACH_HANDLE(handle, cell->open) {
        if (handle->version == cell->open->facts.timestamp) {
            handle->version = wanted.timestamp;
        }
    }
}

/* `echo x > tmp; mv tmp cell` must move all that the caller has written. */
static bool commit_source(Request *request, Link from) {
    Node *node = node_find(request->fs, from.directory, from.name);
    if (node != NULL) {
        node_hold(node);
        draft_commit_own(request, (CellNode *)node);
        node_release(request->fs, node);
    }
    return request_ok(request);
}

bool cell_rename(Request *request, Link from, Link to, bool may_replace) {
    if (!commit_source(request, from) || !request_admit(request, GROWTH_SMALL)) {
        return false;
    }
    CellNode *replaced = use_file(request, to);
    CellNode *cell = NULL;
    if (request_ok(request) && check_new_name(request, to, replaced != NULL)) {
        cell = use_file(request, from);
    }
    if (cell == NULL) {
        request_missing(request);
    } else {
        move_file(request, cell, to, may_replace);
    }
    leave_file(request, cell);
    return leave_removed_file(request, replaced);
}
