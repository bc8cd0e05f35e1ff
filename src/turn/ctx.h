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
    BELAY__POOL_INDEX,
    BELAY__NOW_NS,
} belay__query;

typedef struct belay__host {
    belay_err (*perform)(belay_ctx *ctx, const belay__effect *effect);
    uint64_t (*query)(belay_ctx *ctx, belay__query query);
    /* The running instance; NULL if there is no memory for it. An entity's host lacks this. */
    belay__instance *(*instance)(belay_ctx *ctx);
    /* Writes BELAY__CHILD_COUNT refs. NULL where actors have no children. */
    void (*list_children)(belay_ctx *ctx, belay_ref *refs);
} belay__host;

typedef struct belay__interceptor belay__interceptor;

/* Reasons why a turn cannot end on the short path. */
enum {
    BELAY__ALERT_FAILED = 1,
    BELAY__ALERT_CLEANUP = 2, /* resources, staged effects, a new behaviour, and the like */
};

/* Bits of `attention`, which is how a watchdog reaches the thread; see sched/watchdog.c. */
enum {
    BELAY__PROBED = 1,  /* the watchdog wants to know when this turn has ended */
    BELAY__REVOKED = 2, /* the thread must call `attend` before it touches the runtime */
    BELAY__FENCED = 4,  /* likewise, for good: the kernel cannot fence other threads */
};

struct belay_ctx {
    /* belay_send's fast path serves the cells below this index. It is 0 unless this is a worker. */
    _Atomic uint64_t cell_limit;
    uint8_t alerts;
    _Atomic bool in_callback;
    _Atomic uint8_t attention;
    bool has_msg;
    bool outside;
    belay_msg msg;
    belay__instance *transaction; /* during a transactional turn */
    belay__undo *undo;            /* of that turn, or kept for the next; may be NULL */
    belay__cache cache;

    const belay__host *host;
    /* Answers BELAY__REVOKED and BELAY__FENCED. If the callback has been abandoned it gives false,
     * or, when the callback has `returned`, it does not return at all. NULL if no watchdog watches
     * this context. */
    bool (*attend)(belay_ctx *ctx, bool returned);
    sigjmp_buf *landing;                   /* for belay_throw */
    belay__resource *newest;               /* of those that the turn owns */
    belay__shared *releases;               /* see belay__ctx_release */
    belay_failure failure;                 /* if BELAY__ALERT_FAILED */
    const belay__interceptor *interceptor; /* NULL outside the test kit */
    const struct belay__call *call;        /* that belay__turn_run is in, or NULL */
};

/* Goes from the runtime's code to the user's. */
BELAY__INLINE void belay__ctx_leave(belay_ctx *ctx)
{
    belay__assert_unlocked();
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
    return belay__likely(!(belay__ctx_attention(ctx) & (BELAY__REVOKED | BELAY__FENCED))) ||
           ctx->attend(ctx, returned);
}

/* What a public call returns then. */
#define belay__abandoned_error() belay__error(BELAY_ESTOPPED, "the actor was stopped by force")

/* Calls user code that is not a turn, such as a cleanup, under the watchdog's eye. As after any
 * callback, the thread may then own no cell but the one that it is running. */
BELAY_API void belay__ctx_call(belay_ctx *ctx, belay__cleanup call);

/* Drops a reference to a buffer. A watched thread may be in the middle of something, so it puts the
 * user's `release` off until belay__ctx_run_releases. */
BELAY_API void belay__ctx_release(belay_ctx *ctx, belay__shared *shared);
BELAY_API void belay__ctx_run_releases(belay_ctx *ctx);

/* Frees what the context has cached. */
BELAY_API void belay__ctx_close(belay_ctx *ctx);

static inline void belay__undo_free(belay__cache *cache, belay__undo *undo)
{
    if (undo)
        belay__cache_free(cache, undo, sizeof *undo + undo->room);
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
            size_t args_size, state_size;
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

/* The test kit's hooks. While a system has them, the fast paths are closed. */
struct belay__interceptor {
    /* Takes the place of belay__turn_run. */
    void (*call)(belay_ctx *ctx, const belay__call *call);
    /* Sees a public call before it has taken or changed anything, and may refuse it or throw.
     * `effect` is NULL if the call is none. */
    belay_err (*check)(belay_ctx *ctx, const belay__effect *effect);
    /* The seeded driver is about to run `actor` while a timer or timeout is pending. */
    void (*before_step)(const belay__interceptor *interceptor, belay_ref actor);
    /* For a simulated network: a random number while the kit explores, and otherwise 0. */
    uint64_t (*draw)(belay_ctx *ctx);
    /* Passes a point where `what` may happen to the running actor, and says whether it does. */
    bool (*draws_network_fault)(belay_ctx *ctx, const char *what);

    /* For the store. The first takes the place of belay__turn_run for an entity. The second passes
     * a point where `what` may happen, and the third one where entities may be put to sleep. */
    void (*call_entity)(const belay__interceptor *interceptor, belay_ctx *ctx, belay_ref entity,
                        const belay__call *call, size_t state_size, const belay_strategy *strategy);
    bool (*draws_fault)(const belay__interceptor *interceptor, belay_ref store, const char *what);
    bool (*draws_sleep)(const belay__interceptor *interceptor);
};

static inline belay_err belay__intercept_call(belay_ctx *ctx, const belay__effect *effect)
{
    return ctx && belay__unlikely(ctx->interceptor) ? ctx->interceptor->check(ctx, effect)
                                                    : BELAY_OK;
}

BELAY_API bool belay__undo_grow(belay_ctx *ctx, size_t size);

BELAY__INLINE bool belay__undo_has_room(const belay_ctx *ctx, size_t size)
{
    return ctx->undo && ctx->undo->room >= size;
}

/* Sees that the context has an undo with room for `size` bytes of state. False without memory. */
BELAY__INLINE bool belay__undo_reserve(belay_ctx *ctx, size_t size)
{
    return belay__likely(belay__undo_has_room(ctx, size)) || belay__undo_grow(ctx, size);
}

/* Explains that memory has run out, fails the turn, and returns BELAY_ENOMEM. */
BELAY_API belay_err belay__out_of_memory(belay_ctx *ctx);

/* Makes the turn that is about to run a transaction on `instance` and its state. False means that
 * the turn has failed for lack of memory, and its callback must not run. */
BELAY__INLINE bool belay__turn_begin(belay_ctx *ctx, belay__instance *instance, void *state,
                                     size_t size)
{
    if (!belay__undo_reserve(ctx, size)) {
        belay__out_of_memory(ctx);
        return false;
    }
    belay__undo *undo = ctx->undo;
    undo->state = state;
    undo->state_size = size;
    belay__copy(undo->snapshot, state, size);
    ctx->transaction = instance;
    return true;
}

/* Runs the callback, and returns when it has returned or thrown. */
BELAY_API void belay__turn_run(belay_ctx *ctx, const belay__call *call);

/* The same, by way of the interceptor if there is one. */
static inline void belay__turn_call(belay_ctx *ctx, const belay__call *call)
{
    if (belay__unlikely(ctx->interceptor))
        ctx->interceptor->call(ctx, call);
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

#endif
