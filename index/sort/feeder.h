/* Has another thread fill batches of bytes, a few ahead of the one that takes them. */
#pragma once

#include "store/base/bytes.h"
#include "store/base/cancellation.h"

typedef struct Feeder Feeder;

enum {
    /* Large enough that the threads seldom wake each other, and small enough for the cache. */
    FEEDER_BATCH_SIZE = 128 << 10
};

/* Adds to an empty batch. Returns whether more may follow. It runs on one thread at a time. */
typedef bool BatchFiller(void *context, GString *batch);

Feeder *feeder_new(BatchFiller *fill, void *context);

/* Stops the filler, and waits for it. feeder_free does so too. */
void feeder_stop(Feeder *feeder);
void feeder_free(Feeder *feeder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feeder, feeder_free)

/* For the filler: where it reports a failure, and how it learns that it should stop. */
Error *feeder_error(Feeder *feeder);
Cancellation *feeder_cancellation(Feeder *feeder);

/*
 * Gives the next batch, which may be empty and is borrowed until the next call. Returns false at
 * the end, or with `error` set. `cancellation` may be NULL, and is checked while it waits.
 */
bool feeder_next(Feeder *feeder, Bytes *batch, Cancellation *cancellation, Error *error);
