#include "store/check/mend.h"

#include "store/blob.h"
#include "store/expiry.h"
#include "store/journal/dropped.h"
#include "store/journal/setup.h"
#include "store/row_count.h"
#include "store/sweep.h"

static void apply(Txn *txn, const Mend *mend) {
    if (mend->kind == MEND_REFERENCES) {
        blob_set_references(txn, mend->blob, mend->references);
        return;
    }
    Table *table = table_get_even_dropped(txn, mend->table);
    if (table == NULL) {
        txn_damaged(txn, "a table");
    } else if (mend->kind == MEND_JOURNAL && table->is_dropped) {
        dropped_erase(table);
    } else if (mend->kind == MEND_JOURNAL) {
        journal_begin_anew(table);
    } else if (mend->kind == MEND_ROW_COUNT) {
        row_count_set(txn, table->id, mend->rows);
    } else if (mend->kind == MEND_SWEEP) {
        sweep_restart(table);
    } else {
        Row row = {.table = table, .key = mend->key, .id = mend->row};
        expiry_enqueue(&row, mend->column, mend->deadline);
    }
}

static void apply_all(Txn *txn, void *context) {
    const GArray *mends = context;
    for (guint i = 0; i < mends->len && txn_step(txn); i++) {
        apply(txn, &g_array_index(mends, Mend, i));
    }
}

bool mend_store(Caller *caller, GArray *mends) {
    return mends == NULL || store_write(caller, GROWTH_SMALL, apply_all, mends);
}

static void apply_to_journals(Txn *txn, void *context) {
    const GArray *mends = context;
    for (guint i = 0; i < mends->len && txn_step(txn); i++) {
        const Mend *mend = &g_array_index(mends, Mend, i);
        if (mend->kind == MEND_JOURNAL && table_get_even_dropped(txn, mend->table) != NULL) {
            apply(txn, mend);
        }
    }
}

bool mend_journals(Caller *caller, GArray *mends) {
    return mends == NULL || store_write(caller, GROWTH_SMALL, apply_to_journals, mends);
}
