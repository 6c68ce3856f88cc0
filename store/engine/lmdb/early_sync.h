/*
 * Syncs a file on another thread while it is still being written. The sync of the commit then has
 * little left to wait for, in the page cache and in the disk's own cache.
 */
#pragma once

#include "store/engine/lmdb/disk.h"

#include <stdatomic.h>

/* Starts as {0}. */
typedef struct {
    const File *file;
    GThread *thread;
    atomic_bool is_running;
    Error failure; /* the thread's while it runs */
} EarlySync;

/* Does nothing while the last sync is still under way. */
void early_sync_start(EarlySync *sync, const File *file);

/* Waits for the sync, and returns false if any has failed. */
bool early_sync_finish(EarlySync *sync, Error *error);
