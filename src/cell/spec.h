/* The runtime's checked, immutable copy of a belay_props, shared by the actors made from it. */
#ifndef BELAY_CELL_SPEC_H
#define BELAY_CELL_SPEC_H

#include "cell/cell.h"

#define BELAY__CEILING_DEFAULT ((uint64_t)256 << 20)
#define BELAY__CEILING_MAX ((uint64_t)8 << 30)

typedef enum belay__origin {
    BELAY__FROM_RULE,
    BELAY__FROM_REQUEST, /* belay_replace() */
    BELAY__FROM_REVERT,  /* what an actor had before that; if it had no arguments, it gets none */
} belay__origin;

/* Other props or arguments for an actor. Immutable and counted. */
typedef struct belay__replacement {
    _Atomic uint32_t refcount;
    belay__origin origin;
    belay__spec *spec; /* NULL keeps the present one */
    bool has_args;
    size_t args_size;
    char args[];
} belay__replacement;

/* A strategy, with all that it points to. Its rules' `props` and `args` are for comparison only. */
typedef struct belay__strategy {
    belay_strategy strategy;
    belay__replacement **replacements; /* by rule; NULL where there is none */
} belay__strategy;

struct belay__spec {
    _Atomic size_t refcount;
    belay_props props;   /* with defaults filled in; `strategy` and `wrapper` are in plans */
    belay_props given;   /* as the caller passed them, to recognise them again */
    uint64_t layout;     /* of the caller's structs */
    size_t state_bytes;  /* that the host keeps: none for an actor in another process or node */
    bool is_limited;     /* see BELAY__LIMITED */
    bool needs_extra;    /* from birth */
    belay__spec *worker; /* if this is a pool */
};

static inline const belay__strategy *belay__strategy_of(const belay_strategy *strategy)
{
    return (const belay__strategy *)strategy;
}

/* A spec for `props`, which the caller then holds. Errors: BELAY_EINVAL; BELAY_ENOMEM. */
BELAY_API belay_err belay__spec_get(belay__runner *r, uint64_t layout, const belay_props *props,
                                    belay__spec **spec);

/* Likewise for the root, which has nothing but the system's strategy. */
belay_err belay__spec_for_root(belay_system *system, belay__spec **spec);

/* Likewise a copy of a pool's spec, with a strategy that has only this decider. */
belay_err belay__spec_add_decider(belay_system *system, const belay__spec *pool,
                                  belay_decide_fn *decide, belay__spec **spec);

static inline belay__spec *belay__spec_retain(belay__spec *spec)
{
    /* Relaxed: the caller is a holder already. */
    atomic_fetch_add_explicit(&spec->refcount, 1, memory_order_relaxed);
    return spec;
}

/* NULL is ignored, as in belay__replacement_release. */
BELAY_API void belay__spec_release(belay_system *system, belay__spec *spec);

belay_err belay__replacement_create(belay__runner *r, uint64_t layout, const belay_props *props,
                                    const void *args, size_t args_size,
                                    belay__replacement **replacement);
belay__replacement *belay__replacement_retain(belay__replacement *replacement);
void belay__replacement_release(belay_system *system, belay__replacement *replacement);

#endif
