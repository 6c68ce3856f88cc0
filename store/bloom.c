/*
 * The filter is cut into blocks by key range, so it grows with the table and needs no count of it.
 *
 *   key      INDEXES filter, then 0x00 and the last row key of its range, or 0x01 for the rest
 *   record   rows added and rows removed since it was built (varints), then 4,096 bits
 */
#include "store/bloom.h"

#include "store/garbage.h"
#include "store/row.h"

#include <xxhash.h>

enum {
    BLOCK_SIZE = 512,
    BLOCK_BITS = 8 * BLOCK_SIZE,
    /* A full block is wrong about 0.6% of absent keys. */
    CAPACITY = 384,
    PROBES = 7,
    /* A new block gets this many keys, so that it has room to grow. */
    FILL = 256,
};

typedef enum {
    BOUNDED,
    UNBOUNDED,
} BlockKind;

typedef struct {
    Key key;
    uint64_t added;
    uint64_t removed;
    uint8_t bits[BLOCK_SIZE];
} Block;

/* Sets the key's bits in `out` if that is given. Returns whether `bits` had them all. */
static bool probe(Bytes key, const uint8_t *bits, uint8_t *out) {
    XXH128_hash_t hash = XXH3_128bits(key.data, key.size);
    bool has_all = true;
    for (int i = 0; i < PROBES; i++) {
        uint64_t *half = i % 2 == 0 ? &hash.low64 : &hash.high64;
        size_t bit = *half % BLOCK_BITS;
        *half /= BLOCK_BITS;
        has_all &= (bits[bit / 8] >> bit % 8 & 1) != 0;
        if (out != NULL) {
            out[bit / 8] |= (uint8_t)(1 << bit % 8);
        }
    }
    return has_all;
}

static Bytes key_of_block(Key *key, uint64_t filter, BlockKind kind, Bytes last_row) {
    key_of_id(key, SPACE_INDEXES, filter);
    key_add_byte(key, (uint8_t)kind);
    key_add(key, last_row);
    return key_bytes(key);
}

static Bytes last_row_of(Bytes block_key) {
    return bytes_skip(block_key, ID_KEY_SIZE + 1);
}

static bool find_block(Table *table, Bytes row, Block *block) {
    KeyRange range;
    key_of_block(&range.low, table->schema->filter, BOUNDED, row);
    key_of_id(&range.high, SPACE_INDEXES, table->schema->filter + 1);
    range.reverse = false;
    g_autoptr(EngineScan) scan = engine_scan_reuse_key(engine_scan(table->txn->engine, &range));
    Bytes key;
    Bytes record;
    bool found = engine_next(scan, &key, &record);
    Decoder decoder = decoder_of(found ? record : BYTES_EMPTY);
    block->added = decode_varint(&decoder);
    block->removed = decode_varint(&decoder);
    if (decoder.overrun || decoder.left != BLOCK_SIZE || key.size <= ID_KEY_SIZE) {
        txn_damaged(table->txn, "the table's Bloom filter");
        return false;
    }
    key_set(&block->key, key);
    bytes_copy(block->bits, decode_rest(&decoder));
    return true;
}

static void save_block(Txn *txn, const Block *block) {
    uint8_t record[2 * VARINT_MAX_SIZE + BLOCK_SIZE];
    uint8_t *end = encode_varint(encode_varint(record, block->added), block->removed);
    end = bytes_copy(end, bytes_of(block->bits, BLOCK_SIZE));
    txn_put(txn, key_bytes(&block->key), bytes_of(record, (size_t)(end - record)));
}

/* Writes blocks for the rows in `rows`, the last of them under `last_key`. */
static void build(Table *table, uint64_t filter, const KeyRange *rows, Bytes last_key) {
    Txn *txn = table->txn;
    Block block = {0};
    g_auto(RowScan) scan = row_scan_open(table, rows);
    Row row;
    while (row_scan_next_stored(&scan, &row)) {
        Key key;
        key_set(&key, row.key);
        if (block.added == FILL) {
            save_block(txn, &block);
            block = (Block){0};
        }
        probe(key_bytes(&key), block.bits, block.bits);
        block.added++;
        key_of_block(&block.key, filter, BOUNDED, key_bytes(&key));
    }
    key_set(&block.key, last_key);
    /* An empty block is deleted. Its range joins the next block's, which has no row in it. */
    if (block.added == 0 && last_key.data[ID_KEY_SIZE] == BOUNDED) {
        txn_delete(txn, last_key);
    } else {
        save_block(txn, &block);
    }
}

static void keep_above_previous_block(Table *table, Bytes block_key, KeyRange *rows) {
    KeyRange earlier = {.reverse = true};
    key_of_id(&earlier.low, SPACE_INDEXES, table->schema->filter);
    key_set(&earlier.high, block_key);
    g_autoptr(EngineScan) scan = engine_scan(table->txn->engine, &earlier);
    Bytes key;
    Bytes record;
    if (engine_next(scan, &key, &record)) {
        range_keep_above(rows, last_row_of(key));
    }
}

static void rebuild(Table *table, Bytes block_key) {
    KeyRange rows;
    range_set_all(&rows);
    keep_above_previous_block(table, block_key, &rows);
    if (block_key.data[ID_KEY_SIZE] == BOUNDED) {
        range_keep_up_to(&rows, last_row_of(block_key));
    }
    build(table, table->schema->filter, &rows, block_key);
}

void bloom_follow_setting(Table *table, Schema *draft) {
    bool is_wanted = settings_switch_on(&draft->settings, SETTING_BLOOM);
    if (is_wanted && draft->filter == 0) {
        Key last;
        draft->filter = txn_new_id(table->txn, BYTES_EMPTY);
        build(table, draft->filter, NULL,
              key_of_block(&last, draft->filter, UNBOUNDED, BYTES_EMPTY));
    } else if (!is_wanted && draft->filter != 0) {
        garbage_add(table->txn, GARBAGE_INDEX, draft->filter);
        draft->filter = 0;
    }
}

void bloom_rebuild(Table *table) {
    if (table->schema->filter != 0) {
        Schema *draft = table_draft_schema(table);
        garbage_add(table->txn, GARBAGE_INDEX, draft->filter);
        draft->filter = 0;
        bloom_follow_setting(table, draft);
        table_save_schema(table, draft);
    }
}

bool bloom_may_have(Table *table, Bytes key) {
    Block block;
    return table->schema->filter == 0 ||
           (find_block(table, key, &block) && probe(key, block.bits, NULL));
}

void bloom_note_row(Table *table, Bytes key, bool exists) {
    Block block;
    if (table->schema->filter == 0 || !find_block(table, key, &block)) {
        return;
    }
    if (exists) {
        probe(key, block.bits, block.bits);
        block.added++;
    } else {
        block.removed++;
    }

    if (block.added > CAPACITY || 2 * block.removed > block.added) {
        rebuild(table, key_bytes(&block.key));
    } else {
        save_block(table->txn, &block);
    }
}
