/* The first line of a dump. */
#include "fs/format/dump.h"

#include "fs/format/record.h"
#include "fs/format/text.h"
#include "index/index.h"
#include "store/journal/past.h"

struct DumpSchema {
    Arena arena;
    GArray *changes;
};

static void add_member_name(GString *out, Bytes name) {
    if (out->str[out->len - 1] != '{') {
        g_string_append_c(out, ',');
    }
    json_add_bytes(out, name);
    g_string_append_c(out, ':');
}

static void add_settings(GString *out, const Settings *settings) {
    g_string_append_c(out, '{');
    for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
        if (settings->of[setting] != SETTING_UNSET) {
            add_member_name(out, bytes_of_text(setting_name(setting)));
            g_string_append_c(out, '"');
            setting_add_text(out, setting, settings->of[setting]);
            g_string_append_c(out, '"');
        }
    }
    g_string_append_c(out, '}');
}

/* The past may have cells in families that are gone, which a strict table would refuse.
 * Each is declared with the TTL that covers those cells now. */
static void add_former_families(GString *out, const Table *past) {
    g_autoptr(GArray) names = past_former_families(past);
    for (guint i = 0; i < names->len; i++) {
        Bytes name = g_array_index(names, Bytes, i);
        if (schema_family(past->schema, name) == NULL) {
            add_member_name(out, name);
            Millis ttl = past_family_ttl(past, name);
            Settings settings = settings_none();
            settings.of[SETTING_TTL] = ttl != 0 ? ttl : SETTING_UNSET;
            add_settings(out, &settings);
        }
    }
}

void dump_add_schema(GString *out, const Table *table) {
    const Schema *schema = table->schema;
    g_string_append(out, "{\"" DUMP_MARK "\":" DUMP_VERSION ",\"settings\":");
    add_settings(out, &schema->settings);
    g_string_append(out, ",\"families\":{");
    for (size_t i = 0; i < schema->family_count; i++) {
        if (schema->families[i].declared) {
            add_member_name(out, schema->families[i].name);
            add_settings(out, &schema->families[i].settings);
        }
    }
    if (table->source != NULL) {
        add_former_families(out, table);
    }
    g_string_append(out, "},\"indexes\":{");
    for (size_t i = 0; i < schema->index_count; i++) {
        const IndexRecord *index = &schema->indexes[i];
        add_member_name(out, index->name);
        g_string_append_c(out, '{');
        if (index->state != INDEX_UNDEFINED) {
            g_string_append(out, "\"definition\":");
            json_add_bytes(out, index->definition);
        }
        g_string_append(out, index->state == INDEX_OFFLINE ? ",\"offline\":true}" : "}");
    }
    g_string_append(out, "}}\n");
}

static bool check_object(const Json *value, Error *error) {
    return value == NULL || value->kind == JSON_OBJECT ||
           error_set(error, EINVAL, "\"%s\" is not a JSON object; take the dump again",
                     NAME_SHOWN(value->name));
}

static const Json *first_member(const Json *object) {
    return object != NULL ? object->first : NULL;
}

static void add_change(DumpSchema *schema, SchemaChange change) {
    change.name = arena_copy(&schema->arena, change.name);
    change.argument = arena_copy(&schema->arena, change.argument);
    g_array_append_val(schema->changes, change);
}

/* `family` is empty for the table's own. */
static bool parse_settings(DumpSchema *schema, Bytes family, const Json *object, Error *error) {
    if (!check_object(object, error)) {
        return false;
    }
    for (const Json *member = first_member(object); member != NULL; member = member->next) {
        SchemaChange change = {ALTER_SET, .name = family};
        if (!setting_find(member->name, &change.setting) ||
            (family.size > 0 && !setting_fits_family(change.setting))) {
            return error_set(error, EINVAL, "'%s' is not a setting of a %s; remove it",
                             NAME_SHOWN(member->name), family.size > 0 ? "family" : "table");
        }
        if (!setting_parse(change.setting, member->text, &change.value, error)) {
            return false;
        }
        add_change(schema, change);
    }
    return true;
}

/* "NAME":{"definition":"TEXT","offline":true} */
static bool parse_index(DumpSchema *schema, const Json *value, Error *error) {
    enum {
        DEFINITION,
        OFFLINE,
        COUNT
    };
    static const char *const names[] = {"definition", "offline", NULL};
    const Json *members[COUNT];
    if (!json_members(value, "an index", names, members, error)) {
        return false;
    }
    if (text_contains(value->name, '/') || text_contains(value->name, '\0') ||
        bytes_start_with(value->name, bytes_of_text("."))) {
        return name_check_plain(value->name, "index", error);
    }
    g_autoptr(GString) printed = g_string_new(NULL);
    if (members[DEFINITION] != NULL) {
        Definition definition;
        if (!definition_parse(&definition, members[DEFINITION]->text, &schema->arena, error)) {
            return error_add_context(error, "the index %s", NAME_SHOWN(value->name));
        }
        definition_print(printed, &definition);
    }
    add_change(schema, (SchemaChange){ALTER_CREATE_INDEX, value->name,
                                      .argument = bytes_of_buffer(printed)});
    if (printed->len > 0 && members[OFFLINE] != NULL && text_is(members[OFFLINE]->text, "true")) {
        add_change(schema, (SchemaChange){ALTER_OFFLINE_INDEX, .name = value->name});
    }
    return true;
}

static bool parse_schema(DumpSchema *schema, const Json *line, Error *error) {
    enum {
        MARK,
        SETTINGS,
        FAMILIES,
        INDEXES,
        COUNT
    };
    static const char *const names[] = {DUMP_MARK, "settings", "families", "indexes", NULL};
    const Json *members[COUNT];
    Bytes version = json_member(line, DUMP_MARK)->text;
    if (!text_is(version, DUMP_VERSION)) {
        return error_set(error, EINVAL,
                         "the dump has format '%s', and this widefs reads format " DUMP_VERSION
                         "; use a newer widefs",
                         NAME_SHOWN(version));
    }
    if (!json_members(line, "the first line of a dump", names, members, error) ||
        !parse_settings(schema, BYTES_EMPTY, members[SETTINGS], error) ||
        !check_object(members[FAMILIES], error) || !check_object(members[INDEXES], error)) {
        return false;
    }
    for (const Json *family = first_member(members[FAMILIES]); family != NULL;
         family = family->next) {
        add_change(schema, (SchemaChange){ALTER_ADD_FAMILY, .name = family->name});
        if (!name_check_plain(family->name, "family", error) ||
            !parse_settings(schema, family->name, family, error)) {
            return false;
        }
    }
    for (const Json *item = first_member(members[INDEXES]); item != NULL; item = item->next) {
        if (!parse_index(schema, item, error)) {
            return false;
        }
    }
    return true;
}

DumpSchema *dump_schema_parse(const Json *line, Error *error) {
    DumpSchema *schema = g_new0(DumpSchema, 1);
    schema->changes = g_array_new(FALSE, FALSE, sizeof(SchemaChange));
    if (!parse_schema(schema, line, error)) {
        g_clear_pointer(&schema, dump_schema_free);
    }
    return schema;
}

void dump_schema_free(DumpSchema *schema) {
    if (schema != NULL) {
        g_array_unref(schema->changes);
        arena_free(&schema->arena);
        g_free(schema);
    }
}

Alteration dump_schema_changes(const DumpSchema *schema) {
    return (Alteration){(SchemaChange *)(void *)schema->changes->data, schema->changes->len};
}

bool dump_schema_configures(const DumpSchema *schema) {
    for (guint i = 0; i < schema->changes->len; i++) {
        if (g_array_index(schema->changes, SchemaChange, i).kind != ALTER_ADD_FAMILY) {
            return true;
        }
    }
    return false;
}
