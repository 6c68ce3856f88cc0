#include "store/journal/prune.h"

#include "store/journal/chunk.h"
#include "store/journal/deadline.h"

enum {
    /* Most records of a scrub are only read, which is this much cheaper than deleting one. */
    READS_PER_DELETE = 8,
    /* Reading a record takes about a microsecond, so a scrub rests for 50 times its work. */
    RECORDS_PER_MILLI_OF_REST = 20,
    LEAST_REST_MS = 200,
};

static bool snapshot_needs(const SchemaJournal *journal, const OldItem *item) {
    for (size_t i = 0; i < journal->snapshot_count; i++) {
        if (item_covers(item, journal->snapshots[i].position)) {
            return true;
        }
    }
    return false;
}

static bool follows_snapshot(const SchemaJournal *journal, Position position) {
    return snapshot_needs(journal, &(OldItem){.until = position});
}

/* Only the first change of a TTL after a snapshot tells which TTL the snapshot had. */
static bool is_first_touch(Table *table, Bytes key, const OldItem *touch) {
    const SchemaJournal *journal = &table->schema->journal;
    Position snapshot = 0;
    for (size_t i = 0; i < journal->snapshot_count; i++) {
        Position position = journal->snapshots[i].position;
        snapshot = position < touch->until ? MAX(snapshot, position) : snapshot;
    }
    Key row;
    key_row_of_items(table->txn, key, &row);
    g_autoptr(EngineScan) scan =
        items_scan(table, RECORD_EDIT, key_bytes(&row), snapshot, touch->until - 1);
    Bytes earlier_key;
    Bytes record;
    while (engine_next(scan, &earlier_key, &record)) {
        ItemReader reader = item_reader_of(table->txn, table->schema, earlier_key, record);
        OldItem item;
        while (item_read(&reader, &item)) {
            if (item.kind == touch->kind && bytes_equal(item.column.key, touch->column.key)) {
                return false;
            }
        }
    }
    return true;
}

/* Returns whether the item stays. One whose value has expired may stay without it. */
static bool prune_item(Table *table, JournalState *state, Bytes key, OldItem *item) {
    Txn *txn = table->txn;
    bool is_in_feed = item->until > state->floor;
    bool is_needed = is_in_feed || snapshot_needs(&table->schema->journal, item);
    if (item_is_touch(item) && is_needed && !is_in_feed) {
        return is_first_touch(table, key, item);
    }
    if (!item_has_value(item)) {
        return is_needed;
    }
    Millis deadline = 0;
    Key row;
    if (is_needed && key_row_of_items(txn, key, &row)) {
        deadline = item_deadline(table, key_bytes(&row), item, txn->now);
    }
    if (deadline > txn->now) {
        state->scrub_due = MIN(state->scrub_due, deadline);
        return true;
    }
    value_release(txn, &item->value);
    /* A snapshot needs the mark too, to tell a row whose cells have expired from an empty one. */
    if (!is_needed || item->kind != ITEM_CURRENT) {
        return false;
    }
    OldItem erased = OLD_ITEM(ITEM_ERASED);
    erased.column = item->column;
    erased.since = item->since;
    erased.until = item->until;
    erased.was_removed = item->was_removed;
    *item = erased;
    return true;
}

/* Returns whether it wrote anything. */
static bool prune_record(Table *table, JournalState *state, Bytes stored_key, Bytes stored) {
    Txn *txn = table->txn;
    uint8_t copy[ITEMS_RECORD_MAX_SIZE];
    uint8_t pruned[sizeof copy + ITEM_MAX_SIZE];
    if (stored.size > sizeof copy || !key_holds_items(stored_key)) {
        return txn_damaged(txn, "the journal");
    }
    Key key;
    key_set(&key, stored_key);
    bytes_copy(copy, stored);
    ItemReader reader =
        item_reader_of(txn, table->schema, key_bytes(&key), bytes_of(copy, stored.size));
    uint8_t *end = pruned;
    bool has_changed = false;
    OldItem item;
    while (item_read(&reader, &item)) {
        ItemKind kind = item.kind;
        bool stays = prune_item(table, state, key_bytes(&key), &item);
        has_changed |= !stays || item.kind != kind;
        end = stays ? item_encode(end, &item) : end;
        if (end > pruned + ITEMS_RECORD_MAX_SIZE) {
            return txn_damaged(txn, "the journal");
        }
    }
    if (end == pruned) {
        txn_delete(txn, key_bytes(&key));
    } else if (has_changed) {
        txn_put(txn, key_bytes(&key), bytes_of(pruned, (size_t)(end - pruned)));
    }
    return has_changed;
}

static void prune_row(Table *table, JournalState *state, JournalRecord kind, Bytes row,
                      Position position) {
    g_autoptr(EngineScan) scan = items_scan(table, kind, row, position - 1, position);
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        prune_record(table, state, key, record);
    }
}

/* Reads a row with a scan, since on a cluster a lookup would conflict with the row's writers. */
static bool peek_row(Table *table, Bytes key, Row *row) {
    KeyRange range;
    range_set_all(&range);
    range_keep_from(&range, key);
    range_keep_up_to(&range, key);
    g_auto(RowScan) scan = row_scan_open(table, &range);
    return row_scan_next_stored(&scan, row);
}

/* A mark holds the last position at which its row is known to have changed. */
static void mark_row(Table *table, Bytes row, Position position) {
    Key key;
    key_of_mark(&key, journal_id(table), row);
    Row stored;
    if (peek_row(table, row, &stored)) {
        uint8_t record[VARINT_MAX_SIZE];
        txn_put(table->txn, key_bytes(&key),
                bytes_of(record, (size_t)(encode_varint(record, position) - record)));
    } else {
        txn_delete(table->txn, key_bytes(&key));
    }
}

static void prune_chunk(Table *table, JournalState *state, const StoredEntry *entry,
                        ChunkKeys *chunk, ChoreStep *step) {
    Position position = entry->shown.position;
    bool marks = follows_snapshot(&table->schema->journal, position);
    bool has_items = entry->has_edits || entry->has_removals;
    uint32_t number = state->reaped_chunks++;
    step->budget--;
    if (marks || has_items) {
        /* A row of a run has items only if the transaction came back to it. */
        chunk_read(table, entry, number, NULL, chunk);
        step->budget -= (int)chunk->keys->len;
    }
    for (guint i = 0; (marks || has_items) && i < chunk->keys->len; i++) {
        Bytes row = chunk_key(chunk, i);
        if (entry->has_edits) {
            prune_row(table, state, RECORD_EDIT, row, position);
        }
        if (entry->has_removals) {
            prune_row(table, state, RECORD_REMOVAL, row, position);
        }
        if (marks) {
            mark_row(table, row, position);
        }
    }
    Key key;
    if (number > 0) {
        txn_delete(table->txn, key_of_chunk(&key, journal_id(table), position, number));
    }
}

bool prune_entries(Table *table, JournalState *state, ChoreStep *step) {
    Txn *txn = table->txn;
    if (state->reaped == state->floor) {
        return true;
    }
    g_autoptr(EngineScan) scan = entry_records_scan(table, state->reaped, state->floor, false);
    g_auto(ChunkKeys) chunk = {0};
    StoredEntry entry;
    while (entry_records_next(txn, scan, &entry)) {
        /* A write invalidates `entry.first_chunk`, which is safe since chunk 0 is read first. */
        while (state->reaped_chunks < entry.chunk_count) {
            if (step->budget <= 0 || !txn_ok(txn)) {
                return false;
            }
            prune_chunk(table, state, &entry, &chunk, step);
        }
        Key key;
        txn_delete(txn, key_of_entry(&key, journal_id(table), entry.shown.position));
        state->reaped = entry.shown.position;
        state->reaped_chunks = 0;
        if (--step->budget <= 0) {
            return false;
        }
    }
    state->reaped = state->floor;
    return true;
}

static bool prune_mark(Table *table, Bytes key, Bytes record) {
    Decoder decoder = decoder_of(record);
    if (follows_snapshot(&table->schema->journal, decode_varint(&decoder))) {
        return false;
    }
    Key copy;
    key_set(&copy, key);
    txn_delete(table->txn, key_bytes(&copy));
    return true;
}

bool prune_scrub(Table *table, JournalState *state, ChoreStep *step) {
    Txn *txn = table->txn;
    if (state->scrub_key.size == 0) {
        key_of_journal(&state->scrub_key, journal_id(table), RECORD_REMOVAL);
        state->scrub_due = TIME_NEVER;
        state->scrubbed_records = 0;
    }
    KeyRange range;
    Key prefix;
    range_set_under(&range, key_of_id(&prefix, SPACE_SIDE, journal_id(table)), NULL);
    range_keep_from(&range, key_bytes(&state->scrub_key));
    g_autoptr(EngineScan) scan = engine_scan_reuse_key(engine_scan(txn->engine, &range));
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        if (step->budget <= 0) {
            key_set(&state->scrub_key, key);
            return false;
        }
        bool has_written = false;
        if (key_holds_items(key)) {
            has_written = prune_record(table, state, key, record);
        } else if (key.size > ID_KEY_SIZE && key.data[ID_KEY_SIZE] == RECORD_MARK) {
            has_written = prune_mark(table, key, record);
        }
        state->scrubbed_records++;
        step->budget -= has_written || state->scrubbed_records % READS_PER_DELETE == 0;
    }
    state->scrub_key.size = 0;
    state->rests_until =
        txn->now + LEAST_REST_MS + (Millis)(state->scrubbed_records / RECORDS_PER_MILLI_OF_REST);
    return true;
}

/* Removing a snapshot makes a scrub due, and cancels the rest that only a finished scrub sets. */
bool prune_lags_behind_snapshots(const JournalState *state, Millis now) {
    return state->rests_until == 0 && (state->scrub_due <= now || state->scrub_key.size > 0);
}
