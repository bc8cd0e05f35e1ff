/* json-c, reading the whole line, agrees with the JSON reader: what the reader accepts is an
 * object, and each field has the value that the line gave it. */
#include "parse/entry.h"
#include "rows.h"

#include <json_object.h>
#include <json_object_iterator.h>
#include <json_tokener.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static json_object *parse_object(logs_text text)
{
    struct json_tokener *tokener = json_tokener_new_ex(100);
    json_object *object = json_tokener_parse_ex(tokener, text.data, (int)text.size);
    json_tokener_free(tokener);
    ROWS_REQUIRE(json_object_is_type(object, json_type_object));
    return object;
}

static bool contains(logs_text text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part)) != NULL;
}

/* Some keys, strings and numbers are changed on purpose. */
static bool is_comparable(logs_text line)
{
    static const char *const changed[] = {"\\u", "_escaped", "NaN", "Infinity", "$date"};
    for (size_t i = 0; i < LOGS_COUNT(changed); i++)
        if (contains(line, changed[i]))
            return false;
    for (size_t i = 0; i < line.size; i++)
        if (logs_is_digit(line.data[i]) && logs_to_lower(logs_at(line, i + 1)) == 'e')
            return false;
    return line.size < 1000;
}

static void check_row(void *context, logs_text record, const logs_row *row)
{
    (void)context;
    if (row->cause.data || row->escaped > 0 || row->raw.size == 0)
        return;
    if (logs_has(record, '\033')) /* It is JSON only without its colour codes. */
        return;
    json_object *whole = parse_object(record);
    json_object *fields = parse_object(row->fields.data ? row->fields : LOGS_TEXT("{}"));
    struct json_object_iterator end = json_object_iter_end(whole);
    logs_entry keys = {0};
    logs_entry_index_keys(&keys);
    bool comparable = is_comparable(record);
    for (struct json_object_iterator at = json_object_iter_begin(whole);
         comparable && !json_object_iter_equal(&at, &end); json_object_iter_next(&at)) {
        const char *key = json_object_iter_peek_name(&at);
        if (!logs_entry_is_column(&keys, (logs_text){key, strlen(key)}))
            ROWS_REQUIRE(json_object_equal(json_object_iter_peek_value(&at),
                                           json_object_object_get(fields, key)));
    }
    json_object_put(fields);
    json_object_put(whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static logs_parser *parser;
    char error[LOGS_PARSE_ERROR_SIZE];
    if (!parser)
        parser = logs_parser_new(&(logs_parse_options){.format = "json"}, error);
    rows_each(parser, (logs_text){(const char *)data, size}, ROWS_MODIFIED_S, check_row, NULL);
    return 0;
}
