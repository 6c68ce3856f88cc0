/*
 * All that widefs knows of LMDB beyond its API. LMDB trusts the structure of its pages, which has
 * no checksum, so the engine reads the pages itself in order to check them.
 *
 *     page       header | offset of each entry, in key order | free space | entries
 *     entry      header | key | the value, or the number of its first overflow page
 *     free list  a count, and then that many page numbers
 *
 * Only this module touches the fields below. They are here so that searches can inline accessors.
 * A function that reads a page can fault, so call it under a guard.
 */
#pragma once

#include "store/base/bytes.h"
#include "store/base/error.h"

#include <assert.h>
#include <lmdb.h>

/* The releases that have this layout. Numbers from 0.9.70 on are LMDB's development branches. */
#define LAYOUT_IS_KNOWN(major, minor, patch)                                                       \
    ((major) == 0 && (minor) == 9 && (patch) >= 24 && (patch) < 70)

static_assert(LAYOUT_IS_KNOWN(MDB_VERSION_MAJOR, MDB_VERSION_MINOR, MDB_VERSION_PATCH),
              "widefs needs an LMDB release from 0.9.24 to 0.9.69, since it reads LMDB's pages");

/* The handles of LMDB's own two databases. The main one holds a record for each named database. */
enum {
    FREE_LIST_DATABASE,
    MAIN_DATABASE,
    CORE_DATABASE_COUNT
};

enum {
    META_PAGES = 2,
    /* The most levels that a tree can have. */
    MOST_DEPTH = 32,
    PAGE_IS_BRANCH = 1,
};

/* The file as it lies in memory. `start` is aligned only to the machine's pages. */
typedef struct {
    const uint8_t *start;
    size_t page_bytes;
    size_t page_count;
} PageMap;

typedef struct {
    size_t number;
    uint16_t unused;
    uint16_t flags;
    uint16_t offsets_end;
    uint16_t entries_start;
    uint16_t offsets[];
} Page;

typedef struct __attribute__((packed)) {
    uint32_t value_size; /* in a branch, this and the flags are the number of a child */
    uint16_t flags;
    uint16_t key_size;
    uint8_t key[];
} PageEntry;

static inline bool page_is_branch(const Page *page) {
    return page->flags == PAGE_IS_BRANCH;
}

static inline size_t page_entry_count(const Page *page) {
    return (MAX(page->offsets_end, sizeof *page) - sizeof *page) / sizeof page->offsets[0];
}

static inline const PageEntry *page_entry(const Page *page, size_t index) {
    return (const void *)((const uint8_t *)page + page->offsets[index]);
}

static inline Bytes page_key(const Page *page, size_t index) {
    const PageEntry *entry = page_entry(page, index);
    return bytes_of(entry->key, entry->key_size);
}

/* The page that holds an address, or NULL for NULL. It reads nothing. */
static inline const Page *page_of(const PageMap *map, const void *address) {
    if (address == NULL) {
        return NULL;
    }
    uintptr_t offset = ((uintptr_t)address - (uintptr_t)map->start) & (map->page_bytes - 1);
    return (const void *)((const uint8_t *)address - offset);
}

/* NULL if the number of the child lies outside the map. */
const Page *page_child(const PageMap *map, const Page *branch, size_t index);

/*
 * Whether the page is a branch or leaf, has the right page number, and has entries that fill their
 * space exactly. False for NULL.
 */
bool page_is_whole(const PageMap *map, const Page *page);

/* The page's number, or SIZE_MAX if its header and its place in the map disagree. */
size_t page_number(const PageMap *map, const Page *page);

/*
 * Whether a leaf that passed page_is_whole has only entry flags that are safe for LMDB to change.
 * Also tells if any of its values has overflow pages.
 */
bool page_has_plain_entries(const Page *leaf, bool *has_overflows);

/* Whether each overflow page that a whole leaf names is one that exists. */
bool page_leads_within(const Page *leaf, size_t pages_in_use);

/* Whether LMDB would free the right overflow pages if it removed this entry of a whole leaf. */
bool page_can_free_value(const PageMap *map, const Page *leaf, size_t index, size_t pages_in_use);

/* How many overflow pages hold a value that a cursor has found. 0 if it lies in its leaf. */
size_t layout_overflow_pages(const PageMap *map, MDB_val key, MDB_val value);

/* The length of a record of the free list, or SIZE_MAX if the record is too short for that. */
size_t layout_free_count(MDB_val record);
size_t layout_free_page(MDB_val record, size_t index);

/* Reads a record of the main database. `root` is NULL if its database is empty. */
bool layout_find_root(const PageMap *map, MDB_val record, const Page **root);

/* Locates the map, which LMDB does not reveal, from any record of the main database. */
bool layout_find_map(MDB_env *env, MDB_val record, PageMap *map);

/* Refuses the LMDB that is loaded, if it has another layout. */
bool layout_check_version(Error *error);

/* Makes a writer move its dirty pages to the file. `database` names any existing database. */
int layout_spill(MDB_txn *writer, const char *database);

/* Call it just before a writer commits or aborts. */
void layout_free_spill_list(MDB_txn *writer);

/* The memory that LMDB keeps from each writer's pages for the next. It would never free it. */
typedef struct SparePage SparePage;

/* Finds the head of that list, which lasts as long as the environment. Needs a new writer. */
SparePage **layout_find_spare_pages(MDB_txn *writer);

/* Call it while no writer is open. `head` may be NULL. */
void layout_free_spare_pages(SparePage **head);
