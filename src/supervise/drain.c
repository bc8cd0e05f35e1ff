#include "supervise/drain.h"

#include "mailbox/deliver.h"
#include "mailbox/mailbox.h"
#include "mailbox/request.h"
#include "mailbox/sysmsg.h"
#include "supervise/watch.h"
#include "worker/alarm.h"

/* == The deadline == */

/* One call of belay_drain(). It watches its target, so that it is freed when the target stops. */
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

/* == The notice == */

static void view_notice(const belay__source *source, belay_msg *msg)
{
    msg->sender = source->owner;
}

/* A notice that made each fresh instance fail would keep the drain from ending. */
static void finish_notice(belay__runner *r, belay__source *source)
{
    if (r->cell->incident)
        r->cell->extra->draining.has_notice_failed = true;
    belay__source_cancel(r, source);
}

bool belay__drain_notify(belay__runner *r)
{
    static const belay__source_ops ops = {
        .size = sizeof(belay__source), .urgent = true, .view = view_notice, .spent = finish_notice};
    belay__cell *cell = r->cell;
    if (!cell->spec->props.notify_drain || !belay__life_is_active(belay__cell_life(cell)))
        return true;
    belay__draining *draining = &cell->extra->draining;
    uint32_t start = belay__load_relaxed(cell->starts);
    if (draining->notified_start == start || draining->has_notice_failed)
        return true;
    belay__source *notice = belay__source_create(r, &ops, BELAY_DRAINING, 0);
    if (!notice)
        return false;
    draining->notified_start = start;
    belay__source_register(r, notice);
    belay__mail_return(r, belay__envelopes_of(&belay__source_retain(notice)->envelope));
    return true;
}

/* == Requests in flight == */

typedef struct request_choice {
    uint64_t address, rank;
} request_choice;

/* Chooses by a hash, so that the choice has nothing to do with the order of the replies. */
static void choose_request(belay_ref address, void *arg)
{
    request_choice *choice = arg;
    uint64_t seed = address.id, rank = belay__random(&seed);
    if (rank >= choice->rank)
        *choice = (request_choice){address.id, rank};
}

/* The actor asks after each reply. It remembers one request, and looks through all of them again
 * only when that one is over, which for n requests happens about log(n) times. */
bool belay__drain_awaits_request(belay__runner *r)
{
    const belay__extra *extra = r->cell->extra;
    if (extra && belay__request_is_pending(r, (belay_ref){extra->draining.awaited_request}))
        return true;
    request_choice choice = {0};
    belay__requests_each(r, choose_request, &choice);
    if (choice.address && belay__extra_get(r))
        r->cell->extra->draining.awaited_request = choice.address;
    return choice.address != 0;
}
