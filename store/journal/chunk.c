#include "store/journal/chunk.h"

static void add_key(ChunkKeys *chunk, Bytes key) {
    Bytes copy = arena_copy(&chunk->memory, key);
    g_array_append_val(chunk->keys, copy);
}

static void read_list(Decoder *decoder, ChunkKeys *chunk) {
    Key key;
    key.size = 0;
    while (decoder->left > 0) {
        size_t shared = decode_byte(decoder);
        Bytes rest = decode_string(decoder);
        if (shared > key.size || shared + rest.size > NAME_MAX_SIZE) {
            decoder->overrun = true;
            return;
        }
        key.size = shared;
        key_add(&key, rest);
        add_key(chunk, key_bytes(&key));
    }
}

/* The rows of a run are those in its range that were born at its position, removed ones too. */
static void read_run(Table *table, Position position, const KeyRange *range, ChunkKeys *chunk) {
    Txn *txn = table->txn;
    g_auto(RowScan) rows = row_scan_open(table, range);
    Row row;
    while (row_scan_next_stored(&rows, &row)) {
        if (row.born == position) {
            add_key(chunk, row.key);
        }
    }
    guint stored_count = chunk->keys->len;
    g_autoptr(EngineScan) removals = removals_scan(table, range);
    Bytes key;
    Bytes record;
    while (engine_next(removals, &key, &record)) {
        ItemReader reader = item_reader_of(txn, table->schema, key, record);
        OldItem item;
        Key removed;
        if (item_read(&reader, &item) && item.kind == ITEM_ROW && item.since == position &&
            key_row_of_items(txn, key, &removed)) {
            add_key(chunk, key_bytes(&removed));
        }
    }
    if (chunk->keys->len > stored_count) {
        bytes_sort_unique(chunk->keys);
    }
}

static bool decode_run(Decoder *decoder, KeyRange *range) {
    Bytes first = decode_string(decoder);
    Bytes last = decode_string(decoder);
    decoder->overrun |= MAX(first.size, last.size) > NAME_MAX_SIZE;
    range_set_all(range);
    if (!decoder->overrun) {
        range_keep_from(range, first);
        range_keep_up_to(range, last);
    }
    return !decoder->overrun;
}

static bool overlaps(const KeyRange *range, const KeyRange *wanted) {
    KeyRange both;
    range_copy(&both, range);
    if (wanted != NULL) {
        range_keep_within(&both, wanted);
    }
    return !range_is_empty(&both);
}

bool chunk_read(Table *table, const StoredEntry *entry, uint32_t number, const KeyRange *wanted,
                ChunkKeys *chunk) {
    Txn *txn = table->txn;
    if (chunk->keys == NULL) {
        chunk->keys = g_array_new(FALSE, FALSE, sizeof(Bytes));
    }
    g_array_set_size(chunk->keys, 0);
    arena_reset(&chunk->memory);
    Position position = entry->shown.position;
    Bytes record = entry->first_chunk;
    Key key;
    if (number > 0 &&
        !engine_get(txn->engine, key_of_chunk(&key, journal_id(table), position, number),
                    &record)) {
        return false;
    }
    Decoder decoder = decoder_of(record);
    uint8_t kind = decode_byte(&decoder);
    KeyRange range;
    if (kind == CHUNK_LIST) {
        read_list(&decoder, chunk);
    } else if (decode_run(&decoder, &range) && overlaps(&range, wanted)) {
        read_run(table, position, &range, chunk);
    }
    if (decoder.overrun || kind > CHUNK_RUN) {
        g_array_set_size(chunk->keys, 0);
        return txn_damaged(txn, "the journal");
    }
    return txn_ok(txn);
}

void chunk_keys_clear(ChunkKeys *chunk) {
    g_clear_pointer(&chunk->keys, g_array_unref);
    arena_free(&chunk->memory);
}

typedef struct {
    Table *table;
    const KeyRange *keys;
    KeyVisitor *visit;
    void *context;
} Visit;

static bool visit_key(const Visit *visit, Bytes key) {
    Txn *txn = visit->table->txn;
    if (!cancellation_step(txn->cancellation, txn->error)) {
        return false;
    }
    return !range_contains(visit->keys, key) || visit->visit(key, visit->context);
}

static bool visit_entries(const Visit *visit, Position after, Position through) {
    Table *table = visit->table;
    g_autoptr(EngineScan) scan = entry_records_scan(table, after, through, false);
    g_auto(ChunkKeys) chunk = {0};
    StoredEntry entry;
    while (entry_records_next(table->txn, scan, &entry)) {
        for (uint32_t number = 0; number < entry.chunk_count && txn_ok(table->txn); number++) {
            chunk_read(table, &entry, number, visit->keys, &chunk);
            for (guint i = 0; i < chunk.keys->len; i++) {
                if (!visit_key(visit, chunk_key(&chunk, i))) {
                    return false;
                }
            }
        }
    }
    return txn_ok(table->txn);
}

/* Once an entry is reaped, each of its rows has a mark, or has been removed. */
static void visit_reaped(const Visit *visit, Position after) {
    Table *table = visit->table;
    Key prefix;
    key_of_journal(&prefix, journal_id(table), RECORD_MARK);
    g_autoptr(EngineScan) marks =
        engine_scan_reuse_key(txn_scan_under(table->txn, key_bytes(&prefix), visit->keys));
    Bytes key;
    Bytes record;
    while (engine_next(marks, &key, &record)) {
        Decoder decoder = decoder_of(record);
        if (decode_varint(&decoder) > after && !visit_key(visit, bytes_skip(key, prefix.size))) {
            return;
        }
    }
    g_autoptr(EngineScan) removals = removals_scan(table, visit->keys);
    while (engine_next(removals, &key, &record)) {
        Key row;
        if (key_row_of_items(table->txn, key, &row) && key_position_of_items(key) > after &&
            !visit_key(visit, key_bytes(&row))) {
            return;
        }
    }
}

void journal_visit_changed_rows(Table *table, Position after, Position through,
                                const KeyRange *keys, KeyVisitor *visit, void *context) {
    Visit visiting = {table, keys, visit, context};
    JournalState state;
    if (!journal_state_get(table, &state)) {
        return;
    }
    /* A run whose rows were removed since may have lost sight of them, so this reads to the end. */
    bool is_reaped = after < state.floor;
    if (visit_entries(&visiting, after, is_reaped ? POSITION_LIMIT : through) && is_reaped) {
        visit_reaped(&visiting, after);
    }
}
