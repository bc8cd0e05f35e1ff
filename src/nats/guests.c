/* The worker's side of BELAY_OTHER_NODE. Each actor that another node places here gets a thread,
 * which either runs its callbacks (remote/guest.h) or has a process do so (relay.c).
 *
 * A thread is joined by the next one to finish, or when the node closes. */
#include "nats/node.h"

#include "base/error.h"
#include "base/layout.h"
#include "os/thread.h"
#include "process/process.h"
#include "remote/guest.h"

typedef struct guest_thread {
    belay__guest_link link;
    belay__channel *channel;
    belay__parker parker;
    pthread_t thread;
    /* Under the node's lock. */
    belay__node node; /* in the node's `threads` */
    bool relays;
    bool abandoned; /* the node has closed, and counts this thread among its holders */
} guest_thread;

static void sleep_on(guest_thread *guest)
{
    belay__parker_park(&guest->parker, BELAY__NEVER);
}

/* == Running callbacks here == */

static belay_err guest_send(belay__guest_link *link, const belay__wire *wire)
{
    guest_thread *guest = (guest_thread *)link;
    while (!belay__channel_has_room(guest->channel))
        sleep_on(guest);
    return belay__channel_report(guest->channel, wire);
}

static bool guest_next(belay__guest_link *link, belay__arrival *arrival)
{
    guest_thread *guest = (guest_thread *)link;
    belay__channel *channel = guest->channel;
    arrival->backing = NULL;
    while (!belay__load_relaxed(channel->over)) {
        if (!belay__records_ready(&channel->reading) && belay__channel_prepare_wait(channel))
            sleep_on(guest);
        if (belay__channel_read(channel, &arrival->wire) == BELAY__READ_RECORD)
            return true;
    }
    return false;
}

static bool guest_begin(belay__guest_link *link, uint64_t turn)
{
    belay__channel *channel = ((guest_thread *)link)->channel;
    return !belay__load_relaxed(channel->over) && turn > belay__load_relaxed(channel->urgent_in);
}

static const belay__guest_link_ops guest_ops = {guest_send, guest_next, guest_begin};

/* == Threads == */

static void *run_thread(void *arg)
{
    guest_thread *guest = arg;
    belay__channel *channel = guest->channel;
    belay_nats *node = channel->node;
    belay__thread_name("belay-guest");
    belay__channel_listen(channel, (belay__channel_waker){.parker = &guest->parker});
    belay_err err = guest->relays ? belay__relay_run(channel, &guest->parker)
                                  : belay__guest_run(&guest->link, channel->service.props);
    belay__channel_close(channel, err ? belay_last_error() : NULL);

    pthread_mutex_lock(&node->lock);
    if (guest->abandoned) {
        belay__free(&node->allocator, guest);
        belay__node_release(node);
        return NULL;
    }
    belay__list_remove(&guest->node);
    belay__free(&node->allocator, guest);
    belay__last_thread earlier = belay__last_thread_replace(&node->ended_thread);
    belay__parker_wake(belay__parker_unpark(&node->closer_parker));
    pthread_mutex_unlock(&node->lock);
    belay__last_thread_join(earlier);
    return NULL;
}

static belay_err accept_guest(belay__channel *channel)
{
    belay_nats *node = channel->node;
    guest_thread *guest = belay__zalloc(&node->allocator, sizeof *guest);
    if (!guest)
        return belay__no_memory();
    guest->link.ops = &guest_ops;
    guest->channel = channel;
    guest->relays = channel->service.props->placement == BELAY_OWN_PROCESS;

    pthread_mutex_lock(&node->lock);
    belay_err err = node->closing
                        ? belay__error(BELAY_ESTOPPED, "the node is shutting down")
                        : belay__thread_start_masked(&guest->thread, &node->system->callback_mask,
                                                     run_thread, guest);
    if (err)
        belay__free(&node->allocator, guest);
    else
        belay__list_add(&node->threads, &guest->node);
    pthread_mutex_unlock(&node->lock);
    return err;
}

/* A relay is never abandoned: it uses the system, and runs no callback that could hold it up. */
static void abandon_stuck(belay_nats *node)
{
    for (belay__node *at = node->threads.first, *next; at; at = next) {
        next = at->next;
        guest_thread *guest = belay__container(at, guest_thread, node);
        if (guest->relays)
            continue;
        belay__list_remove(at);
        guest->abandoned = true;
        node->refcount++;
        pthread_detach(guest->thread);
    }
}

void belay__guests_join(belay_nats *node, uint64_t deadline_ns)
{
    while (node->threads.first) {
        if (!belay__node_await(node, deadline_ns)) {
            abandon_stuck(node);
            deadline_ns = BELAY__NEVER;
        }
    }
    belay__last_thread_join(node->ended_thread);
}

/* == Offering == */

static belay_err check_offer(belay_nats *node, const belay_props *props)
{
    if (props->pool_size || props->strategy || props->wrapper || props->recycle_after)
        return belay__error(BELAY_EINVAL, "props: pool_size, strategy, wrapper and recycle_after "
                                          "belong in the props of the node that spawns");
    switch (props->placement) {
    case BELAY_SHARED:
    case BELAY_OWN_THREAD:
        if (belay__limits_process(props))
            return belay__error(BELAY_EINVAL,
                                "props: the limits of a process need BELAY_OWN_PROCESS");
        return BELAY_OK;
    case BELAY_OWN_PROCESS:
        return belay__process_factory.check(&belay__process_factory, node->system, props);
    case BELAY_OTHER_NODE:
        break;
    }
    return belay__error(BELAY_EINVAL, "placement: an offer runs on this node");
}

belay_err belay_nats_offer_sized(uint64_t layout, belay_nats *node, const char *text,
                                 const belay_props *given)
{
    if (!node || !given)
        return belay__error(BELAY_EINVAL, "%s: is NULL", node ? "props" : "nats");
    belay__name name;
    belay_props props;
    belay_err err;
    if ((err = belay__name_make(&name, BELAY__NAME_OF_OFFER, "name", text)) ||
        (err = belay__layout_read(&props, sizeof props, given,
                                  belay__layout_size(layout, BELAY__PROPS), "props")) ||
        (err = check_offer(node, &props)))
        return err;
    props.remote_name = NULL; /* not copied; the same props may serve the spawner */
    return belay__names_add(node, &name,
                            &(belay__service){.accept = accept_guest, .props = &props});
}
