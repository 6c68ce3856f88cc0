#include "tools/server/scanners.h"

struct Scanners {
    GMutex lock;
    GHashTable *by_id;
    uint32_t last_id;
};

Scanner *scanner_new(Scan *scan, MemoryPool *pool) {
    Scanner *scanner = g_new(Scanner, 1);
    *scanner = (Scanner){
        .scan = scan, .rest = g_string_new(NULL), .memory.pool = pool, .rest_memory.pool = pool};
    return scanner;
}

void scanner_free(Scanner *scanner) {
    api_scan_free(scanner->scan);
    buffer_free(scanner->rest);
    reservation_release(&scanner->memory);
    reservation_release(&scanner->rest_memory);
    g_free(scanner);
}

static void free_value(void *scanner) {
    scanner_free(scanner);
}

Scanners *scanners_new(void) {
    Scanners *scanners = g_new(Scanners, 1);
    g_mutex_init(&scanners->lock);
    scanners->by_id = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, free_value);
    /* Ids start at random, so an id from before a restart is unlikely to name a new scanner. */
    scanners->last_id = g_random_int();
    return scanners;
}

void scanners_free(Scanners *scanners) {
    g_hash_table_unref(scanners->by_id);
    g_mutex_clear(&scanners->lock);
    g_free(scanners);
}

size_t scanners_count(Scanners *scanners) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
    return g_hash_table_size(scanners->by_id);
}

bool scanners_add(Scanners *scanners, Scanner *scanner, uid_t user, int32_t *id, Error *error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
    if (g_hash_table_size(scanners->by_id) >= MOST_SCANNERS) {
        scanner_free(scanner);
        return error_set(error, EMFILE,
                         "%d scanners are open, which is the limit; close each when done with it",
                         MOST_SCANNERS);
    }
    do {
        scanners->last_id++;
        scanner->id = (int32_t)(scanners->last_id % INT32_MAX) + 1;
    } while (g_hash_table_contains(scanners->by_id, &scanner->id));
    scanner->user = user;
    scanner->last_use = g_get_monotonic_time();
    g_hash_table_insert(scanners->by_id, &scanner->id, scanner);
    *id = scanner->id;
    return true;
}

Scanner *scanners_take(Scanners *scanners, int32_t id, uid_t user, Error *error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
    Scanner *scanner = g_hash_table_lookup(scanners->by_id, &id);
    if (scanner == NULL || scanner->user != user) {
        error_set(error, EBADF,
                  "scanner ID is invalid: it was closed, or unused for %d minutes; open another",
                  SCANNER_LEASE_SECONDS / 60);
        return NULL;
    }
    if (scanner->is_taken) {
        error_set(error, EBUSY, "another call is using the scanner; make one call at a time");
        return NULL;
    }
    scanner->is_taken = true;
    return scanner;
}

void scanners_return(Scanners *scanners, Scanner *scanner) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
    scanner->is_taken = false;
    scanner->last_use = g_get_monotonic_time();
}

void scanners_close(Scanners *scanners, Scanner *scanner) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
    g_hash_table_remove(scanners->by_id, &scanner->id);
}

static gboolean has_lapsed(G_GNUC_UNUSED void *id, void *value, void *now) {
    const Scanner *scanner = value;
    gint64 idle_seconds = (*(const gint64 *)now - scanner->last_use) / G_USEC_PER_SEC;
    return !scanner->is_taken && idle_seconds >= SCANNER_LEASE_SECONDS;
}

void scanners_expire(Scanners *scanners, gint64 now) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scanners->lock);
    g_hash_table_foreach_remove(scanners->by_id, has_lapsed, &now);
}
