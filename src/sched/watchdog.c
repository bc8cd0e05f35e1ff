/* Keeping a post going while its thread is in a long callback.
 *
 * Each tick nudges every thread, which clears the nudge when its turn ends. A nudge that is still
 * there at the next tick means a long turn. The watchdog then *revokes* the thread: it sets a flag,
 * fences all threads, and looks whether the thread is in a callback. A thread announces that it is
 * in the runtime before it reads that flag, so either the watchdog sees the announcement and backs
 * off, or the thread sees the flag and waits for the mutex. In between, the thread's runner is the
 * watchdog's to use. The thread pays for this with plain stores only.
 * tests/model/handover.pml checks it. */
#include "sched/threaded.h"

#include "actor/perform.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "observe/events.h"
#include "os/thread.h"

enum { SPARES_MAX = 1024 };

bool belay__watchdog_attend(belay_ctx *ctx, bool returned)
{
    belay__thread *t = (belay__thread *)ctx;
    belay__ctx_leave(ctx);
    pthread_mutex_lock(&t->scheduler->mutex);
    belay__ctx_announce(ctx);
    bool abandoned = t->abandoned;
    pthread_mutex_unlock(&t->scheduler->mutex);
    if (abandoned && returned)
        siglongjmp(t->way_out, 1);
    return !abandoned;
}

static void let_go(belay__thread *t)
{
    belay__runner *r = &t->runner;
    /* Release: publishes what the watchdog did with the runner. These pair with stamp_of in send.c
     * and with belay__ctx_attention. */
    atomic_store_explicit(&r->stamp, belay__key_with_owner(0, r->owner), memory_order_release);
    atomic_fetch_and_explicit(&r->ctx.attention, (uint8_t)~BELAY__REVOKED, memory_order_release);
}

static bool is_nudged(belay__thread *t)
{
    return belay__load_relaxed(t->runner.ctx.attention) & BELAY__NUDGED;
}

static bool revoke_thread(belay__thread *t)
{
    belay__runner *r = &t->runner;
    if (!t->scheduler->can_revoke)
        return false;
    /* Relaxed: the fence orders these. */
    atomic_fetch_or_explicit(&r->ctx.attention, BELAY__REVOKED, memory_order_relaxed);
    belay__store_relaxed(r->stamp, belay__key_with_owner(0, BELAY__OWNER_NOBODY));
    belay__fence_all();
    belay__spin spin = belay__spin_begin(belay__clock_ns());
    do {
        /* Acquire: pairs with belay__ctx_leave. A shield is up before any such store, and comes
         * down only after the thread has seen the flag or announced itself. */
        if (atomic_load_explicit(&r->ctx.in_callback, memory_order_acquire) &&
            !atomic_load_explicit(&r->shielded, memory_order_acquire) &&
            atomic_load_explicit(&r->ctx.in_callback, memory_order_acquire) && is_nudged(t))
            return true;
    } while (is_nudged(t) && belay__spin_on(&spin));
    let_go(t);
    return false;
}

/* How long its present turn has lasted at least; 0 if that is not known. */
static uint64_t turn_age_ns(belay__thread *t, uint64_t now_ns)
{
    if (is_nudged(t) && t->nudged_ns)
        return now_ns - t->nudged_ns;
    atomic_fetch_or_explicit(&t->runner.ctx.attention, BELAY__NUDGED, memory_order_relaxed);
    t->nudged_ns = now_ns;
    t->reported = false;
    return 0;
}

typedef struct sighting {
    belay_ref actor;
    uint64_t age_ns;
    uint32_t msg_type;
    bool has_msg;
} sighting;

/* What one tick leaves for when it has dropped the mutex. All of it reaches on_event or on_log,
 * which may wait for a lock that a callback holds while that callback waits for the mutex. */
typedef struct findings {
    size_t stuck_count, undelivered_count;
    belay__thread *abandoned;
    sighting stuck[BELAY__WORKERS_MAX];
    belay__outbox undelivered[BELAY__WORKERS_MAX];
} findings;

static void report(belay__runner *r, const sighting *stuck)
{
    belay_msg msg = {.type = stuck->msg_type};
    belay__emit(r, &(belay_event){.type = BELAY_EVENT_STUCK,
                                  .actor = stuck->actor,
                                  .msg = stuck->has_msg ? &msg : NULL,
                                  .delay_ms = stuck->age_ns / BELAY__NS_PER_MS});
}

/* The thread keeps only the cell that it is stuck in. */
static void take_post(belay__threaded *s, belay__thread *t)
{
    belay__runner *r = &t->runner;
    belay__thread *spare;
    if (s->spare_count >= SPARES_MAX || belay__thread_create(s, false, &spare))
        return;
    belay__worker_take_post(spare, r->owner);
    belay__fresh_flush(t);
    while (r->head != BELAY__QUEUE_END) {
        belay__cell *cell = belay__runner_pop(r);
        cell->next = NULL;
        belay__runner_schedule(&spare->runner, cell);
    }
    belay__cell_lock(r, r->cell);
    belay__cell_set_key(
        r->cell, belay__key_with_owner(belay__load_relaxed(r->cell->key), BELAY__OWNER_DETACHED));
    belay__cell_unlock(r->cell);
    r->owner = BELAY__OWNER_NOBODY;
    t->post = NULL;
    t->bound_to = belay__cell_ref(r->cell);
    s->spare_count++;
}

static void watch_worker(belay__threaded *s, belay__thread *t, uint64_t now_ns, findings *found)
{
    if (belay__load_relaxed(t->post->bells) == BELAY__ASLEEP) {
        t->nudged_ns = 0;
        return;
    }
    uint64_t age_ns = turn_age_ns(t, now_ns);
    if (!age_ns || !revoke_thread(t))
        return;
    belay__advances_recall(&t->runner);
    belay__local_queue_let_go(&t->runner);
    belay__local_queue_clear(&t->runner);
    belay__outbox left = belay__outbox_hand_in(&t->runner);
    if (left.envelopes.last) {
        found->undelivered[found->undelivered_count++] = left;
        belay__active_add(s, 1); /* the system has not settled until they are buried */
    }
    belay__post_answer(t, now_ns);
    if (!belay__balance_is_flooding(t, age_ns))
        belay__balance_share(t, now_ns, true);
    if (age_ns >= belay__ms_to_ns(s->system->config.stuck_ms)) {
        if (!t->reported)
            found->stuck[found->stuck_count++] =
                (sighting){belay__cell_ref(t->runner.cell), age_ns, t->runner.ctx.msg.type,
                           t->runner.ctx.has_msg};
        t->reported = true;
        take_post(s, t);
        t->nudged_ns = t->post ? t->nudged_ns : 0;
    }
    let_go(t);
}

/* The thread stays revoked for good, and is on its own: it frees what it keeps if it ever returns.
 */
static void abandon(belay__threaded *s, belay__thread *t, findings *found)
{
    t->abandoned = true;
    s->system->refcount++;
    pthread_detach(t->id);
    belay__thread_unlist(t);
    t->next = found->abandoned;
    found->abandoned = t;
}

/* For a thread without a post. Returns whether its actor is being stopped by force. */
static bool watch_bound(belay__threaded *s, belay__runner *r, belay__thread *t, uint64_t now_ns,
                        findings *found)
{
    if (!belay__actor_is_forced(r, t->bound_to))
        return false;
    belay__parker_wake(belay__parker_unpark(&t->runner.parker)); /* ends a blocking ask */
    if (turn_age_ns(t, now_ns) < belay__ms_to_ns(s->system->config.stuck_ms) || !revoke_thread(t))
        return true;
    if (t->runner.deciding)
        let_go(t);
    else
        abandon(s, t, found);
    return true;
}

static void follow_up(belay__threaded *s, belay__runner *r, findings *found)
{
    for (size_t i = 0; i < found->undelivered_count; i++) {
        belay__outbox_bury(r, &found->undelivered[i]);
        belay__active_add(s, -1);
    }
    for (size_t i = 0; i < found->stuck_count; i++)
        report(r, &found->stuck[i]);
    for (belay__thread *t = found->abandoned, *next; t; t = next) {
        next = t->next;
        belay__life_abandon(r, &t->runner, &t->remains);
        belay__post_give(r, t->runner.cell, belay__post_next(s));
        belay__parker_wake(belay__parker_unpark(&t->bequeathed));
        belay__active_add(s, -1);
    }
}

bool belay__watchdog_tick(belay__threaded *s, belay__runner *r, uint64_t now_ns)
{
    bool hurried = atomic_exchange(&s->hurried, false), forcing = false;
    findings found;
    found.stuck_count = found.undelivered_count = 0;
    found.abandoned = NULL;
    pthread_mutex_lock(&s->mutex);
    for (belay__thread *t = s->workers, *next; t; t = next) {
        next = t->next;
        if (t->post)
            watch_worker(s, t, now_ns, &found);
        else
            watch_bound(s, r, t, now_ns, &found);
    }
    for (belay__thread *t = hurried ? s->own_threads : NULL, *next; t; t = next) {
        next = t->next;
        forcing |= watch_bound(s, r, t, now_ns, &found);
    }
    bool has_spares = s->spare_count > 0;
    pthread_mutex_unlock(&s->mutex);
    follow_up(s, r, &found);
    if (forcing)
        s->hurried = true;
    return forcing || has_spares;
}
