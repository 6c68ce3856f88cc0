/*
 * Reading rows. A narrow row has all its cells in its head record. A wide one keeps them in
 * sorted segments, so that no operation costs more for the row's having many columns.
 *
 * The functions with "stored" in their names also give what has expired or been dropped and is
 * not reclaimed yet. The others give what users may see.
 */
#pragma once

#include "store/cell.h"

/* Its bytes are borrowed until the transaction next writes or ends. */
typedef struct {
    Table *table;
    Bytes key;
    uint64_t id;
    Nanos mtime;
    Millis expires; /* its own TTL, or TIME_NEVER */
    /* Cells are read as they were at this time. TIME_NEVER, unless the reader sets it. */
    Millis as_of;

    /* The journal positions at which the row got this key and last changed, or 0. */
    Position born;
    Position changed;
    /* Set in a row read from the past that has since been removed or replaced. */
    bool was_removed;

    /*
     * The time of the row's entry in the expiry queue. A wide row's cells have their own entries.
     */
    Millis deadline;
    bool wide;
    bool mortal;      /* the row may hold a cell with a deadline */
    bool has_backups; /* the row may hold a loose file with an origin */
    Bytes packed;
    CellBase base;
} Row;

/* Whether all the row's stored cells are sure to be live. */
static inline bool row_is_all_live(const Row *row) {
    return !row->mortal && !row->table->schema->sweeping;
}

/* These return false without an error if there is no such row or cell. */
bool row_get(Table *table, Bytes key, Row *row);
bool row_get_stored(Table *table, Bytes key, Row *row);
bool row_get_cell(const Row *row, Bytes column, Cell *cell);
bool row_get_stored_cell(const Row *row, Bytes column, Cell *cell);

/* Says that the row will be looked up soon. See engine_expect. */
void row_expect(Txn *txn, uint64_t table, Bytes key);

/*
 * Like row_expect, at the start of a transaction that may read slightly stale data. Returns true if
 * the transaction will do so. See engine_reuse.
 */
bool row_expect_recent(Txn *txn, uint64_t table, Bytes key);

static inline bool row_may_hold_expired(const Row *row) {
    return row->mortal || row->table->schema->sweeping_ttl;
}

/* The row lasts at least until this time if nobody writes. If that has passed, it is gone. */
Millis row_lasts_until(const Row *row);

bool row_is_live(const Row *row);

/* Whether the row has a live cell or loose file. */
bool row_has_cells(const Row *row);

bool table_has_rows(Table *table);
bool table_stores_rows(Table *table);

typedef struct {
    Table *table;
    EngineScan *heads;
    void *source_state;
} RowScan;

/*
 * `keys` is a range of row keys, or NULL for all. The scan checks for cancellation. A row's key
 * lasts only until the scan's next step or its close.
 */
RowScan row_scan_open(Table *table, const KeyRange *keys);
bool row_scan_next(RowScan *scan, Row *row);
bool row_scan_next_stored(RowScan *scan, Row *row);

/*
 * Like engine_skip, for rows. It passes only over those that are narrow and sure to be all live,
 * and the test gets their packed cells.
 */
size_t row_scan_skip(RowScan *scan, SkipTest *skips, void *context);

void row_scan_close(RowScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RowScan, row_scan_close)

typedef struct {
    const Row *row;
    Bytes from;
    CellReader reader;
    EngineScan *segments;
    void *source_state;
} CellScan;

/* Cells from the column `from` on, in order; loose files come first. Borrows both arguments. */
CellScan cell_scan_open(const Row *row, Bytes from);
bool cell_scan_next(CellScan *scan, Cell *cell);
bool cell_scan_next_stored(CellScan *scan, Cell *cell);
void cell_scan_close(CellScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CellScan, cell_scan_close)

/*
 * Reads all the live cells at once, several times faster than a CellScan. If it returns false, use
 * a CellScan instead.
 */
static inline bool row_read_plain(const Row *row, PlainCells *cells) {
    const Schema *schema = row->table->schema;
    return !row->wide && row_is_all_live(row) && row->as_of == TIME_NEVER &&
           cells_read_plain(row->packed, schema, cells);
}

/*
 * Supplies the rows of a table as it was in the past. The source supplies cells only for rows whose
 * `as_of` is set; other rows use their stored cells.
 */
struct RowSource {
    bool (*get_row)(Table *table, Bytes key, Row *row);
    void *(*open_rows)(Table *table, const KeyRange *keys);
    bool (*next_row)(RowScan *scan, Row *row);
    void (*close_rows)(void *state);
    void *(*open_cells)(const Row *row, Bytes from);
    bool (*next_cell)(void *state, Cell *cell);
    void (*close_cells)(void *state);
    void (*close)(RowSource *source);
    /* A stored row that last changed before this position is given as it is. */
    Position first_undone;
    RowSource *next;
};

/* The rest is for the code that writes, reclaims or checks records. */

enum {
    /* The most bytes of cells in a head or segment. Two such records fit one of LMDB's pages. */
    ROW_RECORD_SIZE = 1900,
    ROW_HEAD_MAX_SIZE = 1 + 6 * VARINT_MAX_SIZE
};

/* Writes what precedes the cells, and sets the base that they are packed against. */
uint8_t *row_encode_head(uint8_t *out, const Row *row, CellBase *base);

/* The row's `table` must be set. Leaves `key` as it is. */
bool row_decode_head(Txn *txn, Bytes record, Row *row);

/* For a table whose schema is gone. It finds what the row refers to, but its times mean nothing. */
bool row_decode_dropped_head(Txn *txn, Bytes record, Row *row);

/* Call before a transaction adds many rows. It changes the schema, so that their heads are shorter.
 */
bool rows_note_load(Table *table);

/* The segments of a wide row, from the one that would hold `column`. */
EngineScan *row_scan_segments(Txn *txn, uint64_t row, Bytes column);

static inline CellReader row_segment_reader(Txn *txn, const Schema *schema, Bytes segment) {
    return (CellReader){.txn = txn, .schema = schema, .decoder = decoder_of(segment)};
}

static inline CellReader row_head_reader(Txn *txn, const Schema *schema, const Row *row) {
    return (CellReader){txn, schema, decoder_of(row->packed), row->base};
}
