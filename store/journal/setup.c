#include "store/journal/setup.h"

#include "store/garbage.h"
#include "store/journal/family_ttl.h"
#include "store/journal/lineage_record.h"
#include "store/journal/position.h"
#include "store/journal/records.h"

static void put_loss(Txn *txn, uint64_t table, Millis time) {
    Key key;
    txn_put_number(txn, key_of_catalog(&key, CATALOG_LOSS, table), time);
}

static bool get_loss(Txn *txn, uint64_t table, Millis *time) {
    Key key;
    engine_expect(txn->engine, key_of_catalog(&key, CATALOG_LOSS, table));
    return txn_get_number(txn, key_bytes(&key), time);
}

/* The root's record stands for every table that has none of its own. */
void journal_note_upgrade(Txn *txn) {
    if (!journal_knows_upgrade(txn)) {
        put_loss(txn, ROOT_ID, txn->now);
    }
}

bool journal_knows_upgrade(Txn *txn) {
    Millis time = 0;
    return get_loss(txn, ROOT_ID, &time);
}

static Millis recorded_loss(Txn *txn, uint64_t table, bool *is_own) {
    Millis time = txn->now;
    *is_own = get_loss(txn, table, &time);
    if (!*is_own) {
        get_loss(txn, ROOT_ID, &time);
    }
    return time;
}

void journal_note_loss(Table *table, Millis time) {
    Txn *txn = table->txn;
    bool is_own = false;
    if (time == 0 || time <= recorded_loss(txn, table->id, &is_own)) {
        return;
    }
    Key key;
    if (is_own) {
        txn_hint_number(txn, key_of_catalog(&key, CATALOG_LOSS, table->id), time);
    } else {
        put_loss(txn, table->id, time);
    }
}

static bool has_had_rows(Table *table) {
    return table->schema->column_count > 0 || table_stores_rows(table);
}

Millis journal_exact_from(Table *table) {
    if (journal_id(table) != 0) {
        JournalState state;
        journal_state_get(table, &state);
        return state.exact_from;
    }
    /* With one version kept, any write may have lost a value, so writers do not note losses. */
    if (!table->schema->keeps_history && has_had_rows(table)) {
        return table->txn->now;
    }
    bool is_own = false;
    return recorded_loss(table->txn, table->id, &is_own);
}

static JournalState state_from(Position floor, Millis exact_from) {
    return (JournalState){.floor = floor,
                          .reaped = floor,
                          .measured = floor,
                          .exact_from = exact_from,
                          .scrub_due = TIME_NEVER};
}

void journal_create(Txn *txn, uint64_t table, Schema *schema) {
    put_loss(txn, table, 0);
    schema->journal.is_on_by_default = store_options(txn->store)->journals_new_tables;
    if (schema->journal.is_on_by_default) {
        schema->journal.id = txn_new_id(txn, BYTES_EMPTY);
        JournalState state = state_from(0, 0);
        journal_state_put(&(Table){.txn = txn, .id = table}, &state);
    }
}

static void erase_records(Table *table) {
    Key key;
    lineage_pass_schedule(table->txn);
    garbage_add(table->txn, GARBAGE_JOURNAL, journal_id(table));
    txn_delete(table->txn, key_of_queue(&key, QUEUE_JOURNAL, table->id));
}

void journal_erase(Table *table) {
    if (journal_id(table) != 0) {
        erase_records(table);
    }
    Key key;
    txn_delete(table->txn, key_of_catalog(&key, CATALOG_LOSS, table->id));
}

void journal_forget_changes(Table *table, Position through) {
    JournalState state;
    if (!journal_state_get(table, &state)) {
        return;
    }
    state.floor = state.measured = MAX(through, state.measured);
    state.bytes = 0;
    state.exact_from = MAX(state.exact_from, table->txn->now);
    journal_state_put(table, &state);
    txn_schedule(table->txn, CHORE_JOURNAL, table->txn->now);
}

/* The table stays without a journal, or loses it. */
static void go_without(Table *table, Schema *draft) {
    Txn *txn = table->txn;
    if (journal_id(table) == 0) {
        put_loss(txn, table->id, journal_exact_from(table));
        return;
    }
    /* This must work on a journal that is damaged, so it reads none of it. */
    put_loss(txn, table->id, has_had_rows(table) ? txn->now : 0);
    erase_records(table);
    draft->journal.id = 0;
    if (!draft->journal.has_foreign_values) {
        draft->journal.former_family_count = 0;
    }
}

static void start(Table *table, Schema *draft) {
    JournalState state = state_from(position_take(table, 0), journal_exact_from(table));
    draft->journal.id = txn_new_id(table->txn, BYTES_EMPTY);
    draft->journal.last_position = state.floor;
    journal_state_put(table, &state);
}

void journal_begin_anew(Table *table) {
    Schema *draft = table_draft_schema(table);
    draft->journal.snapshot_count = 0;
    go_without(table, draft);
    if (journal_is_on(table)) {
        JournalState state = state_from(position_take(table, 0), table->txn->now);
        draft->journal.id = txn_new_id(table->txn, BYTES_EMPTY);
        draft->journal.last_position = state.floor;
        journal_state_put(table, &state);
    }
    table_save_schema(table, draft);
}

static void scrub_soon(Table *table) {
    JournalState state;
    if (journal_state_get(table, &state)) {
        state.scrub_due = table->txn->now;
        state.rests_until = 0;
        journal_state_put(table, &state);
        txn_schedule(table->txn, CHORE_JOURNAL, table->txn->now);
    }
}

void journal_scrub_by(Table *table, Millis time) {
    JournalState state;
    if (journal_state_get(table, &state) && time < state.scrub_due) {
        state.scrub_due = time;
        journal_state_put(table, &state);
        txn_schedule(table->txn, CHORE_JOURNAL, time);
    }
}

void journal_follow_ttls(Table *table, Schema *draft) {
    if (!table_tracks_lineages(table) || !family_ttl_follow_draft(table, draft)) {
        return;
    }
    if (journal_id(table) != 0) {
        scrub_soon(table);
    }
    /* That pass has the journals of other tables scrubbed. */
    lineage_pass_schedule(table->txn);
}

void journal_follow_draft(Table *table, Schema *draft) {
    bool has_lost_snapshot = draft->journal.snapshot_count < table->schema->journal.snapshot_count;
    bool is_on = schema_has_journal(draft);
    /* A damaged journal can be turned off, so its state is not read for that. */
    if (is_on || draft->journal.snapshot_count > 0 || draft->journal.has_foreign_values) {
        journal_follow_ttls(table, draft);
    }
    if (!is_on && draft->journal.snapshot_count == 0) {
        go_without(table, draft);
        return;
    }
    if (journal_id(table) == 0) {
        start(table, draft);
        return;
    }
    if (is_on != journal_is_on(table)) {
        draft->journal.last_position = position_take_for_schema(table);
        journal_forget_changes(table, draft->journal.last_position);
    }
    if (has_lost_snapshot) {
        scrub_soon(table);
    }
    txn_schedule(table->txn, CHORE_JOURNAL, table->txn->now);
}
