/* What has happened in a test, as short lines on named channels. Any thread may write. */
#ifndef API_TRACE_H
#define API_TRACE_H

#include <belay.h>

void trace_clear(void);

void note(const char *channel, const char *format, ...) BELAY_PRINTF(2);

/* Removes the channel's lines and joins them with ", ". Several channels may be given, as in "a|b";
 * then each line begins with its channel. The result is valid until the next call. */
const char *trace_take(const char *channels);

/* Whether `line` is on the channel, and has not been taken. */
bool trace_has(const char *channel, const char *line);

#endif
