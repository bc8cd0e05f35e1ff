/* Timestamps in a layout that is described by strptime(3) directives, with %f for a fraction. */
#ifndef LOGS_TIME_FORMAT_H
#define LOGS_TIME_FORMAT_H

#include "timestamp.h"

/* Returns NULL if `format` can be used, or else what is wrong with it, as a static phrase. */
const char *logs_time_format_check(const char *format);

/* As logs_take_timestamp(), for a format that passed the check. A fraction and a zone after the
 * timestamp are taken even if the format does not mention them. */
bool logs_take_formatted_timestamp(logs_text *text, const char *format, logs_timestamp *timestamp);

#endif
