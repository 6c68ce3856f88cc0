/*
 * Each value that is put starts with a name of its own, such as "v17_", which stays with it through
 * all that follows. So the bytes alone tell which copies a TTL must take, and which it must leave.
 */
#include "tests/unit/late_ttl_round.h"

#include "index/api/rename.h"
#include "index/api/write.h"
#include "store/journal/past.h"

enum {
    TABLES = 2,
    STEPS = 90,
    TTL_MS = 500,
    TWO_DAYS_MS = 2 * 24 * 60 * 60 * 1000,
};

static const char *const TABLE_NAMES[TABLES] = {"t0", "t1"};
static const char *const FAMILIES[] = {"f", "g", "h"};

/* A snapshot or a position, and what the table held then. */
typedef struct {
    int table;
    char when[24];
    char *contents;
} Moment;

typedef struct {
    TestStore *store;
    unsigned seed;
    GRand *random;
    int values;
    GArray *moments;
    /* The names of the values that a restore has left in two cells, which then live apart. */
    GHashTable *doubled;
} Round;

static int pick(const Round *round, int count) {
    return g_rand_int_range(round->random, 0, count);
}

static uint64_t id_of(const Round *round, int table) {
    return table_id_of(round->store, TABLE_NAMES[table]);
}

static char *any_row(const Round *round) {
    return g_strdup_printf("t%d/r%d", pick(round, TABLES), pick(round, 3));
}

static char *any_cell(const Round *round) {
    g_autofree char *row = any_row(round);
    return g_strdup_printf("%s/%s:c", row, FAMILIES[pick(round, G_N_ELEMENTS(FAMILIES))]);
}

/* The path of a cell that exists, or NULL if the table that was picked has none. */
static char *stored_cell(const Round *round) {
    int table = pick(round, TABLES);
    g_autofree char *contents = text_at(round->store, id_of(round, table), NULL);
    g_auto(GStrv) lines = g_strsplit(contents, "\n", -1);
    int count = (int)g_strv_length(lines);
    int first = count > 0 ? pick(round, count) : 0;
    for (int i = 0; i < count; i++) {
        const char *line = lines[(first + i) % count];
        if (strstr(line, "=v") != NULL) {
            return g_strdup_printf("t%d/%.*s", table, (int)strcspn(line, "="), line);
        }
    }
    return NULL;
}

static void note_moment(Round *round, bool as_snapshot) {
    Moment moment = {.table = pick(round, TABLES)};
    uint64_t id = id_of(round, moment.table);
    if (as_snapshot) {
        g_snprintf(moment.when, sizeof moment.when, "s%u", round->moments->len);
        assert_int_equal(try_snapshot(round->store, id, moment.when, true), 0);
    } else {
        when_text(moment.when, newest_position(round->store, TABLE_NAMES[moment.table]));
    }
    moment.contents = text_at(round->store, id, NULL);
    g_array_append_val(round->moments, moment);
}

static void restore_any_moment(const Round *round) {
    if (round->moments->len > 0) {
        const Moment *moment =
            &g_array_index(round->moments, Moment, pick(round, (int)round->moments->len));
        RestoreRequest request = {.scope.table = id_of(round, moment->table),
                                  .when = bytes_of_text(moment->when)};
        try_restore(round->store, request, &(RevertResult){0});
    }
}

static void rename_any_family(Txn *txn, void *context) {
    const int *choice = context;
    rename_family(table_named(txn, TABLE_NAMES[*choice % TABLES]),
                  bytes_of_text(FAMILIES[*choice / TABLES]),
                  bytes_of_text(FAMILIES[(*choice / TABLES + 1) % (int)G_N_ELEMENTS(FAMILIES)]));
}

static void put_new_value(Round *round, const char *path) {
    g_autofree char *value = g_strdup_printf("v%d_", round->values++);
    ACT(round->store, DO_PUT, path, .value = bytes_of_text(value));
}

/* A step may be refused, as a rename onto a row with cells is. */
static void take_step(Round *round) {
    TestStore *store = round->store;
    g_autofree char *cell = stored_cell(round);
    g_autofree char *target = any_cell(round);
    g_autofree char *row = any_row(round);
    g_autofree char *other_row = any_row(round);
    int choice = pick(round, 100);
    test_clock += 10;
    if (cell == NULL || choice < 18) {
        put_new_value(round, target);
    } else if (choice < 30) {
        TRY(store, DO_APPEND, cell, .value = LITERAL("x"));
    } else if (choice < 48) {
        TRY(store, DO_MOVE, cell, target);
    } else if (choice < 52) {
        g_autofree char *loose = g_strconcat(row, "/loose", NULL);
        if (TRY(store, DO_MOVE, cell, loose) == 0 && TRY(store, DO_MOVE, loose, target) != 0) {
            error_clear(&store->error);
            ACT(store, DO_REMOVE, loose);
        }
    } else if (choice < 62) {
        TRY(store, DO_MOVE, row, other_row);
    } else if (choice < 67) {
        TRY(store, DO_REMOVE, choice % 2 == 0 ? cell : row);
    } else if (choice < 73) {
        int renamed = pick(round, TABLES * G_N_ELEMENTS(FAMILIES));
        write_transaction(&store->caller, (WriteOptions){.growth = GROWTH_SMALL}, rename_any_family,
                          &renamed);
    } else if (choice < 79) {
        restore_any_moment(round);
    } else if (choice < 97) {
        note_moment(round, choice % 2 == 0);
    } else {
        test_clock += TWO_DAYS_MS;
        test_store_catch_up(store);
    }
    assert_int_not_equal(store->error.code, EIO);
    error_clear(&store->error);
}

/*
 * The names of the values in the stored cells whose paths match, older versions too. It also notes
 * those that are in two cells.
 */
static GHashTable *names_in(const Round *round, const char *pattern) {
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Txn) txn = {0};
    assert_true(store_read(&round->store->caller, &txn));
    g_autoptr(GString) all = g_string_new(NULL);
    store_describe(&txn, all);
    g_auto(GStrv) lines = g_strsplit(all->str, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        const char *value = g_pattern_match_simple(pattern, *line) ? strstr(*line, "=v") : NULL;
        for (; value != NULL; value = strstr(value + 1, "=v")) {
            char *name = g_strndup(value + 1, strcspn(value, "_"));
            void *known_in = g_hash_table_lookup(names, name);
            if (known_in != NULL && known_in != line) {
                g_hash_table_add(round->doubled, g_strdup(name));
            }
            g_hash_table_replace(names, name, line);
        }
    }
    return names;
}

static bool has_any(const char *text, GHashTable *names) {
    GHashTableIter each;
    void *name = NULL;
    g_hash_table_iter_init(&each, names);
    while (g_hash_table_iter_next(&each, &name, NULL)) {
        if (strstr(text, name) != NULL) {
            return true;
        }
    }
    return false;
}

typedef struct {
    /* The values that the TTL has ended. */
    GHashTable *ended;
    /* A family's TTL also takes what has left the family, which the round does not follow. */
    bool takes_more;
} Outcome;

static void check_moment(const Round *round, const Moment *moment, const Outcome *outcome) {
    g_autofree char *found = text_at(round->store, id_of(round, moment->table), moment->when);
    if (found == NULL) {
        assert_int_equal(round->store->error.code, ERANGE);
        error_clear(&round->store->error);
        return;
    }
    g_auto(GStrv) lines = g_strsplit(moment->contents, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        if (strchr(*line, '=') == NULL) {
            continue;
        }
        g_autofree char *whole = g_strconcat(*line, "\n", NULL);
        bool is_there = strstr(found, whole) != NULL;
        bool must_go = has_any(*line, outcome->ended) && !has_any(*line, round->doubled);
        bool must_stay = !has_any(*line, outcome->ended) && !outcome->takes_more;
        if (is_there ? must_go : must_stay) {
            fail_msg("MODEL_SEED=%u: t%d at %s %s %s", round->seed, moment->table, moment->when,
                     is_there ? "still has" : "has lost", *line);
        }
    }
}

static void check_feed(const Round *round, int table, const Outcome *outcome) {
    uint64_t id = id_of(round, table);
    Txn txn = {0};
    Position earliest = journal_status(journal_begin(&round->store->caller, &txn, id)).earliest;
    txn_end(&txn);
    g_autofree char *feed = feed_text(round->store, id, earliest);
    g_auto(GStrv) words = g_strsplit_set(feed, " >\n", -1);
    for (char **word = words; *word != NULL; word++) {
        if (has_any(*word, outcome->ended) && !has_any(*word, round->doubled)) {
            fail_msg("MODEL_SEED=%u: the feed of t%d still has %s", round->seed, table, *word);
        }
    }
}

static void check_every_path(const Round *round, const Outcome *outcome) {
    for (guint i = 0; i < round->moments->len; i++) {
        check_moment(round, &g_array_index(round->moments, Moment, i), outcome);
    }
    for (int table = 0; table < TABLES; table++) {
        check_feed(round, table, outcome);
    }
}

/* Sets a TTL on the cell, its row or its family. */
static void set_late_ttl(const Round *round, const char *cell, Outcome *outcome) {
    g_auto(GStrv) parts = g_strsplit_set(cell, "/:", -1);
    g_autofree char *row = g_strdup_printf("%s/%s", parts[0], parts[1]);
    int choice = pick(round, 3);
    outcome->takes_more = choice == 2;
    g_autofree char *pattern = choice == 2 ? g_strdup_printf("%s/*/%s:*", parts[0], parts[2])
                                           : g_strconcat(choice == 0 ? cell : row, "*", NULL);
    outcome->ended = names_in(round, pattern);
    if (choice == 2) {
        ACT(round->store, DO_SET, parts[0], parts[2], .setting = SETTING_TTL, .number = TTL_MS);
    } else {
        ACT(round->store, DO_EXPIRE, choice == 0 ? cell : row, .expires = test_clock + TTL_MS);
    }
}

static void end_by_ttl(const Round *round, const char *cell) {
    Outcome outcome = {0};
    set_late_ttl(round, cell, &outcome);
    if (pick(round, 3) == 0) {
        TRY(round->store, DO_REMOVE, cell);
        error_clear(&round->store->error);
    }
    test_clock += TTL_MS;
    check_every_path(round, &outcome);
    test_store_catch_up(round->store);
    check_every_path(round, &outcome);
    assert_store_is_sound(round->store);
    g_hash_table_unref(outcome.ended);
}

void late_ttl_round_run(TestStore *store, unsigned seed) {
    Round round = {.store = store,
                   .seed = seed,
                   .random = g_rand_new_with_seed(seed),
                   .moments = g_array_new(FALSE, FALSE, sizeof(Moment)),
                   .doubled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (int table = 0; table < TABLES; table++) {
        ACT(store, DO_CREATE, TABLE_NAMES[table]);
        ACT(store, DO_SET, TABLE_NAMES[table], .setting = SETTING_VERSIONS,
            .number = 1 + 2 * pick(&round, 2));
    }
    char *cell = NULL;
    for (int step = 0; step < STEPS || cell == NULL; step++) {
        take_step(&round);
        g_hash_table_unref(names_in(&round, "*"));
        g_free(cell);
        cell = stored_cell(&round);
    }
    end_by_ttl(&round, cell);
    g_free(cell);
    for (guint i = 0; i < round.moments->len; i++) {
        Moment *moment = &g_array_index(round.moments, Moment, i);
        if (moment->when[0] == 's') {
            try_snapshot(store, id_of(&round, moment->table), moment->when, false);
        }
        g_free(moment->contents);
    }
    g_array_unref(round.moments);
    g_hash_table_unref(round.doubled);
    g_rand_free(round.random);
}
