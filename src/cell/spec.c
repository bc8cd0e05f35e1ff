/* Checking and copying props. Each runner remembers its latest specs, so that a million
 * actors with the same props share one. */
#include "cell/spec.h"

#include "base/error.h"
#include "base/layout.h"
#include "cell/system.h"

#include <stdio.h>

enum { RULES_MAX = 1024, NESTING_MAX = 16, STASH_DEFAULT = 1000, POOL_MAX = 1 << 20 };

typedef struct copier {
    belay_system *system;
    uint64_t layout;
    int depth;
} copier;

static belay_err copy_props(copier *c, const belay_props *given, belay__spec **out);

static char *copy_text(const copier *c, const char *text)
{
    char *copy = belay__malloc(belay__allocator_of(c->system), strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

/* Puts where it happened in front of the explanation, while there is room for both. */
static belay_err within(belay_err err, const char *field, size_t index)
{
    char inner[256];
    if (strlen(belay_last_error()) >= sizeof inner)
        return err;
    (void)snprintf(inner, sizeof inner, "%s", belay_last_error());
    return err == BELAY_EINVAL ? belay__error(err, "%s.rules[%zu].%s", field, index, inner) : err;
}

static belay_err copy_replacement(copier *c, const belay_props *props, const void *args,
                                  size_t size, belay__replacement **out)
{
    belay__replacement *self = belay__malloc(belay__allocator_of(c->system), sizeof *self + size);
    if (!self)
        return belay__no_memory();
    *self = (belay__replacement){.refcount = 1, .has_args = args != NULL, .args_size = size};
    if (args)
        memcpy(self->args, args, size);
    c->depth++;
    belay_err err = props ? copy_props(c, props, &self->spec) : BELAY_OK;
    c->depth--;
    if (err)
        belay__free(belay__allocator_of(c->system), self);
    else
        *out = self;
    return err;
}

static void free_plan(belay_system *system, const belay_strategy *strategy)
{
    if (!strategy)
        return;
    for (size_t i = 0; i < strategy->rule_count; i++) {
        belay__free(belay__allocator_of(system), (void *)strategy->rules[i].kind);
        belay__replacement_release(system, belay__strategy_of(strategy)->replacements[i]);
    }
    belay__free(belay__allocator_of(system), (void *)strategy);
}

static belay_err copy_rule(copier *c, const belay_strategy *strategy, const void *given,
                           belay_rule *rule, belay__replacement **replacement)
{
    belay_rule read;
    belay_err err = belay__layout_read(&read, sizeof read, given,
                                       belay__layout_size(c->layout, BELAY__RULE), "rule");
    const char *fault = err ? NULL : belay__rule_fault(&read);
    if (err || fault)
        return err ? err : belay__error(BELAY_EINVAL, "%s", fault);
    if (read.when_spent && !read.max_restarts && !read.give_up_ms && !strategy->max_restarts)
        return belay__error(BELAY_EINVAL, "when_spent: needs max_restarts or give_up_ms");
    if (read.kind) {
        read.kind = copy_text(c, read.kind);
        if (!read.kind)
            return belay__no_memory();
    }
    *rule = read;
    return read.props || read.args
               ? copy_replacement(c, read.props, read.args, read.args_size, replacement)
               : BELAY_OK;
}

static const char *strategy_fault(const belay_strategy *strategy, bool is_wrapper)
{
    if (strategy->rule_count > RULES_MAX)
        return "rule_count: is above 1024";
    if (strategy->rule_count && !strategy->rules)
        return "rules: is NULL, but rule_count is not 0";
    if (strategy->rules && !strategy->rule_count)
        return "rule_count: is 0, but rules is set; BELAY_RULES() sets both";
    if (strategy->decide && strategy->rule_count)
        return "decide: takes the place of rules, so give only one of them";
    if ((unsigned)strategy->scope > (is_wrapper ? BELAY_ONE_FOR_ONE : BELAY_REST_FOR_ONE))
        return is_wrapper ? "scope: a wrapper has only its own actor" : "scope: is not a scope";
    return NULL;
}

/* After a failure `*out` is still fit to be freed. */
static belay_err copy_strategy(copier *c, const belay_strategy *given, const char *field,
                               const belay_strategy **out)
{
    if (!given)
        return BELAY_OK;
    belay_strategy read;
    belay_err err = belay__layout_read(&read, sizeof read, given,
                                       belay__layout_size(c->layout, BELAY__STRATEGY), field);
    const char *fault = err ? NULL : strategy_fault(&read, strcmp(field, "wrapper") == 0);
    if (err || fault)
        return err ? err : belay__error(BELAY_EINVAL, "%s.%s", field, fault);

    size_t count = read.rule_count;
    belay__strategy *plan =
        belay__zalloc(belay__allocator_of(c->system),
                      sizeof *plan + count * (sizeof(belay_rule) + sizeof(belay__replacement *)));
    if (!plan)
        return belay__no_memory();
    belay_rule *rules = (belay_rule *)(plan + 1);
    plan->strategy = read;
    plan->strategy.rules = count ? rules : NULL;
    plan->replacements = (belay__replacement **)(rules + count);
    *out = &plan->strategy;
    for (size_t i = 0; i < count; i++) {
        const char *rule =
            (const char *)read.rules + i * belay__layout_size(c->layout, BELAY__RULE);
        err = copy_rule(c, &read, rule, &rules[i], &plan->replacements[i]);
        if (err)
            return within(err, field, i);
    }
    return BELAY_OK;
}

static const char *props_fault(const belay_props *props)
{
    bool elsewhere = props->placement >= BELAY_OWN_PROCESS;
    size_t ceiling = props->mailbox_max_bytes ? props->mailbox_max_bytes : BELAY__CEILING_DEFAULT;
    if ((unsigned)props->placement > BELAY_OTHER_NODE)
        return "placement: is not a placement";
    if (props->state_size > BELAY_SIZE_MAX)
        return "state_size: is above BELAY_SIZE_MAX";
    if (ceiling > BELAY__CEILING_MAX)
        return "mailbox_max_bytes: is above 8 GiB";
    if (props->mailbox_mark_bytes >= ceiling)
        return "mailbox_mark_bytes: must be below mailbox_max_bytes";
    if (props->pool_size > POOL_MAX)
        return "pool_size: is above 2^20";
    if (!props->pool_size && (props->pool_key || props->pool_breaker))
        return "pool_size: is 0, but pool_key or pool_breaker is set";
    if (props->pool_breaker_ms && !props->pool_breaker)
        return "pool_breaker_ms: needs pool_breaker";
    if (elsewhere && props->strategy && !props->pool_size)
        return "strategy: an actor in another process or node has no children";
    if (!elsewhere && (props->memory_limit_bytes || props->recycle_after || props->core_dumps))
        return "placement: memory_limit_bytes, recycle_after and core_dumps need BELAY_OWN_PROCESS";
    if (props->turn_timeout_ms && props->placement == BELAY_SHARED)
        return "placement: turn_timeout_ms needs BELAY_OWN_THREAD or BELAY_OWN_PROCESS";
    if ((props->placement == BELAY_OTHER_NODE) != (props->remote_name != NULL))
        return "remote_name: goes with BELAY_OTHER_NODE, and only with that";
    return NULL;
}

static belay__spec *new_spec(const copier *c, const belay_props *props)
{
    belay__spec *self = belay__zalloc(belay__allocator_of(c->system), sizeof *self);
    if (!self)
        return NULL;
    belay__store_relaxed(self->refcount, 1);
    self->layout = c->layout;
    self->state_bytes = props->placement < BELAY_OWN_PROCESS ? props->state_size : 0;
    self->is_limited = props->mailbox_max_bytes || props->mailbox_mark_bytes;
    /* A temporary actor seldom fails twice, so its wrapper's record can wait for the first time. */
    self->needs_extra = props->mailbox_mark_bytes || props->pool_size || props->notify_drain ||
                        (props->wrapper && !props->temporary) || props->placement != BELAY_SHARED;
    self->props = *props;
    self->props.strategy = self->props.wrapper = NULL;
    self->props.remote_name = NULL;
    if (!props->mailbox_max_bytes)
        self->props.mailbox_max_bytes = BELAY__CEILING_DEFAULT;
    if (!props->stash_max)
        self->props.stash_max = STASH_DEFAULT;
    return self;
}

static belay_err copy_actor(copier *c, const belay_props *props, belay__spec **out)
{
    belay__spec *self = new_spec(c, props);
    if (!self)
        return belay__no_memory();
    belay_err err = copy_strategy(c, props->strategy, "strategy", &self->props.strategy);
    if (!err)
        err = copy_strategy(c, props->wrapper, "wrapper", &self->props.wrapper);
    if (!err && self->props.wrapper && self->props.wrapper->decide &&
        props->placement >= BELAY_OWN_PROCESS)
        err = belay__error(BELAY_EINVAL,
                           "wrapper.decide: needs the state, which is in another process");
    if (!err && props->remote_name) {
        self->props.remote_name = copy_text(c, props->remote_name);
        err = self->props.remote_name ? BELAY_OK : belay__no_memory();
    }
    if (err)
        belay__spec_release(c->system, self);
    else
        *out = self;
    return err;
}

static belay_err copy_pool(copier *c, const belay_props *props, belay__spec **out)
{
    belay_props worker = *props;
    worker.pool_size = worker.pool_breaker = 0;
    worker.pool_key = NULL;
    bool has_decider = props->strategy && props->strategy->decide;
    belay__spec *self =
        new_spec(c, &(belay_props){.state_size = has_decider ? props->state_size : 0,
                                   .temporary = props->temporary,
                                   .keep_children = true,
                                   .mailbox_max_bytes = props->mailbox_max_bytes,
                                   .mailbox_mark_bytes = props->mailbox_mark_bytes,
                                   .pool_size = props->pool_size,
                                   .pool_key = props->pool_key,
                                   .pool_breaker = props->pool_breaker,
                                   .pool_breaker_ms = props->pool_breaker_ms});
    if (!self)
        return belay__no_memory();
    belay_err err = copy_actor(c, &worker, &self->worker);
    if (!err)
        err = copy_strategy(c, props->strategy, "strategy", &self->props.strategy);
    if (err)
        belay__spec_release(c->system, self);
    else
        *out = self;
    return err;
}

static belay_err copy_props(copier *c, const belay_props *given, belay__spec **out)
{
    if (c->depth > NESTING_MAX)
        return belay__error(BELAY_EINVAL,
                            "props: replacements nest more than 16 deep; a cycle needs a decider");
    belay_props props;
    belay_err err = belay__layout_read(&props, sizeof props, given,
                                       belay__layout_size(c->layout, BELAY__PROPS), "props");
    const char *fault = err ? NULL : props_fault(&props);
    if (err || fault)
        return err ? err : belay__error(BELAY_EINVAL, "%s", fault);
    err = props.pool_size ? copy_pool(c, &props, out) : copy_actor(c, &props, out);
    if (!err)
        memcpy(&(*out)->given, &props, sizeof props);
    return err;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* Replacements are not compared, so a rule that has one is never the same. */
static bool same_rule(const belay_rule *a, const belay_rule *b)
{
    return same_text(a->kind, b->kind) && a->decision == b->decision &&
           a->max_restarts == b->max_restarts && a->within_ms == b->within_ms &&
           a->give_up_ms == b->give_up_ms && a->when_spent == b->when_spent &&
           a->retries == b->retries && a->log_level == b->log_level &&
           a->backoff_min_ms == b->backoff_min_ms && a->backoff_max_ms == b->backoff_max_ms &&
           !a->props && !a->args && !b->props && !b->args && !b->args_size;
}

static bool same_strategy(const belay_strategy *a, const belay_strategy *b)
{
    if (!a || !b)
        return a == b;
    if (a->rule_count != b->rule_count || (b->rule_count && !b->rules) || a->decide != b->decide ||
        a->scope != b->scope || a->max_restarts != b->max_restarts || a->within_ms != b->within_ms)
        return false;
    for (size_t i = 0; i < a->rule_count; i++)
        if (!same_rule(&a->rules[i], &b->rules[i]))
            return false;
    return true;
}

static bool describes(const belay__spec *self, const belay_props *props)
{
    const belay_props *ours = self->worker ? &self->worker->props : &self->props;
    /* Padding that differs only costs another copy. */
    return memcmp((const char *)&self->given, (const char *)props, sizeof *props) == 0 &&
           same_strategy(ours->strategy, props->strategy) &&
           same_strategy(ours->wrapper, props->wrapper) &&
           same_text(ours->remote_name, props->remote_name);
}

belay_err belay__spec_get(belay__runner *r, uint64_t layout, const belay_props *props,
                          belay__spec **out)
{
    copier c = {r->system, layout, 0};
    if (layout != BELAY_LAYOUT)
        return copy_props(&c, props, out);
    uint64_t hash =
        (uintptr_t)props->receive + (uintptr_t)props->start * 3 + (uintptr_t)props->strategy;
    belay__spec **slot = &r->specs[(hash * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BELAY__SPEC_SLOTS];
    if (!*slot || !describes(*slot, props)) {
        belay__spec *fresh;
        belay_err err = copy_props(&c, props, &fresh);
        if (err)
            return err;
        belay__spec_release(r->system, *slot);
        *slot = fresh;
    }
    *out = belay__spec_retain(*slot);
    return BELAY_OK;
}

belay_err belay__spec_for_root(belay_system *system, belay__spec **out)
{
    /* These props are in our layout, but all that they point to is in the caller's. */
    return copy_actor(&(copier){system, system->layout, 0},
                      &(belay_props){.strategy = system->config.strategy}, out);
}

belay_err belay__spec_add_decider(belay_system *system, const belay__spec *pool,
                                  belay_decide_fn *decide, belay__spec **out)
{
    belay_props props = pool->props;
    props.strategy = &(belay_strategy){.decide = decide};
    belay_err err = copy_actor(&(copier){system, BELAY_LAYOUT, 0}, &props, out);
    if (err)
        return err;
    (*out)->given = pool->given;
    (*out)->is_limited = pool->is_limited;
    (*out)->worker = belay__spec_retain(pool->worker);
    return BELAY_OK;
}

void belay__spec_release(belay_system *system, belay__spec *self)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    if (!self || atomic_fetch_sub_explicit(&self->refcount, 1, memory_order_acq_rel) > 1)
        return;
    free_plan(system, self->props.strategy);
    free_plan(system, self->props.wrapper);
    belay__spec_release(system, self->worker);
    belay__free(belay__allocator_of(system), (void *)self->props.remote_name);
    belay__free(belay__allocator_of(system), self);
}

belay_err belay__replacement_create(belay__runner *r, uint64_t layout, const belay_props *props,
                                    const void *args, size_t args_size,
                                    belay__replacement **replacement)
{
    return copy_replacement(&(copier){r->system, layout, 0}, props, args, args_size, replacement);
}

belay__replacement *belay__replacement_retain(belay__replacement *self)
{
    /* Relaxed: the caller is a holder already. */
    if (self)
        atomic_fetch_add_explicit(&self->refcount, 1, memory_order_relaxed);
    return self;
}

void belay__replacement_release(belay_system *system, belay__replacement *self)
{
    /* As in belay__spec_release. */
    if (!self || atomic_fetch_sub_explicit(&self->refcount, 1, memory_order_acq_rel) > 1)
        return;
    belay__spec_release(system, self->spec);
    belay__free(belay__allocator_of(system), self);
}
