/*
 * Nodes: the files and directories that the kernel knows. A name is parsed once, into a node of
 * some type, and the type has the operations. A node holds no data; it reads the store each time,
 * and fails with a quiet ENOENT if what it stands for is gone.
 */
#pragma once

#include "fs/fuse/process.h"
#include "fs/fuse/request.h"
#include "store/base/name.h"

#include <sys/stat.h>

typedef struct Listing Listing;
typedef struct TemporaryOwner TemporaryOwner;
typedef struct NodeType NodeType;
typedef struct GeneratedFile GeneratedFile;
typedef struct Xattr Xattr;

typedef struct {
    uint64_t size;
    Nanos mtime;
    Nanos ctime;
    Access access;
    /* Until when the kernel may cache the name, and the status. 0 makes it ask each time. */
    Millis name_until;
    Millis status_until;
    /* For `send_status`: differs whenever the content does. */
    uint64_t fingerprint;
    /* The status is for one process, and must not change the file that others have open. */
    bool is_for_caller_only;
} Status;

/* A name that opens but is not listed. Arrays of them end with {0}. */
typedef struct {
    const char *name;
    const NodeType *type;
    /* A description and an example for .help. An entry whose `help` is NULL is left out. */
    const char *help;
    const char *example;
    /* Tells apart the entries that share a type. */
    int variant;
} VirtualEntry;

struct Node {
    const NodeType *type;
    const VirtualEntry *entry; /* NULL unless the name is virtual */
    /* The stored object's id, set by `stat`, or else a hash of the path. */
    uint64_t id;
    /* No name leads here any more. */
    bool unlinked;
    /*
     * The node is a nameless second node for the same file, and its parent is the primary node. The
     * kernel keeps a size and pages for each node, so aliases let descriptors of one file see
     * different contents.
     */
    bool is_alias;
    /* The node is reserved for a system call that the kernel is retrying. See retry.h. */
    bool is_reserved;
    /* The node is being renamed with the lock released. See request_begin_move. */
    bool is_moving;

    /* Only a rename changes these, and only of a namespace, table, row or cell. */
    Node *parent;
    Bytes name;

    TemporaryOwner *temporary_owner; /* see access.h; may be NULL */

    /* Private to this folder. */
    GSList *locks;
    GList known_link;
    uint32_t statuses_given;
    uint32_t statuses_invalidated;
    uint32_t holders;
    uint64_t lookups;
    gint64 lookup_time;
    Millis name_trusted_until;
    Node *first_child;
    Node *previous;
    Node *next;
};

/* What setattr asks for. Negative numbers and MTIME_UNSET leave things as they are. */
typedef struct {
    int64_t mode;
    int64_t owner;
    int64_t group;
    int64_t size;
    Nanos mtime;
    Handle *handle; /* may be NULL */
} StatusChange;

typedef struct {
    Node *directory;
    Bytes name;
} Link;

/* All but `format` and `stat` are optional. Failures go into the request's error. */
struct NodeType {
    mode_t format;
    /* The size of the struct whose first member is the Node, or 0 for a plain Node. */
    size_t size;
    /* The first paragraphs of a directory's .help. */
    const char *help;
    /* The cause and remedy for a change that the directory has no operation for. */
    const char *refusal;
    /* Arrays that end with {0}. Any of them may be NULL. */
    const VirtualEntry *entries[2];
    const Xattr *xattrs;
    /* The struct starts with a ViewNode. */
    bool holds_view;
    /* Its entries are cells, whose names the kernel may be told to forget. */
    bool holds_cells;
    /* All nodes beneath such a node take its owner and mode, as in a table. */
    bool governs_access;

    /* Parses the name of a new node. Keeps the lock. */
    bool (*init)(Request *request, Node *node);
    void (*free)(Filesystem *fs, Node *node);
    bool (*stat)(Request *request, Node *node, Status *status);
    /* Runs before `stat` when a process asks, rather than a lookup. */
    bool (*prepare)(Request *request, Node *node);
    /* Replaces `prepare` and `stat` for a process's stat or fstat, which arrive alike. */
    bool (*stat_for_process)(Request *request, Node *node, Status *status);
    /* Called with each status that the kernel is about to cache, and may adjust it. */
    void (*send_status)(Node *node, Status *status);
    /*
     * Returns the node or an alias of it, held, as the answer to a lookup. NULL without an error
     * says that the node has gone meanwhile. It keeps the lock in a listing.
     */
    Node *(*choose_node)(Request *request, Node *node);
    /* True if a lookup must make a new node, leaving this one to those who have it open. */
    bool (*is_outdated)(Request *request, Node *node);
    /* A commit may have changed or removed what the node stands for. */
    void (*changed)(Filesystem *fs, Node *node);
    bool (*change_status)(Request *request, Node *node, const StatusChange *change);

    /* The type of a name that is not virtual, or NULL if there can be none. */
    const NodeType *(*child_type)(const Node *directory, Bytes name);
    /* Serves in place of `child_type` where all children have one type. */
    const NodeType *child;
    /* Called at each opendir, with the flags of the open. */
    void (*note_opendir)(Request *request, const Node *directory, int flags);
    /*
     * Runs at opendir, and may refuse it. It does any waiting that `list` needs, since `list` runs
     * with the directory locked.
     */
    bool (*prepare_listing)(Request *request, Node *directory);
    void (*list)(Request *request, Node *directory, Listing *listing);
    /* Whether a listing may carry its entries' statuses. Their `stat` must keep the lock. */
    bool lists_statuses;
    bool (*make_directory)(Request *request, Link link, mode_t mode);
    Handle *(*create)(Request *request, Link link, mode_t mode, struct fuse_file_info *file);
    bool (*remove)(Request *request, Link link);
    /*
     * Renames in the store. Both directories have this type. The caller moves the nodes afterwards.
     */
    bool (*rename)(Request *request, Link from, Link to, bool may_replace);

    Handle *(*open)(Request *request, Node *node, struct fuse_file_info *file);
    void (*read_link)(const Node *node, GString *target);
    /* For the files of generated_file.h. */
    bool (*render)(Request *request, Node *file, GeneratedFile *generated);
};

/* A type that has xattrs, and what a message calls it. Arrays of them end with {0}. */
typedef struct {
    const NodeType *type;
    const char *description;
} XattrHome;

/* What the kernel's side needs to know of the tree as a whole. */
struct Tree {
    const NodeType *root;
    /* The entry that every directory has. */
    const VirtualEntry *help;
    const XattrHome *xattr_homes;
    /* Invalidates the nodes that a commit has changed. */
    void (*note_change)(Request *request, const Change *change);
};

void nodes_begin(Filesystem *fs);
void nodes_end(Filesystem *fs);

Node *node_find(Filesystem *fs, const Node *directory, Bytes name);

/* Returns a held node that replaces any other at the link, or NULL if its `init` fails. */
Node *node_new(Request *request, Link link, const NodeType *type, const VirtualEntry *entry);

/* Returns a held alias of a primary node. */
Node *node_new_alias(Node *primary);

static inline Node *node_primary(const Node *node) {
    return node->is_alias ? node->parent : (Node *)node;
}

/* Steps from a file's primary node through its aliases; NULL at the end. */
static inline Node *node_next_alias(const Node *node) {
    return node->is_alias ? node->next : node->first_child;
}

/* A node lives while it is held, the kernel knows it, or it has children. */
Node *node_hold(Node *node);
void node_release(Filesystem *fs, Node *node);
void node_forget(Filesystem *fs, Node *node, uint64_t lookups);

/* Removes the node from the filesystem's `known_nodes`, if it is there. */
void node_leave_known(Filesystem *fs, Node *node);

void node_unlink(Filesystem *fs, Node *node);
void node_move(Filesystem *fs, Node *node, Link to);

/* The nearest of the node and its ancestors that has the type, or NULL. */
Node *node_ancestor(const Node *node, const NodeType *type);

const VirtualEntry *node_virtual_entry(const Node *directory, Bytes name);

/* The id of a child that stands for no stored object. */
uint64_t node_virtual_id(const Node *directory, Bytes name);

/* The node's path from the mount point, plus `name` unless that is empty. The caller frees it. */
char *node_path(const Node *node, Bytes name);

/* A `stat` that copies the status of the nearest ancestor that has a different `stat`. */
bool node_stat_as_parent(Request *request, Node *node, Status *status);

static inline fuse_ino_t node_number(const Node *node) {
    return node->parent == NULL ? FUSE_ROOT_ID : (fuse_ino_t)(uintptr_t)node;
}

static inline Node *node_of_number(const Filesystem *fs, fuse_ino_t number) {
    return number == FUSE_ROOT_ID ? fs->root : (Node *)(uintptr_t)number;
}

static inline ino_t inode_of_id(uint64_t id) {
    return id + 1;
}

/* What identifies the node's descriptors in /proc. */
static inline FileId node_file_id(const Filesystem *fs, const Node *node) {
    return (FileId){fs->device, inode_of_id(node_primary(node)->id)};
}
