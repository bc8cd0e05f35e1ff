/* Expectations of the lifecycle, and the diff that explains one that is not met. */
#include "testkit/kit.h"

#include <stdlib.h>

enum { SURPLUS_SHOWN = 20 };

typedef struct comparison {
    const char **expected, **actual;
    size_t expected_count, actual_count;
    uint32_t *common; /* for each pair of tails, how many lines they have in common */
} comparison;

/* Marks the unchecked events of `actors` as checked, and gives their lines, each with a NUL. */
static size_t take_lines(belay_kit *kit, const char *actors, belay__text *lines)
{
    bool with_paths = !actors || strpbrk(actors, "*?[");
    size_t count, taken = 0;
    belay__entry *entries = belay__trace_entries(&kit->trace, &count);
    for (size_t i = 0; i < count; i++) {
        belay__entry *entry = &entries[i];
        if (!entry->is_unchecked || !belay__matches(actors, entry->actor->path))
            continue;
        entry->is_unchecked = false;
        if (with_paths)
            belay__text_print(lines, "%s ", entry->actor->path);
        belay__text_add(lines, belay__text_string(&kit->trace.words) + entry->line,
                        entry->detail - entry->line);
        belay__text_add(lines, "", 1);
        taken++;
    }
    return taken;
}

static uint32_t *common(const comparison *c, size_t expected, size_t actual)
{
    return &c->common[expected * (c->actual_count + 1) + actual];
}

static bool agree(const comparison *c, size_t expected, size_t actual)
{
    return expected < c->expected_count && actual < c->actual_count &&
           belay__matches(c->expected[expected], c->actual[actual]);
}

static void count_common(const comparison *c)
{
    for (size_t e = c->expected_count; e-- > 0;) {
        for (size_t a = c->actual_count; a-- > 0;) {
            uint32_t without_e = *common(c, e + 1, a), without_a = *common(c, e, a + 1);
            *common(c, e, a) = agree(c, e, a)          ? *common(c, e + 1, a + 1) + 1
                               : without_e > without_a ? without_e
                                                       : without_a;
        }
    }
}

static void print_diff(const comparison *c, belay__text *out)
{
    size_t e = 0, a = 0, surplus = 0;
    while (e < c->expected_count || a < c->actual_count) {
        if (agree(c, e, a)) {
            belay__text_print(out, "\n    %s", c->actual[a++]);
            e++;
        } else if (a == c->actual_count ||
                   (e < c->expected_count && *common(c, e + 1, a) >= *common(c, e, a + 1))) {
            belay__text_print(out, "\n  - %s", c->expected[e++]);
        } else if (surplus++ < SURPLUS_SHOWN) {
            belay__text_print(out, "\n  + %s", c->actual[a++]);
        } else {
            a++;
        }
    }
    if (surplus > SURPLUS_SHOWN)
        belay__text_print(out, "\n  + and %zu more", surplus - SURPLUS_SHOWN);
}

static bool compare(belay_kit *kit, const char *actors, comparison *c)
{
    size_t same = 0;
    while (agree(c, same, same))
        same++;
    if (same == c->expected_count && same == c->actual_count)
        return true;
    c->common = calloc((c->expected_count + 1) * (c->actual_count + 1), sizeof *c->common);
    if (!c->common)
        return belay__finding_no_memory(kit);
    count_common(c);
    belay__text finding = {0};
    belay__text_print(
        &finding, "the lifecycle of %s differs (- expected, + happened):", actors ? actors : "*");
    print_diff(c, &finding);
    free(c->common);
    return belay__finding_take(kit, &finding);
}

bool belay_expect_trace_lines(belay_kit *kit, const char *actors, ...)
{
    if (!belay__kit_settle(kit))
        return false;
    if (!belay__has_seen(kit, actors))
        return belay__finding(kit, "no actor has been at %s", actors);

    belay__text lines = {0}, pointers = {0};
    comparison c = {.actual_count = take_lines(kit, actors, &lines)};
    va_list values;
    va_start(values, actors);
    for (const char *line; (line = va_arg(values, const char *)); c.expected_count++)
        belay__text_add(&pointers, &line, sizeof line);
    va_end(values);
    for (const char *line = lines.buffer.block;
         line && line < lines.buffer.block + lines.buffer.size; line += strlen(line) + 1)
        belay__text_add(&pointers, &line, sizeof line);

    c.expected = (const char **)(void *)pointers.buffer.block;
    bool met = !lines.is_cut && !pointers.is_cut ? true : belay__finding_no_memory(kit);
    if (met && c.expected) {
        c.actual = c.expected + c.expected_count;
        met = compare(kit, actors, &c);
    }
    belay__text_free(&lines);
    belay__text_free(&pointers);
    return met;
}
