/* The operations of the driver with real threads. See threads.h. */
#include "sched/threads.h"

#include "base/error.h"
#include "sched/drivers.h"
#include "sched/running.h"
#include "worker/poll.h"

static belay_err dedicate(belay_system *system, belay__cell *cell)
{
    belay__os_thread *t;
    belay_err err = belay__os_thread_start(system->driver, cell, &t);
    if (!err)
        cell->extra->placing.waker = &t->waker;
    return err;
}

static belay__wakeup wake(belay_system *system, belay__waker *waker)
{
    /* Counted here, so that the system never looks settled while a wake-up is on its way. */
    belay__active_add(system->driver, 1);
    bool polls = belay__load_relaxed(waker->fd) >= 0;
    return (belay__wakeup){belay__parker_unpark(&waker->parker), polls ? waker : NULL};
}

static belay_err wait(belay__runner *r, belay__parker *parker, uint64_t timeout_ns)
{
    if (belay__parker_try(parker))
        return BELAY_OK;
    if (!timeout_ns)
        return BELAY_ETIMEOUT;
    const belay__threads *d = r->system->driver;
    uint64_t deadline_ns =
        timeout_ns == BELAY__NEVER ? BELAY__NEVER : belay__later(belay__clock_ns(), timeout_ns);
    bool passed = false;
    while (!passed && d->can_spin && belay__spinner_spin(&r->spinner))
        passed = belay__parker_try(parker);
    passed = passed || belay__parker_park(parker, deadline_ns);
    belay__spinner_end(&r->spinner);
    return passed ? BELAY_OK : BELAY_ETIMEOUT;
}

static belay_err settle(belay_system *system, uint64_t timeout_ns)
{
    belay__threads *d = system->driver;
    struct timespec deadline = belay__timespec(belay__later(belay__clock_ns(), timeout_ns));
    int error = 0;
    d->settlers++;
    pthread_mutex_lock(&d->settle_mutex);
    while (!error && d->active > 0)
        error = pthread_cond_timedwait(&d->settled, &d->settle_mutex, &deadline);
    pthread_mutex_unlock(&d->settle_mutex);
    d->settlers--;
    return error ? BELAY_ETIMEOUT : BELAY_OK;
}

static void count_busy(belay_system *system, int change)
{
    belay__active_add(system->driver, change);
}

static void expedite(belay_system *system)
{
    belay__threads *d = system->driver;
    d->watches_own = true;
    belay__watchdog_wake(d);
}

/* The watchdog ends last, as it abandons the threads that are still stuck. */
static void close_threads(belay_system *system)
{
    belay__threads *d = system->driver;
    belay__threads_lock(d);
    d->closing = true;
    belay__os_thread *reserve = d->reserve;
    d->reserve = NULL;
    belay__threads_unlock(d);
    if (reserve)
        belay__os_thread_wake(reserve);
    for (unsigned number = 1; number <= system->config.workers; number++)
        belay__worker_wake(system, belay__worker_at(system, number));
    expedite(system);
    belay__os_threads_join(d);

    if (d->has_watchdog) {
        d->watchdog_ends = true;
        belay__parker_wake(belay__parker_unpark(&d->watchdog_parker));
        pthread_join(d->watchdog, NULL);
        belay__os_threads_join(d); /* it may have been starting one */
    }
    belay__pollers_close(system);
}

static void free_driver(belay_system *system)
{
    belay__threads *d = system->driver;
    system->heap.trimmer = NULL;
    pthread_cond_destroy(&d->settled);
    pthread_cond_destroy(&d->thread_ended);
    belay__free(belay__allocator_of(system), d);
}

static belay_err start_threads(belay__threads *d)
{
    for (unsigned number = 1; number <= d->system->config.workers; number++) {
        belay__os_thread *t;
        belay_err err = belay__os_thread_start(d, NULL, &t);
        if (err)
            return err;
        belay__thread_take_worker(&t->thread, number, belay__clock_ns());
        belay__threads_lock(d);
        belay__list_add(&d->shared, &t->node);
        belay__threads_unlock(d);
        belay__os_thread_wake(t);
    }
    belay_err err = belay__os_thread_start(d, NULL, &d->reserve);
    if (!err)
        err = belay__thread_start(&d->watchdog, belay__watchdog_run, d);
    d->has_watchdog = !err;
    return err;
}

belay_err belay__threads_install(belay_system *system)
{
    static const belay__driver_ops ops = {.dedicate = dedicate,
                                          .wake = wake,
                                          .wait = wait,
                                          .settle = settle,
                                          .count_busy = count_busy,
                                          .expedite = expedite,
                                          .find_running = belay__threads_find_running,
                                          .close = close_threads,
                                          .free = free_driver};
    belay__threads *d = belay__zalloc(belay__allocator_of(system), sizeof *d);
    if (!d)
        return belay__no_memory();
    uint32_t cores = belay__core_count();
    d->system = system;
    d->can_spin = cores > 1;
    d->can_fence = belay__fence_setup();
    pthread_mutex_init(&d->mutex, NULL);
    pthread_mutex_init(&d->settle_mutex, NULL);
    pthread_cond_init(&d->thread_ended, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&d->settled, &monotonic);
    pthread_condattr_destroy(&monotonic);

    system->driver = d;
    system->ops = &ops;
    system->heap.trimmer = &d->watchdog_parker;
    system->light_workers = (unsigned)belay__min(system->config.workers, cores);
    if (!belay__worker_open_poller(belay__worker_at(system, 1)))
        return belay__system_error("cannot open the system's descriptors");
    return start_threads(d);
}
