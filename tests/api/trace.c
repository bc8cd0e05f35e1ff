#include "trace.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    struct entry *next;
    char channel[16];
    char line[];
} entry;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static entry *first, **end = &first;

void trace_clear(void)
{
    pthread_mutex_lock(&mutex);
    for (entry *next; first; first = next) {
        next = first->next;
        free(first);
    }
    end = &first;
    pthread_mutex_unlock(&mutex);
}

void note(const char *channel, const char *format, ...)
{
    char line[4096];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    entry *fresh = calloc(1, sizeof *fresh + strlen(line) + 1);
    if (!fresh)
        abort();
    snprintf(fresh->channel, sizeof fresh->channel, "%s", channel);
    memcpy(fresh->line, line, strlen(line) + 1);
    pthread_mutex_lock(&mutex);
    *end = fresh;
    end = &fresh->next;
    pthread_mutex_unlock(&mutex);
}

static bool is_among(const char *channel, const char *channels)
{
    for (size_t size; *channels; channels += size + (channels[size] == '|')) {
        size = strcspn(channels, "|");
        if (size == strlen(channel) && strncmp(channels, channel, size) == 0)
            return true;
    }
    return false;
}

const char *trace_take(const char *channels)
{
    static char text[16384];
    bool several = strchr(channels, '|');
    size_t size = 0;
    text[0] = '\0';
    pthread_mutex_lock(&mutex);
    for (end = &first; *end;) {
        entry *each = *end;
        if (!is_among(each->channel, channels)) {
            end = &each->next;
            continue;
        }
        snprintf(text + size, sizeof text - size, "%s%s%s%s", size ? ", " : "",
                 several ? each->channel : "", several ? " " : "", each->line);
        size += strlen(text + size);
        *end = each->next;
        free(each);
    }
    pthread_mutex_unlock(&mutex);
    return text;
}

bool trace_has(const char *channel, const char *line)
{
    pthread_mutex_lock(&mutex);
    const entry *each = first;
    while (each && (strcmp(each->channel, channel) != 0 || strcmp(each->line, line) != 0))
        each = each->next;
    pthread_mutex_unlock(&mutex);
    return each;
}
