#include "sched/fiber.h"

#include "os/thread.h"

static void hand_over(belay__gate *theirs, belay__gate *ours)
{
    belay__gate_wake(belay__gate_open(theirs));
    belay__gate_wait(ours, BELAY__NEVER);
}

static void *serve(void *arg)
{
    belay__fiber *fiber = arg;
    for (belay__gate_wait(&fiber->go, BELAY__NEVER); fiber->work; belay__fiber_yield(fiber))
        fiber->work(fiber);
    return NULL;
}

bool belay__fiber_open(belay__fiber *fiber, void (*work)(belay__fiber *))
{
    if (!fiber->work && belay__thread_start(&fiber->thread, serve, fiber) == BELAY_OK)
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
    belay__gate_wake(belay__gate_open(&fiber->go));
    pthread_join(fiber->thread, NULL);
}
