#include "index/api/alter.h"

#include "index/api/rename.h"
#include "index/index.h"
#include "store/family.h"
#include "store/journal/snapshots.h"
#include "store/regions.h"

/* Those of the family, or the table's own if `family` is empty. NULL, with ENOENT, if it is
 * missing. */
static Settings *settings_in(Schema *schema, Bytes family, Error *error) {
    if (family.size == 0) {
        return &schema->settings;
    }
    if (schema_family(schema, family) == NULL) {
        error_set_quiet(error, ENOENT);
        return NULL;
    }
    return &schema->families[schema_family_position(schema, family)].settings;
}

static void set_all(const Alteration *alteration, Table *table, bool hbase_rules) {
    Error *error = table->txn->error;
    Schema *draft = NULL;
    for (size_t i = 0; i < alteration->count; i++) {
        const SchemaChange *change = &alteration->changes[i];
        if (change->kind != ALTER_SET) {
            continue;
        }
        if (draft == NULL) {
            draft = table_draft_schema(table);
        }
        Settings *settings = settings_in(draft, change->name, error);
        if (settings == NULL) {
            return;
        }
        settings->of[change->setting] = change->value;
        /* HBase's families inherit nothing, so there "no TTL" must not become the table's TTL. */
        if (hbase_rules && change->value == SETTING_UNSET &&
            draft->settings.of[change->setting] != SETTING_UNSET) {
            error_set(error, EINVAL,
                      "the family would follow the table's user.%s; remove that attribute first",
                      setting_name(change->setting));
            return;
        }
    }
    if (draft != NULL) {
        table_save_settings(table, draft);
    }
}

static void unset(Table *table, const SchemaChange *change) {
    const Settings *settings = settings_in(table->schema, change->name, table->txn->error);
    if (settings == NULL || settings->of[change->setting] == SETTING_UNSET) {
        error_set_quiet(table->txn->error, ENODATA);
        return;
    }
    table_unset(table, change->name, change->setting);
}

/* A strict table can hold nothing in another family, so an index on one is a slip. */
static void check_indexed_families(const Table *table, Bytes name) {
    const Definition *definition = &index_named(table, name)->definition;
    for (size_t i = 0; i < definition->count; i++) {
        table_check_family(table, column_family(definition->columns[i]));
    }
}

static void create_index(Table *table, const SchemaChange *change, bool hbase_rules) {
    const Index *index = index_create(table, change->name);
    if (index == NULL || change->argument.size == 0) {
        return;
    }
    bool defined = index_define(table, index, change->argument);
    if (defined && hbase_rules && table_is_strict(table)) {
        check_indexed_families(table, change->name);
    }
}

static void change_index(Table *table, const SchemaChange *change) {
    const Index *index = index_named(table, change->name);
    if (index == NULL) {
        error_set_quiet(table->txn->error, ENOENT);
    } else if (change->kind == ALTER_DEFINE_INDEX) {
        index_define(table, index, change->argument);
    } else if (change->kind == ALTER_RENAME_INDEX) {
        index_rename(table, index, change->argument);
    } else if (change->kind == ALTER_REBUILD_INDEX) {
        index_rebuild(table, index);
    } else if (change->kind == ALTER_OFFLINE_INDEX) {
        index_take_offline(table, index);
    } else {
        index_drop(table, index);
    }
}

static void apply_in_order(Table *table, const SchemaChange *change, bool hbase_rules) {
    switch (change->kind) {
    case ALTER_CREATE_FAMILY:
        if (schema_family(table->schema, change->name) != NULL) {
            error_set_quiet(table->txn->error, EEXIST);
        }
        G_GNUC_FALLTHROUGH;
    case ALTER_ADD_FAMILY:
        family_declare(table, change->name);
        break;
    case ALTER_REMOVE_FAMILY:
        family_remove(table, change->name);
        break;
    case ALTER_RENAME_FAMILY:
        rename_family(table, change->name, change->argument);
        break;
    case ALTER_UNSET:
        unset(table, change);
        break;
    case ALTER_CREATE_INDEX:
        create_index(table, change, hbase_rules);
        break;
    case ALTER_DEFINE_INDEX:
    case ALTER_RENAME_INDEX:
    case ALTER_REBUILD_INDEX:
    case ALTER_OFFLINE_INDEX:
    case ALTER_DROP_INDEX:
        change_index(table, change);
        break;
    case ALTER_TAKE_SNAPSHOT:
        table_snapshot_take(table, change->name);
        break;
    case ALTER_DROP_SNAPSHOT:
        table_snapshot_remove(table, change->name);
        break;
    case ALTER_EXPIRE_SNAPSHOT:
        table_snapshot_set_expiry(table, change->name, change->value);
        break;
    case ALTER_DROP_FAMILY:
    case ALTER_SET:
    case ALTER_SPLIT:
    case ALTER_DROP_TABLE:
        /* These come before or after the rest. */
        break;
    case ALTER_KIND_COUNT:
        g_assert_not_reached();
    }
}

static bool includes(const Alteration *alteration, SchemaChangeKind kind) {
    for (size_t i = 0; i < alteration->count; i++) {
        if (alteration->changes[i].kind == kind) {
            return true;
        }
    }
    return false;
}

static bool has_family(const Schema *schema) {
    bool found = false;
    for (size_t i = 0; i < schema->family_count; i++) {
        found |= schema->families[i].declared;
    }
    return found;
}

static void drop_table(Table *table, bool hbase_rules) {
    Directory directory;
    if (!catalog_get(table->txn, table->id, &directory)) {
        error_set_quiet(table->txn->error, ENOENT);
    } else if (hbase_rules && !table_is_disabled(table)) {
        error_set_quiet(table->txn->error, EBUSY);
    } else {
        catalog_drop(table->txn, &directory);
    }
}

bool alteration_apply(const Alteration *alteration, Table *table, bool hbase_rules) {
    Txn *txn = table->txn;
    for (size_t i = 0; i < alteration->count && txn_ok(txn); i++) {
        const SchemaChange *change = &alteration->changes[i];
        if (change->kind == ALTER_DROP_FAMILY &&
            (!hbase_rules || table_check_family(table, change->name))) {
            family_drop(table, change->name);
        }
    }
    for (size_t i = 0; i < alteration->count && txn_step(txn); i++) {
        apply_in_order(table, &alteration->changes[i], hbase_rules);
    }
    if (hbase_rules && includes(alteration, ALTER_DROP_FAMILY) && !has_family(table->schema)) {
        return error_set(txn->error, EINVAL,
                         "that would leave the table without a family; use truncate or drop");
    }
    if (txn_ok(txn)) {
        set_all(alteration, table, hbase_rules);
    }
    if (txn_ok(txn) && includes(alteration, ALTER_DROP_TABLE)) {
        drop_table(table, hbase_rules);
    }
    return txn_ok(txn);
}

static int compare_rows(const void *left, const void *right) {
    return bytes_compare(*(const Bytes *)left, *(const Bytes *)right);
}

/* The row keys that start regions, in order. */
static GArray *gather_splits(const Alteration *alteration, Error *error) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Bytes));
    for (size_t i = 0; i < alteration->count; i++) {
        const SchemaChange *change = &alteration->changes[i];
        if (change->kind == ALTER_SPLIT && name_check_key(change->argument, error)) {
            g_array_append_val(rows, change->argument);
        }
    }
    g_array_sort(rows, compare_rows);
    for (guint i = 1; i < rows->len; i++) {
        if (bytes_equal(g_array_index(rows, Bytes, i - 1), g_array_index(rows, Bytes, i))) {
            error_set(error, EINVAL, "SPLITS has a key twice; give each once");
        }
    }
    return rows;
}

typedef struct {
    Target target;
    const NewTable *new_table; /* NULL if the table exists */
    const Alteration *alteration;
} Work;

static void alter(Txn *txn, void *context) {
    Work *work = context;
    const NewTable *new_table = work->new_table;
    if (new_table != NULL) {
        Directory created;
        if (!catalog_create(txn, new_table->parent, new_table->name, new_table->access, &created)) {
            return;
        }
        work->target.table = created.id;
    }
    Table *table = target_table(txn, &work->target);
    if (table != NULL && target_check_owner(&work->target, table)) {
        alteration_apply(work->alteration, table, work->target.hbase_rules);
    }
}

static bool commit(Caller *caller, Work *work) {
    const Alteration *alteration = work->alteration;
    bool adds_name =
        work->new_table != NULL || includes(alteration, ALTER_ADD_FAMILY) ||
        includes(alteration, ALTER_CREATE_FAMILY) || includes(alteration, ALTER_RENAME_FAMILY) ||
        includes(alteration, ALTER_CREATE_INDEX) || includes(alteration, ALTER_RENAME_INDEX) ||
        includes(alteration, ALTER_TAKE_SNAPSHOT);
    g_autoptr(GArray) splits = gather_splits(alteration, caller->error);
    if (!store_write(caller, adds_name ? GROWTH_SMALL : GROWTH_NONE, alter, work)) {
        return false;
    }
    if (splits->len == 0) {
        return true;
    }
    /* A cluster moves its regions outside of transactions. That changes no data. */
    return regions_split(caller->store, work->target.table, (const Bytes *)(void *)splits->data,
                         splits->len, caller->error);
}

bool api_create_table(Caller *caller, const NewTable *table, const Alteration *alteration) {
    return commit(caller, &(Work){.new_table = table, .alteration = alteration});
}

bool api_alter(Caller *caller, const Target *target, const Alteration *alteration) {
    return commit(caller, &(Work){.target = *target, .alteration = alteration});
}

bool api_await_index(Caller *caller, const Target *target, Bytes name, int patience_ms) {
    g_auto(Txn) txn = {0};
    const Table *table = target_read(caller, &txn, target);
    const Index *index = table != NULL ? index_named(table, name) : NULL;
    if (index == NULL) {
        return txn_ok(&txn);
    }
    uint64_t id = index->record->id;
    txn_end(&txn);
    return index_await(caller, target->table, id, patience_ms);
}
