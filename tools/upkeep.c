#include "tools/upkeep.h"

#include "fs/fuse/mount_point.h"
#include "store/copy.h"
#include "store/engine/lmdb/lmdb_engine.h"
#include "store/engine/open.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_PROCESS_IDS = 8,
    /* A shell reports a death by signal as this plus the signal's number. */
    SIGNAL_STATUS_BASE = 128,
};

static volatile sig_atomic_t is_interrupted;
static volatile sig_atomic_t child_process;

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void handle_interrupts(void (*handler)(int number)) {
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (signal(numbers[i], handler) == SIG_IGN) {
            signal(numbers[i], SIG_IGN);
        }
    }
}

char *upkeep_find_store(const char *argument, Error *error) {
    g_autofree char *path = mount_point_resolve(argument, &(Error){0});
    g_autofree char *mounted = path != NULL ? mount_point_store(path) : NULL;
    if (mounted == NULL) {
        return g_strdup(path != NULL ? path : argument);
    }
    if (!location_is_cluster(mounted) && !mount_point_is_dead(path) &&
        !lmdb_engine_is_owned(mounted)) {
        error_set(error, ENOENT,
                  "the store of %s has been moved from %s since it was mounted; name the store",
                  path, mounted);
        return NULL;
    }
    return g_steal_pointer(&mounted);
}

static void pass_on_signal(int number) {
    kill(child_process, number);
}

/* Forks, and returns true in the child. The parent waits, and exits with the child's status. */
static bool continue_in_child(void) {
    fflush(stdout);
    pid_t child = fork();
    if (child < 0) {
        return false;
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return true;
    }
    child_process = child;
    handle_interrupts(pass_on_signal);
    int status = 0;
    if (waitpid(child, &status, 0) != child) {
        _exit(STATUS_FAILED);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS_BASE + WTERMSIG(status));
}

/*
 * The store tells processes apart by process id, and a daemon in another container may have the
 * same id as this process. The open then fails with EUSERS, and is retried in a forked child, which
 * has another id.
 */
Engine *upkeep_open(const char *store, Error *error) {
    OpenOptions options = {.read_only = true, .must_exist = true, .may_visit = true};
    Engine *engine = engine_open(store, &options, error);
    for (int ids = 1; engine == NULL && error->code == EUSERS && ids < MOST_PROCESS_IDS; ids++) {
        if (!continue_in_child()) {
            break;
        }
        error_clear(error);
        engine = engine_open(store, &options, error);
    }
    return engine;
}

static void copy_to(EngineTxn *source, bool is_local, const char *target, CopyProgress *progress) {
    if (!location_is_cluster(target)) {
        lmdb_engine_create(target, source, is_local ? copy_local_store : copy_store, progress);
        return;
    }
    Engine *engine = engine_open(target, &(OpenOptions){0}, engine_error(source));
    if (engine != NULL) {
        copy_store(source, engine, progress);
        engine_close(engine, engine_error(source));
    }
}

static bool copy(const char *store, const char *target, Error *error) {
    Engine *engine = upkeep_open(store, error);
    if (engine == NULL) {
        return false;
    }
    Meter meter;
    CopyProgress progress = {.cancellation = &meter.cancellation};
    EngineTxn *source = engine_snapshot(engine, error);
    if (source != NULL) {
        meter_start(&meter, "copying", NULL, &progress.bytes);
        copy_to(source, !location_is_cluster(store), target, &progress);
        meter_stop(&meter);
        engine_release(source);
    }
    if (engine_close(engine, error) && !error_is_set(error)) {
        g_autofree char *size = g_format_size(progress.bytes);
        printf("copied %" G_GUINT64_FORMAT " records, %s\n", progress.records, size);
    }
    return !error_is_set(error);
}

ExitStatus upkeep_run_copy(char **operands) {
    Error error = {0};
    g_autofree char *store = upkeep_find_store(operands[0], &error);
    if (store != NULL) {
        copy(store, operands[1], &error);
    }
    return command_conclude(&error);
}

static void note_interrupt(G_GNUC_UNUSED int number) {
    is_interrupted = true;
}

static bool take_reading(Cancellation *cancellation, Error *error) {
    Meter *meter = (Meter *)cancellation;
    meter->sampled = *meter->count;
    if (is_interrupted) {
        return error_set(error, EINTR, "interrupted");
    }
    return true;
}

static void measure(void *context, uint64_t *done, uint64_t *total) {
    *done = ((Meter *)context)->sampled;
    *total = 0;
}

void meter_start(Meter *meter, const char *label, const char *unit, const uint64_t *count) {
    *meter = (Meter){.cancellation.check = take_reading, .count = count};
    meter->progress = progress_start((ProgressOptions){label, unit, measure, meter});
    handle_interrupts(note_interrupt);
}

void meter_stop(Meter *meter) {
    handle_interrupts(SIG_DFL);
    progress_end(meter->progress);
}
