#include "index/plan/filter.h"

static void read_line(Matcher *matcher, Slot slot) {
    row_values_load(&((Filter *)matcher)->values, slot);
}

void filter_init(Filter *filter, Table *table, const ExprPool *pool, const Expr *expr) {
    *filter = (Filter){.expr = expr};
    if (expr != NULL) {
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
