/* How each effect travels from a guest to its host. The guest follows these rules, and the host
 * checks each record against them. */
#ifndef BELAY_REMOTE_OP_H
#define BELAY_REMOTE_OP_H

#include "turn/effect.h"

typedef struct belay__op_rules {
    /* If it is set, a guest may not make the call, and this is the text of its error. */
    const char *refusal;
    /* The guest waits for the host's answer, because the call has a result or may be refused. */
    bool is_question;
    /* It bears on which message comes next, so the guest halts after the running turn. */
    bool halts;
    /* It happens at once even in a transaction. */
    bool is_immediate;
    bool has_msg;
    bool has_text;
} belay__op_rules;

#define BELAY__REFUSED_OP(call, advice)                                                            \
    ((belay__op_rules){.refusal = call " cannot work in another process or node: " advice})

static inline belay__op_rules belay__op_rules_of(belay__op op)
{
    switch (op) {
    case BELAY__OP_SEND:
        return (belay__op_rules){.has_msg = true};
    case BELAY__OP_REQUEST:
        return (belay__op_rules){.has_msg = true, .is_question = true};
    case BELAY__OP_LOOKUP:
        return (belay__op_rules){.has_text = true, .is_question = true, .is_immediate = true};
    case BELAY__OP_STASH:
        return (belay__op_rules){.is_question = true, .is_immediate = true};
    case BELAY__OP_LOG:
        return (belay__op_rules){.has_text = true, .is_immediate = true};
    case BELAY__OP_STOP:
    case BELAY__OP_DRAIN:
    case BELAY__OP_HOLD:
    case BELAY__OP_UNSTASH:
        return (belay__op_rules){.halts = true};
    case BELAY__OP_WATCH:
    case BELAY__OP_UNWATCH:
    case BELAY__OP_TIMER_START:
    case BELAY__OP_TIMER_CANCEL:
        return (belay__op_rules){0};
    case BELAY__OP_SPAWN:
        return BELAY__REFUSED_OP("belay_spawn()", "an actor there is a leaf; use a pool");
    case BELAY__OP_REPLACE:
        return BELAY__REFUSED_OP("belay_replace()", "an actor there has no children");
    case BELAY__OP_ASK:
        return BELAY__REFUSED_OP("belay_ask()", "use belay_request()");
    case BELAY__OP_FD_WATCH:
        return BELAY__REFUSED_OP("belay_fd_watch()",
                                 "the host cannot see its descriptors; it may block");
    case BELAY__OP_SIGNAL_WATCH:
        return BELAY__REFUSED_OP("belay_signal_watch()",
                                 "have an actor in the host pass the signal on");
    }
    return BELAY__REFUSED_OP("an unknown call", "the host does not have it");
}

#endif
