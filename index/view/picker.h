/* The cells of a row that a view's files hold, in the order of its .columns step. */
#pragma once

#include "index/view.h"

typedef struct {
    /* The item of the step that the last cell belongs to; 0 if there is no step. */
    size_t item;

    Row row; /* a copy, since the scan is closed after the caller has moved on from the row */
    bool has_step;
    bool with_loose;
    const ViewColumn *items;
    size_t count;
    bool scanning;
    CellScan scan;
} Picker;

/* Loose files come only `with_loose`, and only if the view has all columns. */
Picker picker_for(const View *view, bool with_loose);

/* Borrows the row's key and cells until the next start. */
void picker_start(Picker *picker, const Row *row);
bool picker_next_listed(Picker *picker, Cell *cell);

static inline bool picker_next(Picker *picker, Cell *cell) {
    if (picker->has_step) {
        return picker_next_listed(picker, cell);
    }
    while (cell_scan_next(&picker->scan, cell)) {
        if (picker->with_loose || !cell_is_loose(cell)) {
            return true;
        }
    }
    return false;
}

/* Whether an item before `item` already includes the column. A column is given only once. */
bool picker_took(const Picker *picker, size_t item, Bytes column);

void picker_close(Picker *picker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picker, picker_close)
