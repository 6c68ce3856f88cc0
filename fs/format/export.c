/* JSON Lines, the versions of a cell, and the choice between the formats. */
#include "fs/format/export.h"

#include "fs/format/csv_writer.h"
#include "fs/format/line_writer.h"
#include "fs/format/row_writer.h"

#include "index/value.h"
#include "index/view/cells.h"
#include "index/view/picker.h"

typedef struct {
    Output *output;
    Picker picker;
    GString *space;
    GString *names[COLUMN_CODE_LIMIT]; /* what precedes a value, by column code */
} JsonRows;

static void json_rows_free(JsonRows *rows) {
    picker_close(&rows->picker);
    buffer_free(rows->space);
    for (size_t i = 0; i < COLUMN_CODE_LIMIT; i++) {
        buffer_free(rows->names[i]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JsonRows, json_rows_free)

void export_json_name(GString *out, Bytes column) {
    g_string_append_c(out, ',');
    heading_add_json(out, column);
    g_string_append_c(out, ':');
}

static inline void add_name(JsonRows *rows, const KnownColumn *column) {
    if (column->code == 0) {
        export_json_name(rows->output->text, column->key);
        return;
    }
    GString **name = &rows->names[column->code];
    if (*name == NULL) {
        *name = g_string_new(NULL);
        export_json_name(*name, column->key);
    }
    buffer_add(rows->output->text, bytes_of_buffer(*name));
}

static inline __attribute__((always_inline)) void add_value(GString *out, Bytes value) {
    if (!json_add_plain(out, value_as_line(value))) {
        json_add_bytes(out, value_content(value));
    }
}

void export_json_value(GString *out, Bytes value) {
    add_value(out, value);
}

static inline void add_cell(JsonRows *rows, const KnownColumn *column, Bytes value) {
    add_name(rows, column);
    add_value(rows->output->text, value);
}

static void add_row(void *state, const Row *row) {
    JsonRows *rows = state;
    GString *out = rows->output->text;
    export_json_key(out, row->key);
    PlainCells plain;
    if (!rows->picker.has_step && row_read_plain(row, &plain)) {
        for (const PlainCell *cell = plain.each; cell < plain.each + plain.count; cell++) {
            add_cell(rows, &row->table->schema->columns[cell->code - 1], cell->value);
        }
    } else {
        picker_start(&rows->picker, row);
        Cell cell;
        while (output_pass_on(rows->output) && picker_next(&rows->picker, &cell)) {
            add_cell(rows, &cell.column, value_load(row->table->txn, &cell.value, rows->space));
        }
    }
    buffer_add(out, bytes_of_text("}\n"));
}

static void *begin_json_rows(const void *view, G_GNUC_UNUSED Table *table, Output *output) {
    JsonRows rows = {output, picker_for(view, false), g_string_new(NULL), {0}};
    return g_memdup2(&rows, sizeof rows);
}

static void end_json_rows(void *rows) {
    json_rows_free(rows);
    g_free(rows);
}

static void export_json(Table *table, const View *view, Output *output) {
    g_autoptr(ViewCursor) cursor = view_open(table, view, READ_COLUMNS, BYTES_EMPTY);
    rows_write(table, view, cursor, &(RowWriter){begin_json_rows, add_row, end_json_rows, view},
               output);
}

bool export_row(const Row *row, const View *view, Sink *sink) {
    g_auto(Output) output = output_to(sink, row->table->txn->error);
    g_auto(JsonRows) rows = {&output, picker_for(view, false), g_string_new(NULL), {0}};
    add_row(&rows, row);
    return output_flush(&output);
}

bool export_row_cells(const Row *row, const View *cells, Sink *sink) {
    Txn *txn = row->table->txn;
    g_auto(Output) output = output_to(sink, txn->error);
    g_auto(JsonRows) rows = {&output, picker_for(NULL, false), g_string_new(NULL), {0}};
    g_autoptr(CellCursor) cursor = cell_cursor_open(row, cells, BYTES_EMPTY);
    export_json_key(output.text, row->key);
    Cell cell;
    while (txn_ok(txn) && cell_cursor_next(cursor, &cell)) {
        add_cell(&rows, &cell.column, value_load(txn, &cell.value, rows.space));
        output_pass_on(&output);
    }
    buffer_add(output.text, bytes_of_text("}\n"));
    return output_flush(&output);
}

bool export_cells(const Row *row, const View *cells, FileFormat format, Sink *sink) {
    g_auto(Output) output = output_to(sink, row->table->txn->error);
    g_auto(LineWriter) writer = {&output, format, .remedy = "ask for JSON instead"};
    export_cell_fields(row, cells, line_writer_add, &writer);
    return output_flush(&output);
}

bool export_view(Table *table, const View *view, FileFormat format, Sink *sink) {
    g_auto(Output) output = output_to(sink, table->txn->error);
    if (format == FORMAT_DUMP) {
        export_dump(table, view, &output);
    } else if (format == FORMAT_CELLS) {
        g_auto(LineWriter) writer = {&output, format, .remedy = "read .dump.jsonl instead"};
        export_all_versions(table, view, line_writer_add, &writer);
    } else if (view_has_lines(view)) {
        g_auto(LineWriter) writer = {&output, format, .remedy = "read .rows.jsonl instead"};
        export_totals(table, view, format, line_writer_add, &writer);
    } else if (format == FORMAT_JSONL) {
        export_json(table, view, &output);
    } else {
        export_grid(table, view, format, &output);
    }
    return output_flush(&output);
}

bool export_fields(Table *table, const View *view, LineVisitor *visit, void *context) {
    if (view_has_lines(view)) {
        export_totals(table, view, FORMAT_CSV, visit, context);
    } else {
        export_grid_fields(table, view, visit, context);
    }
    return txn_ok(table->txn);
}

static bool add_version(Output *output, FileFormat format, Millis timestamp, Bytes value) {
    GString *out = output->text;
    if (format == FORMAT_JSONL) {
        g_string_append_printf(out, "{\"timestamp\":%" G_GINT64_FORMAT ",\"value\":", timestamp);
        export_json_value(out, value);
        g_string_append(out, "}\n");
        return true;
    }
    buffer_add_decimal(out, timestamp);
    g_string_append_c(out, csv_separator(format));
    bool is_text = csv_add_field(out, format, value_content(value));
    g_string_append_c(out, '\n');
    return is_text || error_set(output->error, EILSEQ,
                                "version %" G_GINT64_FORMAT
                                " is not UTF-8 text; read its own file, or .dump.jsonl",
                                timestamp);
}

bool export_versions(Txn *txn, const Cell *cell, VersionRange range, FileFormat format,
                     Sink *sink) {
    g_auto(Output) output = output_to(sink, txn->error);
    g_autoptr(GString) space = g_string_new(NULL);
    g_auto(VersionScan) scan = version_scan_open(txn, cell, range);
    if (format != FORMAT_JSONL) {
        g_string_append_printf(output.text, "timestamp%cvalue\n", csv_separator(format));
    }
    Version version;
    while (
        cancellation_step(txn->cancellation, txn->error) && version_scan_next(&scan, &version) &&
        add_version(&output, format, version.timestamp, value_load(txn, &version.value, space))) {
        output_pass_on(&output);
    }
    return output_flush(&output);
}
