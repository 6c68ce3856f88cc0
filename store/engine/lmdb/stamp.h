/*
 * The stamp is a file that says how far the store is known to be durable. It reveals when the
 * log or the tree has lost its newest part, which would otherwise look like an earlier, sound
 * state. The stamp is never synced, so it may lag or be missing.
 */
#pragma once

#include "store/engine/lmdb/disk.h"

/* Starts as {0}. */
typedef struct {
    File file;
    uint64_t secret;
} Stamp;

typedef enum {
    STAMP_COMMIT,
    /* The next id in the checkpoint of a bulk commit, which the log knows nothing of. */
    STAMP_NEXT_ID,
    STAMP_ENTRY_COUNT,
} StampEntry;

/* Gives each entry's number, or 0 if the store with this secret has not written it. */
void stamp_open(Stamp *stamp, const File *directory, bool read_only, uint64_t secret,
                uint64_t numbers[STAMP_ENTRY_COUNT]);

void stamp_write(const Stamp *stamp, StampEntry entry, uint64_t number);
