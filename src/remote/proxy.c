#include "remote/proxy.h"

#include "actor/perform.h"
#include "mailbox/transaction.h"
#include "remote/receive.h"
#include "remote/send.h"

/* Without a link, a hook is over at once; otherwise the loss waits for the actor to be active. */
static void report_loss(belay__proxy *p, belay__runner *r, belay__pace pace)
{
    if (p->hook)
        belay__proxy_finish_hook(p, r, p->hook == BELAY__IN_START ? &p->loss : NULL);
    else if (*p->loss.kind && pace == BELAY__TAKE_MAIL && belay__runner_is_active(r))
        belay__proxy_fail_turn(r, NULL, &p->loss);
    else
        return;
    *p->loss.kind = '\0';
}

static belay__progress proxy_pump(belay__executor *executor, belay__runner *r, belay__pace pace)
{
    belay__proxy *p = (belay__proxy *)executor;
    if (p->in_doubt.last && !r->cell->failed)
        belay__proxy_resolve_in_doubt(p, r);
    bool is_caught_up = belay__proxy_receive(p, r, pace);
    /* An unfinished call's effects may have left work in the runner, such as a pause for
     * back-pressure. It is done now, before the runner goes on to another actor. */
    if (r->ctx.alerts)
        belay__turn_close(r);

    belay__proxy_send(p, r, pace);
    if (!p->link) {
        report_loss(p, r, pace);
        return BELAY__QUIET;
    }
    bool is_busy = belay__proxy_has_calls(p) || p->lacks_room,
         is_held_up = belay__proxy_is_paused(p, r, pace);
    bool may_rest = p->link->ops->prepare_wait(p->link, is_busy && !is_held_up);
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
        belay__proxy_disconnect(p, r);
    belay__spec_retain(spec);
    belay__spec_release(r->system, p->spec);
    p->spec = spec;
    p->connect_tries = 0;
    *p->loss.kind = '\0';
    belay__proxy_call_start(p, r);
}

static void proxy_stop(belay__executor *executor, belay__runner *r, belay_stop_reason why,
                       const belay_failure *cause)
{
    (void)r;
    belay__proxy_call_stop((belay__proxy *)executor, why, cause);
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
    if (p->in_doubt.last && !r->cell->failed)
        belay__proxy_resolve_in_doubt(p, r);
}

static void proxy_close(belay__executor *executor, belay__runner *r)
{
    belay__proxy *p = (belay__proxy *)executor;
    belay__proxy_disconnect(p, r);
    belay__proxy_resolve_in_doubt(p, r);
    belay__batch_free(r, &p->staged.batch);
    belay__spec_release(r->system, p->spec);
    belay__free(belay__allocator_of(r->system), p);
}

belay__executor *belay__proxy_open(belay__executor_factory *factory, belay__runner *r,
                                   belay__connect_fn *connect)
{
    static const belay__executor_ops ops = {proxy_start, proxy_stop, proxy_resume,
                                            proxy_end,   proxy_pump, proxy_close};
    belay__proxy *p = belay__malloc(belay__allocator_of(r->system), sizeof *p);
    if (p)
        *p = (belay__proxy){.executor.ops = &ops, .factory = factory, .connect = connect};
    return p ? &p->executor : NULL;
}
