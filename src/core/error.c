/* Error codes and the per-thread explanation of the latest one. */
#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_error[384];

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

void belay__explain(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    (void)vsnprintf(last_error, sizeof last_error, format, values);
    va_end(values);
}
