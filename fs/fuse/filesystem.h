/* One mounted store: what all requests share. */
#pragma once

#include "fs/fuse/error_log.h"
#include "index/database.h"

#include <fuse_lowlevel.h>
#include <stdatomic.h>

typedef struct EventRelay EventRelay;
typedef struct Filesystem Filesystem;
typedef struct Guest Guest;
typedef struct Loop Loop;
typedef struct Node Node;
typedef struct Request Request;
typedef struct Tree Tree;
typedef struct Waiters Waiters;

struct Filesystem {
    /* These never change while requests are served. */
    const Tree *tree;
    Database *database;
    Store *store;
    struct fuse_session *session;
    Loop *loop;
    const Guest *guest; /* or NULL */
    ErrorLog *errors;
    Waiters *waiters;
    EventRelay *event_relay;
    dev_t device;
    /* How long the kernel may trust a name or a status that nothing is known to change. */
    Millis longest_trust;
    unsigned max_read; /* the mount option, or 0 */
    bool sync_commits;
    bool allow_other;
    /* The store is remote, so requests overlap. See turns.h. */
    bool has_turns;

    /* Set when the mount is ending, which interrupts all waits. */
    atomic_bool closing;

    /* Guards all below, and every node and handle. See request.h. */
    GMutex lock;
    GQueue turns; /* of Turn, in order of arrival */
    GCond turn_ended;
    Node *root;
    Access root_access; /* as last read from a cluster */
    GHashTable *nodes;  /* the nodes that have a name, by parent and name */
    GHashTable *tables; /* table id to node */
    GQueue handles;
    GHashTable *retries; /* by thread; see retry.h */
    uint64_t retries_demanded;
    GQueue lock_waiters;
    GHashTable *relayed_nodes; /* live nodes that the event relay may look up */
    /* The nodes that the kernel knows, the least recently looked up first. See prune.h. */
    GQueue known_nodes;
    guint lookups_since_pruning;
    guint prune_task;
    bool kernel_cannot_prune;
    GQueue pending_cells; /* created, and not committed yet */
    GQueue reservations;  /* see fs/tree/cell/aliases.h */
    guint reservation_timer;
    struct Vacancies *vacancies; /* see fs/tree/cell/replace.h */
    GQueue unopened_generated;
    uint64_t names_limited; /* see cache_limit_name */
    uint64_t names_forgotten;
    GCond name_forgotten;
    guint generated_timer;
    uint64_t requests;
    uint64_t last_serial;
};
