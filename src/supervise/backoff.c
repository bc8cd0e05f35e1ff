#include "supervise/backoff.h"

#include "mailbox/sysmsg.h"
#include "worker/alarm.h"

static void end_backoff(belay__runner *r, belay__alarm *alarm)
{
    belay__direct(r, belay__container(alarm, belay__extra, supervision.backoff)->self,
                  BELAY__DIRECTIVE_BACKOFF_OVER);
}

static void set_backoff(belay__runner *r, uint64_t until_ns)
{
    belay__extra *extra = r->cell->extra;
    if (!extra || (!until_ns && !belay__load_relaxed(extra->backoff_until_ns)))
        return;
    belay__alarm *alarm = &extra->supervision.backoff;
    if (!alarm->fire) /* once it is set, a worker may be reading this */
        alarm->fire = end_backoff;
    belay__store_relaxed(extra->backoff_until_ns, until_ns);
    belay__alarm_set(r, alarm, until_ns ? until_ns : BELAY__NEVER);
}

void belay__backoff_cancel(belay__runner *r)
{
    set_backoff(r, 0);
}

bool belay__backoff_extend(belay__runner *r, uint64_t delay_ns)
{
    if (!belay__extra_get(r))
        return false;
    set_backoff(r, belay__later(belay__now(r->system), delay_ns));
    return true;
}

/* A further restart never shortens a backoff, but a replacement on request ends it. */
belay__life_event belay__backoff_begin(belay__runner *r)
{
    const belay__directive *directive = r->cell->restart;
    uint64_t delay_ns = directive ? directive->delay_ns : 0;
    belay__extra *extra = delay_ns ? belay__extra_get(r) : r->cell->extra;
    uint64_t until_ns = extra ? belay__load_relaxed(extra->backoff_until_ns) : 0;
    if (directive && directive->replacement && !directive->cause)
        until_ns = 0;
    if (extra && delay_ns) {
        uint64_t due_ns = belay__later(belay__now(r->system), delay_ns);
        until_ns = due_ns > until_ns ? due_ns : until_ns;
    }
    set_backoff(r, until_ns);
    bool waits = until_ns || r->cell->flags & BELAY__IS_START_DELAYED;
    return waits ? BELAY__ON_NOTHING : BELAY__ON_BACKOFF_OVER;
}

bool belay__backoff_is_over(belay__runner *r)
{
    const belay__cell *cell = r->cell;
    uint64_t until_ns = cell->extra ? belay__load_relaxed(cell->extra->backoff_until_ns) : 0;
    return !(cell->flags & BELAY__IS_START_DELAYED) && belay__now(r->system) >= until_ns;
}
