/* See order.h. Nothing here reads a file or a clock. */
#include "order.h"

#include "clock.h"
#include "time_format.h"

#include <stdlib.h>

/* == Years == */

enum {
    NEAR_DAYS = 2,       /* A track goes on with a date that is this close to its last one. */
    JUMP_DAYS = 31,      /* A date that is further from the last one starts a track. */
    EXCURSION_DAYS = 7,  /* When a track has lasted this long, the others are forgotten. */
    DATE_SIZE = 6,       /* "Mar  9", which also covers glog's "0309" and logcat's "03-09". */
    LATEST_DAY = 2932896 /* 9999-12-31 */
};

logs_years logs_years_start(int64_t modified_s)
{
    int64_t day = modified_s / LOGS_DAY_S;
    return (logs_years){.modified_day = day > 0 && day < LATEST_DAY ? (int32_t)day : 0};
}

static int32_t latest_day(const logs_years *years, const logs_timestamp *date, int32_t below)
{
    int32_t limit = below < years->modified_day ? below : years->modified_day;
    return (int32_t)(logs_clock_latest_midnight(date, limit * LOGS_DAY_S) / LOGS_DAY_S);
}

/* Makes `track` the current one, in place of the one at `index`. */
static void switch_track(logs_years *years, size_t index, struct logs_track track)
{
    memmove(years->tracks + 1, years->tracks, index * sizeof track);
    years->tracks[0] = track;
    years->jump_day = track.day;
}

/* A host keeps only its two latest tracks. Otherwise a job that runs on the same few dates of every
 * year would seem to return to an old track. */
static void start_track(logs_years *years, struct logs_track track)
{
    size_t replaced = 1;
    while (replaced < years->track_count && years->tracks[replaced].host != track.host)
        replaced++;
    if (replaced == LOGS_YEARS_TRACKS)
        replaced--;
    else if (replaced >= years->track_count)
        replaced = years->track_count++;
    switch_track(years, replaced, track);
}

static void step_back(logs_years *years, const logs_timestamp *date, uint32_t host)
{
    for (size_t i = 1; i < years->track_count; i++) {
        int32_t day = latest_day(years, date, years->tracks[i].day);
        if (abs(day - years->tracks[i].day) <= (years->clock_reset ? JUMP_DAYS : NEAR_DAYS)) {
            years->clock_reset = false;
            switch_track(years, i, (struct logs_track){day, host});
            return;
        }
    }
    int32_t below = years->track_count > 0 ? years->tracks[0].day : years->modified_day;
    struct logs_track track = {latest_day(years, date, below), host};
    /* The file was last written at its modification time, whatever the last line's clock said. */
    if (years->track_count == 0)
        start_track(years, (struct logs_track){below, host});
    if (abs(track.day - below) > JUMP_DAYS) {
        years->clock_reset =
            (date->month == 1 && date->day == 1) || (date->month == 12 && date->day == 31);
        start_track(years, track);
        return;
    }
    years->tracks[0] = track;
    if (abs(track.day - years->jump_day) > EXCURSION_DAYS)
        years->track_count = 1;
}

/* Drops what may stand before a timestamp: syslog's priority, or glog's level. */
static logs_text without_severity(logs_text line)
{
    if (logs_take_char(&line, '<')) {
        logs_take_while(&line, logs_is_digit);
        logs_take_char(&line, '>');
    } else if (logs_is_digit(logs_at(line, 1)) && logs_is_upper(line.data[0])) {
        logs_take_size(&line, 1);
    }
    return line;
}

static bool take_yearless(logs_text *line, logs_timestamp *date)
{
    bool taken = logs_at(*line, 2) == '-'
                     ? logs_take_formatted_timestamp(line, LOGS_LOGCAT_TIME_FORMAT, date)
                     : logs_take_timestamp(line, date) || logs_take_glog_timestamp(line, date);
    return taken && date->year == 0;
}

static uint32_t hash_of_host(logs_text line)
{
    logs_take_blanks(&line);
    logs_text host = logs_take_word(&line);
    uint32_t hash = 0;
    for (size_t i = 0; i < host.size; i++)
        hash = hash * 31 + (unsigned char)host.data[i];
    return hash;
}

void logs_years_walk_back(logs_years *years, logs_text lines, logs_years_visitor *visit,
                          void *context)
{
    const char *last_date = NULL;
    while (lines.size > 0) {
        const char *end = lines.data + lines.size;
        const char *newline = memrchr(lines.data, '\n', lines.size - 1);
        const char *start = newline ? newline + 1 : lines.data;
        lines.size = (size_t)(start - lines.data);
        logs_text line = without_severity((logs_text){start, (size_t)(end - start)});
        if (line.size < DATE_SIZE || (last_date && memcmp(line.data, last_date, DATE_SIZE) == 0))
            continue;
        logs_text rest = line;
        logs_timestamp date;
        if (!take_yearless(&rest, &date))
            continue;
        last_date = line.data;
        step_back(years, &date, hash_of_host(rest));
        if (visit)
            visit(context, end, years->tracks[0].day * LOGS_DAY_S);
    }
}

/* == The repeated hour == */

#define SECOND_US INT64_C(1000000)

/* How far a line may be out of order. At the change itself, a line of the first pass that comes
 * late looks like one at the end of the second pass, so less is allowed there. */
#define DISORDER_US (300 * SECOND_US)
#define DISORDER_AT_CHANGE_US (30 * SECOND_US)

/* Lines that seem to be this close are taken to be so, and not a further hour apart. */
#define ADJACENT_US (600 * SECOND_US)

static int64_t second_reading_us(logs_instant time)
{
    return time.time_us + time.repeat_s * SECOND_US;
}

static void resolve_by_earlier(logs_instant *times, size_t count)
{
    bool after_change = false;
    for (size_t i = 1; i < count; i++) {
        logs_instant *time = &times[i];
        int64_t gap_us = time->time_us - times[i - 1].time_us;
        if (time->repeat_s == 0) {
            after_change = false;
        } else if (gap_us < -(after_change ? DISORDER_AT_CHANGE_US : DISORDER_US)) {
            *time = (logs_instant){second_reading_us(*time), 0};
            after_change = true;
        } else if (times[i - 1].repeat_s == 0 && gap_us <= ADJACENT_US) {
            time->repeat_s = 0;
        }
    }
}

static void resolve_by_later(logs_instant *times, size_t count, logs_instant next)
{
    for (size_t i = count; i-- > 0; next = times[i]) {
        logs_instant *time = &times[i];
        int64_t gap_us = second_reading_us(next) - second_reading_us(*time);
        bool in_order = second_reading_us(next) - time->time_us >= -DISORDER_US;
        if (time->repeat_s == 0 || !in_order)
            continue;
        if (gap_us < -DISORDER_US)
            time->repeat_s = 0;
        else if (next.repeat_s == 0 && gap_us <= ADJACENT_US)
            *time = (logs_instant){second_reading_us(*time), 0};
    }
}

void logs_resolve_repeated_hour(logs_instant *times, size_t count, int64_t modified_s)
{
    resolve_by_earlier(times, count);
    resolve_by_later(times, count, (logs_instant){modified_s * SECOND_US, 0});
}
