#include "fs/fuse/lookup.h"

#include "fs/fuse/access.h"

const VirtualEntry *lookup_virtual_entry(const Filesystem *fs, Link link) {
    const VirtualEntry *help = fs->tree->help;
    return bytes_equal(link.name, bytes_of_text(help->name))
               ? help
               : node_virtual_entry(link.directory, link.name);
}

/*
 * Returns the held node if it still exists, and fills in its status. Otherwise releases it, and
 * unlinks it if it is gone.
 */
static Node *confirm(Request *request, Node *node, Status *status) {
    *status = (Status){0};
    bool exists = node->type->stat(request, node, status);
    if (exists && !node->unlinked) {
        return node;
    }
    request_missing(request);
    if (request_error(request)->code == ENOENT) {
        node_unlink(request->fs, node);
    }
    node_release(request->fs, node);
    return NULL;
}

static Node *make_node(Request *request, Link link) {
    const NodeType *parent = link.directory->type;
    const VirtualEntry *entry = lookup_virtual_entry(request->fs, link);
    const NodeType *type = parent->child;
    if (entry != NULL) {
        type = entry->type;
    } else if (parent->child_type != NULL) {
        type = parent->child_type(link.directory, link.name);
    }
    if (type == NULL || link.directory->unlinked) {
        request_missing(request);
        return NULL;
    }
    return node_new(request, link, type, entry);
}

static bool is_outdated(Request *request, Node *node) {
    return node->type->is_outdated != NULL && node->type->is_outdated(request, node);
}

static Node *find_primary(Request *request, Link link, Status *status) {
    if (link.name.size > NAME_MAX_SIZE) {
        error_set(request_error(request), ENAMETOOLONG,
                  "the name has %zu bytes, and the limit is %d; shorten or hash it", link.name.size,
                  NAME_MAX_SIZE);
        return NULL;
    }
    Node *node = node_find(request->fs, link.directory, link.name);
    if (node != NULL) {
        node_hold(node);
    }
    if (node != NULL && is_outdated(request, node)) {
        node_release(request->fs, node);
    } else if (node != NULL) {
        node = confirm(request, node, status);
        if (request_error(request)->code != ENOENT) {
            return node;
        }
        error_clear(request_error(request));
    }
    node = make_node(request, link);
    if (node == NULL) {
        return NULL;
    }
    return confirm(request, node, status);
}

/* Releases `primary`, and returns the held node or alias that answers the lookup, or NULL. */
static Node *choose_node(Request *request, Node *primary, Status *status) {
    unsigned unlocks = request->unlocks;
    Node *node = primary->type->choose_node(request, primary);
    node_release(request->fs, primary);
    bool status_holds = node == primary && request->unlocks == unlocks;
    if (node == NULL || status_holds) {
        return node;
    }
    if (!node->type->stat(request, node, status)) {
        node_release(request->fs, node);
        return NULL;
    }
    return node;
}

Node *lookup_link(Request *request, Link link, Status *status) {
    Node *node = NULL;
    while (node == NULL && request_ok(request)) {
        node = find_primary(request, link, status);
        if (node != NULL && node->type->choose_node != NULL) {
            node = choose_node(request, node, status);
        }
    }
    if (node != NULL) {
        access_apply_temporary_owner(request, node, status);
    }
    return node;
}
