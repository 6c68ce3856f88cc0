#include "store/family.h"

#include "store/bloom.h"
#include "store/cell_edit.h"
#include "store/history.h"
#include "store/journal/family_ttl.h"
#include "store/journal/recorder.h"
#include "store/journal/setup.h"
#include "store/row.h"
#include "store/sweep.h"

/* Longer column names get no code: they are rare and would swell the schema. */
enum {
    LONGEST_CODED_COLUMN = 64
};

static Family *draft_family(Schema *draft, Bytes name) {
    return &draft->families[schema_family_position(draft, name)];
}

static bool check_room(const Table *table, Bytes name) {
    return table->schema->family_count < FAMILY_LIMIT ||
           schema_stored_family(table->schema, name) != NULL ||
           error_set(table->txn->error, EINVAL,
                     "the table has %d families, which is the limit; put what varies in the "
                     "qualifier",
                     FAMILY_LIMIT);
}

const Family *family_declare(Table *table, Bytes name) {
    const Family *existing = schema_stored_family(table->schema, name);
    if (existing != NULL && existing->declared) {
        return existing;
    }
    if (!name_check_plain(name, "family", table->txn->error) || !check_room(table, name)) {
        return NULL;
    }
    Schema *draft = table_draft_schema(table);
    Family *family = draft_family(draft, name);
    if (existing == NULL) {
        size_t following = (size_t)(draft->families + draft->family_count - family);
        draft->family_count++;
        memmove(family + 1, family, following * sizeof *family);
        *family = (Family){.name = name};
    }
    family->id = txn_new_id(table->txn, BYTES_EMPTY);
    family->declared = true;
    family->settings = settings_none();
    if (!table_save_schema(table, draft)) {
        return NULL;
    }
    return schema_family(table->schema, name);
}

bool table_check_column(const Table *table, Bytes column) {
    Bytes name = column_family(column);
    if (column_is_loose(column) || schema_family(table->schema, name) != NULL) {
        return true;
    }
    if (settings_switch_on(&table->schema->settings, SETTING_STRICT)) {
        return error_set(table->txn->error, EINVAL,
                         "the table is strict and has no family %s; declare it with mkdir "
                         ".families/%s",
                         NAME_SHOWN(name), NAME_SHOWN(name));
    }
    return check_room(table, name);
}

bool table_has_used_all_codes(const Table *table) {
    return table->schema->column_count + 1 >= COLUMN_CODE_LIMIT;
}

static bool has_code_left(const Table *table, Bytes column) {
    return column.size <= LONGEST_CODED_COLUMN && !table_has_used_all_codes(table);
}

bool table_never_had_column(const Table *table, Bytes column) {
    return schema_family(table->schema, column_family(column)) == NULL ||
           (schema_coded_column(table->schema, column) == NULL && has_code_left(table, column));
}

bool table_codes_column(const Table *table, Bytes column) {
    return has_code_left(table, column) || schema_coded_column(table->schema, column) != NULL;
}

void table_note_spelled_column(Table *table) {
    if (!table->schema->has_spelled_columns) {
        Schema *draft = table_draft_schema(table);
        draft->has_spelled_columns = true;
        table_save_schema(table, draft);
    }
}

bool table_use_column(Table *table, Bytes column, KnownColumn *known) {
    *known = (KnownColumn){.key = column};
    if (column_is_loose(column)) {
        return true;
    }
    const KnownColumn *coded = schema_coded_column(table->schema, column);
    if (coded != NULL && coded->family != NULL && coded->family->declared) {
        *known = *coded;
        return true;
    }
    if (!table_check_column(table, column)) {
        return false;
    }
    known->family = family_declare(table, column_family(column));
    if (known->family != NULL && coded == NULL && has_code_left(table, column)) {
        Schema *draft = table_draft_schema(table);
        draft->columns[draft->column_count++] = *known;
        table_save_schema(table, draft);
    }
    coded = schema_coded_column(table->schema, column);
    if (coded != NULL) {
        *known = *coded;
    } else if (known->family != NULL) {
        table_note_spelled_column(table);
    }
    return txn_ok(table->txn);
}

static void end_policy(Table *table, Family *family, bool dropped) {
    family->past_policies[family->past_policy_count++] = (PastPolicy){.epoch = family->epoch,
                                                                      .policy = family->policy,
                                                                      .ended = table->txn->now,
                                                                      .dropped = dropped};
    /* Epochs rise across the table, and so order the changes that come in one millisecond. */
    for (size_t i = 0; i < table->schema->family_count; i++) {
        family->epoch = MAX(family->epoch, table->schema->families[i].epoch + 1);
    }
    sweep_restart(table);
    txn_note_change(table->txn, table->id, BYTES_EMPTY, BYTES_EMPTY);
}

/* Every write trims old versions, so raising the count alone cannot bring any back. */
static bool needs_past_policy(const Family *family, const Policy *next) {
    const Policy *last = &family->policy;
    bool only_keeps_more = family->past_policy_count == 0 && last->ttl == 0 && next->ttl == 0 &&
                           next->versions >= last->versions;
    return family->declared && !policy_equal(last, next) && !only_keeps_more;
}

static Schema *draft_setting(Table *table, Bytes family, Setting setting, int64_t value) {
    Schema *draft = table_draft_schema(table);
    if (family.size == 0) {
        draft->settings.of[setting] = value;
    } else if (schema_family(draft, family) != NULL) {
        draft_family(draft, family)->settings.of[setting] = value;
    } else {
        error_set_quiet(table->txn->error, ENOENT);
    }
    return draft;
}

bool table_save_settings(Table *table, Schema *draft) {
    bloom_follow_setting(table, draft);
    journal_follow_draft(table, draft);
    bool has_rows = table_stores_rows(table);
    for (size_t i = 0; has_rows && i < draft->family_count; i++) {
        Family *family = &draft->families[i];
        Policy next = policy_of(&draft->settings, &family->settings);
        if (needs_past_policy(family, &next)) {
            end_policy(table, family, false);
        }
    }
    return table_save_schema(table, draft);
}

bool table_set(Table *table, Bytes family, Setting setting, int64_t value) {
    return table_save_settings(table, draft_setting(table, family, setting, value));
}

typedef bool CellTest(Txn *txn, const Cell *cell, const void *context);

/* Sets `found` to the path of the first cell that passes `test`. */
static bool find_cell(Table *table, CellTest *test, const void *context, GString *found) {
    g_auto(RowScan) rows = row_scan_open(table, NULL);
    Row row;
    while (txn_step(table->txn) && row_scan_next(&rows, &row)) {
        g_auto(CellScan) cells = cell_scan_open(&row, BYTES_EMPTY);
        Cell cell;
        while (cell_scan_next(&cells, &cell) && (!row.wide || txn_step(table->txn))) {
            if (!cell_is_loose(&cell) && test(table->txn, &cell, context)) {
                g_string_printf(found, "%s/%s", NAME_SHOWN(row.key), COLUMN_SHOWN(cell.column.key));
                return true;
            }
        }
    }
    return false;
}

static bool loses_versions(Txn *txn, const Cell *cell, const void *context) {
    const Schema *draft = context;
    const Family *family = schema_stored_family(draft, cell->column.family->name);
    Policy next = policy_of(&draft->settings, &family->settings);
    KeptVersions kept = history_kept(txn, cell);
    return policy_keeps_until(&next, kept.count - 1, kept.oldest) <= txn->now;
}

static bool keeps_less(const Schema *draft) {
    for (size_t i = 0; i < draft->family_count; i++) {
        const Policy *last = &draft->families[i].policy;
        Policy next = policy_of(&draft->settings, &draft->families[i].settings);
        if (next.versions < last->versions || (next.ttl != 0 && !policy_equal(last, &next))) {
            return true;
        }
    }
    return false;
}

bool table_unset(Table *table, Bytes family, Setting setting) {
    Schema *draft = draft_setting(table, family, setting, SETTING_UNSET);
    int64_t now = table_setting(table->schema, setting);
    int64_t then = table_setting(draft, setting);
    /* A longer retention is refused too: the journal would keep data that its owner wanted gone. */
    if ((setting == SETTING_JOURNAL && then != now) ||
        (setting == SETTING_JOURNAL_SIZE && then < now)) {
        return error_set(table->txn->error, EPERM,
                         "removing %s would change what the journal keeps; if that is meant, set "
                         "it to the new value instead",
                         setting_name(setting));
    }
    g_autoptr(GString) path = g_string_new(NULL);
    if (keeps_less(draft) && find_cell(table, loses_versions, draft, path)) {
        return error_set(table->txn->error, EPERM,
                         "removing %s would discard versions of %s; if that is meant, set it to "
                         "the new value instead",
                         setting_name(setting), path->str);
    }
    return table_save_settings(table, draft);
}

static void remove_unused_families(Schema *draft) {
    size_t kept = 0;
    for (size_t i = 0; i < draft->family_count; i++) {
        if (draft->families[i].declared || draft->families[i].past_policy_count > 0) {
            draft->families[kept++] = draft->families[i];
        }
    }
    draft->family_count = kept;
}

/* Moves `from` to the row's first column at or after it. False unless that is of family `name`. */
static bool next_of_family(const Row *row, Bytes name, Column *from) {
    g_auto(CellScan) cells = cell_scan_open(row, column_bytes(from));
    Cell cell;
    if (!cell_scan_next(&cells, &cell) || !bytes_equal(column_family(cell.column.key), name)) {
        return false;
    }
    column_set(from, cell.column.key);
    return true;
}

static void remove_cells_in_row(RowEdit *edit, Bytes name) {
    Txn *txn = row_edit_txn(edit);
    Column first;
    if (!column_make(&first, name, BYTES_EMPTY, txn->error) ||
        !next_of_family(&edit->row, name, &first)) {
        return;
    }
    g_autoptr(GArray) cells = row_edit_stored_cells(edit, column_bytes(&first), SIZE_MAX);
    for (guint i = 0; i < cells->len; i++) {
        Bytes column = g_array_index(cells, Cell, i).column.key;
        if (bytes_equal(column_family(column), name)) {
            cell_remove(edit, column);
        }
    }
}

/* A sweep would remove the cells later, but a journal must record them in this transaction. */
static void remove_cells(Table *table, Bytes name) {
    g_auto(RowScan) rows = row_scan_open(table, NULL);
    g_auto(RowEdit) edit = {0};
    Row row;
    while (txn_step(table->txn) && row_scan_next(&rows, &row)) {
        if (row_edit_begin(&edit, table, row.key)) {
            remove_cells_in_row(&edit, name);
            row_edit_finish(&edit);
        }
    }
}

static bool undeclare(Table *table, Bytes name, const Family *heir) {
    Schema *draft = table_draft_schema(table);
    Family *family = draft_family(draft, name);
    family_ttl_note_end(table, draft, family, heir);
    family->declared = false;
    if (table_stores_rows(table)) {
        end_policy(table, family, true);
    }
    remove_unused_families(draft);
    journal_follow_ttls(table, draft);
    return table_save_schema(table, draft);
}

bool family_drop_renamed(Table *table, Bytes name, Bytes new_name) {
    if (schema_family(table->schema, name) == NULL) {
        return error_set_quiet(table->txn->error, ENOENT);
    }
    if (recorder_keeps_removals(table)) {
        remove_cells(table, name);
    } else if (table_stores_rows(table)) {
        recorder_note_unrecorded_loss(table);
    }
    return undeclare(table, name, schema_family(table->schema, new_name));
}

bool family_drop(Table *table, Bytes name) {
    return family_drop_renamed(table, name, BYTES_EMPTY);
}

static bool is_of_family(G_GNUC_UNUSED Txn *txn, const Cell *cell, const void *context) {
    return bytes_equal(cell->column.family->name, *(const Bytes *)context);
}

bool family_remove(Table *table, Bytes name) {
    g_autoptr(GString) path = g_string_new(NULL);
    if (find_cell(table, is_of_family, &name, path)) {
        return error_set(table->txn->error, ENOTEMPTY,
                         "the family has cells, such as %s; set user.drop to its name to drop "
                         "them all",
                         path->str);
    }
    if (schema_family(table->schema, name) == NULL) {
        return error_set_quiet(table->txn->error, ENOENT);
    }
    return undeclare(table, name, NULL);
}

void families_forget_past_policies(Table *table) {
    Schema *draft = table_draft_schema(table);
    for (size_t i = 0; i < draft->family_count; i++) {
        draft->families[i].past_policy_count = 0;
    }
    remove_unused_families(draft);
    table_save_schema(table, draft);
}
