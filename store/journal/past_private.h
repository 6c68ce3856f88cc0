/* What past_rows.c, past_cells.c and past_details.c share. */
#pragma once

#include "store/history.h"
#include "store/journal/past_rows.h"
#include "store/journal/trail.h"

/* A table as it was. `table` is the one that readers get. */
typedef struct {
    RowSource source;
    Table table;
    Table *present;
    When when;
    /* The trail of the row that was read last, since a filter asks for its columns one by one. */
    Trail *trail;
    GHashTable *dropped_families; /* of Family, by name; or NULL */
} Past;

static inline Past *past_of(const Table *table) {
    return (Past *)table->source;
}

static inline bool goes_by_time(const Past *past) {
    return past->when.time != TIME_NEVER;
}

/* All that is known of one column of a row. */
typedef struct {
    const OldItem *items;
    size_t item_count;
    const Cell *stored; /* NULL unless it is live */
    Position born;
} ColumnTrail;

/* The trail of a row of a past table. It is valid until another row's is asked for. */
Trail *past_trail(const Row *row);

/* The column's items, which begin at the place `first` if there are any. */
ColumnTrail column_trail(const Trail *trail, guint first, Bytes column);

/* For an item of a trail. */
static inline bool is_alive(const Past *past, const OldItem *item) {
    return item_has_value(item) && item->deadline > past->table.txn->now;
}

/* The same row as a row of the present table, to read its stored cells. */
Row past_stored_row(const Row *row);

/* Whether a TTL has taken an older version that the stored cell still has a record of. */
bool older_version_has_expired(const Past *past, const Cell *cell, Millis timestamp,
                               Position since);

/* The functions of a RowSource. */
void *past_cells_open(const Row *row, Bytes from);
bool past_cells_next(void *context, Cell *cell);
void past_cells_close(void *context);
