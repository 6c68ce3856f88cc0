/*
 * Usage: bench_client OPERATION TABLE ROWS COLUMNS SIZE CLIENTS
 *
 * Does one operation on every cell, or on rows, as a program would, and prints the microseconds
 * that it took for each. Rows are named 0000000 and up. A read must give the size that stat does.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 128 << 10,
    /* Of the operations that pick rows at random. */
    SAMPLES = 1000,
    RANGE_SIZE = 10,
};

typedef struct {
    const char *table;
    unsigned rows;
    unsigned columns;
    size_t size;
} Shape;

static char buffer[BUFFER_SIZE];

static void check(bool succeeded, const char *path) {
    if (!succeeded) {
        err(1, "%s", path);
    }
}

static int open_cell(const Shape *shape, unsigned number, int flags, char *path) {
    snprintf(path, PATH_MAX, "%s/%07u/d:c%u", shape->table, number / shape->columns,
             number % shape->columns);
    int file = open(path, flags, 0644);
    check(file >= 0, path);
    return file;
}

static void put_cell(const Shape *shape, unsigned number, bool syncs) {
    char path[PATH_MAX];
    int file = open_cell(shape, number, O_WRONLY | O_CREAT | O_TRUNC, path);
    for (size_t done = 0; done < shape->size; done += BUFFER_SIZE) {
        size_t size = MIN(shape->size - done, BUFFER_SIZE);
        check(write(file, buffer, size) == (ssize_t)size, path);
    }
    check((!syncs || fsync(file) == 0) && close(file) == 0, path);
}

static void write_cell(const Shape *shape, unsigned number) {
    put_cell(shape, number, false);
}

static void sync_cell(const Shape *shape, unsigned number) {
    put_cell(shape, number, true);
}

/* The calls that cat makes. */
static void read_and_close(int file, const char *path) {
    struct stat status;
    check(fstat(file, &status) == 0, path);
    size_t total = 0;
    for (ssize_t size = 0; (size = read(file, buffer, sizeof buffer)) != 0; total += (size_t)size) {
        check(size > 0, path);
    }
    if (total == 0 || total != (size_t)status.st_size || close(file) != 0) {
        errx(1, "%s: read %zu bytes", path, total);
    }
}

static void read_cell(const Shape *shape, unsigned number) {
    char path[PATH_MAX];
    read_and_close(open_cell(shape, number, O_RDONLY, path), path);
}

static void read_file(const char *path) {
    int file = open(path, O_RDONLY);
    check(file >= 0, path);
    read_and_close(file, path);
}

static void make_row(const Shape *shape, unsigned number) {
    g_autofree char *path = g_strdup_printf("%s/%07u", shape->table, number);
    check(mkdir(path, 0755) == 0, path);
}

static unsigned pick(unsigned count) {
    return (unsigned)g_random_int_range(0, (gint32)count);
}

/* Meets no cell twice while there are others, so that a small table has no more cache hits. */
static unsigned scatter(const Shape *shape, unsigned number) {
    const guint64 prime = 611953;
    return (unsigned)(number * prime % ((guint64)shape->rows * shape->columns));
}

static void read_any_cell(const Shape *shape, unsigned number) {
    read_cell(shape, scatter(shape, number));
}

static void change_any_cell(const Shape *shape, unsigned number) {
    write_cell(shape, scatter(shape, number));
}

static void read_any_row(const Shape *shape, unsigned number) {
    unsigned row = scatter(shape, number) / shape->columns;
    g_autofree char *path = g_strdup_printf("%s/%07u/.row.json", shape->table, row);
    read_file(path);
}

static void miss_row(const Shape *shape, G_GNUC_UNUSED unsigned number) {
    g_autofree char *path = g_strdup_printf("%s/%07u-", shape->table, pick(shape->rows));
    check(access(path, F_OK) != 0 && errno == ENOENT, path);
}

static void list(const char *path, unsigned most, unsigned expected) {
    DIR *directory = opendir(path);
    check(directory != NULL, path);
    unsigned count = 0;
    for (struct dirent *entry = NULL; count < most && (entry = readdir(directory)) != NULL;) {
        count += entry->d_name[0] != '.';
    }
    if (closedir(directory) != 0 || count != expected) {
        errx(1, "%s: listed %u names", path, count);
    }
}

static void list_first(const Shape *shape, G_GNUC_UNUSED unsigned number) {
    list(shape->table, 1, 1);
}

static char *path_in_any_range(const Shape *shape, const char *name) {
    unsigned first = pick(shape->rows - RANGE_SIZE);
    return g_strdup_printf("%s/.range/%07u..%07u/%s", shape->table, first, first + RANGE_SIZE,
                           name);
}

static void list_range(const Shape *shape, G_GNUC_UNUSED unsigned number) {
    g_autofree char *path = path_in_any_range(shape, "");
    list(path, UINT_MAX, RANGE_SIZE);
}

static void read_range(const Shape *shape, G_GNUC_UNUSED unsigned number) {
    g_autofree char *path = path_in_any_range(shape, ".rows.csv");
    read_file(path);
}

static int compare_times(const void *left, const void *right) {
    return (*(const gint64 *)left > *(const gint64 *)right) -
           (*(const gint64 *)left < *(const gint64 *)right);
}

static gint64 nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Reads cells until stdin is closed, and returns that percentile of their times. */
static double watch_latency(const Shape *shape, guint percent) {
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(gint64));
    do {
        gint64 start = nanoseconds();
        read_any_cell(shape, times->len);
        gint64 time = nanoseconds() - start;
        g_array_append_val(times, time);
    } while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) == 0);
    g_array_sort(times, compare_times);
    gint64 percentile = g_array_index(times, gint64, (size_t)(times->len - 1) * percent / 100);
    return (double)percentile / 1000;
}

typedef enum {
    EACH_CELL,
    EACH_ROW,
    SOME,
} Extent;

typedef struct {
    const char *name;
    void (*run)(const Shape *shape, unsigned number);
    Extent extent;
} Operation;

static const Operation OPERATIONS[] = {
    {"mkdir", make_row, EACH_ROW},  {"write", write_cell, EACH_CELL},
    {"sync", sync_cell, EACH_CELL}, {"read", read_cell, EACH_CELL},
    {"point", read_any_cell, SOME}, {"first", list_first, SOME},
    {"range", list_range, SOME},    {"change", change_any_cell, SOME},
    {"absent", miss_row, SOME},     {"row", read_any_row, SOME},
    {"scan", read_range, SOME},
};

static double time_clients(const Operation *operation, const Shape *shape, guint64 clients) {
    guint64 count = operation->extent == SOME       ? SAMPLES
                    : operation->extent == EACH_ROW ? shape->rows
                                                    : shape->rows * shape->columns;
    gint64 start = nanoseconds();
    for (guint64 client = 0; client < clients; client++) {
        pid_t child = fork();
        check(child >= 0, "fork");
        if (child == 0) {
            for (guint64 i = count * client / clients; i < count * (client + 1) / clients; i++) {
                operation->run(shape, (unsigned)i);
            }
            _exit(0);
        }
    }
    for (int status = 0; wait(&status) > 0;) {
        if (status != 0) {
            errx(1, "a client failed");
        }
    }
    return (double)(nanoseconds() - start) / 1000 / (double)count;
}

static unsigned number_of(const char *text) {
    return (unsigned)g_ascii_strtoull(text, NULL, 10);
}

int main(int count, char **arguments) {
    if (count != 7) {
        errx(2, "usage: bench_client OPERATION TABLE ROWS COLUMNS SIZE CLIENTS");
    }
    Shape shape = {arguments[2], number_of(arguments[3]), number_of(arguments[4]),
                   number_of(arguments[5])};
    for (size_t i = 0; i < sizeof buffer; i++) {
        buffer[i] = (char)('0' + pick(75));
    }
    /* As echo writes it. */
    buffer[(shape.size - 1) % BUFFER_SIZE] = '\n';
    if (strcmp(arguments[1], "latency") == 0) {
        return printf("%f\n", watch_latency(&shape, 99)) < 0;
    }
    if (strcmp(arguments[1], "longest") == 0) {
        return printf("%f\n", watch_latency(&shape, 100)) < 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATIONS); i++) {
        if (strcmp(arguments[1], OPERATIONS[i].name) == 0) {
            return printf("%f\n", time_clients(&OPERATIONS[i], &shape, number_of(arguments[6]))) <
                   0;
        }
    }
    errx(2, "there is no operation %s", arguments[1]);
}
