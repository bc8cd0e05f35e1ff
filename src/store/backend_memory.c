/* A store in memory, for seeded systems. It never fails by itself, and forgets no deletion. */
#include "store/overlay.h"

#include <stdlib.h>

typedef struct memory {
    belay__backend backend;
    belay__fence fence;
    belay__memtable tuples;
} memory;

static belay__db_status check_memory(belay__backend *backend, bool is_enough)
{
    return is_enough ? BELAY__DB_OK
                     : belay__db_fail(&backend->error, BELAY__DB_OUTAGE, "out of memory");
}

static belay__db_status connect(belay__backend *backend)
{
    (void)backend;
    return BELAY__DB_OK;
}

static belay__db_status claim(belay__backend *backend, uint64_t process, belay__fence *before)
{
    memory *self = (memory *)backend;
    *before = self->fence;
    self->fence = belay__fence_claimed(self->fence, process);
    return BELAY__DB_OK;
}

static belay__db_status commit(belay__backend *backend, const belay__commit *commit,
                               belay__ruling *ruling)
{
    memory *self = (memory *)backend;
    *ruling = belay__fence_judge(&self->fence, commit);
    if (*ruling != BELAY__IN_ORDER)
        return BELAY__DB_OK;
    if (!belay__memtable_apply(&self->tuples, commit->tuples))
        return check_memory(backend, false);
    self->fence.sequence = commit->sequence;
    self->fence.totals = commit->totals;
    if (commit->is_last)
        self->fence.unclean = 0;
    return BELAY__DB_OK;
}

static belay__db_status maintain(belay__backend *backend, const belay__commit *latest, bool is_idle)
{
    (void)backend, (void)latest, (void)is_idle;
    return BELAY__DB_OK;
}

static belay__db_status read_all(belay__backend *backend, const belay__read *reads, size_t count,
                                 belay__tuple_fn *visit)
{
    for (size_t i = 0; i < count; i++) {
        belay__overlay overlay =
            belay__overlay_begin(&((memory *)backend)->tuples, &reads[i], visit);
        belay__overlay_end(&overlay);
    }
    return BELAY__DB_OK;
}

static belay__db_status measure_mail(belay__backend *backend, belay__slice name, uint64_t *bytes)
{
    const belay__items *mail =
        belay__memtable_find(&((memory *)backend)->tuples, BELAY__MAIL, name);
    *bytes = 0;
    for (size_t i = 0; i < mail->count; i++)
        *bytes += belay__items_at(mail, i)->value_size;
    return BELAY__DB_OK;
}

static belay__db_status upcoming(belay__backend *backend, belay__relation relation,
                                 const belay__bookmark *after, belay__tuple_fn *visit, void *user)
{
    belay__shortlist list = {.after = after};
    belay__memtable_each(&((memory *)backend)->tuples, relation, belay__shortlist_offer, &list);
    return check_memory(backend, belay__shortlist_end(&list, relation, visit, user));
}

static belay__db_status each(belay__backend *backend, belay__relation relation,
                             belay__tuple_fn *visit, void *user)
{
    belay__overlay_scan scan =
        belay__overlay_scan_begin(&((memory *)backend)->tuples, relation, visit, user);
    belay__overlay_scan_feed(&scan, NULL);
    return BELAY__DB_OK;
}

static belay__db_status read_fence(belay__backend *backend, belay__fence *fence)
{
    *fence = ((memory *)backend)->fence;
    return BELAY__DB_OK;
}

static belay__db_status add_commands(belay__backend *backend, belay__slice tuples)
{
    return check_memory(backend, belay__memtable_apply(&((memory *)backend)->tuples, tuples));
}

static void free_memory(belay__backend *backend)
{
    belay__memtable_clear(&((memory *)backend)->tuples);
    free(backend);
}

belay__backend *belay__backend_memory(void)
{
    static const belay__backend_ops ops = {connect,    claim,        commit,     maintain,
                                           read_all,   measure_mail, upcoming,   each,
                                           read_fence, add_commands, free_memory};
    memory *self = calloc(1, sizeof *self);
    if (self)
        self->backend.ops = &ops;
    return (belay__backend *)self;
}
