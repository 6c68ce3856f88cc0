/* A batch holds, for each write: its key as a string, its value's size + 1 or else 0, the value. */
#include "store/engine/write_behind.h"

#include "store/engine/driver.h"

#include <stdatomic.h>

enum {
    BATCH_SIZE = 128 << 10,
    /* Enough for the body to go on while the engine moves its pages to the file. */
    MOST_SENT = 32,
};

typedef struct {
    EngineTxn base;
    Engine engine;
    EngineDriver driver;
    GString *pending;
    size_t sent_count; /* of the batches that are not back yet */

    /* The thread owns these two while any batch is out. */
    EngineTxn *inner;
    Error inner_error;

    _Atomic bool has_failed;
    GThread *thread;
    GAsyncQueue *sent; /* of GString. An empty one ends the thread */
    GAsyncQueue *done;
} WriteBehind;

typedef struct {
    EngineScan base;
    EngineScan *inner;
} ScanBehind;

static void make_writes(EngineTxn *txn, GString *batch) {
    Decoder decoder = decoder_of(bytes_of_buffer(batch));
    while (decoder.left > 0 && !error_is_set(txn->error)) {
        Bytes key = decode_string(&decoder);
        uint64_t tag = decode_varint(&decoder);
        Bytes value = decode_bytes(&decoder, tag > 0 ? tag - 1 : 0);
        txn->engine->driver->write(txn, key, tag > 0 ? &value : NULL);
    }
    batch->len = 0;
}

static void *run_writer(void *context) {
    WriteBehind *behind = context;
    GString *batch = g_async_queue_pop(behind->sent);
    while (batch->len > 0) {
        make_writes(behind->inner, batch);
        behind->has_failed = error_is_set(&behind->inner_error);
        g_async_queue_push(behind->done, batch);
        batch = g_async_queue_pop(behind->sent);
    }
    return NULL;
}

/* Call after each use of the inner transaction. */
static void pass_on_error(WriteBehind *behind) {
    if (error_is_set(&behind->inner_error)) {
        error_adopt(behind->base.error, &behind->inner_error);
        error_clear(&behind->inner_error);
        behind->has_failed = false;
    }
}

static void await_sent(WriteBehind *behind) {
    for (; behind->sent_count > 0; behind->sent_count--) {
        buffer_free(g_async_queue_pop(behind->done));
    }
}

/*
 * Makes all writes so far, and returns the inner transaction, which is then the caller's to use. It
 * keeps any failure until pass_on_error, so that it does nothing more.
 */
static EngineTxn *catch_up(WriteBehind *behind) {
    await_sent(behind);
    make_writes(behind->inner, behind->pending);
    return behind->inner;
}

static void send_pending(WriteBehind *behind) {
    g_async_queue_push(behind->sent, behind->pending);
    behind->sent_count++;
    behind->pending = behind->sent_count == MOST_SENT ? g_async_queue_pop(behind->done)
                                                      : g_async_queue_try_pop(behind->done);
    if (behind->pending != NULL) {
        behind->sent_count--;
    } else {
        behind->pending = g_string_sized_new(BATCH_SIZE);
    }
    if (behind->has_failed) {
        catch_up(behind);
        pass_on_error(behind);
    }
}

static void write_key(EngineTxn *txn, Bytes key, const Bytes *value) {
    WriteBehind *behind = (WriteBehind *)txn;
    GString *batch = behind->pending;
    Bytes content = value != NULL ? *value : BYTES_EMPTY;
    uint8_t *out = buffer_extend(batch, 2 * (size_t)VARINT_MAX_SIZE + key.size + content.size);
    out = encode_varint(encode_string(out, key), value != NULL ? content.size + 1 : 0);
    batch->len = (size_t)(bytes_copy(out, content) - (uint8_t *)batch->str);
    if (batch->len >= BATCH_SIZE) {
        send_pending(behind);
    }
}

static void get_many(EngineTxn *txn, EngineLookup *lookups, size_t count) {
    WriteBehind *behind = (WriteBehind *)txn;
    engine_get_many(catch_up(behind), lookups, count);
    pass_on_error(behind);
}

static void enter(EngineTxn *txn, uint64_t table) {
    WriteBehind *behind = (WriteBehind *)txn;
    engine_enter(catch_up(behind), table);
    pass_on_error(behind);
}

static void put_either(EngineTxn *txn, Bytes key, const Bytes *value) {
    WriteBehind *behind = (WriteBehind *)txn;
    engine_put_either(catch_up(behind), key, *value);
    pass_on_error(behind);
}

static EngineScan *open_scan(EngineTxn *txn, const KeyRange *range) {
    WriteBehind *behind = (WriteBehind *)txn;
    ScanBehind *scan = g_new(ScanBehind, 1);
    scan->base = (EngineScan){.txn = txn};
    scan->inner = engine_scan(catch_up(behind), range);
    pass_on_error(behind);
    return &scan->base;
}

static bool next_record(EngineScan *scan, Bytes *key, Bytes *value) {
    WriteBehind *behind = (WriteBehind *)scan->txn;
    catch_up(behind);
    EngineScan *inner = ((ScanBehind *)scan)->inner;
    inner->reuses_key = scan->reuses_key;
    bool found = engine_next(inner, key, value);
    pass_on_error(behind);
    return found;
}

static void close_scan(EngineScan *scan) {
    await_sent((WriteBehind *)scan->txn);
    engine_scan_close(((ScanBehind *)scan)->inner);
    g_free(scan);
}

static void free_queues(WriteBehind *behind) {
    g_async_queue_unref(behind->sent);
    g_async_queue_unref(behind->done);
}

EngineTxn *write_behind_begin(EngineTxn *txn) {
    if (txn->engine->driver->sharing != NULL || g_get_num_processors() < 2) {
        return txn;
    }
    WriteBehind *behind = g_new0(WriteBehind, 1);
    behind->sent = g_async_queue_new();
    behind->done = g_async_queue_new();
    behind->thread = g_thread_try_new("widefs-behind", run_writer, behind, NULL);
    if (behind->thread == NULL) {
        free_queues(behind);
        g_free(behind);
        return txn;
    }
    behind->driver = (EngineDriver){.capabilities = *engine_capabilities(txn->engine),
                                    .get_many = get_many,
                                    .write = write_key,
                                    .enter = enter,
                                    .put_either = put_either,
                                    .scan = open_scan,
                                    .next = next_record,
                                    .scan_close = close_scan};
    behind->engine.driver = &behind->driver;
    behind->base = *txn;
    behind->base.engine = &behind->engine;
    behind->pending = g_string_new(NULL);
    behind->inner = txn;
    txn->error = &behind->inner_error;
    return &behind->base;
}

EngineTxn *write_behind_end(EngineTxn *txn) {
    if (txn->engine->driver->write != write_key) {
        return txn;
    }
    WriteBehind *behind = (WriteBehind *)txn;
    EngineTxn *inner = catch_up(behind);
    pass_on_error(behind);
    inner->error = txn->error;
    g_async_queue_push(behind->sent, behind->pending);
    g_thread_join(behind->thread);
    buffer_free(behind->pending);
    free_queues(behind);
    g_free(behind);
    return inner;
}
