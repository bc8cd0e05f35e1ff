#include "supervise/replace.h"

#include "cell/storage.h"
#include "mailbox/sysmsg.h"
#include "supervise/spawn.h"

static belay__replacement *take_previous(belay__extra *extra)
{
    belay__replacement *previous = extra ? belay__load_relaxed(extra->supervision.previous) : NULL;
    if (previous)
        belay__store_relaxed(extra->supervision.previous, NULL);
    return previous;
}

void belay__replacement_forget(belay__runner *r)
{
    belay__replacement_release(r->system, take_previous(r->cell->extra));
}

/* Makes the present props and arguments the `previous`. Returns false when memory has run out. */
static bool save_present(belay__runner *r)
{
    belay__cell *cell = r->cell;
    size_t args_size;
    const void *args = belay__cell_args(cell, &args_size);
    belay__replacement *saved, *old = belay__load_relaxed(cell->extra->supervision.previous);
    if (belay__replacement_create(r, cell->spec->layout, NULL, args, args_size, &saved))
        return false;
    saved->spec = belay__spec_retain(cell->spec);
    saved->origin = BELAY__FROM_REVERT;
    belay__store_relaxed(cell->extra->supervision.previous, saved);
    belay__replacement_release(r->system, old);
    return true;
}

/* After several replacements that have not started, `previous` is still what came before the first.
 * Returns false when memory has run out. */
static bool keep_previous(belay__runner *r)
{
    belay__extra *extra = belay__extra_get(r);
    return extra && (belay__load_relaxed(extra->supervision.previous) || save_present(r));
}

void belay__replacement_confirm(belay__runner *r)
{
    if (!belay__cell_life(r->cell).awaiting || !save_present(r))
        belay__replacement_forget(r);
}

static bool swap(belay__runner *r, const belay__replacement *replacement, belay__spec *next)
{
    if (replacement->origin == BELAY__FROM_REQUEST && !next->worker && !keep_previous(r))
        return false;
    size_t args_size = replacement->args_size;
    const void *args = replacement->has_args ? replacement->args : NULL;
    if (!args && replacement->origin != BELAY__FROM_REVERT)
        args = belay__cell_args(r->cell, &args_size);
    return belay__cell_replace(r, next, args, args_size);
}

static void announce(belay__runner *r, bool on_request)
{
    if (on_request && r->cell->extra->supervision.wrapper_record)
        belay__record_renew(r->cell->extra->supervision.wrapper_record);
    belay__report(r, r->cell, BELAY__REPORT_REPLACED | (on_request ? BELAY__REPORT_RENEWED : 0));
}

void belay__replacement_apply(belay__runner *r, belay__directive *directive)
{
    belay__cell *cell = r->cell;
    const belay__replacement *replacement = directive->replacement;
    belay__spec *next = replacement->spec ? replacement->spec : cell->spec;
    if (next->worker && cell->flags & BELAY__IS_WORKER)
        next = next->worker;
    if (replacement->origin != BELAY__FROM_REQUEST)
        belay__replacement_forget(r);

    if (!belay__replacement_fits(cell->spec, next)) {
        belay__fail(&r->ctx, "replace", "placement and pool_size cannot change");
    } else if (!swap(r, replacement, next)) {
        belay__out_of_memory(&r->ctx);
        return;
    } else {
        announce(r, replacement->origin == BELAY__FROM_REQUEST);
        if (next->worker)
            return; /* The directive keeps it for the pool's workers. */
    }
    belay__replacement_release(r->system, directive->replacement);
    directive->replacement = NULL;
}

bool belay__replacement_can_revert(belay__cell *child)
{
    belay__cell_lock(child);
    bool can = child->extra && belay__load_relaxed(child->extra->supervision.previous);
    belay__cell_unlock(child);
    return can;
}

void belay__replacement_revert(belay__runner *r)
{
    belay__directive *restart = r->cell->restart;
    belay__extra *extra = r->cell->extra;
    /* `previous` stays until it is applied, since a newer replacement may yet take its place. */
    if (restart && !restart->replacement && extra)
        restart->replacement =
            belay__replacement_retain(belay__load_relaxed(extra->supervision.previous));
}
