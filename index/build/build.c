#include "index/build/build.h"

#include "index/build/gather.h"
#include "index/entry/maintain.h"
#include "index/sort/feeder.h"

enum {
    /* A batch is one transaction, which the table's writers must wait for. */
    BATCH_SIZE = 4 << 20,
    SMALL_BATCH_SIZE = 128 << 10,
    SHARED_BATCH_SIZE = SMALL_BATCH_SIZE - (8 << 10),
};

typedef struct {
    const BuildJob *job;
    Caller *caller;
    _Atomic unsigned *percent;
    Sorter *sorter;
    Bytes batch; /* keys and payloads, as strings */
    const char *failure;
} Build;

static bool has_marks(Txn *txn, const Index *index) {
    Key space;
    g_autoptr(EngineScan) scan =
        txn_scan_under(txn, build_key(&space, index, BUILD_KEY_MARK), NULL);
    Bytes key;
    Bytes value;
    return engine_next(scan, &key, &value);
}

static bool is_marked(Txn *txn, const Index *index, Bytes row) {
    Key space;
    Bytes value;
    return engine_get(txn->engine, maintain_mark_key(&space, index, row), &value);
}

/*
 * Whether a unique entry may be stored. If another row has the same values, whichever row has
 * expired is reclaimed. Two live rows are an error.
 */
static bool gets_its_key(Table *table, const Index *index, const Entry *entry) {
    Entry held;
    if (!entry_get(table->txn, index, entry->key, &held) || bytes_equal(held.row, entry->row)) {
        return true;
    }
    Row row;
    if (entry_is_live(entry, table, index, &row)) {
        return maintain_check_unique(table, index, entry->key, entry->row);
    }
    maintain_reclaim(table, index, entry->row);
    return false;
}

static bool must_load(Table *table, const Index *index, bool any_marks, Bytes key, Bytes payload) {
    if (!any_marks && !index->definition.unique) {
        return true;
    }
    Entry entry;
    if (!entry_parse(&entry, table->txn, index, key, payload)) {
        return false;
    }
    if (any_marks && is_marked(table->txn, index, entry.row)) {
        return false;
    }
    return !entry.exclusive || gets_its_key(table, index, &entry);
}

static void load_entries(Table *table, const Index *index, Bytes batch) {
    Txn *txn = table->txn;
    bool any_marks = has_marks(txn, index);
    Key space;
    Bytes key = BYTES_EMPTY;
    Decoder decoder = decoder_of(batch);
    while (decoder.left > 0 && txn_ok(txn)) {
        key = decode_string(&decoder);
        Bytes payload = decode_string(&decoder);
        if (must_load(table, index, any_marks, key, payload)) {
            txn_put(txn, entry_engine_key(&space, index, key), payload);
        }
    }
    txn_put(txn, build_key(&space, index, BUILD_KEY_PROGRESS), key);
}

static void load_batch(Txn *txn, void *context) {
    const Build *build = context;
    Table *table = NULL;
    const Index *index = build_find_index(build->job, txn, &table);
    if (index != NULL) {
        /*
         * No other writer may run meanwhile, or the batch could miss that writer's mark on a row.
         */
        engine_isolate(txn->engine);
        load_entries(table, index, build->batch);
    }
}

static bool queues_writers(const Build *build) {
    return store_capabilities(build->caller->store)->queues_writers;
}

static void commit_batch(Build *build) {
    Caller *caller = build->caller;
    size_t size = build->batch.size;
    bool is_small = size <= SMALL_BATCH_SIZE;
    gint64 began = g_get_monotonic_time();
    if (is_small) {
        store_write(caller, 2 * size, load_batch, build);
    } else if (store_check_room(caller, 2 * size)) {
        store_write_bulk_to(caller, build->job->table, load_batch, build);
    }
    if (!queues_writers(build)) {
        /* Writers on other mounts do not queue, so the build pauses as long as it wrote. */
        g_usleep((gulong)MIN(g_get_monotonic_time() - began, G_USEC_PER_SEC));
    }
}

/* Fills the next batches from the sorter, on another thread, while one is written. */
typedef struct {
    Sorter *sorter;
    size_t size;
    Error *error;
} Batching;

static bool fill_batch(void *context, GString *batch) {
    const Batching *batching = context;
    while (batch->len < batching->size) {
        Bytes key;
        Bytes payload;
        if (!sorter_next(batching->sorter, &key, &payload, batching->error)) {
            return false;
        }
        buffer_add_string(batch, key);
        buffer_add_string(batch, payload);
    }
    return true;
}

static bool load(Build *build) {
    Error *error = build->caller->error;
    Cancellation *cancellation = build->caller->cancellation;
    /* The second rewind removes the cancellation, which another thread must not check. */
    if (error_is_set(error) || !sorter_rewind(build->sorter, cancellation, error) ||
        !sorter_rewind(build->sorter, NULL, error)) {
        return false;
    }
    Batching batching = {.sorter = build->sorter,
                         .size = queues_writers(build) ? BATCH_SIZE : SHARED_BATCH_SIZE};
    g_autoptr(Feeder) feeder = feeder_new(fill_batch, &batching);
    batching.error = feeder_error(feeder);
    /* A batch takes fewer bytes than its records do in the sorter, so this stays below 100. */
    uint64_t total = sorter_size(build->sorter) + 1;
    uint64_t done = 0;
    while (!error_is_set(error) && cancellation_check(cancellation, error) &&
           feeder_next(feeder, &build->batch, cancellation, error)) {
        if (build->batch.size > 0) {
            commit_batch(build);
        }
        done += build->batch.size;
        atomic_store(build->percent, PERCENT_OF_GATHERING +
                                         (unsigned)((100 - PERCENT_OF_GATHERING) * done / total));
    }
    return !error_is_set(error);
}

static void delete_build_keys(Txn *txn, const Index *index) {
    g_autoptr(EngineScan) scan = entry_scan_all(txn, index, true);
    Key space;
    Bytes key;
    Bytes value;
    while (engine_next(scan, &key, &value)) {
        key_set(&space, key);
        txn_delete(txn, key_bytes(&space));
    }
}

static void end_build(Txn *txn, void *context) {
    const Build *build = context;
    Table *table = NULL;
    const Index *index = build_find_index(build->job, txn, &table);
    if (index == NULL) {
        return;
    }
    bool is_saved = index_end_build(table, index, build->failure);
    if (is_saved && build->failure == NULL) {
        delete_build_keys(txn, index);
    }
}

bool build_run(Caller *caller, const BuildJob *job, _Atomic unsigned *percent) {
    g_autoptr(Sorter) sorter =
        sorter_new(store_options(caller->store)->scratch, SORTER_USUAL_MEMORY);
    Build build = {.job = job, .caller = caller, .percent = percent, .sorter = sorter};
    /* Waits for the writers that began before the index existed, and so would not maintain it. */
    engine_barrier(store_engine(caller->store));
    gather_entries(caller, job, sorter, percent);
    load(&build);
    Error cause = *caller->error;
    if (cause.code != 0 && cause.code != EINTR && cause.code != BUILD_SUPERSEDED &&
        !cause.may_pass) {
        build.failure = cause.message[0] != '\0' ? cause.message : g_strerror(cause.code);
        error_clear(caller->error);
    }
    bool has_ended = store_write(caller, GROWTH_NONE, end_build, &build);
    if (has_ended && build.failure != NULL) {
        error_add_context(&cause, "building an index");
        store_report(caller->store, &cause);
    }
    if (caller->error->code == BUILD_SUPERSEDED) {
        error_clear(caller->error);
    }
    return !error_is_set(caller->error);
}
