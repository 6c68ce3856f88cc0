/* widefs compact, on a mounted store. */
#include "fs/control/handlers.h"
#include "store/engine/compaction.h"
#include "store/janitor.h"
#include "store/row_count.h"

#include <unistd.h>

/* Publishes the progress whenever the engine asks whether to go on. */
typedef struct {
    Cancellation cancellation;
    Cancellation *callers;
    Progress *progress;
    Compaction compaction;
} Reporter;

static bool report_progress(Cancellation *cancellation, Error *error) {
    const Reporter *reporter = (Reporter *)cancellation;
    const Compaction *compaction = &reporter->compaction;
    progress_set(reporter->progress, compaction->copied_bytes, compaction->expected_bytes);
    return cancellation_check(reporter->callers, error);
}

static bool check_allowed(const Job *job, const Caller *caller) {
    if (job->place.user != 0 && job->place.user != geteuid()) {
        return error_set(
            caller->error, EPERM,
            "only the user who mounted the store, or root, may compact it; ask user %u", geteuid());
    }
    if (store_options(caller->store)->read_only) {
        return error_set(caller->error, EROFS,
                         "the mount is read-only; unmount the store, or mount it without ro");
    }
    return true;
}

void handle_compact_store(Job *job, Caller *caller) {
    if (!check_allowed(job, caller)) {
        return;
    }
    janitor_catch_up(caller);
    if (!row_counts_add_missing(caller)) {
        return;
    }
    Reporter reporter = {{.check = report_progress}, caller->cancellation, &job->progress, {0}};
    reporter.compaction.cancellation = &reporter.cancellation;
    engine_compact(store_engine(caller->store), &reporter.compaction, caller->error);
    if (reporter.compaction.is_space_held) {
        Bytes note = bytes_of_text("the disk gets the space when the reads under way have ended\n");
        replies_add(&job->replies, &(ControlReply){REPLY_NOTE, .text = note});
    }
}
