#include "fs/fuse/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* NULL for a thread that cannot be seen. */
static char *proc_path(pid_t thread, const char *name) {
    /* If /proc belongs to another PID namespace, its numbers mean other processes. */
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    bool is_own_proc = self != NULL && g_ascii_strtoll(self, NULL, 10) == getpid();
    return thread != 0 && is_own_proc ? g_strdup_printf("/proc/%d/%s", thread, name) : NULL;
}

/* Empty if it cannot be read. */
static char *read_proc(pid_t thread, const char *name) {
    g_autofree char *path = proc_path(thread, name);
    char *text = NULL;
    if (path != NULL) {
        g_file_get_contents(path, &text, NULL, NULL);
    }
    return text != NULL ? text : g_strdup("");
}

static uint64_t number_after(const char *text, const char *label, guint base) {
    const char *found = strstr(text, label);
    return found != NULL ? g_ascii_strtoull(found + strlen(label), NULL, base) : 0;
}

static bool file_id_at(int directory, const char *path, FileId *file) {
    struct statx status;
    if (statx(directory, path, AT_STATX_DONT_SYNC, STATX_INO, &status) != 0) {
        return false;
    }
    *file = (FileId){makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino};
    return true;
}

bool file_id_of_path(const char *path, FileId *file) {
    return file_id_at(AT_FDCWD, path, file);
}

pid_t process_of_thread(pid_t thread) {
    g_autofree char *status = read_proc(thread, "status");
    return (pid_t)number_after(status, "\nTgid:", 10);
}

char *process_name(pid_t thread) {
    return g_strchomp(read_proc(thread, "comm"));
}

bool process_is_inspectable(pid_t thread) {
    /* The kernel guards this link as it does the descriptors and the exit status. */
    g_autofree char *path = proc_path(thread, "ns/user");
    char target[1];
    return path != NULL && readlink(path, target, sizeof target) > 0;
}

static Holding holding_of_descriptor(pid_t thread, const char *descriptor) {
    g_autofree char *name = g_strconcat("fdinfo/", descriptor, NULL);
    g_autofree char *info = read_proc(thread, name);
    uint64_t flags = number_after(info, "flags:", 8);
    if ((flags & O_ACCMODE) == O_RDONLY) {
        return HOLDING_READ;
    }
    return (flags & O_APPEND) != 0 ? HOLDING_APPEND : HOLDING_WRITE;
}

static Holding search_descriptors(DIR *descriptors, pid_t thread, FileId file) {
    Holding strongest = HOLDING_NONE;
    for (struct dirent *entry = readdir(descriptors); entry != NULL; entry = readdir(descriptors)) {
        FileId found;
        if (entry->d_name[0] == '.') {
            continue;
        }
        if (!file_id_at(dirfd(descriptors), entry->d_name, &found)) {
            /*
             * A file on another user's FUSE mount also gives EACCES, so check the process itself.
             */
            if (errno == EACCES && !process_is_inspectable(thread)) {
                return HOLDING_UNKNOWN;
            }
        } else if (found.device == file.device && found.inode == file.inode) {
            Holding holding = holding_of_descriptor(thread, entry->d_name);
            strongest = MAX(strongest, holding);
        }
    }
    return strongest;
}

/* An exiting process frees its memory before it closes its files, so VmSize is gone by then. */
static bool is_exiting(pid_t thread) {
    g_autofree char *status = read_proc(thread, "status");
    return status[0] != '\0' && strstr(status, "\nVmSize:") == NULL;
}

Holding process_holding(pid_t thread, FileId file) {
    g_autofree char *path = proc_path(thread, "fd");
    if (path == NULL) {
        return HOLDING_UNKNOWN;
    }
    DIR *descriptors = opendir(path);
    if (descriptors == NULL) {
        /* The descriptors of an exiting process are shown to root alone. */
        return errno == ENOENT || is_exiting(thread) ? HOLDING_NONE : HOLDING_UNKNOWN;
    }
    Holding holding = search_descriptors(descriptors, thread, file);
    closedir(descriptors);
    return holding;
}

void process_add_children(pid_t process, GArray *processes) {
    g_autofree char *path = proc_path(process, "task");
    g_autoptr(GDir) threads = path != NULL ? g_dir_open(path, 0, NULL) : NULL;
    if (threads == NULL) {
        return;
    }
    for (const char *thread = g_dir_read_name(threads); thread != NULL;
         thread = g_dir_read_name(threads)) {
        g_autofree char *name = g_strconcat("task/", thread, "/children", NULL);
        g_autofree char *text = read_proc(process, name);
        g_auto(GStrv) children = g_strsplit(g_strstrip(text), " ", -1);
        for (char **child = children; *child != NULL; child++) {
            pid_t number = (pid_t)g_ascii_strtoll(*child, NULL, 10);
            g_array_append_val(processes, number);
        }
    }
}

static uint64_t pending_signals(pid_t thread) {
    g_autofree char *status = read_proc(thread, "status");
    uint64_t pending =
        number_after(status, "\nSigPnd:", 16) | number_after(status, "\nShdPnd:", 16);
    return pending & ~number_after(status, "\nSigBlk:", 16);
}

bool process_has_ending_signal(pid_t thread) {
    const uint64_t ending = SIGNAL_BIT(SIGKILL) | SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) |
                            SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT);
    return (pending_signals(thread) & ending) != 0;
}

/* The kernel turns a signal that will end the process into a SIGKILL for each of its threads. */
bool process_is_being_killed(pid_t thread) {
    return (pending_signals(thread) & SIGNAL_BIT(SIGKILL)) != 0;
}

bool process_may_be_dying_of_signal(pid_t thread) {
    if (!is_exiting(thread)) {
        return false;
    }
    /* The last field is the exit status, which reads as 0 for one who may not inspect it. */
    g_autofree char *fields = read_proc(thread, "stat");
    const char *last = strrchr(fields, ' ');
    return last == NULL || !process_is_inspectable(thread) ||
           !WIFEXITED((int)number_after(last, " ", 10));
}

bool process_is_only_paused(pid_t thread) {
    g_autofree char *status = read_proc(thread, "status");
    uint64_t acted_on = number_after(status, "\nSigCgt:", 16) | SIGNAL_BIT(SIGKILL);
    return status[0] != '\0' && (pending_signals(thread) & acted_on) == 0;
}
