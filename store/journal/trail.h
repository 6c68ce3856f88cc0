/* Reads what the journal holds of one row. */
#pragma once

#include "store/journal/past.h"
#include "store/journal/records.h"

/* The ITEM_ROW of the row's first removal after a position. False if there is none. */
bool trail_first_removal(Table *table, Bytes row, Position after, OldItem *removal);

/* A key may have held one row after another. This is the one that it held at some position. */
typedef struct {
    Position born;
    /* When it was removed, or POSITION_LIMIT if it is the stored row. */
    Position removed;
    OldItem removal;
} Incarnation;

/* `stored` is the row that the key has now, or NULL. False if it had none then. */
bool trail_incarnation(Table *table, Bytes row, const Row *stored, Position position,
                       Incarnation *incarnation);

/*
 * The items of a row that bear on one moment, by column and then by position. Their bytes last as
 * long as a snapshot. In a transaction that writes they are copies, which end with the trail. The
 * `deadline` of each is its whole one, as far as that decides whether it has expired.
 */
typedef struct {
    Key row;
    GArray *items; /* of OldItem; those about the row itself come first */
    /* Whether a TTL has taken something that the row may have had at that moment. */
    bool has_expired_values;
    Arena memory;
} Trail;

/* Reads the records up to the position `through`, which are all unless the row was removed. */
Trail *trail_load(Table *table, Bytes row, When when, Position through, bool reads_removals);
Trail *trail_ref(Trail *trail);
void trail_unref(Trail *trail);

/* The place of the first item whose column is not before this one. */
guint trail_seek(const Trail *trail, Bytes column);

static inline const OldItem *trail_item(const Trail *trail, guint place) {
    return &g_array_index(trail->items, OldItem, place);
}
