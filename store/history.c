/*
 * A version's record is its value, then the journal position at which it joined the history, and
 * then its lineage. It ends early if it has no lineage, or neither.
 */
#include "store/history.h"

#include "store/garbage.h"

static Bytes key_of_version(Key *key, const History *history, Millis timestamp) {
    return key_of_pair(key, SPACE_SIDE, history->id, (uint64_t)timestamp);
}

/* NULL if the range can hold no version. Starting at the oldest spares a walk over deleted keys. */
static EngineScan *scan_stored(Txn *txn, const History *history, VersionRange range) {
    Millis low = MAX(range.low, history->oldest);
    if (history->id == 0 || low >= range.high) {
        return NULL;
    }
    KeyRange keys;
    key_of_version(&keys.low, history, low);
    key_of_version(&keys.high, history, range.high);
    keys.reverse = range.newest_first;
    return engine_scan_reuse_key(engine_scan(txn->engine, &keys));
}

static bool decode_version(Txn *txn, Bytes key, Bytes record, TracedVersion *version,
                           Position *since) {
    Decoder decoder = decoder_of(record);
    uint64_t timestamp = key_number_at(key, ID_KEY_SIZE);
    version->timestamp = (Millis)timestamp;
    version->value = decode_value(&decoder);
    *since =
        decoder.left > 0 ? position_at_distance(decode_varint(&decoder), version->timestamp) : 0;
    version->lineage =
        decoder.left > 0 ? decode_lineage(&decoder, version->timestamp) : (Lineage){0};
    return (!decoder.overrun && timestamp < TIMESTAMP_LIMIT) || txn_damaged(txn, "a version");
}

bool history_decode(Txn *txn, Bytes key, Bytes record, Version *version) {
    TracedVersion stored;
    Position since = 0;
    bool is_sound = decode_version(txn, key, record, &stored, &since);
    *version = (Version){stored.timestamp, stored.value};
    return is_sound;
}

enum {
    VERSION_MAX_ENCODED_SIZE = VALUE_MAX_ENCODED_SIZE + VARINT_MAX_SIZE + LINEAGE_MAX_ENCODED_SIZE
};

static Bytes encode_version(uint8_t *record, const TracedVersion *version, Position since) {
    uint8_t *end = encode_value(record, &version->value);
    if (since != 0 || lineage_is_stored(version->lineage)) {
        end = encode_varint(end, position_distance(since, version->timestamp));
    }
    if (lineage_is_stored(version->lineage)) {
        end = encode_lineage(end, version->lineage, version->timestamp);
    }
    return bytes_of(record, (size_t)(end - record));
}

void history_rewrite(Txn *txn, const History *history, const TracedVersion *version,
                     Position since) {
    uint8_t record[VERSION_MAX_ENCODED_SIZE];
    Key key;
    txn_put(txn, key_of_version(&key, history, version->timestamp),
            encode_version(record, version, since));
}

EngineScan *history_scan_from(Txn *txn, const History *history, Millis low) {
    return scan_stored(txn, history, (VersionRange){low, TIME_NEVER, false});
}

EngineScan *history_scan_all(Txn *txn, uint64_t history, Millis end, bool newest_first) {
    return scan_stored(txn, &(History){.id = history}, (VersionRange){0, end, newest_first});
}

bool history_scan_next(Txn *txn, EngineScan *scan, TracedVersion *version, Position *since) {
    Bytes key;
    Bytes record;
    return scan != NULL && engine_next(scan, &key, &record) &&
           decode_version(txn, key, record, version, since);
}

typedef struct {
    uint64_t history;
    Position since;
    TracedVersion version;
} LostVersion;

struct LostVersions {
    GArray *notes;
    Arena values;
};

/* Call before the version's record is deleted or replaced. */
static void note_lost(Txn *txn, const History *history, Millis timestamp) {
    Key key;
    Bytes record;
    LostVersion lost = {.history = history->id};
    if (!txn->notes_lost_versions ||
        !engine_get(txn->engine, key_of_version(&key, history, timestamp), &record) ||
        !decode_version(txn, key_bytes(&key), record, &lost.version, &lost.since)) {
        return;
    }
    if (txn->lost_versions == NULL) {
        txn->lost_versions = g_new0(LostVersions, 1);
        txn->lost_versions->notes = g_array_new(FALSE, FALSE, sizeof(LostVersion));
    }
    value_copy_to(&txn->lost_versions->values, &lost.version.value);
    g_array_append_val(txn->lost_versions->notes, lost);
}

size_t history_lost_count(const Txn *txn) {
    return txn->lost_versions != NULL ? txn->lost_versions->notes->len : 0;
}

static LostVersion *lost_at(const Txn *txn, size_t place) {
    return &g_array_index(txn->lost_versions->notes, LostVersion, place);
}

static int compare_lost(const void *left, const void *right) {
    uint64_t first = ((const LostVersion *)left)->history;
    uint64_t second = ((const LostVersion *)right)->history;
    return (first > second) - (first < second);
}

void history_sort_lost(Txn *txn, size_t first) {
    size_t end = history_lost_count(txn);
    if (first + 1 < end) {
        qsort(lost_at(txn, first), end - first, sizeof(LostVersion), compare_lost);
    }
}

static size_t first_note_of(const Txn *txn, size_t first, uint64_t history) {
    for (size_t high = history_lost_count(txn); first < high;) {
        size_t middle = first + (high - first) / 2;
        if (lost_at(txn, middle)->history < history) {
            first = middle + 1;
        } else {
            high = middle;
        }
    }
    return first;
}

LostScan lost_scan_open(Txn *txn, size_t first, const Cell *before, const Cell *after) {
    uint64_t history = before->history.id;
    LostScan scan = {txn, history, first_note_of(txn, first, history), NULL};
    /* A history that the cell has given up is still stored, as garbage or under another name. */
    if (after == NULL || after->history.id != history) {
        scan.given_up = history_scan_all(txn, history, TIME_NEVER, false);
    }
    return scan;
}

bool lost_scan_next(LostScan *scan, TracedVersion *version, Position *since) {
    Txn *txn = scan->txn;
    if (scan->next_note < history_lost_count(txn) &&
        lost_at(txn, scan->next_note)->history == scan->history) {
        const LostVersion *lost = lost_at(txn, scan->next_note++);
        *version = lost->version;
        *since = lost->since;
        return true;
    }
    if (scan->given_up == NULL || !txn_step(txn)) {
        return false;
    }
    return history_scan_next(txn, scan->given_up, version, since);
}

void lost_scan_close(LostScan *scan) {
    g_clear_pointer(&scan->given_up, engine_scan_close);
}

void history_forget_lost(Txn *txn, size_t first) {
    if (first >= history_lost_count(txn)) {
        return;
    }
    g_array_set_size(txn->lost_versions->notes, (guint)first);
    if (first == 0) {
        arena_reset(&txn->lost_versions->values);
    }
}

void history_free_lost(Txn *txn) {
    if (txn->lost_versions != NULL) {
        g_array_unref(txn->lost_versions->notes);
        arena_free(&txn->lost_versions->values);
        g_clear_pointer(&txn->lost_versions, g_free);
    }
}

static bool next_stored(Txn *txn, EngineScan *scan, TracedVersion *version) {
    Position since = 0;
    return history_scan_next(txn, scan, version, &since);
}

static bool first_stored(Txn *txn, const History *history, VersionRange range,
                         TracedVersion *version) {
    g_autoptr(EngineScan) scan = scan_stored(txn, history, range);
    return next_stored(txn, scan, version);
}

static bool is_kept(const Txn *txn, const Cell *cell, uint64_t rank, Millis timestamp) {
    return version_fate(cell, rank, timestamp, txn->now) == FATE_LIVE;
}

/*
 * Returns the history without the oldest versions that the family no longer keeps. With `delete`,
 * also deletes those versions.
 */
static History pass_unkept(Txn *txn, const Cell *cell, bool delete) {
    History kept = cell->history;
    if (kept.count == 0 || is_kept(txn, cell, kept.count, kept.oldest)) {
        return kept;
    }
    g_autoptr(EngineScan) scan = scan_stored(txn, &kept, ALL_VERSIONS(false));
    TracedVersion version;
    for (; kept.count > 0 && next_stored(txn, scan, &version); kept.count--) {
        if (is_kept(txn, cell, kept.count, version.timestamp)) {
            kept.oldest = version.timestamp;
            return kept;
        }
        if (delete) {
            Key key;
            note_lost(txn, &kept, version.timestamp);
            value_release(txn, &version.value);
            txn_delete(txn, key_of_version(&key, &kept, version.timestamp));
        }
    }
    return (History){0};
}

KeptVersions history_kept(Txn *txn, const Cell *cell) {
    History kept = cell_is_loose(cell) ? (History){0} : pass_unkept(txn, cell, false);
    return (KeptVersions){kept.count + 1, kept.count > 0 ? kept.oldest : cell->timestamp};
}

void history_trim(Txn *txn, Cell *cell) {
    /* If rank 1 is not kept even with the newest timestamp, the whole history can go at once. */
    if (cell->history.count > 1 && !is_kept(txn, cell, 1, cell->timestamp)) {
        garbage_add(txn, GARBAGE_HISTORY, cell->history.id);
        cell->history = (History){0};
    }
    cell->history = pass_unkept(txn, cell, true);
}

VersionScan version_scan_open(Txn *txn, const Cell *cell, VersionRange range) {
    VersionScan scan = {
        .txn = txn,
        .current = {cell->timestamp, cell->value},
        .current_is_due = range.low <= cell->timestamp && cell->timestamp < range.high,
        .newest_first = range.newest_first,
    };
    Millis oldest = history_kept(txn, cell).oldest;
    range.low = MAX(range.low, oldest);
    range.high = MIN(range.high, cell->timestamp);
    scan.older = scan_stored(txn, &cell->history, range);
    return scan;
}

bool version_scan_next(VersionScan *scan, Version *version) {
    if (!(scan->newest_first && scan->current_is_due)) {
        TracedVersion stored;
        if (next_stored(scan->txn, scan->older, &stored)) {
            *version = (Version){stored.timestamp, stored.value};
            return true;
        }
        version_scan_close(scan);
    }
    bool due = scan->current_is_due && txn_ok(scan->txn);
    scan->current_is_due = false;
    *version = scan->current;
    return due;
}

void version_scan_close(VersionScan *scan) {
    engine_scan_close(scan->older);
    scan->older = NULL;
}

bool version_as_of(Txn *txn, const Cell *cell, Millis time, Version *version) {
    if (time >= cell->timestamp) {
        *version = (Version){cell->timestamp, cell->value};
        return true;
    }
    g_auto(VersionScan) scan = version_scan_open(txn, cell, (VersionRange){0, time + 1, true});
    return version_scan_next(&scan, version);
}

bool version_get(Txn *txn, const Cell *cell, Millis timestamp, Version *version) {
    return version_as_of(txn, cell, timestamp, version) && version->timestamp == timestamp;
}

static bool get_stored(Txn *txn, const History *history, Millis timestamp, Version *version) {
    Key key;
    Bytes record;
    return history->id != 0 && timestamp >= history->oldest &&
           engine_get(txn->engine, key_of_version(&key, history, timestamp), &record) &&
           history_decode(txn, key_bytes(&key), record, version);
}

bool history_has(Txn *txn, const History *history, Millis timestamp) {
    Version version;
    return get_stored(txn, history, timestamp, &version);
}

void history_add(Txn *txn, History *history, const TracedVersion *version, Bytes near) {
    uint8_t space[VERSION_MAX_ENCODED_SIZE];
    Bytes record = encode_version(space, version, txn->position);
    Version replaced;
    if (get_stored(txn, history, version->timestamp, &replaced)) {
        note_lost(txn, history, version->timestamp);
        value_release(txn, &replaced.value);
    } else if (history->id == 0) {
        *history = (History){txn_new_id(txn, near), 1, version->timestamp};
    } else {
        history->count++;
        history->oldest = MIN(history->oldest, version->timestamp);
    }
    Key key;
    txn_put(txn, key_of_version(&key, history, version->timestamp), record);
}

bool history_take(Txn *txn, History *history, Millis time, Arena *arena, TracedVersion *version) {
    if (!first_stored(txn, history, (VersionRange){0, time + 1, true}, version)) {
        return false;
    }
    value_copy_to(arena, &version->value);
    note_lost(txn, history, version->timestamp);
    Key key;
    txn_delete(txn, key_of_version(&key, history, version->timestamp));
    TracedVersion oldest;
    history->count--;
    if (history->count == 0) {
        *history = (History){0};
    } else if (version->timestamp == history->oldest &&
               first_stored(txn, history, ALL_VERSIONS(false), &oldest)) {
        history->oldest = oldest.timestamp;
    }
    return true;
}

bool history_recount(Txn *txn, History *history, Millis end) {
    *history = (History){.id = history->id};
    g_autoptr(EngineScan) scan = scan_stored(txn, history, ALL_VERSIONS(true));
    TracedVersion version;
    while (txn_step(txn) && next_stored(txn, scan, &version)) {
        if (version.timestamp >= end) {
            return false;
        }
        history->count++;
        history->oldest = version.timestamp;
    }
    return history->count > 0 && txn_ok(txn);
}
