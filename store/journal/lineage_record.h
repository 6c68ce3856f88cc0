/*
 * The record of a lineage: where its data is now, and the deadlines under which it has left cells.
 * Only data that has been renamed, or has left a cell under a TTL, has one. Private to the store.
 */
#pragma once

#include "store/chore.h"
#include "store/journal/lineage.h"

/* A place that the data came to, and may still be in. */
typedef struct {
    CellPlace place;
    Position arrived;
    /* Of the version that arrived, for the TTL of its new family. */
    Millis timestamp;
} Holder;

/* The items that were made up to the position `through` go at `deadline`. */
typedef struct {
    Position through;
    Millis deadline;
} Bequest;

/* Its arrays and bytes are its own. */
typedef struct {
    Lineage lineage;
    /* The position of its last change. No later item depends on it. */
    Position last;
    GArray *tables; /* of uint64_t: those whose journals have items of the lineage */
    GArray *holders;
    GArray *bequests; /* the newest, in the order in which they came; see bequests.h */
    bool has_filed_bequests;
    Arena memory;
} LineageRecord;

enum {
    LINEAGE_KEY_SIZE = QUEUE_PREFIX_SIZE + 2 * ID_SIZE
};

Bytes key_of_lineage(Key *key, Lineage lineage);

/* Returns false if there is none, and then leaves an empty record. Clear it in either case. */
bool lineage_record_get(Txn *txn, Lineage lineage, LineageRecord *record);
bool lineage_record_decode(Txn *txn, Bytes key, Bytes stored, LineageRecord *record);
void lineage_record_put(Txn *txn, const LineageRecord *record);
void lineage_record_clear(LineageRecord *record);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LineageRecord, lineage_record_clear)

/* Spares the lookups in a store that has no such record. */
bool lineage_records_exist(Table *table);

/* Gives the filed bequests too. */
EngineScan *lineage_records_scan(Txn *txn);

static inline const Holder *record_holder(const LineageRecord *record, guint index) {
    return &g_array_index(record->holders, Holder, index);
}

void record_add_table(LineageRecord *record, uint64_t table);

/* When the TTL of the holder's family takes the version that arrived. */
Millis holder_family_deadline(Txn *txn, const Holder *holder);

/* Has the journals with items of the lineage scrubbed once a time has come. */
void record_scrub_by(Txn *txn, const LineageRecord *record, Millis time);

/*
 * The janitor's pass over the journals goes on to these records when they are due, and deletes
 * those that no item depends on any more.
 */
void lineage_pass_begin_if_due(Txn *txn, ChoreStep *step);
bool lineage_pass_is_under_way(const ChoreStep *step);
void lineage_pass_continue(Txn *txn, ChoreStep *step);

/* Asks for such a pass, after a rest that grows with the number of records. */
void lineage_pass_schedule(Txn *txn);
