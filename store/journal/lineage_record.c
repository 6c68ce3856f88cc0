/*
 * The key is the lineage's birth and tag. The record, in varints and counted strings:
 *
 *   last       its distance from the birth
 *   tables     count, then each id
 *   holders    count, then each: table, row, column, last minus arrived, timestamp minus birth
 *   bequests   count, then each: last minus through, deadline
 *   filed      1 if more bequests have keys of their own, and otherwise left out
 */
#include "store/journal/lineage_record.h"

#include "store/journal/bequests.h"
#include "store/journal/family_ttl.h"
#include "store/journal/prune.h"
#include "store/journal/setup.h"
#include "store/store_private.h"

enum {
    /* Looking at a record takes a few microseconds, so passes take a small share of the time. */
    RECORDS_PER_MILLI_OF_REST = 10,
    LEAST_REST_MS = 1000,
};

Bytes key_of_lineage(Key *key, Lineage lineage) {
    key_of_queue(key, QUEUE_LINEAGE, (uint64_t)lineage.born);
    key_add_number(key, lineage.tag);
    return key_bytes(key);
}

static Lineage lineage_of_key(Bytes key) {
    return (Lineage){(Millis)key_number_at(key, QUEUE_PREFIX_SIZE),
                     key_number_at(key, QUEUE_PREFIX_SIZE + ID_SIZE)};
}

static void record_start(LineageRecord *record, Lineage lineage) {
    *record = (LineageRecord){.lineage = lineage,
                              .tables = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
                              .holders = g_array_new(FALSE, FALSE, sizeof(Holder)),
                              .bequests = g_array_new(FALSE, FALSE, sizeof(Bequest))};
}

void lineage_record_clear(LineageRecord *record) {
    g_clear_pointer(&record->tables, g_array_unref);
    g_clear_pointer(&record->holders, g_array_unref);
    g_clear_pointer(&record->bequests, g_array_unref);
    arena_free(&record->memory);
}

static Holder decode_holder(Decoder *decoder, const LineageRecord *record) {
    Holder holder;
    holder.place.table = decode_varint(decoder);
    holder.place.row = decode_string(decoder);
    holder.place.column = decode_string(decoder);
    holder.arrived = record->last - decode_varint(decoder);
    holder.timestamp = (Millis)((uint64_t)record->lineage.born + (uint64_t)decode_signed(decoder));
    decoder->overrun |= holder.place.column.size == 0 ||
                        holder.place.column.size > COLUMN_MAX_SIZE ||
                        (uint64_t)holder.timestamp >= (uint64_t)TIMESTAMP_LIMIT;
    return holder;
}

bool lineage_record_decode(Txn *txn, Bytes key, Bytes stored, LineageRecord *record) {
    record_start(record, lineage_of_key(key));
    Decoder decoder = decoder_of(arena_copy(&record->memory, stored));
    record->last = position_at_distance(decode_varint(&decoder), record->lineage.born);
    for (uint64_t left = decode_varint(&decoder); left > 0 && !decoder.overrun; left--) {
        record_add_table(record, decode_varint(&decoder));
    }
    for (uint64_t left = decode_varint(&decoder); left > 0 && !decoder.overrun; left--) {
        Holder holder = decode_holder(&decoder, record);
        if (!decoder.overrun) {
            g_array_append_val(record->holders, holder);
        }
    }
    for (uint64_t left = decode_varint(&decoder); left > 0 && !decoder.overrun; left--) {
        Bequest bequest = {.through = record->last - decode_varint(&decoder)};
        bequest.deadline = (Millis)decode_varint(&decoder);
        g_array_append_val(record->bequests, bequest);
    }
    record->has_filed_bequests = decoder.left > 0;
    return !decoder.overrun || txn_damaged(txn, "a renamed or expiring value");
}

bool lineage_record_get(Txn *txn, Lineage lineage, LineageRecord *record) {
    Key key;
    Bytes stored;
    if (!engine_get(txn->engine, key_of_lineage(&key, lineage), &stored)) {
        record_start(record, lineage);
        return false;
    }
    return lineage_record_decode(txn, key_bytes(&key), stored, record);
}

void lineage_record_put(Txn *txn, const LineageRecord *record) {
    g_autoptr(GString) stored = g_string_sized_new(128);
    buffer_add_varint(stored, position_distance(record->last, record->lineage.born));
    buffer_add_varint(stored, record->tables->len);
    for (guint i = 0; i < record->tables->len; i++) {
        buffer_add_varint(stored, g_array_index(record->tables, uint64_t, i));
    }
    buffer_add_varint(stored, record->holders->len);
    for (guint i = 0; i < record->holders->len; i++) {
        const Holder *holder = record_holder(record, i);
        buffer_add_varint(stored, holder->place.table);
        buffer_add_string(stored, holder->place.row);
        buffer_add_string(stored, holder->place.column);
        buffer_add_varint(stored, record->last - holder->arrived);
        uint8_t delay[VARINT_MAX_SIZE];
        uint8_t *end = encode_signed(delay, holder->timestamp - record->lineage.born);
        buffer_add(stored, bytes_of(delay, (size_t)(end - delay)));
    }
    buffer_add_varint(stored, record->bequests->len);
    for (guint i = 0; i < record->bequests->len; i++) {
        const Bequest *bequest = &g_array_index(record->bequests, Bequest, i);
        buffer_add_varint(stored, record->last - bequest->through);
        buffer_add_varint(stored, (uint64_t)bequest->deadline);
    }
    if (record->has_filed_bequests) {
        buffer_add_varint(stored, 1);
    }
    Key key;
    txn_put(txn, key_of_lineage(&key, record->lineage), bytes_of_buffer(stored));
    for (Table *table = txn->tables; table != NULL; table = table->next) {
        table->has_lineage_records = ANSWER_YES;
    }
}

static Bytes prefix_of_records(Key *key) {
    return bytes_first(key_of_queue(key, QUEUE_LINEAGE, 0), QUEUE_PREFIX_SIZE);
}

EngineScan *lineage_records_scan(Txn *txn) {
    Key prefix;
    return engine_scan_reuse_key(txn_scan_under(txn, prefix_of_records(&prefix), NULL));
}

bool lineage_records_exist(Table *table) {
    if (table->has_lineage_records == ANSWER_UNKNOWN) {
        g_autoptr(EngineScan) scan = lineage_records_scan(table->txn);
        Bytes key;
        Bytes stored;
        table->has_lineage_records = engine_next(scan, &key, &stored) ? ANSWER_YES : ANSWER_NO;
    }
    return table->has_lineage_records == ANSWER_YES;
}

void record_add_table(LineageRecord *record, uint64_t table) {
    for (guint i = 0; i < record->tables->len; i++) {
        if (g_array_index(record->tables, uint64_t, i) == table) {
            return;
        }
    }
    g_array_append_val(record->tables, table);
}

/* NULL if the table or its journal has gone. */
static Table *table_with_items(Txn *txn, const LineageRecord *record, guint index) {
    Table *table = table_get_even_dropped(txn, g_array_index(record->tables, uint64_t, index));
    return table != NULL && journal_id(table) != 0 ? table : NULL;
}

void record_scrub_by(Txn *txn, const LineageRecord *record, Millis time) {
    for (guint i = 0; time != TIME_NEVER && i < record->tables->len; i++) {
        Table *table = table_with_items(txn, record, i);
        if (table != NULL) {
            journal_scrub_by(table, time);
        }
    }
}

Millis holder_family_deadline(Txn *txn, const Holder *holder) {
    const Table *table = table_get_even_dropped(txn, holder->place.table);
    if (table == NULL || column_is_loose(holder->place.column)) {
        return TIME_NEVER;
    }
    KnownColumn column = {.key = holder->place.column};
    column.family = schema_stored_family(table->schema, column_family(column.key));
    FamilyTtl ttl = family_ttl_of(table->schema, &column, holder->arrived);
    return family_ttl_deadline(&ttl, holder->timestamp, holder->arrived);
}

/* Whether the table may have items from between the lineage's birth and the position `last`. */
static bool may_have_items(Table *table, Lineage lineage, Position last) {
    const SchemaJournal *journal = &table->schema->journal;
    for (size_t i = 0; i < journal->snapshot_count; i++) {
        Position position = journal->snapshots[i].position;
        Millis time = (Millis)(position / MICROS_PER_MILLI);
        if (lineage.born - LINEAGE_SLACK_MS <= time && position < last) {
            return true;
        }
    }
    JournalState state;
    journal_state_get(table, &state);
    Millis now = table->txn->now;
    if (prune_lags_behind_snapshots(&state, now)) {
        return true;
    }
    if (state.reaped >= last) {
        return false;
    }
    /* A journal that is no longer written never gets as far as a change in another table. */
    Millis age = now - (Millis)(last / MICROS_PER_MILLI);
    StoredEntry entry;
    return age < table_setting(table->schema, SETTING_JOURNAL) ||
           entry_record_last(table, last, &entry);
}

static bool is_needed(Txn *txn, const LineageRecord *record, Position last) {
    for (guint i = 0; i < record->tables->len; i++) {
        Table *table = table_with_items(txn, record, i);
        if (table != NULL && may_have_items(table, record->lineage, last)) {
            return true;
        }
    }
    return false;
}

/* A TTL of a family in one table does not make the journals of others due for a scrub. */
static void pass_on_family_ttls(Txn *txn, LineageRecord *record) {
    for (guint i = record->holders->len; i > 0; i--) {
        const Holder *holder = record_holder(record, i - 1);
        Millis deadline = holder_family_deadline(txn, holder);
        if (deadline > txn->now) {
            record_scrub_by(txn, record, deadline);
        } else if (bequests_deadline(txn, record, holder->arrived) > txn->now) {
            bequests_add(txn, record, (Bequest){holder->arrived, deadline});
            lineage_record_put(txn, record);
        }
    }
}

/* Returns whether the record must stay. */
static bool visit_record(Txn *txn, Bytes key, Bytes stored) {
    g_auto(LineageRecord) record = {0};
    if (!lineage_record_decode(txn, key, stored, &record) ||
        !is_needed(txn, &record, record.last)) {
        return false;
    }
    pass_on_family_ttls(txn, &record);
    return true;
}

/* A filed bequest goes with the last of its items, or once a later one has ended too. */
static bool is_bequest_needed(Txn *txn, Bytes key, Bytes stored) {
    g_auto(LineageRecord) record = {0};
    Bequest bequest;
    if (!bequest_decode(txn, key, stored, &bequest)) {
        return false;
    }
    lineage_record_get(txn, lineage_of_key(key), &record);
    return is_needed(txn, &record, bequest.through) &&
           bequests_deadline(txn, &record, bequest.through + 1) > txn->now;
}

void lineage_pass_begin_if_due(Txn *txn, ChoreStep *step) {
    Millis due = atomic_load(&txn->store->lineage_pass_due);
    if (due > txn->now && !step->hurries) {
        txn_schedule(txn, CHORE_JOURNAL, due);
        return;
    }
    atomic_store(&txn->store->lineage_pass_due, TIME_NEVER);
    Key prefix;
    range_set_under(&step->left, prefix_of_records(&prefix), NULL);
    step->finished = false;
}

bool lineage_pass_is_under_way(const ChoreStep *step) {
    Key prefix;
    return bytes_start_with(key_bytes(&step->left.low), prefix_of_records(&prefix));
}

void lineage_pass_continue(Txn *txn, ChoreStep *step) {
    Bytes stored;
    while (chore_next_entry(txn, step, &stored)) {
        Bytes key = key_bytes(&step->current);
        bool stays = key_is_of_bequest(key) ? is_bequest_needed(txn, key, stored)
                                            : visit_record(txn, key, stored);
        if (!txn_ok(txn)) {
            return;
        }
        if (stays) {
            step->kept++;
        } else {
            txn_delete(txn, key);
        }
        chore_skip_entry(step);
    }
    if (step->finished) {
        atomic_store(&txn->store->lineage_records, step->kept);
    }
}

void lineage_pass_schedule(Txn *txn) {
    Store *store = txn->store;
    uint64_t rest = atomic_load(&store->lineage_records) / RECORDS_PER_MILLI_OF_REST;
    Millis due =
        MIN(txn->now + LEAST_REST_MS + (Millis)rest, atomic_load(&store->lineage_pass_due));
    atomic_store(&store->lineage_pass_due, due);
    txn_schedule(txn, CHORE_JOURNAL, due);
}
