/*
 * A schema record, all in varints and counted strings:
 *
 *   settings   count, then each value plus one, or 0 if it is unset
 *   filter     its id, only if the Bloom setting is on
 *   families   count, then each: name, id, declared, settings, epoch, and its past policies
 *   policies   count, then each: epoch, versions, min_versions, ttl, ended, dropped
 *   columns    count, then each key
 *   indexes    count, then each: name, id, entries, state, definition, failure
 *   sections   to the end, each a tag and a counted string. Format 1 has none.
 *
 * A later version may add sections. One with an odd tag can be passed over, and lost when the
 * schema is next saved. An unknown one with an even tag makes the schema unreadable.
 */
#include "store/schema.h"

#include "store/base/codec.h"
#include "store/column.h"

#include <xxhash.h>

typedef enum {
    /* id, is on by default, last position, count, then each: name, position, taken, expires + 1 or
       0, settings */
    SECTION_JOURNAL = 2,
    /* For each family in order: expired before, lifted at */
    SECTION_LIFTED_TTLS = 4,
    /* has foreign values, count, then each: name, ended, heir, TTL at the drop, TTL, expired
       before, lifted at */
    SECTION_FORMER_FAMILIES = 8,
    /* The key's name, count, then each column's key */
    SECTION_IMPORTED_NAMES = 1,
    /* Empty. It says that every column has a code. */
    SECTION_ALL_CODED = 3,
    /* count, then each time */
    SECTION_LOAD_TIMES = 6,
} Section;

enum {
    USUAL_JOURNAL_MS = 24 * 60 * 60 * 1000,
    USUAL_JOURNAL_BYTES = 256 << 20,
};

static void encode_settings(GString *record, const Settings *settings) {
    buffer_add_varint(record, SETTING_COUNT);
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        buffer_add_varint(record, (uint64_t)(settings->of[setting] - SETTING_UNSET));
    }
}

static void encode_family(GString *record, const Family *family) {
    buffer_add_string(record, family->name);
    buffer_add_varint(record, family->id);
    buffer_add_varint(record, family->declared);
    encode_settings(record, &family->settings);
    buffer_add_varint(record, family->epoch);
    buffer_add_varint(record, family->past_policy_count);
    for (size_t i = 0; i < family->past_policy_count; i++) {
        const PastPolicy *past = &family->past_policies[i];
        const uint64_t fields[] = {past->epoch,
                                   past->policy.versions,
                                   past->policy.min_versions,
                                   (uint64_t)past->policy.ttl,
                                   (uint64_t)past->ended,
                                   past->dropped};
        for (size_t field = 0; field < G_N_ELEMENTS(fields); field++) {
            buffer_add_varint(record, fields[field]);
        }
    }
}

static void encode_journal(const SchemaJournal *journal, GString *section) {
    buffer_add_varint(section, journal->id);
    buffer_add_varint(section, journal->is_on_by_default);
    buffer_add_varint(section, journal->last_position);
    buffer_add_varint(section, journal->snapshot_count);
    for (size_t i = 0; i < journal->snapshot_count; i++) {
        const TableSnapshot *snapshot = &journal->snapshots[i];
        buffer_add_string(section, snapshot->name);
        buffer_add_varint(section, snapshot->position);
        buffer_add_varint(section, (uint64_t)snapshot->taken);
        buffer_add_varint(section,
                          snapshot->expires == TIME_NEVER ? 0 : (uint64_t)snapshot->expires + 1);
        buffer_add_string(section, snapshot->settings);
    }
}

static void encode_former_families(const SchemaJournal *journal, GString *section) {
    buffer_add_varint(section, journal->has_foreign_values);
    buffer_add_varint(section, journal->former_family_count);
    for (size_t i = 0; i < journal->former_family_count; i++) {
        const FormerFamily *former = &journal->former_families[i];
        buffer_add_string(section, former->name);
        buffer_add_varint(section, former->ended);
        buffer_add_varint(section, former->heir);
        buffer_add_varint(section, (uint64_t)former->ttl_at_drop);
        buffer_add_varint(section, (uint64_t)former->ttl.duration);
        buffer_add_varint(section, (uint64_t)former->ttl.expired_before);
        buffer_add_varint(section, former->ttl.lifted_at);
    }
}

/* Appends `section` to the record, and empties it for reuse. */
static void add_section(GString *record, Section tag, GString *section) {
    buffer_add_varint(record, tag);
    buffer_add_string(record, bytes_of_buffer(section));
    g_string_truncate(section, 0);
}

static void encode_sections(const Schema *schema, GString *record) {
    g_autoptr(GString) section = g_string_new(NULL);
    encode_journal(&schema->journal, section);
    add_section(record, SECTION_JOURNAL, section);

    for (size_t i = 0; i < schema->family_count; i++) {
        buffer_add_varint(section, (uint64_t)schema->families[i].expired_before);
        buffer_add_varint(section, schema->families[i].lifted_at);
    }
    add_section(record, SECTION_LIFTED_TTLS, section);

    if (schema->journal.has_foreign_values || schema->journal.former_family_count > 0) {
        encode_former_families(&schema->journal, section);
        add_section(record, SECTION_FORMER_FAMILIES, section);
    }

    buffer_add_string(section, schema->imported_key);
    buffer_add_varint(section, schema->imported_column_count);
    for (size_t i = 0; i < schema->imported_column_count; i++) {
        buffer_add_string(section, schema->imported_columns[i]);
    }
    add_section(record, SECTION_IMPORTED_NAMES, section);

    if (schema->load_time_count > 0) {
        buffer_add_varint(section, schema->load_time_count);
        for (size_t i = 0; i < schema->load_time_count; i++) {
            buffer_add_varint(section, (uint64_t)schema->load_times[i]);
        }
        add_section(record, SECTION_LOAD_TIMES, section);
    }
    if (!schema->has_spelled_columns) {
        add_section(record, SECTION_ALL_CODED, section);
    }
}

void schema_encode(const Schema *schema, GString *record) {
    encode_settings(record, &schema->settings);
    if (settings_switch_on(&schema->settings, SETTING_BLOOM)) {
        buffer_add_varint(record, schema->filter);
    }
    buffer_add_varint(record, schema->family_count);
    for (size_t i = 0; i < schema->family_count; i++) {
        encode_family(record, &schema->families[i]);
    }
    buffer_add_varint(record, schema->column_count);
    for (size_t i = 0; i < schema->column_count; i++) {
        buffer_add_string(record, schema->columns[i].key);
    }
    buffer_add_varint(record, schema->index_count);
    for (size_t i = 0; i < schema->index_count; i++) {
        const IndexRecord *index = &schema->indexes[i];
        buffer_add_string(record, index->name);
        buffer_add_varint(record, index->id);
        buffer_add_varint(record, index->entries);
        buffer_add_varint(record, index->state);
        buffer_add_string(record, index->definition);
        buffer_add_string(record, index->failure);
    }
    encode_sections(schema, record);
}

static uint64_t decode_below(Decoder *decoder, uint64_t limit) {
    uint64_t number = decode_varint(decoder);
    if (number >= limit) {
        decoder->overrun = true;
        return 0;
    }
    return number;
}

static Millis decode_time(Decoder *decoder) {
    return (Millis)decode_below(decoder, 2 * TIMESTAMP_LIMIT);
}

/* Each item takes at least a byte, which bounds what a bad count can allocate. */
static void *decode_array(Decoder *decoder, Schema *schema, size_t item_size, size_t *count) {
    *count = (size_t)decode_below(decoder, decoder->left + 1);
    return arena_take(&schema->memory, *count * item_size);
}

static Settings decode_settings(Decoder *decoder) {
    Settings settings = settings_none();
    uint64_t count = decode_below(decoder, SETTING_COUNT + 1);
    for (uint64_t setting = 0; setting < count; setting++) {
        settings.of[setting] = decode_time(decoder) + SETTING_UNSET;
    }
    return settings;
}

static void decode_family(Decoder *decoder, Schema *schema, Family *family) {
    family->name = decode_bytes(decoder, decode_below(decoder, NAME_MAX_SIZE + 1));
    family->id = decode_varint(decoder);
    family->declared = decode_varint(decoder) != 0;
    family->settings = decode_settings(decoder);
    family->policy = policy_of(&schema->settings, &family->settings);
    family->expired_before = 0;
    family->lifted_at = 0;
    family->epoch = decode_varint(decoder);
    family->past_policies =
        decode_array(decoder, schema, sizeof(PastPolicy), &family->past_policy_count);
    for (size_t i = 0; i < family->past_policy_count; i++) {
        PastPolicy *past = &family->past_policies[i];
        past->epoch = decode_varint(decoder);
        past->policy.versions = decode_varint(decoder);
        past->policy.min_versions = decode_varint(decoder);
        past->policy.ttl = decode_time(decoder);
        past->ended = decode_time(decoder);
        past->dropped = decode_varint(decoder) != 0;
        schema->sweeping = true;
        schema->sweeping_ttl |= past->policy.ttl != 0 || family->policy.ttl != 0;
    }
}

static void decode_columns(Decoder *decoder, Schema *schema) {
    schema->columns = decode_array(decoder, schema, sizeof(KnownColumn), &schema->column_count);
    decoder->overrun |= schema->column_count >= COLUMN_CODE_LIMIT;
    schema->column_words = arena_take(&schema->memory, schema->column_count * sizeof(uint64_t));
    for (size_t i = 0; i < schema->column_count; i++) {
        Bytes key = decode_bytes(decoder, decode_below(decoder, COLUMN_MAX_SIZE + 1));
        const Family *family =
            key.size > 0 ? schema_stored_family(schema, column_family(key)) : NULL;
        schema->columns[i] = (KnownColumn){key, family, (uint32_t)i + 1};
        schema->column_words[i] = bytes_first_word(key);
        g_hash_table_add(schema->columns_by_key, &schema->columns[i]);
    }
}

static void decode_index(Decoder *decoder, IndexRecord *index) {
    index->name = decode_bytes(decoder, decode_below(decoder, NAME_MAX_SIZE + 1));
    index->id = decode_varint(decoder);
    index->entries = decode_varint(decoder);
    index->state = (IndexState)decode_below(decoder, INDEX_FAILED + 1);
    index->definition = decode_string(decoder);
    index->failure = decode_string(decoder);
}

static void decode_journal(Decoder *decoder, Schema *schema) {
    SchemaJournal *journal = &schema->journal;
    journal->id = decode_varint(decoder);
    journal->is_on_by_default = decode_varint(decoder) != 0;
    journal->last_position = decode_below(decoder, TIMESTAMP_LIMIT);
    journal->snapshots =
        decode_array(decoder, schema, sizeof(TableSnapshot), &journal->snapshot_count);
    for (size_t i = 0; i < journal->snapshot_count; i++) {
        TableSnapshot *snapshot = &journal->snapshots[i];
        snapshot->name = decode_bytes(decoder, decode_below(decoder, NAME_MAX_SIZE + 1));
        snapshot->position = decode_below(decoder, TIMESTAMP_LIMIT);
        snapshot->taken = decode_time(decoder);
        Millis expires = decode_time(decoder);
        snapshot->expires = expires == 0 ? TIME_NEVER : expires - 1;
        snapshot->settings = decode_string(decoder);
    }
}

static void decode_lifted_ttls(Decoder *decoder, Schema *schema) {
    for (size_t i = 0; i < schema->family_count; i++) {
        schema->families[i].expired_before = decode_time(decoder);
        schema->families[i].lifted_at = decode_varint(decoder);
    }
}

static void decode_former_families(Decoder *decoder, Schema *schema) {
    SchemaJournal *journal = &schema->journal;
    journal->has_foreign_values = decode_varint(decoder) != 0;
    journal->former_families =
        decode_array(decoder, schema, sizeof(FormerFamily), &journal->former_family_count);
    for (size_t i = 0; i < journal->former_family_count; i++) {
        FormerFamily *former = &journal->former_families[i];
        former->name = decode_bytes(decoder, decode_below(decoder, NAME_MAX_SIZE + 1));
        former->ended = decode_varint(decoder);
        former->heir = decode_varint(decoder);
        former->ttl_at_drop = decode_time(decoder);
        former->ttl.duration = decode_time(decoder);
        former->ttl.expired_before = decode_time(decoder);
        former->ttl.lifted_at = decode_varint(decoder);
    }
}

static void decode_imported_names(Decoder *decoder, Schema *schema) {
    schema->imported_key = decode_string(decoder);
    schema->imported_columns =
        decode_array(decoder, schema, sizeof(Bytes), &schema->imported_column_count);
    for (size_t i = 0; i < schema->imported_column_count; i++) {
        schema->imported_columns[i] =
            decode_bytes(decoder, decode_below(decoder, COLUMN_MAX_SIZE + 1));
    }
}

static void decode_load_times(Decoder *decoder, Schema *schema) {
    schema->load_times = decode_array(decoder, schema, sizeof(Nanos), &schema->load_time_count);
    for (size_t i = 0; i < schema->load_time_count; i++) {
        schema->load_times[i] = (Nanos)decode_varint(decoder);
    }
}

static void decode_sections(Decoder *decoder, Schema *schema) {
    schema->has_spelled_columns = true;
    while (decoder->left > 0) {
        uint64_t tag = decode_varint(decoder);
        Decoder section = decoder_of(decode_string(decoder));
        if (tag == SECTION_JOURNAL) {
            decode_journal(&section, schema);
        } else if (tag == SECTION_LIFTED_TTLS) {
            decode_lifted_ttls(&section, schema);
        } else if (tag == SECTION_FORMER_FAMILIES) {
            decode_former_families(&section, schema);
        } else if (tag == SECTION_IMPORTED_NAMES) {
            decode_imported_names(&section, schema);
        } else if (tag == SECTION_LOAD_TIMES) {
            decode_load_times(&section, schema);
        } else if (tag == SECTION_ALL_CODED) {
            schema->has_spelled_columns = false;
        } else {
            section.overrun = tag % 2 == 0;
        }
        decoder->overrun |= section.overrun;
    }
    bool needs_id = schema_has_journal(schema) || schema->journal.snapshot_count > 0;
    decoder->overrun |= needs_id && schema->journal.id == 0;
}

static guint hash_column(const void *column) {
    Bytes key = ((const KnownColumn *)column)->key;
    return (guint)XXH3_64bits(key.data, key.size);
}

static gboolean same_column(const void *left, const void *right) {
    return bytes_equal(((const KnownColumn *)left)->key, ((const KnownColumn *)right)->key);
}

Schema *schema_decode(Bytes record, uint64_t table, uint64_t revision) {
    Schema *schema = g_atomic_rc_box_new0(Schema);
    schema->table = table;
    schema->revision = revision;
    schema->columns_by_key = g_hash_table_new(hash_column, same_column);
    Decoder decoder = decoder_of(arena_copy(&schema->memory, record));
    schema->settings = decode_settings(&decoder);
    if (settings_switch_on(&schema->settings, SETTING_BLOOM)) {
        schema->filter = decode_varint(&decoder);
    }
    schema->families = decode_array(&decoder, schema, sizeof(Family), &schema->family_count);
    for (size_t i = 0; i < schema->family_count; i++) {
        decode_family(&decoder, schema, &schema->families[i]);
    }
    decode_columns(&decoder, schema);
    schema->indexes = decode_array(&decoder, schema, sizeof(IndexRecord), &schema->index_count);
    for (size_t i = 0; i < schema->index_count; i++) {
        decode_index(&decoder, &schema->indexes[i]);
    }
    decode_sections(&decoder, schema);
    schema->keeps_history =
        schema->settings.of[SETTING_VERSIONS] > 1 || schema_keeps_history(schema);
    if (decoder.overrun) {
        schema_unref(schema);
        return NULL;
    }
    return schema;
}

Schema *schema_ref(Schema *schema) {
    return g_atomic_rc_box_acquire(schema);
}

static void clear_schema(void *box) {
    Schema *schema = box;
    if (schema->derived != NULL) {
        schema->free_derived(schema->derived);
    }
    g_hash_table_unref(schema->columns_by_key);
    arena_free(&schema->memory);
}

void schema_unref(Schema *schema) {
    g_atomic_rc_box_release_full(schema, clear_schema);
}

size_t schema_family_position(const Schema *schema, Bytes name) {
    size_t low = 0;
    size_t high = schema->family_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(schema->families[middle].name, name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const Family *schema_stored_family(const Schema *schema, Bytes name) {
    size_t position = schema_family_position(schema, name);
    bool found =
        position < schema->family_count && bytes_equal(schema->families[position].name, name);
    return found ? &schema->families[position] : NULL;
}

const Family *schema_family(const Schema *schema, Bytes name) {
    const Family *family = schema_stored_family(schema, name);
    return family != NULL && family->declared ? family : NULL;
}

const KnownColumn *schema_coded_column(const Schema *schema, Bytes column) {
    return g_hash_table_lookup(schema->columns_by_key, &(KnownColumn){.key = column});
}

bool schema_keeps_history(const Schema *schema) {
    for (size_t i = 0; i < schema->family_count; i++) {
        if (schema->families[i].declared && schema->families[i].policy.versions > 1) {
            return true;
        }
    }
    return false;
}

int64_t table_setting(const Schema *schema, Setting setting) {
    if (schema->settings.of[setting] != SETTING_UNSET) {
        return schema->settings.of[setting];
    }
    if (setting == SETTING_JOURNAL) {
        return schema->journal.is_on_by_default ? USUAL_JOURNAL_MS : 0;
    }
    return setting == SETTING_JOURNAL_SIZE ? USUAL_JOURNAL_BYTES : 0;
}
