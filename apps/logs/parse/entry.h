/* A row in the making: what a format's reader has found in a line so far. Every text given to an
 * entry is valid UTF-8 without NUL. */
#ifndef LOGS_ENTRY_H
#define LOGS_ENTRY_H

#include "level.h"
#include "text.h"
#include "timestamp.h"

/* The buffers of an entry. Each has one use, as growing one moves what it holds. */
typedef enum logs_buffer_id {
    LOGS_BUFFER_FIELDS, /* A JSON object without its closing brace, or nothing. */
    LOGS_BUFFER_HOST,   /* Copies of values that were offered from LOGS_BUFFER_VALUE. */
    LOGS_BUFFER_APP,
    LOGS_BUFFER_MESSAGE,
    LOGS_BUFFER_KEY, /* The key and the value in hand, with their escapes decoded. */
    LOGS_BUFFER_VALUE,
    LOGS_BUFFER_UNWRAPPED, /* What a container wrote. */
    LOGS_BUFFER_UNCOLOURED,
    LOGS_BUFFER_JOINED,   /* A message and its stack trace. */
    LOGS_BUFFER_REPAIRED, /* A record with invalid bytes, as it is parsed and as it is stored. */
    LOGS_BUFFER_ESCAPED,
    LOGS_BUFFER_COUNT
} logs_buffer_id;

typedef struct logs_entry {
    logs_timestamp timestamp;
    logs_level level;
    logs_text host, app, message; /* NULL for `data` until found. */
    int pid;                      /* Negative until found. */

    bool expected; /* The user named the format, so a doubtful line is given the benefit. */
    struct json_tokener *tokener;
    bytes buffers[LOGS_BUFFER_COUNT];
} logs_entry;

bool logs_entry_init(logs_entry *entry);
void logs_entry_free(logs_entry *entry);

/* Whether any buffer ran out of memory since the last call. */
bool logs_entry_take_failure(logs_entry *entry);

/* Forgets what was found. */
static inline void logs_entry_clear(logs_entry *entry)
{
    entry->timestamp.form = LOGS_TIMESTAMP_NONE;
    entry->level = LOGS_LEVEL_NONE;
    entry->host = entry->app = entry->message = (logs_text){0};
    entry->pid = -1;
    entry->buffers[LOGS_BUFFER_FIELDS].size = 0;
}

/* Empties one buffer for use. */
static inline bytes *logs_entry_buffer(logs_entry *entry, logs_buffer_id id)
{
    entry->buffers[id].size = 0;
    return &entry->buffers[id];
}

/* Starts a field. The caller adds its value, as JSON, to the buffer returned. */
bytes *logs_entry_add_key(logs_entry *entry, logs_text key);

void logs_entry_add(logs_entry *entry, logs_text key, logs_text value);

/* Adds a JSON number if `value` is a plain integer, and a string if not. */
void logs_entry_add_number(logs_entry *entry, logs_text key, logs_text value);

/* Fills a column if `key` is a usual name for it, it is empty, and `value` suits it. Returns false
 * if the pair is still to be added as a field. */
bool logs_entry_offer(logs_entry *entry, logs_text key, logs_text value);

/* Whether an offer with this key could succeed, for a caller whose value is costly to decode. */
bool logs_entry_is_column(logs_text key);

/* Ends the fields and returns them. `escaped` is the count of the record's invalid bytes. */
logs_text logs_entry_close_fields(logs_entry *entry, size_t escaped);

/* Extends the message by `trace`, the lines that followed `line` in its record, with the line end
 * before them. The message gets LF for CRLF. */
void logs_entry_add_trace(logs_entry *entry, logs_text line, logs_text trace);

#endif
