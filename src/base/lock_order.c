#include "base/lock_order.h"

#ifndef NDEBUG

/* One bit for each rank of which this thread holds a lock. */
static _Thread_local unsigned held;

void belay__rank_enter(belay__lock_rank rank)
{
    BELAY__ASSERT(held >> rank == 0);
    held |= 1U << rank;
}

void belay__rank_leave(void)
{
    BELAY__ASSERT(held);
    held &= ~(1U << (31 - __builtin_clz(held)));
}

void belay__assert_unlocked(void)
{
    BELAY__ASSERT(!held);
}

#endif
