#include "store/table.h"

#include "store/garbage.h"
#include "store/journal/dropped.h"
#include "store/journal/lineage.h"
#include "store/journal/setup.h"
#include "store/row.h"
#include "store/store_private.h"

struct HeldSchema {
    Schema *schema;
    HeldSchema *older;
};

static void hold(Table *table, Schema *schema) {
    HeldSchema *held = arena_take(&table->txn->arena, sizeof *held);
    *held = (HeldSchema){schema, table->held};
    table->held = held;
    table->schema = schema;
}

void tables_release(Txn *txn) {
    for (Table *table = txn->tables; table != NULL; table = table->next) {
        for (RowSource *source = table->sources; source != NULL; source = source->next) {
            source->close(source);
        }
        for (HeldSchema *held = table->held; held != NULL; held = held->older) {
            schema_unref(held->schema);
        }
    }
    txn->tables = NULL;
}

static Schema *find_cached(Store *store, const Directory *directory) {
    g_mutex_lock(&store->lock);
    Schema *schema = g_hash_table_lookup(store->schemas, &directory->id);
    schema = schema != NULL && schema->revision == directory->revision ? schema_ref(schema) : NULL;
    g_mutex_unlock(&store->lock);
    return schema;
}

/*
 * Revisions are ids, which are never reused, so a cached schema of that revision is the right one.
 */
static Schema *load_schema(Txn *txn, const Directory *directory) {
    Store *store = txn->store;
    Schema *schema = find_cached(store, directory);
    if (schema != NULL) {
        return schema;
    }
    Key key;
    Bytes record;
    if (engine_get(txn->engine, key_of_catalog(&key, CATALOG_SCHEMA, directory->id), &record)) {
        schema = schema_decode(record, directory->id, directory->revision);
    }
    if (schema == NULL) {
        txn_damaged(txn, "the table's schema");
        return NULL;
    }
    g_mutex_lock(&store->lock);
    g_hash_table_replace(store->schemas, &schema->table, schema_ref(schema));
    g_mutex_unlock(&store->lock);
    return schema;
}

static Table *find_open(const Txn *txn, uint64_t id) {
    Table *table = txn->tables;
    while (table != NULL && table->id != id) {
        table = table->next;
    }
    return table;
}

static Table *open_table(Txn *txn, const Directory *directory, bool is_dropped) {
    Schema *schema = load_schema(txn, directory);
    if (schema == NULL) {
        return NULL;
    }
    Table *table = arena_take(&txn->arena, sizeof *table);
    *table = (Table){.txn = txn,
                     .id = directory->id,
                     .access = directory->access,
                     .is_dropped = is_dropped,
                     .first_schema = schema,
                     .next = txn->tables};
    hold(table, schema);
    txn->tables = table;
    return table;
}

Table *table_get(Txn *txn, uint64_t id) {
    Table *table = find_open(txn, id);
    if (table != NULL) {
        return table->erased || table->is_dropped ? NULL : table;
    }
    Directory directory;
    if (!catalog_get(txn, id, &directory) || !directory_is_table(&directory)) {
        return NULL;
    }
    return open_table(txn, &directory, false);
}

Table *table_get_even_dropped(Txn *txn, uint64_t id) {
    table_get(txn, id);
    Table *table = find_open(txn, id);
    if (table != NULL) {
        return table->erased ? NULL : table;
    }
    DroppedTable dropped;
    return dropped_get(txn, id, &dropped) ? open_table(txn, &dropped.directory, true) : NULL;
}

void table_touch(Table *table) {
    if (!table->touched && !table->is_dropped) {
        table->touched = true;
        Key key;
        txn_hint_number(table->txn, key_of_catalog(&key, CATALOG_MTIME, table->id),
                        table->txn->clock);
    }
}

static void *copy_with_room(Txn *txn, const void *items, size_t count, size_t item_size) {
    void *copy = arena_take(&txn->arena, (count + 1) * item_size);
    bytes_copy(copy, bytes_of(items, count * item_size));
    return copy;
}

Schema *table_draft_schema(Table *table) {
    Txn *txn = table->txn;
    const Schema *schema = table->schema;
    Schema *draft = arena_take(&txn->arena, sizeof *draft);
    *draft = (Schema){
        .settings = schema->settings,
        .families = copy_with_room(txn, schema->families, schema->family_count, sizeof(Family)),
        .family_count = schema->family_count,
        .columns = copy_with_room(txn, schema->columns, schema->column_count, sizeof(KnownColumn)),
        .column_count = schema->column_count,
        .indexes = copy_with_room(txn, schema->indexes, schema->index_count, sizeof(IndexRecord)),
        .index_count = schema->index_count,
        .filter = schema->filter,
        .journal = schema->journal,
        .has_spelled_columns = schema->has_spelled_columns,
        .imported_key = schema->imported_key,
        .imported_columns = copy_with_room(txn, schema->imported_columns,
                                           schema->imported_column_count, sizeof(Bytes)),
        .imported_column_count = schema->imported_column_count,
        .load_times =
            copy_with_room(txn, schema->load_times, schema->load_time_count, sizeof(Nanos)),
        .load_time_count = schema->load_time_count,
    };
    draft->journal.snapshots = copy_with_room(
        txn, schema->journal.snapshots, schema->journal.snapshot_count, sizeof(TableSnapshot));
    draft->journal.former_families =
        copy_with_room(txn, schema->journal.former_families, schema->journal.former_family_count,
                       sizeof(FormerFamily));
    for (size_t i = 0; i < draft->family_count; i++) {
        Family *family = &draft->families[i];
        family->past_policies = copy_with_room(txn, family->past_policies,
                                               family->past_policy_count, sizeof(PastPolicy));
    }
    return draft;
}

static uint64_t write_schema(Txn *txn, uint64_t id, const Schema *schema) {
    g_autoptr(GString) record = g_string_new(NULL);
    schema_encode(schema, record);
    Key key;
    txn_put(txn, key_of_catalog(&key, CATALOG_SCHEMA, id), bytes_of_buffer(record));
    return txn_new_id(txn, BYTES_EMPTY);
}

uint64_t table_create_schema(Txn *txn, uint64_t id) {
    Schema schema = {.settings = settings_none()};
    journal_create(txn, id, &schema);
    return write_schema(txn, id, &schema);
}

bool table_save_schema(Table *table, const Schema *draft) {
    Txn *txn = table->txn;
    Directory directory;
    if (!catalog_get(txn, table->id, &directory)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    directory.revision = write_schema(txn, table->id, draft);
    catalog_save(txn, &directory);
    Schema *schema = load_schema(txn, &directory);
    if (schema != NULL) {
        hold(table, schema);
    }
    return txn_ok(txn);
}

void table_erase_schema(Table *table) {
    Txn *txn = table->txn;
    lineages_note_erasure(table);
    table->erased = true;
    journal_erase(table);
    for (size_t i = 0; i < table->schema->index_count; i++) {
        if (table->schema->indexes[i].entries != 0) {
            garbage_add(txn, GARBAGE_INDEX, table->schema->indexes[i].entries);
        }
    }
    if (table->schema->filter != 0) {
        garbage_add(txn, GARBAGE_INDEX, table->schema->filter);
    }
    Key key;
    txn_delete(txn, key_of_catalog(&key, CATALOG_SCHEMA, table->id));
    txn_delete(txn, key_of_queue(&key, QUEUE_SWEEP, table->id));
    txn_note_change(txn, table->id, BYTES_EMPTY, BYTES_EMPTY);
    g_mutex_lock(&txn->store->lock);
    g_hash_table_remove(txn->store->schemas, &table->id);
    g_mutex_unlock(&txn->store->lock);
}
