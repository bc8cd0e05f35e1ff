/* Error codes and the per-thread explanation of the latest one. */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_error[384];
static _Thread_local belay_failure last_cause; /* none while its kind is empty */

const char *belay_strerror(belay_err err)
{
#define TEXT(name, text) text,
    static const char *const texts[] = {BELAY_ERRORS(TEXT)};
#undef TEXT
    return (size_t)err < sizeof texts / sizeof *texts ? texts[err] : "unknown error";
}

const char *belay_last_error(void)
{
    return last_error;
}

const belay_failure *belay_last_cause(void)
{
    return last_cause.kind[0] ? &last_cause : NULL;
}

void belay__explain_cause(const belay_failure *cause)
{
    last_cause = *cause;
}

void belay__explain(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(last_error, sizeof last_error, format, values);
    va_end(values);
    last_cause.kind[0] = '\0';
}
