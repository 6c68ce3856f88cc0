/* Opening and closing the local engine. */
#include "store/engine/lmdb/layout.h"
#include "store/engine/lmdb/local.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    DEFAULT_FLUSH_BYTES = 16 << 20,
    /* How long a visitor waits for a pause between the owner's flushes. */
    VISIT_PATIENCE_MICROS = 10 * G_USEC_PER_SEC,
    /* To a visitor, a log that grows while it is read can seem to have a hole. */
    HOLES_THAT_PROVE_DAMAGE = 50,
};

static void free_local(Local *local) {
    local_lock(local);
    compaction_await_old_trees(local);
    local_unlock(local);
    worker_stop(&local->syncer.worker, local);
    worker_stop(&local->flusher.worker, local);
    g_ptr_array_unref(local->idle_readers);
    g_ptr_array_unref(local->written_nodes);
    buffer_free(local->record);
    memtable_unref(local->active.table);
    memtable_unref(local->frozen.table);
    tree_close(local->tree);
    log_close(&local->log);
    disk_close(&local->stamp.file);
    disk_close(&local->room.ballast);
    directory_close(&local->directory);
    pthread_mutex_destroy(&local->mutex);
    g_free(local);
}

/* The flush only spares the next opener a replay. If it fails, a synced log is as safe. */
static bool local_close(Engine *engine, Error *error) {
    Local *local = local_of(engine);
    bool is_durable = true;
    if (!local->read_only) {
        directory_mark_closing(&local->directory);
        Error ignored = {0};
        local_lock(local);
        assert(g_queue_is_empty(&local->open_txns));
        bool is_flushed = flusher_drain(local, &ignored);
        local_unlock(local);
        for (uint64_t i = 0; is_flushed && i < LOG_FILE_COUNT; i++) {
            log_shrink(log_file(&local->log, i));
        }
        is_durable = local_sync(engine, error);
    }
    free_local(local);
    return is_durable;
}

static uint64_t local_new_id(Engine *engine, G_GNUC_UNUSED Bytes near) {
    return local_of(engine)->next_id++;
}

static uint64_t local_skip_ids(Engine *engine, uint64_t floor, G_GNUC_UNUSED Error *error) {
    Local *local = local_of(engine);
    uint64_t next = local->next_id;
    while (next < floor) {
        if (atomic_compare_exchange_weak(&local->next_id, &next, floor)) {
            break;
        }
    }
    return MAX(next, floor);
}

static void local_stats(Engine *engine, EngineStats *stats) {
    Local *local = local_of(engine);
    local_lock(local);
    uint64_t available = room_available(local);
    *stats = local->stats;
    stats->memory_bytes = local->active.size.bytes + local->frozen.size.bytes;
    stats->used_bytes = local->room.tree.used_bytes + stats->memory_bytes;
    stats->available_bytes = available;
    stats->is_tight = room_is_tight(local);
    local_unlock(local);
}

static void local_announce_close(Engine *engine) {
    directory_mark_closing(&local_of(engine)->directory);
}

static const EngineDriver DRIVER = {
    .capabilities = {.queues_writers = true, .has_cheap_snapshots = true},
    .announce_close = local_announce_close,
    .close = local_close,
    .admit = local_admit,
    .dismiss = local_dismiss,
    .admit_beside = local_admit_beside,
    .dismiss_beside = local_dismiss_beside,
    .sync = local_sync,
    .barrier = local_barrier,
    .new_id = local_new_id,
    .skip_ids = local_skip_ids,
    .stats = local_stats,
    .snapshot = local_snapshot,
    .begin = local_begin,
    .commit = local_commit,
    .recover = local_recover,
    .end = local_end,
    .get_many = local_get_many,
    .write = local_write,
    .enter = local_enter,
    .put_either = local_write_unclaimed,
    .scan = local_scan,
    .next = local_next,
    .skip = local_skip,
    .scan_close = local_scan_close,
    .verify = local_verify,
    .compact = local_compact,
};

static Local *new_local(const LmdbOptions *options) {
    Local *local = g_new0(Local, 1);
    local->base.driver = &DRIVER;
    local->read_only = options->read_only;
    local->flush_bytes = options->flush_bytes > 0 ? options->flush_bytes : DEFAULT_FLUSH_BYTES;
    local->record = g_string_new(NULL);
    local->written_nodes = g_ptr_array_new();
    local->idle_readers = g_ptr_array_new_with_free_func((GDestroyNotify)tree_end);
    pthread_mutex_init(&local->mutex, NULL);
    condition_init(&local->changed);
    condition_init(&local->syncer.done);
    return local;
}

/* Opens a visitor's only reader, which keeps the owner from reusing the pages that it sees. */
static bool pin_tree(Local *local, Checkpoint *checkpoint, Error *error) {
    TreeTxn *reader = tree_begin_read(local->tree, error);
    if (reader == NULL) {
        return false;
    }
    g_ptr_array_add(local->idle_readers, reader);
    local->tree_version = tree_version(reader);
    return tree_load_checkpoint(reader, checkpoint, error);
}

static bool open_files(Local *local, bool is_copy, Error *error) {
    const File *root = &local->directory.root;
    TreeAccess access = local->read_only ? TREE_READ : TREE_WRITE;
    int log_flags = local->read_only ? O_RDONLY : O_RDWR;
    Checkpoint checkpoint = {.next_id = 1};
    if (local->directory.is_new) {
        access = TREE_CREATE;
        log_flags |= O_CREAT | O_TRUNC;
        /*
         * Every new store needs its own secret. A seeded generator would repeat itself after a
         * fork.
         */
        if (getentropy(&checkpoint.secret, sizeof checkpoint.secret) != 0) {
            return error_set_errno(error, "cannot get random bytes for %s", root->path);
        }
    } else if (local->directory.is_visited) {
        access = TREE_VISIT;
    }
    local->tree = tree_open(root, access, &checkpoint, error);
    if (local->tree == NULL) {
        return false;
    }
    if (access == TREE_VISIT && !pin_tree(local, &checkpoint, error)) {
        return false;
    }
    if (!log_open(&local->log, root, log_flags, checkpoint.secret, error)) {
        return false;
    }
    room_note_tree(local);
    if (!replay_log(local, &checkpoint, error)) {
        return false;
    }
    return local->directory.is_new && !is_copy ? directory_publish(&local->directory, error) : true;
}

static bool open_local(Local *local, const char *path, const LmdbOptions *options, Error *error) {
    if (!directory_open(&local->directory, path, options, error)) {
        return false;
    }
    if (!open_files(local, options->is_copy, error)) {
        return false;
    }
    if (local->read_only) {
        return true;
    }
    if (!directory_upgrade(&local->directory, error)) {
        return false;
    }
    admission_reserve_logs(local);
    if (room_open(local, error)) {
        worker_start(&local->flusher.worker, flusher_run, local, error);
        worker_start(&local->syncer.worker, syncer_run, local, error);
    }
    return !error_is_set(error);
}

Engine *lmdb_engine_open(const char *directory, const LmdbOptions *options, Error *error) {
    if (!layout_check_version(error)) {
        return NULL;
    }
    gint64 deadline = g_get_monotonic_time() + VISIT_PATIENCE_MICROS;
    for (int holes = 0;;) {
        Local *local = new_local(options);
        if (open_local(local, directory, options, error)) {
            return &local->base;
        }
        bool is_visit = local->directory.is_visited;
        free_local(local);
        holes += error->code == EIO;
        bool may_pass = (error->code == EAGAIN && g_get_monotonic_time() < deadline) ||
                        (error->code == EIO && holes < HOLES_THAT_PROVE_DAMAGE);
        if (!is_visit || !may_pass) {
            return NULL;
        }
        error_clear(error);
    }
}

bool lmdb_engine_is_owned(const char *directory) {
    g_auto(File) root = {0};
    Error error = {0};
    if (!disk_open_directory(&root, directory, false, &error)) {
        /* If in doubt, answer yes. The caller then opens the store and gets the real error. */
        return error.code != ENOENT;
    }
    return !disk_lock(&root, &error);
}
