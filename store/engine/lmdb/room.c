/*
 * The room on the disk: what there is, and what the coming flush may need. Removing data takes room
 * too, so a ballast file holds some back, and a flush deletes it when the disk is full.
 */
#include "store/engine/lmdb/local.h"

#include <fcntl.h>

enum {
    MEASURE_MICROS = 1000,
    /* Roots, the free list and the checkpoint, which every flush rewrites. */
    PAGES_FOR_ANY_FLUSH = 48,
    /* The pages that a step frees serve only the next but one, and readers hold some longer. */
    STEPS_IN_ROOM = 8,
    /* What the log may take of the disk before large values are flushed. */
    LARGE_VALUE_MARGIN = 3 << 20,
    /* Growing the file by this much takes longer than the empty commit that recycling needs. */
    WORTH_RECYCLING = 8 << 20,
    SMALLEST_BALLAST = 1 << 20,
    LARGEST_BALLAST = 32 << 20,
};

static uint64_t ballast_goal(const Room *room) {
    uint64_t wanted = CLAMP(room->tree.used_bytes / 32, SMALLEST_BALLAST, LARGEST_BALLAST);
    return MIN(wanted / SMALLEST_BALLAST * SMALLEST_BALLAST, room->disk.total / 8);
}

void room_measure_disk(Local *local) {
    Room *room = &local->room;
    Moment now = g_get_monotonic_time();
    if (now - room->disk_measured < MEASURE_MICROS) {
        return;
    }
    room->disk_measured = now;
    local_unlock(local);
    DiskSpace disk = disk_space(&local->directory.root);
    local_lock(local);
    /*
     * Some filesystems report no size. On those every write is admitted, and fails if the disk is
     * full.
     */
    room->disk = disk.total > 0 ? disk : (DiskSpace){UINT64_MAX / 4, UINT64_MAX / 4};
}

/*
 * Counts only half of the tree's free pages, since some are scattered and readers still use others.
 * A bulk transaction that runs beside the writers may have taken them all.
 */
uint64_t room_usable_bytes(const Local *local) {
    const Room *room = &local->room;
    return room->disk.available + (local->scope.is_reserved ? 0 : room->tree.free_bytes / 2);
}

/*
 * Each key may copy a block, a leaf and a branch, though no page is copied twice. Each
 * may also split one full page, and the pages of new data are at least half full.
 */
static uint64_t flush_need(const Room *room, MemtableSize size) {
    uint64_t page_per_key = size.keys * room->tree.page_bytes;
    uint64_t copies = MIN(3 * page_per_key, room->tree.used_bytes);
    uint64_t splits = MIN(page_per_key, room->tree.used_bytes);
    return copies + splits + 2 * size.bytes;
}

static uint64_t pending_need(const Local *local, MemtableSize active) {
    const Room *room = &local->room;
    return flush_need(room, active) + flush_need(room, local->frozen.size) +
           PAGES_FOR_ANY_FLUSH * room->tree.page_bytes;
}

uint64_t room_spare_bytes(const Local *local, MemtableSize active) {
    const Room *room = &local->room;
    uint64_t missing_ballast = ballast_goal(room) - MIN(ballast_goal(room), room->ballast_bytes);
    uint64_t taken = pending_need(local, active) + missing_ballast;
    return room_usable_bytes(local) - MIN(taken, room_usable_bytes(local));
}

bool room_fits_with_ballast(const Local *local, MemtableSize active) {
    return pending_need(local, active) <= room_usable_bytes(local) + local->room.ballast_bytes;
}

/*
 * A large value needs consecutive pages. The tree's free pages may be scattered, so they do not
 * count.
 */
bool room_fits_large_values(const Local *local, MemtableSize active) {
    return 2 * (active.large_bytes + local->frozen.size.large_bytes) + LARGE_VALUE_MARGIN <=
           local->room.disk.available;
}

bool room_is_tight(const Local *local) {
    MemtableSize more = {.large_bytes = local->active.size.large_bytes + LARGE_VALUE_MARGIN / 2};
    return !room_fits_large_values(local, more);
}

bool room_fits_steps(const Local *local, uint64_t growth) {
    return growth + PAGES_FOR_ANY_FLUSH * local->room.tree.page_bytes <= room_usable_bytes(local);
}

/* A key may copy two pages. */
uint64_t room_keys_per_step(const Local *local) {
    const Room *room = &local->room;
    if (room_fits_steps(local, flush_need(room, local->frozen.size))) {
        return UINT64_MAX;
    }
    return MAX(room_usable_bytes(local) / (STEPS_IN_ROOM * 2 * room->tree.page_bytes), 1);
}

uint64_t room_available(Local *local) {
    room_measure_disk(local);
    return local->room.disk.available + local->room.tree.free_bytes;
}

void room_note_tree(Local *local) {
    local->room.tree = tree_size(local->tree);
    local->room.disk_measured = 0;
}

void room_recycle_pages(Local *local, bool is_bulk) {
    room_measure_disk(local);
    uint64_t free_bytes = local->room.tree.free_bytes;
    if (local->room.disk.available < free_bytes || (is_bulk && free_bytes > WORTH_RECYCLING)) {
        local_unlock(local);
        uint64_t version = tree_recycle_pages(local->tree);
        local_lock(local);
        readers_use_version(local, version);
    }
}

static void resize_ballast(Local *local, uint64_t size) {
    Room *room = &local->room;
    Error ignored = {0};
    local_unlock(local);
    if (size == 0) {
        disk_truncate(&room->ballast, 0, &ignored);
    } else {
        disk_allocate(&room->ballast, size, &ignored);
    }
    uint64_t result = disk_size(&room->ballast);
    local_lock(local);
    room->ballast_bytes = result;
    room->disk_measured = 0;
}

bool room_drop_ballast(Local *local) {
    bool has_ballast = local->room.ballast_bytes > 0;
    resize_ballast(local, 0);
    return has_ballast;
}

void room_restore_ballast(Local *local) {
    Room *room = &local->room;
    room_measure_disk(local);
    uint64_t size = MIN(ballast_goal(room), room->ballast_bytes + room->disk.available);
    if (size > room->ballast_bytes) {
        resize_ballast(local, size);
    }
}

bool room_open(Local *local, Error *error) {
    if (!disk_open(&local->room.ballast, &local->directory.root, "ballast", O_RDWR | O_CREAT,
                   error)) {
        return false;
    }
    local_lock(local);
    local->room.ballast_bytes = disk_size(&local->room.ballast);
    room_restore_ballast(local);
    local_unlock(local);
    return true;
}
