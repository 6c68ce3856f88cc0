/* The local engine: a write-ahead log and an in-memory table in front of LMDB, in one directory. */
#pragma once

#include "store/engine/compaction.h"

typedef struct {
    bool read_only;
    /*
     * With `read_only`: if another process owns the store, reads it as it is at this moment, rather
     * than fail. Only one snapshot can then be open at a time.
     */
    bool may_visit;
    /* Creates no store. `read_only` implies it. */
    bool must_exist;
    /* For lmdb_engine_create: the new store stays marked as unfinished until it is filled. */
    bool is_copy;
    /* Told to whoever else tries to open the store, such as "mounted at /mnt". May be NULL. */
    const char *purpose;
    /* The size at which the in-memory table goes to LMDB; 0 for the default. */
    size_t flush_bytes;
} LmdbOptions;

/*
 * Opens the store in `directory`, creating it if that is absent or empty, and replays its log.
 * Waits for an owner that is on its way out. Starts threads, so fork first.
 */
Engine *lmdb_engine_open(const char *directory, const LmdbOptions *options, Error *error);

/* Whether some process has the store open. */
bool lmdb_engine_is_owned(const char *directory);

/* Fills a new, empty engine from a snapshot. */
typedef bool EngineFiller(EngineTxn *source, Engine *target, void *context);

/* Like engine_compact, for a store that is not open. */
bool lmdb_engine_compact(const char *directory, Compaction *compaction, Error *error);

/*
 * Replaces a store's data by what `fill` makes of a snapshot. A crash leaves the old or the new.
 * The store must be open read-only, and not as a visitor.
 */
bool lmdb_engine_replace(EngineTxn *source, EngineFiller *fill, void *context);

/* Makes a store in a new or empty directory. After a failure, nothing of it is left. */
bool lmdb_engine_create(const char *directory, EngineTxn *source, EngineFiller *fill,
                        void *context);

/* Fills an empty local engine from a snapshot of another, mostly by whole blocks. */
bool lmdb_engine_clone(EngineTxn *source, Engine *target, Cancellation *cancellation,
                       uint64_t *records, uint64_t *bytes);
