/* MODEL_ROUNDS is the number of stores, and MODEL_SEED the seed of the first. */
#include "tests/unit/journal_round.h"
#include "tests/unit/late_ttl_round.h"
#include "tests/unit/workload.h"

enum {
    STEPS = 700,
    TWO_DAYS_MS = 2 * 24 * 60 * 60 * 1000,
};

static void assert_all_is_reclaimed(TestStore *store) {
    for (char name[] = "t0"; name[1] < '0' + WORKLOAD_TABLES; name[1]++) {
        TRY(store, DO_DROP, name);
        error_clear(&store->error);
    }
    test_clock += TWO_DAYS_MS;
    test_store_catch_up(store);
    test_store_catch_up(store);
    for (Space space = SPACE_QUEUES; space < SPACE_COUNT; space++) {
        assert_int_equal(test_store_count(store, space), 0);
    }
}

static void every_way_to_the_past_agrees_with_what_was(G_GNUC_UNUSED void **state) {
    unsigned first = test_setting("MODEL_SEED", 1);
    unsigned rounds = test_setting("MODEL_ROUNDS", 6);
    for (unsigned seed = first; seed < first + rounds; seed++) {
        TestStore *store = journal_store_new(seed % 2 == 0 ? open_conflicting : open_plain);
        journal_round_run(store, seed, STEPS);
        assert_all_is_reclaimed(store);
        test_store_free(store);
    }
    print_message("%u steps in %u stores\n", rounds * STEPS, rounds);
}

static void a_late_ttl_takes_every_copy_and_nothing_else(G_GNUC_UNUSED void **state) {
    unsigned first = test_setting("MODEL_SEED", 1);
    unsigned rounds = 5 * test_setting("MODEL_ROUNDS", 6);
    for (unsigned seed = first; seed < first + rounds; seed++) {
        TestStore *store = journal_store_new(seed % 2 == 0 ? open_conflicting : open_plain);
        late_ttl_round_run(store, seed);
        assert_all_is_reclaimed(store);
        test_store_free(store);
    }
    print_message("%u stores with late TTLs\n", rounds);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_ttl_takes_every_copy_and_nothing_else),
        cmocka_unit_test(every_way_to_the_past_agrees_with_what_was)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
