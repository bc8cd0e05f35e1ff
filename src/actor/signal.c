/* belay_signal_watch(). A signal's descriptor reports every arrival, and arrivals coalesce while
 * the message is on its way. The watch outlives its instance on a lease, so that the signal stays
 * caught during a restart, and its message waits in the mailbox like any other. */
#include "actor/descriptor.h"

#include "mailbox/deliver.h"
#include "os/signal.h"
#include "worker/poll.h"

enum { FREE, QUEUED, QUEUED_AND_DUE };

typedef struct watch {
    belay__source source;
    belay__poll poll;
    belay__lease lease;
    int signo; /* 0 until the signal is caught */
    unsigned arrivals;
    _Atomic unsigned state; /* of its message */
} watch;

static void on_signal(belay__runner *r, belay__poll *poll, unsigned events)
{
    (void)events;
    watch *self = belay__container(poll, watch, poll);
    unsigned arrivals = belay__signal_count(self->signo);
    if (arrivals == self->arrivals)
        return;
    self->arrivals = arrivals;
    /* Sequentially consistent, as in spent(): whoever finds the message free posts it. */
    unsigned state = self->state;
    while (!atomic_compare_exchange_weak(&self->state, &state, state ? QUEUED_AND_DUE : QUEUED)) {
    }
    if (state == FREE)
        belay__source_post(r, belay__source_retain(&self->source));
}

static void spent(belay__runner *r, belay__source *source)
{
    if (atomic_fetch_sub(&((watch *)source)->state, 1) == QUEUED_AND_DUE)
        belay__source_post(r, belay__source_retain(source));
}

static void view(const belay__source *source, belay_msg *msg)
{
    msg->tag = source->node.key;
}

static void disarm(belay__runner *r, belay__source *source)
{
    watch *self = (watch *)source;
    belay__list_remove(&self->lease.node);
    if (!self->signo)
        return;
    belay__poll_remove(r->system, &self->poll);
    belay__signal_close(self->signo, self->poll.fd);
}

static const belay__source_ops source_ops = {.size = sizeof(watch),
                                             .urgent = true,
                                             .outlives_instance = true,
                                             .view = view,
                                             .disarm = disarm,
                                             .spent = spent};

static void abort_on(belay__runner *r, const belay__prepared *prepared)
{
    belay__source_cancel(r, prepared->object);
}

static void commit_on(belay__runner *r, const belay__prepared *prepared)
{
    watch *self = prepared->object;
    watch *earlier = belay__source_find(r, &source_ops, prepared->key);
    belay__lease_renew(r, earlier ? &earlier->lease : &self->lease);
    if (earlier) {
        abort_on(r, prepared);
        return;
    }
    belay__source_register(r, &self->source);
    belay__poll_arm(r, &self->poll, BELAY_READABLE | BELAY__EDGES);
}

static void commit_off(belay__runner *r, const belay__prepared *prepared)
{
    belay__source_cancel(r, belay__source_find(r, &source_ops, prepared->key));
}

belay_err belay__signal_prepare(belay__runner *r, const belay__effect *effect,
                                belay__prepared *prepared)
{
    static const belay__effect_ops on_ops = {commit_on, abort_on};
    static const belay__effect_ops off_ops = {.commit = commit_off};
    *prepared = (belay__prepared){&off_ops, .key = effect->key};
    if (!effect->flags)
        return BELAY_OK;

    watch *self = belay__source_create(r, &source_ops, BELAY_SIGNAL, effect->key);
    if (!self)
        return BELAY_ENOMEM;
    self->poll.fire = on_signal;
    self->lease.source = &self->source;
    belay_err err = belay__signal_open((int)effect->key, &self->poll.fd, &self->arrivals);
    if (!err) {
        self->signo = (int)effect->key;
        err = belay__poll_add(r, &self->poll);
    }
    if (err)
        belay__source_cancel(r, &self->source);
    prepared->ops = &on_ops;
    prepared->object = self;
    return err;
}
