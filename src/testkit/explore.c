/* The search. A seed says all about a run, so a replay is one run and needs no earlier one:
 *
 *     bits 0-23   the schedule, which also draws the points of eight faults
 *     bits 24-31  which of those faults are injected
 *     bits 32-63  how many points they are drawn from
 *
 * So a small seed is the same run as under belay_kit_create(), and clearing a bit takes one fault
 * out of a run and leaves all before that fault as it was. */
#include "testkit/kit.h"

#include <inttypes.h>

enum { FAULTS_SHIFT = 24, POINT_COUNT_SHIFT = 32, BATCH_RUNS = 16 };
#define SCHEDULES (UINT64_C(1) << FAULTS_SHIFT)

typedef struct search {
    belay__settings settings;
    belay_scenario_fn *scenario;
    uint64_t runs;        /* that have had a schedule of their own */
    uint64_t point_count; /* of the latest run without faults */
    bool is_broken;       /* a kit could not be made */
    uint64_t *seed;       /* the caller's */
    belay__pattern *patterns;

    uint64_t failing_seed; /* the failing run with the fewest faults so far, or 0 */
    uint32_t faults;
} search;

static belay__explored_run draw(uint64_t seed)
{
    belay__explored_run explored = {.network_random = seed % SCHEDULES};
    uint64_t random = ~(seed % SCHEDULES), point_count = seed >> POINT_COUNT_SHIFT;
    for (unsigned i = 0; i < BELAY__FAULTS_MAX && point_count; i++) {
        uint64_t chance = belay__random(&random);
        if (seed >> (FAULTS_SHIFT + i) & 1)
            explored.faults[explored.count++] =
                (struct belay__drawn_fault){(chance >> 1) % point_count, chance};
    }
    return explored;
}

/* Returns whether it had a finding. Its report goes to `report_text`, unless that is NULL. */
static bool fails(search *s, uint64_t seed, belay__explored_run *explored, belay__text *report_text,
                  bool watches_descriptors)
{
    *s->seed = seed;
    *explored = draw(seed);
    belay_kit *kit = belay__kit_open(&s->settings, seed % SCHEDULES ? seed % SCHEDULES : SCHEDULES);
    if (!kit) {
        s->is_broken = true;
        return false;
    }
    kit->seed = seed;
    kit->explored = explored;
    kit->report_text = report_text;
    kit->patterns = &s->patterns;
    kit->descriptors.is_watching = watches_descriptors;
    s->scenario(kit, s->settings.options.user);
    return !belay_kit_destroy(kit);
}

static void try(search *s, uint64_t seed, bool watches_descriptors)
{
    belay__explored_run explored;
    bool failed = fails(s, seed, &explored, NULL, watches_descriptors);
    if (!explored.count)
        s->point_count = explored.points < UINT32_MAX ? explored.points : UINT32_MAX;
    if (failed && (!s->failing_seed || explored.injected < s->faults)) {
        s->failing_seed = seed;
        s->faults = explored.injected;
    }
}

/* Tries fresh schedules with up to `max_faults` each, until one fails with fewer faults than any
 * before it.
 *
 * Watching each callback's descriptors is slow, so runs go in batches without it. A batch that
 * leaves a descriptor open is repeated with it. One that a library opens once and keeps does not
 * appear again, and so is no finding. */
static bool try_schedules(search *s, uint32_t max_faults)
{
    uint64_t before = s->failing_seed, batch[BATCH_RUNS];
    uint32_t runs = s->settings.options.runs;
    belay__fd_set open = {0};
    belay__fd_set_update(&open);
    for (uint32_t i = 0; i < runs && !s->is_broken && s->failing_seed == before; i++) {
        uint64_t seed = s->runs++ % (SCHEDULES - 1) + 1;
        uint64_t faults = (UINT64_C(1) << i % (max_faults + 1)) - 1;
        if (faults)
            seed |= faults << FAULTS_SHIFT | s->point_count << POINT_COUNT_SHIFT;
        uint32_t place = i % BATCH_RUNS;
        try(s, batch[place] = seed, false);

        if ((place + 1 < BATCH_RUNS && i + 1 < runs) || !belay__fd_set_update(&open))
            continue;
        for (uint32_t again = 0; again <= place && s->failing_seed == before; again++)
            try(s, batch[again], true);
        belay__fd_set_update(&open);
    }
    return s->failing_seed != before;
}

/* Tries the failing run's schedule with each subset of its faults. */
static void try_fewer_faults(search *s)
{
    uint64_t faults = s->failing_seed >> FAULTS_SHIFT & 0xff,
             rest = s->failing_seed ^ faults << FAULTS_SHIFT;
    for (uint64_t subset = faults; subset && !s->is_broken;) {
        subset = (subset - 1) & faults;
        try(s, subset ? rest | subset << FAULTS_SHIFT : rest % SCHEDULES, true);
    }
}

/* Runs the seed once more, for its report. Returns whether it passed. */
static bool replay(search *s, uint64_t seed)
{
    belay__explored_run explored;
    belay__text report_text = {0};
    bool failed = fails(s, seed, &explored, &report_text, true);
    if (!failed && s->failing_seed && !s->is_broken)
        belay__text_print(&report_text,
                          "seed %" PRIu64
                          "\nfinding: it failed once but not again, so the scenario "
                          "depends on something besides the seed\n",
                          seed);
    if (report_text.buffer.size || report_text.is_cut)
        belay__kit_report(&s->settings.options, report_text.is_cut ? "finding: out of memory\n"
                                                                   : report_text.buffer.block);
    belay__text_free(&report_text);
    return !failed && !s->failing_seed && !s->is_broken;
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
        for (uint32_t max = s.settings.options.max_faults; try_schedules(&s, max);
             max = s.faults - 1) {
            try_fewer_faults(&s);
            if (!s.faults)
                break;
        }
        chosen = s.failing_seed;
    }
    bool passed = chosen ? replay(&s, chosen) : !s.is_broken && check_patterns(&s);
    belay__patterns_free(s.patterns);
    *s.seed = passed ? 0 : chosen;
    return passed;
}
