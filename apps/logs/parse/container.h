/* Container logs: each line wraps one line, or a piece of one, that a program wrote. */
#ifndef LOGS_CONTAINER_H
#define LOGS_CONTAINER_H

#include "json.h"

typedef enum logs_wrapper { LOGS_WRAPPER_DOCKER = 1, LOGS_WRAPPER_CRI = 2 } logs_wrapper;

typedef struct logs_wrapped {
    logs_wrapper wrapper;
    logs_timestamp timestamp;
    bool is_stderr;
    bool partial;               /* The program's line goes on in a later piece. */
    logs_text text;             /* Without its line end. May be in LOGS_BUFFER_VALUE. */
    logs_json_value attributes; /* Docker's labels; NULL for `data` if there are none. */
} logs_wrapped;

/* Whether `line` is in one of the formats in `wrappers`, a set of logs_wrapper. */
bool logs_container_unwrap(logs_entry *entry, unsigned wrappers, logs_text line,
                           logs_wrapped *wrapped);

#endif
