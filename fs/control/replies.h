/*
 * The replies of one job, each encoded after its size as a varint. One thread adds them, and others
 * may read meanwhile.
 *
 * A stream goes through a ring in memory for as long as its reader keeps up. The rest of it, and
 * all other replies, go to a spool.
 */
#pragma once

#include "fs/control/messages.h"
#include "fs/format/spool.h"

typedef struct {
    /* Turns what is written to it into REPLY_OUTPUT. */
    Sink output;
    /* They are read once, in order, while the job runs. Set it before the first reply. */
    bool is_stream;

    /* Private. */
    GString *encoded;
    GString *notes;   /* a copy of the notes, which replies_clear keeps */
    GString *pending; /* replies not yet passed on; readable after replies_end */
    gint64 waited_micros;
    GMutex lock;
    GCond changed;
    uint8_t *ring;       /* lock; NULL until it is needed */
    uint64_t ring_start; /* lock; the offset of the latest read, below which it may be reused */
    uint64_t ring_end;   /* lock; where the spool takes over */
    Spool spool;         /* lock */
    bool has_ended;      /* lock */
} Replies;

void replies_init(Replies *replies);
void replies_free(Replies *replies);

/* Keeps the reply in memory and cannot fail, so it is safe after a commit. */
void replies_add(Replies *replies, const ControlReply *reply);

/* Like replies_add, but passes replies on as they pile up, which can fail. */
bool replies_send(Replies *replies, const ControlReply *reply, Error *error);

/* Forgets all but the notes. */
void replies_clear(Replies *replies);

/* Marks the replies as complete, and wakes the readers. */
void replies_end(Replies *replies);

/* The size of all replies in bytes. Call it only after replies_end. */
uint64_t replies_size(const Replies *replies);

/* Waits until there is something at `offset`, or the end. `cancellation` can cut that short. */
bool replies_await(Replies *replies, uint64_t offset, Cancellation *cancellation, Error *error);

/*
 * Gives up to `size` bytes of what is there, in `space` or borrowed. Those of a stream may change
 * at the next read.
 */
Bytes replies_read(Replies *replies, uint64_t offset, size_t size, uint8_t *space, Error *error);
