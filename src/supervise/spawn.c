/* Making children, and replacing what is behind one. A prepared child has a ref, but belongs to
 * its spawner and does not run until the commit. */
#include "supervise/children.h"

#include "base/error.h"
#include "cell/names.h"
#include "cell/storage.h"
#include "mailbox/mailbox.h"
#include "mailbox/sysmsg.h"
#include "supervise/executor.h"
#include "supervise/lifecycle.h"

static belay__cell *parent_for(const belay__runner *r)
{
    return r->ctx.outside ? belay__cell_find(r->system, r->system->root) : r->cell;
}

static belay_err check_placement(belay_system *system, const belay__spec *spec)
{
    const belay_props *props = spec->worker ? &spec->worker->props : &spec->props;
    if (props->placement < BELAY_OWN_PROCESS)
        return BELAY_OK;
    belay__placer *placer = system->placers[props->placement];
    if (!placer)
        return belay__error(
            BELAY_EPLACEMENT,
            "placement: the system is not attached to other nodes; see belay/nats.h");
    return placer->check(placer, system, props);
}

/* The root must not stop while a top-level actor that it has not heard of is on its way. */
static bool count_unlinked(belay__runner *r, bool add)
{
    belay__cell *root = parent_for(r);
    belay__cell_lock(r, root);
    bool open = !r->system->closed_to_spawns;
    if (!add)
        r->system->unlinked--;
    else if (open)
        r->system->unlinked++;
    if (!add && !open)
        belay__direct_unlock(r, root, BELAY__DIRECTIVE_WAKE);
    else
        belay__cell_unlock(root);
    return open;
}

static belay_err create_child(belay__runner *r, belay__spec *spec, const belay__effect *effect,
                              bool with_extra, belay__cell **out)
{
    belay__cell *child;
    belay_err err = belay__cell_create(r, spec, belay__cell_index(parent_for(r)), effect->args,
                                       effect->args_size, with_extra, &child);
    if (err)
        return err;
    if (effect->text)
        err = belay__name_reserve(r->system, child, effect->text);
    if (!err)
        err = r->system->ops->admit(r, child);
    if (err) {
        belay__cell_destroy(r, child);
        return err;
    }
    if (spec->props.temporary)
        child->notes = BELAY__NOTE_TEMPORARY;
    belay__cell_open(child, BELAY__OWNER_DETACHED);
    *out = child;
    return BELAY_OK;
}

static belay_err prepare(belay__runner *r, const belay__effect *effect, belay__cell **child)
{
    belay__spec *spec;
    belay_err err = belay__spec_get(r, effect->key, effect->props, &spec);
    if (err)
        return err;
    err = spec->is_plain ? BELAY_OK : check_placement(r->system, spec);
    if (!err)
        return create_child(r, spec, effect, effect->text, child);
    belay__spec_release(r->system, spec);
    return err;
}

belay_err belay__spawn_prepare(belay__runner *r, const belay__effect *effect, belay__cell **child)
{
    belay__phase phase = belay__cell_life(r->cell).phase;
    if (phase >= BELAY__STOPPING || (r->ctx.outside && !count_unlinked(r, true)))
        return belay__error(BELAY_ESTOPPED, "the parent is stopping");
    if (phase == BELAY__STARTING && !belay__extra_get(r))
        return BELAY_ENOMEM;
    belay_err err = prepare(r, effect, child);
    if (err && r->ctx.outside)
        count_unlinked(r, false);
    if (!err && effect->result)
        *(belay_ref *)effect->result = belay__cell_ref(*child);
    return err;
}

belay_err belay__spawn_worker(belay__runner *r, belay__cell **child)
{
    belay__effect effect = {.op = BELAY__OP_SPAWN};
    effect.args = belay__cell_args(r->cell, &effect.args_size);
    return create_child(r, belay__spec_retain(r->cell->spec->worker), &effect, true, child);
}

void belay__spawn_commit(belay__runner *r, belay__cell *child)
{
    belay__life life = belay__cell_life(r->cell);
    if (r->ctx.outside)
        belay__report(r, child, BELAY__REPORT_BORN);
    else
        belay__child_link(r, child);
    if (life.phase == BELAY__STARTING && !(r->cell->flags & BELAY__IS_READY)) {
        child->notes |= BELAY__NOTE_UNREADY;
        child->flags |= BELAY__IS_AWAITED;
        r->cell->extra->unready++;
    }
    if (life.suspended || life.awaiting)
        belay__child_suspend(r, child);
    if (child->named)
        belay__name_reveal(r->system, child);
    r->system->ops->launch(r, child);
}

void belay__spawn_abort(belay__runner *r, belay__cell *child)
{
    /* Its ref may have got out by a way that no transaction covers. */
    belay__cell *parent = r->cell;
    r->system->ops->dismiss(r, child);
    r->cell = child;
    belay__cell_close(r, NULL, false);
    r->cell = parent;
    belay__cell_destroy(r, child);
}

bool belay__replacement_fits(const belay__spec *present, const belay__spec *next)
{
    if (present->props.pool_size != next->props.pool_size)
        return false;
    return present->worker ? belay__replacement_fits(present->worker, next->worker)
                           : present->props.placement == next->props.placement;
}

static belay_err check_child(belay__runner *r, belay_ref ref, const belay__spec *next)
{
    belay__cell *child = belay__actor_lock(r, ref);
    bool ours = child && child->parent == belay__cell_index(parent_for(r));
    bool fits = ours && (!next || belay__replacement_fits(child->spec, next));
    if (child)
        belay__cell_unlock(child);
    if (!ours)
        return belay__error(BELAY_ENOTFOUND, "child: is not a living child of the caller");
    return fits ? BELAY_OK
                : belay__error(BELAY_EINVAL, "props: placement and pool_size cannot change");
}

belay_err belay__replace_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__directive **directive)
{
    belay__directive detail = {.bits = BELAY__DIRECTIVE_RESTART, .budget_left = BELAY__UNLIMITED};
    belay_err err = belay__replacement_create(r, effect->key, effect->props, effect->args,
                                              effect->args_size, &detail.replacement);
    if (err)
        return err;
    err = check_child(r, effect->ref, detail.replacement->spec);
    if (!err) {
        *directive = belay__directive_create(r, &detail);
        err = *directive ? BELAY_OK : BELAY_ENOMEM;
    }
    belay__replacement_release(r->system, detail.replacement);
    return err;
}
