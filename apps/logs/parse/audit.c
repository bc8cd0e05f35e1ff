/* The pairs of a Linux audit record. They differ from logfmt: values have no escapes, a program's
 * own pairs are nested in msg='...', and a byte 0x1D starts auditd's translations. Only `pid` fills
 * a column, as `hostname` here is the other end of a connection. */
#include "formats.h"

#include "repeats.h"

static bool is_separator(char c)
{
    return !logs_is_visible(c) || c == '\'';
}

static bool is_key(char c)
{
    return !is_separator(c) && c != '=';
}

static bool is_bare_value(char c)
{
    return !is_separator(c);
}

void logs_add_audit_fields(logs_entry *entry, logs_text message)
{
    logs_seen_keys seen = {0};
    logs_seen_keys_add(&seen, LOGS_TEXT("type"));
    while (logs_take_while(&message, is_separator), message.size > 0) {
        logs_text key = logs_take_while(&message, is_key);
        /* Words without a value, as in "avc: denied { read } for", are only in the message. */
        if (!logs_take_char(&message, '=') || logs_take_char(&message, '\''))
            continue;
        logs_text value = logs_take_char(&message, '"') ? logs_take_until(&message, '"')
                                                        : logs_take_while(&message, is_bare_value);
        if (logs_equal(key, LOGS_TEXT("pid")) && logs_entry_offer(entry, key, value))
            continue;
        logs_seen_keys_add(&seen, key);
        logs_entry_add(entry, key, value);
    }
    entry->repeats = seen.may_repeat;
}
