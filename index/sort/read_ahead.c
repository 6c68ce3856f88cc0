#include "index/sort/read_ahead.h"

#include <stdatomic.h>

enum {
    BATCH_COUNT = 8,
    /* Past this, the filler is at most one batch ahead, and a batch's memory is not kept. */
    MOST_WAITING_BYTES = 8 << 20,
    POLL_MICROS = 20000,
};

struct ReadAhead {
    Cancellation cancellation;
    _Atomic bool stopping;
    BatchFiller *fill;
    void *context;
    Error error;
    GThread *thread;

    /* A ring. The filler owns the batch after the last filled one, and the taker the oldest. */
    GString *batches[BATCH_COUNT];
    uint64_t taken;
    GMutex lock; /* guards the rest */
    GCond changed;
    uint64_t filled;
    uint64_t returned;
    size_t waiting_bytes; /* in the batches that are filled and not returned */
    bool has_ended;
};

static bool keep_going(Cancellation *cancellation, Error *error) {
    if (((ReadAhead *)cancellation)->stopping) {
        return error_set_quiet(error, EINTR);
    }
    return true;
}

ReadAhead *read_ahead_new(BatchFiller *fill, void *context) {
    ReadAhead *ahead = g_new0(ReadAhead, 1);
    ahead->cancellation.check = keep_going;
    ahead->fill = fill;
    ahead->context = context;
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        ahead->batches[i] = g_string_new(NULL);
    }
    g_mutex_init(&ahead->lock);
    g_cond_init(&ahead->changed);
    return ahead;
}

void read_ahead_stop(ReadAhead *ahead) {
    g_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    g_cond_signal(&ahead->changed);
    g_mutex_unlock(&ahead->lock);
    if (ahead->thread != NULL) {
        g_thread_join(g_steal_pointer(&ahead->thread));
    }
}

void read_ahead_free(ReadAhead *ahead) {
    if (ahead == NULL) {
        return;
    }
    read_ahead_stop(ahead);
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        buffer_free(ahead->batches[i]);
    }
    g_cond_clear(&ahead->changed);
    g_mutex_clear(&ahead->lock);
    g_free(ahead);
}

Error *read_ahead_error(ReadAhead *ahead) {
    return &ahead->error;
}

Cancellation *read_ahead_cancellation(ReadAhead *ahead) {
    return &ahead->cancellation;
}

/* Call with the lock held. It is released meanwhile. */
static void fill_one(ReadAhead *ahead) {
    GString *batch = g_string_truncate(ahead->batches[ahead->filled % BATCH_COUNT], 0);
    g_mutex_unlock(&ahead->lock);
    bool has_more = ahead->fill(ahead->context, batch);
    g_mutex_lock(&ahead->lock);
    bool has_failed = error_is_set(&ahead->error);
    ahead->filled += !has_failed;
    ahead->waiting_bytes += batch->len;
    ahead->has_ended = has_failed || !has_more;
    g_cond_signal(&ahead->changed);
}

static bool has_room(const ReadAhead *ahead) {
    uint64_t count = ahead->filled - ahead->returned;
    return count < 2 || (count < BATCH_COUNT && ahead->waiting_bytes < MOST_WAITING_BYTES);
}

static void *fill_all(void *context) {
    ReadAhead *ahead = context;
    g_mutex_lock(&ahead->lock);
    while (!ahead->has_ended && !ahead->stopping) {
        if (has_room(ahead)) {
            fill_one(ahead);
        } else {
            g_cond_wait(&ahead->changed, &ahead->lock);
        }
    }
    g_mutex_unlock(&ahead->lock);
    return NULL;
}

/* Call with the lock held. */
static void await_batch(ReadAhead *ahead) {
    if (ahead->thread == NULL) {
        ahead->thread = g_thread_try_new("widefs-ahead", fill_all, ahead, NULL);
    }
    if (ahead->thread == NULL) {
        fill_one(ahead);
    } else {
        g_cond_wait_until(&ahead->changed, &ahead->lock, g_get_monotonic_time() + POLL_MICROS);
    }
}

/* Call with the lock held. */
static void return_batch(ReadAhead *ahead) {
    GString **batch = &ahead->batches[ahead->returned % BATCH_COUNT];
    ahead->returned++;
    ahead->waiting_bytes -= (*batch)->len;
    if ((*batch)->len > MOST_WAITING_BYTES) {
        buffer_free(*batch);
        *batch = g_string_new(NULL);
    }
    /* Waking a thread is slow, so the filler sleeps until half of the ring is free. */
    if (ahead->filled - ahead->returned <= BATCH_COUNT / 2) {
        g_cond_signal(&ahead->changed);
    }
}

bool read_ahead_next(ReadAhead *ahead, Bytes *batch, Cancellation *cancellation, Error *error) {
    g_mutex_lock(&ahead->lock);
    if (ahead->returned < ahead->taken) {
        return_batch(ahead);
    }
    while (ahead->taken == ahead->filled && !ahead->has_ended) {
        await_batch(ahead);
        g_mutex_unlock(&ahead->lock);
        if (!cancellation_check(cancellation, error)) {
            return false;
        }
        g_mutex_lock(&ahead->lock);
    }
    bool has_batch = ahead->taken < ahead->filled;
    g_mutex_unlock(&ahead->lock);
    if (!has_batch) {
        return error_adopt(error, &ahead->error);
    }
    *batch = bytes_of_buffer(ahead->batches[ahead->taken % BATCH_COUNT]);
    ahead->taken++;
    return true;
}
