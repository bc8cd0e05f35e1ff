/* A parent's dealings with its children, which are in a ring in order of birth. A child keeps its
 * cell until the parent has reaped it, so the parent may always follow these links. Everything here
 * acts for the running actor. */
#ifndef BELAY_SUPERVISE_CHILDREN_H
#define BELAY_SUPERVISE_CHILDREN_H

#include "cell/system.h"

static inline belay__cell *belay__oldest_child(const belay__runner *r)
{
    belay__cell *youngest = belay__cell_or_null(r->system, r->cell->youngest);
    return youngest ? belay__cell_at(r->system, youngest->younger) : NULL;
}

static inline belay__cell *belay__next_child(const belay__runner *r, const belay__cell *child)
{
    bool last = belay__cell_index(child) == r->cell->youngest;
    return last ? NULL : belay__cell_at(r->system, child->younger);
}

void belay__child_link(belay__runner *r, belay__cell *child);
void belay__child_suspend(belay__runner *r, belay__cell *child);
void belay__child_stop(belay__runner *r, belay__cell *child, belay__incident *cause, unsigned bits);

/* Restarts it, or stops it if it is temporary and is not being replaced. */
void belay__child_restart(belay__runner *r, belay__cell *child, const belay__directive *detail);

/* Resumes, restarts or stops the child, as the directive says. */
void belay__child_direct(belay__runner *r, belay__cell *child, const belay__directive *directive);

/* The child has other props or arguments now. */
void belay__child_replaced(belay__cell *child, bool renewed);

/* The child has started, and so has all that it spawned while starting. */
void belay__child_ready(belay__runner *r, belay__cell *child);

/* Frees a child that has reported its death. */
void belay__child_reap(belay__runner *r, belay__cell *child);

void belay__children_suspend(belay__runner *r);
void belay__children_unsuspend(belay__runner *r);

/* Marks the present children as survivors of a restart, and later restarts them. */
void belay__children_keep(belay__runner *r);
void belay__children_restart_kept(belay__runner *r, belay__incident *cause,
                                  belay__replacement *replacement);

/* Stops those whose turn it is; call it again after each death. Returns whether all are gone. */
bool belay__children_stop(belay__runner *r, belay__incident *cause);
void belay__children_force(belay__runner *r);

/* Drains those whose turn it is. Returns whether all are gone. */
bool belay__children_drain(belay__runner *r);

/* Announces readiness, if the actor has started and so has all that it spawned meanwhile. */
void belay__readiness_check(belay__runner *r);

#endif
