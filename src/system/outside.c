/* Outside contexts: a runner with a cell of its own, which no scheduler runs. */
#include "system/outside.h"

#include "base/error.h"
#include "cell/storage.h"
#include "mailbox/mailbox.h"
#include "os/poller.h"
#include "os/thread.h"

#include "actor/turn.h"
#include "supervise/close.h"
#include "supervise/termination.h"

typedef struct outsider {
    belay__runner runner;
    belay__waker waker;
    belay__listener listener;
} outsider;

void belay__listener_add(belay_system *system, belay__listener *listener)
{
    belay__lock_take_as(&system->end_lock, BELAY__RANK_SYSTEM);
    belay__list_add(&system->listeners, &listener->node);
    belay__lock_drop(&system->end_lock);
}

void belay__listener_remove(belay_system *system, belay__listener *listener)
{
    belay__lock_take_as(&system->end_lock, BELAY__RANK_SYSTEM);
    belay__list_remove(&listener->node);
    belay__lock_drop(&system->end_lock);
}

static belay_err open_cell(outsider *self)
{
    static const belay_props no_props;
    belay__runner *r = &self->runner;
    belay__spec *spec;
    belay_err err = belay__spec_get(r, BELAY_LAYOUT, &no_props, &spec);
    if (!err)
        err = belay__cell_create(r, &(belay__cell_plan){spec, BELAY__NO_CELL, .needs_extra = true},
                                 &r->cell);
    if (err)
        return err == BELAY_ENOMEM ? belay__no_memory() : err;
    r->cell->extra->placing.waker = &self->waker;
    r->cell->extra->waiter.parker = &r->parker;
    belay__store_relaxed(r->cell->life, ((belay__life){.phase = BELAY__RUNNING, .started = true}));
    belay__cell_open(r->cell, BELAY__OWNER_OUTSIDE);
    return BELAY_OK;
}

belay_err belay_ctx_open(belay_system *system, belay_ctx **ctx)
{
    belay_err err = belay__system_check(system);
    if (err)
        return err;
    if (!ctx)
        return belay__error(BELAY_EINVAL, "ctx: is NULL");
    outsider *self = belay__malloc(belay__allocator_of(system), sizeof *self);
    if (!self)
        return belay__no_memory();
    belay__runner_init(&self->runner, system);
    self->runner.ctx.outside = true;
    self->waker = (belay__waker){.fd = -1};
    err = open_cell(self);
    if (err) {
        belay__runner_close(&self->runner);
        belay__free(belay__allocator_of(system), self);
        return err;
    }
    self->listener = (belay__listener){.outside = belay__cell_ref(self->runner.cell)};
    belay__listener_add(system, &self->listener);
    *ctx = &self->runner.ctx;
    return BELAY_OK;
}

static void end_turn(belay__runner *r)
{
    belay__turn_finish(r);
    r->ctx.msg = (belay_msg){0};
}

void belay_ctx_close(belay_ctx *ctx)
{
    if (!ctx || !ctx->outside || belay__system_check(((belay__runner *)ctx)->system))
        return;
    outsider *self = (outsider *)ctx;
    belay__runner *r = &self->runner;
    belay__listener_remove(r->system, &self->listener);
    end_turn(r);
    belay__life_end_instance(r);
    belay__cell_close(r, r->cell, NULL, false);
    belay__cell_destroy(r, r->cell);
    belay__close(self->waker.fd);
    belay__runner_close(r);
    belay__free(belay__allocator_of(r->system), self);
}

void belay__outsiders_close(belay_system *system)
{
    while (system->listeners.first)
        belay_ctx_close(
            &belay__container(system->listeners.first, outsider, listener.node)->runner.ctx);
}

static belay_err check_outside(const belay_ctx *ctx, const void *result)
{
    if (!ctx || !result)
        return belay__error(BELAY_EINVAL, "%s: is NULL", ctx ? "the result" : "ctx");
    return ctx->outside ? belay__system_check(((const belay__runner *)ctx)->system)
                        : belay__error(BELAY_EPLACEMENT, "ctx: is not an outside context");
}

/* The flag is lowered only when the mailbox is found empty, and before the last look. */
static belay__envelope *take(outsider *self)
{
    belay__envelope *envelope = belay__mail_take(&self->runner, true);
    if (envelope || self->waker.fd < 0)
        return envelope;
    belay__wakefd_clear(self->waker.fd);
    belay__mailbox_collect(&self->runner, self->runner.cell);
    envelope = belay__mail_take(&self->runner, true);
    if (envelope)
        belay__wakefd_set(self->waker.fd);
    return envelope;
}

belay_err belay_receive(belay_ctx *ctx, uint64_t timeout_ms, const belay_msg **msg)
{
    belay_err err = check_outside(ctx, msg);
    if (err)
        return err;
    belay__runner *r = (belay__runner *)ctx;
    belay_system *system = r->system;
    uint64_t timeout_ns = belay__ms_to_ns(timeout_ms), deadline_ns = 0;
    end_turn(r);
    for (;;) {
        /* Read first: what was sent before the end is in the mailbox by then. */
        bool ended = belay__system_has_ended(system);
        belay__envelope *envelope = take((outsider *)ctx);
        if (envelope) {
            belay__turn_open(r, envelope);
            *msg = &ctx->msg;
            return BELAY_OK;
        }
        if (ended)
            return belay__error(BELAY_ESTOPPED, "the system has stopped");
        if (belay__system_has_ended(system))
            continue;
        if (err)
            return belay__error(err, "no message: %s", belay_strerror(err));
        if (timeout_ns && timeout_ns != BELAY__NEVER) {
            uint64_t now_ns = belay__now(system);
            deadline_ns = deadline_ns ? deadline_ns : belay__later(now_ns, timeout_ns);
            timeout_ns = deadline_ns > now_ns ? deadline_ns - now_ns : 0;
        }
        err = system->ops->wait(r, &r->parker, timeout_ns);
    }
}

belay_err belay_ctx_fd(belay_ctx *ctx, int *fd)
{
    belay_err err = check_outside(ctx, fd);
    if (err)
        return err;
    outsider *self = (outsider *)ctx;
    if (self->waker.fd < 0) {
        int flag = belay__wakefd_open();
        if (flag < 0)
            return belay__system_error("cannot open the context's descriptor");
        belay__cell *cell = self->runner.cell;
        belay__cell_lock(cell);
        self->waker.fd = flag;
        if (cell->mailbox.last || cell->extra->mail.held.last ||
            belay__load_relaxed(cell->key) & BELAY__HAS_MAIL ||
            belay__system_has_ended(self->runner.system))
            belay__wakefd_set(flag);
        belay__cell_unlock(cell);
    }
    *fd = self->waker.fd;
    return BELAY_OK;
}
