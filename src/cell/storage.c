/* A cell's state block holds its arguments, if it has any, then their size, and then its state. The
 * state comes last so that a memory checker notices a write past its end. */
#include "cell/storage.h"

#include "cell/names.h"
#include "cell/table.h"

/* == The state block == */

static size_t bytes_before_state(bool has_args, size_t args_size)
{
    return has_args ? belay__round_up(args_size + sizeof args_size, _Alignof(max_align_t)) : 0;
}

/* A small state is written often, so it shares its cache lines with nothing. */
static size_t padded(size_t size)
{
    enum { SMALL_BYTES = 4 * BELAY__LINE_BYTES };
    return size < SMALL_BYTES ? belay__round_up(size, BELAY__LINE_BYTES) : size;
}

/* Gives where the state is in a new block, or NULL if there is nothing to keep. False when memory
 * has run out. */
static bool make_block(belay__cache *cache, const belay__spec *spec, const void *args,
                       size_t args_size, void **state)
{
    size_t before = bytes_before_state(args, args_size), size = before + spec->state_bytes;
    *state = NULL;
    if (!size)
        return true;
    char *block = belay__cache_alloc(cache, belay__cache_is_checked(cache) ? size : padded(size));
    if (!block)
        return false;
    if (args) {
        belay__copy(block, args, args_size);
        memcpy(block + before - sizeof args_size, &args_size, sizeof args_size);
    }
    *state = block + before;
    return true;
}

const void *belay__cell_args(const belay__cell *cell, size_t *size)
{
    bool given = cell->flags & BELAY__IS_GIVEN_ARGS;
    size_t args_size = given ? ((const size_t *)cell->state)[-1] : 0;
    if (size)
        *size = args_size;
    return given ? (const char *)cell->state - bytes_before_state(true, args_size) : NULL;
}

belay__state_block belay__cell_take_block(belay__cell *cell)
{
    if (!cell->state)
        return (belay__state_block){0};
    size_t args_size;
    bool has_args = belay__cell_args(cell, &args_size);
    size_t before = bytes_before_state(has_args, args_size);
    belay__state_block block = {(char *)cell->state - before,
                                padded(before + cell->spec->state_bytes)};
    cell->state = NULL;
    cell->flags &= (uint16_t)~BELAY__IS_GIVEN_ARGS;
    return block;
}

void belay__state_block_free(belay__cache *cache, belay__state_block block)
{
    if (block.memory)
        belay__cache_free(cache, block.memory, block.size);
}

void belay__cell_renew(belay__cell *cell)
{
    if (cell->spec->state_bytes)
        memset(cell->state, 0, cell->spec->state_bytes);
    if (cell->instance)
        cell->instance->receive = cell->spec->props.receive;
}

/* == The instance and the extra == */

/* A named cell has its instance from birth, with the name behind it in the same block. */
static size_t instance_bytes(const char *name)
{
    return sizeof(belay__instance) + (name ? belay__name_bytes(name) : 0);
}

static bool create_instance(belay__runner *r, belay__cell *cell, const char *name)
{
    cell->instance = belay__cache_alloc(&r->ctx.cache, instance_bytes(name));
    if (cell->instance)
        *cell->instance = (belay__instance){.receive = cell->spec->props.receive};
    return cell->instance;
}

belay__instance *belay__instance_get(belay__runner *r)
{
    if (!r->cell->instance)
        create_instance(r, r->cell, NULL);
    return r->cell->instance;
}

static bool takes_part_in_waits(const belay__spec *spec)
{
    return spec->props.mailbox_mark_bytes || spec->props.placement == BELAY_OWN_THREAD;
}

static belay__extra *create_extra(belay__runner *r, belay__cell *cell)
{
    belay__extra *extra = belay__cache_zalloc(&r->ctx.cache, sizeof *extra);
    if (!extra)
        return NULL;
    extra->self = belay__cell_ref(cell);
    extra->waiter.cell = cell;
    extra->waiter.takes_part = takes_part_in_waits(cell->spec);
    belay__store_relaxed(extra->budget_left, BELAY__UNLIMITED);
    return extra;
}

belay__extra *belay__extra_get(belay__runner *r)
{
    belay__cell *cell = r->cell;
    if (belay__likely(cell->extra))
        return cell->extra;
    belay__extra *extra = create_extra(r, cell);
    belay__cell_lock(cell);
    cell->extra = extra;
    belay__cell_unlock(cell);
    return extra;
}

/* == The cell == */

/* Leaves alone the lock and the notification, which threads with stale refs may be using. */
static void reset(belay__cell *cell, belay__spec *spec, uint32_t parent)
{
    cell->mailbox.last = NULL;
    cell->direct = NULL;
    cell->state = NULL;
    cell->next = NULL;
    belay__store_relaxed(cell->usage, 0);
    belay__store_relaxed(cell->handled, 0);
    belay__store_relaxed(cell->starts, 0);
    belay__store_relaxed(cell->life, (belay__life){0});
    cell->burst = BELAY__BURST_FIRST;
    cell->named = false;
    cell->reports = cell->youngest = BELAY__NO_CELL;
    cell->directive_bits = cell->flags = 0;
    cell->report_bits = cell->notes = 0;
    cell->parent = parent;
    cell->record = NULL;
    cell->spec = spec;
    cell->extra = NULL;
    cell->incident = NULL;
    cell->failed = NULL;
    cell->restart = NULL;
    cell->instance = NULL;
    cell->child_count = 0;
}

static belay_err name_cell(belay__runner *r, belay__cell *cell, const char *name)
{
    belay_err err = belay__name_check(name);
    if (err || !create_instance(r, cell, name))
        return err ? err : BELAY_ENOMEM;
    err = belay__name_reserve(r->system, cell, name);
    if (err) {
        belay__cache_free(&r->ctx.cache, cell->instance, instance_bytes(name));
        cell->instance = NULL;
    }
    return err;
}

static belay_err furnish(belay__runner *r, belay__cell *cell, const belay__cell_plan *plan)
{
    if (!make_block(&r->ctx.cache, plan->spec, plan->args, plan->args_size, &cell->state))
        return BELAY_ENOMEM;
    if (plan->args)
        cell->flags = BELAY__IS_GIVEN_ARGS;
    if ((plan->needs_extra || plan->spec->needs_extra) && !(cell->extra = create_extra(r, cell)))
        return BELAY_ENOMEM;
    if (plan->name)
        return name_cell(r, cell, plan->name);
    return !plan->spec->props.transactional || create_instance(r, cell, NULL) ? BELAY_OK
                                                                              : BELAY_ENOMEM;
}

belay_err belay__cell_create(belay__runner *r, const belay__cell_plan *plan, belay__cell **out)
{
    belay__cell *cell;
    belay_ref ref;
    belay_err err = belay__cell_acquire(r, &cell, &ref);
    if (err) {
        belay__spec_release(r->system, plan->spec);
        return err;
    }
    reset(cell, plan->spec, plan->parent);
    belay__store_relaxed(cell->key, belay__key_with_owner(ref.id, BELAY__OWNER_CLOSED));
    err = furnish(r, cell, plan);
    if (err)
        belay__cell_destroy(r, cell);
    else
        *out = cell;
    return err;
}

void belay__cell_open(belay__cell *cell, unsigned owner)
{
    uint64_t key = belay__key_with_owner(belay__load_relaxed(cell->key), owner);
    belay__cell_set_key(cell, key | (cell->spec->is_limited ? BELAY__LIMITED : 0));
}

void belay__cell_destroy(belay__runner *r, belay__cell *cell)
{
    const belay__allocator *allocator = belay__allocator_of(r->system);
    if (cell->named)
        belay__name_remove(r->system, cell);
    if (cell->instance)
        belay__cache_free(&r->ctx.cache, cell->instance, instance_bytes(belay__cell_name(cell)));
    if (cell->extra) {
        belay__free(allocator, cell->extra->supervision.wrapper_record);
        belay__free(allocator, cell->extra->pool);
        belay__cache_free(&r->ctx.cache, cell->extra, sizeof *cell->extra);
    }
    if (cell->record)
        belay__free(allocator, cell->record);
    belay__state_block_free(&r->ctx.cache, belay__cell_take_block(cell));
    belay__spec_release(r->system, cell->spec);
    belay__cell_release(r, cell);
}

bool belay__cell_replace(belay__runner *r, belay__spec *spec, const void *args, size_t args_size)
{
    belay__cell *cell = r->cell;
    void *state;
    if (!belay__extra_get(r) || !belay__instance_get(r) ||
        !make_block(&r->ctx.cache, spec, args, args_size, &state))
        return false;
    belay__state_block_free(&r->ctx.cache, belay__cell_take_block(cell));
    cell->state = state;
    if (args)
        cell->flags |= BELAY__IS_GIVEN_ARGS;

    belay__spec *before = cell->spec;
    belay__cell_lock(cell);
    cell->spec = belay__spec_retain(spec);
    if (takes_part_in_waits(spec))
        cell->extra->waiter.takes_part = true;
    uint64_t key = belay__load_relaxed(cell->key) & ~BELAY__LIMITED;
    belay__cell_set_key(cell, key | (spec->is_limited ? BELAY__LIMITED : 0));
    belay__cell_unlock(cell);
    belay__spec_release(r->system, before);
    return true;
}
