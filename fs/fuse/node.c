#include "fs/fuse/node.h"

#include "fs/fuse/access.h"

#include <xxhash.h>

static uint64_t hash_link(uint64_t directory, Bytes name) {
    return XXH3_64bits_withSeed(name.data, name.size, directory);
}

static guint hash_node(const void *key) {
    const Node *node = key;
    return (guint)hash_link((uintptr_t)node->parent, node->name);
}

static gboolean have_same_link(const void *left, const void *right) {
    const Node *one = left;
    const Node *other = right;
    return one->parent == other->parent && bytes_equal(one->name, other->name);
}

static Node *allocate(const NodeType *type) {
    Node *node = g_malloc0(MAX(type->size, sizeof *node));
    node->type = type;
    node->holders = 1;
    return node;
}

void nodes_begin(Filesystem *fs) {
    fs->nodes = g_hash_table_new(hash_node, have_same_link);
    fs->tables = g_hash_table_new(g_int64_hash, g_int64_equal);
    fs->retries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    fs->relayed_nodes = g_hash_table_new(NULL, NULL);
    fs->root = allocate(fs->tree->root);
}

Node *node_find(Filesystem *fs, const Node *directory, Bytes name) {
    Node wanted;
    wanted.parent = (Node *)directory;
    wanted.name = name;
    return g_hash_table_lookup(fs->nodes, &wanted);
}

void node_unlink(Filesystem *fs, Node *node) {
    if (node != NULL && !node->unlinked) {
        node->unlinked = true;
        g_hash_table_remove(fs->nodes, node);
    }
}

static void add_child(Node *parent, Node *node) {
    node->parent = parent;
    node->previous = NULL;
    node->next = parent->first_child;
    if (node->next != NULL) {
        node->next->previous = node;
    }
    parent->first_child = node;
}

static void attach(Filesystem *fs, Node *node, Link link) {
    node_unlink(fs, node_find(fs, link.directory, link.name));
    add_child(link.directory, node);
    node->name = bytes_of(g_memdup2(link.name.data, link.name.size), link.name.size);
    node->unlinked = false;
    g_hash_table_add(fs->nodes, node);
}

Node *node_new_alias(Node *primary) {
    Node *alias = allocate(primary->type);
    alias->is_alias = alias->unlinked = true;
    add_child(primary, alias);
    return alias;
}

static void detach(Filesystem *fs, Node *node) {
    node_unlink(fs, node);
    if (node->previous != NULL) {
        node->previous->next = node->next;
    } else {
        node->parent->first_child = node->next;
    }
    if (node->next != NULL) {
        node->next->previous = node->previous;
    }
    g_free((void *)node->name.data);
}

uint64_t node_virtual_id(const Node *directory, Bytes name) {
    /* Stored ids never have the top bit. Clearing the lowest keeps inode_of_id from giving 0. */
    return (hash_link(directory->id, name) | UINT64_C(1) << 63) & ~UINT64_C(1);
}

Node *node_new(Request *request, Link link, const NodeType *type, const VirtualEntry *entry) {
    Node *node = allocate(type);
    node->entry = entry;
    node->id = node_virtual_id(link.directory, link.name);
    attach(request->fs, node, link);
    if (type->init != NULL && !type->init(request, node)) {
        node_release(request->fs, node);
        return NULL;
    }
    return node;
}

void node_leave_known(Filesystem *fs, Node *node) {
    if (node->known_link.data != NULL) {
        node->known_link.data = NULL;
        g_queue_unlink(&fs->known_nodes, &node->known_link);
    }
}

static void destroy(Filesystem *fs, Node *node) {
    node_leave_known(fs, node);
    g_hash_table_remove(fs->relayed_nodes, node);
    if (node->type->free != NULL) {
        node->type->free(fs, node);
    }
    detach(fs, node);
    g_free(node->temporary_owner);
    g_free(node);
}

static void free_if_unused(Filesystem *fs, Node *node) {
    while (node->holders == 0 && node->lookups == 0 && node->first_child == NULL) {
        Node *parent = node->parent;
        destroy(fs, node);
        node = parent;
    }
}

Node *node_hold(Node *node) {
    node->holders++;
    return node;
}

void node_release(Filesystem *fs, Node *node) {
    if (node != NULL) {
        node->holders--;
        free_if_unused(fs, node);
    }
}

void node_forget(Filesystem *fs, Node *node, uint64_t lookups) {
    node->lookups -= MIN(lookups, node->lookups);
    free_if_unused(fs, node);
}

void node_move(Filesystem *fs, Node *node, Link to) {
    Node *parent = node->parent;
    detach(fs, node);
    attach(fs, node, to);
    /*
     * A queued invalidation has the old name and will miss, so assume that the new name is cached.
     */
    node->name_trusted_until = TIME_NEVER;
    free_if_unused(fs, parent);
}

void nodes_end(Filesystem *fs) {
    for (Node *node = fs->root; fs->root->first_child != NULL;) {
        Node *next = node->first_child != NULL ? node->first_child : node->parent;
        if (node->first_child == NULL) {
            destroy(fs, node);
        }
        node = next;
    }
    g_free(fs->root);
    g_hash_table_unref(fs->nodes);
    g_hash_table_unref(fs->tables);
    g_hash_table_unref(fs->retries);
    g_hash_table_unref(fs->relayed_nodes);
}

Node *node_ancestor(const Node *node, const NodeType *type) {
    while (node != NULL && node->type != type) {
        node = node->parent;
    }
    return (Node *)node;
}

const VirtualEntry *node_virtual_entry(const Node *directory, Bytes name) {
    const NodeType *type = directory->type;
    for (size_t i = 0; name.data[0] == '.' && i < G_N_ELEMENTS(type->entries); i++) {
        for (const VirtualEntry *entry = type->entries[i]; entry != NULL && entry->name != NULL;
             entry++) {
            if (bytes_equal(name, bytes_of_text(entry->name))) {
                return entry;
            }
        }
    }
    return NULL;
}

static void prepend_name(GString *path, Bytes name) {
    if (name.size > 0) {
        g_string_prepend_c(g_string_prepend_len(path, (const char *)name.data, (gssize)name.size),
                           '/');
    }
}

char *node_path(const Node *node, Bytes name) {
    GString *path = g_string_new(NULL);
    prepend_name(path, name);
    for (; node != NULL; node = node->parent) {
        prepend_name(path, node->name);
    }
    if (path->len == 0) {
        g_string_assign(path, "/");
    }
    return g_string_free(path, FALSE);
}

bool node_stat_as_parent(Request *request, Node *node, Status *status) {
    Node *model = node->parent;
    while (model->type->stat == node_stat_as_parent) {
        model = model->parent;
    }
    if (!model->type->stat(request, model, status)) {
        return false;
    }
    status->size = 0;
    status->status_until = 0;
    if (S_ISDIR(node->type->format)) {
        status->access.mode = access_mode_for_readers(status->access.mode);
    }
    return true;
}
