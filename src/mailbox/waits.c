#include "mailbox/waits.h"

#include "base/error.h"
#include "cell/pool.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/mailbox.h"
#include "mailbox/request.h"
#include "mailbox/wait_graph.h"

/* An actor that still takes mail and has more requests than this is not held up by any one of them,
 * and publishing them all after each new one would take quadratic time. */
enum { REQUESTS_WITHOUT_HOLD_MAX = 64 };

static void lock(belay__runner *r)
{
    belay__outbox_flush(r); /* it may call the user, which must not happen under the lock */
    belay__lock_take_as(&r->system->waits_lock, BELAY__RANK_SYSTEM);
}

static void unlock(belay__runner *r)
{
    belay__lock_drop(&r->system->waits_lock);
}

/* From now on the actor has to take the lock in order to stop. */
static void take_part(belay__waiter *self)
{
    belay__cell_lock(self->cell);
    self->takes_part = true;
    belay__cell_unlock(self->cell);
}

static bool is_closed(belay__waiter *other)
{
    belay__cell_lock(other->cell);
    bool closed = other->closed;
    belay__cell_unlock(other->cell);
    return closed;
}

/* NULL unless it is a pool's worker. */
static belay__waiter *pool_of(const belay__waiter *self)
{
    const belay__pool *pool = self->cell->extra->its_pool;
    return pool ? &pool->cell->extra->waiter : NULL;
}

/* A pool lists those of its workers that wait for anything. */
static void update_pool(belay__waiter *self)
{
    belay__list_remove(&self->worker_node);
    if (pool_of(self) && (self->paused_for || self->blocked_on.id || self->request_count))
        belay__list_add(&pool_of(self)->workers, &self->worker_node);
}

/* == Pauses == */

static void end_pause(belay__waiter *self)
{
    belay__list_remove(&self->sender_node);
    self->paused_for = NULL;
    belay__store_relaxed(self->paused, false);
    update_pool(self);
}

static void resume(belay__runner *r, belay__waiter *waiter)
{
    end_pause(waiter);
    if (waiter->parker)
        belay__parker_wake(belay__parker_unpark(waiter->parker));
    else
        belay__actor_wake(r, belay__cell_ref(waiter->cell));
}

static void resume_senders(belay__runner *r, belay__waiter *self)
{
    belay__store_relaxed(self->waited_for, false);
    while (self->senders.first)
        resume(r, belay__container(self->senders.first, belay__waiter, sender_node));
}

static void lift_pauses_on_cycles(belay__runner *r, belay__waiter *self)
{
    for (belay__waiter *paused; (paused = belay__cycle_find_pause(r, self));)
        resume(r, paused);
}

static void begin_pause(belay__runner *r, belay__waiter *self, belay__waiter *target)
{
    self->paused_for = target;
    belay__list_add(&target->senders, &self->sender_node);
    update_pool(self);
    for (belay__waiter *paused; self->paused_for && (paused = belay__cycle_find_pause(r, self));)
        if (paused == self)
            end_pause(self);
        else
            resume(r, paused);
    if (self->paused_for) {
        belay__store_relaxed(self->paused, true);
        belay__store_relaxed(target->waited_for, true);
    }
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
    belay__waiter *target = belay__waiter_of(r, full);
    if (target && !is_closed(target) && !self->paused_for)
        begin_pause(r, self, target);
    unlock(r);
    /* The target may have emptied its mailbox before it could know of this pause. */
    belay__waiter_alert(r, full);
    if (!self->parker)
        return;
    while (belay__load_relaxed(self->paused) &&
           !r->system->ops->wait(r, self->parker, BELAY__NEVER)) {
    }
    lock(r);
    end_pause(self);
    unlock(r);
}

/* Returns whether it has collected the inbox. */
static bool relieve_senders(belay__runner *r)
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
    if (!mark || belay__usage_bytes(belay__load_relaxed(cell->usage)) <= low) {
        lock(r);
        resume_senders(r, &cell->extra->waiter);
        unlock(r);
    }
    return collects;
}

/* == Blocking asks == */

static void end_block(belay_system *system, belay__waiter *self)
{
    if (!self->blocked_on.id)
        return;
    self->blocked_on.id = 0;
    belay__list_remove(&self->blocked_node);
    belay__store_relaxed(system->has_blocked_askers, system->blocked_askers.first != NULL);
    if (pool_of(self))
        pool_of(self)->blocked_workers--;
    update_pool(self);
    /* Searches have ignored its requests meanwhile. */
    belay__store_relaxed(self->has_news, true);
}

static void begin_block(belay__runner *r, belay__waiter *self, belay_ref ask)
{
    self->blocked_on = ask;
    self->blocked_parker = &r->parker;
    belay__list_add(&r->system->blocked_askers, &self->blocked_node);
    belay__store_relaxed(r->system->has_blocked_askers, true);
    if (pool_of(self))
        pool_of(self)->blocked_workers++;
    end_pause(self); /* a hook may run while the actor is paused */
}

belay_err belay__waits_block(belay__runner *r, belay_ref ask)
{
    belay__waiter *self = &r->cell->extra->waiter;
    lock(r);
    if (!self->blocked_on.id)
        begin_block(r, self, ask);
    lift_pauses_on_cycles(r, self);
    bool is_deadlock = belay__cycle_is_deadlock(r, self);
    /* Ending the wait under the same lock lets the other asks on the cycle go on. */
    if (is_deadlock)
        end_block(r->system, self);
    unlock(r);
    return is_deadlock ? belay__error(BELAY_EDEADLOCK, "the target is waiting for the caller")
                       : BELAY_OK;
}

void belay__waits_unblock(belay__runner *r)
{
    lock(r);
    end_block(r->system, &r->cell->extra->waiter);
    unlock(r);
}

/* A search sets the flag first, and then reads a cell under that cell's lock. So either it sees
 * what the running actor has changed, or the actor sees the flag. */
static bool is_anybody_blocked(belay__runner *r)
{
    belay__cell_lock(r->cell);
    bool is_blocked = belay__load_relaxed(r->system->has_blocked_askers);
    belay__cell_unlock(r->cell);
    return is_blocked;
}

void belay__waits_supervision_changed(belay__runner *r)
{
    if (!is_anybody_blocked(r))
        return;
    lock(r);
    belay__awaited_askers_wake(r, belay__cell_ref(r->cell));
    unlock(r);
}

void belay__waits_worker_lost(belay__runner *r)
{
    const belay__waiter *pool = &r->cell->extra->waiter;
    if (!is_anybody_blocked(r))
        return;
    lock(r);
    if (pool->blocked_workers == belay__load_relaxed(r->cell->extra->pool->living))
        for (belay__node *node = pool->workers.first; node; node = node->next)
            belay__awaited_askers_wake(
                r, belay__cell_ref(belay__container(node, belay__waiter, worker_node)->cell));
    unlock(r);
}

/* == Requests == */

typedef struct request_list {
    belay_ref *addresses;
    size_t count;
} request_list;

static void list_request(belay_ref address, void *arg)
{
    request_list *list = arg;
    if (list->addresses)
        list->addresses[list->count] = address;
    list->count++;
}

/* Puts the list, which it takes, in place of what the actor had published. */
static void publish(belay__runner *r, belay__waiter *self, request_list list)
{
    if (!list.count && !self->request_count)
        return;
    belay_ref *before = self->requests;
    if (list.count)
        take_part(self);
    lock(r);
    self->requests = list.addresses;
    self->request_count = list.count;
    update_pool(self);
    if (list.count)
        lift_pauses_on_cycles(r, self);
    unlock(r);
    belay__free(belay__allocator_of(r->system), before);
}

static void publish_requests(belay__runner *r, belay__waiter *self)
{
    const belay__instance *instance = r->cell->instance;
    request_list list = {0};
    if (instance &&
        (r->cell->extra->mail.holding || instance->sources.count <= REQUESTS_WITHOUT_HOLD_MAX))
        belay__requests_each(r, list_request, &list);
    if (list.count) {
        list = (request_list){
            belay__malloc(belay__allocator_of(r->system), list.count * sizeof(belay_ref)), 0};
        if (list.addresses) {
            belay__requests_each(r, list_request, &list);
        } else { /* it tries again in another step */
            belay__store_relaxed(self->has_news, true);
            belay__actor_wake(r, belay__cell_ref(r->cell));
        }
    }
    publish(r, self, list);
}

/* Whether an actor with a mark still waits for an ask that the running actor was found to have. */
static bool has_awaited_ask(belay__runner *r, belay__waiter *self)
{
    /* Relaxed: if a search has stored another address meanwhile, the exchange fails. */
    uint64_t ask = belay__load_relaxed(self->awaited_ask);
    return ask && (belay__ask_is_open(r->system, (belay_ref){ask}) ||
                   !atomic_compare_exchange_strong_explicit(
                       &self->awaited_ask, &ask, 0, memory_order_relaxed, memory_order_relaxed));
}

/* Senders pause for a pool and not for its workers, so those go by their mark. */
static bool holds_up_senders(const belay__cell *cell)
{
    const belay__extra *extra = cell->extra;
    return extra->mail.holding && (belay__load_relaxed(extra->waiter.waited_for) ||
                                   (extra->its_pool && cell->spec->props.mailbox_mark_bytes));
}

bool belay__waits_step(belay__runner *r)
{
    belay__waiter *self = &r->cell->extra->waiter;
    bool has_collected = belay__load_relaxed(self->waited_for) && relieve_senders(r);
    bool was_publishing = self->is_publishing;
    self->is_publishing = (has_awaited_ask(r, self) || holds_up_senders(r->cell)) && !self->closed;
    /* Relaxed: whoever sets it from another thread wakes the actor afterwards. */
    if (!self->is_publishing)
        publish(r, self, (request_list){0});
    else if (atomic_exchange_explicit(&self->has_news, false, memory_order_relaxed) ||
             !was_publishing)
        publish_requests(r, self);
    return has_collected;
}

void belay__waits_close(belay__runner *r, belay__cell *cell)
{
    belay__waiter *self = &cell->extra->waiter;
    if (self->closed)
        return;
    belay__cell_lock(cell);
    self->closed = true;
    bool takes_part = self->takes_part;
    belay__cell_unlock(cell);
    if (!takes_part)
        return;
    publish(r, self, (request_list){0});
    lock(r);
    end_pause(self);
    resume_senders(r, self);
    unlock(r);
}
