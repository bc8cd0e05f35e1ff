/* Finds the years of timestamps that have none. A year follows from the lines after it, back from
 * the file's modification time (see parse/order.h), so this reads ahead of the chunk in its file.
 *
 * What it remembers only saves reading again: a processor that restarts finds the same years. */
#ifndef LOGS_YEARS_H
#define LOGS_YEARS_H

#include "base/map.h"
#include "base/part.h"
#include "parse/parse.h"

/* All zero is ready for use. */
typedef struct year_finder {
    map surveys; /* By source, for the files that are being read. */
    bytes block; /* The bytes of a file that were read last. */
    bytes spans; /* The runs of lines with one date in the present window, from last to first. */
} year_finder;

/* Prepares years_modified_s() for the lines of `window` from `start` on. `path` is the file that
 * the chunk is from. */
void years_find(belay_ctx *ctx, year_finder *finder, const chunk *c, const char *path,
                logs_text window, const char *start);

/* What logs_parser_parse() needs as `modified_s` to give the record at `at` its year, or
 * `otherwise` if no date follows. Successive calls must go forwards. */
int64_t years_modified_s(year_finder *finder, const char *at, int64_t otherwise);

/* Forgets the present window. */
void years_reset(year_finder *finder);

#endif
