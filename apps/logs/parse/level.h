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

/* The scales on which programs number their levels, as bits of a set. */
typedef enum logs_scale {
    LOGS_SCALE_PYTHON = 1 << 0,    /* 10 for debug to 50 for critical. */
    LOGS_SCALE_PINO = 1 << 1,      /* 10 for trace to 60 for fatal; also Bunyan's. */
    LOGS_SCALE_MONOLOG = 1 << 2,   /* 100 for debug to 600 for emergency. */
    LOGS_SCALE_NEXTCLOUD = 1 << 3, /* 0 for debug to 4 for fatal. */
    LOGS_SCALE_SYSLOG = 1 << 4     /* 7 for debug to 0 for emergency; also GELF's and journald's. */
} logs_scale;

#define LOGS_POSTGRESQL_LEVELS "LOG=info"
#define LOGS_JUL_LEVELS "CONFIG=info"
#define LOGS_MONGODB_LEVELS "D1=debug D2=debug D3=debug D4=debug D5=debug"

/* These give LOGS_LEVEL_NONE for anything else. */
logs_level logs_level_of_word(logs_text word); /* In any case. */
logs_level logs_level_of_letter(char letter);  /* T, D, I, W, E or F. */

/* A word or a letter. `own` lists a format's own spellings, as in "V=trace A=fatal", or is NULL. */
logs_level logs_level_of_spelling(logs_text spelling, const char *own);

/* The level on the first of `scales`, a set of logs_scale, that has this number. */
logs_level logs_level_of_number(int number, unsigned scales);

#endif
