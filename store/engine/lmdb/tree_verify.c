/* Checks the parts of the file that have no checksum: counts, page numbers and the free list. */
#include "store/engine/lmdb/tree_position.h"

typedef struct {
    MDB_val key;
    MDB_val value;
} Entry;

typedef struct {
    TreeTxn *txn;
    const PageMap *map;
    Cancellation *cancellation;
    Error *error;
    MDB_cursor *handle;
    size_t page_count;
    uint8_t *is_marked; /* a bit for each page */
    const Page *last_leaf;
} Survey;

/* Notes that a page is used or free. Returns false if it was noted before, or does not exist. */
static bool mark_page(Survey *survey, size_t page) {
    uint8_t bit = (uint8_t)(1U << page % 8);
    if (page < META_PAGES || page >= survey->page_count ||
        (survey->is_marked[page / 8] & bit) != 0) {
        return false;
    }
    survey->is_marked[page / 8] |= bit;
    return true;
}

/* Marks `count` pages, starting with the page that holds `address`. */
static bool mark_run(Survey *survey, const void *address, size_t count) {
    size_t first = page_number(survey->map, page_of(survey->map, address));
    bool is_sound = true;
    for (size_t i = 0; i < count && is_sound; i++) {
        is_sound = mark_page(survey, first + i);
    }
    return is_sound;
}

static bool mark_free_pages(Survey *survey, MDB_val record) {
    size_t count = layout_free_count(record);
    bool is_sound = count != SIZE_MAX;
    for (size_t i = 0; i < count && is_sound; i++) {
        is_sound = mark_page(survey, layout_free_page(record, i));
    }
    return is_sound;
}

/* Whether a search leads to the same entry as the scan. LMDB's free list cannot be searched. */
static bool can_be_found(const Survey *survey, Entry entry) {
    MDB_dbi database = mdb_cursor_dbi(survey->handle);
    if (database == FREE_LIST_DATABASE || entry.key.mv_data == NULL) {
        return true;
    }
    MDB_val found;
    int result = guard_get(survey->txn->handle, database, &entry.key, &found);
    return result == MDB_SUCCESS && found.mv_data == entry.value.mv_data;
}

/* If searches find the first and the last entry of a leaf, they find all between. */
static bool survey_entry(Survey *survey, Entry entry, Entry previous) {
    const Page *leaf = page_of(survey->map, entry.key.mv_data);
    if (leaf != survey->last_leaf) {
        survey->last_leaf = leaf;
        bool is_sound = can_be_found(survey, entry) && can_be_found(survey, previous) &&
                        page_is_whole(survey->map, leaf);
        if (!is_sound || !mark_run(survey, leaf, 1)) {
            return false;
        }
    }
    size_t overflow_pages = layout_overflow_pages(survey->map, entry.key, entry.value);
    if (overflow_pages > 0 && !mark_run(survey, entry.value.mv_data, overflow_pages)) {
        return false;
    }
    bool is_free_list = mdb_cursor_dbi(survey->handle) == FREE_LIST_DATABASE;
    return is_free_list ? mark_free_pages(survey, entry.value) : true;
}

static int survey_database(void *context) {
    Survey *survey = context;
    MDB_stat status = {0};
    int result = mdb_stat(survey->txn->handle, mdb_cursor_dbi(survey->handle), &status);
    Entry previous = {0};
    for (size_t count = 0; result == MDB_SUCCESS; count++) {
        if (!cancellation_step(survey->cancellation, survey->error)) {
            break;
        }
        Entry entry;
        result = guard_cursor_get(survey->handle, &entry.key, &entry.value, MDB_NEXT);
        if (result == MDB_NOTFOUND) {
            bool is_sound = count == status.ms_entries && can_be_found(survey, previous);
            return is_sound ? MDB_SUCCESS : MDB_CORRUPTED;
        }
        if (result != MDB_SUCCESS) {
            break;
        }
        if (count == status.ms_entries || !survey_entry(survey, entry, previous)) {
            return MDB_CORRUPTED;
        }
        previous = entry;
    }
    return result;
}

/* Verifies the first `count` databases, of which LMDB's own come first. */
static void verify_first(TreeTxn *txn, MDB_dbi count, Cancellation *cancellation, Error *error) {
    const Tree *tree = txn->tree;
    size_t page_count = tree_committed_pages(tree);
    g_autofree uint8_t *is_marked = g_malloc0(page_count / 8 + 1);
    Survey survey = {.txn = txn,
                     .map = &tree->map,
                     .cancellation = cancellation,
                     .error = error,
                     .page_count = page_count,
                     .is_marked = is_marked};
    for (MDB_dbi i = 0; i < count && !error_is_set(error); i++) {
        MDB_cursor **handle = &survey.handle;
        int result = i < CORE_DATABASE_COUNT
                         ? mdb_cursor_open(txn->handle, i, handle)
                         : position_open(txn, (uint8_t)(i - CORE_DATABASE_COUNT), handle);
        if (tree_check(tree, result, error)) {
            tree_check(tree, guard_call(&tree->map, survey_database, &survey), error);
            tree_close_handle(txn, handle);
        }
    }
    if (error->code == EIO) {
        tree_revive(txn);
    }
}

void tree_verify(TreeTxn *txn, Cancellation *cancellation, Error *error) {
    read_ahead_note_long(&txn->tree->read_ahead, &txn->tree->map, &txn->pattern);
    verify_first(txn, CORE_DATABASE_COUNT + DATABASE_COUNT, cancellation, error);
}

bool tree_verify_core(Tree *tree, Error *error) {
    TreeTxn *txn = tree_begin_read(tree, error);
    if (txn != NULL) {
        verify_first(txn, CORE_DATABASE_COUNT, NULL, error);
        tree_free_txn(txn);
    }
    return !error_is_set(error);
}

typedef struct {
    MDB_cursor *free_list;
    size_t first_page;
    size_t count;
} MissingPages;

static int find_in_free_list(void *context) {
    const MissingPages *missing = context;
    size_t found = 0;
    Entry entry;
    while (guard_cursor_get(missing->free_list, &entry.key, &entry.value, MDB_NEXT) ==
           MDB_SUCCESS) {
        size_t count = layout_free_count(entry.value);
        for (size_t i = 0; count != SIZE_MAX && i < count; i++) {
            found += layout_free_page(entry.value, i) >= missing->first_page ? 1 : 0;
        }
    }
    return found == missing->count ? MDB_SUCCESS : MDB_NOTFOUND;
}

/*
 * A sound file may end before its last page, because LMDB does not write pages that it took and
 * freed in one transaction. So a short file is sound if the free list names every missing page.
 */
bool tree_check_length(const Tree *tree, Error *error) {
    size_t present = (size_t)(disk_size(&tree->file) / tree->map.page_bytes);
    size_t expected = tree_committed_pages(tree);
    if (present >= expected) {
        return true;
    }
    MDB_txn *handle = NULL;
    MissingPages missing = {NULL, present, expected - present};
    int result = mdb_txn_begin(tree->env, NULL, MDB_RDONLY, &handle);
    if (result == MDB_SUCCESS) {
        result = mdb_cursor_open(handle, FREE_LIST_DATABASE, &missing.free_list);
    }
    if (tree_check(tree, result, error)) {
        result = guard_call(&tree->map, find_in_free_list, &missing);
    }
    mdb_cursor_close(missing.free_list);
    mdb_txn_abort(handle);
    return result == MDB_SUCCESS ||
           error_set(error, EIO, "%s is damaged (its end is missing); restore a backup",
                     tree->file.path);
}
