/* Keeping one runnable actor from running, as a busy or preempted worker would. See seeded.h. */
#include "sched/seeded.h"

/* A lag ends after this many steps of other actors, since they may be polling for the one that
 * lags. */
enum { LAG_STEPS_MAX = 10000 };

/* Picks one of the deadlines that it is shown, each with the same chance. */
typedef struct deadline_picker {
    belay__seeded *driver;
    uint32_t count;
    uint64_t picked_ns;
} deadline_picker;

static void consider(uint64_t deadline_ns, void *arg)
{
    deadline_picker *picker = arg;
    belay__seeded *d = picker->driver;
    if (deadline_ns > belay__now(d->system) && deadline_ns < d->lag_limit_ns &&
        belay__choose_one_in(&d->chooser, ++picker->count))
        picker->picked_ns = deadline_ns;
}

/* Shows the picker the deadlines of the callbacks that are blocked. */
static void consider_waits(deadline_picker *picker)
{
    consider(picker->driver->deadline_ns, picker);
    for (belay__node *node = picker->driver->parked.first; node; node = node->next)
        consider(belay__container(node, belay__sim_thread, state_node)->deadline_ns, picker);
}

uint64_t belay__seeded_lag_past_deadline(belay_system *system, belay_ref actor)
{
    belay__seeded *d = system->driver;
    deadline_picker picker = {.driver = d};
    consider_waits(&picker);
    for (unsigned number = 1; number <= system->config.workers; number++)
        belay__alarm_heap_each(&belay__worker_at(system, number)->alarms, consider, &picker);
    if (!picker.count)
        return 0;
    d->lag = (belay__lag){actor, LAG_STEPS_MAX, picker.picked_ns};
    return picker.picked_ns - belay__now(system);
}

/* A quick test that may err towards true: an alarm that was cancelled can still count. */
static bool has_deadline(const belay__seeded *d)
{
    return d->lag_limit_ns > belay__now(d->system) &&
           (belay__seeded_next_alarm_ns(d) < d->lag_limit_ns || d->deadline_ns < d->lag_limit_ns ||
            d->parked.first);
}

bool belay__seeded_begin_lag(belay__seeded *d, belay_ref actor, bool has_rivals)
{
    if (d->lag.actor.id || !actor.id)
        return false;
    const belay__interceptor *interceptor = d->system->interceptor;
    if (interceptor && has_deadline(d))
        interceptor->before_step(interceptor, actor);
    uint32_t steps = has_rivals && !d->lag.actor.id ? belay__choose_lag(&d->chooser) : 0;
    if (steps)
        d->lag = (belay__lag){.actor = actor, .steps_left = steps};
    return d->lag.actor.id;
}
