/* Whole stores that are built from a snapshot: in a new place, or in place of their source. */
#include "store/engine/lmdb/local.h"
#include "store/engine/lmdb/tree_copy.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    BYTES_BETWEEN_CHECKS = 1 << 20
};

/* Flushes first, since a replacement keeps only the copy's tree file and not its log. */
static void publish(Local *local, Error *error) {
    local_lock(local);
    bool is_drained = flusher_drain(local, error);
    local_unlock(local);
    if (is_drained) {
        directory_publish(&local->directory, error);
    }
}

bool lmdb_engine_create(const char *directory, EngineTxn *source, EngineFiller *fill,
                        void *context) {
    Error *error = source->error;
    bool existed = g_file_test(directory, G_FILE_TEST_EXISTS);
    g_auto(File) root = {0};
    if (!disk_open_directory(&root, directory, true, error)) {
        return false;
    }
    if (!directory_is_empty(&root)) {
        return error_set(error, ENOTEMPTY, "%s is not empty; name a new directory", directory);
    }
    LmdbOptions options = {.is_copy = true, .purpose = "being filled"};
    Engine *target = lmdb_engine_open(directory, &options, error);
    /* Another process may have made a store here meanwhile, and its files must not be removed. */
    bool is_ours = target != NULL ? local_of(target)->directory.is_new : error->code != EBUSY;
    if (target != NULL) {
        bool is_filled = fill(source, target, context);
        if (is_filled && is_ours) {
            publish(local_of(target), error);
        }
        engine_close(target, error);
    }
    if (error_is_set(error) && is_ours) {
        disk_remove_files(&root);
        if (!existed) {
            rmdir(directory);
        }
    }
    return !error_is_set(error);
}

/* The old log and stamp can stay. They fail their checksums under the secret of the new tree. */
static void adopt_copy(const File *root, Error *error) {
    const char *copy = COMPACTION_NAME "/" TREE_FILE_NAME;
    g_auto(File) old = {0};
    g_auto(File) new = {0};
    disk_open(&old, root, TREE_FILE_NAME, O_RDONLY, error);
    disk_open(&new, root, copy, O_RDONLY, error);
    if (!error_is_set(error) && disk_copy_access(&new, &old, error)) {
        disk_rename(root, copy, TREE_FILE_NAME, error);
    }
}

bool lmdb_engine_replace(EngineTxn *source, EngineFiller *fill, void *context) {
    Error *error = source->error;
    Local *local = local_of(source->engine);
    Directory *home = &local->directory;
    assert(local->read_only && !home->is_visited);
    if (directory_begin_rewrite(home, error)) {
        g_autofree char *copy = g_build_filename(home->root.path, COMPACTION_NAME, NULL);
        disk_remove_directory(&home->root, COMPACTION_NAME);
        if (lmdb_engine_create(copy, source, fill, context)) {
            directory_upgrade(home, error);
        }
        if (!error_is_set(error)) {
            adopt_copy(&home->root, error);
        }
        disk_remove_directory(&home->root, COMPACTION_NAME);
    }
    return !error_is_set(error);
}

bool lmdb_engine_compact(const char *directory, Compaction *compaction, Error *error) {
    Engine *engine = lmdb_engine_open(directory, &(LmdbOptions){.read_only = true}, error);
    if (engine == NULL) {
        return false;
    }
    if (directory_begin_rewrite(&local_of(engine)->directory, error)) {
        local_compact(engine, compaction, error);
    }
    engine_close(engine, error);
    return !error_is_set(error);
}

typedef struct {
    const LocalTxn *source;
    Cancellation *cancellation;
    uint64_t *records;
    uint64_t *bytes;
} Clone;

static void apply_layer(const LocalTxn *source, int layer, TreeCopy *copy, TreeTxn *target) {
    Error *error = source->base.error;
    for (int space = 0; space < SPACE_COUNT; space++) {
        KeyRange range;
        range_set_under(&range, bytes_of(&(uint8_t){(uint8_t)space}, 1), NULL);
        for (const MemNode *node = memtable_seek(source->layers[layer], &range);
             node != NULL && !error_is_set(error); node = memtable_step(node, false)) {
            const MemVersion *version = memtable_version(node, source->visible_commit);
            if (version != NULL) {
                Bytes value = bytes_of(version->data, version->size);
                tree_copy_amend(copy, target, memtable_key(node),
                                version->is_deletion ? NULL : &value, error);
            }
        }
    }
}

static void clone_into(EngineTxn *base, void *context) {
    const Clone *clone = context;
    LocalTxn *target = (LocalTxn *)base;
    /* On a full disk the engine tries again through the log, which would take more room still. */
    if (target->kind != TXN_BULK) {
        error_set(base->error, ENOSPC, "the disk that holds %s is full; free some space",
                  local_of(base->engine)->directory.root.path);
        return;
    }
    target->has_changes = true;
    TreeCopy copy = {0};
    while (!tree_copy_is_finished(&copy) && !error_is_set(base->error)) {
        tree_copy_continue(&copy, clone->source->tree, target->tree, BYTES_BETWEEN_CHECKS,
                           base->error);
        *clone->bytes = copy.bytes;
        cancellation_check(clone->cancellation, base->error);
    }
    apply_layer(clone->source, LAYER_FROZEN, &copy, target->tree);
    apply_layer(clone->source, LAYER_ACTIVE, &copy, target->tree);
    *clone->records = copy.records;
    *clone->bytes = copy.bytes;
}

bool lmdb_engine_clone(EngineTxn *source, Engine *target, Cancellation *cancellation,
                       uint64_t *records, uint64_t *bytes) {
    assert(source->engine->driver == target->driver);
    Clone clone = {.source = (LocalTxn *)source, .cancellation = cancellation};
    clone.records = records;
    clone.bytes = bytes;
    return engine_run(target, ENGINE_BULK, clone_into, &clone, source->error);
}
