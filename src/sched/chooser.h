/* The seeded driver's choice of who runs next.
 *
 * A uniform choice reaches only the orders in which all actors keep the same pace, so each seed
 * also picks a bias: the oldest or the newest runnable actor first, a fixed priority for each
 * actor, or the order that the workers keep on real threads. Some seeds also make actors lag. */
#ifndef BELAY_SCHED_CHOOSER_H
#define BELAY_SCHED_CHOOSER_H

#include "sched/loop.h"

enum { BELAY__CANDIDATES_MAX = 64 };

typedef struct belay__chooser {
    uint64_t random;
    unsigned bias;
    uint64_t priority_salt; /* an actor's priority is a hash of its ref and this */
    uint32_t lag_one_in;    /* one choice in this many begins a lag; 0 for none */
} belay__chooser;

/* A step that can be taken. */
typedef struct belay__candidate {
    belay__thread *thread;
    belay__cell **link; /* to the cell in a worker's run queue; NULL if the worker is to choose */
    belay_ref actor;    /* that would run; nobody if the worker is to choose */
} belay__candidate;

typedef struct belay__candidates {
    size_t count;   /* in `all` */
    size_t offered; /* those that were not kept included */
    belay__candidate all[BELAY__CANDIDATES_MAX];
} belay__candidates;

void belay__chooser_init(belay__chooser *chooser, uint64_t seed);

/* A number below `bound`. */
static inline uint32_t belay__choose_below(belay__chooser *chooser, uint32_t bound)
{
    return (uint32_t)((belay__random(&chooser->random) >> 32) * bound >> 32);
}

/* True one time in `times`. */
static inline bool belay__choose_one_in(belay__chooser *chooser, uint32_t times)
{
    return belay__choose_below(chooser, times) == 0;
}

/* Whether the next step is a slice in which a worker runs its actors in its own order. Otherwise it
 * is one turn of an actor that belay__candidate_choose picks. */
bool belay__choose_slice(belay__chooser *chooser);

/* For how many steps the actor that has just been chosen is to lag. It is nearly always 0. */
uint32_t belay__choose_lag(belay__chooser *chooser);

/* Adds one. Past BELAY__CANDIDATES_MAX, each that is offered has the same chance to be kept. */
static inline void belay__candidate_offer(belay__chooser *chooser, belay__candidates *candidates,
                                          belay__candidate candidate)
{
    size_t place = candidates->offered++;
    if (place >= BELAY__CANDIDATES_MAX)
        place = belay__choose_below(chooser, (uint32_t)candidates->offered);
    else
        candidates->count++;
    if (place < BELAY__CANDIDATES_MAX)
        candidates->all[place] = candidate;
}

/* Picks one of the candidates, of which there must be at least one. */
belay__candidate belay__candidate_choose(belay__chooser *chooser,
                                         const belay__candidates *candidates);

#endif
