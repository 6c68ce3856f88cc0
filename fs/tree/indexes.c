#include "fs/tree/indexes.h"

#include "fs/fuse/listing.h"
#include "fs/tree/settings.h"
#include "fs/tree/types.h"
#include "fs/tree/view.h"
#include "index/index.h"
#include "index/value.h"

enum {
    /* mkdir waits this long for the build, so a small table's index is active when it returns. */
    BUILD_PATIENCE_MS = 250
};

static bool stat_as_table(Request *request, Node *node, Status *status) {
    /*
     * Start from the table's direct child, since each view in between would read the store again.
     */
    while (node->parent->type != &TABLE_TYPE) {
        node = node->parent;
    }
    bool found = node_stat_as_parent(request, node, status);
    status->name_until = 0;
    return found;
}

typedef struct {
    Bytes name;
    View *inner;
} Descent;

static bool enter(Table *table, const View *view, void *context) {
    Descent *descent = context;
    descent->inner = view_enter(table, (View *)view, descent->name);
    return descent->inner != NULL;
}

/* Finding the value may wait for a build, which `init` must not, so the view is made here. */
static bool stat_value(Request *request, Node *node, Status *status) {
    Descent descent = {.name = node->name};
    bool found = view_read(request, node->parent, enter, &descent);
    /* A value vanishes when its last row is emptied, but rm -r still needs the path to that row. */
    if (request_error(request)->code == ENOENT && ((ViewNode *)node)->view != NULL &&
        link_walk_has_emptied_any(request, node)) {
        error_clear(request_error(request));
        found = true;
    }
    if (((ViewNode *)node)->view == NULL) {
        ((ViewNode *)node)->view = descent.inner;
    } else {
        view_unref(descent.inner);
    }
    return found && stat_as_table(request, node, status);
}

const NodeType VALUE_TYPE = {
    VIEW_DIRECTORY,
    .help = "The rows that have this value. It lists the values of the next column or term, or\n"
            "after the last one, links to the rows.\n",
    .stat = stat_value,
};

static const Index *read_index(Request *request, const Node *node, Txn *txn, Table **table) {
    *table = node_read_table(request, node, txn);
    const Index *index = *table != NULL ? index_named(*table, node->name) : NULL;
    if (index == NULL ||
        (((const ViewNode *)node)->view != NULL && index->record->id != node->id)) {
        request_missing(request);
        return NULL;
    }
    return index;
}

static bool stat_index(Request *request, Node *node, Status *status) {
    g_auto(Txn) txn = {0};
    Table *table = NULL;
    const Index *index = read_index(request, node, &txn, &table);
    if (index != NULL && ((ViewNode *)node)->view == NULL) {
        node->id = index->record->id;
        ((ViewNode *)node)->view = view_of_index(node->id);
    }
    return index != NULL && stat_as_table(request, node, status);
}

/* Waiting at opendir locks no directory, so the index can be dropped while `ls` waits. */
static bool await_build(Request *request, Node *node) {
    uint64_t table = node_table_id(node);
    uint64_t index = node->id;
    request_allow_unlock(request);
    index_await(&request->caller, table, index, PATIENCE_ENDLESS);
    return request_relock(request);
}

/* Commits a change to the index that `link` names, and gives a build a moment to finish. */
static bool alter_index(Request *request, Link link, SchemaChangeKind kind, Bytes argument) {
    /* A rename could free the name while the lock is released. */
    g_autoptr(GString) name =
        g_string_new_len((const char *)link.name.data, (gssize)link.name.size);
    SchemaChange change = {kind, bytes_of_buffer(name), .argument = argument};
    Target target = node_target(request, link.directory);
    if (!node_alter_table(request, link.directory, change)) {
        return false;
    }
    request_allow_unlock(request);
    if (!api_await_index(&request->caller, &target, change.name, BUILD_PATIENCE_MS)) {
        /* The change is made, whatever cut the wait short. */
        error_clear(request_error(request));
    }
    return request_relock(request);
}

static bool alter_by_xattr(const XattrCall *call, SchemaChangeKind kind) {
    Link link = {call->node->parent, call->node->name};
    return alter_index(call->request, link, kind, value_as_line(call->value));
}

static bool get_definition(const XattrCall *call) {
    g_auto(Txn) txn = {0};
    Table *table = NULL;
    const Index *index = read_index(call->request, call->node, &txn, &table);
    buffer_add(call->result, index != NULL ? index->record->definition : BYTES_EMPTY);
    return call->result->len > 0;
}

static bool set_definition(const XattrCall *call) {
    return alter_by_xattr(call, ALTER_DEFINE_INDEX);
}

static bool get_state(const XattrCall *call) {
    g_auto(Txn) txn = {0};
    Table *table = NULL;
    const Index *index = read_index(call->request, call->node, &txn, &table);
    if (index != NULL) {
        index_add_state(table, index, call->result);
    }
    return index != NULL;
}

static bool set_state(const XattrCall *call) {
    Bytes state = value_as_line(call->value);
    if (bytes_equal(state, bytes_of_text("active"))) {
        return alter_by_xattr(call, ALTER_REBUILD_INDEX);
    }
    if (bytes_equal(state, bytes_of_text("offline"))) {
        return alter_by_xattr(call, ALTER_OFFLINE_INDEX);
    }
    return error_set(request_error(call->request), EINVAL,
                     "an index cannot be made '%s'; set user.state to active or offline",
                     NAME_SHOWN(state));
}

typedef enum {
    COUNT_ENTRIES,
    COUNT_DISTINCT,
} Counting;

static bool add_count(Table *table, const View *view, void *context) {
    const XattrCall *call = context;
    g_string_append_printf(call->result, "%" G_GUINT64_FORMAT,
                           call->xattr->variant == COUNT_ENTRIES
                               ? view_count(table, view)
                               : view_count_distinct(table, view));
    return true;
}

static bool get_count(const XattrCall *call) {
    return view_read(call->request, call->node, add_count, (void *)call);
}

static const Xattr INDEX_XATTRS[] = {
    {.name = "definition",
     .help = "[unique] COLUMN, ... [include COLUMN, ... | include all]",
     .example = "'info:city, info:age include info:name'",
     .get = get_definition,
     .set = set_definition,
     .listed = true},
    {.name = "state",
     .help = "building N%, active, offline or failed; setting active rebuilds",
     .example = "offline",
     .get = get_state,
     .set = set_state,
     .listed = true},
    {.name = "entries",
     .help = "the number of rows in it",
     .get = get_count,
     .variant = COUNT_ENTRIES},
    {.name = "distinct",
     .help = "the number of different combinations of values",
     .get = get_count,
     .variant = COUNT_DISTINCT},
    {0},
};

const NodeType INDEX_TYPE = {
    VIEW_DIRECTORY,
    .help =
        "An index. It lists the values of its first column, numbers before text (ls -U).\n"
        "%empty is the empty value, and %none a later column that a row lacks. Here .range,\n"
        ".prefix and .after narrow the values, and the files give rows in the index's order.\n\n"
        "  ls Paris              the next column's values there, or links to the rows\n",
    .xattrs = INDEX_XATTRS,
    .stat = stat_index,
    .prepare_listing = await_build,
};

static void list_indexes(Request *request, Node *node, Listing *listing) {
    g_auto(Txn) txn = {0};
    const Table *table = node_read_table(request, node, &txn);
    for (size_t i = 0; table != NULL && i < table->schema->index_count; i++) {
        const IndexRecord *record = &table->schema->indexes[i];
        if (bytes_compare(record->name, listing_position(listing)) <= 0) {
            continue;
        }
        if (!listing_add(listing, record->name, S_IFDIR, record->id, record->name)) {
            return;
        }
    }
}

static bool make_index(Request *request, Link link, G_GNUC_UNUSED mode_t mode) {
    return alter_index(request, link, ALTER_CREATE_INDEX, BYTES_EMPTY);
}

static bool remove_index(Request *request, Link link) {
    return alter_index(request, link, ALTER_DROP_INDEX, BYTES_EMPTY);
}

static bool rename_index(Request *request, Link from, Link to, G_GNUC_UNUSED bool may_replace) {
    if (from.directory != to.directory) {
        return error_set(request_error(request), EINVAL,
                         "an index belongs to its table; make one like it in the other table");
    }
    return alter_index(request, from, ALTER_RENAME_INDEX, to.name);
}

const NodeType INDEXES_TYPE = {
    .format = S_IFDIR,
    .help = "The table's indexes. .where uses them by itself, and each can be browsed.\n\n"
            "  mkdir info:city,info:age    make one that its name defines\n"
            "  mkdir 'unique info:email'   make one that refuses a value twice\n"
            "  mkdir by_city               or name one, then set its user.definition\n"
            "  rmdir by_city               drop it; the rows stay\n",
    .refusal = "indexes are only made and dropped here; use mkdir and rmdir",
    .stat = node_stat_as_parent,
    .child = &INDEX_TYPE,
    .list = list_indexes,
    .make_directory = make_index,
    .remove = remove_index,
    .rename = rename_index,
};
