#include "supervise/spawn.h"

#include "base/error.h"
#include "cell/names.h"
#include "cell/storage.h"
#include "mailbox/deliver.h"
#include "mailbox/sysmsg.h"
#include "supervise/children.h"
#include "supervise/close.h"
#include "supervise/executor.h"

static belay__cell *parent_for(const belay__runner *r)
{
    return r->ctx.outside ? belay__cell_find(r->system, r->system->root) : r->cell;
}

static belay_err check_placement(belay_system *system, const belay__spec *spec)
{
    const belay_props *props = spec->worker ? &spec->worker->props : &spec->props;
    if (props->placement < BELAY_OWN_PROCESS)
        return BELAY_OK;
    belay__executor_factory *factory = system->factories[props->placement];
    if (!factory)
        return belay__error(
            BELAY_EPLACEMENT,
            "placement: the system is not attached to other nodes; see belay/nats.h");
    return factory->check(factory, system, props);
}

/* The root must not stop while a top-level actor that it has not heard of is on its way. */
static bool count_unlinked(belay__runner *r, bool add)
{
    belay__cell *root = parent_for(r);
    belay__cell_lock(root);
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
                              bool needs_extra, belay__cell **out)
{
    belay__cell *child;
    belay__cell_plan plan = {spec,         belay__cell_index(parent_for(r)),
                             effect->args, effect->args_size,
                             effect->text, needs_extra};
    belay_err err = belay__cell_create(r, &plan, &child);
    if (err)
        return err;
    if (spec->props.placement == BELAY_OWN_THREAD &&
        (err = r->system->ops->dedicate(r->system, child))) {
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
    err = spec->needs_extra ? check_placement(r->system, spec) : BELAY_OK;
    if (!err)
        return create_child(r, spec, effect, false, child);
    belay__spec_release(r->system, spec);
    return err;
}

belay_err belay__spawn_worker(belay__runner *r, belay__cell **child)
{
    belay__effect effect = {.op = BELAY__OP_SPAWN};
    effect.args = belay__cell_args(r->cell, &effect.args_size);
    return create_child(r, belay__spec_retain(r->cell->spec->worker), &effect, true, child);
}

belay_err belay__spawn_from_spec(belay__runner *r, belay__spec *spec, const void *args,
                                 size_t args_size, belay__cell **child)
{
    belay__effect effect = {.op = BELAY__OP_SPAWN, .args = args, .args_size = args_size};
    return create_child(r, belay__spec_retain(spec), &effect, false, child);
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
        r->cell->extra->supervision.unready++;
    }
    if (life.suspended || life.awaiting)
        belay__child_suspend(r, child);
    if (child->named)
        belay__name_reveal(r->system, child);
    if (child->spec->props.placement == BELAY_OWN_THREAD)
        belay__outbox_flush(r);
    belay__cell_launch(r, child);
}

static void commit_spawn(belay__runner *r, const belay__prepared *prepared)
{
    belay__spawn_commit(r, prepared->object);
}

void belay__spawn_abort(belay__runner *r, belay__cell *child)
{
    belay__cell_dismiss(r->system, child);
    /* Its ref may have got out by a way that no transaction covers. */
    belay__cell_close(r, child, NULL, false);
    belay__cell_destroy(r, child);
}

static void abort_spawn(belay__runner *r, const belay__prepared *prepared)
{
    belay__spawn_abort(r, prepared->object);
}

belay_err belay__spawn_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *prepared)
{
    static const belay__effect_ops ops = {commit_spawn, abort_spawn};
    belay__phase phase = belay__cell_life(r->cell).phase;
    if (phase >= BELAY__STOPPING || (r->ctx.outside && !count_unlinked(r, true)))
        return belay__error(BELAY_ESTOPPED, "the parent is stopping");
    if (phase == BELAY__STARTING && !belay__extra_get(r))
        return BELAY_ENOMEM;
    belay__cell *child;
    belay_err err = prepare(r, effect, &child);
    if (err && r->ctx.outside)
        count_unlinked(r, false);
    if (err)
        return err;
    if (effect->result)
        *(belay_ref *)effect->result = belay__cell_ref(child);
    *prepared = (belay__prepared){&ops, .object = child};
    return BELAY_OK;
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
    belay__cell *child = belay__actor_lock(r->system, ref);
    bool ours = child && child->parent == belay__cell_index(parent_for(r));
    bool fits = ours && (!next || belay__replacement_fits(child->spec, next));
    if (child)
        belay__cell_unlock(child);
    if (!ours)
        return belay__error(BELAY_ENOTFOUND, "child: is not a living child of the caller");
    return fits ? BELAY_OK
                : belay__error(BELAY_EINVAL, "props: placement and pool_size cannot change");
}

static void commit_replace(belay__runner *r, const belay__prepared *prepared)
{
    belay__directive_queue(r, prepared->ref, prepared->object);
}

static void abort_replace(belay__runner *r, const belay__prepared *prepared)
{
    belay__directive_free(r, prepared->object);
}

belay_err belay__replace_prepare(belay__runner *r, const belay__effect *effect,
                                 belay__prepared *prepared)
{
    static const belay__effect_ops ops = {commit_replace, abort_replace};
    belay__directive detail = {.bits = BELAY__DIRECTIVE_RESTART, .budget_left = BELAY__UNLIMITED};
    belay_err err = belay__replacement_create(r, effect->key, effect->props, effect->args,
                                              effect->args_size, &detail.replacement);
    if (err)
        return err;
    detail.replacement->origin = BELAY__FROM_REQUEST;
    err = check_child(r, effect->ref, detail.replacement->spec);
    if (!err) {
        *prepared = (belay__prepared){&ops, .ref = effect->ref,
                                      .object = belay__directive_create(r, &detail)};
        err = prepared->object ? BELAY_OK : BELAY_ENOMEM;
    }
    belay__replacement_release(r->system, detail.replacement);
    return err;
}
