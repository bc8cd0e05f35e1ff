#include "mailbox/sysmsg.h"

#include "mailbox/deliver.h"
#include "observe/events.h"
#include "observe/incident.h"

/* Past this, further restarts of an actor that is not getting to them merge with the last. */
enum { QUEUED_MAX = 32 };

enum {
    MINOR = BELAY__DIRECTIVE_DRAIN | BELAY__DIRECTIVE_WATCHED | BELAY__DIRECTIVE_WAKE,
    VERDICT = BELAY__DIRECTIVE_VERDICT | BELAY__DIRECTIVE_RETRY | BELAY__DIRECTIVE_REVERT,
    RESTART = BELAY__DIRECTIVE_RESTART | VERDICT,
    RESUME = BELAY__DIRECTIVE_RESUME | BELAY__DIRECTIVE_RETRY,
    DELAYS = BELAY__DIRECTIVE_DELAY_END | BELAY__DIRECTIVE_DELAY_START,
};

bool belay__actor_is_forced(belay__runner *r, belay_ref actor)
{
    belay__cell *cell = belay__actor_lock(r->system, actor);
    bool forced = cell && cell->directive_bits & BELAY__DIRECTIVE_FORCE;
    if (cell)
        belay__cell_unlock(cell);
    return forced;
}

bool belay__actor_is_in_group(belay__runner *r)
{
    belay__cell *parent = r->ctx.outside ? NULL : belay__cell_or_null(r->system, r->cell->parent);
    if (!parent)
        return false;
    belay__cell_lock(parent);
    const belay_strategy *strategy = parent->spec->props.strategy;
    bool is_group = strategy && strategy->scope != BELAY_ONE_FOR_ONE;
    belay__cell_unlock(parent);
    return is_group;
}

bool belay__group_waits_for_asker(belay__runner *r, belay_ref target)
{
    belay__cell_lock(r->cell);
    bool is_due = (r->cell->directive_bits & DELAYS) == BELAY__DIRECTIVE_DELAY_START;
    belay__cell_unlock(r->cell);
    belay__cell *cell = is_due ? belay__actor_lock(r->system, target) : NULL;
    if (!cell)
        return false;
    /* A living actor keeps its ancestors alive. */
    belay__cell *member = cell;
    while (member && member->parent != r->cell->parent)
        member = belay__cell_or_null(r->system, member->parent);
    bool waits = false;
    if (member) {
        if (member != cell)
            belay__cell_lock_ancestor(member);
        belay__life life = belay__cell_life(member);
        bool has_verdict = member->directive_bits & BELAY__DIRECTIVE_DELAY_END &&
                           !(member->directive_bits & BELAY__DIRECTIVE_RESUME);
        waits = member->directive_bits & BELAY__DIRECTIVE_DELAY_START &&
                (life.phase == BELAY__BACKOFF || (life.awaiting && has_verdict));
        if (member != cell)
            belay__cell_unlock(member);
    }
    belay__cell_unlock(cell);
    return waits;
}

void belay__direct_unlock(belay__runner *r, belay__cell *cell, unsigned bits)
{
    cell->directive_bits |= (uint16_t)bits;
    bool is_shared = belay__owner_is_worker(belay__key_owner(belay__load_relaxed(cell->key)));
    bool expedites = bits & BELAY__DIRECTIVE_FORCE || (!is_shared && belay__cell_is_awaited(cell));
    belay__cell_notify_unlock(r, cell, BELAY__HAS_SYSMSGS);
    if (expedites)
        r->system->ops->expedite(r->system);
}

void belay__direct(belay__runner *r, belay_ref actor, unsigned bits)
{
    belay__outbox_flush(r);
    belay__cell *cell = belay__actor_lock(r->system, actor);
    if (cell)
        belay__direct_unlock(r, cell, bits);
}

void belay__direct_unsuspend(belay__runner *r, belay_ref actor, unsigned bits)
{
    belay__outbox_flush(r);
    belay__cell *cell = belay__actor_lock(r->system, actor);
    if (!cell)
        return;
    cell->directive_bits &= (uint16_t)~BELAY__DIRECTIVE_SUSPEND;
    belay__direct_unlock(r, cell, bits);
}

belay__directive *belay__directive_create(belay__runner *r, const belay__directive *detail)
{
    belay__directive *directive = belay__cache_alloc(&r->ctx.cache, sizeof *directive);
    if (!directive)
        return NULL;
    *directive = (belay__directive){.cause = belay__incident_retain(detail->cause),
                                    .replacement = belay__replacement_retain(detail->replacement),
                                    .delay_ns = detail->delay_ns,
                                    .budget_left = detail->budget_left,
                                    .bits = detail->bits};
    return directive;
}

void belay__directive_free(belay__runner *r, belay__directive *directive)
{
    if (!directive)
        return;
    belay__incident_release(r, directive->cause);
    belay__replacement_release(r->system, directive->replacement);
    belay__cache_free(&r->ctx.cache, directive, sizeof *directive);
}

/* Returns the directive that is left over, if any. */
static belay__directive *append(belay__cell *cell, belay__directive *directive)
{
    belay__directive **link = &cell->directives;
    for (int queued = 1; *link && queued < QUEUED_MAX; queued++)
        link = &(*link)->next;
    belay__directive *last = *link;
    *link = directive;
    if (last) {
        directive->bits |= last->bits & (VERDICT | BELAY__DIRECTIVE_STOP);
        if (!directive->replacement) {
            directive->replacement = last->replacement;
            last->replacement = NULL;
        }
    }
    return last;
}

void belay__directive_queue(belay__runner *r, belay_ref actor, belay__directive *directive)
{
    belay__outbox_flush(r);
    belay__cell *cell = belay__actor_lock(r->system, actor);
    if (cell && cell->directive_bits & BELAY__DIRECTIVE_STOP) {
        /* Nothing revives an actor that is to stop. */
        belay__cell_unlock(cell);
    } else if (cell) {
        bool is_delayed = directive->bits & BELAY__DIRECTIVE_DELAY_END;
        unsigned levels = is_delayed ? DELAYS : directive->bits & BELAY__DIRECTIVE_STOP;
        directive = append(cell, directive);
        belay__direct_unlock(r, cell, levels);
    }
    belay__directive_free(r, directive);
}

void belay__directive_send(belay__runner *r, belay_ref actor, const belay__directive *detail)
{
    belay__directive *directive = belay__directive_create(r, detail);
    if (directive) {
        belay__directive_queue(r, actor, directive);
        return;
    }
    /* A bare restart would bring back what was to be replaced. */
    if (detail->replacement)
        belay__log_here(r, BELAY_ERROR, "there is no memory for a replacement, so the actor stops");
    bool stops = detail->replacement || detail->bits & BELAY__DIRECTIVE_STOP;
    belay__direct(r, actor, stops ? BELAY__DIRECTIVE_STOP : detail->bits);
}

belay__wakeup belay__report_quietly(belay__runner *r, belay__cell *child, unsigned bits)
{
    belay__cell *parent = belay__cell_at(r->system, child->parent);
    belay__cell_lock_ancestor(parent);
    if (!child->report_bits) {
        /* A ring: the latest points to the earliest. */
        uint32_t index = belay__cell_index(child);
        belay__cell *latest = belay__cell_or_null(r->system, parent->reports);
        child->next_report = latest ? latest->next_report : index;
        if (latest)
            latest->next_report = index;
        parent->reports = index;
    }
    child->report_bits |= (uint8_t)bits;
    belay__wakeup wakeup = belay__cell_notify(r, parent, BELAY__HAS_SYSMSGS);
    belay__cell_unlock(parent);
    return wakeup;
}

void belay__report(belay__runner *r, belay__cell *child, unsigned bits)
{
    belay__outbox_flush(r);
    belay__wakeup_send(belay__report_quietly(r, child, bits));
}

static void take_report(belay_system *system, belay__cell *cell, belay__sysmsg *sysmsg)
{
    belay__cell *latest = belay__cell_at(system, cell->reports);
    belay__cell *child = belay__cell_at(system, latest->next_report);
    if (child == latest)
        cell->reports = BELAY__NO_CELL;
    else
        latest->next_report = child->next_report;
    sysmsg->child = child;
    sysmsg->bits = child->report_bits;
    child->report_bits = 0;
    if (sysmsg->bits & BELAY__REPORT_BORN)
        system->unlinked--;
}

static belay__life_event event_of(unsigned bits)
{
    if (bits & BELAY__DIRECTIVE_STOP)
        return BELAY__ON_STOP;
    return bits & BELAY__DIRECTIVE_VERDICT ? BELAY__ON_RESTART : BELAY__ON_RESTART_ALONG;
}

static belay__life_event take_bits(belay__cell *cell, belay__sysmsg *sysmsg, unsigned mask,
                                   belay__life_event event)
{
    sysmsg->bits = cell->directive_bits & mask;
    cell->directive_bits &= (uint16_t)~mask;
    return event;
}

static bool sees_start_delay(const belay__cell *cell)
{
    return !(cell->directive_bits & BELAY__DIRECTIVE_DELAY_START) ==
           !(cell->flags & BELAY__IS_START_DELAYED);
}

/* Whether the actor has come as far as its group's parent wants to hear of. */
static bool can_confirm(unsigned bits, belay__life life)
{
    return !(bits & BELAY__DIRECTIVE_DELAY_END) &&
           life.phase == (bits & BELAY__DIRECTIVE_DELAY_START ? BELAY__BACKOFF : BELAY__RUNNING);
}

/* Fills in the rest of the zeroed `sysmsg`, and returns its event. A suspension is taken first and
 * lifted last, so that no child runs between two directives. Restarts that were queued before a
 * stop still happen, as in Akka. */
static belay__life_event choose(belay_system *system, belay__cell *cell, belay__life life,
                                belay__sysmsg *sysmsg)
{
    unsigned bits = cell->directive_bits;
    bool steady = belay__life_is_steady(life);
    if (bits & BELAY__DIRECTIVE_ABANDONED)
        return take_bits(cell, sysmsg, BELAY__DIRECTIVE_ABANDONED, BELAY__ON_ABANDONED);
    if (bits & MINOR)
        return take_bits(cell, sysmsg, MINOR, BELAY__ON_NOTHING);
    if (bits & BELAY__DIRECTIVE_FORCE && !(cell->flags & BELAY__IS_FORCED)) {
        sysmsg->bits = BELAY__DIRECTIVE_FORCE;
        return BELAY__ON_NOTHING;
    }
    if (bits & BELAY__DIRECTIVE_SUSPEND && !life.suspended)
        return BELAY__ON_SUSPEND;
    if (bits & BELAY__DIRECTIVE_DELAY_START && !sees_start_delay(cell)) {
        sysmsg->bits = BELAY__DIRECTIVE_DELAY_START;
        return BELAY__ON_NOTHING;
    }
    bool may_end = steady && belay__cell_is_awaited(cell);
    if (may_end && cell->directives) {
        sysmsg->directive = cell->directives;
        sysmsg->bits = sysmsg->directive->bits;
        cell->directives = sysmsg->directive->next;
        return event_of(sysmsg->bits);
    }
    if (bits & BELAY__DIRECTIVE_STOP && (steady || life.phase == BELAY__CLEARING))
        return BELAY__ON_STOP;
    if (may_end && bits & BELAY__DIRECTIVE_RESTART)
        return take_bits(cell, sysmsg,
                         bits & BELAY__DIRECTIVE_VERDICT ? RESTART : BELAY__DIRECTIVE_RESTART,
                         event_of(bits));
    if (steady && bits & BELAY__DIRECTIVE_RESUME)
        return take_bits(cell, sysmsg, RESUME, BELAY__ON_RESUME);
    if (bits & BELAY__DIRECTIVE_BACKOFF_OVER)
        return take_bits(cell, sysmsg, BELAY__DIRECTIVE_BACKOFF_OVER, BELAY__ON_BACKOFF_OVER);
    if (!(bits & BELAY__DIRECTIVE_SUSPEND) && life.suspended)
        return BELAY__ON_UNSUSPEND;
    if (!sees_start_delay(cell)) {
        sysmsg->bits = BELAY__DIRECTIVE_DELAY_START;
        return BELAY__ON_NOTHING;
    }
    if (bits & BELAY__DIRECTIVE_CONFIRM && can_confirm(bits, life))
        return take_bits(cell, sysmsg, BELAY__DIRECTIVE_CONFIRM, BELAY__ON_NOTHING);
    if (cell->reports != BELAY__NO_CELL && !(cell->extra && cell->extra->mail.turns_owed))
        take_report(system, cell, sysmsg);
    return BELAY__ON_NOTHING;
}

static void unflag(belay__cell *cell)
{
    belay__cell_set_key(cell, belay__load_relaxed(cell->key) & ~BELAY__HAS_SYSMSGS);
}

bool belay__sysmsg_take(belay__runner *r, belay__sysmsg *sysmsg)
{
    belay__cell *cell = r->cell;
    belay__life life = belay__cell_life(cell);
    *sysmsg = (belay__sysmsg){0};
    belay__cell_lock(cell);
    belay__life_event event = choose(r->system, cell, life, sysmsg);
    bool taken = event || sysmsg->bits;
    /* Those of a group are looked at after each message that is taken, and are never deferred. */
    enum { GROUP = DELAYS | BELAY__DIRECTIVE_CONFIRM };
    bool in_group = cell->directive_bits & GROUP || cell->flags & BELAY__IS_START_DELAYED;
    bool directives_left = belay__cell_is_awaited(cell) ||
                           cell->directive_bits & ~(BELAY__DIRECTIVE_SUSPEND | GROUP | VERDICT |
                                                    BELAY__DIRECTIVE_RESTART);
    bool suspension_differs =
        life.suspended != (bool)(cell->directive_bits & BELAY__DIRECTIVE_SUSPEND);
    if (!taken ||
        !(directives_left || suspension_differs || in_group || cell->reports != BELAY__NO_CELL))
        unflag(cell);
    belay__cell_unlock(cell);
    sysmsg->event = event;
    if (!taken && directives_left && life.phase < BELAY__STOPPING)
        cell->flags |= BELAY__IS_DEFERRING;
    return taken;
}

void belay__sysmsgs_defer(belay__runner *r)
{
    belay__cell *cell = r->cell;
    belay__cell_lock(cell);
    unflag(cell);
    bool forced = cell->directive_bits & BELAY__DIRECTIVE_FORCE;
    belay__cell_unlock(cell);
    cell->flags |= BELAY__IS_DEFERRING | (forced ? BELAY__IS_FORCED : 0);
}

void belay__sysmsgs_recall(belay__runner *r)
{
    r->cell->flags &= (uint16_t)~BELAY__IS_DEFERRING;
    belay__cell_lock(r->cell);
    belay__direct_unlock(r, r->cell, 0);
}
