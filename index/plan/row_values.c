#include "index/plan/row_values.h"

#include "index/value.h"

void row_values_init(RowValues *reader, const Table *table, const ExprPool *pool) {
    size_t count = expr_pool_slot_count(pool);
    *reader = (RowValues){.txn = table->txn,
                          .pool = pool,
                          .slot_count = count,
                          .values = g_new0(ExprValue, count),
                          .large_values = g_new0(LargeValue, count)};
    for (Slot slot = SLOT_KEY + 1; slot < count; slot++) {
        bool has_code = picks_add(&reader->picks, table->schema, expr_pool_column(pool, slot));
        if (!has_code) {
            return;
        }
    }
    reader->picked = g_new(Value, count);
}

void row_values_clear(RowValues *reader) {
    for (Slot slot = 0; slot < reader->slot_count; slot++) {
        buffer_free(reader->large_values[slot].space);
    }
    g_free(reader->large_values);
    g_free(reader->picked);
    g_free(reader->values);
}

static inline void set_value(RowValues *reader, Slot slot, const Value *value) {
    Bytes line = {.size = LINE_UNREAD};
    if (value->blob == 0) {
        line = value_as_line(bytes_of(value->data, (size_t)value->size));
    } else {
        reader->large_values[slot].value = *value;
    }
    reader->values[slot] = (ExprValue){value_was_picked(value), line};
}

G_GNUC_NO_INLINE static void look_up_values(RowValues *reader, const Row *row) {
    for (Slot slot = SLOT_KEY + 1; slot < reader->slot_count; slot++) {
        Cell cell;
        bool present = row_get_cell(row, expr_pool_column(reader->pool, slot), &cell);
        set_value(reader, slot, present ? &cell.value : &(Value){0});
        reader->values[slot].present = present;
    }
}

/* Returns whether every value is small. */
static inline bool pick_values(RowValues *reader, Bytes packed) {
    cells_pick(reader->txn, packed, &reader->picks, reader->picked);
    bool are_small = true;
    for (Slot slot = SLOT_KEY + 1; slot < reader->slot_count; slot++) {
        const Value *value = &reader->picked[slot - 1];
        are_small &= value->blob == 0;
        set_value(reader, slot, value);
    }
    return are_small;
}

bool row_values_read_packed(RowValues *reader, Bytes packed) {
    return reader->picked != NULL && pick_values(reader, packed);
}

void row_values_read(RowValues *reader, const Row *row) {
    reader->values[SLOT_KEY] = (ExprValue){true, row->key};
    if (reader->picked == NULL || row->wide || row->as_of != TIME_NEVER || !row_is_all_live(row)) {
        look_up_values(reader, row);
    } else {
        pick_values(reader, row->packed);
    }
}

void row_values_load(RowValues *reader, Slot slot) {
    LargeValue *large = &reader->large_values[slot];
    if (large->space == NULL) {
        large->space = g_string_new(NULL);
    }
    reader->values[slot].line = value_as_line(value_load(reader->txn, &large->value, large->space));
}
