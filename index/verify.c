#include "index/verify.h"

#include "index/entry/entry.h"

enum {
    EXPECTED_ENTRIES = 1000
};

/* Lets an engine across a network fetch the entries of the next rows in one request. */
static void expect_entries(RowScan *ahead, const Index *index) {
    NewEntry entry;
    Key space;
    Row row;
    int count = 0;
    while (count < EXPECTED_ENTRIES && row_scan_next_stored(ahead, &row)) {
        if (entry_make_key(&entry, index, &(Cells){.row = &row})) {
            engine_expect(row.table->txn->engine,
                          entry_engine_key(&space, index, key_bytes(&entry.key)));
            count++;
        }
    }
}

/* Returns how many rows should have an entry. Sets EIO at the first wrong or missing one. */
static uint64_t check_rows(Table *table, const Index *index) {
    Txn *txn = table->txn;
    g_auto(RowScan) scan = row_scan_open(table, NULL);
    g_auto(RowScan) ahead = row_scan_open(table, NULL);
    uint64_t count = 0;
    NewEntry entry;
    Row row;
    while (row_scan_next_stored(&scan, &row)) {
        if (!entry_make(&entry, index, &(Cells){.row = &row})) {
            continue;
        }
        if (count % EXPECTED_ENTRIES == 0 && txn_capabilities(txn)->reads_are_remote) {
            expect_entries(&ahead, index);
        }
        count++;
        Key space;
        Bytes payload;
        bool found = engine_get(txn->engine, entry_engine_key(&space, index, key_bytes(&entry.key)),
                                &payload);
        if (!found || !bytes_equal(payload, new_entry_payload(&entry))) {
            error_set(txn->error, EIO, "the entry of the row %s is %s", NAME_SHOWN(row.key),
                      found ? "wrong" : "missing");
        }
    }
    return count;
}

static uint64_t count_entries(Txn *txn, const Index *index) {
    g_autoptr(EngineScan) scan = engine_scan_reuse_key(entry_scan_all(txn, index, false));
    uint64_t count = 0;
    Bytes key;
    Bytes value;
    while (cancellation_step(txn->cancellation, txn->error) && engine_next(scan, &key, &value)) {
        count++;
    }
    return count;
}

static void check_index(Table *table, const Index *index) {
    uint64_t expected = check_rows(table, index);
    uint64_t stored = count_entries(table->txn, index);
    if (stored != expected) {
        error_set(table->txn->error, EIO,
                  "it has %" G_GUINT64_FORMAT " entries for %" G_GUINT64_FORMAT " rows", stored,
                  expected);
    }
}

void index_check_table(Table *table, const char *path, CheckReport *report, void *context) {
    Error *error = table->txn->error;
    uint64_t problems = report->index_problems;
    for (size_t i = 0; i < table->schema->index_count && !error_is_set(error); i++) {
        const Index *index = &table_indexes(table)[i];
        if (index->record->state == INDEX_ACTIVE) {
            check_index(table, index);
        }
        if (error_is_damage(error)) {
            g_autofree char *place =
                g_strdup_printf("%s/.index/%.*s", path, BYTES_FORMAT(index->record->name));
            check_report_add(report, place, error->message);
            report->index_problems++;
            error_clear(error);
        }
    }
    if (context != NULL && report->index_problems > problems) {
        g_array_append_val((GArray *)context, table->id);
    }
}
