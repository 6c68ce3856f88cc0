#include "index/sort/feeder.h"

#include <stdatomic.h>

enum {
    BATCH_COUNT = 8,
    /* Past this, the filler is at most one batch ahead, and a batch's memory is not kept. */
    MOST_WAITING_BYTES = 8 << 20,
    POLL_MICROS = 20000,
};

struct Feeder {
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
    if (((Feeder *)cancellation)->stopping) {
        return error_set_quiet(error, EINTR);
    }
    return true;
}

Feeder *feeder_new(BatchFiller *fill, void *context) {
    Feeder *feeder = g_new0(Feeder, 1);
    feeder->cancellation.check = keep_going;
    feeder->fill = fill;
    feeder->context = context;
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        feeder->batches[i] = g_string_new(NULL);
    }
    g_mutex_init(&feeder->lock);
    g_cond_init(&feeder->changed);
    return feeder;
}

void feeder_stop(Feeder *feeder) {
    g_mutex_lock(&feeder->lock);
    feeder->stopping = true;
    g_cond_signal(&feeder->changed);
    g_mutex_unlock(&feeder->lock);
    if (feeder->thread != NULL) {
        g_thread_join(g_steal_pointer(&feeder->thread));
    }
}

void feeder_free(Feeder *feeder) {
    if (feeder == NULL) {
        return;
    }
    feeder_stop(feeder);
    for (size_t i = 0; i < BATCH_COUNT; i++) {
        buffer_free(feeder->batches[i]);
    }
    g_cond_clear(&feeder->changed);
    g_mutex_clear(&feeder->lock);
    g_free(feeder);
}

Error *feeder_error(Feeder *feeder) {
    return &feeder->error;
}

Cancellation *feeder_cancellation(Feeder *feeder) {
    return &feeder->cancellation;
}

/* Call with the lock held. It is released meanwhile. */
static void fill_one(Feeder *feeder) {
    GString *batch = g_string_truncate(feeder->batches[feeder->filled % BATCH_COUNT], 0);
    g_mutex_unlock(&feeder->lock);
    bool has_more = feeder->fill(feeder->context, batch);
    g_mutex_lock(&feeder->lock);
    bool has_failed = error_is_set(&feeder->error);
    feeder->filled += !has_failed;
    feeder->waiting_bytes += batch->len;
    feeder->has_ended = has_failed || !has_more;
    g_cond_signal(&feeder->changed);
}

static bool has_room(const Feeder *feeder) {
    uint64_t count = feeder->filled - feeder->returned;
    return count < 2 || (count < BATCH_COUNT && feeder->waiting_bytes < MOST_WAITING_BYTES);
}

static void *fill_all(void *context) {
    Feeder *feeder = context;
    g_mutex_lock(&feeder->lock);
    while (!feeder->has_ended && !feeder->stopping) {
        if (has_room(feeder)) {
            fill_one(feeder);
        } else {
            g_cond_wait(&feeder->changed, &feeder->lock);
        }
    }
    g_mutex_unlock(&feeder->lock);
    return NULL;
}

/* Call with the lock held. */
static void await_batch(Feeder *feeder) {
    if (feeder->thread == NULL) {
        feeder->thread = g_thread_try_new("widefs-feeder", fill_all, feeder, NULL);
    }
    if (feeder->thread == NULL) {
        fill_one(feeder);
    } else {
        g_cond_wait_until(&feeder->changed, &feeder->lock, g_get_monotonic_time() + POLL_MICROS);
    }
}

/* Call with the lock held. */
static void return_batch(Feeder *feeder) {
    GString **batch = &feeder->batches[feeder->returned % BATCH_COUNT];
    feeder->returned++;
    feeder->waiting_bytes -= (*batch)->len;
    if ((*batch)->len > MOST_WAITING_BYTES) {
        buffer_free(*batch);
        *batch = g_string_new(NULL);
    }
    /* Waking a thread is slow, so the filler sleeps until half of the ring is free. */
    if (feeder->filled - feeder->returned <= BATCH_COUNT / 2) {
        g_cond_signal(&feeder->changed);
    }
}

bool feeder_next(Feeder *feeder, Bytes *batch, Cancellation *cancellation, Error *error) {
    g_mutex_lock(&feeder->lock);
    if (feeder->returned < feeder->taken) {
        return_batch(feeder);
    }
    while (feeder->taken == feeder->filled && !feeder->has_ended) {
        await_batch(feeder);
        g_mutex_unlock(&feeder->lock);
        if (!cancellation_check(cancellation, error)) {
            return false;
        }
        g_mutex_lock(&feeder->lock);
    }
    bool has_batch = feeder->taken < feeder->filled;
    g_mutex_unlock(&feeder->lock);
    if (!has_batch) {
        return error_adopt(error, &feeder->error);
    }
    *batch = bytes_of_buffer(feeder->batches[feeder->taken % BATCH_COUNT]);
    feeder->taken++;
    return true;
}
