/*
 * A bulk change comes here for each cell, where calls would cost more than the work. So record_cell
 * is flattened, and what few cells need is kept out of line.
 */
#include "store/journal/old_items.h"

#include "store/history.h"
#include "store/journal/deadline.h"
#include "store/journal/family_ttl.h"

enum {
    /* A record's key beside the row's own, its checksum, and its share of the engine's pages. */
    RECORD_OVERHEAD = 56,
    CELLS_PER_READ = 1024,
};

/* The old items of one edit, on their way into records. */
typedef struct {
    Recorder *recorder;
    RowEdit *edit;
    Txn *txn;
    JournalRecord kind;
    EditOutline outline;
    size_t size;
    uint8_t record[ITEMS_RECORD_MAX_SIZE];
} ItemWriter;

static void need_before(ItemWriter *writer, Millis time) {
    StoredEntry *entry = &writer->recorder->writer.entry;
    entry->needed_before = MAX(entry->needed_before, MIN(time, writer->txn->now));
}

G_GNUC_NO_INLINE static void flush_items(ItemWriter *writer) {
    if (writer->size == 0) {
        return;
    }
    Recorder *recorder = writer->recorder;
    StoredEntry *entry = &recorder->writer.entry;
    const Row *row = &writer->edit->row;
    Key key;
    key_of_items(&key, journal_id(row->table), writer->kind, row->key, writer->txn->position,
                 recorder->parts++);
    txn_put(writer->txn, key_bytes(&key), bytes_of(writer->record, writer->size));
    entry->bytes += RECORD_OVERHEAD + row->key.size + writer->size;
    entry->has_edits |= writer->kind == RECORD_EDIT;
    entry->has_removals |= writer->kind == RECORD_REMOVAL;
    writer->size = 0;
}

/* A damaged cell must stay removable, though the journal cannot keep it. */
static bool pass_over_damage(ItemWriter *writer) {
    if (txn_ok(writer->txn)) {
        return false;
    }
    bool is_damaged = txn_forgive_damage(writer->txn);
    writer->recorder->has_gap |= is_damaged;
    return is_damaged;
}

static Millis deadline_of(const ItemWriter *writer, const OldItem *item) {
    const Schema *schema = writer->edit->row.table->schema;
    return family_ttl_may_apply(schema, &item->column) ? item_own_deadline(schema, item)
                                                       : item->deadline;
}

/*
 * `deadline` is when the item's value goes, or TIME_NEVER if it has none. The item may borrow from
 * a stored record, so it is encoded before anything is written.
 */
static void add_item(ItemWriter *writer, OldItem *item, Millis deadline) {
    writer->outline.has_items = true;
    writer->outline.shows_expiry |= item->kind == ITEM_EXPIRED;
    writer->outline.shows_change |=
        item->kind != ITEM_EXPIRED && item->kind != ITEM_OLDER && item->kind != ITEM_ROW;
    if (!writer->recorder->stores) {
        return;
    }
    item->until = writer->txn->position;
    size_t size = (size_t)(item_encode(writer->record + writer->size, item) - writer->record);
    if (item_has_value(item)) {
        StoredEntry *entry = &writer->recorder->writer.entry;
        entry->deadline = MIN(entry->deadline, deadline);
        value_retain(writer->txn, &item->value);
    }
    if (!pass_over_damage(writer)) {
        writer->size = size;
    }
    if (writer->size >= ITEMS_RECORD_SIZE) {
        flush_items(writer);
    }
}

G_GNUC_NO_INLINE static void add_mark(ItemWriter *writer, ItemKind kind, const Cell *cell,
                                      bool was_removed) {
    OldItem item = OLD_ITEM(kind);
    item.column = cell->column;
    item.since = MAX(cell->position, writer->edit->row.born);
    if (kind == ITEM_TOUCHED) {
        item.expires = cell->expires;
    }
    item.was_removed = was_removed;
    add_item(writer, &item, TIME_NEVER);
}

static void count_large_value(ItemWriter *writer, const Value *value) {
    writer->recorder->writer.entry.bytes += value->blob != 0 ? value->size : 0;
}

/* Returns false if the version has expired, and so needs no keeping. */
static bool add_older(ItemWriter *writer, const Cell *cell, const TracedVersion *version,
                      Position since) {
    OldItem item = OLD_ITEM(ITEM_OLDER);
    item.column = cell->column;
    item.since = since;
    item.until = writer->txn->position;
    item.timestamp = version->timestamp;
    item.value = version->value;
    item.lineage = version->lineage;
    item.expires = cell->expires;
    item.deadline = MIN(cell->expires, writer->edit->expires_before);
    Millis deadline = deadline_of(writer, &item);
    if (deadline <= writer->txn->now) {
        return false;
    }
    /* If it joined the history in this transaction, no reader has seen it there. */
    if (since == 0 || since < item.until) {
        count_large_value(writer, &item.value);
        add_item(writer, &item, deadline);
    }
    return true;
}

G_GNUC_NO_INLINE static bool add_lost_of_history(ItemWriter *writer, const Cell *before,
                                                 const Cell *after) {
    Txn *txn = writer->txn;
    Millis oldest_left = after == NULL              ? 0
                         : after->history.count > 0 ? after->history.oldest
                                                    : after->timestamp;
    Millis newest_lost = -1;
    g_auto(LostScan) scan = lost_scan_open(txn, writer->edit->first_lost_version, before, after);
    TracedVersion version;
    Position since = 0;
    while (lost_scan_next(&scan, &version, &since)) {
        if (add_older(writer, before, &version, since)) {
            newest_lost = MAX(newest_lost, version.timestamp);
        }
    }
    pass_over_damage(writer);
    if (newest_lost >= 0) {
        need_before(writer, newest_lost < oldest_left ? oldest_left : txn->now);
    }
    return newest_lost >= 0;
}

/* Records the versions that the edit took from a cell's history. Returns whether there were any. */
static bool add_lost_versions(ItemWriter *writer, const Cell *before, const Cell *after) {
    if (before->history.id == 0) {
        return false;
    }
    return add_lost_of_history(writer, before, after);
}

static void add_current(ItemWriter *writer, const Cell *before, const Cell *after) {
    Txn *txn = writer->txn;
    if (after == NULL || after->timestamp < before->timestamp) {
        need_before(writer, txn->now);
    } else if (after->timestamp > before->timestamp &&
               !history_has(txn, &after->history, before->timestamp)) {
        need_before(writer, after->timestamp);
    }
    OldItem item = item_of_cell(before, writer->edit->row.born, writer->edit->expires_before);
    item.until = txn->position;
    item.was_removed = after == NULL;
    /* An earlier edit in this transaction has recorded what the cell had before it. */
    if (item.since == item.until && item.until != 0) {
        return;
    }
    Millis deadline = deadline_of(writer, &item);
    if (deadline <= txn->now) {
        add_mark(writer, ITEM_ERASED, before, after == NULL);
        return;
    }
    /* An append shares all of the old value with the new one. */
    if (after == NULL || after->value.blob != before->value.blob) {
        count_large_value(writer, &item.value);
    }
    add_item(writer, &item, deadline);
}

static bool is_same_version(const Cell *left, const Cell *right) {
    const Value *first = &left->value;
    const Value *second = &right->value;
    return left->timestamp == right->timestamp && first->size == second->size &&
           first->blob == second->blob &&
           (first->blob != 0 || bytes_equal(bytes_of(first->data, (size_t)first->size),
                                            bytes_of(second->data, (size_t)second->size)));
}

static void stamp(const ItemWriter *writer, Cell *cell, bool was_moved) {
    bool has_journal = journal_id(writer->edit->row.table) != 0;
    cell->position = has_journal ? writer->txn->position : 0;
    cell->was_moved = has_journal && was_moved;
    writer->recorder->adds_values = true;
}

/* `before` is the stored cell, and `after` the one that takes its place. Either may be NULL. */
__attribute__((flatten)) static void record_cell(ItemWriter *writer, const Cell *before,
                                                 Cell *after) {
    const RowEdit *edit = writer->edit;
    Txn *txn = writer->txn;
    Fate fate = before == NULL                     ? FATE_DROPPED
                : edit->expires_before <= txn->now ? FATE_EXPIRED
                                                   : cell_fate(before, txn->now);
    if (fate != FATE_LIVE) {
        bool is_unchanged = before != NULL && after != NULL && is_same_version(before, after) &&
                            cell_fate(after, txn->now) != FATE_LIVE;
        if (after != NULL && !is_unchanged) {
            stamp(writer, after, edit->moves_cells);
            bool has_expired = fate == FATE_EXPIRED;
            add_mark(writer, has_expired ? ITEM_ERASED : ITEM_ADDED, has_expired ? before : after,
                     false);
        } else if (after == NULL && fate == FATE_EXPIRED) {
            add_mark(writer, ITEM_EXPIRED, before, false);
        }
        return;
    }
    if (after == NULL || !is_same_version(before, after)) {
        add_current(writer, before, after);
        add_lost_versions(writer, before, after);
        if (after != NULL) {
            /* No item tells of a move by an earlier edit of this transaction, so the cell must. */
            bool has_just_moved = before->was_moved && before->position == txn->position;
            bool moves = edit->moves_cells && after->timestamp < txn->now;
            stamp(writer, after, moves || has_just_moved);
        }
        return;
    }
    after->position = before->position;
    after->was_moved = before->was_moved;
    bool has_lost = add_lost_versions(writer, before, after);
    bool has_gained = after->history.count > before->history.count;
    /* The feed has reported the change of settings, so what the sweep trims gets no line. */
    bool is_swept = before->column.family->past_policy_count > 0;
    if (before->expires != after->expires || has_gained || (has_lost && !is_swept)) {
        add_mark(writer, ITEM_TOUCHED, before, false);
    }
}

/* Finds the stored cell of a change. A narrow row's reader goes on, as changes come in order. */
static bool find_stored(RowEdit *edit, CellReader *reader, Bytes column, Cell *cell) {
    if (edit->row.wide) {
        if (!row_get_stored_cell(&edit->row, column, cell)) {
            return false;
        }
        cell_copy_to(&edit->arena, cell);
        return true;
    }
    cell_skip_to(reader, column);
    CellReader ahead = *reader;
    return cell_read(&ahead, cell) && bytes_equal(cell->column.key, column);
}

static void record_update(ItemWriter *writer) {
    RowEdit *edit = writer->edit;
    if (edit->row.expires != edit->expires_before) {
        OldItem item = OLD_ITEM(ITEM_ROW_TOUCHED);
        item.expires = edit->expires_before;
        item.since = edit->row.born;
        add_item(writer, &item, TIME_NEVER);
    }
    CellReader reader = row_head_reader(writer->txn, edit->row.table->schema, &edit->row);
    for (size_t i = 0; i < edit->change_count && txn_ok(writer->txn); i++) {
        CellChange *change = edit->changes[i];
        if (cell_is_loose(&change->cell)) {
            continue;
        }
        const Cell *before = change->stored;
        Cell found;
        if (before == NULL && find_stored(edit, &reader, change->cell.column.key, &found)) {
            before = &found;
        }
        record_cell(writer, before, change->removed ? NULL : &change->cell);
    }
}

/* Writing ends the life of a segment's bytes, so the cells are copied out, a few at a time. */
static void record_wide_removal(ItemWriter *writer) {
    Arena copies = {0};
    g_autoptr(GArray) cells = g_array_new(FALSE, FALSE, sizeof(Cell));
    Column from = {0};
    for (bool has_more = true; has_more && txn_step(writer->txn);) {
        arena_reset(&copies);
        g_array_set_size(cells, 0);
        CellScan scan = cell_scan_open(&writer->edit->row, column_bytes(&from));
        Cell cell;
        has_more = cell_scan_next_stored(&scan, &cell);
        while (has_more && cells->len < CELLS_PER_READ) {
            cell_copy_to(&copies, &cell);
            g_array_append_val(cells, cell);
            has_more = cell_scan_next_stored(&scan, &cell);
        }
        if (has_more) {
            column_set(&from, cell.column.key);
        }
        cell_scan_close(&scan);
        for (guint i = 0; i < cells->len; i++) {
            const Cell *each = &g_array_index(cells, Cell, i);
            if (!cell_is_loose(each)) {
                record_cell(writer, each, NULL);
            }
        }
    }
    arena_free(&copies);
}

static void record_narrow_removal(ItemWriter *writer) {
    const Row *row = &writer->edit->row;
    CellReader reader = row_head_reader(writer->txn, row->table->schema, row);
    Cell cell;
    while (cell_read(&reader, &cell)) {
        if (!cell_is_loose(&cell)) {
            record_cell(writer, &cell, NULL);
        }
    }
}

/* Whether each cell would only become an item with its value, and without a deadline. */
static bool can_keep_cells_packed(const ItemWriter *writer) {
    const RowEdit *edit = writer->edit;
    const Row *row = &edit->row;
    const Schema *schema = row->table->schema;
    bool is_lasting = edit->expires_before == TIME_NEVER && !edit->has_expired &&
                      row_is_all_live(row) && !family_ttls_may_apply(schema);
    bool is_narrow = !row->wide && row->packed.size <= ROW_RECORD_SIZE;
    if (!is_narrow || !is_lasting || row->changed >= writer->txn->position) {
        return false;
    }
    PlainCells cells;
    return cells_read_plain(row->packed, schema, &cells) && !cells.has_extras;
}

static void record_removal(ItemWriter *writer) {
    RowEdit *edit = writer->edit;
    Txn *txn = writer->txn;
    OldItem item = OLD_ITEM(ITEM_ROW);
    item.since = edit->row.born;
    item.row_id = edit->row.id;
    item.mtime = edit->row.mtime;
    item.expires = edit->expires_before;
    item.deadline = edit->has_expired ? MIN(item.expires, txn->now) : item.expires;
    if (edit->has_expired) {
        writer->outline.shows_expiry = true;
    } else {
        writer->outline.shows_change = true;
        need_before(writer, txn->now);
    }
    if (writer->recorder->stores && can_keep_cells_packed(writer)) {
        item.until = txn->position;
        uint8_t *end = item_encode_with_cells(writer->record, &item, &edit->row);
        writer->size = (size_t)(end - writer->record);
        writer->outline.has_items = true;
        return;
    }
    add_item(writer, &item, TIME_NEVER);
    if (!writer->recorder->stores) {
        return;
    }
    if (edit->row.wide) {
        record_wide_removal(writer);
    } else {
        record_narrow_removal(writer);
    }
}

/* A new row needs no items: its cells all have its position. */
static void record_insert(ItemWriter *writer) {
    RowEdit *edit = writer->edit;
    bool has_journal = journal_id(edit->row.table) != 0;
    edit->row.born = edit->row.changed = has_journal ? writer->txn->position : 0;
    for (size_t i = 0; i < edit->change_count; i++) {
        stamp(writer, &edit->changes[i]->cell, edit->moves_cells);
    }
    writer->recorder->adds_values = true;
    writer->outline.has_items = writer->outline.shows_change = true;
}

EditOutline old_items_record(Recorder *recorder, RowEdit *edit) {
    /* An initialiser would clear the whole record for each row. */
    ItemWriter writer;
    writer.recorder = recorder;
    writer.edit = edit;
    writer.txn = row_edit_txn(edit);
    writer.kind = edit->exists ? RECORD_EDIT : RECORD_REMOVAL;
    writer.outline = (EditOutline){0};
    writer.size = 0;
    if (!edit->existed) {
        record_insert(&writer);
    } else if (edit->exists) {
        record_update(&writer);
    } else {
        record_removal(&writer);
    }
    pass_over_damage(&writer);
    flush_items(&writer);
    return writer.outline;
}
