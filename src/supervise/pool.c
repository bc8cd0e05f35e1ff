#include "supervise/pool.h"

#include "base/error.h"
#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "supervise/spawn.h"

void belay__pool_start(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    const belay_props *props = &r->cell->spec->props;
    if (!extra->pool) {
        extra->pool =
            belay__zalloc(belay__allocator_of(r->system),
                          sizeof(belay__pool) + props->pool_size * sizeof(belay__pool_slot));
        if (!extra->pool) {
            belay__out_of_memory(&r->ctx);
            return;
        }
        extra->pool->size = props->pool_size;
        extra->pool->first_idle = BELAY__NO_SLOT;
    }
    belay__pool *pool = extra->pool;
    belay__store_relaxed(pool->breaker, props->pool_breaker);
    belay__store_relaxed(pool->failures, 0);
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

void belay__pool_lose(belay__runner *r, belay__cell *worker)
{
    r->cell->extra->pool->slots[worker->extra->slot].worker = NULL;
}

/* Sequentially consistent, as in claim() in actor/pool_dispatch.c: a worker that empties its
 * mailbox just as the pool finds it full either is seen to be empty, or sees that it must report
 * again. */
void belay__pool_set_idle(belay__runner *r, bool idle)
{
    if (!atomic_exchange(&r->cell->extra->idle, idle) && idle)
        belay__report(r, r->cell, BELAY__REPORT_IDLE);
}

/* Relaxed throughout: the count only steers, and the pool is woken when it matters. */
void belay__pool_note(belay__runner *r, bool handled)
{
    belay__pool *pool = r->cell->extra->its_pool;
    uint32_t breaker = belay__load_relaxed(pool->breaker),
             failures = belay__load_relaxed(pool->failures);
    if (handled && failures)
        belay__store_relaxed(pool->failures, 0);
    else if (!handled && failures < breaker &&
             atomic_fetch_add_explicit(&pool->failures, 1, memory_order_relaxed) + 1 >= breaker)
        belay__actor_wake(r, belay__cell_ref(belay__cell_at(r->system, r->cell->parent)));
}
