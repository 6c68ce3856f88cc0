#include "index/view/walk.h"

#include "index/plan/filter.h"
#include "index/plan/matches.h"
#include "index/plan/ordered.h"
#include "index/plan/table_walk.h"
#include "index/value.h"
#include "index/view/slices.h"

struct ViewWalk {
    const View *view;
    const Shape *shape;
    Table *present;
    Query query; /* its `limit` counts down as rows are given */
    KeyRange range;
    /* Unless the query reads the past itself, each row that it finds is looked up in this table. */
    Table *past_table;
    Filter past;

    /* `matches` reads in key order and `ordered` in index order. After a failure neither is set. */
    Matches *matches;
    Ordered *ordered;
    const Entry *entry;

    Key last; /* a row key, an entry's key, or its values up to the level's */
    GString *position;
};

static ViewWalk *new_walk(Table *table, const View *view, ViewReading reading) {
    const Shape *shape = view_shape(view);
    ViewWalk *walk = g_new0(ViewWalk, 1);
    walk->view = view;
    walk->shape = shape;
    walk->query = (Query){.table = table,
                          .pool = shape->current.pool,
                          .expr = shape->current.expr,
                          .range = &walk->range,
                          .reading = view_is_past(view) ? READ_ROWS : reading,
                          .columns = shape->columns,
                          .limit = NO_LIMIT};
    range_copy(&walk->range, &shape->range);
    Table *source = view_table(table, view);
    walk->past_table = source != table ? source : NULL;
    /* An index, or a condition before the time, chooses among the rows as they are now. */
    if (walk->past_table != NULL && shape->level.index == 0 && shape->current.expr == NULL) {
        walk->query.table = g_steal_pointer(&walk->past_table);
        walk->query.pool = shape->past.pool;
        walk->query.expr = shape->past.expr;
        filter_init(&walk->past, table, NULL, NULL);
    } else {
        filter_init(&walk->past, table, shape->past.pool, shape->past.expr);
    }
    walk->present = table;
    return walk;
}

static ViewWalk *start(ViewWalk *walk, uint64_t resume) {
    const Level *level = &walk->shape->level;
    if (level->index == 0) {
        walk->matches = matches_open(&walk->query, resume);
        return walk;
    }
    const Index *index = view_index(walk->query.table, walk->view);
    if (index != NULL) {
        walk->ordered = ordered_open(&walk->query, index, level->depth);
    }
    return walk;
}

ViewWalk *view_walk_open_part(Table *table, const View *view, const KeyRange *range) {
    ViewWalk *walk = new_walk(table, view, READ_KEYS);
    range_keep_within(&walk->range, range);
    return start(walk, RESUME_NOTHING);
}

void view_walk_close(ViewWalk *walk) {
    if (walk != NULL) {
        matches_close(walk->matches);
        ordered_close(walk->ordered);
        filter_clear(&walk->past);
        buffer_free(walk->position);
        g_free(walk);
    }
}

/* Replaces a current row by its past state. Returns whether it existed then. `past` may be NULL. */
static bool move_to_time(Row *row, Table *past, Millis kept_time) {
    if (past != NULL) {
        return row_get(past, row->key, row);
    }
    if (kept_time == TIME_NEVER) {
        return true;
    }
    row->as_of = kept_time;
    return row_has_cells(row);
}

/*
 * Tests the row's whole values against the .range steps, since an entry's key may hold only their
 * start.
 */
static bool is_within_value_ranges(const View *view, const Row *row) {
    g_autoptr(GString) large = g_string_new(NULL);
    for (; view != NULL; view = view->wider) {
        Cell cell;
        if (view->low.size + view->high.size == 0 || !row_get_cell(row, view->column, &cell)) {
            continue;
        }
        Bytes line = value_as_line(value_load(row->table->txn, &cell.value, large));
        if ((view->low.size > 0 && value_compare(line, view->low) < 0) ||
            (view->high.size > 0 && value_compare(line, view->high) >= 0)) {
            return false;
        }
    }
    return true;
}

/* Applies the steps that the range of entries could not. */
static bool entry_is_in_view(const ViewWalk *walk, const Row *row) {
    const Level *level = &walk->shape->level;
    if (!range_contains(&level->rows, row->key)) {
        return false;
    }
    if (!level->has_ranges || !walk->entry->cut) {
        return true;
    }
    Row whole;
    return row_get(row->table, row->key, &whole) && is_within_value_ranges(walk->view, &whole);
}

static bool next_in_index(ViewWalk *walk, Row *row) {
    if (walk->ordered == NULL) {
        return false;
    }
    do {
        walk->entry = ordered_next(walk->ordered, row);
    } while (walk->entry != NULL && !entry_is_in_view(walk, row));
    return walk->entry != NULL;
}

bool view_walk_next(ViewWalk *walk, Row *row) {
    if (walk->query.limit == 0) {
        return false;
    }
    bool was_there = false;
    while (!was_there) {
        bool found =
            walk->matches != NULL ? matches_next(walk->matches, row) : next_in_index(walk, row);
        if (!found) {
            return false;
        }
        was_there = move_to_time(row, walk->past_table, walk->shape->time) &&
                    filter_passes(&walk->past, row);
    }
    if (walk->query.limit != NO_LIMIT) {
        walk->query.limit--;
    }
    /* Nothing resumes a slice, so it is spared the copy. */
    if (!walk->query.is_slice) {
        key_set(&walk->last, walk->matches != NULL ? row->key : walk->entry->key);
    }
    return true;
}

static uint64_t limit_of(const Shape *shape) {
    return shape->counted_by != NULL ? shape->counted_by->limit : NO_LIMIT;
}

void view_walk_rewind(ViewWalk *walk) {
    walk->query.limit = limit_of(walk->shape);
    walk->last.size = 0;
    if (walk->matches != NULL) {
        matches_rewind(walk->matches);
    } else if (walk->ordered != NULL) {
        ordered_rewind(walk->ordered);
    }
}

const Entry *view_walk_next_value(ViewWalk *walk, size_t depth) {
    Row row;
    if (!view_walk_next(walk, &row)) {
        return NULL;
    }
    key_set(&walk->last, entry_prefix(walk->entry, depth));
    ordered_skip(walk->ordered, key_bytes(&walk->last));
    return walk->entry;
}

/* Reads a view that ends with a .limit step, to see what range of keys it covers. */
static void find_limited_range(Table *table, const View *limit, Unit unit, KeyRange *range) {
    g_autoptr(ViewWalk) walk = view_walk_open(table, limit, unit, READ_KEYS, BYTES_EMPTY);
    bool more = true;
    while (more) {
        Row row;
        more = unit == UNIT_ROWS ? view_walk_next(walk, &row)
                                 : view_walk_next_value(walk, limit->shape.level.depth) != NULL;
    }
    range_copy(range, &walk->range);
    if (limit->limit == 0) {
        range_keep_none(range);
    } else if (walk->query.limit == 0 && unit == UNIT_ROWS) {
        range_keep_through(range, key_bytes(&walk->last));
    } else if (walk->query.limit == 0) {
        KeyRange last;
        range_set_under(&last, key_bytes(&walk->last), NULL);
        Key *open_end = range->reverse ? &last.high : &last.low;
        open_end->size = 0;
        range_keep_within(range, &last);
    }
}

static void keep_within_limit(KeyRange *range, Table *table, const View *limit, Unit unit) {
    if (limit == NULL) {
        return;
    }
    KeyRange limited;
    if (!limit_cache_get_range(limit->cache, table, unit, &limited)) {
        find_limited_range(table, limit, unit, &limited);
        limit_cache_put_range(limit->cache, table, unit, &limited);
    }
    range_keep_within(range, &limited);
}

void view_walk_keep_limited(KeyRange *range, Table *table, const View *view, Unit unit) {
    const Shape *shape = view_shape(view);
    keep_within_limit(range, table,
                      shape->counted_by != NULL ? shape->counted_by : shape->bounded_by, unit);
}

/*
 * A position holds the rest of the limit, the result of matches_pause, the range's end as earlier
 * limits set it, and the last key. So resuming never counts rows again.
 */
Bytes view_walk_position(ViewWalk *walk) {
    if (walk->position == NULL) {
        walk->position = g_string_new(NULL);
    }
    GString *position = walk->position;
    if (walk->last.size > 0) {
        const Key *end = walk->range.reverse ? &walk->range.low : &walk->range.high;
        position->len = 0;
        buffer_add_varint(position, walk->query.limit + 1);
        buffer_add_varint(position, walk->matches != NULL ? matches_pause(walk->matches) : 0);
        buffer_add_string(position, walk->shape->bounded_by != NULL ? key_bytes(end) : BYTES_EMPTY);
        buffer_add(position, key_bytes(&walk->last));
    }
    return bytes_of_buffer(position);
}

static ViewWalk *go_on(ViewWalk *walk, Unit unit, Bytes position) {
    KeyRange *range = &walk->range;
    walk->position = g_string_new_len((const char *)position.data, (gssize)position.size);
    Decoder decoder = decoder_of(position);
    walk->query.limit = decode_varint(&decoder) - 1;
    uint64_t resume = decode_varint(&decoder);
    Bytes end = decode_string(&decoder);
    Bytes last = decode_rest(&decoder);
    if (end.size > 0 && range->reverse) {
        range_keep_from(range, end);
    } else if (end.size > 0) {
        range_keep_below(range, end);
    }
    if (unit == UNIT_ROWS) {
        range_keep_after(range, last);
    } else {
        range_keep_past_prefix(range, last);
    }
    return start(walk, resume);
}

static ViewWalk *start_at_first_row(ViewWalk *walk, Unit unit) {
    walk->query.limit = limit_of(walk->shape);
    keep_within_limit(&walk->range, walk->present, walk->shape->bounded_by, unit);
    return start(walk, RESUME_NOTHING);
}

ViewWalk *view_walk_open(Table *table, const View *view, Unit unit, ViewReading reading,
                         Bytes position) {
    ViewWalk *walk = new_walk(table, view, reading);
    return position.size > 0 ? go_on(walk, unit, position) : start_at_first_row(walk, unit);
}

/* Sets the key by which the view orders a row. False if its index leaves the row out. */
static bool find_stored_key(const View *view, const Row *row, Key *key) {
    const Level *level = &view->shape.level;
    if (level->index == 0) {
        key_set(key, row->key);
        return true;
    }
    const Index *index = view_index(row->table, view);
    NewEntry entry;
    if (index == NULL || !entry_make_key(&entry, index, &(Cells){.row = row, .live = true})) {
        return false;
    }
    key_set(key, key_bytes(&entry.key));
    return range_contains(&level->rows, row->key) &&
           (!level->has_ranges || is_within_value_ranges(view, row));
}

/* Whether the row as it is now meets the steps before the view's time. */
static bool is_chosen_now(Table *table, const View *view, Bytes key, Row *row, Key *stored) {
    const Shape *shape = &view->shape;
    if (!row_get(table, key, row) || !find_stored_key(view, row, stored)) {
        return false;
    }
    g_auto(Filter) current;
    filter_init(&current, table, shape->current.pool, shape->current.expr);
    return filter_passes(&current, row);
}

bool view_walk_get(Table *table, const View *view, Bytes key, Row *row) {
    if (view == NULL || key.size > NAME_MAX_SIZE) {
        return row_get(table, key, row);
    }
    const Shape *shape = &view->shape;
    Key stored;
    key_set(&stored, key);
    bool asks_present =
        !view_is_past(view) || shape->level.index != 0 || shape->current.expr != NULL;
    if (asks_present && !is_chosen_now(table, view, key, row, &stored)) {
        return false;
    }
    if (!range_contains(&shape->range, key_bytes(&stored))) {
        return false;
    }
    if (view_is_past(view)) {
        g_auto(Filter) past;
        filter_init(&past, table, shape->past.pool, shape->past.expr);
        if (!view_get_any(table, view, key, row) || !filter_passes(&past, row)) {
            return false;
        }
    }
    KeyRange limited;
    range_set_all(&limited);
    view_walk_keep_limited(&limited, table, view, UNIT_ROWS);
    return range_contains(&limited, key_bytes(&stored)) && txn_ok(table->txn);
}

bool view_get_any(Table *table, const View *view, Bytes key, Row *row) {
    Table *source = view_table(table, view);
    if (source == NULL || !row_get(source, key, row)) {
        return false;
    }
    return move_to_time(row, NULL, view_shape(view)->time);
}

uint64_t view_walk_count(ViewWalk *walk) {
    if (walk->matches != NULL && walk->query.limit == NO_LIMIT && walk->shape->time == TIME_NEVER &&
        walk->past_table == NULL) {
        return matches_count(walk->matches);
    }
    uint64_t count = 0;
    Row row;
    while (view_walk_next(walk, &row)) {
        count++;
    }
    return count;
}

void view_walk_explain(const ViewWalk *walk, GString *text) {
    if (walk->matches != NULL) {
        plan_explain(matches_plan(walk->matches), &walk->query, text);
    } else if (walk->ordered != NULL) {
        ordered_explain(walk->ordered, text);
    }
}

static ViewWalk *open_for_visit(Table *table, const View *view, const GArray *columns) {
    ViewWalk *walk = new_walk(table, view, columns != NULL ? READ_COLUMNS : READ_ROWS);
    walk->query.columns = columns;
    return start_at_first_row(walk, UNIT_ROWS);
}

static bool is_long_scan(const ViewWalk *walk) {
    if (walk->matches == NULL || !parallel_is_possible(&walk->query)) {
        return false;
    }
    if (!matches_would_scan(walk->matches)) {
        return false;
    }
    const Plan *plan = matches_plan(walk->matches);
    if (parallel_is_known_long(&walk->query, plan->keys)) {
        return true;
    }
    g_auto(TableWalk) rows;
    table_walk_open(&rows, walk->query.table, plan->keys, &walk->range);
    bool more = true;
    while (more && rows.read < LONG_SCAN) {
        Row row;
        more = table_walk_next(&rows, &row);
    }
    return more;
}

GArray *view_walk_slices(const ViewWalk *walk) {
    return is_long_scan(walk) ? parallel_split(walk->present, &walk->range) : NULL;
}

ViewWalk *view_walk_open_slices(Table *table, const View *view) {
    ViewWalk *walk = new_walk(table, view, READ_ROWS);
    walk->query.is_slice = true;
    return start(walk, RESUME_NOTHING);
}

void view_walk_move(ViewWalk *walk, const KeyRange *slice) {
    range_copy(&walk->range, slice);
    matches_rewind(walk->matches);
}

static void give_rows(ViewWalk *walk, const RowVisitor *visitor, void *state) {
    const Txn *txn = walk->query.table->txn;
    Row row;
    while (txn_ok(txn) && view_walk_next(walk, &row)) {
        visitor->take(state, &row);
    }
}

typedef struct {
    const View *view;
    const RowVisitor *visitor;
} Visit;

static void visit_slices(SliceQueue *queue, Table *table, void *context) {
    const Visit *visit = context;
    void *state = visit->visitor->begin(visit->visitor->context, table);
    g_autoptr(ViewWalk) walk = view_walk_open_slices(table, visit->view);
    Slice *slice = slice_queue_take(queue, table);
    while (slice != NULL) {
        /* The order is of no account, and forward is faster. */
        slice->range.reverse = false;
        view_walk_move(walk, &slice->range);
        give_rows(walk, visit->visitor, state);
        slice = slice_queue_take(queue, table);
    }
    visit->visitor->end(state);
}

void view_walk_visit(Table *table, const View *view, const GArray *columns,
                     const RowVisitor *visitor) {
    g_autoptr(ViewWalk) walk = open_for_visit(table, view, columns);
    g_autoptr(GArray) slices = view_walk_slices(walk);
    if (slices != NULL) {
        parallel_run(table, slices, visit_slices, &(Visit){view, visitor});
        return;
    }
    void *state = visitor->begin(visitor->context, table);
    give_rows(walk, visitor, state);
    visitor->end(state);
}

void view_walk_explain_visit(Table *table, const View *view, const GArray *columns, GString *text) {
    g_autoptr(ViewWalk) walk = open_for_visit(table, view, columns);
    view_walk_explain(walk, text);
    if (is_long_scan(walk)) {
        g_string_append(text, "scan: on all cores\n");
    }
}
