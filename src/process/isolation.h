/* What belay_isolation_start() has noted about the program. */
#ifndef BELAY_PROCESS_ISOLATION_H
#define BELAY_PROCESS_ISOLATION_H

#include "base/base.h"

/* The memory that a child starts with, which does not count towards its limit. */
size_t belay__child_base_bytes(void);

#endif
