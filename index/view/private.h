/* What a view is made of, for the files of this folder alone. */
#pragma once

#include "index/entry/entry.h"
#include "index/expr/match.h"
#include "index/expr/term.h"
#include "index/view.h"
#include "index/view/limit_cache.h"

/* All the .where steps of a view that look at one time. */
typedef struct {
    ExprPool *pool;
    Expr *expr; /* NULL if there are none */
} Condition;

/* Where a view stands in an index. */
typedef struct {
    uint64_t index; /* 0 for a view in the order of the table */
    size_t depth;   /* how many values are fixed */
    Bytes prefix;   /* their keys */
    bool is_last;   /* every indexed column has its value fixed */
    /* A .sort or .group step has ended the levels, so later steps are on rows. */
    bool is_closed;
    bool has_ranges; /* some .range step was on values */
    KeyRange rows;   /* the row keys that steps beneath the last value leave */
} Level;

/* The order of a view with a .sort step. The rest of its shape then only says which rows it has. */
typedef struct {
    const View *by; /* the last .sort step, or NULL */
    bool reverse;
    /*
     * The last .after or .limit step that follows a .sort, or NULL. The `last_cutoff` of that
     * step's wider view is the one before it.
     */
    const View *last_cutoff;
    /* That step, if it is a .limit and nothing has narrowed or reversed the view since. */
    const View *counted_by;
} Sorting;

/* The lines of a view with a .group or .totals step. The rest of its shape gives their rows. */
typedef struct {
    const View *start; /* the first such step, or NULL */
    /* The terms of .group, then `count`, then the other functions of every .totals step. */
    TermList fields;
    size_t term_count;
    TermList totals; /* the functions that the files show */
    size_t depth;    /* how many values are fixed */
    /*
     * The first .limit or .after step on the lines, or NULL. It must see all the groups, so they
     * are made from its rows, even beneath a value.
     */
    const View *source;
} Grouping;

/* What all the steps so far add up to. Pointers lead into this view or a wider one. */
typedef struct {
    Level level;
    KeyRange range; /* of row keys, or of entry keys in an index */
    /* The last .limit step that further steps have narrowed or reversed, or NULL. */
    const View *bounded_by;
    /*
     * The last .limit step if no step has narrowed or reversed it, or NULL. A reader applies it by
     * counting rows.
     */
    const View *counted_by;
    Condition current;
    Condition past; /* the steps after .at */
    /* The step that sets its time, or NULL; and for .kept, that time. */
    const Step *time_step;
    Millis time;
    const GArray *columns; /* of ViewColumn, or NULL for all */
    Sorting sorting;
    Grouping grouping;
    bool is_of_cells; /* it narrows the cells of a row, so its range is one of column keys */
    unsigned depth;
} Shape;

/* What a level of a .group step remembers between requests. See group_level.c. */
typedef struct {
    _Atomic uint64_t set; /* the cache's name for the set of its values */
    atomic_uint misses;   /* of lookups that had no witness, since the last listing */
} GroupCache;

struct View {
    gatomicrefcount references;
    View *wider;
    Shape shape;

    /* Its own step, unless it is the top of an index or a row, or was entered through a value. */
    bool has_step;
    Step step;
    /* The column whose values the step narrowed or chose among, or empty. */
    Bytes column;
    /* The ends of a .range on values. An end is empty if it is open, shortened, %none or %empty. */
    Bytes low;
    Bytes high;
    uint64_t limit;
    LimitCache *cache;
    TermList terms;
    const Expr *line_condition; /* of a .where step on lines */
    /* The term of .group through whose value it was entered, or NULL. */
    const ViewTerm *entered_term;
    ExprValue entered_value;
    GroupCache *group_cache; /* No other part of a view changes. */
    ExprPool *pool;
    GArray *columns;
    Arena arena;
};

const Shape *view_shape(const View *view);

/* Parses a .columns step, keeping only what `wider` (NULL for all) includes. NULL for bad text. */
GArray *columns_parse(Bytes text, const GArray *wider, Arena *arena, Error *error);

/* A copy of `wider`, to be narrowed. NULL, with the error set, if there are too many steps. */
View *view_derive(View *wider, Error *error);

/* Gives the view a pool to parse conditions into. It can parse only while `table` lasts. */
void view_begin_condition(View *view, Table *table, bool tests_past);

/* NULL, with the error set, if the view's index has gone or is not active. */
const Index *view_index(const Table *table, const View *view);

/* NULL, with a quiet ENOENT, only if it has gone. */
const Index *view_index_in_any_state(const Table *table, const View *view);

/* Applies a .range, .prefix or .after step to row keys. */
void step_narrow_keys(const Step *step, KeyRange *range);

/* The two ends of a .range step as they are spelled in its path. */
void step_split_name(const Step *step, Bytes *low, Bytes *high);

/* Whether it is .at or another step that leads into the past. */
bool step_sets_time(const Step *step);
