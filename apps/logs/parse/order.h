/* What the order of a file's lines says about timestamps that cannot be placed by themselves: the
 * year of one that has none, and the meaning of one in the hour that a change of clocks repeats. */
#ifndef LOGS_ORDER_H
#define LOGS_ORDER_H

#include "scan.h"

/* == Years == */

enum { LOGS_YEARS_TRACKS = 6 };

/* The state of a walk backwards through a file, from its modification time. A plain value.
 *
 * Each date is the latest that is not well after the date of the line below it. A wrong clock must
 * not move all the lines above it by a year, so after a jump the walk remembers where it was, and
 * returns there if the dates do. Each such sequence of dates is a track. */
typedef struct logs_years {
    int32_t modified_day; /* Days count from 1970. */
    int32_t jump_day;     /* The first date of the current track. */
    uint32_t clock_reset; /* 1 if that date is where a clock starts that has lost the time. */
    uint32_t track_count; /* The first is the current one; the others follow by recency. */
    struct logs_track {
        int32_t day;
        uint32_t host; /* A hash of the word after the timestamp. */
    } tracks[LOGS_YEARS_TRACKS];
} logs_years;

/* Called when the lines before `end` have another date than those after it. `modified_s`, passed
 * to logs_parser_parse(), gives their timestamps the right year. */
typedef void logs_years_visitor(void *context, const char *end, int64_t modified_s);

logs_years logs_years_start(int64_t modified_s);

/* Walks over `lines`, from the last to the first. `visit` may be NULL. */
void logs_years_walk_back(logs_years *years, logs_text lines, logs_years_visitor *visit,
                          void *context);

/* == The repeated hour == */

/* A record's time, as in logs_row. It is certain if `repeat_s` is zero. */
typedef struct logs_instant {
    int64_t time_us;
    int32_t repeat_s;
} logs_instant;

/* Makes each of a file's consecutive `times` certain for which its neighbours or the file's
 * modification time decide. */
void logs_resolve_repeated_hour(logs_instant *times, size_t count, int64_t modified_s);

#endif
