/* Recording failures in a system's history. belay/inspect.h says what is kept.
 *
 * Recording is on the path of every failure: it takes one lock, formats nothing, reads no clock,
 * and allocates only for a new group. Without memory a failure is still counted. A zeroed history
 * is empty, so a system that never fails pays nothing. */
#ifndef BELAY_OBSERVE_HISTORY_H
#define BELAY_OBSERVE_HISTORY_H

#include "cell/system.h"

/* Notes an incident that has concluded. `ending` is NULL or a string constant. */
void belay__history_record(belay_system *system, belay__incident *incident, const char *ending);

void belay__history_free(belay_system *system);

/* Copies `path`, with the number of each unnamed actor replaced by '*'. Returns the length. */
BELAY_API size_t belay__path_generalise(char *to, const char *path);

#endif
