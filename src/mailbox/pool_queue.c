#include "mailbox/pool_queue.h"

#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/mailbox.h"

void belay__pool_queue_add(belay__runner *r, belay__envelopes envelopes, uint32_t count)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    pool->queued += count;
    /* What the pool has sent to its workers must reach them before they can take later mail. */
    belay__outbox_flush(r);
    belay__cell_lock(cell);
    pool->queue = belay__envelopes_join(pool->queue, envelopes);
    belay__store_relaxed(pool->has_queue, true);
    belay__cell_unlock(cell);
}

static void subtract_taken(belay__pool *pool)
{
    belay__cell *cell = pool->cell;
    uint64_t count = belay__usage_count(pool->taken_usage);
    belay__mailbox_discount(cell, pool->taken_usage);
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + count);
    pool->queued -= (uint32_t)count;
    pool->taken_usage = 0;
}

void belay__pool_queue_update(belay__runner *r)
{
    belay__pool *pool = r->cell->extra->pool;
    if (!pool->queued)
        return;
    belay__cell_lock(r->cell);
    subtract_taken(pool);
    belay__cell_unlock(r->cell);
}

void belay__pool_queue_reclaim(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    if (!pool->queued)
        return;
    belay__cell_lock(cell);
    subtract_taken(pool);
    belay__envelopes queue = belay__envelopes_take_all(&pool->queue);
    belay__store_relaxed(pool->has_queue, false);
    belay__cell_unlock(cell);
    pool->queued = 0;
    belay__mail_restore(r);
    cell->mailbox = belay__envelopes_join(queue, cell->mailbox);
}

bool belay__pool_queue_take(belay__runner *r)
{
    belay__cell *worker = r->cell;
    belay__pool *pool = worker->extra->its_pool;
    /* Relaxed: a worker that misses the mail reports itself idle, and the pool then wakes it. */
    if (!belay__load_relaxed(pool->has_queue))
        return false;
    belay__outbox_flush(r);
    belay__cell_lock(pool->cell);
    /* Mail that has reached the worker meanwhile may be older than the queue's. */
    if (!pool->queue.last || !belay__breaker_lets_work(&pool->breaker) ||
        belay__cell_key(worker) & BELAY__HAS_WORK) {
        belay__cell_unlock(pool->cell);
        return false;
    }
    belay__envelope *envelope = belay__envelopes_pop(&pool->queue);
    uint64_t usage = belay__envelope_usage(envelope);
    bool is_first = !pool->taken_usage;
    pool->taken_usage += usage;
    if (!pool->queue.last)
        belay__store_relaxed(pool->has_queue, false);
    if (is_first)
        belay__cell_notify_unlock(r, pool->cell, BELAY__HAS_MAIL);
    else
        belay__cell_unlock(pool->cell);

    if (belay__ref_is_ask(envelope->sender))
        belay__ask_pass(r, envelope->sender, belay__cell_ref(worker));
    belay__envelopes_add(&worker->mailbox, envelope);
    belay__mailbox_count(worker, usage);
    return true;
}
