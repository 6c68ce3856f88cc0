/*
 * Syncs a file on another thread while it is still being written. The final sync then has little
 * left to wait for, in the page cache and in the disk's own cache.
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>

/* Starts as {0}. */
typedef struct {
    GThread *thread;
    atomic_bool is_running;
    /* These are the thread's while it runs. */
    int descriptor;
    int failure;
} EarlySync;

/* Does nothing while the last sync is still under way. */
void early_sync_start(EarlySync *sync, int descriptor);

/*
 * Waits for the sync. Returns 0, or the errno of any that has failed. The caller must report that,
 * since the kernel tells a descriptor of a lost write only once.
 */
int early_sync_finish(EarlySync *sync);
