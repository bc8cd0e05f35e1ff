/* An entry's buffers, its fields and its message. The columns are filled in keys.c. */
#include "entry.h"

#include "time_format.h"

#include <json_tokener.h>
#include <stdio.h>

bool logs_entry_init(logs_entry *entry)
{
    *entry = (logs_entry){.tokener = json_tokener_new()};
    logs_entry_index_keys(entry);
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

bool logs_entry_take_timestamp(logs_entry *entry, logs_text *text, logs_timestamp *timestamp)
{
    if (entry->search.at != text->data) {
        logs_text rest = *text;
        if (!entry->time_format ||
            !logs_take_formatted_timestamp(&rest, entry->time_format, &entry->search.found))
            logs_take_timestamp(&rest, &entry->search.found);
        entry->search.at = text->data;
        entry->search.size = text->size - rest.size;
    }
    if (entry->search.size == 0)
        return false;
    *timestamp = entry->search.found;
    logs_take_size(text, entry->search.size);
    return true;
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
