/* Works out what one transaction did to one row. */
#pragma once

#include "store/journal/records.h"

/* Starts as {0}. It owns all that its change points to. */
typedef struct {
    RowChange change;
    JournalEntry entry;
    GArray *cells; /* of CellDifference */
    Arena memory;
} OwnedChange;

/* Empties the change, and gives it a copy of the entry. */
void owned_change_start(OwnedChange *owned, const JournalEntry *entry, ChangeKind kind);
void owned_change_clear(OwnedChange *owned);

/* Starts as {0}, with `table` set. */
typedef struct {
    Table *table;
    Table *past;
    GArray *columns;
} ChangeReader;

/* Returns false if the transaction left the row as readers had seen it, or on failure. */
bool change_read(ChangeReader *reader, const StoredEntry *entry, Bytes key, OwnedChange *owned);
void change_reader_clear(ChangeReader *reader);
