#include "index/view/picker.h"

Picker picker_for(const View *view, bool with_loose) {
    Picker picker = {.with_loose = with_loose};
    picker.has_step = view_columns(view, &picker.items, &picker.count);
    return picker;
}

void picker_close(Picker *picker) {
    cell_scan_close(&picker->scan);
    picker->scanning = false;
}

void picker_start(Picker *picker, const Row *row) {
    picker_close(picker);
    picker->row = *row;
    picker->item = 0;
    if (!picker->has_step) {
        picker->scan = cell_scan_open(&picker->row, BYTES_EMPTY);
    }
}

bool picker_took(const Picker *picker, size_t item, Bytes column) {
    for (size_t i = 0; i < item; i++) {
        if (view_column_takes(&picker->items[i], column)) {
            return true;
        }
    }
    return false;
}

bool picker_next_listed(Picker *picker, Cell *cell) {
    for (; picker->item < picker->count; picker->item++) {
        const ViewColumn *item = &picker->items[picker->item];
        if (!picker->scanning) {
            picker->scan = cell_scan_open(&picker->row, item->name);
            picker->scanning = true;
        }
        while (cell_scan_next(&picker->scan, cell) && view_column_takes(item, cell->column.key)) {
            if (!picker_took(picker, picker->item, cell->column.key)) {
                return true;
            }
        }
        picker_close(picker);
    }
    return false;
}
