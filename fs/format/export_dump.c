#include "fs/format/export.h"

#include "fs/format/dump.h"
#include "fs/format/row_writer.h"

#include "index/view/picker.h"
#include "store/cell_edit.h"
#include "store/journal/past_details.h"

enum {
    /* A line ends once it holds this much, and no piece of a value is longer. */
    PIECE_SIZE = 1 << 20
};

/* How a version starts: a comma, its column, and the timestamp that the column last had. */
typedef struct {
    GString *text;
    size_t size_before_timestamp;
    Millis timestamp;
} Start;

typedef struct {
    Output *output;
    Picker picker;
    const Row *row;
    size_t line_start;
    bool has_cells;
    GString *piece;
    Nanos mtime; /* of the last row */
    GString *mtime_text;
    Start starts[COLUMN_CODE_LIMIT]; /* by column code */
} Dump;

static inline void add_literal(GString *out, const char *text) {
    buffer_add(out, bytes_of_text(text));
}

/* A modification time is a string, since it is too large to be exact as a JSON number. */
static inline void add_times(GString *out, Nanos mtime, Millis expires) {
    if (mtime != MTIME_UNSET) {
        add_literal(out, ",\"mtime\":\"");
        buffer_add_decimal(out, mtime);
        g_string_append_c(out, '"');
    }
    if (expires != TIME_NEVER) {
        add_literal(out, ",\"expires\":");
        buffer_add_decimal(out, expires);
    }
}

static void start_line(Dump *dump) {
    GString *out = dump->output->text;
    dump->line_start = out->len;
    dump->has_cells = false;
    export_json_key(out, dump->row->key);
    /* Neighbouring rows were often written together, and the digits take long to work out. */
    if (dump->row->mtime != dump->mtime) {
        dump->mtime = dump->row->mtime;
        add_times(g_string_truncate(dump->mtime_text, 0), dump->mtime, TIME_NEVER);
    }
    buffer_add(out, bytes_of_buffer(dump->mtime_text));
    add_times(out, MTIME_UNSET, dump->row->expires);
    add_literal(out, ",\"cells\":[");
}

static void end_line(Dump *dump) {
    add_literal(dump->output->text, "]}\n");
}

static void name_start(Start *start, Bytes column) {
    GString *out = start->text != NULL ? g_string_truncate(start->text, 0) : g_string_new(NULL);
    if (column_is_loose(column)) {
        add_literal(out, ",{\"file\":");
        json_add_bytes(out, column_qualifier(column));
    } else {
        add_literal(out, ",{\"column\":");
        heading_add_json(out, column);
    }
    add_literal(out, ",\"timestamp\":");
    *start = (Start){out, out->len, TIMESTAMP_NONE};
}

static inline __attribute__((always_inline)) void add_start(Dump *dump, const KnownColumn *column,
                                                            Millis timestamp) {
    Start *start = &dump->starts[column->code];
    if (start->text == NULL || column->code == 0) {
        name_start(start, column->key);
    }
    if (start->timestamp != timestamp) {
        start->timestamp = timestamp;
        start->text->len = start->size_before_timestamp;
        buffer_add_decimal(start->text, timestamp);
    }
    buffer_add(dump->output->text, bytes_skip(bytes_of_buffer(start->text), !dump->has_cells));
    dump->has_cells = true;
}

/* Adds the value as a member, and ends the version's object. */
static inline __attribute__((always_inline)) void add_last_value(GString *out, Bytes value) {
    static const char before[] = ",\"value\":\"";
    static const char after[] = "\\n\"}";
    Bytes line = value_as_line(value);
    size_t start = out->len;
    if (line.size < value.size) {
        uint8_t *end = buffer_extend(out, strlen(before) + line.size + strlen(after));
        end = bytes_copy(end, bytes_of_text(before));
        bytes_copy(end + line.size, bytes_of_text(after));
        if (plain_text_copy(end, line, '\\')) {
            return;
        }
    }
    out->len = start;
    add_literal(out, ",\"value\":");
    json_add_bytes(out, value);
    g_string_append_c(out, '}');
}

static void start_version(Dump *dump, const Cell *cell, Millis timestamp) {
    GString *out = dump->output->text;
    if (out->len - dump->line_start >= PIECE_SIZE) {
        end_line(dump);
        output_pass_on(dump->output);
        start_line(dump);
    }
    add_start(dump, &cell->column, timestamp);
    add_times(out, timestamp == cell->timestamp ? cell->mtime : MTIME_UNSET, cell->expires);
}

static void add_version(Dump *dump, const Cell *cell, const Version *version) {
    Txn *txn = dump->row->table->txn;
    GString *out = dump->output->text;
    if (version->value.blob == 0) {
        start_version(dump, cell, version->timestamp);
        add_last_value(out, bytes_of(version->value.data, (size_t)version->value.size));
        return;
    }
    uint64_t offset = 0;
    do {
        size_t size = (size_t)MIN(version->value.size - offset, PIECE_SIZE);
        dump->piece->len = 0;
        if (!value_read(txn, &version->value, offset, size, buffer_extend(dump->piece, size))) {
            return;
        }
        offset += size;
        start_version(dump, cell, version->timestamp);
        add_literal(out, ",\"value\":");
        json_add_bytes(out, bytes_of_buffer(dump->piece));
        if (offset < version->value.size) {
            add_literal(out, ",\"more\":true");
        }
        g_string_append_c(out, '}');
    } while (offset < version->value.size && txn_ok(txn));
}

static void add_cell(Dump *dump, Cell *cell) {
    const Row *row = dump->row;
    /* A TTL may have been set on a value of the past since, wherever that has gone. */
    if (row->table->source != NULL && row->as_of != TIME_NEVER) {
        cell->expires = past_copy_expiry(row, cell, row->expires);
    }
    Version version = {cell->timestamp, cell->value};
    if (cell->history.count == 0 || cell_is_loose(cell)) {
        add_version(dump, cell, &version);
        return;
    }
    Txn *txn = row->table->txn;
    g_auto(VersionScan) scan = version_scan_open(txn, cell, ALL_VERSIONS(false));
    while (version_scan_next(&scan, &version)) {
        add_version(dump, cell, &version);
        cancellation_step(txn->cancellation, txn->error);
    }
}

static void add_row(void *state, const Row *row) {
    Dump *dump = state;
    dump->row = row;
    start_line(dump);
    PlainCells plain;
    if (!dump->picker.has_step && row_read_plain(row, &plain) && !plain.has_extras) {
        const KnownColumn *columns = row->table->schema->columns;
        for (const PlainCell *cell = plain.each; cell < plain.each + plain.count; cell++) {
            Millis timestamp = (Millis)((uint64_t)row->base.timestamp + cell->later_by);
            add_start(dump, &columns[cell->code - 1], timestamp);
            add_last_value(dump->output->text, cell->value);
        }
    } else {
        picker_start(&dump->picker, row);
        Cell cell;
        while (txn_ok(row->table->txn) && picker_next(&dump->picker, &cell)) {
            add_cell(dump, &cell);
        }
    }
    end_line(dump);
}

static void *begin_rows(const void *view, G_GNUC_UNUSED Table *table, Output *output) {
    Dump dump = {.output = output,
                 .picker = picker_for(view, true),
                 .piece = g_string_new(NULL),
                 .mtime = MTIME_UNSET,
                 .mtime_text = g_string_new(NULL)};
    return g_memdup2(&dump, sizeof dump);
}

static void end_rows(void *state) {
    Dump *dump = state;
    picker_close(&dump->picker);
    buffer_free(dump->piece);
    buffer_free(dump->mtime_text);
    for (size_t i = 0; i < COLUMN_CODE_LIMIT; i++) {
        buffer_free(dump->starts[i].text);
    }
    g_free(dump);
}

void export_dump(Table *table, const View *view, Output *output) {
    const Table *source = view_table(table, view);
    if (source == NULL) {
        return;
    }
    dump_add_schema(output->text, source);
    g_autoptr(ViewCursor) cursor = view_open(table, view, READ_ROWS, BYTES_EMPTY);
    rows_write(table, view, cursor, &(RowWriter){begin_rows, add_row, end_rows, view}, output);
    add_literal(output->text, "{\"end\":true}\n");
}
