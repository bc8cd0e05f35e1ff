/* Turns log text into rows. Knows nothing of files, actors or databases.
 *
 * A caller cuts its input into lines, groups them into records with logs_parser_continues(), and
 * hands each record to logs_parser_parse(). Any bytes are accepted; none needs a final NUL.
 *
 * A record's format is recognised from the record itself. It therefore never depends on how much
 * of the file existed when it was read, on where a batch or a run began, or on other formats mixed
 * into the file. What only the order of the records can tell about their times is in order.h. */
#ifndef LOGS_PARSE_H
#define LOGS_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Bytes without a final NUL. In a row, `data` is NULL where the column is SQL NULL. */
typedef struct logs_text {
    const char *data;
    size_t size;
} logs_text;

/* == The parser == */

/* The command line's values as typed; NULL where the flag was not given. */
typedef struct logs_parse_options {
    const char *format;       /* One of LOGS_FORMAT_NAMES. Default: auto. */
    const char *pattern;      /* PCRE2 with named groups. Excludes `format`. */
    const char *timezone;     /* UTC, local, +05:30 or Europe/Berlin. Default: local. */
    const char *time_format;  /* strptime(3) directives, tried before the usual forms. */
    const char *record_start; /* PCRE2. A line that does not match belongs to the one before. */
} logs_parse_options;

#define LOGS_FORMAT_NAMES                                                                          \
    "auto, syslog, rfc3164, rfc5424, access, apache, nginx, json, logfmt, docker, cri, java, "     \
    "python, go, postgresql, mysql, redis, mongodb, auditd, monolog, ruby, celery, nlog, "         \
    "logcat, jul, plain"

enum { LOGS_PARSE_ERROR_SIZE = 512 };

/* Serves any number of files, on one thread at a time. */
typedef struct logs_parser logs_parser;

/* Returns NULL, with a sentence that names the flag and the cause in `error`, if an option is
 * wrong or memory runs out. Keeps no pointer into `options`.
 * Threads: the time zone is put in the process's TZ unless it is there already. Make the first
 *          parser before starting threads, which also checks the command line. Parsing a timestamp
 *          that names a zone changes TZ for a moment, so no other thread may use local time. */
logs_parser *logs_parser_new(const logs_parse_options *options, char error[LOGS_PARSE_ERROR_SIZE]);

/* Accepts NULL. */
void logs_parser_free(logs_parser *parser);

/* == Lines into records == */

/* What one file's open record may still take. A plain value; all zero means no record is open.
 * A line that starts a record resets it, so it need not be saved: reading again from the start of
 * any record, with a zeroed value, gives the same records. */
typedef struct logs_join {
    bool open;      /* Private: there is a record. */
    uint8_t trace;  /* Private: the state within a stack trace. */
    uint8_t head;   /* Private: the kind of line that started the record. */
    uint8_t stream; /* Tells a container's stdout from its stderr; 0 for any other line. */
    bool partial;   /* The container runtime cut the last line: its rest is to follow. */
} logs_join;

/* Whether `line` (without its line end; it may be empty) belongs to the open record, as part of a
 * stack trace or the rest of a cut container line. If not, it starts the next record. Call it once
 * for every line, in order. To close a record early (too large, or idle too long), zero `join`.
 * Costs a few comparisons on an ordinary line, and leaves the last row valid. */
bool logs_parser_continues(logs_parser *parser, logs_join *join, const char *line, size_t size);

/* Whether a NUL that follows `line` and precedes `rest` ends a record, as it does in GELF and in
 * some syslog streams, rather than being a stray byte of it. */
bool logs_nul_ends_record(logs_text line, logs_text rest);

/* == Records into rows == */

enum { LOGS_TIME_SIZE = sizeof "2024-03-09T14:05:07.000000Z" - 1 };

/* Why a column is NULL although the record has a value for it. */
typedef enum logs_doubt {
    LOGS_DOUBT_TIME_FORMAT = 1 << 0,   /* The time is in no known form. */
    LOGS_DOUBT_DATE_ORDER = 1 << 1,    /* 09/03/24 may have its year first or last. */
    LOGS_DOUBT_ZONE = 1 << 2,          /* The zone is unknown, or its abbreviation is ambiguous. */
    LOGS_DOUBT_REPEATED_HOUR = 1 << 3, /* Not set by the parser: see `repeat_s`. */
    LOGS_DOUBT_LEVEL_SCALE = 1 << 4    /* The level is a number on an unknown scale. */
} logs_doubt;

/* Every text is valid UTF-8 without NUL, so SQLite and PostgreSQL both take it. */
typedef struct logs_row {
    logs_text time;  /* UTC at a fixed width, so that it sorts: 2015-10-18T18:01:47.978000Z. */
    int64_t time_us; /* The same since 1970, if there is a `time`. Years are 0001 to 9999. */
    int32_t
        repeat_s; /* If not 0, a change of clocks repeated the time: it may be this much later. */
    bool lacks_year; /* The year comes from `modified_s`. */
    unsigned doubts; /* A set of logs_doubt. */
    logs_text level; /* trace, debug, info, notice, warn, error or fatal. */
    logs_text host;
    logs_text app;
    int32_t pid;       /* Negative for NULL. */
    logs_text message; /* Often a part of `raw`. Never NULL in an accepted row. */
    logs_text fields;  /* A JSON object that PostgreSQL's jsonb accepts, or NULL. */
    logs_text raw;     /* The bytes passed in if `escaped` is 0; else see logs_text_escape(). */
    logs_text cause;   /* Why the record is rejected; it also says so if `raw` is escaped. */
    size_t escaped;    /* Invalid bytes and NULs in the record. If any, `fields` has "_escaped". */
} logs_row;

typedef enum logs_parsed {
    LOGS_PARSED_ROW,      /* For the table `logs`. */
    LOGS_PARSED_REJECT,   /* It breaks --format or --pattern: see `raw`, `cause` and `escaped`. */
    LOGS_PARSED_NO_MEMORY /* `row` is unusable; the parser may be used again. */
} logs_parsed;

/* Parses one record: its lines with the line ends between them (LF or CRLF), and none after the
 * last (empty lines at its end are dropped). A timestamp without a year gets the latest that puts
 * it at most 31 days after `modified_s`, the file's modification time in seconds since 1970.
 * Ownership: `row` points into `record`, and into the parser until its next parse.
 * Cost:      time and memory are linear in `size`, a user's pattern aside. */
logs_parsed logs_parser_parse(logs_parser *parser, const char *record, size_t size,
                              int64_t modified_s, logs_row *row);

/* Writes a time in the years 1 to 9999 as a row has it. */
void logs_time_write(int64_t time_us, char text[LOGS_TIME_SIZE]);

/* == Bytes into text == */

/* How many of the bytes are NUL or no part of valid UTF-8. */
size_t logs_text_count_invalid(const char *raw, size_t size);

/* Writes each such byte as \xNN and each backslash as \\, which `printf %b` undoes. For text that
 * has invalid bytes, such as a file's name. `out` needs room for 4 * size bytes; no NUL is added.
 * Returns the size written. */
size_t logs_text_escape(const char *raw, size_t size, char *out);

#endif
