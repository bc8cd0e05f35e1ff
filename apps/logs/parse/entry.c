/* Writes an entry's fields, and knows which keys of structured logs stand for columns. */
#include "entry.h"

#include "text.h"

#include <json_tokener.h>
#include <stdio.h>

bool logs_entry_init(logs_entry *entry)
{
    *entry = (logs_entry){.tokener = json_tokener_new()};
    if (entry->tokener)
        json_tokener_set_flags(entry->tokener, JSON_TOKENER_STRICT);
    return entry->tokener != NULL;
}

void logs_entry_free(logs_entry *entry)
{
    if (entry->tokener)
        json_tokener_free(entry->tokener);
    for (size_t i = 0; i < LOGS_BUFFER_COUNT; i++)
        bytes_heap_free(&entry->buffers[i]);
}

bool logs_entry_take_failure(logs_entry *entry)
{
    bool failed = false;
    for (size_t i = 0; i < LOGS_BUFFER_COUNT; i++)
        failed |= entry->buffers[i].failed;
    for (size_t i = 0; failed && i < LOGS_BUFFER_COUNT; i++)
        entry->buffers[i].failed = false;
    return failed;
}

static bytes *add_key(logs_entry *entry, logs_text key)
{
    bytes *fields = &entry->buffers[LOGS_BUFFER_FIELDS];
    logs_buffer_add(fields, (logs_text){fields->size == 0 ? "{" : ",", 1});
    logs_text_add_json(fields, key);
    logs_buffer_add(fields, LOGS_TEXT(":"));
    return fields;
}

bytes *logs_entry_add_key(logs_entry *entry, logs_text key)
{
    /* A log must not be able to claim that its own `raw` is escaped. */
    return add_key(entry, logs_equal(key, LOGS_TEXT("_escaped")) ? LOGS_TEXT("__escaped") : key);
}

void logs_entry_add(logs_entry *entry, logs_text key, logs_text value)
{
    logs_text_add_json(logs_entry_add_key(entry, key), value);
}

void logs_entry_add_number(logs_entry *entry, logs_text key, logs_text value)
{
    logs_text rest = value;
    size_t digits = logs_take_while(&rest, logs_is_digit).size;
    if (rest.size == 0 && digits >= 1 && digits <= 18 && (digits == 1 || value.data[0] != '0'))
        logs_buffer_add(logs_entry_add_key(entry, key), value);
    else
        logs_entry_add(entry, key, value);
}

logs_text logs_entry_close_fields(logs_entry *entry, size_t escaped)
{
    bytes *fields = &entry->buffers[LOGS_BUFFER_FIELDS];
    if (escaped > 0) {
        char count[24];
        int size = snprintf(count, sizeof count, "%zu", escaped);
        logs_buffer_add(add_key(entry, LOGS_TEXT("_escaped")), (logs_text){count, (size_t)size});
    }
    if (fields->size == 0)
        return (logs_text){0};
    logs_buffer_add(fields, LOGS_TEXT("}"));
    return logs_buffer_text(fields);
}

void logs_entry_add_trace(logs_entry *entry, logs_text line, logs_text trace)
{
    bool adjacent = entry->message.data + entry->message.size == line.data + line.size;
    if (adjacent && !logs_has(trace, '\r')) {
        entry->message.size += trace.size;
        return;
    }
    bytes *joined = logs_entry_buffer(entry, LOGS_BUFFER_JOINED);
    logs_buffer_add(joined, entry->message);
    for (logs_take_line(&trace); trace.size > 0;) {
        logs_buffer_add(joined, LOGS_TEXT("\n"));
        logs_buffer_add(joined, logs_take_line(&trace));
    }
    entry->message = logs_buffer_text(joined);
}

/* == Keys that stand for columns == */

typedef enum column { TIME, LEVEL, HOST, APP, PID, MESSAGE } column;

typedef struct known_key {
    logs_text name;
    column column;
    bool also_field; /* The column is only an approximation of its meaning. */
} known_key;

#define KEY(name, column)                                                                          \
    {                                                                                              \
        LOGS_TEXT_INIT(name), column, false                                                        \
    }
#define LOOSE_KEY(name, column)                                                                    \
    {                                                                                              \
        LOGS_TEXT_INIT(name), column, true                                                         \
    }

static const known_key known_keys[] = {
    KEY("time", TIME),
    KEY("level", LEVEL),
    KEY("msg", MESSAGE),
    KEY("message", MESSAGE),
    KEY("ts", TIME),
    KEY("timestamp", TIME),
    KEY("host", HOST),
    KEY("hostname", HOST),
    KEY("app", APP),
    KEY("pid", PID),
    KEY("@timestamp", TIME),
    KEY("@t", TIME),
    KEY("t", TIME),
    KEY("datetime", TIME),
    KEY("asctime", TIME),
    KEY("severity", LEVEL),
    KEY("lvl", LEVEL),
    KEY("levelname", LEVEL),
    KEY("loglevel", LEVEL),
    KEY("log.level", LEVEL),
    KEY("@l", LEVEL),
    KEY("@level", LEVEL),
    KEY("@message", MESSAGE),
    KEY("@m", MESSAGE),
    LOOSE_KEY("application", APP),
    LOOSE_KEY("service", APP),
    LOOSE_KEY("program", APP),
    /* journalctl -o json */
    KEY("__REALTIME_TIMESTAMP", TIME),
    KEY("PRIORITY", LEVEL),
    KEY("_HOSTNAME", HOST),
    KEY("SYSLOG_IDENTIFIER", APP),
    KEY("_PID", PID),
    KEY("MESSAGE", MESSAGE),
};

/* The first letter may be a capital, as in .NET's logs. */
static const known_key *find_key(logs_text key)
{
    char first = logs_at(key, 0);
    char lower = logs_to_lower(first);
    for (const known_key *known = known_keys; known < known_keys + LOGS_COUNT(known_keys); known++)
        if (known->name.size == key.size &&
            (known->name.data[0] == lower || known->name.data[0] == first) &&
            memcmp(known->name.data + 1, key.data + 1, key.size - 1) == 0)
            return known;
    return NULL;
}

static bool fill_text(logs_entry *entry, logs_text *text, logs_buffer_id id, logs_text value)
{
    if (text->data)
        return false;
    if (value.data == entry->buffers[LOGS_BUFFER_VALUE].data) {
        logs_buffer_add(logs_entry_buffer(entry, id), value);
        value = logs_buffer_text(&entry->buffers[id]);
    }
    *text = value;
    return true;
}

static bool fill_level(logs_entry *entry, logs_text value)
{
    int number;
    if (entry->level != LOGS_LEVEL_NONE)
        return false;
    if (logs_is_number(value, &number))
        entry->level = logs_level_of_number(number);
    else if (value.size == 1)
        entry->level = logs_level_of_letter(value.data[0]);
    else
        entry->level = logs_level_of_word(logs_trim(value));
    return entry->level != LOGS_LEVEL_NONE;
}

static bool fill(logs_entry *entry, column which, logs_text value)
{
    switch (which) {
    case TIME:
        return entry->timestamp.form == LOGS_TIMESTAMP_NONE &&
               logs_is_timestamp(value, &entry->timestamp);
    case LEVEL:
        return fill_level(entry, value);
    case HOST:
        return fill_text(entry, &entry->host, LOGS_BUFFER_HOST, value);
    case APP:
        return fill_text(entry, &entry->app, LOGS_BUFFER_APP, value);
    case PID:
        return entry->pid < 0 && logs_is_number(value, &entry->pid);
    case MESSAGE:
        return fill_text(entry, &entry->message, LOGS_BUFFER_MESSAGE, value);
    }
    return false;
}

bool logs_entry_offer(logs_entry *entry, logs_text key, logs_text value)
{
    const known_key *known = find_key(key);
    return known && fill(entry, known->column, value) && !known->also_field;
}

bool logs_entry_is_column(logs_text key)
{
    return find_key(key) != NULL;
}
