/* The threaded scheduler's operations, and its reactor thread. See threaded.h. */
#include "sched/threaded.h"

#include "base/error.h"
#include "mailbox/mailbox.h"
#include "os/thread.h"
#include "sched/sched.h"

#define TICK_NS (5 * BELAY__NS_PER_MS)

/* Sequentially consistent: either this sees a settler, or the settler sees the count. */
void belay__active_add(belay__threaded *s, int change)
{
    if (atomic_fetch_add(&s->active, change) + change > 0 || !s->settlers)
        return;
    pthread_mutex_lock(&s->settle_mutex);
    pthread_cond_broadcast(&s->settled);
    pthread_mutex_unlock(&s->settle_mutex);
}

static belay_err settle(belay_system *system, uint64_t timeout_ns)
{
    belay__threaded *s = system->scheduler;
    struct timespec deadline = belay__timespec(belay__later(belay__clock_ns(), timeout_ns));
    int error = 0;
    s->settlers++;
    pthread_mutex_lock(&s->settle_mutex);
    while (!error && s->active > 0)
        error = pthread_cond_timedwait(&s->settled, &s->settle_mutex, &deadline);
    pthread_mutex_unlock(&s->settle_mutex);
    s->settlers--;
    return error ? BELAY_ETIMEOUT : BELAY_OK;
}

static void count_busy(belay_system *system, int change)
{
    belay__active_add(system->scheduler, change);
}

/* Sequentially consistent: either this sees the doze, or the watchdog's last look sees the work. */
void belay__watchdog_rouse(belay__threaded *s)
{
    if (s->dozing && atomic_exchange(&s->dozing, false))
        belay__wakefd_set(s->reactor_flag);
}

static void hurry(belay_system *system)
{
    belay__threaded *s = system->scheduler;
    s->hurried = true;
    belay__watchdog_rouse(s);
}

static bool needs_watching(belay__threaded *s)
{
    for (unsigned i = 0; i < s->post_count; i++)
        if (s->posts[i].bells != BELAY__ASLEEP)
            return true;
    return s->hurried;
}

static void *react(void *arg)
{
    belay__threaded *s = arg;
    belay__runner runner;
    belay__runner_init(&runner, s->system);
    belay__thread_name("belay-reactor");
    uint64_t now_ns = belay__clock_ns(), tick_ns = now_ns + TICK_NS;
    while (!s->closing) {
        bool dozing = s->dozing;
        belay__agenda_poll(&runner, dozing             ? BELAY__NEVER
                                    : tick_ns > now_ns ? tick_ns - now_ns
                                                       : 0);
        now_ns = belay__clock_ns();
        belay__agenda_fire(&runner, now_ns);
        if (dozing) {
            tick_ns = now_ns + TICK_NS;
        } else if (now_ns >= tick_ns) {
            tick_ns = now_ns + TICK_NS;
            s->dozing = !belay__watchdog_tick(s, &runner, now_ns);
            if (needs_watching(s))
                s->dozing = false;
        }
    }
    belay__runner_close(&runner);
    return NULL;
}

static bool has_own_thread(const belay__cell *cell)
{
    return cell->spec->props.placement == BELAY_OWN_THREAD;
}

static belay_err admit(belay__runner *r, belay__cell *cell)
{
    if (!has_own_thread(cell))
        return BELAY_OK;
    belay__threaded *s = r->system->scheduler;
    belay__thread *t;
    pthread_mutex_lock(&s->mutex);
    belay_err err = belay__thread_create(s, true, &t);
    if (!err) {
        t->bound_to = belay__cell_ref(cell);
        t->runner.cell = cell;
        cell->extra->home = t;
    }
    pthread_mutex_unlock(&s->mutex);
    return err;
}

static void launch(belay__runner *r, belay__cell *cell)
{
    if (has_own_thread(cell)) {
        belay__cell_lock(r, cell);
        belay__cell_set_key(
            cell, belay__key_with_owner(belay__load_relaxed(cell->key), BELAY__OWNER_THREAD));
        belay__parker *sleeper = belay__thread_ring(cell->extra->home);
        belay__cell_unlock(cell);
        belay__parker_wake(sleeper);
    } else if (r->owner < BELAY__WORKERS_MAX) {
        belay__worker_adopt((belay__thread *)r, cell);
    } else {
        belay__post_give(r, cell, belay__post_next(r->system->scheduler));
    }
}

static void dismiss(belay__runner *r, belay__cell *cell)
{
    (void)r;
    if (!has_own_thread(cell))
        return;
    belay__thread *t = cell->extra->home;
    t->runner.cell = NULL;
    belay__parker_wake(belay__thread_ring(t));
}

static belay__parker *ring(belay__runner *r, belay__cell *cell)
{
    if (belay__key_owner(belay__load_relaxed(cell->key)) == BELAY__OWNER_THREAD)
        return belay__thread_ring(cell->extra->home);
    return belay__post_ring(r, cell);
}

static belay_err wait(belay__runner *r, belay__parker *parker, uint64_t timeout_ns)
{
    if (belay__parker_try(parker))
        return BELAY_OK;
    if (!timeout_ns)
        return BELAY_ETIMEOUT;
    const belay__threaded *s = r->system->scheduler;
    belay__spin spin = belay__spin_begin(belay__clock_ns());
    while (s->can_spin && belay__spin_on(&spin))
        if (belay__parker_try(parker))
            return BELAY_OK;
    return belay__parker_park(parker, belay__later(spin.began_ns, timeout_ns)) ? BELAY_OK
                                                                               : BELAY_ETIMEOUT;
}

static uint64_t now(belay_system *system)
{
    (void)system;
    return belay__clock_ns();
}

static void close_threads(belay_system *system)
{
    belay__threaded *s = system->scheduler;
    s->closing = true;
    if (s->has_reactor) {
        belay__wakefd_set(s->reactor_flag);
        pthread_join(s->reactor, NULL);
    }
    for (unsigned i = 0; i < s->post_count; i++)
        belay__post_close(s, &s->posts[i]);
    belay__threads_join(s);
    belay__agenda_close(system);
    belay__close(s->reactor_flag);
}

static void free_scheduler(belay_system *system)
{
    belay__threaded *s = system->scheduler;
    pthread_cond_destroy(&s->settled);
    pthread_cond_destroy(&s->thread_ended);
    belay__free(belay__allocator_of(system), s);
}

static belay_err open_descriptors(belay__threaded *s)
{
    enum { EVENTS = BELAY_READABLE | BELAY__EDGES };
    belay__agenda *agenda = &s->agenda;
    agenda->poller = belay__poller_open();
    agenda->bell = belay__timerfd_open();
    s->reactor_flag = belay__wakefd_open();
    if (agenda->poller < 0 || agenda->bell < 0 || s->reactor_flag < 0 ||
        belay__poller_add(agenda->poller, agenda->bell, EVENTS) < 0 ||
        belay__poller_add(agenda->poller, s->reactor_flag, EVENTS) < 0)
        return belay__system_error("cannot open the system's descriptors");
    return BELAY_OK;
}

static belay_err start_threads(belay__threaded *s, unsigned workers)
{
    belay_err err = BELAY_OK;
    pthread_mutex_lock(&s->mutex);
    while (!err && s->post_count < workers) {
        belay__thread *t;
        err = belay__thread_create(s, false, &t);
        if (!err) {
            belay__store_relaxed(s->posts[s->post_count].bells, BELAY__NO_CELL);
            belay__worker_take_post(t, s->post_count++);
        }
    }
    pthread_mutex_unlock(&s->mutex);
    if (!err)
        err = belay__thread_start(&s->reactor, react, s);
    s->has_reactor = !err;
    return err;
}

belay_err belay__threaded_install(belay_system *system)
{
    static const belay__scheduler_ops ops = {
        .admit = admit,
        .launch = launch,
        .dismiss = dismiss,
        .ring = ring,
        .wait = wait,
        .settle = settle,
        .count_busy = count_busy,
        .hurry = hurry,
        .now = now,
        .alarm = belay__agenda_alarm,
        .poll_add = belay__agenda_poll_add,
        .poll_arm = belay__agenda_poll_arm,
        .poll_remove = belay__agenda_poll_remove,
        .close = close_threads,
        .free = free_scheduler,
    };
    unsigned workers = system->config.workers;
    belay__threaded *s =
        belay__zalloc(belay__allocator_of(system), sizeof *s + (workers + 1) * sizeof(belay__post));
    if (!s)
        return belay__no_memory();
    belay__agenda_init(&s->agenda);
    s->system = system;
    s->posts = (belay__post *)(s + 1) + 1; /* the gap keeps them off the lines of the locks */
    uint32_t cores = belay__core_count();
    s->light_posts = workers < cores ? workers : cores;
    s->can_spin = cores > 1;
    s->can_revoke = belay__fence_setup();
    pthread_mutex_init(&s->mutex, NULL);
    pthread_mutex_init(&s->settle_mutex, NULL);
    pthread_cond_init(&s->thread_ended, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&s->settled, &monotonic);
    pthread_condattr_destroy(&monotonic);
    system->scheduler = s;
    system->ops = &ops;

    belay_err err = open_descriptors(s);
    return err ? err : start_threads(s, workers);
}
