/* The end of the running actor's instance, and the end of the actor itself. */
#ifndef BELAY_SUPERVISE_TERMINATION_H
#define BELAY_SUPERVISE_TERMINATION_H

#include "cell/system.h"

/* Ends the instance: its sources, its resources, its hold and its stash. */
void belay__life_end_instance(belay__runner *r);

/* For BELAY__DO_DIE. It leaves r->cell NULL. */
void belay__life_die(belay__runner *r);

#endif
