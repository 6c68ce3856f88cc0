/* The thread that moves commits from memory to the tree. */
#include "store/engine/lmdb/local.h"

enum {
    QUIET_MICROS = 1000 * 1000,
    RETRY_MICROS = 1000 * 1000,
    /* How many flushes' worth may pile up in memory, usually and behind a bulk transaction. */
    USUAL_FLUSHES = 2,
    BACKLOG_FLUSHES = 8,
};

/* A replayed record leaves the table empty if its ranges have no keys left to delete. */
static bool is_empty(const Generation *generation) {
    return generation->size.bytes == 0 && generation->log_bytes == 0;
}

bool flusher_has_work(const Local *local) {
    return local->frozen.table != NULL || !is_empty(&local->active);
}

uint64_t flusher_memory_limit(const Local *local) {
    bool is_behind_bulk = local->scope.is_reserved || local->flusher.has_backlog;
    return (uint64_t)local->flush_bytes * (is_behind_bulk ? BACKLOG_FLUSHES : USUAL_FLUSHES);
}

void flusher_request(Local *local) {
    if (!local->flusher.is_wanted) {
        local->flusher.is_wanted = true;
        pthread_cond_signal(&local->flusher.worker.wake);
    }
}

bool flusher_drain(Local *local, Error *error) {
    uint64_t goal = local->active.number + (is_empty(&local->active) ? 0 : 1);
    /* Only the failure of an attempt that begins after this call counts, since room may be back. */
    uint64_t stale_attempts = local->flusher.attempts + (local->flusher.is_busy ? 1 : 0);
    while ((local->frozen.table != NULL ? local->frozen : local->active).number < goal) {
        if (local->flusher.attempts > stale_attempts && error_is_set(&local->flusher.failure)) {
            return error_adopt(error, &local->flusher.failure);
        }
        flusher_request(local);
        local_await_change(local);
    }
    return true;
}

/* Freezes the active generation and starts the next. */
static void rotate(Local *local) {
    local->frozen = local->active;
    local->active = (Generation){
        .table = memtable_new(),
        .number = local->frozen.number + 1,
        .last_commit = local->frozen.last_commit,
    };
    local->flusher.wants_rotation = false;
    local->flusher.has_backlog = false;
    local_announce_change(local);
}

static bool is_full(const Local *local) {
    return local->active.size.bytes >= local->flush_bytes;
}

void flusher_note_write(Local *local) {
    Flusher *flusher = &local->flusher;
    local->active.size = memtable_size(local->active.table);
    flusher->last_write = g_get_monotonic_time();
    if (flusher->wants_rotation) {
        rotate(local);
    } else if (is_full(local) && local->frozen.table == NULL) {
        pthread_cond_signal(&flusher->worker.wake);
    } else if (local->active.size.bytes > 0) {
        worker_wake_if_idle(&flusher->worker);
    }
}

static void freeze(Local *local) {
    local->flusher.wants_rotation = true;
    if (!local->is_writing) {
        rotate(local);
    }
    while (local->flusher.wants_rotation) {
        local_await_change(local);
    }
}

/* Only the flusher starts a rotation, so the other log file stays unused while this runs. */
static void shrink_spare_log(Local *local) {
    LogFile *spare = log_file(&local->log, local->active.number + 1);
    local_unlock(local);
    log_shrink(spare);
    local_lock(local);
}

static bool flush_frozen(Local *local, Error *error) {
    Generation frozen = local->frozen;
    if (!flush_write_frozen(local, error)) {
        return false;
    }
    local->frozen = (Generation){0};
    local->syncer.synced_commit = MAX(local->syncer.synced_commit, frozen.last_commit);
    local->stats.flushes++;
    local_unlock(local);
    memtable_unref(frozen.table);
    local_lock(local);
    room_restore_ballast(local);
    return true;
}

static void flush(Local *local) {
    Flusher *flusher = &local->flusher;
    tree_turn_take(local);
    bool is_under_load = is_full(local);
    flusher->is_busy = true;
    if (local->frozen.table == NULL) {
        if (!is_under_load) {
            shrink_spare_log(local);
        }
        freeze(local);
    }
    Error error = {0};
    bool is_flushed = flush_frozen(local, &error);
    if (is_flushed && (!is_under_load || room_is_tight(local) || local->active.size.bytes == 0)) {
        shrink_spare_log(local);
    }
    flusher->failure = error;
    flusher->attempts++;
    flusher->is_busy = false;
    flusher->is_wanted = false; /* whoever still waits asks again */
    local->room.disk_measured = 0;
    tree_turn_pass(local);
}

void *flusher_run(void *context) {
    Local *local = context;
    Flusher *flusher = &local->flusher;
    Moment last_attempt = 0;
    local_lock(local);
    while (!local->is_closing) {
        if (!flusher_has_work(local)) {
            flusher->is_wanted = false;
            worker_idle(&flusher->worker, local);
            continue;
        }
        Moment due = flusher->last_write + QUIET_MICROS;
        if (error_is_set(&flusher->failure)) {
            due = last_attempt + RETRY_MICROS;
        } else if (is_full(local) || local->frozen.table != NULL) {
            due = 0;
        }
        if (flusher->is_wanted || due <= g_get_monotonic_time()) {
            flush(local);
            last_attempt = g_get_monotonic_time();
        } else {
            local_wait(local, &flusher->worker.wake, due);
        }
    }
    local_unlock(local);
    return NULL;
}
