/* Writes the rows of a view in order, on all cores if they are many. */
#pragma once

#include "fs/format/output.h"
#include "index/view.h"

/* Turns rows into text on one or more threads, each with a state of its own. */
typedef struct {
    /* Makes a thread's state. Its failures go into the transaction of this table. */
    void *(*begin)(const void *context, Table *table, Output *output);
    /* The text of a row must not depend on the rows before it. */
    void (*add)(void *state, const Row *row);
    void (*end)(void *state);
    const void *context;
} RowWriter;

/* `cursor` is on `view`, and at its start. A failure is in the transaction's error. */
void rows_write(Table *table, const View *view, ViewCursor *cursor, const RowWriter *writer,
                Output *output);
