/* What transactions have touched: a set of key groups, which is exact and small for runs of ids. */
#pragma once

#include "store/engine/driver.h"

typedef struct Footprint Footprint;

/* The group that holds a key. */
KeyGroup group_of_key(Bytes key);

/* The group that stands for a whole table, which is that of its rows. */
KeyGroup group_of_table(uint64_t table);

Footprint *footprint_new(void);
void footprint_free(Footprint *footprint);

void footprint_add(Footprint *footprint, KeyGroup group);
bool footprint_has(const Footprint *footprint, KeyGroup group);
