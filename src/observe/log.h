/* A system's log: the level, the rate limit, and the writer that carries entries to the sink.
 * Logging never waits for the sink. A seeded system calls the sink at once, though, so the caller
 * may hold no lock. */
#ifndef BELAY_OBSERVE_LOG_H
#define BELAY_OBSERVE_LOG_H

#include "cell/system.h"
#include "observe/log_limit.h"

/* Makes system->log, which stays NULL if the log is silent. Errors: BELAY_ENOMEM; BELAY_ESYSTEM. */
belay_err belay__log_open(belay_system *system);

/* Waits until the sink has had all that was logged before. It gives up after `timeout_ns`, or once
 * the sink has been blocked for `stuck_ms`. */
void belay__log_flush(belay_system *system, uint64_t timeout_ns);

/* Flushes the log. No call of the sink begins afterwards. */
void belay__log_close(belay_system *system);

/* Frees a log that is closed, once nobody can log any more. */
void belay__log_free(belay_system *system);

/* Whether an entry may be written now. One that is over the rate limit is counted as dropped. */
BELAY_API bool belay__log_admits(belay_system *system, belay_level level, belay__log_source source);

/* Writes an entry that was admitted, or one that the rate limit does not apply to. */
BELAY_API void belay__log_write(belay_system *system, belay_level level, const char *path,
                                const char *text);

/* Logs under the running actor's path, within the rate limit. */
BELAY_API void belay__log_here(belay__runner *r, belay_level level, const char *format, ...)
    BELAY_PRINTF(3);

/* How many entries the rate limit and a full queue have dropped. */
uint64_t belay__log_dropped(const belay_system *system);

#endif
