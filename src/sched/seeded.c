/* The operations of the seeded driver, and the passing of virtual time. See seeded.h. */
#include "sched/seeded.h"

#include "base/error.h"
#include "sched/drivers.h"
#include "worker/poll.h"

static belay__sim_thread *parked_of(belay__node *node)
{
    return belay__list_item(node, belay__sim_thread, state_node);
}

/* == Parked threads == */

/* Lets one parked thread go on whose wait is over. False if there is none. */
static bool unpark_answered(belay__seeded *d)
{
    for (belay__sim_thread *t = parked_of(d->parked.first); t; t = parked_of(t->state_node.next)) {
        if (belay__parker_try(t->parker)) {
            belay__seeded_unpark(d, t, BELAY_OK);
            return true;
        }
    }
    return false;
}

/* The parked thread with the earliest deadline, or NULL. */
static belay__sim_thread *first_to_time_out(belay__seeded *d)
{
    belay__sim_thread *found = NULL;
    for (belay__sim_thread *t = parked_of(d->parked.first); t; t = parked_of(t->state_node.next))
        if (!found || t->deadline_ns <= found->deadline_ns)
            found = t;
    return found;
}

/* Ends one parked wait whose deadline has come. With `is_deadlocked`, which says that nothing else
 * is left to happen, it also ends one that has no deadline. */
static bool unpark_overdue(belay__seeded *d, bool is_deadlocked)
{
    belay__sim_thread *t = first_to_time_out(d);
    if (t && t->deadline_ns <= belay__now(d->system))
        belay__seeded_unpark(d, t, BELAY_ETIMEOUT);
    else if (t && t->deadline_ns == BELAY__NEVER && is_deadlocked)
        belay__seeded_unpark(d, t, BELAY_EDEADLOCK);
    else
        return false;
    return true;
}

/* == Time and descriptors == */

/* All descriptors are with the first worker; see choose_worker() in worker/poll.c. */
static bool has_polls(const belay__seeded *d)
{
    return belay__load_relaxed(belay__worker_at(d->system, 1)->poll_count);
}

/* Waits for descriptors, in real time, and returns whether any was ready. */
static bool poll_for(belay__seeded *d, uint64_t timeout_ns)
{
    belay__worker *worker = belay__worker_at(d->system, 1);
    belay__poll_events events;
    events.count = belay__poller_wait(worker->poller, timeout_ns, events.ready);
    belay__worker_wake(d->system, worker);
    return belay__polls_fire(&d->holders[0]->thread.runner, 1, &events, true);
}

/* For when nothing can run. Lets time pass to the next alarm or timeout, but not past the deadline.
 * False if the deadline has come already, or if nothing can ever happen. */
static bool pass_time(belay__seeded *d, uint64_t alarm_ns, uint64_t deadline_ns)
{
    uint64_t now_ns = belay__now(d->system), until_ns = belay__min(alarm_ns, deadline_ns);
    const belay__sim_thread *parked = first_to_time_out(d);
    if (parked)
        until_ns = belay__min(until_ns, parked->deadline_ns);
    if (now_ns >= deadline_ns || (until_ns == BELAY__NEVER && !has_polls(d)))
        return false;

    if (has_polls(d) && (d->busy || until_ns == BELAY__NEVER)) {
        /* Another process is at work, so time passes as it does there. */
        uint64_t began_ns = belay__clock_ns();
        poll_for(d, until_ns == BELAY__NEVER ? BELAY__NEVER : until_ns - now_ns);
        if (belay__clock_ns() - began_ns < until_ns - now_ns)
            return true;
    }
    belay__store_relaxed(d->system->virtual_ns, until_ns);
    return true;
}

/* So that actors which never rest cannot stop the clock for ever, steps take a little time once
 * very many have followed each other. False at the deadline. */
static bool charge_for_steps(belay__seeded *d, uint64_t steps, uint64_t deadline_ns)
{
    enum { FREE_STEPS = 100000, STEPS_PER_CHARGE = 1024, STEP_NS = 10000 };
    if (steps <= FREE_STEPS || steps % STEPS_PER_CHARGE)
        return true;
    uint64_t now_ns = belay__now(d->system) + (uint64_t)STEPS_PER_CHARGE * STEP_NS;
    belay__store_relaxed(d->system->virtual_ns, now_ns);
    unpark_overdue(d, false);
    return now_ns <= deadline_ns;
}

/* Ends the lag if it only waits for the others to come to rest, which they have. A blocked callback
 * whose timeout has come goes first. */
static bool end_lag(belay__seeded *d)
{
    uint64_t now_ns = belay__now(d->system);
    bool times_out_first = d->lag.until_ns && d->deadline_ns <= now_ns;
    if (!d->lag.actor.id || d->lag.until_ns > now_ns || times_out_first)
        return false;
    d->lag = (belay__lag){0};
    return true;
}

/* Takes steps until `parker` can be passed, or without one until nothing can run. */
static belay_err take_steps(belay__seeded *d, belay__parker *parker, uint64_t deadline_ns)
{
    uint64_t steps = 0;
    while (!parker || !belay__parker_try(parker)) {
        if (unpark_answered(d))
            continue;
        if (belay__seeded_step(d)) {
            if (!charge_for_steps(d, ++steps, deadline_ns))
                return BELAY_ETIMEOUT;
            continue;
        }
        /* Alarms may have fired without making any actor runnable. */
        if ((has_polls(d) && poll_for(d, 0)) || (parker && belay__load_relaxed(*parker)) ||
            unpark_answered(d) || unpark_overdue(d, false) || end_lag(d))
            continue;
        uint64_t alarm_ns = belay__seeded_next_alarm_ns(d);
        if (d->lag.actor.id)
            alarm_ns = belay__min(alarm_ns, d->lag.until_ns);
        if (unpark_overdue(d, alarm_ns == BELAY__NEVER && !has_polls(d) &&
                                  (!parker || deadline_ns == BELAY__NEVER)))
            continue;
        if (!parker && !d->busy && !d->parked.first)
            break;
        steps = 0;
        if (!pass_time(d, alarm_ns, deadline_ns))
            return deadline_ns == BELAY__NEVER ? BELAY_EDEADLOCK : BELAY_ETIMEOUT;
    }
    return BELAY_OK;
}

/* A wait on the driver's own stack: of an outside context, or of a callback within that. */
static belay_err run(belay__seeded *d, belay__parker *parker, uint64_t timeout_ns)
{
    /* A worker's callback that waits through an outside context must give its worker up. */
    belay__runner *current = belay__runner_current();
    if (current && current->system == d->system && ((belay__thread *)current)->worker &&
        !belay__seeded_take_over(d, (belay__sim_thread *)current))
        return belay__no_memory();

    uint64_t outer_deadline_ns = d->deadline_ns;
    d->deadline_ns = belay__later(belay__now(d->system), timeout_ns);
    if (!d->depth)
        d->lag_limit_ns = parker ? d->deadline_ns : 0;
    belay_err err = take_steps(d, parker, d->deadline_ns);
    d->deadline_ns = outer_deadline_ns;
    if (!d->depth) /* the next wait may not be meant to let time pass */
        d->lag.until_ns = 0;
    return err;
}

/* == The operations == */

static belay_err dedicate(belay_system *system, belay__cell *cell)
{
    belay__sim_thread *t = belay__sim_thread_create(system->driver, cell);
    if (t)
        cell->extra->placing.waker = &t->waker;
    return t ? BELAY_OK : BELAY_ENOMEM;
}

/* Only actors' own threads are listed. A worker's notifications already show that it is awake. */
static belay__wakeup wake(belay_system *system, belay__waker *waker)
{
    uintptr_t offset = (uintptr_t)waker - (uintptr_t)system->workers;
    if (offset >= system->config.workers * sizeof(belay__worker))
        belay__list_add(&((belay__seeded *)system->driver)->awake,
                        &belay__container(waker, belay__sim_thread, waker)->state_node);
    return (belay__wakeup){0};
}

static belay_err wait(belay__runner *r, belay__parker *parker, uint64_t timeout_ns)
{
    belay__seeded *d = r->system->driver;
    belay__runner *current = belay__runner_current();
    belay__sim_thread *t =
        current && current->system == r->system ? (belay__sim_thread *)current : NULL;
    if (!t || !t->is_on_fiber)
        return run(d, parker, timeout_ns);
    t->parker = parker;
    t->deadline_ns = belay__later(belay__now(r->system), timeout_ns);
    belay__list_add(&d->parked, &t->state_node);
    belay__fiber_yield(&t->fiber);
    return t->result;
}

static belay_err settle(belay_system *system, uint64_t timeout_ns)
{
    return run(system->driver, NULL, timeout_ns);
}

static void count_busy(belay_system *system, int change)
{
    ((belay__seeded *)system->driver)->busy += change;
}

static void expedite(belay_system *system)
{
    (void)system; /* with one step at a time, nothing that is stuck can be helped */
}

static void close_threads(belay_system *system)
{
    belay__seeded *d = system->driver;
    while (d->all.first)
        belay__sim_thread_free(d, belay__container(d->all.first, belay__sim_thread, node));
    belay__pollers_close(system);
}

static void free_driver(belay_system *system)
{
    belay__free(belay__allocator_of(system), system->driver);
}

belay_err belay__seeded_install(belay_system *system)
{
    static const belay__driver_ops ops = {.dedicate = dedicate,
                                          .wake = wake,
                                          .wait = wait,
                                          .settle = settle,
                                          .count_busy = count_busy,
                                          .expedite = expedite,
                                          .close = close_threads,
                                          .free = free_driver};
    unsigned workers = system->config.workers;
    belay__seeded *d = belay__zalloc(belay__allocator_of(system),
                                     sizeof *d + workers * sizeof(belay__sim_thread *));
    if (!d)
        return belay__no_memory();
    d->system = system;
    d->turn_ns = BELAY__SLICE_NS;
    belay__chooser_init(&d->chooser, system->config.seed);
    system->driver = d;
    system->ops = &ops;
    system->light_workers = workers;

    /* One thread for each worker, and a spare one, as with real threads. */
    for (unsigned number = 1; number <= workers + 1; number++) {
        belay__sim_thread *t = belay__sim_thread_create(d, NULL);
        if (!t)
            return belay__no_memory();
        if (number > workers) {
            belay__list_add(&d->spares, &t->state_node);
        } else {
            d->holders[number - 1] = t;
            belay__thread_take_worker(&t->thread, number, 0);
        }
    }
    return BELAY_OK;
}
