#include "store/base/error.h"

#include <stdarg.h>

bool error_set(Error *error, int code, const char *format, ...) {
    if (!error_is_set(error)) {
        va_list arguments;
        va_start(arguments, format);
        g_vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
        error->code = code;
    }
    return false;
}

bool error_set_errno(Error *error, const char *format, ...) {
    int code = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *action = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return error_set(error, code, "%s: %s", action, g_strerror(code));
}

bool error_add_context(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    Error inner = *error;
    error_clear(error);
    error->may_pass = inner.may_pass;
    return error_set(error, inner.code, "%s: %s", context, inner.message);
}
