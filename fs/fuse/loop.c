#include "fs/fuse/loop.h"

#include "store/base/heap.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    /* A process's next request mostly follows at once, and waking up costs more than serving it. */
    SPIN_MICROS = 100,
    MOST_VAIN_SPINS = 16,
    MOST_IDLE_THREADS = 16,
    /* Bounds the wait for a queue that busy processes keep filling. */
    DRAIN_MICROS = 200 * 1000,
};

struct Loop {
    struct fuse_session *session;
    GSourceFunc ended;
    void *context;
    bool maps_direct_files;
    gint64 spin_micros;
    unsigned sleeps; /* how often the leader has slept since a spin last found a request */
    int stop_event;
    _Atomic gint64 stop_time; /* 0 while running */

    GMutex lock; /* guards the rest */
    GCond vacancy;
    GCond departure;
    bool has_leader;
    bool finished;
    unsigned threads;
    unsigned idle_threads;
};

static _Thread_local bool is_leader;

/* Since Linux 6.6, a file that is read past the page cache can be mapped all the same. */
static bool allow_direct_maps(G_GNUC_UNUSED const struct fuse_buf *greeting,
                              G_GNUC_UNUSED struct fuse_init_out *answer) {
#ifdef FUSE_INIT_EXT
    /* FUSE_DIRECT_IO_ALLOW_MMAP is bit 36, and `flags2` holds the bits from 32 on. */
    const uint32_t flag = 1 << (36 - 32);
    const struct fuse_init_in *offer = (const void *)((struct fuse_in_header *)greeting->mem + 1);
    if ((offer->flags & FUSE_INIT_EXT) != 0 && (offer->flags2 & flag) != 0) {
        answer->flags |= FUSE_INIT_EXT;
        answer->flags2 |= flag;
        return true;
    }
#endif
    return false;
}

/*
 * libfuse before 3.17 never sets FUSE_PARALLEL_DIROPS in its INIT reply, and without it a waiting
 * request blocks its whole directory. So the reply is caught in a pipe and amended.
 */
static bool answer_greeting(struct fuse_session *session, const struct fuse_buf *greeting,
                            bool *maps_direct_files) {
    int device = fuse_session_fd(session);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) {
        return false;
    }
    int saved = fcntl(device, F_DUPFD_CLOEXEC, 0);
    struct {
        struct fuse_out_header header;
        struct fuse_init_out body;
    } answer = {0};
    bool answered = saved >= 0 && dup3(ends[1], device, O_CLOEXEC) >= 0;
    if (answered) {
        fuse_session_process_buf(session, greeting);
        ssize_t size = read(ends[0], &answer, sizeof answer);
        answer.body.flags |= FUSE_PARALLEL_DIROPS;
        *maps_direct_files = allow_direct_maps(greeting, &answer.body);
        answered = dup3(saved, device, O_CLOEXEC) >= 0 && size > 0 &&
                   write(device, &answer, (size_t)size) == size;
    }
    close(saved);
    close(ends[0]);
    close(ends[1]);
    return answered;
}

Loop *loop_new(struct fuse_session *session, GSourceFunc ended, void *context, Error *error) {
    struct fuse_buf greeting = {0};
    bool maps_direct_files = false;
    bool greeted = fuse_session_receive_buf(session, &greeting) > 0 &&
                   answer_greeting(session, &greeting, &maps_direct_files) &&
                   !fuse_session_exited(session) &&
                   fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK) == 0;
    free(greeting.mem);
    int stop_event = greeted ? eventfd(0, EFD_CLOEXEC) : -1;
    if (stop_event < 0) {
        error_set_errno(error, "cannot start talking to the kernel");
        return NULL;
    }
    Loop *loop = g_new0(Loop, 1);
    loop->session = session;
    loop->ended = ended;
    loop->context = context;
    /* On one core, spinning would only keep the process from sending its request. */
    loop->spin_micros = g_get_num_processors() > 1 ? SPIN_MICROS : 0;
    loop->maps_direct_files = maps_direct_files;
    loop->stop_event = stop_event;
    g_mutex_init(&loop->lock);
    g_cond_init(&loop->vacancy);
    g_cond_init(&loop->departure);
    return loop;
}

/*
 * How long to poll before sleeping. Polling that keeps finding nothing only takes processor time
 * from the client, so it then becomes rare.
 */
static gint64 choose_spin(const Loop *loop) {
    bool is_worth_it = loop->sleeps < MOST_VAIN_SPINS || loop->sleeps % MOST_VAIN_SPINS == 0;
    return is_worth_it ? loop->spin_micros : 0;
}

/* Returns false when there is no more to serve. */
static bool receive(Loop *loop, struct fuse_buf *request) {
    gint64 spin_end = 0;
    bool has_slept = false;
    for (;;) {
        gint64 stop_time = atomic_load(&loop->stop_time);
        if (stop_time != 0 && g_get_monotonic_time() > stop_time + DRAIN_MICROS) {
            return false;
        }
        int size = fuse_session_receive_buf(loop->session, request);
        if (size != -EAGAIN && size != -EINTR) {
            if (has_slept) {
                loop->sleeps++;
            } else if (spin_end != 0) {
                loop->sleeps = 0;
            }
            return size > 0;
        }
        if (stop_time != 0) {
            return false;
        }
        gint64 now = g_get_monotonic_time();
        spin_end = spin_end != 0 ? spin_end : now + choose_spin(loop);
        if (now >= spin_end) {
            struct pollfd events[] = {{.fd = fuse_session_fd(loop->session), .events = POLLIN},
                                      {.fd = loop->stop_event, .events = POLLIN}};
            poll(events, G_N_ELEMENTS(events), -1);
            has_slept = true;
        }
    }
}

/* Waits to become the leader, unless the thread is not needed. */
static void take_lead(Loop *loop) {
    g_mutex_lock(&loop->lock);
    while (loop->has_leader && !loop->finished && loop->idle_threads < MOST_IDLE_THREADS) {
        loop->idle_threads++;
        g_cond_wait(&loop->vacancy, &loop->lock);
        loop->idle_threads--;
    }
    is_leader = !loop->has_leader && !loop->finished;
    loop->has_leader = true;
    g_mutex_unlock(&loop->lock);
}

static void finish(Loop *loop) {
    is_leader = false;
    g_mutex_lock(&loop->lock);
    loop->finished = true;
    g_cond_broadcast(&loop->vacancy);
    g_mutex_unlock(&loop->lock);
    g_idle_add(loop->ended, loop->context);
}

static void *serve(void *context) {
    Loop *loop = context;
    struct fuse_buf request = {0};
    for (;;) {
        if (!is_leader) {
            take_lead(loop);
        }
        if (!is_leader) {
            break;
        }
        if (receive(loop, &request)) {
            fuse_session_process_buf(loop->session, &request);
            heap_note_work();
        } else {
            finish(loop);
        }
    }
    free(request.mem);
    g_mutex_lock(&loop->lock);
    loop->threads--;
    g_cond_signal(&loop->departure);
    g_mutex_unlock(&loop->lock);
    return NULL;
}

/* Wakes or starts a thread to lead. If none can be started, a busy thread leads when it is done. */
static void offer_lead(Loop *loop) {
    g_mutex_lock(&loop->lock);
    loop->has_leader = false;
    if (loop->idle_threads > 0) {
        g_cond_signal(&loop->vacancy);
    } else {
        GThread *thread = g_thread_try_new("requests", serve, loop, NULL);
        if (thread != NULL) {
            loop->threads++;
            g_thread_unref(thread);
        }
    }
    g_mutex_unlock(&loop->lock);
}

bool loop_maps_direct_files(const Loop *loop) {
    return loop->maps_direct_files;
}

void loop_start(Loop *loop) {
    offer_lead(loop);
}

void loop_hand_over(Loop *loop) {
    if (is_leader) {
        is_leader = false;
        offer_lead(loop);
    }
}

void loop_stop(Loop *loop) {
    atomic_store(&loop->stop_time, g_get_monotonic_time());
    eventfd_write(loop->stop_event, 1);
    g_mutex_lock(&loop->lock);
    while (loop->threads > 0) {
        g_cond_wait(&loop->departure, &loop->lock);
    }
    g_mutex_unlock(&loop->lock);
    close(loop->stop_event);
    g_mutex_clear(&loop->lock);
    g_cond_clear(&loop->vacancy);
    g_cond_clear(&loop->departure);
    g_free(loop);
}
