#include "fs/format/dump_reader.h"

#include "fs/format/text.h"

/* Rows and versions both start with these members. */
enum {
    MTIME,
    EXPIRES,
    SHARED_MEMBERS
};

static bool read_times(const Json *const *members, Nanos *mtime, Millis *expires, Error *error) {
    *mtime = MTIME_UNSET;
    *expires = TIME_NEVER;
    if (members[MTIME] != NULL && !counter_parse(members[MTIME]->text, mtime)) {
        return error_set(error, EINVAL, "'%s' is not an mtime; give nanoseconds since 1970",
                         NAME_SHOWN(members[MTIME]->text));
    }
    if (members[EXPIRES] == NULL) {
        return true;
    }
    return timestamp_parse(members[EXPIRES]->text, expires, error);
}

static bool read_bytes(JsonParser *parser, const Json *member, const char *name, Bytes *bytes,
                       Error *error) {
    GivenValue content = {0};
    if (member != NULL && !json_content(parser, member, &content, error)) {
        return false;
    }
    *bytes = content.bytes;
    if (member == NULL || (member->kind != JSON_STRING && !content.exact)) {
        return error_set(error, EINVAL, "\"%s\" is missing or not a string; take the dump again",
                         name);
    }
    return true;
}

static bool read_file_name(JsonParser *parser, const Json *member, Column *column, Error *error) {
    Bytes name;
    if (!read_bytes(parser, member, "file", &name, error)) {
        return false;
    }
    if (!column_name_can_be_loose(name)) {
        return error_set(error, EINVAL, "'%s' cannot name a loose file; rename or remove it",
                         NAME_SHOWN(name));
    }
    column_make_loose(column, name);
    return true;
}

static bool refuse_broken_value(const DumpReader *reader, Error *error) {
    return error_set(error, EINVAL, "the rest of %s/%s is missing; take the dump again",
                     NAME_SHOWN(key_bytes(&reader->key)),
                     COLUMN_SHOWN(column_bytes(&reader->column)));
}

/* A long value comes in pieces, each of which must be followed by the next. */
static bool follow_value(DumpReader *reader, Bytes key, Bytes column, const VersionDetails *details,
                         Error *error) {
    if (reader->details.more && (reader->details.timestamp != details->timestamp ||
                                 !bytes_equal(key, key_bytes(&reader->key)) ||
                                 !bytes_equal(column, column_bytes(&reader->column)))) {
        return refuse_broken_value(reader, error);
    }
    reader->details = *details;
    if (details->more) {
        key_set(&reader->key, key);
        column_set(&reader->column, column);
    }
    return true;
}

static bool take_version(DumpReader *reader, RowSorter *rows, JsonParser *parser, Bytes key,
                         const Json *version, Error *error) {
    enum {
        COLUMN = SHARED_MEMBERS,
        TIMESTAMP,
        VALUE,
        LOOSE,
        MORE,
        COUNT
    };
    static const char *const names[] = {"mtime", "expires", "column", "timestamp",
                                        "value", "file",    "more",   NULL};
    const Json *members[COUNT];
    if (!json_members(version, "a version", names, members, error)) {
        return false;
    }
    if ((members[COLUMN] == NULL) == (members[LOOSE] == NULL) || members[TIMESTAMP] == NULL) {
        return error_set(error, EINVAL,
                         "a version needs a \"timestamp\", and a \"column\" or a \"file\"; take "
                         "the dump again");
    }
    Column column;
    Bytes value;
    VersionDetails details = {.more =
                                  members[MORE] != NULL && text_is(members[MORE]->text, "true")};
    bool has_name = members[COLUMN] != NULL
                        ? heading_parse(&column, members[COLUMN]->text, NULL, error)
                        : read_file_name(parser, members[LOOSE], &column, error);
    if (!has_name || !timestamp_parse(members[TIMESTAMP]->text, &details.timestamp, error) ||
        !read_times(members, &details.mtime, &details.expires, error) ||
        !read_bytes(parser, members[VALUE], "value", &value, error) ||
        !follow_value(reader, key, column_bytes(&column), &details, error)) {
        return false;
    }
    size_t number = row_sorter_number_column(rows, column_bytes(&column));
    row_sorter_add_cell(rows, number, column_bytes(&column), value, false, &details);
    return true;
}

static bool take_row(DumpReader *reader, RowSorter *rows, JsonParser *parser, const Json *value,
                     uint64_t line, Error *error) {
    enum {
        KEY = SHARED_MEMBERS,
        CELLS,
        COUNT
    };
    static const char *const names[] = {"mtime", "expires", "key", "cells", NULL};
    const Json *members[COUNT];
    InputRow row = {.line = line};
    if (!json_members(value, "a row of a dump", names, members, error) ||
        !read_bytes(parser, members[KEY], "key", &row.key, error) ||
        !name_check_key(row.key, error) || !read_times(members, &row.mtime, &row.expires, error)) {
        return false;
    }
    if (members[CELLS] == NULL || members[CELLS]->kind != JSON_ARRAY) {
        return error_set(error, EINVAL,
                         "\"cells\" is missing or not an array; take the dump again");
    }
    row_sorter_start_row(rows, &row);
    for (const Json *version = members[CELLS]->first; version != NULL; version = version->next) {
        if (!take_version(reader, rows, parser, row.key, version, error)) {
            return false;
        }
    }
    return row_sorter_end_row(rows, error);
}

bool dump_reader_take(DumpReader *reader, RowSorter *rows, JsonParser *parser, const Json *value,
                      uint64_t line, Error *error) {
    if (reader->schema == NULL) {
        reader->schema = dump_schema_parse(value, error);
        return reader->schema != NULL;
    }
    if (reader->ended) {
        return error_set(error, EINVAL, "text follows the end of the dump; import one at a time");
    }
    reader->ended = value->count == 1 && json_member(value, "end") != NULL;
    if (!reader->ended) {
        return take_row(reader, rows, parser, value, line, error);
    }
    return reader->details.more ? refuse_broken_value(reader, error) : true;
}

bool dump_reader_finish(const DumpReader *reader, Error *error) {
    if (reader->schema != NULL && !reader->ended) {
        return error_set(error, EINVAL,
                         "the dump is cut short; copy it again, or add the line {\"end\":true} to "
                         "restore what is there");
    }
    return true;
}
