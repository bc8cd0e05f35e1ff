#include "actor/pool_dispatch.h"

#include "actor/turn.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "mailbox/dispose.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "observe/log.h"
#include "supervise/pool.h"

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

static bool claim(belay__cell *worker)
{
    return atomic_exchange(&worker->extra->idle, false);
}

static bool breaker_is_open(belay__pool *pool)
{
    uint32_t breaker = belay__load_relaxed(pool->breaker);
    return breaker && belay__load_relaxed(pool->failures) >= breaker;
}

/* The first worker that is still idle. It stays listed. */
static belay__cell *idle_worker(belay__pool *pool)
{
    while (pool->first_idle != BELAY__NO_SLOT) {
        belay__pool_slot *entry = &pool->slots[pool->first_idle];
        if (entry->worker && entry->worker->extra->idle)
            return entry->worker;
        entry->listed = false;
        pool->first_idle = entry->next_idle;
    }
    return NULL;
}

static belay__cell *worker_for_key(const belay__pool *pool, uint64_t key)
{
    size_t i = belay__random(&key) % pool->size;
    while (!pool->slots[i].worker)
        i = (i + 1) % pool->size;
    return pool->slots[i].worker;
}

static void turn_away(belay__runner *r, belay__envelope *envelope, const char *reason,
                      belay_err error)
{
    belay__envelope_dispose(r, envelope,
                            &(belay__disposal){.fate = BELAY__UNDELIVERED,
                                               .actor = belay__cell_ref(r->cell),
                                               .reason = reason,
                                               .error = error});
}

static belay__outcome lend(belay__runner *r, belay__envelope *envelope, belay__cell *worker,
                           unsigned how)
{
    BELAY__ASSERT(worker);
    claim(worker);
    if (belay__deliver(r, belay__cell_ref(worker), envelope, how | BELAY_NO_WAIT) == BELAY_OK) {
        belay__store_relaxed(r->cell->handled, belay__load_relaxed(r->cell->handled) + 1);
        return BELAY__MORE;
    }
    belay__mail_return(r, belay__envelopes_of(envelope));
    return BELAY__IDLE;
}

belay__outcome belay__pool_step(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    bool is_keyed = cell->spec->props.pool_key;
    if (!cell->child_count) {
        if (!(cell->flags & BELAY__IS_DRAINING))
            belay__log_here(r, BELAY_ERROR, "the pool stops, as its last worker has");
        belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_STOP);
        return BELAY__MORE;
    }
    belay__cell *worker = is_keyed ? NULL : idle_worker(pool);
    bool open = breaker_is_open(pool);
    if (!worker && !is_keyed && !open)
        return BELAY__IDLE;
    /* Without a worker it holds its mail, which for a pool lets only asks through. */
    cell->extra->mail.holding = !worker && !is_keyed;
    belay__envelope *envelope = belay__mail_take(r, true);
    cell->extra->mail.holding = false;
    if (!envelope)
        return BELAY__IDLE;

    bool is_ask = belay__ref_is_ask(envelope->sender);
    if (is_keyed)
        worker = worker_for_key(pool, key_for(r, envelope));
    if (is_ask && !belay__ask_is_open(r->system, envelope->sender))
        turn_away(r, envelope, "the ask had ended", BELAY_ETIMEOUT);
    else if (is_ask && open && !(worker && worker->extra->idle))
        turn_away(r, envelope, "the circuit breaker is open", BELAY_EUNAVAILABLE);
    else /* only asks pass the hold, so there is a worker */
        return lend(r, envelope, worker, is_keyed ? BELAY__IF_ROOM : BELAY__RESERVED);
    return BELAY__MORE;
}
