/* The files that hold a view's rows, one row, or a cell's versions. */
#include "fs/format/export.h"
#include "fs/tree/address.h"
#include "fs/tree/files/files.h"
#include "fs/tree/generated_file.h"
#include "fs/tree/versions.h"
#include "fs/tree/view.h"

typedef struct {
    GeneratedFile *generated;
    FileFormat format;
    Address address;
} Rendering;

static bool write_rows(Table *table, const View *view, void *context) {
    const Rendering *rendering = context;
    generated_depends_on(rendering->generated, table, view);
    return export_view(table, view, rendering->format, &rendering->generated->spool.sink);
}

static bool render_rows(Request *request, Node *file, GeneratedFile *generated) {
    Rendering rendering = {.generated = generated, .format = (FileFormat)file->entry->variant};
    return view_read(request, file, write_rows, &rendering);
}

const NodeType ROWS_FILE_TYPE = {EARLY_GENERATED_FILE, .render = render_rows};

static bool write_row(Table *table, const View *view, void *context) {
    const Rendering *rendering = context;
    Row row;
    generated_depends_on(rendering->generated, table, view);
    return view_get(table, view, key_bytes(&rendering->address.row), &row) &&
           export_row(&row, view, &rendering->generated->spool.sink);
}

static bool render_row(Request *request, Node *file, GeneratedFile *generated) {
    Rendering rendering = {.generated = generated};
    address_set(&rendering.address, file->parent, BYTES_EMPTY);
    return view_read(request, file, write_row, &rendering);
}

const NodeType ROW_JSON_TYPE = {EARLY_GENERATED_FILE, .render = render_row};

static bool render_versions(Request *request, Node *file, GeneratedFile *generated) {
    g_auto(Txn) txn = {0};
    Cell cell;
    VersionRange range;
    if (!versions_read(request, file->parent, &txn, &cell, &range)) {
        return false;
    }
    request_allow_unlock(request);
    txn.cancellation = request->caller.cancellation;
    export_versions(&txn, &cell, range, FORMAT_CSV, &generated->spool.sink);
    txn_end(&txn);
    return request_relock(request);
}

const NodeType VERSION_ROWS_TYPE = {GENERATED_FILE(generated_stat), .render = render_versions};
