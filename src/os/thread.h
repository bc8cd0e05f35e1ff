/* Threads and the clock. */
#ifndef BELAY_OS_THREAD_H
#define BELAY_OS_THREAD_H

#include "base/base.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

/* Monotonic time. */
BELAY_API uint64_t belay__clock_ns(void);

/* The same, a few milliseconds behind at most, for a fraction of the cost. */
uint64_t belay__coarse_clock_ns(void);

static inline struct timespec belay__timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / 1000000000),
                             .tv_nsec = (long)(ns % 1000000000)};
}

/* Starts a thread that takes none of the host's signals, faults aside.
 * Errors: BELAY_ESYSTEM. */
BELAY_API belay_err belay__thread_start(pthread_t *thread, void *(*run)(void *), void *arg);

/* The signal mask for threads that run callbacks, whose subprocesses inherit it: the caller's own,
 * and the signals by which a failed write would end the process. */
void belay__callback_mask(sigset_t *mask);

/* Starts a thread with that mask, or any other. Errors: BELAY_ESYSTEM. */
BELAY_API belay_err belay__thread_start_masked(pthread_t *thread, const sigset_t *mask,
                                               void *(*run)(void *), void *arg);

/* The thread that ended last, of a group that ends one by one. Each thread that ends joins the one
 * before it, so the group's owner has to join only the last. Zero it, and guard it with a lock. */
typedef struct belay__last_thread {
    pthread_t id;
    bool is_set;
} belay__last_thread;

/* Makes the calling thread the last. Join the returned one once the lock is dropped. */
static inline belay__last_thread belay__last_thread_replace(belay__last_thread *last)
{
    belay__last_thread earlier = *last;
    *last = (belay__last_thread){pthread_self(), true};
    return earlier;
}

static inline void belay__last_thread_join(belay__last_thread last)
{
    if (last.is_set)
        pthread_join(last.id, NULL);
}

/* Names the calling thread, for ps and debuggers. */
BELAY_API void belay__thread_name(const char *name);

void belay__thread_yield(void);

/* A short busy wait, before going to sleep. */
typedef struct belay__spin {
    uint64_t began_ns, now_ns;
    unsigned rounds;
} belay__spin;

static inline belay__spin belay__spin_begin(uint64_t now_ns)
{
    return (belay__spin){.began_ns = now_ns, .now_ns = now_ns};
}

/* Waits a moment. False once that has gone on for about as long as a sleep would cost. */
BELAY_API bool belay__spin_on(belay__spin *spin);

/* Busy waits before a sleep, one after another, for as long as they have lately paid. Zero it. */
typedef struct belay__spinner {
    belay__spin spin; /* of the present wait; zero if it has not spun */
    bool has_given_up;
    uint8_t misses; /* waits in a row that a spin did not end */
    uint8_t skips;  /* waits to go without spinning */
} belay__spinner;

/* Waits a moment. False, at once, if it is time to sleep. */
BELAY_API bool belay__spinner_spin(belay__spinner *spinner);

/* The wait is over, however it ended. */
BELAY_API void belay__spinner_end(belay__spinner *spinner);

/* How many cores this process may use, by its affinity and by its control group's quota. */
uint32_t belay__core_count(void);

/* Explains errno as the failure of `what`, and returns BELAY_ESYSTEM. */
BELAY_API belay_err belay__system_error(const char *what);

#endif
