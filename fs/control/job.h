/* The work of one widefs command, inside the daemon. It uses no nodes, so it needs no lock. */
#pragma once

#include "fs/control/replies.h"
#include "store/history.h"

/* Where a .command file is, and who opened it. */
typedef struct {
    /* In a namespace's directory, `target.table` is 0. In the root, `namespace_id` is 0 too. */
    uint64_t namespace_id;
    Target target;
    View *view;
    Key row; /* empty unless the file is in a row, or beneath one */

    /*
     * The file is in a view of a row's cells (`cells`) or in its .versions. Only show works there.
     */
    bool is_beneath_row;
    View *cells;
    Column column; /* in .versions: the cell whose `versions` are shown */
    VersionRange versions;

    uint32_t user;
    uint32_t group;
    GArray *groups; /* supplementary groups, as gid_t; NULL if not needed */
    bool may_write;
} JobPlace;

/* One thread at a time may run a job. Any may read its progress and replies, or cancel it. */
typedef struct {
    JobPlace place;
    GString *encoded_request;
    Replies replies;
    Progress progress;
    atomic_bool is_cancelled;

    /* The tables that the job created or dropped, so that the kernel's caches can be updated. */
    uint64_t created_table_in; /* a namespace, or 0 */
    bool dropped_table;

    /* The journal position of the job's commit, or 0. */
    Position position;

    /* Private to this folder. */
    bool is_decoded;
    ControlRequest request;
    Arena arena;
    Importer *importer;
} Job;

/* Takes ownership of the views and groups in `place`. */
Job *job_new(const JobPlace *place);
void job_free(Job *job);

/* Takes a chunk of the file that is imported. A failure ends the job. */
bool job_write(Job *job, Caller *caller, Bytes chunk);

/* Runs the request to its end, and marks the replies as complete. */
bool job_run(Job *job, Caller *caller);
