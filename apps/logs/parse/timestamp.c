/* The grammar of timestamps. The functions for parts of a timestamp may consume text and then fail,
 * so those for a whole one work on copies. */
#include "timestamp.h"

#include "level.h"
#include "zone.h"

int logs_days_in_month(int year, int month)
{
    static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0))
        return 29;
    return days[month - 1];
}

bool logs_date_exists(const logs_timestamp *timestamp)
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

bool logs_take_microseconds(logs_text *text, logs_timestamp *timestamp)
{
    static const int scales[] = {0, 100000, 10000, 1000, 100, 10, 1};
    logs_text rest = *text;
    int digits;
    if (!logs_take_number(&rest, 1, 6, &digits))
        return false;
    timestamp->microsecond = digits * scales[text->size - rest.size];
    logs_take_while(&rest, logs_is_digit);
    *text = rest;
    return true;
}

/* After a colon, only three digits are a fraction: 14:05:07:123. */
static void take_fraction(logs_text *text, logs_timestamp *timestamp)
{
    char mark = logs_at(*text, 0);
    if (!logs_is_digit(logs_at(*text, 1)))
        return;
    if (mark == '.' || mark == ',' ||
        (mark == ':' && logs_is_digit(logs_at(*text, 2)) && logs_is_digit(logs_at(*text, 3)) &&
         logs_at(*text, 4) != '.' && !logs_is_digit(logs_at(*text, 4)))) {
        logs_take_size(text, 1);
        logs_take_microseconds(text, timestamp);
    }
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
static inline bool take_whole(logs_text *text, logs_text word)
{
    return logs_starts(*text, word) && !is_alphanumeric(logs_at(*text, word.size)) &&
           logs_take(text, word);
}

bool logs_take_half_day(logs_text *text, int *hour)
{
    char half = logs_to_lower(logs_at(*text, 0));
    if ((half != 'a' && half != 'p') || *hour > 12)
        return false;
    logs_text rest = {text->data + 1, text->size - 1};
    if (!take_whole(&rest, LOGS_TEXT("M")) && !take_whole(&rest, LOGS_TEXT("m")) &&
        !take_whole(&rest, LOGS_TEXT(".m.")))
        return false;
    *text = rest;
    *hour = *hour % 12 + (half == 'p' ? 12 : 0);
    return true;
}

/* Since version 20, Java writes a narrow no-break space before AM and PM. */
static void take_half_day(logs_text *text, logs_timestamp *timestamp)
{
    logs_text rest = *text;
    if (!logs_take_char(&rest, ' '))
        logs_take(&rest, LOGS_TEXT("\xE2\x80\xAF"));
    if (timestamp->hour >= 1 && logs_take_half_day(&rest, &timestamp->hour))
        *text = rest;
}

bool logs_take_offset(logs_text *text, int *offset_s)
{
    logs_text rest = *text;
    int hours;
    int minutes = 0;
    bool west = logs_take_char(&rest, '-');
    if (!west && !logs_take_char(&rest, '+'))
        return false;
    if (!logs_take_number(&rest, 1, 2, &hours))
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

static bool is_zone_name(char c)
{
    return is_alphanumeric(c) || c == '/' || c == '_' || c == '-' || c == '+';
}

/* An abbreviation that is in no table still shows by its place in PostgreSQL's "LINT [42]". */
static bool is_unlisted_abbreviation(logs_text word, logs_text rest)
{
    return word.size >= 3 && word.size <= 5 && logs_ends(word, LOGS_TEXT("T")) &&
           logs_take(&rest, LOGS_TEXT(" [")) && logs_take_while(&rest, logs_is_digit).size > 0 &&
           logs_at(rest, 0) == ']' && logs_level_of_word(word) == LOGS_LEVEL_NONE;
}

/* An abbreviation or a name. A name of one word, such as Japan, must be the end of a bracket or of
 * the text, unless it has a digit as EST5EDT does. */
static bool take_zone_name(logs_text *text, logs_timestamp *timestamp)
{
    logs_text rest = *text;
    logs_text word = logs_take_while(&rest, logs_is_letter);
    char next = logs_at(rest, 0);
    bool posix =
        logs_is_digit(next) && logs_is_upper(logs_at(rest, 1)) && logs_zone_is_abbreviation(word);
    if (posix || ((next == '/' || next == ']' || rest.size == 0) && logs_zone_starts_name(word))) {
        timestamp->zone = LOGS_ZONE_NAME;
        timestamp->zone_name = logs_take_while(text, is_zone_name);
        return true;
    }
    if (is_zone_name(next) || next == '.' || next == '=' ||
        !(logs_zone_is_abbreviation(word) || is_unlisted_abbreviation(word, rest)))
        return false;
    timestamp->zone = LOGS_ZONE_ABBREVIATION;
    timestamp->zone_name = logs_take_size(text, word.size);
    return true;
}

/* Go repeats an offset as an abbreviation, and Java as a name in brackets. */
static void skip_second_zone(logs_text *text)
{
    logs_text rest = *text;
    logs_timestamp ignored = {0};
    bool bracketed = logs_take_char(&rest, '[');
    if ((bracketed || logs_take_char(&rest, ' ')) && logs_is_upper(logs_at(rest, 0)) &&
        (take_whole(&rest, LOGS_TEXT("UTC")) || take_zone_name(&rest, &ignored)) &&
        (!bracketed || logs_take_char(&rest, ']')))
        *text = rest;
}

/* After a space, a signed number may also start the message, as in "-10 degrees". It is an offset
 * if some zone has it, and it has minutes or a leading zero or is followed by no sentence. */
static bool is_offset_after_space(logs_text text)
{
    logs_text rest = text;
    int offset_s;
    if (!logs_take_offset(&rest, &offset_s) || offset_s % 900 != 0 || offset_s < -12 * 3600 ||
        offset_s > 14 * 3600 || (logs_at(rest, 0) == '.' && logs_is_digit(logs_at(rest, 1))))
        return false;
    size_t size = text.size - rest.size;
    if (size >= 5 || (size == 3 && text.data[1] == '0'))
        return true;
    logs_take_blanks(&rest);
    if (rest.size == 0 || logs_has(LOGS_TEXT("[])|:"), rest.data[0]))
        return size == 3 || text.data[0] == '+';
    logs_text word = logs_take_while(&rest, logs_is_upper);
    return word.size > 1 && (size == 3 || text.data[0] == '+') &&
           logs_level_of_spelling(word, LOGS_POSTGRESQL_LEVELS) != LOGS_LEVEL_NONE;
}

/* Takes UTC or GMT, and the space in "UTC +8". */
static bool take_utc(logs_text *text)
{
    if (!take_whole(text, LOGS_TEXT("UTC")) && !take_whole(text, LOGS_TEXT("GMT")) &&
        !take_whole(text, LOGS_TEXT("utc")))
        return false;
    logs_text rest = *text;
    if (logs_take_char(&rest, ' ') && is_offset_after_space(rest))
        *text = rest;
    return true;
}

/* "UTC+8" is east of Greenwich, as Java, JavaScript and people write it. Only the variable TZ has
 * the other sign, and no program prints a zone in that form. */
bool logs_take_zone(logs_text *text, logs_timestamp *timestamp)
{
    bool utc =
        take_whole(text, LOGS_TEXT("Z")) || take_utc(text) || take_whole(text, LOGS_TEXT("z"));
    char sign = logs_at(*text, 0);
    if ((sign == '+' || sign == '-') && logs_take_offset(text, &timestamp->offset_s))
        timestamp->zone = LOGS_ZONE_OFFSET;
    else if (utc)
        timestamp->zone = LOGS_ZONE_UTC;
    else
        return logs_is_upper(logs_at(*text, 0)) && take_zone_name(text, timestamp);
    if (logs_at(*text, 0) == '[' ||
        (timestamp->zone == LOGS_ZONE_OFFSET && logs_is_upper(logs_at(*text, 1))))
        skip_second_zone(text);
    return true;
}

/* Whether `text`, which follows the seconds directly or after a space, may start with a zone. */
static bool may_be_zone(logs_text text, bool after_space)
{
    char first = logs_at(text, 0);
    if (first != '+' && first != '-')
        return logs_is_upper(first) || first == (after_space ? 'u' : 'z');
    if (after_space)
        return is_offset_after_space(text);
    return first == '+' || logs_at(text, 2) == ':' || logs_is_digit(logs_at(text, 2));
}

/* "(CET)" or "[UTC]". An abbreviation in square brackets is more likely a tag. */
static bool take_enclosed_zone(logs_text *text, logs_timestamp *timestamp)
{
    char closer = logs_take_size(text, 1).data[0] == '(' ? ')' : ']';
    logs_timestamp found = *timestamp;
    if (!logs_is_upper(logs_at(*text, 0)) || !logs_take_zone(text, &found) ||
        !logs_take_char(text, closer) || (closer == ']' && found.zone == LOGS_ZONE_ABBREVIATION))
        return false;
    *timestamp = found;
    return true;
}

static void take_zone(logs_text *text, logs_timestamp *timestamp)
{
    logs_text rest = *text;
    bool after_space = logs_take_char(&rest, ' ');
    if (logs_at(rest, 1) == '+' || logs_at(rest, 1) == '-')
        logs_take_char(&rest, ' ');
    bool enclosed = logs_at(rest, 0) == '(' || logs_at(rest, 0) == '[';
    if (enclosed ? take_enclosed_zone(&rest, timestamp)
                 : may_be_zone(rest, after_space) && logs_take_zone(&rest, timestamp))
        *text = rest;
}

void logs_take_after_seconds(logs_text *text, logs_timestamp *timestamp)
{
    if (timestamp->zone != LOGS_ZONE_NONE)
        return;
    take_fraction(text, timestamp);
    take_half_day(text, timestamp);
    take_zone(text, timestamp);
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

/* After syslog's time comes a host, unless it is a zone or a year as network devices and date(1)
 * write them: "+0100", "CET:", "CET 2024" or "2024". */
static void take_zone_and_year(logs_text *text, logs_timestamp *timestamp)
{
    enum { FIRST_YEAR = 1970, LAST_YEAR = 2099 };
    logs_text rest = *text;
    logs_timestamp found = *timestamp;
    take_zone(&rest, &found);
    if (found.zone == LOGS_ZONE_OFFSET ||
        (found.zone != LOGS_ZONE_NONE && logs_at(rest, 0) == ':')) {
        *text = rest;
        *timestamp = found;
    }
    if (logs_take_char(&rest, ' ') && take_year(&rest, &found) && found.year >= FIRST_YEAR &&
        found.year <= LAST_YEAR && !is_zone_name(logs_at(rest, 0)) && logs_at(rest, 0) != '.') {
        *text = rest;
        *timestamp = found;
    }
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
    if (!take_time(text, timestamp))
        return false;
    if (!logs_is_lower(logs_at(*text, 1)))
        take_zone_and_year(text, timestamp);
    return true;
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
    if (!take(&rest, &found) || !logs_date_exists(&found))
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
bool logs_take_epoch(logs_text *text, logs_timestamp *timestamp)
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

/* After an offset, Go's time.String() adds the zone's abbreviation and a monotonic reading. */
static void skip_go_suffix(logs_text *text)
{
    if (!logs_take_blanks(text))
        return;
    if (!logs_take_offset(text, &(int){0}))
        logs_take_while(text, logs_is_upper);
    logs_take_blanks(text);
    if (logs_take(text, LOGS_TEXT("m=")))
        logs_take_word(text);
}

bool logs_is_timestamp(logs_text text, logs_timestamp *timestamp)
{
    logs_text rest = text;
    *timestamp = (logs_timestamp){0};
    bool found = take_any(&rest, timestamp) && logs_date_exists(timestamp);
    if (!found) {
        rest = text;
        found = logs_take_epoch(&rest, timestamp);
    }
    if (found && timestamp->zone == LOGS_ZONE_OFFSET)
        skip_go_suffix(&rest);
    if (found && rest.size == 0)
        return true;
    timestamp->form = LOGS_TIMESTAMP_NONE;
    return false;
}
