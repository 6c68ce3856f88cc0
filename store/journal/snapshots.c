#include "store/journal/snapshots.h"

#include "store/journal/alteration.h"
#include "store/journal/position.h"
#include "store/journal/records.h"
#include "store/journal/setup.h"
#include "store/row_edit.h"

/* Where the snapshot is, or would be. */
static size_t place_of(const SchemaJournal *journal, Bytes name) {
    size_t place = 0;
    while (place < journal->snapshot_count &&
           bytes_compare(journal->snapshots[place].name, name) < 0) {
        place++;
    }
    return place;
}

static bool is_at(const SchemaJournal *journal, size_t place, Bytes name) {
    return place < journal->snapshot_count && bytes_equal(journal->snapshots[place].name, name);
}

bool table_snapshot_find(const Table *table, Bytes name, TableSnapshot *snapshot) {
    const SchemaJournal *journal = &table->schema->journal;
    size_t place = place_of(journal, name);
    if (!is_at(journal, place, name)) {
        return false;
    }
    *snapshot = journal->snapshots[place];
    return snapshot->expires > table->txn->now;
}

bool table_snapshot_next(const Table *table, Bytes after, TableSnapshot *snapshot) {
    const SchemaJournal *journal = &table->schema->journal;
    for (size_t place = place_of(journal, after); place < journal->snapshot_count; place++) {
        *snapshot = journal->snapshots[place];
        if (!bytes_equal(snapshot->name, after) && snapshot->expires > table->txn->now) {
            return true;
        }
    }
    return false;
}

bool table_check_no_snapshots(const Table *table) {
    TableSnapshot snapshot;
    if (!table_snapshot_next(table, BYTES_EMPTY, &snapshot)) {
        return true;
    }
    return error_set(table->txn->error, EBUSY,
                     "the table has snapshots, such as %s; remove them first",
                     NAME_SHOWN(snapshot.name));
}

static bool save(Table *table, Schema *draft) {
    journal_follow_draft(table, draft);
    return table_save_schema(table, draft);
}

static bool remove_at(Table *table, size_t place) {
    Schema *draft = table_draft_schema(table);
    SchemaJournal *journal = &draft->journal;
    journal->snapshot_count--;
    memmove(journal->snapshots + place, journal->snapshots + place + 1,
            (journal->snapshot_count - place) * sizeof *journal->snapshots);
    return save(table, draft);
}

Millis table_snapshots_reap(Table *table) {
    Millis next = TIME_NEVER;
    for (size_t place = table->schema->journal.snapshot_count; place > 0; place--) {
        Millis expires = table->schema->journal.snapshots[place - 1].expires;
        if (expires > table->txn->now) {
            next = MIN(next, expires);
        } else if (!remove_at(table, place - 1)) {
            break;
        }
    }
    return next;
}

static Bytes describe_settings(Table *table) {
    g_autoptr(GString) encoded = g_string_new(NULL);
    alterations_encode(table->schema, &(Schema){.settings = settings_none()}, true, encoded);
    return arena_copy(&table->txn->arena, bytes_of_buffer(encoded));
}

bool table_snapshot_take(Table *table, Bytes name) {
    Txn *txn = table->txn;
    table_snapshots_reap(table);
    if (!name_check_plain(name, "snapshot", txn->error)) {
        return false;
    }
    size_t place = place_of(&table->schema->journal, name);
    if (is_at(&table->schema->journal, place, name)) {
        return error_set(txn->error, EEXIST,
                         "the table has a snapshot %s; choose another name, or remove that one",
                         NAME_SHOWN(name));
    }
    if (table->schema->journal.snapshot_count == SNAPSHOT_LIMIT) {
        return error_set(txn->error, EINVAL,
                         "the table has %d snapshots, which is the limit; remove some",
                         SNAPSHOT_LIMIT);
    }
    Schema *draft = table_draft_schema(table);
    SchemaJournal *journal = &draft->journal;
    memmove(journal->snapshots + place + 1, journal->snapshots + place,
            (journal->snapshot_count - place) * sizeof *journal->snapshots);
    journal->snapshot_count++;
    journal->last_position = position_take_for_schema(table);
    journal->snapshots[place] = (TableSnapshot){.name = name,
                                                .position = journal->last_position,
                                                .taken = txn->now,
                                                .expires = TIME_NEVER,
                                                .settings = describe_settings(table)};
    return save(table, draft);
}

static bool check_exists(const Table *table, Bytes name) {
    TableSnapshot snapshot;
    return table_snapshot_find(table, name, &snapshot) ||
           error_set(table->txn->error, ENOENT, "the table has no snapshot %s; list .snapshots",
                     NAME_SHOWN(name));
}

bool table_snapshot_remove(Table *table, Bytes name) {
    if (!check_exists(table, name)) {
        return false;
    }
    return remove_at(table, place_of(&table->schema->journal, name));
}

bool table_snapshot_set_expiry(Table *table, Bytes name, Millis expires) {
    if (!check_exists(table, name) || !expiry_check(table->txn, expires)) {
        return false;
    }
    Schema *draft = table_draft_schema(table);
    draft->journal.snapshots[place_of(&draft->journal, name)].expires = expires;
    return save(table, draft);
}

static uint64_t bytes_covering(Table *table, JournalRecord kind, Position position) {
    Txn *txn = table->txn;
    Key prefix;
    g_autoptr(EngineScan) scan = engine_scan_reuse_key(
        txn_scan_under(txn, key_of_journal(&prefix, journal_id(table), kind), NULL));
    uint64_t bytes = 0;
    Bytes key;
    Bytes record;
    while (cancellation_step(txn->cancellation, txn->error) && engine_next(scan, &key, &record)) {
        ItemReader reader = item_reader_of(txn, table->schema, key, record);
        uint64_t needed = 0;
        size_t left = record.size;
        OldItem item;
        while (reader.until > position && item_read(&reader, &item)) {
            if (item_covers(&item, position)) {
                needed += left - reader.decoder.left + (item.value.blob != 0 ? item.value.size : 0);
            }
            left = reader.decoder.left;
        }
        bytes += needed > 0 ? key.size + needed : 0;
    }
    return bytes;
}

uint64_t table_snapshot_bytes(Table *table, const TableSnapshot *snapshot) {
    return bytes_covering(table, RECORD_EDIT, snapshot->position) +
           bytes_covering(table, RECORD_REMOVAL, snapshot->position);
}
