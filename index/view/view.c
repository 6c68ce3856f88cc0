/* Making, sharing and asking about views. Nothing here reads a row. */
#include "index/view/meaning.h"
#include "index/view/private.h"
#include "store/journal/past.h"
#include "store/journal/snapshots.h"

enum {
    MOST_STEPS = 256
};

const Shape *view_shape(const View *view) {
    static const Shape whole_table = {.time = TIME_NEVER};
    return view != NULL ? &view->shape : &whole_table;
}

View *view_derive(View *wider, Error *error) {
    if (view_shape(wider)->depth == MOST_STEPS) {
        error_set(error, EINVAL, "a view takes at most %d steps; combine some", MOST_STEPS);
        return NULL;
    }
    View *view = g_new0(View, 1);
    g_atomic_ref_count_init(&view->references);
    view->wider = view_ref(wider);
    view->shape = *view_shape(wider);
    view->shape.depth++;
    view->group_cache = arena_take(&view->arena, sizeof *view->group_cache);
    atomic_init(&view->group_cache->set, 0);
    atomic_init(&view->group_cache->misses, 0);
    return view;
}

View *view_ref(View *view) {
    if (view != NULL) {
        g_atomic_ref_count_inc(&view->references);
    }
    return view;
}

void view_unref(View *view) {
    while (view != NULL) {
        bool was_last = g_atomic_ref_count_dec(&view->references);
        if (!was_last) {
            return;
        }
        View *wider = view->wider;
        limit_cache_free(view->cache);
        g_clear_pointer(&view->columns, g_array_unref);
        expr_pool_free(view->pool);
        arena_free(&view->arena);
        g_free(view);
        view = wider;
    }
}

View *view_of_rows(const KeyRange *keys, ExprPool *pool, Expr *condition) {
    View *view = view_derive(NULL, &(Error){0});
    range_copy(&view->shape.range, keys);
    view->pool = pool;
    view->shape.current = (Condition){pool, condition};
    return view;
}

View *view_of_index(uint64_t index) {
    View *view = view_derive(NULL, &(Error){0});
    view->shape.level.index = index;
    return view;
}

const Index *view_index_in_any_state(const Table *table, const View *view) {
    const Index *index = index_with_id(table, view->shape.level.index);
    if (index == NULL) {
        error_set_quiet(table->txn->error, ENOENT);
    }
    return index;
}

const Index *view_index(const Table *table, const View *view) {
    const Index *index = view_index_in_any_state(table, view);
    return index != NULL && index_check_active(index, table->txn->error) ? index : NULL;
}

bool view_has_values(const View *view) {
    const Shape *shape = view_shape(view);
    if (view_has_lines(view)) {
        return shape->grouping.term_count > 0;
    }
    return shape->level.index != 0 && !shape->level.is_last && !shape->level.is_closed;
}

bool view_has_every_row(const View *view) {
    for (; view != NULL; view = view->wider) {
        StepKind kind = view->step.kind;
        if (!view->has_step ||
            (kind != STEP_REVERSE && kind != STEP_SORT && kind != STEP_COLUMNS)) {
            return false;
        }
    }
    return true;
}

bool view_has_lines(const View *view) {
    return view_shape(view)->grouping.start != NULL;
}

size_t view_field_count(const View *view) {
    return view->shape.grouping.term_count + view->shape.grouping.totals.count;
}

const ViewTerm *view_field(const View *view, size_t place) {
    const Grouping *grouping = &view->shape.grouping;
    return place < grouping->term_count ? &grouping->fields.each[place]
                                        : &grouping->totals.each[place - grouping->term_count];
}

bool view_is_past(const View *view) {
    return view_shape(view)->time_step != NULL;
}

Table *view_table(Table *table, const View *view) {
    const Step *step = view_shape(view)->time_step;
    if (step == NULL || step->kind == STEP_KEPT) {
        return table;
    }
    TableSnapshot snapshot;
    if (step->kind == STEP_SNAPSHOT && !table_snapshot_find(table, step->first, &snapshot)) {
        error_set_quiet(table->txn->error, ENOENT);
        return NULL;
    }
    When when;
    return when_parse(table, step->first, &when) ? table_at(table, when) : NULL;
}

bool view_key_range(const View *view, KeyRange *keys) {
    const Shape *shape = view_shape(view);
    range_set_all(keys);
    if (shape->level.index != 0 || shape->is_of_cells) {
        return false;
    }
    range_copy(keys, &shape->range);
    for (; view != NULL; view = view->wider) {
        StepKind kind = view->step.kind;
        bool narrows_keys = kind == STEP_RANGE || kind == STEP_PREFIX || kind == STEP_AFTER;
        if (!view->has_step || (!narrows_keys && kind != STEP_REVERSE && kind != STEP_COLUMNS)) {
            return false;
        }
    }
    return true;
}

bool view_judges_each_row_alone(const View *view) {
    bool is_alone = view_shape(view)->level.index == 0;
    for (; view != NULL && is_alone; view = view->wider) {
        is_alone = !view->has_step || view->step.kind != STEP_LIMIT;
    }
    return is_alone;
}

bool step_sets_time(const Step *step) {
    return step->kind == STEP_AT || step->kind == STEP_KEPT || step->kind == STEP_SNAPSHOT;
}

void step_split_name(const Step *step, Bytes *low, Bytes *high) {
    const uint8_t *dots = memmem(step->name.data, step->name.size, "..", 2);
    *low = bytes_first(step->name, (size_t)(dots - step->name.data));
    *high = bytes_skip(step->name, low->size + 2);
}

void step_narrow_keys(const Step *step, KeyRange *range) {
    /* Keys have at most NAME_MAX_SIZE bytes, so the rest of a longer bound changes nothing. */
    Bytes first = bytes_first(step->first, NAME_MAX_SIZE + 1);
    if (step->kind == STEP_PREFIX) {
        range_keep_prefix(range, first);
    } else if (step->kind == STEP_AFTER) {
        range_keep_after(range, range->reverse ? first : bytes_first(first, NAME_MAX_SIZE));
    } else {
        range_keep_from(range, first);
        if (step->second.size > 0) {
            range_keep_below(range, bytes_first(step->second, NAME_MAX_SIZE + 1));
        }
    }
}

static bool had_family(void *past, Bytes family) {
    return past_had_family(past, family);
}

void view_begin_condition(View *view, Table *table, bool tests_past) {
    view->pool = expr_pool_new();
    expr_pool_set_schema(view->pool, table->schema);
    Table *tested = tests_past ? view_table(table, view) : table;
    if (tested != NULL && tested != table) {
        expr_pool_set_former_families(view->pool, had_family, tested);
    }
}

bool view_depends_on_families(const View *view) {
    return view->pool != NULL && expr_pool_depends_on_families(view->pool);
}

bool view_suits(const View *view, const Table *table) {
    return view->pool == NULL || expr_pool_suits(view->pool, table->schema);
}

bool view_columns(const View *view, const ViewColumn **columns, size_t *count) {
    const GArray *chosen = view_shape(view)->columns;
    *columns = chosen != NULL ? (const ViewColumn *)(const void *)chosen->data : NULL;
    *count = chosen != NULL ? chosen->len : 0;
    return chosen != NULL;
}

bool view_has_column(const View *view, Bytes column) {
    const ViewColumn *columns = NULL;
    size_t count = 0;
    bool has_it = !view_columns(view, &columns, &count);
    for (size_t i = 0; i < count && !has_it; i++) {
        has_it = view_column_takes(&columns[i], column);
    }
    return has_it;
}

GArray *view_tested_columns(const View *view) {
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(Bytes));
    const ExprPool *pools[] = {view_shape(view)->current.pool, view_shape(view)->past.pool};
    for (size_t i = 0; i < G_N_ELEMENTS(pools); i++) {
        for (Slot slot = SLOT_KEY + 1; pools[i] != NULL && slot < expr_pool_slot_count(pools[i]);
             slot++) {
            Bytes column = expr_pool_column(pools[i], slot);
            g_array_append_val(columns, column);
        }
    }
    for (; view != NULL; view = view->wider) {
        for (size_t i = 0; i < view->terms.count; i++) {
            Bytes column = column_bytes(&view->terms.each[i].column);
            if (column.size > 0) {
                g_array_append_val(columns, column);
            }
        }
    }
    return columns;
}
