/*
 * A table's settings, families, columns and indexes. Each revision is decoded once and never
 * changed.
 */
#pragma once

#include "store/base/arena.h"
#include "store/settings.h"

#include <stdatomic.h>

/*
 * A policy that has been replaced. It applies to the cells written up to its epoch until a sweep
 * has visited them all. So a change of settings is instant, and what the old policy trimmed never
 * returns.
 */
typedef struct {
    uint64_t epoch;
    Policy policy;
    Millis ended;
    bool dropped;
} PastPolicy;

typedef struct {
    Bytes name;
    uint64_t id;
    /* False for a dropped family whose cells are not all gone yet. */
    bool declared;
    Settings settings;
    Policy policy; /* derived from the settings */
    uint64_t epoch;
    PastPolicy *past_policies;
    size_t past_policy_count;
    /*
     * An earlier TTL, lifted at the journal position `lifted_at`, had expired all versions before
     * the timestamp `expired_before`.
     */
    Millis expired_before;
    Position lifted_at;
} Family;

/* A family's TTL, and what its earlier ones have taken. The fields are as in a Family. */
typedef struct {
    Millis duration; /* 0 for none */
    Millis expired_before;
    Position lifted_at;
} FamilyTtl;

/* A family that was renamed or dropped, whose values a journal may still have. */
typedef struct {
    Bytes name;
    Position ended;
    /* The id of the family that its renames have led to, which may be itself and may have gone. */
    uint64_t heir;
    /* The TTL that it or its heir was dropped with, which nothing lifts; or 0. */
    Millis ttl_at_drop;
    FamilyTtl ttl;
} FormerFamily;

/* A column, with what the schema says about it. */
typedef struct {
    Bytes key;
    const Family *family; /* NULL for a loose file */
    /* A number from 1 that stands for the column in stored rows. With 0 the full key is stored. */
    uint32_t code;
} KnownColumn;

enum {
    COLUMN_CODE_LIMIT = 128
};

typedef enum {
    INDEX_UNDEFINED,
    INDEX_BUILDING,
    INDEX_ACTIVE,
    INDEX_OFFLINE,
    INDEX_FAILED,
} IndexState;

/* An index's definition and state. The store only keeps it; the index layer interprets it. */
typedef struct {
    Bytes name;
    uint64_t id;
    /* The id that its keys in SPACE_INDEXES start with; 0 if it has none. */
    uint64_t entries;
    IndexState state;
    Bytes definition;
    Bytes failure;
} IndexRecord;

/* A named position in a table's journal. See journal/snapshots.h. */
typedef struct {
    Bytes name;
    Position position;
    Millis taken;
    Millis expires; /* or TIME_NEVER */
    /*
     * The settings, families and indexes that the table had at the snapshot, encoded as alterations
     * from that state to an empty schema.
     */
    Bytes settings;
} TableSnapshot;

typedef struct {
    /*
     * The id in the keys of the journal's records. 0 while the journal is off and there are no
     * snapshots.
     */
    uint64_t id;
    /* False for tables of format 1, which have a journal only if their setting asks for one. */
    bool is_on_by_default;
    /*
     * The position of the last snapshot, or of the last switch of the journal on or off. Every
     * later change has a higher position.
     */
    Position last_position;
    TableSnapshot *snapshots; /* sorted by name */
    size_t snapshot_count;
    FormerFamily *former_families; /* oldest first */
    size_t former_family_count;
    /* Values have been moved here of which another table's journal has copies. */
    bool has_foreign_values;
} SchemaJournal;

typedef struct {
    uint64_t table;
    uint64_t revision;
    Settings settings;
    Family *families; /* sorted by name */
    size_t family_count;
    KnownColumn *columns; /* the column with code N is at N - 1; only ever added to */
    size_t column_count;
    /* For each column, the bytes_first_word of its key. That settles most comparisons. */
    uint64_t *column_words;
    IndexRecord *indexes;
    size_t index_count;
    /* The id that the keys of its Bloom filter start with; 0 if it has none. */
    uint64_t filter;
    SchemaJournal journal;
    /*
     * From an import's header: the name of the key column, or empty, and the column keys in order.
     */
    Bytes imported_key;
    Bytes *imported_columns;
    size_t imported_column_count;
    /* The mtimes that large loads gave their rows, whose heads name them. Only ever added to. */
    Nanos *load_times;
    size_t load_time_count;
    /* Some cell may have a column without a code. Always set for a table made in format 1. */
    bool has_spelled_columns;

    /* The table or one of its families is set to keep more than one version. */
    bool keeps_history;
    /* This process has read the journal's newest position, and so gives out only higher ones. */
    _Atomic bool journal_was_read;
    /* Some family has past policies, so a sweep is under way. */
    bool sweeping;
    /*
     * A family that is being swept has or had a TTL, which the rows' deadlines may not reflect yet.
     */
    bool sweeping_ttl;

    /* What the index layer has worked out from `indexes`. Set once; freed with the schema. */
    void *_Atomic derived;
    GDestroyNotify free_derived;

    GHashTable *columns_by_key;
    Arena memory;
} Schema;

void schema_encode(const Schema *schema, GString *record);

/* Returns NULL if the record is malformed. */
Schema *schema_decode(Bytes record, uint64_t table, uint64_t revision);
Schema *schema_ref(Schema *schema);
void schema_unref(Schema *schema);

/* The index in `families` at which the family is, or would be inserted. */
size_t schema_family_position(const Schema *schema, Bytes name);

/* Finds a family even if it is dropped. NULL if there is none. */
const Family *schema_stored_family(const Schema *schema, Bytes name);

/* NULL if it is not declared. */
const Family *schema_family(const Schema *schema, Bytes name);

/* NULL if the column has no code. */
const KnownColumn *schema_coded_column(const Schema *schema, Bytes column);

bool schema_keeps_history(const Schema *schema);

/*
 * The value in force of a setting that only tables have. If it is unset, the journal's settings
 * give their defaults and the others 0.
 */
int64_t table_setting(const Schema *schema, Setting setting);

static inline bool schema_has_journal(const Schema *schema) {
    return table_setting(schema, SETTING_JOURNAL) > 0;
}

/* The epoch of a cell that is written now. */
static inline uint64_t family_write_epoch(const Family *family) {
    return family != NULL && family->past_policy_count > 0 ? family->epoch : 0;
}
