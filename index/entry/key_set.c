#include "index/entry/key_set.h"

#include "index/sort/run.h"
#include "store/expiry.h"
#include "store/journal/past.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_SETS = 16,
    MOST_BYTES = 48 << 20,
};

Moment moment_of(Table *table) {
    Txn *txn = table->txn;
    if (txn->writes) {
        return (Moment){0};
    }
    /* During a sweep, some deadlines are not queued yet. */
    Millis until = table->schema->sweeping ? txn->now + 1 : expiry_first_from(table, txn->now + 1);
    /* The result may come from the past, whose values have deadlines that are not queued. */
    if (table->last_past != NULL) {
        Millis steady_until = past_steady_until(table);
        until = MIN(until, steady_until);
    }
    return (Moment){engine_commit_number(txn->engine), txn->now, until};
}

bool moment_holds(const Moment *moment, const Table *table) {
    const Txn *txn = table->txn;
    return !txn->writes && moment->commit == engine_commit_number(txn->engine) &&
           moment->from <= txn->now && txn->now < moment->until;
}

static SetRecord record_at(const KeySet *set, size_t place) {
    Decoder decoder = {.next = set->records[place], .left = SIZE_MAX};
    Bytes key = decode_string(&decoder);
    return (SetRecord){key, decode_string(&decoder)};
}

static uint8_t *map_scratch_file(Txn *txn, uint64_t size) {
    const char *directory = store_options(txn->store)->scratch;
    int file = scratch_file_open(directory, txn->error);
    if (file < 0) {
        return NULL;
    }
    /* With its blocks reserved, writing to the mapping cannot run out of disk. */
    errno = size < SIZE_MAX ? posix_fallocate(file, 0, (off_t)size) : ENOMEM;
    void *space = MAP_FAILED;
    if (errno == 0) {
        space = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    if (space == MAP_FAILED) {
        error_set_errno(txn->error, "cannot write a sort file in %s", directory);
    }
    close(file);
    return space != MAP_FAILED ? space : NULL;
}

KeySet *key_set_from(Table *table, Sorter *sorter) {
    Txn *txn = table->txn;
    if (!txn_ok(txn) || !sorter_rewind(sorter, txn->cancellation, txn->error)) {
        return NULL;
    }
    /* A record's two sizes take at most one byte more than they did in the sorter. */
    uint64_t pointers_size = sorter_count(sorter) * sizeof(uint8_t *);
    uint64_t size = pointers_size + sorter_size(sorter) + sorter_count(sorter) + 1;
    uint8_t *space = size <= MOST_BYTES ? g_malloc((size_t)size) : map_scratch_file(txn, size);
    if (space == NULL) {
        return NULL;
    }
    g_autoptr(KeySet) set = g_atomic_rc_box_new0(KeySet);
    set->moment = moment_of(table);
    set->space = space;
    set->size = (size_t)size;
    set->records = (void *)space;
    uint8_t *out = space + pointers_size;
    Bytes key;
    Bytes payload;
    while (sorter_next(sorter, &key, &payload, txn->error)) {
        if (set->count == 0 || !bytes_equal(record_at(set, set->count - 1).key, key)) {
            set->records[set->count++] = out;
            out = encode_string(encode_string(out, key), payload);
        }
    }
    return txn_ok(txn) ? g_steal_pointer(&set) : NULL;
}

static void clear_set(void *box) {
    KeySet *set = box;
    if (set->size <= MOST_BYTES) {
        g_free(set->space);
    } else {
        munmap(set->space, set->size);
    }
}

void key_set_unref(KeySet *set) {
    if (set != NULL) {
        g_atomic_rc_box_release_full(set, clear_set);
    }
}

static size_t count_below(const KeySet *set, Bytes key) {
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(record_at(set, middle).key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool key_set_get(const KeySet *set, Bytes key, Bytes *payload) {
    size_t place = count_below(set, key);
    SetRecord record = place < set->count ? record_at(set, place) : (SetRecord){0};
    *payload = record.payload;
    return bytes_equal(record.key, key);
}

SetScan set_scan_open(const KeySet *set, const KeyRange *range) {
    if (set == NULL) {
        return (SetScan){0};
    }
    return (SetScan){set, count_below(set, key_bytes(&range->low)),
                     range->high.size > 0 ? count_below(set, key_bytes(&range->high)) : set->count,
                     range->reverse};
}

SetScan set_scan_after(const KeySet *set, Bytes key) {
    if (set == NULL) {
        return (SetScan){0};
    }
    size_t low = count_below(set, key);
    bool has_key = low < set->count && bytes_equal(record_at(set, low).key, key);
    return (SetScan){.set = set, .low = low + has_key, .high = set->count};
}

bool set_scan_next(SetScan *scan, SetRecord *record) {
    if (scan->low >= scan->high) {
        return false;
    }
    if (scan->reverse) {
        scan->high--;
        *record = record_at(scan->set, scan->high);
    } else {
        *record = record_at(scan->set, scan->low);
        scan->low++;
    }
    return true;
}

struct SetCache {
    GMutex lock; /* guards `sets` and `bytes` */
    GQueue sets; /* the one last used comes first */
    size_t bytes;
    _Atomic uint64_t names;
};

SetCache *set_cache_new(void) {
    SetCache *cache = g_new0(SetCache, 1);
    g_mutex_init(&cache->lock);
    return cache;
}

void set_cache_free(SetCache *cache) {
    g_queue_clear_full(&cache->sets, (GDestroyNotify)key_set_unref);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

void set_cache_keep(SetCache *cache, KeySet *set) {
    if (set->name == 0) {
        set->name = 2 * atomic_fetch_add(&cache->names, 1) + 1;
        set_cache_put(cache, set);
    }
}

static GList *find(const SetCache *cache, uint64_t name) {
    GList *link = cache->sets.head;
    while (link != NULL && ((KeySet *)link->data)->name != name) {
        link = link->next;
    }
    return link;
}

static void drop(SetCache *cache, GList *link) {
    if (link != NULL) {
        cache->bytes -= ((KeySet *)link->data)->size;
        key_set_unref(link->data);
        g_queue_delete_link(&cache->sets, link);
    }
}

void set_cache_put(SetCache *cache, KeySet *set) {
    g_mutex_lock(&cache->lock);
    drop(cache, find(cache, set->name));
    cache->bytes += set->size;
    while (cache->sets.length >= MOST_SETS ||
           (cache->sets.length > 0 && cache->bytes > MOST_BYTES)) {
        drop(cache, cache->sets.tail);
    }
    g_queue_push_head(&cache->sets, g_atomic_rc_box_acquire(set));
    g_mutex_unlock(&cache->lock);
}

KeySet *set_cache_get(SetCache *cache, uint64_t name) {
    g_mutex_lock(&cache->lock);
    GList *link = find(cache, name);
    KeySet *set = NULL;
    if (link != NULL) {
        g_queue_unlink(&cache->sets, link);
        g_queue_push_head_link(&cache->sets, link);
        set = g_atomic_rc_box_acquire(link->data);
    }
    g_mutex_unlock(&cache->lock);
    return set;
}

void set_cache_drop(SetCache *cache, uint64_t name) {
    g_mutex_lock(&cache->lock);
    drop(cache, find(cache, name));
    g_mutex_unlock(&cache->lock);
}
