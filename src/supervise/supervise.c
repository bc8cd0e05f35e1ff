#include "supervise/supervise.h"

#include "base/error.h"
#include "base/layout.h"
#include "mailbox/sysmsg.h"
#include "mailbox/transaction.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "supervise/blame.h"
#include "supervise/children.h"
#include "supervise/group.h"
#include "supervise/lifecycle.h"
#include "supervise/replace.h"
#include "supervise/verdict.h"

/* One strategy's judgement of one failure. */
typedef struct judgement {
    belay__cell *child;
    belay__incident *incident;
    belay__record **record;
    belay__facts facts;
    belay_rule decided; /* by a decider */
    int rule;
    belay__replacement *replacement; /* held */
    belay__verdict verdict;
    bool reverts; /* the verdict is to go back to what belay_replace() replaced */
    belay__directive *inline_directive; /* where the child waits for its directive; or NULL */
} judgement;

static const belay_rule no_rule = {.decision = BELAY_UNDECIDED};

/* A record that suits the strategy, made if need be; NULL when memory has run out. */
static belay__record *record_for(belay__runner *r, belay__record **slot,
                                 const belay_strategy *strategy)
{
    size_t windows = strategy->decide ? BELAY__DECIDER_WINDOWS : strategy->rule_count;
    if (*slot && (*slot)->window_count >= windows)
        return *slot;
    belay__record *record = belay__zalloc(belay__allocator_of(r->system),
                                          sizeof *record + windows * sizeof *record->windows);
    if (!record)
        return NULL;
    record->window_count = windows;
    belay__free(belay__allocator_of(r->system), *slot);
    *slot = record;
    return record;
}

/* A decider from a later release fills in a longer rule than ours, so it gets room for that. */
static belay_err call_decider(belay__runner *r, judgement *t, const belay_case *facts)
{
    size_t size = belay__layout_size(r->cell->spec->layout, BELAY__RULE);
    belay_rule *rule =
        size > sizeof *rule ? belay__zalloc(belay__allocator_of(r->system), size) : &t->decided;
    if (!rule) {
        belay__borrowed_release(r);
        return belay__no_memory();
    }
    r->turn.borrowed_incident = belay__incident_retain(t->incident);
    belay__turn_call(&r->ctx, &(belay__call){BELAY__HOOK_DECIDE, r->cell->state,
                                             .decide = {t->facts.strategy->decide, facts, rule}});
    belay__borrowed_release(r);
    if (rule == &t->decided)
        return BELAY_OK;
    belay_err err = belay__layout_read(&t->decided, sizeof t->decided, rule, size, "rule");
    belay__free(belay__allocator_of(r->system), rule);
    return err;
}

static const char *ask_decider(belay__runner *r, judgement *t, const belay__record *record)
{
    belay_msg msg;
    belay_case facts = {
        .child = belay__cell_ref(t->child),
        .failure = &t->incident->failure,
        .attempts = t->facts.attempts,
        .failures = record->failures,
        .restarts = record->restarts,
        .streak = record->streak,
        .streak_ms =
            record->streak ? (t->facts.now_ns - record->streak_began_ns) / BELAY__NS_PER_MS : 0,
    };
    if (t->child->failed) {
        msg = belay__envelope_view(t->child->failed);
        r->turn.borrowed_envelope = belay__envelope_create(&r->ctx.cache, &msg, msg.sender);
        if (!r->turn.borrowed_envelope)
            return "out of memory";
        msg.data = belay__envelope_view(r->turn.borrowed_envelope).data;
        facts.msg = &msg;
    }
    const char *fault = call_decider(r, t, &facts) ? belay_last_error() : NULL;
    t->decided.kind = NULL;
    const belay_rule *rule = &t->decided;
    if (!fault && rule->decision)
        fault = belay__rule_fault(rule);
    if (!fault && (rule->props || rule->args) &&
        belay__replacement_create(r, r->cell->spec->layout, rule->props, rule->args,
                                  rule->args_size, &t->replacement))
        fault = belay_last_error();
    return belay__turn_close(r) ? r->ctx.failure.text : fault;
}

static void choose_rule(belay__runner *r, judgement *t)
{
    const belay_strategy *strategy = t->facts.strategy;
    t->facts.rule = &no_rule;
    t->rule = -1;
    if (strategy->decide) {
        const belay__record *record = record_for(r, t->record, strategy);
        const char *fault = record ? ask_decider(r, t, record) : "out of memory";
        if (fault)
            belay__log_here(r, BELAY_ERROR, "its decider gave no verdict: %s", fault);
        else
            t->facts.rule = &t->decided;
        return;
    }
    t->rule = belay__policy_match(strategy, &t->incident->failure);
    if (t->rule < 0)
        return;
    t->facts.rule = &strategy->rules[t->rule];
    t->facts.window = (size_t)t->rule;
    if (t->facts.rule->props || t->facts.rule->args)
        t->replacement =
            belay__replacement_retain(belay__strategy_of(strategy)->replacements[t->rule]);
}

/* Fills in the facts that tell for how long the child was up. */
static void read_times(judgement *t)
{
    belay__cell_lock(t->child);
    if (t->child->extra) {
        t->facts.started_ns = belay__load_relaxed(t->child->extra->supervision.started_ns);
        t->facts.ended_ns = belay__load_relaxed(t->child->extra->supervision.ended_ns);
    }
    belay__cell_unlock(t->child);
}

static void judge(belay__runner *r, judgement *t, const belay_strategy *strategy, bool temporary)
{
    const belay__incident *incident = t->incident;
    bool its_own = incident->levels_up == 0;
    t->facts = (belay__facts){
        .strategy = strategy,
        .now_ns = *t->record || strategy->decide ? belay__now(r->system) : 0,
        .attempts = its_own ? incident->attempts : 0,
        .at_start = its_own && incident->failure.at_start,
        .state_lost = its_own && incident->failure.state_lost,
        .temporary = temporary,
    };
    choose_rule(r, t);
    if (*t->record)
        read_times(t);
    belay__record clean = {0}, *record = *t->record;
    if (belay__policy_needs_record(&t->facts)) {
        t->facts.now_ns = record ? t->facts.now_ns : belay__now(r->system);
        t->facts.chance = belay__random(&r->random);
        record = record_for(r, t->record, strategy);
    } else if (!record) {
        record = &clean;
    }
    /* A budget that cannot be counted is taken as spent. */
    t->verdict = record ? belay__policy_judge(&t->facts, record) : belay__policy_spent(&t->facts);
}

/* A failed start that would stop the child, or for which its parent has no rule, undoes the
 * belay_replace() that led to it. */
static void consider_revert(const belay__runner *r, judgement *t)
{
    bool has_no_rule = t->child != r->cell && !t->facts.rule->decision;
    if (!t->facts.at_start || !(t->verdict.decision == BELAY_STOP || has_no_rule) ||
        !belay__replacement_can_revert(t->child))
        return;
    belay__replacement_release(r->system, t->replacement);
    t->replacement = NULL;
    t->reverts = true;
    t->verdict = (belay__verdict){.decision = BELAY_REPLACE,
                                  .spent = t->verdict.spent,
                                  .alone = true,
                                  .budget_left = BELAY__UNLIMITED};
}

static uint8_t what_matched(const judgement *t)
{
    const char *kind = t->facts.rule->kind;
    if (t->facts.strategy->decide)
        return BELAY__MATCHED_DECIDER;
    if (!kind)
        return BELAY__MATCHED_ALL;
    return strcmp(kind, "start") == 0 ? BELAY__MATCHED_START : (uint8_t)strlen(kind);
}

static void announce(belay__runner *r, const judgement *t)
{
    belay_decision chosen = t->facts.rule->decision ? t->facts.rule->decision : BELAY_ESCALATE;
    uint64_t delay_ms = t->verdict.delay_ns / BELAY__NS_PER_MS;
    belay__step *step = belay__incident_add(t->incident, t->child != r->cell);
    if (step) {
        step->supervisor = belay__cell_ref(r->cell);
        step->delay_ms = delay_ms;
        step->rule = (int16_t)t->rule;
        step->matched = what_matched(t);
        step->chosen = (uint8_t)chosen;
        step->decision = t->verdict.decision;
        step->spent = t->verdict.spent;
        step->retry = t->verdict.retry;
        t->incident->log_level = (uint8_t)t->facts.rule->log_level;
    }
    if (r->system->config.on_event)
        belay__emit(r, &(belay_event){.type = BELAY_EVENT_DECIDED,
                                      .actor = belay__cell_ref(t->child),
                                      .supervisor = belay__cell_ref(r->cell),
                                      .failure = &t->incident->failure,
                                      .rule = t->rule,
                                      .chosen = chosen,
                                      .decision = t->verdict.decision,
                                      .delay_ms = delay_ms});
    if (t->verdict.decision != BELAY_ESCALATE)
        belay__incident_conclude(r, t->incident, NULL);
}

/* The directive that carries out the verdict for the child that failed. */
static belay__directive directive_for(const judgement *t)
{
    const belay__verdict *verdict = &t->verdict;
    unsigned what = verdict->decision == BELAY_STOP     ? BELAY__DIRECTIVE_STOP
                    : verdict->decision == BELAY_RESUME ? BELAY__DIRECTIVE_RESUME
                                                        : BELAY__DIRECTIVE_RESTART;
    bool replaces = verdict->decision == BELAY_REPLACE;
    /* A rule that always replaces has only its own budget to end a loop. */
    if (replaces && verdict->spent && *t->record)
        belay__record_renew(*t->record);
    return (belay__directive){
        .cause = t->incident,
        .replacement = replaces ? t->replacement : NULL,
        .delay_ns = verdict->delay_ns,
        .budget_left = replaces && verdict->spent ? BELAY__UNLIMITED : verdict->budget_left,
        .bits = (uint16_t)(what | (verdict->retry ? BELAY__DIRECTIVE_RETRY : 0) |
                           (t->reverts ? BELAY__DIRECTIVE_REVERT : 0) |
                           (what == BELAY__DIRECTIVE_RESUME ? 0 : BELAY__DIRECTIVE_VERDICT)),
    };
}

static bool is_undisturbed(const belay__cell *cell)
{
    enum {
        BUSY = BELAY__IS_POSTPONING | BELAY__IS_DEFERRING | BELAY__IS_STOPPING_CHILDREN |
               BELAY__IS_ESCALATING
    };
    return !(belay__cell_key(cell) & BELAY__HAS_SYSMSGS) && !(cell->flags & BUSY);
}

/* Gives the directive straight to a child that waits for it on this thread. Returns false if the
 * directive has to be queued instead. */
static bool hand_over(const judgement *t, const belay__directive *directive)
{
    if (!t->inline_directive || directive->replacement || directive->bits & BELAY__DIRECTIVE_STOP ||
        !is_undisturbed(t->child))
        return false;
    t->inline_directive->cause = directive->cause;
    t->inline_directive->delay_ns = directive->delay_ns;
    t->inline_directive->budget_left = directive->budget_left;
    t->inline_directive->bits = directive->bits;
    return true;
}

static bool ask_wrapper(belay__runner *r, belay__directive *inline_directive)
{
    belay__cell *cell = r->cell;
    const belay_props *props = &cell->spec->props;
    /* It wraps the actor's own behaviour, so what a child escalates passes it by. */
    if (!props->wrapper || !cell->extra || cell->flags & BELAY__IS_ESCALATING)
        return false;
    judgement t = {.child = cell,
                   .incident = cell->incident,
                   .record = &cell->extra->supervision.wrapper_record,
                   .inline_directive = inline_directive};
    judge(r, &t, props->wrapper, props->temporary);
    consider_revert(r, &t);
    if (t.facts.rule->decision)
        announce(r, &t);
    belay__directive directive = directive_for(&t);
    bool decided = t.verdict.decision != BELAY_ESCALATE;
    if (decided && !hand_over(&t, &directive)) {
        if (t.verdict.decision == BELAY_RESUME)
            belay__direct(r, belay__cell_ref(cell), directive.bits);
        else
            belay__directive_send(r, belay__cell_ref(cell), &directive);
    }
    belay__replacement_release(r->system, t.replacement);
    return decided;
}

/* Finds the other children that the verdict is for. Without any, `first` is NULL. */
static belay__group_walk plan_group(belay__runner *r, const judgement *t)
{
    belay_scope scope = t->facts.strategy->scope;
    belay_decision decision = t->verdict.decision;
    /* If the child has been told to stop, so has its group. */
    if (scope == BELAY_ONE_FOR_ONE || t->verdict.alone || t->facts.temporary ||
        decision == BELAY_ESCALATE || t->child->notes & BELAY__NOTE_STOPPED)
        return (belay__group_walk){0};
    belay__cell *first = scope == BELAY_ALL_FOR_ONE ? belay__oldest_child(r) : t->child;
    return belay__group_plan(r, first, decision != BELAY_STOP);
}

/* Returns false if some sibling's budget is spent. */
static bool charge_group(belay__runner *r, const judgement *t, const belay__group_walk *walk)
{
    if (t->verdict.decision == BELAY_STOP || t->verdict.spent ||
        !belay__policy_is_limited(&t->facts))
        return true;
    for (belay__cell *child = NULL; (child = belay__group_next(r, walk, child));) {
        if (child == t->child || child->notes & (BELAY__NOTE_STOPPED | BELAY__NOTE_TEMPORARY))
            continue;
        belay__record *record = record_for(r, &child->record, t->facts.strategy);
        if (!record || !belay__policy_charge(&t->facts, record, t->verdict.delay_ns))
            return false;
    }
    return true;
}

static void apply_verdict(belay__runner *r, const judgement *t, const belay__group_walk *walk)
{
    belay__directive directive = directive_for(t);
    if (walk->first && !t->reverts)
        belay__group_direct(r, walk, t->child, &directive);
    else if (!hand_over(t, &directive))
        belay__child_direct(r, t->child, &directive);
}

static void escalate(belay__runner *r, belay__cell *child)
{
    belay__cell *cell = r->cell;
    child->notes |= BELAY__NOTE_ESCALATED;
    cell->incident = belay__incident_escalate(r->system, child->incident);
    if (belay__extra_get(r))
        belay__failure_rate_fail(&cell->extra->failure_rate,
                                 belay__incident_time(r->system, cell->incident));
    belay__emit_life(r, BELAY_EVENT_FAILED, &cell->incident->failure, 0);
    cell->flags |= BELAY__IS_ESCALATING;
    belay__life_advance(r, BELAY__ON_FAILURE);
    cell->flags &= (uint16_t)~BELAY__IS_ESCALATING;
}

static void decide_about(belay__runner *r, belay__cell *child, belay__directive *inline_directive)
{
    belay__cell *cell = r->cell;
    const belay_strategy *strategy = cell->spec->props.strategy;
    judgement t = {.child = child,
                   .incident = child->incident,
                   .record = &child->record,
                   .inline_directive = inline_directive};
    judge(r, &t, strategy ? strategy : &belay__default_strategy,
          child->notes & BELAY__NOTE_TEMPORARY);
    belay__group_walk walk = plan_group(r, &t);
    if (walk.first && !charge_group(r, &t, &walk)) {
        t.verdict = belay__policy_spent(&t.facts);
        walk = plan_group(r, &t);
    }
    consider_revert(r, &t);
    announce(r, &t);
    if (t.verdict.decision == BELAY_ESCALATE)
        escalate(r, child);
    else
        apply_verdict(r, &t, &walk);
    if (t.replacement)
        belay__replacement_release(r->system, t.replacement);
}

/* Whether this worker can act for `parent` now. A decider is a callback, so it needs a turn. */
static bool can_decide_inline(const belay__runner *r, const belay__cell *parent)
{
    if (belay__key_owner(belay__cell_key(parent)) != r->owner)
        return false;
    const belay_strategy *strategy = parent->spec->props.strategy;
    return is_undisturbed(parent) && belay__life_is_active(belay__cell_life(parent)) &&
           !(strategy && strategy->decide);
}

static void tell_parent(belay__runner *r, belay__directive *inline_directive)
{
    belay__cell *cell = r->cell, *parent = belay__cell_or_null(r->system, cell->parent);
    if (cell->child_count)
        belay__children_suspend(r);
    if (!parent) {
        belay__incident_conclude(r, cell->incident, "past the root, so the system stops");
        r->system->end_cause = belay__incident_retain(cell->incident);
        belay__direct(r, r->system->root, BELAY__DIRECTIVE_STOP);
    } else if (inline_directive && can_decide_inline(r, parent)) {
        r->cell = parent;
        decide_about(r, cell, inline_directive);
        r->cell = cell;
    } else {
        belay__report(r, cell, BELAY__REPORT_FAILED);
    }
}

belay__life_event belay__supervise_self(belay__runner *r)
{
    const belay__cell *cell = r->cell;
    bool waits = belay__owner_is_worker(r->owner) &&
                 belay__cell_life(cell).phase == BELAY__RUNNING &&
                 cell->spec->props.placement == BELAY_SHARED && is_undisturbed(cell);
    belay__directive verdict = {0};
    if (!ask_wrapper(r, waits ? &verdict : NULL))
        tell_parent(r, waits ? &verdict : NULL);
    if (!verdict.bits)
        return BELAY__ON_NOTHING;
    belay__sysmsg sysmsg = {.event = BELAY__ON_RESUME, .bits = verdict.bits};
    if (!(verdict.bits & BELAY__DIRECTIVE_RESUME)) {
        sysmsg.event = BELAY__ON_RESTART;
        sysmsg.directive = belay__directive_create(r, &verdict);
    }
    return belay__verdict_accept(r, &sysmsg);
}

void belay__supervise_child(belay__runner *r, belay__cell *child)
{
    if (!belay__life_is_active(belay__cell_life(r->cell))) {
        r->cell->flags |= BELAY__IS_POSTPONING;
        return;
    }
    decide_about(r, child, NULL);
    child->notes &= (uint8_t)~BELAY__NOTE_UNDECIDED;
}

void belay__supervise_postponed(belay__runner *r)
{
    for (belay__cell *child = belay__oldest_child(r); child; child = belay__next_child(r, child))
        if (child->notes & BELAY__NOTE_UNDECIDED)
            belay__supervise_child(r, child);
    if (!belay__life_is_active(belay__cell_life(r->cell)))
        return;
    r->cell->flags &= (uint16_t)~BELAY__IS_POSTPONING;
    if (belay__group_is_busy(r->cell))
        belay__group_advance(r);
}
