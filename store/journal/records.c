#include "store/journal/records.h"

enum {
    PREFIX_SIZE = ID_KEY_SIZE + 1,
    /* A row's key ends with two zeros, and each zero in it is followed by this. That keeps order.
     */
    AFTER_ZERO = 0xff,
    /* The two zeros, the position and the part. */
    ITEMS_SUFFIX_SIZE = 2 + 2 * ID_SIZE,
    /* A zero takes three bytes of a name, so the key of a real row never grows to this. */
    LONGEST_ESCAPED_ROW = 400,
};

Bytes key_of_journal(Key *key, uint64_t journal, JournalRecord kind) {
    key_of_id(key, SPACE_SIDE, journal);
    key_add_byte(key, (uint8_t)kind);
    return key_bytes(key);
}

Bytes key_of_entry(Key *key, uint64_t journal, Position position) {
    key_of_journal(key, journal, RECORD_ENTRY);
    key_add_number(key, position);
    return key_bytes(key);
}

Bytes key_of_chunk(Key *key, uint64_t journal, Position position, uint32_t number) {
    key_of_journal(key, journal, RECORD_CHUNK);
    key_add_number(key, position);
    key_add_number(key, number);
    return key_bytes(key);
}

Bytes key_of_mark(Key *key, uint64_t journal, Bytes row) {
    key_of_journal(key, journal, RECORD_MARK);
    key_add(key, row);
    return key_bytes(key);
}

/* Returns false if the row had to be cut short. */
static bool add_escaped_row(Key *key, Bytes row) {
    bool fits = row.size > 0 && key->size + row.size <= LONGEST_ESCAPED_ROW;
    if (fits && memchr(row.data, 0, row.size) == NULL) {
        key_add(key, row);
        return true;
    }
    for (size_t i = 0; i < row.size; i++) {
        if (key->size >= LONGEST_ESCAPED_ROW) {
            return false;
        }
        key->data[key->size++] = row.data[i];
        if (row.data[i] == 0) {
            key->data[key->size++] = AFTER_ZERO;
        }
    }
    return true;
}

Bytes key_of_items(Key *key, uint64_t journal, JournalRecord kind, Bytes row, Position position,
                   uint64_t part) {
    key_of_journal(key, journal, kind);
    add_escaped_row(key, row);
    key_add(key, bytes_of("\0\0", 2));
    key_add_number(key, position);
    key_add_number(key, part);
    return key_bytes(key);
}

bool key_holds_items(Bytes key) {
    return key.size > PREFIX_SIZE + ITEMS_SUFFIX_SIZE &&
           (key.data[ID_KEY_SIZE] == RECORD_EDIT || key.data[ID_KEY_SIZE] == RECORD_REMOVAL);
}

bool key_row_of_items(Txn *txn, Bytes key, Key *row) {
    row->size = 0;
    if (!key_holds_items(key)) {
        return txn_damaged(txn, "the journal");
    }
    for (size_t i = PREFIX_SIZE; i < key.size - ITEMS_SUFFIX_SIZE; i++) {
        row->data[row->size++] = key.data[i];
        if (key.data[i] == 0) {
            i++;
        }
    }
    return row->size <= NAME_MAX_SIZE || txn_damaged(txn, "the journal");
}

Position key_position_of_items(Bytes key) {
    return key_number_at(key, key.size - 2 * (size_t)ID_SIZE);
}

EngineScan *items_scan(Table *table, JournalRecord kind, Bytes row, Position after,
                       Position through) {
    KeyRange range;
    key_of_items(&range.low, journal_id(table), kind, row, after + 1, 0);
    key_of_items(&range.high, journal_id(table), kind, row, through + 1, 0);
    range.reverse = false;
    return engine_scan_reuse_key(engine_scan(table->txn->engine, &range));
}

EngineScan *removals_scan(Table *table, const KeyRange *rows) {
    KeyRange escaped;
    range_set_all(&escaped);
    escaped.reverse = rows->reverse;
    add_escaped_row(&escaped.low, key_bytes(&rows->low));
    if (!add_escaped_row(&escaped.high, key_bytes(&rows->high))) {
        escaped.high.size = 0;
    }
    Key prefix;
    key_of_journal(&prefix, journal_id(table), RECORD_REMOVAL);
    return engine_scan_reuse_key(txn_scan_under(table->txn, key_bytes(&prefix), &escaped));
}

/* TIME_NEVER is 0, and any other time is one more than it is. */
static uint8_t *encode_deadline(uint8_t *out, Millis time) {
    return encode_varint(out, time == TIME_NEVER ? 0 : (uint64_t)time + 1);
}

static Millis decode_time(Decoder *decoder) {
    uint64_t time = decode_varint(decoder);
    decoder->overrun |= time > 2 * (uint64_t)TIMESTAMP_LIMIT;
    return decoder->overrun ? 0 : (Millis)time;
}

static Millis decode_deadline(Decoder *decoder) {
    Millis stored = decode_time(decoder);
    return stored == 0 ? TIME_NEVER : stored - 1;
}

/* Most times lie just before the position that they are stored with. */
static uint8_t *encode_time_near(uint8_t *out, Millis time, Position position) {
    return encode_signed(out, (Millis)(position / MICROS_PER_MILLI) - time);
}

static Millis decode_time_near(Decoder *decoder, Position position) {
    uint64_t time = position / MICROS_PER_MILLI - (uint64_t)decode_signed(decoder);
    decoder->overrun |= time >= (uint64_t)TIMESTAMP_LIMIT;
    return decoder->overrun ? 0 : (Millis)time;
}

/* The state: its fields as varints in the order of the struct, with the key of the scrub last. */
void journal_state_put(Table *table, const JournalState *state) {
    uint8_t record[9 * VARINT_MAX_SIZE + KEY_MAX_SIZE];
    uint8_t *end = encode_varint(record, state->floor);
    end = encode_varint(end, state->reaped);
    end = encode_varint(end, state->reaped_chunks);
    end = encode_varint(end, state->bytes);
    end = encode_varint(end, state->measured);
    end = encode_varint(end, (uint64_t)state->exact_from);
    end = encode_deadline(end, state->scrub_due);
    end = encode_varint(end, (uint64_t)state->rests_until);
    end = encode_varint(end, state->scrubbed_records);
    end = bytes_copy(end, key_bytes(&state->scrub_key));
    Key key;
    txn_put(table->txn, key_of_queue(&key, QUEUE_JOURNAL, table->id),
            bytes_of(record, (size_t)(end - record)));
}

bool journal_state_decode(Txn *txn, Bytes record, JournalState *state) {
    Decoder decoder = decoder_of(record);
    state->floor = decode_varint(&decoder);
    state->reaped = decode_varint(&decoder);
    state->reaped_chunks = (uint32_t)decode_varint(&decoder);
    state->bytes = decode_varint(&decoder);
    state->measured = decode_varint(&decoder);
    state->exact_from = decode_time(&decoder);
    state->scrub_due = decode_deadline(&decoder);
    state->rests_until = decode_time(&decoder);
    state->scrubbed_records = decode_varint(&decoder);
    bool is_sound = !decoder.overrun && decoder.left <= KEY_MAX_SIZE &&
                    state->reaped <= state->floor && state->floor <= state->measured &&
                    state->measured < POSITION_LIMIT;
    if (!is_sound) {
        *state = (JournalState){.scrub_due = TIME_NEVER};
        return txn_damaged(txn, "the journal");
    }
    key_set(&state->scrub_key, decode_rest(&decoder));
    return true;
}

bool journal_state_get(Table *table, JournalState *state) {
    Key key;
    Bytes record;
    if (!engine_get(table->txn->engine, key_of_queue(&key, QUEUE_JOURNAL, table->id), &record)) {
        record = BYTES_EMPTY;
    }
    return journal_state_decode(table->txn, record, state);
}

/*
 * An entry, in varints after its flags:
 *
 *   flags, time, [user], inserted, updated, deleted, expired, bytes, [needed before], [deadline],
 *   [alterations, counted], [source table], count of chunks, the first chunk
 */
enum {
    ENTRY_HAS_USER = 1 << 0,
    ENTRY_IS_NEEDED = 1 << 1,
    ENTRY_HAS_DEADLINE = 1 << 2,
    ENTRY_ALTERS = 1 << 3,
    ENTRY_DROPS = 1 << 4,
    ENTRY_HAS_EDITS = 1 << 5,
    ENTRY_HAS_REMOVALS = 1 << 6,
    ENTRY_HAS_SOURCE = 1 << 7,
};

uint8_t *entry_record_encode(uint8_t *out, const StoredEntry *entry) {
    const JournalEntry *shown = &entry->shown;
    uint8_t *flags = out++;
    *flags = (uint8_t)((shown->drops ? ENTRY_DROPS : 0) | (entry->has_edits ? ENTRY_HAS_EDITS : 0) |
                       (entry->has_removals ? ENTRY_HAS_REMOVALS : 0));
    out = encode_time_near(out, shown->time, shown->position);
    if (shown->has_user) {
        *flags |= ENTRY_HAS_USER;
        out = encode_varint(out, shown->user);
    }
    out = encode_varint(encode_varint(out, shown->inserted), shown->updated);
    out = encode_varint(encode_varint(out, shown->deleted), shown->expired);
    out = encode_varint(out, entry->bytes);
    if (entry->needed_before != 0) {
        *flags |= ENTRY_IS_NEEDED;
        out = encode_time_near(out, entry->needed_before, shown->position);
    }
    if (entry->deadline != TIME_NEVER) {
        *flags |= ENTRY_HAS_DEADLINE;
        out = encode_varint(out, (uint64_t)entry->deadline);
    }
    if (shown->alterations.size > 0) {
        *flags |= ENTRY_ALTERS;
        out = encode_string(out, shown->alterations);
    }
    if (entry->source_table != 0) {
        *flags |= ENTRY_HAS_SOURCE;
        out = encode_varint(out, entry->source_table);
    }
    return bytes_copy(encode_varint(out, entry->chunk_count), entry->first_chunk);
}

static bool entry_record_decode(Txn *txn, Bytes key, Bytes record, StoredEntry *entry) {
    Decoder decoder = decoder_of(record);
    uint8_t flags = decode_byte(&decoder);
    JournalEntry *shown = &entry->shown;
    shown->position = key_number_at(key, PREFIX_SIZE);
    shown->time = decode_time_near(&decoder, shown->position);
    shown->has_user = (flags & ENTRY_HAS_USER) != 0;
    shown->user = shown->has_user ? (uint32_t)decode_varint(&decoder) : 0;
    shown->inserted = decode_varint(&decoder);
    shown->updated = decode_varint(&decoder);
    shown->deleted = decode_varint(&decoder);
    shown->expired = decode_varint(&decoder);
    shown->drops = (flags & ENTRY_DROPS) != 0;
    entry->bytes = decode_varint(&decoder);
    entry->needed_before =
        (flags & ENTRY_IS_NEEDED) != 0 ? decode_time_near(&decoder, shown->position) : 0;
    entry->deadline = (flags & ENTRY_HAS_DEADLINE) != 0 ? decode_time(&decoder) : TIME_NEVER;
    shown->alterations = (flags & ENTRY_ALTERS) != 0 ? decode_string(&decoder) : BYTES_EMPTY;
    entry->source_table = (flags & ENTRY_HAS_SOURCE) != 0 ? decode_varint(&decoder) : 0;
    entry->has_edits = (flags & ENTRY_HAS_EDITS) != 0;
    entry->has_removals = (flags & ENTRY_HAS_REMOVALS) != 0;
    entry->chunk_count = (uint32_t)decode_varint(&decoder);
    entry->first_chunk = decode_rest(&decoder);
    bool is_sound = !decoder.overrun && shown->position > 0 && shown->position < POSITION_LIMIT;
    return is_sound || txn_damaged(txn, "the journal");
}

bool entry_record_get(Table *table, Position position, StoredEntry *entry) {
    Key key;
    Bytes record;
    if (!engine_get(table->txn->engine, key_of_entry(&key, journal_id(table), position), &record)) {
        return false;
    }
    return entry_record_decode(table->txn, key_bytes(&key), record, entry);
}

EngineScan *entry_records_scan(Table *table, Position after, Position through, bool reverse) {
    KeyRange range;
    key_of_entry(&range.low, journal_id(table), after + 1);
    key_of_entry(&range.high, journal_id(table), MAX(after, through) + 1);
    range.reverse = reverse;
    return engine_scan_reuse_key(engine_scan(table->txn->engine, &range));
}

bool entry_records_next(Txn *txn, EngineScan *scan, StoredEntry *entry) {
    Bytes key;
    Bytes record;
    if (!cancellation_step(txn->cancellation, txn->error) || !engine_next(scan, &key, &record)) {
        return false;
    }
    return entry_record_decode(txn, key, record, entry);
}

bool entry_record_last(Table *table, Position through, StoredEntry *entry) {
    g_autoptr(EngineScan) scan = entry_records_scan(table, 0, through, true);
    return entry_records_next(table->txn, scan, entry);
}

/*
 * An item is a byte with its kind and flags, and then the parts that those call for:
 *
 *   column     of a cell: its code, or 0 and then its key, counted. With a lineage, the code is
 *              raised by COLUMN_CODE_LIMIT
 *   span       of a value, a row, a touch, or an expiry with HAS_SPAN: until minus since
 *   timestamp, value and lineage
 *   id         of a row
 *   EXPIRES, DEADLINE (unless that is the same), MTIME
 *   CELLS      of a row: the timestamp that they are packed against, and the cells
 */
enum {
    ITEM_KIND_MASK = 7,
    ITEM_WAS_REMOVED = 1 << 3,
    ITEM_WAS_MOVED = 1 << 4,
    /* The same bit, in an item that marks an expiry. */
    ITEM_HAS_SPAN = 1 << 4,
    /* The same bit, in the item of a row. */
    ITEM_HAS_CELLS = 1 << 4,
    ITEM_HAS_EXPIRES = 1 << 5,
    ITEM_HAS_DEADLINE = 1 << 6,
    ITEM_HAS_MTIME = 1 << 7,
};

static bool is_of_cell(ItemKind kind) {
    return kind != ITEM_ROW && kind != ITEM_ROW_TOUCHED;
}

OldItem item_of_cell(const Cell *cell, Position born, Millis row_expires) {
    return (OldItem){.kind = ITEM_CURRENT,
                     .column = cell->column,
                     .since = MAX(cell->position, born),
                     .was_moved = cell->was_moved || cell->position < born,
                     .timestamp = cell->timestamp,
                     .value = cell->value,
                     .lineage = cell->lineage,
                     .expires = cell->expires,
                     .deadline = MIN(cell->expires, row_expires),
                     .mtime = cell->mtime};
}

/* With `restrict`, the item's fields are not loaded again after each byte that is written. */
uint8_t *item_encode(uint8_t *restrict out, const OldItem *item) {
    bool has_lineage = lineage_is_stored(item->lineage);
    uint8_t *flags = out++;
    *flags = (uint8_t)(item->kind | (item->was_removed ? ITEM_WAS_REMOVED : 0) |
                       (item->was_moved ? ITEM_WAS_MOVED : 0));
    if (is_of_cell(item->kind)) {
        out = encode_varint(out, item->column.code + (has_lineage ? COLUMN_CODE_LIMIT : 0));
        if (item->column.code == 0) {
            out = encode_string(out, item->column.key);
        }
    }
    if (item_has_value(item)) {
        out = encode_varint(out, item->until - item->since);
        out = encode_value(encode_time_near(out, item->timestamp, item->until), &item->value);
        out = has_lineage ? encode_lineage(out, item->lineage, item->timestamp) : out;
    } else if (item->kind == ITEM_ROW) {
        out = encode_varint(encode_varint(out, item->until - item->since), item->row_id);
    } else if (item_is_touch(item)) {
        out = encode_varint(out, item->until - item->since);
    } else if (item_marks_expiry(item) && item->since < item->until) {
        *flags |= ITEM_HAS_SPAN;
        out = encode_varint(out, item->until - item->since);
    }
    if (item->expires != TIME_NEVER) {
        *flags |= ITEM_HAS_EXPIRES;
        out = encode_varint(out, (uint64_t)item->expires);
    }
    if (item->deadline < item->expires) {
        *flags |= ITEM_HAS_DEADLINE;
        out = encode_varint(out, (uint64_t)item->deadline);
    }
    if (item->mtime != MTIME_UNSET) {
        *flags |= ITEM_HAS_MTIME;
        out = encode_signed(out, item->mtime);
    }
    return out;
}

uint8_t *item_encode_with_cells(uint8_t *out, const OldItem *item, const Row *row) {
    assert(row->base.id == item->row_id && row->base.born == item->since);
    uint8_t *end = item_encode(out, item);
    *out |= ITEM_HAS_CELLS;
    return bytes_copy(encode_time_near(end, row->base.timestamp, item->until), row->packed);
}

ItemReader item_reader_of(Txn *txn, const Schema *schema, Bytes key, Bytes record) {
    return (ItemReader){txn, schema, key_position_of_items(key), .decoder = decoder_of(record)};
}

static KnownColumn decode_column(Decoder *decoder, const Schema *schema, uint64_t code) {
    if (code == 0) {
        Bytes key = decode_string(decoder);
        decoder->overrun |= key.size == 0 || key.size > COLUMN_MAX_SIZE;
        bool is_known = schema != NULL && !decoder->overrun;
        return (KnownColumn){.key = key,
                             .family = is_known ? schema_stored_family(schema, column_family(key))
                                                : NULL};
    }
    if (schema == NULL) {
        return (KnownColumn){.code = (uint32_t)code};
    }
    decoder->overrun |= code > schema->column_count;
    return decoder->overrun ? (KnownColumn){0} : schema->columns[code - 1];
}

/* The cell's family may have been dropped since, so it is read without the schema. */
static void decode_packed_cell(ItemReader *reader, OldItem *item) {
    CellReader cells = {reader->txn, NULL, reader->decoder, reader->base};
    Cell cell;
    if (!cell_read(&cells, &cell) || cell.column.code == 0) {
        reader->decoder.overrun = true;
        return;
    }
    reader->decoder = cells.decoder;
    reader->base = cells.base;
    cell.column = decode_column(&reader->decoder, reader->schema, cell.column.code);
    *item = item_of_cell(&cell, cells.base.born, TIME_NEVER);
    item->until = reader->until;
    item->was_removed = true;
}

static void start_packed_cells(ItemReader *reader, const OldItem *row) {
    reader->has_cells = true;
    reader->base = (CellBase){.id = row->row_id,
                              .timestamp = decode_time_near(&reader->decoder, row->until),
                              .position = row->since,
                              .born = row->since};
}

static void decode_item(ItemReader *reader, OldItem *item) {
    Decoder *decoder = &reader->decoder;
    uint8_t flags = decode_byte(decoder);
    *item = OLD_ITEM((ItemKind)(flags & ITEM_KIND_MASK));
    item->until = item->since = reader->until;
    item->was_removed = (flags & ITEM_WAS_REMOVED) != 0;
    item->was_moved = item_has_value(item) && (flags & ITEM_WAS_MOVED) != 0;
    bool has_lineage = false;
    if (is_of_cell(item->kind)) {
        uint64_t code = decode_varint(decoder);
        has_lineage = code >= COLUMN_CODE_LIMIT;
        code -= has_lineage ? COLUMN_CODE_LIMIT : 0;
        item->column = decode_column(decoder, reader->schema, code);
    }
    if (item_has_value(item)) {
        item->since -= decode_varint(decoder);
        item->timestamp = decode_time_near(decoder, item->until);
        item->value = decode_value(decoder);
        item->lineage = has_lineage ? decode_lineage(decoder, item->timestamp) : (Lineage){0};
    } else if (item->kind == ITEM_ROW) {
        item->since -= decode_varint(decoder);
        item->row_id = decode_varint(decoder);
    } else if (item_is_touch(item) || (item_marks_expiry(item) && (flags & ITEM_HAS_SPAN) != 0)) {
        item->since -= decode_varint(decoder);
    }
    if ((flags & ITEM_HAS_EXPIRES) != 0) {
        item->expires = decode_time(decoder);
    }
    item->deadline = (flags & ITEM_HAS_DEADLINE) != 0 ? decode_time(decoder) : item->expires;
    if ((flags & ITEM_HAS_MTIME) != 0) {
        item->mtime = decode_signed(decoder);
    }
    if (item->kind == ITEM_ROW && (flags & ITEM_HAS_CELLS) != 0) {
        start_packed_cells(reader, item);
    }
}

bool item_read(ItemReader *reader, OldItem *item) {
    Decoder *decoder = &reader->decoder;
    if (decoder->left == 0) {
        return false;
    }
    if (reader->has_cells) {
        decode_packed_cell(reader, item);
    } else {
        decode_item(reader, item);
    }
    if (decoder->overrun || item->since > item->until) {
        decoder->left = 0;
        return txn_damaged(reader->txn, "the journal");
    }
    return true;
}

void journal_record_release(Txn *txn, Bytes key, Bytes record) {
    if (!key_holds_items(key)) {
        return;
    }
    ItemReader reader = item_reader_of(txn, NULL, key, arena_copy(&txn->arena, record));
    OldItem item;
    while (item_read(&reader, &item)) {
        value_release(txn, &item.value);
    }
}
