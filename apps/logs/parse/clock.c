/* The calendar and the zone rules are the C library's. It is asked once per date. */
#include "clock.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define DAY_S INT64_C(86400)
#define AHEAD_MAX_S (31 * DAY_S) /* for zones, and for clocks that disagree */
#define SECOND_US INT64_C(1000000)
#define YEAR_1_S INT64_C(-62135596800)
#define YEAR_10000_S INT64_C(253402300800)

/* tzset() takes an unknown name for UTC without a word, so the zone's file is looked for first. */
static bool zone_exists(const char *name)
{
    const char *folder = getenv("TZDIR");
    char path[PATH_MAX];
    int size = snprintf(path, sizeof path, "%s/%s", folder ? folder : "/usr/share/zoneinfo", name);
    if (name[0] == '/' || size < 0 || (size_t)size >= sizeof path)
        return false;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    char magic[4];
    bool found = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", 4) == 0;
    (void)fclose(file);
    return found;
}

static bool enter_zone(const char *name)
{
    const char *current = getenv("TZ");
    return zone_exists(name) &&
           ((current && strcmp(current, name) == 0) || setenv("TZ", name, 1) == 0);
}

bool logs_clock_init(logs_clock *clock, const char *zone)
{
    *clock = (logs_clock){.written_day = -1};
    memcpy(clock->text, "0000-00-00T00:00:00.000000Z", LOGS_TIME_SIZE);
    if (zone && strcmp(zone, "local") != 0) {
        logs_text text = {zone, strlen(zone)};
        clock->fixed = strcasecmp(zone, "UTC") == 0 || strcmp(zone, "Z") == 0 ||
                       (logs_take_offset(&text, &clock->offset_s) && text.size == 0);
        if (!clock->fixed && !enter_zone(zone))
            return false;
    }
    tzset();
    return true;
}

static int offset_at(const logs_clock *clock, int64_t utc_s)
{
    time_t time = (time_t)utc_s;
    struct tm local;
    return clock->fixed || !localtime_r(&time, &local) ? clock->offset_s : (int)local.tm_gmtoff;
}

static int64_t midnight_of(int year, const logs_timestamp *timestamp)
{
    struct tm date = {
        .tm_year = year - 1900, .tm_mon = timestamp->month - 1, .tm_mday = timestamp->day};
    return timegm(&date);
}

/* A line is written before its file's time, so the date is the latest that is not well after it.
 * That puts the one date where the year must jump as far from the file's lines as it can be. */
static int64_t latest_midnight(const logs_timestamp *timestamp, int64_t modified_s)
{
    time_t limit = (modified_s > 0 && modified_s < YEAR_10000_S ? modified_s : 0) + AHEAD_MAX_S;
    struct tm date;
    gmtime_r(&limit, &date);
    int year = date.tm_year + 1900;
    while (timestamp->day > logs_days_in_month(year, timestamp->month) ||
           midnight_of(year, timestamp) > limit)
        year--;
    return midnight_of(year, timestamp);
}

static void look_up_date(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s)
{
    if (timestamp->year != 0)
        modified_s = 0;
    if (clock->date.day == timestamp->day && clock->date.month == timestamp->month &&
        clock->date.year == timestamp->year && clock->date.modified_s == modified_s)
        return;
    int64_t midnight_s = timestamp->year != 0 ? midnight_of(timestamp->year, timestamp)
                                              : latest_midnight(timestamp, modified_s);
    clock->date.year = timestamp->year;
    clock->date.month = timestamp->month;
    clock->date.day = timestamp->day;
    clock->date.modified_s = modified_s;
    clock->date.midnight_s = midnight_s;
    clock->date.offset_before_s = offset_at(clock, midnight_s - DAY_S);
    clock->date.offset_after_s = offset_at(clock, midnight_s + 2 * DAY_S);
}

/* A time that a change of clocks repeats or skips has the offset from before the change. */
static int local_offset(const logs_clock *clock, int64_t wall_s)
{
    int before = clock->date.offset_before_s;
    int after = clock->date.offset_after_s;
    if (before == after || offset_at(clock, wall_s - before) == before)
        return before;
    return offset_at(clock, wall_s - after) == after ? after : before;
}

static int64_t to_utc_us(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s)
{
    if (timestamp->form == LOGS_TIMESTAMP_EPOCH)
        return timestamp->epoch_us;
    look_up_date(clock, timestamp, modified_s);
    int of_day_s = (timestamp->hour * 60 + timestamp->minute) * 60 + timestamp->second;
    int64_t wall_s = clock->date.midnight_s + of_day_s;
    int offset_s =
        timestamp->zone == LOGS_ZONE_NONE ? local_offset(clock, wall_s) : timestamp->offset_s;
    return (wall_s - offset_s) * SECOND_US + timestamp->microsecond;
}

static void write_pair(char *out, unsigned number)
{
    out[0] = (char)('0' + number / 10);
    out[1] = (char)('0' + number % 10);
}

static void write_date(logs_clock *clock, int64_t day)
{
    time_t midnight = (time_t)(YEAR_1_S + day * DAY_S);
    struct tm date;
    gmtime_r(&midnight, &date);
    unsigned year = (unsigned)(date.tm_year + 1900);
    write_pair(clock->text, year / 100);
    write_pair(clock->text + 2, year % 100);
    write_pair(clock->text + 5, (unsigned)date.tm_mon + 1);
    write_pair(clock->text + 8, (unsigned)date.tm_mday);
    clock->written_day = day;
}

void logs_clock_read(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s,
                     logs_row *row)
{
    int64_t utc_us = to_utc_us(clock, timestamp, modified_s);
    if (utc_us < YEAR_1_S * SECOND_US || utc_us >= YEAR_10000_S * SECOND_US)
        return;
    /* Counted from the year 1, nothing below is negative. */
    int64_t since_us = utc_us - YEAR_1_S * SECOND_US;
    int64_t day = since_us / SECOND_US / DAY_S;
    unsigned second = (unsigned)(since_us / SECOND_US % DAY_S);
    unsigned microsecond = (unsigned)(since_us % SECOND_US);
    if (day != clock->written_day)
        write_date(clock, day);
    write_pair(clock->text + 11, second / 3600);
    write_pair(clock->text + 14, second / 60 % 60);
    write_pair(clock->text + 17, second % 60);
    write_pair(clock->text + 20, microsecond / 10000);
    write_pair(clock->text + 22, microsecond / 100 % 100);
    write_pair(clock->text + 24, microsecond % 100);
    row->time = (logs_text){clock->text, LOGS_TIME_SIZE};
    row->time_us = utc_us;
}
