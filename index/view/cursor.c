/* The calls that read a view. Each hands the work to the part that reads that kind of view. */
#include "index/view/group_level.h"
#include "index/view/level.h"
#include "index/view/lines.h"
#include "index/view/slices.h"
#include "index/view/sorted.h"

struct ViewCursor {
    Table *table;
    const View *view;
    /* One of these four readers is set, or none after a failure. */
    ViewWalk *walk;
    Sorted *sorted;
    GroupValues *values;
    Lines *lines;

    ExprValue *fields; /* the last line's fields, without those that the view does not show */
};

static bool is_sorted(const View *view) {
    return view_shape(view)->sorting.by != NULL;
}

bool view_check_has_rows(const View *view, Error *error) {
    if (view_has_lines(view)) {
        return error_set(error, EINVAL,
                         "the view has lines of totals, not rows; read its .rows files, or go "
                         "down to the rows of a group");
    }
    return true;
}

static ViewCursor *new_cursor(Table *table, const View *view) {
    ViewCursor *cursor = g_new0(ViewCursor, 1);
    cursor->table = table;
    cursor->view = view;
    return cursor;
}

ViewCursor *view_open(Table *table, const View *view, ViewReading reading, Bytes position) {
    ViewCursor *cursor = new_cursor(table, view);
    if (!view_check_has_rows(view, table->txn->error)) {
        return cursor;
    }
    if (is_sorted(view)) {
        cursor->sorted = sorted_open(table, view, reading, position);
    } else {
        cursor->walk = view_walk_open(table, view, UNIT_ROWS, reading, position);
    }
    return cursor;
}

ViewCursor *view_open_values(Table *table, const View *view, Bytes position) {
    ViewCursor *cursor = new_cursor(table, view);
    if (view_has_lines(view)) {
        cursor->values = group_values_open(table, view, position);
    } else {
        cursor->walk = view_walk_open(table, view, UNIT_VALUES, READ_KEYS, position);
    }
    return cursor;
}

ViewCursor *view_open_lines(Table *table, const View *view) {
    ViewCursor *cursor = new_cursor(table, view);
    cursor->lines = lines_open(table, view);
    cursor->fields = g_new(ExprValue, view_field_count(view));
    return cursor;
}

void view_close(ViewCursor *cursor) {
    if (cursor != NULL) {
        view_walk_close(cursor->walk);
        sorted_close(cursor->sorted);
        group_values_close(cursor->values);
        lines_close(cursor->lines);
        g_free(cursor->fields);
        g_free(cursor);
    }
}

bool view_next(ViewCursor *cursor, Row *row) {
    if (cursor->walk != NULL) {
        return view_walk_next(cursor->walk, row);
    }
    if (cursor->sorted != NULL) {
        return sorted_next(cursor->sorted, row);
    }
    return false;
}

bool view_next_value(ViewCursor *cursor, Name *name) {
    if (cursor->values != NULL) {
        return group_values_next(cursor->values, name);
    }
    return level_next_value(cursor->walk, cursor->table, cursor->view, name) != NULL;
}

const ExprValue *view_next_line(ViewCursor *cursor) {
    Line line;
    if (!lines_next(cursor->lines, &line)) {
        return NULL;
    }
    const View *view = cursor->view;
    for (size_t i = 0; i < view_field_count(view); i++) {
        size_t place = term_list_find(&view->shape.grouping.fields, view_field(view, i));
        cursor->fields[i] = line.fields[place];
    }
    return cursor->fields;
}

void view_rewind(ViewCursor *cursor) {
    if (cursor->walk != NULL) {
        view_walk_rewind(cursor->walk);
    } else if (cursor->sorted != NULL) {
        sorted_rewind(cursor->sorted);
    }
}

GArray *view_slices(const ViewCursor *cursor) {
    return cursor->walk != NULL ? view_walk_slices(cursor->walk) : NULL;
}

Bytes view_position(ViewCursor *cursor) {
    if (cursor->values != NULL) {
        return group_values_position(cursor->values);
    }
    return cursor->sorted != NULL ? sorted_position(cursor->sorted)
                                  : view_walk_position(cursor->walk);
}

bool view_get(Table *table, const View *view, Bytes key, Row *row) {
    if (!view_check_has_rows(view, table->txn->error)) {
        return false;
    }
    return is_sorted(view) ? sorted_get(table, view, key, row)
                           : view_walk_get(table, view, key, row);
}

View *view_enter(Table *table, View *view, Bytes name) {
    if (!view_has_values(view)) {
        return NULL;
    }
    return view_has_lines(view) ? group_enter(table, view, name) : level_enter(table, view, name);
}

static uint64_t count_lines(Table *table, const View *view) {
    g_autoptr(Lines) lines = lines_open(table, view);
    uint64_t count = 0;
    Line line;
    while (lines_next(lines, &line)) {
        count++;
    }
    return count;
}

uint64_t view_count(Table *table, const View *view) {
    if (view_has_lines(view)) {
        return count_lines(table, view);
    }
    if (is_sorted(view)) {
        return sorted_count(table, view);
    }
    g_autoptr(ViewWalk) walk = view_walk_open(table, view, UNIT_ROWS, READ_KEYS, BYTES_EMPTY);
    return view_walk_count(walk);
}

uint64_t view_count_distinct(Table *table, const View *view) {
    const Index *index = view_index(table, view);
    if (index == NULL) {
        return 0;
    }
    g_autoptr(ViewWalk) walk = view_walk_open(table, view, UNIT_VALUES, READ_KEYS, BYTES_EMPTY);
    uint64_t count = 0;
    while (view_walk_next_value(walk, index->definition.indexed - 1) != NULL) {
        count++;
    }
    return count;
}

static void explain_access(Table *table, const View *view, GString *text) {
    if (view_has_lines(view)) {
        lines_explain_access(table, view, text);
    } else if (is_sorted(view)) {
        sorted_explain_access(table, view, text);
    } else {
        g_autoptr(ViewWalk) walk =
            view_walk_open(table, view, UNIT_ROWS, READ_COLUMNS, BYTES_EMPTY);
        view_walk_explain(walk, text);
    }
}

void view_explain(Table *table, const View *view, GString *text) {
    const Shape *shape = view_shape(view);
    explain_access(table, view, text);
    level_explain(view, text);
    if (shape->time_step != NULL) {
        g_string_append_printf(text, "as of: %s\n", NAME_SHOWN(shape->time_step->first));
    }
    if (shape->past.expr != NULL) {
        expr_print(g_string_append(text, "remaining, as of then: "), shape->past.pool,
                   shape->past.expr);
        g_string_append_c(text, '\n');
    }
    if (shape->range.reverse && !is_sorted(view)) {
        g_string_append(text, "order: reverse\n");
    }
    if (shape->counted_by != NULL) {
        g_string_append_printf(text, "limit: %" G_GUINT64_FORMAT "\n", shape->counted_by->limit);
    }
    /* A grouping takes its rows in any order, so a sort matters to it only through a cutoff. */
    if (is_sorted(view) && (!view_has_lines(view) || shape->sorting.last_cutoff != NULL)) {
        sorted_explain_order(table, view, text);
    }
    if (view_has_lines(view)) {
        lines_explain_steps(table, view, text);
    }
}
