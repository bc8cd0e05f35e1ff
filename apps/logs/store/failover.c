#include "store/failover.h"

#include "store/store.h"

#include <stdio.h>

enum { TRIES_BEFORE_FAILOVER = 2, SCOUT_DELAY_MS = 500, SCOUT_DELAY_MAX_MS = 60000 };

static const belay_rule try_again = {
    .kind = "db",
    .decision = BELAY_RESTART,
    .retries = UINT32_MAX,
    .backoff_min_ms = 100,
    .backoff_max_ms = 2000,
};

typedef struct scout_args {
    wiring wiring;
    uint64_t delay_ms;
} scout_args;

static void scout_start(belay_ctx *ctx, void *state, const void *args)
{
    keep_wiring(ctx, state, args);
    must(ctx, belay_timer_start(ctx, 0, ((const scout_args *)args)->delay_ms, 0));
}

static void scout_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    const wiring *w = state;
    store *s = store_open(ctx, w->options, 0);
    s->begin(ctx, s, hash_text(0, w->options->machine));
    s->rollback(ctx, s);
    must(ctx, belay_send(ctx, belay_parent(ctx), WORKING, NULL, 0));
}

/* A refusal lasts until a person acts, and many failed logins may lock the account. */
static const belay_rule scout_rules[] = {
    {.kind = "db.unusable",
     .decision = BELAY_RESTART,
     .backoff_min_ms = 1000,
     .backoff_max_ms = 300000},
    {.kind = "db", .decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 2000},
};

static const belay_props scout_props = {
    .start = scout_start,
    .receive = scout_receive,
    .state_size = sizeof(wiring),
    .wrapper = &(const belay_strategy){BELAY_RULES(scout_rules)},
    .placement = BELAY_OWN_THREAD,
};

static void turn_to(belay_ctx *ctx, failover *f, size_t index)
{
    f->wiring.database = index;
    f->failures = 0;
    belay_log(ctx, BELAY_WARN, "turning to %s", f->wiring.options->databases[index].name);
    if (index > 0 && !f->scout.id) {
        char name[32]; /* The one before may not have stopped yet. */
        snprintf(name, sizeof name, "scout-%u", ++f->scouts);
        /* A database may answer and still fail every write, as when its disk is full. So the wait
         * doubles each time that going back to it has come to nothing. */
        f->scout_delay_ms =
            LESSER(GREATER(2 * f->scout_delay_ms, SCOUT_DELAY_MS), SCOUT_DELAY_MAX_MS);
        const scout_args args = {f->wiring, f->scout_delay_ms};
        must(ctx, belay_spawn(ctx, &scout_props, name, &args, sizeof args, &f->scout));
    } else if (index == 0 && f->scout.id) {
        must(ctx, belay_stop(ctx, f->scout));
        f->scout.id = 0;
    }
}

void failover_decide(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    failover *f = state;
    const options *o = f->wiring.options;
    uint64_t now_ns = belay_now_ns(ctx) + 1;
    f->down_since_ns = f->down_since_ns ? f->down_since_ns : now_ns;
    f->failures++;

    bool alone = o->database_count == 1;
    bool outage = belay_failure_is(c->failure, "db.outage");
    bool hung = belay_failure_is(c->failure, "db.outage.timeout");
    f->refusals = outage ? 0 : f->refusals + 1;
    bool all_refuse = f->refusals >= o->database_count;
    bool all_tried = f->failovers + 1 >= o->database_count;
    bool out_of_time = o->retry_for_ms && (now_ns - f->down_since_ns) / 1000000 >= o->retry_for_ms;

    *rule = try_again;
    if (!belay_failure_is(c->failure, "db") || all_refuse || (all_tried && out_of_time)) {
        *rule = (belay_rule){.decision = BELAY_ESCALATE};
    } else if (!alone && (hung || !outage || f->failures >= TRIES_BEFORE_FAILOVER)) {
        turn_to(ctx, f, (f->wiring.database + 1) % o->database_count);
        f->failovers++;
        rule->decision = BELAY_REPLACE;
        rule->args = &f->wiring;
        rule->args_size = sizeof f->wiring;
        /* A replacement starts a fresh backoff, which must not make a round of failures spin. */
        rule->backoff_min_ms = all_tried ? rule->backoff_max_ms / 2 : rule->backoff_min_ms;
    }
}

void failover_note_working(belay_ctx *ctx, failover *f, belay_ref sender)
{
    if (sender.id == f->writer.id) {
        f->down_since_ns = 0;
        f->failures = f->failovers = f->refusals = 0;
        f->scout_delay_ms = f->wiring.database == 0 ? 0 : f->scout_delay_ms;
    } else if (sender.id == f->scout.id) {
        f->refusals = 0;
        turn_to(ctx, f, 0);
        must(ctx, belay_replace(ctx, f->writer, NULL, &f->wiring, sizeof f->wiring));
    }
}
