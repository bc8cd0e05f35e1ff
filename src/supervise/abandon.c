#include "supervise/abandon.h"

#include "mailbox/batch.h"
#include "mailbox/blocking_ask.h"
#include "mailbox/dispose.h"
#include "mailbox/sysmsg.h"
#include "observe/incident.h"
#include "supervise/blame.h"

static void take_remains(belay__cell *cell, belay__remains *remains)
{
    *remains = (belay__remains){.block = belay__cell_take_block(cell),
                                .cause = belay__incident_retain(belay__cause_of(cell))};
    belay__instance *instance = cell->instance;
    if (!instance)
        return;
    remains->instance = (belay__instance){.newest = instance->newest, .undo = instance->undo};
    if (instance->newest)
        instance->newest->link = &remains->instance.newest;
    instance->newest = NULL;
    instance->undo = NULL;
}

void belay__life_abandon(belay__runner *r, belay__runner *stuck, belay__remains *remains)
{
    belay__cell *cell = stuck->cell;
    belay__batch_abort(stuck, &stuck->batch);
    take_remains(cell, remains);

    r->cell = cell;
    r->ctx.msg = stuck->ctx.msg;
    belay__fail(&r->ctx, "timeout", "a callback was still stuck after a forced stop");
    belay__turn_end(&r->ctx);
    belay__incident *incident =
        belay__incident_create(r, stuck->envelope, belay__attempt_count(r, stuck->envelope));
    belay__incident_conclude(r, incident, "abandoned, with its memory");
    if (stuck->envelope)
        belay__envelope_account(r, stuck->envelope,
                                &(belay__disposal){.fate = BELAY__FAILED,
                                                   .actor = belay__cell_ref(cell),
                                                   .cause = incident,
                                                   .quarantine = cell->spec->props.quarantine});
    belay__cause_adopt(r, belay__directive_create(r, &(belay__directive){.cause = incident}));
    belay__incident_release(r, incident);
    belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_ABANDONED);
}

void belay__remains_free(belay__runner *r, belay__remains *remains)
{
    r->cell = NULL;
    r->ctx.transaction = NULL;
    belay__turn_end(&r->ctx);
    belay__instance_end(&r->ctx, &remains->instance);
    belay__ask_forget(r);
    belay__borrowed_release(r);
    if (r->envelope)
        belay__envelope_free(r, r->envelope);
    belay__state_block_free(&r->ctx.cache, remains->block);
    belay__incident_release(r, remains->cause);
}
