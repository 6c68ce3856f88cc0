/*
 * Undo and restore. Each is one transaction that keeps the indexes right, and can itself be undone.
 * The caller checks the right to read and write the table, and holds no transaction.
 */
#pragma once

#include "index/api/progress.h"
#include "index/view.h"
#include "store/journal/journal.h"

/* What an undo or a restore works on. */
typedef struct {
    /* It may be a dropped table (see store/journal/dropped.h), which then comes back. */
    uint64_t table;
    /* The rows and columns to work on, or NULL for all. A row counts if it is or was in the view.
     */
    const View *view;
    /* If they are not empty, only this row, and only this column key. */
    Bytes row;
    Bytes column;
    /* Where a dropped table comes back to, and where a new one is made. */
    uint64_t namespace_id;
    /* Whether the user owns the table. If not, work that would alter or drop it is EPERM. */
    bool may_configure;
    bool dry_run;
    Progress *progress; /* may be NULL */
} RevertScope;

typedef struct {
    /* The transaction that an undo reversed. */
    Position undone;
    /* Its own transaction, or 0 if it changed nothing or was a dry run. */
    Position position;
    uint64_t rows_added;
    uint64_t rows_changed;
    uint64_t rows_removed;
    uint64_t cells;
    /* Settings, families and indexes that were put back. */
    uint64_t alterations;
    /* Old values that could not come back, since their TTL has ended. */
    uint64_t expired_cells;
    bool revived_table;
} RevertResult;

typedef struct {
    RevertScope scope;
    /* 0 for the newest transaction that a user made within the scope. */
    Position position;
    /* If the transaction wrote a cell that its user had just removed, the old value comes back. */
    bool spans_replacement;
    /* Without it, a cell that has changed since is refused with EBUSY, and the message names it. */
    bool force;
} UndoRequest;

bool revert_undo(Caller *caller, const UndoRequest *request, RevertResult *result);

typedef struct {
    RevertScope scope;
    /* A WHEN; see store/journal/past.h. */
    Bytes when;
    /* If it is not empty, the table stays as it is, and a new one with this name gets the rows. */
    Bytes new_name;
    Access new_access;
} RestoreRequest;

/*
 * A whole table gets its settings and families back too. Its indexes stay as they are, unless they
 * went with a family. A time at which the table had no rows is refused with ERANGE.
 */
bool revert_restore(Caller *caller, const RestoreRequest *request, RevertResult *result);
