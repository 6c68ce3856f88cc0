#include "store/engine/lmdb/tree_paths.h"

/*
 * How many pages away a deletion can have an effect. A page that deletions have drained takes
 * entries from its neighbour, or merges with it. The merged page can be drained in turn within the
 * same transaction, and then draws on the next page.
 */
enum {
    MERGE_REACH = 2
};

typedef struct {
    /* From the root down. The one at `depth` is the leaf, or NULL in an empty database. */
    const Page *pages[MOST_DEPTH + 1];
    /* Which child of each branch comes next. */
    size_t turns[MOST_DEPTH + 1];
    size_t depth;
} Path;

/* The arguments of a guarded call. */
typedef struct {
    TreeTxn *txn;
    uint8_t space;
    Bytes key;
    Key *result;
} Search;

/* The last entry that is not above the key, or else the first, which in a branch has no key. */
static size_t find_entry(const Page *page, Bytes key) {
    size_t low = 0;
    size_t high = page_entry_count(page);
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (bytes_compare(page_key(page, middle), key) <= 0) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool find_root(const TreeTxn *txn, uint8_t space, const Page **root) {
    MDB_val record;
    if (tree_database_record(txn->handle, space, &record) != MDB_SUCCESS) {
        return false;
    }
    return layout_find_root(&txn->tree->map, record, root);
}

/*
 * Finds the pages from the root to the key's leaf. It does not verify them, and fails only where it
 * cannot descend.
 */
static bool find_path(const TreeTxn *txn, uint8_t space, Bytes key, Path *path) {
    const Page *page = NULL;
    if (!find_root(txn, space, &page)) {
        return false;
    }
    for (path->depth = 0; page != NULL && page_is_branch(page); path->depth++) {
        path->pages[path->depth] = page;
        path->turns[path->depth] = find_entry(page, key);
        page = page_child(&txn->tree->map, page, path->turns[path->depth]);
        if (page == NULL || path->depth == MOST_DEPTH) {
            return false;
        }
    }
    path->pages[path->depth] = page;
    return true;
}

static bool turns_last(const Path *path, size_t level) {
    return path->turns[level] + 1 >= page_entry_count(path->pages[level]);
}

static int find_next_leaf(void *context) {
    const Search *search = context;
    const PageMap *map = &search->txn->tree->map;
    const Page *page = NULL;
    find_root(search->txn, search->space, &page);
    for (int depth = 0; depth < MOST_DEPTH && page != NULL; depth++) {
        if (!page_is_branch(page) || !page_is_whole(map, page)) {
            break;
        }
        size_t turn = find_entry(page, search->key);
        if (turn + 1 < page_entry_count(page) && page_key(page, turn + 1).size <= KEY_MAX_SIZE) {
            key_set(search->result, page_key(page, turn + 1));
        }
        page = page_child(map, page, turn);
    }
    return MDB_SUCCESS;
}

void paths_find_next_leaf(TreeTxn *txn, uint8_t space, Bytes key, Key *start) {
    guard_call(&txn->tree->map, find_next_leaf, &(Search){txn, space, key, start});
}

bool paths_hide_entries_after(TreeTxn *txn, uint8_t space, Bytes key) {
    const PageMap *map = &txn->tree->map;
    Path path;
    if (!find_path(txn, space, key, &path)) {
        return true;
    }
    const Page *leaf = path.pages[path.depth];
    if (leaf != NULL && !page_is_whole(map, leaf)) {
        return true;
    }
    /*
     * A damaged count hides only a branch's last children, so check the branches where the path
     * takes the last child.
     */
    for (size_t level = path.depth; level > 0 && turns_last(&path, level - 1); level--) {
        if (!page_is_whole(map, path.pages[level - 1])) {
            return true;
        }
    }
    return false;
}

/* Checks every page on the way to the key, and remembers its leaf if all are whole. */
static bool find_sound_leaf(const Search *search, SoundLeaf *sound) {
    const PageMap *map = &search->txn->tree->map;
    *sound = (SoundLeaf){0};
    Path path;
    if (!find_path(search->txn, search->space, search->key, &path)) {
        return false;
    }
    for (size_t level = 0; level < path.depth; level++) {
        const Page *branch = path.pages[level];
        if (!page_is_whole(map, branch)) {
            return false;
        }
        if (path.turns[level] > 0) {
            sound->low = page_key(branch, path.turns[level]);
        }
        if (!turns_last(&path, level)) {
            sound->high = page_key(branch, path.turns[level] + 1);
        }
    }
    const Page *leaf = path.pages[path.depth];
    sound->leaf = leaf;
    sound->is_known = leaf == NULL || (page_is_whole(map, leaf) &&
                                       page_has_plain_entries(leaf, &sound->has_overflows));
    return sound->is_known;
}

static int check_writable(void *context) {
    const Search *search = context;
    const Tree *tree = search->txn->tree;
    Bytes key = search->key;
    SoundLeaf *sound = &search->txn->sound_leaves[search->space];
    bool is_known = sound->is_known && bytes_compare(sound->low, key) <= 0 &&
                    (sound->high.size == 0 || bytes_compare(key, sound->high) < 0);
    if (!is_known && !find_sound_leaf(search, sound)) {
        return MDB_CORRUPTED;
    }
    if (!sound->has_overflows) {
        return MDB_SUCCESS;
    }
    size_t index = find_entry(sound->leaf, key);
    bool is_safe = !bytes_equal(page_key(sound->leaf, index), key) ||
                   page_can_free_value(&tree->map, sound->leaf, index, tree_committed_pages(tree));
    return is_safe ? MDB_SUCCESS : MDB_CORRUPTED;
}

int paths_check_writable(TreeTxn *txn, Bytes key) {
    Search search = {txn, key.data[0], key, NULL};
    return guard_call(&txn->tree->map, check_writable, &search);
}

/* Merely stepping onto an entry whose value lies outside the file ends a writer's transaction. */
static bool has_values_in_file(const Tree *tree, const Page *page) {
    return page == NULL || page_is_branch(page) ||
           page_leads_within(page, tree_committed_pages(tree));
}

/* Checks the next MERGE_REACH pages of a level on one side, under whichever parents they lie. */
static bool are_neighbours_whole(const Tree *tree, Path path, size_t level, bool rightwards) {
    const PageMap *map = &tree->map;
    for (int distance = 0; distance < MERGE_REACH; distance++) {
        size_t fork = level;
        while (fork > 0 && (rightwards ? turns_last(&path, fork - 1) : path.turns[fork - 1] == 0)) {
            fork--;
        }
        if (fork == 0) {
            return true;
        }
        path.turns[fork - 1] = rightwards ? path.turns[fork - 1] + 1 : path.turns[fork - 1] - 1;
        for (size_t below = fork; below <= level; below++) {
            const Page *page = page_child(map, path.pages[below - 1], path.turns[below - 1]);
            if (!page_is_whole(map, page) || page_is_branch(page) != (below < path.depth) ||
                !has_values_in_file(tree, page)) {
                return false;
            }
            path.pages[below] = page;
            path.turns[below] = rightwards ? 0 : page_entry_count(page) - 1;
        }
    }
    return true;
}

static int check_neighbours(void *context) {
    const Search *search = context;
    const Tree *tree = search->txn->tree;
    Path path;
    if (!find_path(search->txn, search->space, search->key, &path) ||
        !has_values_in_file(tree, path.pages[path.depth])) {
        return MDB_CORRUPTED;
    }
    for (size_t level = 1; level <= path.depth; level++) {
        if (!are_neighbours_whole(tree, path, level, false) ||
            !are_neighbours_whole(tree, path, level, true)) {
            return MDB_CORRUPTED;
        }
    }
    return MDB_SUCCESS;
}

bool paths_allow_merging(TreeTxn *txn, Bytes key) {
    if (paths_check_writable(txn, key) != MDB_SUCCESS) {
        return false;
    }
    SoundLeaf *sound = &txn->sound_leaves[key.data[0]];
    if (sound->neighbours == NEIGHBOURS_UNCHECKED) {
        Search search = {txn, key.data[0], key, NULL};
        int result = guard_call(&txn->tree->map, check_neighbours, &search);
        sound->neighbours = result == MDB_SUCCESS ? NEIGHBOURS_WHOLE : NEIGHBOURS_DAMAGED;
    }
    return sound->neighbours == NEIGHBOURS_WHOLE;
}
