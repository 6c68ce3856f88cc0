/* When the local engine lets the kernel read ahead in its map. */
#include "tests/unit/engine_lmdb_support.h"

enum {
    ROW_SIZE = 300,
    ROW_COUNT = 10000,
    LOOKUPS = 40,
};

static bool reads_ahead(const EngineFixture *fixture) {
    g_autofree char *maps = NULL;
    assert_true(g_file_get_contents("/proc/self/smaps", &maps, NULL, NULL));
    g_autofree char *path = store_path(fixture, "data.mdb");
    const char *entry = strstr(maps, path);
    assert_non_null(entry);
    const char *flags = strstr(entry, "VmFlags:");
    assert_non_null(flags);
    return g_strstr_len(flags, (gssize)strcspn(flags, "\n"), " rr") == NULL;
}

static void look_up_rows(EngineFixture *fixture, uint64_t stride) {
    for (uint64_t i = 0; i < LOOKUPS; i++) {
        EngineTxn *snapshot = fixture_snapshot(fixture);
        Key key;
        Bytes value;
        assert_true(engine_get(snapshot, row_key(&key, i * stride % ROW_COUNT), &value));
        engine_release(snapshot);
    }
}

static void only_scattered_lookups_turn_reading_ahead_off(void **state) {
    EngineFixture *fixture = *state;
    fixture_run(fixture, ENGINE_BULK, rows_put, &(Rows){0, ROW_COUNT, ROW_SIZE});
    look_up_rows(fixture, 3571);
    assert_false(reads_ahead(fixture));
    look_up_rows(fixture, 30);
    assert_true(reads_ahead(fixture));
    look_up_rows(fixture, 3571);
    assert_false(reads_ahead(fixture));

    EngineTxn *scan = fixture_snapshot(fixture);
    assert_int_equal(rows_count(scan, 0, ROW_SIZE), ROW_COUNT);
    look_up_rows(fixture, 3571);
    assert_true(reads_ahead(fixture));
    engine_release(scan);
}

int main(void) {
    const struct CMUnitTest tests[] = {ENGINE_TEST(only_scattered_lookups_turn_reading_ahead_off)};
    fixture_use(open_plain);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
