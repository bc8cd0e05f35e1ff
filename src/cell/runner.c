/* Which runner the calling thread has. */
#include "cell/runner.h"

static _Thread_local belay__runner *current;

belay__runner *belay__runner_current(void)
{
    return current;
}

void belay__runner_set_current(belay__runner *r)
{
    current = r;
}
