/* Syslog: RFC 5424, and RFC 3164 as daemons write it to files (with or without the priority, with
 * the old timestamp or an ISO one). */
#include "formats.h"

#include "repeats.h"

enum { HIGHEST_PRIORITY = 191, LONGEST_SPACED_TAG = 48 };

static bool take_priority(logs_text *line, logs_entry *entry)
{
    static const char *const facilities[] = {
        "kern",   "user",   "mail",     "daemon", "auth",   "syslog", "lpr",    "news",
        "uucp",   "cron",   "authpriv", "ftp",    "ntp",    "audit",  "alert",  "clock",
        "local0", "local1", "local2",   "local3", "local4", "local5", "local6", "local7"};
    logs_text rest = *line;
    int priority;
    if (!logs_take_char(&rest, '<') || !logs_take_number(&rest, 1, 3, &priority) ||
        priority > HIGHEST_PRIORITY || !logs_take_char(&rest, '>'))
        return false;
    const char *facility = facilities[priority / 8];
    logs_entry_add(entry, LOGS_TEXT("facility"), (logs_text){facility, strlen(facility)});
    entry->level = logs_level_of_number(priority % 8, LOGS_SCALE_SYSLOG);
    *line = rest;
    return true;
}

/* JSON may follow the marker of the Common Event Expression, which rsyslog looks for. */
static logs_text without_marker(logs_text message)
{
    logs_take(&message, LOGS_TEXT("@cee:"));
    logs_take_blanks(&message);
    return message;
}

static bool is_before_equals(char c)
{
    return logs_is_visible(c) && c != '=';
}

static bool starts_with_pair(logs_text text)
{
    logs_take_while(&text, is_before_equals);
    return logs_at(text, 0) == '=';
}

/* A message in JSON or logfmt gives the level, the text and further fields. Of the other columns it
 * fills only those that the header left empty. `text` is `message` without a marker. */
static void read_structured(logs_entry *entry, logs_text message, logs_text text)
{
    bool json = logs_at(text, 0) == '{';
    logs_level level = entry->level;
    logs_timestamp_form form = entry->timestamp.form;
    logs_text host = entry->host;
    logs_text app = entry->app;
    int pid = entry->pid;
    size_t fields_size = entry->buffers[LOGS_BUFFER_FIELDS].size;
    entry->level = LOGS_LEVEL_NONE;
    if (json ? logs_read_json(entry, text) == NULL : logs_read_logfmt_message(entry, text)) {
        entry->level = entry->level != LOGS_LEVEL_NONE ? entry->level : level;
        entry->message = entry->message.data ? entry->message : message;
        entry->repeats |= fields_size > 0;
        return;
    }
    entry->level = level;
    entry->timestamp.form = form;
    entry->host = host;
    entry->app = app;
    entry->pid = pid;
    entry->message = message;
    entry->level_number = -1;
    entry->unread_time = false;
    entry->buffers[LOGS_BUFFER_FIELDS].size = fields_size;
}

static inline void read_message(logs_entry *entry, logs_text message)
{
    logs_text text = without_marker(message);
    if (logs_at(text, 0) == '{' || starts_with_pair(text))
        read_structured(entry, message, text);
    else
        entry->message = message;
}

/* == RFC 3164 == */

static bool is_tag(char c)
{
    return logs_is_visible(c) && c != ':' && c != '[';
}

static bool is_spaced_tag(char c)
{
    return c != ':' && c != '[';
}

static bool is_version(char c)
{
    return logs_is_digit(c) || c == '.';
}

/* A colon before a space or the line's end. */
static bool take_colon(logs_text *line)
{
    return logs_take_char(line, ':') && (logs_take_char(line, ' ') || line->size == 0);
}

static bool take_pid(logs_text *line, int *pid)
{
    return logs_take_char(line, '[') && logs_take_number(line, 1, 9, pid) &&
           logs_take_char(line, ']');
}

/* What may stand between a tag's first word and its colon: more words if a pid follows them, as in
 * "Web Content[7]:", or sysklogd's version, as in "syslogd 1.5.0:". */
static bool take_tag_words(logs_text *line, logs_text *app, int *pid)
{
    logs_text rest = *line;
    size_t size = app->size + logs_take_while(&rest, is_spaced_tag).size;
    if (size > LONGEST_SPACED_TAG || app->data[size - 1] == ' ')
        return false;
    if (!take_pid(&rest, pid)) {
        rest = *line;
        logs_take_char(&rest, ' ');
        if (!logs_has(logs_take_while(&rest, is_version), '.') ||
            !logs_ends(*app, LOGS_TEXT("logd")))
            return false;
    }
    app->size = size;
    *line = rest;
    return take_colon(line);
}

/* "app: ", "app[pid]: " or "app[pid] ". */
static bool take_tag(logs_text *line, logs_entry *entry)
{
    logs_text rest = *line;
    logs_text app = logs_take_while(&rest, is_tag);
    int pid = -1;
    if (app.size == 0)
        return false;
    if (logs_at(rest, 0) == '[') {
        if (!take_pid(&rest, &pid) || !(logs_take_char(&rest, ':') || logs_at(rest, 0) == ' '))
            return false;
        logs_take_char(&rest, ' ');
    } else if (logs_at(rest, 0) == ' ' ? !take_tag_words(&rest, &app, &pid) : !take_colon(&rest)) {
        return false;
    }
    entry->app = app;
    entry->pid = pid;
    *line = rest;
    return true;
}

static bool is_host(char c)
{
    return logs_is_name(c) || c == '-' || c == ':' || c == '%' || (unsigned char)c >= 0x80;
}

/* Takes nothing if the first word is the tag, as it is on a local socket. */
static void take_host(logs_text *line, logs_entry *entry)
{
    logs_text rest = *line;
    logs_text host = logs_take_while(&rest, is_host);
    if (host.size == 0 || logs_ends(host, LOGS_TEXT(":")) ||
        !(logs_take_blanks(&rest) || rest.size == 0))
        return;
    entry->host = host;
    *line = rest;
}

/* Whether "TIMESTAMP word word: text" is syslog, rather than a program's timestamp and a sentence.
 */
static bool looks_like_syslog(const logs_entry *entry)
{
    logs_text host = entry->host;
    if (host.data && logs_is_upper(host.data[0]) && logs_level_of_word(host) != LOGS_LEVEL_NONE)
        return false;
    if (entry->timestamp.form == LOGS_TIMESTAMP_MONTH_NAME)
        return entry->timestamp.year == 0 || entry->pid >= 0;
    if (!host.data || !entry->app.data || logs_level_of_word(host) != LOGS_LEVEL_NONE ||
        logs_level_of_word(entry->app) != LOGS_LEVEL_NONE)
        return false;
    if (entry->pid >= 0)
        return true;
    /* rsyslog and journalctl write a numeric offset, even for UTC. */
    logs_take_while(&host, logs_is_letter);
    return entry->timestamp.form == LOGS_TIMESTAMP_ISO &&
           (entry->timestamp.zone == LOGS_ZONE_OFFSET || host.size > 0 ||
            logs_equal(entry->app, LOGS_TEXT("kernel")));
}

/* The blanks after the timestamp. Network devices write a colon after its zone. */
static bool take_gap(logs_text *line, const logs_entry *entry)
{
    if (entry->timestamp.form == LOGS_TIMESTAMP_MONTH_NAME &&
        entry->timestamp.zone != LOGS_ZONE_NONE)
        logs_take_char(line, ':');
    return logs_take_blanks(line);
}

const char *logs_read_rfc3164(logs_entry *entry, logs_text line)
{
    bool sure = take_priority(&line, entry) || entry->expected;
    if (entry->level != LOGS_LEVEL_NONE)
        logs_take_char(&line, ' ');
    if (!logs_entry_take_timestamp(entry, &line, &entry->timestamp) || !take_gap(&line, entry))
        return "it does not start with a valid timestamp";
    take_host(&line, entry);
    take_tag(&line, entry);
    if (!sure && !looks_like_syslog(entry))
        return "it has no host and tag";
    read_message(entry, line);
    return NULL;
}

/* == RFC 5424 == */

/* A header field and the space after it. `value` is left alone if the field is "-". */
static bool take_header_field(logs_text *line, logs_text *value)
{
    logs_text word = logs_take_word(line);
    if (!logs_equal(word, LOGS_TEXT("-")))
        *value = word;
    return word.size > 0 && logs_take_char(line, ' ');
}

static bool is_data_name(char c)
{
    return logs_is_visible(c) && c != '=' && c != ']' && c != '"';
}

/* A backslash escapes a quote, a backslash or a bracket, and otherwise stands for itself. */
static logs_text decode_parameter(logs_entry *entry, logs_text value)
{
    bytes *decoded = logs_entry_buffer(entry, LOGS_BUFFER_VALUE);
    while (value.size > 0) {
        char next = logs_at(value, 1);
        if (next == '"' || next == '\\' || next == ']')
            logs_take_char(&value, '\\');
        logs_buffer_add(decoded, logs_take_size(&value, 1));
    }
    return logs_buffer_text(decoded);
}

/* What follows the bracket of [id name="value" ...], which becomes "id":{"name":"value",...}. */
static bool take_data_element(logs_text *line, logs_entry *entry, logs_seen_keys *ids)
{
    logs_text id = logs_take_while(line, is_data_name);
    bytes *fields = logs_entry_add_key(entry, id);
    size_t start = fields->size;
    logs_seen_keys names = {0};
    logs_seen_keys_add(ids, id);
    logs_buffer_add(fields, LOGS_TEXT("{"));
    for (bool first = true; logs_take_char(line, ' '); first = false) {
        logs_text name = logs_take_while(line, is_data_name);
        logs_text value;
        if (!logs_take_char(line, '=') || !logs_take_quoted(line, &value))
            return false;
        if (!first)
            logs_buffer_add(fields, LOGS_TEXT(","));
        logs_seen_keys_add(&names, name);
        logs_text_add_json(fields, name);
        logs_buffer_add(fields, LOGS_TEXT(":"));
        logs_text_add_json(fields, logs_has(value, '\\') ? decode_parameter(entry, value) : value);
    }
    if (names.may_repeat)
        logs_gather_repeats(entry, start);
    logs_buffer_add(fields, LOGS_TEXT("}"));
    return id.size > 0 && logs_take_char(line, ']');
}

static bool take_data(logs_text *line, logs_entry *entry)
{
    if (logs_at(*line, 0) != '[')
        return logs_take_char(line, '-');
    logs_seen_keys ids = {0};
    while (logs_take_char(line, '['))
        if (!take_data_element(line, entry, &ids))
            return false;
    entry->repeats = ids.may_repeat;
    return true;
}

const char *logs_read_rfc5424(logs_entry *entry, logs_text line)
{
    logs_text timestamp = {0};
    logs_text process = {0};
    logs_text type = {0};
    if (!take_priority(&line, entry) || !logs_take(&line, LOGS_TEXT("1 ")))
        return "it does not start with <PRIORITY>1";
    if (!take_header_field(&line, &timestamp) ||
        (timestamp.data && !logs_is_timestamp(timestamp, &entry->timestamp)))
        return "it has no valid timestamp";
    if (!take_header_field(&line, &entry->host) || !take_header_field(&line, &entry->app) ||
        !take_header_field(&line, &process) || !take_header_field(&line, &type))
        return "its header is incomplete";
    if (process.data && !logs_is_number(process, &entry->pid))
        logs_entry_add(entry, LOGS_TEXT("procid"), process);
    if (type.data)
        logs_entry_add(entry, LOGS_TEXT("msgid"), type);
    if (!take_data(&line, entry) || !(logs_take_char(&line, ' ') || line.size == 0))
        return "its structured data is malformed";
    logs_take(&line, LOGS_TEXT("\xEF\xBB\xBF"));
    read_message(entry, line);
    return NULL;
}
