/* Gives a store's free space back to the disk, while its readers and writers go on. */
#pragma once

#include "store/engine/engine.h"

#define ENGINE_CANNOT_COMPACT "a cluster manages its own space; use MongoDB's compact command"

/* Only the thread that compacts uses it, so `cancellation` is the place to read the progress. */
typedef struct {
    Cancellation *cancellation; /* may be NULL */
    uint64_t copied_bytes;
    uint64_t expected_bytes; /* an estimate, or 0 while there is none */
    /* Older snapshots still read the old data, whose space returns when they end. */
    bool is_space_held;
} Compaction;

/* A failure or a crash changes no data. The caller must hold no admission and no transaction. */
bool engine_compact(Engine *engine, Compaction *compaction, Error *error);
