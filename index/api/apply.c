#include "index/api/apply.h"

#include "index/api/rename.h"
#include "index/counter.h"
#include "store/cell_edit.h"
#include "store/history.h"

bool mutator_begin(Mutator *mutator, Txn *txn, const Target *target) {
    mutator->table = target_table(txn, target);
    mutator->hbase_rules = target->hbase_rules;
    mutator->space = g_string_new(NULL);
    return mutator->table != NULL && target_check_enabled(target, mutator->table);
}

void mutator_free(Mutator *mutator) {
    row_edit_free(&mutator->edit);
    buffer_free(mutator->space);
}

static bool is_condition(const CellAction *action) {
    return action->kind == ACTION_IF_EQUAL || action->kind == ACTION_IF_ABSENT;
}

static bool cell_holds(Mutator *mutator, const Cell *cell, const GivenValue *content) {
    if (cell->value.size > content->bytes.size + 1) {
        return false;
    }
    Bytes value = value_load(mutator->table->txn, &cell->value, mutator->space);
    return bytes_equal(value_content(value), content->bytes);
}

static bool check_condition(Mutator *mutator, const CellAction *action) {
    Cell cell;
    bool found = row_edit_get(&mutator->edit, action->column, &cell);
    bool wanted = action->kind == ACTION_IF_EQUAL;
    if (found && !wanted && mutator->hbase_rules) {
        found = !cell_holds(mutator, &cell, &(GivenValue){0});
    }
    if (found == wanted && (!found || cell_holds(mutator, &cell, &action->content))) {
        return true;
    }
    const char *reason = !found ? "is absent" : !wanted ? "exists" : "has another value";
    return error_set(mutator->table->txn->error, ECANCELED,
                     "\"if\" does not hold, because %s/%s %s; read it and try again",
                     NAME_SHOWN(mutator->edit.row.key), COLUMN_SHOWN(action->column), reason);
}

/* The bytes to store. They last until the mutator's space is next used. */
static Bytes stored_form(Mutator *mutator, const GivenValue *content) {
    Bytes ending = value_ending(content);
    if (ending.size == 0) {
        return content->bytes;
    }
    buffer_set(mutator->space, content->bytes);
    buffer_add(mutator->space, ending);
    return bytes_of_buffer(mutator->space);
}

static bool read_counter(Mutator *mutator, const CellAction *action, Counter *counter) {
    Txn *txn = mutator->table->txn;
    Cell cell;
    Bytes content = BYTES_EMPTY;
    if (row_edit_get(&mutator->edit, action->column, &cell)) {
        content = cell.value.size <= VALUE_INLINE_SIZE
                      ? value_content(value_load(txn, &cell.value, mutator->space))
                      : bytes_of_text("...");
    }
    if (counter_read(content, action->prefers_binary, counter)) {
        return txn_ok(txn);
    }
    return error_set(txn->error, EINVAL,
                     "%s/%s holds '%.40s', which is not a 64-bit counter; write a whole number to "
                     "it first",
                     NAME_SHOWN(mutator->edit.row.key), COLUMN_SHOWN(action->column),
                     NAME_SHOWN(content));
}

static void increment(Mutator *mutator, CellAction *action, const KnownColumn *column, Put *put) {
    Counter counter;
    if (!read_counter(mutator, action, &counter)) {
        return;
    }
    bool overflows = __builtin_add_overflow(counter.count, action->amount, &action->new_count);
    counter.count = action->new_count;
    GString *stored = g_string_truncate(mutator->space, 0);
    bool is_distinct = counter_write(counter, stored);
    if (overflows || !is_distinct) {
        error_set(mutator->table->txn->error, ERANGE, "the counter %s/%s would %s; reset it first",
                  NAME_SHOWN(mutator->edit.row.key), COLUMN_SHOWN(action->column),
                  overflows ? "overflow 64 bits" : "have eight bytes that are all digits");
        return;
    }
    buffer_add(stored, value_ending(&(GivenValue){.bytes = bytes_of_buffer(stored)}));
    put->value = value_inline(bytes_of_buffer(stored));
    cell_put(&mutator->edit, column, put);
}

static void append(Mutator *mutator, CellAction *action, const KnownColumn *column, Put *put) {
    if (!mutator->hbase_rules) {
        /* This adds a line, as echo does, or raw bytes, as cat does. */
        const GivenValue *more = &action->content;
        buffer_set(mutator->space, more->bytes);
        buffer_add(mutator->space, more->exact ? BYTES_EMPTY : value_line_ending(more->bytes));
        cell_append(&mutator->edit, column, bytes_of_buffer(mutator->space), put);
        return;
    }
    /* The new bytes go before the newline that ends a text, so the value is written anew. */
    g_autoptr(GString) joined = g_string_new(NULL);
    Cell cell;
    if (row_edit_get(&mutator->edit, action->column, &cell)) {
        Bytes stored = value_load(mutator->table->txn, &cell.value, mutator->space);
        buffer_add(joined, value_content(stored));
    }
    buffer_add(joined, action->content.bytes);
    GivenValue content = {bytes_of_buffer(joined), action->content.exact};
    if (action->new_content != NULL) {
        buffer_set(action->new_content, content.bytes);
    }
    put->value = value_make(mutator->table, stored_form(mutator, &content));
    put->is_edit = true;
    cell_put(&mutator->edit, column, put);
    if (row_edit_get(&mutator->edit, action->column, &cell)) {
        action->new_timestamp = cell.timestamp;
    }
}

/* A result that is built on the current value would be lost if it did not become current. */
static bool check_becomes_current(Mutator *mutator, Bytes column, Millis timestamp) {
    Cell cell;
    if (timestamp != TIMESTAMP_NONE && row_edit_get(&mutator->edit, column, &cell) &&
        cell.timestamp > timestamp) {
        return error_set(mutator->table->txn->error, ERANGE,
                         "%s has a version later than \"timestamp\"; leave that out to add to it",
                         COLUMN_SHOWN(column));
    }
    return true;
}

/* Returns NULL if it cannot be written. A bulk update mostly asks for one column each time. */
static const KnownColumn *use_column(Mutator *mutator, Bytes key) {
    Table *table = mutator->table;
    if (mutator->column_schema == table->schema && bytes_equal(mutator->column.key, key)) {
        return &mutator->column;
    }
    bool is_usable = table_use_column(table, key, &mutator->column);
    mutator->column_schema = is_usable ? table->schema : NULL;
    return is_usable ? &mutator->column : NULL;
}

static void write_cell(Mutator *mutator, const Mutation *mutation, CellAction *action) {
    Table *table = mutator->table;
    if (mutator->hbase_rules && table_is_strict(table) &&
        !table_check_family(table, column_family(action->column))) {
        return;
    }
    const KnownColumn *column = use_column(mutator, action->column);
    if (column == NULL) {
        return;
    }
    Put put = PUT_ORDINARY;
    put.timestamp = mutation->has_timestamp ? mutation->timestamp : TIMESTAMP_NONE;
    put.expires = mutation->ttl > 0 ? table->txn->now + mutation->ttl : TIME_NEVER;
    if (action->kind == ACTION_PUT) {
        put.skip_vanishing = mutation->skips_vanishing;
        put.coalesces = action->coalesces;
        put.value = value_make(table, stored_form(mutator, &action->content));
        cell_put(&mutator->edit, column, &put);
        return;
    }
    if (!check_becomes_current(mutator, action->column, put.timestamp)) {
        return;
    }
    put.keep_expiry = mutation->ttl == 0;
    put.coalesces = true;
    if (action->kind == ACTION_INCREMENT) {
        increment(mutator, action, column, &put);
    } else {
        append(mutator, action, column, &put);
    }
}

/* Writes the edit so far, so that `edit.row` shows it. Returns whether the row exists. */
static bool restart_edit(Mutator *mutator, Bytes key) {
    if (!row_edit_finish(&mutator->edit)) {
        return false;
    }
    return row_edit_begin(&mutator->edit, mutator->table, key);
}

/* Returns whether it removed any. */
static bool delete_versions(Mutator *mutator, const CellAction *action, Bytes column) {
    RowEdit *edit = &mutator->edit;
    Txn *txn = mutator->table->txn;
    Cell cell;
    if (!row_edit_get(edit, column, &cell)) {
        return false;
    }
    if (action->versions == VERSIONS_NEWEST) {
        return cell_remove_version(edit, column, cell.timestamp);
    }
    if (action->versions == VERSIONS_AT) {
        return cell_remove_version(edit, column, action->timestamp);
    }
    if (action->versions == VERSIONS_ALL || cell.timestamp <= action->timestamp) {
        return cell_remove(edit, column);
    }
    bool removed = false;
    Version version;
    while (version_as_of(txn, &cell, action->timestamp, &version) && txn_step(txn)) {
        if (!cell_remove_version(edit, column, version.timestamp)) {
            break;
        }
        removed = true;
        row_edit_get(edit, column, &cell);
    }
    return removed;
}

/* Packs the columns of the row's cells in `family`, or of all if that is empty. */
static void list_columns(const Row *row, Bytes family, GString *columns) {
    g_auto(CellScan) scan = cell_scan_open(row, family);
    Cell cell;
    while (txn_step(row->table->txn) && cell_scan_next(&scan, &cell)) {
        if (family.size > 0 && !bytes_equal(column_family(cell.column.key), family)) {
            return;
        }
        if (!cell_is_loose(&cell)) {
            buffer_add_string(columns, cell.column.key);
        }
    }
}

/* Returns whether it removed anything. */
static bool delete_cells(Mutator *mutator, const CellAction *action, Bytes key) {
    Bytes family = action->scope != SCOPE_ROW ? column_family(action->column) : BYTES_EMPTY;
    if (mutator->hbase_rules && family.size > 0 && !table_check_family(mutator->table, family)) {
        return false;
    }
    if (action->scope == SCOPE_CELL) {
        return delete_versions(mutator, action, action->column);
    }
    if (!restart_edit(mutator, key)) {
        return false;
    }
    /* A write ends the life of what a scan has lent, so the columns are copied first. */
    g_autoptr(GString) columns = g_string_new(NULL);
    list_columns(&mutator->edit.row, family, columns);
    bool removed = false;
    Decoder list = decoder_of(bytes_of_buffer(columns));
    while (list.left > 0 && txn_step(mutator->table->txn)) {
        removed |= delete_versions(mutator, action, decode_string(&list));
    }
    return removed;
}

/* The conditions come first, so the last action tells. */
static bool only_tests(const Mutation *mutation) {
    return !mutation->delete_row && (mutation->action_count == 0 ||
                                     is_condition(&mutation->actions[mutation->action_count - 1]));
}

/* Changes the row on which the edit has begun, and finishes the edit. */
static bool apply(Mutator *mutator, const Mutation *mutation, Bytes key) {
    RowEdit *edit = &mutator->edit;
    Txn *txn = mutator->table->txn;
    size_t next = 0;
    for (; next < mutation->action_count && is_condition(&mutation->actions[next]); next++) {
        if (!check_condition(mutator, &mutation->actions[next])) {
            return false;
        }
    }
    if (mutation->delete_row) {
        row_edit_remove(edit);
        if (next < mutation->action_count) {
            restart_edit(mutator, key);
        }
    } else if (only_tests(mutation)) {
        row_edit_create(edit);
    }
    bool has_deleted = false;
    for (; next < mutation->action_count && txn_ok(txn); next++) {
        CellAction *action = &mutation->actions[next];
        if (action->kind == ACTION_DELETE) {
            has_deleted |= delete_cells(mutator, action, key);
        } else if (action->kind == ACTION_RENAME) {
            rename_cell(edit, action->column, action->new_column);
        } else {
            write_cell(mutator, mutation, action);
        }
    }
    if (has_deleted && mutator->hbase_rules) {
        bool exists = restart_edit(mutator, key);
        if (exists && !row_has_cells(&edit->row)) {
            row_edit_remove(edit);
        }
    }
    return row_edit_finish(edit);
}

bool mutator_apply(Mutator *mutator, const Mutation *mutation, Bytes key) {
    row_edit_begin(&mutator->edit, mutator->table, key);
    return apply(mutator, mutation, key);
}

bool mutator_apply_to(Mutator *mutator, const Mutation *mutation, const Row *row) {
    row_edit_begin_with(&mutator->edit, mutator->table, row);
    return apply(mutator, mutation, row->key);
}

size_t mutation_growth(const Mutation *mutation) {
    size_t growth = only_tests(mutation) ? mutation->key.size + 1 : GROWTH_NONE;
    for (size_t i = 0; i < mutation->action_count; i++) {
        const CellAction *action = &mutation->actions[i];
        if (action->kind >= ACTION_PUT) {
            growth += mutation->key.size + action->column.size + action->content.bytes.size;
        }
    }
    return growth;
}
