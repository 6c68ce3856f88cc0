#include "store/row_write.h"

#include "store/expiry.h"

enum {
    /* A segment in the middle of a row is split at this size, so that it has room to grow. */
    SPLIT_SIZE = 1200,
    SMALLEST_CELL_SIZE = 2,
    RECORD_SPACE = ROW_HEAD_MAX_SIZE + ROW_RECORD_SIZE + CELL_MAX_ENCODED_SIZE,
};

/* A bound that sorts after every column. */
static const Bytes LAST_BOUND = {(const uint8_t *)"\xff", 1};

typedef struct {
    const Cell **cells;
    size_t count;
} CellList;

static void queue_cell(RowEdit *edit, const Cell *cell) {
    Millis deadline = cell_deadline(cell);
    edit->row.mortal |= deadline != TIME_NEVER;
    expiry_enqueue(&edit->row, cell->column.key, deadline);
}

/* The cells of `reader` with `count` changes applied. Borrows the reader's bytes. */
static CellList merge(RowEdit *edit, CellReader reader, CellChange **changes, size_t count) {
    size_t most = reader.decoder.left / SMALLEST_CELL_SIZE + count;
    CellList list = {arena_take(&edit->arena, most * sizeof(Cell *)), 0};
    Cell stored;
    bool has_stored = cell_read(&reader, &stored);
    while (has_stored || count > 0) {
        int order = has_stored ? -1 : 1; /* negative if the stored cell comes before the change */
        if (has_stored && count > 0) {
            order = bytes_compare(stored.column.key, (*changes)->cell.column.key);
        }
        if (order < 0) {
            Cell *kept = arena_take(&edit->arena, sizeof *kept);
            *kept = stored;
            list.cells[list.count++] = kept;
        } else {
            if (order == 0 && edit->row.wide) {
                expiry_dequeue(&edit->row, stored.column.key, cell_deadline(&stored));
            }
            if (!(*changes)->removed) {
                list.cells[list.count++] = &(*changes)->cell;
            }
            changes++;
            count--;
        }
        if (order <= 0) {
            has_stored = cell_read(&reader, &stored);
        }
    }
    return list;
}

/* Packs the first cells that fit `limit`, and at least one. Returns how many. */
static size_t pack(uint8_t *out, size_t limit, CellList list, size_t *size) {
    CellBase base = {0};
    uint8_t *end = out;
    size_t count = 0;
    for (; count < list.count; count++) {
        uint8_t *next = cell_encode(end, list.cells[count], &base);
        if (count > 0 && (size_t)(next - out) > limit) {
            break;
        }
        end = next;
    }
    *size = (size_t)(end - out);
    return count;
}

static void write_segments(RowEdit *edit, CellList list, Bytes bound) {
    Txn *txn = row_edit_txn(edit);
    Key key;
    if (list.count == 0) {
        txn_delete(txn, key_under_id(&key, SPACE_SIDE, edit->row.id, bound));
    }
    while (list.count > 0) {
        uint8_t record[RECORD_SPACE];
        size_t size = 0;
        size_t count = pack(record, ROW_RECORD_SIZE, list, &size);
        if (count < list.count && !bytes_equal(bound, LAST_BOUND)) {
            count = pack(record, SPLIT_SIZE, list, &size);
        }
        Bytes last = count < list.count ? list.cells[count - 1]->column.key : bound;
        txn_put(txn, key_under_id(&key, SPACE_SIDE, edit->row.id, last), bytes_of(record, size));
        list.cells += count;
        list.count -= count;
    }
}

/* Rewrites the segment that the first change falls in. Returns how many changes it applied. */
static size_t update_segment(RowEdit *edit, CellChange **changes, size_t count) {
    Txn *txn = row_edit_txn(edit);
    Bytes bound = LAST_BOUND;
    Bytes segment = BYTES_EMPTY;
    EngineScan *scan = row_scan_segments(txn, edit->row.id, changes[0]->cell.column.key);
    Bytes key;
    Bytes record;
    if (engine_next(scan, &key, &record)) {
        bound = arena_copy(&edit->arena, bytes_skip(key, ID_KEY_SIZE));
        segment = arena_copy(&edit->arena, record);
    }
    engine_scan_close(scan);
    size_t taken = 1;
    while (taken < count && bytes_compare(changes[taken]->cell.column.key, bound) <= 0) {
        taken++;
    }
    CellReader reader = row_segment_reader(txn, edit->row.table->schema, segment);
    write_segments(edit, merge(edit, reader, changes, taken), bound);
    for (size_t i = 0; i < taken; i++) {
        if (!changes[i]->removed) {
            queue_cell(edit, &changes[i]->cell);
        }
    }
    return taken;
}

/*
 * Writes the record that leads from a wide row's id to its head: the table's id as a varint, then
 * the row's key.
 */
static void write_locator(const Row *row) {
    uint8_t record[VARINT_MAX_SIZE + NAME_MAX_SIZE];
    uint8_t *end = bytes_copy(encode_varint(record, row->table->id), row->key);
    Key key;
    txn_put(row->table->txn, key_of_id(&key, SPACE_SIDE, row->id),
            bytes_of(record, (size_t)(end - record)));
}

bool row_locate(Txn *txn, uint64_t row, uint64_t *table, Bytes *key) {
    Key locator;
    Bytes record;
    if (!engine_get(txn->engine, key_of_id(&locator, SPACE_SIDE, row), &record)) {
        return false;
    }
    Decoder decoder = decoder_of(record);
    *table = decode_varint(&decoder);
    *key = decode_rest(&decoder);
    return !decoder.overrun || txn_damaged(txn, "a wide row");
}

/* A head record in the making. The cells come first, since its fields depend on them. */
typedef struct {
    CellBase base;
    size_t size; /* of the cells */
    Millis deadline;
    bool has_backups;
    /* No stored cell has a deadline or an origin, so they can be kept without being read. */
    bool copies_stored;
    uint8_t space[RECORD_SPACE];
} Head;

static uint8_t *end_of_cells(Head *head) {
    return head->space + ROW_HEAD_MAX_SIZE + head->size;
}

static bool head_fits(const Head *head) {
    return head->size <= ROW_RECORD_SIZE;
}

static void add_cell(Head *head, const Cell *cell) {
    if (head_fits(head)) {
        uint8_t *start = end_of_cells(head);
        head->size += (size_t)(cell_encode(start, cell, &head->base) - start);
    }
    Millis deadline = cell_deadline(cell);
    head->deadline = MIN(head->deadline, deadline);
    head->has_backups |= cell->origin.size > 0;
}

/* Copies the bytes of the stored cells before `column`, or of all if that is NULL. */
static void copy_stored(Head *head, CellReader *reader, const Bytes *column) {
    Bytes cells = bytes_of(reader->decoder.next, reader->decoder.left);
    if (column != NULL) {
        cell_skip_to(reader, *column);
        head->base = reader->base;
    } else {
        reader->decoder.left = 0;
    }
    cells.size -= reader->decoder.left;
    if (head->size + cells.size <= ROW_RECORD_SIZE) {
        bytes_copy(end_of_cells(head), cells);
    }
    head->size += cells.size;
}

/*
 * Adds the stored cells before `column`, or all if that is NULL, and passes over the column's own.
 * A cell is packed against the one before it, so the first after a change is encoded anew.
 */
static void keep_stored(Head *head, CellReader *reader, const Bytes *column) {
    while (reader->decoder.left > 0) {
        if (head->copies_stored && cell_bases_equal(&head->base, &reader->base)) {
            copy_stored(head, reader, column);
        }
        CellReader before = *reader;
        Cell stored;
        if (!cell_read(reader, &stored)) {
            return;
        }
        if (column != NULL && bytes_equal(stored.column.key, *column)) {
            return;
        }
        if (column != NULL && bytes_compare(stored.column.key, *column) > 0) {
            *reader = before;
            return;
        }
        add_cell(head, &stored);
    }
}

static void write_head(RowEdit *edit, Head *head) {
    Row *row = &edit->row;
    uint8_t fields[ROW_HEAD_MAX_SIZE];
    size_t size = (size_t)(row_encode_head(fields, row, &head->base) - fields);
    uint8_t *record = head->space + ROW_HEAD_MAX_SIZE - size;
    bytes_copy(record, bytes_of(fields, size));
    Key key;
    txn_put(row->table->txn, row_edit_head_key(edit, &key), bytes_of(record, size + head->size));
    if (row->deadline != edit->queued) {
        expiry_dequeue(row, BYTES_EMPTY, edit->queued);
        expiry_enqueue(row, BYTES_EMPTY, row->deadline);
    }
}

static void write_wide_head(RowEdit *edit) {
    edit->row.wide = true;
    edit->row.deadline = edit->row.expires;
    Head head;
    head.size = 0;
    write_head(edit, &head);
}

/* Moves the cells of a row that has outgrown its head into segments. */
static void widen(RowEdit *edit) {
    Row *row = &edit->row;
    CellReader reader = row_head_reader(row->table->txn, row->table->schema, row);
    CellList list = merge(edit, reader, edit->changes, edit->change_count);
    write_locator(row);
    write_segments(edit, list, LAST_BOUND);
    for (size_t i = 0; i < list.count; i++) {
        queue_cell(edit, list.cells[i]);
    }
    write_wide_head(edit);
}

static void write_narrow(RowEdit *edit) {
    Row *row = &edit->row;
    /* An initialiser would clear the whole record for each row. */
    Head head;
    row_encode_head(head.space, row, &head.base);
    head.size = 0;
    head.deadline = TIME_NEVER;
    head.has_backups = false;
    /* An edit without changes may be a move or a sweep, which must not trust the row's flags. */
    bool trusts_flags = edit->packing != NULL || (edit->existed && edit->change_count > 0);
    head.copies_stored = trusts_flags && row_is_all_live(row) && !row->has_backups;
    CellReader reader = row_head_reader(row->table->txn, row->table->schema, row);
    for (size_t i = 0; i < edit->change_count; i++) {
        const CellChange *change = edit->changes[i];
        keep_stored(&head, &reader, &change->cell.column.key);
        if (!change->removed) {
            add_cell(&head, &change->cell);
        }
    }
    keep_stored(&head, &reader, NULL);
    row->has_backups = head.has_backups;
    row->mortal = head.deadline != TIME_NEVER;
    row->deadline = MIN(head.deadline, row->expires);
    if (head_fits(&head)) {
        write_head(edit, &head);
    } else {
        widen(edit);
    }
}

static void write_wide(RowEdit *edit) {
    if (!edit->existed) {
        write_locator(&edit->row);
    }
    for (size_t done = 0; done < edit->change_count && txn_ok(row_edit_txn(edit));) {
        done += update_segment(edit, edit->changes + done, edit->change_count - done);
    }
    write_wide_head(edit);
}

void row_write(RowEdit *edit) {
    edit->row.table->added_rows += edit->exists - edit->existed;
    if (!edit->exists) {
        Key key;
        txn_delete(row_edit_txn(edit), row_edit_head_key(edit, &key));
        expiry_dequeue(&edit->row, BYTES_EMPTY, edit->queued);
    } else if (edit->row.wide) {
        write_wide(edit);
    } else {
        write_narrow(edit);
    }
}
