/* The members of a JSON object, found in place. */
#ifndef LOGS_JSON_H
#define LOGS_JSON_H

#include "entry.h"

typedef struct logs_json_value {
    logs_text text;     /* As written, with its quotes or braces. */
    bool escapes;       /* It has a backslash. */
    bool needs_rewrite; /* It may hold what PostgreSQL's jsonb refuses. */
} logs_json_value;

/* Returns false to give up on the object. */
typedef bool logs_json_visitor(void *context, const logs_json_value *key,
                               const logs_json_value *value);

/* Whether `line` is one valid object and `visit`, unless NULL, accepted each of its members. */
bool logs_json_each(logs_text line, logs_json_visitor *visit, void *context);

/* What a string says, or any other value as written. The result may be in the buffer `id`. */
logs_text logs_json_decode(logs_entry *entry, const logs_json_value *value, logs_buffer_id id);

/* Adds a field with a value of any type. */
void logs_json_add(logs_entry *entry, logs_text key, const logs_json_value *value);

#endif
