#include "index/api/revert_schema.h"

#include "index/index.h"
#include "store/family.h"
#include "store/journal/records.h"

static const RecordedAlteration *alteration_at(const GArray *alterations, guint place) {
    return &g_array_index(alterations, RecordedAlteration, place);
}

void alterations_add_encoded(GArray *alterations, Bytes encoded) {
    Decoder decoder = decoder_of(encoded);
    RecordedAlteration alteration;
    while (alteration_next(&decoder, &alteration)) {
        g_array_append_val(alterations, alteration);
    }
}

static Bytes encode_difference(Txn *txn, const Schema *before, const Schema *after) {
    g_autoptr(GString) encoded = g_string_new(NULL);
    alterations_encode(before, after, true, encoded);
    return arena_copy(&txn->arena, bytes_of_buffer(encoded));
}

/* A restore leaves an index alone unless it came or went with a family. */
static bool is_restored(const RecordedAlteration *alteration, bool goes_with_family) {
    if (alteration->kind == ALTERATION_INDEX) {
        return goes_with_family;
    }
    Setting setting = alteration->setting;
    bool is_about_running = setting == SETTING_DISABLED || setting == SETTING_JOURNAL ||
                            setting == SETTING_JOURNAL_SIZE;
    return alteration->kind == ALTERATION_FAMILY ||
           (alteration->kind == ALTERATION_SETTING && !is_about_running);
}

/* Adds what a restore reverses of one transaction. Its families come before its indexes. */
static void add_restored(GArray *alterations, Bytes encoded) {
    Decoder decoder = decoder_of(encoded);
    RecordedAlteration alteration;
    bool drops_family = false;
    while (alteration_next(&decoder, &alteration)) {
        drops_family |= alteration.kind == ALTERATION_FAMILY && alteration.after == 0;
        if (is_restored(&alteration, drops_family)) {
            g_array_append_val(alterations, alteration);
        }
    }
}

static bool declares_family(Bytes encoded, Bytes family) {
    Decoder decoder = decoder_of(encoded);
    RecordedAlteration alteration;
    while (alteration_next(&decoder, &alteration)) {
        if (alteration.kind == ALTERATION_FAMILY && bytes_equal(alteration.name, family)) {
            return true;
        }
    }
    return false;
}

/* Whether an index is on a family that is among the alterations `own`, and not among `other`. */
static bool is_on_family_only_in(Txn *txn, Bytes text, Bytes own, Bytes other) {
    Definition definition;
    if (text.size == 0 || !definition_parse(&definition, text, &txn->arena, txn->error)) {
        return false;
    }
    for (size_t i = 0; i < definition.count; i++) {
        Bytes family = column_family(definition.columns[i]);
        if (declares_family(own, family) && !declares_family(other, family)) {
            return true;
        }
    }
    return false;
}

/* Adds one whole schema, with only those indexes that are on a family which the other lacks. */
static void add_schema(GArray *alterations, Txn *txn, Bytes own, Bytes other) {
    Decoder decoder = decoder_of(own);
    RecordedAlteration alteration;
    while (alteration_next(&decoder, &alteration)) {
        Bytes definition =
            alteration.before != 0 ? alteration.definition_before : alteration.definition_after;
        if (is_restored(&alteration, is_on_family_only_in(txn, definition, own, other))) {
            g_array_append_val(alterations, alteration);
        }
    }
}

/* The entries may have gone, so the way back leads through an empty schema. */
static void add_back_to_snapshot(GArray *alterations, Table *table, Position position) {
    const Schema *schema = table->schema;
    Bytes now = encode_difference(table->txn, &(Schema){.settings = settings_none()}, schema);
    for (size_t i = 0; i < schema->journal.snapshot_count; i++) {
        if (schema->journal.snapshots[i].position == position) {
            Bytes then = schema->journal.snapshots[i].settings;
            add_schema(alterations, table->txn, now, then);
            add_schema(alterations, table->txn, then, now);
        }
    }
}

static void add_back_to_position(GArray *alterations, Table *table, Position position) {
    Txn *txn = table->txn;
    g_autoptr(EngineScan) scan = entry_records_scan(table, position, POSITION_LIMIT, true);
    StoredEntry entry;
    while (entry_records_next(txn, scan, &entry)) {
        if (entry.shown.alterations.size > 0) {
            add_restored(alterations, arena_copy(&txn->arena, entry.shown.alterations));
        }
    }
}

void alterations_add_since(GArray *alterations, Table *table, When when) {
    if (when.is_snapshot) {
        add_back_to_snapshot(alterations, table, when.position);
    } else if (journal_is_on(table)) {
        add_back_to_position(alterations, table, when.position);
    }
}

void alterations_add_copy(GArray *alterations, const Table *source) {
    Schema copied = {.settings = source->schema->settings,
                     .families = source->schema->families,
                     .family_count = source->schema->family_count,
                     .indexes = source->schema->indexes,
                     .index_count = source->schema->index_count};
    copied.settings.of[SETTING_DISABLED] = SETTING_UNSET;
    Schema empty = {.settings = settings_none()};
    alterations_add_encoded(alterations, encode_difference(source->txn, &copied, &empty));
}

static bool is_current(const RecordedAlteration *alteration, const Table *table) {
    const Schema *schema = table->schema;
    if (alteration->kind == ALTERATION_INDEX) {
        const Index *index = index_named(table, alteration->name);
        return index != NULL ? alteration->after != 0 && bytes_equal(index->record->definition,
                                                                     alteration->definition_after)
                             : alteration->after == 0;
    }
    if (alteration->kind != ALTERATION_SETTING) {
        return true;
    }
    if (alteration->name.size == 0) {
        return schema->settings.of[alteration->setting] == alteration->after;
    }
    const Family *family = schema_family(schema, alteration->name);
    return (family != NULL ? family->settings.of[alteration->setting] : SETTING_UNSET) ==
           alteration->after;
}

bool alterations_check_current(const GArray *alterations, const Table *table) {
    for (guint i = 0; i < alterations->len; i++) {
        const RecordedAlteration *alteration = alteration_at(alterations, i);
        if (!is_current(alteration, table)) {
            g_autoptr(GString) text = g_string_new(NULL);
            alteration_describe(alteration, text);
            return error_set(table->txn->error, EBUSY,
                             "the transaction %s, and that has changed again since; use --force to "
                             "put it back all the same",
                             text->str);
        }
    }
    return true;
}

/* The oldest alteration of a family or an index says whether it was there. */
static bool is_oldest(const GArray *alterations, guint place, AlterationKind kind) {
    const RecordedAlteration *alteration = alteration_at(alterations, place);
    for (guint i = place + 1; alteration->kind == kind && i < alterations->len; i++) {
        const RecordedAlteration *older = alteration_at(alterations, i);
        if (older->kind == kind && bytes_equal(older->name, alteration->name)) {
            return false;
        }
    }
    return alteration->kind == kind;
}

static uint64_t count_differences(const Settings *left, const Settings *right) {
    uint64_t count = 0;
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        count += left->of[setting] != right->of[setting];
    }
    return count;
}

/* They take effect together, since one of them alone could discard versions. */
static uint64_t put_back_settings(const GArray *alterations, Table *table) {
    const Schema *schema = table->schema;
    Schema *draft = table_draft_schema(table);
    for (guint i = 0; i < alterations->len; i++) {
        const RecordedAlteration *alteration = alteration_at(alterations, i);
        if (alteration->kind != ALTERATION_SETTING) {
            continue;
        }
        if (alteration->name.size == 0) {
            draft->settings.of[alteration->setting] = alteration->before;
        } else if (schema_family(draft, alteration->name) != NULL) {
            Family *family = &draft->families[schema_family_position(draft, alteration->name)];
            family->settings.of[alteration->setting] = alteration->before;
        }
    }
    uint64_t count = count_differences(&schema->settings, &draft->settings);
    for (size_t i = 0; i < draft->family_count; i++) {
        count += count_differences(&schema->families[i].settings, &draft->families[i].settings);
    }
    if (count > 0) {
        table_save_settings(table, draft);
    }
    return count;
}

uint64_t alterations_reverse_settings(const GArray *alterations, Table *table) {
    uint64_t count = 0;
    for (guint i = 0; i < alterations->len; i++) {
        const RecordedAlteration *alteration = alteration_at(alterations, i);
        if (is_oldest(alterations, i, ALTERATION_FAMILY) && alteration->before != 0 &&
            schema_family(table->schema, alteration->name) == NULL) {
            family_declare(table, alteration->name);
            count++;
        }
        const Index *index =
            alteration->kind == ALTERATION_INDEX ? index_named(table, alteration->name) : NULL;
        if (index != NULL) {
            index_drop(table, index);
            count += alteration->before == 0;
        }
    }
    return count + put_back_settings(alterations, table);
}

/* Returns whether it went. One that has got cells since stays. */
static bool remove_if_empty(Table *table, Bytes family) {
    if (family_remove(table, family)) {
        return true;
    }
    if (table->txn->error->code == ENOTEMPTY) {
        error_clear(table->txn->error);
    }
    return false;
}

uint64_t alterations_reverse_rest(const GArray *alterations, Table *table) {
    uint64_t count = 0;
    for (guint i = 0; i < alterations->len && txn_ok(table->txn); i++) {
        const RecordedAlteration *alteration = alteration_at(alterations, i);
        if (is_oldest(alterations, i, ALTERATION_INDEX) && alteration->before != 0) {
            const Index *index = index_create(table, alteration->name);
            if (index != NULL && alteration->definition_before.size > 0) {
                index_define(table, index, alteration->definition_before);
            }
            count++;
        } else if (is_oldest(alterations, i, ALTERATION_FAMILY) && alteration->before == 0 &&
                   schema_family(table->schema, alteration->name) != NULL) {
            count += remove_if_empty(table, alteration->name);
        }
    }
    return count;
}

bool alterations_change_versions(const GArray *alterations) {
    for (guint i = 0; i < alterations->len; i++) {
        const RecordedAlteration *alteration = alteration_at(alterations, i);
        if (alteration->kind == ALTERATION_SETTING && alteration->setting == SETTING_VERSIONS) {
            return true;
        }
    }
    return false;
}
