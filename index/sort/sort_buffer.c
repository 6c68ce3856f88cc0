#include "index/sort/sort_buffer.h"

/*
 * A slot's word holds seven bytes of the key, then how many bytes the key has left, counted up to
 * eight. So words sort as the keys do, and equal words that end below 8 mean equal keys.
 */
enum {
    WORD_BYTES = 7,
    /* Twelve bits span two decimal digits, but only pay for a large group. */
    NARROW_BITS = 8,
    WIDE_BITS = 12,
    WIDE_GROUP = 64,
    INSERTION_LIMIT = 32,
    PREFETCH_DISTANCE = 8,
};

/* Slots whose keys agree in the first `depth` bytes, and whose words hold the next ones. */
typedef struct {
    SortSlot *slots;
    size_t count;
    size_t depth;
} Group;

typedef struct {
    const uint8_t *records;
    SortSlot *spare;
    GArray *groups; /* those still to sort */
} Radix;

void sort_buffer_reset(SortBuffer *buffer, size_t capacity) {
    if (capacity != buffer->capacity) {
        g_free(buffer->space);
        /* The extra slot is room to align the others. */
        buffer->space = capacity > 0 ? g_malloc(capacity + sizeof(SortSlot)) : NULL;
    }
    *buffer = (SortBuffer){buffer->space, capacity, 0, 0};
}

static Bytes key_rest(const Radix *radix, SortSlot slot, size_t depth) {
    return bytes_skip(record_key(radix->records + slot.offset), depth);
}

static void load_words(const Radix *radix, Group group) {
    for (size_t i = 0; i < group.count; i++) {
        Bytes rest = key_rest(radix, group.slots[i], group.depth);
        group.slots[i].word =
            (bytes_first_word(rest) & ~UINT64_C(0xff)) | MIN(rest.size, WORD_BYTES + 1);
    }
}

static bool key_goes_on(SortSlot slot) {
    return (slot.word & 0xff) > WORD_BYTES;
}

static bool is_before(const Radix *radix, SortSlot left, SortSlot right, size_t depth) {
    if (left.word != right.word || !key_goes_on(left)) {
        return left.word < right.word;
    }
    return bytes_compare(key_rest(radix, left, depth), key_rest(radix, right, depth)) < 0;
}

static void sort_by_insertion(const Radix *radix, Group group) {
    for (size_t i = 1; i < group.count; i++) {
        SortSlot moved = group.slots[i];
        size_t place = i;
        for (; place > 0 && is_before(radix, moved, group.slots[place - 1], group.depth); place--) {
            group.slots[place] = group.slots[place - 1];
        }
        group.slots[place] = moved;
    }
}

static void schedule(Radix *radix, Group group) {
    if (group.count > INSERTION_LIMIT) {
        g_array_append_val(radix->groups, group);
    } else {
        sort_by_insertion(radix, group);
    }
}

/* Splits the group, stably, by the highest bits in which its words differ. */
static void distribute(Radix *radix, Group group, uint64_t differing) {
    int bits = group.count >= WIDE_GROUP ? WIDE_BITS : NARROW_BITS;
    int shift = MAX(64 - __builtin_clzll(differing) - bits, 0);
    uint32_t mask = (uint32_t)(differing >> shift);
    uint32_t places[1 << WIDE_BITS];
    memset(places, 0, (mask + 1) * sizeof *places);
    for (size_t i = 0; i < group.count; i++) {
        places[(group.slots[i].word >> shift) & mask]++;
    }
    /* Only numbers made of the mask's bits are buckets. (bucket - mask) & mask gives the next. */
    for (uint32_t bucket = 0, start = 0; start < group.count; bucket = (bucket - mask) & mask) {
        uint32_t count = places[bucket];
        places[bucket] = start;
        start += count;
    }
    for (size_t i = 0; i < group.count; i++) {
        radix->spare[places[(group.slots[i].word >> shift) & mask]++] = group.slots[i];
    }
    memcpy(group.slots, radix->spare, group.count * sizeof *group.slots);
    for (uint32_t bucket = 0, start = 0; start < group.count; bucket = (bucket - mask) & mask) {
        if (places[bucket] - start > 1) {
            schedule(radix, (Group){group.slots + start, places[bucket] - start, group.depth});
        }
        start = places[bucket];
    }
}

static void sort_group(Radix *radix, Group group) {
    uint64_t differing = 0;
    for (size_t i = 1; i < group.count; i++) {
        differing |= group.slots[i].word ^ group.slots[0].word;
    }
    if (differing != 0) {
        distribute(radix, group, differing);
    } else if (key_goes_on(group.slots[0])) {
        group.depth += WORD_BYTES;
        load_words(radix, group);
        schedule(radix, group);
    }
}

static const SortSlot *sort_slots(SortBuffer *buffer) {
    SortSlot *slots = (SortSlot *)(void *)buffer->space + buffer->size / sizeof *slots + 1;
    for (size_t i = 0, offset = 0; i < buffer->count; i++) {
        slots[i].offset = (uint32_t)offset;
        offset += record_size(buffer->space + offset);
    }
    g_autoptr(GArray) groups = g_array_new(FALSE, FALSE, sizeof(Group));
    Radix radix = {buffer->space, slots + buffer->count, groups};
    Group all = {slots, buffer->count, 0};
    load_words(&radix, all);
    schedule(&radix, all);
    while (groups->len > 0) {
        Group group = g_array_index(groups, Group, groups->len - 1);
        g_array_set_size(groups, groups->len - 1);
        sort_group(&radix, group);
    }
    return slots;
}

bool sort_buffer_make_run(SortBuffer *buffer, Spill *spill, Run *run, Error *error) {
    const SortSlot *slots = sort_slots(buffer);
    uint8_t *out = spill == NULL ? g_malloc(buffer->size) : NULL;
    *run = (Run){out, spill == NULL ? 0 : spill->size, buffer->size};
    for (size_t i = 0; i < buffer->count; i++) {
        if (i + PREFETCH_DISTANCE < buffer->count) {
            __builtin_prefetch(buffer->space + slots[i + PREFETCH_DISTANCE].offset);
        }
        const uint8_t *start = buffer->space + slots[i].offset;
        Bytes record = bytes_of(start, record_size(start));
        if (spill == NULL) {
            out = bytes_copy(out, record);
        } else if (!spill_add(spill, record, error)) {
            return false;
        }
    }
    return spill == NULL || spill_flush(spill, error);
}
