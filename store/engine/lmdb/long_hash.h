#pragma once

#include "store/base/bytes.h"

/* The same hash as hash_bytes, for inputs that are long enough to gain from vectors. */
uint64_t long_hash(Bytes bytes, uint64_t seed);
