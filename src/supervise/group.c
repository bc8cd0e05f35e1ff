#include "supervise/group.h"

#include "cell/storage.h"
#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "observe/incident.h"
#include "supervise/children.h"

/* After this many overlapping restarts, the failures that are left share the next one. */
enum { OVERLAPS_MAX = 7 };

enum { DELAYS = BELAY__DIRECTIVE_DELAY_END | BELAY__DIRECTIVE_DELAY_START };

static belay__group_progress *group_of(const belay__runner *r)
{
    return &r->cell->extra->supervision.group;
}

/* The directive bits of a child, or 0 if it has stopped. */
static unsigned bits_of(belay__cell *child)
{
    belay__cell_lock(child);
    unsigned bits = belay__cell_is_actor(child) ? child->directive_bits : 0;
    belay__cell_unlock(child);
    return bits;
}

static bool is_member(belay__cell *child)
{
    return bits_of(child) & BELAY__DIRECTIVE_DELAY_START;
}

static belay__cell *youngest_child(const belay__runner *r)
{
    return belay__cell_at(r->system, r->cell->youngest);
}

static bool has_order(const belay__cell *parent)
{
    const belay_props *props = &parent->spec->props;
    return props->stop_in_order ||
           (props->strategy && props->strategy->scope == BELAY_REST_FOR_ONE);
}

/* == Verdicts == */

/* Whether more failures may be waiting for a decision, or the last restart is still to happen. */
static bool overlaps(belay__runner *r)
{
    if (belay__cell_key(r->cell) & BELAY__HAS_SYSMSGS || r->cell->flags & BELAY__IS_POSTPONING)
        return true;
    belay__cell *ends[] = {belay__oldest_child(r), youngest_child(r)};
    return (belay__cell_key(ends[0]) | belay__cell_key(ends[1])) & BELAY__HAS_SYSMSGS;
}

static bool has_overlapped_enough(belay__runner *r)
{
    bool overlapping = overlaps(r);
    if (!(overlapping ? belay__extra_get(r) : r->cell->extra))
        return false;
    belay__group_progress *group = group_of(r);
    if (overlapping && group->overlaps == OVERLAPS_MAX)
        return true;
    group->overlaps = overlapping ? (uint8_t)(group->overlaps + 1) : 0;
    return false;
}

belay__group_walk belay__group_plan(belay__runner *r, belay__cell *first, bool restarts)
{
    belay__group_walk walk = {.first = first};
    if (!belay__group_is_busy(r->cell)) {
        /* Without memory for the cursor there is no order. */
        walk.is_ordered =
            has_order(r->cell) ? belay__extra_get(r) != NULL : restarts && has_overlapped_enough(r);
        return walk;
    }
    walk.is_ordered = true;
    walk.skips_members = restarts;
    walk.ends_at_member = restarts && !group_of(r)->has_gap && is_member(youngest_child(r));
    return walk;
}

belay__cell *belay__group_next(belay__runner *r, const belay__group_walk *walk, belay__cell *child)
{
    child = child ? belay__next_child(r, child) : walk->first;
    while (child && walk->skips_members && is_member(child))
        child = walk->ends_at_member ? NULL : belay__next_child(r, child);
    return child;
}

static void enrol(belay__runner *r, belay__cell *child, belay__directive directive)
{
    directive.bits |= DELAYS;
    if (child->notes & BELAY__NOTE_STOPPED)
        belay__direct(r, belay__cell_ref(child), DELAYS); /* so that its death is waited for */
    else
        belay__child_direct(r, child, &directive);
}

static void direct_in_order(belay__runner *r, const belay__group_walk *walk, belay__cell *failed,
                            const belay__directive *verdict, const belay__directive *along)
{
    belay__group_progress *group = group_of(r);
    /* Children that were spawned during the restart are not members, and may be passed over now. */
    if (!walk->ends_at_member)
        group->has_gap = group->phase != BELAY__GROUP_IDLE && walk->first != belay__oldest_child(r);
    if (walk->skips_members && is_member(failed))
        belay__child_direct(r, failed, verdict);

    belay__cell *child = belay__group_next(r, walk, NULL);
    /* A cursor on its way down will come to the new members, if they are older than the rest. */
    if (child && !(group->phase == BELAY__GROUP_ENDING && walk->ends_at_member)) {
        group->phase = BELAY__GROUP_ENDING;
        group->cursor = r->cell->youngest;
    }
    for (; child; child = belay__group_next(r, walk, child))
        enrol(r, child, child == failed ? *verdict : *along);
    belay__group_advance(r);
}

void belay__group_direct(belay__runner *r, const belay__group_walk *walk, belay__cell *failed,
                         const belay__directive *verdict)
{
    belay__directive along = *verdict;
    along.bits &= BELAY__DIRECTIVE_STOP | BELAY__DIRECTIVE_RESTART;
    along.replacement = NULL;
    /* The failed child lets go of the incident as soon as it has its directive. */
    belay__incident_retain(along.cause);
    if (walk->is_ordered)
        direct_in_order(r, walk, failed, verdict, &along);
    else
        for (belay__cell *child = walk->first; child; child = belay__next_child(r, child))
            belay__child_direct(r, child, child == failed ? verdict : &along);
    belay__incident_release(r, along.cause);
}

/* == The cursor == */

static void lift(belay__runner *r, belay__cell *child, unsigned delay, unsigned bits)
{
    belay__outbox_flush(r);
    if (!belay__actor_lock(r->system, belay__cell_ref(child)))
        return;
    child->directive_bits &= (uint16_t)~delay;
    belay__direct_unlock(r, child, bits);
}

/* Lets a member end. Returns whether the cursor has to wait for it. */
static bool let_end(belay__runner *r, belay__cell *child)
{
    unsigned bits = bits_of(child);
    unsigned stop = child->notes & BELAY__NOTE_STOPPED ? BELAY__DIRECTIVE_STOP : 0;
    if (!(bits & BELAY__DIRECTIVE_DELAY_END))
        return bits & BELAY__DIRECTIVE_DELAY_START && bits & BELAY__DIRECTIVE_CONFIRM;
    lift(r, child, BELAY__DIRECTIVE_DELAY_END, BELAY__DIRECTIVE_CONFIRM | stop);
    return true;
}

/* Lets a member start. Returns whether the cursor has to wait for it. */
static bool let_start(belay__runner *r, belay__cell *child)
{
    unsigned bits = bits_of(child);
    if (!(bits & BELAY__DIRECTIVE_DELAY_START))
        return bits & BELAY__DIRECTIVE_CONFIRM;
    bool waits = has_order(r->cell);
    lift(r, child, BELAY__DIRECTIVE_DELAY_START, waits ? BELAY__DIRECTIVE_CONFIRM : 0);
    return waits;
}

static void move_past(belay__runner *r, const belay__cell *child)
{
    belay__group_progress *group = group_of(r);
    if (group->phase == BELAY__GROUP_ENDING)
        group->cursor = child == belay__oldest_child(r) ? BELAY__NO_CELL : child->older;
    else
        group->cursor = child == youngest_child(r) ? BELAY__NO_CELL : child->younger;
}

void belay__group_advance(belay__runner *r)
{
    belay__group_progress *group = group_of(r);
    if (!belay__life_is_active(belay__cell_life(r->cell)))
        r->cell->flags |= BELAY__IS_POSTPONING;
    if (r->cell->flags & BELAY__IS_POSTPONING)
        return;
    while (group->phase != BELAY__GROUP_IDLE) {
        bool is_ending = group->phase == BELAY__GROUP_ENDING;
        belay__cell *child = belay__cell_or_null(r->system, group->cursor);
        if (child && (is_ending ? let_end(r, child) : let_start(r, child)))
            return;
        if (child) {
            move_past(r, child);
        } else if (is_ending && r->cell->child_count) {
            group->phase = BELAY__GROUP_STARTING;
            group->cursor = belay__cell_index(belay__oldest_child(r));
        } else {
            group->phase = BELAY__GROUP_IDLE;
        }
    }
}

void belay__group_lose(belay__runner *r, const belay__cell *child)
{
    if (group_of(r)->cursor == belay__cell_index(child))
        move_past(r, child);
}

void belay__group_cancel(belay__runner *r)
{
    if (!belay__group_is_busy(r->cell))
        return;
    group_of(r)->phase = BELAY__GROUP_IDLE;
    /* A stop that is still delayed has to be given again. */
    for (belay__cell *child = belay__oldest_child(r); child; child = belay__next_child(r, child))
        if (!(bits_of(child) & BELAY__DIRECTIVE_STOP))
            child->notes &= (uint8_t)~BELAY__NOTE_STOPPED;
}
