#include "store/base/early_sync.h"

#include <errno.h>
#include <stdbool.h>
#include <unistd.h>

static void *run_sync(void *context) {
    EarlySync *sync = context;
    if (fdatasync(sync->descriptor) != 0) {
        sync->failure = errno;
    }
    sync->is_running = false;
    return NULL;
}

void early_sync_start(EarlySync *sync, int descriptor) {
    if (sync->is_running) {
        return;
    }
    g_clear_pointer(&sync->thread, g_thread_join);
    sync->descriptor = descriptor;
    sync->is_running = true;
    sync->thread = g_thread_try_new("widefs-early", run_sync, sync, NULL);
    if (sync->thread == NULL) {
        sync->is_running = false;
    }
}

int early_sync_finish(EarlySync *sync) {
    g_clear_pointer(&sync->thread, g_thread_join);
    return sync->failure;
}
