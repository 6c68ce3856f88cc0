#include "fs/tree/cell/replace.h"

#include "fs/fuse/process.h"
#include "store/base/heap.h"
#include "store/cell_edit.h"
#include "store/move.h"

typedef struct {
    GBytes *name;
    pid_t process;
    gint64 deadline;
    Predecessor *predecessor;
    /* A rename is committing with the predecessor, so requests in other rows must not free it. */
    bool is_in_use;
    GList link;
} Vacancy;

struct Vacancies {
    GHashTable *by_name;
    GQueue by_age;
    guint timer; /* runs while there are any, or else is 0 */
    /* The last caller and its process, so that `rm -r` reads /proc once. */
    pid_t last_thread;
    pid_t last_process;
};

Vacancies *vacancies_new(void) {
    Vacancies *vacancies = g_new0(Vacancies, 1);
    vacancies->by_name = g_hash_table_new(g_bytes_hash, g_bytes_equal);
    return vacancies;
}

static void forget(Vacancies *vacancies, Vacancy *vacancy) {
    g_hash_table_remove(vacancies->by_name, vacancy->name);
    g_queue_unlink(&vacancies->by_age, &vacancy->link);
    g_bytes_unref(vacancy->name);
    predecessor_free(vacancy->predecessor);
    g_free(vacancy);
}

static void forget_until(Vacancies *vacancies, gint64 time) {
    while (vacancies->by_age.head != NULL) {
        Vacancy *oldest = vacancies->by_age.head->data;
        if (oldest->deadline > time || oldest->is_in_use) {
            return;
        }
        forget(vacancies, oldest);
    }
}

/* Each holds a removed value, so those that an `rm -r` leaves must not wait for the next call. */
static gboolean forget_lapsed(void *context) {
    Filesystem *fs = context;
    g_auto(Request) request;
    request_begin(&request, fs, NULL, NULL);
    Vacancies *vacancies = fs->vacancies;
    forget_until(vacancies, g_get_monotonic_time());
    heap_note_release();
    bool goes_on = vacancies->by_age.length > 0;
    vacancies->timer = goes_on ? vacancies->timer : 0;
    return goes_on;
}

void vacancies_free(Vacancies *vacancies) {
    g_clear_handle_id(&vacancies->timer, g_source_remove);
    forget_until(vacancies, G_MAXINT64);
    g_hash_table_unref(vacancies->by_name);
    g_free(vacancies);
}

static GBytes *name_of(const Address *address) {
    GString *name = g_string_new(NULL);
    buffer_add_varint(name, address->table);
    buffer_add_string(name, key_bytes(&address->row));
    buffer_add(name, column_bytes(&address->column));
    return g_string_free_to_bytes(name);
}

static Vacancy *find(Vacancies *vacancies, const Address *address) {
    if (vacancies->by_age.head == NULL) {
        return NULL;
    }
    forget_until(vacancies, g_get_monotonic_time());
    g_autoptr(GBytes) name = name_of(address);
    return g_hash_table_lookup(vacancies->by_name, name);
}

/* Finds the process now, since this thread may end before another one reuses the name. */
static pid_t process_of_caller(const Request *request, Vacancies *vacancies) {
    if (request->thread != vacancies->last_thread || vacancies->by_age.head == NULL) {
        pid_t process = process_of_thread(request->thread);
        vacancies->last_thread = request->thread;
        vacancies->last_process = process != 0 ? process : request->thread;
    }
    return vacancies->last_process;
}

/*
 * Records that the caller vacated the name, replacing any earlier record. Takes ownership of
 * `predecessor`; if that is NULL, only the earlier record is removed.
 */
static void remember(const Request *request, Vacancies *vacancies, const Address *address,
                     Predecessor *predecessor) {
    Vacancy *earlier = find(vacancies, address);
    if (earlier != NULL) {
        forget(vacancies, earlier);
    }
    if (predecessor == NULL) {
        return;
    }
    Vacancy *vacancy = g_new0(Vacancy, 1);
    vacancy->name = name_of(address);
    vacancy->process = process_of_caller(request, vacancies);
    vacancy->deadline = g_get_monotonic_time() + PREDECESSOR_MS * G_TIME_SPAN_MILLISECOND;
    vacancy->predecessor = predecessor;
    vacancy->link.data = vacancy;
    g_hash_table_insert(vacancies->by_name, vacancy->name, vacancy);
    g_queue_push_tail_link(&vacancies->by_age, &vacancy->link);
    if (vacancies->timer == 0) {
        vacancies->timer = g_timeout_add(PREDECESSOR_MS, forget_lapsed, request->fs);
    }
}

/*
 * The caller's own vacancy at the address, or NULL. Callers in another PID namespace all have the
 * id 0 and cannot be told apart, so they never get one.
 */
static Vacancy *find_own(const Request *request, Vacancies *vacancies, const Address *address) {
    Vacancy *vacancy = find(vacancies, address);
    if (vacancy == NULL || request->thread == 0 || vacancy->deadline <= g_get_monotonic_time()) {
        return NULL;
    }
    return vacancy->process == process_of_caller(request, vacancies) ? vacancy : NULL;
}

Predecessor *replace_take_predecessor(Request *request, Vacancies *vacancies,
                                      const Address *address) {
    Vacancy *vacancy = find_own(request, vacancies, address);
    if (vacancy == NULL) {
        return NULL;
    }
    Predecessor *predecessor = g_steal_pointer(&vacancy->predecessor);
    forget(vacancies, vacancy);
    predecessor_pin(predecessor, request->caller.store);
    return predecessor;
}

static bool remove_cell(RowEdit *edit, Bytes column, void *context) {
    Predecessor **left = context;
    predecessor_free(*left);
    *left = predecessor_note(edit, column);
    return cell_remove(edit, column);
}

bool replace_remove(Request *request, Vacancies *vacancies, const Address *address) {
    g_autoptr(Predecessor) left = NULL;
    if (!address_edit(request, address, GROWTH_NONE, remove_cell, &left)) {
        return false;
    }
    remember(request, vacancies, address, g_steal_pointer(&left));
    return true;
}

typedef struct {
    FileRename *rename;
    /* What the two names held before. Either may be NULL. */
    const Predecessor *of_target;
    Predecessor *of_source;
} Renaming;

static Place place_of(Txn *txn, const Address *address) {
    return (Place){table_get(txn, address->table), key_bytes(&address->row),
                   column_bytes(&address->column)};
}

static bool is_taken(const Place *place) {
    Row row;
    Cell cell;
    return row_get(place->table, place->row, &row) && row_get_cell(&row, place->column, &cell);
}

static void rename_file(Txn *txn, void *context) {
    Renaming *renaming = context;
    FileRename *rename = renaming->rename;
    g_clear_pointer(&renaming->of_source, predecessor_free);
    Place from = place_of(txn, &rename->from);
    Place to = place_of(txn, &rename->to);
    if (from.table == NULL || to.table == NULL) {
        error_set_quiet(txn->error, ENOENT);
        return;
    }
    if (!rename->may_replace && is_taken(&to)) {
        error_set_quiet(txn->error, EEXIST);
        return;
    }
    move_cell(&from, &to, renaming->of_target, &renaming->of_source);
    Row row;
    Cell cell;
    if (address_read(txn, &rename->to, &row, &cell)) {
        rename->timestamp = cell.timestamp;
    }
}

bool replace_rename(Request *request, Vacancies *vacancies, FileRename *rename) {
    Vacancy *target = find_own(request, vacancies, &rename->to);
    Renaming renaming = {.rename = rename,
                         .of_target = target != NULL ? target->predecessor : NULL};
    if (target != NULL) {
        target->is_in_use = true;
    }
    bool is_renamed = store_write(&request->caller, GROWTH_SMALL, rename_file, &renaming);
    if (target != NULL) {
        target->is_in_use = false;
    }
    if (!is_renamed) {
        predecessor_free(renaming.of_source);
        return false;
    }
    remember(request, vacancies, &rename->to, NULL);
    remember(request, vacancies, &rename->from, renaming.of_source);
    return true;
}

/* These editors save with the same system calls as `>`, so only their names tell them apart. */
static const char *const EDITORS[] = {
    "ed",   "editor", "emacs*", "ex",     "joe", "mcedit", "micro",
    "nano", "nvim",   "pico",   "sponge", "vi",  "vim",    "vim.*",
};

bool replace_is_by_editor(const Request *request) {
    g_autofree char *name = process_name(request->thread);
    for (size_t i = 0; i < G_N_ELEMENTS(EDITORS); i++) {
        if (g_pattern_match_simple(EDITORS[i], name)) {
            return true;
        }
    }
    return false;
}
