/* How the local engine's threads wait for each other. */
#include "store/engine/lmdb/local.h"

#include "store/engine/lmdb/guard.h"

enum {
    FAIRNESS_MICROS = 1000
};

typedef struct {
    GList link;
    pthread_cond_t wake;
    Moment since;
    bool has_turn;
} TurnWaiter;

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void local_wait(Local *local, pthread_cond_t *condition, Moment deadline) {
    if (deadline == MOMENT_NEVER) {
        pthread_cond_wait(condition, &local->mutex);
        return;
    }
    struct timespec until = {deadline / G_USEC_PER_SEC, deadline % G_USEC_PER_SEC * 1000};
    pthread_cond_timedwait(condition, &local->mutex, &until);
}

void local_await_change(Local *local) {
    local_wait(local, &local->changed, MOMENT_NEVER);
}

void local_announce_change(Local *local) {
    pthread_cond_broadcast(&local->changed);
}

void turn_take(Local *local) {
    if (local->is_turn_taken) {
        TurnWaiter waiter = {
            .link.data = &waiter,
            .wake = PTHREAD_COND_INITIALIZER,
            .since = g_get_monotonic_time(),
        };
        g_queue_push_tail_link(&local->turn_waiters, &waiter.link);
        while (!waiter.has_turn && local->is_turn_taken) {
            local_wait(local, &waiter.wake, MOMENT_NEVER);
        }
        g_queue_unlink(&local->turn_waiters, &waiter.link);
        pthread_cond_destroy(&waiter.wake);
    }
    local->is_turn_taken = true;
}

/*
 * Waking a thread takes ten times as long as a commit. So the turn goes to whichever thread gets
 * there first, unless the oldest waiter has waited FAIRNESS_MICROS.
 */
void turn_pass(Local *local) {
    TurnWaiter *first = g_queue_peek_head(&local->turn_waiters);
    local->is_turn_taken = first != NULL && g_get_monotonic_time() - first->since > FAIRNESS_MICROS;
    if (first != NULL) {
        first->has_turn = local->is_turn_taken;
        pthread_cond_signal(&first->wake);
    }
}

void tree_turn_take(Local *local) {
    uint64_t earlier = local->tree_turns_asked++;
    while (local->tree_turns_ended < earlier) {
        local_await_change(local);
    }
}

void tree_turn_pass(Local *local) {
    local->tree_turns_ended++;
    local_announce_change(local);
}

void local_await_older_txns(Local *local, Moment deadline) {
    uint64_t last_ticket = local->txns_begun;
    local->barriers++;
    while (g_get_monotonic_time() < deadline) {
        const LocalTxn *oldest = g_queue_peek_head(&local->open_txns);
        if (oldest == NULL || oldest->ticket > last_ticket) {
            break;
        }
        local_wait(local, &local->changed, deadline);
    }
    local->barriers--;
}

bool worker_start(Worker *worker, void *(*run)(void *), Local *local, Error *error) {
    /* The worker inherits this mask, so that signals go to the program's own threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    guard_allow_signals(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    condition_init(&worker->wake);
    int result = pthread_create(&worker->thread, NULL, run, local);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    worker->is_running = result == 0;
    return result == 0 || error_set(error, result, "cannot start a thread: %s", g_strerror(result));
}

void worker_stop(Worker *worker, Local *local) {
    if (worker->is_running) {
        local_lock(local);
        local->is_closing = true;
        pthread_cond_signal(&worker->wake);
        local_unlock(local);
        pthread_join(worker->thread, NULL);
    }
}

void worker_idle(Worker *worker, Local *local) {
    worker->is_idle = true;
    local_wait(local, &worker->wake, MOMENT_NEVER);
    worker->is_idle = false;
}

void worker_wake_if_idle(Worker *worker) {
    if (worker->is_idle) {
        worker->is_idle = false;
        pthread_cond_signal(&worker->wake);
    }
}
