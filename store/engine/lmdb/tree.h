/* The tree: the LMDB file, with a checksum on every record. Nothing outside it calls LMDB. */
#pragma once

#include "store/engine/engine.h"
#include "store/engine/lmdb/disk.h"

typedef struct Tree Tree;
typedef struct TreeTxn TreeTxn;
typedef struct TreeCursor TreeCursor;

/* Stored with every commit of the tree. It tells recovery where to start reading the log. */
typedef struct {
    uint64_t commit;     /* the last commit that the tree holds */
    uint64_t generation; /* the first log generation that the tree does not hold */
    uint64_t next_id;
    uint64_t secret; /* seeds the log's checksums, so that no value can pass for a record */
} Checkpoint;

typedef struct {
    uint64_t used_bytes;
    uint64_t free_bytes; /* inside the file */
    uint64_t page_bytes;
} TreeSize;

/* The keys that writers have changed or tried to change, each after its size as a varint. */
typedef struct {
    GString *keys;
    size_t limit;
    bool has_overflowed; /* some keys are missing, since they would exceed the limit */
} ChangedKeys;

typedef enum {
    TREE_READ,
    TREE_VISIT, /* reads beside a writer in another process */
    TREE_WRITE,
    TREE_CREATE
} TreeAccess;

#define TREE_FILE_NAME "data.mdb"
#define TREE_LOCK_NAME "lock.mdb"

/* TREE_CREATE replaces any old file and stores `checkpoint`; the others load it. */
Tree *tree_open(const File *directory, TreeAccess access, Checkpoint *checkpoint, Error *error);
void tree_close(Tree *tree);

/* As of the last commit. Not to be called while another thread writes. */
TreeSize tree_size(const Tree *tree);

/* Sees the last commit, and may move between threads. */
TreeTxn *tree_begin_read(Tree *tree, Error *error);

bool tree_load_checkpoint(TreeTxn *txn, Checkpoint *checkpoint, Error *error);

/* Whether the reader has met damage. LMDB may then have ended it for good, so do not reuse it. */
bool tree_has_met_damage(const TreeTxn *txn);

/* Call before a reader is put aside for reuse. It ends the life of all that the reader gave. */
void tree_forget_reads(TreeTxn *txn);

/* Whether no commit has followed the one that the reader sees. */
bool tree_is_current(const TreeTxn *txn);

/* There is one writer at a time, and it stays on the thread that began it. */
TreeTxn *tree_begin_write(Tree *tree, Error *error);

/* Makes a writer move its changes to the file as they pile up. */
void tree_limit_memory(TreeTxn *txn);

/* Counts the tree's commits. A writer has the number that its commit will get. */
uint64_t tree_version(const TreeTxn *txn);

/* Does nothing if `error` is set. The commit is durable on return. Only tree_end may follow. */
bool tree_commit(TreeTxn *txn, const Checkpoint *checkpoint, Error *error);
void tree_end(TreeTxn *txn);

/*
 * Makes an empty commit, because LMDB reuses the pages that a commit frees only after the next one.
 * Returns the new version, or 0 on failure.
 */
uint64_t tree_recycle_pages(Tree *tree);

bool tree_get(TreeTxn *txn, Bytes key, Bytes *value, Error *error);

/*
 * Refuses, with EIO, a write that would make LMDB change a damaged page or block, as tree_write
 * does.
 * A reader can ask, so that no write gets into the log that would fail every flush.
 */
bool tree_check_writable(TreeTxn *txn, Bytes key, Error *error);

/* A NULL value deletes. Both may point into the tree. */
void tree_write(TreeTxn *txn, Bytes key, const Bytes *value, Error *error);

/* Writes do not disturb the cursor. */
TreeCursor *tree_cursor_open(TreeTxn *txn, const KeyRange *range, Error *error);

/* Reports damage, and can go past it, as engine_next does. The key lasts until the next step. */
bool tree_cursor_step(TreeCursor *cursor, Bytes *key, Bytes *value, Error *error);

/* Like engine_skip. It stays in the block of the last step, and below `end` unless that is empty.
 */
size_t tree_cursor_skip(TreeCursor *cursor, Bytes end, SkipTest *skips, void *context);

/* Makes the key of the last step last until the transaction writes in its space, or ends. */
Bytes tree_cursor_keep_key(TreeCursor *cursor, Bytes key);
void tree_cursor_close(TreeCursor *cursor);

/* Checks what has no checksum: the counts, the paths to the keys, and the list of free pages. */
void tree_verify(TreeTxn *txn, Cancellation *cancellation, Error *error);
