#include "store/engine/lmdb/tree_position.h"

#include "store/engine/lmdb/tree_paths.h"

Checksum checksum_of(Bytes key, Bytes content, RecordKind kind) {
    return GUINT32_TO_LE((uint32_t)hash_bytes(content, hash_key(key).hash)) ^ (Checksum)kind;
}

Bytes record_first_key(const TreeRecord *record, Key *key) {
    if (record->entries.count == 0) {
        key_set(key, record->key);
        return key_bytes(key);
    }
    return block_key(&record->entries, 0, key);
}

static Bytes position_key(const Position *position) {
    return bytes_of(position->key.mv_data, position->key.mv_size);
}

static Bytes position_content(const Position *position) {
    return bytes_of(position->stored.mv_data, position->stored.mv_size - sizeof(Checksum));
}

Bytes position_suspect(const Position *position) {
    bool may_be_block = space_has_blocks(position->space) &&
                        block_is_likely(position_key(position), position_content(position));
    return may_be_block ? BYTES_EMPTY : position_key(position);
}

/* Runs a read under a guard, and revives the transaction if damage has ended it. */
static int attempt(TreeTxn *txn, int (*call)(void *context), void *context) {
    int result = guard_call(&txn->tree->map, call, context);
    if (result == MDB_SUCCESS || result == MDB_NOTFOUND || result == TREE_BAD_CHECKSUM) {
        return result;
    }
    bool is_revived = tree_revive(txn);
    /* Opening a cursor on a bad root ends the transaction, and only the next call says so. */
    return is_revived && result == MDB_BAD_TXN ? MDB_CORRUPTED : result;
}

typedef struct {
    const TreeTxn *txn;
    uint8_t space;
    MDB_cursor **handle;
} Opening;

static int open_handle(void *context) {
    const Opening *opening = context;
    const TreeTxn *txn = opening->txn;
    return mdb_cursor_open(txn->handle, txn->tree->databases[opening->space], opening->handle);
}

int position_open(TreeTxn *txn, uint8_t space, MDB_cursor **handle) {
    return attempt(txn, open_handle, &(Opening){txn, space, handle});
}

int position_open_kept(TreeTxn *txn, uint8_t space, Position *position) {
    int result =
        txn->cursors[space] != NULL ? MDB_SUCCESS : position_open(txn, space, &txn->cursors[space]);
    *position = (Position){.txn = txn, .handle = txn->cursors[space], .space = space};
    return result;
}

static int fetch(Position *position) {
    int result =
        guard_cursor_get(position->handle, &position->key, &position->stored, position->operation);
    return result == MDB_SUCCESS && position->key.mv_size > KEY_MAX_SIZE ? MDB_CORRUPTED : result;
}

static int move_unchecked(void *position) {
    return fetch(position);
}

/*
 * Returns the record's kind, or something else if it is damaged. A block that the transaction has
 * hashed lately is not hashed again, since neighbouring keys are often read one by one.
 */
static Checksum find_kind(TreeTxn *txn, Bytes key, Bytes content) {
    Checksum stored = 0;
    memcpy(&stored, content.data + content.size, sizeof stored);
    uint64_t fingerprint = hash_key(key).hash ^ ((uint64_t)content.size << 32 | stored);
    uint64_t *slot = &txn->sound_blocks[fingerprint % G_N_ELEMENTS(txn->sound_blocks)];
    if (*slot == fingerprint) {
        return KIND_BLOCK;
    }
    Checksum kind = stored ^ checksum_of(key, content, KIND_SINGLE);
    if (kind == KIND_BLOCK) {
        *slot = fingerprint;
    }
    return kind;
}

static int check_record(Position *position) {
    Bytes key = position_key(position);
    if (key.data == NULL || key.size == 0 || position->stored.mv_size < sizeof(Checksum)) {
        return MDB_CORRUPTED;
    }
    Bytes content = position_content(position);
    TreeTxn *txn = position->txn;
    read_ahead_note_record(&txn->tree->read_ahead, &txn->tree->map, &txn->pattern, position->space,
                           content);
    TreeRecord *record = &position->record;
    record->key = key;
    record->entries = block_of_single(key, content);
    switch (find_kind(txn, key, content)) {
    case KIND_SINGLE:
        break;
    case KIND_BLOCK:
        if (!block_parse(key, content, &record->entries)) {
            return TREE_BAD_CHECKSUM;
        }
        break;
    case (Checksum)KIND_TOMBSTONE:
        record->entries.count = 0;
        break;
    default:
        return TREE_BAD_CHECKSUM;
    }
    return key.data[0] == position->space ? MDB_SUCCESS : MDB_CORRUPTED;
}

/*
 * Whether a move from the key `from` has passed over entries that their page does not count. That
 * can only happen at the end of a page.
 */
static bool has_skipped_entries(const Position *position, Bytes from, int result) {
    TreeTxn *txn = position->txn;
    const PageMap *map = &txn->tree->map;
    MDB_cursor_op operation = position->operation;
    bool has_crossed =
        result == MDB_SUCCESS && page_of(map, from.data) != page_of(map, position->key.mv_data);
    if (operation == MDB_NEXT && (has_crossed || result == MDB_NOTFOUND)) {
        return paths_hide_entries_after(txn, position->space, from);
    }
    if ((operation == MDB_PREV && has_crossed) ||
        (operation == MDB_LAST && result == MDB_SUCCESS)) {
        return paths_hide_entries_after(txn, position->space, position_key(position));
    }
    return false;
}

static int read_record(void *context) {
    Position *position = context;
    Bytes from = position_key(position);
    int result = fetch(position);
    if (has_skipped_entries(position, from, result)) {
        return MDB_CORRUPTED;
    }
    if (result != MDB_SUCCESS) {
        return result;
    }
    return check_record(position);
}

int position_move(Position *position, MDB_cursor_op operation) {
    position->operation = operation;
    return attempt(position->txn, read_record, position);
}

/* Searches for the first key at or after `key`, without checking the record before it. */
static int land_from(Position *position, Bytes key) {
    position->key = val_of(key);
    int result = position_move(position, MDB_SET_RANGE);
    bool is_early = result == MDB_SUCCESS && bytes_compare(position_key(position), key) < 0;
    return is_early ? MDB_CORRUPTED : result;
}

/*
 * Steps back after land_from, whose result was `landed`, and checks that the record is below `key`.
 */
static int step_below(Position *position, Bytes key, int landed) {
    if (landed != MDB_SUCCESS && landed != MDB_NOTFOUND) {
        return landed;
    }
    int result = position_move(position, landed == MDB_SUCCESS ? MDB_PREV : MDB_LAST);
    bool is_late = result == MDB_SUCCESS && bytes_compare(position_key(position), key) >= 0;
    return is_late ? MDB_CORRUPTED : result;
}

static bool surely_ends_before(const Position *damaged, Bytes key) {
    Bytes last_key = position_key(damaged);
    return block_confirms_key(last_key, position_content(damaged)) &&
           bytes_compare(last_key, key) < 0;
}

/*
 * A search that damage misleads ends beside the damage. So a key that lies between two records is
 * absent only if both are sound, or if the lower is a block that is known to end before it.
 */
static int find(Position *position, Bytes key, Surroundings *around) {
    *around = (Surroundings){0};
    int landed = land_from(position, key);
    if (landed == MDB_SUCCESS) {
        around->above = position->record;
        around->place = block_find(&around->above.entries, key);
        around->is_inside = around->place.index > 0 || around->place.is_found ||
                            bytes_equal(around->above.key, key);
    }
    if (around->is_inside) {
        return MDB_SUCCESS;
    }
    int below = step_below(position, key, landed);
    if (below == MDB_SUCCESS) {
        around->below = position->record;
    } else if (below == TREE_BAD_CHECKSUM && landed != below && surely_ends_before(position, key)) {
        around->below.key = position_key(position);
        return MDB_SUCCESS;
    }
    return below == MDB_NOTFOUND ? MDB_SUCCESS : below;
}

int position_look_around(TreeTxn *txn, Bytes key, Surroundings *around) {
    Position position;
    int result = position_open_kept(txn, key.data[0], &position);
    if (result == MDB_SUCCESS) {
        result = find(&position, key, around);
    }
    if (result != MDB_SUCCESS) {
        /* The cursor may have been stopped halfway down the tree. */
        tree_close_handle(txn, &txn->cursors[key.data[0]]);
    }
    return result;
}

int position_seek_from(Position *position, Bytes key) {
    /*
     * For blobs the record below is not checked. An extent is costly to check, and a blob detects a
     * missing extent from its header.
     */
    if (position->space == SPACE_BLOBS) {
        return land_from(position, key);
    }
    Surroundings around;
    int result = find(position, key, &around);
    if (result != MDB_SUCCESS || around.is_inside) {
        return result;
    }
    if (around.above.key.size == 0) {
        return MDB_NOTFOUND;
    }
    /* Back to the record that has been checked already. */
    position->record = around.above;
    position->operation = around.below.key.size > 0 ? MDB_NEXT : MDB_FIRST;
    return attempt(position->txn, move_unchecked, position);
}

int position_seek_below(Position *position, Bytes key) {
    if (key.size == 0) {
        return position_move(position, MDB_LAST);
    }
    int landed = land_from(position, key);
    if (landed == MDB_SUCCESS && block_find(&position->record.entries, key).index > 0) {
        return MDB_SUCCESS;
    }
    return step_below(position, key, landed);
}

static int renew(void *handle) {
    return mdb_cursor_renew(mdb_cursor_txn(handle), handle);
}

static int land_afresh(Position *position, Bytes key) {
    int result = attempt(position->txn, renew, position->handle);
    return result == MDB_SUCCESS ? land_from(position, key) : result;
}

static int land_on_last(Position *position) {
    int result = attempt(position->txn, renew, position->handle);
    return result == MDB_SUCCESS ? position_move(position, MDB_LAST) : result;
}

int position_skip_damage(Position *position, Bytes low) {
    /* Search leaf after leaf, until a search ends on a sound record. */
    Key from;
    Key to;
    key_set(&to, low);
    int result = MDB_CORRUPTED;
    while (result != MDB_SUCCESS && to.size > 0) {
        key_set(&from, key_bytes(&to));
        to.size = 0;
        paths_find_next_leaf(position->txn, position->space, key_bytes(&from), &to);
        result = to.size > 0 ? land_afresh(position, key_bytes(&to)) : land_on_last(position);
    }
    /* Then step back to the edge of the damage. */
    Bytes first = BYTES_EMPTY;
    while (result == MDB_SUCCESS && bytes_compare(position_key(position), low) >= 0) {
        first = position_key(position);
        result = step_below(position, first, MDB_SUCCESS);
    }
    if (result == MDB_BAD_TXN) {
        return result;
    }
    result = first.size > 0 ? land_afresh(position, first) : MDB_NOTFOUND;
    return result == MDB_SUCCESS ? MDB_SUCCESS : MDB_NOTFOUND;
}
