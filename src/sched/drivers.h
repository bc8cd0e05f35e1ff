/* The two drivers. Each installs itself in the system; after a failure, if `system->ops` is set,
 * it must still be closed. */
#ifndef BELAY_SCHED_DRIVERS_H
#define BELAY_SCHED_DRIVERS_H

#include "cell/system.h"

belay_err belay__threads_install(belay_system *system);
belay_err belay__seeded_install(belay_system *system);

#endif
