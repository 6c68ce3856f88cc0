/* Steps and assertions on the table "t", for the tests of the journal and of its TTLs. */
#pragma once

#include "tests/unit/journal_support.h"

static inline void put(TestStore *store, const char *path, const char *value) {
    test_clock += 10;
    ACT(store, DO_PUT, path, .value = bytes_of_text(value));
}

static inline void assert_at(TestStore *store, const char *when, const char *expected) {
    g_autofree char *found = text_at(store, table_id_of(store, "t"), when);
    assert_no_error(&store->error);
    assert_string_equal(found, expected);
}

static inline void assert_feed(TestStore *store, Position after, const char *expected) {
    g_autofree char *found = feed_text(store, table_id_of(store, "t"), after);
    assert_no_error(&store->error);
    assert_string_equal(found, expected);
}

static inline void assert_refused(TestStore *store, int code, const char *words) {
    assert_int_equal(store->error.code, code);
    if (strstr(store->error.message, words) == NULL) {
        fail_msg("\"%s\" lacks \"%s\"", store->error.message, words);
    }
    error_clear(&store->error);
}

static inline void snapshot(TestStore *store, const char *name, bool takes) {
    try_snapshot(store, table_id_of(store, "t"), name, takes);
    assert_no_error(&store->error);
}

static inline RevertResult undo_newest(TestStore *store, uint64_t table) {
    RevertResult result;
    try_undo(store, (UndoRequest){.scope.table = table}, &result);
    assert_no_error(&store->error);
    return result;
}

static inline bool store_holds_bytes(TestStore *store, const char *text) {
    g_auto(Txn) txn = {0};
    assert_true(store_read(&store->caller, &txn));
    bool is_found = false;
    for (Space space = 0; space < SPACE_COUNT; space++) {
        g_autoptr(EngineScan) scan =
            txn_scan_under(&txn, bytes_of(&(uint8_t){(uint8_t)space}, 1), NULL);
        Bytes key;
        Bytes record;
        while (engine_next(scan, &key, &record)) {
            is_found |=
                record.size > 0 && memmem(record.data, record.size, text, strlen(text)) != NULL;
        }
    }
    return is_found;
}

static inline void assert_erased(TestStore *store, const char *text) {
    for (int pass = 0; pass < 2; pass++) {
        test_clock += 1000;
        test_store_catch_up(store);
    }
    assert_false(store_holds_bytes(store, text));
}
