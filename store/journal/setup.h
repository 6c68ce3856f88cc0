/* Turning a journal on and off, and knowing how far back the past is exact. */
#pragma once

#include "store/journal/journal.h"

/* Fills in the journal of a new table's schema. */
void journal_create(Txn *txn, uint64_t table, Schema *schema);

/* Brings the journal of a draft in line with its settings and snapshots, before it is saved. */
void journal_follow_draft(Table *table, Schema *draft);

/* The part of that which concerns the TTLs of the draft's families. */
void journal_follow_ttls(Table *table, Schema *draft);

/* Queues all that the journal holds as garbage, for a table that goes for good. */
void journal_erase(Table *table);

/* Erases a journal with its snapshots, reading none of it, and begins a new one if it is on. */
void journal_begin_anew(Table *table);

/* Lets every change up to a position go at once. Snapshots keep what they need. */
void journal_forget_changes(Table *table, Position through);

/* Has the janitor scrub the journal once a time has come. */
void journal_scrub_by(Table *table, Millis time);

/* For a table without a journal: the past before this time has lost something. 0 says nothing. */
void journal_note_loss(Table *table, Millis time);

/* The earliest time that the past is exact for. */
Millis journal_exact_from(Table *table);

/* Notes the time, unless that was done before. What format 1 discarded before it is unknown. */
void journal_note_upgrade(Txn *txn);
bool journal_knows_upgrade(Txn *txn);
