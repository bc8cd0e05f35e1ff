#include "protocol.h"

#include <belay/net.h>

#include <string.h>

/* An unfinished request is searched again from its start, so these keep that quick. */
enum { WORDS_MAX = 1 << 16, INLINE_MAX_BYTES = 64 << 10, DIGITS_MAX = 10 };

typedef enum header { WHOLE, PARTIAL, BAD } header;

/* Reads `mark`, a number and "\r\n" at `*at`, and moves past them. */
static inline header read_header(const char **at, const char *end, char mark, size_t *number)
{
    const char *digits = *at + 1, *next = digits;
    if (*at == end)
        return PARTIAL;
    *number = 0;
    for (; next < end && *next >= '0' && *next <= '9' && next - digits < DIGITS_MAX; next++)
        *number = *number * 10 + (size_t)(*next - '0');
    if (**at != mark)
        return BAD;
    if (end - next < 2)
        return PARTIAL;
    *at = next + 2;
    return next > digits && next[0] == '\r' && next[1] == '\n' ? WHOLE : BAD;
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
        found = at[-2] == '\r' && at[-1] == '\n' ? WHOLE : BAD;
    }
    return found == WHOLE ? (size_t)(at - bytes) : found == BAD ? BELAY_BAD_FRAME : 0;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

request request_open(const char *bytes, size_t size)
{
    request self = {.next = bytes, .end = bytes + size, .is_inline = *bytes != '*'};
    if (!self.is_inline)
        read_header(&self.next, self.end, '*', &self.count);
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
        read_header(&self->next, self->end, '$', &word.size);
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
