#include "store/catalog.h"

#include "store/base/name.h"
#include "store/garbage.h"
#include "store/journal/dropped.h"
#include "store/journal/snapshots.h"
#include "store/row.h"
#include "store/row_count.h"

#include <sys/stat.h>

static Bytes key_of_name(Key *key, uint64_t parent, Bytes name) {
    key_of_catalog(key, CATALOG_NAME, parent);
    key_add(key, name);
    return key_bytes(key);
}

/* An object record: parent, owner, group, mode and revision as varints, then the name. */
uint8_t *directory_encode(uint8_t *out, const Directory *directory) {
    out = encode_varint(out, directory->parent);
    out = encode_varint(out, directory->access.owner);
    out = encode_varint(out, directory->access.group);
    out = encode_varint(out, directory->access.mode);
    out = encode_varint(out, directory->revision);
    return bytes_copy(out, directory->name);
}

bool directory_decode(Txn *txn, uint64_t id, Bytes record, Directory *directory) {
    Decoder decoder = decoder_of(record);
    directory->id = id;
    directory->parent = decode_varint(&decoder);
    directory->access.owner = (uint32_t)decode_varint(&decoder);
    directory->access.group = (uint32_t)decode_varint(&decoder);
    directory->access.mode = (uint32_t)decode_varint(&decoder);
    directory->revision = decode_varint(&decoder);
    directory->name = arena_copy(&txn->arena, decode_rest(&decoder));
    return (!decoder.overrun && directory->name.size <= NAME_MAX_SIZE) ||
           txn_damaged(txn, "a directory");
}

void catalog_save(Txn *txn, const Directory *directory) {
    txn_enter(txn, directory->id);
    uint8_t record[DIRECTORY_MAX_ENCODED_SIZE];
    uint8_t *end = directory_encode(record, directory);
    Key key;
    txn_put(txn, key_of_catalog(&key, CATALOG_OBJECT, directory->id),
            bytes_of(record, (size_t)(end - record)));
}

bool catalog_get(Txn *txn, uint64_t id, Directory *directory) {
    Key key;
    Bytes record;
    if (!engine_get(txn->engine, key_of_catalog(&key, CATALOG_OBJECT, id), &record)) {
        return false;
    }
    if (!directory_decode(txn, id, record, directory)) {
        return false;
    }
    /* All work on a table starts with this record. */
    if (directory_is_table(directory)) {
        txn_enter(txn, id);
    }
    return txn_ok(txn);
}

bool catalog_find(Txn *txn, uint64_t parent, Bytes name, Directory *directory) {
    Key key;
    int64_t id = 0;
    if (name.size > NAME_MAX_SIZE || !txn_get_number(txn, key_of_name(&key, parent, name), &id)) {
        return false;
    }
    bool found = catalog_get(txn, (uint64_t)id, directory);
    if (!found || directory->parent != parent || !bytes_equal(directory->name, name)) {
        return txn_damaged(txn, "a directory");
    }
    return true;
}

bool catalog_next(Txn *txn, uint64_t parent, Bytes after, Directory *directory) {
    Key prefix;
    KeyRange names;
    range_set_all(&names);
    range_keep_above(&names, after);
    g_autoptr(EngineScan) scan =
        txn_scan_under(txn, key_of_name(&prefix, parent, BYTES_EMPTY), &names);
    Bytes key;
    Bytes value;
    return engine_next(scan, &key, &value) &&
           catalog_find(txn, parent, bytes_skip(key, prefix.size), directory);
}

void catalog_expect(Txn *txn, uint64_t id) {
    Key key;
    engine_expect(txn->engine, key_of_catalog(&key, CATALOG_MTIME, id));
}

Nanos catalog_mtime(Txn *txn, uint64_t id) {
    Key key;
    Nanos mtime = 0;
    catalog_expect(txn, id);
    txn_get_number(txn, key_of_catalog(&key, CATALOG_MTIME, id), &mtime);
    return mtime;
}

void catalog_set_mtime(Txn *txn, uint64_t id, Nanos mtime) {
    Key key;
    txn_put_number(txn, key_of_catalog(&key, CATALOG_MTIME, id), mtime);
}

/* A bulk transaction and a small one may each make a table in the same namespace. */
static void touch_parent(Txn *txn, const Directory *directory) {
    Key key;
    txn_put_either_number(txn, key_of_catalog(&key, CATALOG_MTIME, directory->parent), txn->clock);
}

static void add_name(Txn *txn, const Directory *directory) {
    /* The namespace seems empty to others, who could remove it. A cluster sees to that itself. */
    if (txn->bulk && !txn_capabilities(txn)->has_other_writers) {
        txn_enter(txn, directory->parent);
    }
    Key key;
    txn_put_number(txn, key_of_name(&key, directory->parent, directory->name),
                   (int64_t)directory->id);
    catalog_save(txn, directory);
    touch_parent(txn, directory);
}

static void remove_name(Txn *txn, const Directory *directory) {
    Key key;
    txn_delete(txn, key_of_name(&key, directory->parent, directory->name));
    touch_parent(txn, directory);
}

static bool check_place(Txn *txn, uint64_t parent, Bytes name) {
    Directory directory;
    if (!name_check_plain(name, parent == ROOT_ID ? "namespace" : "table", txn->error)) {
        return false;
    }
    if (!catalog_get(txn, parent, &directory)) {
        return error_set_quiet(txn->error, ENOENT);
    }
    return true;
}

bool catalog_create(Txn *txn, uint64_t parent, Bytes name, Access access, Directory *created) {
    if (!check_place(txn, parent, name)) {
        return false;
    }
    if (catalog_find(txn, parent, name, created)) {
        return error_set_quiet(txn->error, EEXIST);
    }
    Directory above;
    if (catalog_get(txn, parent, &above) && (above.access.mode & S_ISGID) != 0) {
        access.group = above.access.group;
        access.mode |= S_ISGID;
    }
    *created = (Directory){.id = txn_new_id(txn, BYTES_EMPTY),
                           .parent = parent,
                           .name = arena_copy(&txn->arena, name),
                           .access = access};
    if (parent != ROOT_ID) {
        created->revision = table_create_schema(txn, created->id);
        row_count_set(txn, created->id, 0);
    }
    add_name(txn, created);
    catalog_set_mtime(txn, created->id, txn->clock);
    return txn_ok(txn);
}

void catalog_create_root(Txn *txn, Access access) {
    catalog_save(txn, &(Directory){.id = ROOT_ID, .access = access});
    Directory created;
    catalog_create(txn, ROOT_ID, bytes_of_text("default"), access, &created);
}

static void erase(Txn *txn, const Directory *directory) {
    Key key;
    txn_enter(txn, directory->id);
    remove_name(txn, directory);
    txn_delete(txn, key_of_catalog(&key, CATALOG_OBJECT, directory->id));
    txn_delete(txn, key_of_catalog(&key, CATALOG_MTIME, directory->id));
}

void catalog_erase_table(Table *table) {
    Txn *txn = table->txn;
    table_erase_schema(table);
    Key key;
    txn_delete(txn, row_count_key(&key, table->id));
    garbage_add(txn, GARBAGE_TABLE, table->id);
    txn_schedule(txn, CHORE_EXPIRY, txn->now);
}

void catalog_drop(Txn *txn, const Directory *table) {
    Table *dropped = table_get(txn, table->id);
    if (dropped == NULL) {
        return;
    }
    table_snapshots_reap(dropped);
    if (!table_check_no_snapshots(dropped)) {
        return;
    }
    /* The transaction may have changed the schema, and so the revision. */
    Directory directory;
    if (!catalog_get(txn, table->id, &directory)) {
        return;
    }
    if (!dropped_keep(dropped, &directory)) {
        catalog_erase_table(dropped);
    }
    erase(txn, &directory);
}

bool catalog_attach(Txn *txn, Directory *table, uint64_t parent, Bytes name) {
    if (!check_place(txn, parent, name)) {
        return false;
    }
    Directory taken;
    if (catalog_find(txn, parent, name, &taken)) {
        return error_set(txn->error, EEXIST,
                         "there is a table %s already; rename it, or restore to another name",
                         NAME_SHOWN(name));
    }
    table->parent = parent;
    table->name = arena_copy(&txn->arena, name);
    add_name(txn, table);
    catalog_set_mtime(txn, table->id, txn->clock);
    return txn_ok(txn);
}

bool catalog_remove(Txn *txn, const Directory *directory) {
    if (!directory_is_table(directory)) {
        Directory table;
        if (catalog_next(txn, directory->id, BYTES_EMPTY, &table)) {
            return error_set(txn->error, ENOTEMPTY,
                             "the namespace holds the table %s; remove its tables first",
                             NAME_SHOWN(table.name));
        }
        erase(txn, directory);
        return txn_ok(txn);
    }
    Table *table = table_get(txn, directory->id);
    if (table != NULL && !table_check_no_snapshots(table)) {
        return false;
    }
    if (table != NULL && table_has_rows(table)) {
        return error_set(txn->error, ENOTEMPTY,
                         "the table has rows; use rm -r, or set user.drop to its name");
    }
    catalog_drop(txn, directory);
    return txn_ok(txn);
}

bool catalog_rename(Txn *txn, Directory *directory, uint64_t parent, Bytes name) {
    assert(directory_is_table(directory) == (parent != ROOT_ID));
    if (!check_place(txn, parent, name)) {
        return false;
    }
    Directory replaced;
    if (catalog_find(txn, parent, name, &replaced) && replaced.id != directory->id) {
        catalog_remove(txn, &replaced);
    }
    remove_name(txn, directory);
    directory->parent = parent;
    directory->name = arena_copy(&txn->arena, name);
    add_name(txn, directory);
    return txn_ok(txn);
}
