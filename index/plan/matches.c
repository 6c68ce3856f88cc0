#include "index/plan/matches.h"

#include "index/database_private.h"
#include "index/plan/filter.h"
#include "index/plan/parallel.h"
#include "index/plan/table_walk.h"
#include "store/row_count.h"

enum {
    /* What matches_pause returns, unless it returns the name of a cached set, which is odd. */
    RESUME_SCAN = 2,
    RESUME_INDEXES = 4,
    /* A set with fewer candidates left is not cached, but made again for the next page. */
    FEW_CANDIDATES = 128,
    MOST_CANDIDATE_BYTES = 32 << 20,
};

/*
 * A candidate is a row key that the indexes gave. Its payload is empty if the row must be looked
 * up. Otherwise the row has passed its route's tests, and the payload holds the ViewReading that it
 * is good for, the row's id and its covered cells.
 */

struct Matches {
    const Query *query;
    Plan plan;
    Filter filter;
    bool (*next)(Matches *matches, Row *row);
    uint64_t lookups;

    TableWalk rows;
    uint64_t scanned_matches;
    bool only_counts;
    GArray *slices; /* of the rest of a long scan */
    guint slices_begun;
    Decoder sliced_keys;

    IndexWalk entries;
    Filter inside;
    CellSpace space;

    KeySet *set;
    SetScan candidates;
    bool trusts_candidates;
};

static SetCache *cache_of(const Matches *matches) {
    return database_of(matches->query->table->txn->store)->sets;
}

static void end_walk(Matches *matches) {
    tally_add(matches->query->table->txn, TALLY_ROWS_SCANNED, matches->rows.read);
    matches->rows.read = 0;
    table_walk_close(&matches->rows);
}

/* Each slice has the keys that matched, and then perhaps rows that are still to test. */
static bool next_sliced(Matches *matches, Row *row) {
    Table *table = matches->query->table;
    while (cancellation_step(table->txn->cancellation, table->txn->error) && txn_ok(table->txn)) {
        if (matches->sliced_keys.left > 0) {
            return row_get(table, decode_string(&matches->sliced_keys), row);
        }
        if (matches->slices_begun > 0 && table_walk_next(&matches->rows, row)) {
            if (filter_passes(&matches->filter, row)) {
                return true;
            }
        } else if (matches->slices_begun < matches->slices->len) {
            const Slice *slice = &g_array_index(matches->slices, Slice, matches->slices_begun++);
            end_walk(matches);
            table_walk_open(&matches->rows, table, matches->plan.keys, &slice->range);
            matches->sliced_keys = decoder_of(bytes_of_buffer(slice->keys));
        } else {
            break;
        }
    }
    return false;
}

/* Threads do not help a listing, which reads only keys and stops when its page is full. */
static bool gains_by_threads(const Matches *matches) {
    const Query *query = matches->query;
    return parallel_is_possible(query) &&
           (matches->only_counts || (query->reading != READ_KEYS &&
                                     !parallel_is_dense(matches->scanned_matches, LONG_SCAN)));
}

static bool go_on_in_parallel(Matches *matches, const KeyRange *rest, Row *row) {
    if (matches->slices == NULL) {
        matches->slices =
            parallel_scan(matches->query, matches->plan.keys, rest, !matches->only_counts);
    }
    matches->slices_begun = 0;
    matches->sliced_keys = decoder_of(BYTES_EMPTY);
    matches->next = next_sliced;
    if (matches->only_counts) {
        return false;
    }
    return next_sliced(matches, row);
}

static bool next_scanned(Matches *matches, Row *row) {
    while (table_walk_next(&matches->rows, row)) {
        if (matches->rows.read == LONG_SCAN && gains_by_threads(matches)) {
            KeyRange rest = *matches->query->range;
            if (rest.reverse) {
                range_keep_up_to(&rest, row->key);
            } else {
                range_keep_from(&rest, row->key);
            }
            matches->rows.read--;
            return go_on_in_parallel(matches, &rest, row);
        }
        if (filter_passes(&matches->filter, row)) {
            matches->scanned_matches++;
            return true;
        }
    }
    return false;
}

static bool look_up(Matches *matches, Bytes key, Row *row) {
    matches->lookups++;
    return row_get(matches->query->table, key, row) && filter_passes(&matches->filter, row);
}

/* The next entry that may match, as a row. It is `sure` if it has passed the probe's tests. */
static bool next_entry(Matches *matches, Row *row, bool *sure) {
    const Query *query = matches->query;
    const Index *index = matches->entries.bounds->index;
    Entry entry;
    while (index_walk_next_entry(&matches->entries, &entry)) {
        *sure = entry_is_complete(&entry, index);
        Bytes cells =
            *sure ? entry_cells(&entry, query->table, index, &matches->space) : BYTES_EMPTY;
        *row = entry_row(query->table, entry.row, entry.id, cells);
        if (range_contains(query->range, entry.row) &&
            (!*sure || filter_passes(&matches->inside, row))) {
            return true;
        }
    }
    return false;
}

static void begin_probe(Matches *matches, const Probe *probe) {
    const Query *query = matches->query;
    filter_clear(&matches->inside);
    filter_init(&matches->inside, query->table, query->pool, &probe->inside);
    if (probe->bounds.index == NULL) {
        end_walk(matches);
        table_walk_open(&matches->rows, query->table, probe->bounds.of[0], query->range);
        return;
    }
    KeyRange range;
    plan_entry_range(&matches->plan.run, query, &range);
    index_walk_close(&matches->entries);
    index_walk_open(&matches->entries, query->table->txn, &probe->bounds, &range,
                    TALLY_ENTRIES_READ);
}

static bool next_probed(Matches *matches, const Probe *probe, Row *row, bool *sure) {
    if (probe->bounds.index != NULL) {
        return next_entry(matches, row, sure);
    }
    *sure = true;
    while (table_walk_next(&matches->rows, row)) {
        if (filter_passes(&matches->inside, row)) {
            *row = entry_row(row->table, row->key, row->id, BYTES_EMPTY);
            return true;
        }
    }
    return false;
}

static bool next_streamed(Matches *matches, Row *row) {
    bool sure = false;
    while (next_entry(matches, row, &sure)) {
        if (sure && !matches->plan.looks_up) {
            return true;
        }
        index_walk_expect_rows(&matches->entries, matches->query->table, matches->lookups);
        if (look_up(matches, row->key, row)) {
            return true;
        }
    }
    return false;
}

/* The rows of a route that are also in `within`, which may be NULL. NULL if they are too many. */
static KeySet *collect(Matches *matches, const Route *route, const KeySet *within, bool is_main) {
    const Query *query = matches->query;
    Txn *txn = query->table->txn;
    g_autoptr(Sorter) sorter = sorter_new(store_options(txn->store)->scratch, SORTER_USUAL_MEMORY);
    g_autoptr(GString) payload = g_string_new(NULL);
    size_t bytes = 0;
    for (size_t i = 0; i < route->count; i++) {
        begin_probe(matches, route->probes[i]);
        Row row;
        bool sure = false;
        while (next_probed(matches, route->probes[i], &row, &sure)) {
            /* The row's payload in `within`, which is empty if the row must be looked up. */
            Bytes earlier = bytes_of("", 1);
            if (within != NULL && !key_set_get(within, row.key, &earlier)) {
                continue;
            }
            payload->len = 0;
            if (sure && earlier.size > 0 && !matches->plan.looks_up) {
                buffer_add_varint(payload, query->reading);
                buffer_add_varint(payload, row.id);
                buffer_add(payload,
                           is_main && query->reading != READ_KEYS ? row.packed : BYTES_EMPTY);
            }
            sorter_add(sorter, row.key, bytes_of_buffer(payload), txn->error);
            bytes += row.key.size + payload->len;
            if (bytes > MOST_CANDIDATE_BYTES) {
                return NULL;
            }
        }
    }
    return key_set_from(query->table, sorter);
}

/* The main route comes last, since its entries give the rows. */
static KeySet *collect_all(Matches *matches) {
    KeySet *set = NULL;
    for (size_t i = matches->plan.count; i > 0; i--) {
        g_autoptr(KeySet) within = set;
        set = collect(matches, &matches->plan.routes[i - 1], within, i == 1);
        if (set == NULL) {
            break;
        }
    }
    return set;
}

static void expect_candidates(const Matches *matches) {
    const Table *table = matches->query->table;
    SetScan ahead = matches->candidates;
    SetRecord record;
    for (size_t count = rows_to_expect(table->txn, matches->lookups); count > 1; count--) {
        if (!set_scan_next(&ahead, &record)) {
            return;
        }
        row_expect(table->txn, table->id, record.key);
    }
}

static bool next_candidate(Matches *matches, Row *row) {
    const Query *query = matches->query;
    Txn *txn = query->table->txn;
    while (cancellation_step(txn->cancellation, txn->error) && txn_ok(txn)) {
        SetRecord record;
        if (!set_scan_next(&matches->candidates, &record)) {
            if (matches->set->name != 0) {
                set_cache_drop(cache_of(matches), matches->set->name);
            }
            break;
        }
        Decoder decoder = decoder_of(record.payload);
        uint64_t reading = decode_varint(&decoder);
        if (matches->trusts_candidates && record.payload.size > 0 && reading == query->reading) {
            uint64_t id = decode_varint(&decoder);
            *row = entry_row(query->table, record.key, id, decode_rest(&decoder));
            return true;
        }
        expect_candidates(matches);
        if (look_up(matches, record.key, row)) {
            return true;
        }
    }
    return false;
}

void matches_rewind(Matches *matches) {
    const Query *query = matches->query;
    const Plan *plan = &matches->plan;
    if (plan->run.size > 0) {
        begin_probe(matches, plan->routes[0].probes[0]);
        matches->next = next_streamed;
    } else if (matches->set != NULL) {
        matches->candidates = set_scan_open(matches->set, query->range);
        matches->next = next_candidate;
    } else {
        end_walk(matches);
        table_walk_open(&matches->rows, query->table, plan->keys, query->range);
        matches->scanned_matches = 0;
        matches->next = next_scanned;
    }
}

static void begin(Matches *matches) {
    Plan *plan = &matches->plan;
    if (plan->count > 0 && plan->run.size == 0) {
        matches->set = collect_all(matches);
        matches->trusts_candidates = true;
        plan->scan_was_cheaper = matches->set == NULL;
        plan->count = matches->set != NULL ? plan->count : 0;
    }
    matches_rewind(matches);
}

Matches *matches_open(const Query *query, uint64_t resume) {
    Matches *matches = g_new0(Matches, 1);
    matches->query = query;
    filter_init(&matches->filter, query->table, query->pool, query->expr);
    plan_init(&matches->plan, query);
    /* A later page reuses the cached candidates, since a listing may omit rows added meanwhile. */
    matches->set = resume % 2 == 1 ? set_cache_get(cache_of(matches), resume) : NULL;
    if (matches->set != NULL) {
        matches->trusts_candidates = moment_holds(&matches->set->moment, query->table);
    } else if (resume != RESUME_SCAN && !query->is_slice) {
        Query going_on = *query;
        going_on.keeps_to_indexes = resume != RESUME_NOTHING;
        plan_use_indexes(&matches->plan, &going_on);
    }
    begin(matches);
    return matches;
}

void matches_close(Matches *matches) {
    if (matches == NULL) {
        return;
    }
    const Txn *txn = matches->query->table->txn;
    tally_add(txn, TALLY_TABLE_LOOKUPS, matches->lookups);
    g_clear_pointer(&matches->slices, g_array_unref);
    key_set_unref(matches->set);
    filter_clear(&matches->inside);
    index_walk_close(&matches->entries);
    end_walk(matches);
    filter_clear(&matches->filter);
    plan_clear(&matches->plan);
    g_free(matches);
}

bool matches_next(Matches *matches, Row *row) {
    return matches->next(matches, row);
}

bool matches_would_scan(const Matches *matches) {
    return matches->next == next_scanned && matches->slices == NULL;
}

uint64_t matches_count(Matches *matches) {
    uint64_t count = 0;
    if (query_takes_all(matches->query) && row_count_live(matches->query->table, &count)) {
        return count;
    }
    matches->only_counts = true;
    if (matches_would_scan(matches) && parallel_is_possible(matches->query) &&
        parallel_is_known_long(matches->query, matches->plan.keys)) {
        matches->slices =
            parallel_scan(matches->query, matches->plan.keys, matches->query->range, false);
    } else {
        Row row;
        while (matches->next(matches, &row)) {
            count++;
        }
    }
    for (guint i = 0; matches->slices != NULL && i < matches->slices->len; i++) {
        count += g_array_index(matches->slices, Slice, i).matches;
    }
    return count;
}

uint64_t matches_pause(Matches *matches) {
    KeySet *set = matches->set;
    if (set == NULL) {
        return matches->plan.count > 0 ? RESUME_INDEXES : RESUME_SCAN;
    }
    if (matches->candidates.high - matches->candidates.low > FEW_CANDIDATES) {
        set_cache_keep(cache_of(matches), set);
    }
    return set->name != 0 ? set->name : RESUME_INDEXES;
}

const Plan *matches_plan(const Matches *matches) {
    return &matches->plan;
}
