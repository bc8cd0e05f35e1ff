/* The default sink of the log. */
#ifndef BELAY_OBSERVE_LOG_STDERR_H
#define BELAY_OBSERVE_LOG_STDERR_H

#include "observe/log_queue.h"

/* Writes one line to standard error, with the time and the level. It may block. */
void belay__log_to_stderr(const belay__log_entry *entry);

#endif
