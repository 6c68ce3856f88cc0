#include "fs/fuse/mount_point.h"
#include "index/database.h"
#include "store/engine/lmdb/lmdb_engine.h"
#include "store/engine/open.h"
#include "store/janitor.h"
#include "store/row_count.h"
#include "tools/client/client.h"
#include "tools/commands.h"
#include "tools/upkeep.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

static char *measure_directory(const char *directory) {
    uint64_t bytes = 0;
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    const char *name = listing != NULL ? g_dir_read_name(listing) : NULL;
    for (; name != NULL; name = g_dir_read_name(listing)) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        bytes += stat(path, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
    }
    return g_format_size(bytes);
}

/* Deletes expired and dropped data, so that compaction does not copy it, and counts old tables. */
static bool prepare(const char *store, Cancellation *cancellation, Error *error) {
    OpenOptions options = {.must_exist = true, .purpose = "being compacted"};
    Engine *engine = engine_open(store, &options, error);
    Database *database = engine != NULL ? database_open(engine, &(StoreOptions){0}, error) : NULL;
    if (database != NULL) {
        Caller caller = {database_store(database), .error = error, .cancellation = cancellation};
        janitor_catch_up(&caller);
        row_counts_add_missing(&caller);
        database_close(database, error);
    }
    return !error_is_set(error);
}

static void compact_unmounted(const char *store, Error *error) {
    Meter meter;
    Compaction compaction = {.cancellation = &meter.cancellation};
    meter_start(&meter, "compacting", NULL, &compaction.copied_bytes);
    if (prepare(store, &meter.cancellation, error)) {
        lmdb_engine_compact(store, &compaction, error);
    }
    meter_stop(&meter);
}

/* The mount decides who may compact, so the file is not opened for writing. */
static void compact_mounted(const char *mount_point, Error *error) {
    g_auto(Client) client = {0};
    if (!client_open_in(&client, mount_point, mount_point, O_RDONLY)) {
        error_set_errno(error, "%s", mount_point);
        return;
    }
    client.request.kind = REQUEST_COMPACT_STORE;
    client_call(&client, "compacting", NULL, NULL, error);
}

static ExitStatus run(char **operands) {
    Error error = {0};
    g_autofree char *store = upkeep_find_store(operands[0], &error);
    if (store == NULL) {
        return command_conclude(&error);
    }
    if (location_is_cluster(store)) {
        command_say(ENGINE_CANNOT_COMPACT);
        return STATUS_FAILED;
    }
    g_autofree char *before = measure_directory(store);
    g_autofree char *mount_point = mount_point_of_store(store);
    if (mount_point != NULL && !mount_point_is_dead(mount_point)) {
        compact_mounted(mount_point, &error);
    } else {
        compact_unmounted(store, &error);
    }
    if (!error_is_set(&error)) {
        g_autofree char *after = measure_directory(store);
        printf("compacted from %s to %s\n", before, after);
    }
    return command_conclude(&error);
}

const Command COMPACT_COMMAND = {
    .name = "compact",
    .operands = "STORE|MOUNTPOINT",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Give a store's free space back to the disk",
    .description = "Readers and writers of a mounted store go on. Its disk needs room for a copy "
                   "of the data\nin use. A crash or an interruption loses nothing.\n",
    .run = run,
};
