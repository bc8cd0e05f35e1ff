/* The calendar is the C library's, which is asked once per date. */
#include "clock.h"

#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define DAY_S LOGS_DAY_S
#define AHEAD_MAX_S (31 * DAY_S) /* A line's clock may be this far ahead of its file's. */
#define SECOND_US INT64_C(1000000)
#define YEAR_1_S INT64_C(-62135596800)
#define YEAR_10000_S INT64_C(253402300800)

#define TIME_TEMPLATE "0000-00-00T00:00:00.000000Z"

bool logs_clock_init(logs_clock *clock, const char *zone)
{
    *clock = (logs_clock){.written_day = -1};
    memcpy(clock->text, TIME_TEMPLATE, LOGS_TIME_SIZE);
    if (!zone || strcmp(zone, "local") == 0)
        return logs_zone_select(NULL);
    logs_text text = {zone, strlen(zone)};
    clock->fixed = strcasecmp(zone, "UTC") == 0 || strcmp(zone, "Z") == 0 ||
                   (logs_take_offset(&text, &clock->offset_s) && text.size == 0);
    return logs_zone_select(clock->fixed ? NULL : zone);
}

static int64_t midnight_of(int year, const logs_timestamp *timestamp)
{
    struct tm date = {
        .tm_year = year - 1900, .tm_mon = timestamp->month - 1, .tm_mday = timestamp->day};
    return timegm(&date);
}

int64_t logs_clock_latest_midnight(const logs_timestamp *timestamp, int64_t modified_s)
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

/* Whether a date that was read as yy/mm/dd is more likely dd/mm/yy or mm/dd/yy: read in one of
 * those ways, it is in the file's last year and nearer to the file's time. */
static bool may_be_misread(const logs_timestamp *timestamp, int64_t midnight_s, int64_t modified_s)
{
    int first = timestamp->year % 100;
    int year = 2000 + timestamp->day;
    const logs_timestamp others[] = {{.year = year, .month = timestamp->month, .day = first},
                                     {.year = year, .month = first, .day = timestamp->month}};
    for (size_t i = 0; i < LOGS_COUNT(others); i++) {
        if (!logs_date_exists(&others[i]))
            continue;
        int64_t age_s = modified_s - midnight_of(year, &others[i]);
        if (age_s >= -DAY_S && age_s < 366 * DAY_S &&
            (llabs(age_s) < llabs(modified_s - midnight_s) || midnight_s > modified_s + DAY_S))
            return true;
    }
    return false;
}

static void look_up_date(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s)
{
    bool short_year = timestamp->form == LOGS_TIMESTAMP_SHORT_YEAR;
    if (timestamp->year != 0 && !short_year)
        modified_s = 0;
    if (clock->date.day == timestamp->day && clock->date.month == timestamp->month &&
        clock->date.year == timestamp->year && clock->date.modified_s == modified_s)
        return;
    int64_t midnight_s = timestamp->year != 0 ? midnight_of(timestamp->year, timestamp)
                                              : logs_clock_latest_midnight(timestamp, modified_s);
    clock->date.year = timestamp->year;
    clock->date.month = timestamp->month;
    clock->date.day = timestamp->day;
    clock->date.modified_s = modified_s;
    clock->date.midnight_s = midnight_s;
    clock->date.offsets =
        clock->fixed ? (logs_zone_offsets){.before_s = clock->offset_s, .after_s = clock->offset_s}
                     : logs_zone_local_offsets(midnight_s);
    clock->date.may_be_misread =
        short_year && modified_s != 0 && may_be_misread(timestamp, midnight_s, modified_s);
}

/* The offsets of the zone `name` around the clock's date, or NULL if there is no such zone. */
static const logs_zone_offsets *look_up_zone(logs_clock *clock, logs_text name)
{
    struct logs_named_zone *zone = clock->named;
    const struct logs_named_zone *end = clock->named + LOGS_COUNT(clock->named);
    if (name.size >= sizeof zone->name)
        return NULL;
    while (zone < end && !(zone->midnight_s == clock->date.midnight_s &&
                           logs_equal(name, (logs_text){zone->name, strlen(zone->name)})))
        zone++;
    if (zone == end) {
        zone = &clock->named[clock->next_named++ % LOGS_COUNT(clock->named)];
        *zone = (struct logs_named_zone){.midnight_s = clock->date.midnight_s};
        memcpy(zone->name, name.data, name.size);
        zone->exists = logs_zone_named_offsets(zone->name, zone->midnight_s, &zone->offsets);
    }
    return zone->exists ? &zone->offsets : NULL;
}

/* A time that a change of clocks repeats or skips has the offset from before the change. */
static int offset_of(const logs_zone_offsets *zone, int64_t wall_s, logs_row *row)
{
    if (zone->before_s == zone->after_s || wall_s - zone->after_s < zone->change_s)
        return zone->before_s;
    if (wall_s - zone->before_s >= zone->change_s)
        return zone->after_s;
    row->repeat_s = zone->before_s - zone->after_s;
    return zone->before_s;
}

static bool find_offset(logs_clock *clock, const logs_timestamp *timestamp, int64_t wall_s,
                        logs_row *row, int *offset_s)
{
    const logs_zone_offsets *zone = &clock->date.offsets;
    switch (timestamp->zone) {
    case LOGS_ZONE_UTC:
    case LOGS_ZONE_OFFSET:
        *offset_s = timestamp->offset_s;
        return true;
    case LOGS_ZONE_ABBREVIATION:
        return logs_zone_abbreviation_offset(timestamp->zone_name, zone, offset_s);
    case LOGS_ZONE_NAME:
        zone = look_up_zone(clock, timestamp->zone_name);
        break;
    case LOGS_ZONE_NONE:
        break;
    }
    if (zone)
        *offset_s = offset_of(zone, wall_s, row);
    return zone != NULL;
}

/* Sets the row's `time_us` and returns true, or adds to its doubts. */
static bool convert(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s,
                    logs_row *row)
{
    if (timestamp->form == LOGS_TIMESTAMP_EPOCH) {
        row->time_us = timestamp->epoch_us;
        return true;
    }
    look_up_date(clock, timestamp, modified_s);
    if (clock->date.may_be_misread) {
        row->doubts |= LOGS_DOUBT_DATE_ORDER;
        return false;
    }
    int of_day_s = (timestamp->hour * 60 + timestamp->minute) * 60 + timestamp->second;
    int64_t wall_s = clock->date.midnight_s + of_day_s;
    int offset_s = 0;
    if (!find_offset(clock, timestamp, wall_s, row, &offset_s)) {
        row->doubts |= LOGS_DOUBT_ZONE;
        return false;
    }
    row->time_us = (wall_s - offset_s) * SECOND_US + timestamp->microsecond;
    return true;
}

#define TEN_PAIRS(tens)                                                                            \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

static void write_pair(char *out, unsigned number)
{
    static const char pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
        TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");
    memcpy(out, pairs + 2 * number, 2);
}

static void write_date(char *text, int64_t day)
{
    time_t midnight = (time_t)(YEAR_1_S + day * DAY_S);
    struct tm date;
    gmtime_r(&midnight, &date);
    unsigned year = (unsigned)(date.tm_year + 1900);
    write_pair(text, year / 100);
    write_pair(text + 2, year % 100);
    write_pair(text + 5, (unsigned)date.tm_mon + 1);
    write_pair(text + 8, (unsigned)date.tm_mday);
}

/* Writes the digits of a time into `text`, which has the date of `*written_day` already. */
static inline void write_time(char *text, int64_t *written_day, int64_t time_us)
{
    /* Counted from the year 1, nothing below is negative. */
    uint64_t since_us = (uint64_t)(time_us - YEAR_1_S * SECOND_US);
    int64_t day = (int64_t)(since_us / SECOND_US / DAY_S);
    unsigned second = (unsigned)(since_us / SECOND_US % DAY_S);
    unsigned microsecond = (unsigned)(since_us % SECOND_US);
    if (day != *written_day)
        write_date(text, day);
    *written_day = day;
    write_pair(text + 11, second / 3600);
    write_pair(text + 14, second / 60 % 60);
    write_pair(text + 17, second % 60);
    write_pair(text + 20, microsecond / 10000);
    write_pair(text + 22, microsecond / 100 % 100);
    write_pair(text + 24, microsecond % 100);
}

void logs_time_write(int64_t time_us, char text[LOGS_TIME_SIZE])
{
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): a row's texts have no NUL. */
    memcpy(text, TIME_TEMPLATE, LOGS_TIME_SIZE);
    write_time(text, &(int64_t){-1}, time_us);
}

void logs_clock_read(logs_clock *clock, const logs_timestamp *timestamp, int64_t modified_s,
                     logs_row *row)
{
    if (!convert(clock, timestamp, modified_s, row))
        return;
    if (row->time_us < YEAR_1_S * SECOND_US || row->time_us >= YEAR_10000_S * SECOND_US) {
        row->time_us = row->repeat_s = 0;
        return;
    }
    write_time(clock->text, &clock->written_day, row->time_us);
    row->time = (logs_text){clock->text, LOGS_TIME_SIZE};
}
