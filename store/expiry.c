#include "store/expiry.h"

#include "store/base/numbering.h"
#include "store/cell_edit.h"
#include "store/row_write.h"
#include "store/store_private.h"

enum {
    DEADLINE_OFFSET = QUEUE_PREFIX_SIZE + ID_SIZE,
    ROW_OFFSET = DEADLINE_OFFSET + ID_SIZE,
    COLUMN_OFFSET = ROW_OFFSET + ID_SIZE,
};

static Bytes key_of_entry(Key *key, const Row *row, Bytes column, Millis deadline) {
    key_of_queue(key, QUEUE_EXPIRY, row->table->id);
    key_add_number(key, (uint64_t)deadline);
    key_add_number(key, row->id);
    key_add(key, column);
    return key_bytes(key);
}

/* A cell's entry does not hold the row's key, so that renaming a wide row leaves it valid. */
void expiry_enqueue(const Row *row, Bytes column, Millis deadline) {
    if (deadline != TIME_NEVER) {
        Key key;
        txn_put(row->table->txn, key_of_entry(&key, row, column, deadline),
                column.size == 0 ? row->key : BYTES_EMPTY);
        txn_schedule(row->table->txn, CHORE_EXPIRY, deadline);
    }
}

void expiry_dequeue(const Row *row, Bytes column, Millis deadline) {
    if (deadline != TIME_NEVER) {
        Key key;
        txn_delete(row->table->txn, key_of_entry(&key, row, column, deadline));
    }
}

bool expiry_is_queued(const Row *row, Bytes column, Millis deadline) {
    Key key;
    Bytes named;
    return engine_get(row->table->txn->engine, key_of_entry(&key, row, column, deadline), &named) &&
           (column.size > 0 || bytes_equal(named, row->key));
}

Millis expiry_first_from(Table *table, Millis time) {
    KeyRange later;
    range_set_all(&later);
    key_add_number(&later.low, (uint64_t)time);
    Key prefix;
    g_autoptr(EngineScan) scan =
        txn_scan_under(table->txn, key_of_queue(&prefix, QUEUE_EXPIRY, table->id), &later);
    Bytes key;
    Bytes value;
    return engine_next(scan, &key, &value) ? (Millis)key_number_at(key, DEADLINE_OFFSET)
                                           : TIME_NEVER;
}

bool expiry_is_due(Table *table) {
    return expiry_first_from(table, 0) <= table->txn->now;
}

/*
 * Turns an entry's value into the key of its row. False if the entry is of a cell whose row has
 * left the table.
 */
static bool find_row_key(Table *table, Bytes entry, Bytes *row_key) {
    if (entry.size <= COLUMN_OFFSET) {
        return true;
    }
    uint64_t home = 0;
    bool is_located = row_locate(table->txn, key_number_at(entry, ROW_OFFSET), &home, row_key);
    return is_located && home == table->id;
}

bool expiry_count_rows(Table *table, uint64_t most_entries, uint64_t *count) {
    Txn *txn = table->txn;
    KeyRange due;
    range_set_all(&due);
    key_add_number(&due.high, (uint64_t)txn->now + 1);
    Key prefix;
    g_autoptr(EngineScan) scan =
        txn_scan_under(txn, key_of_queue(&prefix, QUEUE_EXPIRY, table->id), &due);
    /* A wide row has an entry for each cell, and must be counted once. */
    Numbering keys = {0};
    uint64_t entries = 0;
    Bytes entry;
    Bytes key;
    while (entries <= most_entries && engine_next(scan, &entry, &key)) {
        entries++;
        if (find_row_key(table, entry, &key)) {
            numbering_add(&keys, key);
        }
        cancellation_step(txn->cancellation, txn->error);
    }
    *count = 0;
    for (size_t i = 0; entries <= most_entries && i < keys.count && txn_ok(txn); i++) {
        Row row;
        if (row_get_stored(table, keys.items[i], &row)) {
            *count += !row_is_live(&row);
        }
        cancellation_step(txn->cancellation, txn->error);
    }
    numbering_free(&keys);
    return entries <= most_entries && txn_ok(txn);
}

static void reap_row(RowEdit *edit) {
    Cell cell;
    if (!edit->row.wide) {
        g_autoptr(GArray) cells = row_edit_stored_cells(edit, BYTES_EMPTY, SIZE_MAX);
        for (guint i = 0; i < cells->len; i++) {
            cell_tidy(edit, g_array_index(cells, Cell, i).column.key, &cell);
        }
    }
    edit->changed = true;
}

static void reap_entry(Table *table, RowEdit *edit, Bytes entry, Bytes row_key) {
    Bytes column = bytes_skip(entry, COLUMN_OFFSET);
    if (!find_row_key(table, entry, &row_key) || !row_edit_begin(edit, table, row_key)) {
        return;
    }
    Cell cell;
    if (column.size == 0) {
        reap_row(edit);
    } else if (cell_tidy(edit, column, &cell)) {
        row_edit_set(edit, &cell);
    }
    row_edit_finish(edit);
}

void expiry_reap(Txn *txn, ChoreStep *step) {
    g_auto(RowEdit) edit = {0};
    bool reaped = false;
    Bytes row_key;
    while (chore_next_entry(txn, step, &row_key)) {
        Bytes entry = key_bytes(&step->current);
        uint64_t id = key_number_at(entry, QUEUE_PREFIX_SIZE);
        Millis deadline = (Millis)key_number_at(entry, DEADLINE_OFFSET);
        Table *table = table_get_even_dropped(txn, id);
        if (table != NULL && deadline > txn->now) {
            Key next_table;
            txn_schedule(txn, CHORE_EXPIRY, deadline);
            range_keep_from(&step->left, key_of_queue(&next_table, QUEUE_EXPIRY, id + 1));
            continue;
        }
        txn_delete(txn, entry);
        if (table != NULL) {
            reap_entry(table, &edit, entry, row_key);
            reaped = true;
        }
        chore_skip_entry(step);
    }
    /* If the clock is set back across a crash, the rest of what is due must stay expired. */
    if (reaped && !step->finished) {
        store_save_time(txn);
    }
}
