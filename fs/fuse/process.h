/*
 * What /proc says about the process behind a request, where the kernel's request says too little.
 * A thread in a PID namespace that the daemon cannot see has the number 0, and nothing is known.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

/* A file of some mount. */
typedef struct {
    dev_t device;
    ino_t inode;
} FileId;

/* The most access that any of a process's descriptors has to a file, in rising order. */
typedef enum {
    HOLDING_NONE,
    /* The daemon may not inspect the process. */
    HOLDING_UNKNOWN,
    HOLDING_READ,
    HOLDING_APPEND,
    HOLDING_WRITE,
} Holding;

/* Follows links, and sends no request to the file's filesystem, which may be this one. */
bool file_id_of_path(const char *path, FileId *file);

/* 0 if the thread has ended or cannot be seen. */
pid_t process_of_thread(pid_t thread);

/* The name of the thread's program, which is empty if it cannot be seen. The caller frees it. */
char *process_name(pid_t thread);

/* Whether the daemon may see the thread's descriptors and exit status. */
bool process_is_inspectable(pid_t thread);

/* May block while the process is in the middle of exec. */
Holding process_holding(pid_t thread, FileId file);

/* Appends the process's children to an array of pid_t. */
void process_add_children(pid_t process, GArray *processes);

/* Whether SIGKILL, SIGINT, SIGTERM, SIGHUP or SIGQUIT waits for the thread. */
bool process_has_ending_signal(pid_t thread);

/* Whether a signal is about to end the thread, rather than be handled. */
bool process_is_being_killed(pid_t thread);

/* Whether the thread is exiting because of a signal, or is exiting for a reason that is hidden. */
bool process_may_be_dying_of_signal(pid_t thread);

/* Whether the thread will go on without running a signal handler, as after being stopped. */
bool process_is_only_paused(pid_t thread);
