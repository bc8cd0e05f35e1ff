#include "mailbox/waits.h"

#include "base/error.h"
#include "mailbox/deliver.h"
#include "mailbox/mailbox.h"

static void lock(belay__runner *r)
{
    belay__outbox_flush(r); /* it may call the user, which must not happen under the lock */
    belay__lock_take_as(&r->system->waits_lock, BELAY__RANK_SYSTEM);
}

static void unlock(belay__runner *r)
{
    belay__lock_drop(&r->system->waits_lock);
}

/* The result is valid while the pressure lock is held, since closing needs that lock. */
static belay__waiter *waiter_of(belay__runner *r, belay_ref ref)
{
    belay__cell *cell = belay__ref_is_ask(ref) ? NULL : belay__cell_lock_ref(r->system, ref);
    if (!cell)
        return NULL;
    belay__waiter *waiter = cell->extra ? &cell->extra->waiter : NULL;
    if (waiter && (!waiter->takes_part || waiter->closed))
        waiter = NULL;
    belay__cell_unlock(cell);
    return waiter;
}

/* Only those who take part need the pressure lock to stop. */
static void take_part(belay__waiter *self)
{
    if (self->takes_part)
        return;
    belay__cell_lock(self->cell);
    self->takes_part = true;
    belay__cell_unlock(self->cell);
}

static void begin_wait(belay__runner *r, belay__waiter *self, belay__waiter *target, bool asking)
{
    if (self->cell->flags & BELAY__IS_WORKER)
        belay__list_add(&belay__cell_at(r->system, self->cell->parent)->extra->waiter.workers,
                        &self->worker_node);
    self->target = target;
    self->asking = asking;
    belay__list_add(&target->waiters, &self->node);
    belay__store_relaxed(self->paused, !asking);
    if (!asking)
        belay__store_relaxed(target->waited_for, true);
}

static void end_wait(belay__waiter *self)
{
    if (!self->target)
        return;
    belay__list_remove(&self->node);
    belay__list_remove(&self->worker_node);
    self->target = NULL;
    belay__store_relaxed(self->paused, false);
}

static void let_go(belay__runner *r, belay__waiter *waiter)
{
    bool paused = !waiter->asking;
    end_wait(waiter);
    if (paused && waiter->parker)
        belay__parker_wake(belay__parker_unpark(waiter->parker));
    else if (paused)
        belay__actor_wake(r, belay__cell_ref(waiter->cell));
}

static bool leads_to(const belay__waiter *from, const belay__waiter *to)
{
    while (from && from != to)
        from = from->target;
    return from != NULL;
}

/* As leads_to(), but also through pools, each of which one search passes once. */
static bool depends_on(belay__waiter *from, const belay__waiter *to, uint64_t search)
{
    while (from != to && from->target)
        from = from->target;
    if (from == to)
        return true;
    if (to->cell->flags & BELAY__IS_WORKER && to->cell->parent == belay__cell_index(from->cell))
        return true;
    if (from->search == search)
        return false;
    from->search = search;
    for (belay__node *node = from->workers.first; node; node = node->next)
        if (depends_on(belay__container(node, belay__waiter, worker_node), to, search))
            return true;
    return false;
}

/* Has the target take a full step, which looks at its waiters: it may have drained before it could
 * know of this wait. Only a signal gets an actor off the scheduler's short path. */
static void alert(belay__runner *r, belay_ref target)
{
    belay__cell *cell = belay__cell_lock_ref(r->system, target);
    if (cell)
        belay__cell_notify_unlock(r, cell,
                                  cell->spec->props.placement == BELAY_SHARED ? BELAY__HAS_SYSMSGS
                                                                              : BELAY__HAS_MAIL);
}

void belay__waits_pause(belay__runner *r)
{
    belay_ref full = r->turn.pause_for;
    r->turn.pause_for.id = 0;
    r->turn.pause_excess = 0;
    belay__extra *extra = belay__extra_get(r);
    if (!extra || extra->waiter.closed)
        return;
    belay__waiter *self = &extra->waiter;
    take_part(self);
    lock(r);
    belay__waiter *target = waiter_of(r, full);
    if (target && !self->target && !depends_on(target, self, ++r->system->wait_searches))
        begin_wait(r, self, target, false);
    unlock(r);
    alert(r, full);
    if (!self->parker)
        return;
    while (belay__load_relaxed(self->paused) &&
           !r->system->ops->wait(r, self->parker, BELAY__NEVER)) {
    }
    belay__waits_leave(r, r->cell);
}

belay_err belay__waits_ask(belay__runner *r, belay_ref ref)
{
    belay__waiter *self = &r->cell->extra->waiter;
    belay_err err = BELAY_OK;
    lock(r);
    end_wait(self); /* a hook may run while the actor is paused */
    belay__waiter *target = waiter_of(r, ref);
    if (leads_to(target, self)) {
        belay__waiter *paused = target;
        while (paused != self && paused->asking)
            paused = paused->target;
        if (paused == self)
            err = belay__error(BELAY_EDEADLOCK, "the target is blocked in an ask to the caller");
        else
            let_go(r, paused);
    }
    if (target && !err)
        begin_wait(r, self, target, true);
    unlock(r);
    return err;
}

void belay__waits_leave(belay__runner *r, belay__cell *cell)
{
    lock(r);
    end_wait(&cell->extra->waiter);
    unlock(r);
}

void belay__waits_release(belay__runner *r, belay__cell *cell)
{
    belay__waiter *self = &cell->extra->waiter;
    lock(r);
    belay__store_relaxed(self->waited_for, false);
    for (belay__node *node = self->waiters.first, *next; node; node = next) {
        next = node->next;
        belay__waiter *waiter = belay__container(node, belay__waiter, node);
        if (!waiter->asking)
            let_go(r, waiter);
    }
    unlock(r);
}

bool belay__waits_relieve(belay__runner *r)
{
    belay__cell *cell = r->cell;
    uint64_t mark = cell->spec->props.mailbox_mark_bytes, low = mark / 2;
    if (mark && belay__usage_bytes(belay__load_relaxed(cell->usage)) > low)
        return false;
    belay__router *router = belay__router_of(r->system);
    if (router && router->is_full(router, r))
        return false;
    bool collects = belay__cell_key(cell) & BELAY__HAS_MAIL;
    if (collects)
        belay__mailbox_collect(r, cell);
    if (!mark || belay__usage_bytes(belay__load_relaxed(cell->usage)) <= low)
        belay__waits_release(r, cell);
    return collects;
}

void belay__waits_close(belay__runner *r, belay__cell *cell)
{
    belay__waiter *self = &cell->extra->waiter;
    if (!self->takes_part) {
        self->closed = true;
        return;
    }
    lock(r);
    belay__cell_lock(cell);
    self->closed = true;
    belay__cell_unlock(cell);
    end_wait(self);
    while (self->waiters.first)
        let_go(r, belay__container(self->waiters.first, belay__waiter, node));
    unlock(r);
}
