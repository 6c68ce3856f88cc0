/* How the tree's transactions begin and end, and how their failures are reported. */
#include "store/engine/lmdb/tree_private.h"

#include "store/base/heap.h"

enum {
    NEARLY_FULL_BYTES = 1 << 20
};

const char *const DATABASE_NAMES[DATABASE_COUNT] = {
    [SPACE_CATALOG] = "catalog",
    [SPACE_QUEUES] = "queues",
    [SPACE_ROWS] = "rows",
    [SPACE_SIDE] = "side",
    [SPACE_BLOBS] = "blobs",
    [SPACE_INDEXES] = "indexes",
    [CHECKPOINT_SPACE] = "checkpoint",
};

static bool report_damage(const Tree *tree, const char *sign, Error *error) {
    return error_set(error, EIO, "%s is damaged (%s); restore a backup", tree->file.path, sign);
}

bool tree_check(const Tree *tree, int result, Error *error) {
    if (result == MDB_SUCCESS) {
        return true;
    }
    const char *path = tree->file.path;
    /* LMDB reports a short write as EIO. */
    if (result == ENOSPC ||
        (result == EIO && disk_space(&tree->file).available < NEARLY_FULL_BYTES)) {
        return error_set(error, ENOSPC, "the disk that holds %s is full; free some space", path);
    }
    switch (result) {
    case MDB_MAP_FULL:
        return error_set(error, ENOSPC,
                         "%s fills its address space; delete data or raise ulimit -v", path);
    case MDB_READERS_FULL:
        return error_set(error, EMFILE, "%d reads of %s are under way; try again when some end",
                         MAX_READERS, path);
    case EAGAIN:
        /* LMDB tells its readers apart by their process ids. */
        return error_set(error, EUSERS,
                         "%s is being read by a process with the same id in another container; "
                         "start widefs from a shell, so that it gets another id",
                         path);
    case MDB_BAD_TXN:
        return error_set(error, ECANCELED,
                         "%s cannot be read past its damage while it is being written; unmount it",
                         path);
    case TREE_BAD_CHECKSUM:
        return report_damage(tree, "a record fails its checksum", error);
    case GUARD_TRIPPED:
        return report_damage(tree, "a page cannot be read", error);
    case TREE_ABANDONED:
        return report_damage(tree, "a write stopped at a page that cannot be read", error);
    case MDB_CURSOR_FULL:
    case MDB_VERSION_MISMATCH:
    case MDB_NOTFOUND:
    case MDB_PAGE_NOTFOUND:
    case MDB_CORRUPTED:
    case MDB_INVALID:
    case MDB_INCOMPATIBLE:
        return report_damage(tree, mdb_strerror(result), error);
    default:
        return error_set(error, result > 0 ? result : EIO, "cannot use %s: %s", path,
                         mdb_strerror(result));
    }
}

size_t tree_committed_pages(const Tree *tree) {
    MDB_envinfo info;
    mdb_env_info(tree->env, &info);
    return info.me_last_pgno + 1;
}

int tree_database_record(MDB_txn *handle, uint8_t space, MDB_val *record) {
    const char *name = DATABASE_NAMES[space];
    return guard_get(handle, MAIN_DATABASE, &(MDB_val){strlen(name), (void *)name}, record);
}

static TreeTxn *begin(Tree *tree, unsigned flags, Error *error) {
    MDB_txn *handle = NULL;
    if (!tree_check(tree, mdb_txn_begin(tree->env, NULL, flags, &handle), error)) {
        return NULL;
    }
    TreeTxn *txn = g_new0(TreeTxn, 1);
    txn->tree = tree;
    txn->handle = handle;
    txn->version = mdb_txn_id(handle);
    return txn;
}

TreeTxn *tree_begin_read(Tree *tree, Error *error) {
    return begin(tree, MDB_RDONLY, error);
}

TreeTxn *tree_begin_write(Tree *tree, Error *error) {
    if (tree->has_abandoned_writer) {
        tree_check(tree, TREE_ABANDONED, error);
        return NULL;
    }
    /* A power cut could still bring back the replaced file, which would lack this commit. */
    if (tree->unsynced_directory != NULL && !disk_sync(tree->unsynced_directory, error)) {
        return NULL;
    }
    tree->unsynced_directory = NULL;
    /* A visitor that was killed would pin its pages for ever. */
    mdb_reader_check(tree->env, NULL);
    TreeTxn *txn = begin(tree, 0, error);
    if (txn != NULL) {
        txn->writer = g_new0(TreeWriter, 1);
        txn->writer->entry = g_string_new(NULL);
        txn->writer->spare_pages = layout_find_spare_pages(txn->handle);
    }
    return txn;
}

uint64_t tree_version(const TreeTxn *txn) {
    return txn->tree->earlier_versions + txn->version;
}

/* A second reader of the same version keeps the pages from being reused during the restart. */
bool tree_revive(TreeTxn *txn) {
    if (txn->writer != NULL) {
        return false;
    }
    if (txn->pin == NULL) {
        mdb_txn_begin(txn->tree->env, NULL, MDB_RDONLY, &txn->pin);
    }
    if (txn->pin == NULL || mdb_txn_id(txn->pin) != txn->version) {
        return false;
    }
    mdb_txn_reset(txn->handle);
    if (mdb_txn_renew(txn->handle) != MDB_SUCCESS) {
        return false;
    }
    bool is_same = mdb_txn_id(txn->handle) == txn->version;
    if (!is_same) {
        mdb_txn_reset(txn->handle);
    }
    return is_same;
}

bool tree_has_met_damage(const TreeTxn *txn) {
    return txn->pin != NULL;
}

bool tree_is_current(const TreeTxn *txn) {
    MDB_envinfo info;
    mdb_env_info(txn->tree->env, &info);
    return info.me_last_txnid == txn->version;
}

/*
 * While it writes, LMDB links cursors that lie on its stack into the transaction. If a guard cuts
 * the call short, those cursors stay linked, and an abort would free them. So such a writer is
 * never touched again, and keeps its memory and LMDB's write lock until the process ends. Readers
 * go on.
 */
int tree_guard_write(TreeTxn *txn, int (*call)(void *context), void *context) {
    Tree *tree = txn->tree;
    if (!tree->has_abandoned_writer) {
        int result = guard_call(&tree->map, call, context);
        if (result != GUARD_TRIPPED) {
            return result;
        }
        tree->has_abandoned_writer = true;
    }
    return TREE_ABANDONED;
}

static bool is_abandoned(const TreeTxn *txn) {
    return txn->writer != NULL && txn->tree->has_abandoned_writer;
}

void tree_close_handle(const TreeTxn *txn, MDB_cursor **handle) {
    if (!is_abandoned(txn)) {
        mdb_cursor_close(*handle);
    }
    *handle = NULL;
}

void tree_close_kept_cursors(TreeTxn *txn) {
    for (int i = 0; i < DATABASE_COUNT; i++) {
        tree_close_handle(txn, &txn->cursors[i]);
    }
}

/*
 * Truncates the pages that a failed writer left past the committed end of the file. If the writer
 * failed while writing its meta page, those pages may be committed after all. LMDB then refuses to
 * begin a transaction, so nothing is truncated.
 */
static void trim_file(Tree *tree) {
    MDB_txn *handle = NULL;
    if (mdb_txn_begin(tree->env, NULL, 0, &handle) == MDB_SUCCESS) {
        uint64_t committed = (uint64_t)tree_committed_pages(tree) * tree->map.page_bytes;
        if (disk_size(&tree->file) > committed) {
            disk_truncate(&tree->file, committed, &(Error){0});
        }
        mdb_txn_abort(handle);
    }
}

void tree_forget_reads(TreeTxn *txn) {
    read_ahead_note_end(&txn->tree->read_ahead, &txn->pattern);
    memset(txn->sound_blocks, 0, sizeof txn->sound_blocks);
    for (int i = 0; i < DATABASE_COUNT; i++) {
        if (txn->keys[i].used > 0) {
            arena_free(&txn->keys[i]);
        }
    }
}

void tree_free_txn(TreeTxn *txn) {
    read_ahead_note_end(&txn->tree->read_ahead, &txn->pattern);
    tree_close_kept_cursors(txn);
    for (int i = 0; i < DATABASE_COUNT; i++) {
        arena_free(&txn->keys[i]);
        g_free(txn->writable[i]);
    }
    if (txn->writer == NULL) {
        mdb_txn_abort(txn->handle);
        mdb_txn_abort(txn->pin);
    } else {
        early_sync_finish(&txn->writer->early_sync);
        if (!txn->writer->is_committed && !is_abandoned(txn)) {
            layout_free_spill_list(txn->handle);
            mdb_txn_abort(txn->handle);
            trim_file(txn->tree);
        }
        if (!is_abandoned(txn)) {
            layout_free_spare_pages(txn->writer->spare_pages);
        }
        buffer_free(txn->writer->entry);
        g_free(txn->writer);
        heap_note_work();
    }
    g_free(txn);
}
