/* The effects seam: everything that a callback asks of the runtime, as a value. The public calls
 * check their arguments, describe the effect, and hand it to the context's host, which carries it
 * out at once, stages it until the turn commits, or passes it to another process. */
#ifndef BELAY_TURN_EFFECT_H
#define BELAY_TURN_EFFECT_H

#include "base/base.h"

typedef enum belay__op {
    BELAY__OP_SEND,         /* ref, msg, flags */
    BELAY__OP_REQUEST,      /* ref, msg, time_ms; result, if any: its belay__source * */
    BELAY__OP_ASK,          /* ref, msg, time_ms; result: const belay_msg * */
    BELAY__OP_SPAWN,        /* props, key (the layout), text (the name), args; result: belay_ref */
    BELAY__OP_REPLACE,      /* ref, props, key (the layout), args */
    BELAY__OP_STOP,         /* ref */
    BELAY__OP_DRAIN,        /* ref, time_ms */
    BELAY__OP_LOOKUP,       /* text; result: belay_ref */
    BELAY__OP_WATCH,        /* ref, flags, key (the tag) */
    BELAY__OP_UNWATCH,      /* ref */
    BELAY__OP_STASH,        /* */
    BELAY__OP_UNSTASH,      /* */
    BELAY__OP_HOLD,         /* flags (on or off) */
    BELAY__OP_TIMER_START,  /* key, time_ms, period_ms */
    BELAY__OP_TIMER_CANCEL, /* key */
    BELAY__OP_FD_WATCH,     /* key (the descriptor), flags (the events) */
    BELAY__OP_SIGNAL_WATCH, /* key (the signal), flags (on or off) */
    BELAY__OP_LOG,          /* flags (the level), text */
} belay__op;

/* Its pointers are borrowed for the call. */
typedef struct belay__effect {
    belay__op op;
    belay_ref ref;
    unsigned flags; /* not beside `op`: the compiler would load both at once, and stall */
    uint64_t key;
    uint64_t time_ms;
    uint64_t period_ms;
    const belay_msg *msg;
    const char *text;
    const belay_props *props;
    const void *args;
    size_t args_size;
    void *result;
} belay__effect;

/* Checks an effect's arguments, as its public call does. Errors: BELAY_EINVAL. */
BELAY_API belay_err belay__effect_check(const belay__effect *effect);

#endif
