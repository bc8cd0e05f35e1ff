/* The parser: chooses the readers for a record, and makes a row of what they found.
 *
 * A record with invalid bytes is parsed from a repaired copy, so readers see only valid text and
 * whatever they cut from it at an ASCII character is valid too. */
#include "parse.h"

#include "clock.h"
#include "container.h"
#include "formats.h"
#include "pattern.h"
#include "text.h"
#include "trace.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_READERS = 10 };

typedef struct format {
    const char *name;
    logs_reader *readers[MOST_READERS + 1]; /* Tried in order; a reject gets the first's cause. */
    unsigned wrappers;                      /* A set of logs_wrapper. */
    bool joins;                             /* Stack traces belong to their record. */
    bool takes_plain;                       /* A line that no reader knows is still a row. */
} format;

#define LAYOUTS logs_read_layout, logs_read_glog, logs_read_crash

static const format formats[] = {
    {.name = "auto",
     .readers = {logs_read_rfc3164, logs_read_json, logs_read_rfc5424, logs_read_apache_error,
                 logs_read_nginx_error, LAYOUTS, logs_read_access, logs_read_logfmt},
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
    {.name = "plain", .takes_plain = true},
};

static const format *const automatic = &formats[0];
static const format by_pattern = {.name = "--pattern", .joins = true};

struct logs_parser {
    const format *format;
    logs_pattern *pattern;
    logs_clock clock;
    logs_entry entry;
    logs_entry probe; /* For logs_parser_continues(), which must not disturb the last row. */
    char cause[256];
};

/* == Options == */

static bool choose_format(logs_parser *parser, const logs_parse_options *options, char *error)
{
    if (options->pattern && options->format) {
        (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "--format and --pattern exclude each other");
        return false;
    }
    if (options->pattern) {
        parser->format = &by_pattern;
        parser->pattern = logs_pattern_new(options->pattern, error);
        return parser->pattern != NULL;
    }
    const char *name = options->format ? options->format : automatic->name;
    for (size_t i = 0; i < LOGS_COUNT(formats); i++) {
        if (strcasecmp(name, formats[i].name) == 0) {
            parser->format = &formats[i];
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

logs_parser *logs_parser_new(const logs_parse_options *options, char error[LOGS_PARSE_ERROR_SIZE])
{
    logs_parser *parser = calloc(1, sizeof *parser);
    if (!parser || !logs_entry_init(&parser->entry) || !logs_entry_init(&parser->probe))
        (void)snprintf(error, LOGS_PARSE_ERROR_SIZE, "out of memory");
    else if (choose_format(parser, options, error) && choose_zone(parser, options->timezone, error))
        return parser;
    logs_parser_free(parser);
    return NULL;
}

void logs_parser_free(logs_parser *parser)
{
    if (!parser)
        return;
    logs_pattern_free(parser->pattern);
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

static bool matches_pattern(logs_parser *parser, logs_text line)
{
    logs_entry_clear(&parser->probe);
    return line.size > 0 && parser->pattern &&
           !logs_pattern_read(parser->pattern, &parser->probe, repair(&parser->probe, line));
}

bool logs_parser_continues(logs_parser *parser, logs_join *join, const char *line, size_t size)
{
    if (!parser->format->joins)
        return false;
    logs_text text = {size > 0 ? line : "", size};
    /* A Docker line with a NUL is JSON only once it is repaired. */
    if (logs_at(text, 0) == '{' && memchr(line, '\0', size))
        text = repair(&parser->probe, text);
    logs_wrapped wrapped;
    uint8_t source = 0;
    bool partial = false;
    if (logs_container_unwrap(&parser->probe, parser->format->wrappers, text, &wrapped)) {
        source = (uint8_t)(wrapped.wrapper * 2 + wrapped.is_stderr);
        partial = wrapped.partial;
        text = wrapped.text;
    }
    logs_text bare = logs_has(text, '\033') ? uncolour(&parser->probe, text) : text;
    bool continues =
        source == join->wrapper &&
        (join->partial || (logs_trace_continues(join, bare) && !matches_pattern(parser, text)));
    if (!continues)
        logs_trace_start(join, bare);
    join->wrapper = source;
    join->partial = partial;
    return continues;
}

/* == Records into rows == */

/* The functions below return NULL, or what is wrong. */

static const char *try_readers(logs_entry *entry, const format *in, logs_text line)
{
    const char *problem = NULL;
    entry->expected = !in->takes_plain;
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
static void read_wrapped(logs_entry *entry, const logs_wrapped *first, logs_text rest)
{
    logs_text record = unwrap_all(entry, first, rest);
    logs_text line = logs_take_line(&(logs_text){record.data, record.size});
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

static const char *read_record(logs_parser *parser, logs_text record)
{
    logs_entry *entry = &parser->entry;
    logs_text rest = record;
    logs_text line = logs_take_line(&rest);
    logs_wrapped wrapped;
    if (logs_container_unwrap(entry, parser->format->wrappers, line, &wrapped)) {
        read_wrapped(entry, &wrapped, rest);
        return NULL;
    }
    logs_entry_clear(entry);
    const char *problem = parser->pattern ? logs_pattern_read(parser->pattern, entry, line)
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
    *row = empty;
    row->raw = text;
    row->escaped = logs_text_count_invalid(text.data, text.size);
    if (row->escaped > 0) {
        row->raw = escape(&parser->entry, text, row->escaped);
        text = repair(&parser->entry, text);
    }
    const char *problem = read_record(parser, text);
    if (problem)
        fill_reject(parser, problem, row);
    else
        fill_row(parser, modified_s, row);
    if (logs_entry_take_failure(&parser->entry))
        return LOGS_PARSED_NO_MEMORY;
    return problem ? LOGS_PARSED_REJECT : LOGS_PARSED_ROW;
}
