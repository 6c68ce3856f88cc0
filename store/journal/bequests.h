/*
 * The deadlines under which a lineage has left cells. Its record holds the newest few, and each
 * older one is filed under a key of its own, so that a rename costs the same however many are
 * pending. Private to the store.
 */
#pragma once

#include "store/journal/lineage_record.h"

/* Also has the journals scrubbed by the deadline, which may be TIME_NEVER. Then put the record. */
void bequests_add(Txn *txn, LineageRecord *record, Bequest bequest);

/* The earliest deadline that covers an item which left its cell at `until`, or TIME_NEVER. */
Millis bequests_deadline(Txn *txn, const LineageRecord *record, Position until);

/* Whether a key among those of the lineage records is a filed bequest's. */
static inline bool key_is_of_bequest(Bytes key) {
    return key.size > LINEAGE_KEY_SIZE;
}

bool bequest_decode(Txn *txn, Bytes key, Bytes stored, Bequest *bequest);
