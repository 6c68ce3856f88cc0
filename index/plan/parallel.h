/* Does a long scan on several cores, each with a snapshot of the same commit. */
#pragma once

#include "index/plan/plan.h"

enum {
    /* A scan that gets this far is worth more threads. */
    LONG_SCAN = 16384,
};

typedef struct {
    /* What is left to scan, once matches have proved too many to be worth listing. */
    KeyRange range;
    uint64_t matches;
    GString *keys; /* of the matches, as strings; NULL if they were only counted */
} Slice;

/* Whether the query can be scanned on several cores, and would gain by it. */
bool parallel_is_possible(const Query *query);

/* Whether looking up the matches again would cost more than is saved. */
static inline bool parallel_is_dense(uint64_t matches, uint64_t rows) {
    return matches > 256 && matches > rows / 12;
}

/* Whether the query is known, without reading rows, to scan at least LONG_SCAN of them. */
bool parallel_is_known_long(const Query *query, Intervals keys);

/* Cut the range into some dozens of slices, or into two at most, in its direction. */
GArray *parallel_split(Table *table, const KeyRange *range);
GArray *parallel_halve(Table *table, const KeyRange *range);

/* Hands each slice to one thread. */
typedef struct SliceQueue SliceQueue;

/* NULL once all are taken, or the thread's own transaction has failed. */
Slice *slice_queue_take(SliceQueue *queue, const Table *table);

/* One thread's work. `table` is in the thread's own snapshot. */
typedef void SliceWork(SliceQueue *queue, Table *table, void *context);

/*
 * Runs the work on each core, the caller's included. Failures go into the table's transaction.
 * `slices` is NULL for work that has a queue of its own.
 */
void parallel_run(Table *table, GArray *slices, SliceWork *work, void *context);

/*
 * Tests the query's condition on all rows of `range`, and returns its slices, in its direction.
 * Failures go into the query's transaction.
 */
GArray *parallel_scan(const Query *query, Intervals keys, const KeyRange *range, bool lists_keys);
