/*
 * Tells a thread's watcher of its waits. The watcher may take a lock when a wait ends, so no wait
 * ends while the thread has something that others wait for, such as a link or a hold.
 */
#include "store/engine/mongo/cluster.h"

static _Thread_local RemoteWatcher *watcher;
static _Thread_local unsigned depth;

void watcher_set(RemoteWatcher *new_watcher) {
    assert(depth == 0);
    watcher = new_watcher;
}

void remote_wait_begin(void) {
    depth++;
    if (depth == 1 && watcher != NULL) {
        watcher->begin_wait(watcher);
    }
}

void remote_wait_end(void) {
    depth--;
    if (depth == 0 && watcher != NULL) {
        watcher->end_wait(watcher);
    }
}
