#include "index/sort/merge.h"

#include "index/sort/sorter.h"

/* Enough of a record to compare it. Payloads are read only when their turn comes. */
enum {
    RECORD_HEAD_LIMIT = RECORD_HEADER_SIZE + SORTER_MAX_KEY_SIZE
};

G_STATIC_ASSERT(MERGE_BUFFER_SIZE >= 2 * RECORD_HEAD_LIMIT);

typedef struct {
    const uint8_t *next; /* the current record; NULL when the run has ended */
    size_t loaded;       /* bytes at `next` */
    uint64_t offset;     /* in the file, of the first byte that is not loaded */
    uint64_t unloaded;
    uint8_t *buffer;
} Reader;

/* A reader with the start of its current key, so that most matches need not look at the reader. */
typedef struct {
    uint64_t first_word;
    uint64_t second_word;
    uint64_t reader;
} Player;

/* A tournament: node i has the children 2i and 2i+1, and reader r is the leaf count+r. */
struct Merge {
    const Spill *spill;
    size_t count;
    Reader *readers;
    Player *losers; /* the one that lost at each node; losers[0] won them all */
    bool started;
    uint8_t *large; /* the last record, if no buffer could hold it */
};

Merge *merge_new(const Run *runs, size_t count, const Spill *spill) {
    Merge *merge = g_new(Merge, 1);
    *merge = (Merge){spill, count, g_new0(Reader, count), g_new0(Player, count), false, NULL};
    for (size_t i = 0; i < count; i++) {
        Reader *reader = &merge->readers[i];
        if (runs[i].memory != NULL) {
            *reader = (Reader){.next = runs[i].memory, .loaded = (size_t)runs[i].size};
        } else {
            *reader = (Reader){.offset = runs[i].offset, .unloaded = runs[i].size};
            reader->next = reader->buffer = g_malloc(MERGE_BUFFER_SIZE);
        }
    }
    return merge;
}

void merge_free(Merge *merge) {
    if (merge == NULL) {
        return;
    }
    for (size_t i = 0; i < merge->count; i++) {
        g_free(merge->readers[i].buffer);
    }
    g_free(merge->readers);
    g_free(merge->losers);
    g_free(merge->large);
    g_free(merge);
}

/* Moves what is loaded to `space`, and fills the rest of that from the file. */
static bool load(const Merge *merge, Reader *reader, uint8_t *space, size_t size, Error *error) {
    size_t kept = reader->loaded;
    size_t added = (size_t)MIN(size - kept, reader->unloaded);
    memmove(space, reader->next, kept);
    reader->next = space;
    reader->loaded += added;
    reader->unloaded -= added;
    reader->offset += added;
    return spill_read(merge->spill, reader->offset - added, space + kept, added, error);
}

static bool load_key(const Merge *merge, Reader *reader, Error *error) {
    if (reader->unloaded > 0 && reader->loaded < RECORD_HEAD_LIMIT) {
        if (!load(merge, reader, reader->buffer, MERGE_BUFFER_SIZE, error)) {
            return false;
        }
    }
    if (reader->loaded == 0) {
        reader->next = NULL;
    }
    return true;
}

static inline Player player_of(const Merge *merge, size_t number) {
    const Reader *reader = &merge->readers[number];
    if (reader->next == NULL) {
        return (Player){UINT64_MAX, UINT64_MAX, number};
    }
    __builtin_prefetch(reader->next + MIN(reader->loaded, 256));
    Bytes key = record_key(reader->next);
    return (Player){bytes_first_word(key), bytes_first_word(bytes_skip(key, sizeof(uint64_t))),
                    number};
}

static bool wins_tie(const Reader *left, const Reader *right) {
    if (left->next == NULL || right->next == NULL) {
        return right->next == NULL;
    }
    int order = bytes_compare(record_key(left->next), record_key(right->next));
    return order != 0 ? order < 0 : left < right;
}

static inline bool wins(const Merge *merge, Player left, Player right) {
    uint64_t difference =
        (left.first_word ^ right.first_word) | (left.second_word ^ right.second_word);
    if (G_UNLIKELY(difference == 0)) {
        return wins_tie(&merge->readers[left.reader], &merge->readers[right.reader]);
    }
    return (left.first_word < right.first_word) |
           ((left.first_word == right.first_word) & (left.second_word < right.second_word));
}

static inline void swap_bits(uint64_t *left, uint64_t *right, uint64_t mask) {
    uint64_t change = (*left ^ *right) & mask;
    *left ^= change;
    *right ^= change;
}

/* Leaves the loser at the node and returns the winner, without a branch to mispredict. */
static inline Player play(Merge *merge, size_t node, Player climber) {
    Player *waiting = &merge->losers[node];
    uint64_t mask = -(uint64_t)wins(merge, *waiting, climber);
    swap_bits(&waiting->first_word, &climber.first_word, mask);
    swap_bits(&waiting->second_word, &climber.second_word, mask);
    swap_bits(&waiting->reader, &climber.reader, mask);
    return climber;
}

static bool start(Merge *merge, Error *error) {
    g_autofree Player *winners = g_new0(Player, 2 * merge->count);
    for (size_t i = 0; i < merge->count; i++) {
        if (!load_key(merge, &merge->readers[i], error)) {
            return false;
        }
        winners[merge->count + i] = player_of(merge, i);
    }
    for (size_t node = merge->count - 1; node > 0; node--) {
        merge->losers[node] = winners[2 * node];
        winners[node] = play(merge, node, winners[2 * node + 1]);
    }
    merge->losers[0] = winners[1];
    merge->started = true;
    return true;
}

static bool advance(Merge *merge, Error *error) {
    size_t number = (size_t)merge->losers[0].reader;
    Reader *reader = &merge->readers[number];
    if (reader->next == NULL) {
        return true;
    }
    size_t size = record_size(reader->next);
    reader->next += size;
    reader->loaded -= size;
    if (!load_key(merge, reader, error)) {
        return false;
    }
    g_clear_pointer(&merge->large, g_free);
    Player climber = player_of(merge, number);
    for (size_t node = (merge->count + number) / 2; node > 0; node /= 2) {
        climber = play(merge, node, climber);
    }
    merge->losers[0] = climber;
    return true;
}

const uint8_t *merge_next(Merge *merge, Error *error) {
    if (merge->count == 0) {
        return NULL;
    }
    bool moved = false;
    if (merge->started) {
        moved = advance(merge, error);
    } else {
        moved = start(merge, error);
    }
    if (!moved) {
        return NULL;
    }
    Reader *reader = &merge->readers[merge->losers[0].reader];
    size_t size = reader->next == NULL ? 0 : record_size(reader->next);
    if (size <= reader->loaded) {
        return reader->next;
    }
    if (size > MERGE_BUFFER_SIZE) {
        merge->large = g_malloc(size);
    }
    uint8_t *space = merge->large != NULL ? merge->large : reader->buffer;
    bool is_loaded = load(merge, reader, space, MAX(size, MERGE_BUFFER_SIZE), error);
    return is_loaded ? space : NULL;
}
