/* Another process or node, simulated: an executor that runs the callbacks in the host, one for each
 * pump. Supervision so takes the same way as with a real one. The instance is the cell's own, but
 * its state is allocated here, as a placed cell has none. */
#include "testkit/kit.h"

#include "actor/turn.h"
#include "base/error.h"
#include "base/layout.h"
#include "supervise/dispatch.h"
#include "supervise/hooks.h"

#include <stdlib.h>

typedef struct belay__offer {
    struct belay__offer *next;
    belay_props props;
    char name[];
} belay__offer;

typedef struct simulator {
    belay__executor executor;
    const belay_props *props; /* whose callbacks run */
    enum { NOTHING, START, STOP } submitted;
    belay_stop_reason why;
    belay_failure cause;
    bool has_cause;
    uint32_t turns; /* of the instance */
    void *state;
} simulator;

/* == Offers == */

bool belay_kit_offer(belay_kit *kit, const char *remote_name, const belay_props *props)
{
    if (!kit || !remote_name || !props)
        return belay__finding(kit, "cannot offer: %s: is NULL", props ? "remote_name" : "props");
    size_t size = strlen(remote_name) + 1;
    belay__offer *offer = malloc(sizeof *offer + size);
    if (!offer)
        return belay__finding_no_memory(kit);
    if (belay__layout_read(&offer->props, sizeof offer->props, props,
                           belay__layout_size(kit->settings.layout, BELAY__PROPS), "props")) {
        free(offer);
        return belay__finding(kit, "cannot offer: %s", belay_last_error());
    }
    memcpy(offer->name, remote_name, size);
    offer->next = kit->offers;
    kit->offers = offer;
    return true;
}

void belay__offers_free(belay_kit *kit)
{
    for (belay__offer *offer = kit->offers, *next; offer; offer = next) {
        next = offer->next;
        free(offer);
    }
}

static const belay_props *props_to_run(const belay_kit *kit, const belay_props *props)
{
    for (const belay__offer *offer = kit->offers; offer && props->remote_name; offer = offer->next)
        if (strcmp(offer->name, props->remote_name) == 0)
            return &offer->props;
    return props;
}

/* == The executor == */

belay_err belay__placed_check(const belay__effect *effect)
{
    const char *call = effect->op == BELAY__OP_SPAWN          ? "belay_spawn()"
                       : effect->op == BELAY__OP_REPLACE      ? "belay_replace()"
                       : effect->op == BELAY__OP_ASK          ? "belay_ask()"
                       : effect->op == BELAY__OP_FD_WATCH     ? "belay_fd_watch()"
                       : effect->op == BELAY__OP_SIGNAL_WATCH ? "belay_signal_watch()"
                                                              : NULL;
    return call ? belay__error(BELAY_EPLACEMENT, "%s cannot work in another process or node", call)
                : BELAY_OK;
}

static void submit_start(belay__executor *executor, belay__runner *r)
{
    simulator *self = (simulator *)executor;
    self->props = props_to_run(belay__kit_of(&r->ctx), &r->cell->spec->props);
    self->submitted = START;
    self->turns = 0;
}

static void submit_stop(belay__executor *executor, belay__runner *r, belay_stop_reason why,
                        const belay_failure *cause)
{
    (void)r;
    simulator *self = (simulator *)executor;
    self->submitted = STOP;
    self->why = why;
    self->has_cause = cause;
    if (cause)
        self->cause = *cause;
}

static void resume(belay__executor *executor, belay__runner *r)
{
    (void)executor;
    belay__instance_roll_back(&r->ctx, r->cell->instance);
}

/* A real loss would run no cleanup, but here nothing else would give the resources back. */
static void end(belay__executor *executor, belay__runner *r)
{
    simulator *self = (simulator *)executor;
    belay__instance_end(&r->ctx, r->cell->instance);
    free(self->state);
    self->state = NULL;
}

const void *belay__state_of(const belay__cell *cell, size_t *size)
{
    const simulator *self = cell->extra ? (simulator *)cell->extra->placing.executor : NULL;
    *size = self ? self->props->state_size : cell->spec->state_bytes;
    return self ? self->state : cell->state;
}

static void run(const simulator *self, belay__runner *r, belay__call call)
{
    belay__instance *instance = r->cell->instance;
    call.state = self->state;
    if (call.hook == BELAY__HOOK_STOP)
        belay__instance_commit(&r->ctx, instance);
    if (call.hook == BELAY__HOOK_STOP || !self->props->transactional ||
        belay__turn_begin(&r->ctx, instance, self->state, self->props->state_size))
        belay__turn_call(&r->ctx, &call);
}

static void run_start(simulator *self, belay__runner *r)
{
    size_t size = self->props->state_size;
    self->state = size ? calloc(1, size) : NULL;
    if (size && !self->state) {
        belay__out_of_memory(&r->ctx);
        return;
    }
    r->cell->instance->receive = self->props->receive;
    size_t args_size;
    const void *args = belay__cell_args(r->cell, &args_size);
    run(self, r,
        (belay__call){BELAY__HOOK_START, .start = {self->props->start, args, args_size, size}});
}

static void run_hook(simulator *self, belay__runner *r)
{
    if (self->submitted == START)
        run_start(self, r);
    else
        run(self, r,
            (belay__call){BELAY__HOOK_STOP, .stop = {self->props->stop, self->why,
                                                     self->has_cause ? &self->cause : NULL}});
    self->submitted = NOTHING;
    belay__hook_finish(r);
}

static belay__progress pump(belay__executor *executor, belay__runner *r, belay__pace pace)
{
    simulator *self = (simulator *)executor;
    if (self->submitted) {
        run_hook(self, r);
        return BELAY__QUIET;
    }
    belay__envelope *envelope = pace == BELAY__TAKE_MAIL ? belay__mail_take(r, true) : NULL;
    if (!envelope)
        return BELAY__QUIET;
    belay__turn_open(r, envelope);
    run(self, r, (belay__call){BELAY__HOOK_RECEIVE, .receive = r->cell->instance->receive});
    uint32_t recycle_after = r->cell->spec->props.recycle_after;
    bool is_worn =
        recycle_after && ++self->turns >= recycle_after && !(r->ctx.alerts & BELAY__ALERT_FAILED);
    belay__turn_finish(r);
    if (is_worn)
        belay__actor_recycle(r);
    return BELAY__AGAIN;
}

static void close_executor(belay__executor *executor, belay__runner *r)
{
    (void)r;
    free(executor);
}

/* == The executor factory == */

static belay_err check(belay__executor_factory *factory, belay_system *system,
                       const belay_props *props)
{
    (void)system;
    const belay_kit *kit = belay__container(factory, belay_kit, factory);
    if (props->remote_name && !props->receive && props_to_run(kit, props) == props)
        return belay__error(BELAY_EPLACEMENT, "remote_name: \"%s\" needs a belay_kit_offer()",
                            props->remote_name);
    return BELAY_OK;
}

static belay__executor *open_executor(belay__executor_factory *factory, belay__runner *r)
{
    static const belay__executor_ops ops = {.start = submit_start,
                                            .stop = submit_stop,
                                            .resume = resume,
                                            .end = end,
                                            .pump = pump,
                                            .close = close_executor};
    (void)factory;
    simulator *self = belay__instance_get(r) ? calloc(1, sizeof *self) : NULL;
    if (self)
        self->executor.ops = &ops;
    return (belay__executor *)self;
}

static void close_factory(belay__executor_factory *factory)
{
    (void)factory; /* it is part of the kit */
}

const belay__executor_factory belay__kit_factory = {check, open_executor, close_factory};
