#include "fs/tree/daemon.h"

#include "fs/fuse/mount_point.h"
#include "store/base/heap.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    NEW_STORE_MODE = 0755,
    ARENAS_UNDER_A_LIMIT = 2,
};

void daemon_fill_standard_streams(void) {
    int spare = 0;
    do {
        spare = open("/dev/null", O_RDWR);
    } while (spare >= 0 && spare <= STDERR_FILENO);
    close(spare);
}

static void adapt_to_resource_limits(void) {
    /* Each large export and each client takes a descriptor, and the soft limit is mostly 1,024. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    /* The C library would set 64 MiB of addresses aside for each thread that allocates. */
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
        mallopt(M_ARENA_MAX, ARENAS_UNDER_A_LIMIT);
    }
}

void daemon_prepare(void) {
    /* When these signals are ignored, the call that caused them fails with an error instead. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    adapt_to_resource_limits();
    heap_enable_trimming();
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
void daemon_stop_at_signals(GSourceFunc stop, void *context) {
    const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction inherited;
        sigaction(signals[i], NULL, &inherited);
        if (inherited.sa_handler != SIG_IGN) {
            g_unix_signal_add(signals[i], stop, context);
        }
    }
}

char *daemon_resolve_store(const char *store) {
    char *resolved = location_is_cluster(store) ? g_strdup(store) : realpath(store, NULL);
    if (resolved != NULL) {
        return resolved;
    }
    g_autofree char *absolute = g_canonicalize_filename(store, NULL);
    g_autofree char *directory = g_path_get_dirname(absolute);
    g_autofree char *name = g_path_get_basename(absolute);
    g_autofree char *parent = realpath(directory, NULL);
    return g_build_filename(parent != NULL ? parent : directory, name, NULL);
}

/* False after a failure, which opening the database will then meet and report. */
static bool holds_nothing(Engine *engine) {
    Error error = {0};
    EngineTxn *snapshot = engine_snapshot(engine, &error);
    if (snapshot == NULL) {
        return false;
    }
    bool is_empty = engine_is_empty(snapshot);
    engine_release(snapshot);
    return is_empty && !error_is_set(&error);
}

/* A read-only mount cannot note its place in the store, so the mount table is asked. */
static void name_other_mount(const char *store, Error *error) {
    g_autofree char *elsewhere = mount_point_of_store(store);
    if (elsewhere != NULL && strstr(error->message, elsewhere) == NULL) {
        error_add_context(error, "mounted at %s", elsewhere);
    }
}

Database *daemon_open(const DaemonStore *wanted, bool *is_new, Error *error) {
    Engine *engine = engine_open(wanted->store, &wanted->open, error);
    if (engine == NULL) {
        if (error->code == EBUSY) {
            name_other_mount(wanted->store, error);
        }
        return NULL;
    }
    StoreOptions options = {.read_only = wanted->open.read_only,
                            .janitor = true,
                            .scratch = location_is_cluster(wanted->store) ? NULL : wanted->store,
                            .access = {getuid(), getgid(), NEW_STORE_MODE},
                            .report = wanted->report,
                            .report_context = wanted->report_context,
                            .journals_new_tables = true,
                            .journal_listener = wanted->journal_listener,
                            .journal_context = wanted->report_context};
    *is_new = holds_nothing(engine);
    return database_open(engine, &options, error);
}
