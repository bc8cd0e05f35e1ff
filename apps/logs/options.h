/* The command line, checked. It never changes once parsed, so every actor may read it. */
#ifndef LOGS_OPTIONS_H
#define LOGS_OPTIONS_H

#include "base/encoding.h"
#include "parse/parse.h"

enum { EXIT_PARTIAL = 1, EXIT_USAGE = 2, EXIT_BROKEN = 3 };

enum { DATABASES_MAX = 8, EXCLUDES_MAX = 1024 };

typedef struct database {
    char *address;  /* may hold a password: never show it */
    char name[160]; /* for messages */
    bool postgres;
} database;

typedef struct options {
    database databases[DATABASES_MAX];
    size_t database_count;
    char *const *paths; /* "-" is standard input */
    size_t path_count;
    const char *excludes[EXCLUDES_MAX];
    size_t exclude_count;
    logs_parse_options parse;
    encoding encoding;
    char machine[256]; /* whose files these are, where several machines share a database */
    const char *monitor;
    const char *monitor_hosts; /* further names that the monitor answers to, with commas between */
    uint64_t retry_for_ms;     /* how long an outage may last; 0 for ever */
    bool follow;
    bool from_end;
    bool quiet;
} options;

/* Exits after --help or --version, and with EXIT_USAGE after a mistake. Hides database addresses
 * from `ps` by overwriting them in `argv`. */
void options_parse(options *o, int argc, char **argv);

#endif
