/*
 * The record is a signed number. While a table is being counted for the first time it is far below
 * zero, and only its changes mean anything.
 */
#include "store/row_count.h"

#include "store/expiry.h"
#include "store/row.h"

enum {
    /* How many rows a scan reads in the time that it takes to look one up. */
    ROWS_PER_LOOKUP = 16,
    /* This bounds the memory for the rows that are due. */
    MOST_LOOKUPS = 1 << 20,
};

static const int64_t NOT_YET_COUNTED = INT64_MIN / 2;

/* A count that damage has taken just below zero is wrong, and a check must still see that. */
static bool is_unfinished(int64_t number) {
    return number <= NOT_YET_COUNTED / 2;
}

static bool read_record(Table *table, int64_t *number) {
    Key key;
    return row_count_is_kept_by(store_engine(table->txn->store)) &&
           txn_get_number(table->txn, row_count_key(&key, table->id), number);
}

static void write_record(Table *table, int64_t number) {
    Key key;
    txn_put_number(table->txn, row_count_key(&key, table->id), number);
}

void row_count_set(Txn *txn, uint64_t table, uint64_t count) {
    if (row_count_is_kept_by(store_engine(txn->store))) {
        Key key;
        txn_put_number(txn, row_count_key(&key, table), (int64_t)count);
    }
}

bool row_count_stored(Table *table, uint64_t *count) {
    int64_t saved = 0;
    if (!read_record(table, &saved) || is_unfinished(saved)) {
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
        int64_t saved = 0;
        if (table->added_rows != 0 && read_record(table, &saved)) {
            write_record(table, saved + table->added_rows);
        }
    }
}

typedef struct {
    uint64_t table;
    /* What the record lacked of the true count, in the snapshot that was scanned. */
    int64_t shortfall;
} Census;

/* From this commit on, the table's writers note in the record what they add and remove. */
static void begin_census(Txn *txn, void *context) {
    const Census *census = context;
    Table *table = table_get(txn, census->table);
    int64_t saved = 0;
    if (table != NULL && !read_record(table, &saved)) {
        write_record(table, NOT_YET_COUNTED);
    }
}

/* Returns false if the table is gone, or has been counted meanwhile. */
static bool take_census(Caller *caller, Census *census) {
    g_auto(Txn) txn = {0};
    Table *table = store_read(caller, &txn) ? table_get(&txn, census->table) : NULL;
    int64_t saved = 0;
    if (table == NULL || !read_record(table, &saved) || !is_unfinished(saved)) {
        return false;
    }
    g_auto(RowScan) scan = row_scan_open(table, NULL);
    int64_t rows = 0;
    Row row;
    while (row_scan_next_stored(&scan, &row)) {
        rows++;
    }
    census->shortfall = rows - saved;
    return txn_ok(&txn);
}

static void end_census(Txn *txn, void *context) {
    const Census *census = context;
    Table *table = table_get(txn, census->table);
    int64_t saved = 0;
    if (table != NULL && read_record(table, &saved) && is_unfinished(saved)) {
        write_record(table, saved + census->shortfall);
    }
}

static void find_uncounted_tables(Caller *caller, GArray *ids) {
    g_auto(Txn) txn = {0};
    if (!store_read(caller, &txn)) {
        return;
    }
    Directory space = {0};
    while (catalog_next(&txn, ROOT_ID, space.name, &space)) {
        Directory entry = {0};
        while (catalog_next(&txn, space.id, entry.name, &entry)) {
            Table *table = table_get(&txn, entry.id);
            uint64_t count = 0;
            if (table != NULL && !row_count_stored(table, &count)) {
                g_array_append_val(ids, entry.id);
            }
        }
    }
}

bool row_counts_add_missing(Caller *caller) {
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (row_count_is_kept_by(store_engine(caller->store))) {
        find_uncounted_tables(caller, ids);
    }
    for (guint i = 0; i < ids->len && !error_is_set(caller->error); i++) {
        Census census = {.table = g_array_index(ids, uint64_t, i)};
        /* The record is tiny, and a full disk is the likeliest reason to compact. */
        store_write(caller, GROWTH_NONE, begin_census, &census);
        if (take_census(caller, &census)) {
            store_write(caller, GROWTH_NONE, end_census, &census);
        }
    }
    return !error_is_set(caller->error);
}
