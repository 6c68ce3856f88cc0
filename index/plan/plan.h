/* Chooses how to find the rows that match a condition, in the order of their keys. */
#pragma once

#include "index/plan/index_walk.h"
#include "index/view.h"

#define NO_LIMIT UINT64_MAX

typedef struct {
    Table *table;
    const ExprPool *pool;
    const Expr *expr; /* may be NULL */
    const KeyRange *range;
    /* What the reader needs of each row. `columns` holds ViewColumn, or is NULL for all. */
    ViewReading reading;
    const GArray *columns;
    uint64_t limit;
    /*
     * Set for a later page of a query that began with indexes. They are then used even if a scan
     * would be cheaper.
     */
    bool keeps_to_indexes;
    /* Set for one thread's part of a parallel scan, which uses no index and starts no threads. */
    bool is_slice;
} Query;

static inline bool query_takes_all(const Query *query) {
    return query->expr == NULL && query->range->low.size == 0 && query->range->high.size == 0;
}

/* A bit for each of the conditions that `and` joins. Those past the 63rd share the last. */
typedef uint64_t Terms;

static inline Terms term_at(size_t place) {
    return (Terms)1 << MIN(place, 63);
}

/* The terms of a condition, as an `and` even if there is only one. */
Expr *terms_of(const Expr *expr, Arena *arena);

/*
 * One walk over one index. In a union the index may be NULL: the walk then reads the table's rows
 * whose keys are in `bounds.of[0]`.
 */
typedef struct {
    Bounds bounds;
    const Expr *terms; /* all that its rows must match */
    Expr inside;       /* those of the terms that are tested on its entries */
} Probe;

/* A way to reach every matching row: one probe, or the union of several. */
typedef struct {
    Probe **probes;
    size_t count;
    Terms tested; /* the terms that it tests without looking rows up */
    bool covers;  /* its entries hold all that the reader needs */
} Route;

/*
 * Makes a route of one probe. `is_tidy` says that the table stores no expired cells. Otherwise an
 * entry may be out of date, so no term is tested on entries.
 */
Route route_of(const Query *query, const Expr *terms, bool is_tidy, Bounds bounds, Arena *arena);

/* Adds the ways that the indexes offer to `routes`, the most promising first. */
void routes_list(const Query *query, const Expr *terms, Arena *arena, GArray *routes);

enum {
    PLAN_MOST_ROUTES = 4
};

typedef struct {
    Expr *terms; /* NULL without a condition */
    Intervals keys;
    /* A row must be reached by every one of these routes. With no route, the table is scanned. */
    Route routes[PLAN_MOST_ROUTES];
    size_t count;
    Terms tested;
    bool looks_up;
    /*
     * If all entries to read have the same values, this holds those values, and is otherwise empty.
     * Such entries come in the order of their row keys, and need no sorting.
     */
    Key run;
    bool scan_was_cheaper;
    Arena arena;
} Plan;

/* Makes a plan that scans the table. */
void plan_init(Plan *plan, const Query *query);
void plan_clear(Plan *plan);

/* Changes the plan to use indexes, if they are cheaper than the scan. */
void plan_use_indexes(Plan *plan, const Query *query);

/* Sets the range of entries to read: the query's row keys under `run`, or all if `run` is empty. */
void plan_entry_range(const Key *run, const Query *query, KeyRange *range);

void plan_explain(const Plan *plan, const Query *query, GString *text);

/* Adds " from LOW below HIGH", less the parts that are empty. */
void bounds_explain(Bytes low, Bytes high, GString *text);

/* Adds the lines about one probe. */
void probe_explain(const Probe *probe, const Query *query, GString *text);

/* Adds a line with the terms that are not among `tested`, if there are any. */
void terms_explain(const char *label, const Expr *terms, Terms tested, const ExprPool *pool,
                   GString *text);
