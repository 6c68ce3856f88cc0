#include "store/engine/lmdb/tree_packer.h"

#include "store/engine/lmdb/tree_paths.h"
#include "store/engine/lmdb/tree_records.h"

enum {
    /* Each takes about 12 KiB of memory. */
    MOST_OPEN_BLOCKS = 4096,
    SURE_STREAK = 4,
    /* A draft that writes out of order have brought to this size is split. */
    LARGEST_DRAFT = BLOCK_MAX_SIZE * 5 / 2,
    /* A block below this size joins its neighbours where it can. */
    SMALL_BLOCK = BLOCK_MAX_SIZE * 2 / 5,
    /* What a block may lack, and still count as full. */
    TOLERATED_SLACK = BLOCK_MAX_SIZE / 16,
    /* Where pages are larger, blocks lie in the leaves, and leave room for their keys. */
    ROOM_FOR_KEY = 128,
    SMALL_PAGE_BYTES = 4096,
};

struct Packer {
    TreeTxn *txn;
    uint8_t space;
    size_t full_size; /* of a stored block */
    BlockDraft *spare;
    size_t count;
    size_t limit;     /* on the count; see limit_open_blocks */
    Key last_opening; /* the key for which a block was last opened */
    size_t last_used;
    size_t next_victim;
    OpenBlock *blocks[MOST_OPEN_BLOCKS + 1]; /* in key order */
};

Packer *packer_new(TreeTxn *txn, uint8_t space) {
    Packer *packer = g_new0(Packer, 1);
    packer->txn = txn;
    packer->space = space;
    packer->limit = 1;
    packer->full_size =
        BLOCK_MAX_SIZE - (txn->tree->map.page_bytes > SMALL_PAGE_BYTES ? ROOM_FOR_KEY : 0);
    packer->spare = g_new(BlockDraft, 1);
    return packer;
}

/* Adds an empty block, whose range is the whole space until the caller narrows it. */
static OpenBlock *add_block(Packer *packer, size_t index) {
    OpenBlock *open = g_new(OpenBlock, 1);
    range_set_all(&open->range);
    range_keep_from(&open->range, bytes_of(&packer->space, 1));
    open->draft = g_new(BlockDraft, 1);
    block_draft_start(open->draft, BYTES_EMPTY);
    open->next_index = 0;
    open->streak = 0;
    open->outdated.size = 0;
    memmove(&packer->blocks[index + 1], &packer->blocks[index],
            (packer->count - index) * sizeof(OpenBlock *));
    packer->blocks[index] = open;
    packer->count++;
    return open;
}

static void drop_block(Packer *packer, size_t index) {
    g_free(packer->blocks[index]->draft);
    g_free(packer->blocks[index]);
    packer->count--;
    memmove(&packer->blocks[index], &packer->blocks[index + 1],
            (packer->count - index) * sizeof(OpenBlock *));
}

void packer_free(Packer *packer) {
    if (packer == NULL) {
        return;
    }
    while (packer->count > 0) {
        drop_block(packer, packer->count - 1);
    }
    g_free(packer->spare);
    g_free(packer);
}

/* Finding open blocks. */

static bool ends_before(const OpenBlock *open, Bytes key) {
    return open->range.high.size > 0 && bytes_compare(key_bytes(&open->range.high), key) <= 0;
}

static bool starts_after(const OpenBlock *open, Bytes key) {
    return bytes_compare(key_bytes(&open->range.low), key) > 0;
}

/* Finds the first open block that does not end before the key, and whether it has the key. */
static BlockPlace find_block(Packer *packer, Bytes key) {
    if (packer->last_used < packer->count &&
        range_contains(&packer->blocks[packer->last_used]->range, key)) {
        return (BlockPlace){packer->last_used, true};
    }
    size_t low = 0;
    size_t high = packer->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ends_before(packer->blocks[middle], key)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    packer->last_used = low;
    return (BlockPlace){low, low < packer->count && !starts_after(packer->blocks[low], key)};
}

const OpenBlock *packer_block_of(Packer *packer, Bytes key) {
    if (packer == NULL) {
        return NULL;
    }
    BlockPlace place = find_block(packer, key);
    return place.is_found ? packer->blocks[place.index] : NULL;
}

const OpenBlock *packer_first_block(Packer *packer, const KeyRange *range) {
    if (packer == NULL || packer->count == 0) {
        return NULL;
    }
    if (!range->reverse) {
        size_t index = find_block(packer, key_bytes(&range->low)).index;
        return index < packer->count ? packer->blocks[index] : NULL;
    }
    Bytes high = key_bytes(&range->high);
    size_t end = high.size > 0 ? find_block(packer, high).index : packer->count;
    if (end < packer->count &&
        bytes_compare(key_bytes(&packer->blocks[end]->range.low), high) < 0) {
        end++;
    }
    return end > 0 ? packer->blocks[end - 1] : NULL;
}

/* The open block before `index`, unless the record `below` lies between it and that place. */
static OpenBlock *open_block_below(const Packer *packer, size_t index, const TreeRecord *below) {
    OpenBlock *open = index > 0 ? packer->blocks[index - 1] : NULL;
    return open != NULL && !ends_before(open, below->key) ? open : NULL;
}

/* The open block at `index`, unless the record `above` comes first. */
static OpenBlock *open_block_above(const Packer *packer, size_t index, const TreeRecord *above) {
    OpenBlock *open = index < packer->count ? packer->blocks[index] : NULL;
    return open != NULL && (above->key.size == 0 || !starts_after(open, above->key)) ? open : NULL;
}

/* Reading the records around them. */

/* Finds the record after or before an open block. Fails if something else comes first. */
static bool find_neighbour(const Packer *packer, size_t index, bool is_above, TreeRecord *record) {
    const KeyRange *range = &packer->blocks[index]->range;
    Bytes edge = key_bytes(is_above ? &range->high : &range->low);
    /* A search that meets a damaged page would end the transaction. */
    if (edge.size == 0 || !paths_allow_merging(packer->txn, edge)) {
        return false;
    }
    Position position;
    int result = position_open_kept(packer->txn, packer->space, &position);
    if (result == MDB_SUCCESS) {
        result = (is_above ? position_seek_from : position_seek_below)(&position, edge);
    }
    if (result != MDB_SUCCESS) {
        tree_close_handle(packer->txn, &packer->txn->cursors[packer->space]);
        return false;
    }
    *record = position.record;
    const OpenBlock *between = is_above ? open_block_above(packer, index + 1, record)
                                        : open_block_below(packer, index, record);
    return between == NULL;
}

/* False for a tombstone, for a large value, and where there is no record. */
static bool is_packable(const TreeRecord *record) {
    const Block *entries = &record->entries;
    return entries->count > 1 ||
           (entries->count == 1 && block_can_hold(record->key, entries->data));
}

/*
 * Whether a record's entries may move to another record. Near a damaged page they may not: the old
 * record would stay as a tombstone, and hide the entries of a block that reaches across it.
 */
static bool can_take(const Packer *packer, const TreeRecord *record) {
    return is_packable(record) && paths_allow_merging(packer->txn, record->key);
}

static bool can_grow_upwards(const Packer *packer, const OpenBlock *open) {
    return open->outdated.size == 0 || paths_allow_merging(packer->txn, key_bytes(&open->outdated));
}

/* Changing them. */

static void use_spare(Packer *packer, OpenBlock *open) {
    BlockDraft *filled = packer->spare;
    packer->spare = open->draft;
    open->draft = filled;
}

/* Stores some of an open block's entries as one record. */
static int put_entries(Packer *packer, OpenBlock *open, const Block *entries) {
    if (entries->count == 0) {
        return MDB_SUCCESS;
    }
    Key last;
    Bytes key = block_key(entries, entries->count - 1, &last);
    if (bytes_equal(key, key_bytes(&open->outdated))) {
        open->outdated.size = 0;
    }
    if (entries->count == 1) {
        return records_put(packer->txn, key, block_entry(entries, 0).value, KIND_SINGLE);
    }
    BlockDraft *draft = open->draft;
    bool is_ready = entries->count == draft->block.count &&
                    block_size(entries) == block_size_with(entries, entries->prefix.size);
    if (!is_ready) {
        draft = packer->spare;
        block_draft_set(draft, entries);
    }
    return records_put(packer->txn, key, block_draft_encode(draft, key), KIND_BLOCK);
}

/* How many of the entries, from the first on, make a block of at most `size` bytes. At least 1. */
static size_t count_fitting(const Block *entries, size_t size) {
    size_t low = 1;
    size_t high = entries->count;
    while (low < high) {
        size_t middle = high == entries->count ? high : (low + high + 1) / 2;
        Block front = block_slice(entries, 0, middle);
        if (block_size(&front) <= size) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return low;
}

/* Stores entries in blocks of about equal size, so that each has room to grow. */
static int put_evenly(Packer *packer, OpenBlock *open, Block entries) {
    int result = MDB_SUCCESS;
    while (entries.count > 0 && result == MDB_SUCCESS) {
        size_t size = block_size(&entries);
        size_t pieces = (size + packer->full_size - 1) / packer->full_size;
        size_t count = count_fitting(&entries, size / pieces);
        Block piece = block_slice(&entries, 0, count);
        result = put_entries(packer, open, &piece);
        entries = block_slice(&entries, count, entries.count);
    }
    return result;
}

static int delete_outdated(const Packer *packer, OpenBlock *open) {
    if (open->outdated.size == 0) {
        return MDB_SUCCESS;
    }
    int result = records_delete(packer->txn, key_bytes(&open->outdated));
    bool is_gone = paths_allow_merging(packer->txn, key_bytes(&open->outdated));
    if (is_gone) {
        open->outdated.size = 0;
    }
    return result;
}

/*
 * Takes in the entries of the record next to an open block, if all together come to at most
 * `most_size` bytes. Tells whether they did.
 */
static int join(Packer *packer, OpenBlock *open, const TreeRecord *record, bool is_above,
                size_t most_size, bool *is_joined) {
    const Block *own = &open->draft->block;
    const Block *other = &record->entries;
    size_t prefix_size =
        own->count > 0 ? bytes_shared_size(own->prefix, other->prefix) : other->prefix.size;
    size_t size = block_size_with(own, prefix_size) + block_size_with(other, prefix_size);
    *is_joined = size - BLOCK_FRAME_SIZE <= most_size && can_take(packer, record) &&
                 (!is_above || can_grow_upwards(packer, open));
    if (!*is_joined) {
        return MDB_SUCCESS;
    }
    block_draft_start(packer->spare, bytes_first(other->prefix, prefix_size));
    block_draft_add(packer->spare, is_above ? own : other);
    block_draft_add(packer->spare, is_above ? other : own);
    use_spare(packer, open);

    Key key;
    key_set(&key, record->key);
    if (!is_above) {
        record_first_key(record, &open->range.low);
        return records_delete(packer->txn, key_bytes(&key));
    }
    int result = delete_outdated(packer, open);
    open->outdated = key;
    open->range.high.size = 0;
    range_keep_up_to(&open->range, key_bytes(&key));
    return result;
}

static bool is_small(const OpenBlock *open) {
    return block_size(&open->draft->block) < SMALL_BLOCK;
}

static int join_if_small(Packer *packer, size_t index, bool is_above) {
    OpenBlock *open = packer->blocks[index];
    TreeRecord record;
    if (open->draft->block.count == 0 || !is_small(open) ||
        !find_neighbour(packer, index, is_above, &record)) {
        return MDB_SUCCESS;
    }
    bool is_joined = false;
    return join(packer, open, &record, is_above, packer->full_size, &is_joined);
}

static int close_block(Packer *packer, size_t index) {
    OpenBlock *open = packer->blocks[index];
    int result = join_if_small(packer, index, false);
    if (result == MDB_SUCCESS) {
        result = join_if_small(packer, index, true);
    }
    if (result == MDB_SUCCESS) {
        result = put_evenly(packer, open, open->draft->block);
    }
    if (result == MDB_SUCCESS) {
        result = delete_outdated(packer, open);
    }
    drop_block(packer, index);
    return result;
}

int packer_write_back(Packer *packer) {
    int result = MDB_SUCCESS;
    while (packer != NULL && packer->count > 0 && result == MDB_SUCCESS) {
        result = close_block(packer, 0);
    }
    return result;
}

/* Opening a block for a key that none has. Each of these sets `*index` to that block. */

static void open_record(Packer *packer, size_t index, const TreeRecord *record) {
    OpenBlock *open = add_block(packer, index);
    block_draft_set(open->draft, &record->entries);
    key_set(&open->outdated, record->key);
    record_first_key(record, &open->range.low);
    range_keep_up_to(&open->range, record->key);
}

/* Whether the open block seems to be part of a run of writes in key order. */
static bool is_in_run(const OpenBlock *open) {
    return open->streak > 1 || is_small(open);
}

/*
 * A run of writes carries what is left of one block into the next, so that it leaves full blocks
 * behind however the entries grow or shrink.
 */
static int open_inside(Packer *packer, size_t *index, Bytes key, const TreeRecord *found) {
    if (*index == 0 || !is_in_run(packer->blocks[*index - 1])) {
        open_record(packer, *index, found);
        return MDB_SUCCESS;
    }
    OpenBlock *earlier = packer->blocks[*index - 1];
    TreeRecord next;
    bool follows =
        find_neighbour(packer, *index - 1, true, &next) && bytes_compare(next.key, key) >= 0;
    size_t size = block_size(&earlier->draft->block);
    bool is_full = size <= packer->full_size && size + TOLERATED_SLACK >= packer->full_size;
    if (follows && !is_full) {
        bool is_joined = false;
        /* Blocks whose keys are too unlike would take more room together than apart. */
        size_t most_size = MIN((size + block_size(&found->entries)) * 5 / 4, LARGEST_DRAFT);
        int result =
            join(packer, earlier, found, true, MAX(most_size, packer->full_size), &is_joined);
        if (is_joined) {
            --*index;
            return result;
        }
    }
    open_record(packer, *index, found);
    return follows ? close_block(packer, --*index) : MDB_SUCCESS;
}

/* The keys between two records go to an open block, or else to the record that is more alike. */
static void open_between(Packer *packer, size_t *index, Bytes key, const Surroundings *around) {
    OpenBlock *below = open_block_below(packer, *index, &around->below);
    OpenBlock *above = open_block_above(packer, *index, &around->above);
    KeyRange gap;
    range_set_all(&gap);
    range_keep_from(&gap, bytes_of(&packer->space, 1));
    if (below != NULL) {
        gap.low = below->range.high;
    } else if (around->below.key.size > 0) {
        range_keep_above(&gap, around->below.key);
    }
    if (above != NULL) {
        gap.high = above->range.low;
    } else if (around->above.key.size > 0) {
        record_first_key(&around->above, &gap.high);
    }

    bool may_go_down =
        below != NULL ? can_grow_upwards(packer, below) : can_take(packer, &around->below);
    bool may_go_up = above != NULL || can_take(packer, &around->above);
    bool prefers_down = below != NULL || bytes_shared_size(key, around->below.key) >
                                             bytes_shared_size(key, key_bytes(&gap.high));
    if (may_go_down && (prefers_down || !may_go_up)) {
        if (below != NULL) {
            --*index;
        } else {
            open_record(packer, *index, &around->below);
        }
        packer->blocks[*index]->range.high = gap.high;
    } else if (may_go_up) {
        if (above == NULL) {
            open_record(packer, *index, &around->above);
        }
        packer->blocks[*index]->range.low = gap.low;
    } else {
        range_copy(&add_block(packer, *index)->range, &gap);
    }
}

/* Writing. */

/* Closes the block, and cuts it in two around an entry that needs a record of its own. */
static int put_apart(Packer *packer, size_t index, BlockPlace place, Bytes key, Bytes value) {
    OpenBlock *open = packer->blocks[index];
    const Block *entries = &open->draft->block;
    Block single = block_of_single(key, value);
    size_t next = place.index + (place.is_found ? 1 : 0);
    int result = put_evenly(packer, open, block_slice(entries, 0, place.index));
    if (result == MDB_SUCCESS) {
        result = put_entries(packer, open, &single);
    }
    if (result == MDB_SUCCESS) {
        result = put_evenly(packer, open, block_slice(entries, next, entries->count));
    }
    if (result == MDB_SUCCESS) {
        result = delete_outdated(packer, open);
    }
    drop_block(packer, index);
    return result;
}

/* Shortens the draft's prefix to suit a new key, unless that makes its other keys far longer. */
static bool admit_key(Packer *packer, OpenBlock *open, Bytes key) {
    const Block *entries = &open->draft->block;
    if (entries->count == 0) {
        block_draft_start(open->draft, key);
        return true;
    }
    size_t prefix_size = bytes_shared_size(entries->prefix, key);
    if (prefix_size == entries->prefix.size) {
        return true;
    }
    size_t old_size = block_size_with(entries, entries->prefix.size);
    if (block_size_with(entries, prefix_size) > MAX(packer->full_size, old_size + old_size / 4)) {
        return false;
    }
    block_draft_start(packer->spare, bytes_first(key, prefix_size));
    block_draft_add(packer->spare, entries);
    use_spare(packer, open);
    return true;
}

/*
 * Once writes in key order have passed more entries than a block holds, stores a full block of
 * them. Writes at random would only come back and split it.
 */
static int put_passed_entries(Packer *packer, OpenBlock *open) {
    const Block *entries = &open->draft->block;
    if (open->streak < SURE_STREAK && open->next_index < entries->count) {
        return MDB_SUCCESS;
    }
    Block passed = block_slice(entries, 0, open->next_index);
    if (block_size_with(&passed, passed.prefix.size) <= packer->full_size ||
        block_size(&passed) <= packer->full_size) {
        return MDB_SUCCESS;
    }
    Block full = block_slice(entries, 0, count_fitting(&passed, packer->full_size));
    int result = put_entries(packer, open, &full);
    if (result == MDB_SUCCESS) {
        result = delete_outdated(packer, open);
    }
    Key last;
    range_keep_above(&open->range, block_key(&full, full.count - 1, &last));
    Block rest = block_slice(entries, full.count, entries->count);
    block_draft_set(packer->spare, &rest);
    use_spare(packer, open);
    open->next_index -= full.count;
    return result;
}

static int write_in_block(Packer *packer, size_t index, Bytes key, const Bytes *value) {
    OpenBlock *open = packer->blocks[index];
    BlockPlace place = block_find_near(&open->draft->block, key, open->next_index);
    if (value == NULL && !place.is_found) {
        return MDB_SUCCESS;
    }
    if (value != NULL) {
        bool is_admitted = block_can_hold(key, *value) && admit_key(packer, open, key);
        if (!is_admitted) {
            return put_apart(packer, index, place, key, *value);
        }
    }
    block_draft_write(open->draft, place, key, value);
    open->streak = place.index >= open->next_index ? open->streak + 1 : 0;
    open->next_index = place.index + (value != NULL ? 1 : 0);
    int result = put_passed_entries(packer, open);
    const Block *entries = &open->draft->block;
    if (result == MDB_SUCCESS && block_size_with(entries, entries->prefix.size) > LARGEST_DRAFT) {
        result = close_block(packer, index);
    }
    return result;
}

/*
 * Closes one block if too many are open, but not the one that was just opened for the key. Writes
 * in key order need only that one. Each step back shows that they go to more places, and allows
 * more.
 */
static int limit_open_blocks(Packer *packer, Bytes key) {
    if (bytes_compare(key, key_bytes(&packer->last_opening)) < 0) {
        packer->limit = MIN(packer->limit + 2, MOST_OPEN_BLOCKS);
    }
    key_set(&packer->last_opening, key);
    if (packer->count <= packer->limit) {
        return MDB_SUCCESS;
    }
    packer->next_victim = (packer->next_victim + 1) % packer->count;
    if (range_contains(&packer->blocks[packer->next_victim]->range, key)) {
        packer->next_victim = (packer->next_victim + 1) % packer->count;
    }
    return close_block(packer, packer->next_victim);
}

static int open_and_write(Packer *packer, size_t index, Bytes key, const Bytes *value) {
    bool is_large = value != NULL && !block_can_hold(key, *value);
    if ((value == NULL || is_large) && records_end_before(packer->txn, key)) {
        return is_large ? records_put(packer->txn, key, *value, KIND_SINGLE) : MDB_SUCCESS;
    }
    Surroundings around;
    int result = position_look_around(packer->txn, key, &around);
    if (result != MDB_SUCCESS || (value == NULL && !around.place.is_found)) {
        return result;
    }
    bool is_on_single = around.is_inside && !is_packable(&around.above);
    if (value != NULL && (around.is_inside ? is_on_single : is_large)) {
        return records_put(packer->txn, key, *value, KIND_SINGLE);
    }
    if (is_on_single) {
        /* The record stays for now. The next key may need it as a sound neighbour beside damage. */
        open_record(packer, index, &(TreeRecord){.key = key});
    } else if (around.is_inside) {
        result = open_inside(packer, &index, key, &around.above);
    } else {
        open_between(packer, &index, key, &around);
    }
    if (result == MDB_SUCCESS) {
        result = write_in_block(packer, index, key, value);
    }
    return result == MDB_SUCCESS ? limit_open_blocks(packer, key) : result;
}

int packer_write(Packer *packer, Bytes key, const Bytes *value) {
    BlockPlace place = find_block(packer, key);
    return place.is_found ? write_in_block(packer, place.index, key, value)
                          : open_and_write(packer, place.index, key, value);
}
