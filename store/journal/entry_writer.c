#include "store/journal/entry_writer.h"

enum {
    /* The janitor reaps a whole chunk in one small transaction. */
    MOST_LISTED_KEYS = 128,
    MOST_ROWS_IN_RUN = 512,
    /* Looking for the end of a gap costs a seek, which scattered inserts would gain nothing by. */
    INSERTS_BETWEEN_PROBES = 64,
    /* A record's key and checksum, and its share of the engine's pages. */
    RECORD_OVERHEAD = 48,
};

void entry_writer_start(EntryWriter *writer, Table *table) {
    const Txn *txn = table->txn;
    writer->table = table;
    writer->entry = (StoredEntry){
        .shown = {.time = txn->now, .has_user = txn->has_user, .user = txn->user},
        .bytes = RECORD_OVERHEAD,
        .deadline = TIME_NEVER,
    };
    writer->kind = CHUNK_LIST;
    writer->key_count = 0;
    writer->listed_inserts = 0;
    writer->highest_insert.size = 0;
    writer->knows_gap = false;
    writer->runs = NULL;
}

void entry_writer_clear(EntryWriter *writer) {
    g_clear_pointer(&writer->runs, g_array_unref);
}

/* A run's chunk has held its first key so far. Its last is the highest insert. */
static void end_run(EntryWriter *writer) {
    Arena *arena = &writer->table->txn->arena;
    Decoder decoder = decoder_of(bytes_of(writer->chunk + 1, writer->size - 1));
    Bytes ends[] = {arena_copy(arena, decode_string(&decoder)),
                    arena_copy(arena, key_bytes(&writer->highest_insert))};
    if (writer->runs == NULL) {
        writer->runs = g_array_new(FALSE, FALSE, sizeof(Bytes));
    }
    g_array_append_vals(writer->runs, ends, 2);
    writer->size = (size_t)(encode_string(writer->chunk + writer->size, ends[1]) - writer->chunk);
}

static void end_chunk(EntryWriter *writer) {
    if (writer->key_count == 0) {
        return;
    }
    if (writer->kind == CHUNK_RUN) {
        end_run(writer);
    }
    Txn *txn = writer->table->txn;
    StoredEntry *entry = &writer->entry;
    Bytes chunk = bytes_of(writer->chunk, writer->size);
    if (entry->chunk_count == 0) {
        entry->first_chunk = arena_copy(&txn->arena, chunk);
    } else {
        Key key;
        txn_put(txn,
                key_of_chunk(&key, journal_id(writer->table), txn->position, entry->chunk_count),
                chunk);
        entry->bytes += RECORD_OVERHEAD;
    }
    entry->bytes += chunk.size;
    entry->chunk_count++;
    writer->key_count = 0;
}

/* Makes sure that the chunk is of this kind and has room for one more key. */
static void prepare_chunk(EntryWriter *writer, ChunkKind kind) {
    size_t most = kind == CHUNK_RUN ? MOST_ROWS_IN_RUN : MOST_LISTED_KEYS;
    if (writer->key_count > 0 &&
        (writer->kind != kind || writer->key_count == most || writer->size > CHUNK_SIZE)) {
        end_chunk(writer);
    }
    if (writer->key_count == 0) {
        writer->kind = kind;
        writer->chunk[0] = (uint8_t)kind;
        writer->size = 1;
        writer->last_key.size = 0;
    }
}

void entry_writer_add_row(EntryWriter *writer, Bytes row) {
    prepare_chunk(writer, CHUNK_LIST);
    const Key *last = &writer->last_key;
    size_t shared = 0;
    while (shared < MIN(row.size, last->size) && row.data[shared] == last->data[shared]) {
        shared++;
    }
    uint8_t *out = writer->chunk + writer->size;
    *out++ = (uint8_t)shared;
    writer->size = (size_t)(encode_string(out, bytes_skip(row, shared)) - writer->chunk);
    key_set(&writer->last_key, row);
    writer->key_count++;
}

static void add_to_run(EntryWriter *writer, Bytes row) {
    prepare_chunk(writer, CHUNK_RUN);
    if (writer->key_count == 0) {
        writer->size = (size_t)(encode_string(writer->chunk + 1, row) - writer->chunk);
    }
    writer->key_count++;
}

/* The runs ascend, so a key lies in one if an odd number of their ends come before it. */
static bool lies_in_run(const EntryWriter *writer, Bytes row) {
    guint low = 0;
    guint high = writer->runs != NULL ? writer->runs->len : 0;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (bytes_compare(g_array_index(writer->runs, Bytes, middle), row) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low % 2 == 1;
}

static void find_gap(EntryWriter *writer, Bytes row) {
    KeyRange later;
    range_set_all(&later);
    range_keep_above(&later, row);
    g_auto(RowScan) scan = row_scan_open(writer->table, &later);
    Row next;
    key_set(&writer->gap_end, row_scan_next_stored(&scan, &next) ? next.key : BYTES_EMPTY);
    writer->knows_gap = true;
}

/*
 * Reading a run scans its range, so it may span no row that was there before. After a removal, a
 * row in it could be one that is listed already.
 */
static bool can_join_run(EntryWriter *writer, Bytes row) {
    if (writer->entry.has_removals) {
        return false;
    }
    if (!writer->knows_gap && ++writer->listed_inserts % INSERTS_BETWEEN_PROBES == 0) {
        find_gap(writer, row);
    }
    if (writer->knows_gap && writer->gap_end.size > 0) {
        writer->knows_gap = bytes_compare(row, key_bytes(&writer->gap_end)) < 0;
    }
    return writer->knows_gap;
}

void entry_writer_add_insert(EntryWriter *writer, Bytes row) {
    if (bytes_compare(row, key_bytes(&writer->highest_insert)) > 0) {
        if (can_join_run(writer, row)) {
            add_to_run(writer, row);
        } else {
            entry_writer_add_row(writer, row);
        }
        key_set(&writer->highest_insert, row);
        return;
    }
    if (writer->kind == CHUNK_RUN) {
        end_chunk(writer);
    }
    if (!lies_in_run(writer, row)) {
        entry_writer_add_row(writer, row);
    }
}

bool entry_writer_finish(EntryWriter *writer) {
    end_chunk(writer);
    Txn *txn = writer->table->txn;
    StoredEntry *entry = &writer->entry;
    if (entry->chunk_count == 0 && entry->shown.alterations.size == 0 && !entry->shown.drops) {
        return false;
    }
    entry->shown.position = txn->position;
    entry->bytes += entry->shown.alterations.size;
    size_t room = ENTRY_MAX_FIELDS_SIZE + entry->shown.alterations.size + entry->first_chunk.size;
    uint8_t *record = arena_take(&txn->arena, room);
    uint8_t *end = entry_record_encode(record, entry);
    Key key;
    key_of_entry(&key, journal_id(writer->table), txn->position);
    /* Two mounts may choose one position. One of them then conflicts, and chooses again. */
    engine_assume_absent(txn->engine, key_bytes(&key));
    txn_put(txn, key_bytes(&key), bytes_of(record, (size_t)(end - record)));
    return true;
}
