#include "rules/life.h"

static unsigned enter(belay__life *life, belay__phase phase, unsigned commands)
{
    life->phase = phase & 15;
    return commands;
}

static unsigned sync_children(belay__life life)
{
    return belay__life_is_active(life) ? BELAY__DO_UNSUSPEND_CHILDREN : BELAY__DO_SUSPEND_CHILDREN;
}

static unsigned on_hook_done(belay__life *life)
{
    if (life->phase == BELAY__STARTING) {
        life->started = true;
        life->phase = BELAY__RUNNING;
        return BELAY__DO_RESTART_SURVIVORS | sync_children(*life);
    }
    if (life->phase == BELAY__RETIRING)
        return enter(life, BELAY__CLEARING, BELAY__DO_CLEAR_CHILDREN);
    if (life->phase == BELAY__FINISHING)
        return enter(life, BELAY__DEAD, BELAY__DO_END_INSTANCE | BELAY__DO_DIE);
    return 0;
}

static unsigned on_failure(belay__life *life)
{
    if (life->phase == BELAY__STARTING)
        life->phase = BELAY__UNSTARTED;
    else if (life->phase != BELAY__RUNNING)
        return 0;
    if (life->awaiting)
        return BELAY__DO_SUSPEND_CHILDREN;
    life->awaiting = true;
    return BELAY__DO_REPORT;
}

static unsigned on_resume(belay__life *life)
{
    if (!life->awaiting || !belay__life_is_steady(*life))
        return 0;
    life->awaiting = false;
    if (life->phase == BELAY__UNSTARTED)
        return enter(life, BELAY__CLEARING, BELAY__DO_CLEAR_CHILDREN);
    return life->phase == BELAY__RUNNING ? BELAY__DO_RESUME | sync_children(*life) : 0;
}

static unsigned on_restart(belay__life *life, bool is_verdict)
{
    if (!belay__life_is_steady(*life))
        return 0;
    if (is_verdict)
        life->awaiting = false;
    if (life->phase == BELAY__BACKOFF)
        return BELAY__DO_BACK_OFF;
    if (life->phase == BELAY__UNSTARTED)
        return enter(life, BELAY__CLEARING, BELAY__DO_CLEAR_CHILDREN);
    life->started = false;
    return enter(life, BELAY__RETIRING, BELAY__DO_SUSPEND_CHILDREN | BELAY__DO_STOP_HOOK);
}

static unsigned on_children_gone(belay__life *life)
{
    if (life->phase == BELAY__CLEARING)
        return enter(life, BELAY__BACKOFF, BELAY__DO_END_INSTANCE | BELAY__DO_BACK_OFF);
    if (life->phase != BELAY__STOPPING)
        return 0;
    if (!life->started)
        return enter(life, BELAY__DEAD, BELAY__DO_END_INSTANCE | BELAY__DO_DIE);
    life->started = false;
    return enter(life, BELAY__FINISHING, BELAY__DO_STOP_HOOK);
}

unsigned belay__life_step(belay__life *life, belay__life_event event)
{
    switch (event) {
    case BELAY__ON_NOTHING:
        break;
    case BELAY__ON_BIRTH:
        return life->phase == BELAY__NEW ? enter(life, BELAY__STARTING, BELAY__DO_START) : 0;
    case BELAY__ON_HOOK_DONE:
        return on_hook_done(life);
    case BELAY__ON_FAILURE:
        return on_failure(life);
    case BELAY__ON_SUSPEND:
    case BELAY__ON_UNSUSPEND:
        life->suspended = event == BELAY__ON_SUSPEND;
        return life->phase == BELAY__RUNNING ? sync_children(*life) : 0;
    case BELAY__ON_RESUME:
        return on_resume(life);
    case BELAY__ON_RESTART:
    case BELAY__ON_RESTART_ALONG:
        return on_restart(life, event == BELAY__ON_RESTART);
    case BELAY__ON_STOP:
        if (belay__life_is_steady(*life) || life->phase == BELAY__CLEARING)
            return enter(life, BELAY__STOPPING, BELAY__DO_STOP_CHILDREN);
        break;
    case BELAY__ON_CHILDREN_GONE:
        return on_children_gone(life);
    case BELAY__ON_BACKOFF_OVER:
        return life->phase == BELAY__BACKOFF ? enter(life, BELAY__STARTING, BELAY__DO_START) : 0;
    case BELAY__ON_ABANDONED:
        life->started = false;
        return enter(life, BELAY__STOPPING, BELAY__DO_STOP_CHILDREN);
    }
    return 0;
}
