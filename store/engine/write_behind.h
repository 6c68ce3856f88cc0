/*
 * Makes a bulk transaction's writes on another thread, while its body works out the next ones. A
 * read waits for the writes before it, so the body sees no difference, except that a write's
 * failure may show at a later call.
 */
#pragma once

#include "store/engine/engine.h"

/*
 * Returns a transaction to use in place of `txn`, which has no scan open. That is `txn` itself
 * where nothing would be gained.
 */
EngineTxn *write_behind_begin(EngineTxn *txn);

/* Takes what write_behind_begin returned, makes its last writes, and gives the original back. */
EngineTxn *write_behind_end(EngineTxn *txn);
