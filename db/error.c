#include "db/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

belay__db_status belay__db_fail(belay__db_error *error, belay__db_status status, const char *format,
                                ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(error->text, sizeof error->text, format, values);
    va_end(values);
    error->text[strcspn(error->text, "\n")] = '\0';
    return status;
}
