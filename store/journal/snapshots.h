/* Named positions of a table, which keep the values of their moment for as long as they last. */
#pragma once

#include "store/journal/journal.h"

enum {
    SNAPSHOT_LIMIT = 1000
};

/* These return false without an error if there is none. TableSnapshot is in schema.h. */
bool table_snapshot_find(const Table *table, Bytes name, TableSnapshot *snapshot);

/* The first whose name follows `after`, which is empty for the first of all. */
bool table_snapshot_next(const Table *table, Bytes after, TableSnapshot *snapshot);

/* Fails with EBUSY if there is one, since such a table is not dropped or removed. */
bool table_check_no_snapshots(const Table *table);

/* Use a transaction that changes no row of the table. Fails with EEXIST if the name is taken. */
bool table_snapshot_take(Table *table, Bytes name);

/* These fail with ENOENT if there is none. TIME_NEVER cancels the expiry. */
bool table_snapshot_remove(Table *table, Bytes name);
bool table_snapshot_set_expiry(Table *table, Bytes name, Millis expires);

/* The bytes of the old values that it needs. This reads all that the journal holds. */
uint64_t table_snapshot_bytes(Table *table, const TableSnapshot *snapshot);

/* Removes those that have expired. Returns when the next one will, or TIME_NEVER. */
Millis table_snapshots_reap(Table *table);
