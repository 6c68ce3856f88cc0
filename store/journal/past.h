/* A table as it was: at a time, at a position, or in a snapshot. */
#pragma once

#include "store/journal/journal.h"

typedef struct {
    /* TIME_NEVER for a position or a snapshot. */
    Millis time;
    /* For a time, the last position in its millisecond. */
    Position position;
    bool is_snapshot;
} When;

static inline When when_at_position(Position position) {
    return (When){.time = TIME_NEVER, .position = position};
}

static inline When when_of_snapshot(Position position) {
    return (When){.time = TIME_NEVER, .position = position, .is_snapshot = true};
}

/*
 * Reads a snapshot's name, "@POSITION", a duration with "-ago", a timestamp or an ISO 8601 time.
 * A timestamp of ten digits is refused as being seconds.
 */
bool when_parse(const Table *table, Bytes text, When *when);

/*
 * A read-only table whose rows are those of that moment, for row_get, row_scan_open and the rest of
 * row.h. Its cells have no older versions, and it has no loose files and no indexes. It lives as
 * long as the transaction.
 *
 * Returns NULL, with ERANGE, if the journal no longer holds all that the moment needs.
 */
Table *table_at(Table *table, When when);

/* For a table from table_at: whether a family that is gone was there at its moment, or later. */
bool past_had_family(const Table *past, Bytes family);

/* The sorted names of those families, as Bytes. Some may be there now too. */
GArray *past_former_families(const Table *past);

/* The TTL that now covers what one of them held, or 0. */
Millis past_family_ttl(const Table *past, Bytes family);

/* No TTL takes anything from the past of a table before this time, unless someone writes. */
Millis past_steady_until(Table *table);
