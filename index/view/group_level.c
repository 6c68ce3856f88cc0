/*
 * A listing comes in pages, and `ls -l` then looks up each name. So the values of a level are kept
 * in a set, which has two records for each:
 *
 *   BY_NAME, the name          the number of its first line; its witness; the value, if the name
 *                              is shortened
 *   IN_ORDER, that number (8)  the name
 *
 * A witness is the key of a row that had the value. Any commit outdates the set, and on a cluster
 * so does time. Reading that one row then saves each lookup a scan. Finding witnesses would slow
 * every listing, so they are empty until many of its names have been looked up without them.
 */
#include "index/view/group_level.h"

#include "index/database_private.h"
#include "index/view/lines.h"
#include "index/view/sorted.h"
#include "index/view/steps.h"
#include "index/view/value_name.h"

enum {
    BY_NAME = 1,
    IN_ORDER = 2,
    SORT_MEMORY = 64 << 20,
    LOOKUPS_BEFORE_WITNESSES = 32,
    RECORDS_PER_VALUE = 2,
};

struct GroupValues {
    KeySet *set; /* NULL if there are no values */
    SetScan scan;
    SetRecord last;
    GString *position;
};

static SetCache *cache_of(const Table *table) {
    return database_of(table->txn->store)->sets;
}

static Bytes key_by_name(Key *key, Bytes name) {
    key->size = 0;
    key_add_byte(key, BY_NAME);
    key_add(key, name);
    return key_bytes(key);
}

static Bytes key_in_order(Key *key, uint64_t number) {
    key->size = 0;
    key_add_byte(key, IN_ORDER);
    key_add_number(key, number);
    return key_bytes(key);
}

/* Sorts the level's value in each line by its name. The first line with a name stays first. */
static Sorter *sort_by_name(Table *table, const View *view, const ViewTerm *witness) {
    Txn *txn = table->txn;
    Sorter *sorter = sorter_new(store_options(txn->store)->scratch, SORT_MEMORY);
    size_t field = witness != NULL ? term_list_find(&view->shape.grouping.fields, witness) : 0;
    g_autoptr(Lines) lines = lines_open(table, view);
    g_autoptr(GString) payload = g_string_new(NULL);
    Line line;
    for (uint64_t number = 0; lines_next(lines, &line); number++) {
        const ExprValue *value = &line.fields[view->shape.grouping.depth];
        Name name;
        value_name_of(&name, value);
        NamedValue named;
        value_name_parse(&named, name_bytes(&name));
        payload->len = 0;
        buffer_add_varint(payload, number);
        buffer_add_string(payload, witness != NULL ? line.fields[field].line : BYTES_EMPTY);
        buffer_add(payload, named.is_cut ? value->line : BYTES_EMPTY);
        if (!sorter_add(sorter, name_bytes(&name), bytes_of_buffer(payload), txn->error)) {
            break;
        }
    }
    return sorter;
}

/* `witness` is the view's total that gives the witnesses, or NULL. */
static KeySet *make_set(Table *table, const View *view, const ViewTerm *witness) {
    Txn *txn = table->txn;
    g_autoptr(Sorter) names = sort_by_name(table, view, witness);
    if (!txn_ok(txn) || !sorter_rewind(names, txn->cancellation, txn->error)) {
        return NULL;
    }
    g_autoptr(Sorter) records = sorter_new(store_options(txn->store)->scratch, SORT_MEMORY);
    Key previous = {0};
    Bytes name;
    Bytes payload;
    while (txn_ok(txn) && sorter_next(names, &name, &payload, txn->error)) {
        if (bytes_equal(name, key_bytes(&previous))) {
            continue;
        }
        key_set(&previous, name);
        Decoder decoder = decoder_of(payload);
        uint64_t number = decode_varint(&decoder);
        Key key;
        if (sorter_add(records, key_by_name(&key, name), payload, txn->error)) {
            sorter_add(records, key_in_order(&key, number), name, txn->error);
        }
    }
    return key_set_from(table, records);
}

static void keep_set(Table *table, const View *view, KeySet *set) {
    if (set != NULL) {
        set_cache_keep(cache_of(table), set);
        view->group_cache->set = set->name;
    }
}

/* The view's cached set of values, or a new one if the table has changed. */
static KeySet *get_set(Table *table, const View *view) {
    g_autoptr(KeySet) kept = set_cache_get(cache_of(table), view->group_cache->set);
    if (kept != NULL && moment_holds(&kept->moment, table)) {
        return g_steal_pointer(&kept);
    }
    KeySet *set = make_set(table, view, NULL);
    keep_set(table, view, set);
    view->group_cache->misses = 0;
    return set;
}

/* A position is the set's name, and the last value's number and name. */
GroupValues *group_values_open(Table *table, const View *view, Bytes position) {
    GroupValues *values = g_new0(GroupValues, 1);
    values->position = g_string_new(NULL);
    if (!view_has_values(view)) {
        return values;
    }
    Key start = {.size = 1, .data = {IN_ORDER}};
    Decoder decoder = decoder_of(position);
    values->set = set_cache_get(cache_of(table), decode_varint(&decoder));
    /* A set with witnesses may have pushed that of this listing out of the cache. */
    if (values->set == NULL && position.size > 0) {
        values->set = set_cache_get(cache_of(table), view->group_cache->set);
    }
    if (values->set == NULL) {
        values->set = get_set(table, view);
    }
    if (values->set != NULL && position.size > 0) {
        uint64_t number = decode_ordered(&decoder);
        /* In a newer set the value may have another number. */
        Bytes payload;
        if (key_set_get(values->set, key_by_name(&start, decode_rest(&decoder)), &payload)) {
            Decoder newer = decoder_of(payload);
            number = decode_varint(&newer);
        }
        key_in_order(&start, number);
    }
    values->scan = set_scan_after(values->set, key_bytes(&start));
    return values;
}

bool group_values_next(GroupValues *values, Name *name) {
    if (!set_scan_next(&values->scan, &values->last)) {
        return false;
    }
    name->size = values->last.payload.size;
    *bytes_copy(name->text, values->last.payload) = '\0';
    return true;
}

Bytes group_values_position(GroupValues *values) {
    GString *position = g_string_truncate(values->position, 0);
    buffer_add_varint(position, values->set->name);
    buffer_add(position, bytes_skip(values->last.key, 1));
    buffer_add(position, values->last.payload);
    return bytes_of_buffer(position);
}

void group_values_close(GroupValues *values) {
    if (values != NULL) {
        key_set_unref(values->set);
        buffer_free(values->position);
        g_free(values);
    }
}

/* Whether there is a line for every value that some row has. */
static bool keeps_all_lines(const View *view) {
    if (view->shape.sorting.last_cutoff != NULL) {
        return false;
    }
    for (; view != view->shape.grouping.start; view = view->wider) {
        StepKind kind = view->step.kind;
        if (view->has_step && kind != STEP_TOTALS && kind != STEP_SORT && kind != STEP_REVERSE) {
            return false;
        }
    }
    return true;
}

static bool has_rows(Table *table, const View *view) {
    g_autoptr(ViewWalk) walk = view_walk_open(table, view, UNIT_ROWS, READ_KEYS, BYTES_EMPTY);
    Row row;
    return view_walk_next(walk, &row);
}

typedef struct {
    Bytes witness;
    Bytes whole_value; /* empty unless its name is shortened */
} ListedValue;

static bool find_listed(const KeySet *set, Bytes name, ListedValue *listed) {
    Key key;
    Bytes payload;
    if (set == NULL || !key_set_get(set, key_by_name(&key, name), &payload)) {
        return false;
    }
    Decoder decoder = decoder_of(payload);
    decode_varint(&decoder);
    listed->witness = decode_string(&decoder);
    listed->whole_value = decode_rest(&decoder);
    return true;
}

/*
 * Counts a lookup that had no witness. After many it makes the set again with witnesses, at most
 * once for each listing. That would not pay for a few values.
 */
static void miss_witness(Table *table, View *view, const KeySet *last) {
    unsigned misses = atomic_fetch_add(&view->group_cache->misses, 1) + 1;
    if (misses != LOOKUPS_BEFORE_WITNESSES || last->count / RECORDS_PER_VALUE <= misses) {
        return;
    }
    Bytes total = bytes_of_text("min(key)");
    Step step = {.kind = STEP_TOTALS, .first = total, .name = total};
    g_autoptr(View) totalled = view_narrow(table, view, &step);
    if (totalled != NULL) {
        g_autoptr(KeySet) set = make_set(table, totalled, &totalled->terms.each[0]);
        keep_set(table, view, set);
    }
}

/* One row with the value is enough, and is found much sooner than all the groups. */
static View *enter_by_row(Table *table, View *view, const ExprValue *value, Bytes witness) {
    g_autoptr(View) inner = view_narrow_to_value(table, view, value);
    if (inner == NULL) {
        return NULL;
    }
    Row row;
    if (witness.size > 0 && view_walk_get(table, inner, witness, &row)) {
        return g_steal_pointer(&inner);
    }
    return has_rows(table, inner) ? g_steal_pointer(&inner) : NULL;
}

View *group_enter(Table *table, View *view, Bytes name) {
    NamedValue named;
    if (!value_name_parse(&named, name)) {
        return NULL;
    }
    g_autoptr(KeySet) set = set_cache_get(cache_of(table), view->group_cache->set);
    ListedValue listed = {0};
    bool is_listed = find_listed(set, name, &listed);
    bool is_current = set != NULL && moment_holds(&set->moment, table);
    bool goes_by_row = !is_current && (is_listed || !named.is_cut) && keeps_all_lines(view);
    if (!is_current && !goes_by_row) {
        key_set_unref(set);
        set = get_set(table, view);
        is_listed = find_listed(set, name, &listed);
    }
    ExprValue value = {!named.is_none, named.is_cut ? listed.whole_value : named.text};
    if (!goes_by_row) {
        return is_listed ? view_narrow_to_value(table, view, &value) : NULL;
    }
    if (is_listed && listed.witness.size == 0) {
        miss_witness(table, view, set);
    }
    return enter_by_row(table, view, &value, listed.witness);
}
