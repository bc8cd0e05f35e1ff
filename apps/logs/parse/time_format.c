/* strptime() reads the format piece by piece. The directives between the pieces are read here,
 * because it knows no fraction, ignores the name of a zone, reads %s in the local zone, and cannot
 * apply %p to an hour from an earlier piece. */
#include "time_format.h"

#include <time.h>

enum { LONGEST_FORMAT = 127, LONGEST_TIMESTAMP = 127 };

#define OWN_DIRECTIVES "fpszZ"

/* Whether `format` has a directive that is one of `letters` or, if `among` is false, is not. */
static bool has_directive(const char *format, const char *letters, bool among)
{
    for (; (format = strchr(format, '%')) != NULL; format += 2) {
        if ((format[1] != '\0' && strchr(letters, format[1]) != NULL) == among)
            return true;
        if (format[1] == '\0')
            break;
    }
    return false;
}

const char *logs_time_format_check(const char *format)
{
    if (strlen(format) > LONGEST_FORMAT)
        return "it is longer than 127 bytes";
    if (has_directive(format, "%aAbBcCdDeFhHIjklmMnrRStTyY" OWN_DIRECTIVES, false))
        return "it has an unknown directive";
    if (!has_directive(format, "scDFj", true) &&
        !(has_directive(format, "de", true) && has_directive(format, "mbBh", true)))
        return "it needs a month and a day, as in '%d.%m.%Y %H:%M:%S'";
    if (has_directive(format, "Il", true) && !has_directive(format, "p", true))
        return "an hour from 1 to 12 needs %p";
    return NULL;
}

/* Takes the part of `*format` before its next own directive, and the text that it describes. */
static bool take_piece(logs_text *text, const char **format, struct tm *parts)
{
    const char *end = *format;
    while (*end && !(end[0] == '%' && strchr(OWN_DIRECTIVES, end[1])))
        end += *end == '%' ? 2 : 1;
    char piece[LONGEST_FORMAT + 1] = {0};
    char input[LONGEST_TIMESTAMP + 1] = {0};
    memcpy(piece, *format, (size_t)(end - *format));
    memcpy(input, text->data, text->size < LONGEST_TIMESTAMP ? text->size : LONGEST_TIMESTAMP);
    const char *rest = strptime(input, piece, parts);
    if (!rest)
        return false;
    logs_take_size(text, (size_t)(rest - input));
    *format = end;
    return true;
}

static bool take_own_directive(logs_text *text, char letter, logs_timestamp *found,
                               struct tm *parts)
{
    switch (letter) {
    case 'f':
        return logs_take_microseconds(text, found);
    case 'p':
        return logs_take_half_day(text, &parts->tm_hour);
    case 's':
        return logs_take_epoch(text, found);
    default:
        return logs_take_zone(text, found);
    }
}

bool logs_take_formatted_timestamp(logs_text *text, const char *format, logs_timestamp *timestamp)
{
    logs_text rest = *text;
    logs_timestamp found = {.form = LOGS_TIMESTAMP_NUMERIC};
    /* A leap year stands in for a missing one, as strptime() computes with it. */
    struct tm parts = {.tm_year = 100};
    bool has_year = has_directive(format, "cDFyY", true);
    if (logs_is_blank(logs_at(rest, 0)))
        return false;
    for (const char *at = format; *at;) {
        if (!take_piece(&rest, &at, &parts))
            return false;
        if (*at && !take_own_directive(&rest, at[1], &found, &parts))
            return false;
        at += *at ? 2 : 0;
    }
    if (logs_is_digit(logs_at(rest, 0)))
        return false;
    if (found.form != LOGS_TIMESTAMP_EPOCH) {
        found.year = has_year ? parts.tm_year + 1900 : 0;
        found.month = parts.tm_mon + 1;
        found.day = parts.tm_mday;
        found.hour = parts.tm_hour;
        found.minute = parts.tm_min;
        found.second = parts.tm_sec;
        /* %Y also takes "26", which is then not the year that was meant. */
        if (!logs_date_exists(&found) || (has_year && found.year < 1000))
            return false;
        if (found.zone == LOGS_ZONE_NONE && format[strlen(format) - 1] == 'Z')
            found.zone = LOGS_ZONE_UTC;
        logs_take_after_seconds(&rest, &found);
    }
    *text = rest;
    *timestamp = found;
    return true;
}
