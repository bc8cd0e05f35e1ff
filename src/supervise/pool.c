#include "supervise/pool.h"

#include "mailbox/ask.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "supervise/children.h"
#include "supervise/executor.h"

#define NO_SLOT UINT32_MAX

typedef struct slot {
    belay__cell *worker; /* NULL once it has stopped */
    uint32_t next_idle;
    bool listed;
} slot;

struct belay__pool {
    _Atomic uint32_t failures; /* in a row; the workers count them */
    _Atomic uint32_t breaker;
    uint32_t size;
    uint32_t first_idle;
    slot slots[];
};

void belay__pool_start(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    const belay_props *props = &r->cell->spec->props;
    if (!extra->pool) {
        extra->pool = belay__zalloc(belay__allocator_of(r->system),
                                    sizeof(belay__pool) + props->pool_size * sizeof(slot));
        if (!extra->pool) {
            belay__out_of_memory(&r->ctx);
            return;
        }
        extra->pool->size = props->pool_size;
        extra->pool->first_idle = NO_SLOT;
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
    slot *entry = &pool->slots[worker->extra->slot];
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

/* Sequentially consistent, as in claim(): a worker that empties its mailbox just as the pool finds
 * it full either is seen to be empty, or sees that it must report again. */
void belay__pool_set_idle(belay__runner *r, bool idle)
{
    if (!atomic_exchange(&r->cell->extra->idle, idle) && idle)
        belay__report(r, r->cell, BELAY__REPORT_IDLE);
}

static bool claim(belay__cell *worker)
{
    return atomic_exchange(&worker->extra->idle, false);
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

static bool breaker_is_open(belay__pool *pool)
{
    uint32_t breaker = belay__load_relaxed(pool->breaker);
    return breaker && belay__load_relaxed(pool->failures) >= breaker;
}

/* The first worker that is still idle. It stays listed. */
static belay__cell *idle_worker(belay__pool *pool)
{
    while (pool->first_idle != NO_SLOT) {
        slot *entry = &pool->slots[pool->first_idle];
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
    envelope->next = NULL;
    belay__mail_return(r, envelope);
    return BELAY__IDLE;
}

belay__outcome belay__pool_step(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    uint64_t (*key_of)(const belay_msg *) = cell->spec->props.pool_key;
    if (!cell->child_count) {
        if (!(cell->flags & BELAY__IS_DRAINING))
            belay__log_here(r, BELAY_ERROR, "the pool stops, as its last worker has");
        belay__direct(r, belay__cell_ref(cell), BELAY__DIRECTIVE_STOP);
        return BELAY__MORE;
    }
    belay__cell *worker = key_of ? NULL : idle_worker(pool);
    bool open = breaker_is_open(pool);
    if (!worker && !key_of && !open)
        return BELAY__IDLE;
    /* Without a worker it holds its mail, which for a pool lets only asks through. */
    cell->extra->holding = !worker && !key_of;
    belay__envelope *envelope = belay__mail_take(r, true);
    cell->extra->holding = false;
    if (!envelope)
        return BELAY__IDLE;

    bool is_ask = belay__ref_is_ask(envelope->sender);
    if (key_of) {
        belay_msg msg = belay__envelope_view(envelope);
        worker = worker_for_key(pool, key_of(&msg));
    }
    if (is_ask && !belay__ask_is_open(r->system, envelope->sender))
        turn_away(r, envelope, "the ask had ended", BELAY_ETIMEOUT);
    else if (is_ask && open && !(worker && worker->extra->idle))
        turn_away(r, envelope, "the circuit breaker is open", BELAY_EUNAVAILABLE);
    else /* only asks pass the hold, so there is a worker */
        return lend(r, envelope, worker, key_of ? BELAY__IF_ROOM : BELAY__RESERVED);
    return BELAY__MORE;
}
