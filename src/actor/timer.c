/* A timer's alarm is set, or else its tick is on its way; never both. So ticks coalesce, and only
 * the owner touches a timer's times. A timer that is made later keeps its alarm: the tick that
 * comes of it is dropped unseen, and the alarm is then set for the new time. */
#include "actor/timer.h"

#include "mailbox/deliver.h"
#include "worker/alarm.h"

typedef struct timer {
    belay__source source;
    belay__alarm alarm;
    uint64_t postponed_to_ns; /* one more than that time; or 0. Before the start, the delay */
    uint64_t period_ns;
} timer;

static void fire(belay__runner *r, belay__alarm *alarm)
{
    belay__source_post(r, belay__source_retain(&belay__container(alarm, timer, alarm)->source));
}

static void set_alarm(belay__runner *r, timer *self, uint64_t due_ns)
{
    belay__instance *instance = r->cell->instance;
    if (!instance->timer_worker || instance->sources.count == 1)
        instance->timer_worker = (uint8_t)belay__worker_near(r);
    self->postponed_to_ns = 0;
    belay__alarm_set_on(r->system, instance->timer_worker, &self->alarm, due_ns);
}

static void view(const belay__source *source, belay_msg *msg)
{
    msg->tag = source->node.key;
}

static bool is_stale(const belay__source *source)
{
    return ((const timer *)source)->postponed_to_ns;
}

static void disarm(belay__runner *r, belay__source *source)
{
    belay__alarm_cancel(r->system, &((timer *)source)->alarm);
}

static void spent(belay__runner *r, belay__source *source)
{
    timer *self = (timer *)source;
    if (self->postponed_to_ns) {
        set_alarm(r, self, self->postponed_to_ns - 1);
    } else if (self->period_ns) {
        uint64_t now_ns = belay__now(r->system);
        uint64_t late_ns = (now_ns - self->alarm.due_ns) % self->period_ns;
        set_alarm(r, self, belay__later(now_ns - late_ns, self->period_ns));
    } else {
        belay__source_cancel(r, source);
    }
}

static const belay__source_ops source_ops = {.size = sizeof(timer),
                                             .urgent = true,
                                             .view = view,
                                             .is_stale = is_stale,
                                             .disarm = disarm,
                                             .spent = spent};

static bool postpone(timer *self, uint64_t due_ns, uint64_t period_ns)
{
    if (!self->alarm.worker || due_ns < self->alarm.due_ns || due_ns == BELAY__NEVER)
        return false;
    self->postponed_to_ns = due_ns + 1;
    self->period_ns = period_ns;
    return true;
}

bool belay__timer_postpone(belay__runner *r, const belay__effect *effect)
{
    timer *self = belay__source_find(r, &source_ops, effect->key);
    return self &&
           postpone(self, belay__later(belay__now(r->system), belay__ms_to_ns(effect->time_ms)),
                    belay__ms_to_ns(effect->period_ms));
}

static void abort_start(belay__runner *r, const belay__prepared *prepared)
{
    belay__source_cancel(r, prepared->object);
}

static void commit_start(belay__runner *r, const belay__prepared *prepared)
{
    timer *self = prepared->object, *earlier = belay__source_find(r, &source_ops, prepared->key);
    uint64_t due_ns = belay__later(belay__now(r->system), self->postponed_to_ns);
    if (earlier && postpone(earlier, due_ns, self->period_ns)) {
        abort_start(r, prepared);
        return;
    }
    belay__source_cancel(r, (belay__source *)earlier);
    belay__source_register(r, &self->source);
    set_alarm(r, self, due_ns);
}

static void commit_cancel(belay__runner *r, const belay__prepared *prepared)
{
    belay__source_cancel(r, belay__source_find(r, &source_ops, prepared->key));
}

belay_err belay__timer_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *prepared)
{
    static const belay__effect_ops start_ops = {commit_start, abort_start};
    static const belay__effect_ops cancel_ops = {.commit = commit_cancel};
    *prepared = (belay__prepared){&cancel_ops, .key = effect->key};
    if (effect->op == BELAY__OP_TIMER_CANCEL)
        return BELAY_OK;

    timer *self = belay__source_create(r, &source_ops, BELAY_TICK, effect->key);
    if (!self)
        return BELAY_ENOMEM;
    self->alarm.fire = fire;
    self->postponed_to_ns = belay__ms_to_ns(effect->time_ms);
    self->period_ns = belay__ms_to_ns(effect->period_ms);
    prepared->ops = &start_ops;
    prepared->object = self;
    return BELAY_OK;
}
