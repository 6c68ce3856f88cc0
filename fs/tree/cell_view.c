#include "fs/tree/cell_view.h"

#include "fs/format/export.h"
#include "fs/fuse/listing.h"
#include "fs/tree/address.h"
#include "fs/tree/files/files.h"
#include "fs/tree/generated_file.h"
#include "fs/tree/row.h"
#include "fs/tree/types.h"
#include "fs/tree/view.h"
#include "index/view/cells.h"

typedef struct {
    Node node;
    View *cells;
} CellViewNode;

static const NodeType CELL_VIEW_TYPE;

View *node_cell_view(const Node *node) {
    return node->type == &CELL_VIEW_TYPE ? ((const CellViewNode *)node)->cells : NULL;
}

static const Node *row_above(const Node *node) {
    while (node->type != &ROW_TYPE && node->type != &PAST_ROW_TYPE) {
        node = node->parent;
    }
    return node;
}

static bool init_cell_view(Request *request, Node *node) {
    const CellViewNode *wider = (CellViewNode *)node_ancestor(node->parent, &CELL_VIEW_TYPE);
    g_autoptr(View) cells = wider != NULL ? view_ref(wider->cells) : view_of_cells();
    ((CellViewNode *)node)->cells = view_narrow_by_node(request, node, cells);
    return request_ok(request);
}

static void free_cell_view(G_GNUC_UNUSED Filesystem *fs, Node *node) {
    view_unref(((CellViewNode *)node)->cells);
}

/* Uses a row's cells in a snapshot, without the lock. Returns false if something is missing. */
typedef bool CellsReader(const Row *row, const View *cells, void *context);

typedef struct {
    Address address;
    const View *cells;
    CellsReader *read;
    void *context;
} CellsReading;

static bool read_in_row(Table *table, const View *rows, void *context) {
    const CellsReading *reading = context;
    Row row;
    if (!view_get(table, rows, key_bytes(&reading->address.row), &row)) {
        return false;
    }
    return reading->read(&row, reading->cells, reading->context);
}

static bool read_cells(Request *request, const Node *directory, CellsReader *read, void *context) {
    CellsReading reading = {.cells = node_cell_view(directory), .read = read, .context = context};
    address_set(&reading.address, row_above(directory), BYTES_EMPTY);
    return view_read(request, directory, read_in_row, &reading);
}

typedef struct {
    const Node *directory;
    Listing *listing;
} CellListing;

static bool list_links(const Row *row, const View *cells, void *context) {
    const CellListing *links = context;
    g_autoptr(CellCursor) cursor = cell_cursor_open(row, cells, listing_position(links->listing));
    bool has_room = true;
    Cell cell;
    while (has_room && cell_cursor_next(cursor, &cell)) {
        Name name;
        column_spell(&name, cell.column.key);
        has_room = listing_add(links->listing, name_bytes(&name), S_IFLNK,
                               node_virtual_id(links->directory, name_bytes(&name)),
                               cell_cursor_position(cursor));
    }
    return true;
}

static void list_cell_view(Request *request, Node *node, Listing *listing) {
    read_cells(request, node, list_links, &(CellListing){node, listing});
}

static void read_link(const Node *link, GString *target) {
    const Node *row = row_above(link);
    for (const Node *step = link->parent; step != row; step = step->parent) {
        g_string_append(target, "../");
    }
    buffer_add(target, link->name);
}

static bool find_cell(const Row *row, const View *cells, void *column) {
    return view_has_cell(row, cells, column_bytes(column));
}

static bool stat_link(Request *request, Node *link, Status *status) {
    Column column;
    if (!address_parse_column(&column, link->name, request_error(request))) {
        return false;
    }
    if (!read_cells(request, link->parent, find_cell, &column)) {
        return false;
    }
    bool found = node_stat_as_parent(request, link, status);
    g_autoptr(GString) target = g_string_new(NULL);
    read_link(link, target);
    status->size = target->len;
    status->name_until = 0;
    return found;
}

static const NodeType CELL_LINK_TYPE = {
    .format = S_IFLNK, .init = row_init_file, .stat = stat_link, .read_link = read_link};

static bool write_count(const Row *row, const View *cells, void *context) {
    GeneratedFile *generated = context;
    g_autoptr(CellCursor) cursor = cell_cursor_open(row, cells, BYTES_EMPTY);
    uint64_t count = 0;
    Cell cell;
    while (cell_cursor_next(cursor, &cell)) {
        count++;
    }
    g_autofree char *line = g_strdup_printf("%" G_GUINT64_FORMAT "\n", count);
    return spool_add(&generated->spool, bytes_of_text(line), row->table->txn->error);
}

static bool render_count(Request *request, Node *file, GeneratedFile *generated) {
    return read_cells(request, file->parent, write_count, generated);
}

static bool write_json(const Row *row, const View *cells, void *context) {
    GeneratedFile *generated = context;
    return export_row_cells(row, cells, &generated->spool.sink);
}

static bool render_json(Request *request, Node *file, GeneratedFile *generated) {
    return read_cells(request, file->parent, write_json, generated);
}

static const NodeType CELL_COUNT_TYPE = {GENERATED_FILE(generated_stat), .render = render_count};
static const NodeType CELLS_JSON_TYPE = {EARLY_GENERATED_FILE, .render = render_json};

#define CELL_VIEW_REFUSAL                                                                          \
    "a view holds only links to cells; change the cell through its link, or in the row"

static const NodeType CELL_STEP_TYPE = {.format = S_IFDIR,
                                        .refusal = CELL_VIEW_REFUSAL,
                                        .stat = node_stat_as_parent,
                                        .child = &CELL_VIEW_TYPE};

const VirtualEntry CELL_STEP_ENTRIES[] = {
    {".range", &CELL_STEP_TYPE, "the cells from A up to but not including B", "ls .range/e:a..e:m",
     STEP_RANGE},
    {".prefix", &CELL_STEP_TYPE, "the cells whose names start so", "ls .prefix/e:2024",
     STEP_PREFIX},
    {".after", &CELL_STEP_TYPE, "the cells after a column, for paging", "ls .after/e:m",
     STEP_AFTER},
    {".reverse", &CELL_VIEW_TYPE, "the same cells, last first", "ls -U .reverse", STEP_REVERSE},
    {".limit", &CELL_STEP_TYPE, "the first N cells", "ls .reverse/.limit/10", STEP_LIMIT},
    {0},
};

static const VirtualEntry CELL_FILE_ENTRIES[] = {
    {".count", &CELL_COUNT_TYPE, "the number of cells", "cat .count", 0},
    {".row.json", &CELLS_JSON_TYPE, "the cells as JSON", "jq . .row.json", 0},
    COMMAND_ENTRY,
    {0},
};

static const NodeType CELL_VIEW_TYPE = {
    .format = S_IFDIR,
    .size = sizeof(CellViewNode),
    .help = "A view: links to some of the row's cells. Each step below narrows it further.\n\n"
            "  cat *                 read through the links\n",
    .refusal = CELL_VIEW_REFUSAL,
    .entries = {CELL_STEP_ENTRIES, CELL_FILE_ENTRIES},
    .init = init_cell_view,
    .free = free_cell_view,
    .stat = node_stat_as_parent,
    .child = &CELL_LINK_TYPE,
    .list = list_cell_view,
};
