/* Recovery: reads the log back, and tells a tail torn by a crash from damage. */
#include "store/engine/lmdb/local.h"

/* One log file, and the generation that is being rebuilt from it. */
typedef struct {
    LogFile *file;
    GBytes *content;
    Generation generation;
} Replay;

static Bytes unread_part(const Replay *replay) {
    Bytes all =
        bytes_of(g_bytes_get_data(replay->content, NULL), g_bytes_get_size(replay->content));
    return bytes_skip(all, replay->generation.log_bytes);
}

static void replay_file(Local *local, Replay *replay, uint64_t last_commit, Error *error) {
    Generation *generation = &replay->generation;
    generation->table = memtable_new();
    generation->last_commit = last_commit;
    TreeTxn *tree = reader_take(local, error);
    while (!error_is_set(error)) {
        LogHeader header;
        if (!log_parse_header(&local->log, unread_part(replay), generation->last_commit, &header) ||
            header.generation != generation->number ||
            header.commit != generation->last_commit + 1) {
            break;
        }
        size_t size = log_apply_record(&local->log, unread_part(replay), &header, tree,
                                       generation->table, error);
        if (size == 0) {
            break;
        }
        generation->log_bytes += size;
        generation->last_commit = header.commit;
        local->next_id = MAX(local->next_id, header.next_id);
    }
    if (tree != NULL) {
        reader_return(local, tree);
    }
    generation->size = memtable_size(generation->table);
}

/*
 * Whether a record found after a gap in the log shows damage rather than a power cut. A power cut
 * keeps any subset of the pages written since the last sync, so it can leave such a gap. It is
 * ruled out if the machine has stayed up since, or if the lost record had been synced.
 */
static bool proves_damage(const Local *local, const LogHeader *straggler, uint64_t lost_commit) {
    bool is_same_boot = straggler->boot != 0 && straggler->boot == local->log.boot;
    return straggler->synced_commit >= lost_commit ||
           (is_same_boot && straggler->commit > lost_commit);
}

static bool report_loss(const Local *local, Error *error) {
    return error_set(error, EIO,
                     "the log of %s is damaged at commit %" G_GUINT64_FORMAT
                     "; restore a backup, or empty log.0, log.1 and stamp to give up the commits "
                     "that data.mdb does not hold",
                     local->directory.root.path, local->active.last_commit + 1);
}

/* Adds the offsets of the stragglers: records of later commits that lie behind a gap. */
static bool find_stragglers(const Local *local, const Replay *replay, GArray *offsets,
                            Error *error) {
    uint64_t last_commit = local->active.last_commit;
    Bytes rest = unread_part(replay);
    for (size_t skipped = 0; skipped < rest.size; skipped += LOG_ALIGNMENT) {
        LogHeader header;
        if (!log_parse_header(&local->log, bytes_skip(rest, skipped), last_commit, &header)) {
            continue;
        }
        if (proves_damage(local, &header, last_commit + 1)) {
            return report_loss(local, error);
        }
        uint64_t offset = replay->generation.log_bytes + skipped;
        g_array_append_val(offsets, offset);
    }
    return true;
}

/*
 * Erases the stragglers, since new commits will reuse their numbers. Then it syncs, since new
 * records will say that all that was replayed is durable.
 */
static bool seal_file(const Replay *replay, const GArray *stragglers, Error *error) {
    const File *file = &replay->file->file;
    for (guint i = 0; i < stragglers->len; i++) {
        uint64_t offset = g_array_index(stragglers, uint64_t, i);
        if (!log_erase_record(replay->file, offset, error)) {
            return false;
        }
    }
    return stragglers->len > 0 || replay->generation.log_bytes > 0 ? disk_sync(file, error) : true;
}

static void check_tails(const Local *local, const Replay *older, const Replay *newer,
                        Error *error) {
    g_autoptr(GArray) in_older = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GArray) in_newer = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    find_stragglers(local, older, in_older, error);
    find_stragglers(local, newer, in_newer, error);
    if (local->read_only || error_is_set(error)) {
        return;
    }
    if (seal_file(older, in_older, error)) {
        seal_file(newer, in_newer, error);
    }
}

static Replay load_file(Local *local, uint64_t number, Error *error) {
    LogFile *file = log_file(&local->log, number);
    return (Replay){file, disk_read(&file->file, error), {.number = number}};
}

/*
 * The owner overwrites a log file only after a flush. So if no flush came, the log that a visitor
 * has read is complete.
 */
static bool check_no_flush_came(const Local *local, Error *error) {
    return !local->directory.is_visited ||
           tree_is_current(g_ptr_array_index(local->idle_readers, 0)) ||
           error_set(error, EAGAIN, "the store %s changes too fast to be read; try again",
                     local->directory.root.path);
}

bool replay_log(Local *local, const Checkpoint *checkpoint, Error *error) {
    local->next_id = checkpoint->next_id;
    uint64_t stamped[STAMP_ENTRY_COUNT];
    stamp_open(&local->stamp, &local->directory.root, local->read_only, checkpoint->secret,
               stamped);
    Replay older = load_file(local, checkpoint->generation, error);
    Replay newer = load_file(local, checkpoint->generation + 1, error);
    if (!error_is_set(error) && check_no_flush_came(local, error)) {
        replay_file(local, &older, checkpoint->commit, error);
        replay_file(local, &newer, older.generation.last_commit, error);
        if (newer.generation.log_bytes > 0) {
            local->frozen = older.generation;
            local->active = newer.generation;
        } else {
            local->active = older.generation;
            memtable_unref(newer.generation.table);
        }
        local->syncer.synced_commit = local->active.last_commit;
        if (local->active.last_commit < stamped[STAMP_COMMIT] ||
            checkpoint->next_id < stamped[STAMP_NEXT_ID]) {
            report_loss(local, error);
        } else {
            check_tails(local, &older, &newer, error);
        }
    }
    g_bytes_unref(older.content);
    g_bytes_unref(newer.content);
    return !error_is_set(error);
}
