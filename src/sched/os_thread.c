/* The life of a real thread that runs actors. Each thread that ends joins the one that ended before
 * it, so only the last is left to the system. */
#include "sched/threads.h"

#include "base/error.h"
#include "os/fault.h"
#include "worker/poll.h"

/* == Coming back from a callback == */

static void fail_for_timeout(belay_ctx *ctx)
{
    belay__fail(ctx, "timeout", "ran past its limit of %llu ms",
                (unsigned long long)((belay__runner *)ctx)->cell->spec->props.turn_timeout_ms);
}

/* The thread's half of the handshake in sched/watchdog.c. */
static bool attend(belay_ctx *ctx, bool returned)
{
    belay__os_thread *t = (belay__os_thread *)ctx;
    /* Sequentially consistent, where the kernel cannot fence this thread; see revoke_thread(). */
    if (!(atomic_fetch_or(&ctx->attention, 0) & BELAY__REVOKED))
        return true;

    belay__ctx_leave(ctx);
    belay__threads_lock(t->driver);
    belay__ctx_announce(ctx);
    bool abandoned = t->abandoned, timed_out = t->timed_out && returned && !abandoned;
    if (timed_out) {
        t->timed_out = false;
        atomic_fetch_and(&ctx->attention, (uint8_t)~BELAY__REVOKED);
    }
    belay__threads_unlock(t->driver);

    if (abandoned && returned)
        siglongjmp(t->way_out, 1);
    if (timed_out && ctx->landing) /* a cleanup has no turn to fail */
        fail_for_timeout(ctx);
    return !abandoned;
}

/* == Holding a worker == */

static uint64_t time_until(uint64_t deadline_ns)
{
    if (deadline_ns == BELAY__NEVER)
        return BELAY__NEVER;
    uint64_t now_ns = belay__clock_ns();
    return deadline_ns > now_ns ? deadline_ns - now_ns : 0;
}

/* Sleeps until a notification, an alarm or a descriptor. Returns whether it was a descriptor. */
static bool sleep_as_worker(belay__os_thread *t)
{
    belay__threads *d = t->driver;
    belay__worker *worker = t->thread.worker;
    bool polls = worker->poll_count;
    belay__store_relaxed(worker->waker.fd, polls ? worker->wakefd : -1);
    if (!belay__worker_try_sleep(&t->thread))
        return false;
    belay__active_add(d, -1);

    /* Sequentially consistent, all three: see belay__worker_wake. */
    uint64_t alarm_ns = worker->next_alarm_ns;
    belay__poll_events events;
    events.count = 0;
    bool is_woken = false;
    if (polls && !d->closing)
        events.count = belay__poller_wait(worker->poller, time_until(alarm_ns), events.ready);
    else if (!worker->poll_count && !d->closing)
        is_woken = belay__parker_park(&worker->waker.parker, alarm_ns);

    /* Whoever takes the mark away counts the thread as awake, and must have done so before it runs.
     */
    uint32_t asleep = BELAY__ASLEEP;
    if (!is_woken && atomic_compare_exchange_strong(&worker->notified, &asleep, BELAY__NO_CELL))
        belay__active_add(d, 1);
    else if (!is_woken)
        belay__parker_park(&worker->waker.parker, BELAY__NEVER);
    belay__watchdog_wake(d);
    return belay__polls_fire(&t->thread.runner, t->thread.runner.owner, &events, true);
}

/* Waits for a notification without sleeping, while that has lately paid. */
static bool spin_as_worker(belay__os_thread *t)
{
    belay__worker *worker = t->thread.worker;
    while (belay__load_relaxed(worker->notified) == BELAY__NO_CELL)
        if (!belay__spinner_spin(&t->thread.runner.spinner))
            return false;
    return true;
}

static void hold_worker(belay__os_thread *t)
{
    belay__thread *thread = &t->thread;
    bool serves_descriptors = false;
    while (thread->worker && !belay__load_relaxed(t->driver->closing)) {
        uint64_t now_ns = belay__clock_ns();
        if (belay__worker_plan(thread, (belay__time){now_ns, now_ns})) {
            belay__worker_run(thread);
            continue;
        }
        /* A spin sees no descriptor, so a worker that they keep busy goes straight to its poller.
         */
        if (serves_descriptors || !t->driver->can_spin || !spin_as_worker(t)) {
            serves_descriptors = sleep_as_worker(t);
            if (belay__load_relaxed(thread->worker->poll_count))
                thread->polled_ns = belay__clock_ns();
        }
        belay__spinner_end(&t->thread.runner.spinner);
    }
}

/* A thread that has lost its worker, and has come back, is the next in reserve if there is none. */
static bool join_reserve(belay__os_thread *t)
{
    belay__threads *d = t->driver;
    belay__threads_lock(d);
    bool has_lost_worker = t->node.link && !t->thread.worker;
    bool joins = has_lost_worker && !d->reserve && !d->closing;
    d->stuck_count -= has_lost_worker;
    belay__list_remove(&t->node);
    if (joins)
        d->reserve = t;
    belay__threads_unlock(d);
    return joins;
}

static void run_shared(belay__os_thread *t)
{
    for (;; belay__active_add(t->driver, -1)) {
        belay__parker_park(&t->waker.parker, BELAY__NEVER);
        hold_worker(t);
        if (!join_reserve(t))
            return;
    }
}

/* == An actor's own thread == */

static void run_own(belay__os_thread *t)
{
    for (;; belay__active_add(t->driver, -1)) {
        belay__parker_park(&t->waker.parker, BELAY__NEVER);
        belay__thread_state state = BELAY__THREAD_AWAKE;
        t->is_awake = true;
        while (state == BELAY__THREAD_AWAKE) {
            /* Sequentially consistent: see watch_own_threads() in sched/watchdog.c. */
            if (!t->waker.dismissed && t->thread.runner.cell->spec->props.turn_timeout_ms &&
                !t->driver->watches_own)
                t->driver->system->ops->expedite(t->driver->system);
            state = belay__own_thread_step(&t->thread, &t->waker);
        }
        if (state == BELAY__THREAD_DONE)
            return;
        belay__store_relaxed(t->is_awake, false);
    }
}

/* == Beginning and ending == */

void belay__os_thread_unlist(belay__os_thread *t)
{
    belay__list_remove(&t->node);
    t->driver->thread_count--;
    pthread_cond_signal(&t->driver->thread_ended);
}

static void end(belay__os_thread *t)
{
    belay__threads *d = t->driver;
    belay__threads_lock(d);
    belay__list_remove(&t->node);
    belay__threads_unlock(d);
    t->thread.runner.cell = NULL;
    belay__runner_close(&t->thread.runner);
    belay__active_add(d, -1);

    belay__threads_lock(d);
    belay__last_thread earlier = belay__last_thread_replace(&d->ended);
    belay__os_thread_unlist(t);
    belay__threads_unlock(d);

    belay__free(belay__allocator_of(d->system), t);
    belay__last_thread_join(earlier);
}

static void end_abandoned(belay__os_thread *t)
{
    belay__runner *r = &t->thread.runner;
    belay_system *system = r->system;
    belay__parker_park(&t->bequeathed, BELAY__NEVER);
    belay__store_relaxed(r->ctx.attention, 0);
    r->ctx.attend = NULL;
    belay__remains_free(r, &t->remains);
    belay__runner_close(r);
    belay__free(belay__allocator_of(system), t);
    belay__system_release(system);
}

static void *run(void *arg)
{
    belay__os_thread *t = arg;
    belay__thread_name(t->is_own ? "belay-actor" : "belay-worker");
    belay__runner_set_current(&t->thread.runner);
    belay__faults_register_thread();
    if (sigsetjmp(t->way_out, 0)) {
        belay__runner_set_current(NULL);
        end_abandoned(t);
        return NULL;
    }
    if (t->is_own)
        run_own(t);
    else
        run_shared(t);
    belay__runner_set_current(NULL);
    end(t);
    return NULL;
}

belay_err belay__os_thread_start(belay__threads *d, belay__cell *cell, belay__os_thread **out)
{
    belay__os_thread *t = belay__zalloc(belay__allocator_of(d->system), sizeof *t);
    if (!t)
        return belay__no_memory();
    belay__runner *r = &t->thread.runner;
    belay__runner_init(r, d->system);
    r->ctx.attend = attend;
    atomic_init(&r->ctx.attention, d->can_fence ? 0 : BELAY__FENCED);
    r->cell = cell;
    t->driver = d;
    t->is_own = t->waker.asleep = cell;
    atomic_init(&t->waker.fd, -1);
    belay_err err = belay__thread_start_masked(&t->id, &d->system->callback_mask, run, t);
    if (err) {
        belay__free(belay__allocator_of(d->system), t);
        return err;
    }

    belay__threads_lock(d);
    d->thread_count++;
    if (cell) {
        t->actor = belay__cell_ref(cell);
        belay__list_add(&d->own, &t->node);
    }
    belay__threads_unlock(d);
    *out = t;
    return BELAY_OK;
}

void belay__os_thread_wake(belay__os_thread *t)
{
    belay__active_add(t->driver, 1);
    belay__parker_wake(belay__parker_unpark(&t->waker.parker));
}

void belay__os_threads_join(belay__threads *d)
{
    belay__threads_lock(d);
    while (d->thread_count)
        pthread_cond_wait(&d->thread_ended, &d->mutex);
    belay__last_thread last = d->ended;
    d->ended.is_set = false; /* a thread can be joined only once */
    belay__threads_unlock(d);
    belay__last_thread_join(last);
}
