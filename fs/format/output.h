/* A buffer in front of a sink. Once a file proves large, another thread passes the text on. */
#pragma once

#include "fs/format/sink.h"

typedef struct Courier Courier;

/* Writers add to `text`, and call output_pass_on wherever it may be cut. */
typedef struct {
    GString *text;
    Sink *sink;
    Error *error;
    bool is_direct; /* only the writer's own thread may use the sink */
    unsigned passed;
    Courier *courier;
} Output;

Output output_to(Sink *sink, Error *error);
void output_free(Output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_free)

/* Trades the buffers' contents and not their pointers, since writers keep `output->text`. */
void output_swap_text(Output *output, GString *other);

bool output_pass_full(Output *output);

static inline bool output_pass_on(Output *output) {
    enum {
        FULL = 512 << 10
    };
    return output->text->len < FULL || output_pass_full(output);
}

/* Returns once the sink has all the text. */
bool output_flush(Output *output);
