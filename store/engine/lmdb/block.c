#include "store/engine/lmdb/block.h"

#include "store/engine/lmdb/hash.h"

typedef uint32_t KeyCheck;

enum {
    /* The last byte of a block. No text ends with it. */
    MARK = 0xFF,
    /* The count, the prefix size and the mark. */
    TRAILER_SIZE = 4,
    /* LMDB keeps any smaller record inside its leaf. */
    SMALLEST_OVERFLOW_SIZE = 1500,
};

size_t bytes_shared_size(Bytes left, Bytes right) {
    size_t most = MIN(left.size, right.size);
    size_t shared = 0;
    for (; shared + sizeof(uint64_t) <= most; shared += sizeof(uint64_t)) {
        uint64_t differing = bytes_first_word(bytes_skip(left, shared)) ^
                             bytes_first_word(bytes_skip(right, shared));
        if (differing != 0) {
            return shared + (size_t)__builtin_clzll(differing) / 8;
        }
    }
    while (shared < most && left.data[shared] == right.data[shared]) {
        shared++;
    }
    return shared;
}

bool block_parse(Bytes last_key, Bytes stored, Block *block) {
    if (stored.size < BLOCK_FRAME_SIZE || stored.size > BLOCK_MAX_SIZE) {
        return false;
    }
    const uint8_t *trailer = stored.data + stored.size - TRAILER_SIZE;
    size_t count = *(const BlockOffset *)trailer;
    size_t prefix_size = trailer[2];
    if (count == 0 || count * BLOCK_ENTRY_OVERHEAD > stored.size - BLOCK_FRAME_SIZE ||
        prefix_size > last_key.size) {
        return false;
    }
    const BlockOffset *offsets = (const BlockOffset *)trailer - (count + 1);
    *block = (Block){bytes_first(last_key, prefix_size), count, offsets, stored};
    return stored.data + offsets[count] == (const uint8_t *)offsets;
}

static KeyCheck check_of(Bytes key) {
    return (KeyCheck)hash_key(key).hash;
}

bool block_confirms_key(Bytes last_key, Bytes stored) {
    KeyCheck check = check_of(last_key);
    return bytes_start_with(stored, bytes_of(&check, sizeof check));
}

/* An overflow page can be lost whole, while the key in its leaf survives. */
bool block_is_likely(Bytes last_key, Bytes stored) {
    if (stored.size < BLOCK_FRAME_SIZE || stored.size > BLOCK_MAX_SIZE) {
        return false;
    }
    return stored.size >= SMALLEST_OVERFLOW_SIZE || block_confirms_key(last_key, stored) ||
           stored.data[stored.size - 1] == MARK;
}

bool block_can_hold(Bytes key, Bytes value) {
    size_t size = BLOCK_ENTRY_OVERHEAD + key.size + value.size;
    return key.size <= BLOCK_MAX_KEY_SIZE && BLOCK_FRAME_SIZE + 2 * size <= BLOCK_MAX_SIZE;
}

Block block_slice(const Block *block, size_t first, size_t end) {
    Block slice = *block;
    slice.count = end - first;
    if (block->offsets != NULL) {
        slice.offsets += first;
    }
    return slice;
}

Bytes block_key(const Block *block, size_t index, Key *key) {
    key_set(key, block->prefix);
    key_add(key, block_entry(block, index).suffix);
    return key_bytes(key);
}

/* Suffixes differ within a few bytes, so this beats a call of memcmp. */
static inline int compare_suffix(const Block *block, size_t index, Bytes suffix) {
    Bytes stored = block_entry(block, index).suffix;
    size_t shared = bytes_shared_size(stored, suffix);
    if (shared < stored.size && shared < suffix.size) {
        return stored.data[shared] - suffix.data[shared];
    }
    return (stored.size > suffix.size) - (stored.size < suffix.size);
}

BlockPlace block_find_near(const Block *block, Bytes key, size_t guess) {
    int side = bytes_compare(bytes_first(key, block->prefix.size), block->prefix);
    if (side != 0) {
        return (BlockPlace){side < 0 ? 0 : block->count, false};
    }
    Bytes suffix = bytes_skip(key, block->prefix.size);
    size_t low = 0;
    size_t high = block->count;
    for (size_t probes = 0; low < high; probes++) {
        size_t nearby = guess + probes - 1;
        bool tries_guess = probes < 2 && nearby >= low && nearby < high;
        size_t middle = tries_guess ? nearby : (low + high) / 2;
        int order = compare_suffix(block, middle, suffix);
        if (order == 0) {
            return (BlockPlace){middle, true};
        }
        if (order < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return (BlockPlace){low, false};
}

BlockPlace block_find(const Block *block, Bytes key) {
    return block_find_near(block, key, DRAFT_MAX_SIZE);
}

size_t block_size_with(const Block *block, size_t prefix_size) {
    if (block->count == 0) {
        return BLOCK_FRAME_SIZE;
    }
    size_t entries = block->offsets != NULL
                         ? (size_t)(block->offsets[block->count] - block->offsets[0])
                         : 1 + block->data.size;
    size_t with_whole_keys = entries + block->count * (sizeof(BlockOffset) + block->prefix.size);
    return BLOCK_FRAME_SIZE + with_whole_keys - block->count * prefix_size;
}

static size_t longest_prefix_size(const Block *block) {
    if (block->count == 0) {
        return block->prefix.size;
    }
    return block->prefix.size + bytes_shared_size(block_entry(block, 0).suffix,
                                                  block_entry(block, block->count - 1).suffix);
}

size_t block_size(const Block *block) {
    return block_size_with(block, longest_prefix_size(block));
}

void block_draft_start(BlockDraft *draft, Bytes prefix) {
    assert(prefix.size <= sizeof draft->prefix);
    bytes_copy(draft->prefix, prefix);
    draft->offsets[0] = sizeof(KeyCheck);
    draft->block = (Block){bytes_of(draft->prefix, prefix.size), 0, draft->offsets,
                           bytes_of(draft->bytes, sizeof draft->bytes)};
}

/* Adds to the offsets from `first` on, and to some unused ones after the last. */
static void shift_offsets(BlockDraft *draft, size_t first, uint16_t distance) {
    const uint16_t *last = draft->offsets + draft->block.count;
    for (uint16_t *group = draft->offsets + first; group <= last; group += OFFSETS_AT_ONCE) {
        for (size_t i = 0; i < OFFSETS_AT_ONCE; i++) {
            group[i] = (uint16_t)(group[i] + distance);
        }
    }
}

/* For entries whose prefix is the draft's. */
static void add_unchanged(BlockDraft *draft, const Block *block) {
    size_t first = draft->block.count;
    uint16_t start = draft->offsets[first];
    memcpy(draft->bytes + start, block->data.data + block->offsets[0],
           (size_t)(block->offsets[block->count] - block->offsets[0]));
    memcpy(draft->offsets + first, block->offsets, (block->count + 1) * sizeof(BlockOffset));
    draft->block.count += block->count;
    shift_offsets(draft, first, (uint16_t)(start - block->offsets[0]));
}

void block_draft_add(BlockDraft *draft, const Block *block) {
    size_t prefix_size = draft->block.prefix.size;
    assert(block_size_with(&draft->block, prefix_size) + block_size_with(block, prefix_size) <=
           DRAFT_MAX_SIZE);
    if (block->offsets != NULL && prefix_size == block->prefix.size) {
        add_unchanged(draft, block);
        return;
    }
    Bytes gained = bytes_skip(block->prefix, prefix_size);
    size_t dropped = prefix_size - MIN(prefix_size, block->prefix.size);
    uint8_t *out = draft->bytes + draft->offsets[draft->block.count];
    for (size_t i = 0; i < block->count; i++) {
        BlockEntry entry = block_entry(block, i);
        size_t kept = entry.suffix.size - dropped;
        *out++ = (uint8_t)(gained.size + kept);
        out = bytes_copy(out, gained);
        /* The value follows the suffix. */
        out = bytes_copy(out, kept > 0 ? bytes_of(entry.value.data - kept, kept + entry.value.size)
                                       : entry.value);
        draft->offsets[++draft->block.count] = (uint16_t)(out - draft->bytes);
    }
}

void block_draft_set(BlockDraft *draft, const Block *block) {
    Key first;
    Bytes key = block->count > 0 ? block_key(block, 0, &first) : block->prefix;
    block_draft_start(draft, bytes_first(key, longest_prefix_size(block)));
    block_draft_add(draft, block);
}

void block_draft_write(BlockDraft *draft, BlockPlace place, Bytes key, const Bytes *value) {
    Block *block = &draft->block;
    Bytes suffix = bytes_skip(key, block->prefix.size);
    /* The entries from `old_next` on stay as they are, and will be those from `new_next` on. */
    size_t old_next = place.index + (place.is_found ? 1 : 0);
    size_t new_next = place.index + (value != NULL ? 1 : 0);
    size_t staying = block->count - old_next;
    size_t start = draft->offsets[place.index];
    size_t old_end = draft->offsets[old_next];
    size_t new_end = start + (value != NULL ? 1 + suffix.size + value->size : 0);
    size_t staying_size = draft->offsets[block->count] - old_end;
    block->count = new_next + staying;
    assert(new_end + staying_size + block->count * sizeof(BlockOffset) + BLOCK_FRAME_SIZE <=
           DRAFT_MAX_SIZE);

    if (staying == 0) {
        draft->offsets[new_next] = (uint16_t)new_end;
    } else if (new_end != old_end) {
        memmove(draft->bytes + new_end, draft->bytes + old_end, staying_size);
        memmove(draft->offsets + new_next, draft->offsets + old_next,
                (staying + 1) * sizeof(BlockOffset));
        shift_offsets(draft, new_next, (uint16_t)(new_end - old_end));
    }
    if (value != NULL) {
        draft->bytes[start] = (uint8_t)suffix.size;
        bytes_copy(bytes_copy(draft->bytes + start + 1, suffix), *value);
    }
}

Bytes block_draft_encode(BlockDraft *draft, Bytes last_key) {
    KeyCheck check = check_of(last_key);
    memcpy(draft->bytes, &check, sizeof check);
    uint16_t count = (uint16_t)draft->block.count;
    uint8_t *out = draft->bytes + draft->offsets[count];
    out = bytes_copy(out, bytes_of(draft->offsets, (count + 1U) * sizeof(BlockOffset)));
    out = bytes_copy(out, bytes_of(&count, sizeof count));
    *out++ = (uint8_t)draft->block.prefix.size;
    *out++ = MARK;
    return bytes_of(draft->bytes, (size_t)(out - draft->bytes));
}
