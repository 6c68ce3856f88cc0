/* A store's directory: who owns it, and which format it holds. */
#pragma once

#include "store/engine/lmdb/disk.h"
#include "store/engine/lmdb/lmdb_engine.h"

/*
 * The subdirectory in which a store's replacement is built. A writer removes any leftover at open.
 */
#define COMPACTION_NAME "compaction.tmp"

/* Starts as {0}. */
typedef struct {
    File root;
    File owner;         /* the owner's note; a read-only owner leaves none */
    File format;        /* the format file; each visitor holds a shared lock on it */
    bool is_visited;    /* this process is a visitor: it reads beside the owner */
    bool is_outdated;   /* the store has an older format */
    bool is_new;        /* holds no store yet: create the files, then call directory_publish */
    const char *marker; /* the name of the format file until directory_publish */
} Directory;

/* A lost+found does not count, so that a store can fill a filesystem of its own. */
bool directory_is_empty(const File *root);

/* Locks the directory and checks its format. Close it whatever the result. */
bool directory_open(Directory *directory, const char *path, const LmdbOptions *options,
                    Error *error);

/* Makes a new directory a store, once its other files are durable. */
bool directory_publish(Directory *directory, Error *error);

/* Marks the store as being of the current format. Call it before the first write. */
bool directory_upgrade(Directory *directory, Error *error);

/*
 * Keeps visitors out until the directory is closed, and tells other openers why. Fails with EBUSY
 * if a visitor is reading.
 */
bool directory_begin_rewrite(Directory *directory, Error *error);

/* Keeps visitors waiting for a moment. Returns false, with no error, if one is reading. */
bool directory_bar_visitors(Directory *directory, Error *error);
void directory_admit_visitors(const Directory *directory);

/* Makes other openers wait rather than fail. */
void directory_mark_closing(const Directory *directory);

void directory_close(Directory *directory);
