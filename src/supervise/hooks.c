#include "supervise/hooks.h"

#include "cell/storage.h"
#include "mailbox/sysmsg.h"
#include "mailbox/transaction.h"
#include "observe/events.h"
#include "supervise/blame.h"
#include "supervise/children.h"
#include "supervise/executor.h"
#include "supervise/pool.h"
#include "supervise/replace.h"

static belay__life_event finish(belay__runner *r)
{
    if (!belay__turn_close(r))
        return BELAY__ON_HOOK_DONE;
    belay_failure *failure = &r->ctx.failure;
    if (belay__cell_life(r->cell).phase != BELAY__STARTING) {
        belay__log_here(r, BELAY_ERROR,
                        "its stop hook failed, which changes nothing: %s: %s (%s:%u)",
                        failure->kind, failure->text, failure->file, failure->line);
        return BELAY__ON_HOOK_DONE;
    }
    failure->at_start = true;
    belay__life_blame(r, NULL);
    return BELAY__ON_FAILURE;
}

void belay__hook_finish(belay__runner *r)
{
    r->cell->extra->placing.hook_result = finish(r);
}

static bool submit_start(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    if (!extra->placing.executor) {
        belay__executor_factory *factory = r->system->factories[r->cell->spec->props.placement];
        extra->placing.executor = factory->open(factory, r);
    }
    if (extra->placing.executor)
        extra->placing.executor->ops->start(extra->placing.executor, r);
    else
        belay__out_of_memory(&r->ctx);
    return extra->placing.executor;
}

belay__life_event belay__hook_start(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__store_relaxed(cell->starts, belay__load_relaxed(cell->starts) + 1);
    if (cell->restart && cell->restart->replacement)
        belay__replacement_apply(r, cell->restart);
    if (cell->extra)
        belay__store_relaxed(cell->extra->supervision.lacks_child, false);
    belay__cell_renew(cell);

    const belay_props *props = &cell->spec->props;
    if (r->ctx.alerts & BELAY__ALERT_FAILED)
        return finish(r);
    if (props->placement >= BELAY_OWN_PROCESS)
        return submit_start(r) ? BELAY__ON_NOTHING : finish(r);
    if (props->pool_size) {
        belay__pool_start(r);
    } else if (props->start || r->ctx.interceptor) {
        belay__call call = {BELAY__HOOK_START, cell->state,
                            .start = {.fn = props->start, .state_size = props->state_size}};
        call.start.args = belay__cell_args(cell, &call.start.args_size);
        if (!props->transactional || belay__transaction_begin(r))
            belay__turn_call(&r->ctx, &call);
    } else {
        return BELAY__ON_HOOK_DONE;
    }
    return finish(r);
}

belay__life_event belay__hook_stop(belay__runner *r, belay_stop_reason why,
                                   const belay_failure *cause)
{
    belay__cell *cell = r->cell;
    belay__extra *extra = cell->extra;
    if (extra && extra->placing.executor) {
        extra->placing.executor->ops->stop(extra->placing.executor, r, why, cause);
        return BELAY__ON_NOTHING;
    }
    belay_stop_fn *stop = cell->spec->props.stop;
    if (cell->instance)
        belay__instance_commit(&r->ctx, cell->instance);
    if (!stop)
        return BELAY__ON_HOOK_DONE;
    belay__turn_call(&r->ctx,
                     &(belay__call){BELAY__HOOK_STOP, cell->state, .stop = {stop, why, cause}});
    return finish(r);
}
