/*
 * An entry of the queue holds its kind in one byte, the time from which it counts as garbage, and
 * the key at which deleting goes on.
 */
#include "store/garbage.h"

#include "store/blob.h"
#include "store/history.h"
#include "store/journal/records.h"
#include "store/pin.h"
#include "store/predecessor.h"

enum {
    /* Garbage is collected this long after it is queued, so that many removals share one pass. */
    DELAY_MS = 100,
    /* Garbage that is held back falls due in groups, for the same reason. */
    GROUP_MS = 500,
    LONGEST_HOLD_MS = PREDECESSOR_MS + 2 * GROUP_MS,
};

static void put_entry(Txn *txn, GarbageKind kind, uint64_t id, Millis since, Bytes resume) {
    uint8_t record[1 + VARINT_MAX_SIZE + KEY_MAX_SIZE] = {(uint8_t)kind};
    uint8_t *end = bytes_copy(encode_signed(record + 1, since), resume);
    Key key;
    txn_put(txn, key_of_queue(&key, QUEUE_GARBAGE, id), bytes_of(record, (size_t)(end - record)));
}

void garbage_add(Txn *txn, GarbageKind kind, uint64_t id) {
    Millis since =
        txn->holds_back_garbage ? (txn->now + LONGEST_HOLD_MS) / GROUP_MS * GROUP_MS : txn->now;
    put_entry(txn, kind, id, since, BYTES_EMPTY);
    txn_schedule(txn, CHORE_GARBAGE, since + DELAY_MS);
}

void garbage_hold_back(Txn *txn) {
    txn->holds_back_garbage = true;
}

typedef struct {
    GarbageKind kind;
    Millis since;
    Bytes resume;
} Entry;

static bool decode_entry(Txn *txn, Bytes record, Entry *entry) {
    Decoder decoder = decoder_of(record);
    entry->kind = (GarbageKind)decode_byte(&decoder);
    entry->since = decode_signed(&decoder);
    entry->resume = decode_rest(&decoder);
    if (decoder.overrun || entry->resume.size > KEY_MAX_SIZE || entry->kind >= GARBAGE_KIND_COUNT ||
        entry->since < 0) {
        return txn_damaged(txn, "garbage");
    }
    return true;
}

bool garbage_is_intact(Txn *txn, uint64_t id) {
    Key key;
    Bytes record;
    Entry entry;
    return engine_get(txn->engine, key_of_queue(&key, QUEUE_GARBAGE, id), &record) &&
           decode_entry(txn, record, &entry) && entry.resume.size == 0;
}

void garbage_cancel(Txn *txn, uint64_t id) {
    Key key;
    txn_delete(txn, key_of_queue(&key, QUEUE_GARBAGE, id));
}

void garbage_release_row(Txn *txn, const Row *row) {
    if (row->wide) {
        Key locator;
        txn_delete(txn, key_of_id(&locator, SPACE_SIDE, row->id));
        garbage_add(txn, GARBAGE_WIDE_ROW, row->id);
    } else {
        cells_release(row_head_reader(txn, NULL, row));
    }
}

static void release_version(Txn *txn, Bytes key, Bytes record) {
    Version version;
    if (history_decode(txn, key, record, &version)) {
        value_release(txn, &version.value);
    }
}

static void release_segment(Txn *txn, G_GNUC_UNUSED Bytes key, Bytes record) {
    cells_release(row_segment_reader(txn, NULL, arena_copy(&txn->arena, record)));
}

static void release_head(Txn *txn, G_GNUC_UNUSED Bytes key, Bytes record) {
    Row row;
    if (row_decode_dropped_head(txn, arena_copy(&txn->arena, record), &row)) {
        garbage_release_row(txn, &row);
    }
}

typedef struct {
    Space space;
    /* Gives up what a record refers to. NULL if it refers to nothing. */
    void (*release)(Txn *txn, Bytes key, Bytes record);
} Disposal;

static const Disposal DISPOSALS[GARBAGE_KIND_COUNT] = {
    [GARBAGE_BLOB] = {SPACE_BLOBS, blob_release_record},
    [GARBAGE_HISTORY] = {SPACE_SIDE, release_version},
    [GARBAGE_WIDE_ROW] = {SPACE_SIDE, release_segment},
    [GARBAGE_TABLE] = {SPACE_ROWS, release_head},
    [GARBAGE_INDEX] = {SPACE_INDEXES, NULL},
    [GARBAGE_JOURNAL] = {SPACE_SIDE, journal_record_release},
};

Space garbage_space(GarbageKind kind) {
    return DISPOSALS[kind].space;
}

/* Deletes damaged records as it meets them. What they refer to stays until a repair. */
static bool next_to_delete(Txn *txn, EngineScan *scan, const KeyRange *range, Bytes *key,
                           Bytes *record) {
    while (txn_ok(txn)) {
        *key = BYTES_EMPTY;
        if (engine_next(scan, key, record)) {
            return true;
        }
        if (!error_is_damage(txn->error) || key->size == 0 || txn->bulk) {
            break;
        }
        error_clear(txn->error);
        if (range_contains(range, *key)) {
            txn_delete(txn, *key);
        }
    }
    return false;
}

/* Returns whether all the records of the id are gone. */
static bool dispose(Txn *txn, GarbageKind kind, uint64_t id, Bytes resume, ChoreStep *step) {
    const Disposal *disposal = &DISPOSALS[kind];
    Key key;
    KeyRange range;
    range_set_under(&range, key_of_id(&key, disposal->space, id), NULL);
    range_keep_from(&range, resume);
    g_autoptr(EngineScan) scan = engine_scan(txn->engine, &range);
    Bytes found;
    Bytes record;
    while (next_to_delete(txn, scan, &range, &found, &record)) {
        key_set(&key, found);
        bool is_out_of_budget = step->budget < 0;
        step->budget--;
        if (is_out_of_budget) {
            put_entry(txn, kind, id, 0, key_bytes(&key));
            return false;
        }
        if (disposal->release != NULL) {
            disposal->release(txn, key_bytes(&key), record);
        }
        txn_delete(txn, key_bytes(&key));
    }
    return true;
}

static bool is_due(Txn *txn, const ChoreStep *step, const Entry *entry, uint64_t id) {
    Millis age = txn->now - entry->since;
    /*
     * Held-back garbage waits. An entry beyond the longest hold predates a clock reset, and is due.
     */
    if (age < 0 && age >= -LONGEST_HOLD_MS && !step->hurries) {
        txn_schedule(txn, CHORE_GARBAGE, entry->since + DELAY_MS);
        return false;
    }
    bool may_be_pinned = entry->kind == GARBAGE_BLOB || entry->kind == GARBAGE_HISTORY;
    return !may_be_pinned || engine_may_reclaim(store_engine(txn->store), id, age);
}

void garbage_collect(Txn *txn, ChoreStep *step) {
    Bytes record;
    while (chore_next_entry(txn, step, &record)) {
        Entry entry;
        if (!decode_entry(txn, record, &entry)) {
            return;
        }
        uint64_t id = key_number_at(key_bytes(&step->current), QUEUE_PREFIX_SIZE);
        if (is_due(txn, step, &entry, id) && pin_take_if_unpinned(txn->store, id)) {
            if (!dispose(txn, entry.kind, id, entry.resume, step)) {
                return;
            }
            garbage_cancel(txn, id);
            step->has_reclaimed = true;
        }
        chore_skip_entry(step);
    }
}
