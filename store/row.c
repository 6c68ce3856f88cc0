/*
 * A head record:
 *
 *   flags (one byte), id, mtime, [expires], [deadline], [born], [changed], the packed cells of a
 *   narrow row
 *
 * `born` is its distance from the mtime in microseconds, and `changed` its distance from `born`.
 *
 * A row that a large load made has one byte in place of the mtime: twice the place of that time
 * among the schema's load times, plus 1 if `born` is that same time, and so left out.
 *
 * A segment is packed cells alone. Its key ends with a column that none of them comes after.
 */
#include "store/row.h"

#include "store/bloom.h"
#include "store/history.h"

enum {
    IS_WIDE = 1 << 0,
    IS_MORTAL = 1 << 1,
    HAS_BACKUPS = 1 << 2,
    HAS_EXPIRES = 1 << 3,
    HAS_DEADLINE = 1 << 4,
    HAS_BORN = 1 << 5,
    HAS_CHANGED = 1 << 6,
    HAS_LOAD_TIME = 1 << 7,
};

enum {
    MOST_LOAD_TIMES = 128
};

bool rows_note_load(Table *table) {
    if (table->schema->load_time_count >= MOST_LOAD_TIMES) {
        return true;
    }
    Schema *draft = table_draft_schema(table);
    draft->load_times[draft->load_time_count++] = table->txn->clock;
    return table_save_schema(table, draft);
}

/*
 * The base comes from the row's id and mtime, so a row that is written all at once spends no byte
 * on its cells' ids and timestamps. The fields are set one by one, since copying a whole struct
 * here stalls every scan.
 */
static void set_base(CellBase *base, const Row *row) {
    base->id = row->id;
    base->timestamp = MAX(row->mtime, 0) / NANOS_PER_MILLI;
    base->position = row->born;
    base->was_moved = false;
    base->born = row->born;
}

static uint64_t mtime_in_micros(const Row *row) {
    return (uint64_t)row->mtime / (NANOS_PER_MILLI / MICROS_PER_MILLI);
}

/* The place of the row's mtime among the load times, or MOST_LOAD_TIMES. */
static size_t find_load_time(const Row *row) {
    const Schema *schema = row->table->schema;
    for (size_t count = MIN(schema->load_time_count, MOST_LOAD_TIMES); count > 0; count--) {
        if (schema->load_times[count - 1] == row->mtime) {
            return count - 1;
        }
    }
    return MOST_LOAD_TIMES;
}

uint8_t *row_encode_head(uint8_t *out, const Row *row, CellBase *base) {
    uint8_t *flags = out++;
    *flags = (uint8_t)((row->wide ? IS_WIDE : 0) | (row->mortal ? IS_MORTAL : 0) |
                       (row->has_backups ? HAS_BACKUPS : 0));
    out = encode_varint(out, row->id);
    size_t load = find_load_time(row);
    bool is_born_at_load = load < MOST_LOAD_TIMES && row->born == mtime_in_micros(row);
    if (load < MOST_LOAD_TIMES) {
        *flags |= HAS_LOAD_TIME;
        *out++ = (uint8_t)(2 * load + is_born_at_load);
    } else {
        out = encode_signed(out, row->mtime);
    }
    if (row->expires != TIME_NEVER) {
        *flags |= HAS_EXPIRES;
        out = encode_varint(out, (uint64_t)row->expires);
    }
    if (row->deadline != TIME_NEVER) {
        *flags |= HAS_DEADLINE;
        out = encode_varint(out, (uint64_t)row->deadline);
    }
    if (row->born != 0 && !is_born_at_load) {
        *flags |= HAS_BORN;
        out = encode_signed(out, (int64_t)(row->born - mtime_in_micros(row)));
    }
    if (row->changed != row->born) {
        *flags |= HAS_CHANGED;
        out = encode_varint(out, row->changed - row->born);
    }
    set_base(base, row);
    return out;
}

/* Sets the mtime, and `born` as far as that tells. Without a schema, a load time is left at 0. */
static inline void decode_load_time(Decoder *decoder, const Schema *schema, Row *row) {
    uint8_t code = decode_byte(decoder);
    size_t load = code / 2;
    bool is_known = schema != NULL && load < schema->load_time_count;
    decoder->overrun |= schema != NULL && !is_known;
    row->mtime = is_known ? schema->load_times[load] : 0;
    row->born = code % 2 == 1 ? mtime_in_micros(row) : 0;
}

static inline __attribute__((always_inline)) bool decode_head(Txn *txn, const Schema *schema,
                                                              Bytes record, Row *row) {
    Decoder decoder = decoder_of(record);
    uint8_t flags = decode_byte(&decoder);
    row->wide = (flags & IS_WIDE) != 0;
    row->mortal = (flags & IS_MORTAL) != 0;
    row->has_backups = (flags & HAS_BACKUPS) != 0;
    row->id = decode_long_varint(&decoder);
    if ((flags & HAS_LOAD_TIME) != 0) {
        decode_load_time(&decoder, schema, row);
    } else {
        row->mtime = unfold_sign(decode_long_varint(&decoder));
        row->born = 0;
    }
    row->expires = (flags & HAS_EXPIRES) != 0 ? (Millis)decode_varint(&decoder) : TIME_NEVER;
    row->deadline = (flags & HAS_DEADLINE) != 0 ? (Millis)decode_varint(&decoder) : TIME_NEVER;
    if ((flags & HAS_BORN) != 0) {
        row->born = mtime_in_micros(row) + (uint64_t)unfold_sign(decode_long_varint(&decoder));
    }
    row->changed = row->born + ((flags & HAS_CHANGED) != 0 ? decode_varint(&decoder) : 0);
    decoder.overrun |= schema != NULL && (row->born | row->changed) >= POSITION_LIMIT;
    row->was_removed = false;
    row->as_of = TIME_NEVER;
    row->packed = decode_rest(&decoder);
    set_base(&row->base, row);
    return !decoder.overrun || txn_damaged(txn, "a row");
}

__attribute__((flatten)) bool row_decode_head(Txn *txn, Bytes record, Row *row) {
    return decode_head(txn, row->table->schema, record, row);
}

bool row_decode_dropped_head(Txn *txn, Bytes record, Row *row) {
    bool is_sound = decode_head(txn, NULL, record, row);
    /* The true base may be unknown. From this one, no cell's timestamp can fall out of range. */
    row->base.timestamp = TIMESTAMP_LIMIT;
    return is_sound;
}

bool row_get_stored(Table *table, Bytes key, Row *row) {
    row->table = table;
    row->key = key;
    if (key.size > NAME_MAX_SIZE) {
        return false;
    }
    /* On a cluster the filter would cost a request, and leave an absent row unlocked. */
    if (!txn_capabilities(table->txn)->reads_are_remote && !bloom_may_have(table, key)) {
        return false;
    }
    Key head;
    Bytes record;
    return engine_get(table->txn->engine, key_under_id(&head, SPACE_ROWS, table->id, key),
                      &record) &&
           row_decode_head(table->txn, record, row);
}

void row_expect(Txn *txn, uint64_t table, Bytes key) {
    Key head;
    if (txn_capabilities(txn)->reads_are_remote && key.size <= NAME_MAX_SIZE) {
        engine_expect(txn->engine, key_under_id(&head, SPACE_ROWS, table, key));
    }
}

bool row_expect_recent(Txn *txn, uint64_t table, Bytes key) {
    Key head;
    bool lags = txn_capabilities(txn)->reads_are_remote && key.size <= NAME_MAX_SIZE &&
                engine_reuse(txn->engine, key_under_id(&head, SPACE_ROWS, table, key));
    row_expect(txn, table, key);
    return lags;
}

/* A row with no live cell is gone if its last cell expired, and stays if that was dropped. */
Millis row_lasts_until(const Row *row) {
    Millis now = row->table->txn->now;
    if (!row_may_hold_expired(row) || row->expires <= now) {
        return row->expires;
    }
    g_auto(CellScan) scan = cell_scan_open(row, BYTES_EMPTY);
    Millis until = row->expires;
    Death last = {.time = -1};
    Cell cell;
    while (cell_scan_next_stored(&scan, &cell)) {
        Fate fate = cell_fate(&cell, now);
        if (fate == FATE_LIVE) {
            return MIN(row->expires, cell_expiry(&cell));
        }
        Death death = cell_death(&cell);
        if (death_is_later(death, last)) {
            last = death;
            until = fate == FATE_DROPPED ? row->expires : 0;
        }
    }
    return until;
}

static inline bool is_sure_to_last(const Row *row) {
    return row->expires == TIME_NEVER && row_is_all_live(row);
}

static inline bool is_live(const Row *row) {
    if (is_sure_to_last(row)) {
        return true;
    }
    return row_lasts_until(row) > row->table->txn->now && txn_ok(row->table->txn);
}

bool row_is_live(const Row *row) {
    return is_live(row);
}

bool row_get(Table *table, Bytes key, Row *row) {
    if (table->source != NULL) {
        return table->source->get_row(table, key, row);
    }
    return row_get_stored(table, key, row) && is_live(row);
}

RowScan row_scan_open(Table *table, const KeyRange *keys) {
    Key prefix;
    return (RowScan){
        .table = table,
        .heads = engine_scan_reuse_key(
            txn_scan_under(table->txn, key_of_id(&prefix, SPACE_ROWS, table->id), keys)),
        .source_state = table->source != NULL ? table->source->open_rows(table, keys) : NULL};
}

static inline __attribute__((always_inline)) bool next_stored(RowScan *scan, Row *row) {
    Txn *txn = scan->table->txn;
    Bytes key;
    Bytes record;
    if (!cancellation_step(txn->cancellation, txn->error) ||
        !engine_next(scan->heads, &key, &record)) {
        return false;
    }
    row->table = scan->table;
    row->key = bytes_skip(key, ID_KEY_SIZE);
    if (row->key.size > NAME_MAX_SIZE) {
        txn_damaged(txn, "a row");
        return false;
    }
    return decode_head(txn, scan->table->schema, record, row);
}

bool row_scan_next_stored(RowScan *scan, Row *row) {
    return next_stored(scan, row);
}

bool row_scan_next(RowScan *scan, Row *row) {
    if (scan->source_state != NULL) {
        return scan->table->source->next_row(scan, row);
    }
    while (next_stored(scan, row)) {
        if (is_live(row)) {
            return true;
        }
    }
    return false;
}

typedef struct {
    Table *table;
    Position first_undone;
    SkipTest *skips;
    void *context;
} Skipping;

/* The row does not leave this function, so the compiler decodes only what is checked or used. */
__attribute__((flatten)) static bool skips_head(void *context, Bytes record) {
    const Skipping *skipping = context;
    Table *table = skipping->table;
    Row row;
    row.table = table;
    if (!decode_head(table->txn, table->schema, record, &row) || row.wide ||
        !is_sure_to_last(&row)) {
        return false;
    }
    if (row.changed >= skipping->first_undone) {
        return false;
    }
    return skipping->skips(skipping->context, row.packed);
}

size_t row_scan_skip(RowScan *scan, SkipTest *skips, void *context) {
    Table *table = scan->table;
    Position first_undone = table->source != NULL ? table->source->first_undone : POSITION_LIMIT;
    return engine_skip(scan->heads, skips_head, &(Skipping){table, first_undone, skips, context});
}

void row_scan_close(RowScan *scan) {
    engine_scan_close(scan->heads);
    scan->heads = NULL;
    if (scan->source_state != NULL) {
        scan->table->source->close_rows(g_steal_pointer(&scan->source_state));
    }
}

static bool yields_row(Table *table, bool (*next)(RowScan *, Row *)) {
    g_auto(RowScan) scan = row_scan_open(table, NULL);
    Row row;
    return next(&scan, &row);
}

bool table_has_rows(Table *table) {
    return yields_row(table, row_scan_next);
}

bool table_stores_rows(Table *table) {
    return yields_row(table, row_scan_next_stored);
}

EngineScan *row_scan_segments(Txn *txn, uint64_t row, Bytes column) {
    KeyRange range;
    /* Skip the key that is the id alone: that record locates the head and is not a segment. */
    key_under_id(&range.low, SPACE_SIDE, row, column.size > 0 ? column : bytes_of("\0", 1));
    key_of_id(&range.high, SPACE_SIDE, row + 1);
    range.reverse = false;
    return engine_scan_reuse_key(engine_scan(txn->engine, &range));
}

static bool has_cells_from_source(const Row *row) {
    return row->as_of != TIME_NEVER && row->table->source != NULL;
}

CellScan cell_scan_open(const Row *row, Bytes from) {
    if (has_cells_from_source(row)) {
        return (CellScan){.row = row, .source_state = row->table->source->open_cells(row, from)};
    }
    Txn *txn = row->table->txn;
    return (CellScan){.row = row,
                      .from = from,
                      .reader = row_head_reader(txn, row->table->schema, row),
                      .segments = row->wide ? row_scan_segments(txn, row->id, from) : NULL};
}

static bool next_segment(CellScan *scan) {
    Bytes key;
    Bytes segment;
    if (scan->segments == NULL || !engine_next(scan->segments, &key, &segment)) {
        return false;
    }
    Txn *txn = scan->reader.txn;
    scan->reader = row_segment_reader(txn, scan->reader.schema, segment);
    return cancellation_step(txn->cancellation, txn->error);
}

bool cell_scan_next_stored(CellScan *scan, Cell *cell) {
    if (scan->source_state != NULL) {
        return scan->row->table->source->next_cell(scan->source_state, cell);
    }
    do {
        if (scan->from.size > 0) {
            cell_skip_to(&scan->reader, scan->from);
        }
        if (cell_read(&scan->reader, cell)) {
            scan->from = BYTES_EMPTY;
            return true;
        }
    } while (next_segment(scan));
    return false;
}

/* Turns a stored cell into what the row's reader sees of it, if anything. */
static bool as_reader_sees(const Row *row, Cell *cell) {
    Txn *txn = row->table->txn;
    if (has_cells_from_source(row)) {
        return true;
    }
    if (cell_fate(cell, txn->now) != FATE_LIVE) {
        return false;
    }
    if (row->table->source != NULL) {
        cell->history = (History){0};
        return !cell_is_loose(cell);
    }
    if (row->as_of == TIME_NEVER) {
        return true;
    }
    Version version;
    if (cell_is_loose(cell) || !version_as_of(txn, cell, row->as_of, &version)) {
        return false;
    }
    cell->timestamp = version.timestamp;
    cell->value = version.value;
    cell->mtime = MTIME_UNSET;
    cell->history = (History){0};
    return true;
}

bool cell_scan_next(CellScan *scan, Cell *cell) {
    while (cell_scan_next_stored(scan, cell)) {
        if (as_reader_sees(scan->row, cell)) {
            return true;
        }
    }
    return false;
}

void cell_scan_close(CellScan *scan) {
    engine_scan_close(scan->segments);
    scan->segments = NULL;
    if (scan->source_state != NULL) {
        scan->row->table->source->close_cells(g_steal_pointer(&scan->source_state));
    }
}

bool row_get_stored_cell(const Row *row, Bytes column, Cell *cell) {
    g_auto(CellScan) scan = cell_scan_open(row, column);
    return cell_scan_next_stored(&scan, cell) && bytes_equal(cell->column.key, column);
}

bool row_get_cell(const Row *row, Bytes column, Cell *cell) {
    return row_get_stored_cell(row, column, cell) && as_reader_sees(row, cell);
}

bool row_has_cells(const Row *row) {
    g_auto(CellScan) scan = cell_scan_open(row, BYTES_EMPTY);
    Cell cell;
    return cell_scan_next(&scan, &cell);
}
