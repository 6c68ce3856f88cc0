#include "tests/unit/script.h"

#include "fs/format/import.h"
#include "index/index.h"
#include "index/verify.h"
#include "store/copy.h"
#include "store/janitor.h"
#include "store/row.h"
#include "tests/unit/journal_support.h"
#include "tests/unit/workload.h"

#include <unistd.h>
#include <xxhash.h>

enum {
    /* Every so many steps, one is special and the clock moves. */
    PERIOD = 4,
    PERIOD_MS = 200,
    /* At a random transaction that is not refused. */
    TRIES = 20,
    IMPORTED_ROWS = 150,
    PADDING_BYTES = 600000,
};

typedef enum {
    SPECIAL_IMPORT,
    SPECIAL_SYNC,
    SPECIAL_INDEX,
    SPECIAL_CATCH_UP,
    SPECIAL_BACKUP,
    SPECIAL_COMPACT,
    SPECIAL_DROP,
    SPECIAL_COUNT,
} Special;

typedef struct {
    TestStore store;
    const char *root;
    Milestones *progress;
    unsigned seed;
    uint64_t *digests; /* of each step, or NULL */
    int last;
    int step;
    Actions actions;
} Run;

static Millis time_after(int step) {
    return START_TIME + (Millis)(step / PERIOD) * PERIOD_MS;
}

static bool is_special(int step, Special special) {
    return step % PERIOD == 0 && (step / PERIOD - 1) % SPECIAL_COUNT == (int)special;
}

static Table *table_if_any(Txn *txn, const char *name) {
    Table *table = table_named(txn, name);
    if (txn->error->code == ENOENT) {
        error_clear(txn->error);
    }
    return table;
}

static int read_step(Txn *txn) {
    Table *table = table_if_any(txn, "loaded");
    Row row;
    Cell cell;
    uint64_t step = 0;
    if (table != NULL && row_get(table, LITERAL("step"), &row) &&
        row_get_cell(&row, LITERAL("d\0a"), &cell)) {
        count_parse(bytes_of(cell.value.data, cell.value.size - 1), SCRIPT_STEPS, &step);
    }
    return (int)step;
}

/* Also sets the clock, and does the work that is due. */
static int find_step(TestStore *store) {
    Txn txn;
    int step = store_read(&store->caller, &txn) ? read_step(&txn) : 0;
    txn_end(&txn);
    test_clock = time_after(step);
    if (!store->options.read_only) {
        janitor_catch_up(&store->caller);
    }
    return step;
}

static uint64_t find_loaded_table(Caller *caller) {
    g_auto(Txn) txn = {0};
    Table *table = store_read(caller, &txn) ? table_if_any(&txn, "loaded") : NULL;
    return table != NULL ? table->id : 0;
}

/* It covers the feed of one table too, which must end where its rows do. */
static uint64_t take_digest(TestStore *store) {
    g_autoptr(GString) text = test_store_describe(store);
    uint64_t loaded = find_loaded_table(&store->caller);
    g_autofree char *feed = loaded != 0 ? feed_text(store, loaded, 0) : NULL;
    g_string_append(text, feed != NULL ? feed : "");
    return XXH3_64bits(text->str, text->len);
}

static void toggle_index(Table *table, Bytes name) {
    const Index *index = table != NULL ? index_named(table, name) : NULL;
    if (index != NULL) {
        index_drop(table, index);
    } else if (table != NULL) {
        index_create(table, name);
    }
}

static void commit_step(Txn *txn, void *context) {
    Run *run = context;
    g_autofree char *number = g_strdup_printf("%d\n", run->step);
    const Action note[] = {{.kind = DO_CREATE, .path = "loaded"},
                           {DO_PUT, "loaded/step/d:a", .value = bytes_of_text(number)}};
    actions_apply(txn, &run->actions);
    if (is_special(run->step, SPECIAL_DROP)) {
        actions_apply(txn, &(Actions){&(Action){.kind = DO_DROP, .path = "loaded"}, 1});
    }
    bool creates = run->step == 1 || is_special(run->step, SPECIAL_DROP);
    actions_apply(txn, creates ? &(Actions){note, 2} : &(Actions){note + 1, 1});
    if (is_special(run->step, SPECIAL_INDEX)) {
        toggle_index(table_if_any(txn, "loaded"), LITERAL("d:b,d:a"));
        toggle_index(table_if_any(txn, "t0"), LITERAL("f0:00"));
    }
}

static bool import_rows(Run *run) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "key,d:a,d:b\nstep,%d,\n", run->step);
    for (int i = 0; i < IMPORTED_ROWS; i++) {
        g_string_append_printf(text, "%d,%0*d,%d\n", i * 37 % 1000, i % 90 + 1, run->step, i % 7);
    }
    /* Blank lines make every other file large enough for a bulk transaction. */
    if (run->step / PERIOD % 2 == 1) {
        memset(buffer_extend(text, PADDING_BYTES), '\n', PADDING_BYTES);
    }
    ImportOptions options = {.table = find_loaded_table(&run->store.caller),
                             .scratch = g_get_tmp_dir()};
    g_autoptr(Importer) importer =
        options.table != 0 ? import_new(&options, &run->store.error) : NULL;
    return importer != NULL && import_feed(importer, &run->store.caller, bytes_of_buffer(text)) &&
           import_commit(importer, &run->store.caller);
}

static bool is_refusal(int code) {
    return code == ENOENT || code == EEXIST || code == ERANGE || code == EPERM || code == ENOTEMPTY;
}

static bool transact(Run *run, unsigned seed) {
    Caller *caller = &run->store.caller;
    g_auto(Workload) workload = workload_new(seed * 1000 + (unsigned)run->step);
    for (int tries = run->step % PERIOD == 0 ? 0 : TRIES; tries > 0; tries--) {
        run->actions = workload_next(&workload, test_clock);
        if (store_write(caller, GROWTH_SMALL, commit_step, run)) {
            return true;
        }
        if (!is_refusal(caller->error->code)) {
            return false;
        }
        error_clear(caller->error);
    }
    run->actions = (Actions){0};
    return store_write(caller, GROWTH_SMALL, commit_step, run);
}

static void note_digest(Run *run) {
    if (run->digests != NULL) {
        run->digests[run->step] = take_digest(&run->store);
    }
}

static bool take_step(Run *run) {
    note_digest(run);
    run->progress->begun = ++run->step;
    bool is_committed =
        is_special(run->step, SPECIAL_IMPORT) ? import_rows(run) : transact(run, run->seed);
    if (is_committed) {
        run->progress->committed = run->step;
        test_clock = time_after(run->step);
    }
    return is_committed;
}

static void back_up(Run *run) {
    g_autofree char *path = g_build_filename(run->root, "backup", NULL);
    g_auto(Txn) txn = {0};
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && store_read(&run->store.caller, &txn) &&
        lmdb_engine_create(path, txn.engine, copy_local_store, &(CopyProgress){0})) {
        run->progress->backed_up = run->step;
    }
}

static bool close_store(Run *run) {
    TestStore *store = &run->store;
    Error error = {0};
    if (store->database != NULL && database_close(g_steal_pointer(&store->database), &error)) {
        run->progress->durable = run->progress->committed;
    }
    return !error_is_set(&error) || error_adopt(&store->error, &error);
}

typedef struct {
    Cancellation cancellation;
    Run *run;
    Compaction compaction;
} Interleaver;

static void do_nothing(G_GNUC_UNUSED EngineTxn *txn, G_GNUC_UNUSED void *context) {
}

/* Takes two ordinary steps during a compaction. One is flushed, and one stays in the log. */
static bool interleave_steps(Cancellation *cancellation, Error *error) {
    const Interleaver *interleaver = (Interleaver *)cancellation;
    Run *run = interleaver->run;
    bool is_due = interleaver->compaction.copied_bytes > 0 && run->step % PERIOD == 0;
    if (!is_due || run->step + 2 > run->last) {
        return true;
    }
    Engine *engine = store_engine(run->store.caller.store);
    if (take_step(run) && engine_run(engine, ENGINE_BULK, do_nothing, NULL, error)) {
        take_step(run);
    }
    return !error_is_set(error);
}

/* The store is in use for every other compaction. */
static void compact(Run *run) {
    TestStore *store = &run->store;
    if (run->step / PERIOD / SPECIAL_COUNT % 2 == 0) {
        Interleaver interleaver = {{.check = interleave_steps}, .run = run};
        interleaver.compaction.cancellation = &interleaver.cancellation;
        engine_compact(store_engine(store->caller.store), &interleaver.compaction, &store->error);
    } else if (close_store(run) &&
               lmdb_engine_compact(store->directory, &(Compaction){0}, &store->error)) {
        test_store_try_open(store);
    }
}

static void follow_up(Run *run) {
    TestStore *store = &run->store;
    if (is_special(run->step, SPECIAL_SYNC) &&
        engine_sync(store_engine(store->caller.store), &store->error)) {
        run->progress->durable = run->step;
    } else if (is_special(run->step, SPECIAL_INDEX) && !store->options.janitor) {
        index_await(&store->caller, find_loaded_table(&store->caller), INDEX_EVERY,
                    PATIENCE_ENDLESS);
    } else if (is_special(run->step, SPECIAL_BACKUP)) {
        back_up(run);
    } else if (is_special(run->step, SPECIAL_COMPACT)) {
        compact(run);
    } else if (is_special(run->step, SPECIAL_CATCH_UP)) {
        janitor_catch_up(&store->caller);
    }
}

static bool run_steps(Run *run) {
    TestStore *store = &run->store;
    g_autofree char *directory = g_build_filename(run->root, "store", NULL);
    store->directory = directory;
    store->open = open_flushing_often;
    store->options.clock = test_clock_read;
    store->options.journals_new_tables = true;
    test_clock = START_TIME;
    run->step = test_store_try_open(store) ? find_step(store) : run->last;
    while (!error_is_set(&store->error) && run->step < run->last) {
        if (take_step(run)) {
            follow_up(run);
        }
    }
    if (!error_is_set(&store->error)) {
        note_digest(run);
    }
    return close_store(run) && !error_is_set(&store->error);
}

bool script_run(const Script *script, const char *root, int last, bool background,
                Milestones *progress) {
    Run run = {.store.options.janitor = background,
               .root = root,
               .progress = progress,
               .seed = script->seed,
               .last = last};
    return run_steps(&run);
}

void script_learn(Script *script, unsigned seed, int steps) {
    char *root = scratch_make();
    Run run = {.root = root,
               .progress = &(Milestones){0},
               .seed = seed,
               .digests = script->digests,
               .last = steps};
    script->seed = seed;
    run_steps(&run);
    assert_no_error(&run.store.error);
    scratch_remove(root);
}

static void check_all(TestStore *store) {
    g_auto(CheckReport) report = {0};
    g_auto(Txn) txn = {0};
    if (store_read(&store->caller, &txn) && check_store(&txn, index_check_table, NULL, &report) &&
        report.problems > 0) {
        error_set(&store->error, EIO, "%s", report.lines->str);
    }
}

static void finish_builds(TestStore *store) {
    index_await(&store->caller, find_loaded_table(&store->caller), INDEX_EVERY, PATIENCE_ENDLESS);
    check_all(store);
}

static bool verify(const Script *script, const char *root, const char *name, int least, int most,
                   bool read_only) {
    g_autofree char *directory = g_build_filename(root, name, NULL);
    TestStore store = {.directory = directory,
                       .open = read_only ? open_read_only : open_plain,
                       .options = {.read_only = read_only, .clock = test_clock_read}};
    test_clock = START_TIME;
    if (test_store_try_open(&store)) {
        check_all(&store);
        int step = find_step(&store);
        if (step < least || step > most) {
            error_set(&store.error, EIO, "it is at step %d, not %d to %d", step, least, most);
        } else if (take_digest(&store) != script->digests[step]) {
            error_set(&store.error, EIO, "it differs from what step %d left", step);
        } else if (step > 0 && !read_only) {
            finish_builds(&store);
        }
    }
    if (error_is_set(&store.error)) {
        g_printerr("%s: %s: %s\n", name, g_strerror(store.error.code), store.error.message);
    }
    return !error_is_set(&store.error);
}

/* Whatever an unfinished backup has left is refused, or is whole. */
static bool verify_unfinished_backup(const Script *script, const char *root) {
    g_autofree char *directory = g_build_filename(root, "backup", NULL);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    TestStore store = {
        .directory = directory, .open = open_plain, .options.clock = test_clock_read};
    test_clock = START_TIME;
    if (listing == NULL || g_dir_read_name(listing) == NULL || !test_store_try_open(&store)) {
        return true;
    }
    int step = find_step(&store);
    return is_special(step, SPECIAL_BACKUP) && take_digest(&store) == script->digests[step];
}

bool script_verify(const Script *script, const char *root, int least, const Milestones *progress,
                   bool read_only) {
    pid_t child = fork_test_child();
    if (child == 0) {
        int backup = progress->backed_up;
        _exit(!verify(script, root, "store", least, progress->begun, read_only && least > 0) ||
              !(backup > 0 ? verify(script, root, "backup", backup, backup, true)
                           : verify_unfinished_backup(script, root)));
    }
    return await_child(child) == 0;
}
