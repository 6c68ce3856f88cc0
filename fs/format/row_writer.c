/*
 * A long scan is a queue of parts, each a range of keys. A thread takes the first part that nobody
 * has, and writes its rows until they fill a buffer. What is left of the range is cut into new
 * parts, so the work stays even however the keys are spread. Whoever finishes the part at the head
 * of the queue passes on its text, and that of the finished parts behind it.
 */
#include "fs/format/row_writer.h"

#include "index/view/slices.h"

enum {
    /* A buffer of this size is still in the core's cache when it is passed on. */
    PART_BYTES = 192 << 10,
    /* While the finished parts hold more than this, only the head of the queue may be taken. */
    MOST_FINISHED_BYTES = 16 << 20,
    PATIENCE_MICROS = 20 * 1000,
};

typedef enum {
    PART_FREE,
    PART_TAKEN,
    PART_FINISHED,
} PartState;

typedef struct {
    KeyRange range;
    PartState state;
    GString *text; /* once it is finished */
} Part;

typedef struct {
    const View *view;
    const RowWriter *writer;
    Sink *sink; /* only the thread that has taken the head of the queue uses it */

    GMutex lock; /* guards the rest */
    GCond changed;
    GQueue parts;
    GQueue spare_texts;
    size_t finished_bytes;
    bool has_failed;
} PartQueue;

/* One thread. As a sink, it takes the text of a row that is too large for a buffer. */
typedef struct {
    Sink sink;
    PartQueue *queue;
    Table *table;
    GList *part;
} Worker;

static void free_text(void *text) {
    buffer_free(text);
}

static void free_part(void *part) {
    buffer_free(((Part *)part)->text);
    g_free(part);
}

/* Inserts a part for each slice before `next`, which is NULL for the end of the queue. */
static void insert_parts(PartQueue *queue, GList *next, const GArray *slices) {
    for (guint i = 0; i < slices->len; i++) {
        Part *part = g_new0(Part, 1);
        range_copy(&part->range, &g_array_index(slices, Slice, i).range);
        g_queue_insert_before(&queue->parts, next, part);
    }
}

/* Call with the lock, which it releases meanwhile. Returns false if the work should end. */
static bool await_change(const Worker *worker, Error *error) {
    PartQueue *queue = worker->queue;
    if (queue->has_failed) {
        return false;
    }
    g_cond_wait_until(&queue->changed, &queue->lock, g_get_monotonic_time() + PATIENCE_MICROS);
    g_mutex_unlock(&queue->lock);
    bool goes_on = cancellation_check(worker->table->txn->cancellation, error);
    g_mutex_lock(&queue->lock);
    return goes_on && !queue->has_failed;
}

/* Waits until all the text before the worker's part has been passed on. */
static bool await_turn(const Worker *worker, Error *error) {
    PartQueue *queue = worker->queue;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    bool goes_on = true;
    while (goes_on && queue->parts.head != worker->part) {
        goes_on = await_change(worker, error);
    }
    return goes_on;
}

static bool add_in_turn(Sink *sink, Bytes bytes, Error *error) {
    const Worker *worker = (Worker *)sink;
    if (!await_turn(worker, error)) {
        return error_set_quiet(error, ECANCELED);
    }
    return worker->queue->sink->add(worker->queue->sink, bytes, error);
}

static GList *first_free_part(const PartQueue *queue) {
    GList *link = queue->parts.head;
    while (link != NULL && ((Part *)link->data)->state != PART_FREE) {
        link = link->next;
    }
    bool has_room = link == queue->parts.head || queue->finished_bytes < MOST_FINISHED_BYTES;
    return has_room ? link : NULL;
}

/* NULL at the end. A worker stays until then, since the others' parts may yet be cut. */
static const Part *take_part(Worker *worker) {
    PartQueue *queue = worker->queue;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    bool goes_on = !queue->has_failed;
    while (goes_on && queue->parts.length > 0) {
        worker->part = first_free_part(queue);
        if (worker->part != NULL) {
            Part *part = worker->part->data;
            part->state = PART_TAKEN;
            return part;
        }
        goes_on = await_change(worker, worker->table->txn->error);
    }
    return NULL;
}

/* Leaves the rows of the worker's part that follow `key` to new parts. */
static void give_back_rest(const Worker *worker, Bytes key) {
    PartQueue *queue = worker->queue;
    KeyRange rest;
    range_copy(&rest, &((const Part *)worker->part->data)->range);
    range_keep_after(&rest, key);
    g_autoptr(GArray) slices = parallel_halve(worker->table, &rest);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    insert_parts(queue, worker->part->next, slices);
    g_cond_broadcast(&queue->changed);
}

/* Call with the lock, which it releases meanwhile. */
static void pass_on_head(Worker *worker) {
    PartQueue *queue = worker->queue;
    Txn *txn = worker->table->txn;
    worker->part = queue->parts.head;
    Part *part = worker->part->data;
    part->state = PART_TAKEN;
    g_mutex_unlock(&queue->lock);
    if (part->text->len > 0 && cancellation_check(txn->cancellation, txn->error)) {
        queue->sink->add(queue->sink, bytes_of_buffer(part->text), txn->error);
    }
    g_mutex_lock(&queue->lock);
    if (txn_ok(txn)) {
        queue->finished_bytes -= part->text->allocated_len;
        g_queue_push_head(&queue->spare_texts, g_string_truncate(part->text, 0));
        g_free(g_queue_pop_head(&queue->parts));
        g_cond_broadcast(&queue->changed);
    }
}

static bool head_is_finished(const PartQueue *queue) {
    return queue->parts.head != NULL && ((Part *)queue->parts.head->data)->state == PART_FINISHED;
}

static void finish_part(Worker *worker, Output *output) {
    PartQueue *queue = worker->queue;
    Part *part = worker->part->data;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    GString *spare = g_queue_pop_head(&queue->spare_texts);
    part->text = spare != NULL ? spare : g_string_new(NULL);
    output_swap_text(output, part->text);
    part->state = PART_FINISHED;
    queue->finished_bytes += part->text->allocated_len;
    while (txn_ok(worker->table->txn) && head_is_finished(queue)) {
        pass_on_head(worker);
    }
}

/* Only the first failure in the order of the rows is kept, as it would be on one thread. */
static void fail(const Worker *worker) {
    PartQueue *queue = worker->queue;
    Error *error = worker->table->txn->error;
    bool is_first = error->code == EINTR || await_turn(worker, &(Error){0});
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queue->lock);
    if (!is_first && queue->has_failed) {
        error_clear(error);
    }
    queue->has_failed = true;
    g_cond_broadcast(&queue->changed);
}

static void write_parts(G_GNUC_UNUSED SliceQueue *slices, Table *table, void *context) {
    PartQueue *queue = context;
    const RowWriter *writer = queue->writer;
    Txn *txn = table->txn;
    Worker worker = {{add_in_turn}, queue, table, NULL};
    g_auto(Output) output = output_to(&worker.sink, txn->error);
    output.is_direct = true;
    void *state = writer->begin(writer->context, table, &output);
    g_autoptr(ViewWalk) walk = view_walk_open_slices(table, queue->view);
    while (txn_ok(txn)) {
        const Part *part = take_part(&worker);
        if (part == NULL) {
            break;
        }
        view_walk_move(walk, &part->range);
        bool is_full = false;
        Row row;
        while (!is_full && txn_ok(txn) && view_walk_next(walk, &row)) {
            writer->add(state, &row);
            is_full = output.text->len >= PART_BYTES;
        }
        if (is_full) {
            give_back_rest(&worker, row.key);
        }
        if (txn_ok(txn)) {
            finish_part(&worker, &output);
        }
    }
    if (!txn_ok(txn)) {
        fail(&worker);
    }
    writer->end(state);
}

static void write_on_all_cores(Table *table, const View *view, const GArray *slices,
                               const RowWriter *writer, Sink *sink) {
    PartQueue queue = {.view = view, .writer = writer, .sink = sink};
    g_mutex_init(&queue.lock);
    g_cond_init(&queue.changed);
    insert_parts(&queue, NULL, slices);
    parallel_run(table, NULL, write_parts, &queue);
    g_queue_clear_full(&queue.parts, free_part);
    g_queue_clear_full(&queue.spare_texts, free_text);
    g_cond_clear(&queue.changed);
    g_mutex_clear(&queue.lock);
}

void rows_write(Table *table, const View *view, ViewCursor *cursor, const RowWriter *writer,
                Output *output) {
    g_autoptr(GArray) slices = view_slices(cursor);
    if (slices != NULL) {
        if (output_flush(output)) {
            write_on_all_cores(table, view, slices, writer, output->sink);
        }
        return;
    }
    void *state = writer->begin(writer->context, table, output);
    Row row;
    while (txn_ok(table->txn) && view_next(cursor, &row)) {
        writer->add(state, &row);
        output_pass_on(output);
    }
    writer->end(state);
}
