/* Copies a whole store, record by record, between any two engines. */
#pragma once

#include "store/engine/engine.h"

typedef struct {
    Cancellation *cancellation; /* may be NULL */
    /*
     * To salvage a damaged store: for each space, the sorted ids whose records to copy, or NULL for
     * all. Unreadable records are then skipped. NULL for an ordinary copy.
     */
    GArray *const *salvaged;
    /* How much has been copied so far. */
    uint64_t records;
    uint64_t bytes;
} CopyProgress;

/*
 * `progress` is a CopyProgress. Errors are set in the error of `source`. The target must be empty,
 * and the source undamaged unless it is salvaged. The copy is durable on return; until then, the
 * target refuses to open as a store.
 */
bool copy_store(EngineTxn *source, Engine *target, void *progress);

/* A faster filler for lmdb_engine_create, if the source is local too. It salvages nothing. */
bool copy_local_store(EngineTxn *source, Engine *target, void *context);

/* Refuses, with EIO, what an interrupted copy has left. */
bool copy_check_finished(EngineTxn *txn);
