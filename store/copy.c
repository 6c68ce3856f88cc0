#include "store/copy.h"

#include "store/engine/lmdb/lmdb_engine.h"
#include "store/row_count.h"

/* Small enough for any engine to hold until the commit, and large enough to be worth a sync. */
enum {
    BATCH_BYTES = 64 << 20
};

typedef struct {
    int space;
    guint ranges; /* how many key ranges of this space have been begun */
    KeyRange left;
    uint64_t records;
    uint64_t bytes;
    bool is_finished;
} Place;

typedef struct {
    EngineTxn *source;
    CopyProgress *progress;
    Place committed;
    Place attempt;
} Copy;

static Bytes key_of_mark(Key *key) {
    return key_of_catalog(key, CATALOG_UNFINISHED, 0);
}

bool copy_check_finished(EngineTxn *txn) {
    Key key;
    Bytes value;
    return !engine_get(txn, key_of_mark(&key), &value) ||
           error_set(engine_error(txn), EIO, ENGINE_UNFINISHED_COPY);
}

static void begin_next_range(Place *place, GArray *const *salvaged) {
    for (; place->space < SPACE_COUNT; place->space++, place->ranges = 0) {
        const GArray *ids = salvaged != NULL ? salvaged[place->space] : NULL;
        if (place->ranges < (ids != NULL ? ids->len : 1)) {
            Key key;
            uint64_t id = ids != NULL ? g_array_index(ids, uint64_t, place->ranges) : 0;
            Bytes prefix = key_of_id(&key, (Space)place->space, id);
            range_set_under(&place->left, ids != NULL ? prefix : bytes_first(prefix, 1), NULL);
            place->ranges++;
            return;
        }
    }
    place->is_finished = true;
}

static void mark_unfinished(EngineTxn *target, G_GNUC_UNUSED void *context) {
    Key key;
    if (!engine_is_empty(target)) {
        error_set(engine_error(target), ENOTEMPTY, "the target holds a store; name a new one");
    }
    engine_put(target, key_of_mark(&key), BYTES_EMPTY);
}

static bool next_record(const Copy *copy, EngineScan *scan, Bytes *key, Bytes *value) {
    Error *error = engine_error(copy->source);
    while (!error_is_set(error) && cancellation_step(copy->progress->cancellation, error)) {
        if (engine_next(scan, key, value)) {
            return true;
        }
        if (error->code != EIO || copy->progress->salvaged == NULL) {
            break;
        }
        error_clear(error);
    }
    return false;
}

static bool is_row_count(Bytes key) {
    return key.size > 1 && key.data[0] == SPACE_CATALOG && key.data[1] == CATALOG_ROW_COUNT;
}

/* Returns false if the batch is full or has failed. */
static bool copy_range(Copy *copy, EngineTxn *target) {
    Place *place = &copy->attempt;
    g_autoptr(EngineScan) scan = engine_scan_reuse_key(engine_scan(copy->source, &place->left));
    Bytes key;
    Bytes value;
    while (next_record(copy, scan, &key, &value)) {
        if (place->bytes - copy->committed.bytes >= BATCH_BYTES) {
            range_keep_from(&place->left, key);
            return false;
        }
        /* A count that the target's writers leave alone would be wrong after a copy back. */
        if (row_count_is_kept_by(engine_of(target)) || !is_row_count(key)) {
            engine_put(target, key, value);
        }
        place->records++;
        place->bytes += key.size + value.size;
        copy->progress->records = place->records;
        copy->progress->bytes = place->bytes;
    }
    return !error_is_set(engine_error(target));
}

static void copy_batch(EngineTxn *target, void *context) {
    Copy *copy = context;
    Place *place = &copy->attempt;
    *place = copy->committed;
    while (!place->is_finished && copy_range(copy, target)) {
        begin_next_range(place, copy->progress->salvaged);
    }
    Key key;
    if (place->is_finished) {
        engine_delete(target, key_of_mark(&key));
    }
}

static bool prepare(EngineTxn *source, Engine *target, const CopyProgress *progress) {
    Error *error = engine_error(source);
    /* Checksums do not reveal a lost page, so verify the source before trusting a scan of it. */
    if (progress->salvaged == NULL && !engine_verify(source, progress->cancellation)) {
        return false;
    }
    engine_skip_ids(target, engine_skip_ids(engine_of(source), 0, error), error);
    return !error_is_set(error);
}

bool copy_local_store(EngineTxn *source, Engine *target, void *context) {
    CopyProgress *progress = context;
    if (!copy_check_finished(source) || !prepare(source, target, progress)) {
        return false;
    }
    return lmdb_engine_clone(source, target, progress->cancellation, &progress->records,
                             &progress->bytes);
}

bool copy_store(EngineTxn *source, Engine *target, void *progress) {
    Error *error = engine_error(source);
    Copy copy = {.source = source, .progress = progress};
    begin_next_range(&copy.committed, copy.progress->salvaged);
    if (!copy_check_finished(source) ||
        !engine_run(target, ENGINE_BULK, mark_unfinished, NULL, error)) {
        return false;
    }
    if (!prepare(source, target, progress)) {
        return false;
    }
    while (!copy.committed.is_finished) {
        if (!engine_run(target, ENGINE_BULK, copy_batch, &copy, error)) {
            return false;
        }
        copy.committed = copy.attempt;
    }
    return !error_is_set(error);
}
