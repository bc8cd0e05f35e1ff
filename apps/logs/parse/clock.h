/* Converts timestamps to UTC: fills in a missing year and zone, and writes ISO 8601. */
#ifndef LOGS_CLOCK_H
#define LOGS_CLOCK_H

#include "timestamp.h"
#include "zone.h"

/* Lines come in order of time, so the work that depends only on the date is kept for the next. */
typedef struct logs_clock {
    bool fixed; /* The zone is `offset_s`, rather than the process's. */
    int offset_s;

    struct {
        int year, month, day; /* As written. */
        int64_t modified_s;
        int64_t midnight_s; /* As if the zone were UTC. */
        logs_zone_offsets offsets;
        bool may_be_misread; /* If its year has two digits, another order of its parts fits better.
                              */
    } date;

    struct logs_named_zone {
        char name[48];
        int64_t midnight_s;
        bool exists;
        logs_zone_offsets offsets;
    } named[8];        /* The zones that timestamps named most recently. */
    size_t next_named; /* The one to replace next. */

    int64_t written_day; /* The day whose date is in `text`. */
    char text[LOGS_TIME_SIZE];
} logs_clock;

/* `zone` is as in logs_parse_options. Returns false if there is no such zone. */
bool logs_clock_init(logs_clock *clock, const char *zone);

/* Sets the row's time, which points into the clock, unless it is outside the years 1 to 9999. If
 * the time cannot be known, it adds the reason to the row's doubts instead. */
void logs_clock_read(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s,
                     logs_row *row);

/* The start, as if the zone were UTC, of the latest date with the month and day of `timestamp` that
 * is at most 31 days after `modified_s`. */
int64_t logs_clock_latest_midnight(const logs_timestamp *timestamp, int64_t modified_s);

#endif
