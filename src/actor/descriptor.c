/* Readiness and signals as messages.
 *
 * Each wish for readiness is a source of its own, which inherits the last one's registration. It is
 * registered when it is prepared, because that can fail, and because ending a watch cannot wait for
 * a commit: the descriptor is about to be closed, and its number reused. */
#include "mailbox/source.h"

#include "os/poller.h"
#include "os/signal.h"

enum { FREE, QUEUED, QUEUED_AND_DUE };

typedef struct watch {
    belay__source source;
    belay__poll poll;
    belay_ready ready;
    unsigned wanted;
    bool armed;
    struct watch *predecessor; /* held until this one starts, to return to if it never does */
    int signo;
    unsigned arrivals;
    _Atomic unsigned state; /* of a signal's envelope */
} watch;

static void on_ready(belay__runner *r, belay__poll *poll, unsigned events)
{
    watch *self = belay__container(poll, watch, poll);
    self->ready.events = events;
    belay__source_post(r, belay__source_retain(&self->source));
}

static void view_ready(const belay__source *source, belay_msg *msg)
{
    msg->data = &((const watch *)source)->ready;
    msg->size = sizeof(belay_ready);
}

static void disarm_ready(belay__runner *r, belay__source *source)
{
    r->system->ops->poll_remove(r->system, &((watch *)source)->poll);
}

static const belay__source_ops ready_ops = {.size = sizeof(watch),
                                            .urgent = true,
                                            .view = view_ready,
                                            .disarm = disarm_ready,
                                            .spent = belay__source_cancel};

belay_err belay__descriptor_prepare(belay__runner *r, int fd, unsigned events,
                                    belay__source **source)
{
    belay__map *map = &r->cell->extra->descriptors;
    watch *self =
        belay__source_create(r, &ready_ops, BELAY_READY, belay__cell_ref(r->cell), (uint64_t)fd);
    if (!self)
        return BELAY_ENOMEM;
    self->poll = (belay__poll){.fd = fd, .fire = on_ready};
    self->ready.fd = fd;
    self->wanted = events;
    watch *last = belay__source_find(map, (uint64_t)fd);
    belay_err err = r->system->ops->poll_add(r->system, &self->poll, last ? &last->poll : NULL);
    if (err) {
        belay__source_cancel(r, &self->source);
        return err;
    }
    if (last)
        self->predecessor = (watch *)belay__source_retain(&last->source);
    belay__source_register(r, belay__source_retain(&self->source), map);
    *source = &self->source;
    return BELAY_OK;
}

static void on_signal(belay__runner *r, belay__poll *poll, unsigned events)
{
    (void)events;
    watch *self = belay__container(poll, watch, poll);
    unsigned arrivals = belay__signal_count(self->signo);
    if (arrivals == self->arrivals)
        return;
    self->arrivals = arrivals;
    /* Sequentially consistent, as in spent_signal(): whoever finds the envelope free posts it. */
    unsigned state = self->state;
    while (!atomic_compare_exchange_weak(&self->state, &state, state ? QUEUED_AND_DUE : QUEUED)) {
    }
    if (state == FREE)
        belay__source_post(r, belay__source_retain(&self->source));
}

static void spent_signal(belay__runner *r, belay__source *source)
{
    if (atomic_fetch_sub(&((watch *)source)->state, 1) == QUEUED_AND_DUE)
        belay__source_post(r, belay__source_retain(source));
}

static void view_signal(const belay__source *source, belay_msg *msg)
{
    msg->tag = (uint64_t)((const watch *)source)->signo;
}

static void disarm_signal(belay__runner *r, belay__source *source)
{
    watch *self = (watch *)source;
    disarm_ready(r, source);
    if (self->signo)
        belay__signal_close(self->signo, self->poll.fd);
}

static const belay__source_ops signal_ops = {.size = sizeof(watch),
                                             .urgent = true,
                                             .view = view_signal,
                                             .disarm = disarm_signal,
                                             .spent = spent_signal};

belay_err belay__signal_prepare(belay__runner *r, int signo, belay__source **source)
{
    watch *self = belay__source_create(r, &signal_ops, BELAY_SIGNAL, belay__cell_ref(r->cell),
                                       belay__signal_key((unsigned)signo));
    if (!self)
        return BELAY_ENOMEM;
    self->poll.fire = on_signal;
    self->wanted = BELAY_READABLE | BELAY__EDGES;
    belay_err err = belay__signal_open(signo, &self->poll.fd, &self->arrivals);
    if (!err) {
        self->signo = signo;
        err = r->system->ops->poll_add(r->system, &self->poll, NULL);
    }
    if (err)
        belay__source_cancel(r, &self->source);
    else
        *source = &self->source;
    return err;
}

static void arm(belay__runner *r, watch *self)
{
    self->armed = true;
    if (!belay__source_is_withdrawn(&self->source))
        r->system->ops->poll_arm(r->system, &self->poll, self->wanted);
}

static void let_go(belay__runner *r, watch *self)
{
    if (self->predecessor)
        belay__source_release(r, &self->predecessor->source);
    self->predecessor = NULL;
    belay__source_release(r, &self->source);
}

void belay__descriptor_start(belay__runner *r, belay__source *source)
{
    watch *self = (watch *)source;
    belay__map *map = &r->cell->extra->descriptors;
    if (source->ops == &ready_ops) {
        arm(r, self);
        let_go(r, self);
    } else if (belay__source_find(map, source->node.key)) {
        belay__source_cancel(r, source);
    } else {
        belay__source_register(r, source, map);
        arm(r, self);
    }
}

void belay__descriptor_abort(belay__runner *r, belay__source *source)
{
    watch *self = (watch *)source;
    if (source->ops != &ready_ops) {
        belay__source_cancel(r, source);
        return;
    }
    /* The wish that stood before the turn stands again, unless this very turn was its answer. */
    watch *current = belay__source_find(&r->cell->extra->descriptors, source->node.key);
    const watch *before = self->predecessor;
    if (current && !current->armed) {
        if (before && before->armed && &before->source.extended.envelope != r->envelope) {
            current->wanted = before->wanted;
            arm(r, current);
        } else {
            belay__source_cancel(r, &current->source);
        }
    }
    let_go(r, self);
}
