/*
 * What a command asks of a mount, and what it gets back. A new request needs its kind and its
 * fields here, a case in messages.c, and a handler in the table of job.c.
 */
#pragma once

#include "fs/format/import.h"
#include "index/api/mutate.h"
#include "index/api/revert.h"
#include "index/api/scan.h"
#include "store/journal/feed.h"

typedef enum {
    REQUEST_SHOW,
    REQUEST_SUMMARIZE,
    REQUEST_SCAN,
    REQUEST_DESCRIBE,
    REQUEST_MUTATE,
    REQUEST_MUTATE_VIEW,
    REQUEST_IMPORT,
    REQUEST_CREATE,
    REQUEST_ALTER,
    REQUEST_TRUNCATE,
    REQUEST_COMPACT,
    REQUEST_LOG,
    REQUEST_DIFF,
    REQUEST_UNDO,
    REQUEST_RESTORE,
    REQUEST_COMPACT_STORE, /* sent to the root */
    REQUEST_KIND_COUNT,
} RequestKind;

/*
 * A request applies to the directory that holds its .command file. Fields that its kind does not
 * use are zero.
 */
typedef struct {
    RequestKind kind;
    bool hbase_rules; /* see Target */

    /* What the request names beneath that directory. Each may be empty. */
    const char *new_table;
    uint32_t new_table_mode;
    const char *dropped_table;
    Bytes row;
    Bytes column;

    /* These narrow the rows of show and mutate_view. */
    const char *where;
    Bytes prefix;

    /* For show: the arguments of further view steps. Each may be NULL. */
    const char *group;
    const char *totals;
    const char *sort;
    const char *columns;
    const char *limit;

    /*
     * For show: the output's format. With `wants_fields`, REPLY_LINE or REPLY_CELL is sent instead.
     */
    FileFormat format;
    bool wants_fields;

    /* For scan. With `keys_only` it counts rows, and sends the key of every `interval`th row. */
    ScanOptions scan;
    uint64_t interval;
    bool explains;

    /* For mutate and mutate_view. The mutation's own key is not used: the row or view gives it. */
    Mutation mutation;
    bool dry_run;
    bool force; /* skips the guards against a misspelled column and emptying a table */

    /* For import. Only the user's options are sent, and the daemon fills in the rest. */
    ImportOptions import;
    bool skips_bad_lines;

    /* For create and alter. */
    Alteration alteration;

    /*
     * For log, diff and restore: `from` and `to` each name a time, a position or a snapshot. Diff
     * sends JSON unless `wants_fields` is set.
     */
    Bytes from;
    Bytes to;
    uint64_t most_entries;

    /* For undo, which also uses `force` and `dry_run`. */
    Position position;

    /* For restore: the id of the namespace for `new_table`, or 0 for the old table's. */
    uint64_t new_namespace;
} ControlRequest;

typedef enum {
    REPLY_NOTE,   /* `text`: lines for stderr; warnings start with "warning: " */
    REPLY_OUTPUT, /* `text`: a piece of a file or report, to be copied as it is */
    /* `fields`: a header or a line, in which an absent field is NULL. `number`: in the header of
     * groups, where their totals start. */
    REPLY_LINE,
    REPLY_CELL,   /* `cell` */
    REPLY_KEY,    /* `text`: the key of the `number`th row that was counted */
    REPLY_NUMBER, /* `number`: a counter's new value, or the rows that a scan found */
    REPLY_TABLE,  /* `settings` */
    REPLY_FAMILY, /* `text` and `policy` */
    REPLY_INDEX,  /* `text`, `definition` and `state` */
    /* `entry`, and the start of its first `change`, which has `number` cells in all */
    REPLY_ENTRY,
    /* `change`, without its first `number` cells, which earlier replies carried */
    REPLY_DIFFERENCE,
    REPLY_REVERTED, /* `reverted` */
    REPLY_KIND_COUNT,
} ReplyKind;

typedef struct {
    ReplyKind kind;
    Bytes text;
    int64_t number;
    union {
        ScannedCell cell;
        struct {
            Bytes *fields;
            size_t field_count;
        };
        Settings settings;
        Policy policy;
        struct {
            Bytes definition;
            Bytes state; /* as index_add_state words it */
        };
        struct {
            JournalEntry entry;
            RowChange change; /* a value that is too large has no `data` */
        };
        RevertResult reverted;
    };
} ControlReply;

void control_request_encode(GString *out, const ControlRequest *request);

/*
 * Refuses all but a whole request whose keys, columns, names and numbers are valid. The result
 * borrows from `bytes` and from the arena.
 */
bool control_request_decode(Bytes bytes, Arena *arena, ControlRequest *request, Error *error);

void control_reply_encode(GString *out, const ControlReply *reply);
bool control_reply_decode(Bytes bytes, Arena *arena, ControlReply *reply, Error *error);
