/* The user's own format: a PCRE2 pattern whose named groups become columns and fields. */
#ifndef LOGS_PATTERN_H
#define LOGS_PATTERN_H

#include "entry.h"

typedef struct logs_pattern logs_pattern;

/* Returns NULL with the cause in `error`. */
logs_pattern *logs_pattern_new(const char *source, char error[LOGS_PARSE_ERROR_SIZE]);

/* Accepts NULL. */
void logs_pattern_free(logs_pattern *pattern);

/* A reader, as in formats.h. The phrase is valid until the next call. */
const char *logs_pattern_read(logs_pattern *pattern, logs_entry *entry, logs_text line);

#endif
