/* Tests a condition on rows. */
#pragma once

#include "index/plan/row_values.h"

typedef struct {
    Matcher matcher;
    const Expr *expr;
    RowValues values;
    bool tests_key;
} Filter;

/* Every row passes if `expr` is NULL. */
void filter_init(Filter *filter, Table *table, const ExprPool *pool, const Expr *expr);
void filter_clear(Filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Filter, filter_clear)

/* For a filter that has a condition. */
bool filter_test(Filter *filter, const Row *row);

static inline bool filter_passes(Filter *filter, const Row *row) {
    return filter->expr == NULL || filter_test(filter, row);
}

/*
 * Moves a scan past some of the next rows, as row_scan_skip does, and returns how many. It stops at
 * a row that passes, unless there is a count of `matches` to add it to.
 */
size_t filter_skip(Filter *filter, RowScan *scan, uint64_t *matches);
