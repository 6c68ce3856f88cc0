#include "fs/format/user_name.h"

#include <glib.h>
#include <pwd.h>

enum {
    RECORD_SIZE = 16 << 10
};

static char *look_up(uint32_t user) {
    g_autofree char *space = g_malloc(RECORD_SIZE);
    struct passwd record;
    struct passwd *found = NULL;
    getpwuid_r(user, &record, space, RECORD_SIZE, &found);
    return found != NULL ? g_utf8_make_valid(found->pw_name, -1) : g_strdup_printf("%u", user);
}

/* Names are cached, since a lookup reads a file or asks a server. */
const char *user_name(uint32_t user) {
    static GMutex lock;
    static GHashTable *names;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (names == NULL) {
        names = g_hash_table_new(NULL, NULL);
    }
    char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(user));
    if (name == NULL) {
        name = look_up(user);
        g_hash_table_insert(names, GUINT_TO_POINTER(user), name);
    }
    return name;
}
