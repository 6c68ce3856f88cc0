#include "store/journal/trim.h"

#include "store/journal/dropped.h"
#include "store/journal/lineage_record.h"
#include "store/journal/prune.h"
#include "store/journal/snapshots.h"

enum {
    /* Reading an entry is this much cheaper than deleting a record. */
    READS_PER_DELETE = 32,
    /* So few entries are measured again next time, which spares an idle store a write. */
    FEW_ENTRIES = 256,
    /* A journal holds at most one part in this many of the room that there would be without it. */
    PARTS_OF_ROOM = 8,
};

typedef struct {
    Table *table;
    JournalState state;
    ChoreStep *step;
    uint64_t entries_read;
    /* When the oldest entry that stays will be too old, or TIME_NEVER. */
    Millis next_due;
} Trimming;

static bool may_read_entry(Trimming *trimming) {
    trimming->step->budget -= ++trimming->entries_read % READS_PER_DELETE == 0;
    return trimming->step->budget > 0;
}

/* Adds up the entries that have come since last time. Returns whether it has seen them all. */
static bool measure(Trimming *trimming) {
    Table *table = trimming->table;
    JournalState *state = &trimming->state;
    g_autoptr(EngineScan) scan =
        entry_records_scan(table, state->measured, table->txn->horizon, false);
    StoredEntry entry;
    while (entry_records_next(table->txn, scan, &entry)) {
        state->measured = entry.shown.position;
        state->bytes += entry.bytes;
        state->scrub_due = MIN(state->scrub_due, entry.deadline);
        if (!may_read_entry(trimming)) {
            return false;
        }
    }
    return true;
}

typedef struct {
    Millis age;
    uint64_t bytes;
    bool spares_newest;
} Limits;

/* Moves the floor past the entries that exceed the limits. Returns whether none is left. */
static bool raise_floor(Trimming *trimming, Limits limits) {
    Table *table = trimming->table;
    JournalState *state = &trimming->state;
    g_autoptr(EngineScan) scan = entry_records_scan(table, state->floor, state->measured, false);
    StoredEntry entry;
    while (entry_records_next(table->txn, scan, &entry)) {
        Position position = entry.shown.position;
        bool is_spared = limits.spares_newest && position == state->measured;
        Millis due = entry.shown.time + limits.age;
        if (limits.age > 0 && due > table->txn->now &&
            (state->bytes <= limits.bytes || is_spared)) {
            trimming->next_due = due;
            return true;
        }
        state->floor = position;
        state->bytes -= MIN(state->bytes, entry.bytes);
        state->exact_from = MAX(state->exact_from, entry.needed_before);
        if (!may_read_entry(trimming)) {
            return false;
        }
    }
    return true;
}

/*
 * A journal must not wait for a full disk to give way. The store's file never shrinks, and the
 * pages that come free then lie too far apart for a large value.
 */
static Limits limits_of(const Trimming *trimming) {
    const Table *table = trimming->table;
    EngineStats stats;
    engine_stats(store_engine(table->txn->store), &stats);
    uint64_t share = (stats.available_bytes + trimming->state.bytes) / PARTS_OF_ROOM;
    uint64_t size = (uint64_t)table_setting(table->schema, SETTING_JOURNAL_SIZE);
    return (Limits){.age = table_setting(table->schema, SETTING_JOURNAL),
                    .bytes = MIN(size, share),
                    .spares_newest = true};
}

/* Returns whether it has erased the table. */
static bool erase_if_forgotten(Table *table, const JournalState *state) {
    DroppedTable dropped;
    if (!table->is_dropped || !dropped_get(table->txn, table->id, &dropped) ||
        dropped.position > state->floor) {
        return false;
    }
    dropped_erase(table);
    return true;
}

static bool scrub_if_due(Trimming *trimming) {
    JournalState *state = &trimming->state;
    bool is_due = MAX(state->scrub_due, state->rests_until) <= trimming->table->txn->now;
    if (!is_due && state->scrub_key.size == 0) {
        return true;
    }
    return prune_scrub(trimming->table, state, trimming->step);
}

static bool is_worth_saving(const Trimming *trimming, const JournalState *before) {
    const JournalState *state = &trimming->state;
    return trimming->entries_read > FEW_ENTRIES || state->floor != before->floor ||
           state->reaped != before->reaped || state->reaped_chunks != before->reaped_chunks ||
           state->scrub_key.size > 0 || state->rests_until != before->rests_until ||
           trimming->step->budget <= 0;
}

/* Returns whether the table needs no more work for now. */
static bool trim_table(Table *table, Bytes record, ChoreStep *step) {
    Txn *txn = table->txn;
    const Schema *schema = table->schema;
    txn_schedule(txn, CHORE_JOURNAL, table_snapshots_reap(table));
    /* That has changed the state too, or erased it. The next step reads it again. */
    if (table->schema != schema) {
        return false;
    }
    Trimming trimming = {.table = table, .step = step, .next_due = TIME_NEVER};
    if (!journal_state_decode(txn, record, &trimming.state)) {
        return false;
    }
    JournalState before = trimming.state;
    bool is_done = measure(&trimming);
    if (is_done) {
        is_done = raise_floor(&trimming, limits_of(&trimming));
    }
    if (erase_if_forgotten(table, &trimming.state)) {
        return true;
    }
    if (is_done) {
        is_done = prune_entries(table, &trimming.state, step);
    }
    if (is_done) {
        is_done = scrub_if_due(&trimming);
    }
    if (is_worth_saving(&trimming, &before)) {
        journal_state_put(table, &trimming.state);
        lineage_pass_schedule(txn);
    }
    txn_schedule(txn, CHORE_JOURNAL, trimming.next_due);
    txn_schedule(txn, CHORE_JOURNAL, MAX(trimming.state.scrub_due, trimming.state.rests_until));
    return is_done;
}

static Table *table_of_state(Txn *txn, Bytes key) {
    Table *table = table_get_even_dropped(txn, key_number_at(key, QUEUE_PREFIX_SIZE));
    return table != NULL && journal_id(table) != 0 ? table : NULL;
}

void trim_journals(Txn *txn, ChoreStep *step) {
    if (lineage_pass_is_under_way(step)) {
        lineage_pass_continue(txn, step);
        return;
    }
    Bytes record;
    while (chore_next_entry(txn, step, &record)) {
        Table *table = table_of_state(txn, key_bytes(&step->current));
        /* Even the last entry of the budget gets somewhere. */
        step->budget = MAX(step->budget, 2);
        if (table != NULL && !trim_table(table, record, step)) {
            return;
        }
        step->budget--;
        chore_skip_entry(step);
    }
    if (step->finished) {
        lineage_pass_begin_if_due(txn, step);
    }
}

static EngineScan *scan_states(Txn *txn) {
    Key prefix;
    return txn_scan_under(
        txn, bytes_first(key_of_queue(&prefix, QUEUE_JOURNAL, 0), QUEUE_PREFIX_SIZE), NULL);
}

static bool has_garbage(Txn *txn) {
    Key prefix;
    g_autoptr(EngineScan) scan = txn_scan_under(
        txn, bytes_first(key_of_queue(&prefix, QUEUE_GARBAGE, 0), QUEUE_PREFIX_SIZE), NULL);
    Bytes key;
    Bytes record;
    return engine_next(scan, &key, &record);
}

bool trim_can_give_way(Txn *txn) {
    /* What a journal has just let go takes room until the janitor has deleted it. */
    if (has_garbage(txn)) {
        return true;
    }
    g_autoptr(EngineScan) scan = scan_states(txn);
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        Table *table = table_of_state(txn, key);
        StoredEntry entry;
        if (table != NULL && entry_record_last(table, txn->horizon, &entry)) {
            return true;
        }
    }
    return false;
}

void trim_give_way(Txn *txn, Shortage shortage) {
    g_autoptr(EngineScan) scan = scan_states(txn);
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        ChoreStep endless = {.budget = INT_MAX};
        Trimming trimming = {.table = table_of_state(txn, key), .step = &endless};
        if (trimming.table == NULL || !journal_state_decode(txn, record, &trimming.state)) {
            continue;
        }
        measure(&trimming);
        Limits limits = limits_of(&trimming);
        limits.bytes = shortage == SHORTAGE_SEVERE ? 0 : trimming.state.bytes / 2;
        limits.spares_newest = false;
        raise_floor(&trimming, limits);
        if (trimming.entries_read > 0) {
            journal_state_put(trimming.table, &trimming.state);
        }
    }
}
