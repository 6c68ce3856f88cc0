#include "store/row_count.h"

#include "store/expiry.h"

enum {
    /* How many rows a scan reads in the time that it takes to look one up. */
    ROWS_PER_LOOKUP = 16,
    /* This bounds the memory for the rows that are due. */
    MOST_LOOKUPS = 1 << 20,
};

void row_count_set(Txn *txn, uint64_t table, uint64_t count) {
    if (row_count_is_kept_by(store_engine(txn->store))) {
        Key key;
        txn_put_number(txn, row_count_key(&key, table), (int64_t)count);
    }
}

bool row_count_stored(Table *table, uint64_t *count) {
    Txn *txn = table->txn;
    Key key;
    int64_t saved = 0;
    if (!row_count_is_kept_by(store_engine(txn->store)) ||
        !txn_get_number(txn, row_count_key(&key, table->id), &saved)) {
        return false;
    }
    *count = (uint64_t)(saved + table->added_rows);
    return true;
}

bool row_count_live(Table *table, uint64_t *count) {
    /* While a change of TTL is being swept, the expiry queue does not name all that has expired. */
    if (table->source != NULL || table->schema->sweeping_ttl) {
        return false;
    }
    uint64_t stored = 0;
    if (!row_count_stored(table, &stored)) {
        return false;
    }
    uint64_t expired = 0;
    if (!expiry_count_rows(table, MIN(stored / ROWS_PER_LOOKUP + 64, MOST_LOOKUPS), &expired)) {
        return false;
    }
    *count = stored - expired;
    return true;
}

void row_counts_save(Txn *txn) {
    for (Table *table = txn->tables; table != NULL; table = table->next) {
        uint64_t count = 0;
        if (table->added_rows != 0 && row_count_stored(table, &count)) {
            row_count_set(txn, table->id, count);
        }
    }
}
