#include "index/plan/parallel.h"

#include "index/database_private.h"
#include "index/plan/filter.h"
#include "index/plan/table_walk.h"
#include "store/journal/past_rows.h"
#include "store/row_count.h"

enum {
    MOST_THREADS = 8,
    /* Slices differ in size, so there are many more than threads. */
    SPLIT_DEPTH = 6,
    MOST_KEY_BYTES = 128 << 10,
    POLL_US = 20000,
};

struct SliceQueue {
    Table *table; /* the caller's */
    GArray *slices;
    SliceWork *work;
    void *context;
    _Atomic guint taken;
    _Atomic bool stopping;
    GAsyncQueue *ended; /* of Worker */
};

typedef struct {
    Cancellation cancellation;
    SliceQueue *queue;
    GThread *thread;
    Error error;
} Worker;

bool parallel_is_possible(const Query *query) {
    return !query->table->txn->writes && txn_capabilities(query->table->txn)->has_cheap_snapshots &&
           query->limit == NO_LIMIT && !query->is_slice && g_get_num_processors() > 1;
}

bool parallel_is_known_long(const Query *query, Intervals keys) {
    bool is_whole =
        query->range->low.size == 0 && query->range->high.size == 0 && intervals_are_all(keys);
    uint64_t rows = 0;
    return is_whole && row_count_stored(query->table, &rows) && rows >= LONG_SCAN;
}

/* A key above the range's first row and no later than its last. False unless it has two rows. */
static bool find_middle(Table *table, const KeyRange *range, Key *middle) {
    Key first;
    if (!table_end_key(table, range, false, &first) || !table_end_key(table, range, true, middle)) {
        return false;
    }
    size_t shared = keys_shared_size(&first, middle);
    if (shared == middle->size) {
        return false;
    }
    unsigned low = shared < first.size ? first.data[shared] : 0;
    middle->data[shared] = (uint8_t)((low + middle->data[shared] + 1) / 2);
    middle->size = shared + 1;
    return true;
}

static void split(Table *table, const KeyRange *range, int depth, GArray *slices) {
    Key middle;
    if (depth == 0 || !find_middle(table, range, &middle)) {
        g_array_append_vals(slices, &(Slice){.range = *range}, 1);
        return;
    }
    for (int half = 0; half < 2; half++) {
        KeyRange part = *range;
        bool is_lower = (half == 1) == range->reverse;
        if (is_lower) {
            range_keep_below(&part, key_bytes(&middle));
        } else {
            range_keep_from(&part, key_bytes(&middle));
        }
        split(table, &part, depth - 1, slices);
    }
}

static void clear_slice(void *slice) {
    buffer_free(((Slice *)slice)->keys);
}

static GArray *split_to_depth(Table *table, const KeyRange *range, int depth) {
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    g_array_set_clear_func(slices, clear_slice);
    split(table, range, depth, slices);
    return slices;
}

GArray *parallel_split(Table *table, const KeyRange *range) {
    return split_to_depth(table, range, SPLIT_DEPTH);
}

GArray *parallel_halve(Table *table, const KeyRange *range) {
    return split_to_depth(table, range, 1);
}

Slice *slice_queue_take(SliceQueue *queue, const Table *table) {
    if (!txn_ok(table->txn)) {
        return NULL;
    }
    guint place = atomic_fetch_add(&queue->taken, 1);
    return place < queue->slices->len ? &g_array_index(queue->slices, Slice, place) : NULL;
}

static bool keep_going(Cancellation *cancellation, Error *error) {
    if (((Worker *)cancellation)->queue->stopping) {
        return error_set_quiet(error, EINTR);
    }
    return true;
}

/* Opens `model`'s table in a new snapshot of the same commit. NULL if there is a later commit. */
static Table *begin_like(const Table *model, Caller *caller, Txn *txn) {
    if (!store_read(caller, txn)) {
        return NULL;
    }
    if (engine_commit_number(txn->engine) != engine_commit_number(model->txn->engine)) {
        return NULL;
    }
    txn->now = model->txn->now;
    Table *table = table_get(txn, model->id);
    return table != NULL && model->source != NULL ? past_open(table, past_when(model)) : table;
}

/* A worker that cannot see what the caller sees leaves the slices to the others. */
static void *run_worker(void *context) {
    Worker *worker = context;
    SliceQueue *queue = worker->queue;
    Caller caller = {.store = queue->table->txn->store,
                     .error = &worker->error,
                     .cancellation = &worker->cancellation};
    Txn txn = {0};
    Table *table = begin_like(queue->table, &caller, &txn);
    error_clear(&worker->error);
    if (table != NULL) {
        queue->work(queue, table, queue->context);
    }
    txn_end(&txn);
    g_async_queue_push(queue->ended, worker);
    return NULL;
}

static void await_workers(SliceQueue *queue, size_t count) {
    Txn *txn = queue->table->txn;
    while (count > 0) {
        queue->stopping = !txn_ok(txn);
        Worker *worker = g_async_queue_timeout_pop(queue->ended, POLL_US);
        if (worker != NULL) {
            g_thread_join(worker->thread);
            count--;
            error_adopt(txn->error, &worker->error);
        } else if (txn->cancellation != NULL && txn_ok(txn)) {
            txn->cancellation->check(txn->cancellation, txn->error);
        }
    }
}

void parallel_run(Table *table, GArray *slices, SliceWork *work, void *context) {
    g_autoptr(GAsyncQueue) ended = g_async_queue_new();
    SliceQueue queue = {table, slices, work, context, .ended = ended};
    Worker workers[MOST_THREADS - 1];
    size_t count = 0;
    for (guint threads = MIN(g_get_num_processors(), MOST_THREADS); threads > 1; threads--) {
        workers[count] = (Worker){.cancellation.check = keep_going, .queue = &queue};
        workers[count].thread = g_thread_try_new("widefs-scan", run_worker, &workers[count], NULL);
        count += workers[count].thread != NULL;
    }
    work(&queue, table, context);
    await_workers(&queue, count);
}

typedef struct {
    const Query *query;
    Intervals keys;
} Search;

static void search_slice(Table *table, Intervals keys, Filter *filter, Slice *slice) {
    g_auto(TableWalk) walk;
    table_walk_open(&walk, table, keys, &slice->range);
    uint64_t matches = 0;
    bool stopped = false;
    Row row;
    while (!stopped && table_walk_next(&walk, &row)) {
        bool passes = filter_passes(filter, &row);
        matches += passes;
        if (slice->keys != NULL && passes) {
            buffer_add_string(slice->keys, row.key);
            stopped = slice->keys->len > MOST_KEY_BYTES || parallel_is_dense(matches, walk.read);
        }
        if (!stopped) {
            walk.read += filter_skip(filter, &walk.scan, slice->keys == NULL ? &matches : NULL);
        }
    }
    if (stopped) {
        range_keep_after(&slice->range, row.key);
    } else {
        range_keep_none(&slice->range);
    }
    slice->matches = matches;
    tally_add(table->txn, TALLY_ROWS_SCANNED, walk.read);
}

static void search_slices(SliceQueue *queue, Table *table, void *context) {
    const Search *search = context;
    g_auto(Filter) filter;
    filter_init(&filter, table, search->query->pool, search->query->expr);
    Slice *slice = slice_queue_take(queue, table);
    while (slice != NULL) {
        search_slice(table, search->keys, &filter, slice);
        slice = slice_queue_take(queue, table);
    }
}

GArray *parallel_scan(const Query *query, Intervals keys, const KeyRange *range, bool lists_keys) {
    GArray *slices = parallel_split(query->table, range);
    for (guint i = 0; lists_keys && i < slices->len; i++) {
        g_array_index(slices, Slice, i).keys = g_string_new(NULL);
    }
    parallel_run(query->table, slices, search_slices, &(Search){query, keys});
    return slices;
}
