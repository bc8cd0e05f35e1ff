/* Any bytes, in every format and under a pattern, give rows that both databases take and from which
 * the bytes can be had again. */
#include "parse/order.h"
#include "rows.h"

#include <json_object.h>
#include <json_tokener.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_text(logs_text text)
{
    ROWS_REQUIRE(!text.data || logs_text_count_invalid(text.data, text.size) == 0);
}

static void check_raw(logs_text record, const logs_row *row)
{
    logs_text raw = row->raw;
    while (raw.size > 0) {
        if (row->escaped > 0 && logs_take(&raw, LOGS_TEXT("\\x"))) {
            char digits[] = {logs_at(raw, 0), logs_at(raw, 1), '\0'};
            ROWS_REQUIRE(logs_take_char(&record, (char)strtol(digits, NULL, 16)));
            logs_take_size(&raw, 2);
            continue;
        }
        if (row->escaped > 0)
            logs_take_char(&raw, '\\');
        ROWS_REQUIRE(logs_take(&record, logs_take_size(&raw, 1)));
    }
    while (record.size > 0)
        ROWS_REQUIRE(logs_take_line(&record).size == 0);
}

static void check_fields(const logs_row *row)
{
    static struct json_tokener *tokener;
    if (!tokener)
        tokener = json_tokener_new_ex(100);
    json_tokener_reset(tokener);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    json_object *fields = json_tokener_parse_ex(tokener, row->fields.data, (int)row->fields.size);
    ROWS_REQUIRE(json_object_is_type(fields, json_type_object));
    ROWS_REQUIRE(json_tokener_get_parse_end(tokener) == row->fields.size);
    json_object *escaped = json_object_object_get(fields, "_escaped");
    ROWS_REQUIRE((size_t)json_object_get_int64(escaped) == row->escaped);
    json_object_put(fields);
    for (logs_text rest = row->fields; logs_take_until(&rest, '\\'), rest.size > 0;) {
        ROWS_REQUIRE(!logs_starts(rest, LOGS_TEXT("u0000")) && !logs_starts(rest, LOGS_TEXT("ud")));
        logs_take_size(&rest, 1);
    }
}

static void check_row(void *context, logs_text record, const logs_row *row)
{
    (void)context;
    const logs_text texts[] = {row->time,    row->level,  row->host, row->app,
                               row->message, row->fields, row->raw,  row->cause};
    for (size_t i = 0; i < LOGS_COUNT(texts); i++)
        check_text(texts[i]);
    check_raw(record, row);
    ROWS_REQUIRE(row->cause.data || row->message.data);
    ROWS_REQUIRE(row->cause.data || row->fields.data || row->escaped == 0);
    if (row->fields.data)
        check_fields(row);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const logs_parse_options options[] = {
        {.timezone = "Europe/Berlin"},
        {.format = "syslog"},
        {.format = "apache"},
        {.format = "nginx"},
        {.format = "json"},
        {.format = "logfmt"},
        {.format = "docker"},
        {.format = "cri"},
        {.format = "java"},
        {.time_format = "%d.%m.%y %I:%M:%S.%f %p %Z", .record_start = "^\\S"},
        {.pattern = "^(?<time>\\S+) (?:(?<level>\\w+)|(?<pid>-))(?<other>.)?(?<message>.*)"},
    };
    static logs_parser *parsers[LOGS_COUNT(options)];
    /* Every input is read with no flags, and once more with those that its size picks. */
    const size_t picks[] = {0, 1 + size % (LOGS_COUNT(options) - 1)};
    for (size_t i = 0; i < LOGS_COUNT(picks); i++) {
        char error[LOGS_PARSE_ERROR_SIZE];
        logs_parser **parser = &parsers[picks[i]];
        if (!*parser)
            *parser = logs_parser_new(&options[picks[i]], error);
        ROWS_REQUIRE(*parser);
        rows_each(*parser, (logs_text){(const char *)data, size}, ROWS_MODIFIED_S, check_row, NULL);
    }
    logs_years years = logs_years_start(ROWS_MODIFIED_S);
    logs_years_walk_back(&years, (logs_text){(const char *)data, size}, NULL, NULL);
    return 0;
}
