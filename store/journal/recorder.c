#include "store/journal/recorder.h"

#include "store/janitor.h"
#include "store/journal/alteration.h"
#include "store/journal/lineage.h"
#include "store/journal/old_items.h"
#include "store/journal/position.h"
#include "store/journal/setup.h"
#include "store/journal/trail.h"
#include "store/store_private.h"

enum {
    /* A transaction that has written less may spend a request on each new row. */
    QUICK_TXN_BYTES = 4096,
    /* Below this, a record could take the room that the removal itself needs. */
    SHORT_DISK_BYTES = 2 << 20,
    /* The janitor trims after this long, or sooner once this much has been added. */
    TRIM_DELAY_MS = 1000,
    TRIM_AFTER_BYTES = 1 << 20,
};

static bool disk_is_short(Txn *txn) {
    EngineStats stats;
    engine_stats(store_engine(txn->store), &stats);
    return stats.available_bytes < SHORT_DISK_BYTES;
}

static Recorder *recorder_of(Table *table) {
    Txn *txn = table->txn;
    Recorder *recorder = table->recorder;
    if (recorder == NULL) {
        recorder = arena_take(&txn->arena, sizeof *recorder);
        recorder->next = txn->recorders;
        recorder->skips = journal_id(table) != 0 && table->schema->journal.snapshot_count == 0 &&
                          (txn->skips_journal || (txn->only_removes && disk_is_short(txn)));
        recorder->has_gap = recorder->adds_values = recorder->has_entry = false;
        recorder->parts = 0;
        entry_writer_start(&recorder->writer, table);
        table->recorder = txn->recorders = recorder;
    }
    /* The transaction may have turned the journal on or off meanwhile. */
    recorder->stores = journal_id(table) != 0 && !recorder->skips;
    return recorder;
}

static bool is_watched(const Table *table) {
    return journal_id(table) != 0 || table->schema->keeps_history;
}

/* Under clocks that differ, a row's last removal by another mount may seem to lie ahead. */
static Position last_removal_ahead(RowEdit *edit, Position position) {
    g_autoptr(EngineScan) scan =
        items_scan(edit->row.table, RECORD_REMOVAL, edit->row.key, position - 1, POSITION_LIMIT);
    Position last = 0;
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        last = key_position_of_items(key);
    }
    return last;
}

void recorder_begin_edit(RowEdit *edit) {
    Table *table = edit->row.table;
    Txn *txn = table->txn;
    edit->first_lost_version = history_lost_count(txn);
    edit->expires_before = edit->row.expires;
    txn->notes_lost_versions |= is_watched(table);
    if (journal_id(table) == 0) {
        return;
    }
    if (txn->bulk && txn->position == 0) {
        position_take_for_schema(table);
    }
    Position position = position_take(table, edit->row.changed);
    bool is_quick = !txn->bulk && txn->spent < QUICK_TXN_BYTES;
    if (!edit->existed && is_quick && txn_capabilities(txn)->has_other_writers && txn_ok(txn)) {
        position_take(table, last_removal_ahead(edit, position));
    }
}

/* For a row that was there before the transaction, or is now. */
static uint64_t *counter_of(JournalEntry *entry, bool was_there, bool is_there) {
    if (!was_there) {
        return &entry->inserted;
    }
    return is_there ? &entry->updated : &entry->deleted;
}

/* What a transaction did to a row before this edit of it. */
typedef struct {
    bool has_edited;
    /* Whether the row was there when the transaction began. */
    bool was_there;
} EarlierEdits;

static EarlierEdits find_earlier_edits(const Recorder *recorder, const RowEdit *edit) {
    Position position = row_edit_txn(edit)->position;
    if (edit->existed && edit->row.born < position) {
        return (EarlierEdits){.has_edited = edit->row.changed == position, .was_there = true};
    }
    OldItem removed;
    if (recorder->writer.entry.has_removals &&
        trail_first_removal(edit->row.table, edit->row.key, position - 1, &removed)) {
        return (EarlierEdits){.has_edited = true, .was_there = removed.since < position};
    }
    return (EarlierEdits){.has_edited = edit->existed};
}

/* A row counts once, for what all its edits come to. */
static void count_row(JournalEntry *entry, const RowEdit *edit, EditOutline outline,
                      EarlierEdits earlier) {
    if (earlier.has_edited && (earlier.was_there || edit->existed)) {
        uint64_t *counted = counter_of(entry, earlier.was_there, edit->existed);
        counted = *counted > 0 ? counted : &entry->expired;
        *counted -= MIN(*counted, 1);
    }
    if (!earlier.was_there && !edit->exists) {
        return;
    }
    if (outline.shows_change || earlier.has_edited) {
        (*counter_of(entry, earlier.was_there, edit->exists))++;
    } else if (outline.shows_expiry) {
        entry->expired++;
    }
}

static void list_row(Recorder *recorder, const RowEdit *edit) {
    if (edit->existed) {
        entry_writer_add_row(&recorder->writer, edit->row.key);
    } else {
        entry_writer_add_insert(&recorder->writer, edit->row.key);
    }
}

static void record_edit(RowEdit *edit) {
    Recorder *recorder = recorder_of(edit->row.table);
    EarlierEdits earlier =
        recorder->stores ? find_earlier_edits(recorder, edit) : (EarlierEdits){0};
    EditOutline outline = old_items_record(recorder, edit);
    if (!outline.has_items || journal_id(edit->row.table) == 0) {
        return;
    }
    edit->row.changed = row_edit_txn(edit)->position;
    if (!recorder->stores) {
        recorder->has_gap = true;
        return;
    }
    count_row(&recorder->writer.entry.shown, edit, outline, earlier);
    if (!earlier.has_edited) {
        list_row(recorder, edit);
    }
}

void recorder_finish_edit(RowEdit *edit) {
    Table *table = edit->row.table;
    Txn *txn = table->txn;
    if (is_watched(table) && txn_ok(txn)) {
        history_sort_lost(txn, edit->first_lost_version);
        record_edit(edit);
    }
    lineages_note_edit(edit);
    history_forget_lost(txn, edit->first_lost_version);
}

bool recorder_keeps_removals(Table *table) {
    return journal_id(table) != 0 && recorder_of(table)->stores;
}

void recorder_note_unrecorded_loss(Table *table) {
    Recorder *recorder = recorder_of(table);
    recorder->has_gap = journal_id(table) != 0;
    recorder->writer.entry.needed_before = table->txn->now;
}

void recorder_note_move(Table *table, const Table *source) {
    if (source != table && journal_id(table) != 0) {
        recorder_of(table)->writer.entry.source_table = source->id;
    }
}

void recorder_note_drop(Table *table) {
    recorder_of(table)->writer.entry.shown.drops = true;
}

static void note_alterations(Table *table) {
    const Recorder *known = table->recorder;
    bool changes_rows = known != NULL && (known->adds_values || known->parts > 0);
    g_autoptr(GString) encoded = g_string_new(NULL);
    alterations_encode(table->first_schema, table->schema, !changes_rows, encoded);
    if (table->was_revived) {
        alterations_encode_revival(encoded);
    }
    if (encoded->len > 0) {
        position_take_for_schema(table);
        recorder_of(table)->writer.entry.shown.alterations =
            arena_copy(&table->txn->arena, bytes_of_buffer(encoded));
    }
}

static void finish_table(Recorder *recorder) {
    Table *table = recorder->writer.table;
    Txn *txn = table->txn;
    const StoredEntry *entry = &recorder->writer.entry;
    if (journal_id(table) == 0) {
        journal_note_loss(table, entry->needed_before);
        return;
    }
    /* A skipped alteration is a gap as well. */
    recorder->has_gap |= recorder->skips && entry->shown.alterations.size > 0;
    if (!recorder->skips) {
        recorder->has_entry = entry_writer_finish(&recorder->writer);
    }
    if (recorder->has_gap) {
        journal_forget_changes(table, position_take(table, 0));
    }
    txn_schedule(txn, CHORE_JOURNAL, txn->now + TRIM_DELAY_MS);
}

void recorder_finish_txn(Txn *txn) {
    for (Table *table = txn->tables; table != NULL; table = table->next) {
        bool was_altered =
            (table->schema != table->first_schema || table->was_revived) && !table->erased;
        /* A journal that this transaction has turned on begins after it. */
        if (was_altered && journal_is_on(table) && schema_has_journal(table->first_schema)) {
            note_alterations(table);
        }
    }
    for (Recorder *recorder = txn->recorders; recorder != NULL; recorder = recorder->next) {
        if (!recorder->writer.table->erased && txn_ok(txn)) {
            finish_table(recorder);
        }
    }
}

static void hasten_trimming(const Recorder *recorder) {
    const Table *table = recorder->writer.table;
    Store *store = table->txn->store;
    uint64_t limit = (uint64_t)table_setting(table->schema, SETTING_JOURNAL_SIZE);
    uint64_t added = recorder->writer.entry.bytes;
    if (atomic_fetch_add(&store->untrimmed_bytes, added) + added >
        MIN(TRIM_AFTER_BYTES, limit / 8)) {
        atomic_store(&store->untrimmed_bytes, 0);
        janitor_schedule(store, CHORE_JOURNAL, table->txn->now);
    }
}

static void report_gap(const Table *table) {
    Error error = {0};
    error_set(&error, ENOSPC,
              "a removal went through without a record, so it cannot be undone and the table's "
              "journal begins anew; free some space");
    store_report(table->txn->store, &error);
}

Position recorder_announce_commit(Txn *txn) {
    const StoreOptions *options = store_options(txn->store);
    Position position = 0;
    for (const Recorder *recorder = txn->recorders; recorder != NULL; recorder = recorder->next) {
        const Table *table = recorder->writer.table;
        if (recorder->has_entry) {
            hasten_trimming(recorder);
        }
        if (recorder->has_entry && !recorder->has_gap && journal_is_on(table)) {
            position = txn->position;
        }
        if (recorder->has_gap && recorder->skips && journal_is_on(table)) {
            report_gap(table);
        }
    }
    for (const Table *table = txn->tables; table != NULL; table = table->next) {
        const Recorder *recorder = table->recorder;
        bool has_news = table->erased || table->schema != table->first_schema ||
                        (recorder != NULL && (recorder->has_entry || recorder->has_gap));
        if (has_news && options->journal_listener != NULL) {
            options->journal_listener(options->journal_context, table->id);
        }
    }
    return position;
}

bool recorder_could_skip(const Txn *txn) {
    bool stores = false;
    for (const Recorder *recorder = txn->recorders; recorder != NULL; recorder = recorder->next) {
        if (recorder->adds_values) {
            return false;
        }
        stores |= recorder->stores && recorder->writer.table->schema->journal.snapshot_count == 0;
    }
    return stores;
}

bool recorder_has_skipped(const Txn *txn) {
    for (const Recorder *recorder = txn->recorders; recorder != NULL; recorder = recorder->next) {
        if (recorder->has_gap && journal_is_on(recorder->writer.table)) {
            return true;
        }
    }
    return false;
}

void recorder_free_all(Txn *txn) {
    for (Recorder *recorder = txn->recorders; recorder != NULL; recorder = recorder->next) {
        entry_writer_clear(&recorder->writer);
    }
    txn->recorders = NULL;
    history_free_lost(txn);
}
