#include "index/entry/postponed.h"

#include "index/build/build_queue.h"
#include "index/sort/sorter.h"

enum {
    SORT_MEMORY = SORTER_USUAL_MEMORY / 2,
    SORT_MEMORY_ON_FULL_DISK = 4 * SORTER_USUAL_MEMORY,
};

typedef struct {
    Postponed base;
    Txn *txn;
    Sorter *writes; /* an empty payload deletes */
    Sorter *unique_writes;
    UniqueWriter *write_unique;
    bool gathers_unique_writes;
    Bytes refused_row;
    GArray *tables; /* the ids of those with an index to build */
} PostponedWork;

static void write_now(Txn *txn, Bytes key, Bytes payload) {
    if (payload.size > 0) {
        txn_put(txn, key, payload);
    } else {
        txn_delete(txn, key);
    }
}

static void write_unique_late(Txn *txn, Bytes key, Bytes change) {
    PostponedWork *work = (PostponedWork *)txn->postponed;
    Bytes refused = work->write_unique(txn, key, change, true);
    if (refused.size > 0) {
        work->refused_row = arena_copy(&txn->arena, refused);
    }
}

static void drain(Txn *txn, Sorter **gathered, void (*write)(Txn *txn, Bytes key, Bytes payload)) {
    g_autoptr(Sorter) sorter = g_steal_pointer(gathered);
    if (sorter == NULL || !sorter_rewind(sorter, txn->cancellation, txn->error)) {
        return;
    }
    sorter_read_ahead(sorter);
    Bytes key;
    Bytes payload;
    while (txn_ok(txn) && sorter_next(sorter, &key, &payload, txn->error)) {
        write(txn, key, payload);
    }
}

static void write_all(Postponed *postponed) {
    PostponedWork *work = (PostponedWork *)postponed;
    /* A unique check may reclaim an expired row, which postpones more writes. */
    while (work->writes != NULL || work->unique_writes != NULL) {
        drain(work->txn, &work->writes, write_now);
        drain(work->txn, &work->unique_writes, write_unique_late);
    }
}

static void end(Postponed *postponed, bool committed) {
    PostponedWork *work = (PostponedWork *)postponed;
    for (guint i = 0; committed && i < work->tables->len; i++) {
        builder_request(database_of(work->txn->store)->builder,
                        g_array_index(work->tables, uint64_t, i));
    }
    sorter_free(work->writes);
    sorter_free(work->unique_writes);
    g_array_unref(work->tables);
}

static PostponedWork *work_of(Txn *txn) {
    if (txn->postponed == NULL) {
        PostponedWork *work = arena_take(&txn->arena, sizeof *work);
        *work = (PostponedWork){.base = {write_all, end},
                                .txn = txn,
                                .tables = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
        txn->postponed = &work->base;
    }
    return (PostponedWork *)txn->postponed;
}

/* A sort spills to the store's disk, and a large delete must not fail for want of room there. */
static size_t choose_sort_memory(const Txn *txn) {
    if (!txn->bulk || txn_capabilities(txn)->reads_are_remote) {
        return SORT_MEMORY;
    }
    EngineStats stats;
    engine_stats(store_engine(txn->store), &stats);
    return stats.available_bytes < stats.used_bytes / 2 ? SORT_MEMORY_ON_FULL_DISK : SORT_MEMORY;
}

static void gather(Txn *txn, Sorter **gathered, Bytes key, Bytes payload) {
    if (txn_ok(txn)) {
        if (*gathered == NULL) {
            *gathered = sorter_new(store_options(txn->store)->scratch, choose_sort_memory(txn));
        }
        sorter_add(*gathered, key, payload, txn->error);
    }
}

void postpone_write(Txn *txn, Bytes key, Bytes payload) {
    if (txn->bulk) {
        gather(txn, &work_of(txn)->writes, key, payload);
    } else {
        write_now(txn, key, payload);
    }
}

void postpone_unique_write(Txn *txn, Bytes key, Bytes change, UniqueWriter *write) {
    if (txn->bulk || (txn->postponed != NULL && work_of(txn)->gathers_unique_writes)) {
        work_of(txn)->write_unique = write;
        gather(txn, &work_of(txn)->unique_writes, key, change);
    } else {
        write(txn, key, change, false);
    }
}

void postpone_unique_checks(Txn *txn) {
    work_of(txn)->gathers_unique_writes = true;
}

Bytes postponed_refused_row(const Txn *txn) {
    return txn->postponed != NULL ? ((const PostponedWork *)txn->postponed)->refused_row
                                  : BYTES_EMPTY;
}

void postponed_flush(Txn *txn) {
    if (txn->postponed != NULL) {
        write_all(txn->postponed);
    }
}

void postpone_build(Table *table) {
    g_array_append_val(work_of(table->txn)->tables, table->id);
}
