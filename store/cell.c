/*
 * A packed cell, in varints:
 *
 *   2 * code    plus 1 if there are flags; after the code 0, the column key as a counted string
 *   flags       one byte; each says that the part of its name is there
 *   ID          minus the id before; without it, the next id
 *   TIMESTAMP   minus the timestamp before; without it, the same
 *   POSITION    without it, the same as before. 0 is none, and 1 the row's own. Otherwise 2, plus
 *               twice its distance from the timestamp in microseconds, plus 1 if it was moved
 *   value
 *   EPOCH, EXPIRES, MTIME, HISTORY (id, count, oldest), ORIGIN (a counted string)
 *
 * No flag is left for a lineage. So ORIGIN may start with an empty string, which says that a
 * lineage follows, and then the real origin, which may be empty.
 */
#include "store/cell.h"

#include "store/garbage.h"

enum {
    HAS_ID = 1 << 0,
    HAS_TIMESTAMP = 1 << 1,
    HAS_EPOCH = 1 << 2,
    HAS_EXPIRES = 1 << 3,
    HAS_MTIME = 1 << 4,
    HAS_HISTORY = 1 << 5,
    HAS_ORIGIN = 1 << 6,
    HAS_POSITION = 1 << 7,
    HAS_EXTRAS = HAS_EPOCH | HAS_EXPIRES | HAS_MTIME | HAS_HISTORY | HAS_ORIGIN,
};

enum {
    POSITION_NONE,
    POSITION_OF_ROW,
    POSITION_DISTANT,
};

void cell_copy_to(Arena *arena, Cell *cell) {
    if (cell->column.code == 0) {
        cell->column.key = arena_copy(arena, cell->column.key);
    }
    if (cell->origin.size > 0) {
        cell->origin = arena_copy(arena, cell->origin);
    }
    value_copy_to(arena, &cell->value);
}

void cell_release(Txn *txn, const Cell *cell) {
    value_release(txn, &cell->value);
    if (cell->history.id != 0) {
        garbage_add(txn, GARBAGE_HISTORY, cell->history.id);
    }
}

uint8_t *encode_lineage(uint8_t *out, Lineage lineage, Millis timestamp) {
    return encode_ordered(encode_signed(out, timestamp - lineage.born), lineage.tag);
}

Lineage decode_lineage(Decoder *decoder, Millis timestamp) {
    uint64_t born = ((uint64_t)timestamp - (uint64_t)decode_signed(decoder)) % TIMESTAMP_LIMIT;
    return (Lineage){(Millis)born, decode_ordered(decoder)};
}

static uint8_t flags_of(const Cell *cell, const CellBase *base) {
    return (uint8_t)((cell->id != base->id + 1 ? HAS_ID : 0) |
                     (cell->timestamp != base->timestamp ? HAS_TIMESTAMP : 0) |
                     (cell->epoch != 0 ? HAS_EPOCH : 0) |
                     (cell->expires != TIME_NEVER ? HAS_EXPIRES : 0) |
                     (cell->mtime != MTIME_UNSET ? HAS_MTIME : 0) |
                     (cell->history.id != 0 ? HAS_HISTORY : 0) |
                     (cell->origin.size > 0 || lineage_is_stored(cell->lineage) ? HAS_ORIGIN : 0) |
                     (cell->position != base->position || cell->was_moved != base->was_moved
                          ? HAS_POSITION
                          : 0));
}

static uint64_t position_code(const Cell *cell, const CellBase *base) {
    if (!cell->was_moved && (cell->position == 0 || cell->position == base->born)) {
        return cell->position == 0 ? POSITION_NONE : POSITION_OF_ROW;
    }
    return POSITION_DISTANT +
           (position_distance(cell->position, cell->timestamp) << 1 | cell->was_moved);
}

static void decode_position(Decoder *decoder, CellBase *base) {
    uint64_t code = decode_varint(decoder);
    if (code < POSITION_DISTANT) {
        base->position = code == POSITION_OF_ROW ? base->born : 0;
        base->was_moved = false;
        return;
    }
    code -= POSITION_DISTANT;
    base->position = position_at_distance(code >> 1, base->timestamp);
    base->was_moved = (code & 1) != 0;
}

static uint8_t *encode_extras(uint8_t *out, const Cell *cell, uint8_t flags) {
    if ((flags & HAS_EPOCH) != 0) {
        out = encode_varint(out, cell->epoch);
    }
    if ((flags & HAS_EXPIRES) != 0) {
        out = encode_varint(out, (uint64_t)cell->expires);
    }
    if ((flags & HAS_MTIME) != 0) {
        out = encode_signed(out, cell->mtime);
    }
    if ((flags & HAS_HISTORY) != 0) {
        out = encode_varint(encode_varint(out, cell->history.id), cell->history.count);
        out = encode_varint(out, (uint64_t)cell->history.oldest);
    }
    if (lineage_is_stored(cell->lineage)) {
        out = encode_lineage(encode_string(out, BYTES_EMPTY), cell->lineage, cell->timestamp);
    }
    return (flags & HAS_ORIGIN) != 0 ? encode_string(out, cell->origin) : out;
}

uint8_t *cell_encode(uint8_t *out, const Cell *cell, CellBase *base) {
    assert(cell->value.blob != 0 || cell->value.size <= VALUE_INLINE_SIZE);
    uint8_t flags = flags_of(cell, base);
    out = encode_varint(out, (uint64_t)cell->column.code << 1 | (flags != 0));
    if (cell->column.code == 0) {
        out = encode_string(out, cell->column.key);
    }
    if (flags != 0) {
        *out++ = flags;
    }
    if ((flags & HAS_ID) != 0) {
        out = encode_signed(out, (int64_t)(cell->id - base->id));
    }
    if ((flags & HAS_TIMESTAMP) != 0) {
        out = encode_signed(out, cell->timestamp - base->timestamp);
    }
    if ((flags & HAS_POSITION) != 0) {
        out = encode_varint(out, position_code(cell, base));
    }
    *base = (CellBase){cell->id, cell->timestamp, cell->position, cell->was_moved, base->born};
    out = encode_value(out, &cell->value);
    return (flags & HAS_EXTRAS) != 0 ? encode_extras(out, cell, flags) : out;
}

static Millis checked_time(Decoder *decoder, uint64_t time) {
    decoder->overrun |= time >= 2 * (uint64_t)TIMESTAMP_LIMIT;
    return decoder->overrun ? 0 : (Millis)time;
}

static Bytes decode_column_key(Decoder *decoder) {
    Bytes key = decode_string(decoder);
    decoder->overrun |= key.size == 0 || key.size > COLUMN_MAX_SIZE;
    return key;
}

static void decode_extras(Decoder *decoder, uint8_t flags, Cell *cell) {
    if ((flags & HAS_EPOCH) != 0) {
        cell->epoch = decode_varint(decoder);
    }
    if ((flags & HAS_EXPIRES) != 0) {
        cell->expires = checked_time(decoder, decode_varint(decoder));
    }
    if ((flags & HAS_MTIME) != 0) {
        cell->mtime = decode_signed(decoder);
    }
    if ((flags & HAS_HISTORY) != 0) {
        cell->history.id = decode_varint(decoder);
        cell->history.count = decode_varint(decoder);
        cell->history.oldest = checked_time(decoder, decode_varint(decoder));
    }
    if ((flags & HAS_ORIGIN) != 0) {
        cell->origin = decode_string(decoder);
        if (cell->origin.size == 0) {
            cell->lineage = decode_lineage(decoder, cell->timestamp);
            cell->origin = decode_string(decoder);
        }
        decoder->overrun |= cell->origin.size > COLUMN_MAX_SIZE;
    }
}

/* Returns false if the schema does not know the column or its family. */
static bool resolve_column(const Schema *schema, uint64_t code, Cell *cell) {
    if (code > schema->column_count) {
        return false;
    }
    if (code != 0) {
        cell->column = schema->columns[code - 1];
        return cell->column.family != NULL;
    }
    Bytes ruled = cell->origin.size > 0 ? cell->origin : cell->column.key;
    if (column_is_loose(ruled)) {
        return true;
    }
    cell->column.family = schema_stored_family(schema, column_family(ruled));
    return cell->column.family != NULL;
}

/* What a packed cell starts with. */
typedef struct {
    uint64_t code;
    Bytes key; /* empty if there is a code */
    uint8_t flags;
} CellLabel;

/* These two are inlined, so that a caller pays only for the fields that it uses. */
static inline __attribute__((always_inline)) CellLabel decode_label(Decoder *decoder) {
    uint64_t tagged = decode_varint(decoder);
    CellLabel label = {.code = tagged >> 1};
    if (label.code == 0) {
        label.key = decode_column_key(decoder);
    }
    if ((tagged & 1) != 0) {
        label.flags = decode_byte(decoder);
    }
    return label;
}

/* Sets all but the column. */
static inline __attribute__((always_inline)) void decode_fields(Decoder *decoder, uint8_t flags,
                                                                CellBase *base, Cell *cell) {
    base->id += (flags & HAS_ID) != 0 ? (uint64_t)decode_signed(decoder) : 1;
    if ((flags & HAS_TIMESTAMP) != 0) {
        base->timestamp =
            checked_time(decoder, (uint64_t)base->timestamp + (uint64_t)decode_signed(decoder));
    }
    if ((flags & HAS_POSITION) != 0) {
        decode_position(decoder, base);
    }
    cell->position = base->position;
    cell->was_moved = base->was_moved;
    cell->id = base->id;
    cell->timestamp = base->timestamp;
    cell->value = decode_value(decoder);
    cell->epoch = 0;
    cell->expires = TIME_NEVER;
    cell->mtime = MTIME_UNSET;
    cell->history = (History){0};
    cell->origin = BYTES_EMPTY;
    cell->lineage = (Lineage){0};
    if ((flags & HAS_EXTRAS) != 0) {
        decode_extras(decoder, flags, cell);
    }
}

__attribute__((flatten)) bool cell_read(CellReader *reader, Cell *cell) {
    Decoder decoder = reader->decoder;
    if (decoder.left == 0) {
        return false;
    }
    CellLabel label = decode_label(&decoder);
    cell->column = (KnownColumn){.key = label.key, .code = (uint32_t)label.code};
    decode_fields(&decoder, label.flags, &reader->base, cell);
    reader->decoder = decoder;
    if (decoder.overrun ||
        (reader->schema != NULL && !resolve_column(reader->schema, label.code, cell))) {
        reader->decoder.left = 0;
        return txn_damaged(reader->txn, "a cell");
    }
    return true;
}

/*
 * Most cells are a byte for the code, a byte for the size, and the value. Returns the size of such
 * a cell, which may overrun the record, or else 0.
 */
static inline size_t short_cell_size(size_t first_byte, size_t second_byte) {
    bool is_short = ((first_byte | second_byte) & 0x81) == 0 && first_byte != 0;
    return G_LIKELY(is_short) ? 2 + second_byte / 2 : 0;
}

/* Passes over short cells for as long as their columns' first words are below `word`. */
static inline void skip_short_cells(Decoder *decoder, CellBase *base, const Schema *schema,
                                    uint64_t word) {
    while (decoder->left >= 2) {
        size_t size = short_cell_size(decoder->next[0], decoder->next[1]);
        size_t code = decoder->next[0] / 2;
        if (size == 0 || size > decoder->left || code > schema->column_count ||
            schema->column_words[code - 1] >= word) {
            return;
        }
        decoder->next += size;
        decoder->left -= size;
        base->id++;
    }
}

/* `word` is the column's first. An unknown code is left for cell_read to refuse. */
static bool sorts_before(const Schema *schema, CellLabel label, Bytes column, uint64_t word) {
    if (label.code == 0) {
        return bytes_compare(label.key, column) < 0;
    }
    if (label.code > schema->column_count) {
        return false;
    }
    uint64_t own_word = schema->column_words[label.code - 1];
    return own_word != word ? own_word < word
                            : bytes_compare(schema->columns[label.code - 1].key, column) < 0;
}

__attribute__((flatten)) void cell_skip_to(CellReader *reader, Bytes column) {
    uint64_t word = bytes_first_word(column);
    Decoder decoder = reader->decoder;
    CellBase base = reader->base;
    while (!decoder.overrun) {
        skip_short_cells(&decoder, &base, reader->schema, word);
        reader->decoder = decoder;
        if (decoder.left == 0) {
            break;
        }
        CellLabel label = decode_label(&decoder);
        if (!sorts_before(reader->schema, label, column, word)) {
            break;
        }
        Cell unused;
        decode_fields(&decoder, label.flags, &base, &unused);
    }
    reader->base = base;
    if (decoder.overrun) {
        reader->decoder.left = 0;
        txn_damaged(reader->txn, "a cell");
    }
}

/* Finds the next cell with a blob or a history, and sets only its value and history. */
__attribute__((flatten)) static bool read_referring_cell(CellReader *reader, Cell *cell) {
    Decoder decoder = reader->decoder;
    bool refers = false;
    while (!refers && decoder.left > 0) {
        size_t size = decoder.left >= 2 ? short_cell_size(decoder.next[0], decoder.next[1]) : 0;
        if (size > 0) {
            decode_bytes(&decoder, size);
            continue;
        }
        Cell next;
        decode_fields(&decoder, decode_label(&decoder).flags, &reader->base, &next);
        refers = next.value.blob != 0 || next.history.id != 0;
        cell->value = next.value;
        cell->history = next.history;
    }
    reader->decoder = decoder;
    if (decoder.overrun) {
        txn_damaged(reader->txn, "a cell");
        return false;
    }
    return refers;
}

void cells_release(CellReader reader) {
    Cell cell;
    while (read_referring_cell(&reader, &cell)) {
        cell_release(reader.txn, &cell);
    }
}

typedef struct {
    uint64_t code;
    uint8_t flags;
    int64_t timestamp_step;
    Value value;
} SkimmedCell;

/* Reads any cell, and skips most of its parts. */
static inline __attribute__((always_inline)) SkimmedCell skim_cell(Decoder *decoder) {
    CellLabel label = decode_label(decoder);
    SkimmedCell cell = {label.code, .flags = label.flags};
    if (cell.flags == 0) {
        cell.value = decode_value(decoder);
        return cell;
    }
    if ((cell.flags & HAS_ID) != 0) {
        decode_varint(decoder);
    }
    if ((cell.flags & HAS_TIMESTAMP) != 0) {
        cell.timestamp_step = decode_signed(decoder);
    }
    if ((cell.flags & HAS_POSITION) != 0) {
        decode_varint(decoder);
    }
    cell.value = decode_value(decoder);
    if ((cell.flags & HAS_EXTRAS) != 0) {
        Decoder extras = *decoder; /* a copy, so that the caller's stays in registers */
        Cell unused;
        unused.timestamp = 0;
        decode_extras(&extras, cell.flags, &unused);
        *decoder = extras;
    }
    return cell;
}

bool cells_read_plain(Bytes packed, const Schema *schema, PlainCells *cells) {
    size_t last_code = schema->column_count;
    PlainCell *cell = cells->each;
    cells->has_extras = false;
    uint64_t later_by = 0;
    size_t at = 0;
    for (; at + 1 < packed.size && cell < cells->each + COLUMN_CODE_LIMIT; cell++) {
        size_t size = short_cell_size(packed.data[at], packed.data[at + 1]);
        uint32_t code = packed.data[at] / 2;
        if (G_LIKELY(size > 0 && code <= last_code)) {
            *cell = (PlainCell){code, bytes_of(packed.data + at + 2, size - 2), later_by};
            at += size;
            continue;
        }
        Decoder decoder = decoder_of(bytes_skip(packed, at));
        SkimmedCell any = skim_cell(&decoder);
        later_by += (uint64_t)any.timestamp_step;
        if (any.code == 0 || any.code > last_code || any.value.blob != 0 || decoder.overrun) {
            return false;
        }
        *cell = (PlainCell){(uint32_t)any.code, bytes_of(any.value.data, (size_t)any.value.size),
                            later_by};
        cells->has_extras |= (any.flags & HAS_EXTRAS) != 0;
        at = packed.size - decoder.left;
    }
    cells->count = (size_t)(cell - cells->each);
    return at == packed.size;
}

bool picks_add(Picks *picks, const Schema *schema, Bytes column) {
    const KnownColumn *known = schema_coded_column(schema, column);
    if (known != NULL) {
        picks->count++;
        picks->places[known->code] = (uint8_t)picks->count;
    }
    return known != NULL;
}

bool cells_pick(Txn *txn, Bytes packed, const Picks *picks, Value *values) {
    for (size_t i = 0; i < picks->count; i++) {
        values[i].size = 0;
        values[i].blob = 0;
        values[i].data = NULL;
    }
    size_t missing = picks->count;
    const uint8_t *next = packed.data;
    size_t left = packed.size;
    while (missing > 0 && left > 1) {
        size_t size = short_cell_size(next[0], next[1]);
        if (G_LIKELY(size > 0 && size <= left)) {
            size_t place = picks->places[next[0] / 2];
            if (G_UNLIKELY(place != 0)) {
                /* Copying a whole Value here would stall the processor. */
                values[place - 1].size = size - 2;
                values[place - 1].data = next + 2;
                missing--;
            }
            next += size;
            left -= size;
            continue;
        }
        Decoder decoder = decoder_of(bytes_of(next, left));
        SkimmedCell any = skim_cell(&decoder);
        if (decoder.overrun) {
            return txn_damaged(txn, "a cell");
        }
        next = decoder.next;
        left = decoder.left;
        if (any.code <= COLUMN_CODE_LIMIT && picks->places[any.code] != 0) {
            values[picks->places[any.code] - 1] = any.value;
            missing--;
        }
    }
    return missing == 0 || left == 0 || txn_damaged(txn, "a cell");
}

bool cells_start_with_code(Bytes packed) {
    return packed.size > 0 && packed.data[0] >> 1 != 0;
}

Fate version_fate(const Cell *cell, uint64_t rank, Millis timestamp, Millis now) {
    const Family *family = cell->column.family;
    for (size_t i = 0; i < family->past_policy_count; i++) {
        const PastPolicy *past = &family->past_policies[i];
        if (past->epoch < cell->epoch) {
            continue;
        }
        if (MIN(cell->expires, policy_keeps_until(&past->policy, rank, timestamp)) <= past->ended) {
            return FATE_EXPIRED;
        }
        if (past->dropped) {
            return FATE_DROPPED;
        }
    }
    return policy_keeps_until(&family->policy, rank, timestamp) <= now ? FATE_EXPIRED : FATE_LIVE;
}

Millis cell_expiry(const Cell *cell) {
    if (cell_is_loose(cell)) {
        return cell->expires;
    }
    return MIN(cell->expires, policy_keeps_until(&cell->column.family->policy, 0, cell->timestamp));
}

Death cell_death(const Cell *cell) {
    const Family *family = cell->column.family;
    Death began = {0};
    Millis expiry = cell_expiry(cell);
    for (size_t i = 0; !cell_is_loose(cell) && i < family->past_policy_count; i++) {
        const PastPolicy *past = &family->past_policies[i];
        if (past->epoch < cell->epoch) {
            continue;
        }
        Millis until = MIN(cell->expires, policy_keeps_until(&past->policy, 0, cell->timestamp));
        if (until <= past->ended) {
            expiry = until;
            break;
        }
        began =
            (Death){past->ended, i + 1 < family->past_policy_count ? past[1].epoch : family->epoch};
        if (past->dropped) {
            return began;
        }
    }
    return expiry > began.time ? (Death){expiry, 0} : began;
}

Millis cell_deadline(const Cell *cell) {
    if (cell->column.family == NULL) {
        return cell->expires;
    }
    Millis oldest = cell->history.count > 0 ? cell->history.oldest : cell->timestamp;
    return MIN(cell->expires,
               policy_keeps_until(&cell->column.family->policy, cell->history.count, oldest));
}
