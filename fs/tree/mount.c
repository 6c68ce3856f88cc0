#include "fs/tree/mount.h"
#include "fs/fuse/waiters.h"

#include "fs/fuse/events.h"
#include "fs/fuse/loop.h"
#include "fs/fuse/mount_point.h"
#include "fs/fuse/operations.h"
#include "fs/tree/cell/replace.h"
#include "fs/tree/daemon.h"
#include "fs/tree/tree.h"

#include <unistd.h>

enum {
    /* The kernel may cache a local store for long, since this daemon invalidates every change. */
    LOCAL_TRUST_MS = 24 * 3600 * 1000,
    /* Short enough that a change shows on every mount of a cluster within a second. */
    SHARED_TRUST_MS = 500,
};

typedef struct {
    Filesystem fs;
    char *store;
    char *mount_point;
    char *credentials;
    bool read_only;
    bool may_hide_files;
    bool is_signalled;
    GMainLoop *main_loop;
} Mount;

/* These options are meant for mount(8) and systemd, which still pass them on. */
static bool is_for_fstab(const char *option) {
    static const char *const names[] = {"",       "defaults", "auto",    "noauto",
                                        "user",   "nouser",   "users",   "owner",
                                        "nofail", "group",    "_netdev", NULL};
    return g_strv_contains(names, option) || g_str_has_prefix(option, "x-") ||
           g_str_has_prefix(option, "comment=") || g_str_has_prefix(option, "user=");
}

static char *choose_options(Mount *mount, const char *given) {
    char *chosen = NULL;
    g_auto(GStrv) options = g_strsplit(given, ",", -1);
    for (char **option = options; *option != NULL; option++) {
        if (strcmp(*option, "ro") == 0 || strcmp(*option, "rw") == 0) {
            mount->read_only = strcmp(*option, "ro") == 0;
        }
        mount->fs.allow_other |= strcmp(*option, "allow_other") == 0;
        if (g_str_has_prefix(*option, "max_read=")) {
            mount->fs.max_read = (unsigned)g_ascii_strtoull(strchr(*option, '=') + 1, NULL, 10);
        }
        /* Keep `sync` from the kernel, which would fsync, and so commit, each part of a value. */
        if (strcmp(*option, "sync") == 0) {
            mount->fs.sync_commits = true;
        } else if (strcmp(*option, "nonempty") == 0) {
            mount->may_hide_files = true;
        } else if (g_str_has_prefix(*option, "credentials=")) {
            g_free(mount->credentials);
            mount->credentials = g_strdup(strchr(*option, '=') + 1);
        } else if (!is_for_fstab(*option)) {
            fuse_opt_add_opt(&chosen, *option);
        }
    }
    if (mount->fs.allow_other) {
        fuse_opt_add_opt(&chosen, "default_permissions");
    }
    g_autofree char *source = g_strconcat("fsname=", mount->store, NULL);
    fuse_opt_add_opt_escaped(&chosen, source);
    fuse_opt_add_opt(&chosen, "subtype=widefs");
    return chosen;
}

static bool make_session(Mount *mount, const char *options, Error *error) {
    struct fuse_lowlevel_ops operations;
    operations_fill(&operations);
    g_autofree char *chosen = choose_options(mount, options);
    const char *words[] = {"widefs", "-o", chosen};
    struct fuse_args arguments = FUSE_ARGS_INIT(G_N_ELEMENTS(words), (char **)words);
    mount->fs.session = fuse_session_new(&arguments, &operations, sizeof operations, &mount->fs);
    fuse_opt_free_args(&arguments);
    return mount->fs.session != NULL || error_set(error, EINVAL, "bad options: %s", options);
}

static void report_failure(void *context, const Error *error) {
    const Filesystem *fs = context;
    error_log_add(fs->errors, getuid(), "/", error);
}

static void wake_followers(void *context, uint64_t table) {
    const Filesystem *fs = context;
    waiters_wake(fs->waiters, table);
}

static bool open_store(Mount *mount, const MountRequest *request, Error *error) {
    Filesystem *fs = &mount->fs;
    g_autofree char *purpose = g_strconcat("mounted at ", mount->mount_point, NULL);
    DaemonStore wanted = {.store = mount->store,
                          .open = {.read_only = mount->read_only,
                                   .is_mount = true,
                                   .purpose = purpose,
                                   .credentials = mount->credentials},
                          .report = report_failure,
                          .journal_listener = wake_followers,
                          .report_context = fs};
    bool is_new = false;
    fs->database = daemon_open(&wanted, &is_new, error);
    if (fs->database == NULL) {
        return false;
    }
    fs->store = database_store(fs->database);
    fs->longest_trust =
        store_capabilities(fs->store)->has_other_writers ? SHARED_TRUST_MS : LOCAL_TRUST_MS;
    fs->has_turns = store_capabilities(fs->store)->reads_are_remote;
    fs->root_access = store_options(fs->store)->access;
    if (is_new && request->created != NULL) {
        request->created(request->store);
    }
    return true;
}

static gboolean on_unmount(void *context) {
    g_main_loop_quit(((Mount *)context)->main_loop);
    return G_SOURCE_REMOVE;
}

static gboolean on_signal(void *context) {
    ((Mount *)context)->is_signalled = true;
    on_unmount(context);
    return G_SOURCE_CONTINUE;
}

/* After a normal unmount all files are closed, but the kernel may not have sent each RELEASE. */
static void end_handles(Mount *mount) {
    Filesystem *fs = &mount->fs;
    while (!g_queue_is_empty(&fs->handles)) {
        Handle *handle = g_queue_peek_head(&fs->handles);
        if (mount->is_signalled || !handle->is_flushed) {
            operations_abandon_handle(fs, handle);
        } else {
            operations_close_handle(fs, handle);
        }
    }
}

static void serve(Mount *mount, const MountRequest *request, Error *error) {
    Filesystem *fs = &mount->fs;
    fs->loop = loop_new(fs->session, on_unmount, mount, error);
    if (fs->loop == NULL) {
        return;
    }
    FileId root = {0};
    file_id_of_path(mount->mount_point, &root);
    fs->device = root.device;
    fs->tree = &WIDEFS_TREE;
    fs->vacancies = vacancies_new();
    fs->event_relay = event_relay_new(mount->mount_point);
    nodes_begin(fs);
    fs->guest = request->guest;
    loop_start(fs->loop);
    if (guest_start(fs, mount->store, error)) {
        if (request->ready != NULL) {
            request->ready(request->context);
        }
        g_main_loop_run(mount->main_loop);
    }
    engine_announce_close(store_engine(fs->store));
    guest_stop(fs);
    atomic_store(&fs->closing, true);
    waiters_stop(fs->waiters);
    loop_stop(fs->loop);
    end_handles(mount);
    nodes_end(fs);
    event_relay_free(fs->event_relay);
    vacancies_free(fs->vacancies);
}

static void mount_and_serve(Mount *mount, const MountRequest *request, Error *error) {
    daemon_stop_at_signals(on_signal, mount);
    if (fuse_session_mount(mount->fs.session, mount->mount_point) != 0) {
        error_set(error, EIO, "cannot mount at %s%s", mount->mount_point,
                  access("/dev/fuse", F_OK) == 0
                      ? ""
                      : ": /dev/fuse is missing; run 'sudo modprobe fuse', or start the container "
                        "with '--device /dev/fuse --cap-add SYS_ADMIN'");
        return;
    }
    serve(mount, request, error);
    fuse_session_unmount(mount->fs.session);
}

static void run(Mount *mount, const MountRequest *request, const MountPlace *place, Error *error) {
    Filesystem *fs = &mount->fs;
    g_mutex_init(&fs->lock);
    g_cond_init(&fs->name_forgotten);
    g_cond_init(&fs->turn_ended);
    fs->errors = error_log_new();
    fs->waiters = waiters_new(fs);
    mount->main_loop = g_main_loop_new(NULL, FALSE);
    if (open_store(mount, request, error)) {
        if (mount_point_clear(place, error)) {
            mount_and_serve(mount, request, error);
        }
        database_close(fs->database, error);
    }
    g_main_loop_unref(mount->main_loop);
    waiters_free(fs->waiters);
    error_log_free(fs->errors);
    g_cond_clear(&fs->turn_ended);
    g_cond_clear(&fs->name_forgotten);
    g_mutex_clear(&fs->lock);
}

MountResult mount_serve(const MountRequest *request, Error *error) {
    daemon_prepare();
    g_autofree char *store = daemon_resolve_store(request->store);
    Mount mount = {.store = store};
    if (!make_session(&mount, request->options, error)) {
        g_free(mount.credentials);
        return MOUNT_BAD_OPTION;
    }
    g_autofree char *mount_point = mount_point_resolve(request->mount_point, error);
    mount.mount_point = mount_point;
    MountPlace place = {mount_point, store, mount.may_hide_files};
    MountResult result = MOUNT_BAD_PLACE;
    if (mount_point != NULL && mount_point_check(&place, error)) {
        run(&mount, request, &place, error);
        result = error_is_set(error) ? MOUNT_FAILED : MOUNT_ENDED;
    }
    fuse_session_destroy(mount.fs.session);
    g_free(mount.credentials);
    return result;
}
