#include "sched/fiber.h"

#include "os/thread.h"

static void hand_over(belay__parker *theirs, belay__parker *ours)
{
    belay__parker_wake(belay__parker_unpark(theirs));
    belay__parker_park(ours, BELAY__NEVER);
}

static void *serve(void *arg)
{
    belay__fiber *fiber = arg;
    for (belay__parker_park(&fiber->go, BELAY__NEVER); fiber->work; belay__fiber_yield(fiber))
        fiber->work(fiber);
    return NULL;
}

bool belay__fiber_open(belay__fiber *fiber, void (*work)(belay__fiber *))
{
    if (fiber->work)
        return true;
    sigset_t mask;
    belay__callback_mask(&mask);
    if (belay__thread_start_masked(&fiber->thread, &mask, serve, fiber) == BELAY_OK)
        fiber->work = work;
    return fiber->work;
}

void belay__fiber_resume(belay__fiber *fiber)
{
    hand_over(&fiber->go, &fiber->back);
}

void belay__fiber_yield(belay__fiber *fiber)
{
    hand_over(&fiber->back, &fiber->go);
}

void belay__fiber_close(belay__fiber *fiber)
{
    if (!fiber->work)
        return;
    fiber->work = NULL;
    belay__parker_wake(belay__parker_unpark(&fiber->go));
    pthread_join(fiber->thread, NULL);
}
