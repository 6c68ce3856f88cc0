/* Each thread counts the columns of its rows, and a sorter brings their counts together. */
#include "index/view/used_columns.h"

#include "index/database_private.h"
#include "index/sort/sort_input.h"
#include "index/view/picker.h"
#include "index/view/sorted.h"
#include "store/base/numbering.h"

enum {
    MOST_SPELLED_COLUMNS = 100000,
    SORT_MEMORY = 64 << 20,
};

struct UsedColumns {
    SetCache *cache;
    KeySet *set; /* from a column key to its count */
    SetScan scan;
    Bytes last;
    GString *position;
};

typedef struct {
    const View *view;
    SharedSorter shared;
} Census;

typedef struct {
    const Table *table;
    Picker picker;
    SortInput input;
    uint64_t by_code[COLUMN_CODE_LIMIT + 1];
    Numbering spelled; /* the columns that have no code */
    GArray *by_number; /* of uint64_t */
} Counter;

static void *begin_counting(void *context, Table *table) {
    Census *census = context;
    Counter *counter = g_new0(Counter, 1);
    counter->table = table;
    counter->picker = picker_for(census->view, false);
    sort_input_init(&counter->input, &census->shared, UINT64_MAX, table->txn->error);
    counter->by_number = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    return counter;
}

static Bytes bytes_of_count(const uint64_t *count) {
    return bytes_of(count, sizeof *count);
}

static uint64_t count_of_bytes(Bytes bytes) {
    uint64_t count = 0;
    bytes_copy(&count, bytes);
    return count;
}

static void pass_on_spelled(Counter *counter) {
    for (size_t i = 0; i < counter->spelled.count; i++) {
        sort_input_add(&counter->input, counter->spelled.items[i],
                       bytes_of_count(&g_array_index(counter->by_number, uint64_t, i)));
    }
    numbering_free(&counter->spelled);
    g_array_set_size(counter->by_number, 0);
}

static void count_spelled(Counter *counter, Bytes column) {
    size_t number = numbering_add(&counter->spelled, column);
    g_array_set_size(counter->by_number, (guint)counter->spelled.count);
    g_array_index(counter->by_number, uint64_t, number)++;
    if (counter->spelled.count == MOST_SPELLED_COLUMNS) {
        pass_on_spelled(counter);
    }
}

static void count_row(void *state, const Row *row) {
    Counter *counter = state;
    Txn *txn = counter->table->txn;
    PlainCells plain;
    if (!counter->picker.has_step && row_read_plain(row, &plain)) {
        for (size_t i = 0; i < plain.count; i++) {
            counter->by_code[plain.each[i].code]++;
        }
        return;
    }
    picker_start(&counter->picker, row);
    Cell cell;
    while (cancellation_step(txn->cancellation, txn->error) &&
           picker_next(&counter->picker, &cell)) {
        if (cell.column.code != 0) {
            counter->by_code[cell.column.code]++;
        } else {
            count_spelled(counter, cell.column.key);
        }
    }
}

static void end_counting(void *state) {
    Counter *counter = state;
    const Schema *schema = counter->table->schema;
    for (size_t code = 1; code <= schema->column_count; code++) {
        if (counter->by_code[code] > 0) {
            sort_input_add(&counter->input, schema->columns[code - 1].key,
                           bytes_of_count(&counter->by_code[code]));
        }
    }
    pass_on_spelled(counter);
    sort_input_finish(&counter->input);
    picker_close(&counter->picker);
    g_array_unref(counter->by_number);
    g_free(counter);
}

/* Adds up the counts that each column has in `parts`. */
static KeySet *add_up(Table *table, Sorter *parts) {
    Txn *txn = table->txn;
    if (!txn_ok(txn) || !sorter_rewind(parts, txn->cancellation, txn->error)) {
        return NULL;
    }
    g_autoptr(Sorter) sums = sorter_new(store_options(txn->store)->scratch, SORT_MEMORY);
    Bytes key;
    Bytes payload;
    bool more = sorter_next(parts, &key, &payload, txn->error);
    while (more && txn_ok(txn)) {
        Column column;
        column_set(&column, key);
        uint64_t sum = 0;
        while (more && bytes_equal(key, column_bytes(&column))) {
            sum += count_of_bytes(payload);
            more = sorter_next(parts, &key, &payload, txn->error);
        }
        sorter_add(sums, column_bytes(&column), bytes_of_count(&sum), txn->error);
    }
    return key_set_from(table, sums);
}

static KeySet *count_columns(Table *table, const View *view) {
    Census census = {.view = view};
    shared_sorter_init(&census.shared, store_options(table->txn->store)->scratch, SORT_MEMORY);
    sorted_visit(table, view, NULL,
                 &(RowVisitor){begin_counting, count_row, end_counting, &census});
    g_autoptr(Sorter) parts = shared_sorter_finish(&census.shared);
    return add_up(table, parts);
}

/* A position is the set's name and the last column. */
UsedColumns *used_columns_open(Table *table, const View *view, Bytes position) {
    UsedColumns *columns = g_new0(UsedColumns, 1);
    columns->cache = database_of(table->txn->store)->sets;
    columns->position = g_string_new(NULL);
    Decoder decoder = decoder_of(position);
    columns->set = set_cache_get(columns->cache, decode_varint(&decoder));
    if (columns->set == NULL) {
        columns->set = count_columns(table, view);
    }
    columns->scan = set_scan_after(columns->set, decode_rest(&decoder));
    return columns;
}

bool used_columns_next(UsedColumns *columns, Bytes *column, uint64_t *rows) {
    SetRecord record;
    if (!set_scan_next(&columns->scan, &record)) {
        return false;
    }
    columns->last = record.key;
    *column = record.key;
    *rows = count_of_bytes(record.payload);
    return true;
}

Bytes used_columns_position(UsedColumns *columns) {
    set_cache_keep(columns->cache, columns->set);
    GString *position = g_string_truncate(columns->position, 0);
    buffer_add_varint(position, columns->set->name);
    buffer_add(position, columns->last);
    return bytes_of_buffer(position);
}

void used_columns_close(UsedColumns *columns) {
    key_set_unref(columns->set);
    buffer_free(columns->position);
    g_free(columns);
}
