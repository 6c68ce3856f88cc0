#include "store/engine/lmdb/read_ahead.h"

#include <sys/mman.h>

enum {
    LONGEST_SHORT_READ = 48 << 10,
    /* A read this close to the last one in its space would have gained from reading ahead. */
    NEAR_BYTES = 256 << 10,
    JUMPS_TO_TURN_OFF = 16,
};

static void advise(ReadAhead *state, const PageMap *map, bool is_scattered) {
    g_mutex_lock(&state->lock);
    bool is_off = is_scattered && state->long_txns == 0;
    if (is_off != state->is_off) {
        madvise((void *)map->start, map->page_count * map->page_bytes,
                is_off ? MADV_RANDOM : MADV_NORMAL);
        state->is_off = is_off;
    }
    state->jumps = 0;
    g_mutex_unlock(&state->lock);
}

static void note_place(ReadAhead *state, const PageMap *map, uint8_t space, uintptr_t place) {
    uintptr_t last = atomic_load_explicit(&state->last_places[space], memory_order_relaxed);
    uintptr_t distance = place > last ? place - last : last - place;
    /* One request often reads the same record several times. */
    if (distance < map->page_bytes) {
        return;
    }
    atomic_store_explicit(&state->last_places[space], place, memory_order_relaxed);
    bool is_jump = distance > NEAR_BYTES;
    if (is_jump == state->is_off) {
        atomic_store_explicit(&state->jumps, 0, memory_order_relaxed);
        return;
    }
    unsigned jumps = ++state->jumps;
    if (!is_jump || jumps >= JUMPS_TO_TURN_OFF) {
        advise(state, map, is_jump);
    }
}

void read_ahead_note_record(ReadAhead *state, const PageMap *map, ReadPattern *pattern,
                            uint8_t space, Bytes record) {
    if (pattern->is_long) {
        return;
    }
    pattern->bytes += record.size;
    if (pattern->bytes > LONGEST_SHORT_READ) {
        read_ahead_note_long(state, map, pattern);
    } else if ((pattern->spaces & 1U << space) == 0 && space != SPACE_CATALOG) {
        pattern->spaces |= 1U << space;
        note_place(state, map, space, (uintptr_t)record.data);
    }
}

void read_ahead_note_long(ReadAhead *state, const PageMap *map, ReadPattern *pattern) {
    if (!pattern->is_long) {
        pattern->is_long = true;
        g_mutex_lock(&state->lock);
        state->long_txns++;
        g_mutex_unlock(&state->lock);
        advise(state, map, false);
    }
}

void read_ahead_note_end(ReadAhead *state, ReadPattern *pattern) {
    if (pattern->is_long) {
        g_mutex_lock(&state->lock);
        state->long_txns--;
        g_mutex_unlock(&state->lock);
    }
    *pattern = (ReadPattern){0};
}
