/*
 * Writes rows as a grid, in CSV or TSV. The header needs the columns of all rows. The first rows
 * usually have them all. Only if the schema cannot confirm that are all rows read first.
 */
#include "fs/format/export.h"

#include "fs/format/csv_writer.h"
#include "fs/format/field_names.h"
#include "fs/format/line_writer.h"
#include "fs/format/row_writer.h"
#include "fs/format/text.h"
#include "index/api/imported_names.h"
#include "index/value.h"
#include "index/view/picker.h"
#include "index/view/used_columns.h"
#include "store/base/numbering.h"

enum {
    SAMPLE_ROWS = 4096,
    /*
     * A grid is refused if it exceeds this size and under 1 field in FIELDS_PER_FILLED has a value.
     */
    LARGEST_SPARSE_BYTES = 256 << 20,
    FIELDS_PER_FILLED = 100,
    ROWS_PER_SAMPLED = 16,
    /*
     * Special values in `field_of_code`. Field 0 is the key, so 0 marks a column with no heading. A
     * cell that the view leaves out goes to a spare field past the end.
     */
    NO_FIELD = 0,
    UNUSED_FIELD = COLUMN_CODE_LIMIT + 1,
};

typedef struct {
    size_t item;
    Bytes column;
    uint32_t code;
    size_t field; /* where it stands in a line */
} Heading;

/* What a pass over rows has found. Keys count as fields. */
typedef struct {
    uint64_t rows;
    uint64_t filled_fields;
    uint64_t text_bytes; /* without quotes */
} Survey;

typedef struct {
    Table *table;
    const View *view;
    ViewCursor *cursor;
    FileFormat format;
    Picker picker;
    GArray *headings;
    Numbering columns;
    bool has_code[COLUMN_CODE_LIMIT];
    size_t field_of_code[COLUMN_CODE_LIMIT];
    /* A line has each cell of a row, in the order in which they are stored. */
    bool is_in_stored_order;
    /* For .plain.csv: the writer of its header. */
    const LineWriter *header;
} Grid;

/* What one thread needs to read the rows of a grid, and perhaps to write them. */
typedef struct {
    const Grid *grid;
    Txn *txn;
    Picker picker;
    GString *space;
    Bytes *fields;
    Arena arena;      /* for the fields of one row */
    LineWriter lines; /* borrows the headings of the grid's header */
} GridRows;

static void add_heading(Grid *grid, size_t item, Bytes column) {
    if (numbering_add(&grid->columns, column) == grid->headings->len) {
        const KnownColumn *coded = schema_coded_column(grid->table->schema, column);
        Heading heading = {item, grid->columns.items[grid->headings->len],
                           coded != NULL ? coded->code : 0, 0};
        grid->has_code[heading.code] = heading.code != 0;
        g_array_append_val(grid->headings, heading);
    }
}

/* The item of the .columns step that a column belongs to, or their count if there is none. */
static size_t item_of(const Picker *picker, Bytes column) {
    size_t item = 0;
    while (item < picker->count && !view_column_takes(&picker->items[item], column)) {
        item++;
    }
    return item;
}

/* Adds the columns that the view names. Returns whether they are all that it has. */
static bool add_named_headings(Grid *grid) {
    const Picker *picker = &grid->picker;
    bool complete = picker->has_step;
    for (size_t i = 0; i < picker->count; i++) {
        const ViewColumn *item = &picker->items[i];
        complete = complete && view_column_is_single(item);
        if (view_column_is_single(item)) {
            add_heading(grid, item_of(picker, item->name), item->name);
        }
    }
    return complete;
}

/* Whether the schema shows that no row can have a column without a heading. */
static bool has_every_heading(const Grid *grid) {
    const Schema *schema = grid->table->schema;
    if (schema->has_spelled_columns) {
        return false;
    }
    for (size_t i = 0; i < schema->column_count; i++) {
        const KnownColumn *column = &schema->columns[i];
        /* The past still has the cells of a family that was dropped or renamed. */
        bool may_have_cells =
            view_is_past(grid->view) || (column->family != NULL && column->family->declared);
        bool may_be_shown = may_have_cells && view_has_column(grid->view, column->key);
        if (may_be_shown && !grid->has_code[column->code]) {
            return false;
        }
    }
    return true;
}

typedef enum {
    SURVEY_ALL,
    SURVEY_UNTIL_COMPLETE, /* it stops once no heading can be missing */
} SurveyEnd;

/* Adds the headings that the first rows need, and measures those rows. */
static Survey survey_rows(Grid *grid, uint64_t most_rows, SurveyEnd end) {
    Survey survey = {0};
    bool is_done = false;
    Row row;
    while (!is_done && survey.rows < most_rows && view_next(grid->cursor, &row)) {
        survey.rows++;
        survey.filled_fields++;
        survey.text_bytes += row.key.size;
        picker_start(&grid->picker, &row);
        Cell cell;
        while (picker_next(&grid->picker, &cell)) {
            survey.filled_fields++;
            /* The last byte is mostly a newline, which is left out. */
            survey.text_bytes += MAX(cell.value.size, 1) - 1;
            if (!grid->has_code[cell.column.code]) {
                add_heading(grid, grid->picker.item, cell.column.key);
                is_done = end == SURVEY_UNTIL_COMPLETE && has_every_heading(grid);
            }
        }
    }
    view_rewind(grid->cursor);
    return survey;
}

/* Most wide grids have enough filled fields in their first rows alone, and need no full survey. */
static bool may_be_too_sparse(Grid *grid, Survey sample) {
    /* Each line has its key, so a narrow grid is always full enough. */
    if (grid->headings->len < FIELDS_PER_FILLED) {
        return false;
    }
    uint64_t rows = view_count(grid->table, grid->view);
    if (sample.rows < rows / ROWS_PER_SAMPLED) {
        sample = survey_rows(grid, rows / ROWS_PER_SAMPLED, SURVEY_ALL);
    }
    return rows * (grid->headings->len + 1) > sample.filled_fields * FIELDS_PER_FILLED;
}

/* Refuses a grid that would be huge and nearly all separators. */
static bool check_not_too_sparse(Grid *grid) {
    Txn *txn = grid->table->txn;
    Survey survey = survey_rows(grid, UINT64_MAX, SURVEY_ALL);
    uint64_t fields = survey.rows * (grid->headings->len + 1);
    uint64_t size = fields + survey.text_bytes;
    if (size <= LARGEST_SPARSE_BYTES || fields <= survey.filled_fields * FIELDS_PER_FILLED) {
        return txn_ok(txn);
    }
    g_autofree char *size_text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    return error_set(txn->error, EFBIG,
                     "a grid of %" G_GUINT64_FORMAT " rows and %u columns would take %s, and over "
                     "99%% of its fields would be empty; read .cells.csv or .rows.jsonl, or "
                     "choose columns with .columns",
                     survey.rows, grid->headings->len, size_text);
}

static int compare_headings(const void *left, const void *right) {
    const Heading *first = left;
    const Heading *second = right;
    return first->item != second->item ? (first->item > second->item ? 1 : -1)
                                       : bytes_compare(first->column, second->column);
}

static void add_headings_of_all_rows(Grid *grid) {
    g_autoptr(UsedColumns) used = used_columns_open(grid->table, grid->view, BYTES_EMPTY);
    Bytes column;
    uint64_t rows = 0;
    while (used_columns_next(used, &column, &rows)) {
        add_heading(grid, item_of(&grid->picker, column), column);
    }
}

/* .plain.csv keeps an imported column that was never filled, unless it has been dropped. */
static void add_unfilled_headings(Grid *grid) {
    const Schema *schema = grid->table->schema;
    for (size_t i = 0; i < schema->imported_column_count; i++) {
        ImportedColumn column = imported_column_at(schema, i);
        bool family_is_gone =
            schema->family_count > 0 && schema_family(schema, column_family(column.key)) == NULL;
        bool was_filled = schema_coded_column(schema, column.key) != NULL;
        if (!was_filled && !column.is_only_place && !family_is_gone) {
            add_heading(grid, 0, column.key);
        }
    }
}

/* Puts the imported columns first in a line, in their own order. */
static void place_as_imported(Grid *grid) {
    const Schema *schema = grid->table->schema;
    /* Each column's place in a line, indexed by its number in `grid->columns`. */
    g_autofree size_t *fields = g_new0(size_t, grid->columns.count);
    size_t placed = 0;
    for (size_t i = 0; i < schema->imported_column_count; i++) {
        size_t number = numbering_find(&grid->columns, imported_column_at(schema, i).key);
        if (number < grid->columns.count && fields[number] == 0) {
            placed++;
            fields[number] = placed;
        }
    }
    for (guint i = 0; i < grid->headings->len; i++) {
        Heading *heading = &g_array_index(grid->headings, Heading, i);
        heading->field = fields[numbering_find(&grid->columns, heading->column)];
        if (heading->field == 0) {
            placed++;
            heading->field = placed;
        }
    }
}

static void place_codes(Grid *grid) {
    const Schema *schema = grid->table->schema;
    const Picker *picker = &grid->picker;
    for (size_t i = 0; picker->has_step && i < schema->column_count; i++) {
        if (!picker_took(picker, picker->count, schema->columns[i].key)) {
            grid->field_of_code[i + 1] = UNUSED_FIELD;
        }
    }
    grid->is_in_stored_order = !picker->has_step;
    for (guint i = 0; i < grid->headings->len; i++) {
        const Heading *heading = &g_array_index(grid->headings, Heading, i);
        grid->field_of_code[heading->code] = heading->field;
        grid->is_in_stored_order &= heading->field == i + 1;
    }
}

/* Finds the headings and puts them in order, unless the grid is refused. */
static bool find_headings(Grid *grid) {
    Survey sample = {0};
    if (!add_named_headings(grid)) {
        sample = survey_rows(grid, SAMPLE_ROWS, SURVEY_UNTIL_COMPLETE);
    }
    if (sample.rows == SAMPLE_ROWS && !has_every_heading(grid)) {
        add_headings_of_all_rows(grid);
    }
    bool is_as_imported = grid->format == FORMAT_PLAIN && !grid->picker.has_step;
    if (is_as_imported) {
        add_unfilled_headings(grid);
    }
    if (may_be_too_sparse(grid, sample)) {
        check_not_too_sparse(grid);
    }
    g_array_sort(grid->headings, compare_headings);
    for (guint i = 0; i < grid->headings->len; i++) {
        g_array_index(grid->headings, Heading, i).field = i + 1;
    }
    if (is_as_imported) {
        place_as_imported(grid);
    }
    place_codes(grid);
    return txn_ok(grid->table->txn);
}

static void write_header(const Grid *grid, Output *output) {
    csv_add_start(output->text, grid->format);
    for (guint i = 0; i < grid->headings->len && output_pass_on(output); i++) {
        csv_add_heading(output->text, grid->format,
                        g_array_index(grid->headings, Heading, i).column);
    }
    g_string_append_c(output->text, '\n');
}

/* Puts the cells in the order of their fields, without those that the view leaves out. */
static bool arrange_cells(const Grid *grid, PlainCells *cells) {
    PlainCell by_field[UNUSED_FIELD + 1];
    size_t last_field = grid->headings->len;
    memset(by_field, 0, (last_field + 1) * sizeof *by_field);
    for (size_t i = 0; i < cells->count; i++) {
        by_field[grid->field_of_code[cells->each[i].code]] = cells->each[i];
    }
    size_t count = 0;
    for (size_t field = 1; field <= last_field; field++) {
        cells->each[count] = by_field[field];
        count += by_field[field].code != 0;
    }
    cells->count = count;
    return by_field[NO_FIELD].code == 0;
}

/*
 * Reads the cells of a line, in its order, if they all have codes and lie in the row's head.
 * Returns false for any other row.
 */
static inline bool read_plain_cells(const Grid *grid, const Row *row, PlainCells *cells) {
    if (grid->headings->len >= COLUMN_CODE_LIMIT || !row_read_plain(row, cells)) {
        return false;
    }
    return grid->is_in_stored_order || arrange_cells(grid, cells);
}

enum {
    /* So many separators are written at once, to spare a branch on the number of empty fields. */
    SEPARATOR_RUN = 16
};

static inline uint8_t *put_separators(uint8_t *out, char separator, size_t count) {
    memset(out, separator, SEPARATOR_RUN);
    if (count > SEPARATOR_RUN) {
        memset(out, separator, count);
    }
    return out + count;
}

/* The fast path. Returns false, perhaps having added a part of the line, for an unusual row. */
static bool write_plain_row(const Grid *grid, const Row *row, GString *out) {
    PlainCells cells;
    if (!read_plain_cells(grid, row, &cells) || !csv_add_key(out, grid->format, row->key)) {
        return false;
    }
    char separator = csv_separator(grid->format);
    bool may_be_bare = grid->format != FORMAT_SHEET;
    size_t room = row->packed.size + grid->headings->len + SEPARATOR_RUN;
    uint8_t *end = buffer_extend(out, room);
    size_t last_field = 0;
    for (const PlainCell *cell = cells.each; cell < cells.each + cells.count; cell++) {
        size_t field = grid->field_of_code[cell->code];
        if (field <= last_field) {
            return false;
        }
        end = put_separators(end, separator, field - last_field);
        last_field = field;
        Bytes line = value_as_line(cell->value);
        if (may_be_bare && csv_copy_bare(end, line, separator)) {
            end += line.size;
            continue;
        }
        out->len = (size_t)(end - (uint8_t *)out->str);
        if (!csv_add_field(out, grid->format, value_content(cell->value))) {
            return false;
        }
        end = buffer_extend(out, room);
    }
    end = put_separators(end, separator, grid->headings->len - last_field);
    out->len = (size_t)(end - (uint8_t *)out->str);
    *buffer_extend(out, 1) = '\n';
    return true;
}

static inline bool heads(const Heading *heading, const KnownColumn *column) {
    return column->code != 0 ? heading->code == column->code
                             : bytes_equal(heading->column, column->key);
}

static bool refuse_bytes(Error *error, Bytes key, const Cell *cell) {
    return error_set(error, EILSEQ, "%s%s%s%s is not UTF-8 text; read .rows.jsonl instead",
                     cell != NULL ? "the cell " : "the key ", NAME_SHOWN(key),
                     cell != NULL ? "/" : "", cell != NULL ? COLUMN_SHOWN(cell->column.key) : "");
}

/* For a grid whose fields are in the order of the picker's cells. It holds one value at a time. */
static bool write_any_row(GridRows *rows, const Row *row) {
    const Grid *grid = rows->grid;
    Txn *txn = rows->txn;
    Output *output = rows->lines.output;
    GString *out = output->text;
    char separator = csv_separator(grid->format);
    const Heading *headings = (const Heading *)(const void *)grid->headings->data;
    size_t count = grid->headings->len;
    if (!csv_add_key(out, grid->format, row->key)) {
        return refuse_bytes(txn->error, row->key, NULL);
    }
    picker_start(&rows->picker, row);
    Cell cell;
    size_t next = 0;
    while (picker_next(&rows->picker, &cell) && output_pass_on(output)) {
        do {
            if (next == count) {
                return txn_damaged(txn, "a row");
            }
            g_string_append_c(out, separator);
        } while (!heads(&headings[next++], &cell.column));
        Bytes line = value_content(value_load(txn, &cell.value, rows->space));
        if (!csv_add_field(out, grid->format, line)) {
            return refuse_bytes(txn->error, row->key, &cell);
        }
    }
    for (; next < count; next++) {
        g_string_append_c(out, separator);
    }
    g_string_append_c(out, '\n');
    return true;
}

static Grid grid_open(Table *table, const View *view, FileFormat format) {
    return (Grid){.table = table,
                  .view = view,
                  .cursor = view_open(table, view, READ_COLUMNS, BYTES_EMPTY),
                  .format = format,
                  .picker = picker_for(view, false),
                  .headings = g_array_new(FALSE, FALSE, sizeof(Heading))};
}

static void grid_close(Grid *grid) {
    view_close(grid->cursor);
    picker_close(&grid->picker);
    g_array_unref(grid->headings);
    numbering_free(&grid->columns);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grid, grid_close)

static void *begin_rows(const void *context, Table *table, Output *output) {
    const Grid *grid = context;
    GridRows rows = {.grid = grid,
                     .txn = table->txn,
                     .picker = picker_for(grid->view, false),
                     .space = g_string_new(NULL),
                     .fields = g_new(Bytes, grid->headings->len + 1)};
    if (grid->header != NULL) {
        rows.lines = *grid->header;
    }
    rows.lines.output = output;
    return g_memdup2(&rows, sizeof rows);
}

static void end_rows(void *state) {
    GridRows *rows = state;
    picker_close(&rows->picker);
    buffer_free(rows->space);
    g_free(rows->fields);
    arena_free(&rows->arena);
    g_free(rows);
}

/* Sets the key and a field for each heading. They last until the next row. */
static void read_fields(GridRows *rows, const Row *row) {
    const Grid *grid = rows->grid;
    Bytes *fields = rows->fields;
    memset(fields, 0, (grid->headings->len + 1) * sizeof *fields);
    PlainCells cells;
    if (read_plain_cells(grid, row, &cells)) {
        for (size_t i = 0; i < cells.count; i++) {
            fields[grid->field_of_code[cells.each[i].code]] = value_content(cells.each[i].value);
        }
        fields[0] = row->key;
        return;
    }
    arena_reset(&rows->arena);
    Cell cell;
    picker_start(&rows->picker, row);
    bool has_cell = picker_next(&rows->picker, &cell);
    fields[0] = row->key;
    for (guint i = 0; i < grid->headings->len; i++) {
        const Heading *heading = &g_array_index(grid->headings, Heading, i);
        if (has_cell && heads(heading, &cell.column)) {
            Bytes line = value_content(value_load(rows->txn, &cell.value, rows->space));
            fields[heading->field] =
                line.size > 0 ? arena_copy(&rows->arena, line) : bytes_of_text("");
            has_cell = picker_next(&rows->picker, &cell);
        }
    }
}

static void write_row(void *state, const Row *row) {
    GridRows *rows = state;
    const Grid *grid = rows->grid;
    GString *out = rows->lines.output->text;
    size_t start = out->len;
    if (write_plain_row(grid, row, out)) {
        return;
    }
    g_string_truncate(out, start);
    if (grid->format == FORMAT_PLAIN) {
        read_fields(rows, row);
        line_writer_add(&rows->lines, rows->fields, grid->headings->len + 1);
    } else {
        write_any_row(rows, row);
    }
}

static bool has_family(void *table, Bytes family) {
    return schema_family(((const Table *)table)->schema, family) != NULL;
}

/* Whether an import into the table would put a field of that name into the column. */
static bool is_imported_as(Table *table, Bytes name, Bytes column) {
    RecordSink sink = {.has_family = has_family, .context = table};
    Naming naming = {.sink = &sink, .family = "d"};
    Column imported;
    if (!field_column(&naming, name, &imported, &(Error){0})) {
        return false;
    }
    return bytes_equal(column_bytes(&imported), column);
}

Bytes export_key_heading(const Table *table, FileFormat format) {
    return format == FORMAT_PLAIN ? imported_key_heading(table->schema) : bytes_of_text("key");
}

void export_plain_heading(GString *out, Table *table, Bytes column) {
    Bytes qualifier = column_qualifier(column);
    /* No column may have the heading of the key. */
    bool is_bare = qualifier.size > 0 && text_is_utf8(qualifier) &&
                   !bytes_equal(qualifier, export_key_heading(table, FORMAT_PLAIN)) &&
                   is_imported_as(table, qualifier, column);
    if (is_bare) {
        buffer_add(out, qualifier);
    } else {
        heading_add(out, column);
    }
}

static void visit_header(const Grid *grid, LineVisitor *visit, void *context) {
    size_t count = grid->headings->len + 1;
    g_autofree Bytes *fields = g_new(Bytes, count);
    g_autoptr(GString) text = g_string_new(NULL);
    Arena arena = {0};
    fields[0] = export_key_heading(grid->table, grid->format);
    for (guint i = 0; i < grid->headings->len; i++) {
        const Heading *heading = &g_array_index(grid->headings, Heading, i);
        g_string_truncate(text, 0);
        if (grid->format == FORMAT_PLAIN) {
            export_plain_heading(text, grid->table, heading->column);
        } else {
            heading_add(text, heading->column);
        }
        fields[heading->field] = arena_copy(&arena, bytes_of_buffer(text));
    }
    visit(context, fields, count);
    arena_free(&arena);
}

void export_grid(Table *table, const View *view, FileFormat format, Output *output) {
    g_auto(LineWriter) header = {output, format, .remedy = "read .rows.jsonl instead"};
    g_auto(Grid) grid = grid_open(table, view, format);
    if (!find_headings(&grid)) {
        return;
    }
    if (format == FORMAT_PLAIN) {
        visit_header(&grid, line_writer_add, &header);
        grid.header = &header;
    } else {
        write_header(&grid, output);
    }
    rows_write(table, view, grid.cursor, &(RowWriter){begin_rows, write_row, end_rows, &grid},
               output);
}

void export_grid_fields(Table *table, const View *view, LineVisitor *visit, void *context) {
    g_auto(Grid) grid = grid_open(table, view, FORMAT_CSV);
    if (!find_headings(&grid)) {
        return;
    }
    visit_header(&grid, visit, context);
    GridRows *rows = begin_rows(&grid, table, NULL);
    Row row;
    while (txn_ok(table->txn) && view_next(grid.cursor, &row)) {
        read_fields(rows, &row);
        visit(context, rows->fields, grid.headings->len + 1);
    }
    end_rows(rows);
}
