/* JSON lines. Members are located in place and copied to the fields as written, because a tree per
 * line is several times slower, and would clamp integers past 64 bits. json-c says what is wrong
 * with a bad line. It does not decode strings, because it turns some valid surrogate pairs into
 * U+FFFD. */
#include "json.h"

#include "formats.h"
#include "text.h"

#include <json_object.h>
#include <json_tokener.h>
#include <limits.h>

/* PostgreSQL's numeric type holds any number within LONGEST_NUMBER and LONGEST_EXPONENT digits. */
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
    /* PostgreSQL may refuse the escape: it is NUL, half of a surrogate pair, or not ASCII, which a
     * database whose encoding is SQL_ASCII takes only unescaped. */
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
                !take_value(&line, &value) || (visit && !visit(context, &key, &value)))
                return false;
        } while (take_mark(&line, ','));
        if (!logs_take_char(&line, '}'))
            return false;
    }
    logs_take_while(&line, is_space);
    return line.size == 0;
}

static bool is_valid_string(logs_text text)
{
    return take_string(&text, &(logs_json_value){0});
}

/* Takes four hexadecimal digits. */
static uint32_t take_code_unit(logs_text *text)
{
    logs_text digits = logs_take_size(text, 4);
    uint32_t unit = 0;
    for (size_t i = 0; i < digits.size; i++) {
        char c = logs_to_lower(digits.data[i]);
        unit = unit * 16 + (uint32_t)(logs_is_digit(c) ? c - '0' : c - 'a' + 10);
    }
    return unit;
}

/* Takes what follows \u. NUL and half of a surrogate pair give U+FFFD. */
static uint32_t take_code_point(logs_text *text)
{
    uint32_t high = take_code_unit(text);
    if (high != 0 && (high & 0xF800) != 0xD800)
        return high;
    logs_text rest = *text;
    uint32_t low = logs_take(&rest, LOGS_TEXT("\\u")) ? take_code_unit(&rest) : 0;
    if ((high & 0xFC00) != 0xD800 || (low & 0xFC00) != 0xDC00)
        return 0xFFFD;
    *text = rest;
    return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
}

/* `inside` is what a valid string has between its quotes. */
static void add_unescaped(bytes *out, logs_text inside)
{
    static const char letters[] = "bfnrt";
    static const char controls[] = "\b\f\n\r\t";
    while (logs_buffer_add(out, logs_take_until(&inside, '\\')), inside.size > 0) {
        logs_text escaped = logs_take_size(&inside, 1);
        const char *letter = strchr(letters, escaped.data[0]);
        if (escaped.data[0] == 'u')
            logs_text_add_character(out, take_code_point(&inside));
        else
            logs_buffer_add(out, letter ? (logs_text){&controls[letter - letters], 1} : escaped);
    }
}

/* A string with escapes that JSON lacks, as logfmt's may have, is left as written. */
logs_text logs_json_decode(logs_entry *entry, const logs_json_value *value, logs_buffer_id id)
{
    if (value->text.data[0] != '"')
        return value->text;
    logs_text inside = {value->text.data + 1, value->text.size - 2};
    if (!value->escapes || !is_valid_string(value->text))
        return inside;
    bytes *decoded = logs_entry_buffer(entry, id);
    add_unescaped(decoded, inside);
    return logs_buffer_text(decoded);
}

/* Copies valid JSON, with each string and number that jsonb may refuse written as a safe string. */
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

typedef struct object_reader {
    logs_entry *entry;
    bool mongodb; /* The time came as MongoDB writes it, so the key "s" is the level. */
} object_reader;

static bool note_date(void *date, const logs_json_value *key, const logs_json_value *value)
{
    *(logs_json_value *)date = *value;
    return logs_equal(key->text, LOGS_TEXT("\"$date\""));
}

/* MongoDB writes {"t":{"$date":"2024-03-09T14:05:07.123+00:00"},"s":"E",...}. */
static bool offer_mongodb(object_reader *reader, logs_text name, const logs_json_value *value)
{
    logs_entry *entry = reader->entry;
    logs_json_value date = {0};
    if (name.data[0] == 't' && logs_json_each(value->text, note_date, &date) && date.text.data) {
        reader->mongodb =
            logs_entry_offer(entry, name, logs_json_decode(entry, &date, LOGS_BUFFER_VALUE));
        return reader->mongodb;
    }
    if (name.data[0] != 's' || !reader->mongodb || entry->level != LOGS_LEVEL_NONE)
        return false;
    logs_text severity = logs_json_decode(entry, value, LOGS_BUFFER_VALUE);
    entry->level = logs_level_of_spelling(severity, LOGS_MONGODB_LEVELS);
    return entry->level != LOGS_LEVEL_NONE;
}

static bool add_member(void *context, const logs_json_value *key, const logs_json_value *value)
{
    object_reader *reader = context;
    logs_entry *entry = reader->entry;
    logs_text name = logs_json_decode(entry, key, LOGS_BUFFER_KEY);
    char first = value->text.data[0];
    if (name.size == 1 && offer_mongodb(reader, name, value))
        return true;
    if ((first != '"' && !logs_is_digit(first)) ||
        (value->escapes && !logs_entry_is_column(entry, name)) ||
        !logs_entry_offer(entry, name, logs_json_decode(entry, value, LOGS_BUFFER_VALUE)))
        logs_json_add(entry, name, value);
    return true;
}

static const char *explain(logs_entry *entry, logs_text line)
{
    json_tokener_reset(entry->tokener);
    int size = line.size < INT_MAX ? (int)line.size : INT_MAX;
    json_object_put(json_tokener_parse_ex(entry->tokener, line.data, size));
    enum json_tokener_error error = json_tokener_get_error(entry->tokener);
    if (error == json_tokener_continue)
        return "it ends before its closing brace";
    return error == json_tokener_success ? "it is malformed" : json_tokener_error_desc(error);
}

const char *logs_read_json(logs_entry *entry, logs_text line)
{
    if (logs_json_each(line, add_member, &(object_reader){.entry = entry})) {
        logs_entry_end_offers(entry);
        return NULL;
    }
    if (!entry->expected || logs_at(logs_trim(line), 0) != '{')
        return "it is not an object";
    return explain(entry, line);
}
