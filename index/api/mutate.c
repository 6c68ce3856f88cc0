/* The transactions of mutations. apply.c has what each does to a row. */
#include "index/api/mutate.h"

#include "index/api/apply.h"
#include "index/api/rename.h"
#include "index/api/row_feed.h"
#include "index/api/write.h"
#include "index/entry/postponed.h"
#include "store/engine/write_behind.h"
#include "store/family.h"
#include "store/row_count.h"

enum {
    /* A change of more rows would soon outgrow a small transaction. */
    MOST_ROWS_OF_SMALL_WRITE = 4096
};

/* Work that only removes asks for no room, so that it goes on when the disk is full. */
static size_t growth_of(const Mutation *mutations, size_t count) {
    size_t added = 0;
    for (size_t i = 0; i < count; i++) {
        added += mutation_growth(&mutations[i]);
    }
    return added > 0 ? GROWTH_SMALL + added : GROWTH_NONE;
}

typedef struct {
    const Target *target;
    const Mutations *mutations;
} ListWork;

static void mutate_listed(Txn *txn, void *context) {
    const ListWork *work = context;
    const Mutation *items = work->mutations->items;
    size_t count = work->mutations->count;
    for (size_t i = 0; i < count; i++) {
        row_expect(txn, work->target->table, items[i].key);
    }
    g_auto(Mutator) mutator = {0};
    if (!mutator_begin(&mutator, txn, work->target)) {
        return;
    }
    if (count > 1) {
        postpone_unique_checks(txn);
    }
    for (size_t i = 0; i < count && txn_step(txn); i++) {
        bool applied = mutator_apply(&mutator, &items[i], items[i].key);
        if (!applied && count > 1 && txn->error->message[0] != '\0') {
            error_add_context(txn->error, "mutation %zu", i + 1);
        }
    }
}

bool api_mutate(Caller *caller, const Target *target, const Mutations *mutations) {
    return store_write(caller, growth_of(mutations->items, mutations->count), mutate_listed,
                       &(ListWork){target, mutations});
}

typedef struct {
    const Target *target;
    const ViewMutation *change;
    GString *keys; /* of the selected rows, packed */
} ViewWork;

/* All are selected before any changes, since a change may move a row ahead in an index. */
static uint64_t select_keys(Table *table, const View *view, GString *keys) {
    Txn *txn = table->txn;
    g_autoptr(ViewCursor) cursor = view_open(table, view, READ_KEYS, BYTES_EMPTY);
    uint64_t count = 0;
    Row row;
    while (view_next(cursor, &row) && txn_step(txn)) {
        buffer_add_string(keys, row.key);
        row_expect(txn, table->id, row.key);
        count++;
        if (count == MOST_ROWS_OF_SMALL_WRITE && !txn->bulk &&
            txn_capabilities(txn)->has_cheap_snapshots) {
            txn_require_bulk(txn);
        }
    }
    return count;
}

static void mutate_by_keys(Mutator *mutator, const ViewWork *work) {
    const ViewMutation *change = work->change;
    uint64_t total = select_keys(mutator->table, change->view, work->keys);
    Decoder keys = decoder_of(bytes_of_buffer(work->keys));
    for (uint64_t done = 0; done < total && txn_step(mutator->table->txn); done++) {
        mutator_apply(mutator, change->mutation, decode_string(&keys));
        progress_set(change->progress, done, total);
    }
}

static void mutate_fed_rows(Mutator *mutator, const ViewWork *work, RowFeed *feed) {
    const ViewMutation *change = work->change;
    Txn *txn = mutator->table->txn;
    uint64_t total = 0;
    if (!view_has_every_row(change->view) || !row_count_stored(mutator->table, &total)) {
        total = 0;
    }
    txn->engine = write_behind_begin(txn->engine);
    uint64_t done = 0;
    Row row;
    while (txn_step(txn) && row_feed_next(feed, &row)) {
        if (change->changed != NULL) {
            buffer_add_string(work->keys, row.key);
        }
        mutator_apply_to(mutator, change->mutation, &row);
        done++;
        progress_set(change->progress, done, total);
    }
    txn->engine = write_behind_end(txn->engine);
}

static bool unsets_column(const CellAction *action) {
    return action->kind == ACTION_DELETE && action->scope == SCOPE_CELL &&
           action->versions == VERSIONS_ALL;
}

/* What is done to a column in every row is done to the table's own record of it too. */
static void change_columns_of_table(Table *table, const Target *target, const Mutation *mutation) {
    for (size_t i = 0; i < mutation->action_count && txn_ok(table->txn); i++) {
        const CellAction *action = &mutation->actions[i];
        if (action->kind == ACTION_RENAME) {
            rename_column_in_schema(table, target, action->column, action->new_column);
        } else if (unsets_column(action)) {
            drop_column_in_schema(table, action->column);
        }
    }
}

static void mutate_selected(Txn *txn, void *context) {
    const ViewWork *work = context;
    const ViewMutation *change = work->change;
    g_auto(Mutator) mutator = {0};
    if (!mutator_begin(&mutator, txn, work->target)) {
        return;
    }
    if (view_has_every_row(change->view)) {
        change_columns_of_table(mutator.table, work->target, change->mutation);
    }
    g_string_truncate(work->keys, 0);
    g_autoptr(RowFeed) feed = txn->bulk ? row_feed_open(mutator.table, change->view) : NULL;
    if (feed != NULL) {
        mutate_fed_rows(&mutator, work, feed);
    } else {
        mutate_by_keys(&mutator, work);
    }
}

bool view_check_writable(const View *view, Error *error) {
    if (view_is_past(view)) {
        return error_set(error, EROFS, "the past cannot be changed; leave out .at");
    }
    return true;
}

/* An index may have to be built or tidied first, which cannot be done inside the write. */
static bool await_view(Caller *caller, const Target *target, const View *view) {
    g_auto(Txn) txn = {0};
    return view_begin(caller, &txn, target->table, view) != NULL;
}

bool api_mutate_view(Caller *caller, const Target *target, const ViewMutation *change) {
    if (!view_check_writable(change->view, caller->error) ||
        !await_view(caller, target, change->view)) {
        return false;
    }
    g_autoptr(GString) keys = g_string_new(NULL);
    WriteOptions options = {.growth = growth_of(change->mutation, 1), .dry_run = change->dry_run};
    if (!write_transaction(caller, options, mutate_selected, &(ViewWork){target, change, keys})) {
        return false;
    }
    Decoder list = decoder_of(bytes_of_buffer(keys));
    while (change->changed != NULL && list.left > 0) {
        change->changed(change->context, decode_string(&list));
    }
    return true;
}

static void enable_and_mutate(Txn *txn, void *context) {
    const ViewWork *work = context;
    Table *table = target_table(txn, work->target);
    if (table != NULL && table_is_disabled(table) && target_check_owner(work->target, table)) {
        table_set(table, BYTES_EMPTY, SETTING_DISABLED, SETTING_UNSET);
    }
    mutate_selected(txn, context);
}

bool api_truncate(Caller *caller, const Target *target, Progress *progress) {
    g_autoptr(GString) keys = g_string_new(NULL);
    ViewMutation change = {.mutation = &(Mutation){.delete_row = true}, .progress = progress};
    return store_write(caller, GROWTH_NONE, enable_and_mutate, &(ViewWork){target, &change, keys});
}
