/* Closing a cell, after which its ref leads to dead letters, and telling those who must know. */
#ifndef BELAY_SUPERVISE_CLOSE_H
#define BELAY_SUPERVISE_CLOSE_H

#include "cell/system.h"

/* Makes dead letters of the cell's mail, and tells its watchers and, if asked, its parent, who may
 * then free it at any moment. The caller runs the cell, or it has never run. */
void belay__cell_close(belay__runner *r, belay__cell *cell, belay__incident *cause,
                       bool tell_parent);

/* Counts one off the system's `unfinished`. The last ends the system, so whoever finds it ended has
 * had every notice. */
void belay__system_finish_one(belay__runner *r);

#endif
