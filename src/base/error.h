/* How a failing call explains itself. */
#ifndef BELAY_BASE_ERROR_H
#define BELAY_BASE_ERROR_H

#include <belay.h>

/* Sets the text behind belay_last_error(). */
BELAY_API void belay__explain(const char *format, ...) BELAY_PRINTF(1);

/* Adds `cause` to the explanation that was just given, for belay_last_cause(). */
BELAY_API void belay__explain_cause(const belay_failure *cause);

/* Explains, and has the value `err`. */
#define belay__error(err, ...) (belay__explain(__VA_ARGS__), (belay_err)(err))
#define belay__no_memory() belay__error(BELAY_ENOMEM, "out of memory")

#endif
