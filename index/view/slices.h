/* Reads a long scan of a view in slices, which the threads of parallel_run share out. */
#pragma once

#include "index/plan/parallel.h"
#include "index/view/walk.h"

/* The cursor's range as an array of Slice, in order. NULL if it would not gain by threads. */
GArray *view_slices(const ViewCursor *cursor);
GArray *view_walk_slices(const ViewWalk *walk);

/* One thread's walk, which gives whole rows. Move it to a slice before reading. */
ViewWalk *view_walk_open_slices(Table *table, const View *view);
void view_walk_move(ViewWalk *walk, const KeyRange *slice);
