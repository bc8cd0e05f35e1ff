/* An actor's timers. */
#include "mailbox/source.h"

typedef struct timer {
    belay__source source;
    belay__alarm alarm;
    uint64_t delay_ns, period_ns;
    _Atomic bool queued; /* until its tick's turn is over, so ticks coalesce */
} timer;

static uint64_t fire(belay__runner *r, belay__alarm *alarm, uint64_t now_ns)
{
    timer *self = belay__container(alarm, timer, alarm);
    /* Acquire: the envelope is free again. Pairs with the release in spent(). */
    if (!atomic_exchange_explicit(&self->queued, true, memory_order_acquire))
        belay__source_post(r, belay__source_retain(&self->source));
    if (!self->period_ns)
        return BELAY__NEVER;
    uint64_t late_ns = (now_ns - alarm->due_ns) % self->period_ns;
    return belay__later(now_ns - late_ns, self->period_ns);
}

static void view(const belay__source *source, belay_msg *msg)
{
    msg->tag = source->node.key;
}

static void disarm(belay__runner *r, belay__source *source)
{
    r->system->ops->alarm(r->system, &((timer *)source)->alarm, BELAY__NEVER);
}

static void spent(belay__runner *r, belay__source *source)
{
    timer *self = (timer *)source;
    if (self->period_ns)
        atomic_store_explicit(&self->queued, false, memory_order_release);
    else
        belay__source_cancel(r, source);
}

static const belay__source_ops ops = {
    .size = sizeof(timer), .urgent = true, .view = view, .disarm = disarm, .spent = spent};

belay_err belay__timer_prepare(belay__runner *r, const belay__effect *effect,
                               belay__source **source)
{
    timer *self = belay__source_create(r, &ops, BELAY_TICK, belay__cell_ref(r->cell), effect->key);
    if (!self)
        return BELAY_ENOMEM;
    self->alarm.fire = fire;
    self->delay_ns = belay__ms_to_ns(effect->time_ms);
    self->period_ns = belay__ms_to_ns(effect->period_ms);
    *source = &self->source;
    return BELAY_OK;
}

void belay__timer_start(belay__runner *r, belay__source *source)
{
    timer *self = (timer *)source;
    belay__source_register(r, source, &r->cell->extra->timers);
    r->system->ops->alarm(r->system, &self->alarm,
                          belay__later(belay__now(r->system), self->delay_ns));
}
