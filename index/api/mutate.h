/* Atomic changes to rows. */
#pragma once

#include "index/api/progress.h"
#include "index/api/target.h"
#include "index/value.h"
#include "index/view.h"

typedef enum {
    /* Conditions. One that fails is ECANCELED, and nothing commits. */
    ACTION_IF_EQUAL,
    ACTION_IF_ABSENT,

    ACTION_DELETE,
    ACTION_PUT,
    ACTION_INCREMENT,
    ACTION_APPEND,
    /* Gives a cell another column, with its history. EEXIST if the row has both. */
    ACTION_RENAME,

    ACTION_KIND_COUNT,
} CellActionKind;

/* Which cells a delete looks at. */
typedef enum {
    SCOPE_CELL,
    SCOPE_FAMILY, /* all in the family of the action's column */
    SCOPE_ROW,    /* all, whatever the action's column */
} DeleteScope;

/* Which versions of those cells it removes. */
typedef enum {
    VERSIONS_ALL,
    VERSIONS_NEWEST,
    VERSIONS_AT,    /* the one with the action's timestamp */
    VERSIONS_UP_TO, /* that one and all before it */
} DeleteVersions;

typedef struct {
    CellActionKind kind;
    Bytes column;        /* a column key */
    GivenValue content;  /* to compare, put or append */
    int64_t amount;      /* of an increment */
    bool prefers_binary; /* a counter that it creates has eight bytes; see counter.h */
    /* A put replaces a version of the same millisecond, as an increment or append always does. */
    bool coalesces;
    Bytes new_column; /* of a rename */

    DeleteScope scope;
    DeleteVersions versions;
    Millis timestamp;

    /* The result of an increment. */
    int64_t new_count;
    /* Those of HBase's append. It fills the content unless that is NULL. */
    GString *new_content;
    Millis new_timestamp;
} CellAction;

/* A missing row is created, unless the mutation deletes and writes nothing. */
typedef struct {
    Bytes key;
    CellAction *actions; /* applied in order; the conditions come first */
    size_t action_count;
    bool delete_row; /* after the conditions, and before the other actions */

    /* For the cells that are written. */
    Millis ttl; /* 0 for none */
    bool has_timestamp;
    Millis timestamp;
    /* Passes over a put that is expired or too old to keep, which is otherwise ERANGE. */
    bool skips_vanishing;
} Mutation;

typedef struct {
    Mutation *items;
    size_t count;
} Mutations;

/* Commits all of the mutations or none. Unique indexes judge only the end state. */
bool api_mutate(Caller *caller, const Target *target, const Mutations *mutations);

typedef struct {
    const View *view;
    const Mutation *mutation; /* its key is ignored */
    bool dry_run;
    Progress *progress; /* in rows; may be NULL */
    /* Gets each row's key, after the commit. May be NULL. */
    void (*changed)(void *context, Bytes key);
    void *context;
} ViewMutation;

/*
 * Selects the view's rows and applies the mutation to each, in one transaction. Where a column is
 * renamed in a whole table, its indexes follow it.
 */
bool api_mutate_view(Caller *caller, const Target *target, const ViewMutation *change);

/* Removes all rows, and enables the table if it is disabled. `progress` may be NULL. */
bool api_truncate(Caller *caller, const Target *target, Progress *progress);

/* Refuses, with EROFS, a view of the past. */
bool view_check_writable(const View *view, Error *error);
