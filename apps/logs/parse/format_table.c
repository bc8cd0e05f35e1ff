/* Formats that need no reader of their own. To add one, add a row here and its name to parse.c.
 *
 * A row's named groups fill columns and fields as those of --pattern do, and what follows the match
 * is the message. Matching costs more than all the other checks on a line, so each row lists its
 * openers, and only the rows that list a line's opener are tried on it. The opener of a text is its
 * first character after one optional space and any digits. */
#include "format_table.h"

#include "formats.h"
#include "pattern.h"
#include "time_format.h"

typedef struct row {
    const char *name;
    bool after_timestamp; /* The pattern starts after a timestamp, which may follow a bracket. */
    bool zoned;           /* That timestamp states its zone. */
    unsigned forms;       /* The forms that it may have, as a set of bits; 0 for any. */
    const char *openers;
    const char *pattern;
    const char *time_format; /* For the group `time`, if its form is not a usual one. */
    const char *levels;      /* The format's own spellings; see logs_level_of_spelling(). */
    void (*read_message)(logs_entry *entry, logs_text message); /* Finds more fields. */
} row;

#define FORM(name) (1U << LOGS_TIMESTAMP_##name)

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LOGCAT_LEVELS "V=trace A=fatal"
#define LOGCAT_THREADTIME                                                                          \
    " +(?:(?<uid>\\w+) +){0,1}?(?<pid>\\d+) +(?<tid>\\d+) (?<level>[VDIWEFA]) (?<tag>.*?) *:(?: "  \
    "|$)"
#define LOGCAT_BRIEF "(?<level>[VDIWEFA])/(?<tag>[^(]*?) *\\( *(?<pid>\\d+)\\):(?: |$)"
#define REDIS_PROCESS "^(?:(?<pid>\\d+):(?<role>[XCSM])|\\[(?<pid>\\d+)\\]) "
#define REDIS_LEVELS ".=debug -=info *=notice #=warn"

static const row rows[LOGS_TABLE_ROWS] = {
    /* 2024-03-09 14:05:07.123 UTC [42] app@shop ERROR:  text
     * Whatever else log_line_prefix adds is kept as `prefix`. */
    {.name = "postgresql",
     .after_timestamp = true,
     .zoned = true,
     .forms = FORM(NUMERIC),
     .openers = "[:@ " LETTERS,
     .pattern = "^(?:(?: \\[(?<pid>\\d+)(?:-\\d+)?\\]:?)? (?:(?<user>[^ @]*)@(?<database>[^ ]*) )?"
                "(?:(?!\\[?(?:TRACE|DEBUG|INFO|WARN|ERROR))(?<prefix>(?:[^ ]+ ){0,7}?[^ ]+) )??"
                "|:(?<client>[^@]*):(?<user>[^:@]*)@(?<database>[^:]*):\\[(?<pid>\\d+)\\]:)"
                "(?:(?<level>LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG)"
                "|(?<part>DETAIL|HINT|STATEMENT|CONTEXT|QUERY|LOCATION)):  ",
     .levels = LOGS_POSTGRESQL_LEVELS},
    /* 2024-03-09T14:05:07.123456Z 8 [Warning] [MY-010055] [Server] text
     * MariaDB and MySQL 5.7 write no code and no subsystem. */
    {.name = "mysql",
     .after_timestamp = true,
     .openers = " ",
     .pattern = "^ (?<thread>\\d+) \\[(?<level>System|Note|Warning|ERROR)\\] "
                "(?:\\[(?<code>MY-\\d+)\\] )?(?:\\[(?<subsystem>\\w+)\\] )?",
     .levels = "System=info Note=info"},
    /* 240309 14:05:07 [ERROR] text, as MySQL wrote before 5.6. */
    {.name = "mysql",
     .openers = " ",
     .pattern = "^(?<time>\\d{6} [ \\d]\\d:\\d\\d:\\d\\d) (?:\\[(?<level>Note|Warning|ERROR)\\] "
                "|(?=mysqld_safe |InnoDB: ))",
     .time_format = "%y%m%d %H:%M:%S",
     .levels = "Note=info"},
    /* 2024-03-09T14:05:07.123+0000 E  STORAGE  [conn7] text, as MongoDB wrote before 4.4. */
    {.name = "mongodb",
     .after_timestamp = true,
     .zoned = true,
     .forms = FORM(ISO),
     .openers = "DIWEF",
     .pattern = "^ (?<level>[IWEF]|D[1-5]?) +(?<c>[A-Z_]+|-) +\\[(?<ctx>[^]]+)\\] ",
     .levels = LOGS_MONGODB_LEVELS},
    /* [2024-03-09 14:05:07] production.ERROR: text */
    {.name = "monolog",
     .after_timestamp = true,
     .openers = "]",
     .pattern = "^\\] (?<channel>[\\w.-]+)\\."
                "(?<level>DEBUG|INFO|NOTICE|WARNING|ERROR|CRITICAL|ALERT|EMERGENCY):(?: |$)"},
    /* [2024-03-09 14:05:07,123: ERROR/MainProcess] text */
    {.name = "celery",
     .after_timestamp = true,
     .openers = ":",
     .pattern = "^: (?<level>[A-Z]+)/(?<process>[^]]+)\\] ?"},
    /* 2024-03-09 14:05:07.1234|ERROR|Shop.Cart|text, with an event's id in ASP.NET's layout. */
    {.name = "nlog",
     .after_timestamp = true,
     .openers = "|",
     .pattern = "^\\|(?:(?<event>\\d*)\\|)?(?<level>(?i:TRACE|DEBUG|INFO|WARN|ERROR|FATAL)) ?\\|"
                "(?:(?<logger>[^| ]*)\\|)?"},
    /* Mar 09, 2024 2:05:07 PM org.shop.Cart pay
     * SEVERE: text */
    {.name = "jul",
     .after_timestamp = true,
     .forms = FORM(MONTH_NAME),
     .openers = LETTERS,
     .pattern = "^ (?<logger>\\S+)(?: (?<method>\\S+))?\\r?\\n(?<level>[A-Z]+): ?",
     .levels = LOGS_JUL_LEVELS},
    /* 2024-03-09 14:05:07.123  1702  2395 E Cart: text */
    {.name = "logcat",
     .after_timestamp = true,
     .openers = " ",
     .pattern = "^" LOGCAT_THREADTIME,
     .levels = LOGCAT_LEVELS},
    /* 03-09 14:05:07.123  1702  2395 E Cart: text
     * 03-09 14:05:07.123 E/Cart( 1702): text */
    {.name = "logcat",
     .openers = "-",
     .pattern = "^(?<time>\\d\\d-\\d\\d [\\d:]{8}\\.\\d+(?: [-+]\\d{4})?)"
                "(?:" LOGCAT_THREADTIME "| " LOGCAT_BRIEF ")",
     .time_format = LOGS_LOGCAT_TIME_FORMAT,
     .levels = LOGCAT_LEVELS},
    /* E/Cart( 1702): text */
    {.name = "logcat", .openers = "VDIWEFA", .pattern = "^" LOGCAT_BRIEF, .levels = LOGCAT_LEVELS},
    /* 42:M 09 Mar 2024 14:05:07.123 * text */
    {.name = "redis",
     .openers = ":[",
     .pattern = REDIS_PROCESS "(?<time>\\d\\d \\w{3} \\d{4} [\\d:.]+) (?<level>[-.*#]) ",
     .levels = REDIS_LEVELS},
    /* 42:M 09 Mar 14:05:07.123 * text, as Redis wrote before 5. */
    {.name = "redis",
     .openers = ":[",
     .pattern = REDIS_PROCESS "(?<time>\\d\\d \\w{3} [\\d:.]+) (?<level>[-.*#]) ",
     .time_format = "%d %b %H:%M:%S",
     .levels = REDIS_LEVELS},
    /* E, [2024-03-09T14:05:07.123456 #42] ERROR -- shop: text */
    {.name = "ruby",
     .openers = "DIWEFA",
     .pattern = "^[DIWEFA], \\[(?<time>[^#]+?) ?#(?<pid>\\d+)\\] +(?<level>[A-Z]+) -- "
                "(?<app>.*?):(?: |$)"},
    /* node=web1 type=SYSCALL msg=audit(1709993107.123:42): arch=c000003e pid=7 */
    {.name = "auditd",
     .openers = "tn",
     .pattern = "^(?:node=(?<host>\\S+) )?type=(?<type>\\S+) "
                "msg=audit\\((?<time>[\\d.]+):(?<serial>\\d+)\\): ?",
     .read_message = logs_add_audit_fields},
    /* < 2024-03-09 14:05:07.123 UTC > ERROR:  text, as PostgreSQL's RPM packages wrote. */
    {.name = "postgresql",
     .openers = "<",
     .pattern = "^< (?<time>[^>]+) > ?(?:(?<level>LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG)"
                "|(?<part>[A-Z]+)):  ",
     .levels = LOGS_POSTGRESQL_LEVELS},
};

void logs_format_table_init(logs_format_table *table, const char *only)
{
    _Static_assert(LOGS_TABLE_ROWS <= 16, "a set of rows has 16 bits");
    *table = (logs_format_table){0};
    for (size_t i = 0; i < LOGS_TABLE_ROWS; i++) {
        if (only && strcmp(only, rows[i].name) != 0)
            continue;
        for (const char *opener = rows[i].openers; *opener; opener++)
            table->rows_by_opener[rows[i].after_timestamp][(size_t)*opener] |= (uint16_t)(1U << i);
    }
}

void logs_format_table_free(logs_format_table *table)
{
    for (size_t i = 0; i < LOGS_TABLE_ROWS; i++)
        logs_pattern_free(table->compiled[i]);
}

static bool fill_column(logs_entry *entry, const row *format, logs_text key, logs_text value)
{
    if (format->levels && logs_equal(key, LOGS_TEXT("level"))) {
        entry->level = logs_level_of_spelling(value, format->levels);
        return entry->level != LOGS_LEVEL_NONE;
    }
    if (format->time_format && logs_equal(key, LOGS_TEXT("time")) &&
        logs_take_formatted_timestamp(&value, format->time_format, &entry->timestamp))
        return true;
    return logs_entry_offer(entry, key, value);
}

static bool read_row(logs_entry *entry, size_t index, logs_text text)
{
    const row *format = &rows[index];
    logs_pattern **pattern = &entry->table->compiled[index];
    char error[LOGS_PARSE_ERROR_SIZE];
    /* The patterns are valid, so only a lack of memory keeps one from compiling. */
    if (!*pattern && !(*pattern = logs_pattern_new(format->name, format->pattern, error))) {
        entry->buffers[LOGS_BUFFER_FIELDS].failed = true;
        return false;
    }
    if (logs_pattern_match(*pattern, text) != NULL)
        return false;
    logs_text key;
    logs_text value;
    for (size_t cursor = 0; logs_pattern_next_group(*pattern, &cursor, &key, &value);)
        if (value.size > 0 && !fill_column(entry, format, key, value))
            logs_entry_add(entry, key, value);
    entry->message = logs_pattern_rest(*pattern);
    if (format->read_message)
        format->read_message(entry, entry->message);
    return true;
}

static bool read_rows(logs_entry *entry, bool after_timestamp, logs_text text)
{
    logs_text rest = text;
    logs_take_char(&rest, ' ');
    logs_take_while(&rest, logs_is_digit);
    unsigned opener = (unsigned char)logs_at(rest, 0);
    unsigned candidates = opener < 128 ? entry->table->rows_by_opener[after_timestamp][opener] : 0;
    for (; candidates != 0; candidates &= candidates - 1) {
        size_t index = (size_t)__builtin_ctz(candidates);
        if (rows[index].zoned && entry->timestamp.zone == LOGS_ZONE_NONE)
            continue;
        if (rows[index].forms && !(rows[index].forms & 1U << entry->timestamp.form))
            continue;
        if (read_row(entry, index, text))
            return true;
    }
    return false;
}

const char *logs_read_table(logs_entry *entry, logs_text line)
{
    logs_text rest = line;
    logs_take_char(&rest, '[');
    bool timed = logs_entry_take_timestamp(entry, &rest, &entry->timestamp);
    return read_rows(entry, timed, timed ? rest : line) ? NULL : "it lacks that format's header";
}
