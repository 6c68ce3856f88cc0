#include "store/journal/journal.h"

#include "store/journal/records.h"
#include "store/journal/setup.h"

enum {
    POLL_MICROS = 10 * 1000,
    /* A mount that dies holds the others back for its lease, which is much shorter than this. */
    LONGEST_WAIT_MICROS = 30 * 1000 * 1000,
};

bool journal_is_on(const Table *table) {
    return schema_has_journal(table->schema);
}

bool journal_check_on(const Table *table) {
    return journal_is_on(table) ||
           error_set(table->txn->error, ENODATA,
                     "the table keeps no journal; set user.journal to how long it should keep "
                     "changes, such as 1d");
}

static Table *begin(Caller *caller, Txn *txn, uint64_t id) {
    Table *table = store_read(caller, txn) ? table_get_even_dropped(txn, id) : NULL;
    if (table == NULL) {
        error_set_quiet(caller->error, ENOENT);
    }
    return table;
}

static bool await_horizon(Caller *caller, Position position) {
    Engine *engine = store_engine(caller->store);
    gint64 deadline = g_get_monotonic_time() + LONGEST_WAIT_MICROS;
    while (engine_position_horizon(engine) < position) {
        Cancellation *cancellation = caller->cancellation;
        if (cancellation != NULL && !cancellation->check(cancellation, caller->error)) {
            return false;
        }
        if (g_get_monotonic_time() > deadline) {
            return error_set(caller->error, EIO,
                             "another mount has an earlier commit under way, or its clock is "
                             "behind; try again");
        }
        g_usleep(POLL_MICROS);
    }
    return true;
}

Table *journal_begin(Caller *caller, Txn *txn, uint64_t id) {
    Table *table = begin(caller, txn, id);
    StoredEntry newest;
    if (table != NULL && txn->horizon < POSITION_LIMIT && journal_is_on(table) &&
        entry_record_last(table, POSITION_LIMIT, &newest) && newest.shown.position > txn->horizon) {
        txn_end(txn);
        table = await_horizon(caller, newest.shown.position) ? begin(caller, txn, id) : NULL;
    }
    if (table != NULL && table->is_dropped) {
        error_set_quiet(caller->error, ENOENT);
    }
    return error_is_set(caller->error) ? NULL : table;
}

Position journal_newest(Table *table) {
    JournalState state;
    if (!journal_is_on(table) || !journal_state_get(table, &state)) {
        return 0;
    }
    /* No commit can still be on its way to a dropped table, and its followers are about to end. */
    Position horizon = table->is_dropped ? POSITION_LIMIT : table->txn->horizon;
    StoredEntry newest;
    bool has_entry = entry_record_last(table, horizon, &newest);
    return has_entry ? MAX(newest.shown.position, state.floor) : state.floor;
}

JournalStatus journal_status(Table *table) {
    JournalStatus status = {.earliest_time = journal_exact_from(table)};
    JournalState state;
    if (!journal_is_on(table) || !journal_state_get(table, &state)) {
        return status;
    }
    status.earliest = state.floor;
    status.newest = journal_newest(table);
    status.bytes = state.bytes;
    g_autoptr(EngineScan) scan = entry_records_scan(table, state.measured, POSITION_LIMIT, false);
    StoredEntry entry;
    while (entry_records_next(table->txn, scan, &entry)) {
        status.bytes += entry.bytes;
    }
    return status;
}

static bool is_of_snapshot(const Schema *schema, Position position) {
    for (size_t i = 0; i < schema->journal.snapshot_count; i++) {
        if (schema->journal.snapshots[i].position == position) {
            return true;
        }
    }
    return false;
}

bool journal_check_position(Table *table, Position position) {
    JournalState state;
    if (!journal_check_on(table) || !journal_state_get(table, &state)) {
        return false;
    }
    if (position < state.floor) {
        return error_set(table->txn->error, ERANGE,
                         "the changes after position %" G_GUINT64_FORMAT
                         " are no longer all kept; the earliest that works is @%" G_GUINT64_FORMAT,
                         position, state.floor);
    }
    StoredEntry entry;
    if (position == state.floor || is_of_snapshot(table->schema, position) ||
        entry_record_get(table, position, &entry)) {
        return true;
    }
    return error_set(table->txn->error, ERANGE,
                     "the table has no position %" G_GUINT64_FORMAT
                     ", or a power cut took it back; start again from its .position",
                     position);
}
