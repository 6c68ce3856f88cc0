/* The rows of a past table: stored rows, less what came later, plus what the journal has kept. */
#pragma once

#include "store/journal/past.h"
#include "store/row.h"

/* Like table_at, without asking whether the journal holds all that the moment needs. */
Table *past_open(Table *table, When when);

/* Has a past table show another moment. No scan of it may be open. */
void past_move_to(Table *table, When when);

When past_when(const Table *table);
