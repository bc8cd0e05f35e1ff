/* Timestamps as logs write them, before a missing year or zone is filled in (see clock.h).
 * Only dates that exist are taken. A failed call for a whole timestamp changes no argument. */
#ifndef LOGS_TIMESTAMP_H
#define LOGS_TIMESTAMP_H

#include "scan.h"

typedef enum logs_timestamp_form {
    LOGS_TIMESTAMP_NONE,
    LOGS_TIMESTAMP_ISO,        /* 2024-03-09T14:05:07 */
    LOGS_TIMESTAMP_NUMERIC,    /* 2024-03-09 14:05:07, 2024/03/09 14:05:07, 0309 14:05:07 */
    LOGS_TIMESTAMP_SHORT_YEAR, /* 24/03/09 14:05:07 */
    LOGS_TIMESTAMP_MONTH_NAME, /* Mar  9 14:05:07, Sat Mar 09 14:05:07 2024, 09/Mar/2024:14:05:07 */
    LOGS_TIMESTAMP_EPOCH       /* 1709993107.25; only `epoch_us` is set. */
} logs_timestamp_form;

typedef enum logs_timestamp_zone {
    LOGS_ZONE_NONE,
    LOGS_ZONE_UTC,
    LOGS_ZONE_OFFSET,
    LOGS_ZONE_ABBREVIATION, /* CET */
    LOGS_ZONE_NAME          /* Europe/Berlin */
} logs_timestamp_zone;

#define LOGS_LOGCAT_TIME_FORMAT "%m-%d %H:%M:%S"

typedef struct logs_timestamp {
    logs_timestamp_form form;
    logs_timestamp_zone zone;
    int year; /* 0 if it was not written. */
    int month, day, hour, minute, second, microsecond;
    int offset_s; /* East of Greenwich. */
    union {
        int64_t epoch_us;
        logs_text zone_name; /* The abbreviation or the name. It points into the text. */
    };
} logs_timestamp;

/* Any form with a date and a time of day. */
bool logs_take_timestamp(logs_text *text, logs_timestamp *timestamp);

/* glog's month, day and time of day: 0309 14:05:07.123456. */
bool logs_take_glog_timestamp(logs_text *text, logs_timestamp *timestamp);

/* A time of day with no date, which is taken but not stored. */
bool logs_take_time_of_day(logs_text *text);

/* +01:00, -0530 or +01. */
bool logs_take_offset(logs_text *text, int *offset_s);

/* Whether all of `text` is a timestamp, or a count of seconds, milli-, micro- or nanoseconds. If
 * not, the timestamp's form becomes LOGS_TIMESTAMP_NONE. */
bool logs_is_timestamp(logs_text text, logs_timestamp *timestamp);

/* == Parts of a timestamp == */

/* Seconds, milliseconds, microseconds or nanoseconds since 1970. */
bool logs_take_epoch(logs_text *text, logs_timestamp *timestamp);

/* The digits of a fraction of a second. */
bool logs_take_microseconds(logs_text *text, logs_timestamp *timestamp);

/* AM or PM, which turns `hour` from the twelve-hour clock into that of twenty-four. */
bool logs_take_half_day(logs_text *text, int *hour);

/* Z, UTC, an offset, an abbreviation or a name. */
bool logs_take_zone(logs_text *text, logs_timestamp *timestamp);

/* Any fraction, AM or PM, and zone that follow the seconds. */
void logs_take_after_seconds(logs_text *text, logs_timestamp *timestamp);

bool logs_date_exists(const logs_timestamp *timestamp);

/* Year 0 stands for an unknown one, which may be a leap year. */
int logs_days_in_month(int year, int month);

#endif
