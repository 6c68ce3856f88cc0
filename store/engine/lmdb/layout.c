#include "store/engine/lmdb/layout.h"

#include <stdlib.h>

enum {
    PAGE_IS_LEAF = 2,
    PAGE_OVERFLOWS = 4,
    ENTRY_OVERFLOWS = 1,
    SMALLEST_PAGE_BYTES = 4096,
    /* A put of this size makes LMDB spill all that it can. */
    SPILL_BAIT_BYTES = 1 << 30,
};

/* The magic number that follows the header of each meta page. */
#define META_MAGIC UINT32_C(0xBEEFC0DE)

static size_t read_number(const void *from) {
    size_t number = 0;
    memcpy(&number, from, sizeof number);
    return number;
}

static const Page *page_at(const PageMap *map, uint64_t number) {
    return number < map->page_count ? (const void *)(map->start + number * map->page_bytes) : NULL;
}

const Page *page_child(const PageMap *map, const Page *branch, size_t index) {
    const PageEntry *entry = page_entry(branch, index);
    return page_at(map, (uint64_t)entry->flags << 32 | entry->value_size);
}

size_t page_number(const PageMap *map, const Page *page) {
    return page_at(map, page->number) == page ? page->number : SIZE_MAX;
}

static bool overflows(const PageEntry *entry) {
    return (entry->flags & ENTRY_OVERFLOWS) != 0;
}

bool page_is_whole(const PageMap *map, const Page *page) {
    if (page == NULL || page_number(map, page) == SIZE_MAX || page->offsets_end <= sizeof *page ||
        page->offsets_end > page->entries_start ||
        (page->flags != PAGE_IS_BRANCH && page->flags != PAGE_IS_LEAF)) {
        return false;
    }
    /*
     * The entries must fill the end of the page with no gap or overlap. Then each starts where
     * another ends, so the sum of end^2 - start^2 over all of them leaves only the two outer terms.
     * That checks the packing without sorting the entries.
     */
    uint64_t end = page->entries_start;
    uint64_t squares = end * end;
    for (size_t i = 0; i < page_entry_count(page); i++) {
        const PageEntry *entry = page_entry(page, i);
        uint64_t size = sizeof *entry + entry->key_size;
        if (page->flags == PAGE_IS_LEAF) {
            size += overflows(entry) ? sizeof page->number : entry->value_size;
        }
        if (page->offsets[i] < page->entries_start || page->offsets[i] + size > map->page_bytes) {
            return false;
        }
        size += size % 2;
        end += size;
        squares += size * (size + 2 * (uint64_t)page->offsets[i]);
    }
    return end == map->page_bytes && squares == end * end;
}

bool page_has_plain_entries(const Page *leaf, bool *has_overflows) {
    unsigned flags = 0;
    for (size_t i = 0; i < page_entry_count(leaf); i++) {
        flags |= page_entry(leaf, i)->flags;
    }
    *has_overflows = flags == ENTRY_OVERFLOWS;
    return flags <= ENTRY_OVERFLOWS;
}

bool page_leads_within(const Page *leaf, size_t pages_in_use) {
    for (size_t i = 0; i < page_entry_count(leaf); i++) {
        const PageEntry *entry = page_entry(leaf, i);
        if (overflows(entry) && read_number(entry->key + entry->key_size) >= pages_in_use) {
            return false;
        }
    }
    return true;
}

static size_t pages_of_value(const PageMap *map, size_t size) {
    return (sizeof(Page) + size - 1) / map->page_bytes + 1;
}

/*
 * The first overflow page stores the number of pages where other pages have `offsets_end` and
 * `entries_start`. LMDB frees that many.
 */
bool page_can_free_value(const PageMap *map, const Page *leaf, size_t index, size_t pages_in_use) {
    const PageEntry *entry = page_entry(leaf, index);
    if (!overflows(entry)) {
        return true;
    }
    size_t number = read_number(entry->key + entry->key_size);
    const Page *first = page_at(map, number);
    if (first == NULL) {
        return false;
    }
    uint32_t count = 0;
    memcpy(&count, (const uint8_t *)first + offsetof(Page, offsets_end), sizeof count);
    return first->number == number && first->flags == PAGE_OVERFLOWS &&
           count >= pages_of_value(map, entry->value_size) &&
           (uint64_t)number + count <= pages_in_use;
}

size_t layout_overflow_pages(const PageMap *map, MDB_val key, MDB_val value) {
    bool follows_key = value.mv_data == (uint8_t *)key.mv_data + key.mv_size;
    return follows_key ? 0 : pages_of_value(map, value.mv_size);
}

size_t layout_free_count(MDB_val record) {
    size_t count = read_number(record.mv_data);
    return count < record.mv_size / sizeof count ? count : SIZE_MAX;
}

size_t layout_free_page(MDB_val record, size_t index) {
    return read_number((const uint8_t *)record.mv_data + (index + 1) * sizeof(size_t));
}

/* The record ends with the number of the root. */
bool layout_find_root(const PageMap *map, MDB_val record, const Page **root) {
    size_t number = read_number((uint8_t *)record.mv_data + record.mv_size - sizeof number);
    *root = page_at(map, number);
    return *root != NULL || number == SIZE_MAX;
}

/*
 * The main database is one leaf with a few short records. Entries are packed against the end of a
 * page, so whatever the size of that leaf, it ends at the next multiple of the smallest size.
 */
bool layout_find_map(MDB_env *env, MDB_val record, PageMap *map) {
    MDB_envinfo info;
    mdb_env_info(env, &info);
    const uint8_t *inside = record.mv_data;
    const uint8_t *end = inside - (uintptr_t)inside % SMALLEST_PAGE_BYTES + SMALLEST_PAGE_BYTES;
    const Page *leaf = (const void *)(end - map->page_bytes);
    if (leaf->number > info.me_last_pgno) {
        return false;
    }
    const Page *meta = (const void *)((const uint8_t *)leaf - leaf->number * map->page_bytes);
    if (meta->number != 0 ||
        memcmp(meta->offsets, &(uint32_t){META_MAGIC}, sizeof(uint32_t)) != 0) {
        return false;
    }
    map->start = (const uint8_t *)meta;
    map->page_count = info.me_mapsize / map->page_bytes;
    return true;
}

bool layout_check_version(Error *error) {
    int major = 0;
    int minor = 0;
    int patch = 0;
    mdb_version(&major, &minor, &patch);
    if (!LAYOUT_IS_KNOWN(major, minor, patch)) {
        return error_set(error, ENOTSUP,
                         "widefs does not know the pages of LMDB %d.%d.%d; install a release from "
                         "0.9.24 to 0.9.69",
                         major, minor, patch);
    }
    return true;
}

/*
 * Left alone, LMDB keeps 131,072 dirty pages in memory, however large they are, and it has no call
 * to spill them. But it spills to make room before a put, and only then refuses to overwrite the
 * record of a named database. That refusal leaves the transaction usable.
 */
int layout_spill(MDB_txn *writer, const char *database) {
    MDB_val name = {strlen(database), (void *)database};
    MDB_val bait = {SPILL_BAIT_BYTES, NULL};
    int result = mdb_put(writer, MAIN_DATABASE, &name, &bait, MDB_RESERVE);
    if (result == MDB_INCOMPATIBLE) {
        return MDB_SUCCESS;
    }
    return result == MDB_SUCCESS ? MDB_VERSION_MISMATCH : result;
}

/* How an MDB_txn begins in LMDB 0.9.24. */
typedef struct {
    void *parent;
    void *child;
    size_t next_page;
    size_t id;
    MDB_env *env;
    void *freed_pages;
    void *loose_pages;
    int loose_count;
    size_t *spilled_pages; /* points one word past the start of its allocation */
} TxnStart;

/*
 * LMDB 0.9.24, which Debian 12 and Ubuntu 22.04 have, leaks a writer's list of spilled pages.
 * Freeing the list before the commit is safe: LMDB then treats a spilled page as an old page, and
 * copies it before changing it.
 */
void layout_free_spill_list(MDB_txn *writer) {
    int patch = 0;
    mdb_version(NULL, NULL, &patch);
    TxnStart *txn = (TxnStart *)writer;
    if (patch == 24 && txn != NULL && txn->id == mdb_txn_id(writer) &&
        txn->env == mdb_txn_env(writer) && txn->spilled_pages != NULL) {
        free(txn->spilled_pages - 1);
        txn->spilled_pages = NULL;
    }
}

struct SparePage {
    SparePage *next;
};

/* In an MDB_env the head comes just before the list that a new writer takes for its freed pages. */
SparePage **layout_find_spare_pages(MDB_txn *writer) {
    enum {
        ENV_BYTES = 240
    };
    const TxnStart *txn = (const TxnStart *)writer;
    void **words = (void **)mdb_txn_env(writer);
    if (txn->env != mdb_txn_env(writer) || txn->freed_pages == NULL) {
        return NULL;
    }
    for (size_t i = 1; i < ENV_BYTES / sizeof *words; i++) {
        if (words[i] == txn->freed_pages) {
            return (SparePage **)&words[i - 1];
        }
    }
    return NULL;
}

void layout_free_spare_pages(SparePage **head) {
    while (head != NULL && *head != NULL) {
        SparePage *page = *head;
        *head = page->next;
        free(page);
    }
}
