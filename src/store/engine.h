/* All that the store needs from the engine beyond the public calls and a context. Each `ctx` here
 * is an actor's or an outside context's own, never an entity's, unless noted. */
#ifndef BELAY_STORE_ENGINE_H
#define BELAY_STORE_ENGINE_H

#include "store/store.h"

/* The one message of the store's own actors: look at the store. No user can send this type. */
enum { BELAY__WAKE = BELAY_RESERVED };

/* From now on the system routes to the store, and frees it. */
void belay__engine_install(belay__store *store);

/* The system's store, or NULL. */
static inline belay__store *belay__engine_store(const belay_system *system)
{
    belay__router *router = belay__router_of(system);
    return router ? belay__container(router, belay__store, router) : NULL;
}

/* The system of any context but an entity's; NULL in another process or node. */
belay_system *belay__engine_system(belay_ctx *ctx);

static inline bool belay__engine_is_seeded(const belay_system *system)
{
    return system->config.seed;
}

/* Whether this thread is running one of the system's callbacks. */
bool belay__engine_is_in_callback(const belay_system *system);

uint64_t belay__engine_now_ns(belay_system *system);

/* The time of day, which is virtual in a seeded system. */
uint64_t belay__engine_wall_ms(belay_system *system);

/* Sends BELAY__WAKE, from a callback or from within the runtime. False without memory. */
bool belay__engine_wake(belay_ctx *ctx, belay_ref actor);

/* Ends `ask` with an error, if it is an ask and still open. `cause` may be NULL. */
void belay__engine_fail_ask(belay_ctx *ctx, belay_ref ask, belay_ref by, belay_err error,
                            const belay_failure *cause);

void belay__engine_emit(belay_ctx *ctx, const belay_event *event);
bool belay__engine_is_alive(const belay_system *system, belay_ref actor);
bool belay__engine_is_ask(belay_ref ref);
bool belay__engine_is_open_ask(const belay_system *system, belay_ref ref);

/* Writes the running actor's path. */
void belay__engine_path(belay_ctx *ctx, char *out, size_t room);

/* Logs under an entity's path, within the rate limit. The caller does not hold the lock. */
void belay__engine_log(belay__store *store, belay__slice name, belay_level level, const char *text);

/* == Contexts of entities == */

void belay__engine_ctx_open(belay_ctx *inner, belay__store *store, const belay__host *host);
void belay__engine_ctx_close(belay_ctx *inner);

/* Runs a callback of `entity`. A fatal signal meanwhile is written to `signo`. */
void belay__engine_call(belay_system *system, belay_ctx *inner, belay_ref entity,
                        const belay__call *call, size_t state_size, const belay_strategy *strategy,
                        _Atomic int *signo);

/* The kind of the failure for a fatal signal, and what it means. */
const char *belay__engine_signal_kind(int signo, const char **meaning);

/* == Supervision == */

/* One failure of an entity. */
typedef struct belay__trial {
    belay_ref entity, supervisor;
    belay__slice name;
    const belay_failure *failure;
    const belay_msg *msg; /* or NULL */
    uint32_t attempts;

    /* The verdict. */
    int rule;
    const char *rule_kind;
    bool by_decider;
    belay_decision chosen, decision;
    bool is_spent, retries;
    uint64_t delay_ms;
    const char *ending; /* a string constant that says what else came of it, or NULL */
} belay__trial;

/* The size of the budgets that `strategy` keeps for an entity. Zero bytes are fresh ones. */
size_t belay__engine_budgets_size(const belay_strategy *strategy);

/* Fills in what a decider may know from the budgets. */
void belay__engine_describe(belay_system *system, const void *budgets, belay_case *facts);

/* Gives the verdict by `strategy`, or by `decided` if it has a decider, or else by the default
 * strategy. Returns whether the budgets need to be kept. */
bool belay__engine_judge(belay_ctx *ctx, const belay_strategy *strategy, const belay_rule *decided,
                         void *budgets, belay__trial *trial);

/* Logs the failure with its verdict, and keeps it in the system's history. */
void belay__engine_conclude(belay_ctx *ctx, const belay__trial *trial);

/* Says what is wrong with a rule, or gives NULL. */
const char *belay__engine_rule_fault(const belay_rule *rule);

/* == The test kit == */

/* Passes a point at which an exploration may make `what` happen. */
bool belay__engine_draws_fault(const belay__store *store, const char *what);

/* Whether an exploration wants entities to sleep now. */
bool belay__engine_draws_sleep(const belay__store *store);

#endif
