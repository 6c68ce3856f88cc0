/* Each entry is a number and then its hash, seeded by the secret: 8 bytes each, big-endian. */
#include "store/engine/lmdb/stamp.h"

#include "store/base/codec.h"
#include "store/engine/lmdb/hash.h"

#include <fcntl.h>

typedef uint8_t Encoded[2 * sizeof(uint64_t)];

static Bytes encode(Encoded encoded, uint64_t number, uint64_t secret) {
    uint8_t *end = encode_ordered(encoded, number);
    encode_ordered(end, hash_bytes(bytes_of(encoded, sizeof number), secret));
    return bytes_of(encoded, sizeof(Encoded));
}

void stamp_open(Stamp *stamp, const File *directory, bool read_only, uint64_t secret,
                uint64_t numbers[STAMP_ENTRY_COUNT]) {
    Error ignored = {0};
    stamp->secret = secret;
    int flags = read_only ? O_RDONLY : O_RDWR | O_CREAT;
    bool is_open = disk_open(&stamp->file, directory, "stamp", flags, &ignored);
    g_autoptr(GBytes) content = is_open ? disk_read(&stamp->file, &ignored) : NULL;
    Bytes all = BYTES_EMPTY;
    if (content != NULL) {
        all.data = g_bytes_get_data(content, &all.size);
    }
    for (size_t entry = 0; entry < STAMP_ENTRY_COUNT; entry++) {
        Bytes found = bytes_skip(all, entry * sizeof(Encoded));
        Decoder decoder = decoder_of(found);
        uint64_t number = decode_ordered(&decoder);
        Encoded expected;
        numbers[entry] = bytes_start_with(found, encode(expected, number, secret)) ? number : 0;
    }
}

void stamp_write(const Stamp *stamp, StampEntry entry, uint64_t number) {
    Encoded encoded;
    if (stamp->file.path != NULL) {
        disk_write(&stamp->file, entry * sizeof encoded, encode(encoded, number, stamp->secret),
                   &(Error){0});
    }
}
