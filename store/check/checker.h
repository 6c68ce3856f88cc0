/* Private to store/check: what the parts of the check share. */
#pragma once

#include "store/check/check.h"
#include "store/row.h"

typedef struct {
    Txn *txn;
    CheckReport *report;
    TableChecker *more;
    void *context;

    /* What is being looked at. The row and the column may be empty. */
    GString *directory;
    Bytes row;
    Bytes column;

    GHashTable *blobs; /* id to BlobUse */
    bool met_damage;
} Checker;

/* checker.c */

void checker_complain(Checker *checker, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Records how to mend the problem that was just reported, and counts it as losing no data. */
void checker_note_mend(Checker *checker, Mend mend);

/* If a read has met damage, clears the error, so that the check goes on, and returns true. */
bool checker_recover(Checker *checker);

/* The same, and complains that `what` cannot be read. */
bool checker_report_damage(Checker *checker, const char *what);

/* A scan that skips damaged records and goes on. */
typedef struct {
    Checker *checker;
    EngineScan *scan;
    Bytes key;
    Bytes value;
    /*
     * Whether the last step skipped damage, and the key that the damaged record seemed to have, if
     * any.
     */
    bool passed_damage;
    Key suspect;
    Key copies[2]; /* of the last keys, so that `key` outlasts one more step */
    size_t steps;
} Walk;

void walk_open(Walk *walk, Checker *checker, Bytes prefix);
bool walk_next(Walk *walk);
void walk_close(Walk *walk);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_close)

/* directories.c */

void check_directories(Checker *checker);

/* rows.c */

void check_rows(Checker *checker, Table *table);

/* journal.c */

void check_journal(Checker *checker, Table *table);

/* Counts the references of any record of a journal. `schema` is NULL if the table is gone. */
void checker_use_journal_record(Checker *checker, const Schema *schema, Bytes key, Bytes record);

/* blobs.c */

typedef struct {
    uint64_t id;
    uint64_t references;
    uint64_t length;
    bool is_sound;
    bool is_garbage;
} BlobUse;

/* Finds or adds the blob's entry. `depth` is the number of layers above the blob. */
BlobUse *checker_find_blob(Checker *checker, uint64_t id, size_t depth);

/* Counts a version's reference to its blob. Returns whether all of the value can be read. */
bool checker_use_value(Checker *checker, const Value *value);

/* references.c */

static inline void checker_note_reference(Checker *checker, Space space, uint64_t id) {
    g_array_append_val(checker->report->referenced[space], id);
}

/* Counts the references held by garbage, and then looks for records that nothing refers to. */
void check_references(Checker *checker);
