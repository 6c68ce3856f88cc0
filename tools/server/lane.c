#include "tools/server/lane.h"

#include "tools/server/thread.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_EVENTS = 64,
    /* A client's next call mostly follows at once, so the lane polls before it sleeps. */
    SPIN_MICROS = 50,
    /* After this many polls in a row find no call, the lane polls only before every 16th sleep. */
    MOST_VAIN_SPINS = 16,
};

struct Lane {
    LaneHandler *handle;
    int events;
    int stop_event;
    bool may_spin;
    unsigned sleeps; /* since a spin last met a call */

    GMutex lock;
    GCond stopped;
    bool is_running;
};

static _Thread_local bool is_lane_thread;

static int await_events(Lane *lane, struct epoll_event *ready) {
    bool is_worth_it = lane->sleeps < MOST_VAIN_SPINS || lane->sleeps % MOST_VAIN_SPINS == 0;
    gint64 spin_end = lane->may_spin && is_worth_it ? g_get_monotonic_time() + SPIN_MICROS : 0;
    while (spin_end != 0 && g_get_monotonic_time() < spin_end) {
        int count = epoll_wait(lane->events, ready, MOST_EVENTS, 0);
        if (count > 0) {
            lane->sleeps = 0;
            return count;
        }
    }
    lane->sleeps++;
    return epoll_wait(lane->events, ready, MOST_EVENTS, -1);
}

static void note_stop(Lane *lane) {
    is_lane_thread = false;
    g_mutex_lock(&lane->lock);
    lane->is_running = false;
    g_cond_signal(&lane->stopped);
    g_mutex_unlock(&lane->lock);
}

/* The kernel reports again, to the next thread, any events that this one leaves unhandled. */
static void *run_lane(void *context) {
    Lane *lane = context;
    is_lane_thread = true;
    while (is_lane_thread) {
        struct epoll_event ready[MOST_EVENTS];
        int count = await_events(lane, ready);
        for (int i = 0; i < count && is_lane_thread; i++) {
            if (ready[i].data.ptr != NULL) {
                lane->handle(ready[i].data.ptr);
            } else {
                note_stop(lane);
            }
        }
    }
    return NULL;
}

bool lane_join(Lane *lane, int socket, void *member) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = member};
    return epoll_ctl(lane->events, EPOLL_CTL_ADD, socket, &event) == 0;
}

void lane_remove(Lane *lane, int socket) {
    epoll_ctl(lane->events, EPOLL_CTL_DEL, socket, NULL);
}

void lane_leave(Lane *lane, int socket) {
    lane_remove(lane, socket);
    is_lane_thread = !thread_start(run_lane, lane);
}

Lane *lane_new(LaneHandler *handle, Error *error) {
    Lane *lane = g_new0(Lane, 1);
    g_mutex_init(&lane->lock);
    g_cond_init(&lane->stopped);
    lane->handle = handle;
    /* On one core, spinning would only keep the client from sending its call. */
    lane->may_spin = g_get_num_processors() > 1;
    lane->events = epoll_create1(EPOLL_CLOEXEC);
    lane->stop_event = eventfd(0, EFD_CLOEXEC);
    /* It is set first, since the thread clears it. */
    lane->is_running = true;
    bool has_started = lane_join(lane, lane->stop_event, NULL) && thread_start(run_lane, lane);
    if (!has_started) {
        lane->is_running = false;
        error_set(error, EAGAIN, "cannot start serving; raise the limits on files and processes");
        lane_free(lane);
        return NULL;
    }
    return lane;
}

void lane_free(Lane *lane) {
    eventfd_write(lane->stop_event, 1);
    g_mutex_lock(&lane->lock);
    while (lane->is_running) {
        g_cond_wait(&lane->stopped, &lane->lock);
    }
    g_mutex_unlock(&lane->lock);
    close(lane->events);
    close(lane->stop_event);
    g_cond_clear(&lane->stopped);
    g_mutex_clear(&lane->lock);
    g_free(lane);
}
