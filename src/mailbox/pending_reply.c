/* Asks that an actor has handled without answering. It may answer later, and fails them if it
 * stops. */
#include "mailbox/ask.h"

static bool make_room(belay__runner *r, belay__extra *extra)
{
    size_t kept = 0;
    for (size_t i = 0; i < extra->pending_reply_count; i++)
        if (belay__ask_is_open(r->system, (belay_ref){extra->pending_replies[i]}))
            extra->pending_replies[kept++] = extra->pending_replies[i];
    extra->pending_reply_count = kept;
    if (kept < extra->pending_reply_room / 2)
        return true;
    size_t room = extra->pending_reply_room * 2 + 8;
    uint64_t *pending_replies = belay__realloc(
        belay__allocator_of(r->system), extra->pending_replies, room * sizeof *pending_replies);
    if (pending_replies) {
        extra->pending_replies = pending_replies;
        extra->pending_reply_room = room;
    }
    return kept < extra->pending_reply_room;
}

void belay__pending_reply_add(belay__runner *r, belay_ref address)
{
    if (!belay__ask_is_open(r->system, address))
        return;
    belay__extra *extra = belay__extra_get(r);
    if (extra && (extra->pending_reply_count < extra->pending_reply_room || make_room(r, extra)))
        extra->pending_replies[extra->pending_reply_count++] = address.id;
    else /* It could not be told of a stop, and might wait for ever. */
        belay__ask_fail(r, address, belay__cell_ref(r->cell), BELAY_ENOMEM, NULL);
}

void belay__pending_replies_fail(belay__runner *r, const belay__incident *cause)
{
    belay__extra *extra = r->cell->extra;
    for (size_t i = 0; i < extra->pending_reply_count; i++)
        belay__ask_fail(r, (belay_ref){extra->pending_replies[i]}, extra->self, BELAY_ESTOPPED,
                        cause);
    belay__free(belay__allocator_of(r->system), extra->pending_replies);
}
