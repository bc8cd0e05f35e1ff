/* The formats that are described by a pattern each, in the table of format_table.c. */
#ifndef LOGS_FORMAT_TABLE_H
#define LOGS_FORMAT_TABLE_H

#include "entry.h"

enum { LOGS_TABLE_ROWS = 16 };

typedef struct logs_format_table {
    uint16_t rows_by_opener[2][128]; /* Sets of rows, by `after_timestamp` and opener. */
    struct logs_pattern *compiled[LOGS_TABLE_ROWS]; /* Each is compiled when it is first needed. */
} logs_format_table;

/* Prepares to read the format `only`, or all of them for NULL. */
void logs_format_table_init(logs_format_table *table, const char *only);
void logs_format_table_free(logs_format_table *table);

#endif
