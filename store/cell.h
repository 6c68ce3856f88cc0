/* A cell or loose file as it is stored, and how long it lives. */
#pragma once

#include "store/value.h"

/* The versions before the current one, which lie under an id of their own. */
typedef struct {
    uint64_t id; /* 0 if there are none */
    uint64_t count;
    Millis oldest;
} History;

/*
 * Identifies a value's data through appends, renames and restores, so that a TTL finds its copies
 * in the journal. It is {0} where it is implicit, as after a plain write. See journal/lineage.h.
 */
typedef struct {
    /* No later than the data was first written. */
    Millis born;
    uint64_t tag;
} Lineage;

static inline bool lineage_is_stored(Lineage lineage) {
    return lineage.tag != 0;
}

static inline bool lineage_equal(Lineage left, Lineage right) {
    return left.born == right.born && left.tag == right.tag;
}

enum {
    LINEAGE_MAX_ENCODED_SIZE = VARINT_MAX_SIZE + ID_SIZE
};

/* Its birth is stored relative to the timestamp of its version. */
uint8_t *encode_lineage(uint8_t *out, Lineage lineage, Millis timestamp);
Lineage decode_lineage(Decoder *decoder, Millis timestamp);

/* Its bytes are borrowed from the record that it was read from. */
typedef struct {
    /* In a backup (see `origin`), the family is that of the original column. */
    KnownColumn column;
    /* Stays the same through overwrites and renames. */
    uint64_t id;
    Millis timestamp;
    Value value;
    uint64_t epoch; /* the family's epoch at the write; decides which past policies apply */
    Millis expires; /* its own TTL, or TIME_NEVER */
    Nanos mtime;    /* or MTIME_UNSET */
    History history;
    /*
     * Set in a backup, which is a cell that an editor renamed to a loose file: the column that it
     * came from. The backup keeps that cell's history until the column is written again.
     */
    Bytes origin;
    /*
     * The journal position at which the cell got this value, or 0. Only the journal sets this field
     * and the next.
     */
    Position position;
    /*
     * The value came by a rename or a restore, so it reached this column later than its timestamp.
     */
    bool was_moved;
    Lineage lineage; /* of the current version */
} Cell;

static inline bool cell_is_loose(const Cell *cell) {
    return column_is_loose(cell->column.key);
}

void cell_copy_to(Arena *arena, Cell *cell);

/* Gives up the cell's value and history. */
void cell_release(Txn *txn, const Cell *cell);

/* Each packed cell is encoded relative to the cell before it, whose fields are kept here. */
typedef struct {
    uint64_t id;
    Millis timestamp;
    Position position;
    bool was_moved;
    Position born; /* of the row; 0 in a segment */
} CellBase;

/* Whether packed bytes mean the same after either. */
static inline bool cell_bases_equal(const CellBase *left, const CellBase *right) {
    return left->id == right->id && left->timestamp == right->timestamp &&
           left->position == right->position && left->was_moved == right->was_moved &&
           left->born == right->born;
}

enum {
    CELL_MAX_ENCODED_SIZE = 2 * COLUMN_MAX_SIZE + VALUE_MAX_ENCODED_SIZE + 13 * VARINT_MAX_SIZE +
                            LINEAGE_MAX_ENCODED_SIZE
};

uint8_t *cell_encode(uint8_t *out, const Cell *cell, CellBase *base);

typedef struct {
    Txn *txn;
    /* NULL if the table is gone; a coded column then comes with its code alone. */
    const Schema *schema;
    Decoder decoder;
    CellBase base;
} CellReader;

bool cell_read(CellReader *reader, Cell *cell);

/*
 * Passes over the cells that sort before `column`, several times faster than reading them. The
 * reader must have a schema.
 */
void cell_skip_to(CellReader *reader, Bytes column);

/* Gives up the values and histories of all the cells that are left. */
void cells_release(CellReader reader);

/* A cell whose column has a code and whose value is in its record. */
typedef struct {
    uint32_t code;
    Bytes value;
    uint64_t later_by; /* what its timestamp adds to that of the base, modulo 2^64 */
} PlainCell;

typedef struct {
    size_t count;
    bool has_extras; /* some cell has an epoch, an expiry, an mtime, a history or a lineage */
    PlainCell each[COLUMN_CODE_LIMIT];
} PlainCells;

/* Reads the packed cells. Returns false, without an error, unless each is a PlainCell. */
bool cells_read_plain(Bytes packed, const Schema *schema, PlainCells *cells);

/* Whether the first of the packed cells has a column code, and so is no loose file. */
bool cells_start_with_code(Bytes packed);

/* Coded columns to pick from packed cells. */
typedef struct {
    /* Indexed by column code: the column's index in the result plus one, or 0 if not picked. */
    uint8_t places[COLUMN_CODE_LIMIT + 1];
    size_t count;
} Picks;

/* Returns false, changing nothing, if the column has no code. Add each column once. */
bool picks_add(Picks *picks, const Schema *schema, Bytes column);

/*
 * Gives the stored values in the order that their columns were added, several times faster than
 * cell_read can.
 */
bool cells_pick(Txn *txn, Bytes packed, const Picks *picks, Value *values);

static inline bool value_was_picked(const Value *value) {
    return value->data != NULL || value->blob != 0;
}

typedef enum {
    FATE_LIVE,
    FATE_EXPIRED,
    FATE_DROPPED, /* its family was dropped; unlike expiry, that never removes the row */
} Fate;

/* The fate of one of the cell's versions under its family's rules. The newest has rank 0. */
Fate version_fate(const Cell *cell, uint64_t rank, Millis timestamp, Millis now);

static inline Fate cell_fate(const Cell *cell, Millis now) {
    const Family *family = cell->column.family;
    bool unruled = family == NULL || (family->past_policy_count == 0 && family->policy.ttl == 0) ||
                   cell_is_loose(cell);
    Fate fate = unruled ? FATE_LIVE : version_fate(cell, 0, cell->timestamp, now);
    return fate == FATE_LIVE && cell->expires <= now ? FATE_EXPIRED : fate;
}

/*
 * When a cell stopped being live. If a change of settings ended it, `epoch` is the epoch that the
 * change began; otherwise it is 0.
 */
typedef struct {
    Millis time;
    uint64_t epoch;
} Death;

Death cell_death(const Cell *cell);

static inline bool death_is_later(Death left, Death right) {
    return left.time != right.time ? left.time > right.time : left.epoch > right.epoch;
}

/* When a live cell expires, by its own TTL or its family's. */
Millis cell_expiry(const Cell *cell);

/* When the cell or one of its versions next expires. */
Millis cell_deadline(const Cell *cell);
