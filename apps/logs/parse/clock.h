/* Timestamps into UTC: fills in a missing year and zone, and writes ISO 8601. */
#ifndef LOGS_CLOCK_H
#define LOGS_CLOCK_H

#include "timestamp.h"

enum { LOGS_TIME_SIZE = sizeof "2024-03-09T14:05:07.000000Z" - 1 };

/* Lines come in order of time, so the work that depends only on the date is kept for the next. */
typedef struct logs_clock {
    bool fixed; /* The zone is `offset_s`, rather than the process's. */
    int offset_s;

    struct {
        int year, month, day; /* As written. */
        int64_t modified_s;
        int64_t midnight_s;  /* As if the zone were UTC. */
        int offset_before_s; /* The zone's offsets around the date; equal on most dates. */
        int offset_after_s;
    } date;

    int64_t written_day; /* The day whose date is in `text`. */
    char text[LOGS_TIME_SIZE];
} logs_clock;

/* `zone` is as in logs_parse_options. Returns false if there is no such zone. */
bool logs_clock_init(logs_clock *clock, const char *zone);

/* Sets the row's time, which points into the clock, unless it is outside the years 1 to 9999. */
void logs_clock_read(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s,
                     logs_row *row);

#endif
