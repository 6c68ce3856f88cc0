/* The pool of LMDB readers that transactions read the tree through. */
#include "store/engine/lmdb/local.h"

enum {
    MOST_IDLE_READERS = 64
};

void readers_use_version(Local *local, uint64_t version) {
    if (version <= local->tree_version) {
        return;
    }
    local->tree_version = version;
    while (local->idle_readers->len > 0) {
        tree_end(g_ptr_array_steal_index_fast(local->idle_readers, 0));
    }
    /* A bulk commit counts as soon as any reader can see it. */
    if (version == local->bulk_version) {
        local->bulk_commits++;
        local->stats.commits++;
    }
}

/*
 * Readers stay open between uses, which pins no space as long as they read the newest version. A
 * new reader may see a commit of the tree before its writer has announced it. That is safe under
 * the mutex, because the tree then holds nothing newer than what the transaction will see anyway.
 */
TreeTxn *reader_take(Local *local, Error *error) {
    GPtrArray *idle = local->idle_readers;
    if (idle->len > 0) {
        return g_ptr_array_steal_index_fast(idle, idle->len - 1);
    }
    /* A new reader would see the owner's later flushes, which the replayed log does not match. */
    if (local->directory.is_visited) {
        error_set(error, EBUSY, "a store that is in use can be read by one snapshot at a time");
        return NULL;
    }
    TreeTxn *reader = tree_begin_read(local->tree, error);
    if (reader != NULL) {
        readers_use_version(local, tree_version(reader));
    }
    return reader;
}

void reader_return(Local *local, TreeTxn *reader) {
    tree_forget_reads(reader);
    if (tree_version(reader) == local->tree_version &&
        (local->directory.is_visited || !tree_has_met_damage(reader)) &&
        local->idle_readers->len < MOST_IDLE_READERS) {
        g_ptr_array_add(local->idle_readers, reader);
    } else {
        tree_end(reader);
    }
}
