/* What a format's reader has found in a line so far, from which a row is made. Every text given to
 * an entry is valid UTF-8 without NUL. */
#ifndef LOGS_ENTRY_H
#define LOGS_ENTRY_H

#include "level.h"
#include "text.h"
#include "timestamp.h"

/* The buffers of an entry. Each has one use, as growing one moves what it holds. */
typedef enum logs_buffer_id {
    LOGS_BUFFER_FIELDS, /* A JSON object without its closing brace, or nothing. */
    LOGS_BUFFER_HOST,   /* Copies of values that were offered from LOGS_BUFFER_VALUE. */
    LOGS_BUFFER_TIME,
    LOGS_BUFFER_APP,
    LOGS_BUFFER_MESSAGE,
    LOGS_BUFFER_KEY, /* The key and the value in hand, with their escapes decoded. */
    LOGS_BUFFER_VALUE,
    LOGS_BUFFER_OBJECT, /* An object whose repeated keys are being gathered, and its members. */
    LOGS_BUFFER_MEMBERS,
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

    bool repeats;       /* A key may come more than once among the fields. */
    bool unread_time;   /* A key for the time had a value in no known form. */
    int level_number;   /* A level that was offered as a number; otherwise negative. */
    size_t level_field; /* Where that number's field starts in LOGS_BUFFER_FIELDS. */
    unsigned scales;    /* The set of logs_scale that the record's keys suggest. */

    /* The last search for a timestamp, as one reader after another asks for the same. */
    struct {
        const char *at; /* NULL if there was none in this line. */
        size_t size;    /* 0 if it found nothing. */
        logs_timestamp found;
    } search;

    bool expected; /* The user named the format, so a reader accepts a line that only may be in it.
                    */
    const char *time_format; /* The user's, or NULL. */
    struct logs_format_table *table;
    uint32_t initials_by_size[32]; /* Rules out most keys that stand for no column. */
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
    entry->pid = entry->level_number = -1;
    entry->repeats = entry->unread_time = false;
    entry->scales = 0;
    entry->buffers[LOGS_BUFFER_FIELDS].size = 0;
}

/* Empties one buffer for use. */
static inline bytes *logs_entry_buffer(logs_entry *entry, logs_buffer_id id)
{
    entry->buffers[id].size = 0;
    return &entry->buffers[id];
}

/* As logs_take_timestamp(), but tries the user's format first. The result is remembered, so
 * `search.at` must be set to NULL before each new line. */
bool logs_entry_take_timestamp(logs_entry *entry, logs_text *text, logs_timestamp *timestamp);

/* Starts a field. The caller adds its value, as JSON, to the buffer returned. */
bytes *logs_entry_add_key(logs_entry *entry, logs_text key);

void logs_entry_add(logs_entry *entry, logs_text key, logs_text value);

/* Adds a JSON number if `value` is a plain integer, and a string if not. */
void logs_entry_add_number(logs_entry *entry, logs_text key, logs_text value);

/* Fills a column if `key` is a usual name for it, it is empty, and `value` suits it. Returns false
 * if the pair is still to be added as a field. */
bool logs_entry_offer(logs_entry *entry, logs_text key, logs_text value);

/* Whether an offer with this key could succeed, for a caller whose value is costly to decode. */
bool logs_entry_is_column(const logs_entry *entry, logs_text key);

/* Call it after the last offer. If the level came only as a number, and the keys have shown its
 * scale, this moves it from the fields to the column. */
void logs_entry_end_offers(logs_entry *entry);

/* Part of logs_entry_init(). */
void logs_entry_index_keys(logs_entry *entry);

/* Ends the fields and returns them. `escaped` is the count of the record's invalid bytes. */
logs_text logs_entry_close_fields(logs_entry *entry, size_t escaped);

/* Extends the message by `trace`, the lines that followed `line` in its record, with the line end
 * before them. The message gets LF for CRLF. */
void logs_entry_add_trace(logs_entry *entry, logs_text line, logs_text trace);

#endif
