#include "store/engine/overlay.h"

#include "store/engine/driver.h"
#include "store/engine/lmdb/scratch_map.h"

/* The first byte of each value in the map. */
enum {
    MARK_DELETED,
    MARK_PRESENT,
};

typedef struct {
    EngineTxn base;
    EngineTxn *snapshot;
    const char *scratch;
    ScratchMap *writes; /* NULL until the first write */
    GString *record;
} Overlay;

/* Merges the snapshot's records with the written records. It reads one record ahead in each. */
typedef struct {
    EngineScan base;
    EngineScan *stored;
    bool must_step_stored;
    bool has_stored;
    Bytes stored_key;
    Bytes stored_value;

    KeyRange rest; /* where written keys are still to be looked for */
    bool must_step_written;
    bool has_written;
    Key written_key;
} OverlayScan;

/* Returns whether the key was written. If so, `lookup` has the result. */
static bool get_written(const Overlay *overlay, EngineLookup *lookup) {
    Bytes record;
    if (overlay->writes == NULL || !scratch_map_get(overlay->writes, &lookup->key, &record)) {
        return false;
    }
    lookup->found = record.data[0] == MARK_PRESENT;
    lookup->value = bytes_skip(record, 1);
    return true;
}

static void get_many(EngineTxn *txn, EngineLookup *lookups, size_t count) {
    const Overlay *overlay = (Overlay *)txn;
    engine_get_many(overlay->snapshot, lookups, count);
    for (size_t i = 0; i < count; i++) {
        Bytes key = lookups[i].key;
        get_written(overlay, &lookups[i]);
        lookups[i].key = key;
    }
}

static void write_key(EngineTxn *txn, Bytes key, const Bytes *value) {
    Overlay *overlay = (Overlay *)txn;
    if (overlay->writes == NULL) {
        overlay->writes = scratch_map_new(overlay->scratch, txn->error);
    }
    GString *record = g_string_truncate(overlay->record, 0);
    g_string_append_c(record, value != NULL ? MARK_PRESENT : MARK_DELETED);
    buffer_add(record, value != NULL ? *value : BYTES_EMPTY);
    Key copy;
    key_set(&copy, key);
    if (overlay->writes != NULL) {
        scratch_map_put(overlay->writes, key_bytes(&copy), bytes_of_buffer(record));
    }
}

static EngineScan *open_scan(EngineTxn *txn, const KeyRange *range) {
    const Overlay *overlay = (Overlay *)txn;
    OverlayScan *scan = g_new0(OverlayScan, 1);
    scan->base.txn = txn;
    scan->stored = engine_scan(overlay->snapshot, range);
    scan->must_step_stored = true;
    scan->must_step_written = overlay->writes != NULL;
    range_copy(&scan->rest, range);
    range_keep_prefix(&scan->rest, bytes_first(key_bytes(&range->low), 1));
    return &scan->base;
}

static void look_ahead(OverlayScan *scan, const Overlay *overlay) {
    if (scan->must_step_stored) {
        scan->stored->reuses_key = scan->base.reuses_key;
        scan->must_step_stored = false;
        scan->has_stored = engine_next(scan->stored, &scan->stored_key, &scan->stored_value);
    }
    if (scan->must_step_written) {
        scan->must_step_written = false;
        scan->has_written = scratch_map_first(overlay->writes, &scan->rest, &scan->written_key);
    }
}

/* Below 0 if the stored key comes first, 0 if both are the same, and otherwise above. */
static int compare_heads(const OverlayScan *scan) {
    if (!scan->has_stored || !scan->has_written) {
        return scan->has_stored ? -1 : 1;
    }
    int order = bytes_compare(scan->stored_key, key_bytes(&scan->written_key));
    return scan->rest.reverse ? -order : order;
}

static bool next_record(EngineScan *base, Bytes *key, Bytes *value) {
    OverlayScan *scan = (OverlayScan *)base;
    const Overlay *overlay = (Overlay *)base->txn;
    for (;;) {
        look_ahead(scan, overlay);
        if ((!scan->has_stored && !scan->has_written) || error_is_set(base->txn->error)) {
            return false;
        }
        int order = compare_heads(scan);
        scan->must_step_stored = order <= 0;
        scan->must_step_written = order >= 0;
        if (order < 0) {
            *key = scan->stored_key;
            *value = scan->stored_value;
            return true;
        }
        EngineLookup written = {.key = key_bytes(&scan->written_key)};
        range_keep_after(&scan->rest, written.key);
        get_written(overlay, &written);
        if (written.found) {
            *key = written.key;
            *value = written.value;
            return true;
        }
    }
}

static void close_scan(EngineScan *base) {
    OverlayScan *scan = (OverlayScan *)base;
    engine_scan_close(scan->stored);
    g_free(scan);
}

/* On a cluster this lets reads come in batches. The rest of sharing means nothing to a dry run. */
static void expect(EngineTxn *txn, Bytes key) {
    engine_expect(((Overlay *)txn)->snapshot, key);
}

static void do_nothing(G_GNUC_UNUSED EngineTxn *txn) {
}

static bool never_reuse(G_GNUC_UNUSED EngineTxn *txn, G_GNUC_UNUSED Bytes key) {
    return false;
}

static void assume_nothing(G_GNUC_UNUSED EngineTxn *txn, G_GNUC_UNUSED Bytes key) {
}

static uint64_t reserve_nothing(G_GNUC_UNUSED EngineTxn *txn, uint64_t least) {
    return least;
}

static bool never_late(G_GNUC_UNUSED const EngineTxn *txn) {
    return false;
}

void engine_dry_run(Engine *engine, const char *scratch, EngineBody *body, void *context,
                    Error *error) {
    static const SharingDriver sharing = {.fix_snapshot = do_nothing,
                                          .expect = expect,
                                          .reuse = never_reuse,
                                          .isolate = do_nothing,
                                          .write_hint = engine_put,
                                          .assume_absent = assume_nothing,
                                          .reserve_position = reserve_nothing,
                                          .commits_late = never_late};
    const EngineDriver driver = {.capabilities = *engine_capabilities(engine),
                                 .get_many = get_many,
                                 .write = write_key,
                                 .scan = open_scan,
                                 .next = next_record,
                                 .scan_close = close_scan,
                                 .sharing = &sharing};
    EngineTxn *snapshot = engine_snapshot(engine, error);
    if (snapshot == NULL) {
        return;
    }
    g_autoptr(GString) record = g_string_new(NULL);
    Overlay overlay = {
        {.engine = &(Engine){&driver}, .error = error}, snapshot, scratch, NULL, record};
    body(&overlay.base, context);
    g_clear_pointer(&overlay.writes, scratch_map_free);
    engine_release(snapshot);
}
