/*
 * The caller fills one buffer while a thread sorts the other into a run. Half of the memory holds
 * runs, a quarter those two buffers, and a quarter the read buffers of a merge.
 */
#include "index/sort/sorter.h"

#include "index/sort/feeder.h"
#include "index/sort/merge.h"
#include "index/sort/sort_buffer.h"

#include <assert.h>

enum {
    /* Small buffers sort within the processor's cache; large ones leave fewer runs to merge. */
    FIRST_BUFFER_SIZE = 4 << 20,
    LARGEST_BUFFER_SIZE = 32 << 20,
};

/* While `thread` runs, it owns the job and the spill. */
typedef struct {
    GThread *thread;
    SortBuffer buffer;
    Spill *spill; /* NULL to keep the run in memory */
    Run run;
    Error error;
} Job;

struct Sorter {
    size_t memory;
    uint64_t count;
    uint64_t run_bytes;
    SortBuffer filling;
    Job job;
    Spill spill;
    GArray *runs;
    Merge *merge;
    Cancellation *cancellation;
    Feeder *feeder; /* if set, it owns the merge */
    Error *merge_error;
    Bytes batch; /* the records that are left of its last batch */
};

Sorter *sorter_new(const char *directory, size_t memory) {
    Sorter *sorter = g_new0(Sorter, 1);
    sorter->memory = memory;
    sorter->runs = g_array_new(FALSE, FALSE, sizeof(Run));
    spill_init(&sorter->spill, directory);
    return sorter;
}

static Run *run_at(const Sorter *sorter, size_t position) {
    return &g_array_index(sorter->runs, Run, position);
}

static void *do_job(void *context) {
    Job *job = context;
    sort_buffer_make_run(&job->buffer, job->spill, &job->run, &job->error);
    return NULL;
}

static bool finish_job(Sorter *sorter, Error *error) {
    Job *job = &sorter->job;
    if (job->thread != NULL) {
        g_thread_join(g_steal_pointer(&job->thread));
    }
    if (job->run.size > 0) {
        g_array_append_val(sorter->runs, job->run);
        job->run = (Run){0};
    }
    error_adopt(error, &job->error);
    return !error_is_set(&job->error);
}

void sorter_free(Sorter *sorter) {
    if (sorter == NULL) {
        return;
    }
    finish_job(sorter, &(Error){0});
    feeder_free(sorter->feeder);
    merge_free(sorter->merge);
    for (size_t i = 0; i < sorter->runs->len; i++) {
        g_free(run_at(sorter, i)->memory);
    }
    g_array_unref(sorter->runs);
    sort_buffer_reset(&sorter->filling, 0);
    sort_buffer_reset(&sorter->job.buffer, 0);
    spill_clear(&sorter->spill);
    g_free(sorter);
}

/* Swaps the buffers, and sorts the filled one if it has records. */
static bool start_job(Sorter *sorter, bool in_background, Error *error) {
    if (!finish_job(sorter, error)) {
        return false;
    }
    Job *job = &sorter->job;
    SortBuffer filled = sorter->filling;
    sorter->filling = job->buffer;
    job->buffer = filled;
    if (filled.count == 0) {
        return true;
    }
    sorter->run_bytes += filled.size;
    job->spill = sorter->run_bytes > sorter->memory / 2 ? &sorter->spill : NULL;
    if (in_background) {
        job->thread = g_thread_try_new("widefs-sort", do_job, job, NULL);
    }
    if (job->thread == NULL) {
        do_job(job);
    }
    return true;
}

static size_t next_buffer_size(const Sorter *sorter) {
    size_t size = FIRST_BUFFER_SIZE;
    while (size < LARGEST_BUFFER_SIZE && size < sorter->run_bytes / 16) {
        size *= 2;
    }
    return MIN(size, sorter->memory / 8);
}

bool sorter_add(Sorter *sorter, Bytes key, Bytes payload, Error *error) {
    assert(sorter->merge == NULL && key.size <= SORTER_MAX_KEY_SIZE && payload.size <= UINT32_MAX);
    size_t cost = sort_buffer_cost(key, payload);
    if (!sort_buffer_has_room(&sorter->filling, cost)) {
        if (!start_job(sorter, true, error)) {
            return false;
        }
        size_t usual = next_buffer_size(sorter);
        sort_buffer_reset(&sorter->filling, MAX(usual, cost));
    }
    sort_buffer_add(&sorter->filling, key, payload);
    sorter->count++;
    return true;
}

uint64_t sorter_count(const Sorter *sorter) {
    return sorter->count;
}

uint64_t sorter_size(const Sorter *sorter) {
    return sorter->run_bytes;
}

/* Replaces `count` runs by one in the file. */
static bool combine_runs(Sorter *sorter, size_t first, size_t count, Error *error) {
    Spill *spill = &sorter->spill;
    uint64_t offset = spill->size;
    g_autoptr(Merge) merge = merge_new(run_at(sorter, first), count, spill);
    while (cancellation_step(sorter->cancellation, error)) {
        const uint8_t *record = merge_next(merge, error);
        if (record == NULL) {
            break;
        }
        if (!spill_add(spill, bytes_of(record, record_size(record)), error)) {
            return false;
        }
    }
    if (error_is_set(error)) {
        return false;
    }
    if (!spill_flush(spill, error)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        run_discard(run_at(sorter, first + i), spill);
    }
    *run_at(sorter, first) = (Run){NULL, offset, spill->size - offset};
    g_array_remove_range(sorter->runs, (guint)first + 1, (guint)count - 1);
    return true;
}

/* Combines neighbours, which keeps the sort stable, until one merge can read all the runs. */
static bool reduce_runs(Sorter *sorter, Error *error) {
    size_t most = MAX(sorter->memory / 4 / MERGE_BUFFER_SIZE, 8);
    for (size_t first = 0; sorter->runs->len > most; first++) {
        size_t count = MIN(most, sorter->runs->len - most + 1);
        if (first + count > sorter->runs->len) {
            first = 0;
        }
        if (!combine_runs(sorter, first, count, error)) {
            return false;
        }
    }
    return true;
}

bool sorter_rewind(Sorter *sorter, Cancellation *cancellation, Error *error) {
    sorter->cancellation = cancellation;
    g_clear_pointer(&sorter->feeder, feeder_free);
    g_clear_pointer(&sorter->merge, merge_free);
    if (!start_job(sorter, false, error)) {
        return false;
    }
    if (!finish_job(sorter, error)) {
        return false;
    }
    sort_buffer_reset(&sorter->filling, 0);
    sort_buffer_reset(&sorter->job.buffer, 0);
    if (!reduce_runs(sorter, error)) {
        return false;
    }
    sorter->merge = merge_new((Run *)(void *)sorter->runs->data, sorter->runs->len, &sorter->spill);
    return true;
}

static bool merge_batch(void *context, GString *batch) {
    Sorter *sorter = context;
    while (batch->len < FEEDER_BATCH_SIZE) {
        const uint8_t *record = merge_next(sorter->merge, sorter->merge_error);
        if (record == NULL) {
            return false;
        }
        buffer_add(batch, bytes_of(record, record_size(record)));
    }
    return true;
}

void sorter_read_ahead(Sorter *sorter) {
    if (sorter->runs->len > 1) {
        sorter->feeder = feeder_new(merge_batch, sorter);
        sorter->merge_error = feeder_error(sorter->feeder);
        sorter->batch = BYTES_EMPTY;
    }
}

static const uint8_t *next_of_batch(Sorter *sorter, Error *error) {
    while (sorter->batch.size == 0) {
        if (!feeder_next(sorter->feeder, &sorter->batch, sorter->cancellation, error)) {
            return NULL;
        }
    }
    const uint8_t *record = sorter->batch.data;
    sorter->batch = bytes_skip(sorter->batch, record_size(record));
    return record;
}

bool sorter_next(Sorter *sorter, Bytes *key, Bytes *payload, Error *error) {
    if (!cancellation_step(sorter->cancellation, error)) {
        return false;
    }
    const uint8_t *record =
        sorter->feeder != NULL ? next_of_batch(sorter, error) : merge_next(sorter->merge, error);
    if (record == NULL) {
        return false;
    }
    *key = record_key(record);
    *payload = bytes_of(key->data + key->size, record_payload_size(record));
    return true;
}
