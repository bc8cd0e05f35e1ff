/* Runs a whole file through a parser, as the pipeline does, for the tests and the fuzzers. */
#ifndef TESTS_PARSE_ROWS_H
#define TESTS_PARSE_ROWS_H

#include "parse/scan.h"

/* 2024-03-10T00:00:00Z */
#define ROWS_MODIFIED_S INT64_C(1710028800)

typedef void rows_visitor(void *context, logs_text record, const logs_row *row);

/* Visits each record. A rejected one has a `cause`. */
void rows_each(logs_parser *parser, logs_text file, int64_t modified_s, rows_visitor *visit,
               void *context);

/* Each row as <time|level|host|app|pid|message|fields>, and each reject as <raw!cause>. A row's
 * doubts follow it, as in ?zone. The zone is UTC unless `options` names one. The caller frees the
 * result. */
char *rows_print(logs_parse_options options, logs_text file, int64_t modified_s);

/* Aborts, naming the condition, unless it holds. */
#define ROWS_REQUIRE(condition) ((condition) ? (void)0 : rows_abort(#condition))
_Noreturn void rows_abort(const char *condition);

#endif
