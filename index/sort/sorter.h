/*
 * Sorts any number of (key, payload) records in bounded memory: add them, rewind, read them.
 * Keys sort as bytes, and records with equal keys keep the order in which they were added.
 *
 * One thread at a time may use a sorter. After a failure it can only be freed.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/cancellation.h"

typedef struct Sorter Sorter;

enum {
    SORTER_MAX_KEY_SIZE = 8 << 10,
    SORTER_USUAL_MEMORY = 256 << 20,
};

/*
 * Takes at most about `memory` bytes, plus a few times the largest record, and far less for few
 * records. The rest goes to an unlinked file in `directory`, which is made only when needed.
 */
Sorter *sorter_new(const char *directory, size_t memory);
void sorter_free(Sorter *sorter);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

/* Copies the record. The payload must be below 4 GiB. Do not call this after sorter_rewind. */
bool sorter_add(Sorter *sorter, Bytes key, Bytes payload, Error *error);

uint64_t sorter_count(const Sorter *sorter);

/* After sorter_rewind: the bytes of all records, with their headers. */
uint64_t sorter_size(const Sorter *sorter);

/*
 * Ends the adding and starts a pass over the records; call it again for another pass.
 * `cancellation` may be NULL, and is used until the pass ends.
 */
bool sorter_rewind(Sorter *sorter, Cancellation *cancellation, Error *error);

/* For a pass that will read all records, and do much with each: merges them on another thread. */
void sorter_read_ahead(Sorter *sorter);

/* Returns false at the end, or with `error` set. The record is borrowed until the next call. */
bool sorter_next(Sorter *sorter, Bytes *key, Bytes *payload, Error *error);
