/* Opening the tree's file, and committing to it with a checkpoint. */
#include "store/engine/lmdb/address_space.h"
#include "store/engine/lmdb/tree_packer.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    LOCK_FILE_BYTES = 128 << 10,
    SMALLEST_MAP = 16 << 20,
};

static const uint8_t CHECKPOINT_KEY[] = {CHECKPOINT_SPACE, 0};

static void on_failed_assertion(G_GNUC_UNUSED MDB_env *env, G_GNUC_UNUSED const char *message) {
    guard_trip();
}

static int open_with_map(Tree *tree, const char *directory, unsigned flags, size_t map_bytes) {
    int result = mdb_env_create(&tree->env);
    if (result != MDB_SUCCESS) {
        return result;
    }
    mdb_env_set_assert(tree->env, on_failed_assertion);
    mdb_env_set_maxdbs(tree->env, DATABASE_COUNT);
    mdb_env_set_maxreaders(tree->env, MAX_READERS);
    mdb_env_set_mapsize(tree->env, map_bytes);
    result = mdb_env_open(tree->env, directory, flags, S_IRUSR | S_IWUSR);
    if (result != MDB_SUCCESS) {
        g_clear_pointer(&tree->env, mdb_env_close);
    }
    return result;
}

/* The map cannot grow under readers, so it starts as large as the system allows. */
static bool open_environment(Tree *tree, const File *directory, TreeAccess access, Error *error) {
    unsigned flags =
        MDB_NOTLS | (access < TREE_WRITE ? MDB_RDONLY : 0) | (access == TREE_READ ? MDB_NOLOCK : 0);
    size_t map_bytes = MAX(address_space_for_map(access >= TREE_WRITE), SMALLEST_MAP);
    int result = ENOMEM;
    while ((result == ENOMEM || result == EINVAL) && map_bytes >= SMALLEST_MAP) {
        result = open_with_map(tree, directory->path, flags, map_bytes);
        map_bytes /= 2;
    }
    if (!tree_check(tree, result, error)) {
        return false;
    }
    int descriptor = -1;
    mdb_env_get_fd(tree->env, &descriptor);
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    MDB_stat status;
    mdb_env_stat(tree->env, &status);
    tree->size.page_bytes = tree->map.page_bytes = status.ms_psize;
    return true;
}

static bool open_files(Tree *tree, const File *directory, TreeAccess access, Error *error) {
    static const int FLAGS[] = {[TREE_READ] = O_RDONLY,
                                [TREE_VISIT] = O_RDONLY,
                                [TREE_WRITE] = O_RDWR,
                                [TREE_CREATE] = O_RDWR | O_CREAT | O_TRUNC};
    if (!disk_open(&tree->file, directory, TREE_FILE_NAME, FLAGS[access], error)) {
        return false;
    }
    /* LMDB would take an empty file for a new one. */
    if (access != TREE_CREATE && disk_size(&tree->file) == 0) {
        return tree_check(tree, MDB_INVALID, error);
    }
    if (access < TREE_WRITE) {
        return true;
    }
    /* LMDB writes this file through a map, where a hole on a full disk would be SIGBUS. */
    g_auto(File) lock = {0};
    if (!disk_open(&lock, directory, TREE_LOCK_NAME, O_RDWR | O_CREAT, error)) {
        return false;
    }
    return disk_allocate(&lock, LOCK_FILE_BYTES, error);
}

static uint64_t count_pages(MDB_txn *handle, MDB_dbi database) {
    MDB_stat status = {0};
    mdb_stat(handle, database, &status);
    return status.ms_branch_pages + status.ms_leaf_pages + status.ms_overflow_pages;
}

static void measure(Tree *tree) {
    MDB_txn *handle = NULL;
    if (mdb_txn_begin(tree->env, NULL, MDB_RDONLY, &handle) != MDB_SUCCESS) {
        return;
    }
    uint64_t pages =
        META_PAGES + count_pages(handle, FREE_LIST_DATABASE) + count_pages(handle, MAIN_DATABASE);
    for (int i = 0; i < DATABASE_COUNT; i++) {
        pages += count_pages(handle, tree->databases[i]);
    }
    mdb_txn_abort(handle);
    tree->size.used_bytes = pages * tree->size.page_bytes;
    tree->size.free_bytes =
        (MAX(tree_committed_pages(tree), pages) - pages) * tree->size.page_bytes;
}

static bool open_databases(Tree *tree, bool create, Error *error) {
    MDB_txn *handle = NULL;
    int result = mdb_txn_begin(tree->env, NULL, create ? 0 : MDB_RDONLY, &handle);
    for (int i = 0; i < DATABASE_COUNT && result == MDB_SUCCESS; i++) {
        result =
            mdb_dbi_open(handle, DATABASE_NAMES[i], create ? MDB_CREATE : 0, &tree->databases[i]);
        unsigned flags = 0;
        mdb_dbi_flags(handle, tree->databases[i], &flags);
        if (result == MDB_SUCCESS && flags != 0) {
            result = MDB_INCOMPATIBLE;
        }
    }
    if (result == MDB_SUCCESS) {
        result = mdb_txn_commit(handle);
    } else {
        mdb_txn_abort(handle);
    }
    return tree_check(tree, result, error);
}

bool tree_load_checkpoint(TreeTxn *txn, Checkpoint *checkpoint, Error *error) {
    Bytes value = BYTES_EMPTY;
    tree_get(txn, bytes_of(CHECKPOINT_KEY, sizeof CHECKPOINT_KEY), &value, error);
    Decoder decoder = decoder_of(value);
    checkpoint->commit = decode_ordered(&decoder);
    checkpoint->generation = decode_ordered(&decoder);
    checkpoint->next_id = decode_ordered(&decoder);
    checkpoint->secret = decode_ordered(&decoder);
    return !decoder.overrun || tree_check(txn->tree, MDB_CORRUPTED, error);
}

static void store_checkpoint(TreeTxn *txn, const Checkpoint *checkpoint, Error *error) {
    uint8_t encoded[4 * sizeof(uint64_t)];
    uint8_t *out = encode_ordered(encoded, checkpoint->commit);
    out = encode_ordered(out, checkpoint->generation);
    out = encode_ordered(out, checkpoint->next_id);
    encode_ordered(out, checkpoint->secret);
    Bytes value = bytes_of(encoded, sizeof encoded);
    tree_write(txn, bytes_of(CHECKPOINT_KEY, sizeof CHECKPOINT_KEY), &value, error);
}

static void create_or_load_checkpoint(Tree *tree, bool create, Checkpoint *checkpoint,
                                      Error *error) {
    TreeTxn *txn = create ? tree_begin_write(tree, error) : tree_begin_read(tree, error);
    if (txn != NULL && create) {
        tree_commit(txn, checkpoint, error);
    } else if (txn != NULL) {
        tree_load_checkpoint(txn, checkpoint, error);
    }
    tree_end(txn);
}

typedef struct {
    Tree *tree;
    const File *directory;
    TreeAccess access;
    Error *error;
} Opening;

static void find_map(Tree *tree, Error *error) {
    MDB_txn *handle = NULL;
    MDB_val record;
    int result = mdb_txn_begin(tree->env, NULL, MDB_RDONLY, &handle);
    if (result == MDB_SUCCESS) {
        result = tree_database_record(handle, CHECKPOINT_SPACE, &record);
    }
    if (result == MDB_SUCCESS && !layout_find_map(tree->env, record, &tree->map)) {
        result = MDB_CORRUPTED;
    }
    mdb_txn_abort(handle);
    tree_check(tree, result, error);
}

/*
 * Runs under a guard, and reports failures in the Opening's error. A visitor does not check the
 * file's length, which the owner may change.
 */
static int open_structure(void *context) {
    const Opening *opening = context;
    Tree *tree = opening->tree;
    Error *error = opening->error;
    if (!open_environment(tree, opening->directory, opening->access, error)) {
        return MDB_SUCCESS;
    }
    if (opening->access != TREE_VISIT && !tree_check_length(tree, error)) {
        return MDB_SUCCESS;
    }
    if (open_databases(tree, opening->access == TREE_CREATE, error)) {
        measure(tree);
        find_map(tree, error);
    }
    return MDB_SUCCESS;
}

Tree *tree_open(const File *directory, TreeAccess access, Checkpoint *checkpoint, Error *error) {
    Tree *tree = g_new0(Tree, 1);
    guard_install();
    if (open_files(tree, directory, access, error)) {
        Opening opening = {tree, directory, access, error};
        tree_check(tree, guard_call(&tree->map, open_structure, &opening), error);
    }
    if (!error_is_set(error) && access == TREE_WRITE) {
        tree_verify_core(tree, error);
    }
    if (!error_is_set(error)) {
        create_or_load_checkpoint(tree, access == TREE_CREATE, checkpoint, error);
    }
    if (error_is_set(error)) {
        tree_close(tree);
        return NULL;
    }
    return tree;
}

void tree_close(Tree *tree) {
    if (tree != NULL) {
        if (!tree->has_abandoned_writer) {
            mdb_env_close(tree->env);
        }
        disk_close(&tree->file);
        g_free(tree);
    }
}

TreeSize tree_size(const Tree *tree) {
    return tree->size;
}

/* LMDB frees the handle whether or not the commit succeeds. */
static int commit_handle(void *context) {
    TreeTxn *txn = context;
    layout_free_spill_list(txn->handle);
    return mdb_txn_commit(g_steal_pointer(&txn->handle));
}

bool tree_commit(TreeTxn *txn, const Checkpoint *checkpoint, Error *error) {
    Tree *tree = txn->tree;
    if (!error_is_set(error)) {
        store_checkpoint(txn, checkpoint, error);
    }
    for (uint8_t space = 0; space < SPACE_COUNT && !error_is_set(error); space++) {
        tree_check(tree, packer_write_back(txn->writer->packers[space]), error);
    }
    tree_close_kept_cursors(txn);
    tree_check(tree, early_sync_finish(&txn->writer->early_sync), error);
    if (error_is_set(error)) {
        return false;
    }
    int result = disk_ask_hook(DISK_COMMIT, tree->file.path);
    if (result == MDB_SUCCESS) {
        result = tree_guard_write(txn, commit_handle, txn);
    }
    if (!tree_check(tree, result, error)) {
        return false;
    }
    txn->writer->is_committed = true;
    measure(tree);
    return true;
}

void tree_end(TreeTxn *txn) {
    if (txn == NULL) {
        return;
    }
    for (int space = 0; txn->writer != NULL && space < SPACE_COUNT; space++) {
        packer_free(txn->writer->packers[space]);
    }
    tree_free_txn(txn);
}

uint64_t tree_recycle_pages(Tree *tree) {
    Error error = {0};
    TreeTxn *txn = tree_begin_write(tree, &error);
    if (txn == NULL) {
        return 0;
    }
    uint64_t version = tree_version(txn);
    Checkpoint checkpoint;
    if (tree_load_checkpoint(txn, &checkpoint, &error)) {
        tree_commit(txn, &checkpoint, &error);
    }
    tree_end(txn);
    return error_is_set(&error) ? 0 : version;
}
