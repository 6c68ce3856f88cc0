#include "store/engine/lmdb/disk.h"

#include "store/engine/lmdb/hash.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Linux 6.8 and later never reuse this id. Earlier ones ignore the flag. */
#ifndef STATX_MNT_ID_UNIQUE
#define STATX_MNT_ID_UNIQUE 0x4000U
#endif

static _Atomic(DiskHook *) installed_hook;

void disk_set_hook(DiskHook *hook) {
    installed_hook = hook;
}

int disk_ask_hook(DiskAction action, const char *path) {
    DiskHook *hook = installed_hook;
    return hook == NULL ? 0 : hook(action, path);
}

/* Asks the hook, and leaves its answer in errno as a failed system call would. */
static bool is_allowed(DiskAction action, const File *file) {
    errno = disk_ask_hook(action, file->path);
    return errno == 0;
}

static bool sync_directory(const File *directory, Error *error) {
    int result = is_allowed(DISK_SYNC, directory) ? fsync(directory->descriptor) : -1;
    return result == 0 || error_set_errno(error, "cannot sync %s", directory->path);
}

bool disk_open_directory(File *directory, const char *path, bool create, Error *error) {
    bool created = false;
    if (create) {
        created = mkdir(path, S_IRWXU) == 0;
        if (!created && errno != EEXIST) {
            return error_set_errno(error, "cannot create the store %s", path);
        }
    }
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) {
        return error_set_errno(error, "cannot open the store %s", path);
    }
    *directory = (File){g_strdup(path), descriptor};
    g_auto(File) parent = {0};
    if (created) {
        /* If this user may not read the parent directory, its sync is skipped. */
        disk_open(&parent, directory, "..", O_RDONLY, &(Error){0});
    }
    return parent.path != NULL ? sync_directory(&parent, error) : true;
}

void disk_make_private(const File *directory) {
    /* This fails unless the user owns the directory. The files are private either way. */
    (void)fchmod(directory->descriptor, S_IRWXU);
}

bool disk_open(File *file, const File *directory, const char *name, int flags, Error *error) {
    int descriptor = openat(directory->descriptor, name, flags | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (descriptor < 0) {
        return error_set_errno(error, "cannot open %s/%s", directory->path, name);
    }
    *file = (File){g_build_filename(directory->path, name, NULL), descriptor};
    return true;
}

void disk_close(File *file) {
    if (file->path != NULL) {
        close(file->descriptor);
        g_free(file->path);
        file->path = NULL;
    }
}

bool disk_has(const File *directory, const char *name) {
    return faccessat(directory->descriptor, name, F_OK, 0) == 0;
}

bool disk_names(const File *directory, const char *name, const File *file) {
    struct stat named;
    struct stat opened;
    if (fstatat(directory->descriptor, name, &named, 0) != 0) {
        return false;
    }
    return fstat(file->descriptor, &opened) == 0 && named.st_ino == opened.st_ino;
}

void disk_remove_files(const File *directory) {
    g_autoptr(GDir) listing = g_dir_open(directory->path, 0, NULL);
    const char *name = listing != NULL ? g_dir_read_name(listing) : NULL;
    while (name != NULL) {
        unlinkat(directory->descriptor, name, 0);
        name = g_dir_read_name(listing);
    }
}

void disk_remove_directory(const File *parent, const char *name) {
    g_auto(File) directory = {0};
    if (disk_open(&directory, parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, &(Error){0})) {
        disk_remove_files(&directory);
        unlinkat(parent->descriptor, name, AT_REMOVEDIR);
    }
}

bool disk_copy_access(const File *file, const File *model, Error *error) {
    struct stat status;
    int result = fstat(model->descriptor, &status);
    if (result == 0) {
        result = fchown(file->descriptor, status.st_uid, status.st_gid);
    }
    if (result == 0) {
        result = fchmod(file->descriptor, status.st_mode & ALLPERMS);
    }
    if (result == 0) {
        result = fsync(file->descriptor);
    }
    return result == 0 || error_set_errno(error, "cannot give %s the owner and mode of %s",
                                          file->path, model->path);
}

bool disk_move(const File *directory, const char *from, const char *to, Error *error) {
    if (!is_allowed(DISK_RENAME, directory) ||
        renameat(directory->descriptor, from, directory->descriptor, to) != 0) {
        return error_set_errno(error, "cannot rename %s/%s", directory->path, from);
    }
    return true;
}

bool disk_rename(const File *directory, const char *from, const char *to, Error *error) {
    if (!sync_directory(directory, error) || !disk_move(directory, from, to, error)) {
        return false;
    }
    return sync_directory(directory, error);
}

bool disk_lock(const File *file, Error *error) {
    return flock(file->descriptor, LOCK_EX | LOCK_NB) == 0 ||
           error_set_errno(error, "cannot lock %s", file->path);
}

bool disk_share_lock(const File *file) {
    return flock(file->descriptor, LOCK_SH | LOCK_NB) == 0;
}

void disk_unlock(const File *file) {
    flock(file->descriptor, LOCK_UN);
}

GBytes *disk_read(const File *file, Error *error) {
    size_t size = (size_t)disk_size(file);
    g_autofree uint8_t *content = g_malloc(size + 1);
    size_t done = 0;
    while (done < size) {
        ssize_t count = pread(file->descriptor, content + done, size - done, (off_t)done);
        if (count == 0) {
            break;
        }
        if (count < 0 && errno != EINTR) {
            error_set_errno(error, "cannot read %s", file->path);
            return NULL;
        }
        done += (size_t)MAX(count, 0);
    }
    return g_bytes_new_take(g_steal_pointer(&content), done);
}

bool disk_write(const File *file, uint64_t offset, Bytes bytes, Error *error) {
    while (bytes.size > 0) {
        ssize_t count = is_allowed(DISK_WRITE, file)
                            ? pwrite(file->descriptor, bytes.data, bytes.size, (off_t)offset)
                            : -1;
        if (count < 0 && errno != EINTR) {
            return error_set_errno(error, "cannot write %s", file->path);
        }
        size_t written = (size_t)MAX(count, 0);
        offset += written;
        bytes = bytes_skip(bytes, written);
    }
    return true;
}

bool disk_truncate(const File *file, uint64_t size, Error *error) {
    int result = is_allowed(DISK_RESIZE, file) ? ftruncate(file->descriptor, (off_t)size) : -1;
    return result == 0 || error_set_errno(error, "cannot resize %s", file->path);
}

bool disk_allocate(const File *file, uint64_t size, Error *error) {
    if (is_allowed(DISK_RESIZE, file)) {
        errno = posix_fallocate(file->descriptor, 0, (off_t)size);
    }
    return errno == 0 || error_set_errno(error, "cannot reserve space for %s", file->path);
}

bool disk_sync(const File *file, Error *error) {
    int result = is_allowed(DISK_SYNC, file) ? fdatasync(file->descriptor) : -1;
    return result == 0 || error_set_errno(error, "cannot sync %s", file->path);
}

/* The mount's id is hashed in too, since a disk can be unplugged from a machine that stays up. */
uint64_t disk_identify_boot(const File *directory) {
    g_autofree char *boot = NULL;
    struct statx status = {0};
    bool is_known = is_allowed(DISK_IDENTIFY, directory) &&
                    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL) &&
                    statx(directory->descriptor, "", AT_EMPTY_PATH,
                          STATX_MNT_ID | STATX_MNT_ID_UNIQUE, &status) == 0;
    return is_known ? hash_bytes(bytes_of_text(boot), status.stx_mnt_id) : 0;
}

uint64_t disk_size(const File *file) {
    struct stat status;
    return fstat(file->descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

DiskSpace disk_space(const File *file) {
    struct statvfs status;
    if (fstatvfs(file->descriptor, &status) != 0) {
        return (DiskSpace){0, 0};
    }
    return (DiskSpace){(uint64_t)status.f_blocks * status.f_frsize,
                       (uint64_t)status.f_bavail * status.f_frsize};
}
