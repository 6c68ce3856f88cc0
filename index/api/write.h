/* Private to index/api: a write transaction that may be a dry run. */
#pragma once

#include "store/store.h"

typedef struct {
    size_t growth;  /* as for store_write */
    bool is_bulk;   /* known to be too large for a small transaction */
    uint64_t table; /* that a bulk transaction writes to, or 0 if it is not known */
    bool dry_run;   /* does all of the work and its checks, and commits nothing */
} WriteOptions;

bool write_transaction(Caller *caller, WriteOptions options, TxnBody *body, void *context);
