/* PCRE2 patterns, and their named groups. Every text given to one is valid UTF-8. */
#ifndef LOGS_PATTERN_H
#define LOGS_PATTERN_H

#include "scan.h"

typedef struct logs_pattern logs_pattern;

/* Returns NULL with the cause in `error`, after `name`. */
logs_pattern *logs_pattern_new(const char *name, const char *source,
                               char error[LOGS_PARSE_ERROR_SIZE]);

/* Accepts NULL. */
void logs_pattern_free(logs_pattern *pattern);

bool logs_pattern_has_named_group(const logs_pattern *pattern);

/* Returns NULL if `text` matches, or else why not, as a phrase that is valid until the next call.
 */
const char *logs_pattern_match(logs_pattern *pattern, logs_text text);

/* After a match: the next named group that took part in it. Start `*cursor` at zero. */
bool logs_pattern_next_group(const logs_pattern *pattern, size_t *cursor, logs_text *name,
                             logs_text *value);

/* After a match: the text that follows it. */
logs_text logs_pattern_rest(const logs_pattern *pattern);

#endif
