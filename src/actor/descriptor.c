/* An actor has one source for each descriptor, which serves wish after wish. Its poll is armed, or
 * else its message is on its way; never both. A wish that is made while the message is on its way
 * withdraws that message, and is armed when the message has been dropped or handled. */
#include "actor/descriptor.h"

#include "mailbox/deliver.h"
#include "worker/poll.h"

typedef struct watch {
    belay__source source;
    belay__poll poll;
    belay_ready ready;
    bool is_busy;       /* it is armed, or its message is on its way */
    unsigned next_wish; /* or 0 */
} watch;

static void on_ready(belay__runner *r, belay__poll *poll, unsigned events)
{
    watch *self = belay__container(poll, watch, poll);
    self->ready.events = events;
    belay__source_post(r, belay__source_retain(&self->source));
}

static void arm(belay__runner *r, watch *self, unsigned events)
{
    self->is_busy = true;
    self->next_wish = 0;
    belay__outbox_flush(r); /* arming may post the message at once, under a lock */
    belay__poll_arm(r, &self->poll, events);
}

static void view(const belay__source *source, belay_msg *msg)
{
    msg->data = &((const watch *)source)->ready;
    msg->size = sizeof(belay_ready);
}

static bool is_stale(const belay__source *source)
{
    return ((const watch *)source)->next_wish;
}

static void disarm(belay__runner *r, belay__source *source)
{
    belay__poll_remove(r->system, &((watch *)source)->poll);
}

static void spent(belay__runner *r, belay__source *source)
{
    watch *self = (watch *)source;
    self->is_busy = false;
    if (self->next_wish)
        arm(r, self, self->next_wish);
    else
        belay__poll_unclaim(r->system, &self->poll);
}

static const belay__source_ops source_ops = {.size = sizeof(watch),
                                             .urgent = true,
                                             .polls = true,
                                             .view = view,
                                             .is_stale = is_stale,
                                             .disarm = disarm,
                                             .spent = spent};

static void commit_wish(belay__runner *r, const belay__prepared *prepared)
{
    watch *self = prepared->object;
    if (belay__source_is_cancelled(&self->source)) {
        /* The same turn went on to end the watch. */
    } else if (self->is_busy && !belay__poll_disarm(r->system, &self->poll)) {
        self->next_wish = prepared->flags;
    } else {
        arm(r, self, prepared->flags);
    }
    belay__source_release(r, &self->source);
}

static void abort_wish(belay__runner *r, const belay__prepared *prepared)
{
    watch *self = prepared->object;
    if (!self->is_busy && !belay__source_is_cancelled(&self->source))
        belay__source_cancel(r, &self->source);
    belay__source_release(r, &self->source);
}

belay_err belay__descriptor_prepare(belay__runner *r, const belay__effect *effect,
                                    belay__prepared *prepared)
{
    static const belay__effect_ops ops = {commit_wish, abort_wish};
    watch *self = belay__source_find(r, &source_ops, effect->key);
    if (!self) {
        self = belay__source_create(r, &source_ops, BELAY_READY, effect->key);
        if (!self)
            return BELAY_ENOMEM;
        self->poll.fd = self->ready.fd = (int)effect->key;
        self->poll.fire = on_ready;
        belay__source_register(r, &self->source);
    }
    belay_err err = belay__poll_add(r, &self->poll);
    if (err) {
        belay__source_cancel(r, &self->source);
        return err;
    }
    *prepared = (belay__prepared){&ops, .object = belay__source_retain(&self->source),
                                  .flags = effect->flags};
    return BELAY_OK;
}

void belay__descriptor_unwatch(belay__runner *r, int fd)
{
    belay__source_cancel(r, belay__source_find(r, &source_ops, (uint64_t)fd));
}
