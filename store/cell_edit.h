/* The changes that users make to cells, under the rules of versions and TTL. */
#pragma once

#include "store/family.h"
#include "store/predecessor.h"

enum {
    TIMESTAMP_NONE = -1
};

/* The arguments of cell_put. Initialize with PUT_ORDINARY. */
typedef struct {
    Value value;
    /* With TIMESTAMP_NONE the version becomes current, whatever the clock says. */
    Millis timestamp;
    /*
     * The timestamp of a version to replace, so that all commits of one open file make one version.
     */
    Millis supersedes;
    /* Replaces a version of the same millisecond, rather than waiting for the next one. */
    bool coalesces;
    /* When the cell itself expires. Ignored if `keep_expiry` is set and the cell exists. */
    Millis expires;
    bool keep_expiry;
    /* Passes over a put that would vanish at once, rather than failing with ERANGE. */
    bool skip_vanishing;
    Nanos mtime;
    /* The lineage that a rename brings along, or {0}. */
    Lineage lineage;
    /* The value was made from the old one. If either starts with the other, it is the same data. */
    bool is_edit;
    /*
     * The id to give the cell. With 0 an existing cell keeps its id, and a new cell gets a new id.
     */
    uint64_t id;
    /*
     * If the cell does not exist, it inherits the versions and TTL of this predecessor. May be
     * NULL.
     */
    const Predecessor *predecessor;
} Put;

#define PUT_ORDINARY                                                                               \
    ((Put){.timestamp = TIMESTAMP_NONE,                                                            \
           .supersedes = TIMESTAMP_NONE,                                                           \
           .expires = TIME_NEVER,                                                                  \
           .mtime = MTIME_UNSET})

/* Creates the row if need be. Get `column` from table_use_column. */
bool cell_put(RowEdit *edit, const KnownColumn *column, const Put *put);

/*
 * Like cell_put with PUT_ORDINARY but several times faster, for a row that did not exist before the
 * edit. Put the columns in ascending order. `value` and the column's key are borrowed until the
 * edit is finished.
 */
bool cell_put_first(RowEdit *edit, const KnownColumn *column, Bytes value);

/*
 * Appends `more` to the current value, and ignores `put->value`. It keeps the cell's TTL, and
 * replaces a version of the same millisecond.
 */
bool cell_append(RowEdit *edit, const KnownColumn *column, Bytes more, const Put *put);

/* These return false without an error if there is no such cell or version. */
bool cell_remove(RowEdit *edit, Bytes column);
bool cell_remove_version(RowEdit *edit, Bytes column, Millis timestamp);
bool cell_set_expiry(RowEdit *edit, Bytes column, Millis expires);
bool cell_set_mtime(RowEdit *edit, Bytes column, Nanos mtime);

/*
 * Removes a column's expired or dropped cell and versions. Returns whether a live cell is left in
 * `cell`. No past policy applies to that cell any more, and its bytes stay valid across writes.
 */
bool cell_tidy(RowEdit *edit, Bytes column, Cell *cell);

/* The same for a cell that the caller has read and copied, and the edit has not changed. */
bool cell_tidy_stored(RowEdit *edit, Cell *cell);

/* Makes a backup an ordinary loose file, and gives up the history that it kept. */
void cell_forget_origin(Txn *txn, Cell *cell);
