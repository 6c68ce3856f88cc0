/*
 * An LMDB cursor that checks each record that it lands on. A stored record is
 *
 *     content | low 32 bits of XXH3(content, seed XXH3(key)), little-endian, XOR its kind
 *
 * The functions return LMDB's results, GUARD_TRIPPED or TREE_BAD_CHECKSUM.
 */
#pragma once

#include "store/engine/lmdb/block.h"
#include "store/engine/lmdb/tree_private.h"

typedef uint32_t Checksum;

/* Each is a pattern for the checksum, which reads the same in either byte order. */
typedef enum {
    KIND_SINGLE = 0,         /* the content is the key's value */
    KIND_BLOCK = 0x5A5A5A5A, /* see block.h */
    KIND_TOMBSTONE = -1,     /* the key was deleted, and the content is zeros */
} RecordKind;

Checksum checksum_of(Bytes key, Bytes content, RecordKind kind);

/* A sound record. The bytes are LMDB's. */
typedef struct {
    Bytes key;     /* empty if there is no such record */
    Block entries; /* a tombstone has none */
} TreeRecord;

/* Sets `key` to the lowest key that the record stands for, and returns its bytes. */
Bytes record_first_key(const TreeRecord *record, Key *key);

typedef struct {
    TreeTxn *txn;
    MDB_cursor *handle;
    uint8_t space;
    MDB_cursor_op operation;
    MDB_val key;
    MDB_val stored;
    TreeRecord record; /* set by a move that succeeds */
} Position;

static inline MDB_val val_of(Bytes bytes) {
    return (MDB_val){bytes.size, (void *)bytes.data};
}

int position_open(TreeTxn *txn, uint8_t space, MDB_cursor **handle);

/* Uses the handle that the transaction keeps for the space. */
int position_open_kept(TreeTxn *txn, uint8_t space, Position *position);

/* With TREE_BAD_CHECKSUM, moving on is safe. */
int position_move(Position *position, MDB_cursor_op operation);

/* After TREE_BAD_CHECKSUM: what the damaged key seems to be, or empty if there may be many. */
Bytes position_suspect(const Position *position);

/* Where a key is, or would be. */
typedef struct {
    TreeRecord above; /* the first record whose key is not below it */
    /* Whether the key lies among the keys of `above`. Only otherwise is `below` looked for. */
    bool is_inside;
    BlockPlace place; /* in `above` */
    TreeRecord below; /* it has no entries if it is damaged */
} Surroundings;

/* These three fail if a damaged record may hold what is sought. */
int position_look_around(TreeTxn *txn, Bytes key, Surroundings *around);

/* Finds the first record whose key is not below this one. */
int position_seek_from(Position *position, Bytes key);

/* Finds the last record that has a key below this one. An empty key stands for the end. */
int position_seek_below(Position *position, Bytes key);

/* In a reader: finds the first sound record not below `low`, after a damaged page. */
int position_skip_damage(Position *position, Bytes low);
