#include "store/engine/mongo/link.h"

#include "store/engine/mongo/address.h"

/* MongoDB's error codes. */
enum {
    UNAUTHORIZED = 13,
    WRITE_CONFLICT = 112,
    SNAPSHOT_TOO_OLD = 239,
    STALE_CHUNK_HISTORY = 272,
    DUPLICATE_KEY = 11000,
    OUT_OF_DISK_SPACE = 14031,
};

/*
 * The codes with which a healthy cluster refuses a command, and would refuse it again. Any other
 * is retried, since a failover or a moving chunk can show in too many ways to list.
 */
static const uint32_t REFUSALS[] = {
    2,     /* BadValue */
    9,     /* FailedToParse */
    14,    /* TypeMismatch */
    59,    /* CommandNotFound */
    61,    /* ShardKeyNotFound */
    66,    /* ImmutableField */
    72,    /* InvalidOptions */
    73,    /* InvalidNamespace */
    115,   /* CommandNotSupported */
    121,   /* DocumentValidationFailure */
    166,   /* CommandNotSupportedOnView */
    238,   /* NotImplemented */
    257,   /* TransactionTooLarge */
    263,   /* OperationNotSupportedInTransaction */
    371,   /* UserWritesBlocked */
    388,   /* TransactionTooLargeForCache */
    8000,  /* AtlasError, such as a quota */
    10334, /* BSONObjectTooLarge */
    13297, /* DatabaseDifferCase */
    40415, /* a field that the command does not have */
};

/* MongoDB 5.0, the first with snapshot reads outside transactions. */
enum {
    OLDEST_WIRE_VERSION = 13
};

/* The time limit of a command after links_hurry, or while the cluster is ailing. */
enum {
    HASTE_MS = 500
};

static _Thread_local Link *own_link; /* set only in the heartbeat's thread */
static _Thread_local bool is_hurried;
static _Thread_local uint64_t last_commit_time;

static bool is_server_error(const bson_error_t *problem, uint32_t code) {
    return problem->domain == MONGOC_ERROR_SERVER && problem->code == code;
}

static bool is_denial(const bson_error_t *problem) {
    return is_server_error(problem, UNAUTHORIZED) ||
           (problem->domain == MONGOC_ERROR_CLIENT &&
            problem->code == MONGOC_ERROR_CLIENT_AUTHENTICATE);
}

static bool is_too_old(const bson_error_t *problem) {
    return is_server_error(problem, SNAPSHOT_TOO_OLD) ||
           is_server_error(problem, STALE_CHUNK_HISTORY);
}

static bool is_refusal(const bson_error_t *problem) {
    for (size_t i = 0; i < G_N_ELEMENTS(REFUSALS); i++) {
        if (is_server_error(problem, REFUSALS[i])) {
            return true;
        }
    }
    return problem->domain == MONGOC_ERROR_COMMAND &&
           problem->code == MONGOC_ERROR_COMMAND_INVALID_ARG;
}

static bool may_pass(const bson_error_t *problem) {
    return !is_denial(problem) && !is_too_old(problem) && !is_refusal(problem) &&
           !is_server_error(problem, OUT_OF_DISK_SPACE);
}

bool cluster_has_failed(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    error->may_pass |= !error_is_set(error);
    return error_set(error, EIO, "%s", message);
}

static bool report(const bson_error_t *problem, Error *error) {
    if (is_denial(problem)) {
        return error_set(
            error, EACCES,
            "the cluster denies access (%.120s); check the credentials and their roles",
            problem->message);
    }
    if (is_too_old(problem)) {
        return cluster_has_failed(
            error, "the read took longer than the cluster keeps a snapshot; raise its "
                   "minSnapshotHistoryWindowInSeconds");
    }
    if (is_server_error(problem, OUT_OF_DISK_SPACE)) {
        return error_set(error, ENOSPC,
                         "the cluster's disks are full; remove data, or add a shard");
    }
    if (is_refusal(problem)) {
        return cluster_has_failed(
            error, "the cluster refuses the request (%s); check the settings of the database",
            problem->message);
    }
    return cluster_has_failed(error, "the cluster failed (%s); check its servers%s",
                              problem->message,
                              problem->domain == MONGOC_ERROR_SERVER ? "" : " and the network");
}

void back_off(int tries) {
    g_usleep((gulong)g_random_int_range(0, MIN(1000 << MIN(tries, 7), 100000)));
}

void links_hurry(bool hurries) {
    is_hurried = hurries;
}

/* The heartbeat keeps its full time limit, since it alone decides whether the cluster is down. */
static bool is_in_haste(const Links *links) {
    return is_hurried || (links->is_ailing && own_link == NULL);
}

static gint64 deadline_of(const Links *links) {
    int patience_ms = is_in_haste(links) ? HASTE_MS : links->patience_ms;
    return g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;
}

/*
 * Sleeps after a failed try, and returns whether there is time for another. If not, it marks the
 * cluster as ailing, unless the caller had chosen a short time limit. A deadline of 0 allows one
 * try.
 */
static bool wait_to_retry(Links *links, gint64 deadline, int tries) {
    back_off(tries);
    bool has_time = g_get_monotonic_time() < deadline;
    if (!has_time && deadline != 0 && !is_hurried) {
        links->is_ailing = true;
    }
    return has_time;
}

/* A client outside a pool tries each server once, so a wrong address fails at once. */
static bool probe(Links *links, const mongoc_uri_t *uri, Error *error) {
    bson_error_t problem;
    mongoc_client_t *client = mongoc_client_new_from_uri_with_error(uri, &problem);
    if (client == NULL) {
        return report(&problem, error);
    }
    mongoc_client_set_error_api(client, MONGOC_ERROR_API_VERSION_2);
    g_autoptr(bson_t) hello = BCON_NEW("hello", BCON_INT32(1));
    g_auto(bson_t) reply = BSON_INITIALIZER;
    bool answered = mongoc_client_command_simple(client, "admin", hello, NULL, &reply, &problem);
    mongoc_client_destroy(client);
    if (!answered) {
        return is_denial(&problem)
                   ? report(&problem, error)
                   : error_set(error, EIO, "cannot reach the cluster (%s); check the URI",
                               problem.message);
    }
    links->is_sharded = strcmp(field_text(&reply, "msg"), "isdbgrid") == 0;
    return ((links->is_sharded || bson_has_field(&reply, "setName")) &&
            field_number(&reply, "maxWireVersion") >= OLDEST_WIRE_VERSION) ||
           error_set(error, EINVAL,
                     "the server lacks transactions or snapshots; use a router or a replica set "
                     "of MongoDB 5.0 or later");
}

static bool open_link(Links *links, Link *link, Error *error) {
    link->client = mongoc_client_pool_pop(links->pool);
    link->in_session = bson_new();
    link->number = (uint8_t)(link - links->links);
    mongoc_session_opt_t *options = mongoc_session_opts_new();
    mongoc_session_opts_set_causal_consistency(options, false);
    bson_error_t problem;
    link->session = mongoc_client_start_session(link->client, options, &problem);
    mongoc_session_opts_destroy(options);
    if (link->session == NULL) {
        return report(&problem, error);
    }
    bool is_open = mongoc_client_session_append(link->session, link->in_session, &problem);
    return is_open || report(&problem, error);
}

bool links_open(Links *links, const mongoc_uri_t *uri, Error *error) {
    links->database = g_strdup(address_database(uri));
    links->patience_ms = address_patience_ms(uri);
    links->idle = g_async_queue_new();
    if (!probe(links, uri, error)) {
        return false;
    }
    bson_error_t problem;
    links->pool = mongoc_client_pool_new_with_error(uri, &problem);
    if (links->pool == NULL) {
        return report(&problem, error);
    }
    mongoc_client_pool_set_error_api(links->pool, MONGOC_ERROR_API_VERSION_2);
    mongoc_client_pool_max_size(links->pool, LINK_COUNT);
    for (size_t i = 0; i < LINK_COUNT; i++) {
        if (!open_link(links, &links->links[i], error)) {
            return false;
        }
        if (i > 0) {
            g_async_queue_push(links->idle, &links->links[i]);
        }
    }
    return true;
}

void links_close(Links *links) {
    for (size_t i = 0; i < LINK_COUNT && links->links[i].client != NULL; i++) {
        mongoc_client_session_destroy(links->links[i].session);
        mongoc_client_pool_push(links->pool, links->links[i].client);
        bson_destroy(links->links[i].in_session);
    }
    mongoc_client_pool_destroy(links->pool);
    g_async_queue_unref(links->idle);
    g_free(links->database);
}

void links_adopt_first(Links *links) {
    own_link = &links->links[0];
}

static Link *take_link(Links *links, Error *error) {
    if (error_is_set(error)) {
        return NULL;
    }
    if (own_link != NULL) {
        return own_link;
    }
    guint64 patience = (guint64)links->patience_ms * G_TIME_SPAN_MILLISECOND;
    Link *link = links->is_down ? NULL : g_async_queue_timeout_pop(links->idle, patience);
    if (link == NULL) {
        cluster_has_failed(error, "the cluster does not answer; check its servers and the network");
    }
    return link;
}

/* Puts the link at the front of the queue, so that a quiet mount reuses a few connections. */
static void give_link(Links *links, Link *link) {
    if (link != own_link) {
        g_async_queue_push_front(links->idle, link);
    }
}

/* Always sets `reply`. Also fails if any statement failed, or no majority confirmed the write. */
static bool send_once(const Links *links, Link *link, const char *database, const bson_t *command,
                      bson_t *reply, bson_error_t *problem) {
    g_autoptr(bson_t) limited = is_in_haste(links) ? bson_copy(command) : NULL;
    if (limited != NULL) {
        BSON_APPEND_INT32(limited, "maxTimeMS", HASTE_MS);
    }
    if (!mongoc_client_command_with_opts(
            link->client, database != NULL ? database : links->database,
            limited != NULL ? limited : command, NULL, link->in_session, reply, problem)) {
        return false;
    }
    int64_t code = field_number(reply, "writeErrors.0.code");
    const char *message = field_text(reply, "writeErrors.0.errmsg");
    if (code == 0) {
        code = field_number(reply, "writeConcernError.code");
        message = field_text(reply, "writeConcernError.errmsg");
    }
    bson_set_error(problem, MONGOC_ERROR_SERVER, (uint32_t)code, "%s", message);
    return code == 0;
}

static bson_t *send_until(Links *links, const char *database, bson_t *command, gint64 deadline,
                          Error *error) {
    Link *link = take_link(links, error);
    bson_t *answer = NULL;
    for (int tries = 1; link != NULL && !error_is_set(error); tries++) {
        g_auto(bson_t) reply = BSON_INITIALIZER;
        bson_error_t problem;
        if (send_once(links, link, database, command, &reply, &problem)) {
            answer = bson_copy(&reply);
            break;
        }
        bool has_time = may_pass(&problem) ? wait_to_retry(links, deadline, tries) : false;
        if (!has_time) {
            report(&problem, error);
        }
    }
    if (link != NULL) {
        give_link(links, link);
    }
    bson_destroy(command);
    return answer;
}

bson_t *links_command(Links *links, const char *database, bson_t *command, Error *error) {
    return send_until(links, database, command, deadline_of(links), error);
}

bson_t *links_command_once(Links *links, const char *database, bson_t *command, Error *error) {
    return send_until(links, database, command, 0, error);
}

bson_t *links_find(Links *links, Query query, Error *error) {
    bson_t *command = BCON_NEW("find", COLLECTION, "filter", BCON_DOCUMENT(query.filter),
                               "singleBatch", BCON_BOOL(true), "batchSize",
                               BCON_INT32(query.limit > 0 ? query.limit : INT32_MAX));
    bson_destroy(query.filter);
    if (query.limit > 0) {
        BCON_APPEND(command, "limit", BCON_INT32(query.limit), "sort", "{", "_id",
                    BCON_INT32(query.reverse ? -1 : 1), "}");
    }
    bson_t concern;
    BSON_APPEND_DOCUMENT_BEGIN(command, "readConcern", &concern);
    BSON_APPEND_UTF8(&concern, "level", "snapshot");
    if (query.time != 0) {
        BSON_APPEND_TIMESTAMP(&concern, "atClusterTime", (uint32_t)(query.time >> 32),
                              (uint32_t)query.time);
    }
    bson_append_document_end(command, &concern);
    return links_command(links, NULL, command, error);
}

/* A sorted query needs an answer from every shard, and each answer carries its clock. */
void links_ask_every_shard(Links *links, Error *error) {
    if (links->is_sharded) {
        bson_t *command = BCON_NEW("find", COLLECTION, "sort", "{", "_id", BCON_INT32(1), "}",
                                   "projection", "{", "_id", BCON_INT32(1), "}", "limit",
                                   BCON_INT32(1), "singleBatch", BCON_BOOL(true));
        bson_destroy(links_command(links, NULL, command, error));
    }
}

bson_iter_t found_documents(const bson_t *reply) {
    g_auto(bson_t) nothing = BSON_INITIALIZER;
    return field_items(reply != NULL ? reply : &nothing, "cursor.firstBatch");
}

bool found_first(const bson_t *reply, bson_t *document) {
    bson_iter_t documents = found_documents(reply);
    return next_document(&documents, document);
}

static bson_t *write_command(Verb verb, const List *statements) {
    static const char *const NAMES[][2] = {
        [VERB_INSERT] = {"insert", "documents"},
        [VERB_UPDATE] = {"update", "updates"},
        [VERB_DELETE] = {"delete", "deletes"},
    };
    /* With ordered statements, a router would send a separate batch for each change of shard. */
    return BCON_NEW(NAMES[verb][0], COLLECTION, NAMES[verb][1], BCON_ARRAY(statements->items),
                    "ordered", BCON_BOOL(false));
}

int64_t links_write(Links *links, Verb verb, const List *statements, Error *error) {
    if (statements->count == 0) {
        return 0;
    }
    bson_t *command = write_command(verb, statements);
    BCON_APPEND(command, "writeConcern", "{", "w", "majority", "}");
    g_autoptr(bson_t) reply = links_command(links, NULL, command, error);
    return reply != NULL ? field_number(reply, "n") : 0;
}

int64_t links_write_one(Links *links, Verb verb, bson_t *statement, Error *error) {
    g_auto(List) statements = list_new();
    list_add(&statements, statement);
    return links_write(links, verb, &statements, error);
}

static bool last_was_added(const bson_t *reply, const List *statements) {
    bson_iter_t added = field_items(reply, "upserted");
    bson_t entry;
    while (next_document(&added, &entry)) {
        if (field_number(&entry, "index") == statements->count - 1) {
            return true;
        }
    }
    return false;
}

bool exchange_write(Exchange *exchange, Verb verb, const List *statements) {
    if (exchange->state != EXCHANGE_GOING || statements->count == 0) {
        return false;
    }
    g_autoptr(bson_t) command = write_command(verb, statements);
    g_auto(bson_t) reply = BSON_INITIALIZER;
    bson_error_t *problem = &exchange->problem;
    if (!send_once(exchange->links, exchange->link, NULL, command, &reply, problem)) {
        exchange->state = is_server_error(problem, DUPLICATE_KEY) ? EXCHANGE_REFUSED
                          : may_pass(problem)                     ? EXCHANGE_INTERRUPTED
                                                                  : EXCHANGE_FAILED;
    } else if (verb != VERB_DELETE && field_number(&reply, "n") != statements->count) {
        exchange->state = EXCHANGE_REFUSED;
    }
    return exchange->state == EXCHANGE_GOING && last_was_added(&reply, statements);
}

bool exchange_write_one(Exchange *exchange, Verb verb, bson_t *statement) {
    g_auto(List) statements = list_new();
    list_add(&statements, statement);
    return exchange_write(exchange, verb, &statements);
}

static void start_exchange(Exchange *exchange) {
    mongoc_transaction_opt_t *options = mongoc_transaction_opts_new();
    mongoc_write_concern_t *majority = mongoc_write_concern_new();
    mongoc_write_concern_set_w(majority, MONGOC_WRITE_CONCERN_W_MAJORITY);
    mongoc_transaction_opts_set_write_concern(options, majority);
    mongoc_read_prefs_t *primary = mongoc_read_prefs_new(MONGOC_READ_PRIMARY);
    mongoc_transaction_opts_set_read_prefs(options, primary);
    bool started = mongoc_client_session_start_transaction(exchange->link->session, options,
                                                           &exchange->problem);
    exchange->state = started ? EXCHANGE_GOING : EXCHANGE_INTERRUPTED;
    mongoc_read_prefs_destroy(primary);
    mongoc_write_concern_destroy(majority);
    mongoc_transaction_opts_destroy(options);
}

/* The statements may be sent again only if the cluster says that nothing was committed. */
static void commit_exchange(Exchange *exchange, Error *error) {
    gint64 deadline = deadline_of(exchange->links);
    for (int tries = 1; exchange->state == EXCHANGE_GOING; tries++) {
        g_auto(bson_t) reply = BSON_INITIALIZER;
        if (mongoc_client_session_commit_transaction(exchange->link->session, &reply,
                                                     &exchange->problem)) {
            exchange->state = EXCHANGE_DONE;
            last_commit_time = field_time(&reply, "operationTime");
        } else if (mongoc_error_has_label(&reply, "TransientTransactionError") &&
                   !mongoc_error_has_label(&reply, "UnknownTransactionCommitResult") &&
                   !bson_has_field(&reply, "writeConcernError")) {
            exchange->state = EXCHANGE_INTERRUPTED;
        } else if (tries == 1 && !may_pass(&exchange->problem) &&
                   !bson_has_field(&reply, "writeConcernError")) {
            exchange->state = EXCHANGE_FAILED;
        } else if (!wait_to_retry(exchange->links, deadline, tries)) {
            exchange->state = EXCHANGE_FAILED;
            cluster_has_failed(
                error,
                "the cluster did not say whether the write was committed (%s); read the data "
                "before writing again",
                exchange->problem.message);
        }
    }
}

uint64_t links_last_commit_time(void) {
    return last_commit_time;
}

ExchangeState links_transact(Links *links, bool insists, ExchangeBody *body, void *context,
                             Error *error) {
    Exchange exchange = {.links = links, .link = take_link(links, error)};
    if (exchange.link == NULL) {
        return EXCHANGE_FAILED;
    }
    gint64 deadline = deadline_of(links);
    for (int tries = 1;; tries++) {
        start_exchange(&exchange);
        body(&exchange, context);
        commit_exchange(&exchange, error);
        if (mongoc_client_session_in_transaction(exchange.link->session)) {
            mongoc_client_session_abort_transaction(exchange.link->session, NULL);
        }
        if (exchange.state == EXCHANGE_INTERRUPTED && !insists &&
            is_server_error(&exchange.problem, WRITE_CONFLICT)) {
            exchange.state = EXCHANGE_REFUSED;
        }
        if (exchange.state != EXCHANGE_INTERRUPTED) {
            break;
        }
        if (!wait_to_retry(links, deadline, tries)) {
            break;
        }
    }
    give_link(links, exchange.link);
    if (exchange.state == EXCHANGE_DONE || exchange.state == EXCHANGE_REFUSED) {
        return exchange.state;
    }
    report(&exchange.problem, error);
    return EXCHANGE_FAILED;
}
