#include "index/plan/filter.h"

static void read_line(Matcher *matcher, Slot slot) {
    row_values_load(&((Filter *)matcher)->values, slot);
}

static bool tests_key(const Expr *expr) {
    if (expr_is_leaf(expr)) {
        return expr->slot == SLOT_KEY ||
               (expr->kind == EXPR_COMPARE_COLUMNS && expr->right_slot == SLOT_KEY);
    }
    bool tests = false;
    for (size_t i = 0; !tests && i < expr->count; i++) {
        tests = tests_key(expr->parts[i]);
    }
    return tests;
}

void filter_init(Filter *filter, Table *table, const ExprPool *pool, const Expr *expr) {
    *filter = (Filter){.expr = expr};
    if (expr != NULL) {
        filter->tests_key = tests_key(expr);
        row_values_init(&filter->values, table, pool);
        filter->matcher = (Matcher){.values = filter->values.values,
                                    .cancellation = table->txn->cancellation,
                                    .error = table->txn->error,
                                    .read_line = read_line};
    }
}

void filter_clear(Filter *filter) {
    row_values_clear(&filter->values);
    matcher_clear(&filter->matcher);
}

bool filter_test(Filter *filter, const Row *row) {
    const Txn *txn = filter->values.txn;
    row_values_read(&filter->values, row);
    if (!txn_ok(txn)) {
        return false;
    }
    bool holds = expr_holds(filter->expr, &filter->matcher);
    return txn_ok(txn) ? holds : false;
}

typedef struct {
    Filter *filter;
    bool skips_matches;
    uint64_t matches;
} Skipping;

__attribute__((flatten)) static bool skips_cells(void *context, Bytes packed) {
    Skipping *skipping = context;
    Filter *filter = skipping->filter;
    if (!row_values_read_packed(&filter->values, packed) || error_is_set(filter->matcher.error)) {
        return false;
    }
    bool holds = expr_holds(filter->expr, &filter->matcher);
    /* A count takes no branch on the answer, which is often impossible to predict. */
    skipping->matches += holds;
    return skipping->skips_matches | !holds;
}

size_t filter_skip(Filter *filter, RowScan *scan, uint64_t *matches) {
    if (filter->expr == NULL || filter->tests_key) {
        return 0;
    }
    Skipping skipping = {.filter = filter, .skips_matches = matches != NULL};
    size_t count = row_scan_skip(scan, skips_cells, &skipping);
    if (matches != NULL) {
        *matches += skipping.matches;
    }
    return count;
}
