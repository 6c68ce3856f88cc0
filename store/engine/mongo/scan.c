/* Scans: pages that grow as a scan goes on, merged with the transaction's own writes. */
#include "store/engine/mongo/cluster.h"

enum {
    FIRST_PAGE = 32,
    FIRST_PAGE_OF_BLOBS = 4,
    GROWTH = 8,
    LARGEST_PAGE = 16384,
    /* One row's records may be scanned this often, and in any order. */
    SCANS_PER_ROW = 4,
    /* The space, an id and the kind of record. The keys of one stem lie on one shard. */
    STEM_SIZE = 1 + sizeof(uint64_t) + 1,
};

typedef struct {
    EngineScan base;
    KeyRange left;
    int32_t limit;
    const Page *page;
    /* The transaction's `batches` when the page was read. Staging another batch frees the page. */
    uint32_t batches;
    /* How many of the page's records come before the rest of the scan, or in reverse, after it. */
    size_t position;
} ClusterScan;

EngineScan *cluster_scan(EngineTxn *base, const KeyRange *range) {
    ClusterScan *scan = g_new0(ClusterScan, 1);
    uint8_t space = range->low.data[0];
    ClusterTxn *txn = txn_of(base);
    /* Nothing keeps other holders from adding a name that the scan has missed. */
    if (txn->is_scoped && space == SPACE_CATALOG) {
        txn->run->must_run_alone = true;
        txn_collide(txn, 0);
    }
    scan->base.txn = base;
    scan->left = *range;
    scan->limit = space == SPACE_BLOBS ? FIRST_PAGE_OF_BLOBS : FIRST_PAGE;
    range_keep_below(&scan->left, bytes_of(&(uint8_t){(uint8_t)(space + 1)}, 1));
    return &scan->base;
}

void cluster_scan_close(EngineScan *base) {
    g_free(base);
}

/* The stem of all keys in the range, if it is a forward one in SPACE_SIDE. Otherwise empty. */
static Bytes stem_of(const KeyRange *range) {
    bool has_stem = !range->reverse && range->low.data[0] == SPACE_SIDE &&
                    keys_shared_size(&range->low, &range->high) >= STEM_SIZE;
    return bytes_first(key_bytes(&range->low), has_stem ? STEM_SIZE : 0);
}

/* A page that goes on beyond the range, away from `last`. It grows with that one's reuses. */
static Page *page_beyond(ClusterTxn *txn, const KeyRange *range, int32_t limit, const Page *last) {
    KeyRange ahead;
    range_set_under(&ahead, stem_of(range), NULL);
    ahead.reverse = bytes_compare(key_bytes(&range->low), key_bytes(&last->range.low)) < 0;
    if (ahead.reverse) {
        range_keep_below(&ahead, key_bytes(&range->high));
    } else {
        range_keep_from(&ahead, key_bytes(&range->low));
    }
    int32_t earned = (int32_t)MIN(last->reuses * GROWTH, LARGEST_PAGE);
    Page *page = page_at(txn, &ahead, MAX(limit, earned));
    /* A page that was read backwards may have ended before it came to the range's start. */
    bool falls_short = page != NULL && !range_contains(&page->range, key_bytes(&range->low));
    return falls_short ? page_at(txn, range, limit) : page;
}

/*
 * Reading a table's past takes a short scan of the journal for each row that has changed. So a
 * snapshot reads ahead from its second scan under one stem. While that does not pay, as for rows in
 * no order, it tries in ever rarer rounds.
 */
static const Page *page_for(ClusterTxn *txn, const KeyRange *range, int32_t limit) {
    Bytes stem = stem_of(range);
    Page *last = txn->run == NULL && stem.size > 0 ? page_under(txn, stem) : NULL;
    if (last == NULL) {
        return page_at(txn, range, limit);
    }
    const Page *recent = page_recall(txn, range);
    if (recent != NULL) {
        last->reuses++;
        return recent;
    }
    size_t vain = last->reuses < SCANS_PER_ROW ? last->vain_fetches + 1 : 0;
    size_t round = vain / SCANS_PER_ROW;
    bool is_due = (round & (round - 1)) == 0;
    Page *page = is_due ? page_beyond(txn, range, limit, last) : page_at(txn, range, limit);
    if (page != NULL) {
        page->vain_fetches = vain;
    }
    return page;
}

static bool open_page(ClusterScan *scan, ClusterTxn *txn) {
    const KeyRange *left = &scan->left;
    if (bytes_compare(key_bytes(&left->low), key_bytes(&left->high)) >= 0) {
        return false;
    }
    scan->page = page_for(txn, left, scan->limit);
    if (scan->page == NULL) {
        return false;
    }
    scan->limit = MIN(scan->limit * GROWTH, LARGEST_PAGE);
    scan->batches = txn->batches;
    scan->position = left->reverse
                         ? scan->page->count - page_position(scan->page, key_bytes(&left->high))
                         : page_position(scan->page, key_bytes(&left->low));
    return true;
}

static void leave_page(ClusterScan *scan) {
    if (scan->left.reverse) {
        range_keep_below(&scan->left, key_bytes(&scan->page->range.low));
    } else {
        range_keep_from(&scan->left, key_bytes(&scan->page->range.high));
    }
    scan->page = NULL;
}

static const Record *next_stored(const ClusterScan *scan) {
    const Page *page = scan->page;
    if (scan->position == page->count) {
        return NULL;
    }
    return &page->records[scan->left.reverse ? page->count - 1 - scan->position : scan->position];
}

/*
 * The transaction's next write, if it is within the page. A write beyond the page must wait, since
 * records that are not fetched yet may come before it.
 */
static const Record *next_written(const ClusterScan *scan, GTree *writes) {
    if (writes == NULL) {
        return NULL;
    }
    const KeyRange *left = &scan->left;
    Record bound = {.key = key_bytes(left->reverse ? &left->high : &left->low)};
    GTreeNode *node = g_tree_lower_bound(writes, &bound);
    if (left->reverse) {
        node = node != NULL ? g_tree_node_previous(node) : g_tree_node_last(writes);
    }
    const Record *record = node != NULL ? g_tree_node_value(node) : NULL;
    return record != NULL && range_contains(&scan->page->range, record->key) ? record : NULL;
}

static const Record *take_next(ClusterScan *scan, GTree *writes) {
    const Record *stored = next_stored(scan);
    const Record *written = next_written(scan, writes);
    int order = written == NULL      ? -1
                : stored == NULL     ? 1
                : scan->left.reverse ? bytes_compare(written->key, stored->key)
                                     : bytes_compare(stored->key, written->key);
    if (stored != NULL && order <= 0) {
        scan->position++;
    }
    return order < 0 ? stored : written;
}

bool cluster_next(EngineScan *base, Bytes *key, Bytes *value) {
    ClusterScan *scan = (ClusterScan *)base;
    ClusterTxn *txn = txn_of(base->txn);
    *key = BYTES_EMPTY;
    for (;;) {
        bool needs_page = scan->page == NULL || scan->batches != txn->batches;
        if (needs_page && !open_page(scan, txn)) {
            break;
        }
        const Record *record = take_next(scan, txn->writes);
        if (record == NULL) {
            leave_page(scan);
        } else if (!range_contains(&scan->left, record->key)) {
            break;
        } else if (record->is_staged && txn->is_scoped) {
            txn_collide(txn, record->stamp);
            break;
        } else {
            range_keep_after(&scan->left, record->key);
            if (record->exists) {
                *key = record->key;
                *value = record->value;
                return true;
            }
        }
    }
    /* The scan also ends after a failure, since it cannot step over a page that it never got. */
    scan->left.high = scan->left.low;
    scan->page = NULL;
    return false;
}
