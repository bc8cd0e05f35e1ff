/* The few levels that the many spellings of severity come down to. */
#ifndef LOGS_LEVEL_H
#define LOGS_LEVEL_H

#include "scan.h"

typedef enum logs_level {
    LOGS_LEVEL_NONE,
    LOGS_LEVEL_TRACE,
    LOGS_LEVEL_DEBUG,
    LOGS_LEVEL_INFO,
    LOGS_LEVEL_NOTICE,
    LOGS_LEVEL_WARN,
    LOGS_LEVEL_ERROR,
    LOGS_LEVEL_FATAL
} logs_level;

/* Has NULL for `data` if there is no level. */
logs_text logs_level_name(logs_level level);

/* These give LOGS_LEVEL_NONE for anything else. */
logs_level logs_level_of_word(logs_text word); /* In any case. */
logs_level logs_level_of_letter(char letter);  /* T, D, I, W, E or F. */
logs_level logs_level_of_number(int number);   /* Syslog's 0 to 7; pino's and Bunyan's 10 to 60. */

#endif
