#include "mailbox/sysmsg.h"

#include "observe/events.h"
#include "observe/incident.h"
#include "mailbox/mailbox.h"

/* Past this, further restarts of an actor that is not getting to them merge with the last. */
enum { QUEUED_MAX = 32 };

enum {
    MINOR = BELAY__ORDER_DRAIN | BELAY__ORDER_WATCHED | BELAY__ORDER_FLUSH_LOG,
    RESTART = BELAY__ORDER_RESTART | BELAY__ORDER_VERDICT | BELAY__ORDER_RETRY,
    RESUME = BELAY__ORDER_RESUME | BELAY__ORDER_RETRY,
};

belay__cell *belay__actor_lock(belay__runner *r, belay_ref ref)
{
    belay__cell *cell = belay__cell_lock_ref(r, ref);
    if (!cell || belay__cell_is_actor(cell))
        return cell;
    belay__cell_unlock(cell);
    return NULL;
}

bool belay__actor_is_forced(belay__runner *r, belay_ref actor)
{
    belay__cell *cell = belay__actor_lock(r, actor);
    bool forced = cell && cell->order_bits & BELAY__ORDER_FORCE;
    if (cell)
        belay__cell_unlock(cell);
    return forced;
}

void belay__order_unlock(belay__runner *r, belay__cell *cell, unsigned bits)
{
    cell->order_bits |= (uint16_t)bits;
    belay__cell_flag_unlock(r, cell, BELAY__HAS_SIGNALS);
    if (bits & BELAY__ORDER_FORCE)
        r->system->ops->hurry(r->system);
}

void belay__order_ref(belay__runner *r, belay_ref actor, unsigned bits)
{
    belay__cell *cell = belay__actor_lock(r, actor);
    if (cell)
        belay__order_unlock(r, cell, bits);
}

void belay__order_release(belay__runner *r, belay_ref actor, unsigned bits)
{
    belay__cell *cell = belay__actor_lock(r, actor);
    if (!cell)
        return;
    cell->order_bits &= (uint16_t)~BELAY__ORDER_HOLD;
    belay__order_unlock(r, cell, bits);
}

belay__order *belay__order_create(belay__runner *r, const belay__order *detail)
{
    belay__order *order = belay__cache_alloc(&r->ctx.cache, sizeof *order);
    if (!order)
        return NULL;
    *order = (belay__order){.cause = belay__incident_retain(detail->cause),
                            .replacement = belay__replacement_retain(detail->replacement),
                            .delay_ns = detail->delay_ns,
                            .budget_left = detail->budget_left,
                            .bits = detail->bits};
    return order;
}

void belay__order_free(belay__runner *r, belay__order *order)
{
    if (!order)
        return;
    belay__incident_release(r, order->cause);
    belay__replacement_release(r->system, order->replacement);
    belay__cache_free(&r->ctx.cache, order, sizeof *order);
}

/* Returns the order that is left over, if any. */
static belay__order *append(belay__cell *cell, belay__order *order)
{
    belay__order **link = &cell->orders;
    for (int queued = 1; *link && queued < QUEUED_MAX; queued++)
        link = &(*link)->next;
    belay__order *last = *link;
    *link = order;
    if (last) {
        order->bits |= last->bits & (BELAY__ORDER_VERDICT | BELAY__ORDER_RETRY);
        if (!order->replacement) {
            order->replacement = last->replacement;
            last->replacement = NULL;
        }
    }
    return last;
}

void belay__order_queue(belay__runner *r, belay_ref actor, belay__order *order)
{
    belay__cell *cell = belay__actor_lock(r, actor);
    if (cell && cell->order_bits & BELAY__ORDER_STOP) {
        /* Nothing revives an actor that is to stop. */
        belay__cell_unlock(cell);
    } else if (cell) {
        unsigned stop = order->bits & BELAY__ORDER_STOP;
        order = append(cell, order);
        belay__order_unlock(r, cell, stop);
    }
    belay__order_free(r, order);
}

void belay__order_give(belay__runner *r, belay_ref actor, const belay__order *detail)
{
    belay__order *order = belay__order_create(r, detail);
    if (order) {
        belay__order_queue(r, actor, order);
        return;
    }
    /* A bare restart would bring back what was to be replaced. */
    if (detail->replacement)
        belay__log_here(r, BELAY_ERROR, "there is no memory for a replacement, so the actor stops");
    bool stops = detail->replacement || detail->bits & BELAY__ORDER_STOP;
    belay__order_ref(r, actor, stops ? BELAY__ORDER_STOP : detail->bits);
}

belay__gate *belay__report_quietly(belay__runner *r, belay__cell *child, unsigned bits)
{
    belay__cell *parent = belay__cell_at(r->system, child->parent);
    belay__cell_lock(r, parent);
    if (!child->report_bits) {
        /* A ring: the latest points to the earliest. */
        uint32_t index = belay__cell_index(child);
        belay__cell *latest = belay__cell_or_null(r->system, parent->reports);
        child->next_report = latest ? latest->next_report : index;
        if (latest)
            latest->next_report = index;
        parent->reports = index;
    }
    child->report_bits |= (uint8_t)bits;
    belay__gate *sleeper = belay__cell_flag(r, parent, BELAY__HAS_SIGNALS);
    belay__cell_unlock(parent);
    return sleeper;
}

void belay__report(belay__runner *r, belay__cell *child, unsigned bits)
{
    belay__gate_wake(belay__report_quietly(r, child, bits));
}

static void take_report(belay_system *system, belay__cell *cell, belay__signal *signal)
{
    belay__cell *latest = belay__cell_at(system, cell->reports);
    belay__cell *child = belay__cell_at(system, latest->next_report);
    if (child == latest)
        cell->reports = BELAY__NO_CELL;
    else
        latest->next_report = child->next_report;
    signal->child = child;
    signal->bits = child->report_bits;
    child->report_bits = 0;
    if (signal->bits & BELAY__REPORT_BORN)
        system->unlinked--;
}

static belay__life_event event_of(unsigned bits)
{
    if (bits & BELAY__ORDER_STOP)
        return BELAY__ON_STOP;
    return bits & BELAY__ORDER_VERDICT ? BELAY__ON_RESTART : BELAY__ON_RESTART_ALONG;
}

static belay__life_event take_bits(belay__cell *cell, belay__signal *signal, unsigned mask,
                                   belay__life_event event)
{
    signal->bits = cell->order_bits & mask;
    cell->order_bits &= (uint16_t)~mask;
    return event;
}

/* Fills in the rest of the zeroed `signal`, and returns its event. A hold comes first and a release
 * last, so that no child runs between two orders. Restarts that were ordered before a stop still
 * happen, as in Akka. */
static belay__life_event choose(belay_system *system, belay__cell *cell, belay__life life,
                                belay__signal *signal)
{
    unsigned bits = cell->order_bits;
    bool steady = belay__life_is_steady(life);
    if (bits & BELAY__ORDER_ABANDONED)
        return take_bits(cell, signal, BELAY__ORDER_ABANDONED, BELAY__ON_ABANDONED);
    if (bits & MINOR)
        return take_bits(cell, signal, MINOR, BELAY__ON_NOTHING);
    if (bits & BELAY__ORDER_FORCE && !(cell->flags & BELAY__IS_FORCED)) {
        signal->bits = BELAY__ORDER_FORCE;
        return BELAY__ON_NOTHING;
    }
    if (bits & BELAY__ORDER_HOLD && !life.held)
        return BELAY__ON_HOLD;
    if (steady && cell->orders) {
        signal->order = cell->orders;
        signal->bits = signal->order->bits;
        cell->orders = signal->order->next;
        return event_of(signal->bits);
    }
    if (bits & BELAY__ORDER_STOP && (steady || life.phase == BELAY__CLEARING))
        return BELAY__ON_STOP;
    if (steady && bits & BELAY__ORDER_RESTART)
        return take_bits(cell, signal, bits & BELAY__ORDER_VERDICT ? RESTART : BELAY__ORDER_RESTART,
                         event_of(bits));
    if (steady && bits & BELAY__ORDER_RESUME)
        return take_bits(cell, signal, RESUME, BELAY__ON_RESUME);
    if (bits & BELAY__ORDER_BACKOFF_OVER)
        return take_bits(cell, signal, BELAY__ORDER_BACKOFF_OVER, BELAY__ON_BACKOFF_OVER);
    if (!(bits & BELAY__ORDER_HOLD) && life.held)
        return BELAY__ON_RELEASE;
    if (cell->reports != BELAY__NO_CELL)
        take_report(system, cell, signal);
    return BELAY__ON_NOTHING;
}

static void unflag(belay__cell *cell)
{
    belay__cell_set_key(cell, belay__peek(cell->key) & ~BELAY__HAS_SIGNALS);
}

bool belay__signal_take(belay__runner *r, belay__signal *signal)
{
    belay__cell *cell = r->cell;
    belay__life life = belay__cell_life(cell);
    *signal = (belay__signal){0};
    belay__cell_lock(r, cell);
    belay__life_event event = choose(r->system, cell, life, signal);
    bool taken = event || signal->bits;
    bool orders_left = cell->orders || cell->order_bits & ~BELAY__ORDER_HOLD;
    bool hold_differs = life.held != (bool)(cell->order_bits & BELAY__ORDER_HOLD);
    if (!taken || !(orders_left || hold_differs || cell->reports != BELAY__NO_CELL))
        unflag(cell);
    belay__cell_unlock(cell);
    signal->event = event;
    if (!taken && orders_left && life.phase < BELAY__STOPPING)
        cell->flags |= BELAY__IS_DEFERRING;
    return taken;
}

void belay__signals_defer(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__cell_lock(r, cell);
    unflag(cell);
    bool forced = cell->order_bits & BELAY__ORDER_FORCE;
    belay__cell_unlock(cell);
    cell->flags |= BELAY__IS_DEFERRING | (forced ? BELAY__IS_FORCED : 0);
}

void belay__signals_recall(belay__runner *r)
{
    r->cell->flags &= (uint16_t)~BELAY__IS_DEFERRING;
    belay__cell_lock(r, r->cell);
    belay__order_unlock(r, r->cell, 0);
}
