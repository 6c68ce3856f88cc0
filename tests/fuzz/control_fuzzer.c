/*
 * Whatever a client sends to .command is refused or carried out, with replies that decode, and
 * leaves the store sound. A first byte from '0' to '8' picks a valid request, and each pair of
 * bytes after it overwrites one of that request's. Any other input is the request itself.
 */
#include "fs/control/job.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/transfer_support.h"

static void assert_replies_decode(Replies *replies, Arena *arena) {
    Error error = {0};
    size_t size = (size_t)replies_size(replies);
    uint8_t *bytes = arena_take(arena, size);
    for (size_t done = 0; done < size;) {
        Bytes part = replies_read(replies, done, size - done, bytes + done, &error);
        memmove(bytes + done, part.data, part.size);
        done += part.size;
    }
    Decoder decoder = decoder_of(bytes_of(bytes, size));
    while (decoder.left > 0) {
        ControlReply reply;
        assert(control_reply_decode(decode_string(&decoder), arena, &reply, &error));
    }
}

static void run(Bytes input, const ControlRequest *request, Arena *arena) {
    static const char file[] = "key,f:a,f:n\nq,text,1\nr,more,2\n";
    TestStore *store = test_store_new(open_plain);
    buffer_free(test_import(store, "t", LITERAL(file), (ImportOptions){0}));
    Job *job = job_new(&(JobPlace){.target.table = test_find_table(store, "t"), .may_write = true});
    buffer_add(job->encoded_request, input);
    if (request->kind != REQUEST_IMPORT || job_write(job, &store->caller, LITERAL(file))) {
        job_run(job, &store->caller);
    }
    assert(store->error.code != EIO || request->kind == REQUEST_ALTER);
    error_clear(&store->error);
    assert_replies_decode(&job->replies, arena);
    job_free(job);
    test_store_free(store);
}

static void encode_sample(GString *out, size_t number) {
    Bytes column = LITERAL("f\0a");
    ViewColumn columns[] = {{.name = LITERAL("f"), .is_family = true}, {.name = column}};
    ScanOptions scan = SCAN_EVERYTHING;
    scan.columns = columns;
    scan.column_count = G_N_ELEMENTS(columns);
    scan.filter = LITERAL("PrefixFilter('r')");
    CellAction actions[] = {{ACTION_PUT, column, .content.bytes = LITERAL("x")},
                            {ACTION_INCREMENT, LITERAL("f\0n"), .amount = 5},
                            {ACTION_APPEND, column, .content.bytes = LITERAL("y")},
                            {ACTION_DELETE, column, .scope = SCOPE_FAMILY}};
    Mutation mutation = {.actions = actions, .action_count = G_N_ELEMENTS(actions)};
    SchemaChange changes[] = {{ALTER_ADD_FAMILY, .name = LITERAL("g")},
                              {ALTER_SET, LITERAL("g"), .value = 3},
                              {ALTER_CREATE_INDEX, LITERAL("i"), .argument = LITERAL("f:a")}};
    const ControlRequest samples[] = {
        {REQUEST_SHOW, .where = "f:n>1", .wants_fields = true},
        {REQUEST_SUMMARIZE, .row = LITERAL("r"), .column = column},
        {REQUEST_SCAN, .hbase_rules = true, .scan = scan},
        {.kind = REQUEST_DESCRIBE},
        {REQUEST_MUTATE, .hbase_rules = true, .row = LITERAL("r"), .mutation = mutation},
        {REQUEST_MUTATE_VIEW, .where = "f:n=1", .mutation = mutation, .dry_run = true},
        {REQUEST_IMPORT, .import.read = {.key = "key", .nulls = (const char *[]){"1", NULL}}},
        {REQUEST_ALTER, .alteration = {changes, G_N_ELEMENTS(changes)}},
        {.kind = REQUEST_TRUNCATE},
    };
    control_request_encode(out, &samples[number]);
}

void fuzz(Bytes input) {
    g_autoptr(GString) edited = g_string_new(NULL);
    bool is_sample = input.size > 0 && input.data[0] >= '0' && input.data[0] <= '8';
    bool must_decode = is_sample && input.size < 3;
    if (is_sample) {
        encode_sample(edited, (size_t)(input.data[0] - '0'));
        for (size_t i = 1; i + 1 < input.size; i += 2) {
            edited->str[input.data[i] % edited->len] = (char)input.data[i + 1];
        }
        input = bytes_of_buffer(edited);
    }
    Error error = {0};
    Arena arena = {0};
    ControlReply reply;
    fuzz_outcome(control_reply_decode(input, &arena, &reply, &error), &error);
    ControlRequest request;
    if (fuzz_outcome(control_request_decode(input, &arena, &request, &error), &error)) {
        run(input, &request, &arena);
    } else {
        assert(!must_decode);
    }
    arena_free(&arena);
}
