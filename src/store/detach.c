/* Detaching a kind from the store, which its actor does, or a sender that finds it gone. */
#include "store/store.h"

#include <stdlib.h>

void belay__kind_spec_release(belay__kind_spec *spec)
{
    if (spec && --spec->refcount == 0)
        free(spec);
}

/* What is loaded was checked against another spec, or none, so it is read again. */
void belay__kind_review(belay__kind *kind)
{
    belay__store *store = kind->store;
    for (belay__entity *entity = store->oldest; entity; entity = entity->younger) {
        if (entity->kind != kind || entity->status != BELAY__ENTITY_IDLE)
            continue;
        if (kind->spec && !entity->plain_requests)
            belay__entity_unload(store, entity);
        belay__entity_review(store, entity);
    }
}

void belay__kind_detach(belay__kind *kind)
{
    belay__store *store = kind->store;
    belay__kind_spec_release(kind->spec);
    kind->spec = NULL;
    kind->ref.id = kind->to_wake.id = kind->idle.size = 0;
    kind->is_started = kind->is_watched = kind->is_draining = kind->is_escalating = false;
    kind->is_full = kind->is_crowded = false;
    for (belay__entity *entity; (entity = belay__entity_queue_pop(&kind->runnable));)
        belay__entity_set_status(entity, BELAY__ENTITY_IDLE);
    if (store->attempting && store->attempting->kind == kind)
        belay__attempt_end(store, store->attempting);
    belay__kind_review(kind);
    belay__unanswered_end(store, kind, NULL, false);
    if (store->is_draining)
        belay__wake_clock(store);
}
