/* A look at what the real threads are running, for whoever samples them. */
#ifndef BELAY_SCHED_RUNNING_H
#define BELAY_SCHED_RUNNING_H

#include "cell/driver.h"

/* The driver's `find_running`. */
void belay__threads_find_running(belay_system *system, belay__running *running);

#endif
