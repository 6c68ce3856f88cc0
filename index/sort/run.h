/*
 * A run is a sorted series of records, in memory or in the spill file:
 *
 *   record  key size (2) | payload size (4) | key | payload
 *
 * Sizes are in the machine's byte order, as no run outlives its process.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

enum {
    RECORD_HEADER_SIZE = sizeof(uint16_t) + sizeof(uint32_t)
};

typedef struct {
    uint8_t *memory; /* owned; NULL if the run is in the file */
    uint64_t offset;
    uint64_t size;
} Run;

static inline uint8_t *record_put_header(uint8_t *out, size_t key_size, size_t payload_size) {
    uint16_t key = (uint16_t)key_size;
    uint32_t payload = (uint32_t)payload_size;
    out = bytes_copy(out, bytes_of(&key, sizeof key));
    return bytes_copy(out, bytes_of(&payload, sizeof payload));
}

static inline Bytes record_key(const uint8_t *record) {
    uint16_t size = 0;
    memcpy(&size, record, sizeof size);
    return bytes_of(record + RECORD_HEADER_SIZE, size);
}

static inline size_t record_payload_size(const uint8_t *record) {
    uint32_t size = 0;
    memcpy(&size, record + sizeof(uint16_t), sizeof size);
    return size;
}

static inline size_t record_size(const uint8_t *record) {
    return RECORD_HEADER_SIZE + record_key(record).size + record_payload_size(record);
}

/* Makes a file without a name, and returns its descriptor or -1. */
int scratch_file_open(const char *directory, Error *error);

/* The file that holds the runs for which memory has no room. It only grows at its end. */
typedef struct {
    char *directory;
    int descriptor; /* -1 until the first write */
    uint64_t size;  /* with `pending` */
    GString *pending;
} Spill;

void spill_init(Spill *spill, const char *directory);
void spill_clear(Spill *spill);

bool spill_add(Spill *spill, Bytes bytes, Error *error);

/* Makes all that was added readable. */
bool spill_flush(Spill *spill, Error *error);

bool spill_read(const Spill *spill, uint64_t offset, uint8_t *out, size_t size, Error *error);

/* Gives the run's memory or disk space back. */
void run_discard(Run *run, const Spill *spill);
