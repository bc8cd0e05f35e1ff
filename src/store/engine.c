#include "store/engine.h"

#include "cell/names.h"
#include "mailbox/ask.h"
#include "mailbox/deliver.h"
#include "observe/events.h"
#include "observe/incident.h"
#include "os/fault.h"
#include "rules/policy.h"
#include "store/turn.h"

/* The time of day at which a seeded system begins: the start of the year 2030. */
#define SEEDED_EPOCH_MS UINT64_C(1893456000000)

/* A callback has to tell the watchdog before it reaches into the runtime. False if it has been
 * abandoned. Pass `*was_in_callback` to leave() afterwards. */
static bool enter(belay_ctx *ctx, bool *was_in_callback)
{
    *was_in_callback = belay__load_relaxed(ctx->in_callback);
    return !*was_in_callback || belay__ctx_enter(ctx, false);
}

static void leave(belay_ctx *ctx, bool was_in_callback)
{
    if (was_in_callback)
        belay__ctx_leave(ctx);
}

/* == Actors == */

belay_system *belay__engine_system(belay_ctx *ctx)
{
    const belay__runner *r = belay__runner_of(ctx);
    return r ? r->system : NULL;
}

bool belay__engine_is_in_callback(const belay_system *system)
{
    const belay__runner *r = belay__runner_current();
    return r && r->system == system;
}

uint64_t belay__engine_now_ns(belay_system *system)
{
    return belay__now(system);
}

uint64_t belay__engine_wall_ms(belay_system *system)
{
    if (system && belay__engine_is_seeded(system))
        return SEEDED_EPOCH_MS + belay__now(system) / BELAY__NS_PER_MS;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / BELAY__NS_PER_MS;
}

static bool post(belay_ctx *ctx, belay_ref to, const belay_msg *msg)
{
    bool was_in_callback, is_sent = false;
    if (enter(ctx, &was_in_callback)) {
        belay__envelope *envelope = belay__envelope_create(&ctx->cache, msg, msg->sender);
        if ((is_sent = envelope))
            belay__deliver((belay__runner *)ctx, to, envelope, BELAY__RESERVED | BELAY_NO_WAIT);
    }
    leave(ctx, was_in_callback);
    return is_sent;
}

bool belay__engine_wake(belay_ctx *ctx, belay_ref actor)
{
    return post(ctx, actor, &(belay_msg){.type = BELAY__WAKE});
}

/* Only its own node knows whether a foreign ask is still open. */
static bool is_awaiting(const belay_system *system, belay_ref ask)
{
    belay__store *store = belay__engine_store(system);
    unsigned char bytes[BELAY__ADDRESS_MAX];
    if (store && ask.id & BELAY__ROUTED_BIT)
        return belay__is_foreign_ask(store,
                                     belay__target_read(belay__store_address(store, ask, bytes)));
    return belay__engine_is_ask(ask) && belay__ask_is_open(system, ask);
}

void belay__engine_fail_ask(belay_ctx *ctx, belay_ref ask, belay_ref by, belay_err error,
                            const belay_failure *cause)
{
    if (!is_awaiting(((belay__runner *)ctx)->system, ask))
        return;
    belay_no_reply no_reply = {.error = error};
    if (cause)
        no_reply.cause = *cause;
    post(ctx, ask,
         &(belay_msg){
             .type = BELAY_NO_REPLY, .size = sizeof no_reply, .sender = by, .data = &no_reply});
}

void belay__engine_emit(belay_ctx *ctx, const belay_event *event)
{
    belay__runner *r = (belay__runner *)ctx;
    bool was_in_callback;
    if (event->type == BELAY_EVENT_STARTED && !r->system->config.on_event)
        return;
    if (enter(ctx, &was_in_callback))
        belay__emit(r, event);
    leave(ctx, was_in_callback);
}

bool belay__engine_is_alive(const belay_system *system, belay_ref actor)
{
    const belay__cell *cell = belay__cell_find(system, actor);
    return cell && belay__key_is(belay__cell_key(cell), actor);
}

bool belay__engine_is_ask(belay_ref ref)
{
    return belay__ref_is_ask(ref);
}

bool belay__engine_is_open_ask(const belay_system *system, belay_ref ref)
{
    return belay__ask_is_open(system, ref);
}

void belay__engine_path(belay_ctx *ctx, char *out, size_t room)
{
    const belay__runner *r = (const belay__runner *)ctx;
    belay__path_write(r->system, r->cell, out, room);
}

void belay__engine_log(belay__store *store, belay__slice name, belay_level level, const char *text)
{
    belay__log_source source = {{belay__name_hash(name)}, belay__name_hash(belay__name_kind(name))};
    if (!belay__log_admits(store->system, level, source))
        return;
    char path[BELAY__PATH_BYTES];
    belay__entity_path(store, name, path, sizeof path);
    belay__log_write(store->system, level, path, text);
}

/* == Contexts of entities == */

void belay__engine_ctx_open(belay_ctx *inner, belay__store *store, const belay__host *host)
{
    *inner = (belay_ctx){.host = host, .cache.heap = &store->turn_heap};
}

void belay__engine_ctx_close(belay_ctx *inner)
{
    belay__ctx_close(inner);
}

void belay__engine_call(belay_system *system, belay_ctx *inner, belay_ref entity,
                        const belay__call *call, size_t state_size, const belay_strategy *strategy,
                        _Atomic int *signo)
{
    belay__faults_witness(signo);
    if (system->interceptor)
        system->interceptor->call_entity(system->interceptor, inner, entity, call, state_size,
                                         strategy);
    else
        belay__turn_run(inner, call);
    belay__faults_witness(NULL);
}

const char *belay__engine_signal_kind(int signo, const char **meaning)
{
    const belay__signal_name *name = belay__signal_describe(signo, false);
    *meaning = name ? name->meaning : "a fatal signal";
    return name ? name->kind : "crash";
}

/* == Supervision == */

static size_t window_count(const belay_strategy *strategy)
{
    return strategy->decide ? 1 : strategy->rule_count;
}

size_t belay__engine_budgets_size(const belay_strategy *strategy)
{
    return sizeof(belay__record) + window_count(strategy) * sizeof(belay__window);
}

void belay__engine_describe(belay_system *system, const void *budgets, belay_case *facts)
{
    const belay__record *record = budgets;
    facts->failures = record->failures;
    facts->restarts = record->restarts;
    facts->streak = record->streak;
    if (record->streak)
        facts->streak_ms = (belay__now(system) - record->streak_began_ns) / BELAY__NS_PER_MS;
}

bool belay__engine_judge(belay_ctx *ctx, const belay_strategy *strategy, const belay_rule *decided,
                         void *budgets, belay__trial *trial)
{
    belay__runner *r = (belay__runner *)ctx;
    belay__record *record = budgets;
    record->window_count = window_count(strategy);
    trial->by_decider = strategy->decide && decided->decision;
    trial->rule = belay__policy_match(strategy, trial->failure);
    if (!trial->by_decider && trial->rule < 0) {
        strategy = &belay__default_strategy;
        trial->rule = belay__policy_match(strategy, trial->failure);
    }
    belay__facts facts = {.strategy = strategy,
                          .rule = trial->by_decider ? decided : &strategy->rules[trial->rule],
                          .window = trial->by_decider ? 0 : (size_t)trial->rule,
                          .now_ns = belay__now(r->system),
                          .chance = belay__random(&r->random),
                          .attempts = trial->attempts,
                          .at_start = trial->failure->at_start,
                          .state_lost = trial->failure->state_lost};
    belay__verdict verdict = belay__policy_judge(&facts, record);
    trial->rule_kind = facts.rule->kind;
    trial->chosen = facts.rule->decision;
    trial->decision = verdict.decision;
    trial->is_spent = verdict.spent;
    trial->retries = verdict.retry;
    trial->delay_ms = verdict.delay_ns / BELAY__NS_PER_MS;
    return trial->by_decider || belay__policy_needs_record(&facts);
}

static uint8_t what_matched(const belay__trial *trial)
{
    if (trial->by_decider || !trial->rule_kind)
        return trial->by_decider ? BELAY__MATCHED_DECIDER : BELAY__MATCHED_ALL;
    return strcmp(trial->rule_kind, "start") == 0 ? BELAY__MATCHED_START
                                                  : (uint8_t)strlen(trial->rule_kind);
}

void belay__engine_conclude(belay_ctx *ctx, const belay__trial *trial)
{
    belay__runner *r = (belay__runner *)ctx;
    belay__incident incident = {.attempts = trial->attempts,
                                .msg_type = trial->msg ? trial->msg->type : 0,
                                .step_count = 1,
                                .actor = trial->entity,
                                .time_ns = belay__now(r->system),
                                .failure = *trial->failure};
    incident.steps[0] = (belay__step){.supervisor = trial->supervisor,
                                      .delay_ms = trial->delay_ms,
                                      .rule = (int16_t)trial->rule,
                                      .levels_up = 1,
                                      .matched = what_matched(trial),
                                      .chosen = (uint8_t)trial->chosen,
                                      .decision = (uint8_t)trial->decision,
                                      .spent = trial->is_spent,
                                      .retry = trial->retries};
    belay__entity_path(belay__engine_store(r->system), trial->name, incident.path,
                       sizeof incident.path);
    belay__engine_emit(ctx, &(belay_event){.type = BELAY_EVENT_DECIDED,
                                           .actor = trial->entity,
                                           .supervisor = trial->supervisor,
                                           .failure = trial->failure,
                                           .rule = trial->rule,
                                           .chosen = trial->chosen,
                                           .decision = trial->decision,
                                           .delay_ms = trial->delay_ms});
    bool was_in_callback;
    if (enter(ctx, &was_in_callback))
        belay__incident_conclude(r, &incident, trial->ending);
    leave(ctx, was_in_callback);
}

const char *belay__engine_rule_fault(const belay_rule *rule)
{
    return belay__rule_fault(rule);
}

/* == The test kit == */

bool belay__engine_draws_fault(const belay__store *store, const char *what)
{
    const belay__interceptor *interceptor = store->system->interceptor;
    return interceptor && interceptor->draws_fault(interceptor, store->ref, what);
}

bool belay__engine_draws_sleep(const belay__store *store)
{
    const belay__interceptor *interceptor = store->system->interceptor;
    return interceptor && interceptor->draws_sleep(interceptor);
}
