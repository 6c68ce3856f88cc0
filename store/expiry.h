/*
 * The queue of what will expire, by table and deadline. Readers never depend on it, and an entry
 * is only a hint to look at a row, so one that is out of date does no harm.
 */
#pragma once

#include "store/chore.h"
#include "store/row.h"

/* For the row as a whole if `column` is empty. Nothing happens for TIME_NEVER. */
void expiry_enqueue(const Row *row, Bytes column, Millis deadline);
void expiry_dequeue(const Row *row, Bytes column, Millis deadline);
bool expiry_is_queued(const Row *row, Bytes column, Millis deadline);

/* The first deadline that is no earlier than `time`, or TIME_NEVER. */
Millis expiry_first_from(Table *table, Millis time);

bool expiry_is_due(Table *table);

/*
 * Counts the rows that have expired and are not reclaimed yet. Gives up, and returns false, if more
 * than `most_entries` entries are due.
 */
bool expiry_count_rows(Table *table, uint64_t most_entries, uint64_t *count);

/* Reclaims what has expired, and schedules the janitor for the next deadline. */
void expiry_reap(Txn *txn, ChoreStep *step);
