/* Attaching a system to NATS, and closing the node when the system is destroyed. See node.h. */
#include "nats/node.h"

#include "base/error.h"
#include "base/layout.h"
#include "os/thread.h"

#include <unistd.h>

enum {
    WINDOW_BYTES = 512 << 10,
    LOST_MIN_MS = 100,
    HEARTBEAT_MAX_MS = 500,
    CLUSTER_MAX = 64,
    LINGER_MS = 1000,
};

static void warn(void *node, const char *text)
{
    belay__node_log(node, BELAY_WARN, "%s", text);
}

/* == Closing == */

static bool lingers(const belay_nats *node)
{
    for (const belay__channel *channel = belay__channel_first(node); channel;
         channel = belay__channel_next(channel))
        if (channel->lingers && channel->state != BELAY__CHANNEL_ENDED)
            return true;
    return false;
}

/* The other nodes are told, so that they need not wait to find this one lost. */
static void end_channels(belay_nats *node)
{
    pthread_mutex_lock(&node->lock);
    node->closing = true;
    uint64_t deadline_ns = belay__clock_ns() + belay__ms_to_ns(LINGER_MS);
    while (lingers(node) && belay__node_await(node, deadline_ns))
        continue;
    for (belay__channel *channel = belay__channel_first(node); channel;
         channel = belay__channel_next(channel))
        belay__channel_end(channel, true, "the node is shutting down");
    belay__guests_join(
        node, belay__later(belay__clock_ns(), belay__ms_to_ns(node->system->config.stuck_ms)));
    node->closed = true;
    pthread_mutex_unlock(&node->lock);
}

/* Undoes as much of `start` as was done. */
static void dismantle(belay_nats *node)
{
    if (node->broker)
        belay__broker_close(node->broker);
    belay_ctx_close(node->ctx);
    belay__runner_close(&node->runner);
    pthread_mutex_lock(&node->lock);
    belay__node_release(node);
}

static void close_node(belay__executor_factory *factory)
{
    belay_nats *node = belay__container(factory, belay_nats, factory);
    end_channels(node);
    belay__parker_wake(belay__parker_unpark(&node->sender_parker));
    pthread_join(node->sender, NULL);
    dismantle(node);
}

/* == Attaching == */

static belay_err read_options(belay_nats_options *options, const belay_nats_options *given,
                              size_t size)
{
    *options = (belay_nats_options){0};
    belay_err err =
        given ? belay__layout_read(options, sizeof *options, given, size, "options") : BELAY_OK;
    if (err)
        return err;
    options->url = options->url ? options->url : "nats://127.0.0.1:4222";
    options->cluster = options->cluster ? options->cluster : "default";
    options->lost_ms = options->lost_ms ? options->lost_ms : 5000;
    options->find_ms = options->find_ms ? options->find_ms : 10000;
    options->max_guests = options->max_guests ? options->max_guests : 1024;

    /* It becomes part of a subject, where dots, spaces and wildcards have a meaning. */
    size_t length = strspn(options->cluster, "abcdefghijklmnopqrstuvwxyz"
                                             "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    if (!length || length > CLUSTER_MAX || options->cluster[length])
        return belay__error(BELAY_EINVAL, "cluster: must be 1 to %d letters, digits, '-' and '_'",
                            CLUSTER_MAX);
    if (options->lost_ms < LOST_MIN_MS)
        return belay__error(BELAY_EINVAL, "lost_ms: is below %d", LOST_MIN_MS);
    return BELAY_OK;
}

static belay_nats *create(belay_system *system, const belay_nats_options *options)
{
    belay_nats *node = belay__zalloc(belay__allocator_of(system), sizeof *node);
    if (!node)
        return NULL;
    node->factory = (belay__executor_factory){
        .check = belay__remote_check, .open = belay__remote_open, .close = close_node};
    node->system = system;
    node->allocator = *belay__allocator_of(system);
    uint64_t beat_ms = options->lost_ms / 10;
    node->rules = (belay__stream_rules){
        .allocator = &node->allocator,
        .window = WINDOW_BYTES,
        .heartbeat_ns = belay__ms_to_ns(beat_ms < HEARTBEAT_MAX_MS ? beat_ms : HEARTBEAT_MAX_MS)};
    node->lost_ns = belay__ms_to_ns(options->lost_ms);
    node->find_ns = belay__ms_to_ns(options->find_ms);
    node->max_guests = options->max_guests;
    node->refcount = 1;
    node->queue_end = &node->queue;
    pthread_mutex_init(&node->lock, NULL);
    pthread_mutex_init(&node->wake_lock, NULL);
    pthread_mutex_init(&node->ctx_lock, NULL);
    pthread_mutex_init(&node->listener_lock, NULL);
    belay__runner_init(&node->runner, system);
    return node;
}

static belay_err start(belay_nats *node, const belay_nats_options *options)
{
    uint64_t id;
    if (getentropy(&id, sizeof id) < 0)
        return belay__system_error("cannot draw the node's id");
    belay__carrier_init(node, id | 1);
    belay__broker_hooks hooks = {belay__receiver_receive, belay__receiver_reconnected, warn, node};
    belay_err err;
    if ((err = belay_ctx_open(node->system, &node->ctx)) ||
        (err = belay__broker_open(&node->allocator, options, id | 1, &hooks, &node->broker)))
        return err;
    return belay__thread_start(&node->sender, belay__sender_run, node);
}

belay_err belay_nats_attach_sized(size_t options_size, belay_system *system,
                                  const belay_nats_options *given, belay_nats **nats)
{
    belay_err refusal = belay__system_check(system);
    if (refusal)
        return refusal;
    if (system->config.seed)
        return belay__error(BELAY_EPLACEMENT, "a seeded system cannot be attached to NATS");
    if (system->factories[BELAY_OTHER_NODE])
        return belay__error(BELAY_EEXIST, "the system is attached to NATS already");
    belay_nats_options options;
    belay_err err = read_options(&options, given, options_size);
    if (err)
        return err;

    belay_nats *node = create(system, &options);
    if (!node)
        return belay__no_memory();
    if ((err = start(node, &options))) {
        dismantle(node);
        return err;
    }
    system->factories[BELAY_OTHER_NODE] = &node->factory;
    if (nats)
        *nats = node;
    return BELAY_OK;
}

belay_err belay_nats_read_counters_sized(size_t counters_size, belay_nats *node,
                                         belay_nats_counters *out)
{
    if (!node || !out)
        return belay__error(BELAY_EINVAL, "%s: is NULL", node ? "counters" : "nats");
    pthread_mutex_lock(&node->lock);
    belay_nats_counters counters = node->counters;
    pthread_mutex_unlock(&node->lock);
    counters.connected = belay__broker_is_online(node->broker);
    belay__layout_copy(out, counters_size, &counters, sizeof counters);
    return BELAY_OK;
}
