#include "rig.h"

#include <stdio.h>
#include <string.h>

/* == The clerk == */

int clerk_stops;

static void clerk_start(belay_ctx *ctx, void *state, const void *args)
{
    (void)args;
    ((clerk *)state)->heap = belay_alloc(ctx, BELAY_INSTANCE, 2 * sizeof(int));
}

static void deaf(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)ctx, (void)state, (void)msg;
}

static void clerk_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    clerk *self = state;
    switch (msg->type) {
    case IGNORE:
        return;
    case COUNT:
        self->first++;
        belay_timer_cancel(ctx, 0);
        self->second++;
        break;
    case JOURNALED:
        if (belay_journal(ctx, &self->heap[1], sizeof(int)) == BELAY_OK)
            self->heap[1]++;
        break;
    case SNEAK:
        self->heap[1] = ~self->heap[1];
        break;
    case ALLOCATE:
        belay_alloc(ctx, BELAY_INSTANCE, 1);
        break;
    case BECOME:
        belay_become(ctx, deaf);
        break;
    case STASH:
        belay_stash(ctx);
        return;
    case HOLD:
        belay_hold(ctx, true);
        return;
    case SPAWN:
        self->spawned = belay_spawn(ctx, &clerk_props, NULL, NULL, 0, NULL);
        break;
    case TICK_LATER:
        belay_timer_start(ctx, 1, 60000, 0);
        return;
    case BELAY_TICK:
        belay_log(ctx, BELAY_INFO, "tick\ntock");
        self->first++;
        return;
    case SPIN:
        belay_send(ctx, belay_self(ctx), SPIN, NULL, 0);
        return;
    }
    belay_reply(ctx, msg->type, msg->data, msg->size);
}

static void clerk_stop(belay_ctx *ctx, void *state, belay_stop_reason why,
                       const belay_failure *cause)
{
    (void)ctx, (void)state, (void)why, (void)cause;
    clerk_stops++;
}

const belay_props clerk_props = {.start = clerk_start,
                                 .receive = clerk_receive,
                                 .stop = clerk_stop,
                                 .state_size = sizeof(clerk)};

const belay_strategy resume_all = {&(const belay_rule){.decision = BELAY_RESUME}, .rule_count = 1};
const belay_strategy retry_all = {&(const belay_rule){.decision = BELAY_RESTART, .retries = 100},
                                  .rule_count = 1};

/* == The kit == */

static char report[1 << 18];

static void keep_report(void *user, const char *text)
{
    (void)user;
    size_t size = strlen(report);
    snprintf(report + size, sizeof report - size, "%s", text);
}

belay_kit_options rig_options(belay_kit_options options)
{
    static const char *const names[] = {"ECHO", "IGNORE", "COUNT", "JOURNALED", "SNEAK"};
    report[0] = '\0';
    clerk_stops = 0;
    options.type_names = names;
    options.type_name_count = sizeof names / sizeof *names;
    options.on_report = keep_report;
    return options;
}

belay_kit *rig_kit(belay_kit_options options)
{
    options = rig_options(options);
    return belay_kit_create(&options);
}

bool rig_explore(belay_scenario_fn *scenario, belay_kit_options options)
{
    options.runs = options.runs ? options.runs : 300;
    options = rig_options(options);
    return belay_explore(scenario, &options, NULL);
}

belay_ref rig_clerk(belay_kit *kit, const belay_props *props)
{
    belay_ref ref = belay_kit_spawn(kit, props, "clerk", NULL, 0);
    assert_true(belay_expect_trace(kit, "/clerk", "started"));
    return ref;
}

void rig_tell(belay_kit *kit, belay_ref to, uint32_t type)
{
    assert_true(belay_kit_send(kit, to, type, NULL, 0));
}

clerk rig_state(belay_kit *kit)
{
    clerk state;
    assert_true(belay_kit_state(kit, "/clerk", &state, sizeof state));
    return state;
}

const char *rig_report(void)
{
    return report;
}

void rig_assert_reported(const char *text)
{
    if (!strstr(report, text))
        fail_msg("\"%s\" is not in the report:\n%s", text, report);
}

void rig_assert_passes(belay_kit *kit)
{
    bool passed = belay_kit_destroy(kit);
    assert_string_equal(report, "");
    assert_true(passed);
}

void rig_assert_finds(belay_kit *kit, const char *text)
{
    assert_false(belay_kit_destroy(kit));
    rig_assert_reported(text);
}
