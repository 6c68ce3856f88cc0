/* One small transaction's worth of background work on one of the queues. */
#pragma once

#include "store/store.h"

typedef struct {
    /* What is left of the queue. The work narrows it. */
    KeyRange left;
    /* How many more records this step may handle. */
    int budget;
    /* The key of the entry being handled, so that it can be skipped if it keeps failing. */
    Key current;
    /*
     * `only_removes` says that the step must not use more disk space. The work sets `lacks_room` if
     * it put something off for that reason.
     */
    bool only_removes;
    bool lacks_room;
    /* A caller is waiting for the work, so even garbage that is held back is deleted now. */
    bool hurries;
    /* How many entries the pass has looked at and left in place, where the work counts them. */
    uint64_t kept;
    bool has_reclaimed;
    bool finished;
} ChoreStep;

/* Takes the next entry into `step->current`, and its value into the transaction's arena. */
bool chore_next_entry(Txn *txn, ChoreStep *step, Bytes *value);

static inline void chore_skip_entry(ChoreStep *step) {
    range_keep_above(&step->left, key_bytes(&step->current));
}
