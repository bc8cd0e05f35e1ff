#include "supervise/pool.h"

#include "base/error.h"
#include "mailbox/pool_queue.h"
#include "mailbox/sysmsg.h"
#include "observe/incident.h"
#include "supervise/pool_breaker.h"
#include "supervise/spawn.h"
#include "worker/alarm.h"

/* == Supervising the workers == */

/* The strategy of a pool that was given none, if its workers' wrapper can escalate. What the
 * wrapper escalates goes on upwards, and the default strategy decides the rest. */
static void pass_escalations_on(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    (void)state;
    const belay__incident *incident = ((const belay__runner *)ctx)->turn.borrowed_incident;
    size_t steps = belay__incident_steps_kept(incident);
    int index = belay__policy_match(&belay__default_strategy, c->failure);
    if (index < 0 || (steps && incident->steps[steps - 1].supervisor.id == c->child.id))
        rule->decision = BELAY_ESCALATE;
    else
        *rule = belay__default_strategy.rules[index];
}

static bool can_escalate(const belay_strategy *wrapper)
{
    for (size_t i = 0; wrapper && i < wrapper->rule_count; i++)
        if (wrapper->rules[i].decision == BELAY_ESCALATE ||
            wrapper->rules[i].when_spent == BELAY_ESCALATE)
            return true;
    return wrapper && wrapper->decide;
}

/* False when memory has run out. */
static bool choose_strategy(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__spec *given = cell->spec, *spec;
    if (given->props.strategy || !can_escalate(given->worker->props.wrapper))
        return true;
    if (belay__spec_add_decider(r->system, given, pass_escalations_on, &spec))
        return false;
    belay__cell_lock(cell);
    cell->spec = spec;
    belay__cell_unlock(cell);
    belay__spec_release(r->system, given);
    return true;
}

/* == The workers == */

static belay__pool *create_pool(belay__runner *r)
{
    belay__cell *cell = r->cell;
    uint32_t size = cell->spec->props.pool_size;
    belay__pool *pool =
        belay__zalloc(belay__allocator_of(r->system), sizeof *pool + size * sizeof *pool->slots);
    if (!pool)
        return NULL;
    pool->cell = cell;
    pool->size = size;
    pool->first_idle = BELAY__NO_SLOT;
    belay__cell_lock(cell);
    cell->extra->pool = pool;
    belay__cell_unlock(cell);
    return pool;
}

void belay__pool_start(belay__runner *r)
{
    belay__pool *pool = r->cell->extra->pool ? r->cell->extra->pool : create_pool(r);
    if (!pool || !choose_strategy(r)) {
        belay__out_of_memory(&r->ctx);
        return;
    }
    belay__breaker_configure(r);
    /* A replacement may have a key, so the mail is shared out afresh. */
    belay__pool_queue_reclaim(r);
    for (uint32_t i = 0; i < pool->size; i++) {
        if (pool->slots[i].worker)
            continue;
        belay__cell *worker;
        belay_err err = belay__spawn_worker(r, &worker);
        if (err) {
            belay__fail(&r->ctx, err == BELAY_ENOMEM ? "memory" : "start", "no worker: %s",
                        err == BELAY_ENOMEM ? belay_strerror(err) : belay_last_error());
            return;
        }
        worker->flags |= BELAY__IS_WORKER;
        worker->extra->slot = i;
        worker->extra->its_pool = pool;
        pool->slots[i].worker = worker;
        belay__store_relaxed(pool->living, belay__load_relaxed(pool->living) + 1);
        belay__spawn_commit(r, worker);
    }
}

void belay__pool_offer(belay__runner *r, belay__cell *worker)
{
    belay__pool *pool = r->cell->extra->pool;
    belay__pool_slot *entry = &pool->slots[worker->extra->slot];
    if (entry->listed)
        return;
    entry->listed = true;
    entry->next_idle = pool->first_idle;
    pool->first_idle = worker->extra->slot;
}

/* A pool that has workers cannot stop in one step, because it has to wait for them. */
void belay__pool_prepare_step(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    if (!pool || (cell->child_count && belay__life_is_active(belay__cell_life(cell))))
        return;
    belay__pool_queue_reclaim(r);
    belay__alarm_cancel(r->system, &pool->half_open);
}

/* Sequentially consistent, and pairs with claim() in actor/pool_dispatch.c. If a worker empties its
 * mailbox just as the pool looks at it, either the pool finds room there, or the worker sees the
 * claim and reports again. */
void belay__pool_set_idle(belay__runner *r, bool idle)
{
    _Atomic bool *is_idle = &r->cell->extra->idle;
    if (atomic_load(is_idle) != idle && !atomic_exchange(is_idle, idle) && idle)
        belay__report(r, r->cell, BELAY__REPORT_IDLE);
}

void belay__pool_note(belay__runner *r, bool handled)
{
    if (handled)
        belay__breaker_note(r, r->cell->extra->its_pool, BELAY__CALL_SUCCEEDED);
    else
        belay__breaker_note_failure(r);
}
