/* A cell's block holds its state, a snapshot if it is transactional, and then, if it has arguments,
 * their size and bytes. */
#include "cell/storage.h"

#include "cell/names.h"
#include "cell/table.h"
#include "mailbox/mailbox.h"
#include "mailbox/retry.h"

enum { ARGS_HEADER = 16 };

static size_t block_size(const belay__spec *spec, bool has_args, size_t args_size)
{
    size_t size = spec->state_bytes + (has_args ? ARGS_HEADER + args_size : 0);
    /* A state is written often, so it shares its cache line with nothing. */
    return size && size < BELAY__LINE_BYTES ? BELAY__LINE_BYTES : size;
}

static bool make_block(belay__runner *r, const belay__spec *spec, const void *args,
                       size_t args_size, void **out)
{
    size_t size = block_size(spec, args, args_size);
    char *block = size ? belay__cache_alloc(&r->ctx.cache, size) : NULL;
    if (block && args) {
        memcpy(block + spec->state_bytes, &args_size, sizeof args_size);
        memcpy(block + spec->state_bytes + ARGS_HEADER, args, args_size);
    }
    *out = block;
    return block || !size;
}

const void *belay__cell_args(const belay__cell *cell, size_t *size)
{
    bool given = cell->flags & BELAY__IS_GIVEN_ARGS;
    const char *header = given ? (const char *)cell->state + cell->spec->state_bytes : NULL;
    if (size)
        *size = given ? *(const size_t *)header : 0;
    return given ? header + ARGS_HEADER : NULL;
}

size_t belay__cell_block_size(const belay__cell *cell)
{
    size_t args_size;
    bool has_args = belay__cell_args(cell, &args_size);
    return block_size(cell->spec, has_args, args_size);
}

static void free_block(belay__runner *r, belay__cell *cell)
{
    if (cell->state)
        belay__cache_free(&r->ctx.cache, cell->state, belay__cell_block_size(cell));
}

static void fit_instance(belay__instance *instance, const belay__cell *cell)
{
    const belay__spec *spec = cell->spec;
    size_t size = spec->state_bytes ? spec->props.state_size : 0;
    *instance =
        (belay__instance){.receive = spec->props.receive, .state = cell->state, .state_size = size};
    if (size && spec->props.transactional)
        instance->snapshot = (char *)cell->state + spec->state_bytes / 2;
}

void belay__cell_renew(belay__cell *cell)
{
    if (cell->spec->state_bytes)
        memset(cell->state, 0, cell->spec->props.state_size);
    if (cell->extra)
        fit_instance(&cell->extra->instance, cell);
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
    fit_instance(&extra->instance, cell);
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
    belay__cell_lock(r, cell);
    cell->extra = extra;
    belay__cell_unlock(cell);
    return extra;
}

/* Leaves alone the lock and the bell, which threads with stale refs may be using. */
static void reset(belay__cell *cell, belay__spec *spec, uint32_t parent)
{
    cell->head = NULL;
    cell->tail = &cell->head;
    cell->direct = NULL;
    cell->state = NULL;
    cell->next = NULL;
    belay__store_relaxed(cell->usage, 0);
    belay__store_relaxed(cell->handled, 0);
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
    cell->child_count = 0;
    belay__store_relaxed(cell->starts, 0);
    belay__store_relaxed(cell->life, (belay__life){0});
}

belay_err belay__cell_create(belay__runner *r, belay__spec *spec, uint32_t parent, const void *args,
                             size_t args_size, bool with_extra, belay__cell **out)
{
    belay__cell *cell;
    belay_ref ref;
    belay_err err = belay__cell_acquire(r, &cell, &ref);
    if (err) {
        belay__spec_release(r->system, spec);
        return err;
    }
    reset(cell, spec, parent);
    belay__store_relaxed(cell->key, belay__key_with_owner(ref.id, BELAY__OWNER_CLOSED));
    bool made = make_block(r, spec, args, args_size, &cell->state);
    if (made && args)
        cell->flags = BELAY__IS_GIVEN_ARGS;
    if (made && (with_extra || !spec->is_plain)) {
        cell->extra = create_extra(r, cell);
        made = cell->extra;
    }
    if (!made) {
        belay__cell_destroy(r, cell);
        return BELAY_ENOMEM;
    }
    *out = cell;
    return BELAY_OK;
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
        belay__name_free(r->system, cell);
    if (cell->extra) {
        belay__free(allocator, cell->extra->wrapper_record);
        belay__free(allocator, cell->extra->pool);
        belay__retries_free(r, cell->extra);
        belay__cache_free(&r->ctx.cache, cell->extra, sizeof *cell->extra);
    }
    if (cell->record)
        belay__free(allocator, cell->record);
    free_block(r, cell);
    belay__spec_release(r->system, cell->spec);
    belay__cell_release(r, cell);
}

bool belay__cell_replace(belay__runner *r, belay__spec *spec, const void *args, size_t args_size)
{
    belay__cell *cell = r->cell;
    void *block;
    if (!belay__extra_get(r) || !make_block(r, spec, args, args_size, &block))
        return false;
    free_block(r, cell);
    cell->state = block;
    if (args)
        cell->flags |= BELAY__IS_GIVEN_ARGS;

    belay__spec *before = cell->spec;
    belay__cell_lock(r, cell);
    cell->spec = belay__spec_retain(spec);
    if (takes_part_in_waits(spec))
        cell->extra->waiter.takes_part = true;
    uint64_t key = belay__load_relaxed(cell->key) & ~BELAY__LIMITED;
    belay__cell_set_key(cell, key | (spec->is_limited ? BELAY__LIMITED : 0));
    belay__cell_unlock(cell);
    belay__spec_release(r->system, before);
    return true;
}
