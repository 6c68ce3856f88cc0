/*
 * A blob's header is varints: references, length, covered, and in a layer base and base_length. An
 * extent is one of
 *
 *   0x00 bytes
 *   0x01 size (varint) zstd-frame
 */
#include "store/blob.h"

#include "store/garbage.h"

#include <zstd.h>

enum {
    /* With its overhead, an extent fills sixteen of LMDB's pages. */
    EXTENT_SIZE = (64 << 10) - 32,
    /* This fills one page. A nearly full disk has free pages, but hardly sixteen in a row. */
    TIGHT_EXTENT_SIZE = (4 << 10) - 32,
    /* An append rewrites a last extent below this size rather than adding a tiny one. */
    SMALL_EXTENT_SIZE = 1800,
    COPY_SIZE = 16 * EXTENT_SIZE,
    ZSTD_LEVEL = 1,
    /* Reading so much counts as one step towards a check of the cancellation. */
    BYTES_PER_STEP = 256,
};

typedef enum {
    EXTENT_PLAIN,
    EXTENT_ZSTD,
} ExtentEncoding;

typedef struct {
    uint64_t start;
    size_t size;
    ExtentEncoding encoding;
    Bytes stored;
} Extent;

static bool find_header(Txn *txn, uint64_t blob, Bytes *record) {
    Key key;
    return engine_get(txn->engine, key_of_id(&key, SPACE_BLOBS, blob), record);
}

static BlobHeader decode_header(Txn *txn, Bytes record) {
    Decoder decoder = decoder_of(record);
    BlobHeader header = {0};
    header.references = decode_varint(&decoder);
    header.length = decode_varint(&decoder);
    header.covered = decode_varint(&decoder);
    if (decoder.left > 0) {
        header.base = decode_varint(&decoder);
        header.base_length = decode_varint(&decoder);
    }
    if (decoder.overrun || header.covered > header.length || header.base_length > header.length) {
        txn_damaged(txn, "a large value");
    }
    return header;
}

BlobHeader blob_header(Txn *txn, uint64_t blob) {
    Bytes record;
    return decode_header(txn, find_header(txn, blob, &record) ? record : BYTES_EMPTY);
}

bool blob_find_header(Txn *txn, uint64_t blob, BlobHeader *header) {
    Bytes record;
    if (!find_header(txn, blob, &record)) {
        return false;
    }
    *header = decode_header(txn, record);
    return txn_ok(txn);
}

static void write_header(Txn *txn, uint64_t blob, BlobHeader header) {
    uint8_t record[5 * VARINT_MAX_SIZE];
    uint8_t *end = encode_varint(encode_varint(record, header.references), header.length);
    end = encode_varint(end, header.covered);
    if (header.base != 0) {
        end = encode_varint(encode_varint(end, header.base), header.base_length);
    }
    Key key;
    txn_put(txn, key_of_id(&key, SPACE_BLOBS, blob), bytes_of(record, (size_t)(end - record)));
}

void blob_create(Txn *txn, uint64_t blob) {
    blob_create_over(txn, blob, 0, 0);
}

void blob_create_over(Txn *txn, uint64_t blob, uint64_t base, uint64_t length) {
    write_header(txn, blob, (BlobHeader){.length = length, .base = base, .base_length = length});
    garbage_add(txn, GARBAGE_BLOB, blob);
    if (base != 0) {
        blob_retain(txn, base);
    }
}

uint64_t blob_length(Txn *txn, uint64_t blob) {
    return blob_header(txn, blob).length;
}

bool blob_is_intact(Txn *txn, uint64_t blob) {
    BlobHeader header;
    if (!blob_find_header(txn, blob, &header)) {
        return false;
    }
    return header.references > 0 || garbage_is_intact(txn, blob);
}

void blob_retain(Txn *txn, uint64_t blob) {
    BlobHeader header = blob_header(txn, blob);
    if (header.references == 0) {
        garbage_cancel(txn, blob);
    }
    header.references++;
    write_header(txn, blob, header);
}

void blob_set_references(Txn *txn, uint64_t blob, uint64_t references) {
    BlobHeader header = blob_header(txn, blob);
    header.references = references;
    write_header(txn, blob, header);
    garbage_cancel(txn, blob);
}

/*
 * Lets a user remove a value whose header is missing or unreadable. With a missing header the blob
 * is queued as garbage. With an unreadable header it stays until a repair.
 */
static void release_without_header(Txn *txn, uint64_t blob) {
    if (txn_ok(txn)) {
        garbage_add(txn, GARBAGE_BLOB, blob);
    } else {
        txn_forgive_damage(txn);
    }
}

void blob_release(Txn *txn, uint64_t blob) {
    /* An earlier failure must not be taken for that of the header. */
    if (!txn_ok(txn)) {
        return;
    }
    Bytes record;
    if (!find_header(txn, blob, &record)) {
        release_without_header(txn, blob);
        return;
    }
    BlobHeader header = decode_header(txn, record);
    if (header.references == 0) {
        txn_damaged(txn, "a large value");
        return;
    }
    header.references--;
    if (header.references == 0) {
        garbage_add(txn, GARBAGE_BLOB, blob);
    }
    write_header(txn, blob, header);
}

void blob_release_record(Txn *txn, Bytes key, Bytes record) {
    uint64_t base = key.size == ID_KEY_SIZE ? decode_header(txn, record).base : 0;
    if (base != 0) {
        blob_release(txn, base);
    }
}

/* The extents that start from `low` up to but not including `high`. */
static EngineScan *scan_extents(Txn *txn, uint64_t blob, uint64_t low, uint64_t high,
                                bool reverse) {
    KeyRange range;
    key_of_pair(&range.low, SPACE_BLOBS, blob, low);
    key_of_pair(&range.high, SPACE_BLOBS, blob, high);
    range.reverse = reverse;
    return engine_scan(txn->engine, &range);
}

static bool next_extent(Txn *txn, EngineScan *scan, Extent *extent) {
    Bytes key;
    Bytes record;
    if (!engine_next(scan, &key, &record)) {
        return false;
    }
    Decoder decoder = decoder_of(record);
    extent->start = key_number_at(key, ID_KEY_SIZE);
    extent->encoding = (ExtentEncoding)decode_byte(&decoder);
    extent->size = extent->encoding == EXTENT_ZSTD ? (size_t)decode_varint(&decoder) : decoder.left;
    extent->stored = decode_rest(&decoder);
    return (!decoder.overrun && extent->encoding <= EXTENT_ZSTD && extent->size <= EXTENT_SIZE) ||
           txn_damaged(txn, "a large value");
}

static bool first_extent(Txn *txn, uint64_t blob, uint64_t low, uint64_t high, bool reverse,
                         Extent *extent) {
    g_autoptr(EngineScan) scan = scan_extents(txn, blob, low, high, reverse);
    return next_extent(txn, scan, extent);
}

/* The last extent that could cover `offset` or end there. */
static bool extent_near(Txn *txn, uint64_t blob, uint64_t offset, Extent *extent) {
    return first_extent(txn, blob, offset - MIN(offset, EXTENT_SIZE), offset + 1, true, extent);
}

bool blob_find_extent(Txn *txn, uint64_t blob, uint64_t offset, BlobRange *range) {
    Extent extent;
    bool found = extent_near(txn, blob, offset, &extent) && extent.start + extent.size > offset;
    if (!found && !first_extent(txn, blob, offset + 1, UINT64_MAX, false, &extent)) {
        return false;
    }
    *range = (BlobRange){extent.start, extent.start + extent.size};
    return true;
}

/* The layers that a blob shows unchanged at some offset, from itself down, and how far on. */
typedef struct {
    size_t count;
    uint64_t blobs[BLOB_MOST_LAYERS];
    uint64_t ends[BLOB_MOST_LAYERS];
} ShownLayers;

static void find_shown_layers(Txn *txn, uint64_t blob, uint64_t offset, ShownLayers *shown) {
    uint64_t end = UINT64_MAX;
    shown->count = 0;
    while (offset < end && shown->count < BLOB_MOST_LAYERS) {
        shown->blobs[shown->count] = blob;
        shown->ends[shown->count] = end;
        shown->count++;
        BlobHeader header = blob_header(txn, blob);
        end = MIN(end, header.base_length);
        BlobRange own;
        if (offset < end && blob_find_extent(txn, blob, offset, &own)) {
            end = MIN(end, own.start);
        }
        blob = header.base;
    }
}

uint64_t blobs_shared_until(Txn *txn, uint64_t left, uint64_t right, uint64_t offset) {
    ShownLayers lefts;
    ShownLayers rights;
    find_shown_layers(txn, left, offset, &lefts);
    find_shown_layers(txn, right, offset, &rights);
    for (size_t i = 0; i < lefts.count; i++) {
        for (size_t j = 0; j < rights.count; j++) {
            if (lefts.blobs[i] == rights.blobs[j]) {
                return MIN(lefts.ends[i], rights.ends[j]);
            }
        }
    }
    return offset;
}

/* Copies `size` bytes from `skip` bytes into the extent. */
static void unpack(Txn *txn, const Extent *extent, size_t skip, size_t size, uint8_t *out) {
    if (extent->encoding == EXTENT_PLAIN) {
        memcpy(out, extent->stored.data + skip, size);
        return;
    }
    g_autofree uint8_t *whole = g_malloc(extent->size);
    if (ZSTD_decompress(whole, extent->size, extent->stored.data, extent->stored.size) ==
        extent->size) {
        memcpy(out, whole + skip, size);
    } else {
        txn_damaged(txn, "a compressed value");
    }
}

/* A few large values take as long as a scan of many rows, and must give way like one. */
static void count_steps(Txn *txn, uint64_t bytes) {
    for (uint64_t step = 0; step < bytes / BYTES_PER_STEP && txn_ok(txn); step++) {
        cancellation_step(txn->cancellation, txn->error);
    }
}

/*
 * Copies what the blob's own extents hold of the range, and returns how much that is. With `clears`
 * it fills the gaps with zeros.
 */
static uint64_t read_extents(Txn *txn, uint64_t blob, BlobRange range, uint8_t *out, bool clears) {
    uint64_t done = range.start;
    uint64_t found = 0;
    g_autoptr(EngineScan) scan =
        scan_extents(txn, blob, range.start - MIN(range.start, EXTENT_SIZE - 1), range.end, false);
    Extent extent;
    /* Stop once the range is filled, as reading one more extent would cost a checksum. */
    while (done < range.end && next_extent(txn, scan, &extent)) {
        uint64_t from = MAX(extent.start, done);
        uint64_t to = MIN(extent.start + extent.size, range.end);
        if (from >= to) {
            continue;
        }
        if (clears) {
            memset(out + (done - range.start), 0, (size_t)(from - done));
        }
        unpack(txn, &extent, (size_t)(from - extent.start), (size_t)(to - from),
               out + (from - range.start));
        done = to;
        found += to - from;
        count_steps(txn, to - from);
    }
    if (clears && txn_ok(txn)) {
        memset(out + (done - range.start), 0, (size_t)(range.end - done));
    }
    return found;
}

static bool read_layer(Txn *txn, uint64_t blob, BlobRange range, uint8_t *out, size_t depth) {
    Key key;
    engine_expect(txn->engine, key_of_id(&key, SPACE_BLOBS, blob));
    BlobHeader header = blob_header(txn, blob);
    if (!txn_ok(txn) || header.length < range.end || depth == BLOB_MOST_LAYERS) {
        return txn_damaged(txn, "a large value");
    }
    BlobRange below = {range.start, MIN(range.end, header.base_length)};
    bool shows_base = below.start < below.end;
    if (shows_base) {
        read_layer(txn, header.base, below, out, depth + 1);
        memset(out + (below.end - range.start), 0, (size_t)(range.end - below.end));
    }
    uint64_t missing = range.end - range.start - read_extents(txn, blob, range, out, !shows_base);
    return missing <= header.length - header.covered ? txn_ok(txn)
                                                     : txn_damaged(txn, "a large value");
}

bool blob_read(Txn *txn, uint64_t blob, uint64_t offset, size_t size, uint8_t *out) {
    return read_layer(txn, blob, (BlobRange){offset, offset + size}, out, 0);
}

bool blob_verify(Txn *txn, uint64_t blob) {
    BlobHeader header = blob_header(txn, blob);
    g_autofree uint8_t *content = g_malloc(EXTENT_SIZE);
    g_autoptr(EngineScan) scan = scan_extents(txn, blob, 0, UINT64_MAX, false);
    uint64_t end = 0;
    Extent extent;
    while (cancellation_step(txn->cancellation, txn->error) && next_extent(txn, scan, &extent)) {
        if (extent.start < end) {
            return txn_damaged(txn, "a large value");
        }
        if (extent.encoding != EXTENT_PLAIN) {
            unpack(txn, &extent, 0, extent.size, content);
        }
        end = extent.start + extent.size;
        header.covered -= extent.size;
    }
    return header.covered == 0 && end <= header.length ? txn_ok(txn)
                                                       : txn_damaged(txn, "a large value");
}

/* `record` is a spare byte and then `size` bytes of data. */
static void put_extent(Txn *txn, uint64_t blob, uint64_t start, uint8_t *record, size_t size,
                       bool compress) {
    Key key;
    key_of_pair(&key, SPACE_BLOBS, blob, start);
    if (compress) {
        g_autofree uint8_t *packed = g_malloc(1 + VARINT_MAX_SIZE + size);
        packed[0] = EXTENT_ZSTD;
        uint8_t *frame = encode_varint(packed + 1, size);
        /* The output has room for seven eighths of the data, so a smaller saving fails. */
        size_t frame_size = ZSTD_compress(frame, size - size / 8, record + 1, size, ZSTD_LEVEL);
        if (!ZSTD_isError(frame_size)) {
            txn_put(txn, key_bytes(&key), bytes_of(packed, (size_t)(frame - packed) + frame_size));
            return;
        }
    }
    record[0] = EXTENT_PLAIN;
    txn_put(txn, key_bytes(&key), bytes_of(record, 1 + size));
}

/* What the extents of one write share. */
typedef struct {
    uint64_t blob;
    bool compress;
    size_t usual_size;
    uint8_t *record;      /* room for one extent */
    uint64_t added_bytes; /* that no extent covered before */
} ExtentWriter;

/* Writes as much of `data` as one extent takes, and returns how much that is. */
static size_t write_extent(Txn *txn, ExtentWriter *writer, uint64_t offset, Bytes data) {
    uint64_t blob = writer->blob;
    uint8_t *record = writer->record;
    Extent extent;
    bool joins = extent_near(txn, blob, offset, &extent) &&
                 (offset < extent.start + extent.size ||
                  (offset == extent.start + extent.size && extent.size < SMALL_EXTENT_SIZE));
    if (joins) {
        unpack(txn, &extent, 0, extent.size, record + 1);
    } else {
        extent = (Extent){.start = offset};
    }
    uint64_t end = MIN(offset + data.size, extent.start + MAX(writer->usual_size, extent.size));
    Extent following;
    if (first_extent(txn, blob, offset + 1, end, false, &following)) {
        end = following.start;
    }
    size_t taken = (size_t)(end - offset);
    bytes_copy(record + 1 + (offset - extent.start), bytes_first(data, taken));
    size_t size = MAX(extent.size, (size_t)(end - extent.start));
    put_extent(txn, blob, extent.start, record, size, writer->compress);
    writer->added_bytes += size - extent.size;
    return taken;
}

void blob_write(Txn *txn, uint64_t blob, uint64_t offset, Bytes data, bool compress) {
    BlobHeader header = blob_header(txn, blob);
    header.length = MAX(header.length, offset + data.size);
    if (txn_capabilities(txn)->reads_are_remote) {
        /* Prefetch the neighbouring extents in one request, for the lookups that follow. */
        first_extent(txn, blob, offset - MIN(offset, EXTENT_SIZE), offset + data.size + 1, false,
                     &(Extent){0});
    }
    g_autofree uint8_t *record = g_malloc(1 + EXTENT_SIZE);
    EngineStats stats;
    engine_stats(store_engine(txn->store), &stats);
    ExtentWriter writer = {.blob = blob,
                           .compress = compress,
                           .usual_size = stats.is_tight ? TIGHT_EXTENT_SIZE : EXTENT_SIZE,
                           .record = record};
    while (data.size > 0 && txn_step(txn)) {
        size_t taken = write_extent(txn, &writer, offset, data);
        offset += taken;
        data = bytes_skip(data, taken);
    }
    header.covered += writer.added_bytes;
    write_header(txn, blob, header);
}

/* Removes all that the extents hold from `length` on, and returns how many bytes that was. */
static uint64_t cut_extents(Txn *txn, uint64_t blob, uint64_t length) {
    uint64_t cut = 0;
    Extent extent;
    Key key;
    g_autoptr(EngineScan) scan = scan_extents(txn, blob, length, UINT64_MAX, false);
    while (next_extent(txn, scan, &extent)) {
        cut += extent.size;
        txn_delete(txn, key_of_pair(&key, SPACE_BLOBS, blob, extent.start));
    }
    if (extent_near(txn, blob, length, &extent) && extent.start + extent.size > length) {
        size_t size = (size_t)(length - extent.start);
        g_autofree uint8_t *record = g_malloc(1 + size);
        unpack(txn, &extent, 0, size, record + 1);
        put_extent(txn, blob, extent.start, record, size, extent.encoding == EXTENT_ZSTD);
        cut += extent.size - size;
    }
    return cut;
}

void blob_resize(Txn *txn, uint64_t blob, uint64_t length) {
    BlobHeader header = blob_header(txn, blob);
    if (length < header.length) {
        header.covered -= cut_extents(txn, blob, length);
    }
    header.length = length;
    header.base_length = MIN(header.base_length, length);
    write_header(txn, blob, header);
}

void blob_fill(Txn *txn, uint64_t blob, const Value *source, uint64_t offset, uint64_t size,
               bool compress) {
    g_autofree uint8_t *piece = g_malloc((size_t)MIN(size, COPY_SIZE));
    for (uint64_t end = offset + size; offset < end && txn_ok(txn); offset += COPY_SIZE) {
        size_t piece_size = (size_t)MIN(end - offset, COPY_SIZE);
        if (value_read(txn, source, offset, piece_size, piece)) {
            blob_write(txn, blob, offset, bytes_of(piece, piece_size), compress);
        }
    }
}
