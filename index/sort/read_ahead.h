/* Has another thread fill batches of bytes, a few ahead of the one that takes them. */
#pragma once

#include "store/base/bytes.h"
#include "store/base/cancellation.h"

typedef struct ReadAhead ReadAhead;

enum {
    /* Large enough that the threads seldom wake each other, and small enough for the cache. */
    READ_AHEAD_BATCH_SIZE = 128 << 10
};

/* Adds to an empty batch. Returns whether more may follow. It runs on one thread at a time. */
typedef bool BatchFiller(void *context, GString *batch);

ReadAhead *read_ahead_new(BatchFiller *fill, void *context);

/* Stops the filler, and waits for it. read_ahead_free does so too. */
void read_ahead_stop(ReadAhead *ahead);
void read_ahead_free(ReadAhead *ahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadAhead, read_ahead_free)

/* For the filler: where it reports a failure, and how it learns that it should stop. */
Error *read_ahead_error(ReadAhead *ahead);
Cancellation *read_ahead_cancellation(ReadAhead *ahead);

/*
 * Gives the next batch, which may be empty and is borrowed until the next call. Returns false at
 * the end, or with `error` set. `cancellation` may be NULL, and is checked while it waits.
 */
bool read_ahead_next(ReadAhead *ahead, Bytes *batch, Cancellation *cancellation, Error *error);
