#include "world.h"

#include "actor.h"

#include <stdio.h>

world_state world;
const char *const kinds[KINDS] = {"db", "db.connection", "parse", "state"};

static bool restarts(const belay_rule *rule)
{
    return rule->decision == BELAY_RESTART || rule->decision == BELAY_REPLACE;
}

belay_rule random_rule(uint64_t *random, const node *replacement)
{
    static const belay_decision decisions[] = {
        BELAY_RESUME,  BELAY_RESUME,  BELAY_RESUME, BELAY_RESTART,  BELAY_RESTART,  BELAY_RESTART,
        BELAY_RESTART, BELAY_REPLACE, BELAY_STOP,   BELAY_ESCALATE, BELAY_ESCALATE, BELAY_RESTART};
    belay_rule rule = {.decision = decisions[below(random, sizeof decisions / sizeof *decisions)]};
    if (restarts(&rule) || rule.decision == BELAY_RESUME)
        rule.retries = below(random, world.retries + 1);
    if (restarts(&rule) && one_in(random, 3))
        rule.backoff_min_ms = 1 + below(random, 2);
    rule.backoff_max_ms = 4 * rule.backoff_min_ms;
    if (restarts(&rule) && one_in(random, 3)) {
        rule.max_restarts = 1 + below(random, 4);
        rule.within_ms = below(random, 10);
        rule.give_up_ms = below(random, 10);
        rule.when_spent = (belay_decision)(BELAY_STOP + below(random, 3));
    }
    if (rule.decision == BELAY_REPLACE || rule.when_spent == BELAY_REPLACE) {
        rule.args = replacement;
        rule.args_size = sizeof replacement->index;
    }
    return rule;
}

/* A table for children serves several nodes, so it cannot name a replacement for any one. */
static void never_replace(belay_rule *rule)
{
    rule->decision = rule->decision == BELAY_REPLACE ? BELAY_RESTART : rule->decision;
    rule->when_spent = rule->when_spent == BELAY_REPLACE ? BELAY_STOP : rule->when_spent;
    rule->args = NULL;
    rule->args_size = 0;
}

static const belay_strategy *make_table(uint64_t *random, table *out, const node *wrapped)
{
    static const char *const matches[] = {"db",    "db.connection", "parse",
                                          "start", "kill",          "memory"};
    out->strategy.scope = wrapped ? BELAY_ONE_FOR_ONE : (belay_scope)below(random, 3);
    if (one_in(random, 3)) {
        out->strategy.max_restarts = 1 + below(random, 6);
        out->strategy.within_ms = below(random, 10);
    }
    if (one_in(random, 4)) {
        out->strategy.decide = actor_decide;
        return &out->strategy;
    }
    out->strategy.rules = out->rules;
    out->strategy.rule_count = 1 + below(random, RULES_MAX);
    for (size_t i = 0; i < out->strategy.rule_count; i++) {
        bool takes_all = i + 1 == out->strategy.rule_count && !one_in(random, 4);
        out->rules[i] = random_rule(random, wrapped ? wrapped : world.nodes);
        out->rules[i].kind = takes_all ? NULL : matches[below(random, 6)];
        if (!wrapped)
            never_replace(&out->rules[i]);
    }
    return &out->strategy;
}

static uint64_t key_by_size(const belay_msg *msg)
{
    return msg->size;
}

static void choose_options(uint64_t *random, belay_props *props)
{
    props->transactional = one_in(random, 3);
    props->start = props->transactional ? actor_start_transactional : actor_start;
    props->keep_children = one_in(random, 3);
    props->stop_in_order = one_in(random, 3);
    props->mailbox_mark_bytes = one_in(random, 3) ? 60 + below(random, 200) : 0;
    props->mailbox_max_bytes = one_in(random, 6) ? 400 : 0;
    props->stash_max = below(random, 4);
}

static void make_node(uint64_t *random, int index, belay_ref quarantine)
{
    node *self = &world.nodes[index];
    self->index = index;
    self->parent = (int)below(random, (unsigned)index + 1) - 1;
    if (self->parent >= 0 && world.nodes[self->parent].props.pool_size)
        self->parent = -1;
    (void)snprintf(self->name, sizeof self->name, "n%d", index);
    belay_props *props = &self->props;
    *props = (belay_props){.receive = actor_receive,
                           .stop = actor_stop,
                           .state_size = actor_state_size,
                           .temporary = one_in(random, 10),
                           .placement = one_in(random, 6) ? BELAY_OWN_THREAD : BELAY_SHARED};
    if (one_in(random, 2))
        props->quarantine = quarantine;
    if (!one_in(random, 5))
        props->strategy = make_table(random, &self->for_children, NULL);
    if (one_in(random, 3))
        props->wrapper = make_table(random, &self->wrapper, self);
    if (one_in(random, 6)) {
        props->pool_size = 1 + below(random, 3);
        props->pool_key = one_in(random, 2) ? key_by_size : NULL;
        props->pool_breaker = below(random, 3);
        props->pool_breaker_ms = props->pool_breaker ? 2 : 0;
    }
    self->other_props = *props;
    choose_options(random, props);
    choose_options(random, &self->other_props);
}

void world_create(uint64_t seed, bool starved, belay_ref quarantine)
{
    uint64_t random = seed;
    memset(&world, 0, sizeof world);
    world.seed = seed;
    world.starved = starved;
    world.node_count = 2 + (int)below(&random, NODES_MAX - 1);
    world.retries = below(&random, RETRIES_MAX + 1);
    world.fault_one_in = 4 + below(&random, 30);
    world.faults_left = (int)below(&random, 100);
    for (int i = 0; i < world.node_count; i++)
        make_node(&random, i, quarantine);
}

belay_ref random_ref(uint64_t *random)
{
    return (belay_ref){world.refs[below(random, (unsigned)world.node_count)]};
}

const belay_strategy *strategy_over(int index, bool wrapper)
{
    const node *self = &world.nodes[index];
    if (wrapper)
        return self->props.wrapper;
    if (self->props.pool_size)
        return self->props.strategy;
    return self->parent < 0 ? NULL : world.nodes[self->parent].props.strategy;
}
