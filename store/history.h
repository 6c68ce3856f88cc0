/* The versions of a cell. */
#pragma once

#include "store/cell.h"

typedef struct {
    Millis timestamp;
    Value value;
} Version;

/* A version as it is stored, for the code that edits cells and for the journal. */
typedef struct {
    Millis timestamp;
    Value value;
    Lineage lineage;
} TracedVersion;

static inline TracedVersion cell_version(const Cell *cell) {
    return (TracedVersion){cell->timestamp, cell->value, cell->lineage};
}

/* Makes the version the cell's current one. */
static inline void cell_set_version(Cell *cell, const TracedVersion *version) {
    cell->timestamp = version->timestamp;
    cell->value = version->value;
    cell->lineage = version->lineage;
}

/* How many versions of a live cell are kept, counting the current one, and the oldest timestamp. */
typedef struct {
    uint64_t count;
    Millis oldest;
} KeptVersions;

KeptVersions history_kept(Txn *txn, const Cell *cell);

/* The kept versions from `low` up to but not including `high`. */
typedef struct {
    Millis low;
    Millis high;
    bool newest_first;
} VersionRange;

#define ALL_VERSIONS(order) ((VersionRange){0, TIME_NEVER, order})

typedef struct {
    Txn *txn;
    EngineScan *older;
    Version current;
    bool current_is_due;
    bool newest_first;
} VersionScan;

VersionScan version_scan_open(Txn *txn, const Cell *cell, VersionRange range);
bool version_scan_next(VersionScan *scan, Version *version);
void version_scan_close(VersionScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(VersionScan, version_scan_close)

/* The newest kept version that is no later than `time`. */
bool version_as_of(Txn *txn, const Cell *cell, Millis time, Version *version);

/* The kept version with exactly this timestamp. */
bool version_get(Txn *txn, const Cell *cell, Millis timestamp, Version *version);

/*
 * The rest is for the code that edits cells. Adding or taking a version transfers its blob
 * reference, and does not change the reference count.
 */

bool history_has(Txn *txn, const History *history, Millis timestamp);

/*
 * Adds a version, replacing any with the same timestamp. A new history's id is placed near the key
 * `near`.
 */
void history_add(Txn *txn, History *history, const TracedVersion *version, Bytes near);

/* Takes out the newest stored version that is no later than `time`, copied to `arena`. */
bool history_take(Txn *txn, History *history, Millis time, Arena *arena, TracedVersion *version);

/* Counts the stored versions anew. True if there are some, and all are before the time `end`. */
bool history_recount(Txn *txn, History *history, Millis end);

/* Deletes the older versions that the cell's family no longer keeps. */
void history_trim(Txn *txn, Cell *cell);

/* Reads a record of a history, for the code that reclaims or checks them. */
bool history_decode(Txn *txn, Bytes key, Bytes record, Version *version);

/* The rest is for the journal. `since` is the position at which a version joined its history. */

/* Every stored version before the timestamp `end`, kept or not. */
EngineScan *history_scan_all(Txn *txn, uint64_t history, Millis end, bool newest_first);
/* The same from the timestamp `low` on, oldest first. */
EngineScan *history_scan_from(Txn *txn, const History *history, Millis low);
bool history_scan_next(Txn *txn, EngineScan *scan, TracedVersion *version, Position *since);

/* Stores a version of the history again, with another lineage. */
void history_rewrite(Txn *txn, const History *history, const TracedVersion *version,
                     Position since);

/*
 * Versions that are deleted from a history are noted while the transaction's `notes_lost_versions`
 * is set. A row edit saves history_lost_count at its start as `first`. The notes from that index on
 * belong to the edit, which forgets them when it ends.
 */
size_t history_lost_count(const Txn *txn);
void history_sort_lost(Txn *txn, size_t first);
void history_forget_lost(Txn *txn, size_t first);
void history_free_lost(Txn *txn);

/* Gives the older versions that an edit has taken from one cell. */
typedef struct {
    Txn *txn;
    uint64_t history;
    size_t next_note;
    EngineScan *given_up;
} LostScan;

/* `after` is the cell that replaces the stored one, or NULL. The edit's notes must be sorted. */
LostScan lost_scan_open(Txn *txn, size_t first, const Cell *before, const Cell *after);
bool lost_scan_next(LostScan *scan, TracedVersion *version, Position *since);
void lost_scan_close(LostScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LostScan, lost_scan_close)
