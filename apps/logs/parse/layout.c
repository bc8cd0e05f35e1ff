/* The "timestamp, level, text" layouts of Java, Python and Go programs. Each program arranges its
 * own, so this reads a family: a timestamp, a level, and around the level a thread, a logger and a
 * pid between separators. A word that could as well begin the sentence is left in the message. */
#include "formats.h"

#include "trace.h"

enum { MOST_BEFORE_LEVEL = 4, MOST_TAGS = 3 };

/* What has been read of a line's header. A function that may have to back out works on a copy, and
 * writes it back on success. */
typedef struct header {
    logs_text rest;
    logs_level level;
    int pid;
    logs_text logger;
    logs_text caller;
    logs_text tags[MOST_TAGS]; /* What stood in brackets: the thread, and then other context. */
    size_t tag_count;
    bool separated; /* The last thing taken was a separator. */
} header;

/* Takes blanks, and a separator if one stands alone among them. Returns whether one did. */
static bool take_separator(logs_text *text)
{
    bool tab = logs_at(*text, 0) == '\t';
    logs_take_blanks(text);
    logs_text rest = *text;
    if (!logs_take(&rest, LOGS_TEXT("---")) && !logs_take(&rest, LOGS_TEXT("--")) &&
        !logs_take_char(&rest, '-') && !logs_take_char(&rest, ':') && !logs_take_char(&rest, '|'))
        return tab;
    if (!logs_take_blanks(&rest) && rest.size > 0)
        return tab;
    *text = rest;
    return true;
}

static bool is_logger(char c)
{
    return logs_is_name(c) || c == '-' || c == '/' || c == '@' || c == '<' || c == '>';
}

/* A name with any inner colons, as in "app.db:connect:42". */
static logs_text take_name(logs_text *text)
{
    logs_text rest = *text;
    while (logs_take_while(&rest, is_logger).size > 0 && logs_is_name(logs_at(rest, 1)))
        if (!logs_take_char(&rest, ':'))
            break;
    return logs_take_size(text, text->size - rest.size);
}

/* "server.go:42", "db/pool.go:42" or "Store.java:42". */
static bool is_caller(logs_text name)
{
    logs_text file = logs_take_until(&name, ':');
    return logs_is_number(name, &(int){0}) &&
           (logs_ends(file, LOGS_TEXT(".go")) || logs_ends(file, LOGS_TEXT(".java")) ||
            logs_ends(file, LOGS_TEXT(".py")));
}

/* A level in capitals, or in any case where punctuation sets it apart from a sentence. */
static bool take_level(header *head, bool any_case)
{
    logs_text rest = head->rest;
    logs_text word;
    bool bracketed = logs_take_bracketed(&rest, &word);
    word = bracketed ? logs_trim(word) : logs_take_while(&rest, logs_is_letter);
    logs_level level = logs_level_of_word(word);
    char next = logs_at(rest, 0);
    if (level == LOGS_LEVEL_NONE || (!bracketed && logs_is_visible(next) && next != ':'))
        return false;
    bool separated = take_separator(&rest);
    if (!bracketed && !separated && !logs_is_upper(word.data[1]) &&
        !(any_case && logs_is_lower(word.data[0])))
        return false;
    head->rest = rest;
    head->level = level;
    head->separated = separated;
    return true;
}

static bool take_tag(header *head)
{
    logs_text inside;
    if (head->tag_count == MOST_TAGS || !logs_take_bracketed(&head->rest, &inside))
        return false;
    if (head->pid >= 0 || !logs_is_number(inside, &head->pid))
        head->tags[head->tag_count++] = logs_trim(inside);
    head->separated = take_separator(&head->rest);
    return true;
}

static bool is_camel_case(logs_text name)
{
    return logs_take_while(&name, logs_is_upper).size > 0 &&
           logs_take_while(&name, logs_is_lower).size > 0 && logs_is_upper(logs_at(name, 0));
}

/* Whether `name` is unlike a word of a sentence: app.db, Store:42 or BlockManager. */
static bool is_technical(logs_text name)
{
    return logs_has(name, '.') || logs_has(name, ':') || is_camel_case(name);
}

/* Takes a thread, a pid, a caller or a logger that stands before the level. */
static bool take_before_level(header *head)
{
    if (take_tag(head))
        return true;
    bool braced = logs_take_char(&head->rest, '{'); /* Airflow */
    logs_text name = take_name(&head->rest);
    if (braced && !logs_take_char(&head->rest, '}'))
        return false;
    if (name.size == 0 || logs_is_visible(logs_at(head->rest, 0)))
        return false;
    head->separated = take_separator(&head->rest);
    if (head->pid < 0 && logs_is_number(name, &head->pid))
        return true;
    logs_text *slot = is_caller(name) ? &head->caller : &head->logger;
    if (slot->data || (!head->separated && logs_is_upper(name.data[0]) && !is_technical(name)))
        return false;
    *slot = name;
    return true;
}

static bool find_level(header *head, const logs_timestamp *timestamp)
{
    header trial = *head;
    for (int i = 0; i <= MOST_BEFORE_LEVEL; i++) {
        /* "request error: reset" is a sentence, and "db ERROR reset" is not. */
        bool after_word = trial.logger.data && !trial.separated;
        if (after_word && !logs_is_upper(logs_at(trial.rest, 1)))
            return false;
        if (take_level(&trial, timestamp->form == LOGS_TIMESTAMP_ISO && !after_word)) {
            *head = trial;
            return true;
        }
        if (!take_before_level(&trial))
            return false;
    }
    return false;
}

/* A name before a separator, if it looks like a logger or stands where only a logger would. */
static bool take_logger(header *head, const logs_timestamp *timestamp)
{
    logs_text rest = head->rest;
    logs_text name = take_name(&rest);
    bool set_off = logs_is_blank(logs_at(rest, 0));
    if (name.size == 0 || !take_separator(&rest) || rest.size == 0)
        return false;
    if (!head->caller.data && is_caller(name)) {
        head->caller = name;
    } else {
        bool in_place = timestamp->form == LOGS_TIMESTAMP_SHORT_YEAR || /* Spark */
                        (set_off && (head->separated || head->tag_count > 0));
        bool named = (set_off || !head->separated) && is_technical(name);
        /* In zap's layout the word before {"key":...} is the message. */
        if (head->logger.data || head->caller.data || !(in_place || named) || rest.data[0] == '{' ||
            !(logs_is_letter(name.data[0]) || name.data[0] == '_') || logs_trace_is_exception(name))
            return false;
        head->logger = name;
    }
    head->rest = rest;
    return true;
}

/* "[Errno 2] No such file" is a message: brackets around several words, or after a separator, are a
 * tag only if a separator or a logger follows. */
static void take_after_level(header *head, const logs_timestamp *timestamp)
{
    header trial = *head;
    if (logs_take_number(&trial.rest, 1, 9, &trial.pid) &&
        logs_take(&trial.rest, LOGS_TEXT(" --- "))) /* Spring Boot */
        *head = trial;
    trial = *head;
    bool doubtful = head->separated;
    while (take_tag(&trial)) {
        doubtful |= trial.tag_count > 0 && logs_has(trial.tags[trial.tag_count - 1], ' ');
        if (trial.separated || (!doubtful && trial.rest.size > 0))
            *head = trial;
        if (trial.separated)
            return;
    }
    while (take_logger(&trial, timestamp))
        *head = trial;
}

/* A timestamp, in brackets or not. A time of day alone is taken but gives no time. */
static bool take_timestamp(header *head, logs_entry *entry)
{
    logs_text rest = head->rest;
    logs_timestamp found = {0};
    bool bracketed = logs_take_char(&rest, '[');
    if (!logs_entry_take_timestamp(entry, &rest, &found) && !logs_take_time_of_day(&rest))
        return false;
    if (bracketed && !logs_take_char(&rest, ']') && !logs_is_blank(logs_at(rest, 0)))
        return false;
    if (!bracketed && logs_is_name(logs_at(rest, 0)))
        return false;
    head->separated = take_separator(&rest);
    head->rest = rest;
    entry->timestamp = found;
    return true;
}

/* Takes "word:" if no space or slash follows it, as one would in a sentence or a URL. */
static bool take_tight_word(logs_text *text, logs_text *word)
{
    logs_text rest = *text;
    logs_text found = logs_take_while(&rest, is_logger);
    if (found.size == 0 || !logs_take_char(&rest, ':') ||
        logs_has(LOGS_TEXT(" /"), logs_at(rest, 0)))
        return false;
    *word = found;
    *text = rest;
    return true;
}

/* What follows the timestamp in Python's "TIMESTAMP:logger:LEVEL:text" and "TIMESTAMP
 * LEVEL:logger:text". */
static bool take_colon_header(header *head)
{
    header trial = *head;
    logs_text word;
    logs_take_char(&trial.rest, ':');
    if (!take_tight_word(&trial.rest, &word))
        return false;
    if (logs_level_of_word(word) != LOGS_LEVEL_NONE) {
        take_tight_word(&trial.rest, &trial.logger);
    } else {
        trial.logger = word;
        word = logs_take_while(&trial.rest, logs_is_upper);
        if (!logs_take_char(&trial.rest, ':'))
            return false;
    }
    trial.level = logs_level_of_word(word);
    if (trial.level == LOGS_LEVEL_NONE)
        return false;
    *head = trial;
    return true;
}

/* Python's default, "WARNING:app.db:text", and "WARN [thread] TIMESTAMP text". */
static bool take_level_first(header *head, logs_entry *entry)
{
    if (!take_level(head, false))
        return false;
    if (logs_take_char(&head->rest, ':')) {
        head->logger = logs_take_while(&head->rest, is_logger);
        return head->logger.size > 0 && logs_take_char(&head->rest, ':');
    }
    if (!take_timestamp(head, entry) && !(take_tag(head) && take_timestamp(head, entry)))
        return false;
    take_after_level(head, &entry->timestamp);
    return true;
}

/* Returns whether there is a level. */
static bool take_after_timestamp(header *head, const logs_timestamp *timestamp)
{
    if (take_colon_header(head))
        return true;
    if (find_level(head, timestamp)) {
        take_after_level(head, timestamp);
        return true;
    }
    header trial = *head;
    if (take_logger(&trial, timestamp) && trial.caller.data) /* Go's log.Lshortfile */
        *head = trial;
    return false;
}

static void fill(logs_entry *entry, const header *head)
{
    static const logs_text tag_keys[MOST_TAGS] = {
        LOGS_TEXT_INIT("thread"), LOGS_TEXT_INIT("context"), LOGS_TEXT_INIT("context2")};
    entry->level = head->level;
    entry->pid = head->pid;
    entry->message = head->rest;
    for (size_t i = 0; i < head->tag_count; i++)
        logs_entry_add(entry, tag_keys[i], head->tags[i]);
    if (head->logger.data)
        logs_entry_add(entry, LOGS_TEXT("logger"), head->logger);
    if (head->caller.data)
        logs_entry_add(entry, LOGS_TEXT("caller"), head->caller);
}

const char *logs_read_layout(logs_entry *entry, logs_text line)
{
    header head = {.rest = line, .pid = -1};
    logs_timestamp *timestamp = &entry->timestamp;
    bool known = take_timestamp(&head, entry) ? take_after_timestamp(&head, timestamp) ||
                                                    timestamp->form != LOGS_TIMESTAMP_NONE
                                              : take_level_first(&head, entry);
    if (!known)
        return "it does not start with a valid timestamp";
    fill(entry, &head);
    return NULL;
}

/* I0309 14:05:07.123456       7 server.go:42] text */
const char *logs_read_glog(logs_entry *entry, logs_text line)
{
    entry->level = logs_level_of_letter(logs_at(line, 0));
    if (entry->level == LOGS_LEVEL_NONE || !logs_take_char(&line, line.data[0]) ||
        !logs_take_glog_timestamp(&line, &entry->timestamp) || !logs_take_blanks(&line) ||
        !logs_take_number(&line, 1, 9, &entry->pid) || !logs_take_blanks(&line))
        return "it has no glog header";
    logs_text caller = logs_take_word(&line);
    if (!logs_ends(caller, LOGS_TEXT("]")))
        return "it has no source line";
    logs_entry_add(entry, LOGS_TEXT("caller"), (logs_text){caller.data, caller.size - 1});
    logs_take_char(&line, ' ');
    entry->message = line;
    return NULL;
}

/* What a runtime prints, past any logger, when a thread or the program dies. */
const char *logs_read_crash(logs_entry *entry, logs_text line)
{
    entry->level = logs_trace_crash_level(line);
    return entry->level != LOGS_LEVEL_NONE ? NULL : "it reports no crash";
}
