/* Giving up on a callback that stays stuck after a forced stop. The actor stops without it, and its
 * thread keeps whatever the callback may still touch. */
#ifndef BELAY_SUPERVISE_ABANDON_H
#define BELAY_SUPERVISE_ABANDON_H

#include "cell/storage.h"

/* What a thread keeps of an actor that was abandoned while the thread was stuck in it. */
typedef struct belay__remains {
    belay__instance instance;
    belay__state_block block;
    belay__incident *cause;
} belay__remains;

/* Takes its actor from `stuck`, which is in a callback and cannot enter the runtime. `r` then runs
 * the cell, which has the directive to stop. */
void belay__life_abandon(belay__runner *r, belay__runner *stuck, belay__remains *remains);

/* The stuck callback has returned after all. */
void belay__remains_free(belay__runner *r, belay__remains *remains);

#endif
