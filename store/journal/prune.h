/* Deletes the old items that neither the journal nor a snapshot needs, and those that expired. */
#pragma once

#include "store/chore.h"
#include "store/journal/records.h"

/* Deletes entries up to the floor, as far as the budget goes. Returns whether all have gone. */
bool prune_entries(Table *table, JournalState *state, ChoreStep *step);

/*
 * Goes on with a pass over all items, or begins one. Returns whether it has come to the end.
 * It leaves `scrub_due` at the first deadline of those that stay.
 */
bool prune_scrub(Table *table, JournalState *state, ChoreStep *step);

/* Whether items that only a removed snapshot needed may still be stored. */
bool prune_lags_behind_snapshots(const JournalState *state, Millis now);
