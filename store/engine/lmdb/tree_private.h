/*
 * What the files of the tree module share. Each file calls only those before it in this list:
 * tree_txn, tree_paths, tree_position, tree_records, tree_packer, then tree_entries, tree_cursor
 * and tree_verify, then tree.
 */
#pragma once

#include "store/base/arena.h"
#include "store/base/early_sync.h"
#include "store/engine/lmdb/guard.h"
#include "store/engine/lmdb/hash.h"
#include "store/engine/lmdb/read_ahead.h"
#include "store/engine/lmdb/tree.h"

/* There is one LMDB database for each space, and then one for the checkpoint. */
enum {
    CHECKPOINT_SPACE = SPACE_COUNT,
    DATABASE_COUNT
};

extern const char *const DATABASE_NAMES[DATABASE_COUNT];

/*
 * Large values would gain nothing from blocks. The catalog is small, and one damaged record of it
 * should not cost several tables.
 */
static inline bool space_has_blocks(uint8_t space) {
    return space != SPACE_CATALOG && space != SPACE_BLOBS && space != CHECKPOINT_SPACE;
}

enum {
    REMEMBERED_BLOCKS = 64,
    MAX_READERS = 2046,
    /* Result codes that differ from all of LMDB's own. */
    TREE_BAD_CHECKSUM = GUARD_TRIPPED + 1,
    TREE_ABANDONED,
};

struct Tree {
    MDB_env *env;
    PageMap map;
    MDB_dbi databases[DATABASE_COUNT];
    File file;
    TreeSize size;
    ReadAhead read_ahead;
    /*
     * A writer faulted and still holds LMDB's write lock, so no other can begin. See
     * tree_guard_write.
     */
    bool has_abandoned_writer;

    /* For compaction; see tree_copy.h. */
    GMutex watch_lock;
    ChangedKeys *_Atomic changed; /* set and used under that lock */
    uint64_t earlier_versions;    /* of the trees that this one has replaced */
    const File *unsynced_directory;
};

/* What a writer knows of the end of one database. */
typedef struct {
    bool has_ceiling;
    Key ceiling; /* no key in the database is above this */
} Tail;

typedef struct Packer Packer;

typedef struct {
    Tail tails[DATABASE_COUNT];
    Packer *packers[DATABASE_COUNT]; /* NULL until a space with blocks is written */
    GString *entry;                  /* a copy of the key and value that are being put */
    /* Each goes up whenever the entries of its space may have moved in memory. */
    uint64_t write_counts[DATABASE_COUNT];
    SparePage **spare_pages;
    bool spills;
    uint64_t unspilled_bytes; /* of the records that were put or deleted */
    uint64_t spilled_bytes;
    EarlySync early_sync;
    bool is_committed;
} TreeWriter;

typedef enum {
    NEIGHBOURS_UNCHECKED,
    NEIGHBOURS_WHOLE,
    NEIGHBOURS_DAMAGED,
} Neighbours;

/* The last leaf of a database that was found safe to change, so that it is checked only once. */
typedef struct {
    bool is_known;
    bool has_overflows;
    Neighbours neighbours;
    const Page *leaf;
    /* The range of keys that belong in the leaf. An empty `high` stands for the end. */
    Bytes low;
    Bytes high;
} SoundLeaf;

/* The last two ranges of a space that tree_check_writable has passed. */
typedef struct {
    KeyRange ranges[2]; /* unset while `low` is empty */
    size_t last_used;
} WritableRanges;

struct TreeTxn {
    Tree *tree;
    MDB_txn *handle;
    /* kept open, so that a nearby key needs no search from the root */
    MDB_cursor *cursors[DATABASE_COUNT];
    TreeWriter *writer; /* NULL in a reader */
    SoundLeaf sound_leaves[DATABASE_COUNT];
    WritableRanges *writable[DATABASE_COUNT]; /* NULL until it is needed */
    uint64_t sound_blocks[REMEMBERED_BLOCKS]; /* fingerprints; see find_kind */
    Arena keys[DATABASE_COUNT];               /* those that cursors have put together */
    ReadPattern pattern;
    uint64_t version;
    MDB_txn *pin; /* see tree_revive */
};

/* tree_txn.c */

/* Turns an LMDB result into an Error, and returns whether it was a success. */
bool tree_check(const Tree *tree, int result, Error *error);

/* Counts the pages up to the last one that is in use or on the free list. */
size_t tree_committed_pages(const Tree *tree);

/* Reads a space's record in LMDB's main database, as it was last committed. Needs a guard. */
int tree_database_record(MDB_txn *handle, uint8_t space, MDB_val *record);

/* Like guard_call, for a call that changes or commits the transaction. */
int tree_guard_write(TreeTxn *txn, int (*call)(void *context), void *context);

/* Closes the cursor, if there is one, and sets it to NULL. */
void tree_close_handle(const TreeTxn *txn, MDB_cursor **handle);
void tree_close_kept_cursors(TreeTxn *txn);

/* Frees the transaction, and undoes what it has not committed. */
void tree_free_txn(TreeTxn *txn);

/* LMDB ends a transaction at a damaged page. This restarts a reader, if no commit has followed. */
bool tree_revive(TreeTxn *txn);

/* tree_verify.c */

/* Refuses a file that was cut short, since writes would make the loss worse. */
bool tree_check_length(const Tree *tree, Error *error);

/* Refuses damage to LMDB's own two databases, which every commit rewrites. */
bool tree_verify_core(Tree *tree, Error *error);
