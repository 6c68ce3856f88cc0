/*
 * Many clients overwrite, expire and scan for a while. In the second half one more holds a listing
 * and an export open. The daemon's memory and the store's size must not grow from the second
 * quarter to the last.
 */
#include "tests/load/client.h"
#include "tests/load/daemon.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    ROWS = 2000,
    /* So few that they all have their versions early in a run. */
    LARGE_CELLS = 20,
    QUARTERS = 4,
    /* The log and the in-memory table fill and empty. */
    SLACK_KIB = 32 << 10,
};

static int seconds = 600;
static int client_count = 64;

static const GOptionEntry OPTIONS[] = {
    {"seconds", 0, 0, G_OPTION_ARG_INT, &seconds, "How long (600)", "N"},
    {"clients", 0, 0, G_OPTION_ARG_INT, &client_count, "How many (64)", "N"},
    {0},
};

static struct {
    atomic_bool is_over;
    atomic_ulong operations;
} * shared;

static const char *table;

static void operate(GRand *random, GString *text) {
    int row = g_rand_int_range(random, 0, ROWS);
    int kind = g_rand_int_range(random, 0, 100);
    if (kind < 50) {
        fill_from_seed(text, kind == 0 ? 20000 : 100, g_rand_int(random));
        MUST(write_path(PATH("%s/%04d/f:%s", table, kind == 0 ? row % LARGE_CELLS : row,
                             kind == 0 ? "large" : "small"),
                        O_CREAT | O_TRUNC, bytes_of_buffer(text)));
    } else if (kind < 75) {
        /* Each of these rows is new, so only expiry keeps their number level. */
        g_string_printf(text,
                        "{\"key\":\"brief%u\",\"put\":{\"f:small\":\"%*d\"},\"ttl\":\"2s\"}\n",
                        g_rand_int(random), 500, row);
        MUST(write_path(PATH("%s/.mutate", table), 0, bytes_of_buffer(text)));
    } else if (kind < 90) {
        MUST(read_path(PATH("%s/%04d/f:small", table, row), text));
    } else if (kind < 99) {
        MUST(list_path(PATH("%s/.after/%04d/.limit/50", table, row), text));
    } else {
        MUST(read_path(PATH("%s/.where/f:small like '%%%d'/.count", table, row), text));
    }
}

static void work(unsigned number) {
    g_autoptr(GRand) random = g_rand_new_with_seed(number);
    g_autoptr(GString) text = g_string_new(NULL);
    for (; !shared->is_over; shared->operations++) {
        operate(random, text);
    }
}

static void make_table(void) {
    MUST(mkdir(table, 0755));
    MUST(setxattr(table, "user.versions", "2", 1, 0));
    MUST(mkdir(PATH("%s/.index/f:small", table), 0755));
    g_autoptr(GString) rows = g_string_new("key,f:small\n");
    for (int row = 0; row < ROWS; row++) {
        g_string_append_printf(rows, "%04d,%d\n", row, row);
    }
    MUST(write_path(PATH("%s/.import.csv", table), 0, bytes_of_buffer(rows)));
}

typedef struct {
    uint64_t memory_kib;
    uint64_t store_kib;
} Sizes;

static void take_sample(pid_t daemon, const char *store, Sizes *highest) {
    g_autoptr(GString) text = g_string_new(NULL);
    MUST(read_path(PATH("/proc/%d/status", daemon), text));
    uint64_t memory = g_ascii_strtoull(strchr(strstr(text->str, "RssAnon"), ':') + 1, NULL, 10);
    highest->memory_kib = MAX(highest->memory_kib, memory);
    uint64_t size = 0;
    g_autoptr(GDir) files = g_dir_open(store, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files)) != NULL;) {
        struct stat status;
        size += stat(PATH("%s/%s", store, name), &status) == 0 ? (uint64_t)status.st_blocks / 2 : 0;
    }
    highest->store_kib = MAX(highest->store_kib, size);
}

static Sizes watch_quarter(pid_t daemon, const char *store, int quarter) {
    Sizes highest = {0};
    gint64 end = g_get_monotonic_time() + (gint64)seconds * G_USEC_PER_SEC / QUARTERS;
    do {
        g_usleep(G_USEC_PER_SEC / 4);
        take_sample(daemon, store, &highest);
    } while (g_get_monotonic_time() < end);
    printf("quarter %d: %lu operations so far, at most %" PRIu64 " KiB of memory and %" PRIu64
           " KiB on disk\n",
           quarter + 1, shared->operations, highest.memory_kib, highest.store_kib);
    fflush(stdout);
    return highest;
}

static bool has_grown(uint64_t before, uint64_t after) {
    return after > before + before / 4 + SLACK_KIB;
}

int main(G_GNUC_UNUSED int argc, char **argv) {
    char **operands = client_parse_options(argv, DAEMON_OPERANDS, OPTIONS);
    shared = client_share(sizeof *shared);
    pid_t daemon = daemon_start(operands);
    table = PATH("%s/default/soak", operands[2]);
    make_table();
    clients_start((unsigned)client_count, work);
    watch_quarter(daemon, operands[1], 0);
    Sizes before = watch_quarter(daemon, operands[1], 1);

    DIR *listing = opendir(table);
    MUST(listing != NULL && readdir(listing) != NULL ? 0 : -1);
    int export = MUST(open(PATH("%s/.dump.jsonl", table), O_RDONLY));
    MUST(read(export, &(char){0}, 1));
    watch_quarter(daemon, operands[1], 2);
    Sizes after = watch_quarter(daemon, operands[1], 3);
    closedir(listing);
    close(export);

    shared->is_over = true;
    clients_await((unsigned)client_count);
    daemon_stop(daemon);
    daemon_check(operands);
    /* A sanitizer holds on to freed memory. */
    if (g_getenv("WIDEFS_SANITIZED") == NULL && has_grown(before.memory_kib, after.memory_kib)) {
        client_fail("the memory has grown");
    }
    if (has_grown(before.store_kib, after.store_kib)) {
        client_fail("the store has grown");
    }
    return 0;
}
