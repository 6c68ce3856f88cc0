/* Random renames, appends, trims and restores, and then a TTL on a cell, a row or a family. */
#pragma once

#include "tests/unit/journal_support.h"

/* Makes the tables t0 and t1, and leaves them without snapshots. */
void late_ttl_round_run(TestStore *store, unsigned seed);
