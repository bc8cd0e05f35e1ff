#include "actor/pool_dispatch.h"

#include "actor/turn.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/dispose.h"
#include "mailbox/mailbox.h"
#include "mailbox/pool_queue.h"
#include "mailbox/sysmsg.h"
#include "observe/log.h"
#include "supervise/pool.h"
#include "supervise/pool_breaker.h"

/* The queue has to last while the pool waits for its thread. */
enum { QUEUED_PER_WORKER = 64, QUEUED_MAX = 8192 };

/* == Choosing a worker == */

typedef struct key_call {
    uint64_t (*key_of)(const belay_msg *msg);
    const belay_msg *msg;
    uint64_t key;
} key_call;

static void call_key_of(void *arg)
{
    key_call *call = arg;
    call->key = call->key_of(call->msg);
}

/* `pool_key` is user code, so it runs as a callback on the message. */
static uint64_t key_for(belay__runner *r, belay__envelope *envelope)
{
    belay__turn_open(r, envelope);
    key_call call = {r->cell->spec->props.pool_key, &r->ctx.msg, 0};
    belay__ctx_call(&r->ctx, (belay__cleanup){call_key_of, &call});
    belay__turn_open(r, NULL);
    return call.key;
}

/* The keys of a worker that has stopped go to the next one that lives. */
static belay__cell *worker_for_key(const belay__pool *pool, uint64_t key)
{
    size_t i = belay__random(&key) % pool->size;
    while (!pool->slots[i].worker)
        i = (i + 1) % pool->size;
    return pool->slots[i].worker;
}

/* The worker is no longer idle, and will report when it is again. */
static void claim(belay__cell *worker)
{
    atomic_store(&worker->extra->idle, false);
}

/* The first listed worker that is still idle, or NULL. Those before it leave the list. */
static belay__cell *idle_worker(belay__pool *pool)
{
    while (pool->first_idle != BELAY__NO_SLOT) {
        belay__pool_slot *entry = &pool->slots[pool->first_idle];
        if (entry->worker && atomic_load(&entry->worker->extra->idle))
            return entry->worker;
        entry->listed = false;
        pool->first_idle = entry->next_idle;
    }
    return NULL;
}

/* A worker may have found the queue empty or closed just before it was filled or opened. */
static void wake_idle_workers(belay__runner *r, belay__pool *pool)
{
    for (belay__cell *worker; pool->queued && (worker = idle_worker(pool));) {
        claim(worker);
        belay__actor_wake(r, worker->extra->self);
    }
}

/* == Asks that go no further == */

static void turn_away(belay__runner *r, const belay__pool *pool, belay__envelope *ask)
{
    belay_ref self = pool->cell->extra->self;
    bool has_ended = !belay__ask_is_open(r->system, ask->sender);
    if (r->cell != pool->cell)
        belay__ask_pass(r, ask->sender, self);
    belay__envelope_dispose(r, ask,
                            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                               .actor = self,
                                               .reason = has_ended ? "the ask had ended"
                                                                   : "the circuit breaker is open",
                                               .error = BELAY_EUNAVAILABLE});
}

/* The pool holds its mail for this one look, and only asks pass a pool's hold. */
static belay__outcome refuse_next_ask(belay__runner *r, const belay__pool *pool)
{
    belay__mail_hold(r, BELAY__HOLD_ASKED, true);
    belay__envelope *ask = belay__mail_take(r, true);
    belay__mail_hold(r, BELAY__HOLD_ASKED, false);
    if (!ask)
        return BELAY__IDLE;
    turn_away(r, pool, ask);
    return BELAY__MORE;
}

static bool breaker_is_open(belay__pool *pool)
{
    if (!belay__load_relaxed(pool->has_breaker))
        return false;
    belay__cell_lock(pool->cell);
    bool is_open = pool->breaker.state == BELAY__BREAKER_OPEN;
    belay__cell_unlock(pool->cell);
    return is_open;
}

/* Only the first look counts. After that the worker may have answered the ask, and may still want
 * to stash or retry its message. */
bool belay__pool_admits(belay__runner *r, belay__envelope *envelope)
{
    belay__extended *extended = belay__extended_of(envelope);
    if (!extended || !extended->is_pool_ask)
        return true;
    extended->is_pool_ask = false;
    belay__pool *pool = r->cell->extra->its_pool;
    if (belay__ask_is_open(r->system, envelope->sender) && !breaker_is_open(pool))
        return true;
    turn_away(r, pool, envelope);
    return false;
}

/* == Passing mail on == */

/* Prepares a message for a worker. False if it was an ask that has ended, which is then gone. */
static bool accept(belay__runner *r, belay__pool *pool, belay__envelope *envelope)
{
    if (!belay__ref_is_ask(envelope->sender))
        return true;
    belay__extended_of(envelope)->is_pool_ask = true;
    if (belay__load_relaxed(pool->has_breaker)
            ? belay__ask_report_to(r, envelope->sender, belay__cell_ref(r->cell))
            : belay__ask_is_open(r->system, envelope->sender))
        return true;
    turn_away(r, pool, envelope);
    belay__breaker_note(r, pool, BELAY__CALL_INCONCLUSIVE);
    return false;
}

static belay__outcome put_back(belay__runner *r, belay__envelope *envelope, belay__outcome outcome)
{
    belay__mail_return(r, belay__envelopes_of(envelope));
    return outcome;
}

static belay__outcome count_passed(belay__cell *cell)
{
    belay__store_relaxed(cell->handled, belay__load_relaxed(cell->handled) + 1);
    return BELAY__MORE;
}

/* False if the worker has no room. It then reports when it is idle, which wakes the pool. */
static bool send_to(belay__runner *r, belay__cell *worker, belay__envelope *envelope, unsigned how)
{
    claim(worker);
    return belay__deliver(r, worker->extra->self, envelope, how | BELAY_NO_WAIT) == BELAY_OK;
}

/* All copies are made first, so that without memory the message can wait as a whole. */
static belay__outcome send_to_all(belay__runner *r, belay__pool *pool, belay__envelope *envelope)
{
    if (pool->queued) /* the mail before it goes first */
        return put_back(r, envelope, BELAY__IDLE);
    belay_msg msg = belay__envelope_view(envelope);
    belay__envelopes copies = {0};
    for (uint32_t count = 1; count < r->cell->child_count; count++) {
        belay__envelope *copy = belay__envelope_create_for_all(&r->ctx.cache, &msg, msg.sender);
        if (!copy) {
            while (copies.last)
                belay__envelope_free(r, belay__envelopes_pop(&copies));
            return put_back(r, envelope, BELAY__LATER);
        }
        belay__envelopes_add(&copies, copy);
    }
    belay__envelopes_add(&copies, envelope);
    for (uint32_t i = 0; i < pool->size; i++) {
        belay__cell *worker = pool->slots[i].worker;
        belay__envelope *copy = worker && copies.last ? belay__envelopes_pop(&copies) : NULL;
        if (copy && !send_to(r, worker, copy, 0))
            belay__envelope_free(r, copy); /* the refusal has been reported */
    }
    return count_passed(r->cell);
}

/* Queues `first` and the mail after it, up to `room` messages in all. It stops at a pill or a
 * message for all, which have to wait until the queue is empty. */
static void fill_queue(belay__runner *r, belay__pool *pool, belay__envelope *first, uint32_t room)
{
    belay__envelopes batch = belay__envelopes_of(first);
    uint32_t count = 1;
    belay__mailbox_count(r->cell, belay__envelope_usage(first));
    for (belay__envelope *next; --room && (next = belay__mail_take(r, false));) {
        if (belay__envelope_is_for_all(next)) {
            belay__mail_return(r, belay__envelopes_of(next));
            break;
        }
        if (!accept(r, pool, next))
            continue;
        count++;
        belay__mailbox_count(r->cell, belay__envelope_usage(next));
        belay__envelopes_add(&batch, next);
    }
    belay__pool_queue_add(r, batch, count);
}

static belay__outcome pass_on(belay__runner *r, belay__pool *pool, bool is_trial)
{
    uint32_t limit = (uint32_t)belay__min((uint64_t)pool->size * QUEUED_PER_WORKER, QUEUED_MAX);
    /* A trial that was inconclusive may have left a message in the queue. */
    belay__envelope *envelope =
        pool->queued > (is_trial ? 0 : limit / 2) ? NULL : belay__mail_take(r, !pool->queued);
    if (!envelope)
        return BELAY__IDLE;
    if (belay__envelope_is_for_all(envelope))
        return send_to_all(r, pool, envelope);
    if (is_trial)
        belay__breaker_begin_trial(r);
    if (!accept(r, pool, envelope))
        return BELAY__MORE;

    bool is_keyed = r->cell->spec->props.pool_key;
    belay__cell *worker = is_keyed       ? worker_for_key(pool, key_for(r, envelope))
                          : pool->queued ? NULL
                                         : idle_worker(pool);
    if (!worker) {
        fill_queue(r, pool, envelope, is_trial ? 1 : limit - pool->queued);
        return BELAY__MORE;
    }
    /* A trial must not come back, or the breaker would wait for its result for ever. */
    if (send_to(r, worker, envelope, is_keyed && !is_trial ? BELAY__IF_ROOM : BELAY__RESERVED))
        return count_passed(r->cell);
    return put_back(r, envelope, BELAY__IDLE);
}

belay__outcome belay__pool_step(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    if (!cell->child_count) {
        if (!(cell->flags & BELAY__IS_DRAINING))
            belay__log_here(r, BELAY_ERROR, "the pool stops, as its last worker has");
        belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_STOP);
        return BELAY__MORE;
    }
    belay__pool_queue_update(r);
    belay__admission admission = belay__breaker_check(r);
    if (admission == BELAY__AWAIT_DECISION)
        return BELAY__IDLE;
    wake_idle_workers(r, pool);
    return admission == BELAY__REFUSE ? refuse_next_ask(r, pool)
                                      : pass_on(r, pool, admission == BELAY__ADMIT_TRIAL);
}
