/* The search. A seed says all about a run, so a replay is one run and needs no earlier one:
 *
 *     bits 0-23   the schedule, which also draws eight lots: points at which a fault may happen
 *     bits 24-31  which of the lots are in play
 *     bits 32-63  the horizon: how many points the lots are drawn from
 *
 * So a small seed is the same run as under belay_kit_create(), and a fault is taken out of a run,
 * leaving all before it as it was, by clearing a bit. */
#include "testkit/kit.h"

#include <inttypes.h>

enum { LOTS_SHIFT = 24, HORIZON_SHIFT = 32 };
#define SCHEDULES (UINT64_C(1) << LOTS_SHIFT)

typedef struct search {
    belay__settings settings;
    belay_scenario_fn *scenario;
    uint64_t runs;    /* that have had a schedule of their own */
    uint64_t horizon; /* of the latest run without faults */
    bool is_broken;   /* a kit could not be made */
    uint64_t *seed;   /* the caller's */
    belay__pattern *patterns;
    belay__fd_set descriptors; /* that were open after the latest run */

    uint64_t culprit; /* the failing run with the fewest faults so far, or 0 */
    uint32_t faults;
} search;

static belay__lottery draw(uint64_t seed)
{
    belay__lottery lottery = {.network_random = seed % SCHEDULES};
    uint64_t random = ~(seed % SCHEDULES), horizon = seed >> HORIZON_SHIFT;
    for (unsigned i = 0; i < BELAY__FAULTS_MAX && horizon; i++) {
        uint64_t chance = belay__random(&random);
        if (seed >> (LOTS_SHIFT + i) & 1)
            lottery.lots[lottery.count++] = (struct belay__lot){(chance >> 1) % horizon, chance};
    }
    return lottery;
}

/* Returns whether it had a finding. Its report goes to `story`, unless that is NULL. */
static bool fails(search *s, uint64_t seed, belay__lottery *lottery, belay__text *story,
                  bool watches_descriptors)
{
    *s->seed = seed;
    *lottery = draw(seed);
    belay_kit *kit = belay__kit_open(&s->settings, seed % SCHEDULES ? seed % SCHEDULES : SCHEDULES);
    if (!kit) {
        s->is_broken = true;
        return false;
    }
    kit->seed = seed;
    kit->lottery = lottery;
    kit->story = story;
    kit->patterns = &s->patterns;
    kit->descriptors.is_watching = watches_descriptors;
    s->scenario(kit, s->settings.options.user);
    return !belay_kit_destroy(kit);
}

static void try(search *s, uint64_t seed)
{
    belay__lottery lottery;
    bool failed = fails(s, seed, &lottery, NULL, false);
    /* Watching each callback is slow, so only a run that left a descriptor open is repeated in that
     * way. A descriptor that a library opens once, and keeps, does not appear again. */
    if (belay__fd_set_update(&s->descriptors) && !failed) {
        failed = fails(s, seed, &lottery, NULL, true);
        belay__fd_set_update(&s->descriptors);
    }
    if (!lottery.count)
        s->horizon = lottery.points < UINT32_MAX ? lottery.points : UINT32_MAX;
    if (failed && (!s->culprit || lottery.hits < s->faults)) {
        s->culprit = seed;
        s->faults = lottery.hits;
    }
}

/* Tries fresh schedules with up to `max_faults` each, until one is a better culprit. */
static bool roam(search *s, uint32_t max_faults)
{
    uint64_t before = s->culprit;
    for (uint32_t i = 0; i < s->settings.options.runs && !s->is_broken; i++) {
        uint64_t seed = s->runs++ % (SCHEDULES - 1) + 1;
        uint64_t lots = (UINT64_C(1) << i % (max_faults + 1)) - 1;
        try(s, lots ? seed | lots << LOTS_SHIFT | s->horizon << HORIZON_SHIFT : seed);
        if (s->culprit != before)
            return true;
    }
    return false;
}

/* Tries the culprit's schedule with each subset of its faults. */
static void prune(search *s)
{
    uint64_t lots = s->culprit >> LOTS_SHIFT & 0xff, rest = s->culprit ^ lots << LOTS_SHIFT;
    for (uint64_t subset = lots; subset && !s->is_broken;) {
        subset = (subset - 1) & lots;
        try(s, subset ? rest | subset << LOTS_SHIFT : rest % SCHEDULES);
    }
}

/* Runs the seed once more, for its report. Returns whether it passed. */
static bool replay(search *s, uint64_t seed)
{
    belay__lottery lottery;
    belay__text story = {0};
    bool failed = fails(s, seed, &lottery, &story, true);
    if (!failed && s->culprit && !s->is_broken)
        belay__text_print(&story,
                          "seed %" PRIu64
                          "\nfinding: it failed once but not again, so the scenario "
                          "depends on something besides the seed\n",
                          seed);
    if (story.buffer.size || story.is_cut)
        belay__kit_report(&s->settings.options,
                          story.is_cut ? "finding: out of memory\n" : story.buffer.block);
    belay__text_free(&story);
    return !failed && !s->culprit && !s->is_broken;
}

/* After a search without a finding. Returns whether each pattern has matched in some run. */
static bool check_patterns(const search *s)
{
    belay__text report = {0};
    belay__text_print(&report, "finding: ");
    bool has_finding = belay__patterns_explain(s->patterns, &report);
    belay__text_print(&report, "\n");
    if (has_finding)
        belay__kit_report(&s->settings.options,
                          report.is_cut ? "finding: out of memory\n" : report.buffer.block);
    belay__text_free(&report);
    return !has_finding;
}

bool belay_explore_sized(uint64_t layout, uint64_t kit_layout, belay_scenario_fn *scenario,
                         const belay_kit_options *options, uint64_t *seed)
{
    uint64_t unwanted;
    search s = {.scenario = scenario, .seed = seed ? seed : &unwanted};
    *s.seed = 0;
    if (!belay__settings_read(layout, kit_layout, options, &s.settings))
        return false;
    if (!scenario) {
        belay__kit_report(&s.settings.options, "finding: scenario: is NULL\n");
        return false;
    }
    uint64_t chosen = s.settings.options.seed;
    if (!chosen) {
        belay__fd_set_update(&s.descriptors);
        for (uint32_t max = s.settings.options.max_faults; roam(&s, max); max = s.faults - 1) {
            prune(&s);
            if (!s.faults)
                break;
        }
        chosen = s.culprit;
    }
    bool passed = chosen ? replay(&s, chosen) : !s.is_broken && check_patterns(&s);
    belay__patterns_free(s.patterns);
    *s.seed = passed ? 0 : chosen;
    return passed;
}
