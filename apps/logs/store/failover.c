#include "store/failover.h"

#include "store/store.h"

#include <stdio.h>

enum { TRIES_BEFORE_FAILOVER = 2, PROBE_DELAY_MS = 500, PROBE_DELAY_MAX_MS = 60000 };

static const belay_rule try_again = {
    .kind = "db",
    .decision = BELAY_RESTART,
    .retries = UINT32_MAX,
    .backoff_min_ms = 100,
    .backoff_max_ms = 2000,
};

/* == The probe: connects to the first database until it can begin a transaction there == */

typedef struct probe_args {
    stage_args args;
    uint64_t delay_ms;
} probe_args;

static void probe_start(belay_ctx *ctx, void *state, const void *args)
{
    keep_stage_args(ctx, state, args);
    must(ctx, belay_timer_start(ctx, 0, ((const probe_args *)args)->delay_ms, 0));
}

static void probe_receive(belay_ctx *ctx, void *state, const belay_msg *msg)
{
    (void)msg;
    const stage_args *w = state;
    store *s = store_open(ctx, w->options, 0);
    s->begin(ctx, s, hash_text(0, w->options->machine));
    s->rollback(ctx, s);
    must(ctx, belay_send(ctx, belay_parent(ctx), WORKING, NULL, 0));
}

/* A refusal lasts until a person acts, and many failed logins may lock the account. */
static const belay_rule probe_rules[] = {
    {.kind = "db.unusable",
     .decision = BELAY_RESTART,
     .backoff_min_ms = 1000,
     .backoff_max_ms = 300000},
    {.kind = "db", .decision = BELAY_RESTART, .backoff_min_ms = 100, .backoff_max_ms = 2000},
};

static const belay_props probe_props = {
    .start = probe_start,
    .receive = probe_receive,
    .state_size = sizeof(stage_args),
    .wrapper = &(const belay_strategy){BELAY_RULES(probe_rules)},
    .placement = BELAY_OWN_THREAD,
};

/* == The strategy == */

static void switch_to(belay_ctx *ctx, failover *f, size_t index)
{
    f->args.database = index;
    f->failures = 0;
    belay_log(ctx, BELAY_WARN, "turning to %s", f->args.options->databases[index].name);
    if (index > 0 && !f->probe.id) {
        char name[32]; /* Numbered, since the previous probe may not have stopped yet. */
        snprintf(name, sizeof name, "probe-%u", ++f->probes);
        /* A database may answer and still fail every write, as when its disk is full. So the wait
         * doubles each time that going back to it has come to nothing. */
        f->probe_delay_ms =
            LESSER(GREATER(2 * f->probe_delay_ms, PROBE_DELAY_MS), PROBE_DELAY_MAX_MS);
        const probe_args args = {f->args, f->probe_delay_ms};
        must(ctx, belay_spawn(ctx, &probe_props, name, &args, sizeof args, &f->probe));
    } else if (index == 0 && f->probe.id) {
        must(ctx, belay_stop(ctx, f->probe));
        f->probe.id = 0;
    }
}

void failover_decide(belay_ctx *ctx, void *state, const belay_case *c, belay_rule *rule)
{
    failover *f = state;
    const options *o = f->args.options;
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
        switch_to(ctx, f, (f->args.database + 1) % o->database_count);
        f->failovers++;
        rule->decision = BELAY_REPLACE;
        rule->args = &f->args;
        rule->args_size = sizeof f->args;
        /* A replacement starts its backoff from the minimum. Once every database has failed, that
         * is raised, or the writer would go round them without a pause. */
        rule->backoff_min_ms = all_tried ? rule->backoff_max_ms / 2 : rule->backoff_min_ms;
    }
}

void failover_note_working(belay_ctx *ctx, failover *f, belay_ref sender)
{
    if (sender.id == f->writer.id) {
        f->down_since_ns = 0;
        f->failures = f->failovers = f->refusals = 0;
        f->probe_delay_ms = f->args.database == 0 ? 0 : f->probe_delay_ms;
    } else if (sender.id == f->probe.id) {
        f->refusals = 0;
        switch_to(ctx, f, 0);
        must(ctx, belay_replace(ctx, f->writer, NULL, &f->args, sizeof f->args));
    }
}
