/* Small synchronisation tools: a one-byte lock, a gate for one waiter, and a process-wide fence. */
#ifndef BELAY_OS_SYNC_H
#define BELAY_OS_SYNC_H

#include "base/lock_order.h"

#include <stdatomic.h>

/* For a field with one writer at a time, whose other readers can live with an old value. */
#define belay__load_relaxed(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define belay__store_relaxed(field, value)                                                         \
    atomic_store_explicit(&(field), value, memory_order_relaxed)

/* Tells the processor that this is a spin loop. */
static inline void belay__relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Guards a few instructions. Zero is unlocked. */
typedef _Atomic uint8_t belay__lock;

BELAY_API void belay__lock_contend(belay__lock *lock);

static inline void belay__lock_take_as(belay__lock *lock, belay__lock_rank rank)
{
    belay__rank_enter(rank);
    /* Acquire: pairs with belay__lock_drop. */
    if (belay__unlikely(atomic_exchange_explicit(lock, 1, memory_order_acquire)))
        belay__lock_contend(lock);
}

/* Takes a lock under which no other is taken. */
static inline void belay__lock_take(belay__lock *lock)
{
    belay__lock_take_as(lock, BELAY__RANK_LEAF);
}

static inline void belay__lock_drop(belay__lock *lock)
{
    /* Release: pairs with belay__lock_take and belay__lock_contend. */
    atomic_store_explicit(lock, 0, memory_order_release);
    belay__rank_leave();
}

/* Lets its one waiter through once per opening. Zero is shut. */
typedef _Atomic uint32_t belay__parker;

/* Returns the gate if its waiter sleeps, else NULL; pass that to belay__parker_wake(). They are two
 * calls so that the system call can be made after a lock is dropped. */
BELAY_API belay__parker *belay__parker_unpark(belay__parker *gate);

/* Touches no memory, so the gate may be gone by now. NULL is ignored. */
BELAY_API void belay__parker_wake(belay__parker *gate);

/* Passes the gate if it is open. */
BELAY_API bool belay__parker_try(belay__parker *gate);

/* Sleeps until it can pass the gate; false at the deadline. */
BELAY_API bool belay__parker_park(belay__parker *gate, uint64_t deadline_ns);

/* Prepares belay__fence_all(); false if the kernel lacks it. */
bool belay__fence_setup(void);

/* Makes every running thread of the process execute a full memory fence. */
void belay__fence_all(void);

#endif
