#include "protocol.h"

#include <belay/net.h>

#include <string.h>

/* An unfinished request is searched again from its start, so these keep that quick. */
enum { WORDS_MAX = 1 << 16, INLINE_MAX_BYTES = 64 << 10, DIGITS_MAX = 10 };

typedef enum header { WHOLE, PARTIAL, BAD } header;

/* Reads `mark`, a number and "\r\n" at `*at`, and moves past them. */
static inline header read_header(const char **at, const char *end, char mark, size_t *number)
{
    if (end - *at < (ptrdiff_t)strlen("*0\r\n"))
        return PARTIAL;
    const char *next = *at + 1, *last = end - next > DIGITS_MAX + 2 ? next + DIGITS_MAX : end - 2;
    size_t value = (size_t)(unsigned char)*next - '0', digit;
    if (**at != mark || value > 9)
        return BAD;
    while ((digit = (size_t)(unsigned char)*++next - '0') <= 9) {
        if (next == last)
            return last == end - 2 ? PARTIAL : BAD;
        value = value * 10 + digit;
    }
    *number = value;
    *at = next + 2;
    return memcmp(next, "\r\n", 2) == 0 ? WHOLE : BAD;
}

size_t request_size(const char *bytes, size_t size)
{
    const char *at = bytes, *end = bytes + size;
    if (*bytes != '*') {
        at = memchr(bytes, '\n', size);
        return at ? (size_t)(at + 1 - bytes) : size > INLINE_MAX_BYTES ? BELAY_BAD_FRAME : 0;
    }
    size_t count = 0, length;
    header found = read_header(&at, end, '*', &count);
    if (count > WORDS_MAX)
        return BELAY_BAD_FRAME;
    for (; found == WHOLE && count; count--) {
        found = read_header(&at, end, '$', &length);
        if (found != WHOLE)
            break;
        if ((size_t)(end - at) < length + 2)
            return (size_t)(at - bytes) + length + 2;
        at += length + 2;
        found = memcmp(at - 2, "\r\n", 2) == 0 ? WHOLE : BAD;
    }
    return found == WHOLE ? (size_t)(at - bytes) : found == BAD ? BELAY_BAD_FRAME : 0;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* As read_header(), for a request that is known to be whole. */
static size_t skip_header(request *self)
{
    size_t number = 0;
    const char *at = self->next + 1;
    for (; *at != '\r'; at++)
        number = number * 10 + (size_t)(*at - '0');
    self->next = at + 2;
    return number;
}

request request_open(const char *bytes, size_t size)
{
    request self = {.next = bytes, .is_inline = *bytes != '*'};
    if (!self.is_inline)
        self.count = skip_header(&self);
    for (size_t i = 0; self.is_inline && i < size; i++)
        self.count += !is_space(bytes[i]) && (i == 0 || is_space(bytes[i - 1]));
    return self;
}

text request_word(request *self)
{
    text word = {0};
    if (self->is_inline) { /* the line ends in a newline, which stops both loops */
        while (is_space(*self->next))
            self->next++;
        for (word.bytes = self->next; !is_space(*self->next); self->next++)
            word.size++;
    } else {
        word.size = skip_header(self);
        word.bytes = self->next;
        self->next += word.size + 2;
    }
    return word;
}

/* Whether `word` is `name`, which is in lower case, in any case. */
static bool word_is(text word, const char *name)
{
    size_t i = 0;
    while (i < word.size && name[i] && (word.bytes[i] | 0x20) == name[i])
        i++;
    return i == word.size && !name[i];
}

command request_command(request *self, const char **fault)
{
#define COMMAND(name, words_min, words_max)                                                        \
    {                                                                                              \
        name, words_min, words_max, "-ERR wrong number of arguments for '" name "' command\r\n"    \
    }
    static const struct {
        const char *name;
        size_t words_min, words_max;
        const char *fault;
    } commands[NO_COMMAND] = {
        [GET] = COMMAND("get", 2, 2),       [SET] = COMMAND("set", 3, 3),
        [INCR] = COMMAND("incr", 2, 2),     [DEL] = COMMAND("del", 2, WORDS_MAX),
        [EXPIRE] = COMMAND("expire", 3, 3), [PING] = COMMAND("ping", 1, 2)};
#undef COMMAND
    *fault = self->count ? "-ERR unknown command\r\n" : ""; /* an empty request gets no reply */
    text name = self->count ? request_word(self) : (text){0};
    for (command each = 0; each < NO_COMMAND; each++) {
        if (!word_is(name, commands[each].name))
            continue;
        *fault = commands[each].fault;
        bool fits =
            self->count >= commands[each].words_min && self->count <= commands[each].words_max;
        return fits ? each : NO_COMMAND;
    }
    return NO_COMMAND;
}

bool word_to_integer(text word, int64_t *number)
{
    bool is_negative = word.size && word.bytes[0] == '-';
    size_t i = is_negative;
    if (i == word.size || (word.bytes[i] == '0' && word.size > 1))
        return false;
    int64_t value = 0;
    for (; i < word.size; i++) {
        int digit = word.bytes[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, is_negative ? -digit : digit, &value))
            return false;
    }
    *number = value;
    return true;
}
