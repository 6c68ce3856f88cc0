/*
 * The heartbeat, by which the processes that share a store know of each other. Each process
 * increments a counter in a document of its own. A peer whose counter stands still for LEASE_BEATS
 * of this process's beats is taken for dead. Since that counts beats and not time, an outage of the
 * cluster makes nobody seem dead. The oldest mount does the background work.
 */
#include "store/engine/mongo/cluster.h"

#include <signal.h>
#include <unistd.h>

#define HEARTBEAT_PREFIX "#heartbeat:"

enum {
    BEAT_MS = 250,
    LEASE_BEATS = 20,
    LEASE_MS = LEASE_BEATS * BEAT_MS,
    /*
     * This long after a value's removal, any mount that has it open has published its pin or is
     * dead.
     */
    GRACE_MS = 2 * LEASE_MS,
};

typedef struct {
    int64_t mount;
    int64_t beat;
    int silent_beats;
    bool is_dead;
} Peer;

struct Peers {
    /* These do not change after the start, or only the heartbeat's thread uses them. */
    int64_t since;
    char *machine;
    List sessions;
    GHashTable *last_seen; /* of Peer, by mount */

    /* Under the cluster's lock. */
    GHashTable *own_pins;
    GHashTable *other_pins;
    bool leads;
    bool has_outdated_peer;
    gint64 surveyed_at;
    /* The start of the current run of surveys with no gap longer than a lease. */
    gint64 steady_since;
};

bool cluster_rest(Cluster *cluster, int milliseconds) {
    gint64 deadline = g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
    g_mutex_lock(&cluster->lock);
    while (!cluster->is_stopping && g_get_monotonic_time() < deadline) {
        g_cond_wait_until(&cluster->stop, &cluster->lock, deadline);
    }
    bool goes_on = !cluster->is_stopping;
    g_mutex_unlock(&cluster->lock);
    return goes_on;
}

static GHashTable *new_id_set(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

/*
 * Returns a text that is equal for all processes in one PID namespace of one boot, or "" if
 * unknown.
 */
static char *name_machine(void) {
    g_autofree char *boot = NULL;
    g_autofree char *processes = g_file_read_link("/proc/self/ns/pid", NULL);
    return processes != NULL &&
                   g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL)
               ? g_strconcat(g_strchomp(boot), " ", processes, NULL)
               : g_strdup("");
}

/* A dead process on this machine is noticed at once, so a mount after a crash need not wait. */
static bool has_exited(const Peers *peers, const bson_t *heartbeat) {
    pid_t process = (pid_t)field_number(heartbeat, "process");
    return peers->machine[0] != '\0' &&
           strcmp(field_text(heartbeat, "machine"), peers->machine) == 0 && process > 0 &&
           kill(process, 0) != 0 && errno == ESRCH;
}

static bson_t *filter_heartbeat(int64_t mount) {
    DocumentId id;
    return filter_id(id_of_number(&id, HEARTBEAT_PREFIX, mount));
}

static void publish(Cluster *cluster, uint64_t promise, Error *error) {
    Peers *peers = cluster->peers;
    g_auto(List) pins = list_new();
    g_mutex_lock(&cluster->lock);
    GHashTableIter own;
    g_hash_table_iter_init(&own, peers->own_pins);
    void *id = NULL;
    while (g_hash_table_iter_next(&own, &id, NULL)) {
        list_add_number(&pins, *(const int64_t *)id);
    }
    g_mutex_unlock(&cluster->lock);
    bson_t *change = BCON_NEW(
        "$inc", "{", "beat", BCON_INT64(1), "}", "$set", "{", "pins", BCON_ARRAY(pins.items),
        "promise", BCON_INT64(cluster->read_only ? 0 : (int64_t)promise), "}", "$setOnInsert", "{",
        "format", BCON_INT32(STORE_FORMAT), "mount", BCON_INT64(cluster->mount), "since",
        BCON_INT64(peers->since), "works", BCON_BOOL(cluster->is_mount && !cluster->read_only),
        "host", BCON_UTF8(g_get_host_name()), "machine", BCON_UTF8(peers->machine), "process",
        BCON_INT32(getpid()), "sessions", BCON_ARRAY(peers->sessions.items), "}");
    links_write_one(&cluster->links, VERB_UPDATE,
                    statement_update(filter_heartbeat(cluster->mount), change, true), error);
}

static bool remove_mount(Cluster *cluster, int64_t mount, Error *error) {
    if (!fences_remove(cluster, mount, error)) {
        return false;
    }
    bson_t *removal = statement_delete(filter_heartbeat(mount));
    return links_write_one(&cluster->links, VERB_DELETE, removal, error) > 0;
}

/*
 * Kills the mount's sessions first. If it died in a commit, they would hold their locks for a
 * minute.
 */
static bool remove_dead_mount(Cluster *cluster, const bson_t *heartbeat) {
    g_auto(List) sessions = list_new();
    bson_iter_t listed = field_items(heartbeat, "sessions");
    bson_t session;
    while (next_document(&listed, &session)) {
        list_add_copy(&sessions, &session);
    }
    Error ignored = {0};
    /* A long wait here would silence this mount's own heartbeat. */
    links_hurry(true);
    if (sessions.count > 0) {
        bson_destroy(links_command_once(
            &cluster->links, NULL, BCON_NEW("killSessions", BCON_ARRAY(sessions.items)), &ignored));
        error_clear(&ignored);
    }
    bool is_removed = remove_mount(cluster, field_number(heartbeat, "mount"), &ignored);
    links_hurry(false);
    return is_removed;
}

/* What one reading of all heartbeats has found. */
typedef struct {
    Gate gate;
    GHashTable *seen;
    GHashTable *pins;
    bool is_listed; /* this process's own heartbeat was found */
    bool has_elder; /* an older mount does the background work */
    bool has_outdated_peer;
    uint64_t lowest_promise;
    uint64_t highest_promise;
} Survey;

static void note_promise(Survey *survey, const bson_t *heartbeat) {
    survey->has_outdated_peer |= field_number(heartbeat, "format") != STORE_FORMAT;
    uint64_t promise = (uint64_t)field_number(heartbeat, "promise");
    if (promise != 0) {
        survey->lowest_promise = MIN(survey->lowest_promise, promise);
        survey->highest_promise = MAX(survey->highest_promise, promise);
    }
}

static void survey_peer(Cluster *cluster, Survey *survey, const bson_t *heartbeat) {
    Peer peer = {field_number(heartbeat, "mount"), field_number(heartbeat, "beat"), 0, false};
    if (peer.mount == cluster->mount) {
        survey->is_listed = true;
        return;
    }
    const Peer *last = g_hash_table_lookup(cluster->peers->last_seen, &peer.mount);
    peer.silent_beats = last != NULL && last->beat == peer.beat ? last->silent_beats + 1 : 0;
    peer.is_dead = !cluster->read_only &&
                   (peer.silent_beats >= LEASE_BEATS || has_exited(cluster->peers, heartbeat));
    bool is_removed = peer.is_dead ? remove_dead_mount(cluster, heartbeat) : false;
    if (!is_removed) {
        g_hash_table_add(survey->seen, g_memdup2(&peer, sizeof peer));
        note_promise(survey, heartbeat);
    }
    if (peer.is_dead) {
        return;
    }
    int64_t since = field_number(heartbeat, "since");
    bool is_older = since != cluster->peers->since ? since < cluster->peers->since
                                                   : peer.mount < cluster->mount;
    survey->has_elder |= field_number(heartbeat, "works") != 0 && (is_older || !cluster->is_mount);
    bson_iter_t pins = field_items(heartbeat, "pins");
    while (bson_iter_next(&pins)) {
        int64_t id = bson_iter_as_int64(&pins);
        g_hash_table_add(survey->pins, g_memdup2(&id, sizeof id));
    }
}

/* Publishes the survey to the other threads. */
static void adopt_survey(Cluster *cluster, Survey *survey, gint64 began) {
    Peers *peers = cluster->peers;
    g_hash_table_unref(peers->last_seen);
    peers->last_seen = survey->seen;
    g_mutex_lock(&cluster->lock);
    g_hash_table_unref(peers->other_pins);
    peers->other_pins = survey->pins;
    peers->leads = survey->is_listed && !survey->has_elder;
    peers->has_outdated_peer = survey->has_outdated_peer;
    if (began - peers->surveyed_at > LEASE_MS * G_TIME_SPAN_MILLISECOND) {
        peers->steady_since = began;
    }
    peers->surveyed_at = began;
    g_mutex_unlock(&cluster->lock);
}

static bool has_lost_holder(Cluster *cluster, const Hold *hold) {
    if (hold->holder == cluster->mount) {
        g_mutex_lock(&cluster->lock);
        bool is_in_use = g_hash_table_contains(cluster->tokens, &hold->token);
        g_mutex_unlock(&cluster->lock);
        return !is_in_use;
    }
    const Peer *peer = g_hash_table_lookup(cluster->peers->last_seen, &hold->holder);
    return hold->holder != NO_HOLDER && (peer == NULL || peer->is_dead);
}

static bool survey_peers(Cluster *cluster, uint64_t promise, Error *error) {
    gint64 began = g_get_monotonic_time();
    Query query = {.filter = filter_between(GATE_ID, HEARTBEAT_PREFIX "~")};
    g_autoptr(bson_t) reply = links_find(&cluster->links, query, error);
    if (reply == NULL) {
        return false;
    }
    Survey survey = {.seen = new_id_set(), .pins = new_id_set(), .lowest_promise = promise};
    bson_iter_t documents = found_documents(reply);
    bson_t document;
    while (next_document(&documents, &document)) {
        if (strcmp(field_text(&document, "_id"), GATE_ID) == 0) {
            gate_decode(&document, &survey.gate);
        } else {
            survey_peer(cluster, &survey, &document);
        }
    }
    gate_note(cluster, &survey.gate);
    horizon_adopt(cluster, survey.lowest_promise, survey.highest_promise);
    adopt_survey(cluster, &survey, began);
    for (size_t i = 0; i < survey.gate.count && !cluster->read_only; i++) {
        const Hold *hold = &survey.gate.holds[i];
        if (has_lost_holder(cluster, hold)) {
            gate_pass_on(cluster, hold->token, NO_HOLDER, random_name(), &(Error){0});
        }
    }
    return true;
}

/* A read-only process may lack the right to write its heartbeat. Its pins then go unpublished. */
static bool beat(Cluster *cluster, Error *error) {
    uint64_t promise = horizon_promise(cluster);
    if (cluster->is_mount || !cluster->read_only) {
        publish(cluster, promise, error);
    }
    if (cluster->read_only && error->code == EACCES) {
        error_clear(error);
    }
    return survey_peers(cluster, promise, error);
}

static void *run_heartbeat(void *context) {
    Cluster *cluster = context;
    links_adopt_first(&cluster->links);
    while (cluster_rest(cluster, BEAT_MS)) {
        Error error = {0};
        beat(cluster, &error);
        /* If the cluster answers and refuses, other commands should learn the cause themselves. */
        cluster->links.is_down = error_is_set(&error) && cluster->links.is_ailing;
    }
    return NULL;
}

bool peers_join(Cluster *cluster, Error *error) {
    Peers *peers = g_new(Peers, 1);
    *peers = (Peers){.since = g_get_real_time(),
                     .machine = name_machine(),
                     .sessions = list_new(),
                     .last_seen = new_id_set(),
                     .own_pins = new_id_set(),
                     .other_pins = new_id_set()};
    cluster->peers = peers;
    for (size_t i = 0; i < LINK_COUNT; i++) {
        list_add_copy(&peers->sessions,
                      mongoc_client_session_get_lsid(cluster->links.links[i].session));
    }
    if (!beat(cluster, error)) {
        return false;
    }
    cluster->heartbeat = g_thread_new("widefs-beat", run_heartbeat, cluster);
    return true;
}

static bool has_outdated_peer(Cluster *cluster) {
    g_mutex_lock(&cluster->lock);
    bool has_one = cluster->peers->has_outdated_peer;
    g_mutex_unlock(&cluster->lock);
    return has_one;
}

/* Waits for more than a lease, since an older widefs that has died stays listed that long. */
bool peers_check_current(Cluster *cluster, Error *error) {
    for (int beats = 0; beats < LEASE_BEATS + LEASE_BEATS / 2; beats++) {
        if (!has_outdated_peer(cluster)) {
            return true;
        }
        cluster_rest(cluster, BEAT_MS);
    }
    return error_set(error, EBUSY,
                     "an older widefs has the store open, and could not read it after the upgrade; "
                     "unmount it on every machine first");
}

void peers_leave(Cluster *cluster) {
    Peers *peers = cluster->peers;
    if (cluster->heartbeat != NULL) {
        g_thread_join(cluster->heartbeat);
        Error ignored = {0};
        if (cluster->is_mount || !cluster->read_only) {
            remove_mount(cluster, cluster->mount, &ignored);
        }
    }
    if (peers != NULL) {
        g_free(peers->machine);
        list_free(&peers->sessions);
        g_hash_table_unref(peers->last_seen);
        g_hash_table_unref(peers->own_pins);
        g_hash_table_unref(peers->other_pins);
        g_free(peers);
    }
}

static bool is_up_to_date(const Peers *peers) {
    return g_get_monotonic_time() - peers->surveyed_at < LEASE_MS * G_TIME_SPAN_MILLISECOND;
}

bool cluster_leads(Engine *engine) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    bool leads = cluster->peers->leads && is_up_to_date(cluster->peers);
    g_mutex_unlock(&cluster->lock);
    return leads;
}

void cluster_pin(Engine *engine, uint64_t id, bool pinned) {
    Cluster *cluster = cluster_of(engine);
    g_mutex_lock(&cluster->lock);
    if (pinned) {
        g_hash_table_add(cluster->peers->own_pins, g_memdup2(&id, sizeof id));
    } else {
        g_hash_table_remove(cluster->peers->own_pins, &id);
    }
    g_mutex_unlock(&cluster->lock);
}

/*
 * After an outage, nothing is reclaimed until the other mounts have had time to publish their pins.
 */
bool cluster_may_reclaim(Engine *engine, uint64_t id, int64_t age_ms) {
    Cluster *cluster = cluster_of(engine);
    const Peers *peers = cluster->peers;
    g_mutex_lock(&cluster->lock);
    bool may = age_ms >= GRACE_MS && is_up_to_date(peers) &&
               peers->surveyed_at - peers->steady_since >= LEASE_MS * G_TIME_SPAN_MILLISECOND &&
               !g_hash_table_contains(peers->other_pins, &id);
    g_mutex_unlock(&cluster->lock);
    return may;
}
