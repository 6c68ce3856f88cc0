/*
 * Every key of the store. Numbers take eight bytes, high first.
 *
 *   CATALOG 'c'                              the latest time that the store has seen
 *   CATALOG 'd' id                           a dropped table that its journal still keeps
 *   CATALOG 'l' id                           how far back the past is exact without a journal
 *   CATALOG 'n' parent name                  the id of a namespace or table
 *   CATALOG 'o' id                           its name, access and schema revision
 *   CATALOG 'r' id                           how many rows a table stores; see row_count.h
 *   CATALOG 's' id                           a table's schema
 *   CATALOG 't' id                           its modification time
 *   CATALOG 'u'                              present while a copy into the store is unfinished
 *   QUEUES  'e' table deadline row [column]  something expires
 *   QUEUES  'g' id                           garbage to delete
 *   QUEUES  'j' table                        how far its journal is trimmed
 *   QUEUES  'l' born tag [position]          where renamed data is; see journal/lineage_record.h
 *   QUEUES  's' table                        how far a sweep has come
 *   ROWS    table key                        a row's head
 *   SIDE    row                              where a wide row's head is
 *   SIDE    row last-column                  a segment of a wide row
 *   SIDE    history timestamp                an older version
 *   SIDE    journal ...                      see journal/records.h
 *   BLOBS   blob                             a large value's references, length and base
 *   BLOBS   blob offset                      an extent of it
 *   INDEXES entries ...                      the entries of an index
 *   INDEXES filter ...                       the blocks of a Bloom filter
 */
#pragma once

#include "store/engine/sharing.h"

typedef enum {
    CATALOG_CLOCK = 'c',
    CATALOG_DROPPED = 'd',
    CATALOG_LOSS = 'l',
    CATALOG_NAME = 'n',
    CATALOG_OBJECT = 'o',
    CATALOG_ROW_COUNT = 'r',
    CATALOG_SCHEMA = 's',
    CATALOG_MTIME = 't',
    CATALOG_UNFINISHED = 'u',
} CatalogRecord;

typedef enum {
    QUEUE_EXPIRY = 'e',
    QUEUE_GARBAGE = 'g',
    QUEUE_JOURNAL = 'j',
    QUEUE_LINEAGE = 'l',
    QUEUE_SWEEP = 's',
} Queue;

enum {
    ID_SIZE = 8,
    ID_KEY_SIZE = 1 + ID_SIZE,
    QUEUE_PREFIX_SIZE = 2,
};

/* Each function starts `key` afresh and returns its bytes. */

static inline Bytes key_of_id(Key *key, Space space, uint64_t id) {
    key->data[0] = (uint8_t)space;
    encode_ordered(key->data + 1, id);
    key->size = ID_KEY_SIZE;
    return key_bytes(key);
}

static inline Bytes key_under_id(Key *key, Space space, uint64_t id, Bytes rest) {
    key_of_id(key, space, id);
    key_add(key, rest);
    return key_bytes(key);
}

static inline Bytes key_of_pair(Key *key, Space space, uint64_t id, uint64_t number) {
    key_of_id(key, space, id);
    key_add_number(key, number);
    return key_bytes(key);
}

static inline Bytes key_of_kind(Key *key, Space space, uint8_t kind, uint64_t id) {
    key->data[0] = (uint8_t)space;
    key->data[1] = kind;
    encode_ordered(key->data + 2, id);
    key->size = 2 + ID_SIZE;
    return key_bytes(key);
}

static inline Bytes key_of_catalog(Key *key, CatalogRecord record, uint64_t id) {
    return key_of_kind(key, SPACE_CATALOG, (uint8_t)record, id);
}

static inline Bytes key_of_queue(Key *key, Queue queue, uint64_t id) {
    return key_of_kind(key, SPACE_QUEUES, (uint8_t)queue, id);
}

/* The number that follows the first `offset` bytes of a key. */
static inline uint64_t key_number_at(Bytes key, size_t offset) {
    Decoder decoder = decoder_of(bytes_skip(key, offset));
    return decode_ordered(&decoder);
}
