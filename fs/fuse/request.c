#include "fs/fuse/request.h"

#include "fs/fuse/handle.h"
#include "fs/fuse/loop.h"
#include "fs/fuse/process.h"

enum {
    ADMISSION_PATIENCE_MS = 50,
    SIGNAL_CHECK_MICROS = 20 * 1000,
    PAUSE_MICROS = 1000,
};

static void note_changes(Caller *caller, const Change *changes, size_t count) {
    Request *request = (Request *)caller;
    request->must_sync |= request->fs->sync_commits;
    for (size_t i = 0; i < count; i++) {
        NotedChange *noted = arena_take(&request->arena, sizeof *noted);
        noted->change = (Change){changes[i].table, arena_copy(&request->arena, changes[i].row),
                                 arena_copy(&request->arena, changes[i].column)};
        noted->next = request->changes;
        request->changes = noted;
    }
}

/*
 * close() returns before the kernel reports a last close. So if that commits, the process's next
 * request must not overtake it, whatever its place. No further request is read meanwhile.
 */
static bool must_not_be_overtaken(const Request *request) {
    const Handle *handle = request->released;
    if (handle == NULL || handle->type->closed == NULL) {
        return false;
    }
    return handle->type->is_settled == NULL || !handle->type->is_settled(handle);
}

static void let_others_begin(const Request *request) {
    if (!must_not_be_overtaken(request)) {
        loop_hand_over(request->fs->loop);
    }
}

static void take_mutex_back(Request *request) {
    if (request->has_lent_mutex) {
        g_mutex_lock(&request->fs->lock);
        request->has_lent_mutex = false;
    }
}

static void release_lock(Request *request) {
    if (request->locked) {
        take_mutex_back(request);
        turn_end(request->fs, &request->turn);
        request->locked = false;
        request->unlocks++;
        g_mutex_unlock(&request->fs->lock);
        loop_hand_over(request->fs->loop);
    }
}

static Request *request_of_watcher(RemoteWatcher *watcher) {
    return (Request *)((char *)watcher - offsetof(Request, remote_watcher));
}

static void begin_remote_wait(RemoteWatcher *watcher) {
    Request *request = request_of_watcher(watcher);
    if (!request->locked) {
        return;
    }
    /* A rename keeps its turns, so that the requests that wait for it stay in order. */
    bool may_unlock = request->caller.cancellation != NULL && request->new_directory == NULL;
    if (may_unlock) {
        release_lock(request);
        return;
    }
    let_others_begin(request);
    request->has_lent_mutex = true;
    g_mutex_unlock(&request->fs->lock);
}

static void end_remote_wait(RemoteWatcher *watcher) {
    take_mutex_back(request_of_watcher(watcher));
}

/* The keys of the visited node's place, or of the request's own if that is NULL. */
static void find_keys(const Request *request, const Node *visited, TurnKey keys[2]) {
    if (visited != NULL) {
        keys[0] = keys[1] = turn_key(visited, BYTES_EMPTY);
        return;
    }
    keys[0] = keys[1] = turn_key(request->node, request->name);
    if (request->new_directory != NULL) {
        keys[1] = turn_key(request->new_directory, request->new_name);
    }
}

/* Returns false if it had to wait. A rename may move the node meanwhile, so it then looks again. */
static bool take_turn(Request *request, const Node *visited) {
    Turn *turn = &request->turn;
    if (visited == NULL && request->node == NULL) {
        turn_end(request->fs, turn);
        return true;
    }
    bool is_prompt = true;
    for (;;) {
        TurnKey keys[2];
        find_keys(request, visited, keys);
        if (turn->link.data != NULL && memcmp(keys, turn->keys, sizeof keys) == 0) {
            return is_prompt;
        }
        turn_end(request->fs, turn);
        memcpy(turn->keys, keys, sizeof keys);
        turn_ask(request->fs, turn);
        if (!turn_has_come(turn)) {
            is_prompt = false;
            let_others_begin(request);
            turn_await(request->fs, turn);
        }
    }
}

bool request_visit(Request *request, Node *node) {
    if (!request->fs->has_turns) {
        return true;
    }
    if (node != NULL) {
        node_hold(node);
    }
    bool is_prompt = take_turn(request, node);
    node_release(request->fs, node);
    return is_prompt;
}

/*
 * The kernel sends one interrupt for any signal, and never restarts the call. No second interrupt
 * follows, so after a harmless signal this keeps polling for a deadly one.
 */
static bool has_deadly_signal(Request *request) {
    if (!fuse_req_interrupted(request->fuse)) {
        return false;
    }
    gint64 now = g_get_monotonic_time();
    if (now < request->next_signal_check) {
        return false;
    }
    /* Programs never retry a close, so only a signal that kills the process interrupts it. */
    bool is_deadly = request->is_closing ? process_is_being_killed(request->thread)
                                         : process_has_ending_signal(request->thread);
    request->next_signal_check = is_deadly ? 0 : now + SIGNAL_CHECK_MICROS;
    return is_deadly;
}

static bool unlock_and_check_signals(Cancellation *cancellation, Error *error) {
    Request *request = (Request *)((char *)cancellation - offsetof(Request, cancellation));
    release_lock(request);
    if (request->fuse == NULL) {
        return true;
    }
    if (atomic_load(&request->fs->closing) || has_deadly_signal(request)) {
        return error_set_quiet(error, EINTR);
    }
    return true;
}

void request_set_user(Request *request, uid_t user) {
    request->user = user;
    request->caller.has_user = true;
    request->caller.user = user;
}

void request_prepare(Request *request, Filesystem *fs, fuse_req_t fuse, Node *node) {
    /* Zeroing the error's message would take longer than some requests do. */
    memset(request, 0, offsetof(Request, error));
    error_clear(&request->error);
    request->caller =
        (Caller){.store = fs->store, .error = &request->error, .committed = note_changes};
    request->fs = fs;
    request->fuse = fuse;
    request->node = node;
    request->cancellation.check = unlock_and_check_signals;
    if (fuse != NULL) {
        const struct fuse_ctx *process = fuse_req_ctx(fuse);
        request_set_user(request, process->uid);
        request->group = process->gid;
        request->thread = process->pid;
    }
}

void request_start(Request *request) {
    Filesystem *fs = request->fs;
    request_relock(request);
    fs->requests++;
    if (fs->has_turns) {
        request->remote_watcher = (RemoteWatcher){begin_remote_wait, end_remote_wait};
        engine_watch_thread(store_engine(fs->store), &request->remote_watcher);
    }
}

void request_begin(Request *request, Filesystem *fs, fuse_req_t fuse, Node *node) {
    request_prepare(request, fs, fuse, node);
    request_start(request);
}

void request_end(Request *request) {
    assert(request->locked && !request->caller.admitted);
    assert(request->changes == NULL && request->stale == NULL);
    if (request->fs->has_turns) {
        engine_watch_thread(store_engine(request->fs->store), NULL);
        turn_end(request->fs, &request->turn);
    }
    g_mutex_unlock(&request->fs->lock);
    arena_free(&request->arena);
}

void request_allow_unlock(Request *request) {
    /* Whoever takes the lock next may be waiting for all admissions to end. */
    store_dismiss(&request->caller);
    request->caller.cancellation = &request->cancellation;
    request->caller.never_waits = false;
}

void request_unlock(Request *request) {
    request_allow_unlock(request);
    release_lock(request);
}

static bool give_up(G_GNUC_UNUSED Cancellation *cancellation, Error *error) {
    return error_set_quiet(error, EINTR);
}

bool request_try_quickly(Request *request, RequestWork *work, void *context) {
    Cancellation usual = request->cancellation;
    request->cancellation.check = give_up;
    work(request, context);
    request->cancellation = usual;
    bool is_done = request_ok(request);
    error_clear(&request->error);
    return is_done;
}

static bool is_in_moving_node(const Request *request) {
    for (const Node *node = request->node; node != NULL; node = node->parent) {
        if (node->is_moving) {
            return true;
        }
    }
    return false;
}

static void take_lock(Request *request) {
    g_mutex_lock(&request->fs->lock);
    request->locked = true;
    if (request->fs->has_turns) {
        take_turn(request, NULL);
    }
}

bool request_relock(Request *request) {
    request->caller.cancellation = NULL;
    if (!request->locked) {
        take_lock(request);
        while (is_in_moving_node(request)) {
            release_lock(request);
            g_usleep(PAUSE_MICROS);
            take_lock(request);
        }
    }
    return request_ok(request);
}

bool request_await(Request *request, GCond *condition, gint64 deadline) {
    Filesystem *fs = request->fs;
    turn_end(fs, &request->turn);
    loop_hand_over(fs->loop);
    bool has_time = g_cond_wait_until(condition, &fs->lock, deadline);
    request_visit(request, NULL);
    return has_time;
}

void request_begin_move(Request *request, Node *node) {
    node->is_moving = true;
    request_allow_unlock(request);
}

void request_end_move(Request *request, Node *node) {
    request_relock(request);
    node->is_moving = false;
}

bool request_pause(Request *request) {
    request_unlock(request);
    if (unlock_and_check_signals(&request->cancellation, &request->error)) {
        g_usleep(PAUSE_MICROS);
    }
    return request_relock(request);
}

/* Returns false if the store is busy, which is no error. */
static bool ask_for_admission(Request *request, size_t growth, int patience_ms) {
    store_admit(&request->caller, growth, patience_ms);
    if (request->error.code != EAGAIN) {
        return true;
    }
    error_clear(&request->error);
    return false;
}

static void await_free_store(Request *request, size_t growth) {
    bool is_answered = false;
    request_unlock(request);
    while (!is_answered && unlock_and_check_signals(&request->cancellation, &request->error)) {
        is_answered = ask_for_admission(request, growth, ADMISSION_PATIENCE_MS);
    }
    /* No admission may be held while the lock is waited for. */
    store_dismiss(&request->caller);
    request_relock(request);
}

/* The id of the table that holds the node, or 0. Tables lie two levels below the root. */
static uint64_t table_around(const Node *node) {
    for (; node != NULL && node->parent != NULL; node = node->parent) {
        const Node *grandparent = node->parent->parent;
        if (grandparent != NULL && grandparent->parent == NULL) {
            return node->id;
        }
    }
    return 0;
}

bool request_admit(Request *request, size_t growth) {
    request->caller.table = table_around(request->node);
    while (request_ok(request) && !request->caller.admitted) {
        bool is_answered = ask_for_admission(request, growth, 0);
        if (!is_answered) {
            await_free_store(request, growth);
        }
    }
    request->caller.never_waits = true;
    return request_ok(request);
}

bool request_must_repeat(Request *request) {
    if (request->error.code != EAGAIN) {
        return false;
    }
    error_clear(&request->error);
    return true;
}

void request_sync(Request *request) {
    request->must_sync = true;
}

bool request_check_owner(Request *request, uid_t owner) {
    if (!request->fs->allow_other || request->user == 0 || request->user == owner) {
        return true;
    }
    return error_set(&request->error, EPERM,
                     "only the table's owner or root may do that; ask user %u", owner);
}
