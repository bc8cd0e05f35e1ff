/* A pool's circuit breaker, as a pure state machine.
 *
 *   CLOSED -> OPEN       after `threshold` failures in a row
 *   OPEN -> HALF_OPEN    when its time is over
 *   HALF_OPEN -> CLOSED  after a success
 *   HALF_OPEN -> OPEN    after a failure
 *
 * A worker's failure counts only if it is not resumed, and that is known only once a supervisor has
 * decided. While such failures could open the breaker, mail waits for the decisions. */
#ifndef BELAY_RULES_BREAKER_H
#define BELAY_RULES_BREAKER_H

#include "base/base.h"

typedef enum belay__breaker_state {
    BELAY__BREAKER_CLOSED,
    BELAY__BREAKER_OPEN,
    BELAY__BREAKER_HALF_OPEN,
} belay__breaker_state;

/* Zero is closed, and never opens. */
typedef struct belay__breaker {
    belay__breaker_state state;
    uint32_t threshold;
    uint32_t failures;  /* in a row */
    uint32_t undecided; /* failures that await a supervisor's decision */
    bool has_trial;     /* it is half open, and the trial is under way */
    /* Changes that the pool has yet to report. If both are set, it closed first. */
    bool has_closed, has_opened;
} belay__breaker;

/* How a call to the pool has ended. */
typedef enum belay__call_result {
    BELAY__CALL_SUCCEEDED,
    BELAY__CALL_FAILED,
    BELAY__CALL_INCONCLUSIVE, /* it says nothing about the workers' health */
} belay__call_result;

/* What to do with the pool's next message. */
typedef enum belay__admission {
    BELAY__ADMIT,
    BELAY__ADMIT_TRIAL,
    BELAY__AWAIT_DECISION,
    BELAY__REFUSE, /* an ask ends, and other mail waits */
} belay__admission;

static inline belay__admission belay__breaker_admission(const belay__breaker *self)
{
    switch (self->state) {
    case BELAY__BREAKER_CLOSED:
        return self->threshold && self->undecided &&
                       (uint64_t)self->failures + self->undecided >= self->threshold
                   ? BELAY__AWAIT_DECISION
                   : BELAY__ADMIT;
    case BELAY__BREAKER_HALF_OPEN:
        if (self->undecided)
            return BELAY__AWAIT_DECISION;
        return self->has_trial ? BELAY__REFUSE : BELAY__ADMIT_TRIAL;
    case BELAY__BREAKER_OPEN:
        break;
    }
    return BELAY__REFUSE;
}

/* Whether workers may start on mail that the breaker has admitted earlier. */
static inline bool belay__breaker_lets_work(const belay__breaker *self)
{
    return self->state != BELAY__BREAKER_OPEN &&
           belay__breaker_admission(self) != BELAY__AWAIT_DECISION;
}

/* Returns whether the pool has to act on the result. An open breaker ignores results, because they
 * are those of calls from before it opened. */
static inline bool belay__breaker_record(belay__breaker *self, belay__call_result result)
{
    if (!self->threshold || self->state == BELAY__BREAKER_OPEN)
        return false;
    bool was_half_open = self->state == BELAY__BREAKER_HALF_OPEN;
    bool was_admitting = belay__breaker_admission(self) == BELAY__ADMIT;
    self->has_trial = false;
    if (result == BELAY__CALL_SUCCEEDED) {
        self->failures = 0;
        self->state = BELAY__BREAKER_CLOSED;
        self->has_closed |= was_half_open;
    } else if (result == BELAY__CALL_FAILED) {
        self->failures += self->failures < UINT32_MAX;
        self->has_opened = was_half_open || self->failures >= self->threshold;
        self->state = self->has_opened ? BELAY__BREAKER_OPEN : self->state;
    }
    return !was_admitting || self->has_opened;
}

#endif
