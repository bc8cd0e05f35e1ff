#include "supervise/pool_breaker.h"

#include "mailbox/deliver.h"
#include "mailbox/pool_queue.h"
#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "observe/log.h"
#include "worker/alarm.h"

#include <inttypes.h>

enum { OPEN_DEFAULT_MS = 1000 };

/* == For the pool == */

static void wake_pool(belay__runner *r, belay__alarm *alarm)
{
    belay__actor_wake(r, belay__container(alarm, belay__pool, half_open)->cell->extra->self);
}

void belay__breaker_configure(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    belay__breaker *breaker = &pool->breaker;
    uint32_t threshold = cell->spec->props.pool_breaker;
    pool->half_open.fire = wake_pool;
    belay__cell_lock(cell);
    if (threshold != breaker->threshold || (cell->restart && cell->restart->replacement)) {
        *breaker = (belay__breaker){.threshold = threshold,
                                    .undecided = breaker->undecided,
                                    .has_closed = breaker->state != BELAY__BREAKER_CLOSED};
        pool->open_until_ns = 0;
    }
    /* It stays set, so that the failures which are undecided now are still recorded. */
    if (threshold)
        belay__store_relaxed(pool->has_breaker, true);
    belay__cell_unlock(cell);
}

static void report_open(belay__runner *r, uint32_t failures)
{
    uint64_t open_ms = r->cell->spec->props.pool_breaker_ms;
    open_ms = open_ms ? open_ms : OPEN_DEFAULT_MS;
    r->cell->extra->pool->open_until_ns =
        belay__later(belay__now(r->system), belay__ms_to_ns(open_ms));
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_BREAKER_OPEN,
                                  .actor = belay__cell_ref(r->cell),
                                  .delay_ms = open_ms,
                                  .count = failures});
    belay__log_here(r, BELAY_WARN,
                    "its circuit breaker is open for %" PRIu64 " ms, after %" PRIu32
                    " failures in a row",
                    open_ms, failures);
}

belay__admission belay__breaker_check(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__pool *pool = cell->extra->pool;
    if (!belay__load_relaxed(pool->has_breaker))
        return BELAY__ADMIT;
    bool is_over = pool->open_until_ns && belay__now(r->system) >= pool->open_until_ns;
    belay__cell_lock(cell);
    if (is_over)
        pool->breaker.state = BELAY__BREAKER_HALF_OPEN;
    belay__breaker seen = pool->breaker;
    pool->breaker.has_closed = pool->breaker.has_opened = false;
    belay__cell_unlock(cell);

    if (is_over) {
        pool->open_until_ns = 0;
        belay__emit_life(r, BELAY_EVENT_BREAKER_HALF_OPEN, NULL, 0);
    }
    if (seen.has_closed) {
        belay__emit_life(r, BELAY_EVENT_BREAKER_CLOSED, NULL, 0);
        belay__log_here(r, BELAY_INFO, "its circuit breaker is closed again");
    }
    if (seen.has_opened)
        report_open(r, seen.failures);
    if (seen.state == BELAY__BREAKER_OPEN) {
        belay__pool_queue_reclaim(r);
        /* The alarm is set each time, because the pool cancels it whenever it is suspended. */
        belay__alarm_set(r, &pool->half_open, pool->open_until_ns);
    }
    return belay__breaker_admission(&seen);
}

void belay__breaker_begin_trial(belay__runner *r)
{
    belay__breaker *breaker = &r->cell->extra->pool->breaker;
    belay__cell_lock(r->cell);
    breaker->has_trial = breaker->state == BELAY__BREAKER_HALF_OPEN;
    belay__cell_unlock(r->cell);
}

/* == Recording results == */

static void record(belay__runner *r, belay__pool *pool, belay__call_result result, bool is_decision)
{
    belay__outbox_flush(r);
    belay__cell_lock(pool->cell);
    bool wakes = belay__breaker_record(&pool->breaker, result);
    pool->breaker.undecided -= is_decision;
    if (wakes)
        belay__cell_notify_unlock(r, pool->cell, BELAY__HAS_MAIL);
    else
        belay__cell_unlock(pool->cell);
}

void belay__breaker_note(belay__runner *r, belay__pool *pool, belay__call_result result)
{
    if (belay__load_relaxed(pool->has_breaker))
        record(r, pool, result, false);
}

void belay__breaker_note_failure(belay__runner *r)
{
    belay__extra *extra = r->cell->extra;
    belay__pool *pool = extra->its_pool;
    belay__breaker_note_decision(r);
    if (!belay__load_relaxed(pool->has_breaker) || extra->failed_start)
        return;
    if (belay_failure_is(&r->ctx.failure, "timeout")) {
        record(r, pool, BELAY__CALL_FAILED, false);
        return;
    }
    extra->failed_start = belay__load_relaxed(r->cell->starts);
    belay__cell_lock(pool->cell);
    pool->breaker.undecided++;
    belay__cell_unlock(pool->cell);
}

/* Looking ahead at the directives keeps a slow `stop` or `start` from delaying the breaker. */
static bool is_told_to_end(belay__cell *cell)
{
    belay__cell_lock(cell);
    bool is_told = belay__cell_is_awaited(cell);
    belay__cell_unlock(cell);
    return is_told;
}

void belay__breaker_note_decision(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__extra *extra = cell->extra;
    if (!extra->failed_start)
        return;
    belay__life life = belay__cell_life(cell);
    bool is_same_instance = belay__load_relaxed(cell->starts) == extra->failed_start;
    if (is_same_instance && life.awaiting && !is_told_to_end(cell))
        return;
    bool is_resumed = is_same_instance && !life.awaiting && life.phase == BELAY__RUNNING;
    extra->failed_start = 0;
    record(r, extra->its_pool, is_resumed ? BELAY__CALL_INCONCLUSIVE : BELAY__CALL_FAILED, true);
}

void belay__breaker_note_loss(belay__runner *r, belay__cell *worker)
{
    belay__pool *pool = worker->extra->its_pool;
    if (worker->extra->failed_start)
        record(r, pool, BELAY__CALL_FAILED, true);
    else
        belay__breaker_note(r, pool, BELAY__CALL_INCONCLUSIVE);
}
