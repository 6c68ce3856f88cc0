/*
 * One page of a directory's entries. Each entry has a position, such as its key, and the next page
 * resumes after it. So entries that are added or removed between pages shift nothing.
 */
#pragma once

#include "fs/fuse/node.h"

/*
 * The position of the last entry before this page, or empty at the start. Neither function here
 * needs the lock.
 */
Bytes listing_position(const Listing *listing);

/*
 * Adds an entry. Returns false, without adding it, if the page has no room for it. A `list` that
 * stops before that has reached the end of the directory.
 */
bool listing_add(Listing *listing, Bytes name, mode_t format, uint64_t id, Bytes position);
