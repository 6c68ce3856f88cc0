#include "store/journal/past.h"

#include "store/journal/alteration.h"
#include "store/journal/family_ttl.h"
#include "store/journal/lineage_record.h"
#include "store/journal/past_rows.h"
#include "store/journal/position.h"
#include "store/journal/records.h"
#include "store/journal/setup.h"
#include "store/journal/snapshots.h"

enum {
    DIGITS_OF_SECONDS = 10
};

static When when_at_time(Millis time) {
    return (When){.time = time, .position = position_ending(time)};
}

static bool parse_position(Bytes digits, When *when, Error *error) {
    Position position = 0;
    if (!count_parse(digits, POSITION_LIMIT - 1, &position)) {
        return error_set(error, EINVAL,
                         "'@%s' is not a position; write @ and the number from .position",
                         NAME_SHOWN(digits));
    }
    *when = when_at_position(position);
    return true;
}

static bool parse_age(const Txn *txn, Bytes duration, When *when) {
    Millis age = 0;
    if (!duration_parse(duration, &age, txn->error)) {
        return false;
    }
    *when = when_at_time(MAX(txn->now - age, 0));
    return true;
}

bool when_parse(const Table *table, Bytes text, When *when) {
    Error *error = table->txn->error;
    TableSnapshot snapshot;
    if (table_snapshot_find(table, text, &snapshot)) {
        *when = when_of_snapshot(snapshot.position);
        return true;
    }
    if (bytes_start_with(text, bytes_of_text("@"))) {
        return parse_position(bytes_skip(text, 1), when, error);
    }
    Bytes suffix = bytes_of_text("-ago");
    if (text.size > suffix.size && bytes_equal(bytes_skip(text, text.size - suffix.size), suffix)) {
        return parse_age(table->txn, bytes_first(text, text.size - suffix.size), when);
    }
    uint64_t number = 0;
    if (text.size == DIGITS_OF_SECONDS && count_parse(text, UINT64_MAX, &number)) {
        return error_set(error, EINVAL,
                         "%s looks like seconds since 1970; give milliseconds, as %s000",
                         NAME_SHOWN(text), NAME_SHOWN(text));
    }
    Millis time = 0;
    Error ignored = {0};
    if (!time_parse(text, &time, &ignored)) {
        return error_set(error, EINVAL,
                         "'%s' is not a time or a snapshot of the table; give milliseconds since "
                         "1970, ISO 8601 such as 2030-01-31T12:00:00Z, an age such as 10m-ago, or "
                         "@POSITION",
                         NAME_SHOWN(text));
    }
    /* A position that is taken for a time would lie ages ahead, and show the present. */
    if (position_ending(time) == POSITION_LIMIT - 1 && time < TIMESTAMP_LIMIT - 1 &&
        (Position)time <= position_ending(table->txn->now) &&
        (Position)time > position_ending(table->txn->now) / 2) {
        return error_set(error, EINVAL, "%s looks like a position; write @%s", NAME_SHOWN(text),
                         NAME_SHOWN(text));
    }
    *when = when_at_time(time);
    return true;
}

static bool check_time(Table *table, Millis time) {
    Millis earliest = journal_exact_from(table);
    if (time >= earliest) {
        return txn_ok(table->txn);
    }
    return error_set(table->txn->error, ERANGE,
                     "some of what the table held at %" G_GINT64_FORMAT
                     " has been discarded; the earliest time that works is %" G_GINT64_FORMAT
                     "%s, or use .kept for the versions that are left",
                     time, earliest,
                     journal_is_on(table) ? "" : ", so set user.journal to keep more");
}

static bool check_exact(Table *table, When when) {
    if (when.time != TIME_NEVER) {
        return check_time(table, when.time);
    }
    return when.is_snapshot || journal_check_position(table, when.position);
}

static bool shows(const Table *past, When when) {
    When shown = past_when(past);
    return shown.time == when.time && shown.position == when.position &&
           shown.is_snapshot == when.is_snapshot;
}

/* A view asks again for each row that it looks up. */
Table *table_at(Table *table, When when) {
    if (table->last_past == NULL || !shows(table->last_past, when)) {
        table->last_past = check_exact(table, when) ? past_open(table, when) : NULL;
    }
    return table->last_past;
}

static void add_dropped_families(Txn *txn, Bytes alterations, GArray *names) {
    Decoder decoder = decoder_of(alterations);
    RecordedAlteration alteration;
    while (alteration_next(&decoder, &alteration)) {
        if (alteration.kind == ALTERATION_FAMILY && alteration.before != 0) {
            Bytes name = arena_copy(&txn->arena, alteration.name);
            g_array_append_val(names, name);
        }
    }
}

GArray *past_former_families(const Table *past) {
    GArray *names = g_array_new(FALSE, FALSE, sizeof(Bytes));
    When when = past_when(past);
    const SchemaJournal *journal = &past->schema->journal;
    for (size_t i = 0; when.is_snapshot && i < journal->snapshot_count; i++) {
        if (journal->snapshots[i].position == when.position) {
            add_dropped_families(past->txn, journal->snapshots[i].settings, names);
        }
    }
    Table *table = table_get(past->txn, past->id);
    if (!when.is_snapshot && journal_is_on(table)) {
        g_autoptr(EngineScan) scan = entry_records_scan(table, when.position, POSITION_LIMIT, true);
        StoredEntry entry;
        while (entry_records_next(table->txn, scan, &entry)) {
            add_dropped_families(past->txn, entry.shown.alterations, names);
        }
    }
    bytes_sort_unique(names);
    return names;
}

Millis past_family_ttl(const Table *past, Bytes family) {
    Column first;
    if (!column_make(&first, family, BYTES_EMPTY, past->txn->error)) {
        return 0;
    }
    KnownColumn column = {.key = column_bytes(&first)};
    return family_ttl_of(past->schema, &column, past_when(past).position + 1).duration;
}

bool past_had_family(const Table *past, Bytes family) {
    g_autoptr(GArray) names = past_former_families(past);
    for (guint i = 0; i < names->len; i++) {
        if (bytes_equal(g_array_index(names, Bytes, i), family)) {
            return true;
        }
    }
    return false;
}

Millis past_steady_until(Table *table) {
    Millis soonest = table->txn->now + 1;
    JournalState state;
    if (journal_id(table) == 0) {
        return TIME_NEVER;
    }
    if (!journal_state_get(table, &state) || state.scrub_key.size > 0 ||
        lineage_records_exist(table)) {
        return soonest;
    }
    Millis until = state.scrub_due;
    g_autoptr(EngineScan) scan = entry_records_scan(table, state.measured, POSITION_LIMIT, false);
    StoredEntry entry;
    while (entry_records_next(table->txn, scan, &entry)) {
        until = MIN(until, entry.deadline);
    }
    return MAX(until, soonest);
}
