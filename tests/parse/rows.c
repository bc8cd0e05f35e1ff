/* See rows.h. */
#include "rows.h"

#include <stdio.h>
#include <stdlib.h>

void rows_abort(const char *condition)
{
    fprintf(stderr, "does not hold: %s\n", condition);
    abort();
}

/* Parses a copy of the exact size, so that a sanitizer sees any read past the record's ends. */
static void parse(logs_parser *parser, logs_text record, int64_t modified_s, rows_visitor *visit,
                  void *context)
{
    char *copy = malloc(record.size > 0 ? record.size : 1);
    ROWS_REQUIRE(copy);
    record.data = memcpy(copy, record.data, record.size);
    logs_row row;
    logs_parsed parsed = logs_parser_parse(parser, record.data, record.size, modified_s, &row);
    ROWS_REQUIRE(parsed == (row.cause.data ? LOGS_PARSED_REJECT : LOGS_PARSED_ROW));
    visit(context, record, &row);
    free(copy);
}

void rows_each(logs_parser *parser, logs_text file, int64_t modified_s, rows_visitor *visit,
               void *context)
{
    logs_join join = {0};
    logs_text record = {0};
    while (file.size > 0) {
        logs_text line = logs_take_line(&file);
        if (logs_parser_continues(parser, &join, line.data, line.size)) {
            ROWS_REQUIRE(record.data);
            record.size = (size_t)(line.data + line.size - record.data);
            continue;
        }
        logs_join fresh = {0};
        ROWS_REQUIRE(!logs_parser_continues(parser, &fresh, line.data, line.size));
        ROWS_REQUIRE(memcmp(&fresh, &join, sizeof join) == 0);
        if (record.data)
            parse(parser, record, modified_s, visit, context);
        record = line;
    }
    if (record.data)
        parse(parser, record, modified_s, visit, context);
}

static void print_text(FILE *out, logs_text text, char after)
{
    if (text.data)
        fwrite(text.data, 1, text.size, out);
    fputc(after, out);
}

static void print_row(void *out, logs_text record, const logs_row *row)
{
    (void)record;
    fputc('<', out);
    if (row->cause.data) {
        print_text(out, row->raw, '!');
        print_text(out, row->cause, '>');
        return;
    }
    print_text(out, row->time, '|');
    print_text(out, row->level, '|');
    print_text(out, row->host, '|');
    print_text(out, row->app, '|');
    if (row->pid >= 0)
        fprintf(out, "%d", row->pid);
    fputc('|', out);
    print_text(out, row->message, '|');
    print_text(out, row->fields, '>');
    static const char *const doubts[] = {"?form", "?order", "?zone", "?repeated", "?scale"};
    for (size_t i = 0; i < LOGS_COUNT(doubts); i++)
        if ((row->doubts | (row->repeat_s != 0 ? LOGS_DOUBT_REPEATED_HOUR : 0U)) & 1U << i)
            fputs(doubts[i], out);
}

char *rows_print(logs_parse_options options, logs_text file, int64_t modified_s)
{
    char error[LOGS_PARSE_ERROR_SIZE];
    if (!options.timezone)
        options.timezone = "UTC";
    logs_parser *parser = logs_parser_new(&options, error);
    if (!parser)
        return strdup(error);
    char *printed;
    size_t size;
    FILE *out = open_memstream(&printed, &size);
    ROWS_REQUIRE(out);
    rows_each(parser, file, modified_s, print_row, out);
    ROWS_REQUIRE(fclose(out) == 0);
    logs_parser_free(parser);
    return printed;
}
