/* JSON lines. Members are located in place and copied to the fields as written, because a tree per
 * line is several times slower, and would clamp integers past 64 bits. json-c decodes the escapes
 * in strings and says what is wrong with a bad line. */
#include "json.h"

#include "formats.h"
#include "text.h"

#include <json_object.h>
#include <json_tokener.h>
#include <limits.h>

/* PostgreSQL's numeric type holds any number within the last two. */
enum { DEEPEST = 64, LONGEST_NUMBER = 1000, LONGEST_EXPONENT = 3 };

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static bool is_hex(char c)
{
    return logs_is_digit(c) || (logs_to_lower(c) >= 'a' && logs_to_lower(c) <= 'f');
}

static inline bool take_mark(logs_text *text, char mark)
{
    logs_take_while(text, is_space);
    return logs_take_char(text, mark);
}

static bool take_escape(logs_text *text, logs_json_value *value)
{
    if (text->size < 2 || !logs_take_char(text, '\\'))
        return false;
    value->escapes = true;
    if (!logs_take_char(text, 'u'))
        return logs_has(LOGS_TEXT("\"\\/bfnrt"), logs_take_size(text, 1).data[0]);
    /* NUL, a surrogate that may lack its other half, or more than ASCII, which a database whose
     * encoding is SQL_ASCII takes only unescaped. */
    value->needs_rewrite |= logs_starts(*text, LOGS_TEXT("0000")) ||
                            !logs_starts(*text, LOGS_TEXT("00")) || logs_at(*text, 2) > '7';
    return logs_take_while(text, is_hex).size >= 4;
}

static bool take_string(logs_text *text, logs_json_value *value)
{
    if (!logs_take_char(text, '"'))
        return false;
    for (;;) {
        logs_take_json_plain(text);
        if (logs_take_char(text, '"'))
            return true;
        if (!take_escape(text, value))
            return false;
    }
}

/* Python writes NaN and Infinity, although JSON has neither. */
static bool take_number(logs_text *text, logs_json_value *value)
{
    size_t before = text->size;
    bool negative = logs_take_char(text, '-');
    if ((!negative && logs_take(text, LOGS_TEXT("NaN"))) ||
        logs_take(text, LOGS_TEXT("Infinity"))) {
        value->needs_rewrite = true;
        return true;
    }
    if (!logs_take_char(text, '0') && logs_take_while(text, logs_is_digit).size == 0)
        return false;
    if (logs_take_char(text, '.') && logs_take_while(text, logs_is_digit).size == 0)
        return false;
    if (logs_take_char(text, 'e') || logs_take_char(text, 'E')) {
        if (!logs_take_char(text, '+'))
            logs_take_char(text, '-');
        size_t digits = logs_take_while(text, logs_is_digit).size;
        if (digits == 0)
            return false;
        value->needs_rewrite |= digits > LONGEST_EXPONENT;
    }
    value->needs_rewrite |= before - text->size > LONGEST_NUMBER;
    return true;
}

static bool take_scalar(logs_text *text, logs_json_value *value)
{
    if (logs_at(*text, 0) == '"')
        return take_string(text, value);
    return logs_take(text, LOGS_TEXT("true")) || logs_take(text, LOGS_TEXT("false")) ||
           logs_take(text, LOGS_TEXT("null")) || take_number(text, value);
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST. */
static bool take_nested(logs_text *text, logs_json_value *value, int depth)
{
    bool object = take_mark(text, '{');
    if (!object && !logs_take_char(text, '['))
        return take_scalar(text, value);
    char closer = object ? '}' : ']';
    if (depth == DEEPEST)
        return false;
    if (take_mark(text, closer))
        return true;
    do {
        logs_take_while(text, is_space);
        if (object && !(take_string(text, value) && take_mark(text, ':')))
            return false;
        if (!take_nested(text, value, depth + 1))
            return false;
    } while (take_mark(text, ','));
    return logs_take_char(text, closer);
}

static inline bool take_value(logs_text *text, logs_json_value *value)
{
    logs_take_while(text, is_space);
    *value = (logs_json_value){.text = *text};
    bool valid = logs_at(*text, 0) == '"' ? take_string(text, value) : take_nested(text, value, 1);
    value->text.size -= text->size;
    return valid;
}

bool logs_json_each(logs_text line, logs_json_visitor *visit, void *context)
{
    if (!take_mark(&line, '{'))
        return false;
    if (!take_mark(&line, '}')) {
        do {
            logs_json_value key;
            logs_json_value value;
            if (!take_value(&line, &key) || key.text.data[0] != '"' || !take_mark(&line, ':') ||
                !take_value(&line, &value) || !visit(context, &key, &value))
                return false;
        } while (take_mark(&line, ','));
        if (!logs_take_char(&line, '}'))
            return false;
    }
    logs_take_while(&line, is_space);
    return line.size == 0;
}

static json_object *parse(logs_entry *entry, logs_text text)
{
    json_tokener_reset(entry->tokener);
    int size = text.size < INT_MAX ? (int)text.size : INT_MAX;
    return json_tokener_parse_ex(entry->tokener, text.data, size);
}

static bool is_valid_string(logs_text text)
{
    return take_string(&text, &(logs_json_value){0});
}

/* A string with escapes that JSON lacks, as logfmt's may have, is left as written. */
logs_text logs_json_decode(logs_entry *entry, const logs_json_value *value, logs_buffer_id id)
{
    if (value->text.data[0] != '"')
        return value->text;
    json_object *string = value->escapes ? parse(entry, value->text) : NULL;
    /* json-c has no error for running out of memory, but no other reason to refuse valid JSON. */
    if (!string && value->escapes && is_valid_string(value->text))
        entry->buffers[id].failed = true;
    if (!string)
        return (logs_text){value->text.data + 1, value->text.size - 2};
    bytes *decoded = logs_entry_buffer(entry, id);
    logs_text_add_repaired(decoded, (logs_text){json_object_get_string(string),
                                                (size_t)json_object_get_string_len(string)});
    json_object_put(string);
    return logs_buffer_text(decoded);
}

/* Copies valid JSON, with each doubtful string and number written as a safe string. */
static void add_rewritten(logs_entry *entry, bytes *fields, logs_text json)
{
    while (json.size > 0) {
        logs_json_value token = {.text = json};
        if (!take_scalar(&json, &token))
            logs_take_size(&json, 1);
        token.text.size -= json.size;
        if (token.needs_rewrite)
            logs_text_add_json(fields, logs_json_decode(entry, &token, LOGS_BUFFER_VALUE));
        else
            logs_buffer_add(fields, token.text);
    }
}

void logs_json_add(logs_entry *entry, logs_text key, const logs_json_value *value)
{
    bytes *fields = logs_entry_add_key(entry, key);
    if (value->needs_rewrite)
        add_rewritten(entry, fields, value->text);
    else
        logs_buffer_add(fields, value->text);
}

static bool add_member(void *context, const logs_json_value *key, const logs_json_value *value)
{
    logs_entry *entry = context;
    logs_text name = logs_json_decode(entry, key, LOGS_BUFFER_KEY);
    char first = value->text.data[0];
    if ((first != '"' && !logs_is_digit(first)) ||
        (value->escapes && !logs_entry_is_column(name)) ||
        !logs_entry_offer(entry, name, logs_json_decode(entry, value, LOGS_BUFFER_VALUE)))
        logs_json_add(entry, name, value);
    return true;
}

static const char *explain(logs_entry *entry, logs_text line)
{
    json_object_put(parse(entry, line));
    enum json_tokener_error error = json_tokener_get_error(entry->tokener);
    if (error == json_tokener_continue)
        return "it ends before its closing brace";
    return error == json_tokener_success ? "it is malformed" : json_tokener_error_desc(error);
}

const char *logs_read_json(logs_entry *entry, logs_text line)
{
    if (logs_json_each(line, add_member, entry))
        return NULL;
    if (!entry->expected || logs_at(logs_trim(line), 0) != '{')
        return "it is not an object";
    return explain(entry, line);
}
