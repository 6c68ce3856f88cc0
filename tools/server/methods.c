/* The names and field numbers here are those of HBase's interface, which clients are made from. */
#include "tools/server/methods.h"

#include "store/base/heap.h"

#define FIELD(structure, member, type)                                                             \
    { type, offsetof(structure, member), NULL }
#define NESTED(structure, member, type, inner)                                                     \
    { type, offsetof(structure, member), &(inner) }

static const ThriftStruct CELL_EDIT = {sizeof(CellEdit),
                                       NULL,
                                       {[1] = FIELD(CellEdit, is_delete, THRIFT_BOOL),
                                        [2] = FIELD(CellEdit, column, THRIFT_STRING),
                                        [3] = FIELD(CellEdit, value, THRIFT_STRING)}};

static const ThriftStruct ROW_EDITS = {sizeof(RowEdits),
                                       NULL,
                                       {[1] = FIELD(RowEdits, row, THRIFT_STRING),
                                        [2] = NESTED(RowEdits, edits, THRIFT_LIST, CELL_EDIT)}};

static const ThriftStruct FAMILY = {sizeof(FamilyDescriptor),
                                    &(const FamilyDescriptor){.versions = 3},
                                    {[1] = FIELD(FamilyDescriptor, name, THRIFT_STRING),
                                     [2] = FIELD(FamilyDescriptor, versions, THRIFT_I32),
                                     [3] = FIELD(FamilyDescriptor, compression, THRIFT_STRING),
                                     [5] = FIELD(FamilyDescriptor, bloom_filter, THRIFT_STRING),
                                     [9] = FIELD(FamilyDescriptor, ttl_seconds, THRIFT_I32)}};

static const ThriftStruct INCREMENT = {sizeof(Increment),
                                       NULL,
                                       {[1] = FIELD(Increment, table, THRIFT_STRING),
                                        [2] = FIELD(Increment, row, THRIFT_STRING),
                                        [3] = FIELD(Increment, column, THRIFT_STRING),
                                        [4] = FIELD(Increment, amount, THRIFT_I64)}};

static const ThriftStruct APPEND = {sizeof(Append),
                                    NULL,
                                    {[1] = FIELD(Append, table, THRIFT_STRING),
                                     [2] = FIELD(Append, row, THRIFT_STRING),
                                     [3] = FIELD(Append, columns, THRIFT_LIST),
                                     [4] = FIELD(Append, values, THRIFT_LIST)}};

static const ThriftStruct SELECTION = {sizeof(Selection),
                                       &(const Selection){.before = TIME_NEVER},
                                       {[1] = FIELD(Selection, start, THRIFT_STRING),
                                        [2] = FIELD(Selection, stop, THRIFT_STRING),
                                        [3] = FIELD(Selection, before, THRIFT_I64),
                                        [4] = FIELD(Selection, columns, THRIFT_LIST),
                                        [6] = FIELD(Selection, filter, THRIFT_STRING),
                                        [7] = FIELD(Selection, batch_size, THRIFT_I32),
                                        [8] = FIELD(Selection, sorts_columns, THRIFT_BOOL),
                                        [9] = FIELD(Selection, reversed, THRIFT_BOOL)}};

static const Arguments DEFAULTS = {
    .timestamp = TIME_NEVER, .count = 1, .selection.before = TIME_NEVER};

#define TABLE FIELD(Arguments, table, THRIFT_STRING)
#define ROW FIELD(Arguments, row, THRIFT_STRING)
#define ROWS FIELD(Arguments, rows, THRIFT_LIST)
#define COLUMN FIELD(Arguments, column, THRIFT_STRING)
#define VALUE FIELD(Arguments, value, THRIFT_STRING)
#define TIMESTAMP FIELD(Arguments, timestamp, THRIFT_I64)
#define COUNT FIELD(Arguments, count, THRIFT_I32)
#define AMOUNT FIELD(Arguments, amount, THRIFT_I64)
#define SCANNER FIELD(Arguments, scanner, THRIFT_I32)
#define ATTRIBUTES FIELD(Arguments, attributes, THRIFT_MAP)
#define START FIELD(Arguments, selection.start, THRIFT_STRING)
#define STOP FIELD(Arguments, selection.stop, THRIFT_STRING)
#define PREFIX FIELD(Arguments, selection.prefix, THRIFT_STRING)
#define COLUMNS FIELD(Arguments, selection.columns, THRIFT_LIST)
#define BEFORE FIELD(Arguments, selection.before, THRIFT_I64)
#define SCAN NESTED(Arguments, selection, THRIFT_STRUCT, SELECTION)
#define EDIT NESTED(Arguments, edit, THRIFT_STRUCT, CELL_EDIT)
#define EDITS NESTED(Arguments, edits, THRIFT_LIST, CELL_EDIT)
#define BATCHES NESTED(Arguments, batches, THRIFT_LIST, ROW_EDITS)
#define FAMILIES NESTED(Arguments, families, THRIFT_LIST, FAMILY)
#define ONE_INCREMENT NESTED(Arguments, increment, THRIFT_STRUCT, INCREMENT)
#define INCREMENTS NESTED(Arguments, increments, THRIFT_LIST, INCREMENT)
#define ONE_APPEND NESTED(Arguments, append, THRIFT_STRUCT, APPEND)
#define NOTHING FIELD(Arguments, table, THRIFT_STOP)

typedef struct {
    const char *name;
    Method *run;
    /* The method may throw the values of Exception from 1 up to this number. */
    unsigned exceptions;
    ThriftStruct arguments;
} MethodEntry;

/* The arguments are numbered from 1. */
#define METHOD(name, run, exceptions, ...)                                                         \
    {                                                                                              \
        name, run, exceptions, {                                                                   \
            sizeof(Arguments), &DEFAULTS, {                                                        \
                NOTHING, __VA_ARGS__                                                               \
            }                                                                                      \
        }                                                                                          \
    }

/* The search is linear, so the most used methods come first. */
static const MethodEntry METHODS[] = {
    METHOD("mutateRows", mutate_rows, 2, TABLE, BATCHES, ATTRIBUTES),
    METHOD("mutateRow", mutate_row, 2, TABLE, ROW, EDITS, ATTRIBUTES),
    METHOD("getRowWithColumns", get_row, 1, TABLE, ROW, COLUMNS, ATTRIBUTES),
    METHOD("getRow", get_row, 1, TABLE, ROW, ATTRIBUTES),
    METHOD("atomicIncrement", increment_and_get, 2, TABLE, ROW, COLUMN, AMOUNT),

    METHOD("get", get_cells, 1, TABLE, ROW, COLUMN, ATTRIBUTES),
    METHOD("getVer", get_cells, 1, TABLE, ROW, COLUMN, COUNT, ATTRIBUTES),
    METHOD("getVerTs", get_cells, 1, TABLE, ROW, COLUMN, BEFORE, COUNT, ATTRIBUTES),
    METHOD("getRowTs", get_row, 1, TABLE, ROW, BEFORE, ATTRIBUTES),
    METHOD("getRowWithColumnsTs", get_row, 1, TABLE, ROW, COLUMNS, BEFORE, ATTRIBUTES),
    METHOD("getRows", get_rows, 1, TABLE, ROWS, ATTRIBUTES),
    METHOD("getRowsWithColumns", get_rows, 1, TABLE, ROWS, COLUMNS, ATTRIBUTES),
    METHOD("getRowsTs", get_rows, 1, TABLE, ROWS, BEFORE, ATTRIBUTES),
    METHOD("getRowsWithColumnsTs", get_rows, 1, TABLE, ROWS, COLUMNS, BEFORE, ATTRIBUTES),
    METHOD("getRowOrBefore", get_row_or_before, 1, TABLE, ROW, COLUMN),

    METHOD("scannerOpenWithScan", open_scanner, 1, TABLE, SCAN, ATTRIBUTES),
    METHOD("scannerOpen", open_scanner, 1, TABLE, START, COLUMNS, ATTRIBUTES),
    METHOD("scannerOpenWithStop", open_scanner, 1, TABLE, START, STOP, COLUMNS, ATTRIBUTES),
    METHOD("scannerOpenWithPrefix", open_scanner, 1, TABLE, PREFIX, COLUMNS, ATTRIBUTES),
    METHOD("scannerOpenTs", open_scanner, 1, TABLE, START, COLUMNS, BEFORE, ATTRIBUTES),
    METHOD("scannerOpenWithStopTs", open_scanner, 1, TABLE, START, STOP, COLUMNS, BEFORE,
           ATTRIBUTES),
    METHOD("scannerGet", read_scanner, 2, SCANNER),
    METHOD("scannerGetList", read_scanner, 2, SCANNER, COUNT),
    METHOD("scannerClose", close_scanner, 2, SCANNER),

    METHOD("mutateRowTs", mutate_row, 2, TABLE, ROW, EDITS, TIMESTAMP, ATTRIBUTES),
    METHOD("mutateRowsTs", mutate_rows, 2, TABLE, BATCHES, TIMESTAMP, ATTRIBUTES),
    METHOD("checkAndPut", check_and_put, 2, TABLE, ROW, COLUMN, NOTHING, VALUE, EDIT, ATTRIBUTES),
    METHOD("deleteAll", delete_column, 1, TABLE, ROW, COLUMN, ATTRIBUTES),
    METHOD("deleteAllTs", delete_column, 1, TABLE, ROW, COLUMN, TIMESTAMP, ATTRIBUTES),
    METHOD("deleteAllRow", delete_row, 1, TABLE, ROW, ATTRIBUTES),
    METHOD("deleteAllRowTs", delete_row, 1, TABLE, ROW, TIMESTAMP, ATTRIBUTES),
    METHOD("increment", increment_one, 1, ONE_INCREMENT),
    METHOD("incrementRows", increment_many, 1, INCREMENTS),
    METHOD("append", append_cells, 1, ONE_APPEND),

    METHOD("createTable", create_table, 3, TABLE, FAMILIES),
    METHOD("deleteTable", delete_table, 1, TABLE),
    METHOD("enableTable", enable_table, 1, TABLE),
    METHOD("disableTable", disable_table, 1, TABLE),
    METHOD("isTableEnabled", tell_enabled, 1, TABLE),
    METHOD("isTableAvailable", tell_available, 1, TABLE),
    METHOD("compact", compact_table, 1, TABLE),
    METHOD("majorCompact", compact_table, 1, TABLE),
    METHOD("getTableNames", list_tables, 1, NOTHING),
    METHOD("getTableNamesWithIsTableEnabled", list_table_states, 1, NOTHING),
    METHOD("getColumnDescriptors", describe_families, 1, TABLE),
    METHOD("getTableRegions", list_regions, 1, TABLE),
    METHOD("getRegionInfo", find_region, 1, ROW),
    METHOD("getThriftServerType", tell_server_type, 0, NOTHING),
    METHOD("getClusterId", tell_cluster_id, 0, NOTHING),
    METHOD("grant", refuse_grants, 1, NOTHING),
    METHOD("revoke", refuse_grants, 1, NOTHING),
};

static const MethodEntry *find_method(Bytes name) {
    for (size_t i = 0; i < G_N_ELEMENTS(METHODS); i++) {
        if (bytes_equal(name, bytes_of_text(METHODS[i].name))) {
            return &METHODS[i];
        }
    }
    return NULL;
}

#define THRIFT_2_ADVICE "this server speaks HBase's Thrift 1, and not Thrift 2"

static void read_arguments(Call *call, ThriftReader *reader, const MessageHeader *header,
                           const MethodEntry *method) {
    if (!thrift_read_body(reader, method != NULL ? &method->arguments : NULL, &call->arguments)) {
        error_adopt(&call->error, &reader->error);
    } else if (header->kind != MESSAGE_CALL) {
        error_set(&call->error, EPROTO, "the message is no call; check the client's protocol");
    } else if (method == NULL) {
        error_set(&call->error, ENOSYS, "there is no method '%s'; " THRIFT_2_ADVICE,
                  NAME_SHOWN(header->method));
    } else if (reader->has_wrong_type) {
        error_set(&call->error, EPROTO, "an argument of %s has the wrong type; " THRIFT_2_ADVICE,
                  method->name);
    }
}

/*
 * Most attributes only tune HBase. VISIBILITY and acl restrict access, so they cannot be ignored.
 */
static void check_attributes(Call *call) {
    const Bytes *items = call->arguments.attributes.items;
    for (size_t i = 0; i < call->arguments.attributes.count; i += 2) {
        if (bytes_equal(items[i], bytes_of_text("VISIBILITY")) ||
            bytes_equal(items[i], bytes_of_text("acl"))) {
            error_set(&call->error, EOPNOTSUPP,
                      "the attribute %s is not supported; use the table's owner and mode",
                      NAME_SHOWN(items[i]));
        }
    }
}

static void run(Call *call, const MethodEntry *method) {
    const ServerOptions *options = &call->service->options;
    method->run(call);
    if (call->has_committed && options->sync_commits) {
        engine_sync(store_engine(options->store), &call->error);
    }
}

static char *explain(const Error *error) {
    if (error->message[0] != '\0') {
        /* Clients decode a message as UTF-8, and a long one may have been cut anywhere. */
        return g_utf8_make_valid(error->message, -1);
    }
    if (error->code == ENOENT) {
        return g_strdup("TableNotFoundException: the table has been removed; create it again");
    }
    return g_strdup(g_strerror(error->code));
}

/* Thrift's own exception, which any client understands whatever it has called. */
static void add_application_exception(ThriftWriter *reply, int code, Bytes message) {
    enum {
        UNKNOWN_METHOD = 1,
        INTERNAL_ERROR = 6,
        PROTOCOL_ERROR = 7,
    };
    int32_t kind = code == EPROTO ? PROTOCOL_ERROR : INTERNAL_ERROR;
    thrift_put_string_field(reply, 1, message);
    thrift_put_i32_field(reply, 2, code == ENOSYS ? UNKNOWN_METHOD : kind);
}

static void add_declared_exception(Call *call, const MethodEntry *method, Bytes message) {
    Exception exception = call->exception <= method->exceptions ? call->exception : EXCEPTION_IO;
    thrift_put_field(&call->reply, (int)exception, THRIFT_STRUCT);
    thrift_begin_struct(&call->reply);
    thrift_put_string_field(&call->reply, 1, message);
    if (exception == EXCEPTION_IO) {
        thrift_put_bool_field(&call->reply, 2, call->error.may_pass);
    }
    thrift_end_struct(&call->reply);
}

static void reply_with_failure(Call *call, MessageHeader header, const MethodEntry *method) {
    g_autofree char *message = explain(&call->error);
    bool is_declared = method != NULL && method->exceptions > 0 && call->error.code != EPROTO;
    header.kind = is_declared ? MESSAGE_REPLY : MESSAGE_EXCEPTION;
    call_drop_reply_buffer(call);
    thrift_begin_message(&call->reply, &header);
    if (is_declared) {
        add_declared_exception(call, method, bytes_of_text(message));
    } else {
        add_application_exception(&call->reply, call->error.code, bytes_of_text(message));
    }
    atomic_fetch_add(&call->service->errors, 1);
}

void methods_answer(Call *call, ThriftReader *reader, const MessageHeader *header) {
    const MethodEntry *method = find_method(header->method);
    call->arena = &reader->arena;
    if (call_ok(call)) {
        read_arguments(call, reader, header, method);
    }
    if (call_ok(call)) {
        check_attributes(call);
    }
    if (method != NULL && call_ok(call)) {
        MessageHeader reply_header = *header;
        reply_header.kind = MESSAGE_REPLY;
        thrift_begin_message(&call->reply, &reply_header);
        run(call, method);
    }
    if (!call_ok(call)) {
        reply_with_failure(call, *header, method);
    }
    thrift_end_message(&call->reply);
    heap_note_work();
}
