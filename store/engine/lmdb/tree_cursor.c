/* Scans of the tree, which go through it a block at a time. */
#include "store/engine/lmdb/tree_packer.h"

enum {
    PAGE_BYTES = 4096,
    CACHE_LINE = 64,
    /* Most suffixes are copied as one word. At least this many bytes follow each in its block. */
    SHORT_SUFFIX = 8,
    /* More bad records than a page holds mean that the walk has left the tree. */
    MOST_BAD_RECORDS = 1000,
};

typedef enum {
    CURSOR_UNPLACED,   /* the next record takes a search */
    CURSOR_ON_RECORD,  /* on the record that was read last */
    CURSOR_ON_DAMAGED, /* on a record that fails its checksum */
    CURSOR_LOST,       /* at a damaged page */
} CursorState;

struct TreeCursor {
    /* The current block. Its entries from `first` up to `end` are still to be given. */
    Block entries;
    size_t first;
    size_t end;
    /* Where those entries lie: in this open block, or else in the position's record. */
    const OpenBlock *open;
    bool is_in_block;

    const uint64_t *writer_count; /* NULL in a reader */
    uint64_t write_count;         /* what that was when the block was found */
    CursorState state;
    unsigned bad_records;
    Position position;
    KeyRange left; /* what was left of the scan when it came to the current block */
    Key key;       /* the last one given from the current block, or empty */
};

TreeCursor *tree_cursor_open(TreeTxn *txn, const KeyRange *range, Error *error) {
    uint8_t space = range->low.data[0];
    MDB_cursor *handle = NULL;
    if (!tree_check(txn->tree, position_open(txn, space, &handle), error)) {
        return NULL;
    }
    TreeCursor *cursor = g_new(TreeCursor, 1);
    cursor->first = 0;
    cursor->end = 0;
    cursor->is_in_block = false;
    cursor->writer_count = txn->writer != NULL ? &txn->writer->write_counts[space] : NULL;
    cursor->write_count = txn->writer != NULL ? *cursor->writer_count : 0;
    cursor->state = CURSOR_UNPLACED;
    cursor->bad_records = 0;
    cursor->position = (Position){.txn = txn, .handle = handle, .space = space};
    range_copy(&cursor->left, range);
    cursor->key.size = 0;
    return cursor;
}

static bool has_seen_write(const TreeCursor *cursor) {
    return cursor->writer_count != NULL && *cursor->writer_count != cursor->write_count;
}

/* Narrows `left` to what follows the last key given. A write may have moved or freed its block. */
static void leave_block(TreeCursor *cursor) {
    KeyRange *left = &cursor->left;
    if (has_seen_write(cursor)) {
        if (cursor->key.size > 0) {
            range_keep_after(left, key_bytes(&cursor->key));
        }
        cursor->write_count = *cursor->writer_count;
        cursor->state = cursor->state == CURSOR_LOST ? CURSOR_LOST : CURSOR_UNPLACED;
    } else if (cursor->is_in_block && cursor->open != NULL) {
        range_keep_past(left, &cursor->open->range);
    } else if (cursor->is_in_block) {
        const TreeRecord *record = &cursor->position.record;
        Key first;
        range_keep_after(left, left->reverse ? record_first_key(record, &first) : record->key);
    }
    cursor->is_in_block = false;
    cursor->first = 0;
    cursor->end = 0;
    cursor->key.size = 0;
}

static void enter_block(TreeCursor *cursor, const Block *entries, const OpenBlock *open) {
    const KeyRange *left = &cursor->left;
    cursor->entries = *entries;
    cursor->open = open;
    cursor->is_in_block = true;
    cursor->first =
        block_find_near(entries, key_bytes(&left->low), open != NULL ? open->next_index : 0).index;
    cursor->end = entries->count;
    if (left->high.size > 0) {
        cursor->end = block_find_near(entries, key_bytes(&left->high), entries->count).index;
    }
    cursor->state = open != NULL ? CURSOR_UNPLACED : CURSOR_ON_RECORD;
    cursor->bad_records = 0;
    bytes_copy(cursor->key.data, entries->prefix);
}

/* After a step, all of a record must be new. After a search or damage, only a part need be. */
static bool is_in_order(const TreeCursor *cursor) {
    const TreeRecord *record = &cursor->position.record;
    const KeyRange *left = &cursor->left;
    Key first;
    bool tests_last = left->reverse == (cursor->state == CURSOR_ON_RECORD);
    Bytes key = tests_last ? record->key : record_first_key(record, &first);
    if (left->reverse) {
        return left->high.size == 0 || bytes_compare(key, key_bytes(&left->high)) < 0;
    }
    return bytes_compare(key, key_bytes(&left->low)) >= 0;
}

static int move_to_next_record(TreeCursor *cursor) {
    Position *position = &cursor->position;
    const KeyRange *left = &cursor->left;
    int result = MDB_NOTFOUND;
    if (cursor->state == CURSOR_UNPLACED) {
        result = left->reverse ? position_seek_below(position, key_bytes(&left->high))
                               : position_seek_from(position, key_bytes(&left->low));
    } else if (cursor->state != CURSOR_LOST) {
        result = position_move(position, left->reverse ? MDB_PREV : MDB_NEXT);
    } else if (position->txn->writer == NULL && !left->reverse) {
        result = position_skip_damage(position, key_bytes(&left->low));
    }
    return result == MDB_SUCCESS && !is_in_order(cursor) ? MDB_CORRUPTED : result;
}

/* Whether a scan in this direction reaches the open block no later than `key`. */
static bool is_reached(const OpenBlock *open, Bytes key, bool reverse) {
    if (!reverse) {
        return bytes_compare(key_bytes(&open->range.low), key) <= 0;
    }
    return open->range.high.size == 0 || bytes_compare(key, key_bytes(&open->range.high)) < 0;
}

static bool has_start_of(const OpenBlock *open, const KeyRange *range) {
    if (!range->reverse) {
        return is_reached(open, key_bytes(&range->low), false);
    }
    Bytes high = key_bytes(&open->range.high);
    return high.size == 0 ||
           (range->high.size > 0 && bytes_compare(key_bytes(&range->high), high) <= 0);
}

static int enter_next_block(TreeCursor *cursor) {
    const KeyRange *left = &cursor->left;
    const Position *position = &cursor->position;
    if (range_is_empty(left)) {
        return MDB_NOTFOUND;
    }
    const TreeWriter *writer = position->txn->writer;
    const OpenBlock *open =
        writer != NULL ? packer_first_block(writer->packers[position->space], left) : NULL;
    if (open == NULL || !has_start_of(open, left)) {
        int result = move_to_next_record(cursor);
        if (result == MDB_SUCCESS &&
            (open == NULL || !is_reached(open, position->record.key, left->reverse))) {
            enter_block(cursor, &position->record.entries, NULL);
            return MDB_SUCCESS;
        }
        if (open == NULL || (result != MDB_SUCCESS && result != MDB_NOTFOUND)) {
            return result;
        }
    }
    enter_block(cursor, &open->draft->block, open);
    return MDB_SUCCESS;
}

static void note_damage(TreeCursor *cursor, int result, Bytes *key, Error *error) {
    cursor->bad_records += result == TREE_BAD_CHECKSUM ? 1 : 0;
    bool keeps_place = result == TREE_BAD_CHECKSUM && cursor->bad_records < MOST_BAD_RECORDS;
    cursor->state = keeps_place ? CURSOR_ON_DAMAGED : CURSOR_LOST;
    *key = keeps_place ? position_suspect(&cursor->position) : BYTES_EMPTY;
    tree_check(cursor->position.txn->tree, result, error);
}

/* Goes on to a block that has something to give. */
__attribute__((noinline)) static bool find_entries(TreeCursor *cursor, Bytes *key, Error *error) {
    int result = MDB_SUCCESS;
    do {
        leave_block(cursor);
        result = enter_next_block(cursor);
    } while (result == MDB_SUCCESS && cursor->first >= cursor->end);
    if (result == MDB_NOTFOUND) {
        range_keep_none(&cursor->left);
    } else if (result != MDB_SUCCESS) {
        note_damage(cursor, result, key, error);
    }
    return result == MDB_SUCCESS;
}

/* Blocks mostly lie in order, and the processor's own prefetching stops at the end of a page. */
static inline __attribute__((always_inline)) void prefetch_next_block(BlockEntry entry) {
    const uint8_t *ahead = entry.suffix.data + PAGE_BYTES;
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + CACHE_LINE);
    for (size_t at = 2 * CACHE_LINE; at + CACHE_LINE < entry.value.size; at += 2 * CACHE_LINE) {
        __builtin_prefetch(ahead + at);
        __builtin_prefetch(ahead + at + CACHE_LINE);
    }
}

bool tree_cursor_step(TreeCursor *cursor, Bytes *key, Bytes *value, Error *error) {
    if (cursor->first >= cursor->end || has_seen_write(cursor)) {
        if (!find_entries(cursor, key, error)) {
            return false;
        }
    }
    const Block *entries = &cursor->entries;
    BlockEntry entry = block_entry(entries, cursor->left.reverse ? --cursor->end : cursor->first++);
    *value = entry.value;
    size_t key_size = entries->prefix.size + entry.suffix.size;
    cursor->key.size = key_size;
    if (entries->offsets == NULL) {
        *key = entries->prefix;
        return true;
    }

    uint8_t *suffix = cursor->key.data + entries->prefix.size;
    if (entry.suffix.size <= SHORT_SUFFIX) {
        memcpy(suffix, entry.suffix.data, SHORT_SUFFIX);
    } else {
        memcpy(suffix, entry.suffix.data, entry.suffix.size);
    }
    prefetch_next_block(entry);
    *key = bytes_of(cursor->key.data, key_size);
    return true;
}

size_t tree_cursor_skip(TreeCursor *cursor, Bytes end, SkipTest *skips, void *context) {
    /* A writer's cursor needs the last key that it passed, to find its place after a write. */
    if (cursor->writer_count != NULL || cursor->left.reverse || cursor->first >= cursor->end) {
        return 0;
    }
    size_t limit = cursor->end;
    if (end.size > 0) {
        size_t below_end = block_find(&cursor->entries, end).index;
        limit = MIN(limit, below_end);
    }
    size_t start = cursor->first;
    size_t next = start;
    for (; next < limit; next++) {
        BlockEntry entry = block_entry(&cursor->entries, next);
        prefetch_next_block(entry);
        if (!skips(context, entry.value)) {
            break;
        }
    }
    cursor->first = next;
    return next - start;
}

Bytes tree_cursor_keep_key(TreeCursor *cursor, Bytes key) {
    const Position *position = &cursor->position;
    bool is_passing = key.data == cursor->key.data;
    return is_passing ? arena_copy(&position->txn->keys[position->space], key) : key;
}

void tree_cursor_close(TreeCursor *cursor) {
    if (cursor != NULL) {
        tree_close_handle(cursor->position.txn, &cursor->position.handle);
        g_free(cursor);
    }
}
