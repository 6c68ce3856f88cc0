#include "fs/format/output.h"

enum {
    PASSES_BEFORE_THREAD = 4
};

/* While a delivery is under way, its thread owns the text, the error and the sink. */
struct Courier {
    GThreadPool *thread;
    GAsyncQueue *returns;
    bool is_away;
    Sink *sink;
    GString *text;
    Error error;
};

Output output_to(Sink *sink, Error *error) {
    return (Output){.text = g_string_new(NULL), .sink = sink, .error = error};
}

static void deliver(void *item, G_GNUC_UNUSED void *context) {
    Courier *courier = item;
    courier->sink->add(courier->sink, bytes_of_buffer(courier->text), &courier->error);
    g_async_queue_push(courier->returns, courier);
}

static bool await_courier(Output *output) {
    Courier *courier = output->courier;
    if (courier != NULL && courier->is_away) {
        g_async_queue_pop(courier->returns);
        courier->is_away = false;
        error_adopt(output->error, &courier->error);
    }
    return !error_is_set(output->error);
}

void output_free(Output *output) {
    Courier *courier = output->courier;
    if (courier != NULL) {
        g_thread_pool_free(courier->thread, FALSE, TRUE);
        g_async_queue_unref(courier->returns);
        buffer_free(courier->text);
        g_free(courier);
    }
    buffer_free(output->text);
}

bool output_flush(Output *output) {
    Bytes text = bytes_of_buffer(output->text);
    output->text->len = 0;
    return await_courier(output) && output->sink->add(output->sink, text, output->error);
}

void output_swap_text(Output *output, GString *other) {
    GString text = *output->text;
    *output->text = *other;
    *other = text;
}

bool output_pass_full(Output *output) {
    output->passed++;
    if (output->is_direct || output->passed <= PASSES_BEFORE_THREAD || !await_courier(output)) {
        return output_flush(output);
    }
    if (output->courier == NULL) {
        Courier started = {.thread = g_thread_pool_new(deliver, NULL, 1, TRUE, NULL),
                           .returns = g_async_queue_new(),
                           .sink = output->sink,
                           .text = g_string_new(NULL)};
        output->courier = g_memdup2(&started, sizeof started);
    }
    Courier *courier = output->courier;
    output_swap_text(output, courier->text);
    output->text->len = 0;
    courier->is_away = true;
    g_thread_pool_push(courier->thread, courier, NULL);
    return true;
}
