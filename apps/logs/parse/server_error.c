/* Error logs of Apache (2.2 and 2.4) and nginx. What they say about the request is part of the
 * sentence, so it is copied to the fields and stays in the message. */
#include "formats.h"

/* "error", "core:error" or "ssl:trace3". */
static bool read_apache_level(logs_entry *entry, logs_text text)
{
    if (logs_has(text, ':')) {
        logs_text module = logs_take_until(&text, ':');
        if (module.size > 0)
            logs_entry_add(entry, LOGS_TEXT("module"), module);
    }
    entry->level = logs_level_of_word(logs_take_while(&text, logs_is_letter));
    return entry->level != LOGS_LEVEL_NONE;
}

/* [Sat Mar 09 14:05:07.123456 2024] [core:error] [pid 7:tid 8] [client 10.0.0.1:80] text */
const char *logs_read_apache_error(logs_entry *entry, logs_text line)
{
    logs_text inside;
    if (!logs_take_char(&line, '[') || !logs_is_upper(logs_at(line, 0)) ||
        !logs_entry_take_timestamp(entry, &line, &entry->timestamp) ||
        !logs_take(&line, LOGS_TEXT("] ")))
        return "it does not start with a valid timestamp in brackets";
    if (!logs_take_bracketed(&line, &inside) || !read_apache_level(entry, inside))
        return "it has no level";
    logs_take_char(&line, ' ');
    entry->message = line;
    if (logs_take_bracketed(&line, &inside) && logs_take(&inside, LOGS_TEXT("pid ")) &&
        logs_take_number(&inside, 1, 9, &entry->pid)) {
        if (logs_take(&inside, LOGS_TEXT(":tid ")))
            logs_entry_add_number(entry, LOGS_TEXT("tid"), inside);
        logs_take_char(&line, ' ');
        entry->message = line;
    }
    line = entry->message;
    logs_take_until(&line, '[');
    if (logs_take(&line, LOGS_TEXT("client ")) && logs_has(line, ']'))
        logs_entry_add(entry, LOGS_TEXT("client"), logs_take_until(&line, ']'));
    return NULL;
}

static bool is_bare_value(char c)
{
    return c != ',';
}

/* , client: 10.0.0.1, server: example.org, request: "GET / HTTP/1.1", host: "example.org" */
static void add_nginx_context(logs_entry *entry, logs_text message)
{
    logs_text start = LOGS_TEXT(", client: ");
    const char *found = memmem(message.data, message.size, start.data, start.size);
    if (!found)
        return;
    logs_take_size(&message, (size_t)(found - message.data));
    while (logs_take(&message, LOGS_TEXT(", "))) {
        logs_text key = logs_take_while(&message, logs_is_lower);
        logs_text value;
        if (!logs_take(&message, LOGS_TEXT(": ")))
            return;
        if (!logs_take_quoted(&message, &value))
            value = logs_take_while(&message, is_bare_value);
        logs_entry_add(entry, key, value);
    }
}

/* 2024/03/09 14:05:07 [error] 7#8: *9 text */
const char *logs_read_nginx_error(logs_entry *entry, logs_text line)
{
    logs_text level;
    if (logs_at(line, 4) != '/' || !logs_entry_take_timestamp(entry, &line, &entry->timestamp))
        return "it does not start with a valid timestamp";
    if (logs_take_blanks(&line) && logs_take_bracketed(&line, &level))
        entry->level = logs_level_of_word(level);
    if (entry->level == LOGS_LEVEL_NONE)
        return "it has no level";
    if (!logs_take_blanks(&line) || !logs_take_number(&line, 1, 9, &entry->pid) ||
        !logs_take_char(&line, '#'))
        return "it has no process id";
    logs_entry_add_number(entry, LOGS_TEXT("tid"), logs_take_while(&line, logs_is_digit));
    if (!logs_take(&line, LOGS_TEXT(": ")))
        return "it has no message";
    if (logs_is_digit(logs_at(line, 1)) && logs_take_char(&line, '*')) {
        logs_entry_add_number(entry, LOGS_TEXT("connection"), logs_take_word(&line));
        logs_take_char(&line, ' ');
    }
    entry->message = line;
    add_nginx_context(entry, line);
    return NULL;
}
