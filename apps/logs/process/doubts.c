/* See doubts.h. The rules for the repeated hour are in parse/order.c. */
#include "process/doubts.h"

#include "parse/order.h"

#include <inttypes.h>

#define HALF_YEAR_US (INT64_C(183) * 86400 * 1000000)

typedef struct repeated_row {
    size_t index;
    int32_t repeat_s;
} repeated_row;

static const struct {
    logs_doubt doubt;
    const char *text;
} warnings[] = {
    {LOGS_DOUBT_TIME_FORMAT, "`time` is NULL, as its form is unknown; --time-format describes one"},
    {LOGS_DOUBT_DATE_ORDER,
     "`time` is NULL, as the date may have its year first or last; --time-format says which"},
    {LOGS_DOUBT_ZONE, "`time` is NULL, as its zone is not in tzdata or is an abbreviation with "
                      "several meanings; --timezone chooses among those"},
    {LOGS_DOUBT_REPEATED_HOUR, "`time` is NULL, as a change of clocks repeated that hour and the "
                               "lines around it do not show which of the two it is"},
    {LOGS_DOUBT_LEVEL_SCALE,
     "`level` is NULL, as it is a number on an unknown scale; the number is in `fields`"},
};

/* Each kind is reported once, as a log that has one such record usually has many. */
static void warn(belay_ctx *ctx, doubts *d, unsigned kinds, const char *file, uint64_t position)
{
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        if (kinds & ~d->warned & warnings[i].doubt)
            belay_log(ctx, BELAY_WARN, "%s at byte %" PRIu64 ", and any record like it: %s", file,
                      position, warnings[i].text);
    d->warned |= kinds;
}

void doubts_note(belay_ctx *ctx, doubts *d, const logs_row *parsed, size_t index, const char *file,
                 uint64_t position)
{
    warn(ctx, d, parsed->doubts, file, position);
    if (parsed->repeat_s != 0)
        bytes_append(ctx, &d->repeated, &(repeated_row){index, parsed->repeat_s},
                     sizeof(repeated_row));
}

static bool has_time(const row *r)
{
    return r->texts[ROW_TIME].at != SLICE_NULL;
}

/* Lists the times of the rows that have one. */
static size_t list_instants(belay_ctx *ctx, doubts *d, const part_draft *draft)
{
    const repeated_row *next = (const repeated_row *)d->repeated.data;
    const repeated_row *end = next + d->repeated.size / sizeof *next;
    d->instants.size = 0;
    for (size_t i = 0; i < draft->row_count; i++) {
        logs_instant time = {draft->rows[i].time_us, 0};
        if (next < end && next->index == i)
            time.repeat_s = next++->repeat_s;
        if (has_time(&draft->rows[i]))
            bytes_append(ctx, &d->instants, &time, sizeof time);
    }
    return d->instants.size / sizeof(logs_instant);
}

/* `first_us` is the first row's time if an earlier part has settled it, or else NULL. */
static void resolve_repeated(belay_ctx *ctx, doubts *d, const part_draft *draft,
                             const int64_t *first_us)
{
    size_t count = list_instants(ctx, d, draft);
    logs_instant *time = (logs_instant *)d->instants.data;
    if (first_us && time->repeat_s != 0)
        *time = (logs_instant){*first_us, 0};
    logs_resolve_repeated_hour(time, count, (int64_t)(draft->chunk->from.modified_ns / 1000000000));
    for (row *r = draft->rows; r < draft->rows + draft->row_count; r++) {
        if (!has_time(r))
            continue;
        if (time->repeat_s != 0) {
            r->texts[ROW_TIME] = (slice){SLICE_NULL, 0};
            r->time_us = 0;
            warn(ctx, d, LOGS_DOUBT_REPEATED_HOUR, draft->file, r->start);
        } else if (time->time_us != r->time_us) {
            r->time_us = time->time_us;
            logs_time_write(r->time_us,
                            draft->extras + (r->texts[ROW_TIME].at - draft->window_size));
        }
        time++;
    }
}

/* Where the lines ahead cannot be read, as in a stream, their number of years comes to light only
 * when a record that was stored already gets an earlier year. */
static void check_year(belay_ctx *ctx, doubts *d, const part_draft *draft, int64_t stored_us)
{
    if (d->warned_of_years || stored_us - draft->rows[0].time_us < HALF_YEAR_US)
        return;
    d->warned_of_years = true;
    belay_log(ctx, BELAY_WARN,
              "%s: its timestamps have no year and span more than one; those before byte %" PRIu64
              " were stored with too late a year",
              draft->file, draft->chunk->from.position);
}

void doubts_resolve(belay_ctx *ctx, doubts *d, const part_draft *draft)
{
    if (draft->row_count == 0)
        return;
    uint64_t source = draft->chunk->from.source;
    struct last_row *known = &d->last_rows[source % COUNT_OF(d->last_rows)];
    bool first_is_known = known->at.source == source &&
                          known->at.position == draft->rows[0].start && has_time(&draft->rows[0]);
    if (first_is_known)
        check_year(ctx, d, draft, known->time_us);
    if (d->repeated.size > 0)
        resolve_repeated(ctx, d, draft, first_is_known ? &known->time_us : NULL);
    const row *last = &draft->rows[draft->row_count - 1];
    if (has_time(last))
        *known = (struct last_row){{source, last->start}, last->time_us};
}

void doubts_reset(doubts *d)
{
    d->repeated.size = 0;
}
