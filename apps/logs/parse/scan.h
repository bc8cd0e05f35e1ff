/* Reading a text from its front. Each logs_take function shortens the text by what it took, and
 * leaves it as it was if there is no such thing to take. Classes are ASCII, whatever the locale. */
#ifndef LOGS_SCAN_H
#define LOGS_SCAN_H

#include "parse.h"

#include <string.h>

#define LOGS_TEXT(literal) ((logs_text){"" literal, sizeof(literal) - 1})
#define LOGS_TEXT_INIT(literal)                                                                    \
    {                                                                                              \
        "" literal, sizeof(literal) - 1                                                            \
    }
#define LOGS_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline bool logs_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool logs_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool logs_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool logs_is_letter(char c)
{
    return logs_is_lower(c) || logs_is_upper(c);
}

static inline bool logs_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool logs_is_visible(char c)
{
    return (unsigned char)c > ' ';
}

/* May be part of a class's or module's qualified name. */
static inline bool logs_is_name(char c)
{
    return logs_is_letter(c) || logs_is_digit(c) || c == '.' || c == '_' || c == '$';
}

static inline char logs_to_lower(char c)
{
    return (char)(logs_is_upper(c) ? c - 'A' + 'a' : c);
}

/* NUL past the end. */
static inline char logs_at(logs_text text, size_t index)
{
    return (char)(index < text.size ? text.data[index] : '\0');
}

static inline bool logs_equal(logs_text a, logs_text b)
{
    return a.size == b.size && memcmp(a.data, b.data, b.size) == 0;
}

static inline bool logs_starts(logs_text text, logs_text prefix)
{
    return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

static inline bool logs_ends(logs_text text, logs_text suffix)
{
    return text.size >= suffix.size &&
           memcmp(text.data + text.size - suffix.size, suffix.data, suffix.size) == 0;
}

static inline bool logs_has(logs_text text, char c)
{
    return memchr(text.data, c, text.size) != NULL;
}

/* `size` must not be past the end. */
static inline logs_text logs_take_size(logs_text *text, size_t size)
{
    logs_text taken = {text->data, size};
    text->data += size;
    text->size -= size;
    return taken;
}

static inline bool logs_take_char(logs_text *text, char c)
{
    if (text->size == 0 || text->data[0] != c)
        return false;
    logs_take_size(text, 1);
    return true;
}

static inline bool logs_take(logs_text *text, logs_text prefix)
{
    if (!logs_starts(*text, prefix))
        return false;
    logs_take_size(text, prefix.size);
    return true;
}

static inline logs_text logs_take_while(logs_text *text, bool (*belongs)(char))
{
    size_t size = 0;
    while (size < text->size && belongs(text->data[size]))
        size++;
    return logs_take_size(text, size);
}

static inline logs_text logs_take_word(logs_text *text)
{
    return logs_take_while(text, logs_is_visible);
}

/* Whether there were any. */
static inline bool logs_take_blanks(logs_text *text)
{
    return logs_take_while(text, logs_is_blank).size > 0;
}

/* Takes up to the first `stop`, or everything, and drops the `stop`. */
static inline logs_text logs_take_until(logs_text *text, char stop)
{
    const char *found = memchr(text->data, stop, text->size);
    logs_text taken = logs_take_size(text, found ? (size_t)(found - text->data) : text->size);
    logs_take_char(text, stop);
    return taken;
}

/* Takes a line and its end, LF or CRLF, and returns the line. */
static inline logs_text logs_take_line(logs_text *text)
{
    size_t before = text->size;
    logs_text line = logs_take_until(text, '\n');
    if (line.size < before && logs_ends(line, LOGS_TEXT("\r")))
        line.size--;
    return line;
}

/* Takes from `least` to `most` digits; `most` is at most 9. */
static inline bool logs_take_number(logs_text *text, size_t least, size_t most, int *number)
{
    size_t size = 0;
    int value = 0;
    while (size < most && logs_is_digit(logs_at(*text, size)))
        value = value * 10 + (text->data[size++] - '0');
    if (size < least)
        return false;
    logs_take_size(text, size);
    *number = value;
    return true;
}

/* Whether all of `text` is one number. */
static inline bool logs_is_number(logs_text text, int *number)
{
    int value;
    if (!logs_take_number(&text, 1, 9, &value) || text.size > 0)
        return false;
    *number = value;
    return true;
}

/* Takes "..." in which a backslash hides the next byte. `inside` is as written. */
static inline bool logs_take_quoted(logs_text *text, logs_text *inside)
{
    logs_text rest = *text;
    if (!logs_take_char(&rest, '"'))
        return false;
    const char *end = rest.data + rest.size;
    for (const char *at = rest.data; (at = memchr(at, '"', (size_t)(end - at))) != NULL; at++) {
        const char *slashes = at;
        while (slashes[-1] == '\\')
            slashes--;
        if ((at - slashes) % 2 == 0) {
            *inside = (logs_text){rest.data, (size_t)(at - rest.data)};
            logs_take_size(text, inside->size + 2);
            return true;
        }
    }
    return false;
}

/* Takes [...], in which brackets may nest. */
static inline bool logs_take_bracketed(logs_text *text, logs_text *inside)
{
    if (logs_at(*text, 0) != '[')
        return false;
    for (size_t at = 1, depth = 1; at < text->size; at++) {
        if (text->data[at] == '[')
            depth++;
        if (text->data[at] == ']' && --depth == 0) {
            *inside = (logs_text){text->data + 1, at - 1};
            logs_take_size(text, at + 1);
            return true;
        }
    }
    return false;
}

static inline logs_text logs_trim(logs_text text)
{
    logs_take_blanks(&text);
    while (text.size > 0 && logs_is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

#endif
