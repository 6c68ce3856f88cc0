#include "fs/control/replies.h"

enum {
    MOST_PENDING = 64 << 10,
    RING_SIZE = 2 << 20,
    /* A waiting reader is woken for this much, since each read costs several switches of thread. */
    WORTH_A_READ = 512 << 10,
    PATIENCE_MICROS = 50 * 1000,
    /* A job holds a snapshot, so it waits only for a reader that takes this much a microsecond. */
    SLOWEST_READER_BYTES = 100,
};

static uint64_t passed_size(const Replies *replies) {
    return replies->ring_end + replies->spool.size;
}

/* Call with the lock. Returns 0 if the reader is too slow. */
static size_t await_room_in_ring(Replies *replies) {
    gint64 start = g_get_monotonic_time();
    gint64 earned = (gint64)(replies->ring_end / SLOWEST_READER_BYTES) - replies->waited_micros;
    gint64 deadline = start + PATIENCE_MICROS + MIN(earned, 0);
    bool has_time = true;
    while (has_time && replies->ring_end - replies->ring_start == RING_SIZE) {
        has_time = g_cond_wait_until(&replies->changed, &replies->lock, deadline);
    }
    replies->waited_micros += g_get_monotonic_time() - start;
    return RING_SIZE - (size_t)(replies->ring_end - replies->ring_start);
}

/* Call with the lock. Returns what is left for the spool. */
static Bytes add_to_ring(Replies *replies, Bytes bytes) {
    if (replies->ring == NULL) {
        replies->ring = g_malloc(RING_SIZE);
    }
    while (bytes.size > 0) {
        size_t place = replies->ring_end % RING_SIZE;
        size_t room = await_room_in_ring(replies);
        Bytes part = bytes_first(bytes, MIN(room, RING_SIZE - place));
        if (part.size == 0) {
            break;
        }
        bytes_copy(replies->ring + place, part);
        replies->ring_end += part.size;
        bytes = bytes_skip(bytes, part.size);
        if (bytes.size > 0) {
            g_cond_broadcast(&replies->changed);
        }
    }
    return bytes;
}

/* Passes on the pending replies, and then `more`. */
static bool pass_on(Replies *replies, Bytes more, Error *error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replies->lock);
    const Bytes parts[] = {bytes_of_buffer(replies->pending), more};
    bool is_added = true;
    for (size_t i = 0; is_added && i < G_N_ELEMENTS(parts); i++) {
        bool uses_ring = replies->is_stream && replies->spool.size == 0;
        Bytes rest = uses_ring ? add_to_ring(replies, parts[i]) : parts[i];
        is_added = rest.size == 0 || spool_add(&replies->spool, rest, error);
    }
    replies->pending->len = 0;
    if (passed_size(replies) >= replies->ring_start + WORTH_A_READ) {
        g_cond_broadcast(&replies->changed);
    }
    return is_added;
}

/* The text of a REPLY_OUTPUT ends its encoding, so a long one need not be copied into that. */
static bool add_output(Sink *sink, Bytes bytes, Error *error) {
    Replies *replies = (Replies *)sink;
    if (bytes.size < MOST_PENDING) {
        return replies_send(replies, &(ControlReply){REPLY_OUTPUT, .text = bytes}, error);
    }
    replies->encoded->len = 0;
    control_reply_encode(replies->encoded, &(ControlReply){.kind = REPLY_OUTPUT});
    buffer_add_varint(replies->pending, replies->encoded->len + bytes.size);
    buffer_add(replies->pending, bytes_of_buffer(replies->encoded));
    return pass_on(replies, bytes, error);
}

void replies_init(Replies *replies) {
    *replies = (Replies){.output = {add_output},
                         .encoded = g_string_new(NULL),
                         .notes = g_string_new(NULL),
                         .pending = g_string_new(NULL)};
    g_mutex_init(&replies->lock);
    g_cond_init(&replies->changed);
    spool_init(&replies->spool);
}

void replies_free(Replies *replies) {
    buffer_free(replies->encoded);
    buffer_free(replies->notes);
    buffer_free(replies->pending);
    g_mutex_clear(&replies->lock);
    g_cond_clear(&replies->changed);
    g_free(replies->ring);
    spool_free(&replies->spool);
}

void replies_add(Replies *replies, const ControlReply *reply) {
    replies->encoded->len = 0;
    control_reply_encode(replies->encoded, reply);
    buffer_add_string(replies->pending, bytes_of_buffer(replies->encoded));
    if (reply->kind == REPLY_NOTE) {
        buffer_add_string(replies->notes, bytes_of_buffer(replies->encoded));
    }
}

bool replies_send(Replies *replies, const ControlReply *reply, Error *error) {
    replies_add(replies, reply);
    return replies->pending->len < MOST_PENDING || pass_on(replies, BYTES_EMPTY, error);
}

void replies_clear(Replies *replies) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replies->lock);
    spool_free(&replies->spool);
    spool_init(&replies->spool);
    buffer_set(replies->pending, bytes_of_buffer(replies->notes));
}

void replies_end(Replies *replies) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replies->lock);
    replies->has_ended = true;
    g_cond_broadcast(&replies->changed);
}

uint64_t replies_size(const Replies *replies) {
    return passed_size(replies) + replies->pending->len;
}

static bool await_briefly(Replies *replies, uint64_t offset) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replies->lock);
    /* A read of `offset` shows that the reader is done with all before it. */
    replies->ring_start = CLAMP(offset, replies->ring_start, replies->ring_end);
    g_cond_broadcast(&replies->changed);
    if (!replies->has_ended && offset >= passed_size(replies)) {
        g_cond_wait_until(&replies->changed, &replies->lock,
                          g_get_monotonic_time() + PATIENCE_MICROS);
    }
    return replies->has_ended || offset < passed_size(replies);
}

bool replies_await(Replies *replies, uint64_t offset, Cancellation *cancellation, Error *error) {
    while (!await_briefly(replies, offset)) {
        if (!cancellation->check(cancellation, error)) {
            return false;
        }
    }
    return true;
}

static Bytes read_ring(const Replies *replies, uint64_t offset, size_t size) {
    size_t place = offset % RING_SIZE;
    size_t filled = (size_t)MIN(replies->ring_end - offset, RING_SIZE - place);
    return bytes_of(replies->ring + place, MIN(size, filled));
}

Bytes replies_read(Replies *replies, uint64_t offset, size_t size, uint8_t *space, Error *error) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replies->lock);
    if (offset < replies->ring_start) {
        error_set(error, ESPIPE, "the replies of a stream can be read only once");
        return BYTES_EMPTY;
    }
    if (offset < replies->ring_end) {
        return read_ring(replies, offset, size);
    }
    uint64_t passed = passed_size(replies);
    if (offset < passed) {
        size = (size_t)MIN(size, passed - offset);
        bool is_read = spool_read(&replies->spool, offset - replies->ring_end, size, space, error);
        return bytes_of(space, is_read ? size : 0);
    }
    if (!replies->has_ended) {
        return BYTES_EMPTY;
    }
    return bytes_first(bytes_skip(bytes_of_buffer(replies->pending), (size_t)(offset - passed)),
                       size);
}
