/* The state of an open store, for the files of this layer alone. */
#pragma once

#include "store/store.h"

#include <stdatomic.h>

typedef struct Janitor Janitor;

struct Store {
    Engine *engine;
    StoreOptions options;
    Janitor *janitor;

    /*
     * The latest time seen. If the clock is set back, the store keeps to this time until all that
     * has expired is reclaimed.
     */
    _Atomic Millis latest_time;

    /* The highest journal position that a transaction has taken or seen. */
    _Atomic Position last_position;
    /* The bytes added to the journals since the janitor was last told to trim them at once. */
    _Atomic uint64_t untrimmed_bytes;
    /* How many records of lineages the janitor's last pass over them has left. */
    _Atomic uint64_t lineage_records;
    /* When the next such pass is due. */
    _Atomic Millis lineage_pass_due;

    GMutex lock;
    GHashTable *schemas; /* under `lock`: table id to its last decoded Schema */
    GHashTable *pins;    /* under `lock`: blob id to its Pin */
    /* How many blobs the janitor has begun to delete. Changed under the lock. */
    _Atomic uint64_t blobs_taken;
};

Millis store_now(Store *store, Nanos *clock);
void store_save_time(Txn *txn);

/* Lets time follow the clock again, now that all that expired by `reaped` is gone. */
void store_release_time(Store *store, Millis reaped);

/* Gives up the schemas that the transaction's tables hold. */
void tables_release(Txn *txn);

/* Stops the body, and has store_write run it again. */
void txn_run_again(Txn *txn);
