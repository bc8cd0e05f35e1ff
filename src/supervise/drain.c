#include "supervise/drain.h"

#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "supervise/watch.h"
#include "worker/alarm.h"

typedef struct drain {
    belay__watch entry;
    belay__alarm deadline;
    belay_ref target;
    uint64_t timeout_ns;
} drain;

static void force(belay__runner *r, belay__alarm *alarm)
{
    belay__direct(r, belay__container(alarm, drain, deadline)->target,
                  BELAY__DIRECTIVE_STOP | BELAY__DIRECTIVE_FORCE);
}

static void end_drain(belay__runner *r, belay__watch *entry, belay__incident *cause)
{
    (void)cause;
    drain *self = (drain *)entry;
    belay__alarm_cancel(r->system, &self->deadline);
    belay__cache_free(&r->ctx.cache, self, sizeof *self);
}

static void abort_drain(belay__runner *r, const belay__prepared *prepared)
{
    end_drain(r, prepared->object, NULL);
}

static void commit_drain(belay__runner *r, const belay__prepared *prepared)
{
    drain *self = prepared->object;
    belay__outbox_flush(r);
    belay__alarm_set(r, &self->deadline, belay__later(belay__now(r->system), self->timeout_ns));
    belay__cell *target = belay__actor_lock(r->system, self->target);
    if (!target) {
        abort_drain(r, prepared);
        return;
    }
    belay__watch_link(target, &self->entry);
    belay__direct_unlock(r, target, BELAY__DIRECTIVE_DRAIN);
}

belay_err belay__drain_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *prepared)
{
    static const belay__effect_ops ops = {commit_drain, abort_drain};
    drain *self = belay__cache_alloc(&r->ctx.cache, sizeof *self);
    if (!self)
        return BELAY_ENOMEM;
    *self = (drain){.entry.on_death = end_drain,
                    .deadline.fire = force,
                    .target = effect->ref,
                    .timeout_ns = belay__ms_to_ns(effect->time_ms)};
    *prepared = (belay__prepared){&ops, .object = self};
    return BELAY_OK;
}

bool belay__cell_is_draining(const belay__cell *cell)
{
    for (belay__node *node = cell->watchers.first; node; node = node->next)
        if (belay__container(node, belay__watch, node)->on_death == end_drain)
            return true;
    return false;
}
