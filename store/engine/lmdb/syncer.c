/* Makes the log durable: on request, and by itself soon after a commit. */
#include "store/engine/lmdb/local.h"

/* A commit must be durable within a second, and this leaves the disk most of that time. */
enum {
    DELAY_MICROS = 400 * 1000
};

/* Syncs every commit so far. Callers that arrive meanwhile wait, and share the next sync. */
static void sync_log(Local *local) {
    Syncer *syncer = &local->syncer;
    Generation active = local->active;
    bool needs_frozen =
        local->frozen.table != NULL && local->frozen.last_commit > syncer->synced_commit;
    syncer->is_busy = true;
    local_unlock(local);
    Error error = {0};
    if (needs_frozen) {
        disk_sync(&log_file(&local->log, active.number - 1)->file, &error);
    }
    if (!error_is_set(&error)) {
        disk_sync(&log_file(&local->log, active.number)->file, &error);
    }
    bool is_synced = !error_is_set(&error);
    if (is_synced) {
        stamp_write(&local->stamp, STAMP_COMMIT, active.last_commit);
    }
    local_lock(local);
    if (is_synced) {
        syncer->synced_commit = MAX(syncer->synced_commit, active.last_commit);
        local->stats.log_syncs++;
    } else {
        syncer->first_trusted_generation = local->active.number + 1;
    }
    syncer->is_busy = false;
    pthread_cond_broadcast(&syncer->done);
}

static bool sync_commits(Local *local, Error *error) {
    Syncer *syncer = &local->syncer;
    uint64_t goal = local->active.last_commit;
    while (syncer->synced_commit < goal) {
        const Generation *oldest = local->frozen.table != NULL ? &local->frozen : &local->active;
        if (syncer->is_busy) {
            local_wait(local, &syncer->done, MOMENT_NEVER);
        } else if (oldest->number < syncer->first_trusted_generation) {
            return flusher_drain(local, error);
        } else {
            sync_log(local);
        }
    }
    return true;
}

bool local_sync(Engine *engine, Error *error) {
    Local *local = local_of(engine);
    local_lock(local);
    bool is_synced = sync_commits(local, error);
    local_unlock(local);
    return is_synced;
}

void *syncer_run(void *context) {
    Local *local = context;
    Syncer *syncer = &local->syncer;
    local_lock(local);
    while (!local->is_closing) {
        if (syncer->synced_commit >= local->active.last_commit) {
            worker_idle(&syncer->worker, local);
            continue;
        }
        Moment due = g_get_monotonic_time() + DELAY_MICROS;
        while (!local->is_closing && g_get_monotonic_time() < due) {
            local_wait(local, &syncer->worker.wake, due);
        }
        /* A failure here is a failed flush, which writers hear of when they ask to be admitted. */
        Error ignored = {0};
        if (!local->is_closing) {
            sync_commits(local, &ignored);
        }
    }
    local_unlock(local);
    return NULL;
}
