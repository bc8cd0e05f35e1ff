/* The seeded driver's choice of who runs next.
 *
 * A uniform choice seldom keeps an actor waiting for long, so each seed also picks a bias. With one
 * of them the workers keep their own order, as they do on real threads. */
#ifndef BELAY_SCHED_CHOOSER_H
#define BELAY_SCHED_CHOOSER_H

#include "sched/loop.h"

enum { BELAY__CANDIDATES_MAX = 64 };

typedef struct belay__chooser {
    uint64_t random;
    unsigned bias;
    uint64_t rank_salt;
} belay__chooser;

/* A thread that can take a step. */
typedef struct belay__candidate {
    belay__thread *thread;
    belay__cell **link; /* to the cell of its list that it would run; NULL for its own choice */
    belay_ref actor;
} belay__candidate;

typedef struct belay__candidates {
    size_t count, seen;
    belay__candidate all[BELAY__CANDIDATES_MAX];
} belay__candidates;

void belay__chooser_init(belay__chooser *chooser, uint64_t seed);

/* A number below `bound`. */
static inline uint32_t belay__choose_below(belay__chooser *chooser, uint32_t bound)
{
    return (uint32_t)((belay__random(&chooser->random) >> 32) * bound >> 32);
}

/* Whether the workers choose among their own cells for the next step. */
bool belay__chooser_defers(belay__chooser *chooser);

/* Adds one. Past BELAY__CANDIDATES_MAX, each that is offered has the same chance to be kept. */
void belay__candidate_offer(belay__chooser *chooser, belay__candidates *candidates,
                            belay__candidate candidate);

/* There must be at least one. */
belay__candidate belay__candidate_choose(belay__chooser *chooser,
                                         const belay__candidates *candidates);

#endif
