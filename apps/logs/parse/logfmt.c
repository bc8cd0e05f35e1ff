/* logfmt: key=value pairs, with values quoted as in JSON where they need it. It has no types, so
 * every value is a string, and a key with no value is true. */
#include "formats.h"

#include "json.h"
#include "repeats.h"

static bool is_key(char c)
{
    return logs_is_visible(c) && c != '=' && c != '"';
}

static bool take_value(logs_text *line, logs_entry *entry, logs_text *value)
{
    if (logs_at(*line, 0) != '"') {
        *value = logs_take_word(line);
        return true;
    }
    if (!logs_take_quoted(line, value))
        return false;
    logs_json_value quoted = {.text = {value->data - 1, value->size + 2},
                              .escapes = logs_has(*value, '\\')};
    *value = logs_json_decode(entry, &quoted, LOGS_BUFFER_VALUE);
    return true;
}

typedef struct counts {
    size_t pairs;
    size_t words; /* Keys without a value. */
} counts;

static const char *read_pairs(logs_entry *entry, logs_text line, counts *count)
{
    logs_seen_keys seen = {0};
    for (line = logs_trim(line); line.size > 0 || count->pairs == 0;) {
        logs_text key = logs_take_while(&line, is_key);
        logs_text value;
        if (key.size > 0 && logs_take_char(&line, '=')) {
            if (!take_value(&line, entry, &value))
                return "a quote is not closed";
            if (!logs_entry_offer(entry, key, value)) {
                logs_entry_add(entry, key, value);
                logs_seen_keys_add(&seen, key);
            }
            count->pairs++;
        } else if (key.size > 0 && count->pairs > 0) {
            logs_buffer_add(logs_entry_add_key(entry, key), LOGS_TEXT("true"));
            logs_seen_keys_add(&seen, key);
            count->words++;
        } else {
            return "a key=value pair is expected";
        }
        if (!logs_take_blanks(&line) && line.size > 0)
            return "a quote is out of place";
    }
    entry->repeats |= seen.may_repeat;
    logs_entry_end_offers(entry);
    return NULL;
}

const char *logs_read_logfmt(logs_entry *entry, logs_text line)
{
    counts count = {0};
    const char *problem = read_pairs(entry, line, &count);
    if (problem)
        return problem;
    /* Unless the user named the format, "x=1 is too small" is a sentence. */
    bool has_columns =
        entry->timestamp.form != LOGS_TIMESTAMP_NONE || entry->level != LOGS_LEVEL_NONE;
    if (entry->expected || has_columns ||
        (count.words == 0 && (count.pairs > 1 || entry->message.data)))
        return NULL;
    return "it has too few pairs";
}

/* Many programs write pairs to syslog that are not logfmt, such as the firewall's "IN=eth0 OUT="
 * and the audit system's "msg=audit(...):". So it takes a level, or a message among pairs only. */
bool logs_read_logfmt_message(logs_entry *entry, logs_text message)
{
    counts count = {0};
    if (read_pairs(entry, message, &count))
        return false;
    return entry->level != LOGS_LEVEL_NONE || (count.words == 0 && entry->message.data &&
                                               !logs_starts(entry->message, LOGS_TEXT("audit(")));
}
