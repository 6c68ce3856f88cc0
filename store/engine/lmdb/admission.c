/*
 * Admission: a write is let in only if the log has room for it and the flush that follows will fit
 * on the disk. Writes that add data may not use the end of a log file or the ballast (see room.c),
 * so that data can still be removed from a full disk.
 */
#include "store/engine/lmdb/local.h"

enum {
    LOG_BYTES_FOR_ONE = 16 << 10,
    LOG_BYTES_FOR_REMOVALS = 128 << 10,
    LARGEST_LOG_PROMISE = 2 << 20,
};

typedef enum {
    VERDICT_ADMIT,
    VERDICT_WAIT,
    VERDICT_FLUSH, /* wait for a flush, which frees the log and shows the true free space */
    VERDICT_REFUSE,
} Verdict;

/* What a writer asks for. */
typedef struct {
    size_t growth;
    bool is_beside; /* it waits for a bulk transaction with a scope only if that has the table */
    uint64_t table;
} Application;

/* Whether this thread was last admitted to add data. */
static _Thread_local bool is_growing;

bool admission_only_removes(void) {
    return !is_growing;
}

/* A failure is ignored: a store on a full disk still opens, so that data can be read and removed.
 */
void admission_reserve_logs(Local *local) {
    for (uint64_t i = 0; i < LOG_FILE_COUNT; i++) {
        log_reserve(log_file(&local->log, i), 2 * (uint64_t)LOG_BYTES_FOR_REMOVALS, &(Error){0});
    }
}

static bool is_behind_bulk(const Local *local, Application application) {
    const Scope *scope = &local->scope;
    if (local->room.bulks > 0 || (scope->is_reserved && !application.is_beside)) {
        return true;
    }
    return scope->of_bulk != NULL && application.table != 0 &&
           footprint_has(scope->of_bulk, group_of_table(application.table));
}

static bool fits(const Local *local, size_t growth) {
    const Room *room = &local->room;
    if (growth == 0) {
        return room_fits_with_ballast(local, local->active.size) || !flusher_has_work(local);
    }
    /* Data takes its size in the log, and up to twice that in the tree. */
    uint64_t share = room_spare_bytes(local, local->active.size) / 3;
    return growth <= share && room->promised_bytes <= share - growth;
}

/* A write that even an empty log cannot take is admitted, and goes straight to the tree. */
static Verdict reserve_log(Local *local, Application application) {
    size_t growth = application.growth;
    LogFile *file = log_file(&local->log, local->active.number);
    uint64_t size = local->active.log_bytes + LOG_BYTES_FOR_ONE;
    if (growth > 0) {
        size +=
            LOG_BYTES_FOR_REMOVALS + MIN(growth + local->room.promised_bytes, LARGEST_LOG_PROMISE);
    }
    if (file->size >= size) {
        return VERDICT_ADMIT;
    }
    local_unlock(local);
    bool is_reserved = log_reserve(file, size, &(Error){0});
    local_lock(local);
    if (!is_reserved && flusher_has_work(local)) {
        return VERDICT_FLUSH;
    }
    return is_behind_bulk(local, application) ? VERDICT_WAIT : VERDICT_ADMIT;
}

static Verdict judge(Local *local, Application application) {
    size_t growth = application.growth;
    room_measure_disk(local);
    if (is_behind_bulk(local, application)) {
        return VERDICT_WAIT;
    }
    bool has_failed = error_is_set(&local->flusher.failure);
    if (local->active.size.bytes >= flusher_memory_limit(local) || (has_failed && growth > 0)) {
        return VERDICT_FLUSH;
    }
    if (has_failed || fits(local, growth)) {
        return reserve_log(local, application);
    }
    /* What room there is shows only when the bulk transaction has ended. */
    if (local->scope.is_reserved) {
        return VERDICT_WAIT;
    }
    if (flusher_has_work(local) && growth <= room_usable_bytes(local)) {
        return VERDICT_FLUSH;
    }
    if (local->room.promised_bytes > 0 &&
        growth <= room_spare_bytes(local, local->active.size) / 3) {
        return VERDICT_WAIT;
    }
    return VERDICT_REFUSE;
}

/* Admission knew only a number of bytes, and scattered keys take far more than that in pages. */
bool admission_check_commit(Local *local, Error *error) {
    MemtableSize size = memtable_size(local->active.table);
    local_lock(local);
    bool has_room = (is_growing ? room_spare_bytes(local, size) > local->record->len
                                : room_fits_with_ballast(local, size)) &&
                    (size.large_bytes == 0 || room_fits_large_values(local, size));
    /* While flushes fail the tree takes nothing, so the log is the only place for a removal. */
    has_room |= !is_growing && error_is_set(&local->flusher.failure);
    local_unlock(local);
    return has_room || error_set_quiet(error, ENOSPC);
}

bool admission_refuse_as_full(const Local *local, Error *error) {
    return error_set(error, ENOSPC,
                     "the disk that holds %s is full; delete data or free some space",
                     local->directory.root.path);
}

bool admission_refuse_as_busy(Error *error) {
    return error_set(error, EAGAIN, "the store is busy; try again");
}

/*
 * Sets `is_held` if the caller has to wait for a bulk transaction. For fairness, the next bulk
 * transaction then waits for this caller.
 */
static bool await_admission(Local *local, Application application, int patience_ms, bool *is_held,
                            Error *error) {
    uint64_t attempts = local->flusher.attempts;
    Moment deadline = patience_ms < 0 ? MOMENT_NEVER : 0;
    for (;;) {
        Verdict verdict = judge(local, application);
        if (verdict == VERDICT_ADMIT) {
            return true;
        }
        if (verdict == VERDICT_REFUSE) {
            return admission_refuse_as_full(local, error);
        }
        if (verdict == VERDICT_FLUSH) {
            if (local->flusher.attempts > attempts && error_is_set(&local->flusher.failure)) {
                return error_adopt(error, &local->flusher.failure);
            }
            flusher_request(local);
        }
        if (deadline == 0) {
            deadline = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
        }
        if ((local->room.bulks > 0 || local->scope.is_reserved) && !*is_held) {
            *is_held = true;
            local->room.held_by_bulks++;
        }
        if (deadline <= g_get_monotonic_time()) {
            return admission_refuse_as_busy(error);
        }
        local_wait(local, &local->changed, deadline);
    }
}

bool admission_check_writable(const Local *local, Error *error) {
    return !local->read_only ||
           error_set(error, EROFS, "the store is read-only; mount it without ro to change it");
}

static bool admit(Local *local, Application application, int patience_ms, Error *error) {
    if (!admission_check_writable(local, error)) {
        return false;
    }
    local_lock(local);
    bool is_held = false;
    bool is_admitted = await_admission(local, application, patience_ms, &is_held, error);
    if (is_held) {
        local->room.held_by_bulks--;
        local_announce_change(local);
    }
    if (is_admitted) {
        is_growing = application.growth > 0;
        local->room.admitted++;
        local->room.admitted_beside += application.is_beside ? 1 : 0;
        local->room.promised_bytes += application.growth;
    }
    local_unlock(local);
    return is_admitted;
}

static void dismiss(Local *local, bool is_beside) {
    Room *room = &local->room;
    local_lock(local);
    assert(room->admitted > 0);
    /* It is not known which admission ends, so each gives back an equal share. */
    room->promised_bytes -= room->promised_bytes / room->admitted;
    room->admitted--;
    room->admitted_beside -= is_beside ? 1 : 0;
    if (room->admitted == 0 || !is_beside) {
        local_announce_change(local);
    }
    local_unlock(local);
}

bool local_admit(Engine *engine, size_t growth, int patience_ms, Error *error) {
    return admit(local_of(engine), (Application){.growth = growth}, patience_ms, error);
}

void local_dismiss(Engine *engine) {
    dismiss(local_of(engine), false);
}

bool local_admit_beside(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                        Error *error) {
    Application application = {.growth = growth, .is_beside = true, .table = table};
    return admit(local_of(engine), application, patience_ms, error);
}

void local_dismiss_beside(Engine *engine) {
    dismiss(local_of(engine), true);
}
