/* Reads from the cluster, and what a transaction remembers of them. */
#include "store/engine/mongo/cluster.h"

#include <xxhash.h>

enum {
    KEYS_PER_QUERY = 2000,
    /* A reply ends at 16 MB, so one that is larger than this may have been cut short. */
    FULL_REPLY_SIZE = (16 << 20) - 2 * VALUE_MAX_SIZE - (1 << 20),
    /* A read searches only this many of the latest pages for its answer. */
    RECENT_PAGES = 32,
    READ_AHEAD = 128,
};

static guint hash_key(const void *record) {
    Bytes key = ((const Record *)record)->key;
    return (guint)XXH3_64bits(key.data, key.size);
}

static gboolean have_same_key(const void *left, const void *right) {
    return bytes_equal(((const Record *)left)->key, ((const Record *)right)->key);
}

GHashTable *record_set_new(void) {
    return g_hash_table_new(hash_key, have_same_key);
}

/* Whether the time of the transaction's snapshot is set, or it needs no snapshot. */
static bool is_fixed(const ClusterTxn *txn) {
    return txn->base.commit_number != 0 || txn->is_alone;
}

void reads_start(ClusterTxn *txn) {
    txn->known = record_set_new();
    txn->pages = g_ptr_array_new();
    txn->expected = g_ptr_array_new();
}

void reads_forget(ClusterTxn *txn) {
    g_hash_table_unref(txn->known);
    g_ptr_array_unref(txn->pages);
    g_ptr_array_unref(txn->expected);
    read_memory_clear(&txn->memory);
}

/* A transaction that runs alone reads the present, so it has no snapshot that could expire. */
static bson_t *find(ClusterTxn *txn, Query query) {
    txn->may_be_stale = txn->is_partly_fresh;
    query.time = txn->is_alone ? 0 : txn->base.commit_number;
    remote_wait_begin();
    bson_t *reply = links_find(&txn->cluster->links, query, txn->base.error);
    remote_wait_end();
    return reply;
}

/*
 * The first read fixes the time of the snapshot. A router picks the latest time that it knows of,
 * and may not know of a commit that went through another router. The shards know, and their clocks
 * come back with each reply. So either every shard is asked first, or, to read one row, the read is
 * repeated if its own shard's clock was ahead.
 */
static bson_t *find_first(ClusterTxn *txn, const List *ids, bool is_for_one_row) {
    if (!is_for_one_row) {
        remote_wait_begin();
        links_ask_every_shard(&txn->cluster->links, txn->base.error);
        remote_wait_end();
    }
    bson_t *reply = find(txn, (Query){.filter = filter_ids(ids)});
    if (reply == NULL) {
        return NULL;
    }
    txn->base.commit_number = field_time(reply, "cursor.atClusterTime");
    uint64_t latest = field_time(reply, "$clusterTime.clusterTime");
    if (is_for_one_row && txn->cluster->links.is_sharded && latest > txn->base.commit_number) {
        txn->base.commit_number = latest;
        bson_destroy(reply);
        reply = find(txn, (Query){.filter = filter_ids(ids)});
    }
    return reply;
}

static Bytes binary_of(const bson_iter_t *field) {
    uint32_t size = 0;
    const uint8_t *data = NULL;
    bson_iter_binary(field, NULL, &size, &data);
    return bytes_of(data, size);
}

/* Copies the key and the value that the transaction should see into its memory. */
static bool decode(ClusterTxn *txn, const bson_t *document, Record *record) {
    *record = (Record){0};
    const char *digits = "";
    uint32_t digit_count = 0;
    Bytes old_value = BYTES_EMPTY;
    bson_iter_t field;
    bson_iter_init(&field, document);
    while (bson_iter_next(&field)) {
        char name = bson_iter_key(&field)[0];
        if (name == '_' && BSON_ITER_HOLDS_UTF8(&field)) {
            digits = bson_iter_utf8(&field, &digit_count);
        } else if (name == 's') {
            record->stamp = bson_iter_as_int64(&field);
        } else if (name == 'v') {
            record->value = binary_of(&field);
        } else if (name == 'o') {
            old_value = binary_of(&field);
        }
    }
    if (record->stamp != txn->load_stamp && gate_has_stamp(&txn->gate, record->stamp)) {
        record->value = old_value;
        record->is_staged = true;
    }
    /* A transaction with holds reads the present, so it can meet loads that began after it. */
    record->is_staged |= txn->is_scoped && record->stamp > txn->gate.epoch;
    size_t key_size = digit_count / 2;
    if (digit_count % 2 != 0 || key_size > KEY_MAX_SIZE ||
        strspn(digits, "0123456789abcdef") != digit_count) {
        return error_set(txn->base.error, EIO,
                         "the collection holds a document that widefs did not write; remove it");
    }
    uint8_t *copy = read_memory_take(&txn->memory, key_size + record->value.size, txn->base.error);
    if (copy == NULL) {
        return false;
    }
    key_of_digits(copy, digits, key_size);
    bytes_copy(copy + key_size, record->value);
    record->exists = record->value.data != NULL;
    record->key = bytes_of(copy, key_size);
    record->value.data = copy + key_size;
    return true;
}

static Record *find_known(const ClusterTxn *txn, Bytes key) {
    return g_hash_table_lookup(txn->known, &(Record){.key = key});
}

static bool find_document(const bson_t *reply, const char *id, bson_t *document) {
    bson_iter_t documents = found_documents(reply);
    while (next_document(&documents, document)) {
        if (strcmp(field_text(document, "_id"), id) == 0) {
            return true;
        }
    }
    return false;
}

/* Picks the witness: the document that shows the epoch. It is the gate, or a beacon near `key`. */
static const char *choose_witness(Cluster *cluster, Bytes key, DocumentId *beacon) {
    g_mutex_lock(&cluster->lock);
    bool has_holds = cluster->gate.count > 0;
    g_mutex_unlock(&cluster->lock);
    /* A beacon does not show the end of a hold. */
    if (has_holds || key.size == 0) {
        return GATE_ID;
    }
    uint64_t slot = 0;
    return placement_far_slot(cluster, key, &slot) ? id_of_beacon(beacon, slot) : GATE_ID;
}

/*
 * Sets `epoch` from the beacon in the reply. Returns whether the cached catalog is of that epoch.
 */
static bool read_beacon(ClusterTxn *txn, const bson_t *reply, const char *beacon, int64_t *epoch) {
    bson_t document;
    *epoch = find_document(reply, beacon, &document) ? field_number(&document, "epoch") : 0;
    return catalog_cache_is_of(txn, *epoch);
}

/*
 * If the beacon's epoch is not that of the cached catalog, the catalog is changing or has changed.
 * That commit may be later than the clock of the beacon's shard, so the read is repeated after
 * asking every shard.
 */
static bson_t *find_first_with(ClusterTxn *txn, const List *ids, bool is_for_one_row,
                               const char *witness) {
    bson_t *reply = find_first(txn, ids, is_for_one_row);
    int64_t epoch = 0;
    if (reply == NULL || !is_for_one_row || strcmp(witness, GATE_ID) == 0 ||
        read_beacon(txn, reply, witness, &epoch)) {
        return reply;
    }
    bson_destroy(reply);
    txn->base.commit_number = 0;
    return find_first(txn, ids, false);
}

static void learn_gate(ClusterTxn *txn, const bson_t *reply, const char *witness) {
    bson_t document;
    g_autoptr(bson_t) second = NULL;
    if (strcmp(witness, GATE_ID) != 0) {
        int64_t epoch = 0;
        if (read_beacon(txn, reply, witness, &epoch)) {
            txn->gate = (Gate){.epoch = epoch};
            return;
        }
        second = find(txn, (Query){.filter = filter_id(GATE_ID)});
        reply = second;
    }
    if (find_document(reply, GATE_ID, &document)) {
        gate_decode(&document, &txn->gate);
        catalog_cache_add(txn, NULL);
    } else {
        gate_is_gone(txn->base.error);
    }
}

static void fill_in(ClusterTxn *txn, const bson_t *reply, const char *witness) {
    bson_iter_t documents = found_documents(reply);
    Record found;
    bson_t document;
    while (next_document(&documents, &document)) {
        if (strcmp(field_text(&document, "_id"), witness) == 0) {
            continue;
        }
        if (decode(txn, &document, &found)) {
            Record *known = find_known(txn, found.key);
            known->value = found.value;
            known->stamp = found.stamp;
            known->exists = found.exists;
            known->is_staged = found.is_staged;
        }
    }
}

/* Fetches pending records. Returns false, having filled in none, if they do not fit one reply. */
static bool fetch_at_once(ClusterTxn *txn, Record **records, size_t count, Bytes near) {
    bool is_first = !is_fixed(txn);
    gint64 asked_at = g_get_monotonic_time();
    g_auto(List) ids = list_new();
    DocumentId id;
    for (size_t i = 0; i < count; i++) {
        list_add_text(&ids, id_of_key(&id, records[i]->key));
    }
    const char *witness = "";
    if (is_first) {
        witness = choose_witness(txn->cluster, count > 0 ? records[0]->key : near, &id);
        list_add_text(&ids, witness);
    }
    bool is_for_one_row = count > 0 && records[0]->is_hint && !txn->needs_fresh_snapshot;
    g_autoptr(bson_t) reply = is_first ? find_first_with(txn, &ids, is_for_one_row, witness)
                                       : find(txn, (Query){.filter = filter_ids(&ids)});
    if (reply != NULL && reply->len > FULL_REPLY_SIZE && count > 1) {
        txn->base.commit_number = is_first ? 0 : txn->base.commit_number;
        return false;
    }
    if (is_first) {
        learn_gate(txn, reply, witness);
        txn->is_partly_fresh = is_for_one_row && txn->cluster->links.is_sharded;
    }
    fill_in(txn, reply, witness);
    if (is_first && is_for_one_row && records[0]->key.data[0] == SPACE_ROWS &&
        !error_is_set(txn->base.error)) {
        recent_keep(txn, records[0], asked_at);
    }
    for (size_t i = 0; i < count && !txn->is_alone && !error_is_set(txn->base.error); i++) {
        if (records[i]->key.data[0] == SPACE_CATALOG && !records[i]->is_hint) {
            catalog_cache_add(txn, records[i]);
        }
    }
    return true;
}

/* `near` is where the transaction will read next, or empty. */
static void fetch_expected(ClusterTxn *txn, Bytes near) {
    Record **records = (Record **)txn->expected->pdata;
    size_t most = KEYS_PER_QUERY;
    size_t done = 0;
    do {
        size_t count = MIN(txn->expected->len - done, most);
        if (fetch_at_once(txn, count > 0 ? records + done : NULL, count, near)) {
            done += count;
        } else {
            most = count / 2;
        }
    } while (done < txn->expected->len && !error_is_set(txn->base.error));
    for (guint i = 0; i < txn->expected->len; i++) {
        records[i]->is_pending = false;
        if (error_is_set(txn->base.error)) {
            /* Otherwise a caller that clears the error would take the key for absent. */
            g_hash_table_remove(txn->known, records[i]);
        }
    }
    g_ptr_array_set_size(txn->expected, 0);
}

void cluster_fix_snapshot(EngineTxn *base) {
    if (!is_fixed(txn_of(base))) {
        fetch_expected(txn_of(base), BYTES_EMPTY);
    }
}

static bool starts_in(const Page *page, const KeyRange *range) {
    if (!range->reverse) {
        return range_contains(&page->range, key_bytes(&range->low));
    }
    return bytes_compare(key_bytes(&page->range.low), key_bytes(&range->high)) < 0 &&
           bytes_compare(key_bytes(&range->high), key_bytes(&page->range.high)) <= 0;
}

static Page *fetch_page(ClusterTxn *txn, const KeyRange *range, int32_t limit) {
    DocumentId low;
    DocumentId high;
    bson_t *filter = filter_between(id_of_key(&low, key_bytes(&range->low)),
                                    id_of_key(&high, key_bytes(&range->high)));
    g_autoptr(bson_t) reply = find(txn, (Query){filter, limit, range->reverse, 0});
    size_t count = 0;
    bson_iter_t documents = found_documents(reply);
    while (bson_iter_next(&documents)) {
        count++;
    }
    Page *page =
        read_memory_take(&txn->memory, sizeof *page + count * sizeof(Record), txn->base.error);
    if (reply == NULL || page == NULL) {
        return NULL;
    }
    *page = (Page){.range = *range, .records = (Record *)(page + 1), .count = count};
    documents = found_documents(reply);
    bson_t document;
    for (size_t i = 0; i < count; i++) {
        Record *record = &page->records[range->reverse ? count - 1 - i : i];
        next_document(&documents, &document);
        if (!decode(txn, &document, record)) {
            return NULL;
        }
    }
    if (count == (size_t)limit || reply->len > FULL_REPLY_SIZE) {
        range_keep_through(&page->range, page->records[range->reverse ? 0 : count - 1].key);
    }
    g_ptr_array_add(txn->pages, page);
    return page;
}

Page *page_under(const ClusterTxn *txn, Bytes prefix) {
    for (guint i = txn->pages->len; i > 0 && txn->pages->len - i < RECENT_PAGES; i--) {
        Page *page = txn->pages->pdata[i - 1];
        if (bytes_start_with(key_bytes(&page->range.low), prefix)) {
            return page;
        }
    }
    return NULL;
}

Page *page_recall(const ClusterTxn *txn, const KeyRange *range) {
    for (guint i = txn->pages->len; i > 0 && txn->pages->len - i < RECENT_PAGES; i--) {
        Page *page = txn->pages->pdata[i - 1];
        if (starts_in(page, range)) {
            return page;
        }
    }
    return NULL;
}

Page *page_at(ClusterTxn *txn, const KeyRange *range, int32_t limit) {
    Page *recent = page_recall(txn, range);
    if (recent != NULL) {
        return recent;
    }
    if (!is_fixed(txn)) {
        fetch_expected(txn, key_bytes(&range->low));
    }
    KeyRange wanted = *range;
    if (txn->is_alone && !range->reverse) {
        /* Loads ask in order for keys that are mostly absent, and one page answers for many. */
        key_set(&wanted.high, bytes_of(&(uint8_t){(uint8_t)(range->low.data[0] + 1)}, 1));
    }
    return fetch_page(txn, &wanted, limit);
}

static bool find_in_pages(const ClusterTxn *txn, Bytes key, guint most_pages, Record *record) {
    for (guint i = txn->pages->len; i > 0 && txn->pages->len - i < most_pages; i--) {
        const Page *page = txn->pages->pdata[i - 1];
        if (range_contains(&page->range, key)) {
            size_t position = page_position(page, key);
            bool is_there = position < page->count && bytes_equal(page->records[position].key, key);
            *record = is_there ? page->records[position] : (Record){.key = key};
            return true;
        }
    }
    return false;
}

bool reads_recall(const ClusterTxn *txn, Bytes key, Record *record) {
    const Record *known = find_known(txn, key);
    if (known != NULL && known->was_read) {
        *record = *known;
        return true;
    }
    return find_in_pages(txn, key, G_MAXUINT, record);
}

/* Reads a page of what comes next in the space, from `key` on. */
static const Page *page_ahead(ClusterTxn *txn, Bytes key) {
    KeyRange range;
    range_set_under(&range, bytes_first(key, 1), NULL);
    range_keep_from(&range, key);
    return page_at(txn, &range, key.data[0] == SPACE_BLOBS ? 2 : READ_AHEAD);
}

static bool find_in_catalog_cache(ClusterTxn *txn, Bytes key, Record *record) {
    if (txn->is_alone || key.data[0] != SPACE_CATALOG || !catalog_cache_has(txn->cluster, key)) {
        return false;
    }
    cluster_fix_snapshot(&txn->base);
    return catalog_cache_find(txn, key, record);
}

/* Makes sure that the key has a record in `known`. Returns whether it is still to be fetched. */
static bool expect(ClusterTxn *txn, Bytes key, bool is_hint) {
    Record *record = find_known(txn, key);
    if (record != NULL) {
        return record->is_pending;
    }
    record = read_memory_take(&txn->memory, sizeof *record + key.size, txn->base.error);
    if (record == NULL) {
        return false;
    }
    bool is_found = find_in_pages(txn, key, RECENT_PAGES, record);
    if (!is_found && !is_hint) {
        is_found = find_in_catalog_cache(txn, key, record);
    }
    if (!is_found) {
        *record = (Record){.is_pending = true, .is_hint = is_hint};
        g_ptr_array_add(txn->expected, record);
    }
    bytes_copy(record + 1, key);
    record->key = bytes_of(record + 1, key.size);
    g_hash_table_add(txn->known, record);
    return record->is_pending;
}

void cluster_expect(EngineTxn *base, Bytes key) {
    if (!txn_of(base)->is_alone) {
        expect(txn_of(base), key, true);
    }
}

void cluster_assume_absent(EngineTxn *base, Bytes key) {
    ClusterTxn *txn = txn_of(base);
    if (txn->is_alone || find_known(txn, key) != NULL) {
        return;
    }
    Record *record = read_memory_take(&txn->memory, sizeof *record + key.size, base->error);
    if (record != NULL) {
        bytes_copy(record + 1, key);
        *record = (Record){.key = bytes_of(record + 1, key.size), .was_read = true};
        g_hash_table_add(txn->known, record);
    }
}

bool cluster_reuse(EngineTxn *base, Bytes key) {
    ClusterTxn *txn = txn_of(base);
    if (is_fixed(txn) || txn->needs_fresh_snapshot || txn->expected->len > 0) {
        return false;
    }
    RecentAnswer answer = recent_reuse(txn, key);
    if (answer == RECENT_MISS_IN_WALK) {
        gint64 asked_at = g_get_monotonic_time();
        const Page *page = page_ahead(txn, key);
        if (page != NULL) {
            recent_keep_page(txn, page, asked_at);
        }
    }
    return answer == RECENT_HIT;
}

static const Record *find_written(const ClusterTxn *txn, Bytes key) {
    return txn->writes != NULL ? g_tree_lookup(txn->writes, &(Record){.key = key}) : NULL;
}

void cluster_get_many(EngineTxn *base, EngineLookup *lookups, size_t count) {
    ClusterTxn *txn = txn_of(base);
    bool is_pending = false;
    for (size_t i = 0; i < count && !error_is_set(base->error); i++) {
        Bytes key = lookups[i].key;
        if (find_written(txn, key) != NULL) {
            continue;
        }
        /* Beside other holders, a page of the catalog could be older than a name that leads to it.
         */
        bool may_read_ahead = txn->is_alone && !(txn->is_scoped && key.data[0] == SPACE_CATALOG);
        if (may_read_ahead && count == 1 && find_known(txn, key) == NULL) {
            page_ahead(txn, key);
        }
        is_pending |= expect(txn, key, false);
    }
    if (is_pending) {
        fetch_expected(txn, BYTES_EMPTY);
    }
    for (size_t i = 0; i < count && !error_is_set(base->error); i++) {
        const Record *record = find_written(txn, lookups[i].key);
        if (record == NULL) {
            Record *known = find_known(txn, lookups[i].key);
            known->was_read = true;
            record = known;
        }
        if (record->is_staged && txn->is_scoped) {
            txn_collide(txn, record->stamp);
            return;
        }
        lookups[i].found = record->exists;
        lookups[i].value = record->value;
    }
}

bson_t *filter_unchanged(const char *id, const Record *seen) {
    return seen->exists
               ? BCON_NEW("_id", BCON_UTF8(id), "s", BCON_INT64(seen->stamp))
               : BCON_NEW("_id", BCON_UTF8(id), "v", "{", "$exists", BCON_BOOL(false), "}");
}

const Record *reads_guard(const ClusterTxn *txn, Bytes key) {
    if (!txn->is_scoped) {
        return NULL;
    }
    const Record *known = find_known(txn, key);
    if (known != NULL && known->was_read) {
        return known;
    }
    return txn->earlier != NULL ? g_hash_table_lookup(txn->earlier, &(Record){.key = key}) : NULL;
}

/* A batch may end between the lookup of a key and its write, so the last lookups stay known. */
void reads_begin_batch(ClusterTxn *txn) {
    g_clear_pointer(&txn->earlier, g_hash_table_unref);
    txn->earlier = g_hash_table_new_full(hash_key, have_same_key, g_free, NULL);
    GHashTableIter records;
    g_hash_table_iter_init(&records, txn->known);
    void *entry = NULL;
    while (g_hash_table_iter_next(&records, &entry, NULL)) {
        const Record *seen = entry;
        if (seen->was_read && find_written(txn, seen->key) == NULL) {
            Record *copy = g_malloc(sizeof *copy + seen->key.size);
            bytes_copy(copy + 1, seen->key);
            *copy = (Record){.key = bytes_of(copy + 1, seen->key.size),
                             .stamp = seen->stamp,
                             .exists = seen->exists};
            g_hash_table_add(txn->earlier, copy);
        }
    }
    reads_forget(txn);
    reads_start(txn);
}

bool reads_renew(ClusterTxn *txn) {
    g_ptr_array_set_size(txn->pages, 0);
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    GHashTableIter records;
    g_hash_table_iter_init(&records, txn->known);
    void *entry = NULL;
    while (g_hash_table_iter_next(&records, &entry, NULL)) {
        if (((const Record *)entry)->key.data[0] == SPACE_CATALOG) {
            g_ptr_array_add(old, entry);
            g_hash_table_iter_remove(&records);
        }
    }
    for (guint i = 0; i < old->len; i++) {
        const Record *seen = old->pdata[i];
        expect(txn, seen->key, false);
    }
    if (old->len > 0) {
        fetch_expected(txn, BYTES_EMPTY);
    }
    for (guint i = 0; i < old->len && !error_is_set(txn->base.error); i++) {
        const Record *seen = old->pdata[i];
        Record *now = find_known(txn, seen->key);
        now->was_read = seen->was_read;
        if (now->exists != seen->exists || now->stamp != seen->stamp) {
            return false;
        }
    }
    return true;
}
