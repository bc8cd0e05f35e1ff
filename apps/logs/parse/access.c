/* Access logs of Apache and nginx: the common and combined formats, with or without a virtual host
 * before them and further columns after. The message is the request line. Quoted values keep the
 * server's own escapes, which may stand for bytes that are not text. */
#include "formats.h"

static void add_unless_absent(logs_entry *entry, logs_text key, logs_text value)
{
    if (value.size > 0 && !logs_equal(value, LOGS_TEXT("-")))
        logs_entry_add(entry, key, value);
}

/* Takes "[vhost] client ident user " and the bracket after it. */
static bool take_client(logs_text *line, logs_entry *entry)
{
    logs_text words[4];
    size_t count = 0;
    while (!logs_take_char(line, '[')) {
        if (count == LOGS_COUNT(words))
            return false;
        words[count++] = logs_take_word(line);
        if (!logs_take_char(line, ' '))
            return false;
    }
    if (count < 3)
        return false;
    /* Four words are a virtual host and the usual three, unless the second is "-": then the user's
     * name has a space. */
    const logs_text *client = words;
    if (count == 4 && logs_equal(words[1], LOGS_TEXT("-")))
        words[2].size += 1 + words[3].size;
    else if (count == 4)
        entry->host = *client++;
    logs_entry_add(entry, LOGS_TEXT("client"), client[0]);
    add_unless_absent(entry, LOGS_TEXT("ident"), client[1]);
    add_unless_absent(entry, LOGS_TEXT("user"), client[2]);
    return true;
}

/* Clients send anything at all, so only "METHOD path [protocol]" is split. */
static void add_request(logs_entry *entry, logs_text request)
{
    logs_text method = logs_take_while(&request, logs_is_upper);
    if (method.size == 0 || !logs_take_char(&request, ' '))
        return;
    logs_text protocol = LOGS_TEXT("");
    const char *space = memrchr(request.data, ' ', request.size);
    if (space) {
        logs_text rest = request;
        logs_text path = logs_take_size(&rest, (size_t)(space - request.data));
        if (logs_take_char(&rest, ' ') && logs_starts(rest, LOGS_TEXT("HTTP/"))) {
            request = path;
            protocol = rest;
        }
    }
    logs_entry_add(entry, LOGS_TEXT("method"), method);
    logs_entry_add(entry, LOGS_TEXT("path"), request);
    add_unless_absent(entry, LOGS_TEXT("protocol"), protocol);
}

static void add_last_columns(logs_entry *entry, logs_text line)
{
    static const logs_text keys[] = {LOGS_TEXT_INIT("referer"), LOGS_TEXT_INIT("user_agent")};
    logs_text value;
    for (size_t i = 0; i < LOGS_COUNT(keys); i++)
        if (logs_take_blanks(&line) && logs_take_quoted(&line, &value))
            add_unless_absent(entry, keys[i], value);
    line = logs_trim(line);
    if (!logs_equal(line, LOGS_TEXT("\"-\"")))
        add_unless_absent(entry, LOGS_TEXT("extra"), line);
}

const char *logs_read_access(logs_entry *entry, logs_text line)
{
    if (!take_client(&line, entry))
        return "it does not start with a client, an identity and a user";
    if (!logs_entry_take_timestamp(entry, &line, &entry->timestamp) ||
        !logs_take(&line, LOGS_TEXT("] ")))
        return "it has no valid timestamp";
    if (!logs_take_quoted(&line, &entry->message) || !logs_take_char(&line, ' '))
        return "it has no quoted request";
    logs_text status = logs_take_while(&line, logs_is_digit);
    if (status.size != 3 || !logs_take_char(&line, ' '))
        return "it has no status";
    logs_text size = logs_take_while(&line, logs_is_digit);
    if (size.size == 0 && !logs_take_char(&line, '-'))
        return "it has no size";
    add_request(entry, entry->message);
    logs_entry_add_number(entry, LOGS_TEXT("status"), status);
    if (size.size > 0)
        logs_entry_add_number(entry, LOGS_TEXT("bytes"), size);
    add_last_columns(entry, line);
    return NULL;
}
