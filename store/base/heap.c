/*
 * After any work a timer watches the process, and trims the heap when it comes to rest. The timer
 * then stops, so that an idle daemon sleeps.
 */
#include "store/base/heap.h"

#include <glib.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>

enum {
    TICK_MILLIS = 1000,
    /* A tick in which the process ran for less than this is quiet. */
    QUIET_MICROS = 10 * 1000,
    /* The engine flushes a second after the last write, and frees its table only then. */
    QUIET_TICKS_BEFORE_SLEEP = 2,
    /* A daemon that never rests is trimmed this rarely, since it will soon use some pages again. */
    BUSY_TICKS_PER_TRIM = 15,
    /*
     * A trim leaves alone the free end of each thread's arena. The C library lets that grow to
     * 64 MiB, unless it is given a limit.
     */
    LARGEST_KEPT_BYTES = 4 << 20,
};

static atomic_bool may_start_timer;

/* Only the main loop uses these. */
static struct {
    gint64 processor_micros;
    unsigned quiet_ticks;
    unsigned busy_ticks; /* since the last trim */
} watch;

static gint64 processor_micros(void) {
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (gint64)used.tv_sec * G_USEC_PER_SEC + used.tv_nsec / 1000;
}

static gboolean tick(G_GNUC_UNUSED void *context) {
    bool is_quiet = processor_micros() - watch.processor_micros < QUIET_MICROS;
    watch.quiet_ticks = is_quiet ? watch.quiet_ticks + 1 : 0;
    watch.busy_ticks += is_quiet ? 0 : 1;
    bool is_due = is_quiet ? watch.busy_ticks > 0 : watch.busy_ticks >= BUSY_TICKS_PER_TRIM;
    if (is_due) {
        malloc_trim(0);
        watch.busy_ticks = 0;
    }
    watch.processor_micros = processor_micros();
    if (watch.quiet_ticks < QUIET_TICKS_BEFORE_SLEEP) {
        return G_SOURCE_CONTINUE;
    }
    watch.quiet_ticks = 0;
    may_start_timer = true;
    return G_SOURCE_REMOVE;
}

void heap_enable_trimming(void) {
    mallopt(M_TRIM_THRESHOLD, LARGEST_KEPT_BYTES);
    mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT_BYTES);
    may_start_timer = true;
}

void heap_note_work(void) {
    if (!atomic_load_explicit(&may_start_timer, memory_order_relaxed)) {
        return;
    }
    bool is_first = atomic_exchange(&may_start_timer, false);
    if (is_first) {
        g_timeout_add(TICK_MILLIS, tick, NULL);
    }
}

void heap_note_release(void) {
    watch.busy_ticks = MAX(watch.busy_ticks, 1);
    heap_note_work();
}
