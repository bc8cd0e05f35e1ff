/* The driver that runs the loop on real threads.
 *
 * One thread holds each worker, and each actor with BELAY_OWN_THREAD has one to itself. One more
 * waits in reserve, so that a worker can be taken over even if no thread can be started then. The
 * last is the watchdog (sched/watchdog.c), which also gives idle memory back. */
#ifndef BELAY_SCHED_THREADS_H
#define BELAY_SCHED_THREADS_H

#include "os/thread.h"
#include "sched/loop.h"
#include "supervise/abandon.h"

#include <pthread.h>

typedef struct belay__threads belay__threads;

typedef struct belay__os_thread {
    belay__thread thread;
    belay__threads *driver;
    belay__waker waker; /* of an actor's own thread, or of the one in reserve */

    bool is_own;
    _Atomic bool is_awake; /* of an actor's own thread */

    /* Under the driver's mutex. */
    belay__node node;
    pthread_t id;
    belay_ref actor;      /* its own, or the one that it lost its worker in */
    uint64_t probed_ns;   /* by the watchdog's clock; 0 if its turn is not being timed */
    uint64_t reported_ns; /* when that turn was last reported; 0 if it was not */
    bool timed_out;
    bool abandoned;
    belay__parker bequeathed; /* is unparked when `remains` is filled in */
    belay__remains remains;
    sigjmp_buf way_out; /* of an abandoned callback */
} belay__os_thread;

struct belay__threads {
    belay_system *system;
    bool can_spin;
    bool can_fence; /* other threads, with belay__fence_all */
    _Atomic bool closing;

    pthread_t watchdog;
    bool has_watchdog;
    _Atomic bool watchdog_ends;
    belay__parker watchdog_parker;
    _Atomic bool dozing;      /* the watchdog must be unparked to notice work */
    _Atomic bool watches_own; /* an actor's own thread may need watching */

    char apart[BELAY__LINE_BYTES];
    _Atomic long active; /* threads that are awake, and busy executors */
    _Atomic unsigned settlers;
    pthread_mutex_t settle_mutex;
    pthread_cond_t settled;

    pthread_mutex_t mutex;
    pthread_cond_t thread_ended;
    /* Those that hold a worker or have lost one, and those of actors. Not the abandoned ones. */
    belay__list shared, own;
    belay__os_thread *reserve; /* or NULL */
    unsigned thread_count, stuck_count;
    belay__last_thread ended;
};

static inline void belay__threads_lock(belay__threads *d)
{
    belay__rank_enter(BELAY__RANK_THREADS);
    pthread_mutex_lock(&d->mutex);
}

static inline void belay__threads_unlock(belay__threads *d)
{
    pthread_mutex_unlock(&d->mutex);
    belay__rank_leave();
}

/* Counts threads that wake or fall asleep, for belay_system_settle. */
static inline void belay__active_add(belay__threads *d, int change)
{
    /* Sequentially consistent: either this sees a settler, or the settler sees the count. */
    if (atomic_fetch_add(&d->active, change) + change > 0 || !d->settlers)
        return;
    pthread_mutex_lock(&d->settle_mutex);
    pthread_cond_broadcast(&d->settled);
    pthread_mutex_unlock(&d->settle_mutex);
}

static inline void belay__watchdog_wake(belay__threads *d)
{
    /* Sequentially consistent: either this sees the doze, or the watchdog's last look sees the
     * work.
     */
    if (d->dozing && atomic_exchange(&d->dozing, false))
        belay__parker_wake(belay__parker_unpark(&d->watchdog_parker));
}

/* == os_thread.c == */

/* Starts a thread that sleeps until it is woken: the own thread of `cell`, or with NULL one that is
 * to hold a worker. The mutex is not held. Errors: BELAY_ENOMEM; BELAY_ESYSTEM. */
belay_err belay__os_thread_start(belay__threads *d, belay__cell *cell, belay__os_thread **thread);

/* Wakes a thread that was started without a cell, and has been given a worker or is to end. */
void belay__os_thread_wake(belay__os_thread *t);

/* Takes a thread out of the driver's care. The caller holds the mutex. */
void belay__os_thread_unlist(belay__os_thread *t);

/* Waits until all threads have ended that are not abandoned. */
void belay__os_threads_join(belay__threads *d);

/* == watchdog.c == */

/* The watchdog's thread. It ends once `watchdog_ends` is set. */
void *belay__watchdog_run(void *driver);

#endif
