/*
 * When a page of the map is not in memory, the kernel reads up to megabytes around it. That serves
 * scans and walks in key order, and makes a lone lookup about eight times as slow. So it is turned
 * off while all that a tree sees are short transactions at scattered places.
 */
#pragma once

#include "store/engine/engine.h"
#include "store/engine/lmdb/layout.h"

#include <stdatomic.h>

/* For a tree. Starts as {0}, with reading ahead on. Any thread may use it. */
typedef struct {
    _Atomic uintptr_t last_places[SPACE_COUNT + 1];
    atomic_uint jumps; /* since the last sign that reading ahead is of use */
    atomic_bool is_off;
    GMutex lock;        /* held to turn it on or off */
    unsigned long_txns; /* lock */
} ReadAhead;

/* For a transaction. Starts as {0}. */
typedef struct {
    size_t bytes;
    unsigned spaces; /* a bit for each that it has read in */
    bool is_long;
} ReadPattern;

/* Call before the record's content is touched. */
void read_ahead_note_record(ReadAhead *state, const PageMap *map, ReadPattern *pattern,
                            uint8_t space, Bytes record);

/* Keeps reading ahead on until the transaction ends. */
void read_ahead_note_long(ReadAhead *state, const PageMap *map, ReadPattern *pattern);

/* The pattern can then serve another transaction. */
void read_ahead_note_end(ReadAhead *state, ReadPattern *pattern);
