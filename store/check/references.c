/* Who refers to what: the counts of blobs, the queues, and records that belong to nothing. */
#include "store/blob.h"
#include "store/check/checker.h"
#include "store/garbage.h"
#include "store/history.h"
#include "store/journal/bequests.h"

static const char *const CONTENTS[SPACE_COUNT] = {
    [SPACE_CATALOG] = "directories", [SPACE_QUEUES] = "background work",
    [SPACE_ROWS] = "rows",           [SPACE_SIDE] = "older versions and wide rows",
    [SPACE_BLOBS] = "large values",  [SPACE_INDEXES] = "indexes",
};

static void note_references(Checker *checker, GarbageKind kind, uint64_t id);

static void note_references_of_cells(Checker *checker, CellReader reader) {
    Cell cell;
    while (cell_read(&reader, &cell)) {
        checker_use_value(checker, &cell.value);
        if (cell.history.id != 0) {
            note_references(checker, GARBAGE_HISTORY, cell.history.id);
        }
    }
}

static void note_references_of_record(Checker *checker, GarbageKind kind, Bytes key, Bytes record) {
    Txn *txn = checker->txn;
    Version version;
    Row row;
    if (kind == GARBAGE_HISTORY && history_decode(txn, key, record, &version)) {
        checker_use_value(checker, &version.value);
    } else if (kind == GARBAGE_JOURNAL) {
        checker_use_journal_record(checker, NULL, key, record);
    } else if (kind == GARBAGE_WIDE_ROW && key.size > ID_KEY_SIZE) {
        note_references_of_cells(checker, row_segment_reader(txn, NULL, record));
    } else if (kind == GARBAGE_TABLE && row_decode_dropped_head(txn, record, &row)) {
        note_references_of_cells(checker, row_head_reader(txn, NULL, &row));
        if (row.wide) {
            note_references(checker, GARBAGE_WIDE_ROW, row.id);
        }
    }
    checker->report->lossless_problems +=
        checker_report_damage(checker, "some data that was removed");
}

/* Removed data keeps its references until the janitor deletes it. */
static void note_references(Checker *checker, GarbageKind kind, uint64_t id) {
    if (kind == GARBAGE_BLOB) {
        checker_find_blob(checker, id, 0)->is_garbage = true;
        return;
    }
    checker_note_reference(checker, garbage_space(kind), id);
    if (kind == GARBAGE_INDEX) {
        return;
    }
    Key prefix;
    g_auto(Walk) walk = {0};
    walk_open(&walk, checker, key_of_id(&prefix, garbage_space(kind), id));
    while (walk_next(&walk)) {
        note_references_of_record(checker, kind, walk.key, walk.value);
    }
}

static void check_queue_entry(Checker *checker, Bytes key, Bytes entry) {
    checker->report->queued++;
    uint8_t queue = key.size >= QUEUE_PREFIX_SIZE + ID_SIZE ? key.data[1] : 0;
    if (queue == QUEUE_GARBAGE && entry.size > 0 && entry.data[0] < GARBAGE_KIND_COUNT) {
        note_references(checker, (GarbageKind)entry.data[0], key_number_at(key, QUEUE_PREFIX_SIZE));
    } else if (queue == QUEUE_LINEAGE) {
        g_auto(LineageRecord) record = {0};
        if (key_is_of_bequest(key)) {
            bequest_decode(checker->txn, key, entry, &(Bequest){0});
        } else {
            lineage_record_decode(checker->txn, key, entry, &record);
        }
        checker->report->lossless_problems +=
            checker_report_damage(checker, "the place of a renamed value");
    } else if (queue != QUEUE_EXPIRY && queue != QUEUE_SWEEP && queue != QUEUE_JOURNAL) {
        checker_complain(checker, "an entry of the queues makes no sense");
    }
}

static int compare_ids(const void *left, const void *right) {
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first > second) - (first < second);
}

static void sort_references(Checker *checker, Space space) {
    GArray *ids = checker->report->referenced[space];
    g_array_sort(ids, compare_ids);
    for (guint i = 1; i < ids->len; i++) {
        uint64_t id = g_array_index(ids, uint64_t, i);
        if (id == g_array_index(ids, uint64_t, i - 1)) {
            checker_complain(checker,
                             "the records of %s under id %" G_GUINT64_FORMAT " have two owners",
                             CONTENTS[space], id);
        }
    }
}

/* What a walk over all of one space has found. */
typedef struct {
    bool is_damaged;
    /* The ids that nothing refers to. */
    uint64_t orphans;
    uint64_t first_orphan;
} Survey;

static void note_owner(Checker *checker, Space space, uint64_t id, Survey *survey) {
    if (g_array_binary_search(checker->report->referenced[space], &id, compare_ids, NULL)) {
        return;
    }
    if (survey->orphans == 0) {
        survey->first_orphan = id;
    }
    survey->orphans++;
}

static Survey survey_space(Checker *checker, Space space) {
    sort_references(checker, space);
    uint8_t prefix = (uint8_t)space;
    g_auto(Walk) walk = {0};
    walk_open(&walk, checker, bytes_of(&prefix, 1));
    Survey survey = {0};
    uint64_t last_id = UINT64_MAX;
    while (walk_next(&walk)) {
        survey.is_damaged |= walk.passed_damage;
        uint64_t id = key_number_at(walk.key, space == SPACE_CATALOG ? 2 : 1);
        if (space == SPACE_QUEUES) {
            check_queue_entry(checker, walk.key, walk.value);
        } else if (id != last_id) {
            note_owner(checker, space, id, &survey);
        }
        last_id = id;
    }
    survey.is_damaged |= walk.passed_damage;
    if (survey.is_damaged) {
        checker_complain(checker, "the records of %s are damaged", CONTENTS[space]);
        checker->report->lossless_problems += space != SPACE_CATALOG;
    }
    return survey;
}

/* Whether there is damage in any space whose records may refer to the ids of `space`. */
static bool has_damaged_owners(const Survey *surveys, Space space) {
    if (surveys[SPACE_CATALOG].is_damaged || surveys[SPACE_QUEUES].is_damaged) {
        return true;
    }
    bool has_damaged_cells = surveys[SPACE_ROWS].is_damaged || surveys[SPACE_SIDE].is_damaged;
    if (space == SPACE_BLOBS) {
        return has_damaged_cells || surveys[SPACE_BLOBS].is_damaged;
    }
    return space == SPACE_SIDE && has_damaged_cells;
}

/*
 * Reports the ids that nothing refers to. Unless known damage explains them, they count as a loss.
 */
static void report_orphans(Checker *checker, const Survey *surveys, Space space) {
    const Survey *survey = &surveys[space];
    if (survey->orphans == 0) {
        return;
    }
    g_autoptr(GString) ids = g_string_new(NULL);
    g_string_printf(ids, "id %" G_GUINT64_FORMAT, survey->first_orphan);
    if (survey->orphans > 1) {
        g_string_append_printf(ids, " and %" G_GUINT64_FORMAT " more", survey->orphans - 1);
    }
    bool is_explained = has_damaged_owners(surveys, space);
    checker_complain(checker, "nothing %srefers to the records of %s under %s",
                     is_explained ? "that can be read " : "", CONTENTS[space], ids->str);
    if (space == SPACE_CATALOG) {
        return;
    }
    if (is_explained) {
        checker->report->lossless_problems++;
    } else {
        checker->report->losses++;
    }
}

static void check_blob_count(G_GNUC_UNUSED void *id, void *value, void *context) {
    Checker *checker = context;
    const BlobUse *use = value;
    if (checker->met_damage || use->references == 0) {
        return;
    }
    if (use->is_garbage) {
        checker_complain(
            checker, "large value %" G_GUINT64_FORMAT " is in use and would be deleted", use->id);
    } else if (blob_header(checker->txn, use->id).references != use->references) {
        checker_complain(checker, "large value %" G_GUINT64_FORMAT " miscounts its versions",
                         use->id);
    } else {
        return;
    }
    checker_note_mend(
        checker, (Mend){.kind = MEND_REFERENCES, .blob = use->id, .references = use->references});
}

void check_references(Checker *checker) {
    Survey surveys[SPACE_COUNT];
    /* The queues come first, since garbage refers to the other spaces. */
    surveys[SPACE_QUEUES] = survey_space(checker, SPACE_QUEUES);
    for (Space space = 0; space < SPACE_COUNT; space++) {
        if (space != SPACE_QUEUES) {
            surveys[space] = survey_space(checker, space);
        }
    }
    for (Space space = 0; space < SPACE_COUNT; space++) {
        report_orphans(checker, surveys, space);
    }
    g_hash_table_foreach(checker->blobs, check_blob_count, checker);
}
