#include "mailbox/wait_graph.h"

#include "cell/pool.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"

/* A search keeps its stack in the waiters, so that it needs no memory and a chain of waits may have
 * any length. */
typedef struct search {
    belay__runner *r;
    belay__waiter *origin; /* NULL: it only wakes the askers that it reaches */
    uint64_t id;
    bool is_strict; /* it leaves out pauses and requests, which may end in other ways */
    bool spreads;   /* those who have the asks on its way are to publish their requests */
    belay__waiter *stack;

    bool has_cycle;
    belay__waiter *pause; /* on a cycle */
    bool passes_pool;
    bool has_way_out; /* somebody on the way does not wait */
} search;

void belay__waiter_alert(belay__runner *r, belay_ref actor)
{
    /* Only the flag for system messages gets a shared actor off the scheduler's fast path. */
    belay__cell *cell = belay__cell_lock_ref(r->system, actor);
    if (cell)
        belay__cell_notify_unlock(r, cell,
                                  cell->spec->props.placement == BELAY_SHARED ? BELAY__HAS_SYSMSGS
                                                                              : BELAY__HAS_MAIL);
}

belay__waiter *belay__waiter_of(belay__runner *r, belay_ref actor)
{
    belay__cell *cell = belay__ref_is_ask(actor) ? NULL : belay__cell_lock_ref(r->system, actor);
    if (!cell)
        return NULL;
    belay__waiter *waiter = cell->extra ? &cell->extra->waiter : NULL;
    if (waiter && !waiter->closed)
        waiter->takes_part = true;
    else if (waiter && !waiter->blocked_on.id) /* a stop hook may still block */
        waiter = NULL;
    belay__cell_unlock(cell);
    return waiter;
}

/* `pause` is a paused waiter on the way here, or NULL. A waiter is visited a second time only if
 * the first way to it had none. */
static void reach(search *s, belay__waiter *waiter, belay__waiter *pause)
{
    if (!s->origin) {
        belay__parker_wake(belay__parker_unpark(waiter->blocked_parker));
    } else if (waiter == s->origin) {
        s->has_cycle = true;
        s->pause = s->pause ? s->pause : pause;
    } else if (waiter->search != s->id || (pause && !waiter->pause_behind)) {
        waiter->search = s->id;
        waiter->pause_behind = pause;
        if (!waiter->is_stacked) {
            waiter->is_stacked = true;
            waiter->next_stacked = s->stack;
            s->stack = waiter;
        }
    }
}

/* == Waits that come from supervision == */

/* A living actor keeps its ancestors alive, so their cells can be read. */
static bool is_below(const belay_system *system, const belay__cell *cell, belay_ref ancestor)
{
    while ((cell = belay__cell_or_null(system, cell->parent)))
        if (belay__cell_ref(cell).id == ancestor.id)
            return true;
    return false;
}

static bool reach_blocked_descendants(search *s, belay_ref actor, belay__waiter *pause)
{
    bool has_any = false;
    for (belay__node *node = s->r->system->blocked_askers.first; node; node = node->next) {
        belay__waiter *asker = belay__container(node, belay__waiter, blocked_node);
        if (is_below(s->r->system, asker->cell, actor)) {
            has_any = true;
            reach(s, asker, pause);
        }
    }
    return has_any;
}

static belay__waiter *blocked_waiter(const belay__cell *locked)
{
    return locked->extra && locked->extra->waiter.blocked_on.id ? &locked->extra->waiter : NULL;
}

static bool is_ending_children(const belay__cell *locked)
{
    belay__phase phase = belay__cell_life(locked).phase;
    return phase == BELAY__STOPPING ||
           (phase == BELAY__CLEARING && !locked->spec->props.keep_children);
}

/* The parent, if the locked actor cannot go on until that has taken a step; or else nobody. */
static belay_ref awaited_parent(const belay_system *system, const belay__cell *cell)
{
    belay__cell *parent = belay__cell_or_null(system, cell->parent);
    belay__life life = belay__cell_life(cell);
    if (!parent || belay__cell_is_awaited(cell) || life.phase >= BELAY__STOPPING)
        return (belay_ref){0};
    bool waits = life.suspended && cell->directive_bits & BELAY__DIRECTIVE_SUSPEND;
    if (!waits && life.awaiting) {
        belay__cell_lock_ancestor(parent);
        /* The notes are the parent's own, but it cannot change them while it is blocked. */
        waits = cell->report_bits & BELAY__REPORT_FAILED ||
                (blocked_waiter(parent) && cell->notes & BELAY__NOTE_UNDECIDED);
        belay__cell_unlock(parent);
    }
    return waits ? belay__cell_ref(parent) : (belay_ref){0};
}

/* Supervision reaches an actor that is paused or holds its mail, so only a blocked one can hold it
 * up. Returns whether there is any. */
static bool follow_supervision(search *s, belay_ref actor, belay__waiter *pause)
{
    for (belay__cell *cell; actor.id && (cell = belay__actor_lock(s->r->system, actor));) {
        belay__waiter *asker = blocked_waiter(cell);
        bool ends_children = is_ending_children(cell);
        belay_ref parent = awaited_parent(s->r->system, cell);
        belay__cell_unlock(cell);
        if (asker) {
            reach(s, asker, pause);
            return true;
        }
        if (ends_children)
            return reach_blocked_descendants(s, actor, pause);
        actor = parent;
    }
    return false;
}

void belay__awaited_askers_wake(belay__runner *r, belay_ref actor)
{
    follow_supervision(&(search){.r = r}, actor, NULL);
}

/* == Waits for mail to be handled == */

static void follow_ask(search *s, belay_ref ask, belay__waiter *pause)
{
    belay_ref holder = belay__ask_trace(s->r, ask);
    belay__waiter *waiter = holder.id ? belay__waiter_of(s->r, holder) : NULL;
    if (!waiter) {
        s->has_way_out |= !follow_supervision(s, holder, pause);
        return;
    }
    reach(s, waiter, pause);
    /* Relaxed: the alert takes the cell's lock. */
    if (s->spreads && waiter != s->origin && !waiter->parker &&
        !atomic_exchange_explicit(&waiter->awaited_ask, ask.id, memory_order_relaxed))
        belay__waiter_alert(s->r, holder);
}

/* Any one worker may be the one that a pool's mail waits for. But a strict search passes a pool
 * only if all its workers are blocked. Returns whether it has passed. */
static bool follow_workers(search *s, const belay__waiter *pool, belay__waiter *pause)
{
    if (!pool->workers.first)
        return false;
    if (s->is_strict &&
        pool->blocked_workers < belay__load_relaxed(pool->cell->extra->pool->living))
        return false;
    s->passes_pool = true;
    for (belay__node *node = pool->workers.first; node; node = node->next)
        reach(s, belay__container(node, belay__waiter, worker_node), pause);
    return true;
}

static void follow(search *s, belay__waiter *waiter, belay__waiter *pause)
{
    if (waiter->blocked_on.id) {
        follow_ask(s, waiter->blocked_on, pause);
        return;
    }
    bool waits = !belay__life_is_active(belay__cell_life(waiter->cell)) &&
                 follow_supervision(s, belay__cell_ref(waiter->cell), pause);
    waits |= follow_workers(s, waiter, pause);
    s->has_way_out |= !waits;
    if (s->is_strict)
        return;
    if (waiter->paused_for)
        reach(s, waiter->paused_for, pause ? pause : waiter);
    for (size_t i = 0; i < waiter->request_count; i++)
        follow_ask(s, waiter->requests[i], pause);
}

static void run(search *s)
{
    s->id = ++s->r->system->wait_searches;
    follow(s, s->origin, NULL);
    for (belay__waiter *waiter; (waiter = s->stack);) {
        s->stack = waiter->next_stacked;
        waiter->is_stacked = false;
        follow(s, waiter, waiter->pause_behind);
    }
}

belay__waiter *belay__cycle_find_pause(belay__runner *r, belay__waiter *origin)
{
    search s = {.r = r,
                .origin = origin,
                .spreads = origin->cell->spec->props.mailbox_mark_bytes ||
                           belay__load_relaxed(origin->awaited_ask)};
    run(&s);
    return s.pause;
}

/* An ask to a pool needs only one worker, so a cycle through a pool is not enough by itself. */
bool belay__cycle_is_deadlock(belay__runner *r, belay__waiter *origin)
{
    search s = {.r = r, .origin = origin, .is_strict = true};
    run(&s);
    return s.has_cycle && !(s.passes_pool && s.has_way_out);
}
