/*
 * The write-ahead log: two files that take turns, one generation at a time. A generation holds the
 * commits of one in-memory table, and its file is written over once LMDB has them.
 */
#pragma once

#include "store/engine/lmdb/memtable.h"
#include "store/engine/lmdb/tree.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    LOG_FILE_COUNT = 2,
    LOG_ALIGNMENT = 8,
    LOG_HEADER_SIZE = 64
};

/* Filled with zeros ahead of the records, so that a sync writes no metadata. */
typedef struct {
    File file;
    pthread_mutex_t resizing;
    _Atomic uint64_t size;
} LogFile;

typedef struct {
    LogFile files[LOG_FILE_COUNT];
    uint64_t secret;
    uint64_t boot; /* from disk_identify_boot */
} Log;

typedef struct {
    uint64_t generation;
    uint64_t commit;
    /* all commits up to this one were durable when the record was written */
    uint64_t synced_commit;
    uint64_t next_id;
    uint64_t boot;
    uint64_t body_size;
    uint64_t body_hash;
} LogHeader;

/* `flags` are those of open(2). Close the log whatever the result. */
bool log_open(Log *log, const File *directory, int flags, uint64_t secret, Error *error);
void log_close(Log *log);

LogFile *log_file(Log *log, uint64_t generation);

/* Makes the file at least `size` bytes long. Any thread may call this at any time. */
bool log_reserve(LogFile *file, uint64_t size, Error *error);

/*
 * Truncates a log file to its idle size. All its records must be flushed, and nobody writing to it.
 */
void log_shrink(LogFile *file);

/* A record is built in a buffer. A NULL value deletes. */
void log_record_start(GString *record);
void log_record_add(GString *record, Bytes key, const Bytes *value);

/* Uses the first four fields of `header`. Pads `record` to the size that it takes in the file. */
bool log_append(Log *log, uint64_t offset, const LogHeader *header, GString *record, Error *error);
bool log_erase_record(const LogFile *file, uint64_t offset, Error *error);

/* Whether `bytes` start with a header that this store wrote, for a commit after `commit`. */
bool log_parse_header(const Log *log, Bytes bytes, uint64_t commit, LogHeader *header);

/*
 * Writes the record at the start of `bytes` to a table that nobody reads yet. Returns its size, or
 * 0 if its body is not whole or `tree` cannot be read.
 */
size_t log_apply_record(const Log *log, Bytes bytes, const LogHeader *header, TreeTxn *tree,
                        Memtable *table, Error *error);
