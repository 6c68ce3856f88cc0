#include "store/engine/lmdb/directory.h"

#include "store/base/time.h"

#include <fcntl.h>

#define FORMAT_NAME "FORMAT"
#define UNFINISHED_NAME "FORMAT.new"
#define UNFINISHED_COPY_NAME "FORMAT.copy"
#define FORMAT_PREFIX "widefs store format "

/*
 * The owner's note is a state byte, a space and the purpose. It is valid only while the note's file
 * is locked, because a crash leaves the file behind.
 */
#define OWNER_NAME "owner"
#define REWRITING "being compacted or repaired"

enum {
    FORMAT_VERSION = 2,
    OWNER_OPEN = 'O',
    OWNER_CLOSING = 'C',
    GRACE_MICROS = 1000 * 1000,
    SWAP_MICROS = 10 * 1000 * 1000,
    POLL_MICROS = 2000,
};

static char *read_text(const File *file, Error *error) {
    g_autoptr(GBytes) content = disk_read(file, error);
    if (content == NULL) {
        return NULL;
    }
    return g_strndup(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
}

/* Returns NULL if there is no note, or its writer has gone. */
static char *read_owner_note(const File *root) {
    g_auto(File) file = {0};
    Error error = {0};
    if (!disk_open(&file, root, OWNER_NAME, O_RDONLY, &error)) {
        return NULL;
    }
    bool is_stale = disk_lock(&file, &error);
    return is_stale ? NULL : read_text(&file, &error);
}

static bool lock_root(const File *root, Error *error) {
    gint64 deadline = g_get_monotonic_time() + GRACE_MICROS;
    for (;;) {
        Error refusal = {0};
        if (disk_lock(root, &refusal)) {
            return true;
        }
        if (refusal.code != EWOULDBLOCK) {
            return error_adopt(error, &refusal);
        }
        g_autofree char *note = read_owner_note(root);
        if (note != NULL && note[0] == OWNER_CLOSING) {
            deadline = g_get_monotonic_time() + GRACE_MICROS;
        } else if (g_get_monotonic_time() > deadline) {
            bool has_purpose = note != NULL && strlen(note) > 2;
            return error_set(error, EBUSY,
                             "the store %s is in use (%s); one process can have it at a time",
                             root->path, has_purpose ? note + 2 : "by another process");
        }
        g_usleep(POLL_MICROS);
    }
}

/* The note is a courtesy, so a full disk does not keep the store from opening. */
static void leave_owner_note(Directory *directory, const char *purpose) {
    g_autofree char *note = g_strdup_printf("%c %s", OWNER_OPEN, purpose == NULL ? "" : purpose);
    Error error = {0};
    if (disk_open(&directory->owner, &directory->root, OWNER_NAME, O_RDWR | O_CREAT, &error)) {
        disk_write(&directory->owner, 0, bytes_of_text(note), &error);
        disk_truncate(&directory->owner, strlen(note), &error);
    }
    if (error_is_set(&error)) {
        disk_close(&directory->owner);
        return;
    }
    /* Another opener may hold this lock briefly, to test whether the note is stale. */
    for (int waited = 0; waited < GRACE_MICROS; waited += POLL_MICROS) {
        if (disk_lock(&directory->owner, &error)) {
            break;
        }
        g_usleep(POLL_MICROS);
    }
}

static bool check_format(Directory *directory, Error *error) {
    const File *root = &directory->root;
    if (!disk_open(&directory->format, root, FORMAT_NAME, O_RDONLY, error)) {
        return false;
    }
    g_autofree char *text = read_text(&directory->format, error);
    uint64_t version = 0;
    if (text == NULL || !g_str_has_prefix(text, FORMAT_PREFIX) ||
        !count_parse(bytes_of_text(g_strchomp(text + strlen(FORMAT_PREFIX))), UINT32_MAX,
                     &version) ||
        version == 0) {
        return error_set(error, EINVAL,
                         "%s does not name a widefs format; check the path, or restore a backup",
                         directory->format.path);
    }
    directory->is_outdated = version < FORMAT_VERSION;
    return version <= FORMAT_VERSION ||
           error_set(error, ENOTSUP,
                     "the store %s has format %" G_GUINT64_FORMAT
                     ", and this widefs reads up to %d; use a newer widefs",
                     root->path, version, FORMAT_VERSION);
}

bool directory_is_empty(const File *root) {
    g_autoptr(GDir) listing = g_dir_open(root->path, 0, NULL);
    const char *name = listing == NULL ? "" : g_dir_read_name(listing);
    if (g_strcmp0(name, "lost+found") == 0) {
        name = g_dir_read_name(listing);
    }
    return name == NULL;
}

/*
 * The marker file is written first, so that an interrupted creation can be told from a directory of
 * other files.
 */
static bool begin_creation(const Directory *directory, bool may_create, Error *error) {
    const File *root = &directory->root;
    if (disk_has(root, UNFINISHED_COPY_NAME)) {
        return error_set(error, EIO, ENGINE_UNFINISHED_COPY);
    }
    if (!disk_has(root, UNFINISHED_NAME) && !directory_is_empty(root)) {
        return error_set(error, ENOTEMPTY,
                         "%s is not a widefs store and is not empty; name a store or a new "
                         "directory",
                         root->path);
    }
    if (!may_create) {
        return error_set(error, ENOENT, "%s holds no store yet; mount it for writing to create one",
                         root->path);
    }
    disk_make_private(root);
    g_auto(File) marker = {0};
    g_autofree char *text = g_strdup_printf(FORMAT_PREFIX "%d\n", FORMAT_VERSION);
    if (disk_open(&marker, root, directory->marker, O_WRONLY | O_CREAT | O_TRUNC, error)) {
        disk_write(&marker, 0, bytes_of_text(text), error);
        disk_sync(&marker, error);
        disk_sync(root, error);
    }
    return !error_is_set(error);
}

/* A mount keeps visitors out only while it swaps its files, and any other rewrite throughout. */
static bool begin_visit(Directory *directory, Error *error) {
    if (!check_format(directory, error)) {
        return false;
    }
    gint64 deadline = g_get_monotonic_time() + SWAP_MICROS;
    while (!disk_share_lock(&directory->format)) {
        g_autofree char *note = read_owner_note(&directory->root);
        bool is_rewriting = note != NULL && g_str_has_suffix(note, REWRITING);
        if (is_rewriting || g_get_monotonic_time() > deadline) {
            return error_set(error, EBUSY, "the store %s is being compacted; try again later",
                             directory->root.path);
        }
        g_usleep(POLL_MICROS);
    }
    return true;
}

bool directory_open(Directory *directory, const char *path, const LmdbOptions *options,
                    Error *error) {
    const File *root = &directory->root;
    bool may_create = !options->read_only && !options->must_exist;
    if (!disk_open_directory(&directory->root, path, may_create, error)) {
        return false;
    }
    if (options->may_visit) {
        directory->is_visited = !disk_lock(root, &(Error){0});
    }
    if (directory->is_visited) {
        return begin_visit(directory, error);
    }
    if (!lock_root(root, error)) {
        return false;
    }
    directory->is_new = !disk_has(root, FORMAT_NAME);
    directory->marker = options->is_copy ? UNFINISHED_COPY_NAME : UNFINISHED_NAME;
    bool is_usable = directory->is_new ? begin_creation(directory, may_create, error)
                                       : check_format(directory, error);
    if (is_usable && !options->read_only) {
        leave_owner_note(directory, options->purpose);
        disk_remove_directory(root, COMPACTION_NAME);
        /* A killed owner may have left a rename unsynced, and new commits will depend on it. */
        disk_sync(root, &(Error){0});
    }
    return is_usable;
}

bool directory_publish(Directory *directory, Error *error) {
    return disk_rename(&directory->root, directory->marker, FORMAT_NAME, error);
}

/*
 * Format 2 reads every record of format 1 as it is, so only the number changes. One byte is written
 * in place: a power cut cannot tear it, it needs no room, and visitors keep their lock on the file.
 */
bool directory_upgrade(Directory *directory, Error *error) {
    if (!directory->is_outdated) {
        return true;
    }
    const uint8_t digit = '0' + FORMAT_VERSION;
    g_auto(File) file = {0};
    if (!disk_open(&file, &directory->root, FORMAT_NAME, O_WRONLY, error)) {
        return false;
    }
    if (!disk_write(&file, strlen(FORMAT_PREFIX), bytes_of(&digit, 1), error)) {
        return false;
    }
    directory->is_outdated = !disk_sync(&file, error);
    return !directory->is_outdated;
}

bool directory_bar_visitors(Directory *directory, Error *error) {
    bool is_open = directory->format.path != NULL;
    if (!is_open &&
        !disk_open(&directory->format, &directory->root, FORMAT_NAME, O_RDONLY, error)) {
        return false;
    }
    return disk_lock(&directory->format, &(Error){0});
}

void directory_admit_visitors(const Directory *directory) {
    disk_unlock(&directory->format);
}

bool directory_begin_rewrite(Directory *directory, Error *error) {
    if (!directory_bar_visitors(directory, error)) {
        return error_set(error, EBUSY, "the store %s is being checked or copied; try again later",
                         directory->root.path);
    }
    leave_owner_note(directory, REWRITING);
    return true;
}

void directory_mark_closing(const Directory *directory) {
    const uint8_t state = OWNER_CLOSING;
    Error ignored = {0};
    if (directory->owner.path != NULL) {
        disk_write(&directory->owner, 0, bytes_of(&state, 1), &ignored);
    }
}

void directory_close(Directory *directory) {
    disk_close(&directory->owner);
    disk_close(&directory->format);
    disk_close(&directory->root);
}
