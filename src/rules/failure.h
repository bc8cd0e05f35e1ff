/* Failures and their dotted kinds. */
#ifndef BELAY_RULES_FAILURE_H
#define BELAY_RULES_FAILURE_H

#include "base/base.h"

#include <stdarg.h>

/* Fills in every byte of `failure`. A kind that is too long is cut; NULL becomes "unknown". */
BELAY_API void belay__failure_format(belay_failure *failure, const char *file, int line,
                                     const char *kind, const char *format, va_list values)
    __attribute__((format(printf, 5, 0)));

/* Whether `kind` is a dotted name that fits in a failure. */
BELAY_API bool belay__kind_is_valid(const char *kind);

/* Fills in a failure of the runtime's own, which has no file and line. */
BELAY_API void belay__failure_set(belay_failure *failure, const char *kind, const char *format, ...)
    BELAY_PRINTF(3);

#endif
