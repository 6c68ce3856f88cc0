#include "tools/server/server.h"

#include "tools/server/connection.h"
#include "tools/server/thread.h"
#include "tools/server/user.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_CONNECTIONS = 1024,
    /* How many refused connections stay open to be told why. Any more are just closed. */
    MOST_REFUSED = 64,
    EXPIRY_INTERVAL_MS = 60 * 1000,
    RETRY_MICROS = 10 * 1000,
    /* How long the calls in progress get to send their replies when the server stops. */
    GRACE_MICROS = G_USEC_PER_SEC,
};

struct Server {
    Service service;
    int listener;
    char *address;
    bool has_fixed_user;
    uid_t fixed_user;
    GThread *acceptor;

    GMutex lock; /* guards the rest */
    GCond departure;
    GQueue clients;
    unsigned refused; /* of the clients */
};

typedef struct {
    GList link;
    Server *server;
    Peer peer;
} Client;

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET6) {
        return IN6_IS_ADDR_LOOPBACK(
            &((const struct sockaddr_in6 *)(const void *)address)->sin6_addr);
    }
    uint32_t number = ntohl(((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr);
    return number >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Takes HOST:PORT, or [HOST]:PORT for IPv6. */
static struct addrinfo *resolve(const char *address, Error *error) {
    const char *colon = strrchr(address, ':');
    if (colon == NULL || colon == address ||
        !count_parse(bytes_of_text(colon + 1), UINT16_MAX, &(uint64_t){0})) {
        error_set(error, EINVAL, "the address '%s' is bad; give HOST:PORT, such as %s", address,
                  SERVER_DEFAULT_ADDRESS);
        return NULL;
    }
    size_t bracket = address[0] == '[' && colon[-1] == ']' ? 1 : 0;
    g_autofree char *host = g_strndup(address + bracket, (size_t)(colon - address) - 2 * bracket);
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    int code = getaddrinfo(host, colon + 1, &hints, &found);
    if (code != 0) {
        error_set(error, EINVAL, "cannot find the host '%s': %s", host, gai_strerror(code));
        return NULL;
    }
    return found;
}

/* Most Thrift clients try only IPv4 for a name such as localhost. */
static const struct addrinfo *prefer_ipv4(const struct addrinfo *addresses) {
    for (const struct addrinfo *each = addresses; each != NULL; each = each->ai_next) {
        if (each->ai_family == AF_INET) {
            return each;
        }
    }
    return addresses;
}

static void turn_on(int socket, int level, int option) {
    setsockopt(socket, level, option, &(int){1}, sizeof(int));
}

static void note_address(Server *server) {
    Service *service = &server->service;
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV] = "0";
    getsockname(server->listener, (struct sockaddr *)&bound, &size);
    getnameinfo((struct sockaddr *)&bound, size, service->host, sizeof service->host, port,
                sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    service->port = (int)g_ascii_strtoull(port, NULL, 10);
    server->address = bound.ss_family == AF_INET6 ? g_strdup_printf("[%s]:%s", service->host, port)
                                                  : g_strdup_printf("%s:%s", service->host, port);
}

static bool listen_at(Server *server, const struct addrinfo *place, const char *address,
                      Error *error) {
    if (!server->has_fixed_user && !is_loopback(place->ai_addr)) {
        return error_set(error, EINVAL,
                         "%s is not on loopback, where alone a client's user is known; give --as "
                         "USER (-o thrift_user=USER) to let all who can connect act as that user",
                         address);
    }
    server->listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    turn_on(server->listener, SOL_SOCKET, SO_REUSEADDR);
    if (server->listener < 0 || bind(server->listener, place->ai_addr, place->ai_addrlen) != 0 ||
        listen(server->listener, SOMAXCONN) != 0) {
        return error_set(error, EADDRNOTAVAIL, "cannot listen on %s: %s; give another address",
                         address, g_strerror(errno));
    }
    note_address(server);
    return true;
}

Server *server_listen(const char *address, const char *user, Error *error) {
    g_autoptr(Server) server = g_new0(Server, 1);
    g_mutex_init(&server->lock);
    g_cond_init(&server->departure);
    server->listener = -1;
    server->service.scanners = scanners_new();
    mode_t mask = umask(0);
    umask(mask);
    server->service.new_table_mode = ACCESSPERMS & ~mask;
    server->has_fixed_user = user != NULL;
    if (user != NULL && !user_find_id(user, &server->fixed_user, error)) {
        return NULL;
    }
    struct addrinfo *places = resolve(address, error);
    if (places == NULL) {
        return NULL;
    }
    bool listens = listen_at(server, prefer_ipv4(places), address, error);
    freeaddrinfo(places);
    return listens ? g_steal_pointer(&server) : NULL;
}

const char *server_address(const Server *server) {
    return server->address;
}

void server_announce(const Server *server) {
    printf("listening on %s\n", server->address);
    fflush(stdout);
}

static void remove_client(void *context) {
    Client *client = context;
    Server *server = client->server;
    g_mutex_lock(&server->lock);
    g_queue_unlink(&server->clients, &client->link);
    server->refused -= error_is_set(&client->peer.refusal);
    close(client->peer.socket);
    g_free(client);
    g_cond_signal(&server->departure);
    g_mutex_unlock(&server->lock);
}

static void *serve_client(void *context) {
    Client *client = context;
    connection_serve(&client->server->service, &client->peer);
    return NULL;
}

static void identify(Client *client) {
    const Server *server = client->server;
    if (server->has_fixed_user) {
        client->peer.user = server->fixed_user;
        return;
    }
    if (!user_of_peer(client->peer.socket, &client->peer.user, &client->peer.refusal)) {
        return;
    }
    if (client->peer.user != getuid() && !server->service.options.allow_other) {
        error_set(&client->peer.refusal, EACCES,
                  "AccessDeniedException: the store is served to user %u alone; its server needs "
                  "-o allow_other to let in user %u",
                  getuid(), client->peer.user);
    }
}

/* Returns false if there is not even room to refuse it. */
static bool add_client(Client *client) {
    Server *server = client->server;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    if (server->clients.length - server->refused >= MOST_CONNECTIONS) {
        error_set(&client->peer.refusal, EMFILE,
                  "%d connections are open, which is the limit; close some, or use a pool",
                  MOST_CONNECTIONS);
    }
    server->refused += error_is_set(&client->peer.refusal);
    g_queue_push_tail_link(&server->clients, &client->link);
    return !error_is_set(&client->peer.refusal) || server->refused <= MOST_REFUSED;
}

static void accept_client(Server *server) {
    int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0) {
        /* Descriptors or memory may have run out, and trying again at once would only spin. */
        g_usleep(RETRY_MICROS);
        return;
    }
    turn_on(socket, IPPROTO_TCP, TCP_NODELAY);
    turn_on(socket, SOL_SOCKET, SO_KEEPALIVE);
    Client *client = g_new(Client, 1);
    *client = (Client){.link.data = client,
                       .server = server,
                       .peer = {.socket = socket, .ended = remove_client, .context = client}};
    identify(client);
    bool is_served = add_client(client);
    if (is_served) {
        is_served = thread_start(serve_client, client);
    }
    if (!is_served) {
        atomic_fetch_add(&server->service.errors, 1);
        remove_client(client);
    }
}

static void *accept_clients(void *context) {
    Server *server = context;
    while (!atomic_load(&server->service.is_stopping)) {
        struct pollfd arrival = {.fd = server->listener, .events = POLLIN};
        poll(&arrival, 1, EXPIRY_INTERVAL_MS);
        scanners_expire(server->service.scanners, g_get_monotonic_time());
        if (arrival.revents == POLLIN) {
            accept_client(server);
        }
    }
    return NULL;
}

bool server_start(Server *server, const ServerOptions *options, Error *error) {
    server->service.options = *options;
    server->service.lane = lane_new(connection_resume, error);
    if (server->service.lane == NULL) {
        return false;
    }
    server->acceptor = g_thread_try_new("thrift", accept_clients, server, NULL);
    if (server->acceptor == NULL) {
        return error_set(error, EAGAIN, "cannot start a thread; raise the limit on processes");
    }
    return true;
}

static void shut_down_clients(const Server *server, int how) {
    for (const GList *link = server->clients.head; link != NULL; link = link->next) {
        shutdown(((const Client *)link->data)->peer.socket, how);
    }
}

void server_stop(Server *server) {
    if (server->acceptor == NULL) {
        return;
    }
    atomic_store(&server->service.is_stopping, true);
    shutdown(server->listener, SHUT_RDWR);
    g_thread_join(g_steal_pointer(&server->acceptor));

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    shut_down_clients(server, SHUT_RD);
    gint64 grace_end = g_get_monotonic_time() + GRACE_MICROS;
    while (server->clients.length > 0 && g_get_monotonic_time() < grace_end) {
        g_cond_wait_until(&server->departure, &server->lock, grace_end);
    }
    shut_down_clients(server, SHUT_RDWR);
    while (server->clients.length > 0) {
        g_cond_wait(&server->departure, &server->lock);
    }
}

void server_free(Server *server) {
    server_stop(server);
    if (server->listener >= 0) {
        close(server->listener);
    }
    g_clear_pointer(&server->service.lane, lane_free);
    scanners_free(server->service.scanners);
    g_free(server->address);
    g_cond_clear(&server->departure);
    g_mutex_clear(&server->lock);
    g_free(server);
}

ServerStats server_stats(Server *server) {
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&server->lock);
    return (ServerStats){.port = (uint64_t)server->service.port,
                         .calls = atomic_load(&server->service.calls),
                         .errors = atomic_load(&server->service.errors),
                         .connections = server->clients.length - server->refused,
                         .scanners = scanners_count(server->service.scanners)};
}
