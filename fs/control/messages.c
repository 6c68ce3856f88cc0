#include "fs/control/messages.h"

#include "fs/control/wire.h"
#include "fs/format/text.h"

#include <sys/stat.h>

enum {
    /* Raise it with each release that changes a message. */
    PROTOCOL_VERSION = 1
};

/* Carries a row key, which must be valid or empty. */
static void wire_key(Wire *wire, Bytes *key) {
    wire_bytes(wire, key);
    wire_require(wire, key->size == 0 || name_check_key(*key, &(Error){0}));
}

static bool is_column(Bytes column) {
    Column made;
    return text_contains(column, '\0') &&
           column_make(&made, column_family(column), column_qualifier(column), &(Error){0});
}

static void wire_scan(Wire *wire, ScanOptions *scan) {
    wire_bytes(wire, &scan->start);
    wire_bytes(wire, &scan->stop);
    wire_bytes(wire, &scan->prefix);
    wire_bool(wire, &scan->reversed);
    scan->columns = wire_array(wire, scan->columns, &scan->column_count, sizeof *scan->columns);
    for (size_t i = 0; i < scan->column_count; i++) {
        ViewColumn *item = &scan->columns[i];
        wire_bytes(wire, &item->name);
        wire_bool(wire, &item->is_family);
        wire_require(wire, item->is_family ? name_check_plain(item->name, "family", &(Error){0})
                                           : is_column(item->name));
    }
    wire_bytes(wire, &scan->filter);
    WIRE_NUMBER(wire, scan->versions, UINT64_MAX);
    WIRE_NUMBER(wire, scan->since, TIME_NEVER);
    WIRE_NUMBER(wire, scan->until, TIME_NEVER);
    WIRE_NUMBER(wire, scan->limit, UINT64_MAX);
    wire_bool(wire, &scan->keys_only);
}

static void wire_action(Wire *wire, CellAction *action) {
    WIRE_NUMBER(wire, action->kind, ACTION_KIND_COUNT - 1);
    wire_bytes(wire, &action->column);
    wire_bytes(wire, &action->content.bytes);
    wire_bool(wire, &action->content.exact);
    wire_signed(wire, &action->amount);
    wire_bytes(wire, &action->new_column);
    wire_require(wire, action->kind != ACTION_RENAME || is_column(action->new_column));
    WIRE_NUMBER(wire, action->scope, SCOPE_ROW);
    WIRE_NUMBER(wire, action->versions, VERSIONS_UP_TO);
    WIRE_NUMBER(wire, action->timestamp, TIMESTAMP_LIMIT);
    bool needs_column = action->kind != ACTION_DELETE || action->scope != SCOPE_ROW;
    /* No command sends a condition. */
    wire_require(wire,
                 action->kind >= ACTION_DELETE && (!needs_column || is_column(action->column)));
}

static void wire_mutation(Wire *wire, Mutation *mutation) {
    mutation->actions =
        wire_array(wire, mutation->actions, &mutation->action_count, sizeof *mutation->actions);
    for (size_t i = 0; i < mutation->action_count; i++) {
        wire_action(wire, &mutation->actions[i]);
    }
    wire_bool(wire, &mutation->delete_row);
    WIRE_NUMBER(wire, mutation->ttl, TIMESTAMP_LIMIT / 2);
    wire_bool(wire, &mutation->has_timestamp);
    WIRE_NUMBER(wire, mutation->timestamp, TIMESTAMP_LIMIT - 1);
}

static void wire_format(Wire *wire, FileFormat *format) {
    WIRE_NUMBER(wire, *format, FORMAT_JSONL);
    wire_require(wire, *format == FORMAT_CSV || *format == FORMAT_TSV || *format == FORMAT_JSONL);
}

static void wire_import(Wire *wire, ImportOptions *options) {
    ReadOptions *read = &options->read;
    wire_format(wire, &read->format);
    wire_string(wire, &read->key);
    wire_string(wire, &read->family);
    wire_string(wire, &read->timestamp);
    wire_string(wire, &read->encoding);
    wire_strings(wire, &read->columns);
    wire_strings(wire, &read->nulls);
    WIRE_NUMBER(wire, read->header_line, UINT32_MAX);
    WIRE_NUMBER(wire, read->skip_footer, UINT32_MAX);
    wire_strings(wire, &read->renames);
    wire_strings(wire, &read->drops);
    wire_bool(wire, &read->fix_names);
    wire_bool(wire, &read->no_header);
    wire_bool(wire, &read->short_rows);
    wire_string(wire, &read->separator);
    wire_string(wire, &read->quote);
    wire_string(wire, &read->escape);
    wire_string(wire, &read->comment);
    wire_bool(wire, &options->reads_on);
    WIRE_NUMBER(wire, options->replace, REPLACE_TABLE);
    wire_bool(wire, &options->force);
    wire_bool(wire, &options->last_wins);
    wire_bool(wire, &options->dry_run);
}

/* A value is valid if it is one that the setting's text can give. */
static bool is_valid_setting(const SchemaChange *change) {
    if (change->name.size > 0 && !setting_fits_family(change->setting)) {
        return false;
    }
    if (change->value < 0) {
        return change->value == SETTING_UNSET;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    setting_add_text(text, change->setting, change->value);
    int64_t parsed = 0;
    return setting_parse(change->setting, bytes_of_buffer(text), &parsed, &(Error){0}) &&
           parsed == change->value;
}

static void wire_alteration(Wire *wire, Alteration *alteration) {
    alteration->changes =
        wire_array(wire, alteration->changes, &alteration->count, sizeof *alteration->changes);
    for (size_t i = 0; i < alteration->count; i++) {
        SchemaChange *change = &alteration->changes[i];
        WIRE_NUMBER(wire, change->kind, ALTER_KIND_COUNT - 1);
        wire_bytes(wire, &change->name);
        wire_bytes(wire, &change->argument);
        WIRE_NUMBER(wire, change->setting, SETTING_COUNT - 1);
        wire_signed(wire, &change->value);
        /* The name will be used for a directory, so it must be a valid file name. */
        Bytes name = change->name;
        wire_require(wire, name.size <= NAME_MAX_SIZE && !text_contains(name, '/') &&
                               !text_contains(name, '\0') &&
                               !bytes_start_with(name, bytes_of_text(".")));
        wire_require(wire, change->kind != ALTER_EXPIRE_SNAPSHOT || change->value >= 0);
        wire_require(wire, change->kind != ALTER_SET || is_valid_setting(change));
    }
}

static void wire_show(Wire *wire, ControlRequest *request) {
    wire_string(wire, &request->group);
    wire_string(wire, &request->totals);
    wire_string(wire, &request->sort);
    wire_string(wire, &request->columns);
    wire_string(wire, &request->limit);
    WIRE_NUMBER(wire, request->format, FORMAT_DUMP);
    wire_bool(wire, &request->wants_fields);
}

static void wire_history(Wire *wire, ControlRequest *request) {
    wire_bytes(wire, &request->from);
    wire_bytes(wire, &request->to);
    WIRE_NUMBER(wire, request->most_entries, UINT64_MAX);
    WIRE_NUMBER(wire, request->position, TIMESTAMP_LIMIT - 1);
    WIRE_NUMBER(wire, request->new_namespace, UINT64_MAX);
    wire_bool(wire, &request->wants_fields);
    wire_bool(wire, &request->force);
    wire_bool(wire, &request->dry_run);
}

static void wire_request(Wire *wire, ControlRequest *request) {
    wire_require(wire, wire_number(wire, PROTOCOL_VERSION, UINT64_MAX) == PROTOCOL_VERSION);
    WIRE_NUMBER(wire, request->kind, REQUEST_KIND_COUNT - 1);
    wire_bool(wire, &request->hbase_rules);
    wire_string(wire, &request->new_table);
    WIRE_NUMBER(wire, request->new_table_mode, ACCESSPERMS);
    wire_string(wire, &request->dropped_table);
    wire_key(wire, &request->row);
    wire_bytes(wire, &request->column);
    wire_require(wire, request->column.size == 0 || is_column(request->column));
    wire_string(wire, &request->where);
    wire_key(wire, &request->prefix);
    switch (request->kind) {
    case REQUEST_SHOW:
        wire_show(wire, request);
        break;
    case REQUEST_SCAN:
        wire_scan(wire, &request->scan);
        WIRE_NUMBER(wire, request->interval, INT64_MAX);
        wire_bool(wire, &request->explains);
        break;
    case REQUEST_MUTATE:
    case REQUEST_MUTATE_VIEW:
        wire_mutation(wire, &request->mutation);
        wire_bool(wire, &request->dry_run);
        wire_bool(wire, &request->force);
        break;
    case REQUEST_IMPORT:
        wire_import(wire, &request->import);
        wire_bool(wire, &request->skips_bad_lines);
        break;
    case REQUEST_CREATE:
    case REQUEST_ALTER:
        wire_alteration(wire, &request->alteration);
        break;
    case REQUEST_LOG:
    case REQUEST_DIFF:
    case REQUEST_UNDO:
    case REQUEST_RESTORE:
        wire_history(wire, request);
        break;
    default:
        break;
    }
}

static void wire_value(Wire *wire, bool *exists, Value *value) {
    wire_bool(wire, exists);
    if (!*exists) {
        return;
    }
    WIRE_NUMBER(wire, value->size, VALUE_MAX_SIZE);
    Bytes bytes = value->data != NULL ? bytes_of(value->data, (size_t)value->size) : BYTES_EMPTY;
    wire_bytes(wire, &bytes);
    wire_require(wire, bytes.data == NULL || bytes.size == value->size);
    value->data = bytes.data;
}

static void wire_change(Wire *wire, RowChange *change) {
    WIRE_NUMBER(wire, change->kind, CHANGE_DROP);
    wire_bytes(wire, &change->key);
    wire_bool(wire, &change->row_remains);
    CellDifference *cells =
        wire_array(wire, (void *)change->cells, &change->cell_count, sizeof *cells);
    for (size_t i = 0; i < change->cell_count; i++) {
        wire_bytes(wire, &cells[i].column);
        wire_value(wire, &cells[i].has_old, &cells[i].old_value);
        wire_value(wire, &cells[i].has_new, &cells[i].new_value);
    }
    change->cells = cells;
}

static void wire_entry(Wire *wire, JournalEntry *entry) {
    WIRE_NUMBER(wire, entry->position, TIMESTAMP_LIMIT - 1);
    WIRE_NUMBER(wire, entry->time, TIMESTAMP_LIMIT - 1);
    wire_bool(wire, &entry->has_user);
    WIRE_NUMBER(wire, entry->user, UINT32_MAX);
    WIRE_NUMBER(wire, entry->inserted, UINT64_MAX);
    WIRE_NUMBER(wire, entry->updated, UINT64_MAX);
    WIRE_NUMBER(wire, entry->deleted, UINT64_MAX);
    WIRE_NUMBER(wire, entry->expired, UINT64_MAX);
    wire_bytes(wire, &entry->alterations);
    wire_bool(wire, &entry->drops);
}

static void wire_reverted(Wire *wire, RevertResult *result) {
    WIRE_NUMBER(wire, result->undone, TIMESTAMP_LIMIT - 1);
    WIRE_NUMBER(wire, result->position, TIMESTAMP_LIMIT - 1);
    WIRE_NUMBER(wire, result->rows_added, UINT64_MAX);
    WIRE_NUMBER(wire, result->rows_changed, UINT64_MAX);
    WIRE_NUMBER(wire, result->rows_removed, UINT64_MAX);
    WIRE_NUMBER(wire, result->cells, UINT64_MAX);
    WIRE_NUMBER(wire, result->alterations, UINT64_MAX);
    WIRE_NUMBER(wire, result->expired_cells, UINT64_MAX);
    wire_bool(wire, &result->revived_table);
}

static void wire_reply(Wire *wire, ControlReply *reply) {
    WIRE_NUMBER(wire, reply->kind, REPLY_KIND_COUNT - 1);
    if (reply->kind == REPLY_OUTPUT) {
        wire_rest(wire, &reply->text);
        return;
    }
    wire_bytes(wire, &reply->text);
    wire_signed(wire, &reply->number);
    switch (reply->kind) {
    case REPLY_LINE:
        reply->fields = wire_array(wire, reply->fields, &reply->field_count, sizeof(Bytes));
        for (size_t i = 0; i < reply->field_count; i++) {
            wire_bytes(wire, &reply->fields[i]);
        }
        break;
    case REPLY_CELL:
        wire_bool(wire, &reply->cell.starts_row);
        wire_bytes(wire, &reply->cell.key);
        wire_bytes(wire, &reply->cell.column);
        wire_signed(wire, &reply->cell.timestamp);
        wire_bytes(wire, &reply->cell.content);
        break;
    case REPLY_TABLE:
        for (Setting setting = 0; setting < SETTING_COUNT; setting++) {
            wire_signed(wire, &reply->settings.of[setting]);
        }
        break;
    case REPLY_FAMILY:
        WIRE_NUMBER(wire, reply->policy.versions, INT32_MAX);
        WIRE_NUMBER(wire, reply->policy.min_versions, INT32_MAX);
        WIRE_NUMBER(wire, reply->policy.ttl, TIMESTAMP_LIMIT);
        break;
    case REPLY_INDEX:
        wire_bytes(wire, &reply->definition);
        wire_bytes(wire, &reply->state);
        break;
    case REPLY_ENTRY:
        wire_entry(wire, &reply->entry);
        wire_change(wire, &reply->change);
        break;
    case REPLY_DIFFERENCE:
        wire_change(wire, &reply->change);
        break;
    case REPLY_REVERTED:
        wire_reverted(wire, &reply->reverted);
        break;
    default:
        break;
    }
}

static bool check_whole(const Wire *wire, Error *error) {
    if (wire->in.overrun || wire->in.left > 0) {
        return error_set(error, EINVAL,
                         "the command and the mount do not understand each other; mount again "
                         "with the same widefs");
    }
    return true;
}

void control_request_encode(GString *out, const ControlRequest *request) {
    ControlRequest copy = *request;
    wire_request(&(Wire){.out = out}, &copy);
}

bool control_request_decode(Bytes bytes, Arena *arena, ControlRequest *request, Error *error) {
    Wire wire = {.in = decoder_of(bytes), .arena = arena};
    memset(request, 0, sizeof *request);
    wire_request(&wire, request);
    return check_whole(&wire, error);
}

void control_reply_encode(GString *out, const ControlReply *reply) {
    ControlReply copy = *reply;
    wire_reply(&(Wire){.out = out}, &copy);
}

bool control_reply_decode(Bytes bytes, Arena *arena, ControlReply *reply, Error *error) {
    Wire wire = {.in = decoder_of(bytes), .arena = arena};
    memset(reply, 0, sizeof *reply);
    wire_reply(&wire, reply);
    return check_whole(&wire, error);
}
