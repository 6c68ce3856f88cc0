#include "fs/format/unpack.h"

#include "fs/format/libarchive.h"
#include "fs/format/text.h"

#include <stdatomic.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    LONGEST_SIGNATURE = 5,
    BLOCK_SIZE = 64 << 10,
    /* How far the thread may get ahead of the parser. */
    BLOCK_COUNT = 32,
    /* A chunk of this size is likely to have a successor, and is decoded while that is fetched. */
    LARGE_CHUNK_SIZE = 32 << 10,
};

typedef enum {
    BLOCK_DATA,
    BLOCK_NEEDS_INPUT, /* the thread has used up its chunk */
    BLOCK_LAST,        /* the thread is ending, and `failure` says whether all went well */
} BlockKind;

/* A message from the thread. */
typedef struct {
    BlockKind kind;
    size_t size;
    uint8_t data[BLOCK_SIZE];
} Block;

struct Unpacker {
    ChunkTaker take;
    void *context;
    GString *start; /* the first bytes, until there are enough to know the file by; then NULL */

    /* The rest is used only for a compressed file. */
    bool is_gzip;
    Libarchive library; /* for all but gzip */
    GThread *thread;
    GAsyncQueue *chunks; /* of GBytes, to the thread; an empty one ends the file */
    GAsyncQueue *filled; /* of Block, from the thread */
    GAsyncQueue *spare;  /* of Block, back to it */
    size_t chunks_out;   /* sent, and not yet used up */
    atomic_bool abandoned;

    /* Only the decompressing thread uses these, until it has ended. */
    GBytes *chunk;
    uint64_t received;
    uint64_t unpadded_size; /* of what was received, without the zeros at its end */
    bool at_end;
    Error failure;
};

static void send_block(Unpacker *unpacker, BlockKind kind, Block *block) {
    block->kind = kind;
    g_async_queue_push(unpacker->filled, block);
}

/* Waits for the caller's next chunk. Empty at the end of the file. */
static Bytes receive_chunk(Unpacker *unpacker) {
    if (unpacker->at_end) {
        return BYTES_EMPTY;
    }
    if (unpacker->received > 0) {
        send_block(unpacker, BLOCK_NEEDS_INPUT, g_async_queue_pop(unpacker->spare));
    }
    g_bytes_unref(unpacker->chunk);
    unpacker->chunk = g_async_queue_pop(unpacker->chunks);
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(unpacker->chunk, &size);
    size_t unpadded = size;
    while (unpadded > 0 && data[unpadded - 1] == 0) {
        unpadded--;
    }
    if (unpadded > 0) {
        unpacker->unpadded_size = unpacker->received + unpadded;
    }
    unpacker->received += size;
    unpacker->at_end = size == 0;
    return bytes_of(data, size);
}

static void refuse_damage(Unpacker *unpacker, const char *detail) {
    /* libarchive gives zstd's words, and no code. */
    if (detail != NULL && strstr(detail, "requires too much memory") != NULL) {
        error_set(&unpacker->failure, EINVAL,
                  "the file needs a window of over 128 MiB to decompress; pipe it through "
                  "zstd -dc --long=31");
        return;
    }
    /* It also drops the last of the text on meeting these, so the file cannot be imported. */
    bool ends_in_zeros = unpacker->unpadded_size < unpacker->received;
    if (detail != NULL && strstr(detail, "Unknown frame descriptor") != NULL && ends_in_zeros) {
        error_set(&unpacker->failure, EINVAL,
                  "zeros follow the zstd data; if a tape or dd padded the file, pipe it through "
                  "zstd -dc");
        return;
    }
    error_set(&unpacker->failure, EINVAL,
              "the compressed file is damaged or cut short (%s); copy it again",
              detail != NULL ? detail : "it ends too soon");
}

static la_ssize_t give_to_libarchive(G_GNUC_UNUSED struct archive *archive, void *unpacker,
                                     const void **data) {
    Bytes chunk = receive_chunk(unpacker);
    *data = chunk.data;
    return (la_ssize_t)chunk.size;
}

static void read_archive(Unpacker *unpacker, const Libarchive *library, struct archive *archive) {
    struct archive_entry *entry = NULL;
    if (library->read_open(archive, unpacker, NULL, give_to_libarchive, NULL) != ARCHIVE_OK ||
        library->filter_code(archive, 0) == ARCHIVE_FILTER_NONE) {
        refuse_damage(unpacker, library->error_string(archive));
        return;
    }
    int status = library->read_next_header(archive, &entry);
    la_ssize_t size = status == ARCHIVE_EOF ? 0 : status == ARCHIVE_OK ? 1 : -1;
    while (size > 0 && !atomic_load(&unpacker->abandoned)) {
        /* One spare block is in hand here, and receive_chunk may take another. */
        Block *block = g_async_queue_pop(unpacker->spare);
        size = library->read_data(archive, block->data, BLOCK_SIZE);
        block->size = (size_t)MAX(size, 0);
        send_block(unpacker, BLOCK_DATA, block);
    }
    if (size < 0) {
        refuse_damage(unpacker, library->error_string(archive));
        return;
    }
    /* libarchive ignores any bytes after a bzip2 stream. Only zeros are harmless there. */
    uint64_t used = (uint64_t)library->filter_bytes(archive, -1);
    while (!unpacker->at_end && unpacker->unpadded_size <= used) {
        receive_chunk(unpacker);
    }
    if (unpacker->unpadded_size > used) {
        refuse_damage(unpacker, "other bytes follow its end");
    }
}

static void run_libarchive(Unpacker *unpacker, const Libarchive *library) {
    struct archive *archive = library->read_new();
    library->read_support_filter_bzip2(archive);
    library->read_support_filter_xz(archive);
    library->read_support_filter_zstd(archive);
    library->read_support_format_raw(archive);
    library->read_support_format_empty(archive);
    read_archive(unpacker, library, archive);
    library->read_free(archive);
}

/* libarchive reads gzip too, but does not verify its checksum, so damage would be imported. */
static void run_zlib(Unpacker *unpacker) {
    enum {
        GZIP_WINDOW_BITS = 16 + MAX_WBITS
    };
    z_stream stream = {0};
    int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
    while ((status == Z_OK || status == Z_STREAM_END) && !atomic_load(&unpacker->abandoned)) {
        if (stream.avail_in == 0) {
            Bytes chunk = receive_chunk(unpacker);
            if (chunk.size == 0) {
                break;
            }
            stream.next_in = chunk.data;
            stream.avail_in = (uInt)chunk.size;
        }
        if (status == Z_STREAM_END && stream.next_in[0] == 0) {
            /* Tapes and dd conv=sync pad a file with zeros. */
            stream.next_in++;
            stream.avail_in--;
            continue;
        }
        if (status == Z_STREAM_END) {
            /* Several streams may follow each other, as after cat a.gz b.gz. */
            inflateReset(&stream);
        }
        Block *block = g_async_queue_pop(unpacker->spare);
        stream.next_out = block->data;
        stream.avail_out = BLOCK_SIZE;
        status = inflate(&stream, Z_NO_FLUSH);
        block->size = BLOCK_SIZE - stream.avail_out;
        send_block(unpacker, BLOCK_DATA, block);
    }
    if (status != Z_STREAM_END) {
        refuse_damage(unpacker, stream.msg);
    }
    inflateEnd(&stream);
}

static void *run_thread(void *context) {
    Unpacker *unpacker = context;
    if (unpacker->is_gzip) {
        run_zlib(unpacker);
    } else {
        run_libarchive(unpacker, &unpacker->library);
    }
    send_block(unpacker, BLOCK_LAST, g_async_queue_pop(unpacker->spare));
    return NULL;
}

static void send_chunk(Unpacker *unpacker, Bytes chunk) {
    unpacker->chunks_out++;
    g_async_queue_push(unpacker->chunks, g_bytes_new(chunk.data, chunk.size));
}

/* Drops what the thread still sends, until it has ended. */
static void abandon_thread(Unpacker *unpacker) {
    atomic_store(&unpacker->abandoned, true);
    send_chunk(unpacker, BYTES_EMPTY);
    BlockKind kind = BLOCK_DATA;
    while (kind != BLOCK_LAST) {
        Block *block = g_async_queue_pop(unpacker->filled);
        kind = block->kind;
        g_async_queue_push(unpacker->spare, block);
    }
    g_thread_join(g_steal_pointer(&unpacker->thread));
}

/* Passes the thread's output on, until it has ended or has only `chunks_left` to work on. */
static bool pass_blocks_on(Unpacker *unpacker, size_t chunks_left, Error *error) {
    BlockKind kind = BLOCK_DATA;
    while (kind != BLOCK_LAST && unpacker->chunks_out > chunks_left) {
        Block *block = g_async_queue_pop(unpacker->filled);
        kind = block->kind;
        unpacker->chunks_out -= kind == BLOCK_NEEDS_INPUT;
        bool taken = true;
        if (kind == BLOCK_DATA) {
            taken = unpacker->take(unpacker->context, bytes_of(block->data, block->size), error);
        }
        g_async_queue_push(unpacker->spare, block);
        if (!taken) {
            abandon_thread(unpacker);
            return false;
        }
    }
    if (kind != BLOCK_LAST) {
        return true;
    }
    g_thread_join(g_steal_pointer(&unpacker->thread));
    error_adopt(error, &unpacker->failure);
    return !error_is_set(&unpacker->failure);
}

static bool start_thread(Unpacker *unpacker, Error *error) {
    if (!unpacker->is_gzip && !libarchive_load(&unpacker->library, error)) {
        return false;
    }
    unpacker->chunks = g_async_queue_new_full((GDestroyNotify)g_bytes_unref);
    unpacker->filled = g_async_queue_new_full(g_free);
    unpacker->spare = g_async_queue_new_full(g_free);
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        g_async_queue_push(unpacker->spare, g_new(Block, 1));
    }
    unpacker->thread = g_thread_try_new("unpack", run_thread, unpacker, NULL);
    if (unpacker->thread == NULL) {
        return error_set(error, EAGAIN, "cannot start a thread to decompress in; try again");
    }
    return true;
}

static bool pass_chunk_on(Unpacker *unpacker, Bytes chunk, Error *error) {
    if (chunk.size == 0) {
        return true;
    }
    if (unpacker->thread == NULL) {
        return unpacker->take(unpacker->context, chunk, error);
    }
    send_chunk(unpacker, chunk);
    return pass_blocks_on(unpacker, chunk.size >= LARGE_CHUNK_SIZE ? 1 : 0, error);
}

/*
 * Plain text must not wait for a thread or a library that reads ahead, since a shell hears of a
 * bad line only from the write that brings it.
 */
static bool is_compressed(Bytes start) {
    static const char *const signatures[] = {
        "\x1F\x8B",         /* gzip */
        "\xFD\x37\x7A\x58", /* xz */
        "\x28\xB5\x2F\xFD", /* zstd */
        "\x50\x2A\x4D\x18", /* zstd, as pzstd writes it */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++) {
        if (bytes_start_with(start, bytes_of_text(signatures[i]))) {
            return true;
        }
    }
    /* bzip2's signature could be plain text, so its fifth byte is checked too. */
    return bytes_start_with(start, bytes_of_text("BZh")) && start.size > 4 &&
           g_ascii_isdigit(start.data[3]) && (start.data[4] == '1' || start.data[4] == 0x17);
}

static bool pass_start_on(Unpacker *unpacker, Error *error) {
    g_autoptr(GString) text = g_steal_pointer(&unpacker->start);
    Bytes start = bytes_of_buffer(text);
    unpacker->is_gzip = bytes_start_with(start, bytes_of_text("\x1F\x8B"));
    if (is_compressed(start) && !start_thread(unpacker, error)) {
        return false;
    }
    return pass_chunk_on(unpacker, start, error);
}

Unpacker *unpacker_new(ChunkTaker take, void *context) {
    Unpacker *unpacker = g_new0(Unpacker, 1);
    unpacker->take = take;
    unpacker->context = context;
    unpacker->start = g_string_new(NULL);
    return unpacker;
}

void unpacker_free(Unpacker *unpacker) {
    if (unpacker == NULL) {
        return;
    }
    if (unpacker->thread != NULL) {
        abandon_thread(unpacker);
    }
    g_clear_pointer(&unpacker->chunks, g_async_queue_unref);
    g_clear_pointer(&unpacker->filled, g_async_queue_unref);
    g_clear_pointer(&unpacker->spare, g_async_queue_unref);
    g_bytes_unref(unpacker->chunk);
    buffer_free(unpacker->start);
    g_free(unpacker);
}

bool unpacker_feed(Unpacker *unpacker, Bytes chunk, Error *error) {
    if (unpacker->start == NULL) {
        return pass_chunk_on(unpacker, chunk, error);
    }
    buffer_add(unpacker->start, chunk);
    if (unpacker->start->len < LONGEST_SIGNATURE && !text_contains(chunk, '\n')) {
        return true;
    }
    return pass_start_on(unpacker, error);
}

bool unpacker_finish(Unpacker *unpacker, Error *error) {
    if (unpacker->start != NULL && !pass_start_on(unpacker, error)) {
        return false;
    }
    if (unpacker->thread == NULL) {
        return true;
    }
    send_chunk(unpacker, BYTES_EMPTY);
    return pass_blocks_on(unpacker, 0, error);
}
