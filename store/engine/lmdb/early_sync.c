#include "store/engine/lmdb/early_sync.h"

static void *run_sync(void *context) {
    EarlySync *sync = context;
    disk_sync(sync->file, &sync->failure);
    sync->is_running = false;
    return NULL;
}

void early_sync_start(EarlySync *sync, const File *file) {
    if (sync->is_running) {
        return;
    }
    g_clear_pointer(&sync->thread, g_thread_join);
    sync->file = file;
    sync->is_running = true;
    sync->thread = g_thread_try_new("widefs-early", run_sync, sync, NULL);
    if (sync->thread == NULL) {
        sync->is_running = false;
    }
}

bool early_sync_finish(EarlySync *sync, Error *error) {
    g_clear_pointer(&sync->thread, g_thread_join);
    return !error_is_set(&sync->failure) || error_adopt(error, &sync->failure);
}
