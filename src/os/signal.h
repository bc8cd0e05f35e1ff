/* Signals as descriptors. A disposition belongs to the whole process, so this state does too. */
#ifndef BELAY_OS_SIGNAL_H
#define BELAY_OS_SIGNAL_H

#include "base/base.h"

/* Catches `signo`, and gives a descriptor to poll with BELAY__EDGES: one edge or more follows each
 * arrival after `count`. Errors: BELAY_EINVAL; BELAY_ESYSTEM. */
belay_err belay__signal_open(int signo, int *fd, unsigned *count);

/* Closes the descriptor. The last one for a signal restores its disposition. */
void belay__signal_close(int signo, int fd);

/* Changes with each arrival. */
unsigned belay__signal_count(int signo);

#endif
