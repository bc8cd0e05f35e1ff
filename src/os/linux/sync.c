#include "os/sync.h"

#include "os/thread.h"

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__SANITIZE_THREAD__)
#define THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define THREAD_SANITIZER
#endif
#endif

/* The kernel's numbers, spelled out because musl ships no kernel headers. */
enum { FUTEX_WAKE_PRIVATE = 129, FUTEX_WAIT_UNTIL_PRIVATE = 137 };
enum { MEMBARRIER_EXPEDITED = 8, MEMBARRIER_REGISTER = 16 };

enum { SHUT, OPEN, SLEEPING };

void belay__lock_contend(belay__lock *lock)
{
    enum { SPINS = 64, YIELDS = 256 };
    /* Acquire: pairs with belay__lock_drop. */
    for (unsigned tries = 0;
         belay__load_relaxed(*lock) || atomic_exchange_explicit(lock, 1, memory_order_acquire);
         tries++) {
        if (tries < SPINS)
            belay__relax();
        else if (tries < YIELDS)
            sched_yield();
        else /* Yielding does not let a holder of lower priority run. */
            nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
    }
}

belay__parker *belay__parker_unpark(belay__parker *gate)
{
    /* Release: publishes what the waiter waits for. Pairs with belay__parker_try. */
    return atomic_exchange_explicit(gate, OPEN, memory_order_release) == SLEEPING ? gate : NULL;
}

void belay__parker_wake(belay__parker *gate)
{
    if (gate)
        syscall(SYS_futex, gate, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

bool belay__parker_try(belay__parker *gate)
{
    /* Acquire: pairs with belay__parker_unpark. */
    return belay__load_relaxed(*gate) == OPEN &&
           atomic_exchange_explicit(gate, SHUT, memory_order_acquire);
}

/* ThreadSanitizer holds a signal's handler back until the thread runs again, and the kernel resumes
 * a sleep without a deadline by itself. So there, no sleep is longer than a second. */
static uint64_t wake_time(uint64_t deadline_ns)
{
#ifdef THREAD_SANITIZER
    uint64_t soon_ns = belay__clock_ns() + 1000000000;
    if (soon_ns < deadline_ns)
        return soon_ns;
#endif
    return deadline_ns;
}

bool belay__parker_park(belay__parker *gate, uint64_t deadline_ns)
{
    while (!belay__parker_try(gate)) {
        /* Relaxed: it only announces the sleep; the data comes with belay__parker_try. */
        uint32_t shut = SHUT;
        atomic_compare_exchange_strong_explicit(gate, &shut, SLEEPING, memory_order_relaxed,
                                                memory_order_relaxed);
        uint64_t wake_ns = wake_time(deadline_ns);
        struct timespec wake = belay__timespec(wake_ns);
        if (syscall(SYS_futex, gate, FUTEX_WAIT_UNTIL_PRIVATE, SLEEPING,
                    wake_ns == BELAY__NEVER ? NULL : &wake, NULL, UINT32_MAX) < 0 &&
            errno == ETIMEDOUT && wake_ns == deadline_ns)
            return belay__parker_try(gate);
    }
    return true;
}

bool belay__fence_setup(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_REGISTER, 0, 0) == 0;
}

void belay__fence_all(void)
{
    syscall(SYS_membarrier, MEMBARRIER_EXPEDITED, 0, 0);
}
