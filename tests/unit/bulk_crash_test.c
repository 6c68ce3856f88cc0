/*
 * Kills and power cuts during bulk transactions. The odd ones fill a table while small commits go
 * on beside them. The even ones delete about half of it, and a disk that seems full makes them
 * stepwise. The environment can set CRASH_SEED, KILLS and POWER_CUTS.
 *
 * The milestones count the small commits, except that `backed_up` counts the bulk ones.
 */
#include "tests/faults/power_cut.h"
#include "tests/unit/engine_lmdb_support.h"

#include <signal.h>
#include <unistd.h>

enum {
    TABLE = 7,
    KEYS = 600,
    ROW_SIZE = 50,
    BULKS_PER_LEG = 4,
    CUTS_PER_LEG = 50,
    /* The direct commit, the whole flush and then a quarter of it. */
    REFUSED_COMMITS = 3,
    LONGEST_LIFE_MICROS = 40000,
};

static atomic_int commits_to_refuse;
static atomic_int tree_commits;
static bool reboots;

static int refuse_commits(DiskAction action, G_GNUC_UNUSED const char *path) {
    if (action == DISK_COMMIT && commits_to_refuse > 0) {
        commits_to_refuse--;
        return ENOSPC;
    }
    tree_commits += action == DISK_COMMIT ? 1 : 0;
    return action == DISK_IDENTIFY && reboots ? ENOENT : 0;
}

static Bytes table_key(Key *key, Space space, uint64_t number) {
    key->size = 0;
    key_add_byte(key, (uint8_t)space);
    key_add_number(key, TABLE);
    key_add_number(key, number * UINT64_C(0x9E3779B97F4A7C15));
    return key_bytes(key);
}

/* Short runs, but for a long one that stays and a long one that goes. */
static bool is_present(int bulk, uint64_t number) {
    Key key;
    uint8_t place = table_key(&key, SPACE_INDEXES, number).data[ID_KEY_SIZE];
    bool survives = place < 64 || (place < 200 && (number * number + (uint64_t)bulk) % 7 < 3);
    return bulk > 0 && (bulk % 2 == 1 || survives);
}

/* Each value is as many bytes long as the number of the bulk that put it. */
static Bytes value_of_bulk(int bulk) {
    static const uint8_t ZEROS[1024];
    return bytes_of(ZEROS, (size_t)bulk);
}

typedef struct {
    Engine *engine;
    Milestones *progress;
    int bulk;
} Run;

static void commit_small(const Run *run, bool syncs) {
    Error error = {0};
    Rows row = {TABLE + 1 + (uint64_t)run->progress->begun++, 1, ROW_SIZE};
    engine_run(run->engine, ENGINE_WRITE, rows_put, &row, &error);
    run->progress->committed++;
    if (syncs && engine_sync(run->engine, &error)) {
        run->progress->durable = run->progress->committed;
    }
    assert_no_error(&error);
}

static void change_table(EngineTxn *txn, void *context) {
    const Run *run = context;
    Key key;
    for (uint64_t number = 0; number < KEYS; number++) {
        table_key(&key, number % 2 == 0 ? SPACE_SIDE : SPACE_INDEXES, number);
        if (!is_present(run->bulk, number)) {
            engine_delete(txn, key_bytes(&key));
        } else if (run->bulk % 2 == 1) {
            engine_put(txn, key_bytes(&key), value_of_bulk(run->bulk));
        }
        if (run->bulk % 2 == 1 && number % 100 == 0) {
            commit_small(run, number == 300);
        }
    }
    engine_put(txn, table_key(&key, SPACE_CATALOG, 0), value_of_bulk(run->bulk));
    commits_to_refuse =
        run->bulk % 2 == 0 && commits_to_refuse == 0 ? REFUSED_COMMITS : commits_to_refuse;
}

/* Checks that the store is whole, and returns what it holds as milestones. */
static Milestones read_state(Engine *engine) {
    Error error = {0};
    EngineTxn *txn = engine_snapshot(engine, &error);
    Key key;
    Bytes value;
    int bulk = engine_get(txn, table_key(&key, SPACE_CATALOG, 0), &value) ? (int)value.size : 0;
    for (uint64_t number = 0; number < KEYS; number++) {
        table_key(&key, number % 2 == 0 ? SPACE_SIDE : SPACE_INDEXES, number);
        bool is_found = engine_get(txn, key_bytes(&key), &value);
        assert_int_equal(is_found, is_present(bulk, number));
        assert_true(!is_found || (int)value.size == bulk - (bulk + 1) % 2);
    }
    int rows = (int)rows_count(txn, TABLE + 1, ROW_SIZE);
    engine_verify(txn, NULL);
    engine_release(txn);
    assert_no_error(&error);
    return (Milestones){.begun = rows, .committed = rows, .durable = rows, .backed_up = bulk};
}

static Engine *open_store(const char *root, EngineOpener *open) {
    Error error = {0};
    g_autofree char *path = g_build_filename(root, "store", NULL);
    Engine *engine = open(path, &error);
    assert_no_error(&error);
    return engine;
}

static void close_store(Engine *engine) {
    Error error = {0};
    engine_close(engine, &error);
    assert_no_error(&error);
}

static void run_leg(const char *root, Milestones *progress) {
    Run run = {open_store(root, open_plain), progress, progress->backed_up};
    for (int i = 0; i < BULKS_PER_LEG; i++) {
        Error error = {0};
        run.bulk++;
        int commits_before = tree_commits;
        engine_try(run.engine, ENGINE_BULK, &(EngineScope){{TABLE}, 1}, change_table, &run, &error);
        assert_no_error(&error);
        progress->backed_up = run.bulk;
        assert_true(run.bulk % 2 == 1 || tree_commits - commits_before > 10);
        commit_small(&run, i == 2);
    }
    close_store(run.engine);
}

/* Opens the store without changing it, so that the next leg meets the crash too. */
static Milestones assert_recovers(const char *root, int least_rows, const Milestones *progress) {
    Engine *engine = open_store(root, open_read_only);
    Milestones found = read_state(engine);
    close_store(engine);
    assert_in_range(found.begun, least_rows, progress->begun);
    assert_in_range(found.backed_up, progress->backed_up, progress->backed_up + 1);
    return found;
}

static char *make_store(void) {
    char *root = scratch_make();
    close_store(open_store(root, open_plain));
    return root;
}

static void a_kill_leaves_a_bulk_whole_and_loses_no_commit(G_GNUC_UNUSED void **state) {
    g_autoptr(GRand) random = g_rand_new_with_seed(test_setting("CRASH_SEED", 1));
    Milestones *progress = shared_new(sizeof *progress);
    char *root = make_store();
    for (unsigned kills = test_setting("KILLS", 15); kills > 0; kills--) {
        pid_t child = fork_test_child();
        if (child == 0) {
            run_leg(root, progress);
            _exit(0);
        }
        g_usleep((gulong)g_rand_int_range(random, 0, LONGEST_LIFE_MICROS));
        kill(child, SIGKILL);
        int status = await_child(child);
        assert_true(status == 0 || status == SIGKILL);
        *progress = assert_recovers(root, progress->committed, progress);
        if (progress->backed_up > 100) {
            scratch_remove(root);
            root = make_store();
            *progress = (Milestones){0};
        }
    }
    scratch_remove(root);
}

/* Leaves in `*root` what the last of the cuts has left. */
static Milestones cut_leg(char **root, Milestones start, GRand *random) {
    Trace trace = {.progress = start};
    trace_start(&trace, *root);
    run_leg(*root, &trace.progress);
    trace_stop();
    Milestones found = {0};
    for (int i = 0; i < CUTS_PER_LEG; i++) {
        guint moment = (guint)g_rand_int_range(random, (int)trace.first, (int)trace.events->len);
        /* Most writes only fill the log with zeros, and most is at stake just before a sync. */
        while (i % 4 != 0 && g_array_index(trace.events, Event, moment).kind == EVENT_WRITE) {
            moment = (guint)g_rand_int_range(random, (int)trace.first, (int)trace.events->len);
        }
        const Milestones *progress = &g_array_index(trace.events, Event, moment).progress;
        scratch_remove(*root);
        *root = scratch_make();
        power_cut_write(&trace, &(PowerCut){moment, g_rand_int(random), OMIT_NOTHING}, *root);
        found = assert_recovers(*root, progress->durable, progress);
    }
    trace_free(&trace);
    return found;
}

static void a_power_cut_leaves_a_bulk_whole_and_keeps_each_promise(G_GNUC_UNUSED void **state) {
    enum {
        LEGS_PER_STORE = 10
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(test_setting("CRASH_SEED", 1));
    reboots = true;
    for (unsigned legs = test_setting("POWER_CUTS", 150) / CUTS_PER_LEG; legs > 0;) {
        char *root = make_store();
        Milestones reached = {0};
        for (int i = 0; i < LEGS_PER_STORE && legs > 0; i++) {
            reached = cut_leg(&root, reached, random);
            legs--;
        }
        scratch_remove(root);
    }
    reboots = false;
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kill_leaves_a_bulk_whole_and_loses_no_commit),
        cmocka_unit_test(a_power_cut_leaves_a_bulk_whole_and_keeps_each_promise),
    };
    disk_set_hook(refuse_commits);
    cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
