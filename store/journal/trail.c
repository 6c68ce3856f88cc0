#include "store/journal/trail.h"

#include "store/journal/deadline.h"

bool trail_first_removal(Table *table, Bytes row, Position after, OldItem *removal) {
    g_autoptr(EngineScan) scan = items_scan(table, RECORD_REMOVAL, row, after, POSITION_LIMIT);
    Bytes key;
    Bytes record;
    while (engine_next(scan, &key, &record)) {
        ItemReader reader = item_reader_of(table->txn, table->schema, key, record);
        if (item_read(&reader, removal) && removal->kind == ITEM_ROW) {
            return true;
        }
    }
    return false;
}

bool trail_incarnation(Table *table, Bytes row, const Row *stored, Position position,
                       Incarnation *incarnation) {
    if (stored != NULL && stored->born <= position) {
        *incarnation = (Incarnation){.born = stored->born, .removed = POSITION_LIMIT};
        return true;
    }
    OldItem *removal = &incarnation->removal;
    if (journal_id(table) == 0 || !trail_first_removal(table, row, position, removal)) {
        return false;
    }
    incarnation->born = removal->since;
    incarnation->removed = removal->until;
    return removal->since <= position;
}

/* Whether the moment needs the item. Most items of a busy row came and went after it. */
static bool bears_on(const OldItem *item, When when) {
    if (item->was_removed || item->kind == ITEM_TOUCHED || item->kind == ITEM_ROW_TOUCHED) {
        return true;
    }
    if (!item_has_value(item)) {
        return false;
    }
    if (when.time == TIME_NEVER) {
        return item->since <= when.position;
    }
    return item->timestamp <= when.time || item->was_moved;
}

static void add_item(Trail *trail, OldItem *item, When when, Table *table) {
    const Txn *txn = table->txn;
    bool bears = bears_on(item, when);
    if (bears && item_has_value(item)) {
        item->deadline = item_deadline(table, key_bytes(&trail->row), item, txn->now);
    }
    bool may_cover_moment = item->since <= when.position || item->since == item->until;
    if ((item_marks_expiry(item) && may_cover_moment) ||
        (bears && item->kind == ITEM_CURRENT && item->deadline <= txn->now)) {
        trail->has_expired_values = true;
    }
    if (!bears) {
        return;
    }
    if (txn->writes) {
        item->column.key = arena_copy(&trail->memory, item->column.key);
        value_copy_to(&trail->memory, &item->value);
    }
    g_array_append_val(trail->items, *item);
}

static void load_records(Trail *trail, Table *table, JournalRecord kind, When when,
                         Position through) {
    Txn *txn = table->txn;
    g_autoptr(EngineScan) scan =
        items_scan(table, kind, key_bytes(&trail->row), when.position, through);
    Bytes key;
    Bytes record;
    while (cancellation_step(txn->cancellation, txn->error) && engine_next(scan, &key, &record)) {
        ItemReader reader = item_reader_of(txn, table->schema, key, record);
        OldItem item;
        while (item_read(&reader, &item)) {
            add_item(trail, &item, when, table);
        }
    }
}

static int compare_items(const void *left, const void *right) {
    const OldItem *first = left;
    const OldItem *second = right;
    int order = bytes_compare(first->column.key, second->column.key);
    return order != 0 ? order : (first->until > second->until) - (first->until < second->until);
}

Trail *trail_load(Table *table, Bytes row, When when, Position through, bool reads_removals) {
    Trail *trail = g_rc_box_new(Trail);
    key_set(&trail->row, row);
    trail->items = g_array_new(FALSE, FALSE, sizeof(OldItem));
    trail->has_expired_values = false;
    trail->memory = (Arena){0};
    if (journal_id(table) == 0 || through <= when.position) {
        return trail;
    }
    load_records(trail, table, RECORD_EDIT, when, through);
    if (reads_removals) {
        load_records(trail, table, RECORD_REMOVAL, when, through);
    }
    g_array_sort(trail->items, compare_items);
    return trail;
}

Trail *trail_ref(Trail *trail) {
    return g_rc_box_acquire(trail);
}

static void clear_trail(void *box) {
    Trail *trail = box;
    g_array_unref(trail->items);
    arena_free(&trail->memory);
}

void trail_unref(Trail *trail) {
    if (trail != NULL) {
        g_rc_box_release_full(trail, clear_trail);
    }
}

guint trail_seek(const Trail *trail, Bytes column) {
    guint low = 0;
    guint high = trail->items->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (bytes_compare(trail_item(trail, middle)->column.key, column) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}
