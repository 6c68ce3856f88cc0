/*
 * Writing a cell: one open-write-close makes one version. The functions that take a request may
 * release the lock, to wait for an admission or to look at /proc.
 * Private to fs/tree/cell.
 */
#pragma once

#include "fs/tree/cell/state.h"

/* Gives the handle an empty draft, for an open that creates or truncates. */
void draft_begin_empty(Filesystem *fs, CellHandle *handle, bool cancels_ttl);

bool draft_write(Request *request, CellHandle *handle, const Write *write);
bool draft_resize(Request *request, CellHandle *handle, uint64_t size);

/* Commits the handle's draft, if it has uncommitted changes. */
bool draft_commit(Request *request, Handle *handle);

/* At each close. Commits the draft if that close ends the writing. */
bool draft_flush(Request *request, Handle *handle);

/* Commits whatever is left of the draft after the last close. */
void draft_close(Request *request, Handle *base);
bool draft_is_settled(const Handle *base);

/*
 * Commits the calling process's own draft, before a change by name such as a rename. If the cell is
 * still pending after that, it is stored empty.
 */
bool draft_commit_own(Request *request, CellNode *cell);

/* Stores a pending cell with no bytes. The request has an admission, and keeps the lock. */
bool draft_store_empty(Request *request, CellNode *cell);
