#include "mailbox/local_queue.h"

#include "mailbox/mailbox.h"

static belay__slot *give_up(belay__slot **place)
{
    belay__slot *slot = *place;
    *place = NULL;
    slot->letter.size |= BELAY__ROOMY;
    return slot;
}

/* The slot's cell may have got mail or signals meanwhile, so it stays queued. */
static belay__slot *vacate(belay__runner *r, uint32_t position)
{
    belay__slot *slot = give_up(belay__lane_at(&r->lane, position));
    slot->cell->next = NULL;
    belay__runner_schedule(r, slot->cell);
    return slot;
}

void belay__lane_divert(belay__runner *r)
{
    belay__slot *slot = vacate(r, r->lane.out++);
    belay__letters alone = {0};
    belay__letters_add(&alone, &slot->letter);
    belay__mailbox_prepend(slot->cell, &alone, belay__letter_load(&slot->letter));
}

void belay__lane_clear(belay__runner *r)
{
    while (!belay__lane_is_empty(&r->lane))
        belay__lane_divert(r);
}

void belay__lane_let_go(belay__runner *r)
{
    belay__slot **place = belay__lane_at(&r->lane, r->lane.out - 1);
    if (r->letter && r->letter == (belay__letter *)*place)
        give_up(place);
}

belay__letter *belay__lane_recall(belay__runner *r)
{
    belay__letter *first = NULL;
    while (r->lane.in != r->lane.mark) {
        belay__slot *slot = vacate(r, --r->lane.in);
        slot->to = belay__cell_ref(slot->cell);
        slot->letter.next = first;
        first = &slot->letter;
    }
    return first;
}

void belay__lane_close(belay__runner *r)
{
    for (size_t i = 0; i < BELAY__LANE_SLOTS; i++)
        if (r->lane.slots[i])
            belay__cache_free(&r->ctx.cache, r->lane.slots[i], BELAY__LINE_BYTES);
}
