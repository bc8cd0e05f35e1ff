/* Asks that an actor has handled without answering. It may answer later, and fails them if it
 * stops. */
#include "mailbox/ask.h"

static bool make_room(belay__runner *r, belay__extra *extra)
{
    size_t kept = 0;
    for (size_t i = 0; i < extra->debt_count; i++)
        if (belay__ask_is_open(r->system, (belay_ref){extra->debts[i]}))
            extra->debts[kept++] = extra->debts[i];
    extra->debt_count = kept;
    if (kept < extra->debt_room / 2)
        return true;
    size_t room = extra->debt_room * 2 + 8;
    uint64_t *debts =
        belay__realloc(belay__allocator_of(r->system), extra->debts, room * sizeof *debts);
    if (debts) {
        extra->debts = debts;
        extra->debt_room = room;
    }
    return kept < extra->debt_room;
}

void belay__debt_add(belay__runner *r, belay_ref address)
{
    if (!belay__ask_is_open(r->system, address))
        return;
    belay__extra *extra = belay__extra_get(r);
    if (extra && (extra->debt_count < extra->debt_room || make_room(r, extra)))
        extra->debts[extra->debt_count++] = address.id;
    else /* It could not be told of a stop, and might wait for ever. */
        belay__ask_fail(r, address, belay__cell_ref(r->cell), BELAY_ENOMEM, NULL);
}

void belay__debts_fail(belay__runner *r, const belay__incident *cause)
{
    belay__extra *extra = r->cell->extra;
    for (size_t i = 0; i < extra->debt_count; i++)
        belay__ask_fail(r, (belay_ref){extra->debts[i]}, extra->self, BELAY_ESTOPPED, cause);
    belay__free(belay__allocator_of(r->system), extra->debts);
}
