#include "store/base/time.h"
#include "store/engine/driver.h"

static bool engine_is_shared(const Engine *engine) {
    return engine->driver->sharing != NULL;
}

bool engine_leads(Engine *engine) {
    return !engine_is_shared(engine) || engine->driver->sharing->leads(engine);
}

void engine_watch_thread(Engine *engine, RemoteWatcher *watcher) {
    if (engine_is_shared(engine)) {
        engine->driver->sharing->watch_thread(watcher);
    }
}

uint64_t engine_take_id(Engine *engine, Bytes near, Error *error) {
    uint64_t id = engine_new_id(engine, near);
    if (id == 0 && !error_is_set(error)) {
        error_set(error, EIO, "the cluster gives out no ids; check its servers and the network");
        error->may_pass = true;
    }
    return id;
}

uint64_t engine_catalog_epoch(Engine *engine) {
    return engine_is_shared(engine) ? engine->driver->sharing->catalog_epoch(engine) : 0;
}

void engine_expect(EngineTxn *txn, Bytes key) {
    if (engine_is_shared(txn->engine) && !error_is_set(txn->error)) {
        txn->engine->driver->sharing->expect(txn, key);
    }
}

bool engine_reuse(EngineTxn *txn, Bytes key) {
    return engine_is_shared(txn->engine) && txn->engine->driver->sharing->reuse(txn, key);
}

void engine_isolate(EngineTxn *txn) {
    if (engine_is_shared(txn->engine)) {
        txn->engine->driver->sharing->isolate(txn);
    }
}

void engine_put_hint(EngineTxn *txn, Bytes key, Bytes value) {
    if (!engine_is_shared(txn->engine)) {
        engine_put(txn, key, value);
    } else if (!error_is_set(txn->error)) {
        txn->engine->driver->sharing->write_hint(txn, key, value);
    }
}

void engine_pin(Engine *engine, uint64_t id, bool pinned) {
    if (engine_is_shared(engine)) {
        engine->driver->sharing->pin(engine, id, pinned);
    }
}

bool engine_may_reclaim(Engine *engine, uint64_t id, int64_t age_ms) {
    return !engine_is_shared(engine) || engine->driver->sharing->may_reclaim(engine, id, age_ms);
}

bool engine_split(Engine *engine, const Bytes *keys, size_t count, Error *error) {
    return !engine_is_shared(engine) || engine->driver->sharing->split(engine, keys, count, error);
}

bool engine_shards(Engine *engine, const KeyRange *range, ShardVisitor *visit, void *context,
                   Error *error) {
    return !engine_is_shared(engine) ||
           engine->driver->sharing->shards(engine, range, visit, context, error);
}

void engine_assume_absent(EngineTxn *txn, Bytes key) {
    if (engine_is_shared(txn->engine) && !error_is_set(txn->error)) {
        txn->engine->driver->sharing->assume_absent(txn, key);
    }
}

uint64_t engine_reserve_position(EngineTxn *txn, uint64_t least) {
    return engine_is_shared(txn->engine)
               ? txn->engine->driver->sharing->reserve_position(txn, least)
               : least;
}

bool engine_commits_late(const EngineTxn *txn) {
    return engine_is_shared(txn->engine) && txn->engine->driver->sharing->commits_late(txn);
}

uint64_t engine_position_horizon(Engine *engine) {
    return engine_is_shared(engine) ? engine->driver->sharing->position_horizon(engine)
                                    : POSITION_LIMIT;
}
