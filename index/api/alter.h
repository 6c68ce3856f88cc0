/* Creating tables, and changing their families, settings and indexes. */
#pragma once

#include "index/api/target.h"

/* A family or index that is missing, where one is needed, is ENOENT. */
typedef enum {
    ALTER_ADD_FAMILY,    /* unless the table has it */
    ALTER_CREATE_FAMILY, /* EEXIST if it has */
    ALTER_DROP_FAMILY,   /* with all its cells */
    ALTER_REMOVE_FAMILY, /* ENOTEMPTY if it has cells */
    ALTER_RENAME_FAMILY, /* to `argument`, with its cells and the indexes on them */

    /* These two name a family, or nothing for the table's own setting. */
    ALTER_SET,   /* SETTING_UNSET asks for the default */
    ALTER_UNSET, /* ENODATA if it is not set, and EPERM if versions would be discarded */

    ALTER_CREATE_INDEX, /* `argument` is its definition, or empty */
    ALTER_DEFINE_INDEX,
    ALTER_RENAME_INDEX, /* to `argument` */
    ALTER_REBUILD_INDEX,
    ALTER_OFFLINE_INDEX,
    ALTER_DROP_INDEX,

    ALTER_TAKE_SNAPSHOT, /* EEXIST if the name is taken */
    ALTER_DROP_SNAPSHOT,
    ALTER_EXPIRE_SNAPSHOT, /* at the time in `value`, or TIME_NEVER */

    ALTER_SPLIT,      /* starts a region of a cluster at the row key in `argument` */
    ALTER_DROP_TABLE, /* under HBase's rules, a quiet EBUSY unless it is disabled */

    ALTER_KIND_COUNT,
} SchemaChangeKind;

typedef struct {
    SchemaChangeKind kind;
    Bytes name; /* of the family, index or snapshot */
    Bytes argument;
    Setting setting;
    int64_t value;
} SchemaChange;

/*
 * Families are dropped first. The other changes follow in order, except that all of ALTER_SET take
 * effect together at the end, since one of them alone could discard versions.
 */
typedef struct {
    SchemaChange *changes;
    size_t count;
} Alteration;

/* A name in a namespace, and who will own the table. */
typedef struct {
    uint64_t parent;
    Bytes name;
    Access access;
} NewTable;

/* A table that exists is a quiet EEXIST. */
bool api_create_table(Caller *caller, const NewTable *table, const Alteration *alteration);

/* Indexes are built in the background, after the commit. */
bool api_alter(Caller *caller, const Target *target, const Alteration *alteration);

/* Waits as index_await does, for the index with this name if there is one. */
bool api_await_index(Caller *caller, const Target *target, Bytes name, int patience_ms);

/* Applies the changes inside a transaction that is open. It does not check the owner. */
bool alteration_apply(const Alteration *alteration, Table *table, bool hbase_rules);
