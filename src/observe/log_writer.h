/* Carries log entries to the sink, which is the user's on_log or standard error, and tells the
 * sink how many were dropped.
 *
 * A writer has a thread that alone calls the sink, so a sink that blocks holds up nobody who logs.
 * The writer of a seeded system has none, and calls the sink at once. A writer knows nothing of
 * its system and takes its memory from the C library, because a blocked thread outlives both the
 * system and the user's allocator. */
#ifndef BELAY_OBSERVE_LOG_WRITER_H
#define BELAY_OBSERVE_LOG_WRITER_H

#include "base/base.h"

typedef struct belay__log_writer belay__log_writer;

/* Errors: BELAY_ENOMEM; BELAY_ESYSTEM if the thread cannot be started. */
belay_err belay__log_writer_open(const belay_config *config, belay__log_writer **writer);

/* Escapes an entry and passes it on. If the queue is full, it is counted as dropped. */
void belay__log_writer_add(belay__log_writer *writer, belay_level level, const char *path,
                           const char *text, uint64_t now_ns);

/* Counts an entry that was over the rate limit. */
void belay__log_writer_skip(belay__log_writer *writer, uint64_t now_ns);

/* How many entries have been dropped, for either reason. */
uint64_t belay__log_writer_dropped(const belay__log_writer *writer);

/* Waits until the sink has had every entry that was added before the call. It gives up after
 * `timeout_ns`, or once the sink has been blocked for `stuck_ms`. */
void belay__log_writer_flush(belay__log_writer *writer, uint64_t now_ns, uint64_t timeout_ns);

/* Reports what was dropped, flushes, and ends the thread. Later entries are ignored. */
void belay__log_writer_close(belay__log_writer *writer);

/* Gives up a writer that is closed. */
void belay__log_writer_release(belay__log_writer *writer);

/* Flushes every writer of the process, as exit() does. Safe in a signal handler. */
void belay__log_writers_flush(void);

#endif
