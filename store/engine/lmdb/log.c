/*
 * A record is eight little-endian 64-bit numbers, a body, and zeros up to a multiple of 8 bytes:
 *
 *     check | generation | commit | synced commit | next id | boot | body size | body hash
 *
 * `check` is the hash of the other seven. Both hashes are seeded by the store's secret. The body
 * may start with ranges of keys to delete (see ranges.c), and then repeats
 *
 *     varint key size | key | varint value size + 1, or 0 to delete | value
 */
#include "store/engine/lmdb/log.h"

#include "store/engine/lmdb/ranges.h"

enum {
    FIELD_CHECK,
    FIELD_GENERATION,
    FIELD_COMMIT,
    FIELD_SYNCED_COMMIT,
    FIELD_NEXT_ID,
    FIELD_BOOT,
    FIELD_BODY_SIZE,
    FIELD_BODY_HASH,
    FIELD_COUNT,
};

enum {
    /* Larger writes would get large folios in the page cache, and a sync writes whole folios. */
    FILL_BYTES = 4 << 10,
    GROWTH_BYTES = 128 << 10,
    IDLE_BYTES = 512 << 10,
};

static_assert(FIELD_COUNT * sizeof(uint64_t) == LOG_HEADER_SIZE, "a header is its fields");

static const uint8_t ZEROS[FILL_BYTES];

static uint64_t round_up(uint64_t size, uint64_t unit) {
    return (size + unit - 1) / unit * unit;
}

bool log_open(Log *log, const File *directory, int flags, uint64_t secret, Error *error) {
    static const char *const NAMES[LOG_FILE_COUNT] = {"log.0", "log.1"};
    log->secret = secret;
    log->boot = disk_identify_boot(directory);
    for (int i = 0; i < LOG_FILE_COUNT; i++) {
        LogFile *file = &log->files[i];
        if (!disk_open(&file->file, directory, NAMES[i], flags, error)) {
            return false;
        }
        pthread_mutex_init(&file->resizing, NULL);
        file->size = disk_size(&file->file);
    }
    return true;
}

void log_close(Log *log) {
    for (int i = 0; i < LOG_FILE_COUNT && log->files[i].file.path != NULL; i++) {
        pthread_mutex_destroy(&log->files[i].resizing);
        disk_close(&log->files[i].file);
    }
}

LogFile *log_file(Log *log, uint64_t generation) {
    return &log->files[generation % LOG_FILE_COUNT];
}

bool log_reserve(LogFile *file, uint64_t size, Error *error) {
    if (file->size >= size) {
        return true;
    }
    pthread_mutex_lock(&file->resizing);
    Error failure = {0};
    uint64_t goal = round_up(size, GROWTH_BYTES);
    while (file->size < goal) {
        if (!disk_write(&file->file, file->size, bytes_of(ZEROS, sizeof ZEROS), &failure)) {
            break;
        }
        file->size += sizeof ZEROS;
    }
    bool is_enough = file->size >= size;
    pthread_mutex_unlock(&file->resizing);
    return is_enough || error_adopt(error, &failure);
}

void log_shrink(LogFile *file) {
    Error ignored = {0};
    pthread_mutex_lock(&file->resizing);
    if (file->size > IDLE_BYTES) {
        bool is_truncated = disk_truncate(&file->file, IDLE_BYTES, &ignored);
        file->size = is_truncated ? IDLE_BYTES : file->size;
    }
    pthread_mutex_unlock(&file->resizing);
}

void log_record_start(GString *record) {
    record->len = 0;
    buffer_extend(record, LOG_HEADER_SIZE);
}

void log_record_add(GString *record, Bytes key, const Bytes *value) {
    buffer_add_string(record, key);
    buffer_add_varint(record, value == NULL ? 0 : value->size + 1);
    if (value != NULL) {
        buffer_add(record, *value);
    }
}

static uint64_t read_field(const void *header, size_t field) {
    uint64_t number = 0;
    memcpy(&number, (const uint8_t *)header + field * sizeof number, sizeof number);
    return GUINT64_FROM_LE(number);
}

static void write_field(void *header, size_t field, uint64_t number) {
    number = GUINT64_TO_LE(number);
    memcpy((uint8_t *)header + field * sizeof number, &number, sizeof number);
}

static uint64_t check_of(const Log *log, const void *header) {
    return hash_bytes(bytes_skip(bytes_of(header, LOG_HEADER_SIZE), sizeof(uint64_t)), log->secret);
}

/*
 * The body's hash has a different seed from the header's. Otherwise a body hash and the 56-byte
 * body after it would form a valid header.
 */
static uint64_t hash_body(const Log *log, Bytes body) {
    return hash_bytes(body, ~log->secret);
}

bool log_append(Log *log, uint64_t offset, const LogHeader *header, GString *record, Error *error) {
    Bytes body = bytes_skip(bytes_of_buffer(record), LOG_HEADER_SIZE);
    write_field(record->str, FIELD_GENERATION, header->generation);
    write_field(record->str, FIELD_COMMIT, header->commit);
    write_field(record->str, FIELD_SYNCED_COMMIT, header->synced_commit);
    write_field(record->str, FIELD_NEXT_ID, header->next_id);
    write_field(record->str, FIELD_BOOT, log->boot);
    write_field(record->str, FIELD_BODY_SIZE, body.size);
    write_field(record->str, FIELD_BODY_HASH, hash_body(log, body));
    write_field(record->str, FIELD_CHECK, check_of(log, record->str));
    buffer_add(record, bytes_of(ZEROS, round_up(record->len, LOG_ALIGNMENT) - record->len));

    LogFile *file = log_file(log, header->generation);
    if (!log_reserve(file, offset + record->len, error)) {
        return false;
    }
    /* A failed write may have left a record that replay would accept, so that is erased. */
    bool is_written = disk_write(&file->file, offset, bytes_of_buffer(record), error);
    if (!is_written) {
        log_erase_record(file, offset, error);
    }
    return is_written;
}

bool log_erase_record(const LogFile *file, uint64_t offset, Error *error) {
    return disk_write(&file->file, offset, bytes_of(ZEROS, LOG_HEADER_SIZE), error);
}

bool log_parse_header(const Log *log, Bytes bytes, uint64_t commit, LogHeader *header) {
    if (bytes.size < LOG_HEADER_SIZE || read_field(bytes.data, FIELD_COMMIT) <= commit ||
        read_field(bytes.data, FIELD_CHECK) != check_of(log, bytes.data)) {
        return false;
    }
    *header = (LogHeader){
        .generation = read_field(bytes.data, FIELD_GENERATION),
        .commit = read_field(bytes.data, FIELD_COMMIT),
        .synced_commit = read_field(bytes.data, FIELD_SYNCED_COMMIT),
        .next_id = read_field(bytes.data, FIELD_NEXT_ID),
        .boot = read_field(bytes.data, FIELD_BOOT),
        .body_size = read_field(bytes.data, FIELD_BODY_SIZE),
        .body_hash = read_field(bytes.data, FIELD_BODY_HASH),
    };
    return true;
}

/* Without a table, it only tells whether the writes are well formed. */
static bool apply_writes(Decoder decoder, uint64_t commit, Memtable *table) {
    while (decoder.left > 0) {
        Bytes key = decode_string(&decoder);
        uint64_t size = decode_varint(&decoder);
        Bytes value = size == 0 ? BYTES_EMPTY : decode_bytes(&decoder, size - 1);
        if (decoder.overrun || key.size < 2 || key.size > KEY_MAX_SIZE ||
            key.data[0] >= SPACE_COUNT) {
            return false;
        }
        if (table != NULL) {
            memtable_write(table, key, size == 0 ? NULL : &value, commit);
            memtable_grow_index(table);
        }
    }
    return true;
}

static bool is_well_formed(Bytes body) {
    Decoder decoder = decoder_of(body);
    if (ranges_lead(body) && !ranges_skip(&decoder)) {
        return false;
    }
    return apply_writes(decoder, 0, NULL);
}

size_t log_apply_record(const Log *log, Bytes bytes, const LogHeader *header, TreeTxn *tree,
                        Memtable *table, Error *error) {
    Bytes body = bytes_first(bytes_skip(bytes, LOG_HEADER_SIZE), header->body_size);
    if (body.size != header->body_size || hash_body(log, body) != header->body_hash ||
        !is_well_formed(body)) {
        return 0;
    }
    Decoder decoder = decoder_of(body);
    if (ranges_lead(body) && !ranges_apply(&decoder, tree, table, header->commit, error)) {
        return 0;
    }
    apply_writes(decoder, header->commit, table);
    return round_up(LOG_HEADER_SIZE + body.size, LOG_ALIGNMENT);
}
