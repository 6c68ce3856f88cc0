/*
 * GLib locks with futexes and counts references with atomics, in code that TSan has not
 * instrumented. The linker routes each such call through here, where TSan is told of the order
 * that it guarantees. sanitize.cmake finds the calls by their WRAP.
 */
#include <glib.h>
#include <sanitizer/tsan_interface.h>

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(void, g_mutex_lock, GMutex *mutex) {
    __real_g_mutex_lock(mutex);
    __tsan_acquire(mutex);
}

WRAP(void, g_mutex_unlock, GMutex *mutex) {
    __tsan_release(mutex);
    __real_g_mutex_unlock(mutex);
}

WRAP(void, g_cond_wait, GCond *condition, GMutex *mutex) {
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(gboolean, g_cond_wait_until, GCond *condition, GMutex *mutex, gint64 deadline) {
    __tsan_release(mutex);
    gboolean signalled = __real_g_cond_wait_until(condition, mutex, deadline);
    __tsan_acquire(mutex);
    return signalled;
}

WRAP(gboolean, g_atomic_ref_count_dec, gatomicrefcount *count) {
    __tsan_release(count);
    gboolean is_last = __real_g_atomic_ref_count_dec(count);
    __tsan_acquire(count);
    return is_last;
}

static _Thread_local GDestroyNotify clear_box;

static void acquire_and_clear(void *box) {
    __tsan_acquire(box);
    if (clear_box != NULL) {
        clear_box(box);
    }
}

WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear) {
    __tsan_release(box);
    clear_box = clear;
    __real_g_atomic_rc_box_release_full(box, acquire_and_clear);
}

WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item) {
    __tsan_release(queue);
    __real_g_async_queue_push(queue, item);
}

WRAP(void, g_async_queue_push_front, GAsyncQueue *queue, void *item) {
    __tsan_release(queue);
    __real_g_async_queue_push_front(queue, item);
}

WRAP(void *, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 micros) {
    void *item = __real_g_async_queue_timeout_pop(queue, micros);
    __tsan_acquire(queue);
    return item;
}

WRAP(void *, g_async_queue_pop, GAsyncQueue *queue) {
    void *item = __real_g_async_queue_pop(queue);
    __tsan_acquire(queue);
    return item;
}

WRAP(void *, g_async_queue_try_pop, GAsyncQueue *queue) {
    void *item = __real_g_async_queue_try_pop(queue);
    if (item != NULL) {
        __tsan_acquire(queue);
    }
    return item;
}

static void run_task(void *item, void *function) {
    __tsan_acquire(item);
    ((GFunc)function)(item, NULL);
}

/* The function travels as the context, of which widefs has none. */
WRAP(GThreadPool *, g_thread_pool_new, GFunc function, void *context, int most, gboolean exclusive,
     GError **error) {
    g_assert(context == NULL);
    return __real_g_thread_pool_new(run_task, (void *)function, most, exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *pool, void *item, GError **error) {
    __tsan_release(item);
    return __real_g_thread_pool_push(pool, item, error);
}

typedef struct {
    GSourceFunc function;
    void *context;
    GDestroyNotify free_context;
} Callback;

static gboolean call_back(void *context) {
    __tsan_acquire(context);
    const Callback *callback = context;
    return callback->function(callback->context);
}

static void free_callback(void *context) {
    Callback *callback = context;
    callback->free_context(callback->context);
    g_free(callback);
}

WRAP(guint, g_idle_add_full, int priority, GSourceFunc function, void *context,
     GDestroyNotify free_context) {
    Callback *callback = g_new(Callback, 1);
    *callback = (Callback){function, context, free_context};
    __tsan_release(callback);
    return __real_g_idle_add_full(priority, call_back, callback, free_callback);
}

/* What GLib does to its own memory, under its own locks, is not ours to check. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libglib-2.0.so\n";
}
