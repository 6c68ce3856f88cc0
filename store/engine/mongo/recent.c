/*
 * A cache of recent reads. The kernel asks about one row several times in succession, and programs
 * walk rows in order. A read that may be slightly stale is answered from the rows read last, or
 * from a page of rows that was read ahead.
 */
#include "store/engine/mongo/cluster.h"

#include <xxhash.h>

enum {
    /*
     * The cache reads ahead after this many misses on ascending keys, plus up to MOST_DOUBT more.
     */
    LEAST_ASCENTS = 3,
    /* Reading a page ahead costs about as much as reading this many rows singly. */
    HITS_THAT_PAY = 8,
    MOST_DOUBT = 1000,
};

static void keep(CachedRead *cached, const ClusterTxn *txn, const Record *records, size_t count,
                 gint64 asked_at) {
    Arena *memory = &cached->memory;
    arena_reset(memory);
    cached->page.records = arena_take(memory, count * sizeof *records);
    cached->page.count = count;
    for (size_t i = 0; i < count; i++) {
        cached->page.records[i] = (Record){.key = arena_copy(memory, records[i].key),
                                           .value = arena_copy(memory, records[i].value),
                                           .stamp = records[i].stamp,
                                           .exists = records[i].exists};
    }
    cached->asked_at = asked_at;
    cached->time = txn->base.commit_number;
    cached->gate = txn->gate;
}

static Record *find(const CachedRead *cached, Bytes key) {
    const Page *page = &cached->page;
    size_t place = page_position(page, key);
    bool is_there =
        place < page->count && bytes_equal(page->records[place].key, key) &&
        g_get_monotonic_time() - cached->asked_at < SHARED_LAG_MS * G_TIME_SPAN_MILLISECOND;
    return is_there ? &page->records[place] : NULL;
}

static CachedRead *slot_of(Recent *recent, Bytes key) {
    return &recent->rows[XXH3_64bits(key.data, key.size) % RECENT_ROWS];
}

/* The cache must never go back in time, or miss one of this process's commits. */
static bool may_replace(const CachedRead *cached, gint64 asked_at, uint64_t time) {
    return asked_at > MAX(cached->asked_at, cached->changed_at) && time >= cached->time;
}

void recent_keep(const ClusterTxn *txn, const Record *record, gint64 asked_at) {
    Cluster *cluster = txn->cluster;
    Recent *recent = &cluster->recent;
    g_mutex_lock(&cluster->lock);
    Record *older = find(&recent->ahead, record->key);
    if (older != NULL) {
        older->exists = false;
    }
    CachedRead *slot = slot_of(recent, record->key);
    if (may_replace(slot, asked_at, txn->base.commit_number)) {
        keep(slot, txn, record, 1, asked_at);
    } else {
        /* This reader may have seen a newer value than the slot has. */
        slot->page.count = 0;
    }
    g_mutex_unlock(&cluster->lock);
}

static void forget(CachedRead *cached, gint64 now) {
    cached->page.count = 0;
    cached->changed_at = now;
}

/* `time` is that of the commit, or 0 if it failed or its time is unknown. */
static void follow_write(const ClusterTxn *txn, const Record *written, gint64 began,
                         uint64_t time) {
    CachedRead *slot = slot_of(&txn->cluster->recent, written->key);
    bool is_kept = time != 0 && may_replace(slot, began, time);
    forget(slot, g_get_monotonic_time());
    if (is_kept) {
        keep(slot, txn, written, 1, began);
        slot->page.records[0].stamp = txn->stamp;
        slot->time = time;
    }
}

/*
 * Each change to a row writes its head, so a small commit outdates only the rows that it wrote.
 * Those are kept with their new values. A commit that ran alone may have changed the catalog too.
 */
void recent_follow_commit(const ClusterTxn *txn, gint64 began, bool is_committed) {
    Cluster *cluster = txn->cluster;
    Recent *recent = &cluster->recent;
    g_mutex_lock(&cluster->lock);
    gint64 now = g_get_monotonic_time();
    forget(&recent->ahead, now);
    recent->ascents = 0;
    if (txn->is_alone) {
        for (size_t i = 0; i < RECENT_ROWS; i++) {
            forget(&recent->rows[i], now);
        }
    } else {
        uint64_t time = is_committed ? links_last_commit_time() : 0;
        for (GTreeNode *node = g_tree_node_first(txn->writes); node != NULL;
             node = g_tree_node_next(node)) {
            const Record *written = g_tree_node_value(node);
            if (written->key.data[0] == SPACE_ROWS) {
                follow_write(txn, written, began, time);
            }
        }
    }
    g_mutex_unlock(&cluster->lock);
}

static void adopt(ClusterTxn *txn, const CachedRead *cached, const Record *found) {
    Arena *memory = &txn->memory.arena;
    Record *record = arena_take(memory, sizeof *record);
    *record = *found;
    record->key = arena_copy(memory, found->key);
    record->value = arena_copy(memory, found->value);
    g_hash_table_add(txn->known, record);
    txn->base.commit_number = cached->time;
    txn->gate = cached->gate;
    txn->is_partly_fresh = true;
}

/*
 * Notes a key that the cache missed, and decides whether to read ahead from it. Ascending keys may
 * lie far apart, so after a page with few hits the next read-ahead needs about twice as many
 * misses.
 */
static bool note_miss(Recent *recent, Bytes key) {
    recent->ascents =
        bytes_compare(key, key_bytes(&recent->last_key)) > 0 ? recent->ascents + 1 : 0;
    key_set(&recent->last_key, key);
    recent->doubt = recent->hits >= HITS_THAT_PAY ? 0 : recent->doubt;
    if (recent->ascents < LEAST_ASCENTS + recent->doubt) {
        return false;
    }
    recent->doubt = MIN(2 * recent->doubt + HITS_THAT_PAY, MOST_DOUBT);
    recent->ascents = LEAST_ASCENTS;
    recent->hits = 0;
    return true;
}

/* Takes out of the page the rows that another request may have read later than the page was. */
static void hide_newer_rows(Recent *recent) {
    const Page *page = &recent->ahead.page;
    for (size_t i = 0; i < page->count; i++) {
        Record *record = &page->records[i];
        record->exists &= slot_of(recent, record->key)->time <= recent->ahead.time;
    }
}

void recent_keep_page(const ClusterTxn *txn, const Page *page, gint64 asked_at) {
    Cluster *cluster = txn->cluster;
    g_mutex_lock(&cluster->lock);
    if (may_replace(&cluster->recent.ahead, asked_at, txn->base.commit_number)) {
        keep(&cluster->recent.ahead, txn, page->records, page->count, asked_at);
        hide_newer_rows(&cluster->recent);
    }
    g_mutex_unlock(&cluster->lock);
}

RecentAnswer recent_reuse(ClusterTxn *txn, Bytes key) {
    Recent *recent = &txn->cluster->recent;
    g_mutex_lock(&txn->cluster->lock);
    const CachedRead *slot = slot_of(recent, key);
    const Record *last = find(slot, key);
    const Record *next = find(&recent->ahead, key);
    RecentAnswer answer = RECENT_HIT;
    if (last != NULL) {
        adopt(txn, slot, last);
    } else if (next != NULL && next->exists) {
        adopt(txn, &recent->ahead, next);
        recent->hits++;
    } else if (txn->is_writer) {
        answer = RECENT_MISS;
    } else {
        answer = note_miss(recent, key) ? RECENT_MISS_IN_WALK : RECENT_MISS;
    }
    g_mutex_unlock(&txn->cluster->lock);
    return answer;
}

void recent_free(Recent *recent) {
    for (size_t i = 0; i < RECENT_ROWS; i++) {
        arena_free(&recent->rows[i].memory);
    }
    arena_free(&recent->ahead.memory);
}
