/* The context: one thread's view of the turn that it runs. This folder knows no actor, so the same
 * code serves the host, a child process and another node; each supplies a belay__host.
 *
 * A turn goes: belay__turn_begin, belay__turn_call, then the host settles the effects, then
 * belay__turn_end. After a failed transactional turn the instance stays as the failure left it,
 * until belay__instance_roll_back or belay__instance_commit. */
#ifndef BELAY_TURN_CTX_H
#define BELAY_TURN_CTX_H

#include "turn/effect.h"
#include "turn/instance.h"

#include <setjmp.h>

typedef enum belay__query {
    BELAY__SELF,
    BELAY__PARENT,
    BELAY__CHILD_COUNT,
    BELAY__NOW_NS,
} belay__query;

typedef struct belay__host {
    belay_err (*perform)(belay_ctx *ctx, const belay__effect *effect);
    uint64_t (*query)(belay_ctx *ctx, belay__query query);
    /* The running instance; NULL if there is no memory for it. */
    belay__instance *(*instance)(belay_ctx *ctx);
} belay__host;

typedef struct belay__tap belay__tap;

/* Reasons why a turn cannot end on the short path. */
enum {
    BELAY__ALERT_FAILED = 1,
    BELAY__ALERT_CLEANUP = 2, /* resources, staged effects, a new behaviour, and the like */
};

/* What a watchdog wants. */
enum {
    BELAY__NUDGED = 1,  /* to hear when this turn has ended */
    BELAY__REVOKED = 2, /* the thread must call `attend` before it touches the runtime */
};

struct belay_ctx {
    /* belay_send's shortest path serves the cells below this index. It is 0 unless `direct`. */
    _Atomic uint64_t reach;
    bool direct; /* this is a worker, whose sends may take a short path */
    uint8_t alerts;
    /* The handshake with a watchdog; see sched/watchdog.c. */
    _Atomic bool in_callback;
    _Atomic uint8_t attention;
    bool has_msg;
    bool outside;
    belay_msg msg;
    belay__cache cache;
    const belay__host *host;
    /* Answers BELAY__REVOKED. If the callback has been abandoned it gives false, or, when the
     * callback has `returned`, it does not return at all. */
    bool (*attend)(belay_ctx *ctx, bool returned);
    sigjmp_buf *landing; /* for belay_throw */
    belay__resource *newest;
    belay__instance *transaction; /* during a transactional turn */
    belay_failure failure;        /* if BELAY__ALERT_FAILED */
    const belay__tap *tap;        /* NULL outside the test kit */
};

/* Goes from the runtime's code to the user's. */
BELAY__INLINE void belay__ctx_leave(belay_ctx *ctx)
{
    /* Release: publishes the runtime's state. Pairs with the acquire load in the watchdog. */
    atomic_store_explicit(&ctx->in_callback, true, memory_order_release);
}

/* The first half of going back; a load of what the watchdog writes must follow. */
BELAY__INLINE void belay__ctx_announce(belay_ctx *ctx)
{
    /* Only the compiler is held back here: the watchdog's belay__fence_all does the rest. */
    belay__store_relaxed(ctx->in_callback, false);
    atomic_signal_fence(memory_order_seq_cst);
}

/* What the watchdog wants, after belay__ctx_announce. */
BELAY__INLINE unsigned belay__ctx_attention(belay_ctx *ctx)
{
    /* Acquire: sees what the watchdog changed. Pairs with its release when it lets go. */
    return atomic_load_explicit(&ctx->attention, memory_order_acquire);
}

/* Goes from the user's code to the runtime's. False if the callback has been abandoned. */
BELAY__INLINE bool belay__ctx_enter(belay_ctx *ctx, bool returned)
{
    belay__ctx_announce(ctx);
    return belay__likely(!(belay__ctx_attention(ctx) & BELAY__REVOKED)) ||
           ctx->attend(ctx, returned);
}

typedef enum belay__hook {
    BELAY__HOOK_START,
    BELAY__HOOK_RECEIVE, /* of ctx->msg */
    BELAY__HOOK_STOP,
    BELAY__HOOK_DECIDE,
} belay__hook;

/* One callback with its arguments. A NULL function does nothing. */
typedef struct belay__call {
    belay__hook hook;
    void *state;
    union {
        struct {
            belay_start_fn *fn;
            const void *args;
        } start;
        belay_receive_fn *receive;
        struct {
            belay_stop_fn *fn;
            belay_stop_reason why;
            const belay_failure *cause;
        } stop;
        struct {
            belay_decide_fn *fn;
            const belay_case *facts;
            belay_rule *rule;
        } decide;
    };
} belay__call;

/* The test kit's seam. Only the seeded scheduler sets one, so no short path looks for it. */
struct belay__tap {
    /* Takes the place of belay__turn_run. */
    void (*call)(belay_ctx *ctx, const belay__call *call);
    /* Sees a public call before it has taken or changed anything, and may refuse it or throw.
     * `effect` is NULL if the call is none. */
    belay_err (*check)(belay_ctx *ctx, const belay__effect *effect);
};

static inline belay_err belay__tap_check(belay_ctx *ctx, const belay__effect *effect)
{
    return ctx && belay__unlikely(ctx->tap) ? ctx->tap->check(ctx, effect) : BELAY_OK;
}

/* Makes the turn that is about to run a transaction on `instance`. */
BELAY__INLINE void belay__turn_begin(belay_ctx *ctx, belay__instance *instance)
{
    belay__copy(instance->snapshot, instance->state, instance->state_size);
    ctx->transaction = instance;
}

/* Runs the callback, and returns when it has returned or thrown. */
BELAY_API void belay__turn_run(belay_ctx *ctx, const belay__call *call);

/* The same, by way of the tap if there is one. */
static inline void belay__turn_call(belay_ctx *ctx, const belay__call *call)
{
    if (belay__unlikely(ctx->tap))
        ctx->tap->call(ctx, call);
    else
        belay__turn_run(ctx, call);
}

/* Releases what the turn owns, commits its memory unless it failed, and clears the alerts.
 * Returns whether it failed; ctx->failure stays as it is. */
BELAY_API bool belay__turn_end(belay_ctx *ctx);

/* Fails the turn with one of the runtime's own kinds. */
#define belay__fail(ctx, ...) belay_fail_at(ctx, NULL, 0, __VA_ARGS__)

/* Fails the turn with a failure that was made elsewhere, unless it has failed already. */
BELAY_API void belay__fail_with(belay_ctx *ctx, const belay_failure *failure);

/* Explains that memory has run out, fails the turn, and returns BELAY_ENOMEM. */
BELAY_API belay_err belay__out_of_memory(belay_ctx *ctx);

#endif
