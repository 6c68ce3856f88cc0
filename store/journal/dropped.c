/*
 * A dropped table keeps its rows, schema and indexes, and only loses its name. Its record holds the
 * position and time of the drop, its namespace's name (counted), and then its object record.
 */
#include "store/journal/dropped.h"

#include "store/journal/position.h"
#include "store/journal/recorder.h"
#include "store/sweep.h"

bool dropped_keep(Table *table, const Directory *directory) {
    Txn *txn = table->txn;
    Directory parent;
    bool is_blank = table->schema->family_count == 0 && journal_newest(table) == 0;
    if (!journal_is_on(table) || is_blank || !catalog_get(txn, directory->parent, &parent)) {
        return false;
    }
    if (!recorder_keeps_removals(table)) {
        recorder_note_unrecorded_loss(table);
        return false;
    }
    uint8_t record[3 * VARINT_MAX_SIZE + NAME_MAX_SIZE + DIRECTORY_MAX_ENCODED_SIZE];
    uint8_t *end = encode_varint(record, position_take_for_schema(table));
    end = encode_varint(end, (uint64_t)txn->now);
    end = directory_encode(encode_string(end, parent.name), directory);
    Key key;
    txn_put(txn, key_of_catalog(&key, CATALOG_DROPPED, table->id),
            bytes_of(record, (size_t)(end - record)));
    recorder_note_drop(table);
    table->is_dropped = true;
    txn_note_change(txn, table->id, BYTES_EMPTY, BYTES_EMPTY);
    return true;
}

static bool decode(Txn *txn, uint64_t id, Bytes record, DroppedTable *dropped) {
    Decoder decoder = decoder_of(record);
    dropped->position = decode_varint(&decoder);
    dropped->time = (Millis)decode_varint(&decoder);
    dropped->namespace_name = arena_copy(&txn->arena, decode_string(&decoder));
    return directory_decode(txn, id, decode_rest(&decoder), &dropped->directory);
}

bool dropped_get(Txn *txn, uint64_t id, DroppedTable *dropped) {
    Key key;
    Bytes record;
    txn_enter(txn, id);
    if (!engine_get(txn->engine, key_of_catalog(&key, CATALOG_DROPPED, id), &record)) {
        return false;
    }
    return decode(txn, id, record, dropped);
}

static bool belongs_to(Txn *txn, const DroppedTable *dropped, const Directory *namespace) {
    Directory own;
    return dropped->directory.parent == namespace->id ||
           (bytes_equal(dropped->namespace_name, namespace->name) &&
            !catalog_get(txn, dropped->directory.parent, &own));
}

bool dropped_next(Txn *txn, uint64_t namespace_id, uint64_t after, DroppedTable *dropped) {
    Directory namespace;
    if (!catalog_get(txn, namespace_id, &namespace)) {
        return false;
    }
    KeyRange range = {0};
    key_of_catalog(&range.low, CATALOG_DROPPED, after + 1);
    key_of_catalog(&range.high, CATALOG_DROPPED, UINT64_MAX);
    g_autoptr(EngineScan) scan = engine_scan(txn->engine, &range);
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        if (decode(txn, key_number_at(key, 2), record, dropped) &&
            belongs_to(txn, dropped, &namespace)) {
            return true;
        }
    }
    return false;
}

bool dropped_find(Txn *txn, uint64_t namespace_id, Bytes name, DroppedTable *dropped) {
    bool found = false;
    DroppedTable each = {0};
    while (dropped_next(txn, namespace_id, each.directory.id, &each)) {
        if (bytes_equal(each.directory.name, name) &&
            (!found || each.position > dropped->position)) {
            *dropped = each;
            found = true;
        }
    }
    return found && txn_ok(txn);
}

static void delete_record(Table *table) {
    Key key;
    txn_delete(table->txn, key_of_catalog(&key, CATALOG_DROPPED, table->id));
}

bool dropped_revive(Table *table, uint64_t namespace_id, Bytes name) {
    Txn *txn = table->txn;
    DroppedTable dropped;
    if (!dropped_get(txn, table->id, &dropped)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    if (!catalog_attach(txn, &dropped.directory, namespace_id, name)) {
        return false;
    }
    delete_record(table);
    table->is_dropped = false;
    table->was_revived = true;
    if (table->schema->sweeping) {
        sweep_restart(table);
    }
    txn_note_change(txn, table->id, BYTES_EMPTY, BYTES_EMPTY);
    return txn_ok(txn);
}

void dropped_erase(Table *table) {
    delete_record(table);
    catalog_erase_table(table);
}
