#include "fs/fuse/turns.h"

#include "fs/fuse/node.h"

#include <xxhash.h>

/* The key leaves out the path within the table, so that a view's link has the turn of its row. */
TurnKey turn_key(const Node *node, Bytes name) {
    if (name.size == 0) {
        name = node->name;
        node = node->parent;
    }
    for (; node != NULL && !node->type->governs_access; node = node->parent) {
        if (node->type->holds_cells) {
            name = node->name;
        }
    }
    return XXH3_64bits_withSeed(name.data, name.size, (uintptr_t)node);
}

void turn_ask(Filesystem *fs, Turn *turn) {
    turn->link.data = turn;
    g_queue_push_tail_link(&fs->turns, &turn->link);
}

static bool has_key(const Turn *turn, TurnKey key) {
    return turn->keys[0] == key || turn->keys[1] == key;
}

bool turn_has_come(const Turn *turn) {
    for (const GList *earlier = turn->link.prev; earlier != NULL; earlier = earlier->prev) {
        if (has_key(earlier->data, turn->keys[0]) || has_key(earlier->data, turn->keys[1])) {
            return false;
        }
    }
    return true;
}

void turn_await(Filesystem *fs, const Turn *turn) {
    while (!turn_has_come(turn)) {
        g_cond_wait(&fs->turn_ended, &fs->lock);
    }
}

static bool is_awaited(const Turn *turn) {
    for (const GList *later = turn->link.next; later != NULL; later = later->next) {
        if (has_key(later->data, turn->keys[0]) || has_key(later->data, turn->keys[1])) {
            return true;
        }
    }
    return false;
}

void turn_end(Filesystem *fs, Turn *turn) {
    if (turn->link.data == NULL) {
        return;
    }
    if (is_awaited(turn)) {
        g_cond_broadcast(&fs->turn_ended);
    }
    turn->link.data = NULL;
    g_queue_unlink(&fs->turns, &turn->link);
}
