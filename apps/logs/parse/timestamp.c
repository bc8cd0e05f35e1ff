/* The grammar of timestamps. The static functions may consume text and then fail: the public ones
 * work on copies. */
#include "timestamp.h"

int logs_days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0))
        return 29;
    return days[month - 1];
}

static bool exists(const logs_timestamp *timestamp)
{
    return timestamp->month >= 1 && timestamp->month <= 12 && timestamp->day >= 1 &&
           timestamp->day <= logs_days_in_month(timestamp->year, timestamp->month);
}

/* Takes one of `names`, which are three letters each, and returns its place from 1; or else 0. */
static int take_name(logs_text *text, logs_text names)
{
    if (text->size < 3 || logs_is_letter(logs_at(*text, 3)))
        return 0;
    for (int place = 1; names.size > 0; place++) {
        logs_text name = logs_take_size(&names, 3);
        if (name.data[0] == text->data[0] && logs_take(text, name))
            return place;
    }
    return 0;
}

static bool take_month(logs_text *text, logs_timestamp *timestamp)
{
    timestamp->month = take_name(text, LOGS_TEXT("JanFebMarAprMayJunJulAugSepOctNovDec"));
    return timestamp->month != 0;
}

static bool take_year(logs_text *text, logs_timestamp *timestamp)
{
    return logs_take_number(text, 4, 4, &timestamp->year) && timestamp->year > 0;
}

static void take_fraction(logs_text *text, logs_timestamp *timestamp)
{
    char mark = logs_at(*text, 0);
    if ((mark != '.' && mark != ',') || !logs_is_digit(logs_at(*text, 1)))
        return;
    logs_take_size(text, 1);
    logs_text digits = logs_take_while(text, logs_is_digit);
    for (size_t i = 0; i < 6; i++)
        timestamp->microsecond =
            timestamp->microsecond * 10 + (i < digits.size ? digits.data[i] - '0' : 0);
}

static bool take_time(logs_text *text, logs_timestamp *timestamp)
{
    if (!logs_take_number(text, 1, 2, &timestamp->hour) || !logs_take_char(text, ':') ||
        !logs_take_number(text, 2, 2, &timestamp->minute) || !logs_take_char(text, ':') ||
        !logs_take_number(text, 2, 2, &timestamp->second) || logs_is_digit(logs_at(*text, 0)))
        return false;
    take_fraction(text, timestamp);
    return timestamp->hour < 24 && timestamp->minute < 60 && timestamp->second <= 60;
}

static bool is_alphanumeric(char c)
{
    return logs_is_letter(c) || logs_is_digit(c);
}

/* Takes `word` unless it is only the start of a longer one. */
static bool take_whole(logs_text *text, logs_text word)
{
    return logs_starts(*text, word) && !is_alphanumeric(logs_at(*text, word.size)) &&
           logs_take(text, word);
}

static void take_half_day(logs_text *text, logs_timestamp *timestamp)
{
    if (timestamp->hour < 1 || timestamp->hour > 12)
        return;
    if (take_whole(text, LOGS_TEXT(" AM")))
        timestamp->hour %= 12;
    else if (take_whole(text, LOGS_TEXT(" PM")))
        timestamp->hour = timestamp->hour % 12 + 12;
}

bool logs_take_offset(logs_text *text, int *offset_s)
{
    logs_text rest = *text;
    int hours;
    int minutes = 0;
    bool west = logs_take_char(&rest, '-');
    if ((!west && !logs_take_char(&rest, '+')) || !logs_take_number(&rest, 2, 2, &hours))
        return false;
    if (logs_is_digit(logs_at(rest, 1)))
        logs_take_char(&rest, ':');
    logs_take_number(&rest, 2, 2, &minutes);
    if (hours > 23 || minutes > 59 || is_alphanumeric(logs_at(rest, 0)))
        return false;
    *offset_s = (west ? -60 : 60) * (hours * 60 + minutes);
    *text = rest;
    return true;
}

/* Of the abbreviations only UTC and GMT are taken: the others each name several zones. */
static void take_zone(logs_text *text, logs_timestamp *timestamp)
{
    logs_text rest = *text;
    bool apart = logs_take_char(&rest, ' ');
    if ((!apart && logs_take_char(&rest, 'Z')) || take_whole(&rest, LOGS_TEXT("UTC")) ||
        take_whole(&rest, LOGS_TEXT("GMT"))) {
        timestamp->zone = LOGS_ZONE_UTC;
        *text = rest;
        apart = false;
    }
    /* After a space, "-10" is more likely the start of the message. */
    bool plausible = !apart || logs_is_digit(logs_at(rest, 4));
    if (plausible && logs_take_offset(&rest, &timestamp->offset_s)) {
        timestamp->zone = LOGS_ZONE_OFFSET;
        *text = rest;
    }
}

static bool take_zoned_time(logs_text *text, logs_timestamp *timestamp)
{
    if (!take_time(text, timestamp))
        return false;
    take_half_day(text, timestamp);
    take_zone(text, timestamp);
    return true;
}

/* What follows the year in 2024-03-09T14:05:07 and its like. */
static bool take_after_year(logs_text *text, logs_timestamp *timestamp, char mark)
{
    if (!logs_take_char(text, mark) || !logs_take_number(text, 2, 2, &timestamp->month) ||
        !logs_take_char(text, mark) || !logs_take_number(text, 2, 2, &timestamp->day))
        return false;
    if (logs_take_char(text, 'T'))
        timestamp->form = LOGS_TIMESTAMP_ISO;
    else if (!logs_take_blanks(text))
        return false;
    return take_zoned_time(text, timestamp);
}

static bool take_year_first(logs_text *text, logs_timestamp *timestamp)
{
    char mark = logs_at(*text, 4);
    timestamp->form = LOGS_TIMESTAMP_NUMERIC;
    return (mark == '-' || mark == '/' || mark == '.') && take_year(text, timestamp) &&
           take_after_year(text, timestamp, mark);
}

/* The century is chosen as strptime does. */
static bool take_short_year_first(logs_text *text, logs_timestamp *timestamp)
{
    timestamp->form = LOGS_TIMESTAMP_SHORT_YEAR;
    if (!logs_take_number(text, 2, 2, &timestamp->year))
        return false;
    timestamp->year += timestamp->year < 69 ? 2000 : 1900;
    return take_after_year(text, timestamp, '/');
}

/* 09/Mar/2024:14:05:07, 09-Mar-2024 14:05:07 or 9 Mar 2024 14:05:07. */
static bool take_day_first(logs_text *text, logs_timestamp *timestamp)
{
    timestamp->form = LOGS_TIMESTAMP_MONTH_NAME;
    if (!logs_take_number(text, 1, 2, &timestamp->day))
        return false;
    char mark = logs_at(*text, 0);
    return (mark == '/' || mark == '-' || mark == ' ') && logs_take_char(text, mark) &&
           take_month(text, timestamp) && logs_take_char(text, mark) &&
           take_year(text, timestamp) && (logs_take_char(text, ':') || logs_take_char(text, ' ')) &&
           take_zoned_time(text, timestamp);
}

/* What follows the month in "Mar  9 14:05:07" or "Mar 09, 2024 2:05:07 PM". */
static bool take_after_month(logs_text *text, logs_timestamp *timestamp)
{
    timestamp->form = LOGS_TIMESTAMP_MONTH_NAME;
    if (!logs_take_blanks(text) || !logs_take_number(text, 1, 2, &timestamp->day))
        return false;
    logs_take_char(text, ',');
    if (!logs_take_blanks(text))
        return false;
    if (logs_is_digit(logs_at(*text, 2)))
        return take_year(text, timestamp) && logs_take_blanks(text) &&
               take_zoned_time(text, timestamp);
    return take_time(text, timestamp);
}

/* "Sat Mar  9 14:05:07 2024" or "Sat, 09 Mar 2024 14:05:07 GMT". */
static bool take_weekday_first(logs_text *text, logs_timestamp *timestamp)
{
    if (!take_name(text, LOGS_TEXT("MonTueWedThuFriSatSun")))
        return false;
    if (logs_take(text, LOGS_TEXT(", ")))
        return take_day_first(text, timestamp);
    if (!logs_take_blanks(text) || !take_month(text, timestamp) ||
        !take_after_month(text, timestamp))
        return false;
    if (timestamp->year != 0)
        return true;
    take_zone(text, timestamp);
    return logs_take_blanks(text) && take_year(text, timestamp);
}

static bool take_any(logs_text *text, logs_timestamp *timestamp)
{
    if (logs_is_upper(logs_at(*text, 0)))
        return take_month(text, timestamp) ? take_after_month(text, timestamp)
                                           : take_weekday_first(text, timestamp);
    if (!logs_is_digit(logs_at(*text, 3)))
        return take_day_first(text, timestamp);
    return logs_at(*text, 2) == '/' ? take_short_year_first(text, timestamp)
                                    : take_year_first(text, timestamp);
}

static bool take_glog(logs_text *text, logs_timestamp *timestamp)
{
    timestamp->form = LOGS_TIMESTAMP_NUMERIC;
    if (logs_is_digit(logs_at(*text, 4)) && !take_year(text, timestamp))
        return false;
    return logs_take_number(text, 2, 2, &timestamp->month) &&
           logs_take_number(text, 2, 2, &timestamp->day) && logs_take_char(text, ' ') &&
           take_time(text, timestamp);
}

static bool attempt(bool (*take)(logs_text *, logs_timestamp *), logs_text *text,
                    logs_timestamp *timestamp)
{
    logs_text rest = *text;
    logs_timestamp found = {0};
    if (!take(&rest, &found) || !exists(&found))
        return false;
    *text = rest;
    *timestamp = found;
    return true;
}

bool logs_take_timestamp(logs_text *text, logs_timestamp *timestamp)
{
    return attempt(take_any, text, timestamp);
}

bool logs_take_glog_timestamp(logs_text *text, logs_timestamp *timestamp)
{
    return attempt(take_glog, text, timestamp);
}

bool logs_take_time_of_day(logs_text *text)
{
    logs_text rest = *text;
    if (!take_time(&rest, &(logs_timestamp){0}))
        return false;
    *text = rest;
    return true;
}

/* The count of digits tells the unit: ten for seconds since 2001, and three more for each finer
 * one. A shorter number under a key such as "time" is a duration. */
static bool take_epoch(logs_text *text, logs_timestamp *timestamp)
{
    logs_text whole = logs_take_while(text, logs_is_digit);
    logs_text fraction = LOGS_TEXT("");
    if (logs_take_char(text, '.'))
        fraction = logs_take_while(text, logs_is_digit);
    size_t magnitude = whole.size;
    int exponent;
    if (logs_take_char(text, 'e') || logs_take_char(text, 'E')) {
        logs_take_char(text, '+');
        if (!logs_take_number(text, 1, 2, &exponent))
            return false;
        magnitude += (size_t)exponent;
    }
    if (magnitude < 10 || magnitude > 19 || magnitude % 3 != 1 || logs_at(whole, 0) < '1')
        return false;
    *timestamp = (logs_timestamp){.form = LOGS_TIMESTAMP_EPOCH};
    for (size_t i = 0; i < 16; i++) {
        char digit = i < whole.size ? whole.data[i] : logs_at(fraction, i - whole.size);
        timestamp->epoch_us = timestamp->epoch_us * 10 + (digit ? digit - '0' : 0);
    }
    return true;
}

bool logs_is_timestamp(logs_text text, logs_timestamp *timestamp)
{
    logs_timestamp found;
    if (!logs_take_timestamp(&text, &found) && !take_epoch(&text, &found))
        return false;
    /* Go's time.String() repeats the offset as an abbreviation. */
    if (found.zone == LOGS_ZONE_OFFSET && logs_take_blanks(&text))
        logs_take_while(&text, logs_is_upper);
    if (text.size > 0)
        return false;
    *timestamp = found;
    return true;
}
