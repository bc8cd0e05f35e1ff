/* The parser: chooses the readers for a record, and makes a row of what they found.
 *
 * A record with invalid bytes is parsed from a repaired copy, so readers see only valid text and
 * whatever they cut from it at an ASCII character is valid too. */
#include "parse.h"

#include "clock.h"
#include "container.h"
#include "format_table.h"
#include "formats.h"
#include "pattern.h"
#include "repeats.h"
#include "time_format.h"
#include "trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_READERS = 11 };

typedef struct format {
    const char *name;
    logs_reader *readers[MOST_READERS + 1]; /* Tried in order; a reject gets the first's cause. */
    unsigned wrappers;                      /* A set of logs_wrapper. */
    bool joins;                             /* Stack traces belong to their record. */
    bool takes_plain;                       /* A line that no reader knows is still a row. */
    bool own_rows; /* Of the format table, it reads only the rows with its name. */
} format;

#define LAYOUTS logs_read_layout, logs_read_glog, logs_read_crash
#define FROM_TABLE(its_name)                                                                       \
    {                                                                                              \
        .name = (its_name), .readers = {logs_read_table}, .joins = true, .own_rows = true          \
    }

static const format formats[] = {
    {.name = "auto",
     .readers = {logs_read_rfc3164, logs_read_json, logs_read_rfc5424, logs_read_apache_error,
                 logs_read_nginx_error, logs_read_table, LAYOUTS, logs_read_access,
                 logs_read_logfmt},
     .wrappers = LOGS_WRAPPER_DOCKER | LOGS_WRAPPER_CRI,
     .joins = true,
     .takes_plain = true},
    {.name = "syslog", .readers = {logs_read_rfc3164, logs_read_rfc5424}, .joins = true},
    {.name = "rfc3164", .readers = {logs_read_rfc3164}, .joins = true},
    {.name = "rfc5424", .readers = {logs_read_rfc5424}, .joins = true},
    {.name = "access", .readers = {logs_read_access}},
    {.name = "apache", .readers = {logs_read_access, logs_read_apache_error}},
    {.name = "nginx", .readers = {logs_read_access, logs_read_nginx_error}},
    {.name = "json", .readers = {logs_read_json}},
    {.name = "logfmt", .readers = {logs_read_logfmt}},
    {.name = "docker", .wrappers = LOGS_WRAPPER_DOCKER, .joins = true},
    {.name = "cri", .wrappers = LOGS_WRAPPER_CRI, .joins = true},
    {.name = "java", .readers = {LAYOUTS}, .joins = true},
    {.name = "python", .readers = {LAYOUTS}, .joins = true},
    {.name = "go", .readers = {LAYOUTS}, .joins = true},
    FROM_TABLE("postgresql"),
    FROM_TABLE("mysql"),
    FROM_TABLE("redis"),
    FROM_TABLE("auditd"),
    FROM_TABLE("monolog"),
    FROM_TABLE("ruby"),
    FROM_TABLE("celery"),
    FROM_TABLE("nlog"),
    FROM_TABLE("logcat"),
    FROM_TABLE("jul"),
    {.name = "mongodb", .readers = {logs_read_json, logs_read_table}, .own_rows = true},
    {.name = "plain", .takes_plain = true},
};

static const format *const automatic = &formats[0];
static const format by_pattern = {.name = "--pattern", .joins = true};

struct logs_parser {
    const format *format;
    logs_pattern *pattern;
    logs_pattern *record_start;
    char *time_format;
    logs_format_table table;
    logs_clock clock;
    logs_entry entry;
    logs_entry probe; /* For logs_parser_continues(), which must not disturb the last row. */
    char cause[256];
};

/* == Options == */

static bool choose_pattern(logs_parser *parser, const char *source, char *error)
{
    parser->pattern = logs_pattern_new("--pattern", source, error);
    if (!parser->pattern)
        return false;
    (void)snprintf(error, LOGS_PARSE_ERROR_SIZE,
                   "--pattern: there is no named group, such as (?<message>.*)");
    return logs_pattern_has_named_group(parser->pattern);
}

static bool choose_format(logs_parser *parser, const logs_parse_options *options, char *error)
{
    if (options->pattern && options->format) {
        (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "--format and --pattern exclude each other");
        return false;
    }
    if (options->pattern) {
        parser->format = &by_pattern;
        return choose_pattern(parser, options->pattern, error);
    }
    const char *name = options->format ? options->format : automatic->name;
    for (size_t i = 0; i < LOGS_COUNT(formats); i++) {
        if (strcasecmp(name, formats[i].name) == 0) {
            parser->format = &formats[i];
            logs_format_table_init(&parser->table, formats[i].own_rows ? formats[i].name : NULL);
            parser->entry.table = &parser->table;
            return true;
        }
    }
    (void)snprintf(error, LOGS_PARSE_ERROR_SIZE,
                   "--format: '%.64s' is not one of " LOGS_FORMAT_NAMES, name);
    return false;
}

static bool choose_zone(logs_parser *parser, const char *zone, char *error)
{
    if (logs_clock_init(&parser->clock, zone))
        return true;
    (void)snprintf(error, LOGS_PARSE_ERROR_SIZE,
                   "--timezone: '%.64s' is not UTC, local, an offset such as +05:30, or a zone "
                   "of the installed tzdata such as Europe/Berlin",
                   zone);
    return false;
}

static bool choose_time_format(logs_parser *parser, const char *time_format, char *error)
{
    if (!time_format)
        return true;
    const char *problem = logs_time_format_check(time_format);
    parser->entry.time_format = parser->time_format = problem ? NULL : strdup(time_format);
    (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "--time-format: %s",
                   problem ? problem : "out of memory");
    return parser->time_format != NULL;
}

static bool choose_record_start(logs_parser *parser, const char *source, char *error)
{
    if (source)
        parser->record_start = logs_pattern_new("--record-start", source, error);
    return !source || parser->record_start;
}

logs_parser *logs_parser_new(const logs_parse_options *options, char error[LOGS_PARSE_ERROR_SIZE])
{
    logs_parser *parser = calloc(1, sizeof *parser);
    if (!parser || !logs_entry_init(&parser->entry) || !logs_entry_init(&parser->probe))
        (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "out of memory");
    else if (choose_format(parser, options, error) &&
             choose_zone(parser, options->timezone, error) &&
             choose_time_format(parser, options->time_format, error) &&
             choose_record_start(parser, options->record_start, error))
        return parser;
    logs_parser_free(parser);
    return NULL;
}

void logs_parser_free(logs_parser *parser)
{
    if (!parser)
        return;
    logs_pattern_free(parser->pattern);
    logs_pattern_free(parser->record_start);
    logs_format_table_free(&parser->table);
    free(parser->time_format);
    logs_entry_free(&parser->entry);
    logs_entry_free(&parser->probe);
    free(parser);
}

/* == Lines into records == */

static logs_text repair(logs_entry *entry, logs_text raw)
{
    bytes *repaired = logs_entry_buffer(entry, LOGS_BUFFER_REPAIRED);
    logs_text_add_repaired(repaired, raw);
    return logs_buffer_text(repaired);
}

static logs_text uncolour(logs_entry *entry, logs_text line)
{
    bytes *uncoloured = logs_entry_buffer(entry, LOGS_BUFFER_UNCOLOURED);
    logs_text_add_uncoloured(uncoloured, line);
    return logs_buffer_text(uncoloured);
}

/* `line` may have invalid bytes. */
static bool matches(logs_parser *parser, logs_pattern *pattern, logs_text line)
{
    if (logs_text_count_invalid(line.data, line.size) > 0)
        line = repair(&parser->probe, line);
    return logs_pattern_match(pattern, line) == NULL;
}

static bool has_user_timestamp(const logs_parser *parser, logs_text line)
{
    logs_take_char(&line, '[');
    return parser->time_format &&
           logs_take_formatted_timestamp(&line, parser->time_format, &(logs_timestamp){0});
}

/* Whether a whole line belongs to the open record. `bare` is `text` without colour codes. */
static bool belongs(logs_parser *parser, logs_join *join, logs_text text, logs_text bare)
{
    if (parser->record_start)
        return !matches(parser, parser->record_start, bare) &&
               (bare.data == text.data || !matches(parser, parser->record_start, text));
    return logs_trace_continues(join, bare) && !has_user_timestamp(parser, bare) &&
           !(parser->pattern && text.size > 0 && matches(parser, parser->pattern, text));
}

bool logs_parser_continues(logs_parser *parser, logs_join *join, const char *line, size_t size)
{
    if (!parser->format->joins && !parser->record_start)
        return false;
    logs_text text = {size > 0 ? line : "", size};
    /* A Docker line with a NUL is JSON only once it is repaired. */
    if (logs_at(text, 0) == '{' && memchr(line, '\0', size))
        text = repair(&parser->probe, text);
    logs_wrapped wrapped;
    uint8_t stream = 0;
    bool partial = false;
    if (logs_container_unwrap(&parser->probe, parser->format->wrappers, text, &wrapped)) {
        stream = (uint8_t)(wrapped.wrapper * 2 + wrapped.is_stderr);
        partial = wrapped.partial;
        text = wrapped.text;
    }
    logs_text bare = logs_has(text, '\033') ? uncolour(&parser->probe, text) : text;
    bool continues = join->open && stream == join->stream &&
                     (join->partial || belongs(parser, join, text, bare));
    if (!continues)
        logs_trace_start(join, bare, has_user_timestamp(parser, bare));
    join->open = true;
    join->stream = stream;
    join->partial = partial;
    return continues;
}

static bool starts_with_priority(logs_text text)
{
    return logs_take_char(&text, '<') && logs_take_number(&text, 1, 3, &(int){0}) &&
           logs_take_char(&text, '>');
}

bool logs_nul_ends_record(logs_text line, logs_text rest)
{
    if (logs_at(line, 0) == '{' && logs_ends(line, LOGS_TEXT("}")))
        return true;
    if (rest.size == 0)
        return starts_with_priority(line);
    if (logs_starts(rest, LOGS_TEXT("{\"")))
        return line.size == 0;
    if (starts_with_priority(rest))
        return true;
    logs_take_char(&rest, '[');
    return logs_take_timestamp(&rest, &(logs_timestamp){0});
}

/* == Records into rows == */

/* The functions below that return a string return NULL on success, or else what is wrong. */

static const char *try_readers(logs_entry *entry, const format *in, logs_text line)
{
    const char *problem = NULL;
    entry->expected = !in->takes_plain;
    entry->search.at = NULL;
    for (logs_reader *const *read = in->readers; *read; read++) {
        logs_entry_clear(entry);
        const char *cause = (*read)(entry, line);
        if (!cause)
            return NULL;
        problem = problem ? problem : cause;
    }
    logs_entry_clear(entry);
    if (in->takes_plain)
        return NULL;
    return problem ? problem : "it lacks the time, the stream or the text of a container's line";
}

/* Colour codes stay in the message, unless they hide the line's format, time or level. */
static const char *read_line(logs_entry *entry, const format *in, logs_text line)
{
    const char *problem = try_readers(entry, in, line);
    if (entry->level != LOGS_LEVEL_NONE || !logs_has(line, '\033'))
        return problem;
    logs_timestamp_form as_written = entry->timestamp.form;
    logs_text bare = uncolour(entry, line);
    if (try_readers(entry, in, bare) ||
        (!problem && entry->level == LOGS_LEVEL_NONE && entry->timestamp.form == as_written))
        return try_readers(entry, in, line);
    if (!entry->message.data)
        entry->message = bare;
    return NULL;
}

static void complete_message(logs_entry *entry, logs_text line, logs_text record)
{
    logs_take_size(&record, line.size);
    if (!entry->message.data)
        entry->message = line;
    if (record.size > 0)
        logs_entry_add_trace(entry, line, record);
}

/* Empty lines after a record are joined in case a trace follows, but are no part of it. */
static logs_text without_last_line_ends(logs_text record)
{
    while (logs_ends(record, LOGS_TEXT("\n")))
        record.size -= logs_ends(record, LOGS_TEXT("\r\n")) ? 2 : 1;
    return record;
}

/* What the program wrote: the text of `first`, and of the wrapped lines in `rest`. */
static logs_text unwrap_all(logs_entry *entry, const logs_wrapped *first, logs_text rest)
{
    bytes *unwrapped = logs_entry_buffer(entry, LOGS_BUFFER_UNWRAPPED);
    logs_wrapped piece = *first;
    logs_buffer_add(unwrapped, piece.text);
    while (rest.size > 0) {
        logs_text line = logs_take_line(&rest);
        if (!piece.partial)
            logs_buffer_add(unwrapped, LOGS_TEXT("\n"));
        if (!logs_container_unwrap(entry, first->wrapper, line, &piece))
            piece = (logs_wrapped){.text = line};
        logs_buffer_add(unwrapped, piece.text);
    }
    return without_last_line_ends(logs_buffer_text(unwrapped));
}

/* The program's own format gives the level and the fields. The time is the runtime's, which has a
 * year and a zone. The message is the program's line, unless that is JSON and so names one. */
static void read_wrapped(logs_entry *entry, const logs_wrapped *first, logs_text record)
{
    logs_text line = logs_trace_header(record);
    read_line(entry, automatic, line);
    if (logs_at(line, 0) != '{')
        entry->message = line;
    complete_message(entry, line, record);
    entry->timestamp = first->timestamp;
    logs_entry_add(entry, LOGS_TEXT("stream"),
                   first->is_stderr ? LOGS_TEXT("stderr") : LOGS_TEXT("stdout"));
    if (first->attributes.text.data)
        logs_json_add(entry, LOGS_TEXT("attrs"), &first->attributes);
}

static const char *read_by_pattern(logs_entry *entry, logs_pattern *pattern, logs_text line)
{
    const char *problem = logs_pattern_match(pattern, line);
    logs_text key;
    logs_text value;
    logs_entry_clear(entry);
    for (size_t cursor = 0; !problem && logs_pattern_next_group(pattern, &cursor, &key, &value);) {
        if (logs_entry_offer(entry, key, value))
            continue;
        logs_entry_add(entry, key, value);
        entry->unread_time |= value.size > 0 && logs_equal(key, LOGS_TEXT("time"));
    }
    logs_entry_end_offers(entry);
    return problem;
}

/* A CRI runtime cuts lines between any two bytes, so its pieces are joined before they are
 * repaired. `raw` is the record as it was given, and `valid` is the same or its repaired copy. */
static bool read_container(logs_parser *parser, logs_text raw, logs_text valid)
{
    logs_entry *entry = &parser->entry;
    bool repair_later = raw.data != valid.data && logs_at(raw, 0) != '{';
    logs_text rest = repair_later ? raw : valid;
    logs_wrapped first;
    if (!logs_container_unwrap(entry, parser->format->wrappers, logs_take_line(&rest), &first))
        return false;
    logs_text record = unwrap_all(entry, &first, rest);
    read_wrapped(entry, &first, repair_later ? repair(entry, record) : record);
    return true;
}

static const char *read_record(logs_parser *parser, logs_text raw, logs_text record)
{
    logs_entry *entry = &parser->entry;
    if ((logs_at(raw, 0) == '{' || logs_at(raw, 10) == 'T') && read_container(parser, raw, record))
        return NULL;
    /* Only --record-start makes a record of JSON that is spread over several lines. */
    bool is_object = parser->record_start && !parser->pattern && logs_at(record, 0) == '{' &&
                     logs_json_each(record, NULL, NULL);
    logs_text line = parser->pattern ? logs_take_line(&(logs_text){record.data, record.size})
                     : is_object     ? record
                                     : logs_trace_header(record);
    const char *problem = parser->pattern ? read_by_pattern(entry, parser->pattern, line)
                                          : read_line(entry, parser->format, line);
    if (problem && record.size > 0) /* An empty line breaks no format. */
        return problem;
    complete_message(entry, line, record);
    return NULL;
}

static logs_text escape(logs_entry *entry, logs_text raw, size_t invalid)
{
    bytes *escaped = logs_entry_buffer(entry, LOGS_BUFFER_ESCAPED);
    if (bytes_heap_reserve(escaped, 2 * (raw.size + invalid)))
        escaped->size = logs_text_escape(raw.data, raw.size, escaped->data);
    return logs_buffer_text(escaped);
}

static void fill_reject(logs_parser *parser, const char *problem, logs_row *row)
{
    (void)snprintf(parser->cause, sizeof parser->cause, "%s%s: %s%s", parser->pattern ? "" : "not ",
                   parser->format->name, problem, row->escaped > 0 ? " (raw is escaped)" : "");
    row->cause = (logs_text){parser->cause, strlen(parser->cause)};
}

static void fill_row(logs_parser *parser, int64_t modified_s, logs_row *row)
{
    logs_entry *entry = &parser->entry;
    if (entry->timestamp.form != LOGS_TIMESTAMP_NONE)
        logs_clock_read(&parser->clock, &entry->timestamp, modified_s, row);
    else if (entry->unread_time)
        row->doubts |= LOGS_DOUBT_TIME_FORMAT;
    if (entry->level == LOGS_LEVEL_NONE && entry->level_number >= 0)
        row->doubts |= LOGS_DOUBT_LEVEL_SCALE;
    if (entry->repeats)
        logs_gather_repeats(entry, 0);
    row->lacks_year = row->time.data && entry->timestamp.form != LOGS_TIMESTAMP_EPOCH &&
                      entry->timestamp.year == 0;
    row->level = logs_level_name(entry->level);
    row->host = entry->host;
    row->app = entry->app;
    row->pid = entry->pid;
    row->message = entry->message;
    row->fields = logs_entry_close_fields(entry, row->escaped);
}

logs_parsed logs_parser_parse(logs_parser *parser, const char *record, size_t size,
                              int64_t modified_s, logs_row *row)
{
    static const logs_row empty = {.pid = -1};
    logs_text text = without_last_line_ends((logs_text){size > 0 ? record : "", size});
    logs_text valid = text;
    *row = empty;
    row->raw = text;
    row->escaped = logs_text_count_invalid(text.data, text.size);
    if (row->escaped > 0) {
        row->raw = escape(&parser->entry, text, row->escaped);
        valid = repair(&parser->entry, text);
    }
    const char *problem = read_record(parser, text, valid);
    if (problem)
        fill_reject(parser, problem, row);
    else
        fill_row(parser, modified_s, row);
    if (logs_entry_take_failure(&parser->entry))
        return LOGS_PARSED_NO_MEMORY;
    return problem ? LOGS_PARSED_REJECT : LOGS_PARSED_ROW;
}
