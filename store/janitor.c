#include "store/janitor.h"

#include "store/expiry.h"
#include "store/garbage.h"
#include "store/store_private.h"
#include "store/sweep.h"

#include <pthread.h>

enum {
    /* Small enough that a writer behind a batch hardly notices. */
    BATCH_RECORDS = 128,
    /* The pause between passes over one queue, so that steady expiry is reclaimed in batches. */
    REST_MS = 50,
    /*
     * The pause after a pass fails doubles from the first to the longest. It starts short since on
     * a full disk a reader is enough to fail a pass, and writers need the room that it would free.
     */
    FIRST_RETRY_MS = 500,
    LONGEST_RETRY_MS = 30000,
    /* Journals are polled less often than other queues, as that costs a few requests per table. */
    POLLS_PER_JOURNAL_POLL = 10,
};

typedef struct {
    Queue queue;
    void (*work)(Txn *txn, ChoreStep *step);
} ChoreKind;

static const ChoreKind CHORES[CHORE_COUNT] = {
    [CHORE_EXPIRY] = {QUEUE_EXPIRY, expiry_reap},
    [CHORE_SWEEP] = {QUEUE_SWEEP, sweep_continue},
    [CHORE_JOURNAL] = {QUEUE_JOURNAL, trim_journals},
    [CHORE_GARBAGE] = {QUEUE_GARBAGE, garbage_collect},
};

/* One pass over a queue, or over one table's part of it. */
typedef struct {
    Chore chore;
    ChoreStep step;
    int budget;
    ChoreStep attempt;
} Pass;

static void pass_begin(Pass *pass, Chore chore, const uint64_t *table) {
    *pass = (Pass){.chore = chore, .budget = BATCH_RECORDS};
    Key key;
    Bytes prefix = key_of_queue(&key, CHORES[chore].queue, table != NULL ? *table : 0);
    range_keep_prefix(&pass->step.left,
                      table != NULL ? prefix : bytes_first(prefix, QUEUE_PREFIX_SIZE));
}

static void work_batch(Txn *txn, void *context) {
    Pass *pass = context;
    pass->attempt = pass->step;
    pass->attempt.budget = pass->budget;
    CHORES[pass->chore].work(txn, &pass->attempt);
}

static bool write_batch(Caller *caller, Pass *pass, size_t growth) {
    pass->attempt.current.size = 0;
    pass->step.only_removes = growth == GROWTH_NONE;
    return store_write(caller, growth, work_batch, pass);
}

static bool pass_step(Caller *caller, Pass *pass) {
    bool may_grow = pass->chore == CHORE_SWEEP;
    if (!write_batch(caller, pass, may_grow ? GROWTH_SMALL : GROWTH_NONE)) {
        if (!may_grow || caller->error->code != ENOSPC) {
            return false;
        }
        error_clear(caller->error);
        if (!write_batch(caller, pass, GROWTH_NONE)) {
            return false;
        }
    }
    pass->step = pass->attempt;
    if (pass->step.finished && pass->step.lacks_room) {
        return error_set(
            caller->error, ENOSPC,
            "a new TTL holds, and needs room to be queued for each row; free some space");
    }
    return true;
}

static bool finish_pass(Caller *caller, Pass *pass) {
    pass->step.hurries = true;
    bool goes_on = true;
    while (goes_on) {
        if (!pass_step(caller, pass) || pass->step.finished) {
            break;
        }
        goes_on = cancellation_check(caller->cancellation, caller->error);
    }
    return !error_is_set(caller->error);
}

static bool run_pass(Caller *caller, Chore chore, const uint64_t *table) {
    Pass pass;
    pass_begin(&pass, chore, table);
    return finish_pass(caller, &pass);
}

bool table_is_tidy(Table *table) {
    return !table->schema->sweeping && !expiry_is_due(table);
}

bool table_tidy(Caller *caller, uint64_t table) {
    return run_pass(caller, CHORE_SWEEP, &table) && run_pass(caller, CHORE_EXPIRY, &table);
}

static bool reclaim_journals_and_garbage(Caller *caller) {
    run_pass(caller, CHORE_JOURNAL, NULL);
    /* Deleting garbage makes more: a table refers to rows, and those to histories and blobs. */
    Pass pass;
    do {
        pass_begin(&pass, CHORE_GARBAGE, NULL);
        finish_pass(caller, &pass);
    } while (pass.step.has_reclaimed && !error_is_set(caller->error));
    return !error_is_set(caller->error);
}

bool janitor_catch_up(Caller *caller) {
    Nanos clock = 0;
    Millis began = store_now(caller->store, &clock);
    if (run_pass(caller, CHORE_SWEEP, NULL) && run_pass(caller, CHORE_EXPIRY, NULL)) {
        store_release_time(caller->store, began);
    }
    return reclaim_journals_and_garbage(caller);
}

static void shorten_journals(Txn *txn, void *context) {
    trim_give_way(txn, *(const Shortage *)context);
}

static bool give_way(Store *store, Shortage shortage, Cancellation *cancellation) {
    Error error = {0};
    Caller caller = {
        .store = store, .error = &error, .spares_journals = true, .yields_to_bulk = true};
    /*
     * This write has no cancellation. With one it could become a bulk transaction, which waits for
     * admitted writers.
     */
    store_write(&caller, GROWTH_NONE, shorten_journals, &shortage);
    caller.cancellation = cancellation;
    return reclaim_journals_and_garbage(&caller);
}

struct Janitor {
    Cancellation cancellation;
    Store *store;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    _Atomic bool stopping;
    _Atomic Millis due[CHORE_COUNT]; /* changed under the lock */
    /* changed under the lock; cleared once the janitor has tried to free space */
    _Atomic Shortage shortage;
    pthread_cond_t has_given_way;
    gint64 failed_to_give_way_at; /* guarded by `lock` */

    /* Only the janitor's thread uses these. */
    Pass passes[CHORE_COUNT];
    bool passing[CHORE_COUNT];
    Millis began[CHORE_COUNT];
    Millis retry_pause[CHORE_COUNT]; /* 0 unless the last pass failed */
    Millis next_poll;
    unsigned polls;
};

void janitor_schedule(Store *store, Chore chore, Millis time) {
    Janitor *janitor = store->janitor;
    if (janitor != NULL && time < atomic_load(&janitor->due[chore])) {
        pthread_mutex_lock(&janitor->lock);
        atomic_store(&janitor->due[chore], MIN(time, atomic_load(&janitor->due[chore])));
        pthread_cond_signal(&janitor->wake);
        pthread_mutex_unlock(&janitor->lock);
    }
}

/*
 * Other mounts cannot wake this janitor, so on a shared store the leading mount polls the queues.
 * Returns the time of the next poll.
 */
static Millis poll_shared_store(Janitor *janitor, Millis now) {
    Engine *engine = janitor->store->engine;
    if (!engine_capabilities(engine)->has_other_writers) {
        return TIME_NEVER;
    }
    bool polls = now >= janitor->next_poll;
    janitor->next_poll = polls ? now + SHARED_POLL_MS : janitor->next_poll;
    bool leads = engine_leads(engine);
    janitor->polls += polls;
    for (Chore chore = 0; chore < CHORE_COUNT; chore++) {
        bool is_polled =
            polls && (chore != CHORE_JOURNAL || janitor->polls % POLLS_PER_JOURNAL_POLL == 1);
        if (is_polled || !leads) {
            atomic_store(&janitor->due[chore], leads ? now : TIME_NEVER);
        }
    }
    return janitor->next_poll;
}

/* Begins the passes that are due. Returns when the next pass is due, or 0 if any is under way. */
static Millis begin_due_passes(Janitor *janitor) {
    Nanos clock = 0;
    Millis now = store_now(janitor->store, &clock);
    Millis next = poll_shared_store(janitor, now);
    for (Chore chore = 0; chore < CHORE_COUNT; chore++) {
        Millis due = atomic_load(&janitor->due[chore]);
        /*
         * Skip the pause after the clock is set back: the store's time then stands still, so the
         * pause would not end.
         */
        bool rests = janitor->began[chore] <= now && now <= clock / NANOS_PER_MILLI;
        due = rests ? MAX(due, janitor->began[chore] + REST_MS) : due;
        if (!janitor->passing[chore] && due <= now) {
            atomic_store(&janitor->due[chore], TIME_NEVER);
            pass_begin(&janitor->passes[chore], chore, NULL);
            janitor->passing[chore] = true;
            janitor->began[chore] = now;
        }
        next = janitor->passing[chore] ? 0 : MIN(next, due);
    }
    return next;
}

/* Returns false when it is time to stop. */
static bool wait_for_work(Janitor *janitor) {
    pthread_mutex_lock(&janitor->lock);
    while (!janitor->stopping && janitor->shortage == SHORTAGE_NONE) {
        Millis next = begin_due_passes(janitor);
        if (next == 0) {
            break;
        }
        if (next == TIME_NEVER) {
            pthread_cond_wait(&janitor->wake, &janitor->lock);
        } else {
            struct timespec until = {next / 1000, next % 1000 * NANOS_PER_MILLI};
            pthread_cond_timedwait(&janitor->wake, &janitor->lock, &until);
        }
    }
    pthread_mutex_unlock(&janitor->lock);
    return !janitor->stopping;
}

/* Returns whether the failure is worth a report. Those of the quick retries would only repeat one.
 */
static bool retry_later(Janitor *janitor, Chore chore) {
    Millis pause = CLAMP(2 * janitor->retry_pause[chore], FIRST_RETRY_MS, LONGEST_RETRY_MS);
    janitor->retry_pause[chore] = pause;
    Nanos clock = 0;
    janitor_schedule(janitor->store, chore, store_now(janitor->store, &clock) + pause);
    return pause == FIRST_RETRY_MS || pause == LONGEST_RETRY_MS;
}

/*
 * After damage, retries one entry at a time and skips the bad entry, so that the rest is still
 * reclaimed. After any other failure, retries the pass later.
 */
static void recover(Janitor *janitor, Pass *pass, Error *error) {
    bool damaged = error_is_damage(error) && pass->attempt.current.size > 0;
    if (damaged && pass->budget > 1) {
        pass->budget = 1;
        return;
    }
    bool is_reported = true;
    if (damaged) {
        pass->step.current = pass->attempt.current;
        chore_skip_entry(&pass->step);
    } else {
        pass->step.finished = true;
        is_reported = retry_later(janitor, pass->chore);
    }
    if (is_reported) {
        error_add_context(error, "reclaiming space");
        store_report(janitor->store, error);
    }
}

static void end_pass(Janitor *janitor, Chore chore) {
    janitor->retry_pause[chore] = 0;
    if (chore == CHORE_EXPIRY && !janitor->passing[CHORE_SWEEP] &&
        atomic_load(&janitor->due[CHORE_SWEEP]) == TIME_NEVER) {
        store_release_time(janitor->store, janitor->began[chore]);
    }
}

static void advance(Janitor *janitor, Chore chore) {
    Pass *pass = &janitor->passes[chore];
    Error error = {0};
    Caller caller = {.store = janitor->store,
                     .error = &error,
                     .cancellation = &janitor->cancellation,
                     .spares_journals = true,
                     .yields_to_bulk = true};
    if (!pass_step(&caller, pass)) {
        if (!janitor->stopping) {
            recover(janitor, pass, &error);
        }
    } else if (pass->step.finished) {
        end_pass(janitor, chore);
    }
    janitor->passing[chore] = !pass->step.finished;
}

static void answer_shortage(Janitor *janitor) {
    bool has_given_way = give_way(janitor->store, janitor->shortage, &janitor->cancellation);
    pthread_mutex_lock(&janitor->lock);
    janitor->failed_to_give_way_at = has_given_way ? 0 : g_get_monotonic_time();
    janitor->shortage = SHORTAGE_NONE;
    pthread_cond_broadcast(&janitor->has_given_way);
    pthread_mutex_unlock(&janitor->lock);
}

static bool journals_can_give_way(Store *store) {
    Error ignored = {0};
    g_auto(Txn) txn = {0};
    return store_read(&(Caller){.store = store, .error = &ignored}, &txn) &&
           trim_can_give_way(&txn);
}

static void await_room(Janitor *janitor, int patience_ms) {
    Nanos deadline = time_now() + patience_ms * NANOS_PER_MILLI;
    struct timespec until = {deadline / (1000 * NANOS_PER_MILLI),
                             deadline % (1000 * NANOS_PER_MILLI)};
    int result = 0;
    while (janitor->shortage != SHORTAGE_NONE && result == 0) {
        result = pthread_cond_timedwait(&janitor->has_given_way, &janitor->lock, &until);
    }
}

RoomAnswer janitor_make_room(Store *store, Shortage shortage, int patience_ms) {
    Janitor *janitor = store->janitor;
    bool is_under_way = janitor != NULL && janitor->shortage != SHORTAGE_NONE;
    if (!is_under_way && !journals_can_give_way(store)) {
        return ROOM_NONE;
    }
    if (janitor == NULL) {
        return give_way(store, shortage, NULL) ? ROOM_ASKED : ROOM_NONE;
    }
    pthread_mutex_lock(&janitor->lock);
    RoomAnswer answer = ROOM_UNDER_WAY;
    gint64 failed_at = janitor->failed_to_give_way_at;
    if (failed_at != 0 && g_get_monotonic_time() - failed_at < G_TIME_SPAN_SECOND) {
        answer = ROOM_NONE;
    } else if (!is_under_way && janitor->shortage == SHORTAGE_NONE) {
        answer = ROOM_ASKED;
        janitor->shortage = shortage;
        pthread_cond_signal(&janitor->wake);
    }
    await_room(janitor, patience_ms);
    /* A caller that has waited this long may hold what the janitor is waiting for. */
    if (janitor->shortage != SHORTAGE_NONE && patience_ms >= 1000) {
        answer = ROOM_NONE;
    }
    pthread_mutex_unlock(&janitor->lock);
    return answer;
}

static void *run_janitor(void *context) {
    Janitor *janitor = context;
    pthread_setname_np(pthread_self(), "widefs-janitor");
    while (wait_for_work(janitor)) {
        if (janitor->shortage != SHORTAGE_NONE) {
            answer_shortage(janitor);
        }
        for (Chore chore = 0; chore < CHORE_COUNT; chore++) {
            if (janitor->passing[chore]) {
                advance(janitor, chore);
            }
        }
    }
    return NULL;
}

static bool keep_going(Cancellation *cancellation, Error *error) {
    if (((Janitor *)cancellation)->stopping) {
        return error_set_quiet(error, EINTR);
    }
    return true;
}

void janitor_start(Store *store) {
    Janitor *janitor = g_new0(Janitor, 1);
    janitor->cancellation.check = keep_going;
    janitor->store = store;
    pthread_mutex_init(&janitor->lock, NULL);
    pthread_cond_init(&janitor->wake, NULL);
    pthread_cond_init(&janitor->has_given_way, NULL);
    store->janitor = janitor;
    if (pthread_create(&janitor->thread, NULL, run_janitor, janitor) != 0) {
        g_error("cannot start a thread");
    }
}

void janitor_stop(Store *store) {
    Janitor *janitor = store->janitor;
    if (janitor == NULL) {
        return;
    }
    pthread_mutex_lock(&janitor->lock);
    janitor->stopping = true;
    pthread_cond_signal(&janitor->wake);
    pthread_mutex_unlock(&janitor->lock);
    pthread_join(janitor->thread, NULL);
    pthread_mutex_destroy(&janitor->lock);
    pthread_cond_destroy(&janitor->wake);
    pthread_cond_destroy(&janitor->has_given_way);
    store->janitor = NULL;
    g_free(janitor);
}
