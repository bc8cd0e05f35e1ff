/* Carrying out the lifecycle of rules/life.h for the running actor. */
#ifndef BELAY_SUPERVISE_LIFECYCLE_H
#define BELAY_SUPERVISE_LIFECYCLE_H

#include "cell/system.h"

/* Applies the event and all that follows at once. Only a stop can make it BELAY__GONE. */
belay__outcome belay__life_advance(belay__runner *r, belay__life_event event);

/* Acts on one of its system messages. */
belay__outcome belay__sysmsg_dispatch(belay__runner *r);

/* Takes a verdict of Resume or Restart that was not queued, and returns the event to apply. */
belay__life_event belay__verdict_accept(belay__runner *r, const belay__directive *verdict);

/* Ends the instance: its sources, its resources, its hold and its stash. */
void belay__life_end_instance(belay__runner *r);

/* Closes the running cell: buries its mail, and tells its watchers and, if asked, its parent, who
 * may then free it at any moment. */
void belay__cell_close(belay__runner *r, belay__incident *cause, bool tell_parent);

/* For BELAY__DO_DIE. */
void belay__life_die(belay__runner *r);

/* What a thread keeps of an actor that was abandoned while the thread was stuck in it. */
typedef struct belay__remains {
    belay__instance instance;
    void *block;
    size_t block_size;
    belay__incident *cause;
} belay__remains;

/* Takes its actor from `stuck`, which is in a callback and cannot enter the runtime. `r` then owns
 * the cell, which has the directive to stop. */
void belay__life_abandon(belay__runner *r, belay__runner *stuck, belay__remains *remains);

/* The stuck callback has returned after all. */
void belay__remains_free(belay__runner *r, belay__remains *remains);

/* Has the coming restart wait for at least `delay_ns`. False if there is no memory for that. */
bool belay__life_put_off(belay__runner *r, uint64_t delay_ns);

#endif
