/*
 * Repairs the bookkeeping that a check found wrong: queue entries, counts and journals.
 */
#pragma once

#include "store/store.h"

typedef enum {
    MEND_EXPIRY,
    MEND_SWEEP,
    MEND_REFERENCES,
    MEND_ROW_COUNT,
    MEND_JOURNAL, /* restart the journal of `table`, or erase the table if it is dropped */
} MendKind;

typedef struct {
    MendKind kind;
    uint64_t table;
    /* What should be in the expiry queue. The column is empty for a row. */
    uint64_t row;
    Bytes key;
    Bytes column;
    Millis deadline;
    /* A blob in use, with its right count. */
    uint64_t blob;
    uint64_t references;
    /* How many rows the table stores. */
    uint64_t rows;
} Mend;

/* `mends` is an array of Mend, or NULL. Nothing may have written since the check. */
bool mend_store(Caller *caller, GArray *mends);

/*
 * Applies only the MEND_JOURNAL mends, to a copy of the store that was checked. The copy has left
 * out the damaged records, so its own check cannot tell that a journal has a gap.
 */
bool mend_journals(Caller *caller, GArray *mends);
