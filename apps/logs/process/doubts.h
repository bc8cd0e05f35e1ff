/* Values that a record does not make certain: settles times in the hour that a change of clocks
 * repeats, and warns of each kind of value that had to be stored as NULL. */
#ifndef LOGS_DOUBTS_H
#define LOGS_DOUBTS_H

#include "base/part.h"
#include "parse/parse.h"

/* All zero is ready for use. If a restart loses it, a warning comes again and a time may be NULL
 * that would have been known. */
typedef struct doubts {
    unsigned warned; /* A set of logs_doubt. */
    bool warned_of_years;
    bytes repeated; /* The rows of the present part that are in a repeated hour. */
    bytes instants;

    /* The time of the last row of recent parts, as the next part of a source starts with it. */
    struct last_row {
        place at;
        int64_t time_us;
    } last_rows[256];
} doubts;

/* Notes what is uncertain about the present part's row number `index`, from `position` of `file`.
 */
void doubts_note(belay_ctx *ctx, doubts *d, const logs_row *parsed, size_t index, const char *file,
                 uint64_t position);

/* The rows of a part that is being made. */
typedef struct part_draft {
    const chunk *chunk;
    const char *file;
    row *rows;
    size_t row_count;
    char *extras; /* The text that follows the window, which has every row's time. */
    size_t window_size;
} part_draft;

/* Gives each row that was noted to be in a repeated hour its certain time, or none. */
void doubts_resolve(belay_ctx *ctx, doubts *d, const part_draft *draft);

/* Forgets the present part. */
void doubts_reset(doubts *d);

#endif
