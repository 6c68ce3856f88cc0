/*
 * How a journal is stored. Its records lie in SPACE_SIDE under its id:
 *
 *   'e' position             an entry: who, when, the counts, and the first chunk
 *   'g' row position part    old items of a row that the transaction removed
 *   'k' position number      a later chunk of the keys that the transaction changed
 *   'm' row                  marks a row that changed after a snapshot, once its entry has gone
 *   'r' row position part    old items of a row that stayed
 *
 * No record holds a new value. That is the old value of a later change, or is still in the row. So
 * a TTL that is set later has no copy of it to erase.
 */
#pragma once

#include "store/journal/feed.h"
#include "store/row.h"

typedef enum {
    RECORD_ENTRY = 'e',
    RECORD_REMOVAL = 'g',
    RECORD_CHUNK = 'k',
    RECORD_MARK = 'm',
    RECORD_EDIT = 'r',
} JournalRecord;

static inline uint64_t journal_id(const Table *table) {
    return table->schema->journal.id;
}

/* Each function starts `key` afresh and returns its bytes. */
Bytes key_of_journal(Key *key, uint64_t journal, JournalRecord kind);
Bytes key_of_entry(Key *key, uint64_t journal, Position position);
Bytes key_of_chunk(Key *key, uint64_t journal, Position position, uint32_t number);
Bytes key_of_mark(Key *key, uint64_t journal, Bytes row);
Bytes key_of_items(Key *key, uint64_t journal, JournalRecord kind, Bytes row, Position position,
                   uint64_t part);

/* What the janitor knows of a journal. Writers never touch it, so they do not conflict over it. */
typedef struct {
    /* The entries up to here count as gone. */
    Position floor;
    /* Those up to here really are, and so are the first chunks of the next. */
    Position reaped;
    uint32_t reaped_chunks;
    /* What the entries after the floor hold, up to the position `measured`. */
    uint64_t bytes;
    Position measured;
    /* The past by time is exact from here on, whatever has gone. */
    Millis exact_from;
    /* When some item may next have to go, for its TTL or with its snapshot; or TIME_NEVER. */
    Millis scrub_due;
    /* No scrub begins before this, so that scrubbing takes a small share of the time. */
    Millis rests_until;
    /* Where the scrub goes on. It is empty if none is under way. */
    Key scrub_key;
    uint64_t scrubbed_records;
} JournalState;

bool journal_state_decode(Txn *txn, Bytes record, JournalState *state);
void journal_state_put(Table *table, const JournalState *state);

/* For a table that has a journal id. On failure the state is empty. */
bool journal_state_get(Table *table, JournalState *state);

/* An entry as it is stored. Its bytes are borrowed from its record. */
typedef struct {
    JournalEntry shown;
    uint64_t bytes;
    /* The past of any time before this needs the entry. 0 if none does. */
    Millis needed_before;
    /* When the first of its items expires, or TIME_NEVER. */
    Millis deadline;
    /* The other table from which the transaction moved a cell or a row here, or 0. */
    uint64_t source_table;
    bool has_edits;
    bool has_removals;
    uint32_t chunk_count;
    Bytes first_chunk;
} StoredEntry;

enum {
    ENTRY_MAX_FIELDS_SIZE = 1 + 13 * VARINT_MAX_SIZE
};

/* `out` has room for the fields, the alterations and the first chunk. */
uint8_t *entry_record_encode(uint8_t *out, const StoredEntry *entry);
bool entry_record_get(Table *table, Position position, StoredEntry *entry);

/* The entries after one position, up to and including another. */
EngineScan *entry_records_scan(Table *table, Position after, Position through, bool reverse);
bool entry_records_next(Txn *txn, EngineScan *scan, StoredEntry *entry);

/* The newest entry up to `through`. False if there is none. */
bool entry_record_last(Table *table, Position through, StoredEntry *entry);

/*
 * A chunk is one of:
 *
 *   0x00, and for each key: how much it shares with the one before (a byte), the rest (counted)
 *   0x01, first key (counted), last key (counted)
 *
 * The second is a run. It stands for every row between the two that the transaction inserted, so a
 * load of new rows records next to nothing.
 */
typedef enum {
    CHUNK_LIST,
    CHUNK_RUN,
} ChunkKind;

/* Stored by number. */
typedef enum {
    /* The value that a cell had from `since` until the position of the record. */
    ITEM_CURRENT,
    /* A version that was in the cell's history for that span. */
    ITEM_OLDER,
    /* The cell had no value before. */
    ITEM_ADDED,
    /* The cell had a value, whose TTL has ended since. */
    ITEM_ERASED,
    /* The cell had expired, and was reclaimed. */
    ITEM_EXPIRED,
    /* The cell kept its value, and its TTL or history changed. */
    ITEM_TOUCHED,
    /* The row itself, which began at `since`. It is the first item of a removal. */
    ITEM_ROW,
    /* The row's TTL changed. */
    ITEM_ROW_TOUCHED,
} ItemKind;

/* One thing that a transaction took from a row. Its bytes are borrowed from its record. */
typedef struct {
    ItemKind kind;
    /* It has no key for a row, and no family if that has been dropped. */
    KnownColumn column;
    Position since;
    Position until;
    /* Nothing took the cell's place, so its history ended too. */
    bool was_removed;
    /* See Cell.was_moved. */
    bool was_moved;
    Millis timestamp;
    Value value;
    Lineage lineage;
    /* The TTL of the cell or row itself. */
    Millis expires;
    /* The earlier of that and its row's. deadline.h adds the TTLs that may yet change. */
    Millis deadline;
    Nanos mtime;
    uint64_t row_id;
} OldItem;

#define OLD_ITEM(its_kind)                                                                         \
    ((OldItem){                                                                                    \
        .kind = (its_kind), .expires = TIME_NEVER, .deadline = TIME_NEVER, .mtime = MTIME_UNSET})

enum {
    /* A record of items ends with the one that takes it past this. */
    ITEMS_RECORD_SIZE = 1600,
    ITEM_MAX_SIZE = 2 + COLUMN_MAX_SIZE + VALUE_MAX_ENCODED_SIZE + LINEAGE_MAX_ENCODED_SIZE +
                    8 * VARINT_MAX_SIZE,
    /* The largest is that of a row's packed cells, once pruning has made an item of each. */
    ITEMS_RECORD_MAX_SIZE =
        ITEM_MAX_SIZE + ROW_RECORD_SIZE + COLUMN_CODE_LIMIT * (2 + 2 * VARINT_MAX_SIZE),
};

static inline bool item_has_value(const OldItem *item) {
    return item->kind == ITEM_CURRENT || item->kind == ITEM_OLDER;
}

static inline bool item_is_touch(const OldItem *item) {
    return item->kind == ITEM_TOUCHED || item->kind == ITEM_ROW_TOUCHED;
}

/* It stands for a value that a TTL has taken. Its span is that value's, or empty if unknown. */
static inline bool item_marks_expiry(const OldItem *item) {
    return item->kind == ITEM_ERASED || item->kind == ITEM_EXPIRED;
}

static inline bool item_covers(const OldItem *item, Position position) {
    return item->since <= position && position < item->until;
}

/* The value that a cell had, in a row that began at `born` and had the TTL `row_expires`. */
OldItem item_of_cell(const Cell *cell, Position born, Millis row_expires);

uint8_t *item_encode(uint8_t *out, const OldItem *item);

/*
 * Encodes the item of a removed row, and then the row's packed cells as they are. That ends the
 * record. Each cell must be a PlainCell without extras, and is read back as an ITEM_CURRENT.
 */
uint8_t *item_encode_with_cells(uint8_t *out, const OldItem *item, const Row *row);

typedef struct {
    Txn *txn;
    /* NULL if the table is gone; coded columns then have no keys. */
    const Schema *schema;
    Position until;
    Decoder decoder;
    /* The rest of the record is packed cells, which follow `base`. */
    bool has_cells;
    CellBase base;
} ItemReader;

/* `key` is that of a record of items. */
ItemReader item_reader_of(Txn *txn, const Schema *schema, Bytes key, Bytes record);
bool item_read(ItemReader *reader, OldItem *item);

bool key_holds_items(Bytes key);

/* The row that a record of items is about. */
bool key_row_of_items(Txn *txn, Bytes key, Key *row);
Position key_position_of_items(Bytes key);

/* One row's records after one position, up to and including another. */
EngineScan *items_scan(Table *table, JournalRecord kind, Bytes row, Position after,
                       Position through);

/* The removals of the rows in a range, and perhaps of some rows beside it. */
EngineScan *removals_scan(Table *table, const KeyRange *rows);

/* Gives up the large values that any record of a journal refers to. */
void journal_record_release(Txn *txn, Bytes key, Bytes record);
