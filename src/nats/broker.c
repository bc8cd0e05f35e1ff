/* See broker.h. */
#include "nats/broker.h"

#include "core/error.h"
#include "os/sync.h"
#include "os/thread.h"

#include <inttypes.h>
#include <nats/nats.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SERVERS_MAX = 64,
    SUBJECT_MAX = 96,
    PAYLOAD_MIN = 512, /* for a name, or the reason for a reset */
    RECONNECT_WAIT_MS = 50,
    RECONNECT_BUFFER_BYTES = 4096,
    MEND_WAIT_MS = 1000,
    PATIENCE_MS = 2000,
};

struct belay__broker {
    belay__allocator allocator;
    belay__broker_hooks hooks;
    natsOptions *options;
    char prefix[SUBJECT_MAX - 20];
    uint64_t node;
    natsSubscription *subscriptions[2]; /* to this node, and to all */
    uint64_t mend_ns;

    _Atomic bool online; /* these are hints, which publish nothing */
    _Atomic bool given_up;
    _Atomic bool closing;
    _Atomic size_t payload_max;

    /* Callbacks that are still to come from nats.c. */
    pthread_mutex_t mutex;
    pthread_cond_t called;
    unsigned awaited;

    pthread_mutex_t floor;
    natsConnection *connection; /* changes under the floor; NULL while it is being mended */
    uint64_t addressee;
    char subject[SUBJECT_MAX]; /* of `addressee` */
    size_t loaded;
    char frame[BELAY__FRAME_HEADER + BELAY__FRAME_PAYLOAD_MAX];
};

static void write_subject(const belay__broker *broker, uint64_t node, char *subject)
{
    if (node == BELAY__ALL_NODES)
        snprintf(subject, SUBJECT_MAX, "%s.all", broker->prefix);
    else
        snprintf(subject, SUBJECT_MAX, "%s.%016" PRIx64, broker->prefix, node);
}

/* == Callbacks of nats.c == */

static void await_callback(belay__broker *broker)
{
    pthread_mutex_lock(&broker->mutex);
    broker->awaited++;
    pthread_mutex_unlock(&broker->mutex);
}

static void on_last_callback(void *user)
{
    belay__broker *broker = user;
    pthread_mutex_lock(&broker->mutex);
    broker->awaited--;
    pthread_cond_signal(&broker->called);
    pthread_mutex_unlock(&broker->mutex);
}

static void warn(belay__broker *broker, const char *what, const char *why)
{
    char text[200];
    snprintf(text, sizeof text, "%s%s", what, why);
    if (!belay__peek(broker->closing))
        broker->hooks.warn(broker->hooks.user, text);
}

static void on_message(natsConnection *connection, natsSubscription *subscription, natsMsg *msg,
                       void *user)
{
    (void)connection, (void)subscription;
    belay__broker *broker = user;
    broker->hooks.receive(broker->hooks.user, natsMsg_GetData(msg),
                          (size_t)natsMsg_GetDataLength(msg));
    natsMsg_Destroy(msg);
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status,
                     void *user)
{
    (void)connection, (void)subscription;
    warn(user, "NATS reports: ", natsStatus_GetText(status));
}

static void on_disconnected(natsConnection *connection, void *user)
{
    (void)connection;
    belay__broker *broker = user;
    belay__poke(broker->online, false);
    warn(broker, "lost the NATS server; reconnecting", "");
}

/* Each server has its own limit, and ends a connection that goes past it. */
static void go_online(belay__broker *broker, natsConnection *connection)
{
    int64_t room = natsConnection_GetMaxPayload(connection) - BELAY__FRAME_HEADER;
    room = room < PAYLOAD_MIN ? PAYLOAD_MIN : room;
    belay__poke(broker->payload_max,
                room < BELAY__FRAME_PAYLOAD_MAX ? (size_t)room : BELAY__FRAME_PAYLOAD_MAX);
    belay__poke(broker->online, true);
}

static void on_reconnected(natsConnection *connection, void *user)
{
    belay__broker *broker = user;
    go_online(broker, connection);
    broker->hooks.reconnected(broker->hooks.user);
}

static void on_closed(natsConnection *connection, void *user)
{
    (void)connection;
    belay__broker *broker = user;
    belay__poke(broker->online, false);
    belay__poke(broker->given_up, true);
    on_last_callback(broker);
}

/* == Settings == */

static belay_err refusal(natsStatus status, const char *field)
{
    if (status == NATS_NO_MEMORY)
        return belay__no_memory();
    return belay__error(BELAY_EINVAL, "%s: %s", field, nats_GetLastError(NULL));
}

static belay_err set_servers(belay__broker *broker, const char *url, bool *secure)
{
    size_t size = strlen(url) + 1;
    char *copy = belay__malloc(&broker->allocator, size), *rest;
    if (!copy)
        return belay__no_memory();
    memcpy(copy, url, size);

    const char *servers[SERVERS_MAX];
    int count = 0;
    char *server = strtok_r(copy, ", \t\r\n", &rest);
    for (; server && count < SERVERS_MAX; server = strtok_r(NULL, ", \t\r\n", &rest)) {
        *secure |= strncasecmp(server, "tls://", strlen("tls://")) == 0;
        servers[count++] = server;
    }
    belay_err err = BELAY_OK;
    if (server || !count)
        err = belay__error(BELAY_EINVAL, "url: must name 1 to %d servers", SERVERS_MAX);
    else if (natsOptions_SetServers(broker->options, servers, count))
        err = belay__no_memory();
    belay__free(&broker->allocator, copy);
    return err;
}

static belay_err set_login(natsOptions *to, const belay_nats_options *from)
{
    natsStatus status;
    if (from->password && !from->user)
        return belay__error(BELAY_EINVAL, "password: needs a user");
    if (from->user && (status = natsOptions_SetUserInfo(to, from->user, from->password)))
        return refusal(status, "user");
    if (from->token && (status = natsOptions_SetToken(to, from->token)))
        return refusal(status, "token");
    /* nats.c reads it at each login, and would report it as a server that is out of reach. */
    if (from->credentials_file && access(from->credentials_file, R_OK) < 0)
        return belay__error(BELAY_EINVAL, "credentials_file: cannot be read");
    if (from->credentials_file &&
        (status = natsOptions_SetUserCredentialsFromFiles(to, from->credentials_file, NULL)))
        return refusal(status, "credentials_file");
    return BELAY_OK;
}

static belay_err set_tls(natsOptions *to, const belay_nats_options *from, bool secure)
{
    natsStatus status;
    if (!from->tls_cert_file != !from->tls_key_file)
        return belay__error(BELAY_EINVAL, "tls_cert_file and tls_key_file: need each other");
    if ((secure || from->tls_ca_file || from->tls_cert_file) &&
        (status = natsOptions_SetSecure(to, true)))
        return refusal(status, "url");
    if (from->tls_ca_file &&
        (status = natsOptions_LoadCATrustedCertificates(to, from->tls_ca_file)))
        return refusal(status, "tls_ca_file");
    if (from->tls_cert_file &&
        (status = natsOptions_LoadCertificatesChain(to, from->tls_cert_file, from->tls_key_file)))
        return refusal(status, "tls_cert_file or tls_key_file");
    return BELAY_OK;
}

/* These calls refuse only values that are out of range. */
static void set_pace(natsOptions *options, uint64_t lost_ms)
{
    /* The streams batch, and would only be delayed by the millisecond that nats.c gathers for. */
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetWriteDeadline(options, PATIENCE_MS);
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, RECONNECT_WAIT_MS);
    natsOptions_SetReconnectBufSize(options, RECONNECT_BUFFER_BYTES);
    /* A server that hangs is left after three pings, before other nodes take this one for lost. */
    natsOptions_SetPingInterval(options, (int64_t)(lost_ms < 600000 ? lost_ms / 5 : 120000));
    natsOptions_SetMaxPingsOut(options, 2);
    natsOptions_SetName(options, "belay");
}

static belay_err set_options(belay__broker *broker, const belay_nats_options *from)
{
    if (natsOptions_Create(&broker->options))
        return belay__error(BELAY_ESYSTEM, "nats.c could not start: %s", nats_GetLastError(NULL));
    natsOptions *to = broker->options;
    bool secure = false;
    belay_err err;
    if ((err = set_servers(broker, from->url, &secure)) || (err = set_login(to, from)) ||
        (err = set_tls(to, from, secure)))
        return err;
    set_pace(to, from->lost_ms);
    if (from->configure && !from->configure(from->context, to))
        return belay__error(BELAY_EINVAL, "configure: refused");
    natsOptions_SetErrorHandler(to, on_error, broker);
    natsOptions_SetDisconnectedCB(to, on_disconnected, broker);
    natsOptions_SetReconnectedCB(to, on_reconnected, broker);
    natsOptions_SetClosedCB(to, on_closed, broker);
    return BELAY_OK;
}

/* == Connecting == */

/* The details that nats.c gives may quote a URL, and so a password; those of TLS do not. */
static belay_err explain_connect(natsStatus status)
{
    switch (status) {
    case NATS_NO_MEMORY:
        return belay__no_memory();
    case NATS_INVALID_ARG:
        return belay__error(BELAY_EINVAL, "url: is not like nats://host:port");
    case NATS_CONNECTION_AUTH_FAILED:
    case NATS_NOT_PERMITTED:
        return belay__error(BELAY_ESYSTEM, "the NATS server refused the credentials");
    case NATS_SSL_ERROR:
        return belay__error(BELAY_ESYSTEM, "TLS with the NATS server failed: %s",
                            nats_GetLastError(NULL));
    default:
        return belay__error(BELAY_ESYSTEM, "cannot connect to NATS: %s",
                            natsStatus_GetText(status));
    }
}

static void disconnect(belay__broker *broker)
{
    pthread_mutex_lock(&broker->floor);
    natsConnection *connection = broker->connection;
    broker->connection = NULL;
    pthread_mutex_unlock(&broker->floor);
    natsConnection_Close(connection);

    pthread_mutex_lock(&broker->mutex);
    while (broker->awaited)
        pthread_cond_wait(&broker->called, &broker->mutex);
    pthread_mutex_unlock(&broker->mutex);
    for (size_t i = 0; i < 2; i++) {
        natsSubscription_Destroy(broker->subscriptions[i]);
        broker->subscriptions[i] = NULL;
    }
    natsConnection_Destroy(connection);
}

static natsStatus subscribe(belay__broker *broker, uint64_t node, natsSubscription **subscription)
{
    char subject[SUBJECT_MAX];
    write_subject(broker, node, subject);
    natsStatus status =
        natsConnection_Subscribe(subscription, broker->connection, subject, on_message, broker);
    if (status)
        return status;
    /* Credits bound what comes to this node, and may allow more than nats.c would queue. */
    if (node != BELAY__ALL_NODES)
        natsSubscription_SetPendingLimits(*subscription, -1, -1);
    await_callback(broker);
    if ((status = natsSubscription_SetOnCompleteCB(*subscription, on_last_callback, broker)))
        on_last_callback(broker);
    return status;
}

static belay_err connect_now(belay__broker *broker)
{
    natsConnection *connection = NULL;
    await_callback(broker);
    natsStatus status = natsConnection_Connect(&connection, broker->options);
    if (!connection) {
        on_last_callback(broker);
        return explain_connect(status);
    }
    pthread_mutex_lock(&broker->floor);
    broker->connection = connection;
    pthread_mutex_unlock(&broker->floor);

    if (!status)
        status = subscribe(broker, broker->node, &broker->subscriptions[0]);
    if (!status)
        status = subscribe(broker, BELAY__ALL_NODES, &broker->subscriptions[1]);
    if (!status)
        status = natsConnection_FlushTimeout(connection, 5 * PATIENCE_MS);
    /* The server's refusal of a subscription comes before its answer to the flush. */
    const char *details;
    if (!status && natsConnection_GetLastError(connection, &details) == NATS_NOT_PERMITTED) {
        disconnect(broker);
        return belay__error(BELAY_ESYSTEM, "the NATS user may not subscribe to %s.*",
                            broker->prefix);
    }
    if (status) {
        belay_err err = explain_connect(status);
        disconnect(broker);
        return err;
    }
    go_online(broker, connection);
    return BELAY_OK;
}

belay_err belay__broker_open(const belay__allocator *allocator, const belay_nats_options *options,
                             uint64_t node, const belay__broker_hooks *hooks,
                             belay__broker **opened)
{
    belay__broker *broker = belay__zalloc(allocator, sizeof *broker);
    if (!broker)
        return belay__no_memory();
    broker->allocator = *allocator;
    broker->hooks = *hooks;
    broker->node = node;
    pthread_mutex_init(&broker->mutex, NULL);
    pthread_mutex_init(&broker->floor, NULL);
    pthread_cond_init(&broker->called, NULL);
    snprintf(broker->prefix, sizeof broker->prefix, "belay.%s", options->cluster);
    write_subject(broker, BELAY__ALL_NODES, broker->subject);

    /* The hooks may need it before this returns. */
    *opened = broker;
    belay_err err = set_options(broker, options);
    if (!err)
        err = connect_now(broker);
    if (err) {
        belay__broker_close(broker);
        *opened = NULL;
    }
    return err;
}

void belay__broker_close(belay__broker *broker)
{
    belay__poke(broker->closing, true);
    /* A socket closed with mail unread is reset, and the server may lose the last frames. */
    if (belay__peek(broker->online))
        natsConnection_FlushTimeout(broker->connection, PATIENCE_MS / 4);
    disconnect(broker);
    natsOptions_Destroy(broker->options);
    pthread_mutex_destroy(&broker->mutex);
    pthread_mutex_destroy(&broker->floor);
    pthread_cond_destroy(&broker->called);
    belay__allocator allocator = broker->allocator;
    belay__free(&allocator, broker);
}

void belay__broker_mend(belay__broker *broker)
{
    if (!belay__peek(broker->given_up) || belay__clock_ns() < broker->mend_ns)
        return;
    disconnect(broker);
    belay__poke(broker->given_up, false);
    if (connect_now(broker)) {
        warn(broker, "still trying: ", belay_last_error());
        belay__poke(broker->given_up, true);
    } else {
        broker->hooks.reconnected(broker->hooks.user);
    }
    broker->mend_ns = belay__clock_ns() + belay__ms_to_ns(MEND_WAIT_MS);
}

bool belay__broker_is_online(belay__broker *broker)
{
    return belay__peek(broker->online);
}

/* == Sending == */

void belay__broker_take_floor(belay__broker *broker)
{
    pthread_mutex_lock(&broker->floor);
}

bool belay__broker_try_floor(belay__broker *broker)
{
    return pthread_mutex_trylock(&broker->floor) == 0;
}

size_t belay__broker_payload_max(const belay__broker *broker)
{
    size_t max = belay__peek(broker->payload_max);
    return max ? max : PAYLOAD_MIN;
}

void belay__broker_load(belay__broker *broker, uint64_t to_node, const belay__frame *frame)
{
    if (to_node != broker->addressee)
        write_subject(broker, broker->addressee = to_node, broker->subject);
    belay__frame signed_frame = *frame;
    signed_frame.node = broker->node;
    broker->loaded = belay__frame_write(&signed_frame, broker->frame);
}

void belay__broker_yield(belay__broker *broker)
{
    /* While it reconnects, nats.c holds the connection's lock for as long as an attempt takes. */
    if (broker->loaded && broker->connection && belay__peek(broker->online))
        natsConnection_Publish(broker->connection, broker->subject, broker->frame,
                               (int)broker->loaded);
    broker->loaded = 0;
    pthread_mutex_unlock(&broker->floor);
}
