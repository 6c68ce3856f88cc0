/* A batch holds, for each row, its Row as it lies in memory, its key and its packed cells. */
#include "index/api/row_feed.h"

#include "index/sort/feeder.h"

struct RowFeed {
    Table *table; /* the writer's */
    Feeder *feeder;
    Decoder batch;

    /* The filler's. */
    Txn snapshot;
    Table *source;
    const View *view;
    ViewCursor *cursor;
};

static bool fill(void *context, GString *batch) {
    RowFeed *feed = context;
    if (feed->cursor == NULL) {
        feed->cursor = view_open(feed->source, feed->view, READ_ROWS, BYTES_EMPTY);
    }
    while (batch->len < FEEDER_BATCH_SIZE) {
        Row row;
        if (!view_next(feed->cursor, &row)) {
            return false;
        }
        uint8_t *out = buffer_extend(batch, sizeof row + row.key.size + row.packed.size);
        out = bytes_copy(out, bytes_of(&row, sizeof row));
        bytes_copy(bytes_copy(out, row.key), row.packed);
    }
    return true;
}

RowFeed *row_feed_open(Table *table, const View *view) {
    Txn *txn = table->txn;
    if (!txn_ok(txn) || !txn_capabilities(txn)->has_cheap_snapshots) {
        return NULL;
    }
    g_autoptr(RowFeed) feed = g_new0(RowFeed, 1);
    feed->table = table;
    feed->view = view;
    feed->feeder = feeder_new(fill, feed);
    Caller caller = {.store = txn->store,
                     .error = feeder_error(feed->feeder),
                     .cancellation = feeder_cancellation(feed->feeder)};
    if (!store_read(&caller, &feed->snapshot)) {
        return NULL;
    }
    if (engine_commit_number(feed->snapshot.engine) != engine_commit_number(txn->engine)) {
        return NULL;
    }
    feed->snapshot.now = txn->now;
    feed->source = table_get(&feed->snapshot, table->id);
    return feed->source != NULL ? g_steal_pointer(&feed) : NULL;
}

void row_feed_close(RowFeed *feed) {
    if (feed == NULL) {
        return;
    }
    feeder_stop(feed->feeder);
    view_close(feed->cursor);
    txn_end(&feed->snapshot);
    feeder_free(feed->feeder);
    g_free(feed);
}

bool row_feed_next(RowFeed *feed, Row *row) {
    Txn *txn = feed->table->txn;
    while (feed->batch.left == 0) {
        Bytes batch;
        if (!feeder_next(feed->feeder, &batch, txn->cancellation, txn->error)) {
            return false;
        }
        feed->batch = decoder_of(batch);
    }
    bytes_copy(row, decode_bytes(&feed->batch, sizeof *row));
    row->table = feed->table;
    row->key = decode_bytes(&feed->batch, row->key.size);
    row->packed = decode_bytes(&feed->batch, row->packed.size);
    return true;
}
