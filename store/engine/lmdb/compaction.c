/*
 * Compaction copies the tree to a new file in batches, and then puts that file in its place.
 *
 * Flushes and bulk transactions go on in the old tree, which notes the keys that they change. Each
 * batch reads the newest version, and first copies again the noted keys that the copy has passed.
 * So no snapshot is held for long. The last batch keeps the tree's turn, and leaves both files with
 * the same records and checkpoint. The log then fits either, whichever a crash leaves.
 */
#include "store/engine/lmdb/local.h"
#include "store/engine/lmdb/tree_copy.h"

#include <fcntl.h>

enum {
    /* A batch's size, and the memory for noted keys, in units of `flush_bytes`. */
    FLUSHES_PER_BATCH = 4,
    /* How much is written between two looks at the disk and the cancellation. */
    STEP_BYTES = 256 << 10,
    /* The last batch holds up flushes, so it waits for a round with few changes, if one comes. */
    FEW_KEY_BYTES = 64 << 10,
    MOST_EXTRA_ROUNDS = 8,
    MOST_TRIES = 3,
    LARGEST_RESERVE = 32 << 20,
    POLL_MICROS = 20 * 1000,
    RETIREMENT_MICROS = 1000 * 1000,
};

typedef struct {
    Local *local;
    Compaction *progress;
    Error *error;
    File directory;
    Tree *tree;
    TreeCopy copy;
    ChangedKeys changed; /* belongs to whoever has the tree's turn */
    unsigned extra_rounds;
    Tree *replaced; /* the old tree, once the copy has its place */
} Compactor;

/* The work of one transaction of the copy. */
typedef struct {
    TreeTxn *source;
    TreeTxn *target;
    GString *keys;
    bool is_last;
} Batch;

/* What the copy may take of the disk. The rest is left to the store's writers. */
static uint64_t room_for_copy(const Local *local) {
    DiskSpace disk = disk_space(&local->directory.root);
    if (disk.total == 0) {
        return UINT64_MAX / 4;
    }
    uint64_t reserve = local->read_only ? 0 : MIN(LARGEST_RESERVE, disk.total / 32);
    return disk.available - MIN(reserve, disk.available);
}

/* Checks the cancellation, and that the disk can take `bytes` more. */
static bool may_go_on(const Compactor *compactor, uint64_t bytes) {
    Error *error = compactor->error;
    if (error_is_set(error) || !cancellation_check(compactor->progress->cancellation, error)) {
        return false;
    }
    if (room_for_copy(compactor->local) <= bytes) {
        return error_set(error, ENOSPC,
                         "the disk that holds %s ran short of room for the copy, which is "
                         "removed; free some space",
                         compactor->local->directory.root.path);
    }
    return true;
}

/* A bulk transaction may keep the turn for long, so the compaction can end while one runs. */
static bool take_turn(const Compactor *compactor) {
    Local *local = compactor->local;
    local_lock(local);
    while (local->bulk_version != 0 && !error_is_set(compactor->error)) {
        local_wait(local, &local->changed, g_get_monotonic_time() + POLL_MICROS);
        local_unlock(local);
        may_go_on(compactor, 0);
        local_lock(local);
    }
    bool is_wanted = !error_is_set(compactor->error);
    if (is_wanted) {
        tree_turn_take(local);
    }
    local_unlock(local);
    return is_wanted;
}

static void pass_turn(Local *local) {
    local_lock(local);
    tree_turn_pass(local);
    local_unlock(local);
}

/* What was just deleted should not be copied. */
static bool flush_first(const Compactor *compactor) {
    Local *local = compactor->local;
    if (local->read_only) {
        return true;
    }
    /* A flush cannot be cancelled while it waits for a bulk transaction, but this can. */
    if (!take_turn(compactor)) {
        return false;
    }
    local_lock(local);
    tree_turn_pass(local);
    bool is_drained = flusher_drain(local, compactor->error);
    local_unlock(local);
    return is_drained;
}

static bool check_room(const Compactor *compactor, TreeTxn *source) {
    Compaction *progress = compactor->progress;
    Error *error = compactor->error;
    uint64_t room = room_for_copy(compactor->local);
    /* The pages in use are mostly a close estimate, but scattered deletions leave them sparse. */
    if (progress->expected_bytes >= room) {
        progress->expected_bytes = tree_measure_copy(source, progress->cancellation, error);
    }
    if (progress->expected_bytes >= room) {
        g_autofree char *needed = g_format_size(progress->expected_bytes);
        g_autofree char *spare = g_format_size(room);
        error_set(error, ENOSPC,
                  "a compact copy of %s takes about %s, and its disk can spare %s; delete data or "
                  "free some space",
                  compactor->local->directory.root.path, needed, spare);
    }
    return !error_is_set(error);
}

/* Refuses a store that is damaged or too large, before any file is made. */
static bool inspect(const Compactor *compactor, Checkpoint *checkpoint) {
    Local *local = compactor->local;
    Error *error = compactor->error;
    local_lock(local);
    compactor->progress->expected_bytes = local->room.tree.used_bytes;
    local_unlock(local);
    TreeTxn *source = tree_begin_read(local->tree, error);
    if (source == NULL) {
        return false;
    }
    if (check_room(compactor, source) && tree_load_checkpoint(source, checkpoint, error)) {
        /* Checksums do not reveal a lost page, and a copy would hide the loss for good. */
        tree_verify(source, compactor->progress->cancellation, error);
    }
    tree_end(source);
    return !error_is_set(error);
}

/* This comes before LMDB opens them, since closing its lock file would drop its locks. */
static bool create_files_like_the_old(const Compactor *compactor) {
    const char *const names[] = {TREE_FILE_NAME, TREE_LOCK_NAME};
    Error *error = compactor->error;
    g_auto(File) model = {0};
    disk_open(&model, &compactor->local->directory.root, TREE_FILE_NAME, O_RDONLY, error);
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !error_is_set(error); i++) {
        g_auto(File) file = {0};
        if (disk_open(&file, &compactor->directory, names[i], O_RDWR | O_CREAT, error)) {
            disk_copy_access(&file, &model, error);
        }
    }
    return !error_is_set(error);
}

/* A map cannot grow, so a mount must not trade its own for one that would hold less. */
static bool check_capacity(const Compactor *compactor) {
    const Local *local = compactor->local;
    uint64_t needed = MIN(tree_capacity(local->tree), disk_space(&local->directory.root).total);
    if (!local->read_only && tree_capacity(compactor->tree) < needed) {
        return error_set(compactor->error, ENOMEM,
                         "the mount's address space has no room for a second file; unmount the "
                         "store to compact it, or mount it without ulimit -v");
    }
    return true;
}

static bool create_copy(Compactor *compactor, Checkpoint *checkpoint) {
    const File *root = &compactor->local->directory.root;
    g_autofree char *path = g_build_filename(root->path, COMPACTION_NAME, NULL);
    if (!disk_open_directory(&compactor->directory, path, true, compactor->error)) {
        return false;
    }
    if (!create_files_like_the_old(compactor)) {
        return false;
    }
    compactor->tree = tree_open(&compactor->directory, TREE_CREATE, checkpoint, compactor->error);
    return compactor->tree != NULL && check_capacity(compactor);
}

static void copy_changes(const Compactor *compactor, const Batch *batch) {
    Decoder keys = decoder_of(bytes_of_buffer(batch->keys));
    uint64_t unchecked = 0;
    while (keys.left > 0 && !error_is_set(compactor->error)) {
        unchecked += tree_copy_again(&compactor->copy, batch->source, batch->target,
                                     decode_string(&keys), compactor->error);
        if (unchecked >= STEP_BYTES) {
            may_go_on(compactor, unchecked);
            unchecked = 0;
        }
    }
}

/* A batch's pages reach the disk late, so it takes only a part of the room that is left. */
static void copy_further(Compactor *compactor, const Batch *batch) {
    TreeCopy *copy = &compactor->copy;
    uint64_t size =
        MIN(FLUSHES_PER_BATCH * compactor->local->flush_bytes, room_for_copy(compactor->local) / 4);
    uint64_t end = copy->bytes + MAX(size, 1);
    while (!tree_copy_is_finished(copy) && copy->bytes < end) {
        if (!may_go_on(compactor, STEP_BYTES)) {
            return;
        }
        tree_copy_continue(copy, batch->source, batch->target, MIN(STEP_BYTES, end - copy->bytes),
                           compactor->error);
        compactor->progress->copied_bytes = MIN(copy->bytes, compactor->progress->expected_bytes);
    }
}

static bool write_batch(Compactor *compactor, Batch *batch) {
    Error *error = compactor->error;
    Checkpoint checkpoint;
    if (!tree_load_checkpoint(batch->source, &checkpoint, error)) {
        return false;
    }
    batch->target = tree_begin_write(compactor->tree, error);
    if (batch->target == NULL) {
        return false;
    }
    tree_limit_memory(batch->target);
    copy_changes(compactor, batch);
    copy_further(compactor, batch);
    tree_commit(batch->target, &checkpoint, error);
    tree_end(batch->target);
    return !error_is_set(error);
}

/* Needs the tree's turn. A visitor would mix the old tree with the log of the new one. */
static bool begin_last_batch(Compactor *compactor) {
    if (!tree_copy_is_finished(&compactor->copy)) {
        return false;
    }
    bool has_many_changes = compactor->changed.keys->len > FEW_KEY_BYTES;
    if (has_many_changes && compactor->extra_rounds < MOST_EXTRA_ROUNDS) {
        compactor->extra_rounds++;
        return false;
    }
    return directory_bar_visitors(&compactor->local->directory, compactor->error);
}

/* Needs the tree's turn. Returns whether visitors can be let in again. */
static bool replace_tree(Compactor *compactor) {
    Local *local = compactor->local;
    const File *root = &local->directory.root;
    Error *error = compactor->error;
    if (!directory_upgrade(&local->directory, error)) {
        return true;
    }
    if (!tree_succeed(compactor->tree, local->tree, root, COMPACTION_NAME, error)) {
        return true;
    }
    local_lock(local);
    compactor->replaced = local->tree;
    local->tree = g_steal_pointer(&compactor->tree);
    readers_use_version(local, tree_newest_version(local->tree));
    room_note_tree(local);
    local_unlock(local);
    /* A visitor must find the table of readers that the new tree's writers heed. */
    return disk_move(root, COMPACTION_NAME "/" TREE_LOCK_NAME, TREE_LOCK_NAME, error);
}

/* Takes the next batch's keys and version at one moment. Keeps the turn only for the last batch. */
static bool begin_batch(Compactor *compactor, Batch *batch) {
    if (!take_turn(compactor)) {
        return false;
    }
    if (!compactor->changed.has_overflowed) {
        batch->source = tree_begin_read(compactor->local->tree, compactor->error);
    }
    if (batch->source != NULL) {
        batch->is_last = begin_last_batch(compactor);
        batch->keys = compactor->changed.keys;
        compactor->changed.keys = g_string_new(NULL);
    }
    if (!batch->is_last) {
        pass_turn(compactor->local);
    }
    return batch->source != NULL;
}

static void finish(Compactor *compactor, Batch *batch) {
    bool may_admit_visitors = true;
    if (write_batch(compactor, batch)) {
        may_admit_visitors = replace_tree(compactor);
    }
    if (may_admit_visitors) {
        directory_admit_visitors(&compactor->local->directory);
    }
    pass_turn(compactor->local);
}

/* Returns whether another batch is needed. */
static bool run_batch(Compactor *compactor) {
    Batch batch = {0};
    if (!may_go_on(compactor, 0) || !begin_batch(compactor, &batch)) {
        return false;
    }
    bool waits_for_visitors = tree_copy_is_finished(&compactor->copy) && batch.keys->len == 0;
    if (batch.is_last) {
        finish(compactor, &batch);
    } else if (waits_for_visitors) {
        g_usleep(POLL_MICROS);
    } else {
        write_batch(compactor, &batch);
    }
    tree_end(batch.source);
    buffer_free(batch.keys);
    return !batch.is_last;
}

static void copy_and_replace(Compactor *compactor) {
    Local *local = compactor->local;
    if (!take_turn(compactor)) {
        return;
    }
    Tree *source = local->tree;
    tree_watch(source, &compactor->changed);
    pass_turn(local);
    bool goes_on = true;
    while (goes_on) {
        goes_on = run_batch(compactor);
    }
    tree_watch(source, NULL);
}

typedef struct {
    Local *local;
    Tree *tree;
} Retiree;

/* Closing the old file frees its blocks, which takes too long for the thread of its last reader. */
static void *retire(void *context) {
    g_autofree Retiree *retiree = context;
    Local *local = retiree->local;
    local_lock(local);
    local_await_older_txns(local, MOMENT_NEVER);
    local->compacting.held_trees--;
    local_announce_change(local);
    local_unlock(local);
    tree_close(retiree->tree);
    local_lock(local);
    local->compacting.old_trees--;
    local->room.disk_measured = 0;
    local_announce_change(local);
    local_unlock(local);
    return NULL;
}

/* Waits for the old tree's space, unless its readers take long. */
static void retire_old_tree(const Compactor *compactor) {
    Local *local = compactor->local;
    Compacting *state = &local->compacting;
    Retiree *retiree = g_new(Retiree, 1);
    *retiree = (Retiree){local, compactor->replaced};
    local_lock(local);
    state->old_trees++;
    state->held_trees++;
    g_thread_unref(g_thread_new("widefs-retire", retire, retiree));
    Moment deadline = g_get_monotonic_time() + RETIREMENT_MICROS;
    while (state->held_trees > 0 && g_get_monotonic_time() < deadline) {
        local_wait(local, &local->changed, deadline);
    }
    while (state->old_trees > state->held_trees) {
        local_await_change(local);
    }
    compactor->progress->is_space_held = state->held_trees > 0;
    local_unlock(local);
}

/* Returns false, with no error, if so much changed meanwhile that the copy must start again. */
static bool try_compaction(Local *local, Compaction *progress, Error *error) {
    Compactor compactor = {
        .local = local,
        .progress = progress,
        .error = error,
        .changed = {.keys = g_string_new(NULL), .limit = FLUSHES_PER_BATCH * local->flush_bytes},
    };
    progress->copied_bytes = 0;
    disk_remove_directory(&local->directory.root, COMPACTION_NAME);
    Checkpoint checkpoint = {0};
    bool is_ready = flush_first(&compactor) && inspect(&compactor, &checkpoint);
    if (is_ready && create_copy(&compactor, &checkpoint)) {
        copy_and_replace(&compactor);
    }
    buffer_free(compactor.changed.keys);
    tree_close(compactor.tree);
    disk_close(&compactor.directory);
    disk_remove_directory(&local->directory.root, COMPACTION_NAME);
    if (compactor.replaced != NULL) {
        retire_old_tree(&compactor);
    }
    return compactor.replaced != NULL;
}

bool local_compact(Engine *engine, Compaction *progress, Error *error) {
    Local *local = local_of(engine);
    const char *path = local->directory.root.path;
    bool was_running = atomic_exchange(&local->compacting.is_running, true);
    if (was_running) {
        return error_set(error, EBUSY, "the store %s is being compacted already", path);
    }
    bool is_done = false;
    for (int tries = 0; tries < MOST_TRIES && !is_done && !error_is_set(error); tries++) {
        is_done = try_compaction(local, progress, error);
    }
    if (!is_done) {
        error_set(error, EAGAIN,
                  "the store %s changes faster than it can be copied; try again after its bulk "
                  "changes",
                  path);
    }
    local->compacting.is_running = false;
    return !error_is_set(error);
}

void compaction_await_old_trees(Local *local) {
    while (local->compacting.old_trees > 0) {
        local_await_change(local);
    }
}
