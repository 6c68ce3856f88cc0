#include "store/journal/position.h"

#include "store/journal/records.h"
#include "store/store_private.h"

static void raise_last_position(Store *store, Position position) {
    Position last = atomic_load(&store->last_position);
    while (last < position) {
        if (atomic_compare_exchange_weak(&store->last_position, &last, position)) {
            break;
        }
    }
}

static Position newest_stored(Table *table) {
    if (journal_id(table) == 0) {
        return 0;
    }
    JournalState state;
    StoredEntry entry;
    journal_state_get(table, &state);
    bool has_entry = entry_record_last(table, POSITION_LIMIT, &entry);
    /* Damage to the journal must not stop the table's writers. The clock has to do. */
    txn_forgive_damage(table->txn);
    return has_entry ? MAX(entry.shown.position, state.measured) : state.measured;
}

/*
 * Reads the newest position of a table that this process meets for the first time, since the clock
 * may have been set back while the store was closed. Returns 0 for any other table.
 */
static Position catch_up_with_journal(Table *table) {
    Txn *txn = table->txn;
    Schema *stored = table->first_schema;
    if (atomic_load(&stored->journal_was_read)) {
        return 0;
    }
    Position newest = newest_stored(table);
    newest = MAX(newest, stored->journal.last_position);
    raise_last_position(txn->store, newest);
    atomic_store(&stored->journal_was_read, txn_ok(txn));
    /* The transaction has taken, for another table, a position that this one has used. */
    if (newest != 0 && newest == txn->position) {
        txn_run_again(txn);
    }
    return newest;
}

Position position_take(Table *table, Position seen) {
    Txn *txn = table->txn;
    Store *store = txn->store;
    if (!txn_ok(txn)) {
        return txn->position;
    }
    Position stored = catch_up_with_journal(table);
    seen = MAX(seen, MAX(stored, table->schema->journal.last_position));
    if (txn->position == 0) {
        if (engine_commits_late(txn->engine)) {
            Position newest = newest_stored(table);
            seen = MAX(seen, newest);
        }
        Position clock = (Position)MAX(txn->clock / (NANOS_PER_MILLI / MICROS_PER_MILLI),
                                       txn->now * MICROS_PER_MILLI);
        Position least = MAX(clock, MAX(seen, atomic_load(&store->last_position)) + 1);
        txn->position = engine_reserve_position(txn->engine, least);
        raise_last_position(store, txn->position);
        if (txn->position >= POSITION_LIMIT) {
            error_set(txn->error, ERANGE, "the clock is past the year 2255; set it right");
        }
    } else if (seen > txn->position) {
        raise_last_position(store, seen);
        txn_run_again(txn);
    }
    return txn->position;
}

Position position_take_for_schema(Table *table) {
    bool others_write = txn_capabilities(table->txn)->has_other_writers;
    return position_take(table, others_write && txn_ok(table->txn) ? newest_stored(table) : 0);
}

Position position_ending(Millis time) {
    if ((Position)time >= POSITION_LIMIT / MICROS_PER_MILLI) {
        return POSITION_LIMIT - 1;
    }
    return (Position)time * MICROS_PER_MILLI + MICROS_PER_MILLI - 1;
}
