#include "store/engine/driver.h"

const EngineCapabilities *engine_capabilities(const Engine *engine) {
    return &engine->driver->capabilities;
}

void engine_announce_close(Engine *engine) {
    if (engine->driver->announce_close != NULL) {
        engine->driver->announce_close(engine);
    }
}

bool engine_close(Engine *engine, Error *error) {
    return engine->driver->close(engine, error);
}

static CommitOutcome judge_failure(EngineTxn *txn, EngineRun *run) {
    const EngineDriver *driver = txn->engine->driver;
    return driver->recover != NULL ? driver->recover(txn, run) : COMMIT_FAILED;
}

EngineOutcome engine_try(Engine *engine, EngineMode mode, const EngineScope *scope,
                         EngineBody *body, void *context, Error *error) {
    assert(scope == NULL || mode == ENGINE_BULK);
    EngineRun run = {.mode = mode, .scope = scope};
    while (!error_is_set(error)) {
        EngineTxn *txn = engine->driver->begin(engine, &run, error);
        if (txn == NULL) {
            break;
        }
        body(txn, context);
        CommitOutcome outcome =
            error_is_set(error) ? judge_failure(txn, &run) : engine->driver->commit(txn, &run);
        engine->driver->end(txn);
        if (outcome == COMMIT_DONE) {
            return ENGINE_COMMITTED;
        }
        if (outcome == COMMIT_FAILED) {
            break;
        }
    }
    return run.is_barred ? ENGINE_BARRED : ENGINE_FAILED;
}

bool engine_run(Engine *engine, EngineMode mode, EngineBody *body, void *context, Error *error) {
    return engine_try(engine, mode, NULL, body, context, error) == ENGINE_COMMITTED;
}

void engine_enter(EngineTxn *txn, uint64_t table) {
    if (!error_is_set(txn->error) && txn->engine->driver->enter != NULL) {
        txn->engine->driver->enter(txn, table);
    }
}

EngineTxn *engine_snapshot(Engine *engine, Error *error) {
    return engine->driver->snapshot(engine, error);
}

void engine_release(EngineTxn *snapshot) {
    snapshot->engine->driver->end(snapshot);
}

bool engine_admit(Engine *engine, size_t growth, int patience_ms, Error *error) {
    return engine->driver->admit(engine, growth, patience_ms, error);
}

void engine_dismiss(Engine *engine) {
    engine->driver->dismiss(engine);
}

bool engine_admit_beside(Engine *engine, uint64_t table, size_t growth, int patience_ms,
                         Error *error) {
    if (engine->driver->admit_beside == NULL) {
        return engine_admit(engine, growth, patience_ms, error);
    }
    return engine->driver->admit_beside(engine, table, growth, patience_ms, error);
}

void engine_dismiss_beside(Engine *engine) {
    if (engine->driver->dismiss_beside == NULL) {
        engine_dismiss(engine);
    } else {
        engine->driver->dismiss_beside(engine);
    }
}

bool engine_compact(Engine *engine, Compaction *compaction, Error *error) {
    if (engine->driver->compact == NULL) {
        return error_set(error, ENOTSUP, ENGINE_CANNOT_COMPACT);
    }
    return engine->driver->compact(engine, compaction, error);
}

bool engine_sync(Engine *engine, Error *error) {
    return engine->driver->sync(engine, error);
}

void engine_barrier(Engine *engine) {
    engine->driver->barrier(engine);
}

uint64_t engine_new_id(Engine *engine, Bytes near) {
    return engine->driver->new_id(engine, near);
}

uint64_t engine_skip_ids(Engine *engine, uint64_t floor, Error *error) {
    return engine->driver->skip_ids(engine, floor, error);
}

void engine_stats(Engine *engine, EngineStats *stats) {
    engine->driver->stats(engine, stats);
}

Engine *engine_of(const EngineTxn *txn) {
    return txn->engine;
}

Error *engine_error(const EngineTxn *txn) {
    return txn->error;
}

uint64_t engine_commit_number(EngineTxn *txn) {
    if (txn->engine->driver->sharing != NULL && !error_is_set(txn->error)) {
        txn->engine->driver->sharing->fix_snapshot(txn);
    }
    return txn->commit_number;
}

void engine_get_many(EngineTxn *txn, EngineLookup *lookups, size_t count) {
    for (size_t i = 0; i < count; i++) {
        lookups[i].found = false;
    }
    if (!error_is_set(txn->error)) {
        txn->engine->driver->get_many(txn, lookups, count);
    }
}

bool engine_get(EngineTxn *txn, Bytes key, Bytes *value) {
    EngineLookup lookup = {.key = key};
    engine_get_many(txn, &lookup, 1);
    *value = lookup.value;
    return lookup.found;
}

static void write_key(EngineTxn *txn, Bytes key, const Bytes *value) {
    assert(key.size > 1 && key.size <= KEY_MAX_SIZE && key.data[0] < SPACE_COUNT);
    if (!error_is_set(txn->error)) {
        txn->engine->driver->write(txn, key, value);
    }
}

void engine_put(EngineTxn *txn, Bytes key, Bytes value) {
    write_key(txn, key, &value);
}

void engine_delete(EngineTxn *txn, Bytes key) {
    write_key(txn, key, NULL);
}

void engine_put_either(EngineTxn *txn, Bytes key, Bytes value) {
    if (txn->engine->driver->put_either == NULL) {
        engine_put(txn, key, value);
    } else if (!error_is_set(txn->error)) {
        txn->engine->driver->put_either(txn, key, &value);
    }
}

EngineScan *engine_scan(EngineTxn *txn, const KeyRange *range) {
    assert(range->low.size > 0 && range->low.data[0] < SPACE_COUNT);
    return txn->engine->driver->scan(txn, range);
}

/* Frees a reused key as soon as its time is up, so that a sanitizer sees any later use. */
static void lend_key(G_GNUC_UNUSED EngineScan *scan, G_GNUC_UNUSED Bytes *key) {
#ifdef WIDEFS_SANITIZED
    g_clear_pointer(&scan->lent_key, g_free);
    if (key != NULL && scan->reuses_key) {
        scan->lent_key = g_memdup2(key->data, key->size);
        key->data = scan->lent_key;
    }
#endif
}

bool engine_next(EngineScan *scan, Bytes *key, Bytes *value) {
    bool found =
        !error_is_set(scan->txn->error) && scan->txn->engine->driver->next(scan, key, value);
    lend_key(scan, found ? key : NULL);
    return found;
}

size_t engine_skip(EngineScan *scan, SkipTest *skips, void *context) {
    const EngineDriver *driver = scan->txn->engine->driver;
    lend_key(scan, NULL);
    if (driver->skip == NULL || error_is_set(scan->txn->error)) {
        return 0;
    }
    return driver->skip(scan, skips, context);
}

EngineScan *engine_scan_reuse_key(EngineScan *scan) {
    scan->reuses_key = true;
    return scan;
}

void engine_scan_close(EngineScan *scan) {
    if (scan != NULL) {
        lend_key(scan, NULL);
        scan->txn->engine->driver->scan_close(scan);
    }
}

bool engine_verify(EngineTxn *snapshot, Cancellation *cancellation) {
    if (!error_is_set(snapshot->error) && snapshot->engine->driver->verify != NULL) {
        snapshot->engine->driver->verify(snapshot, cancellation);
    }
    return !error_is_set(snapshot->error);
}

bool engine_is_empty(EngineTxn *txn) {
    bool has_key = false;
    for (int space = 0; space < SPACE_COUNT && !has_key; space++) {
        KeyRange all;
        range_set_under(&all, bytes_of(&(uint8_t){(uint8_t)space}, 1), NULL);
        g_autoptr(EngineScan) scan = engine_scan(txn, &all);
        Bytes key;
        Bytes value;
        has_key = engine_next(scan, &key, &value);
    }
    return !has_key && !error_is_set(txn->error);
}
