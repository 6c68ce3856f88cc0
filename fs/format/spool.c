#include "fs/format/spool.h"

#include "store/base/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

enum {
    /*
     * A file this small always stays in memory, so .help, .count and .errors work on a full disk.
     */
    ALWAYS_IN_MEMORY = 64 << 10,
    MOST_IN_MEMORY = 1 << 20,
    MOST_IN_MEMORY_TOGETHER = 64 << 20,
    /* The disk is measured again each time that a file grows by this much. */
    DISK_STEP = 256 << 10,
    /* Descriptors that spools leave free for the store, for sorting and for reading /proc. */
    DESCRIPTORS_FOR_OTHERS = 128,
};

/* What all the spools of the process have reserved. */
static struct {
    GMutex lock;
    uint64_t memory_bytes;
    uint64_t disk_bytes;
    uint64_t files;
} budget;

static bool reserve_memory(Spool *spool, uint64_t size) {
    if (size <= ALWAYS_IN_MEMORY) {
        return true;
    }
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget.lock);
    uint64_t total = budget.memory_bytes - spool->memory_reserved + size;
    if (size > MOST_IN_MEMORY || total > MOST_IN_MEMORY_TOGETHER) {
        return false;
    }
    budget.memory_bytes = total;
    spool->memory_reserved = size;
    return true;
}

static void release_memory(Spool *spool) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget.lock);
    budget.memory_bytes -= spool->memory_reserved;
    spool->memory_reserved = 0;
}

/* The store may be on the same disk, so spools leave as much of it free as they take. */
static bool reserve_disk(Spool *spool, uint64_t size, Error *error) {
    if (size <= spool->disk_reserved) {
        return true;
    }
    struct statvfs disk;
    bool has_size = fstatvfs(spool->file, &disk) == 0 && disk.f_blocks > 0;
    uint64_t available = has_size ? (uint64_t)disk.f_bavail * disk.f_frsize : UINT64_MAX;
    uint64_t growth = MAX(size - spool->disk_reserved, DISK_STEP);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget.lock);
    if (budget.disk_bytes + 2 * growth > available) {
        return error_set(error, ENOSPC,
                         "the generated files that are open would take over half of the free space "
                         "in %s; close some, read a narrower view, make room there, or mount with "
                         "another TMPDIR",
                         g_get_tmp_dir());
    }
    budget.disk_bytes += growth;
    spool->disk_reserved += growth;
    return true;
}

static bool refuse_disk(Error *error) {
    int code = errno;
    const char *remedy = "mount with another TMPDIR";
    if (code == ENOSPC || code == EDQUOT) {
        remedy = "make room there, or mount with another TMPDIR";
    } else if (code == EMFILE || code == ENFILE) {
        remedy = "close some exports, or mount with a higher ulimit -n";
    } else if (code == EFBIG) {
        remedy = "read a narrower view, or mount with a higher ulimit -f";
    }
    return error_set(error, code, "cannot keep a generated file in %s: %s; %s", g_get_tmp_dir(),
                     g_strerror(code), remedy);
}

static bool open_file(Spool *spool, Error *error) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t most_files = limit.rlim_cur - MIN(DESCRIPTORS_FOR_OTHERS, limit.rlim_cur / 2);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget.lock);
    if (budget.files >= most_files) {
        errno = EMFILE;
        return refuse_disk(error);
    }
    spool->file = open(g_get_tmp_dir(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (spool->file < 0) {
        return refuse_disk(error);
    }
    budget.files++;
    return true;
}

static void close_file(Spool *spool) {
    close(spool->file);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&budget.lock);
    budget.disk_bytes -= spool->disk_reserved;
    budget.files--;
}

static bool write_all(int file, Bytes bytes, Error *error) {
    return file_write_all(file, bytes) || refuse_disk(error);
}

static bool move_to_file(Spool *spool, Error *error) {
    g_autoptr(GString) memory = g_steal_pointer(&spool->memory);
    release_memory(spool);
    return write_all(spool->file, bytes_of_buffer(memory), error);
}

bool spool_add(Spool *spool, Bytes bytes, Error *error) {
    uint64_t size = spool->size + bytes.size;
    if (spool->file < 0 && reserve_memory(spool, size)) {
        buffer_add(spool->memory, bytes);
        spool->size = size;
        return true;
    }
    if (spool->file < 0 && !open_file(spool, error)) {
        return false;
    }
    if (!reserve_disk(spool, size, error)) {
        return false;
    }
    if (spool->memory != NULL && !move_to_file(spool, error)) {
        return false;
    }
    spool->size = size;
    return write_all(spool->file, bytes, error);
}

static bool add(Sink *sink, Bytes bytes, Error *error) {
    return spool_add((Spool *)sink, bytes, error);
}

void spool_init(Spool *spool) {
    *spool = (Spool){.sink = {add}, .memory = g_string_new(NULL), .file = -1};
}

void spool_free(Spool *spool) {
    buffer_free(spool->memory);
    if (spool->file >= 0) {
        close_file(spool);
    }
    if (spool->memory_reserved > 0) {
        release_memory(spool);
    }
}

bool spool_read(const Spool *spool, uint64_t offset, size_t size, uint8_t *out, Error *error) {
    if (spool->memory != NULL) {
        bytes_copy(out, bytes_of(spool->memory->str + offset, size));
        return true;
    }
    errno = EIO;
    return pread(spool->file, out, size, (off_t)offset) == (ssize_t)size || refuse_disk(error);
}
