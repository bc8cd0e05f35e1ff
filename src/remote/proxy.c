#include "remote/proxy.h"

#include "actor/perform.h"
#include "mailbox/transaction.h"
#include "remote/feed.h"
#include "remote/intake.h"

/* Without a link, a hook is over at once; otherwise the loss waits for the actor to be active. */
static void report_loss(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    if (p->hook)
        belay__flight_finish_hook(p, r, p->hook == BELAY__IN_START ? &p->loss : NULL);
    else if (*p->loss.kind && pace == BELAY__FEED && belay__runner_is_active(r))
        belay__flight_fail(r, NULL, &p->loss);
    else
        return;
    *p->loss.kind = '\0';
}

static belay__progress proxy_pump(belay__executor *executor, belay__runner *r, belay__pace pace)
{
    belay__proxy *p = (belay__proxy *)executor;
    if (p->doubtful.last && !r->cell->failed)
        belay__flight_resolve_doubts(p, r);
    bool is_caught_up = belay__intake_run(p, r, pace);
    /* What the effects of an unfinished call have left in the runner is not for the next actor. */
    if (r->ctx.alerts)
        belay__turn_close(r);

    belay__feed_run(p, r, pace);
    if (!p->link) {
        report_loss(p, r, pace);
        return BELAY__QUIET;
    }
    bool is_busy = belay__flight_is_expecting(p) || p->lacks_room,
         is_held_up = belay__intake_is_paused(p, r, pace);
    bool may_rest = p->link->ops->rest(p->link, is_busy && !is_held_up);
    if (!is_held_up && !(may_rest && (is_caught_up || !is_busy)))
        return BELAY__AGAIN;
    return is_busy ? BELAY__WAITING : BELAY__QUIET;
}

static void proxy_start(belay__executor *executor, belay__runner *r)
{
    belay__proxy *p = (belay__proxy *)executor;
    belay__spec *spec = r->cell->spec;
    uint32_t recycle_after = spec->props.recycle_after;
    if (spec != p->spec || (recycle_after && p->served >= recycle_after))
        belay__flight_disconnect(p, r);
    belay__spec_retain(spec);
    belay__spec_release(r->system, p->spec);
    p->spec = spec;
    p->connect_tries = 0;
    *p->loss.kind = '\0';
    belay__flight_start(p, r);
}

static void proxy_stop(belay__executor *executor, belay__runner *r, belay_stop_reason why,
                       const belay_failure *cause)
{
    (void)r;
    belay__flight_stop((belay__proxy *)executor, why, cause);
}

static void proxy_resume(belay__executor *executor, belay__runner *r)
{
    (void)r;
    ((belay__proxy *)executor)->next_flags |= BELAY__WIRE_ROLL_BACK;
}

/* The guest has released the instance's resources already, with its last callback. */
static void proxy_end(belay__executor *executor, belay__runner *r)
{
    belay__proxy *p = (belay__proxy *)executor;
    if (p->doubtful.last && !r->cell->failed)
        belay__flight_resolve_doubts(p, r);
}

static void proxy_close(belay__executor *executor, belay__runner *r)
{
    belay__proxy *p = (belay__proxy *)executor;
    belay__flight_disconnect(p, r);
    belay__flight_resolve_doubts(p, r);
    belay__spec_release(r->system, p->spec);
    belay__free(belay__allocator_of(r->system), p);
}

belay__executor *belay__proxy_open(belay__placer *placer, belay__runner *r,
                                   belay__connect_fn *connect)
{
    static const belay__executor_ops ops = {proxy_start, proxy_stop, proxy_resume,
                                            proxy_end,   proxy_pump, proxy_close};
    belay__proxy *p = belay__malloc(belay__allocator_of(r->system), sizeof *p);
    if (p)
        *p = (belay__proxy){.executor.ops = &ops, .placer = placer, .connect = connect};
    return p ? &p->executor : NULL;
}
