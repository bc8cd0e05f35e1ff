/* What the system needs of outside contexts, and they of it. */
#ifndef BELAY_SYSTEM_OUTSIDE_H
#define BELAY_SYSTEM_OUTSIDE_H

#include "cell/system.h"

/* Closes the contexts that the user has left open. */
void belay__outsiders_close(belay_system *system);

void belay__listener_add(belay_system *system, belay__listener *listener);
void belay__listener_remove(belay_system *system, belay__listener *listener);

static inline bool belay__system_has_ended(belay_system *system)
{
    /* Acquire: pairs with the release in belay__system_finish_one. */
    return atomic_load_explicit(&system->ended, memory_order_acquire);
}

#endif
