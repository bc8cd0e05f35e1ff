#include "rules/failure.h"

#include <stdio.h>

static void copy_head(char *to, size_t room, const char *text)
{
    belay__copy(to, text, strnlen(text, room - 1));
}

void belay__failure_format(belay_failure *failure, const char *file, int line, const char *kind,
                           const char *format, va_list values)
{
    /* Zeroed whole, because failures are sent to other processes and nodes as bytes. */
    memset(failure, 0, sizeof *failure);
    copy_head(failure->kind, sizeof failure->kind, kind && *kind ? kind : "unknown");
    if (file) {
        size_t size = strlen(file), room = sizeof failure->file - 1;
        belay__copy(failure->file, size > room ? file + size - room : file,
                    size > room ? room : size);
        failure->line = (uint32_t)line;
    }
    if (format && strchr(format, '%'))
        (void)vsnprintf(failure->text, sizeof failure->text, format, values);
    else if (format)
        copy_head(failure->text, sizeof failure->text, format);
}

bool belay__kind_is_valid(const char *kind)
{
    size_t size = strlen(kind);
    return size > 0 && size < sizeof((belay_failure *)0)->kind && kind[0] != '.' &&
           kind[size - 1] != '.' && !strstr(kind, "..") && !strpbrk(kind, "* ");
}

bool belay_failure_is(const belay_failure *failure, const char *kind)
{
    if (!failure || !kind)
        return false;
    if (failure->at_start && strcmp(kind, "start") == 0)
        return true;
    size_t size = strlen(kind);
    return size < sizeof failure->kind && strncmp(failure->kind, kind, size) == 0 &&
           (failure->kind[size] == '\0' || failure->kind[size] == '.');
}

void belay__failure_set(belay_failure *failure, const char *kind, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    belay__failure_format(failure, NULL, 0, kind, format, values);
    va_end(values);
}
