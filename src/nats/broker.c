/* See broker.h. */
#include "nats/broker.h"

#include "base/error.h"
#include "nats/settings.h"
#include "os/sync.h"
#include "os/thread.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SUBJECT_MAX = 96,
    PAYLOAD_MIN = 512, /* for a name, or the reason for a reset */
    RECONNECT_WAIT_MS = 1000,
};

struct belay__broker {
    belay__allocator allocator;
    belay__broker_hooks hooks;
    natsOptions *options;
    char prefix[SUBJECT_MAX - 20];
    uint64_t node;
    natsSubscription *subscriptions[2]; /* to this node, and to all */
    uint64_t reconnect_ns;

    _Atomic bool online; /* these are hints, which publish nothing */
    _Atomic bool given_up;
    _Atomic bool closing;
    _Atomic size_t payload_max;

    /* Callbacks that are still to come from nats.c. */
    pthread_mutex_t mutex;
    pthread_cond_t called;
    unsigned awaited;

    pthread_mutex_t send_lock;
    natsConnection
        *connection; /* changes under the send lock; NULL while it is being reconnected */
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
    if (!belay__load_relaxed(broker->closing))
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
    belay__store_relaxed(broker->online, false);
    warn(broker, "lost the NATS server; reconnecting", "");
}

/* Each server has its own limit, and ends a connection that goes past it. */
static void go_online(belay__broker *broker, natsConnection *connection)
{
    int64_t room = natsConnection_GetMaxPayload(connection) - BELAY__FRAME_HEADER;
    room = room < PAYLOAD_MIN ? PAYLOAD_MIN : room;
    belay__store_relaxed(broker->payload_max,
                         room < BELAY__FRAME_PAYLOAD_MAX ? (size_t)room : BELAY__FRAME_PAYLOAD_MAX);
    belay__store_relaxed(broker->online, true);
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
    belay__store_relaxed(broker->online, false);
    belay__store_relaxed(broker->given_up, true);
    on_last_callback(broker);
}

/* == Connecting == */

static belay_err set_options(belay__broker *broker, const belay_nats_options *from)
{
    if (natsOptions_Create(&broker->options))
        return belay__error(BELAY_ESYSTEM, "nats.c could not start: %s", nats_GetLastError(NULL));
    belay_err err = belay__settings_apply(broker->options, from, &broker->allocator);
    if (err)
        return err;
    natsOptions_SetErrorHandler(broker->options, on_error, broker);
    natsOptions_SetDisconnectedCB(broker->options, on_disconnected, broker);
    natsOptions_SetReconnectedCB(broker->options, on_reconnected, broker);
    natsOptions_SetClosedCB(broker->options, on_closed, broker);
    return BELAY_OK;
}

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
    pthread_mutex_lock(&broker->send_lock);
    natsConnection *connection = broker->connection;
    broker->connection = NULL;
    pthread_mutex_unlock(&broker->send_lock);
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
    pthread_mutex_lock(&broker->send_lock);
    broker->connection = connection;
    pthread_mutex_unlock(&broker->send_lock);

    if (!status)
        status = subscribe(broker, broker->node, &broker->subscriptions[0]);
    if (!status)
        status = subscribe(broker, BELAY__ALL_NODES, &broker->subscriptions[1]);
    if (!status)
        status = natsConnection_FlushTimeout(connection, 5 * BELAY__SERVER_TIMEOUT_MS);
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
    pthread_mutex_init(&broker->send_lock, NULL);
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
    belay__store_relaxed(broker->closing, true);
    /* A socket closed with mail unread is reset, and the server may lose the last frames. */
    if (belay__load_relaxed(broker->online))
        natsConnection_FlushTimeout(broker->connection, BELAY__SERVER_TIMEOUT_MS / 4);
    disconnect(broker);
    natsOptions_Destroy(broker->options);
    pthread_mutex_destroy(&broker->mutex);
    pthread_mutex_destroy(&broker->send_lock);
    pthread_cond_destroy(&broker->called);
    belay__allocator allocator = broker->allocator;
    belay__free(&allocator, broker);
}

void belay__broker_reconnect(belay__broker *broker)
{
    if (!belay__load_relaxed(broker->given_up) || belay__clock_ns() < broker->reconnect_ns)
        return;
    disconnect(broker);
    belay__store_relaxed(broker->given_up, false);
    if (connect_now(broker)) {
        warn(broker, "still trying: ", belay_last_error());
        belay__store_relaxed(broker->given_up, true);
    } else {
        broker->hooks.reconnected(broker->hooks.user);
    }
    broker->reconnect_ns = belay__clock_ns() + belay__ms_to_ns(RECONNECT_WAIT_MS);
}

bool belay__broker_is_online(belay__broker *broker)
{
    return belay__load_relaxed(broker->online);
}

/* == Sending == */

void belay__broker_lock(belay__broker *broker)
{
    pthread_mutex_lock(&broker->send_lock);
}

bool belay__broker_try_lock(belay__broker *broker)
{
    return pthread_mutex_trylock(&broker->send_lock) == 0;
}

size_t belay__broker_payload_max(const belay__broker *broker)
{
    size_t max = belay__load_relaxed(broker->payload_max);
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

void belay__broker_send_and_unlock(belay__broker *broker)
{
    /* While it reconnects, nats.c holds the connection's lock for as long as an attempt takes. */
    if (broker->loaded && broker->connection && belay__load_relaxed(broker->online))
        natsConnection_Publish(broker->connection, broker->subject, broker->frame,
                               (int)broker->loaded);
    broker->loaded = 0;
    pthread_mutex_unlock(&broker->send_lock);
}
