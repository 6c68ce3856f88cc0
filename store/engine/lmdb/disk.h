/* Every file operation of the local engine, so that tests can watch and fail them. */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

/* An open file or directory. Starts as {0}, which is closed. */
typedef struct {
    char *path;
    int descriptor;
} File;

typedef struct {
    uint64_t total;
    uint64_t available;
} DiskSpace;

typedef enum {
    DISK_WRITE,
    DISK_RESIZE,
    DISK_SYNC,
    DISK_RENAME,
    DISK_IDENTIFY, /* disk_identify_boot; failing it is like a reboot */
    DISK_COMMIT,   /* LMDB is about to write and sync a transaction */
} DiskAction;

/* Runs before each action, on any thread, and returns 0 or the errno to fail it with. */
typedef int DiskHook(DiskAction action, const char *path);

/* For the whole process. NULL removes it. */
void disk_set_hook(DiskHook *hook);
int disk_ask_hook(DiskAction action, const char *path);

/* With `create`, makes the directory if it is absent. */
bool disk_open_directory(File *directory, const char *path, bool create, Error *error);
void disk_make_private(const File *directory);

/* `flags` are those of open(2). */
bool disk_open(File *file, const File *directory, const char *name, int flags, Error *error);
void disk_close(File *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(File, disk_close)

bool disk_has(const File *directory, const char *name);

/* Whether the name leads to this open file. */
bool disk_names(const File *directory, const char *name, const File *file);

/* Both remove only plain files, and follow no link. */
void disk_remove_files(const File *directory);
void disk_remove_directory(const File *parent, const char *name);

/* Gives the file the owner, group and mode of `model`, durably. */
bool disk_copy_access(const File *file, const File *model, Error *error);

/* Durable when it returns. */
bool disk_rename(const File *directory, const char *from, const char *to, Error *error);

/* A rename that a power cut may undo. */
bool disk_move(const File *directory, const char *from, const char *to, Error *error);

/* Locks the file until it is closed. Fails with EWOULDBLOCK if the lock is held elsewhere. */
bool disk_lock(const File *file, Error *error);

/* Like disk_lock, but takes a shared lock. */
bool disk_share_lock(const File *file);
void disk_unlock(const File *file);

/* The whole content, or NULL. */
GBytes *disk_read(const File *file, Error *error);
bool disk_write(const File *file, uint64_t offset, Bytes bytes, Error *error);
bool disk_truncate(const File *file, uint64_t size, Error *error);
bool disk_allocate(const File *file, uint64_t size, Error *error);
bool disk_sync(const File *file, Error *error);

/* Stays the same as long as unsynced writes in the directory cannot be lost; 0 if unknown. */
uint64_t disk_identify_boot(const File *directory);

/* Both return zeros if the system does not say. */
uint64_t disk_size(const File *file);
DiskSpace disk_space(const File *file);
