/* The order in which a thread may take the runtime's locks. Builds with assertions check it, and
 * check that no lock is held when user code runs. Other builds compile these calls to nothing. */
#ifndef BELAY_BASE_LOCK_ORDER_H
#define BELAY_BASE_LOCK_ORDER_H

#include "base/base.h"

/* A thread takes a lock only if it comes later here than every lock that the thread holds. */
typedef enum belay__lock_rank {
    BELAY__RANK_THREADS = 1, /* the list of threads, which the watchdog holds while it acts */
    BELAY__RANK_SYSTEM,      /* the graph of waits, or the list of those who wait for the end */
    BELAY__RANK_ALARMS,      /* one worker's alarms */
    BELAY__RANK_POLLS,       /* one shard of the table of descriptors */
    BELAY__RANK_CELL,
    BELAY__RANK_ANCESTOR, /* a second cell, which is above the first in the tree */
    BELAY__RANK_LEAF,     /* any lock under which no other is taken */
} belay__lock_rank;

#ifdef NDEBUG
#define belay__rank_enter(rank) ((void)(rank))
#define belay__rank_leave() ((void)0)
#define belay__assert_unlocked() ((void)0)
#else
BELAY_API void belay__rank_enter(belay__lock_rank rank);
/* Locks are dropped in the opposite order. */
BELAY_API void belay__rank_leave(void);
BELAY_API void belay__assert_unlocked(void);
#endif

#endif
