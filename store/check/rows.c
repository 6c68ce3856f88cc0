/* The rows of one table, down to each version. */
#include "store/bloom.h"
#include "store/check/checker.h"
#include "store/expiry.h"
#include "store/history.h"
#include "store/row_count.h"
#include "store/row_write.h"

static void check_value(Checker *checker, const Value *value, Millis timestamp) {
    checker->report->versions++;
    if (!checker_use_value(checker, value)) {
        checker_complain(checker, "version %" G_GINT64_FORMAT " cannot be read", timestamp);
    }
}

static void check_history(Checker *checker, const Cell *cell) {
    checker_note_reference(checker, SPACE_SIDE, cell->history.id);
    Key prefix;
    g_auto(Walk) walk = {0};
    walk_open(&walk, checker, key_of_id(&prefix, SPACE_SIDE, cell->history.id));
    History found = {.oldest = TIME_NEVER};
    Millis newest = 0;
    bool is_damaged = false;
    while (walk_next(&walk)) {
        Version version;
        if (history_decode(checker->txn, walk.key, walk.value, &version)) {
            check_value(checker, &version.value, version.timestamp);
            found.count++;
            found.oldest = MIN(found.oldest, version.timestamp);
            newest = version.timestamp;
        }
        is_damaged |= checker_recover(checker) || walk.passed_damage;
    }
    const Family *family = cell->column.family;
    if (is_damaged || walk.passed_damage) {
        checker_complain(checker, "some of its older versions cannot be read");
    } else if (found.count != cell->history.count) {
        checker_complain(checker,
                         "it has %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT " older versions",
                         found.count, cell->history.count);
    } else if (found.oldest != cell->history.oldest || newest >= cell->timestamp) {
        checker_complain(checker, "its versions are out of order");
    } else if (family == NULL ||
               (family->past_policy_count == 0 && found.count >= family->policy.versions)) {
        checker_complain(checker, "it has more versions than its family keeps");
    }
}

static void check_queued(Checker *checker, const Row *row, Bytes column, Millis deadline) {
    if (deadline == TIME_NEVER || expiry_is_queued(row, column, deadline)) {
        return;
    }
    if (!checker_report_damage(checker, "its place in the expiry queue")) {
        checker_complain(checker, "its expiry is not queued");
    }
    checker_note_mend(checker, (Mend){.kind = MEND_EXPIRY,
                                      .table = row->table->id,
                                      .row = row->id,
                                      .key = row->key,
                                      .column = column,
                                      .deadline = deadline});
}

static void check_cell(Checker *checker, const Row *row, const Cell *cell) {
    checker->report->cells++;
    checker->column = cell->column.key;
    check_value(checker, &cell->value, cell->timestamp);
    if (cell->history.id != 0) {
        check_history(checker, cell);
    }
    if (cell->origin.size > 0 && (!row->has_backups || !cell_is_loose(cell))) {
        checker_complain(checker, "it is a backup that its row does not know of");
    }
    /* A sweep has yet to bring deadlines up to date with the settings. */
    Millis deadline = row->table->schema->sweeping ? TIME_NEVER : cell_deadline(cell);
    if (deadline != TIME_NEVER && (!row->mortal || (!row->wide && deadline < row->deadline))) {
        checker_complain(checker, "its row does not know when it expires");
    }
    if (row->wide) {
        check_queued(checker, row, cell->column.key, deadline);
    }
    checker->column = BYTES_EMPTY;
}

/* `last` is the column before the reader's cells, and is updated to the last column read. */
static void check_cells(Checker *checker, const Row *row, CellReader reader, Bytes *last) {
    Cell cell;
    while (cell_read(&reader, &cell)) {
        if (bytes_compare(cell.column.key, *last) <= 0) {
            checker_complain(checker, "its cells are out of order");
        }
        *last = cell.column.key;
        check_cell(checker, row, &cell);
    }
    checker_report_damage(checker, "some of its cells");
}

static void check_locator(Checker *checker, const Row *row) {
    uint64_t table = 0;
    Bytes key = BYTES_EMPTY;
    row_locate(checker->txn, row->id, &table, &key);
    if (!checker_recover(checker) && (table != row->table->id || !bytes_equal(key, row->key))) {
        checker_complain(checker, "its cells do not lead back to it");
    }
}

static void check_segments(Checker *checker, const Row *row) {
    checker_note_reference(checker, SPACE_SIDE, row->id);
    check_locator(checker, row);
    Key prefix;
    g_auto(Walk) walk = {0};
    walk_open(&walk, checker, key_of_id(&prefix, SPACE_SIDE, row->id));
    Bytes last = BYTES_EMPTY;
    for (bool more = true; more;) {
        more = walk_next(&walk);
        if (walk.passed_damage) {
            checker_complain(checker, "some of its cells%s%s cannot be read",
                             last.size > 0 ? " after " : "",
                             last.size > 0 ? COLUMN_SHOWN(last) : "");
        }
        Bytes bound = bytes_skip(walk.key, ID_KEY_SIZE);
        if (more && bound.size > 0) {
            check_cells(checker, row,
                        row_segment_reader(checker->txn, row->table->schema, walk.value), &last);
            if (bytes_compare(last, bound) > 0) {
                checker_complain(checker, "its cells are out of order");
            }
        }
    }
}

static void check_filter(Checker *checker, Table *table, Bytes key, bool exists) {
    uint64_t problems = checker->report->problems;
    if (!bloom_may_have(table, key) && !checker_report_damage(checker, "its Bloom filter") &&
        exists) {
        checker_complain(checker, "the Bloom filter lacks it");
    }
    checker->report->lossless_problems += checker->report->problems - problems;
}

static void check_row(Checker *checker, Table *table, Bytes key, Bytes record) {
    checker->report->rows++;
    checker->row = key;
    Row row = {.table = table, .key = key};
    if (!name_check_key(key, &(Error){0})) {
        checker_complain(checker, "a row's key has no name");
    } else if (row_decode_head(checker->txn, record, &row)) {
        if (row.deadline > row.expires) {
            checker_complain(checker, "its expiry is not queued");
        }
        check_queued(checker, &row, BYTES_EMPTY, row.deadline);
        Bytes last = BYTES_EMPTY;
        check_cells(checker, &row, row_head_reader(checker->txn, table->schema, &row), &last);
        if (row.wide) {
            check_segments(checker, &row);
        }
    }
    checker_report_damage(checker, "the row");
    check_filter(checker, table, key, true);
    checker->row = BYTES_EMPTY;
}

/* A damaged key may be any bytes, so it names the row only where it fits between its neighbours. */
static void report_lost_rows(Checker *checker, Bytes prefix, Bytes suspect, Bytes last,
                             Bytes next) {
    Bytes key = bytes_skip(suspect, prefix.size);
    checker->report->losses++;
    if (bytes_start_with(suspect, prefix) && bytes_compare(last, key) < 0 &&
        (next.size == 0 || bytes_compare(key, next) < 0)) {
        checker->row = key;
        checker_complain(checker, "the row cannot be read");
        checker->row = BYTES_EMPTY;
        return;
    }
    checker_complain(checker, "any rows between %s and %s cannot be read",
                     last.size > 0 ? NAME_SHOWN(last) : "the start",
                     next.size > 0 ? NAME_SHOWN(next) : "the end");
}

static void check_row_count(Checker *checker, Table *table, uint64_t rows) {
    uint64_t count = 0;
    if (row_count_stored(table, &count) && count != rows) {
        checker_complain(
            checker, "its count of rows is %" G_GUINT64_FORMAT ", and it has %" G_GUINT64_FORMAT,
            count, rows);
        checker_note_mend(checker,
                          (Mend){.kind = MEND_ROW_COUNT, .table = table->id, .rows = rows});
        /* A disk that returns an older page loses rows and leaves no other trace. */
        checker->report->losses += rows < count;
    }
    checker_report_damage(checker, "its count of rows");
}

void check_rows(Checker *checker, Table *table) {
    uint64_t rows_before = checker->report->rows;
    bool has_lost_rows = false;
    Key prefix;
    g_auto(Walk) walk = {0};
    walk_open(&walk, checker, key_of_id(&prefix, SPACE_ROWS, table->id));
    Bytes last = BYTES_EMPTY;
    for (bool more = true; more;) {
        more = walk_next(&walk);
        Bytes key = more ? bytes_skip(walk.key, ID_KEY_SIZE) : BYTES_EMPTY;
        if (walk.passed_damage) {
            has_lost_rows = true;
            report_lost_rows(checker, key_bytes(&prefix), key_bytes(&walk.suspect), last, key);
        }
        if (more) {
            check_row(checker, table, key, walk.value);
            last = key;
        }
    }
    if (!has_lost_rows) {
        check_row_count(checker, table, checker->report->rows - rows_before);
    }
    /* Probe the filter's last block too, as no existing row may fall in it. */
    uint8_t highest[NAME_MAX_SIZE];
    check_filter(checker, table,
                 bytes_of(memset(highest, UINT8_MAX, sizeof highest), sizeof highest), false);
}
