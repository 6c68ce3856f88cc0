/*
 * Generated files, such as .count and .rows.csv: read-only, and rendered from one snapshot of the
 * store. The kernel shares a node's size and pages between all who open it, so each rendering has a
 * node of its own. A file is rendered when a process first asks for its size or opens it, and
 * dropped when nobody has it open.
 *
 *   const NodeType COUNT_TYPE = {GENERATED_FILE(generated_stat), .render = render_count};
 */
#pragma once

#include "fs/format/spool.h"
#include "fs/fuse/node.h"
#include "fs/tree/content.h"
#include "index/view.h"

/* One rendering. The type's `render` fills either `spool` or `value`. */
struct GeneratedFile {
    Spool spool;
    Content value;
    /*
     * These default to the time of rendering and the access from `stat`. `render` may change them.
     */
    Nanos mtime;
    Access access;

    /* Private. */
    uint64_t table;
    uint64_t commit;
};

/*
 * Lets later lookups share this rendering for as long as nothing changes or expires in the store.
 */
void generated_depends_on(GeneratedFile *generated, Table *table, const View *view);

typedef struct {
    Node node;
    GeneratedFile *generated;
    unsigned renderings;
    unsigned openings;
    gint64 render_time;
    GList unopened_link;
} GeneratedNode;

/* The `stat` of a file that exists whenever its directory does. */
bool generated_stat(Request *request, Node *node, Status *status);

/*
 * If the file is rendered, fills in its status and returns true. Call it first in a custom `stat`.
 */
bool generated_has_status(const Node *node, Status *status);

bool generated_check_reader(Request *request, Node *node);
bool generated_init_early(Request *request, Node *node);
bool generated_prepare(Request *request, Node *node);
bool generated_is_outdated(Request *request, Node *node);
Handle *generated_open(Request *request, Node *node, struct fuse_file_info *file);
void generated_free(Filesystem *fs, Node *node);

#define GENERATED_FILE_OPERATIONS                                                                  \
    .format = S_IFREG, .size = sizeof(GeneratedNode), .prepare = generated_prepare,                \
    .open = generated_open, .free = generated_free

#define GENERATED_FILE(stat_function)                                                              \
    GENERATED_FILE_OPERATIONS, .init = generated_check_reader, .stat = (stat_function),            \
                               .is_outdated = generated_is_outdated

/*
 * A file that is rendered at its lookup, if that is quick. The kernel then knows its size and is
 * sent its bytes with the open, which saves two requests. `render` must have no side effect.
 */
#define EARLY_GENERATED_FILE                                                                       \
    GENERATED_FILE_OPERATIONS, .init = generated_init_early, .stat = generated_stat,               \
                               .is_outdated = generated_is_outdated
