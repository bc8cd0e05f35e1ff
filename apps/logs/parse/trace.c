/* A line is joined only if it has a shape that a trace has at that point. Joining everything that
 * lacks a timestamp would be simpler, but would hide stray lines inside unrelated records. */
#include "trace.h"

#include "timestamp.h"

/* Where in a stack trace the last line was. */
typedef enum trace_state {
    CLOSED,      /* Nothing can be joined. */
    HEAD,        /* After the record's first line. */
    JAVA_THROWN, /* After an exception's name, before its first frame. */
    JAVA_FRAMES,
    PYTHON_FRAMES,
    PYTHON_RAISED,  /* After the exception that ends a traceback. */
    PYTHON_CHAINED, /* After the sentence that announces another. */
    GO_FRAMES,
    PHP_FRAMES,
    JUL_HEADER /* After the line that java.util.logging writes above the level and the text. */
} trace_state;

/* The kinds of a record's first line. If it has a timestamp, a following line without one is much
 * more likely to be part of the record. */
typedef enum head { UNTIMED, TIMED, TIMED_WITH_TABS } head;

#define PYTHON_TRACEBACK LOGS_TEXT("Traceback (most recent call last):")

bool logs_trace_is_exception(logs_text name)
{
    return logs_ends(name, LOGS_TEXT("Exception")) || logs_ends(name, LOGS_TEXT("Throwable")) ||
           (logs_ends(name, LOGS_TEXT("Error")) && name.size > sizeof "Error" - 1);
}

logs_level logs_trace_crash_level(logs_text line)
{
    if (logs_starts(line, LOGS_TEXT("panic: ")) || logs_starts(line, LOGS_TEXT("fatal error: ")))
        return LOGS_LEVEL_FATAL;
    if (logs_starts(line, LOGS_TEXT("Exception in thread ")) || logs_starts(line, PYTHON_TRACEBACK))
        return LOGS_LEVEL_ERROR;
    return LOGS_LEVEL_NONE;
}

/* A rough test, because every line gets it: 2024-, 24/, 09-Mar or 14:05, perhaps after a bracket.
 */
static bool starts_with_timestamp(logs_text line)
{
    logs_take_char(&line, '[');
    size_t digits = logs_take_while(&line, logs_is_digit).size;
    char mark = logs_at(line, 0);
    return (digits == 2 || digits == 4) && (mark == '-' || mark == '/' || mark == ':');
}

/* Whether the line may be a record of some known format. Only asked inside a trace. */
static bool may_be_record(logs_text line)
{
    logs_text rest = line;
    logs_text word = logs_take_while(&rest, logs_is_letter);
    return logs_is_digit(logs_at(rest, 0)) || logs_has(LOGS_TEXT("[{<="), logs_at(rest, 0)) ||
           (logs_is_upper(logs_at(word, 1)) && logs_level_of_word(word) != LOGS_LEVEL_NONE) ||
           logs_take_timestamp(&line, &(logs_timestamp){0}) ||
           logs_trace_crash_level(line) != LOGS_LEVEL_NONE;
}

/* The name in a line that is "name" or "name: text"; otherwise empty. */
static logs_text thrown_name(logs_text line)
{
    logs_text name = logs_take_while(&line, logs_is_name);
    if (logs_is_digit(logs_at(name, 0)) || (line.size > 0 && line.data[0] != ':'))
        name.size = 0;
    return name;
}

/* Beside the usual endings, any class in a package: org.app.NotFound. */
static bool is_java_thrown(logs_text line)
{
    logs_text name = thrown_name(line);
    if (name.size == 0)
        return false;
    const char *dot = memrchr(name.data, '.', name.size - 1);
    return logs_trace_is_exception(name) ||
           (dot && logs_is_upper(dot[1]) &&
            logs_has((logs_text){name.data, (size_t)(dot - name.data)}, '.'));
}

static bool is_java_cause(logs_text line)
{
    return logs_starts(line, LOGS_TEXT("Caused by: ")) ||
           logs_starts(line, LOGS_TEXT("Wrapped by: "));
}

static bool is_goroutine(logs_text line)
{
    return logs_take(&line, LOGS_TEXT("goroutine ")) && logs_is_digit(logs_at(line, 0)) &&
           logs_ends(line, LOGS_TEXT("]:"));
}

/* "net/http.(*conn).serve(0xc000, {0x1, 0x2})", or in zap's traces the name alone. */
static bool is_go_function(logs_text line, head first)
{
    logs_text rest = line;
    logs_text word = logs_take_word(&rest);
    if (!logs_is_letter(line.data[0]) || logs_has(word, '=') || logs_has(word, ':'))
        return false;
    if (first == TIMED_WITH_TABS && rest.size == 0 && logs_has(word, '.'))
        return true;
    return logs_has(word, '(') && logs_ends(line, LOGS_TEXT(")"));
}

static bool is_go_trace(logs_text line, head first)
{
    return is_goroutine(line) || is_go_function(line, first) ||
           logs_starts(line, LOGS_TEXT("created by ")) ||
           logs_starts(line, LOGS_TEXT("[signal ")) ||
           logs_starts(line, LOGS_TEXT("exit status ")) || logs_starts(line, LOGS_TEXT("...")) ||
           logs_starts(line, LOGS_TEXT("runtime stack:"));
}

static bool is_python_chain(logs_text line)
{
    return logs_starts(line, LOGS_TEXT("During handling of the above exception")) ||
           logs_starts(line, LOGS_TEXT("The above exception was the direct cause"));
}

static bool is_php_trace(logs_text line)
{
    return logs_equal(line, LOGS_TEXT("[stacktrace]")) ||
           logs_equal(line, LOGS_TEXT("Stack trace:")) ||
           logs_starts(line, LOGS_TEXT("[previous exception] "));
}

/* "#0 /srv/Cart.php(41): pay()", or the end of the JSON in which Monolog writes a trace. */
static bool is_php_frame(logs_text line)
{
    return (logs_at(line, 0) == '#' && logs_is_digit(logs_at(line, 1))) ||
           logs_starts(line, LOGS_TEXT("\"}"));
}

/* "Mar 09, 2024 2:05:07 PM org.shop.Cart pay" */
static bool is_jul_header(logs_text line)
{
    logs_timestamp timestamp;
    return (logs_at(line, 6) == ',' || logs_at(line, 5) == ',') && logs_is_upper(line.data[0]) &&
           logs_take_timestamp(&line, &timestamp) && timestamp.year != 0;
}

/* "SEVERE: text" */
static bool is_jul_text(logs_text line)
{
    logs_text word = logs_take_while(&line, logs_is_upper);
    return word.size > 1 && logs_at(line, 0) == ':' &&
           logs_level_of_spelling(word, LOGS_JUL_LEVELS) != LOGS_LEVEL_NONE;
}

logs_text logs_trace_header(logs_text record)
{
    logs_text rest = record;
    logs_text first = logs_take_line(&rest);
    if (rest.size == 0 || !is_jul_header(first) || !is_jul_text(rest))
        return first;
    logs_text second = logs_take_line(&rest);
    return (logs_text){first.data, (size_t)(second.data + second.size - first.data)};
}

/* The functions below return the next state, or CLOSED if the line does not belong. */

/* `text` is what follows the indentation, if anything does. */
static trace_state after_indented(trace_state at, head first, logs_text text)
{
    if (logs_take_timestamp(&text, &(logs_timestamp){0}))
        return CLOSED;
    bool java_frame = logs_starts(text, LOGS_TEXT("at "));
    if (at == JAVA_THROWN && java_frame)
        return JAVA_FRAMES;
    if (at != HEAD && at != JUL_HEADER)
        return at;
    if (java_frame && (first != UNTIMED || logs_has(text, '(') || logs_has(text, ':')))
        return JAVA_FRAMES;
    if (logs_starts(text, LOGS_TEXT("File \"")) ||
        logs_starts(text, LOGS_TEXT("+ Exception Group Traceback")))
        return PYTHON_FRAMES;
    return first == UNTIMED ? CLOSED : HEAD;
}

static trace_state after_head(head first, logs_text line)
{
    if (logs_is_digit(line.data[0]) || line.data[0] == '<' || line.data[0] == '{')
        return CLOSED;
    if (logs_starts(line, PYTHON_TRACEBACK) ||
        logs_starts(line, LOGS_TEXT("Stack (most recent call last):")))
        return PYTHON_FRAMES;
    if (is_goroutine(line) || (first == TIMED_WITH_TABS && is_go_function(line, first)))
        return GO_FRAMES;
    if (first != UNTIMED && is_php_trace(line))
        return PHP_FRAMES;
    return is_java_cause(line) || is_java_thrown(line) ? JAVA_THROWN : CLOSED;
}

static trace_state after_unindented(trace_state at, head first, logs_text line)
{
    switch (at) {
    case CLOSED:
        return CLOSED;
    case HEAD:
        return after_head(first, line);
    case JAVA_THROWN: /* An exception's text may have several lines. */
        return is_java_cause(line) || (first != UNTIMED && !may_be_record(line)) ? at : CLOSED;
    case JAVA_FRAMES:
        return is_java_cause(line) ? JAVA_THROWN : CLOSED;
    case PYTHON_FRAMES:
        return thrown_name(line).size > 0 && !may_be_record(line) ? PYTHON_RAISED : CLOSED;
    case PYTHON_RAISED:
        return is_python_chain(line) ? PYTHON_CHAINED : CLOSED;
    case PYTHON_CHAINED:
        return logs_starts(line, PYTHON_TRACEBACK) ? PYTHON_FRAMES : CLOSED;
    case PHP_FRAMES:
        return is_php_trace(line) || is_php_frame(line) ? at : CLOSED;
    case JUL_HEADER:
        return is_jul_text(line) ? HEAD : after_head(first, line);
    case GO_FRAMES:
        return is_go_trace(line, first) ? at : CLOSED;
    }
    return CLOSED;
}

bool logs_trace_continues(logs_join *join, logs_text line)
{
    if (join->trace == CLOSED)
        return false;
    bool indented = logs_take_blanks(&line) || line.size == 0;
    trace_state next = indented
                           ? after_indented((trace_state)join->trace, (head)join->head, line)
                           : after_unindented((trace_state)join->trace, (head)join->head, line);
    if (next == CLOSED)
        return false;
    join->trace = (uint8_t)next;
    return true;
}

static trace_state first_state(logs_text line)
{
    if (line.size == 0 || line.data[0] == '{') /* JSON carries its traces inside. */
        return CLOSED;
    if (logs_is_lower(line.data[0]) &&
        (logs_trace_crash_level(line) == LOGS_LEVEL_FATAL || is_goroutine(line)))
        return GO_FRAMES;
    if (logs_starts(line, PYTHON_TRACEBACK))
        return PYTHON_FRAMES;
    return HEAD;
}

void logs_trace_start(logs_join *join, logs_text line, bool timed)
{
    enum { LONGEST_TIMESTAMP = 36 };
    join->head = UNTIMED;
    join->trace = (uint8_t)first_state(line);
    if (is_jul_header(line)) {
        join->head = TIMED;
        join->trace = JUL_HEADER;
    } else if (timed || starts_with_timestamp(line)) {
        logs_text timestamp = {line.data,
                               line.size < LONGEST_TIMESTAMP ? line.size : LONGEST_TIMESTAMP};
        join->head = logs_has(timestamp, '\t') ? TIMED_WITH_TABS : TIMED;
    }
}
