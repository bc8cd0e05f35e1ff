#include "mailbox/local_queue.h"

#include "mailbox/mailbox.h"

static belay__slot *give_up(belay__slot **place)
{
    belay__slot *slot = *place;
    *place = NULL;
    slot->envelope.size |= BELAY__ROOMY;
    return slot;
}

/* The slot's cell may have got mail or signals meanwhile, so it stays queued. */
static belay__slot *vacate(belay__runner *r, uint32_t position)
{
    belay__slot *slot = give_up(belay__local_queue_at(&r->local_queue, position));
    slot->cell->next = NULL;
    belay__runner_schedule(r, slot->cell);
    return slot;
}

void belay__local_queue_divert(belay__runner *r)
{
    belay__slot *slot = vacate(r, r->local_queue.out++);
    belay__envelopes alone = {0};
    belay__envelopes_add(&alone, &slot->envelope);
    belay__mailbox_prepend(slot->cell, &alone, belay__envelope_usage(&slot->envelope));
}

void belay__local_queue_clear(belay__runner *r)
{
    while (!belay__local_queue_is_empty(&r->local_queue))
        belay__local_queue_divert(r);
}

void belay__local_queue_let_go(belay__runner *r)
{
    belay__slot **place = belay__local_queue_at(&r->local_queue, r->local_queue.out - 1);
    if (r->envelope && r->envelope == (belay__envelope *)*place)
        give_up(place);
}

belay__envelope *belay__local_queue_recall(belay__runner *r)
{
    belay__envelope *first = NULL;
    while (r->local_queue.in != r->local_queue.mark) {
        belay__slot *slot = vacate(r, --r->local_queue.in);
        slot->to = belay__cell_ref(slot->cell);
        slot->envelope.next = first;
        first = &slot->envelope;
    }
    return first;
}

void belay__local_queue_close(belay__runner *r)
{
    for (size_t i = 0; i < BELAY__LOCAL_QUEUE_SLOTS; i++)
        if (r->local_queue.slots[i])
            belay__cache_free(&r->ctx.cache, r->local_queue.slots[i], BELAY__LINE_BYTES);
}
