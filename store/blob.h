/*
 * A blob holds a large value, as extents under one id. Bytes that no extent covers come from the
 * blob's base, if it has one (see layer.h), and otherwise read as zeros. A blob that nothing refers
 * to is garbage, so a blob that a crash leaves half written is reclaimed.
 */
#pragma once

#include "store/value.h"

enum {
    /* The most blobs in a chain that runs from one blob down through its bases. */
    BLOB_MOST_LAYERS = 32
};

typedef struct {
    /* The number of versions that use this blob, plus the blobs that have it as their base. */
    uint64_t references;
    uint64_t length;
    /* How many bytes its own extents hold, which tells a hole from a lost extent. */
    uint64_t covered;
    /* The blob that supplies the uncovered bytes below `base_length`, or 0. */
    uint64_t base;
    uint64_t base_length;
} BlobHeader;

typedef struct {
    uint64_t start;
    uint64_t end;
} BlobRange;

/*
 * Creates an empty blob with no references. Pin the id first, unless this transaction also stores a
 * version that refers to it.
 */
void blob_create(Txn *txn, uint64_t blob);

/*
 * Like blob_create, but the blob reads as the first `length` bytes of `base`. Those bytes must not
 * change afterwards.
 */
void blob_create_over(Txn *txn, uint64_t blob, uint64_t base, uint64_t length);

BlobHeader blob_header(Txn *txn, uint64_t blob);

/* Returns false, without an error, if the header is gone. */
bool blob_find_header(Txn *txn, uint64_t blob, BlobHeader *header);

/* The first of the blob's own extents that ends after `offset`. */
bool blob_find_extent(Txn *txn, uint64_t blob, uint64_t offset, BlobRange *range);

/*
 * How far from `offset` on two blobs show the same layer, and so are equal without being read.
 * Returns `offset` if they do not. The result may lie past their ends.
 */
uint64_t blobs_shared_until(Txn *txn, uint64_t left, uint64_t right, uint64_t offset);

uint64_t blob_length(Txn *txn, uint64_t blob);
bool blob_read(Txn *txn, uint64_t blob, uint64_t offset, size_t size, uint8_t *out);

/* Bytes that a version covers must not be written or cut off. */
void blob_write(Txn *txn, uint64_t blob, uint64_t offset, Bytes data, bool compress);
void blob_resize(Txn *txn, uint64_t blob, uint64_t length);

/* Copies a range of `source` to the same place in the blob. */
void blob_fill(Txn *txn, uint64_t blob, const Value *source, uint64_t offset, uint64_t size,
               bool compress);

void blob_retain(Txn *txn, uint64_t blob);
void blob_release(Txn *txn, uint64_t blob);

/* Lets a repair correct the reference count of a blob that is in use. */
void blob_set_references(Txn *txn, uint64_t blob, uint64_t references);

/* Call for each record of a blob that is being deleted. For the header, it releases the base. */
void blob_release_record(Txn *txn, Bytes key, Bytes record);

/* Reads all of the blob's own extents, and fails with EIO if any is damaged or missing. */
bool blob_verify(Txn *txn, uint64_t blob);

/* Whether a blob that may have become garbage is still all there. */
bool blob_is_intact(Txn *txn, uint64_t blob);
