/*
 * Private to index/api: gives a write the rows of a view, which another thread finds in a snapshot.
 * The snapshot does not show the write's changes, so no row comes twice for having moved.
 */
#pragma once

#include "index/view.h"

typedef struct RowFeed RowFeed;

/*
 * Call before the transaction changes any row. Returns NULL, without an error, unless a snapshot
 * can be had that holds the same rows as the transaction.
 */
RowFeed *row_feed_open(Table *table, const View *view);
void row_feed_close(RowFeed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowFeed, row_feed_close)

/* The row is borrowed until the next call, also across writes. A failure ends the transaction. */
bool row_feed_next(RowFeed *feed, Row *row);
